#include "processors/incidents/cost.h"

#include "runtime/base/units.h"
#include "schemas/records/losses.h"

#include <math.h>

static bool is_culprit(const struct iop_incident *incident, const struct iop_run_facts *run) {
    for (size_t i = 0; i < incident->culprits.count; i++)
        if (iop_culprit_is(&((const struct iop_culprit *)incident->culprits.items)[i], run))
            return true;
    return false;
}

static int compare_losses(const void *a, const void *b) {
    const struct iop_affected_job *x = a, *y = b;
    int order =
        IOP_COMPARE(llround(iop_lost_node_hours(y) * 1e7), llround(iop_lost_node_hours(x) * 1e7));
    order = order ? order : strcmp(x->job, y->job);
    return order ? order : IOP_COMPARE(x->start, y->start);
}

static const char *certainty_of(struct iop_delay delay) {
    return delay.is_estimate ? IOP_ESTIMATE : delay.is_lower_bound ? IOP_LOWER_BOUND : IOP_MEASURED;
}

static void add_loss(struct iop_incident *incident, const struct iop_affected_job *job) {
    incident->lost_node_hours += iop_lost_node_hours(job);
    if (job->gpus != IOP_NO_COUNT)
        incident->lost_gpu_hours =
            fmax(incident->lost_gpu_hours, 0) + job->lost_seconds * (double)job->gpus / 3600;
}

static bool lacks_calls(const struct iop_delay_basis *basis) {
    return basis->lacks_beginning || basis->without_data > 0;
}

static void find_affected(struct iop_incident *incident, const struct iop_call_histories *histories,
                          const struct iop_run_table *runs, const struct iop_delay_basis *basis,
                          struct iop_delay all, msgpack_zone *zone) {
    struct iop_affected_job *jobs = iop_zone_alloc(zone, (histories->count + 1) * sizeof *jobs);
    size_t count = 0;
    IOP_EACH (item, *histories) {
        struct iop_call_history *history = *item;
        history->is_delayed = false;
        const struct iop_run_facts *run =
            history->forgotten ? history->forgotten : &iop_run_at(runs, history->slot)->facts;
        if (!run->job || is_culprit(incident, run))
            continue;
        struct iop_delay delay = iop_delay_of(history, run, basis);
        delay.is_lower_bound |= delay.seconds > 0 && lacks_calls(basis);
        history->is_delayed = delay.seconds > 0;
        all.is_estimate |= delay.is_estimate;
        all.is_lower_bound |= delay.is_lower_bound;
        if (delay.seconds > 0)
            jobs[count++] = (struct iop_affected_job){
                run->cluster, run->job,  run->user,     run->account,       run->start,
                run->nodes,   run->gpus, delay.seconds, delay.lost_seconds, certainty_of(delay)
            };
    }
    qsort(jobs, count, sizeof *jobs, compare_losses);
    incident->affected = (struct iop_list){ jobs, count };
    incident->certainty = certainty_of(all);
    incident->lost_node_hours = 0;
    incident->lost_gpu_hours = count ? (double)NAN : 0;
    for (size_t i = 0; i < count; i++)
        add_loss(incident, &jobs[i]);
}

/* It names nobody, so that it can be shown to anyone. */
static char *summarise(const struct iop_incident *incident) {
    size_t count = incident->affected.count;
    const char *so_far = incident->final ? "" : " so far";
    if (!incident->affected.items)
        return iop_format("%s on %s. No source there counts the time that calls take, so it is not "
                          "known who was delayed.",
                          incident->summary, incident->fs);
    if (count == 0)
        return iop_format("%s on %s. No job was seen to be delayed%s.", incident->summary,
                          incident->fs, so_far);
    return iop_format("%s on %s delayed %zu job%s%s, which lost %s%.*f node-hours.",
                      incident->summary, incident->fs, count, count == 1 ? "" : "s", so_far,
                      iop_certainty_words(incident->certainty),
                      incident->lost_node_hours < 0.01 ? 4
                      : incident->lost_node_hours < 10 ? 2
                                                       : 0,
                      incident->lost_node_hours);
}

void iop_reckon_cost(struct iop_incident *incident, const struct iop_call_histories *histories,
                     const struct iop_run_table *runs, struct iop_delay_basis *basis,
                     const bool is_timed[2], msgpack_zone *zone) {
    IOP_EACH (history, *histories) {
        iop_call_history_teach(*history, &basis->bins, basis->norms);
        basis->servers_know_jobs |= (*history)->side[IOP_SERVER].bins.count > 0 ||
                                    (*history)->side[IOP_SERVER].sums.count > 0;
    }
    IOP_EACH (history, *histories)
        iop_delay_note_run(basis, *history);
    if (is_timed[IOP_CLIENT] || is_timed[IOP_SERVER])
        find_affected(
            incident, histories, runs, basis,
            (struct iop_delay){ .is_lower_bound = !is_timed[IOP_CLIENT] || lacks_calls(basis) },
            zone);
    char *summary = summarise(incident);
    if (basis->without_data > 0) {
        char *first = summary;
        summary = iop_format(
            "%s There is no data for %s of its time, in which the trouble may have stopped.", first,
            iop_duration_label(iop_seconds(basis->without_data)).text);
        free(first);
    }
    incident->summary = iop_zone_text(zone, summary, strlen(summary));
    free(summary);
}
