#include "processors/attribute/lifecycle.h"

#include "processors/attribute/run_matching.h"
#include "processors/attribute/runs.h"
#include "processors/attribute/split.h"
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/plugin/run_table.h"

/* When a run ends, by what its scheduler and its nodes' hooks have said so far. */

/* The scheduler has ended it, but on some nodes it may still be writing. */
static inline bool iop_end_awaits_epilogs(const struct iop_run *run) {
    return run->told_end != IOP_NO_TIME && run->open_holds > 0;
}

/* How long a node's epilog is waited for after the scheduler's end. Without a scheduler, one to two
 * of these, once half of the run's nodes have had theirs. */
#define EPILOG_GRACE (5 * IOP_MINUTE)

static bool is_unknown(const char *state) {
    return iop_compare_text(state, IOP_END_UNKNOWN) == 0;
}

static void end_set(struct iop_runs *runs, struct iop_run *run, iop_time end, bool presumed) {
    if (!presumed && is_unknown(run->row.facts.state))
        iop_update_text(&run->row.facts.state, end == IOP_NO_TIME ? "RUNNING" : "ENDED");
    run->presumed = presumed;
    iop_runs_set_end(runs, run, end);
}

/* Whether the event only guesses at an end that is known. */
static bool end_is_better_known(const struct iop_run *run, const struct iop_job *job) {
    return is_unknown(job->state) && run->told_end != IOP_NO_TIME && !run->presumed;
}

/* Takes the times of an event that speaks for the whole run. Nothing before `front` can change. */
static void end_hear_scheduler(struct iop_runs *runs, struct iop_run *run,
                               const struct iop_job *job, iop_time front) {
    if (!run->scheduled) { /* it knows better than hooks and samples */
        end_set(runs, run, IOP_NO_TIME, false);
        run->scheduled = true;
        run->clock_error = job->clock_error;
        run->told_start = job->start == IOP_NO_TIME ? run->row.facts.start : job->start;
    }
    if (job->start != IOP_NO_TIME)
        run->told_start = IOP_MIN(run->told_start, job->start);
    bool may_move =
        run->told_end == IOP_NO_TIME || run->presumed || IOP_MIN(run->told_end, job->end) > front;
    if (job->end == IOP_NO_TIME && run->presumed && run->told_end != IOP_NO_TIME) { /* it is back */
        iop_runs_set_told_end(runs, run, IOP_NO_TIME);
        end_set(runs, run, IOP_NO_TIME, false);
    } else if (job->end != IOP_NO_TIME && may_move) {
        run->presumed = is_unknown(job->state);
        iop_runs_set_told_end(runs, run, IOP_MAX(job->end, run->told_start));
    }
}

/* A node that crashed has no epilog. The guess is rounded, so that it seldom moves. */
static void end_by_epilogs(struct iop_runs *runs, struct iop_run *run) {
    if (run->open_holds == 0)
        end_set(runs, run, run->last, run->crashed);
    else if (run->closed_holds >= run->open_holds)
        end_set(runs, run, iop_round_down(run->last, EPILOG_GRACE) + 2 * EPILOG_GRACE, true);
    else
        end_set(runs, run, IOP_NO_TIME, false);
}

/* The scheduler's end is rounded down, and a job that is being killed outlives it. */
static iop_time end_after_told(const struct iop_run *run) {
    iop_time latest = run->told_end + EPILOG_GRACE;
    if (run->open_holds > 0)
        return latest;
    bool counts_epilogs = run->closed_holds > 0 && run->last <= latest;
    return IOP_MAX(run->told_end, counts_epilogs ? run->last : run->row.facts.start);
}

/* Call after that, and after a hold was opened or closed. */
static void end_review(struct iop_runs *runs, struct iop_run *run) {
    bool all_have_left = run->closed_holds > 0 && run->closed_holds == run->row.nodes.count;
    bool lacks_true_end = run->told_end == IOP_NO_TIME || run->presumed;
    if (!run->scheduled)
        end_by_epilogs(runs, run);
    else if (all_have_left && lacks_true_end)
        end_set(runs, run, run->last, true);
    else if (run->told_end != IOP_NO_TIME)
        end_set(runs, run, end_after_told(run), run->presumed);
}

