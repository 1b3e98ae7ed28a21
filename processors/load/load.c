/* Computes each file system's rates in fixed intervals, and lists the jobs, users and targets that
 * caused the most. `top`, the front page and /metrics show these records. */
#include "processors/load/bins.h"
#include "processors/load/ranking.h"
#include "runtime/base/calendar.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/plugin/run_table.h"

#define ROUNDING_ERROR 1e-12

struct load_node {
    iop_time first, last;             /* the span of its samples */
    struct iop_load_subject *subject; /* NULL until it has done something */
};

struct load_fs_side {
    struct iop_fs_side key;
    struct iop_load_bins bins;
    IOP_VECTOR(struct load_node) nodes;
    struct iop_name_index name_index;
    iop_time watermark;
};

struct load_slot {
    struct iop_load_subject *id; /* held once by each run of the same job; NULL in a free slot */
    struct iop_load_subject *subject; /* its present facts; NULL until they are needed */
    bool has_namesake;                /* `id` has, or had, another holder */
};

struct load {
    iop_time interval;
    uint64_t top, unknown_ids;
    const struct iop_run_table *runs; /* the host's */
    IOP_VECTOR(struct load_slot) by_slot;
    struct iop_map ids; /* of those runs */
    struct iop_load_groups groups;
    struct iop_fs_sides fs_sides;
};

static const struct iop_option options[] = {
    { IOP_OPTION(load, interval, DURATION), .fallback = "60s", .min = 100000, .max = IOP_DAY,
      .help = "The length of time that one load record covers." },
    { IOP_OPTION(load, top, COUNT), .fallback = "5", .min = 1, .max = 1000,
      .help = "How many jobs, users, accounts, programs, nodes and unknown ids each ranking "
              "lists." },
    { IOP_OPTION(load, unknown_ids, COUNT), .fallback = "1000", .min = 1, .max = 1000000,
      .help = "How many unknown job ids one interval keeps apart. The lightest of any more are "
              "added up as \"(other)\"." },
    { 0 },
};

static struct load_node *node_of(struct load_fs_side *fs_side, const struct iop_sample *sample) {
    uint32_t number = iop_name_index_number(&fs_side->name_index, sample->node);
    if (number == fs_side->nodes.count)
        *IOP_PUSH(fs_side->nodes) = (struct load_node){ sample->t0, sample->t0, NULL };
    return &fs_side->nodes.item[number];
}

/* Returns where the part of the sample begins that the node's earlier samples did not cover. */
static iop_time note_node(struct load_node *node, const struct iop_sample *sample) {
    iop_time uncovered = IOP_MAX(sample->t0, node->last);
    node->first = IOP_MIN(node->first, sample->t0);
    node->last = IOP_MAX(node->last, sample->t1);
    return uncovered;
}

static iop_time overlap(const struct iop_load_bin *bin, iop_time begin, iop_time end) {
    return IOP_MAX(0, IOP_MIN(end, bin->end) - IOP_MAX(begin, bin->start));
}

/* Folding waits until there are twice as many, which keeps its cost for each low. */
static struct iop_amounts *unknown_id_of(struct load *self, struct iop_load_causes *causes,
                                         const struct iop_attribution *attribution,
                                         const struct iop_amounts *like) {
    const struct iop_origin *origin = &attribution->origin;
    const char *id = attribution->sample->job;
    enum iop_side side = attribution->sample->side;
    if (causes->unknown_ids.count > 2 * self->unknown_ids)
        iop_tally_fold(&causes->unknown_ids, self->unknown_ids, side, &causes->folded,
                       &self->groups);
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        if (causes->folded.by[i].count > 2 * self->unknown_ids)
            iop_tally_fold(&causes->folded.by[i], self->unknown_ids, side, NULL, NULL);
    const struct iop_who who = {
        .job = id, .user = origin->user, .host = origin->host, .program = origin->program
    };
    return iop_tally_get(&causes->unknown_ids, id, &who, like);
}

