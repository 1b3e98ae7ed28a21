/* Keeps the probes of a replay, to give them in order of time and once each. There are few, so they
 * are kept in memory. */
#ifndef IOP_RUNTIME_REPLAY_PROBE_LIST_H
#define IOP_RUNTIME_REPLAY_PROBE_LIST_H

#include "runtime/base/memory.h"
#include "schemas/records/probe.h"

/* Starts out zeroed. */
struct iop_probe_list {
    struct iop_probe **item;
    size_t count, capacity;
};

void iop_probe_list_add(struct iop_probe_list *list, const struct iop_probe *probe);

/* By start. Of those with one start in one series, only the one that tells most stays. */
void iop_probe_list_sort(struct iop_probe_list *list);

void iop_probe_list_free(struct iop_probe_list *list);

#endif