static void end_without_epilogs(struct iop_runs *runs, struct iop_run *run) {
    IOP_EACH (node, run->row.nodes) {
        struct iop_hold *hold = iop_runs_find_hold(runs, run, *node);
        if (iop_hold_is_open(hold))
            iop_runs_close_hold(runs, hold, IOP_MAX(run->told_end, hold->from));
    }
    end_review(runs, run);
}

static void send_change(const struct iop_processor_host *host, const struct iop_run *run,
                        bool forgotten) {
    iop_emit(&host->out, IOP_RUN_CHANGE,
             &(struct iop_run_change){ &run->row, run->row.slot, forgotten });
}

static int compare_hosts(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A hook's start gives way to the scheduler's only until windows have passed it, which in a
 * partition without samples they never do. So the partitions that have the hooks' nodes speak for
 * such runs. */
static bool is_left_to_others(const struct iop_lifecycle *life, const struct iop_run *run) {
    return life->front == 0 && run->samples == 0 && run->scheduled && iop_run_is_hooked(run);
}

static void send_result(const struct iop_lifecycle *life, const struct iop_processor_host *host,
                        struct iop_run *run) {
    if (!host->is_replay && is_left_to_others(life, run))
        return;
    const char **hosts = iop_alloc(run->row.nodes.count * sizeof *hosts);
    for (size_t i = 0; i < run->row.nodes.count; i++)
        hosts[i] = run->row.nodes.item[i]->text;
    qsort(hosts, run->row.nodes.count, sizeof *hosts, compare_hosts);
    iop_emit(&host->out, IOP_RUN,
             &(struct iop_run_result){ .run = run->row.facts,
                                       .revision = iop_next_revision(host, &run->revision),
                                       .samples = run->samples,
                                       .hosts = { hosts, run->row.nodes.count } });
    free(hosts);
}

/* The watermark at which the next thing happens to the run. */
static iop_time next_deadline(const struct iop_lifecycle *life,
                              const struct iop_processor_host *host, const struct iop_run *run) {
    if (run->row.facts.end != IOP_NO_TIME)
        return run->row.facts.end + (run->concluded ? life->linger : 0);
    if (!run->announced)
        return run->row.facts.start + 1;
    if (run->row.inferred)
        return run->last + life->max_gap;
    /* Early, so that the end is set before any sample or window has passed it. */
    return host->is_replay ? IOP_FOREVER : run->row.facts.start + life->max_runtime - life->max_gap;
}

static void schedule(struct iop_lifecycle *life, const struct iop_processor_host *host,
                     struct iop_run *run) {
    iop_time due = next_deadline(life, host, run);
    if (due < run->due) {
        run->due = due;
        iop_heap_push(&life->runs.deadlines,
                      (struct iop_heap_entry){ due, .index = run->row.slot });
    }
}

static void note_change(struct iop_lifecycle *life, const struct iop_processor_host *host,
                        struct iop_run *run) {
    run->concluded = false;
    schedule(life, host, run);
    send_change(host, run, false);
}

void iop_lifecycle_share(const struct iop_processor_host *host, struct iop_run *run) {
    if (!run->row.shared_nodes) {
        run->row.shared_nodes = true;
        send_change(host, run, false);
    }
}

/* While its epilog is awaited, it may already have left. */
static iop_time sure_until(const struct iop_hold *hold) {
    return iop_hold_is_open(hold) ? iop_run_told_end(hold->run) : hold->until;
}

/* Unless the earlier one's end is known, it may only be that nobody has told of it yet. */
static bool surely_overlap(const struct iop_hold *a, const struct iop_hold *b) {
    const struct iop_hold *earlier = iop_hold_begin(a) <= iop_hold_begin(b) ? a : b;
    iop_time known_end = earlier->run->presumed ? earlier->to : earlier->until;
    return a != b && !a->passive && !b->passive && !a->run->pauses.count && !b->run->pauses.count &&
           known_end != IOP_FOREVER &&
           IOP_MAX(iop_hold_begin(a), iop_hold_begin(b)) < IOP_MIN(sure_until(a), sure_until(b));
}

static void find_sharing(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         struct iop_run *run, const struct iop_name *node) {
    const struct iop_hold *own = iop_runs_find_hold(&life->runs, run, node);
    const struct iop_holds *holds = iop_holds_on(&life->runs, node);
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until > iop_hold_begin(own);) {
        if (surely_overlap(own, &holds->item[i])) {
            iop_lifecycle_share(host, run);
            iop_lifecycle_share(host, holds->item[i].run);
        }
    }
}