static struct iop_who who_runs(const struct load *self, uint32_t slot) {
    const struct iop_run_facts *facts = &iop_run_at(self->runs, slot)->facts;
    return (struct iop_who){ .cluster = facts->cluster,
                             .job = facts->job,
                             .user = facts->user,
                             .alias = facts->alias,
                             .account = facts->account,
                             .name = facts->name,
                             .start = facts->start,
                             .slot = slot };
}

static struct iop_load_subject *subject_of(struct load *self, uint32_t slot) {
    struct load_slot *run = &self->by_slot.item[slot];
    if (!run->subject) {
        struct iop_who who = who_runs(self, slot);
        run->subject = iop_subject_create(run->id->key, &who);
    }
    return run->subject;
}

/* The runs of one job share an entry. For a job's only run, its number is proof enough that it has
 * none yet, and no text has to be looked up. */
static struct iop_amounts *enter_run(struct load *self, struct iop_tally *jobs, uint32_t slot,
                                     const struct iop_amounts *like) {
    const struct load_slot *run = &self->by_slot.item[slot];
    struct iop_amounts *amounts =
        jobs->lacks_numbers || run->has_namesake ? iop_tally_find(jobs, run->id->key) : NULL;
    if (!amounts)
        amounts = iop_tally_add(jobs, subject_of(self, slot), like);
    iop_tally_number(jobs, slot, amounts);
    return amounts;
}

static void add_to_target(struct iop_tally *targets, const struct iop_name *name,
                          const struct iop_addend *addend, double part) {
    struct iop_amounts *amounts = iop_tally_at(targets, name->id);
    if (!amounts) {
        amounts = iop_tally_get(targets, name->text, &(struct iop_who){ 0 }, &addend->amounts);
        iop_tally_number(targets, name->id, amounts);
    }
    iop_amounts_add(amounts, addend, part);
}

/* `part` is how much of the sample lies in the bin. */
static inline void add_causes(struct load *self, const struct iop_load_bin *bin,
                              struct iop_load_causes *causes,
                              const struct iop_attribution *attribution,
                              const struct iop_addend *addend, double part) {
    if (attribution->share_count == 0 && attribution->sample->job) {
        iop_amounts_add(unknown_id_of(self, causes, attribution, &addend->amounts), addend, part);
        return;
    }
    for (size_t i = 0; i < attribution->share_count; i++) {
        const struct iop_share *share = &attribution->shares[i];
        iop_time inside = overlap(bin, share->begin, share->end);
        if (inside == 0 || share->divisor == 0)
            continue;
        double fraction = (double)inside / (double)share->divisor;
        struct iop_amounts *amounts = iop_tally_at(&causes->jobs, share->slot);
        if (!amounts)
            amounts = enter_run(self, &causes->jobs, share->slot, &addend->amounts);
        iop_amounts_add(amounts, addend, fraction);
        amounts->estimate |= share->doubts & IOP_DOUBTS_OF_OWNER;
        part -= fraction;
    }
    if (attribution->unattributed && part > ROUNDING_ERROR)
        iop_amounts_add(&causes->unattributed, addend, part);
}

/* `uncovered` is as note_node gives it. */
static void add_to_bin(struct load *self, struct iop_load_bin *bin,
                       const struct iop_attribution *attribution, const struct iop_addend *addend,
                       struct load_node *node, iop_time uncovered) {
    const struct iop_sample *sample = attribution->sample;
    iop_time begin = IOP_MAX(bin->start, sample->t0), end = IOP_MIN(bin->end, sample->t1);
    double part =
        addend->nonzero ? (double)IOP_MAX(0, end - begin) / (double)(sample->t1 - sample->t0) : 0;
    if (!attribution->repeated) {
        bin->first = IOP_MIN(bin->first, begin);
        bin->last = IOP_MAX(bin->last, end);
        bin->heard += IOP_MAX(0, end - IOP_MAX(begin, uncovered));
        iop_amounts_add(&bin->all, addend, part);
        if (sample->side == IOP_SERVER)
            add_to_target(&bin->targets, sample->node, addend, part);
    }
    if (!addend->nonzero)
        return;
    if (!attribution->repeated && sample->side == IOP_CLIENT)
        iop_node_loads_add_client(&bin->nodes, &node->subject, attribution, part);
    else if (!attribution->repeated && attribution->origin.host)
        iop_node_loads_add_host(&bin->nodes, attribution, part);
    if (attribution->provisional)
        iop_load_bin_begin_draft(bin);
    else
        add_causes(self, bin, &bin->causes, attribution, addend, part);
    if (bin->draft && !attribution->repeated)
        add_causes(self, bin, bin->draft, attribution, addend, part);
}

