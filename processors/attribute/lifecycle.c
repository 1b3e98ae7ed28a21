#include "processors/attribute/lifecycle.h"

#include "processors/attribute/split.h"
#include "runtime/plugin/facts.h"
#include "runtime/util/calendar.h"
#include "runtime/util/scan.h"

/* A hook and the scheduler's books give one start at slightly different times. */
#define SAME_START_WITHIN IOP_MINUTE
/* Once half of a run's nodes have had their epilog, the others get one to two of these. */
#define EPILOG_GRACE (5 * IOP_MINUTE)

static const char end_unknown[] = "END_UNKNOWN";

static void send_change(const struct iop_lifecycle *life, const struct iop_processor_host *host,
                        const struct iop_run *run, bool forgotten) {
    iop_emit(&host->out, IOP_RUN_CHANGE,
             &(struct iop_run_change){ .slot = run->slot,
                                       .forgotten = forgotten,
                                       .inferred = run->inferred,
                                       .shared_nodes = run->shared_nodes,
                                       .strategy = iop_strategies[life->strategy],
                                       .facts = run->facts,
                                       .nodes = run->nodes.item });
}

static int compare_hosts(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void send_result(const struct iop_processor_host *host, struct iop_run *run) {
    const char **hosts = iop_alloc(run->nodes.count * sizeof *hosts);
    for (size_t i = 0; i < run->nodes.count; i++)
        hosts[i] = run->nodes.item[i]->text;
    qsort(hosts, run->nodes.count, sizeof *hosts, compare_hosts);
    iop_emit(&host->out, IOP_RUN,
             &(struct iop_run_result){ .run = run->facts,
                                       .revision = iop_next_revision(host, &run->revision),
                                       .samples = run->samples,
                                       .hosts = { hosts, run->nodes.count } });
    free(hosts);
}

/* The watermark at which the next thing happens to the run. */
static iop_time next_deadline(const struct iop_lifecycle *life,
                              const struct iop_processor_host *host, const struct iop_run *run) {
    if (run->facts.end != IOP_NO_TIME)
        return run->facts.end + (run->concluded ? life->linger : 0);
    if (!run->announced)
        return run->facts.start + 1;
    if (run->inferred)
        return run->last + life->max_gap;
    /* Early, so that the end is set before any sample or window has passed it. */
    return host->is_replay ? IOP_FOREVER : run->facts.start + life->max_runtime - life->max_gap;
}

static void schedule(struct iop_lifecycle *life, const struct iop_processor_host *host,
                     struct iop_run *run) {
    iop_time due = next_deadline(life, host, run);
    if (due < run->due) {
        run->due = due;
        iop_heap_push(&life->runs.deadlines, (struct iop_heap_entry){ due, .index = run->slot });
    }
}

static void note_change(struct iop_lifecycle *life, const struct iop_processor_host *host,
                        struct iop_run *run) {
    run->concluded = false;
    schedule(life, host, run);
    send_change(life, host, run, false);
}

void iop_lifecycle_share(const struct iop_lifecycle *life, const struct iop_processor_host *host,
                         struct iop_run *run) {
    if (!run->shared_nodes) {
        run->shared_nodes = true;
        send_change(life, host, run, false);
    }
}

/* Unless the earlier one's end is known, it may only be that nobody has told of it yet. */
static bool surely_overlap(const struct iop_hold *a, const struct iop_hold *b) {
    const struct iop_hold *earlier = iop_hold_begin(a) <= iop_hold_begin(b) ? a : b;
    iop_time known_end = earlier->run->presumed ? earlier->to : earlier->until;
    return a != b && !a->passive && !b->passive && known_end != IOP_FOREVER &&
           IOP_MAX(iop_hold_begin(a), iop_hold_begin(b)) < IOP_MIN(a->until, b->until);
}

static void find_sharing(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         struct iop_run *run, const struct iop_name *node) {
    const struct iop_hold *own = iop_runs_find_hold(&life->runs, run, node);
    const struct iop_holds *holds = iop_holds_on(&life->runs, node);
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > iop_hold_begin(own);) {
        if (surely_overlap(own, &holds->item[i])) {
            iop_lifecycle_share(life, host, run);
            iop_lifecycle_share(life, host, holds->item[i].run);
        }
    }
}

static bool has_true_end(const struct iop_run *run) {
    return run->facts.end != IOP_NO_TIME && !run->presumed;
}

static bool same_cluster(const struct iop_run *run, const struct iop_job *job) {
    return !run->facts.cluster || !job->cluster || strcmp(run->facts.cluster, job->cluster) == 0;
}

static bool tells_of(struct iop_lifecycle *life, const struct iop_job *job,
                     const struct iop_run *run) {
    if (!same_cluster(run, job))
        return false;
    if (job->start == IOP_NO_TIME)
        return run->facts.start <= job->end;
    if (job->start == run->facts.start)
        return true;
    if (job->start >= iop_run_end(run) || (job->end != IOP_NO_TIME && job->end <= run->facts.start))
        return false;
    if (!job->partial)
        return !run->scheduled || llabs(job->start - run->facts.start) <= SAME_START_WITHIN;
    const struct iop_hold *hold =
        job->nodes.count ? iop_runs_find_hold(&life->runs, run, iop_job_node(job, 0)) : NULL;
    return !hold || job->start < hold->to;
}