/* The scheduler's start is rounded down, perhaps to before the last job's epilog. */
static void begin_after(struct iop_hold *next, const struct iop_hold *last) {
    iop_time start = next->run->row.facts.start;
    if (iop_hold_is_hooked(last) && last->run->row.facts.start <= start && start < last->until &&
        sure_until(last) < start + IOP_SECOND && last != next)
        next->after = IOP_MIN(last->until, start + IOP_SECOND);
}

/* No job is started on a node that is still completing one. */
static bool has_lost_epilog(const struct iop_hold *last, const struct iop_hold *next) {
    return iop_hold_is_open(last) && iop_end_awaits_epilogs(last->run) && !last->run->presumed &&
           next->from > IOP_MAX(last->from, last->run->told_end + IOP_SECOND) &&
           next->from < last->until;
}

/* Settles where one job leaves the node and the next one takes it. */
static void hand_over(struct iop_lifecycle *life, const struct iop_processor_host *host,
                      const struct iop_run *run, const struct iop_name *node) {
    struct iop_hold *own = iop_runs_find_hold(&life->runs, run, node), *lost = NULL;
    const struct iop_holds *holds = iop_holds_on(&life->runs, node);
    iop_time next_prolog = 0;
    for (size_t i = holds->count; i-- > 0 && holds->item[i].until >= run->row.facts.start;) {
        struct iop_hold *pair[] = { own, &holds->item[i] };
        for (size_t last = 0; last < 2; last++) {
            begin_after(pair[!last], pair[last]);
            if (has_lost_epilog(pair[last], pair[!last]) &&
                (!lost || pair[!last]->from < next_prolog)) {
                lost = pair[last];
                next_prolog = pair[!last]->from;
            }
        }
    }
    if (lost) {
        struct iop_run *ended = lost->run;
        iop_runs_close_hold(&life->runs, lost, next_prolog);
        end_review(&life->runs, ended);
        note_change(life, host, ended);
    }
}

static void meet_neighbours(struct iop_lifecycle *life, const struct iop_processor_host *host,
                            struct iop_run *run, const struct iop_name *node) {
    if (!iop_runs_find_hold(&life->runs, run, node))
        return;
    hand_over(life, host, run, node);
    find_sharing(life, host, run, node);
}

static bool has_true_end(const struct iop_run *run) {
    return run->row.facts.end != IOP_NO_TIME && !run->presumed;
}

static struct iop_run *find_or_start(struct iop_lifecycle *life,
                                     const struct iop_processor_host *host,
                                     const struct iop_job *job) {
    struct iop_run *run = iop_matching_run(&life->runs, job);
    if (run || job->start == IOP_NO_TIME)
        return run;
    for (run = iop_runs_with_id(&life->runs, job->id); run; run = run->same_id) {
        if (iop_same_cluster(run, job) && !has_true_end(run) && run->row.facts.start < job->start &&
            job->start < iop_run_end(run)) { /* requeued, and that run's end was never told */
            iop_time epilog = run->closed_holds > 0 ? run->last : 0;
            end_set(&life->runs, run, IOP_MAX(job->start, epilog), true);
            note_change(life, host, run);
        }
    }
    return iop_runs_add(&life->runs, job->id, job->start);
}

static void apply_to_nodes(struct iop_runs *runs, struct iop_run *run, const struct iop_job *job) {
    for (size_t i = 0; i < job->nodes.count; i++) {
        const struct iop_name *node = iop_job_node(job, i);
        struct iop_hold *hold = job->partial && job->start == IOP_NO_TIME
                                    ? iop_runs_find_hold(runs, run, node)
                                    : iop_runs_hold(runs, run, node);
        if (!hold)
            continue;
        hold->passive = false;
        if (job->partial && job->start != IOP_NO_TIME)
            iop_runs_open_hold(runs, hold, job->start);
        if (job->partial && job->end != IOP_NO_TIME)
            iop_runs_close_hold(runs, iop_runs_find_hold(runs, run, node), job->end);
    }
}

static void move_start(struct iop_lifecycle *life, struct iop_run *run, iop_time start) {
    if (start == IOP_NO_TIME || start >= run->row.facts.start || start < life->front)
        return;
    run->row.facts.start = start;
    IOP_EACH (node, run->row.nodes)
        iop_holds_on(&life->runs, *node); /* they begin earlier now */
}

static bool has_moved(const struct iop_run *run, const struct iop_run_facts *before) {
    return run->row.facts.start != before->start || run->row.facts.end != before->end ||
           run->row.facts.nodes != before->nodes;
}

