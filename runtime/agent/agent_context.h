/* What all sources of an agent share. */
#ifndef IOP_RUNTIME_AGENT_AGENT_CONTEXT_H
#define IOP_RUNTIME_AGENT_AGENT_CONTEXT_H

#include "runtime/agent/collector_output.h"
#include "runtime/hpc/node_names.h"

struct iop_agent_context {
    const struct iop_config *config;
    struct iop_names *names;
    const struct iop_name *node;
    struct iop_node_names *nodes;
    const char *root;
    const char *rename; /* "old=new,..." */
    iop_time interval, deadline;
    struct iop_collector_output collector_output;
};

struct iop_agent_settings;

/* The caller destroys `nodes`. */
int iop_agent_context_init(struct iop_agent_context *agent_context, const struct iop_config *config,
                           const struct iop_agent_settings *settings, struct iop_names *names,
                           struct iop_collector_output collector_output, struct iop_error *err);

#endif
