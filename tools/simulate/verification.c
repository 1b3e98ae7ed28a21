#include "tools/simulate/verification.h"

#include "tools/simulate/network.h"

#include <math.h>

struct verification_node {
    size_t next;
    bool has_begun;
    double bytes[IOP_DIRECTIONS], requests[IOP_DIRECTIONS]; /* left over from earlier intervals */
};

static void compare(struct iop_counter_error *error, double model, double logged) {
    if (isnan(logged))
        return;
    error->intervals++;
    if (fabs(model - logged) >= 0.5) {
        error->wrong++;
        error->sum += fabs(model - logged) / fmax(model, logged);
    }
}

static void judge(struct iop_verification *result, struct iop_network *network, uint32_t number,
                  struct verification_node *node, const struct iop_io_interval *interval) {
    /* Less than this is rounding, as where a rate was fitted to this very interval. */
    const double slack = 1e-9;
    double seconds = (double)(interval->end - interval->begin) / 1e6;
    bool is_late = iop_network_least_time(network, interval) > seconds * (1 + slack);
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        struct iop_link_backlog backlog = iop_network_backlog(network, number, d);
        double bytes = node->bytes[d] + interval->bytes[d],
               requests = node->requests[d] + (double)interval->requests[d],
               left = backlog.waiting + backlog.buffered, noise = 0.5 + slack * bytes;
        is_late |= backlog.waiting > noise;
        node->bytes[d] = left > noise ? left : 0;
        node->requests[d] = left > noise && bytes > 0 ? requests * left / bytes : 0;
        compare(&result->bytes[d], bytes - node->bytes[d], interval->bytes[d]);
        compare(&result->ops[d], requests - node->requests[d], (double)interval->ops[d]);
    }
    result->intervals++;
    result->late += is_late;
}

struct iop_verification iop_verify_model(const struct iop_demand *demand,
                                         const struct iop_model_machine *machine) {
    struct iop_verification result = { 0 };
    struct iop_network *network = iop_network_create(machine, demand->log.count);
    struct verification_node *nodes = iop_alloc(demand->log.count * sizeof *nodes);
    struct iop_heap edges = { 0 };
    IOP_EACH (track, demand->log)
        if (track->intervals.count > 0)
            iop_heap_push(&edges, (struct iop_heap_entry){ track->intervals.item[0].begin,
                                                           .index = track->node });
    while (edges.count > 0) {
        uint32_t number = (uint32_t)edges.item[0].index;
        const struct iop_io_track *track = &demand->log.item[number];
        struct verification_node *node = &nodes[number];
        while (iop_network_run(network, iop_demand_seconds(demand, edges.item[0].key),
                               &(uint32_t){ 0 }))
            ;
        if (node->has_begun)
            judge(&result, network, number, node, &track->intervals.item[node->next++]);
        if (node->next == track->intervals.count) {
            iop_heap_pop(&edges);
            continue;
        }
        const struct iop_io_interval *interval = &track->intervals.item[node->next];
        node->has_begun = interval->begin <= edges.item[0].key;
        if (node->has_begun)
            iop_network_start(network, number, number, interval);
        iop_heap_postpone(&edges, node->has_begun ? interval->end : interval->begin);
    }
    free(edges.item);
    free(nodes);
    iop_network_destroy(network);
    return result;
}

double iop_mean_error(const struct iop_counter_error *error) {
    return error->intervals ? error->sum / (double)error->intervals : (double)NAN;
}