/* When the scheduler's clock is set, the starts that it has recorded stay as they were. */
static struct iop_job with_first_start(const struct iop_runs *runs, struct iop_job job) {
    if (job.partial || job.start == IOP_NO_TIME)
        return job;
    for (const struct iop_run *run = iop_runs_with_id(runs, job.id); run; run = run->same_id) {
        if (run->scheduled && run->clock_error != job.clock_error && iop_same_cluster(run, &job) &&
            run->told_start + run->clock_error == job.start + job.clock_error) {
            job.start = run->told_start;
            job.clock_error = run->clock_error;
            job.end = job.end == IOP_NO_TIME ? job.end : IOP_MAX(job.end, job.start);
        }
    }
    return job;
}

static bool learn_facts(struct iop_run *run, const struct iop_job *job) {
    const struct iop_run_facts told = { .cluster = job->cluster,
                                        .alias = job->alias,
                                        .user = job->user,
                                        .account = job->account,
                                        .name = job->name,
                                        .state = job->state,
                                        .partition = job->partition,
                                        .qos = job->qos,
                                        .gpus = job->partial ? IOP_NO_COUNT : job->gpus };
    return iop_facts_learn(&run->row.facts, &told);
}

/* A node's hook tells only of that node's GPUs. Their sum is unknown as soon as the run has a node
 * of whose GPUs nobody has told. `before` is the run as it was without the event's nodes. */
static void add_up_gpus(struct iop_run_facts *facts, const struct iop_run_facts *before,
                        const struct iop_job *job) {
    if (facts->nodes == before->nodes || (!job->partial && job->gpus != IOP_NO_COUNT))
        return;
    uint64_t so_far = before->nodes == 0 ? 0 : before->gpus;
    facts->gpus = so_far == IOP_NO_COUNT || job->gpus == IOP_NO_COUNT
                      ? IOP_NO_COUNT
                      : IOP_MIN(so_far + job->gpus, UINT32_MAX);
}

void iop_lifecycle_event(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         const struct iop_job *told) {
    const struct iop_job dated = with_first_start(&life->runs, *told), *job = &dated;
    struct iop_run *run = find_or_start(life, host, job);
    /* Without a run, it is the end of one that began before anyone was watching. */
    if (!run || end_is_better_known(run, job))
        return;
    bool is_new = run->due == IOP_FOREVER && !run->announced, was_presumed = run->presumed;
    struct iop_run_facts before = run->row.facts;
    bool changed = learn_facts(run, job);
    changed |= run->row.inferred;
    run->row.inferred = false;
    move_start(life, run, job->start);
    if (!job->partial)
        end_hear_scheduler(&life->runs, run, job, life->front);
    iop_run_note_state(run, job);
    apply_to_nodes(&life->runs, run, job);
    add_up_gpus(&run->row.facts, &before, job);
    end_review(&life->runs, run);
    if (is_new || changed || has_moved(run, &before) || run->presumed != was_presumed)
        note_change(life, host, run);

    if (run->row.facts.end != before.end)
        IOP_EACH (node, run->row.nodes)
            meet_neighbours(life, host, run, *node);
    else
        for (size_t i = 0; i < job->nodes.count; i++)
            meet_neighbours(life, host, run, iop_job_node(job, i));
}

void iop_lifecycle_reboot(struct iop_lifecycle *life, const struct iop_processor_host *host,
                          const struct iop_sample *sample) {
    const struct iop_holds *holds = iop_holds_on(&life->runs, sample->node);
    for (size_t i = 0; i < holds->count;) {
        struct iop_hold *hold = &holds->item[i++];
        struct iop_run *run = hold->run;
        /* It is not ended, since a job does outlive the reboot of a node that only forwards I/O. */
        if (!iop_hold_is_hooked(hold) && !hold->rebooted && iop_hold_begin(hold) < sample->booted)
            hold->rebooted = sample->booted;
        if (!iop_hold_is_open(hold) || hold->from >= sample->booted)
            continue;
        run->crashed = true;
        iop_runs_close_hold(&life->runs, hold,
                            IOP_MAX(hold->from, IOP_MIN(sample->t0, sample->booted)));
        end_review(&life->runs, run);
        note_change(life, host, run);
        i = 0; /* the holds are in a new order */
    }
}

