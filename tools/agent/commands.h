/* The commands of `iopulse-agent`, one file each. */
#ifndef IOP_TOOLS_AGENT_COMMANDS_H
#define IOP_TOOLS_AGENT_COMMANDS_H

#include "tools/cli/command.h"

extern const struct iop_command iop_command_collect, iop_command_notify, iop_command_agent_doctor;

#endif
