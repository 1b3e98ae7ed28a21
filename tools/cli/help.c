#include "tools/cli/help.h"

enum { TERM_WIDTH = 27, LINE_WIDTH = 92 };

static void print_entry(FILE *out, const char *term, const char *text) {
    int column = fprintf(out, "  %s", term);
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column + length >= LINE_WIDTH || (column > TERM_WIDTH && term)) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", IOP_MAX(1, TERM_WIDTH + 1 - column), "", length, text);
        text += length + (text[length] != '\0');
        term = NULL;
    }
    fputc('\n', out);
}

void iop_describe_option(FILE *out, const char *term, const struct iop_option *option,
                         iop_entry_writer *write) {
    struct iop_buffer text = { 0 };
    iop_buffer_puts(&text, option->help);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        iop_buffer_printf(&text, "%s%s%s", i ? ", " : " One of ", option->choices[i],
                          option->choices[i + 1] ? "" : ".");
    if (option->fallback)
        iop_buffer_printf(&text, " Default: %s.", option->fallback);
    write(out, term, iop_buffer_text(&text));
    iop_buffer_free(&text);
}

void iop_print_option(FILE *out, const char *term, const struct iop_option *option) {
    iop_describe_option(out, term, option, print_entry);
}

void iop_list_flags(FILE *out, const struct iop_flag *flag, const struct iop_config *config,
                    iop_entry_writer *write) {
    for (; flag && flag->name; flag++) {
        const struct iop_option *option = iop_config_option(config, flag->section, flag->key);
        if (!option) /* it means something only to the other program */
            continue;
        const char *placeholder = flag->placeholder ? flag->placeholder : iop_option_kind(option);
        char *term =
            iop_format("--%s %s", flag->name, option->type == IOP_OPT_FLAG ? "" : placeholder);
        iop_describe_option(out, term, option, write);
        free(term);
    }
}

void iop_list_common_flags(FILE *out, const struct iop_config *config, iop_entry_writer *write) {
    iop_list_flags(out, iop_common_flags, config, write);
    write(out, "-c FILE", "Read settings from an INI file. \"iopulse plugins\" lists them.");
    write(out, "-o SECTION.KEY=VALUE", "One setting.");
    write(out, "-X KEY=VALUE", "One property of librdkafka.");
    write(out, "--help, --version", "");
}

char *iop_usage(const struct iop_program *program, const struct iop_command *command) {
    const char *name = command ? command->name : "COMMAND";
    const char *arguments = command ? command->arguments : "";
    return iop_format("%s%s%s%s%s [FLAGS]", program->name, *name ? " " : "", name,
                      *arguments ? " " : "", arguments);
}

static void print_commands(FILE *out, const struct iop_program *program) {
    const struct iop_command_heading *heading = program->headings;
    fputs("\nCommands, each with its own --help:\n", out);
    for (const struct iop_command *const *command = program->commands; *command; command++) {
        char *term = iop_format("%s %s", (*command)->name, (*command)->arguments);
        const char *summary = (*command)->summary;
        char *first_line = iop_format("%.*s", (int)strcspn(summary, "\n"), summary);
        if (heading && heading->first == *command)
            fprintf(out, "\n %s\n", heading++->title);
        if (*(*command)->name)
            print_entry(out, term, first_line);
        free(first_line);
        free(term);
    }
}

void iop_print_help(FILE *out, const struct iop_program *program, const struct iop_command *command,
                    const struct iop_config *config) {
    char *usage = iop_usage(program, command);
    fprintf(out, "Usage: %s\n\n%s\n", usage, command ? command->summary : program->summary);
    free(usage);
    if (!command || !*command->name)
        print_commands(out, program);
    if (command && command->flags) {
        fputs("\nFlags:\n", out);
        iop_list_flags(out, command->flags, config, print_entry);
    }
    fputs("\nEverywhere:\n", out);
    iop_list_common_flags(out, config, print_entry);
    fprintf(out, "\nExample:\n  %s\n", command ? command->example : program->example);
}