static void add(struct load *self, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    if (attribution->overlong || (attribution->repeated && !attribution->flows.nonzero))
        return;
    struct load_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, sample->fs, sample->side, sizeof *fs_side);
    struct iop_addend addend;
    iop_addend_of(&sample->counters, attribution->flows.nonzero, &addend);
    struct load_node *node = node_of(fs_side, sample);
    iop_time uncovered = note_node(node, sample), interval = self->interval;
    /* No time is negative, since `dropped_until` is not. */
    for (int64_t number = IOP_MAX(sample->t0, fs_side->bins.dropped_until) / interval;
         number * interval < sample->t1; number++)
        add_to_bin(self, iop_load_bin_at(&fs_side->bins, number, interval), attribution, &addend,
                   node, uncovered);
}

/* A node is expected from the interval of its first sample until it has been away for a day. */
static double share_heard(const struct load_fs_side *fs_side, const struct iop_load_bin *bin) {
    iop_time expected = 0;
    IOP_EACH (node, fs_side->nodes)
        if (node->first < bin->end && node->last + IOP_DAY > bin->start)
            expected += bin->end - bin->start;
    return (double)bin->heard / (double)IOP_MAX(expected, 1);
}

static int compare_targets(const void *a, const void *b) {
    return strverscmp(((const struct iop_target_load *)a)->target,
                      ((const struct iop_target_load *)b)->target);
}

static struct iop_list list_targets(const struct iop_tally *targets, double seconds) {
    struct iop_target_load *list = iop_alloc(targets->count * sizeof *list);
    for (size_t i = 0; i < targets->count; i++) {
        const struct iop_amounts *amounts = &targets->item[i]->amounts;
        list[i] = (struct iop_target_load){ targets->item[i]->subject->key,
                                            iop_amounts_rates(amounts, amounts->present, seconds),
                                            iop_amounts_latency(amounts) };
    }
    qsort(list, targets->count, sizeof *list, compare_targets);
    return (struct iop_list){ list, targets->count };
}

/* More may be known of a job than at its first sample, and the order of the two must not matter. */
static void update_jobs(struct load *self, struct iop_tally *jobs) {
    IOP_EACH (job, *jobs) {
        const struct iop_load_subject *old = (*job)->subject;
        uint32_t slot = old->who.slot;
        const struct load_slot *run = slot < self->by_slot.count ? &self->by_slot.item[slot] : NULL;
        if (run && run->subject != old && run->id && strcmp(run->id->key, old->key) == 0)
            iop_tally_update(jobs, *job, subject_of(self, slot));
    }
}

static void roll_up(struct load *self, struct iop_load_causes *causes, enum iop_side side,
                    struct iop_rollup *rollup) {
    const struct iop_tally *const members[] = { &causes->jobs, &causes->unknown_ids,
                                                &causes->folded.by[IOP_BY_USER],
                                                &causes->folded.by[IOP_BY_PROGRAM], NULL };
    if (causes->unknown_ids.count > self->unknown_ids)
        iop_tally_fold(&causes->unknown_ids, self->unknown_ids, side, &causes->folded,
                       &self->groups);
    update_jobs(self, &causes->jobs);
    iop_rollup_make(rollup, &self->groups, members);
}

