/* Shell completion, from the tables of commands, flags and options. */
#ifndef IOP_TOOLS_CLI_COMPLETE_H
#define IOP_TOOLS_CLI_COMPLETE_H

#include "tools/cli/command.h"

/* Prints what the last of `words` may become, a line each; nothing where it may be any text, such
 * as a file's name. `words` are those after the program's name, and end with NULL. */
void iop_complete(const struct iop_program *program, const struct iop_config *config,
                  char *const *words);

#endif