static struct iop_run *find_or_start(struct iop_lifecycle *life,
                                     const struct iop_processor_host *host,
                                     const struct iop_job *job) {
    struct iop_run *first = iop_runs_with_id(&life->runs, job->id), *latest = NULL;
    for (struct iop_run *run = first; run; run = run->same_id)
        if (tells_of(life, job, run) && (!latest || run->facts.start > latest->facts.start))
            latest = run;
    if (latest || job->start == IOP_NO_TIME)
        return latest;
    for (struct iop_run *run = first; run; run = run->same_id) {
        if (same_cluster(run, job) && !has_true_end(run) && run->facts.start < job->start &&
            job->start < iop_run_end(run)) { /* requeued, and that run's end was never told */
            run->presumed = true;
            iop_runs_set_end(&life->runs, run, job->start);
            note_change(life, host, run);
        }
    }
    return iop_runs_add(&life->runs, job->id, job->start);
}

static void apply_to_nodes(struct iop_lifecycle *life, struct iop_run *run,
                           const struct iop_job *job) {
    for (size_t i = 0; i < job->nodes.count; i++) {
        const struct iop_name *node = iop_job_node(job, i);
        struct iop_hold *hold = job->partial && job->start == IOP_NO_TIME
                                    ? iop_runs_find_hold(&life->runs, run, node)
                                    : iop_runs_hold(&life->runs, run, node);
        if (!hold)
            continue;
        hold->passive = false;
        if (job->partial && job->start != IOP_NO_TIME && hold->from == 0) {
            hold->from = job->start;
            run->open_holds++;
        }
        if (job->partial && job->end != IOP_NO_TIME && hold->to == IOP_FOREVER) {
            run->open_holds -= hold->from != 0;
            run->closed_holds++;
            run->last = IOP_MAX(run->last, job->end);
            hold->to = job->end;
            iop_runs_reorder(&life->runs, hold);
        }
    }
}

static void set_end(struct iop_lifecycle *life, struct iop_run *run, iop_time end, bool presumed) {
    if (!presumed && iop_compare_text(run->facts.state, end_unknown) == 0)
        iop_update_text(&run->facts.state, end == IOP_NO_TIME ? "RUNNING" : "ENDED");
    run->presumed = presumed;
    iop_runs_set_end(&life->runs, run, end);
}

/* A node that crashed has no epilog. The guess is rounded, so that it seldom moves. */
static void end_by_epilogs(struct iop_lifecycle *life, struct iop_run *run) {
    if (run->open_holds == 0)
        set_end(life, run, run->last, false);
    else if (run->closed_holds >= run->open_holds)
        set_end(life, run, iop_round_down(run->last, EPILOG_GRACE) + 2 * EPILOG_GRACE, true);
    else
        set_end(life, run, IOP_NO_TIME, false);
}

static void end_by_scheduler(struct iop_lifecycle *life, struct iop_run *run,
                             const struct iop_job *job) {
    bool may_move = !has_true_end(run) || IOP_MIN(run->facts.end, job->end) > life->front;
    if (!job->partial && job->end != IOP_NO_TIME && may_move)
        set_end(life, run, IOP_MAX(job->end, run->facts.start), false);
}

static void move_start(const struct iop_lifecycle *life, struct iop_run *run, iop_time start) {
    if (start != IOP_NO_TIME && start < run->facts.start && start >= life->front)
        run->facts.start = start;
}

static bool has_moved(const struct iop_run *run, const struct iop_run_facts *before) {
    return run->facts.start != before->start || run->facts.end != before->end ||
           run->facts.nodes != before->nodes;
}

void iop_lifecycle_event(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         const struct iop_job *job) {
    struct iop_run *run = find_or_start(life, host, job);
    if (!run) /* the end of a run that began before anyone was watching */
        return;
    bool is_new = run->due == IOP_FOREVER && !run->announced, was_presumed = run->presumed;
    struct iop_run_facts before = run->facts;
    bool changed = iop_facts_learn(&run->facts, &(struct iop_run_facts){ .cluster = job->cluster,
                                                                         .alias = job->alias,
                                                                         .user = job->user,
                                                                         .account = job->account,
                                                                         .name = job->name,
                                                                         .state = job->state });
    changed |= run->inferred;
    run->inferred = false;
    if (!run->scheduled && !job->partial && run->presumed) /* the scheduler knows better */
        set_end(life, run, IOP_NO_TIME, false);
    run->scheduled |= !job->partial;
    move_start(life, run, job->start);
    apply_to_nodes(life, run, job);
    if (run->scheduled)
        end_by_scheduler(life, run, job);
    else
        end_by_epilogs(life, run);
    if (is_new || changed || has_moved(run, &before) || run->presumed != was_presumed)
        note_change(life, host, run);

    if (run->facts.end != before.end)
        IOP_EACH (node, run->nodes)
            find_sharing(life, host, run, *node);
    else
        for (size_t i = 0; i < job->nodes.count; i++)
            if (iop_runs_find_hold(&life->runs, run, iop_job_node(job, i)))
                find_sharing(life, host, run, iop_job_node(job, i));
}

