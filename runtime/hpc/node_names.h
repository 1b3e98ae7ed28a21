/* Applies the section [nodes], which makes the scheduler's names for nodes meet those in the
 * counters. Agents and replays apply it, so the input topic has only one name for each node. */
#ifndef IOP_RUNTIME_HPC_NODE_NAMES_H
#define IOP_RUNTIME_HPC_NODE_NAMES_H

#include "runtime/plugin/contract.h"

extern const struct iop_option iop_nodes_options[];

struct iop_node_names;

/* Reads the map, if one is set. */
struct iop_node_names *iop_node_names_create(const struct iop_config *config,
                                             struct iop_names *names, struct iop_error *err);
void iop_node_names_destroy(struct iop_node_names *rules);

/* Whether any name can change. */
bool iop_node_names_apply(const struct iop_node_names *rules);

/* Without what is to be stripped. */
const struct iop_name *iop_plain_node(struct iop_node_names *rules, const struct iop_name *node);

/* The nodes whose counters show a job's I/O, each once. Valid until the next call. */
struct iop_list iop_serving_nodes(struct iop_node_names *rules, struct iop_list nodes);

#endif