static void send(struct load *self, const struct iop_processor_host *host,
                 struct load_fs_side *fs_side, struct iop_load_bin *bin) {
    /* Time before the first reading or after the last was not idle, but unmeasured. */
    double seconds =
        iop_seconds(bin->first < bin->last ? bin->last - bin->first : bin->end - bin->start);
    struct iop_rollup rollup = { 0 };
    struct iop_load_causes *causes = bin->draft ? bin->draft : &bin->causes;
    enum iop_side side = fs_side->key.side;
    roll_up(self, causes, side, &rollup);
    fs_side->bins.usual_nodes = bin->nodes.tally.count;
    fs_side->bins.usual_node_ids = bin->nodes.tally.by_number.low.count;
    struct iop_load load = {
        .fs = fs_side->key.fs->text,
        .side = iop_side_name(side),
        .start = bin->start,
        .end = bin->end,
        .revision = iop_next_revision(host, &bin->revision),
        .is_revised = bin->end <= fs_side->watermark,
        .heard = share_heard(fs_side, bin),
        .nodes = (double)bin->heard / (double)(bin->end - bin->start),
        .seconds = seconds,
        .rates = iop_amounts_rates(&bin->all, bin->all.present, seconds),
        .latency = iop_amounts_latency(&bin->all),
        .jobs = iop_tally_top(&causes->jobs, self->top, side, false),
        .users = iop_tally_top(&rollup.by[IOP_BY_USER], self->top, side, false),
        .unknown_ids = iop_tally_top(&causes->unknown_ids, self->top, side, false),
        .accounts = iop_tally_top(&rollup.by[IOP_BY_ACCOUNT], self->top, side, true),
        .programs = iop_tally_top(&rollup.by[IOP_BY_PROGRAM], self->top, side, true),
        .by_node = iop_node_loads_top(&bin->nodes, self->top, bin->all.present,
                                      bin->end > fs_side->bins.dropped_until),
        .unattributed = iop_amounts_rates(&causes->unattributed, bin->all.present, seconds),
    };
    if (side == IOP_SERVER)
        load.targets = list_targets(&bin->targets, seconds);
    iop_emit(&host->out, IOP_LOAD, &load);
    free((void *)load.targets.items);
    free((void *)load.jobs.items);
    free((void *)load.users.items);
    free((void *)load.unknown_ids.items);
    free((void *)load.accounts.items);
    free((void *)load.programs.items);
    free((void *)load.by_node.items);
    iop_rollup_free(&rollup);
}

static void send_due(struct load *self, const struct iop_processor_host *host,
                     struct load_fs_side *fs_side, struct iop_heap *due, iop_time until,
                     iop_time settled) {
    while (due->count > 0 && iop_heap_least(due) <= until) {
        struct iop_heap_entry entry = iop_heap_pop(due);
        struct iop_load_bin *bin = entry.pointer;
        if (bin->end <= settled)
            iop_load_bin_drop_draft(bin);
        send(self, host, fs_side, bin);
        if (bin->draft)
            iop_heap_push(&fs_side->bins.unsettled, entry);
        else
            iop_load_bins_put_away(&fs_side->bins, bin);
    }
}

static void close_bins(struct load *self, const struct iop_processor_host *host,
                       struct load_fs_side *fs_side, const struct iop_watermark *watermark) {
    iop_load_bins_drop(&fs_side->bins, watermark->revisable);
    send_due(self, host, fs_side, &fs_side->bins.unsettled, watermark->settled, watermark->settled);
    send_due(self, host, fs_side, &fs_side->bins.open, watermark->time, watermark->settled);
    fs_side->watermark = watermark->time;
}

static void release_fs_side(void *item) {
    struct load_fs_side *fs_side = item;
    iop_load_bins_free(&fs_side->bins);
    IOP_EACH (node, fs_side->nodes)
        iop_subject_release(node->subject);
    free(fs_side->nodes.item);
    iop_name_index_free(&fs_side->name_index);
}

