/* A job's nodes in one cell, as schedulers, databases and scripts write them. */
#ifndef IOP_RUNTIME_PARSING_NODE_LIST_H
#define IOP_RUNTIME_PARSING_NODE_LIST_H

#include "runtime/hpc/hostlist.h"

/* Replaces the contents of `hosts`, which has each node once. It changes the text. */
int iop_read_node_list(char *list, struct iop_names *names, struct iop_hosts *hosts,
                       struct iop_error *err);

#endif
