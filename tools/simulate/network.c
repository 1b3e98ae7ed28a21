/* All busy nodes of a passage get one rate. So it has a clock that counts the bytes which any of
 * them has been served, and a node's next event is a fixed reading of that clock, however the rate
 * changes meanwhile. An event then costs one step of a heap, and no pass over the other nodes. */
#include "tools/simulate/network.h"

#include <math.h>

struct flow {
    double bytes; /* still to be taken */
    uint32_t owner;
};

/* One node's side of a passage. Its flows share equally what it takes. */
struct network_queue {
    IOP_VECTOR(struct flow) flows;
    double held, paused;            /* bytes in its buffers that drain, and that do not for now */
    double clock;                   /* up to which the flows and `held` are reckoned */
    double resumed_at, served_then; /* the time, and the passage's `served` */
    int64_t due;
    bool is_busy;
};

struct passage {
    double room;       /* of each node */
    double most, rate; /* of each busy node */
    double clock, busy, moved;
    double served; /* like the clock, but never set back */
    struct network_queue *queues;
    struct iop_heap events; /* those that are no longer a queue's `due` are passed over */
};

enum { FILLING = IOP_DIRECTIONS, PASSAGES };

struct iop_network {
    struct iop_model_machine machine;
    size_t nodes;
    double now;
    struct passage passages[PASSAGES];
    IOP_VECTOR(uint32_t) through;
};

struct iop_network *iop_network_create(const struct iop_model_machine *machine, size_t nodes) {
    struct iop_network *network = iop_alloc(sizeof *network);
    struct passage *passages = network->passages;
    network->machine = *machine;
    network->nodes = nodes;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        passages[d].most = fmin(machine->link[d], machine->compute_nodes * machine->internal_link);
    passages[IOP_WRITE].room = machine->page_pool + machine->burst_buffer;
    passages[FILLING].room = machine->page_pool;
    passages[FILLING].most = machine->buffer_rate;
    if (machine->burst_buffer > 0)
        passages[IOP_WRITE].most = fmin(passages[IOP_WRITE].most, machine->buffer_rate);
    for (size_t i = 0; i < PASSAGES; i++) {
        passages[i].rate = passages[i].most;
        passages[i].queues = iop_alloc(nodes * sizeof(struct network_queue));
    }
    return network;
}

void iop_network_destroy(struct iop_network *network) {
    if (!network)
        return;
    for (struct passage *at = network->passages; at < network->passages + PASSAGES; at++) {
        for (size_t node = 0; node < network->nodes; node++)
            free(at->queues[node].flows.item);
        free(at->queues);
        free(at->events.item);
    }
    free(network->through.item);
    free(network);
}

double iop_network_now(const struct iop_network *network) {
    return network->now;
}

double iop_network_moved(const struct iop_network *network, enum iop_direction direction) {
    return network->passages[direction].moved;
}

/* Each busy direction of each node gets an equal part of the storage's time. What one direction's
 * links cannot use goes to the other. */
static void share_storage(struct iop_network *network) {
    struct passage *passages = network->passages;
    const double *storage = network->machine.storage;
    double even = 1 / IOP_MAX(passages[IOP_READ].busy + passages[IOP_WRITE].busy, 1);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct passage *other = &passages[!d];
        double taken = other->busy * IOP_MIN(even, other->most / storage[!d]);
        passages[d].rate =
            passages[d].busy > 0
                ? IOP_MIN(passages[d].most, storage[d] * (1 - taken) / passages[d].busy)
                : passages[d].most;
    }
}

static double least_bytes(const struct network_queue *queue) {
    double least = INFINITY;
    IOP_EACH (flow, queue->flows)
        least = IOP_MIN(least, flow->bytes);
    return least;
}

static void take_from_each(struct iop_network *network, struct network_queue *queue, double bytes) {
    for (size_t i = queue->flows.count; i-- > 0;) {
        struct flow *flow = &queue->flows.item[i];
        flow->bytes -= bytes;
        if (flow->bytes <= 0) {
            size_t next = network->through.count;
            IOP_AT(network->through, next) = flow->owner;
            *flow = queue->flows.item[--queue->flows.count];
        }
    }
}

/* Gives the flows all the room that there is by now. What `is_due` happens whatever the rounding.
 */
static void catch_up(struct iop_network *network, const struct passage *passage,
                     struct network_queue *queue, bool is_due) {
    double held = queue->held - (passage->clock - queue->clock);
    queue->clock = passage->clock;
    if (is_due && queue->flows.count == 0)
        held = 0;
    for (; queue->flows.count > 0; is_due = false) {
        double count = (double)queue->flows.count, least = least_bytes(queue),
               each = IOP_MAX(passage->room - held, 0) / count;
        bool is_last = !is_due && each < least;
        held += count * (is_last ? each : least);
        take_from_each(network, queue, is_last ? each : least);
        if (is_last)
            break;
    }
    queue->held = IOP_MAX(held, 0);
}

/* A node's next event is that a flow is through, or else that it is empty. */
static void plan(struct iop_network *network, struct passage *passage, uint32_t node) {
    struct network_queue *queue = &passage->queues[node];
    double ahead = queue->held;
    if (queue->flows.count > 0)
        ahead += (double)queue->flows.count * least_bytes(queue) - passage->room;
    bool is_busy = queue->flows.count > 0 || queue->held > 0;
    queue->due = is_busy ? iop_key_of_real(passage->clock + IOP_MAX(ahead, 0)) : -1;
    if (is_busy)
        iop_heap_push(&passage->events, (struct iop_heap_entry){ queue->due, .index = node });
    if (is_busy == queue->is_busy)
        return;
    queue->is_busy = is_busy;
    passage->busy += is_busy ? 1 : -1;
    if (passage->busy == 0)
        passage->events.count = 0;
    if (passage != &network->passages[FILLING])
        share_storage(network);
}

