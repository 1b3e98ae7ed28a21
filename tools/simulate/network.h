/* The flows between the I/O nodes and the storage, under fair sharing. Times are in seconds.
 *
 * A transfer has to get through up to three passages at once: its reads through the link, its
 * writes into the room that page pool and burst buffer have or that the link makes, and with a
 * burst buffer also into the room that the page pool has or that filling the buffer makes. */
#ifndef IOP_TOOLS_SIMULATE_NETWORK_H
#define IOP_TOOLS_SIMULATE_NETWORK_H

#include "runtime/base/heap.h"
#include "tools/simulate/demand.h"
#include "tools/simulate/machine.h"

struct iop_network;

struct iop_network *iop_network_create(const struct iop_model_machine *machine, size_t nodes);
void iop_network_destroy(struct iop_network *network);

double iop_network_now(const struct iop_network *network);

/* Starts an interval's transfer now, and returns the number of its passages. What the owner still
 * has waiting in one of them is joined by the new bytes. */
unsigned iop_network_start(struct iop_network *network, uint32_t node, uint32_t owner,
                           const struct iop_io_interval *interval);

/* Stops the buffers of a node that has no transfer from draining. */
void iop_network_pause(struct iop_network *network, uint32_t node);

/* Comes before each start. The node's buffers drain again, and first for `extra_seconds` outside
 * the network's time, at the mean rate that they have had since its last start. */
void iop_network_resume(struct iop_network *network, uint32_t node, double extra_seconds);

/* The least that the transfer takes, as its compute nodes send one request at a time. */
double iop_network_least_time(const struct iop_network *network,
                              const struct iop_io_interval *interval);

/* Runs until a transfer is through one of its passages, and gives its owner. Returns false at
 * `until`, or if that is INFINITY, once every buffer is empty. */
bool iop_network_run(struct iop_network *network, double until, uint32_t *owner);

struct iop_link_backlog {
    double waiting;  /* the bytes that compute nodes wait for */
    double buffered; /* those that they have handed over, and that the storage does not have yet */
};

struct iop_link_backlog iop_network_backlog(struct iop_network *network, uint32_t node,
                                            enum iop_direction direction);

/* The storage's rate, summed over the time so far. */
double iop_network_moved(const struct iop_network *network, enum iop_direction direction);

/* A heap's key. The bits of a double that is not negative are in the order of its values. */
static inline int64_t iop_key_of_real(double real) {
    int64_t key = 0;
    memcpy(&key, &real, sizeof key);
    return key;
}

static inline double iop_real_of_key(int64_t key) {
    double real = 0;
    memcpy(&real, &key, sizeof real);
    return real;
}

#endif
