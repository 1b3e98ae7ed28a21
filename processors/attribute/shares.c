#include "processors/attribute/shares.h"

#include "processors/attribute/run_matching.h"
#include "processors/attribute/split.h"
#include "runtime/base/scan.h"
#include "schemas/records/doubts.h"

#include <inttypes.h>
#include <stdio.h>

/* Clients write their caches back within about half of this. */
#define WRITE_BACK IOP_MINUTE

static bool is_running_in(const struct iop_run *run, const struct iop_sample *sample) {
    return run->row.facts.start < sample->t1 && iop_run_end(run) > sample->t0;
}

/* Adds the runs of that id, and with that alias if one is given, that were running in the sample.
 * Returns whether the cluster has such a job at all. */
static bool add_runs(struct iop_runs *runs, const struct iop_run *named, const char *id,
                     const char *alias, const struct iop_sample *sample,
                     struct iop_candidates *found) {
    bool is_known = false;
    for (struct iop_run *run = iop_runs_with_id(runs, id); run; run = run->same_id) {
        if (!iop_same_cluster(run, &(struct iop_job){ .cluster = named->row.facts.cluster }) ||
            (alias && iop_compare_text(alias, run->row.facts.alias) != 0))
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
    const char *plus = leader->row.facts.alias ? strchr(leader->row.facts.alias, '+') : NULL;
    char id[24], alias[48];
    uint64_t number = 0;
    if (!plus || strcmp(plus, "+0") != 0 || !iop_scan_count(leader->row.facts.job, &number))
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
    return (attribution->flows.nonzero & IOP_BIT(IOP_READ_BYTES) && since >= 0) ||
           (attribution->flows.nonzero & IOP_BIT(IOP_WRITE_BYTES) && since >= WRITE_BACK);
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

/* `named` is the run that the id names. Returns the one that gets the sample, sets its doubts, and
 * adds the other candidates to `others`. */
static struct iop_run *find_candidates(struct iop_runs *runs, struct iop_run *named,
                                       const struct iop_attribution *attribution,
                                       struct iop_candidates *others, uint32_t *doubts) {
    const struct iop_sample *sample = attribution->sample;
    const char *host = attribution->origin.host;
    if (named->row.inferred)
        return named;
    add_runs(runs, named, named->row.facts.job, NULL, sample, others);
    add_components(runs, named, sample, others);
    struct iop_run *owner =
        host && others->count > 0 ? narrow_by_host(named, host, sample, others) : named;
    if (others->count > 0) {
        *doubts = IOP_DOUBT_AMBIGUOUS_ID;
    } else if (comes_after_end(owner, attribution)) {
        const struct iop_name *node = host ? iop_run_node_named(owner, host) : NULL;
        *doubts = IOP_DOUBT_AFTER_END;
        if (!host && owner->row.nodes.count == 1)
            node = owner->row.nodes.item[0];
        if (node)
            add_holders(runs, node, sample, others);
    }
    return owner;
}

/* A feed sees a job suspended, or running again, up to this long after it happened. */
#define SEEN_WITHIN (2 * IOP_MINUTE)

static struct iop_run *run_of(const struct iop_runs *runs, const struct iop_share *share) {
    return iop_runs_at(runs, share->slot);
}

/* An order that does not depend on which job was told of first, so that rounding does not. */
static int compare_shares(const void *a, const void *b, void *runs) {
    const struct iop_run_facts *x = &run_of(runs, a)->row.facts, *y = &run_of(runs, b)->row.facts;
    int order = x->start != y->start ? IOP_COMPARE(x->start, y->start) : strcmp(x->job, y->job);
    return order ? order : iop_compare_text(x->cluster, y->cluster);
}

static void add_share(struct iop_shares *room, struct iop_share share) {
    size_t next = room->shares.count;
    if (next < room->shares.capacity)
        room->shares.count++;
    IOP_AT(room->shares, next) = share;
}

static void find_holders(struct iop_shares *room, struct iop_runs *runs,
                         const struct iop_attribution *result, iop_time vouched, bool is_replay) {
    const struct iop_sample *sample = result->sample;
    const struct iop_holds *holds = iop_holds_on(runs, sample->node);
    room->shares.count = 0;
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > sample->t0;) {
        const struct iop_hold *hold = &holds->item[i];
        struct iop_share share = { .slot = hold->run->row.slot,
                                   .node = hold->node,
                                   .begin = IOP_MAX(sample->t0, iop_hold_begin(hold)),
                                   .end = IOP_MIN(sample->t1, hold->until) };
        if (hold->passive || share.begin >= share.end)
            continue;
        bool has_end = hold->run->told_end != IOP_NO_TIME && !hold->run->presumed;
        if (sample->t1 > vouched && !iop_hold_is_hooked(hold) &&
            (result->provisional || hold->run->row.facts.start <= vouched) &&
            !(is_replay && has_end))
            share.doubts = IOP_DOUBT_JOB_FEED;
        if (hold->rebooted && sample->t1 > hold->rebooted && !has_end)
            share.doubts |= IOP_DOUBT_AFTER_END;
        add_share(room, share);
    }
}

/* What a suspended run's node does while another run is there is that other one's doing. */
static void give_way(const struct iop_runs *runs, struct iop_share *own,
                     const struct iop_share *other) {
    const struct iop_run *running = run_of(runs, other);
    const struct iop_pause *pause = iop_run_pause_after(run_of(runs, own), own->begin),
                           *also = iop_run_pause_after(running, other->begin);
    if (!pause || (also && also->from < other->end))
        return;
    bool has_preempted = running->row.facts.start < pause->from &&
                         running->row.facts.start >= pause->from - SEEN_WITHIN;
    /* Unless the other's end let it go on, it may have done so well before the feed saw that. */
    bool takes_turns = pause->to != IOP_FOREVER && iop_run_told_end(running) > pause->to;
    iop_time from = has_preempted ? other->begin : IOP_MAX(other->begin, pause->from),
             to = IOP_MIN(other->end, pause->to - (takes_turns ? SEEN_WITHIN : 0));
    if (from <= own->begin && to > own->begin)
        own->begin = IOP_MIN(to, own->end);
    else if (from < own->end && to >= own->end)
        own->end = from;
}

static void leave_out_suspended(struct iop_shares *room, const struct iop_runs *runs) {
    size_t kept = 0;
    IOP_EACH (own, room->shares)
        if (run_of(runs, own)->pauses.count > 0)
            IOP_EACH (other, room->shares)
                if (other != own && other->begin < other->end)
                    give_way(runs, own, other);
    IOP_EACH (share, room->shares)
        if (share->begin < share->end)
            room->shares.item[kept++] = *share;
    room->shares.count = kept;
}

static void mark_shared(struct iop_shares *room, struct iop_lifecycle *life,
                        const struct iop_processor_host *host, bool is_final) {
    IOP_EACH (own, room->shares) {
        IOP_EACH (other, room->shares) {
            if (other != own && own->begin < other->end && other->begin < own->end) {
                own->doubts |= IOP_DOUBT_SHARED_NODE;
                break;
            }
        }
        if (is_final && own->doubts & IOP_DOUBT_SHARED_NODE)
            iop_lifecycle_share(host, run_of(&life->runs, own));
    }
}

static void divide(struct iop_shares *room, const struct iop_runs *runs, enum iop_strategy strategy,
                   struct iop_attribution *result) {
    size_t count = room->shares.count;
    (void)IOP_AT(room->parts, count);
    result->shares = room->shares.item;
    result->share_count = count;
    result->unattributed =
        iop_split(strategy, result->sample, room->shares.item, count, room->parts.item);
    IOP_EACH (share, room->shares) {
        run_of(runs, share)->samples += !result->provisional;
        share->divisor = result->overlong ? 0 : share->divisor;
    }
}

static bool is_whole(const struct iop_share *share, const struct iop_sample *sample) {
    return share->begin == sample->t0 && share->end == sample->t1;
}

/* Finds for how long from the sample's beginning its node stays with one run, or with none. */
__attribute__((noinline)) static const struct iop_holds *
find_steady_span(struct iop_runs *runs, const struct iop_sample *sample) {
    struct iop_holds *holds = iop_holds_on(runs, sample->node);
    iop_time until = IOP_FOREVER;
    holds->sole = NULL;
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > sample->t0;) {
        const struct iop_hold *hold = &holds->item[i];
        if (iop_hold_begin(hold) > sample->t0) {
            until = IOP_MIN(until, iop_hold_begin(hold));
            continue;
        }
        until = holds->sole || hold->passive || hold->rebooted ? 0 : IOP_MIN(until, hold->until);
        holds->sole = hold->run;
        holds->sole_slot = hold->run->row.slot;
        holds->sole_node = hold->node;
    }
    holds->steady_from = sample->t0;
    holds->steady_until = until;
    return holds;
}

