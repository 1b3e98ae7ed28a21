/* The command line of both programs. A flag is another name for a setting, so it is checked and
 * described by the same option table. */
#ifndef IOP_TOOLS_CLI_COMMAND_H
#define IOP_TOOLS_CLI_COMMAND_H

#include "runtime/output/row_writer.h"
#include "runtime/plugin/contract.h"

#include <sys/types.h>

enum { IOP_EXIT_OK, IOP_EXIT_FAILURE, IOP_EXIT_USAGE };

/* A table ends with an entry without a name. */
struct iop_flag {
    const char *name, *section, *key;
    const char *placeholder; /* for the help, where the option's type says too little */
};

/* The section [general]. */
struct iop_general {
    unsigned format, readable_by;
    const char *records, *timezone, *dashboard_url;
    bool detail, strict;
    iop_time min_duration;
};

struct iop_invocation {
    const struct iop_program *program;
    struct iop_config *config;
    struct iop_general general;
    char **arguments;
    size_t count;
    const struct iop_command_line *line;
    mode_t inherited_umask; /* for a user's own program; ours follows general.readable_by */
};

struct iop_command {
    const char *name; /* "" for what a program does when it is given no command */
    const char *arguments, *summary, *example;
    size_t least, most; /* arguments */
    const struct iop_flag *flags;
    const struct iop_option *options; /* of the section that has the command's name */
    bool is_hook; /* a failure would drain the node, so only --strict lets it show */
    /* Returns an exit status; -1 is a failure. Fills *err if that is not 0, unless all is said. */
    int (*run)(const struct iop_invocation *call, struct iop_error *err);
};

struct iop_command_heading {
    const char *title;
    const struct iop_command *first;
};

struct iop_program {
    const char *name, *summary, *example;
    const struct iop_command *const *commands;  /* ends with NULL */
    const struct iop_command_heading *headings; /* of the help; ends with {0}, or is NULL */
    struct iop_plugins plugins;
    const struct iop_section *sections; /* beyond those of plugins and commands; ends with {0} */
    /* What no single setting shows to be wrong. May be NULL. */
    int (*check)(const struct iop_program *program, const struct iop_config *config,
                 struct iop_error *err);
};

/* Fills *err like iop_fail, and gives the status for bad usage. */
#define iop_misuse(...) (iop_error_set(__VA_ARGS__), IOP_EXIT_USAGE)

extern const struct iop_option iop_general_options[];
extern const struct iop_flag iop_common_flags[];

/* NULL if there is none. */
const struct iop_command *iop_command_named(const struct iop_program *program, const char *name);

/* Knows all of the program's sections, and has nothing set. The caller owns the result. */
struct iop_config *iop_program_config(const struct iop_program *program);

/* The settings as a new start would find them now. The caller owns the result. */
struct iop_config *iop_read_config_again(const struct iop_invocation *call, struct iop_error *err);

int iop_main(const struct iop_program *program, int argc, char **argv);

#endif