/* Room is handed out only once the clock has moved, so that flows which start together share it. */
static void prepare_change(struct iop_network *network, struct passage *passage,
                           struct network_queue *queue) {
    if (passage->busy == 0)
        passage->clock = 0; /* so that it keeps its precision */
    if (!queue->is_busy)
        queue->clock = passage->clock;
    else if (queue->clock != passage->clock)
        catch_up(network, passage, queue, false);
}

static unsigned enter(struct iop_network *network, struct passage *passage, uint32_t node,
                      struct flow flow) {
    struct network_queue *queue = &passage->queues[node];
    if (flow.bytes == 0)
        return 0;
    prepare_change(network, passage, queue);
    size_t at = 0;
    while (at < queue->flows.count && queue->flows.item[at].owner != flow.owner)
        at++;
    if (at < queue->flows.count)
        queue->flows.item[at].bytes += flow.bytes;
    else if (at < queue->flows.capacity)
        queue->flows.item[queue->flows.count++] = flow;
    else
        *IOP_PUSH(queue->flows) = flow;
    plan(network, passage, node);
    return 1;
}

unsigned iop_network_start(struct iop_network *network, uint32_t node, uint32_t owner,
                           const struct iop_io_interval *interval) {
    unsigned passages = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        passages +=
            enter(network, &network->passages[d], node, (struct flow){ interval->bytes[d], owner });
    if (network->machine.burst_buffer > 0)
        passages += enter(network, &network->passages[FILLING], node,
                          (struct flow){ interval->bytes[IOP_WRITE], owner });
    return passages;
}

void iop_network_pause(struct iop_network *network, uint32_t node) {
    for (struct passage *at = network->passages; at < network->passages + PASSAGES; at++) {
        struct network_queue *queue = &at->queues[node];
        if (!queue->is_busy)
            continue;
        prepare_change(network, at, queue);
        queue->paused += queue->held;
        queue->held = 0;
        plan(network, at, node);
    }
}

void iop_network_resume(struct iop_network *network, uint32_t node, double extra_seconds) {
    for (struct passage *at = network->passages; at < network->passages + PASSAGES; at++) {
        struct network_queue *queue = &at->queues[node];
        if (queue->paused > 0 || (queue->is_busy && extra_seconds > 0)) {
            double seconds = network->now - queue->resumed_at,
                   rate = seconds > 0 ? (at->served - queue->served_then) / seconds : at->rate;
            prepare_change(network, at, queue);
            double held = queue->held + queue->paused,
                   drained = IOP_MIN(held, rate * extra_seconds);
            at->moved += drained;
            queue->held = held - drained;
            queue->paused = 0;
            plan(network, at, node);
        }
        queue->resumed_at = network->now;
        queue->served_then = at->served;
    }
}

double iop_network_least_time(const struct iop_network *network,
                              const struct iop_io_interval *interval) {
    const struct iop_model_machine *machine = &network->machine;
    double least = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        double links = IOP_MIN(IOP_MAX((double)interval->requests[d], 1), machine->compute_nodes),
               time = interval->bytes[d] / (links * machine->internal_link);
        least = IOP_MAX(least, time);
    }
    return least;
}

/* NULL if nothing happens in less than *wait. */
static struct passage *next_passage(struct iop_network *network, double *wait) {
    struct passage *next = NULL;
    for (struct passage *at = network->passages; at < network->passages + PASSAGES; at++) {
        if (at->events.count == 0)
            continue;
        double ahead = iop_real_of_key(at->events.item[0].key) - at->clock,
               time = IOP_MAX(ahead, 0) / at->rate;
        if (time < *wait) {
            *wait = time;
            next = at;
        }
    }
    return next;
}

bool iop_network_run(struct iop_network *network, double until, uint32_t *owner) {
    while (network->through.count == 0) {
        double wait = until - network->now;
        struct passage *next = wait > 0 ? next_passage(network, &wait) : NULL;
        if (!next && (wait <= 0 || isinf(wait)))
            return false;
        for (struct passage *at = network->passages; at < network->passages + PASSAGES; at++) {
            at->clock += at->rate * wait;
            at->served += at->rate * wait;
            at->moved += at->busy * at->rate * wait;
        }
        network->now = next ? IOP_MIN(network->now + wait, until) : until;
        if (!next)
            return false;
        struct iop_heap_entry event = iop_heap_pop(&next->events);
        if (next->queues[event.index].due == event.key) {
            catch_up(network, next, &next->queues[event.index], true);
            plan(network, next, (uint32_t)event.index);
        }
    }
    *owner = network->through.item[--network->through.count];
    return true;
}

struct iop_link_backlog iop_network_backlog(struct iop_network *network, uint32_t node,
                                            enum iop_direction direction) {
    struct passage *passage = &network->passages[direction];
    struct network_queue *queue = &passage->queues[node];
    struct iop_link_backlog backlog = { 0 };
    if (!queue->is_busy)
        return backlog;
    catch_up(network, passage, queue, false);
    plan(network, passage, node);
    backlog.buffered = queue->held;
    IOP_EACH (flow, queue->flows)
        backlog.waiting += flow->bytes;
    return backlog;
}