static bool is_steady_in(const struct iop_holds *holds, const struct iop_sample *sample) {
    return sample->t1 <= holds->steady_until && sample->t0 >= holds->steady_from;
}

/* Nearly every sample lies within one run that has the node to itself, and is in no doubt. Each
 * strategy gives that run all of it. */
static bool share_with_sole_holder(struct iop_shares *room, struct iop_runs *runs,
                                   struct iop_attribution *result) {
    const struct iop_sample *sample = result->sample;
    const struct iop_holds *holds = &IOP_AT(runs->by_node, sample->node->id);
    if (!is_steady_in(holds, sample) && !is_steady_in(find_steady_span(runs, sample), sample))
        return false;
    if (!holds->sole)
        return true;
    room->whole = (struct iop_share){ holds->sole_slot,
                                      holds->sole_node,
                                      sample->t0,
                                      sample->t1,
                                      .fraction = 1,
                                      .divisor = sample->t1 - sample->t0,
                                      .counters = &sample->counters };
    holds->sole->samples += !result->provisional;
    result->shares = &room->whole;
    result->share_count = 1;
    result->unattributed = NULL;
    return true;
}

__attribute__((noinline)) static void share_among_holders(struct iop_shares *room,
                                                          struct iop_lifecycle *life,
                                                          const struct iop_processor_host *host,
                                                          iop_time vouched,
                                                          struct iop_attribution *result) {
    find_holders(room, &life->runs, result, vouched, host->is_replay);
    if (room->shares.count > 1) {
        qsort_r(room->shares.item, room->shares.count, sizeof *room->shares.item, compare_shares,
                &life->runs);
        leave_out_suspended(room, &life->runs);
    }
    /* Nothing tells when in a long gap the bytes moved, so the job must have had all of it. */
    if (result->overlong &&
        (room->shares.count != 1 || !is_whole(room->shares.item, result->sample)))
        return;
    if (room->shares.count > 1)
        mark_shared(room, life, host, !result->provisional);
    IOP_EACH (share, room->shares)
        share->doubts |= is_whole(share, result->sample) ? 0 : IOP_DOUBT_EDGE_SAMPLES;
    divide(room, &life->runs, life->strategy, result);
}

