/* Help texts, made from the tables of commands, flags and options. */
#ifndef IOP_TOOLS_CLI_HELP_H
#define IOP_TOOLS_CLI_HELP_H

#include "tools/cli/command.h"

#include <stdio.h>

/* Without a command, the program's. */
void iop_print_help(FILE *out, const struct iop_program *program, const struct iop_command *command,
                    const struct iop_config *config);

/* One entry: `term`, and beside it the option's help, choices and default. */
void iop_print_option(FILE *out, const char *term, const struct iop_option *option);

#endif
