/* Makes the help texts, the manual pages and the shell's completions. All come from the tables of
 * commands, flags and options, so they cannot drift from what the program accepts. */
#ifndef IOP_TOOLS_CLI_HELP_H
#define IOP_TOOLS_CLI_HELP_H

#include "tools/cli/command.h"

#include <stdio.h>

/* Without a command, the program's. */
void iop_print_help(FILE *out, const struct iop_program *program, const struct iop_command *command,
                    const struct iop_config *config);

/* One entry: `term`, and beside it the option's help, choices and default. */
void iop_print_option(FILE *out, const char *term, const struct iop_option *option);

/* The parts that the help shares with the manual, which writes an entry in its own way. */
typedef void iop_entry_writer(FILE *out, const char *term, const char *text);

void iop_describe_option(FILE *out, const char *term, const struct iop_option *option,
                         iop_entry_writer *write);
void iop_list_flags(FILE *out, const struct iop_flag *flag, const struct iop_config *config,
                    iop_entry_writer *write);
void iop_list_common_flags(FILE *out, const struct iop_config *config, iop_entry_writer *write);

/* Without a command, the program's. The caller frees it. */
char *iop_usage(const struct iop_program *program, const struct iop_command *command);

/* The program's manual page, in roff. */
void iop_print_manual(const struct iop_program *program, const struct iop_config *config);

/* The manual page of the settings. */
void iop_print_settings_manual(const struct iop_program *program, const struct iop_config *config);

/* Prints what the last of `words` may become, a line each; nothing where it may be any text, such
 * as a file's name. `words` are those after the program's name, and end with NULL. */
void iop_complete(const struct iop_program *program, const struct iop_config *config,
                  char *const *words);

#endif
