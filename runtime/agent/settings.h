/* The section [agent], which also serves `iopulse run` without brokers. */
#ifndef IOP_RUNTIME_AGENT_SETTINGS_H
#define IOP_RUNTIME_AGENT_SETTINGS_H

#include "runtime/agent/hook_socket.h"
#include "runtime/plugin/contract.h"

#include <limits.h>

struct iop_agent_settings {
    const char *source, *node, *root, *state_dir, *rename;
    iop_time interval, deadline;
    uint64_t spool_limit;
    char host[IOP_NAME_LIMIT + 1]; /* holds `node` if that was not set */
    char found[PATH_MAX];          /* holds `state_dir` if iop_agent_find set it */
};

extern const struct iop_option iop_agent_options[];

/* Also supplies the node's name. */
int iop_agent_settings_read(const struct iop_config *config, struct iop_agent_settings *settings,
                            struct iop_error *err);

/* As agent.rename has it. `rules` may be NULL. */
const struct iop_name *iop_renamed_fs(const char *rules, struct iop_names *names,
                                      const struct iop_name *fs);

struct iop_hook_socket_address iop_agent_address(const struct iop_config *config,
                                                 const struct iop_agent_settings *settings);

#endif
