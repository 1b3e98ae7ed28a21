/* When a run ends, by what its scheduler and its nodes' hooks have said so far. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_RUN_END_H
#define IOP_PROCESSORS_ATTRIBUTE_RUN_END_H

#include "processors/attribute/runs.h"

void iop_end_set(struct iop_runs *runs, struct iop_run *run, iop_time end, bool presumed);

/* Whether the event only guesses at an end that is known. */
bool iop_end_is_better_known(const struct iop_run *run, const struct iop_job *job);

/* Takes the times of an event that speaks for the whole run. Nothing before `front` can change. */
void iop_end_hear_scheduler(struct iop_runs *runs, struct iop_run *run, const struct iop_job *job,
                            iop_time front);

/* Call after that, and after a hold was opened or closed. */
void iop_end_review(struct iop_runs *runs, struct iop_run *run);

/* The scheduler has ended it, but on some nodes it may still be writing. */
static inline bool iop_end_awaits_epilogs(const struct iop_run *run) {
    return run->told_end != IOP_NO_TIME && run->open_holds > 0;
}

void iop_end_without_epilogs(struct iop_runs *runs, struct iop_run *run);

#endif
