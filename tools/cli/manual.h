/* Manual pages, made from the tables of commands, flags and options. */
#ifndef IOP_TOOLS_CLI_MANUAL_H
#define IOP_TOOLS_CLI_MANUAL_H

#include "tools/cli/command.h"

/* The program's page, in roff. */
void iop_print_manual(const struct iop_program *program, const struct iop_config *config);

/* That of the settings. */
void iop_print_settings_manual(const struct iop_program *program, const struct iop_config *config);

#endif
