#include "tools/cli/command.h"

#include "runtime/alerts/link.h"
#include "runtime/base/calendar.h"
#include "runtime/base/did_you_mean.h"
#include "runtime/config/secret.h"
#include "runtime/external/loader.h"
#include "tools/cli/help.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static const char *const formats[] = { "table", "json", "csv", "none", NULL };

enum readers { OWNER, GROUP, ALL };
static const char *const readers[] = { "owner", "group", "all", NULL };

const struct iop_option iop_general_options[] = {
    { IOP_OPTION(iop_general, format, CHOICE), .choices = formats,
      .help = "How results are printed; a table unless said otherwise." },
    { IOP_OPTION(iop_general, records, TEXT),
      .help = "The types to print, with commas between. Of counters: profile, totals, alert, load, "
              "fullness, health, run. Of trends: trend, shift, region, correlation, transient, "
              "cause. Of traces: signature, layout, trace." },
    { IOP_OPTION(iop_general, detail, FLAG),
      .help = "Print each profile's timeline and per-node totals too, and each alert in full." },
    { IOP_OPTION(iop_general, min_duration, DURATION), .fallback = "0",
      .help = "Leave shorter jobs out of what is printed." },
    { IOP_OPTION(iop_general, timezone, TEXT), .fallback = "local",
      .help = "The zone of times that are read or shown without one." },
    { IOP_OPTION(iop_general, strict, FLAG), .help = "Fail if any input is skipped or in doubt." },
    { IOP_OPTION(iop_general, readable_by, CHOICE), .choices = readers, .fallback = "owner",
      .help = "Who may read the files and folders that are made. They hold users' jobs." },
    { IOP_OPTION(iop_general, dashboard_url, TEXT), .check = iop_check_dashboard_url,
      .help = "Where people reach \"iopulse serve\", such as https://io.example.org. Alerts "
              "then link to their pages." },
    { 0 },
};

const struct iop_flag iop_common_flags[] = {
    { "format", "general", "format", NULL },  { "timezone", "general", "timezone", "ZONE" },
    { "strict", "general", "strict", NULL },  { "readable-by", "general", "readable_by", NULL },
    { "db", "database", "path", "FILE|URL" }, { "brokers", "kafka", "brokers", "HOST:PORT" },
    { "prefix", "kafka", "prefix", "NAME" },  { 0 },
};

/* A flag as it was given. */
struct given {
    const char *name; /* "-c", "-o", "-X", or a long name without its dashes */
    const struct iop_flag *flag;
    char *value; /* a copy */
};

struct iop_command_line {
    const struct iop_program *program;
    const struct iop_command *command;
    struct iop_config *config;
    IOP_VECTOR(struct given) flags;
    IOP_VECTOR(char *) arguments;
    bool help, version;
    struct iop_external_plugins *outside;
    struct iop_program extended; /* `program`, with the plugins from outside */
};

static void declare_plugin(struct iop_config *config, const struct iop_plugin *plugin) {
    iop_config_declare(config, (struct iop_section){ plugin->name, plugin->options, false });
}

struct iop_config *iop_program_config(const struct iop_program *program) {
    struct iop_config *config = iop_config_create();
    const struct iop_plugins *plugins = &program->plugins;
    iop_config_declare(config, (struct iop_section){ "general", iop_general_options, false });
    iop_config_declare(config, (struct iop_section){ "plugins", iop_external_options, false });
    for (size_t i = 0; plugins->producers[i]; i++)
        declare_plugin(config, &plugins->producers[i]->plugin);
    for (size_t i = 0; plugins->processors[i]; i++)
        declare_plugin(config, &plugins->processors[i]->plugin);
    for (size_t i = 0; plugins->sinks[i]; i++)
        declare_plugin(config, &plugins->sinks[i]->plugin);
    for (const struct iop_command *const *command = program->commands; *command; command++)
        if ((*command)->options)
            iop_config_declare(
                config, (struct iop_section){ (*command)->name, (*command)->options, false });
    for (const struct iop_section *section = program->sections; section->name; section++)
        iop_config_declare(config, *section);
    return config;
}