/* The run that overlaps the sample most, or else the nearest. Among those that overlap it, as two
 * clusters' jobs of one number can, the id's host decides first. */
static struct iop_run *nearest_run(const struct iop_lifecycle *life, const char *id,
                                   const char *host, const struct iop_sample *sample) {
    struct iop_run *best = NULL;
    iop_time most = IOP_NO_TIME;
    for (struct iop_run *run = iop_runs_with_id(&life->runs, id); run; run = run->same_id) {
        iop_time overlap =
            IOP_MIN(sample->t1, iop_run_told_end(run)) - IOP_MAX(sample->t0, run->row.facts.start);
        if (!run->row.inferred && run->row.facts.start >= sample->t1 + IOP_EARLY_JOB_ID)
            continue;
        int order = best ? 0 : 1;
        if (order == 0 && host && overlap > 0 && most > 0)
            order = iop_run_has_host(run, host) - iop_run_has_host(best, host);
        if (order == 0)
            order = overlap != most ? IOP_COMPARE(overlap, most)
                                    : IOP_COMPARE(run->row.facts.start, best->row.facts.start);
        if (order > 0) {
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
    return nearest_run(life, memcpy(id, sample->job, length), NULL, sample);
}

struct iop_run *iop_lifecycle_identify(struct iop_lifecycle *life,
                                       const struct iop_processor_host *host,
                                       const struct iop_attribution *attribution, bool infer,
                                       uint32_t *node) {
    const struct iop_sample *sample = attribution->sample;
    const struct iop_origin *origin = &attribution->origin;
    uint64_t number = 0;
    const char *client = sample->side == IOP_CLIENT ? sample->node->text : NULL;
    struct iop_run *run = nearest_run(life, sample->job, client, sample);
    if (!run)
        run = nearest_pbs_run(life, sample);
    if (!run && origin->job)
        run = nearest_run(life, origin->job, client ? client : origin->host, sample);
    bool is_new = !run;
    if (is_new && !(infer && origin->job && iop_scan_count(origin->job, &number) && number > 0))
        return NULL;
    if (is_new) {
        run = iop_runs_add(&life->runs, origin->job, sample->t0);
        run->row.facts.user = iop_strdup(origin->user);
        run->row.inferred = true;
    }
    struct iop_run_facts before = run->row.facts;
    if (run->row.inferred) {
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
    send_change(host, run, false);
}

/* Does what is due. Returns whether the run is still known. */
static bool take_step(struct iop_lifecycle *life, const struct iop_processor_host *host,
                      struct iop_run *run) {
    bool ended = run->row.facts.end != IOP_NO_TIME;
    if (ended && run->concluded) {
        send_change(host, run, true);
        iop_runs_remove(&life->runs, run);
        return false;
    }
    if (iop_end_awaits_epilogs(run)) {
        end_without_epilogs(&life->runs, run);
        send_change(host, run, false);
    } else if (!ended && run->announced && run->row.inferred) {
        end_inferred(life, host, run);
    } else if (!ended && run->announced) {
        end_set(&life->runs, run, run->row.facts.start + life->max_runtime, true);
        send_change(host, run, false);
    } else {
        if (run->presumed && ended && iop_update_text(&run->row.facts.state, IOP_END_UNKNOWN))
            send_change(host, run, false);
        run->announced = true;
        run->concluded = ended;
        send_result(life, host, run);
    }
    return true;
}

void iop_lifecycle_advance(struct iop_lifecycle *life, const struct iop_processor_host *host,
                           iop_time horizon) {
    while (iop_heap_least(&life->runs.deadlines) <= horizon) {
        struct iop_heap_entry deadline = iop_heap_pop(&life->runs.deadlines);
        struct iop_run *run = iop_runs_at(&life->runs, deadline.index);
        if (!run || run->due != deadline.key)
            continue;
        run->due = IOP_FOREVER;
        if (next_deadline(life, host, run) > horizon || take_step(life, host, run))
            schedule(life, host, run);
    }
}

void iop_lifecycle_finish(struct iop_lifecycle *life, const struct iop_processor_host *host) {
    for (size_t slot = 0; slot < life->runs.by_slot.count; slot++) {
        struct iop_run *run = iop_runs_at(&life->runs, slot);
        if (!run || run->concluded)
            continue;
        if (run->row.inferred)
            end_inferred(life, host, run);
        if (iop_end_awaits_epilogs(run))
            take_step(life, host, run);
        send_result(life, host, run);
    }
}