void iop_share_by_time(struct iop_shares *room, struct iop_lifecycle *life,
                       const struct iop_processor_host *host, iop_time vouched,
                       struct iop_attribution *result) {
    if (result->overlong || result->sample->t1 > vouched ||
        !share_with_sole_holder(room, &life->runs, result))
        share_among_holders(room, life, host, vouched, result);
}

static struct iop_share share_in_run(const struct iop_run *run, const struct iop_sample *sample) {
    iop_time end = IOP_MAX(run->row.facts.start, IOP_MIN(sample->t1, iop_run_end(run)));
    return (struct iop_share){ .slot = run->row.slot,
                               .begin = IOP_MIN(end, IOP_MAX(sample->t0, run->row.facts.start)),
                               .end = end };
}

/* Two clusters' jobs of one number can run at once, and a server's id need not tell which it is.
 * Returns whether that is so. */
static bool find_namesakes(struct iop_shares *room, struct iop_runs *runs,
                           const struct iop_run *run, const struct iop_attribution *result) {
    const char *host = result->origin.host;
    if (result->sample->side != IOP_SERVER)
        return false;
    room->shares.count = 0;
    for (struct iop_run *other = iop_runs_with_id(runs, run->row.facts.job); other;
         other = other->same_id) {
        struct iop_share share = share_in_run(other, result->sample);
        bool is_rival =
            other != run &&
            !iop_same_cluster(other, &(struct iop_job){ .cluster = run->row.facts.cluster }) &&
            (!host || iop_run_has_host(other, host) == iop_run_has_host(run, host));
        share.doubts = IOP_DOUBT_AMBIGUOUS_ID;
        if ((other == run || is_rival) && share.begin < share.end)
            add_share(room, share);
    }
    return room->shares.count > 1;
}

/* They get nothing, but the sample counts toward their upper bounds. */
static void add_candidates(struct iop_shares *room, const struct iop_attribution *result) {
    struct iop_counters *nothing = &IOP_AT(room->parts, 0);
    *nothing = (struct iop_counters){ .present = result->sample->counters.present };
    IOP_EACH (other, room->candidates) {
        struct iop_share share = share_in_run(*other, result->sample);
        share.counters = nothing;
        share.doubts = IOP_DOUBT_AMBIGUOUS_ID;
        (*other)->samples += !result->provisional;
        add_share(room, share);
    }
}

void iop_share_by_id(struct iop_shares *room, struct iop_lifecycle *life,
                     const struct iop_processor_host *host, bool infer,
                     struct iop_attribution *result) {
    const struct iop_sample *sample = result->sample;
    uint32_t node = 0;
    struct iop_run *run = iop_lifecycle_identify(life, host, result, infer, &node);
    if (!run)
        return;
    if (find_namesakes(room, &life->runs, run, result)) {
        qsort_r(room->shares.item, room->shares.count, sizeof *room->shares.item, compare_shares,
                &life->runs);
        divide(room, &life->runs, IOP_WEIGHTED, result);
        return;
    }
    uint32_t doubts = 0;
    room->candidates.count = 0;
    if (sample->side == IOP_SERVER)
        run = find_candidates(&life->runs, run, result, &room->candidates, &doubts);
    struct iop_share share = share_in_run(run, sample);
    share.doubts = doubts;
    share.node = node;
    share.fraction = 1;
    share.divisor = result->overlong ? 0 : share.end - share.begin;
    share.counters = &sample->counters;
    run->samples += !result->provisional;
    room->shares.count = 0;
    add_share(room, share);
    if (room->candidates.count > 0)
        add_candidates(room, result);
    result->shares = room->shares.item;
    result->share_count = room->shares.count;
    result->unattributed = NULL;
}

void iop_shares_free(struct iop_shares *room) {
    free(room->shares.item);
    free(room->parts.item);
    free(room->candidates.item);
}
