/* Writes the manual pages in roff, from the same entries as the help. */

#include "tools/cli/help.h"

/* As one line of text, in which nothing is a request, a hyphen or a curly quote. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '"'  ? "\\(dq"
                             : *text == '\n' ? " "
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_after(const char *request, const char *text) {
    fputs(request, stdout);
    print_text(text);
}

static void print_entry(FILE *out, const char *term, const char *text) {
    (void)out;
    print_after(".TP\n.B ", term);
    print_text(text);
}

static void print_example(const char *example) {
    print_after(".PP\nExample:\n.RS\n", example);
    puts(".RE");
}

static void print_head(const char *name, int section, const char *summary) {
    char *line = iop_format("%s - %.*s", name, (int)strcspn(summary, "\n"), summary);
    printf(".TH %s %d \"\" \"iopulse %s\"\n.nh\n.ad l\n", name, section, IOP_VERSION);
    print_after(".SH NAME\n", line);
    free(line);
}

static void print_command(const struct iop_program *program, const struct iop_command *command,
                          const struct iop_config *config) {
    char *usage = iop_usage(program, command);
    print_after(".SS ", usage);
    print_text(command->summary);
    iop_list_flags(stdout, command->flags, config, print_entry);
    print_example(command->example);
    free(usage);
}

void iop_print_manual(const struct iop_program *program, const struct iop_config *config) {
    const struct iop_command *const *command = program->commands;
    char *usage = iop_usage(program, program->summary ? NULL : *command);
    print_head(program->name, 1, program->summary ? program->summary : (*command)->summary);
    print_after(".SH SYNOPSIS\n", usage);
    puts(".SH COMMANDS");
    for (; *command; command++)
        print_command(program, *command, config);
    puts(".SH FLAGS OF ALL COMMANDS");
    iop_list_common_flags(stdout, config, print_entry);
    print_entry(stdout, "--manual, --manual=settings", "Print this page, or that of the settings.");
    print_entry(stdout, "--complete WORD...", "Print what the last word may become, for a shell.");
    puts(".SH EXIT STATUS\n"
         "0 for success, also with skipped lines; 1 for failure; 2 for bad usage or settings.\n"
         ".SH SEE ALSO\n.BR iopulse (1),\n.BR iopulse.conf (5),\n"
         ".BR iopulse\\-agent (1),\n.BR iopulse\\-agent.conf (5)");
    free(usage);
}

static void print_section(const struct iop_section *section) {
    bool is_family = section->name[strlen(section->name) - 1] == '.';
    printf(".SS [%s%s]\n", section->name, is_family ? "NAME" : "");
    for (const struct iop_option *option = section->options; option->name; option++) {
        char *term = iop_format("%s = %s", option->name, iop_option_kind(option));
        iop_describe_option(stdout, term, option, print_entry);
        free(term);
    }
}

void iop_print_settings_manual(const struct iop_program *program, const struct iop_config *config) {
    const struct iop_section *section = NULL;
    char *name = iop_format("%s.conf", program->name),
         *summary = iop_format("The settings of %s.", program->name);
    print_head(name, 5, summary);
    free(name);
    free(summary);
    print_after(
        ".SH DESCRIPTION\n",
        "An INI file, which is read if -c names it. The services read agent.conf, feed.conf "
        "and server.conf in /etc/iopulse. A flag, or -o section.key=value, wins over it.");
    print_after(".PP\n", "[librdkafka] takes any property of that library. There, ${file:PATH} and "
                         "${env:NAME} keep a secret out of the file. \"iopulse plugins\" also "
                         "lists the rules of [detect.NAME], with their defaults.");
    print_entry(stdout, "DURATION", "200ms, 10s, 1h30m, 14d, or bare seconds");
    print_entry(stdout, "SIZE", "4096, 128KiB, 1MB, 4Gbit; /s may follow in a rate");
    print_entry(stdout, "AMOUNT", "2000, 5k, 90%, a size, a rate or a duration");
    print_entry(stdout, "TIME", "2024-03-04T12:00, seconds since 1970, or how long ago, as 7d");
    print_entry(stdout, "BOOL", "true or false");
    puts(".SH SECTIONS");
    for (size_t i = 0; (section = iop_config_section(config, i)); i++)
        if (section->options && section->options->name)
            print_section(section);
    puts(".SH SEE ALSO\n.BR iopulse (1),\n.BR iopulse\\-agent (1)");
}