/* The run that overlaps the sample most, or else the nearest. */
static struct iop_run *nearest_run(const struct iop_lifecycle *life, const char *id,
                                   const struct iop_sample *sample) {
    struct iop_run *best = NULL;
    iop_time most = IOP_NO_TIME;
    for (struct iop_run *run = iop_runs_with_id(&life->runs, id); run; run = run->same_id) {
        iop_time overlap =
            IOP_MIN(sample->t1, iop_run_end(run)) - IOP_MAX(sample->t0, run->facts.start);
        if (!run->inferred && run->facts.start >= sample->t1 + IOP_EARLY_JOB_ID)
            continue;
        if (!best || overlap > most || (overlap == most && run->facts.start > best->facts.start)) {
            best = run;
            most = overlap;
        }
    }
    return best;
}

/* PBS_JOBID is "123.server" or "123[4].server", and a job is known without its server. */
static struct iop_run *nearest_pbs_run(const struct iop_lifecycle *life,
                                       const struct iop_sample *sample) {
    char id[IOP_JOB_ID_LIMIT + 1] = "";
    size_t length = strspn(sample->job, "0123456789[]-");
    const char *rest = sample->job + length;
    if (length == 0 || length >= sizeof id || *rest != '.' || iop_is_digit(rest[1]))
        return NULL;
    return nearest_run(life, memcpy(id, sample->job, length), sample);
}

struct iop_run *iop_lifecycle_identify(struct iop_lifecycle *life,
                                       const struct iop_processor_host *host,
                                       const struct iop_attribution *attribution, bool infer,
                                       uint32_t *node) {
    const struct iop_sample *sample = attribution->sample;
    const struct iop_origin *origin = &attribution->origin;
    uint64_t number = 0;
    struct iop_run *run = nearest_run(life, sample->job, sample);
    if (!run)
        run = nearest_pbs_run(life, sample);
    if (!run && origin->job)
        run = nearest_run(life, origin->job, sample);
    bool is_new = !run;
    if (is_new && !(infer && origin->job && iop_scan_count(origin->job, &number) && number > 0))
        return NULL;
    if (is_new) {
        run = iop_runs_add(&life->runs, origin->job, sample->t0);
        run->facts.user = iop_strdup(origin->user);
        run->inferred = true;
    }
    struct iop_run_facts before = run->facts;
    if (run->inferred) {
        move_start(life, run, sample->t0);
        if (sample->t1 > run->last) {
            run->last = sample->t1;
            iop_runs_set_end(&life->runs, run, IOP_NO_TIME);
        }
    }
    *node = sample->side == IOP_CLIENT ? iop_runs_hold(&life->runs, run, sample->node)->node : 0;
    if (is_new || has_moved(run, &before))
        note_change(life, host, run);
    return run;
}

static void end_inferred(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         struct iop_run *run) {
    iop_runs_set_end(&life->runs, run, run->last);
    send_change(life, host, run, false);
}

/* Does what is due. Returns whether the run is still known. */
static bool take_step(struct iop_lifecycle *life, const struct iop_processor_host *host,
                      struct iop_run *run) {
    bool ended = run->facts.end != IOP_NO_TIME;
    if (ended && run->concluded) {
        send_change(life, host, run, true);
        iop_runs_remove(&life->runs, run);
        return false;
    }
    if (!ended && run->announced && run->inferred) {
        end_inferred(life, host, run);
    } else if (!ended && run->announced) {
        set_end(life, run, run->facts.start + life->max_runtime, true);
        send_change(life, host, run, false);
    } else {
        if (run->presumed && ended && iop_update_text(&run->facts.state, end_unknown))
            send_change(life, host, run, false);
        run->announced = true;
        run->concluded = ended;
        send_result(host, run);
    }
    return true;
}

void iop_lifecycle_advance(struct iop_lifecycle *life, const struct iop_processor_host *host,
                           iop_time horizon) {
    while (iop_heap_least(&life->runs.deadlines) <= horizon) {
        struct iop_heap_entry deadline = iop_heap_pop(&life->runs.deadlines);
        struct iop_run *run = life->runs.by_slot.item[deadline.index];
        if (!run || run->due != deadline.key)
            continue;
        run->due = IOP_FOREVER;
        if (next_deadline(life, host, run) > horizon || take_step(life, host, run))
            schedule(life, host, run);
    }
}

void iop_lifecycle_finish(struct iop_lifecycle *life, const struct iop_processor_host *host) {
    IOP_EACH (run, life->runs.by_slot) {
        if (!*run || (*run)->concluded)
            continue;
        if ((*run)->inferred)
            end_inferred(life, host, *run);
        send_result(host, *run);
    }
}