static void take_watermark(struct load *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct load_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, watermark->fs, watermark->side, sizeof *fs_side);
    close_bins(self, host, fs_side, watermark);
    if (watermark->forgotten)
        iop_fs_sides_remove(&self->fs_sides, fs_side, release_fs_side);
}

static void name_run(struct load *self, struct load_slot *run, const char *key) {
    run->id = iop_subject_intern(&self->ids, key, &(struct iop_who){ 0 });
    run->has_namesake = false;
    if (run->id->holders > 1)
        IOP_EACH (other, self->by_slot)
            other->has_namesake |= other->id == run->id;
}

static void take_change(struct load *self, const struct iop_run_change *change) {
    const struct iop_run_facts *facts = &iop_run_at(self->runs, change->slot)->facts;
    struct load_slot *run = &IOP_AT(self->by_slot, change->slot);
    iop_subject_release(run->subject);
    run->subject = NULL;
    if (change->forgotten) {
        IOP_EACH (fs_side, self->fs_sides)
            iop_load_bins_forget(&((struct load_fs_side *)*fs_side)->bins, change->slot);
        iop_subject_release(run->id);
        run->id = NULL;
    } else if (!run->id) {
        char *key = iop_format("%s %s", facts->job, facts->cluster ? facts->cluster : "");
        name_run(self, run, key);
        free(key);
    }
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct load *self = instance;
    self->runs = host->runs;
    add(self, attribution);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct load *self = instance;
    self->runs = host->runs;
    if (record->type == IOP_RUN_CHANGE) {
        take_change(self, record->run_change);
    } else if (record->type == IOP_WATERMARK) {
        take_watermark(self, host, record->watermark);
    } else {
        const struct iop_watermark end = { .time = IOP_FOREVER,
                                           .settled = IOP_FOREVER,
                                           .revisable = IOP_FOREVER };
        IOP_EACH (fs_side, self->fs_sides)
            close_bins(self, host, *fs_side, &end);
    }
}

static void persist_fs_side(void *item, struct iop_state *state) {
    struct load_fs_side *fs_side = item;
    iop_load_bins_persist(&fs_side->bins, state);
    if (state->version >= 4)
        iop_state_i64(state, &fs_side->watermark);
    else
        fs_side->watermark = fs_side->bins.dropped_until;
    IOP_STATE_NAME_INDEX(state, fs_side->name_index, fs_side->nodes);
    IOP_EACH (node, fs_side->nodes) {
        iop_state_i64(state, &node->first);
        iop_state_i64(state, &node->last);
    }
}

static void persist_run(struct load *self, struct load_slot *run, struct iop_state *state) {
    const char *key = run->id ? run->id->key : NULL;
    if (state->version < 4)
        iop_run_copy_skip(state, false, 0);
    iop_state_text(state, &key);
    if (!state->loading || !key)
        return;
    name_run(self, run, key);
    free((char *)key);
}

static void persist(void *instance, struct iop_state *state) {
    struct load *self = instance;
    IOP_STATE_LENGTH(state, self->by_slot);
    IOP_EACH (run, self->by_slot)
        persist_run(self, run, state);
    iop_fs_sides_persist(&self->fs_sides, state, sizeof(struct load_fs_side), persist_fs_side);
}

static void release(void *instance) {
    struct load *self = instance;
    IOP_EACH (run, self->by_slot) {
        iop_subject_release(run->id);
        iop_subject_release(run->subject);
    }
    free(self->by_slot.item);
    iop_fs_sides_free(&self->fs_sides, release_fs_side);
    iop_map_free(&self->ids);
    iop_load_groups_free(&self->groups);
}

const struct iop_processor iop_processor_load = {
    .plugin = { .name = "load",
                .summary = "Gives each file system's rates per interval, and who caused them.",
                .options = options,
                .size = sizeof(struct load),
                .release = release },
    .takes = IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_LOAD),
    .process = process,
    .on_second_thread = true,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = IOP_LOAD_STATE_VERSION,
    .oldest_state = 3,
};