const struct iop_command *iop_command_named(const struct iop_program *program, const char *name) {
    const struct iop_command *const *command = program->commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static int take_command(struct iop_command_line *line, const char *name, struct iop_error *err) {
    struct iop_suggestion nearest = { .word = name };
    line->command = iop_command_named(line->program, name);
    if (line->command)
        return 0;
    for (const struct iop_command *const *command = line->program->commands; *command; command++)
        if (*(*command)->name)
            iop_suggestion_offer(&nearest, (*command)->name);
    if (!iop_suggestion_is_near(&nearest))
        return iop_fail(err, "unknown command \"%s\"; %s --help lists the commands", name,
                        line->program->name);
    return iop_fail(err, "unknown command \"%s\"; the nearest is \"%s\"", name, nearest.best);
}

static const struct iop_flag *find_flag(const struct iop_command_line *line, const char *name,
                                        struct iop_error *err) {
    const struct iop_command *command =
        line->command ? line->command : iop_command_named(line->program, "");
    const struct iop_flag *tables[] = { command ? command->flags : NULL, iop_common_flags };
    struct iop_suggestion nearest = { .word = name };
    for (size_t i = 0; i < IOP_COUNT_OF(tables); i++) {
        for (const struct iop_flag *flag = tables[i]; flag && flag->name; flag++) {
            if (strcmp(flag->name, name) == 0)
                return flag;
            iop_suggestion_offer(&nearest, flag->name);
        }
    }
    if (iop_suggestion_is_near(&nearest))
        iop_error_set(err, "unknown flag --%s; the nearest is --%s", name, nearest.best);
    else
        iop_error_set(err, "unknown flag --%s; --help lists the flags", name);
    return NULL;
}

/* The option that "SECTION.KEY" names, or NULL. */
static const struct iop_option *find_option(const struct iop_config *config, const char *name) {
    const char *dot = iop_config_find_dot(config, name);
    char *section = iop_format("%.*s", dot ? (int)(dot - name) : 0, name);
    const struct iop_option *option = dot ? iop_config_option(config, section, dot + 1) : NULL;
    free(section);
    return option;
}

/* Anyone can read a command line, in ps. Without a flag, the word is "KEY=VALUE". */
static void hide_secret(const struct iop_config *config, const struct iop_flag *flag, char *word) {
    char *equals = flag ? NULL : strchr(word, '=');
    char *key = flag ? iop_format("%s.%s", flag->section, flag->key)
                     : iop_format("%.*s", equals ? (int)(equals - word) : 0, word);
    const struct iop_option *option = find_option(config, key);
    /* A switch such as serve.no_token is no secret, whatever its name suggests. */
    bool is_switch = option && option->type == IOP_OPT_FLAG;
    /* Views run from cron with --db, and a word on standard error would be a mail each time. */
    if (!is_switch &&
        iop_hide_secret(key, equals ? equals + 1 : word, option && option->is_secret) && !flag)
        iop_log("a secret on the command line is visible for a moment to all; in its place, "
                "write ${file:PATH} or ${env:NAME}");
    free(key);
}

/* Moves *argv past the flag's value if that is a word of its own. */
static int take_flag(struct iop_command_line *line, char ***argv, struct iop_error *err) {
    char *word = **argv;
    char *value = NULL;
    struct given given = { .name = word };
    if (word[1] == '-') {
        char *equals = strchr(word, '=');
        if (equals) {
            *equals = '\0';
            value = equals + 1;
        }
        given.flag = find_flag(line, word + 2, err);
        if (!given.flag)
            return -1;
        const struct iop_option *option =
            iop_config_option(line->config, given.flag->section, given.flag->key);
        if (!value && option && option->type == IOP_OPT_FLAG)
            value = "true";
    } else if (strchr("coX", word[1])) {
        value = word[2] ? word + 2 : NULL;
    } else {
        return iop_fail(err, "unknown flag %s", word);
    }
    if (!value && !(*argv)[1])
        return iop_fail(err, "%s needs a value", word);
    value = value ? value : *++*argv;
    given.value = iop_strdup(value);
    hide_secret(line->config, given.flag, value);
    *IOP_PUSH(line->flags) = given;
    return 0;
}

static int take_words(struct iop_command_line *line, char **argv, struct iop_error *err) {
    int rc = 0;
    for (bool flags = true; *argv && rc == 0; argv++) {
        const char *word = *argv;
        if (!flags || word[0] != '-' || word[1] == '\0') {
            if (line->command)
                *IOP_PUSH(line->arguments) = *argv;
            else if (strcmp(word, "help") == 0)
                line->help = true;
            else
                rc = take_command(line, word, err);
        } else if (strcmp(word, "--") == 0) {
            flags = false;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            line->help = true;
        } else if (strcmp(word, "--version") == 0) {
            line->version = true;
        } else {
            rc = take_flag(line, &argv, err);
        }
    }
    return rc;
}

/* "-o section.key=value" or "-X key=value". The value is not repeated, in case it is a secret. */
static int assign(struct iop_config *config, char letter, const char *assignment,
                  struct iop_error *err) {
    const char *equals = strchr(assignment, '=');
    char *name = iop_format("%s%.*s", letter == 'X' ? "librdkafka." : "",
                            equals ? (int)(equals - assignment) : 0, assignment);
    char *dot = iop_config_find_dot(config, name), *origin = NULL;
    int rc = 0;
    if (!equals || !dot || !dot[1]) {
        rc = iop_fail(err, "-%c takes %skey=value", letter, letter == 'o' ? "section." : "");
    } else {
        origin = iop_format("-%c %s", letter, letter == 'X' ? dot + 1 : name);
        *dot = '\0';
        rc = iop_config_set(config, name, dot + 1, equals + 1, origin, err);
    }
    free(origin);
    free(name);
    return rc;
}

/* Files come first, wherever they are named, so that the command line wins. */
static int apply_flags(const struct iop_command_line *line, struct iop_config *config,
                       struct iop_error *err) {
    int rc = 0;
    IOP_EACH (given, line->flags)
        if (rc == 0 && given->name[1] == 'c')
            rc = iop_config_read(config, given->value, err);
    IOP_EACH (given, line->flags) {
        if (rc == 0 && given->flag)
            rc = iop_config_set(config, given->flag->section, given->flag->key, given->value,
                                given->name, err);
        else if (rc == 0 && given->name[1] != 'c')
            rc = assign(config, given->name[1], given->value, err);
    }
    return rc;
}

static int check_whole(const struct iop_program *program, const struct iop_config *config,
                       struct iop_error *err) {
    return program->check ? program->check(program, config, err) : 0;
}

/* A hook needs no plugin, so it must not fail for one. */
static int settle(struct iop_command_line *line, bool is_hook, struct iop_error *err) {
    if (apply_flags(line, line->config, err) != 0)
        return -1;
    line->extended = *line->program;
    line->outside = iop_external_load(line->config, &line->extended.plugins, !is_hook, err);
    return line->outside ? check_whole(&line->extended, line->config, err) : -1;
}

struct iop_config *iop_read_config_again(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_config *config = iop_program_config(call->program);
    if (apply_flags(call->line, config, err) == 0 &&
        iop_external_check(call->line->outside, config, err) == 0 &&
        check_whole(call->program, config, err) == 0)
        return config;
    iop_config_destroy(config);
    return NULL;
}

/* The umask covers every file, also those of SQLite and of plugins. The group is shut out too,
 * because at many sites all users are in one. Returns the umask from before. */
static mode_t restrict_files(enum readers readable_by) {
    static const mode_t denied[] = { [OWNER] = 077, [GROUP] = 007, [ALL] = 0 };
    mode_t inherited = umask(denied[OWNER]);
    umask(denied[readable_by] | (inherited & (S_IWGRP | S_IWOTH)));
    return inherited;
}

static int run(struct iop_command_line *line, struct iop_error *err) {
    const struct iop_program *program = line->program;
    const struct iop_command *command =
        line->command ? line->command : iop_command_named(program, "");
    if (line->version) {
        printf("%s %s\n", program->name, IOP_VERSION);
        return IOP_EXIT_OK;
    }
    if (line->help || !command) {
        iop_print_help(line->help ? stdout : stderr, program, command, line->config);
        return line->help ? IOP_EXIT_OK : IOP_EXIT_USAGE;
    }
    if (line->arguments.count < command->least || line->arguments.count > command->most)
        return iop_misuse(err, "usage: %s %s %s; see --help", program->name, command->name,
                          *command->arguments ? command->arguments : "[FLAGS]");
    struct iop_invocation call = { .program = &line->extended,
                                   .config = line->config,
                                   .arguments = line->arguments.item,
                                   .count = line->arguments.count,
                                   .line = line };
    if (settle(line, command->is_hook, err) != 0)
        return IOP_EXIT_USAGE;
    iop_config_fill(line->config, "general", &call.general);
    call.inherited_umask = restrict_files(call.general.readable_by);
    if (iop_set_timezone(call.general.timezone, err) != 0)
        return IOP_EXIT_USAGE;
    return command->run(&call, err);
}

/* For shells and packagers. These stand first, and have no flags beside them. */
static bool describes_itself(const struct iop_command_line *line, char **argv) {
    const char *first = *argv ? *argv : "";
    if (strcmp(first, "--complete") == 0)
        iop_complete(line->program, line->config, argv + 1);
    else if (strcmp(first, "--manual") == 0)
        iop_print_manual(line->program, line->config);
    else if (strcmp(first, "--manual=settings") == 0)
        iop_print_settings_manual(line->program, line->config);
    else
        return false;
    return true;
}

/* From the words themselves, which may not have been taken apart to the end. */
static bool says_strict(char **argv) {
    while (*argv && strcmp(*argv, "--strict") != 0)
        argv++;
    return *argv;
}

int iop_main(const struct iop_program *program, int argc, char **argv) {
    struct iop_command_line line = { .program = program, .config = iop_program_config(program) };
    struct iop_error err = { "" };
    int status = IOP_EXIT_OK;
    if (!describes_itself(&line, argv + (argc > 0)))
        status =
            take_words(&line, argv + (argc > 0), &err) == 0 ? run(&line, &err) : IOP_EXIT_USAGE;
    if (fflush(stdout) != 0 && status == IOP_EXIT_OK)
        status = iop_fail(&err, "standard output: %s", strerror(errno));
    if (ferror(stdout) && status == IOP_EXIT_OK)
        status = iop_fail(&err, "standard output: not all of it could be written");
    if (status != IOP_EXIT_OK && *err.text)
        iop_log("%s", err.text);
    if (line.command && line.command->is_hook && !says_strict(argv))
        status = IOP_EXIT_OK;
    IOP_EACH (given, line.flags)
        free(given->value);
    free(line.flags.item);
    free(line.arguments.item);
    iop_config_destroy(line.config);
    iop_external_destroy(line.outside);
    return status < 0 ? IOP_EXIT_FAILURE : status;
}
