#include "processors/attribute/ambiguous_ids.h"

#include "processors/attribute/run_matching.h"
#include "runtime/base/scan.h"
#include "schemas/records/doubts.h"

#include <inttypes.h>
#include <stdio.h>

/* Clients write their caches back within about half of this. */
#define WRITE_BACK IOP_MINUTE

static bool is_running_in(const struct iop_run *run, const struct iop_sample *sample) {
    return run->facts.start < sample->t1 && iop_run_end(run) > sample->t0;
}

/* Adds the runs of that id, and with that alias if one is given, that were running in the sample.
 * Returns whether the cluster has such a job at all. */
static bool add_runs(struct iop_runs *runs, const struct iop_run *named, const char *id,
                     const char *alias, const struct iop_sample *sample,
                     struct iop_candidates *found) {
    bool is_known = false;
    for (struct iop_run *run = iop_runs_with_id(runs, id); run; run = run->same_id) {
        if (!iop_same_cluster(run, &(struct iop_job){ .cluster = named->facts.cluster }) ||
            (alias && iop_compare_text(alias, run->facts.alias) != 0))
            continue;
        is_known = true;
        if (run != named && is_running_in(run, sample))
            *IOP_PUSH(*found) = run;
    }
    return is_known;
}

/* Slurm numbers the components in a row, and shows the second one of job 70 as 70+1. */
static void add_components(struct iop_runs *runs, const struct iop_run *leader,
                           const struct iop_sample *sample, struct iop_candidates *found) {
    const char *plus = leader->facts.alias ? strchr(leader->facts.alias, '+') : NULL;
    char id[24], alias[48];
    uint64_t number = 0;
    if (!plus || strcmp(plus, "+0") != 0 || !iop_scan_count(leader->facts.job, &number))
        return;
    for (uint64_t offset = 1;; offset++) {
        snprintf(id, sizeof id, "%" PRIu64, number + offset);
        snprintf(alias, sizeof alias, "%" PRIu64 "+%" PRIu64, number, offset);
        if (!add_runs(runs, leader, id, alias, sample, found))
            return;
    }
}

/* Leaves those that have the host, if any has. One of them gets the sample if `named` lacks it. */
static struct iop_run *narrow_by_host(struct iop_run *named, const char *host,
                                      const struct iop_sample *sample,
                                      struct iop_candidates *others) {
    struct iop_run *owner =
        is_running_in(named, sample) && iop_run_has_host(named, host) ? named : NULL;
    size_t kept = 0;
    IOP_EACH (other, *others) {
        if (!iop_run_has_host(*other, host))
            continue;
        if (owner)
            others->item[kept++] = *other;
        else
            owner = *other;
    }
    others->count = owner ? kept : others->count;
    return owner ? owner : named;
}

/* No process is left to read, but what was written may still have been in a cache. */
static bool comes_after_end(const struct iop_run *run, const struct iop_attribution *attribution) {
    iop_time since = attribution->sample->t0 - iop_run_end(run);
    return (attribution->nonzero & IOP_BIT(IOP_READ_BYTES) && since >= 0) ||
           (attribution->nonzero & IOP_BIT(IOP_WRITE_BYTES) && since >= WRITE_BACK);
}

/* It is the client that remembers a file's last user, so whoever maps the file is on that node. */
static void add_holders(struct iop_runs *runs, const struct iop_name *node,
                        const struct iop_sample *sample, struct iop_candidates *found) {
    const struct iop_holds *holds = iop_holds_on(runs, node);
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > sample->t0;)
        if (iop_hold_begin(&holds->item[i]) < sample->t1 &&
            is_running_in(holds->item[i].run, sample))
            *IOP_PUSH(*found) = holds->item[i].run;
}

struct iop_run *iop_find_candidates(struct iop_runs *runs, struct iop_run *named,
                                    const struct iop_attribution *attribution,
                                    struct iop_candidates *others, uint32_t *doubts) {
    const struct iop_sample *sample = attribution->sample;
    const char *host = attribution->origin.host;
    if (named->inferred)
        return named;
    add_runs(runs, named, named->facts.job, NULL, sample, others);
    add_components(runs, named, sample, others);
    struct iop_run *owner =
        host && others->count > 0 ? narrow_by_host(named, host, sample, others) : named;
    if (others->count > 0) {
        *doubts = IOP_DOUBT_AMBIGUOUS_ID;
    } else if (comes_after_end(owner, attribution)) {
        const struct iop_name *node = host ? iop_run_node_named(owner, host) : NULL;
        *doubts = IOP_DOUBT_AFTER_END;
        if (!host && owner->nodes.count == 1)
            node = owner->nodes.item[0];
        if (node)
            add_holders(runs, node, sample, others);
    }
    return owner;
}
