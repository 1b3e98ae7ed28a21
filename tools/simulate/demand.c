#include "tools/simulate/demand.h"

static int compare_intervals(const void *a, const void *b) {
    const struct iop_io_interval *x = a, *y = b;
    return x->begin != y->begin ? IOP_COMPARE(x->begin, y->begin) : IOP_COMPARE(y->end, x->end);
}

/* A node's file systems are read one after another, or at intervals of their own. */
static bool absorb(struct iop_io_interval *into, const struct iop_io_interval *next) {
    if (2 * next->begin <= into->begin + into->end)
        into->end = IOP_MAX(into->end, next->end);
    else if (next->begin + next->end >= 2 * into->end)
        return false;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        into->bytes[d] += next->bytes[d];
        into->ops[d] += next->ops[d];
        into->requests[d] += next->requests[d];
    }
    return true;
}

static void join_intervals(struct iop_io_track *track) {
    struct iop_io_interval *item = track->intervals.item;
    size_t count = track->intervals.count, ordered = 1, last = 0;
    while (ordered < count && compare_intervals(&item[ordered - 1], &item[ordered]) <= 0)
        ordered++;
    if (ordered < count)
        IOP_SORT(track->intervals, compare_intervals);
    for (size_t i = 1; i < count; i++) {
        if (absorb(&item[last], &item[i]))
            continue;
        item[last].end = IOP_MIN(item[last].end, item[i].begin);
        item[++last] = item[i];
    }
    track->intervals.count = IOP_MIN(count, last + 1);
}

static int compare_jobs(const void *a, const void *b) {
    const struct iop_run_facts *x = &((const struct iop_demand_job *)a)->facts,
                               *y = &((const struct iop_demand_job *)b)->facts;
    int order = x->start != y->start ? IOP_COMPARE(x->start, y->start) : strverscmp(x->job, y->job);
    return order ? order : iop_compare_text(x->cluster, y->cluster);
}

/* A job takes a node or leaves it. */
struct demand_turn {
    iop_time time;
    bool is_taking;
    uint32_t job;
};

static int compare_turns(const void *a, const void *b) {
    const struct demand_turn *x = a, *y = b;
    if (x->time != y->time)
        return IOP_COMPARE(x->time, y->time);
    return x->is_taking != y->is_taking ? x->is_taking - y->is_taking : IOP_COMPARE(x->job, y->job);
}

/* A job without length leaves just after it came, so that none can wait for itself. */
static void link_jobs(struct iop_demand *demand) {
    IOP_VECTOR(struct demand_turn) turns = { 0 };
    struct iop_track_index *last_to_leave = iop_alloc(demand->log.count * sizeof *last_to_leave);
    for (size_t node = 0; node < demand->log.count; node++)
        last_to_leave[node].job = IOP_NO_JOB;
    for (uint32_t i = 0; i < demand->jobs.count; i++) {
        const struct iop_demand_job *job = &demand->jobs.item[i];
        *IOP_PUSH(turns) = (struct demand_turn){ job->start, true, i };
        *IOP_PUSH(turns) = (struct demand_turn){ IOP_MAX(job->end, job->start + 1), false, i };
    }
    IOP_SORT(turns, compare_turns);
    IOP_EACH (turn, turns) {
        struct iop_io_tracks *tracks = &demand->jobs.item[turn->job].tracks;
        IOP_EACH (track, *tracks) {
            if (turn->is_taking)
                track->after = last_to_leave[track->node];
            else
                last_to_leave[track->node] =
                    (struct iop_track_index){ turn->job, (uint32_t)(track - tracks->item) };
        }
    }
    free(last_to_leave);
    free(turns.item);
}

static void arrange_by_node(struct iop_io_tracks *tracks) {
    IOP_EACH (track, *tracks) {
        track->node = (uint32_t)(track - tracks->item);
        join_intervals(track);
    }
}

void iop_demand_arrange(struct iop_demand *demand) {
    iop_probe_list_sort(&demand->probes);
    IOP_SORT(demand->jobs, compare_jobs);
    IOP_EACH (job, demand->jobs) {
        iop_time end = job->facts.end == IOP_NO_TIME ? demand->last : job->facts.end;
        job->start = IOP_MAX(job->facts.start, demand->first);
        job->end = IOP_MAX(job->start, IOP_MIN(end, demand->last));
        IOP_EACH (track, job->tracks) {
            (void)IOP_AT(demand->log, track->node);
            join_intervals(track);
        }
    }
    arrange_by_node(&demand->unattributed);
    arrange_by_node(&demand->log);
    IOP_EACH (track, demand->log)
        demand->nodes += track->intervals.count > 0;
    link_jobs(demand);
}

static void free_tracks(struct iop_io_tracks *tracks) {
    IOP_EACH (track, *tracks)
        free(track->intervals.item);
    free(tracks->item);
}

void iop_demand_free(struct iop_demand *demand) {
    IOP_EACH (job, demand->jobs) {
        free((char *)job->facts.cluster);
        free((char *)job->facts.job);
        free((char *)job->facts.user);
        free((char *)job->facts.name);
        free_tracks(&job->tracks);
    }
    free(demand->jobs.item);
    free_tracks(&demand->unattributed);
    free_tracks(&demand->log);
    iop_probe_list_free(&demand->probes);
    *demand = (struct iop_demand){ 0 };
}
