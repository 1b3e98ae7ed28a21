/* What all sources of an agent share. */
#ifndef IOP_RUNTIME_LIVE_SITE_H
#define IOP_RUNTIME_LIVE_SITE_H

#include "runtime/live/audience.h"
#include "runtime/plugin/node_names.h"

struct iop_site {
    const struct iop_config *config;
    struct iop_names *names;
    const struct iop_name *node;
    struct iop_node_names *nodes;
    const char *root;
    const char *rename; /* "old=new,..." */
    iop_time interval, deadline;
    struct iop_audience audience;
};

struct iop_agent_settings;

/* The caller destroys `nodes`. */
int iop_site_init(struct iop_site *site, const struct iop_config *config,
                  const struct iop_agent_settings *settings, struct iop_names *names,
                  struct iop_audience audience, struct iop_error *err);

#endif
