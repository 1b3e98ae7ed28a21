#include "runtime/live/site.h"

#include "runtime/live/settings.h"

int iop_site_init(struct iop_site *site, const struct iop_config *config,
                  const struct iop_agent_settings *settings, struct iop_names *names,
                  struct iop_audience audience, struct iop_error *err) {
    struct iop_node_names *nodes = iop_node_names_create(config, names, err);
    if (!nodes)
        return -1;
    *site =
        (struct iop_site){ .config = config,
                           .names = names,
                           .node = iop_plain_node(nodes, iop_intern_text(names, settings->node)),
                           .nodes = nodes,
                           .root = settings->root,
                           .rename = settings->rename,
                           .interval = settings->interval,
                           .deadline = settings->deadline,
                           .audience = audience };
    return 0;
}
