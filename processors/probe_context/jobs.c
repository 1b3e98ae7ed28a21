#include "processors/probe_context/jobs.h"

#define TEXTS_OF(it) { &(it)->cluster, &(it)->job, &(it)->alias, &(it)->user, &(it)->name }

static void clear(struct iop_recent_job *job) {
    const char **texts[] = TEXTS_OF(job);
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        free((char *)*texts[i]);
    *job = (struct iop_recent_job){ 0 };
}

void iop_recent_jobs_take(struct iop_recent_jobs *jobs, const struct iop_run_change *change) {
    struct iop_recent_job *job = &IOP_AT(*jobs, change->slot);
    const struct iop_run_facts *facts = &change->facts;
    const char **texts[] = TEXTS_OF(job);
    const char *const *told[] = TEXTS_OF(facts);
    if (change->forgotten) {
        clear(job);
        return;
    }
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        iop_update_text(texts[i], *told[i]);
    job->first_node =
        change->nodes && facts->nodes > 0 && facts->nodes != IOP_NO_COUNT ? change->nodes[0] : NULL;
    job->start = facts->start;
    job->end = facts->end == IOP_NO_TIME ? IOP_FOREVER : facts->end;
}

const struct iop_recent_job *iop_recent_job_at(const struct iop_recent_jobs *jobs, uint32_t slot) {
    return slot < jobs->count && jobs->item[slot].job ? &jobs->item[slot] : NULL;
}

void iop_recent_jobs_settle(struct iop_recent_jobs *jobs, iop_time horizon) {
    IOP_EACH (job, *jobs)
        if (job->job && job->end < horizon)
            clear(job);
}

void iop_recent_jobs_persist(struct iop_recent_jobs *jobs, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *jobs);
    IOP_EACH (job, *jobs) {
        const char **texts[] = TEXTS_OF(job);
        if (!iop_state_has(state, job->job))
            continue;
        for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
            iop_state_text(state, texts[i]);
        iop_state_name(state, &job->first_node);
        iop_state_i64(state, &job->start);
        iop_state_i64(state, &job->end);
    }
}

void iop_recent_jobs_free(struct iop_recent_jobs *jobs) {
    IOP_EACH (job, *jobs)
        clear(job);
    free(jobs->item);
}
