/* What follows from a job's rates over time: its peaks, its activity and its timeline.
 *
 * Time comes in steps of constant rates. A step in which all of the job's nodes were observed is
 * integrated at once. One that lacks a node is kept, with those after it, so that the node's
 * samples can still be added to it, and the result is then that of samples which came in time. A
 * sample that is later than the steps are kept goes only into the timeline and the peaks. */
#ifndef IOP_PROCESSORS_PROFILE_RATES_H
#define IOP_PROCESSORS_PROFILE_RATES_H

#include "processors/profile/activity.h"
#include "processors/profile/timeline.h"

/* Times count from the job's start. */
struct iop_rate_step {
    _Alignas(16) double rate[IOP_FLOWS];
    double least[IOP_DIRECTIONS], highest[IOP_DIRECTIONS]; /* of the nodes' rates above zero */
    uint32_t moving[IOP_DIRECTIONS];                       /* nodes that have such a rate */
    struct iop_active_nodes active;
    iop_time begin, end;
    double observed; /* nodes */
};

/* What a job's rates are measured by. */
struct iop_rate_terms {
    uint64_t threshold; /* as it was when the job began */
    uint64_t width;     /* the number of nodes, or of data targets */
    bool is_server, has_timeline;
};

/* Starts out zeroed. */
struct iop_rate_history {
    _Alignas(16) double peak[IOP_TRANSFER_FLOWS];
    double observed_time;
    struct iop_tracks tracks;
    struct iop_bins bins;
    IOP_VECTOR(struct iop_rate_step) kept; /* in order, and after all that is integrated */
};

/* Takes the next step. Only those that end after `revisable` are kept. */
void iop_rates_add(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                   const struct iop_rate_step *step, iop_time revisable);

/* Integrates the kept steps that need no longer wait. */
void iop_rates_settle(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                      iop_time revisable);

/* Adds what one more node did in past time. Returns false if some of that is integrated already. */
bool iop_rates_revise(struct iop_rate_history *rates, const struct iop_rate_terms *terms,
                      const struct iop_rate_step *late);

/* Drops the time after `end`, as far as that is still possible. Returns where the rates end now. */
iop_time iop_rates_cut(struct iop_rate_history *rates, iop_time end);

/* A copy in which the kept steps are integrated too. Free it after use. */
struct iop_rate_history iop_rates_preview(struct iop_rate_history *rates,
                                          const struct iop_rate_terms *terms);

/* With the nodes that are active at present. */
void iop_rates_persist(struct iop_rate_history *rates, struct iop_active_nodes *active,
                       struct iop_state *state);
void iop_rates_free(struct iop_rate_history *rates);

#endif
