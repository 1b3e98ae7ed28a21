/* This module has the section [agent] of the settings, which also serves `iopulse run` without
 * brokers. From it comes the context that all sources of an agent share. */
#ifndef IOP_RUNTIME_AGENT_SETTINGS_H
#define IOP_RUNTIME_AGENT_SETTINGS_H

#include "runtime/agent/collector_output.h"
#include "runtime/agent/hook_socket.h"
#include "runtime/hpc/node_names.h"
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

/* What all sources of an agent share. */
struct iop_agent_context {
    const struct iop_config *config;
    struct iop_names *names;
    const struct iop_name *node;
    struct iop_node_names *nodes;
    const char *root;
    const char *rename; /* "old=new,..." */
    iop_time interval, deadline;
    struct iop_collector_output output;
};

/* The caller destroys `nodes`. */
int iop_agent_context_init(struct iop_agent_context *agent, const struct iop_config *config,
                           const struct iop_agent_settings *settings, struct iop_names *names,
                           struct iop_collector_output output, struct iop_error *err);

#endif
