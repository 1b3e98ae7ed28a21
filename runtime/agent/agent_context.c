#include "runtime/agent/agent_context.h"

#include "runtime/agent/settings.h"

int iop_agent_context_init(struct iop_agent_context *agent_context, const struct iop_config *config,
                           const struct iop_agent_settings *settings, struct iop_names *names,
                           struct iop_collector_output collector_output, struct iop_error *err) {
    struct iop_node_names *nodes = iop_node_names_create(config, names, err);
    if (!nodes)
        return -1;
    *agent_context = (struct iop_agent_context){ .config = config,
                                                 .names = names,
                                                 .node = iop_plain_node(
                                                     nodes, iop_intern_text(names, settings->node)),
                                                 .nodes = nodes,
                                                 .root = settings->root,
                                                 .rename = settings->rename,
                                                 .interval = settings->interval,
                                                 .deadline = settings->deadline,
                                                 .collector_output = collector_output };
    return 0;
}
