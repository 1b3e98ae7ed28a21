/* Computes each file system's rates in fixed intervals, and lists the jobs, users and targets that
 * caused the most. `top`, the front page and /metrics show these records. */
#include "processors/load/bins.h"
#include "runtime/base/calendar.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/plugin/run_table.h"

#define ROUNDING_ERROR 1e-12

struct load_node {
    iop_time first, last; /* the span of its samples */
};

struct load_fs_side {
    struct iop_fs_side key;
    struct iop_load_bins bins;
    IOP_VECTOR(struct load_node) nodes;
    struct iop_name_index name_index;
    iop_time watermark;
};

struct load {
    iop_time interval;
    uint64_t top, unknown_ids;
    const struct iop_run_table *runs; /* the host's */
    IOP_VECTOR(const char *) keys;    /* of the runs in a tally, by slot */
    struct iop_fs_sides fs_sides;
};

static const struct iop_option options[] = {
    { IOP_OPTION(load, interval, DURATION), .fallback = "60s", .min = 100000, .max = IOP_DAY,
      .help = "The length of time that one load record covers." },
    { IOP_OPTION(load, top, COUNT), .fallback = "5", .min = 1, .max = 1000,
      .help = "How many jobs, users, accounts, programs and unknown ids each ranking lists." },
    { IOP_OPTION(load, unknown_ids, COUNT), .fallback = "1000", .min = 1, .max = 1000000,
      .help = "How many unknown job ids one interval keeps apart. The lightest of any more are "
              "added up as \"(other)\"." },
    { 0 },
};

/* Returns where the part of the sample begins that the node's earlier samples did not cover. */
static iop_time note_node(struct load_fs_side *fs_side, const struct iop_sample *sample) {
    uint32_t number = iop_name_index_number(&fs_side->name_index, sample->node);
    if (number == fs_side->nodes.count)
        *IOP_PUSH(fs_side->nodes) = (struct load_node){ sample->t0, sample->t0 };
    struct load_node *node = &fs_side->nodes.item[number];
    iop_time uncovered = IOP_MAX(sample->t0, node->last);
    node->first = IOP_MIN(node->first, sample->t0);
    node->last = IOP_MAX(node->last, sample->t1);
    return uncovered;
}

static iop_time overlap(const struct iop_load_bin *bin, iop_time begin, iop_time end) {
    return IOP_MAX(0, IOP_MIN(end, bin->end) - IOP_MAX(begin, bin->start));
}

/* Folding waits until there are twice as many, which keeps its cost for each low. */
static struct iop_amounts *unknown_id_of(const struct load *self, struct iop_load_causes *causes,
                                         const struct iop_attribution *attribution) {
    const struct iop_origin *origin = &attribution->origin;
    const char *id = attribution->sample->job;
    if (causes->unknown_ids.count > 2 * self->unknown_ids)
        iop_tally_fold(&causes->unknown_ids, self->unknown_ids, attribution->sample->side,
                       &causes->folded);
    if (causes->folded.users.count > 2 * self->unknown_ids)
        iop_tally_fold(&causes->folded.users, self->unknown_ids, attribution->sample->side, NULL);
    if (causes->folded.programs.count > 2 * self->unknown_ids)
        iop_tally_fold(&causes->folded.programs, self->unknown_ids, attribution->sample->side,
                       NULL);
    return iop_tally_get(
        &causes->unknown_ids, id,
        &(struct iop_who){
            .job = id, .user = origin->user, .host = origin->host, .program = origin->program });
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

static double part_in(const struct iop_load_bin *bin, const struct iop_sample *sample) {
    return (double)overlap(bin, sample->t0, sample->t1) / (double)(sample->t1 - sample->t0);
}

static void add_traffic(struct iop_load_bin *bin, const struct iop_attribution *attribution,
                        iop_time uncovered) {
    const struct iop_sample *sample = attribution->sample;
    double part = attribution->flows.nonzero ? part_in(bin, sample) : 0;
    bin->first = IOP_MIN(bin->first, IOP_MAX(bin->start, sample->t0));
    bin->last = IOP_MAX(bin->last, IOP_MIN(bin->end, sample->t1));
    bin->heard += overlap(bin, uncovered, sample->t1);
    iop_amounts_add(&bin->all, &sample->counters, attribution->flows.nonzero, part);
    if (sample->side != IOP_SERVER)
        return;
    struct iop_amounts *target = iop_tally_at(&bin->targets, sample->node->id);
    if (!target)
        target = iop_tally_number(&bin->targets, sample->node->id, sample->node->text,
                                  (struct iop_who){ 0 });
    iop_amounts_add(target, &sample->counters, attribution->flows.nonzero, part);
}

static void add_causes(const struct load *self, const struct iop_load_bin *bin,
                       struct iop_load_causes *causes, const struct iop_attribution *attribution) {
    uint64_t nonzero = attribution->flows.nonzero;
    const struct iop_counters *counters = &attribution->sample->counters;
    double part = part_in(bin, attribution->sample);
    if (attribution->sample->job && attribution->share_count == 0) {
        iop_amounts_add(unknown_id_of(self, causes, attribution), counters, nonzero, part);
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
            amounts = iop_tally_number(&causes->jobs, share->slot, self->keys.item[share->slot],
                                       who_runs(self, share->slot));
        iop_amounts_add(amounts, counters, nonzero, fraction);
        amounts->estimate |= share->doubts & IOP_DOUBTS_OF_OWNER;
        part -= fraction;
    }
    if (attribution->unattributed && part > ROUNDING_ERROR)
        iop_amounts_add(&causes->unattributed, counters, nonzero, part);
}

static void add(struct load *self, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    if (attribution->overlong || (attribution->repeated && !attribution->flows.nonzero))
        return;
    struct load_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, sample->fs, sample->side, sizeof *fs_side);
    iop_time uncovered = note_node(fs_side, sample);
    iop_time start =
        iop_round_down(IOP_MAX(sample->t0, fs_side->bins.dropped_until), self->interval);
    for (; start < sample->t1; start += self->interval) {
        struct iop_load_bin *bin = iop_load_bin_at(&fs_side->bins, start, self->interval);
        if (!attribution->repeated)
            add_traffic(bin, attribution, uncovered);
        if (!attribution->flows.nonzero)
            continue;
        if (attribution->provisional)
            iop_load_bin_begin_draft(bin);
        else
            add_causes(self, bin, &bin->causes, attribution);
        if (bin->draft && !attribution->repeated)
            add_causes(self, bin, bin->draft, attribution);
    }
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
    for (size_t i = 0; i < targets->count; i++)
        list[i] = (struct iop_target_load){ targets->item[i]->key,
                                            iop_amounts_rates(&targets->item[i]->amounts, seconds),
                                            iop_amounts_latency(&targets->item[i]->amounts) };
    qsort(list, targets->count, sizeof *list, compare_targets);
    return (struct iop_list){ list, targets->count };
}

/* More may be known of a job than at its first sample, and the order of the two must not matter. */
static void update_jobs(const struct load *self, struct iop_load_causes *causes) {
    IOP_EACH (job, causes->jobs) {
        uint32_t slot = (*job)->who.slot;
        iop_prefetch(&(*job)->amounts, sizeof(double[IOP_COUNTER_COUNT])); /* for the roll-up */
        if (slot < self->keys.count && iop_compare_text(self->keys.item[slot], (*job)->key) == 0)
            (*job)->who = who_runs(self, slot);
    }
}

static void send(const struct load *self, const struct iop_processor_host *host,
                 const struct load_fs_side *fs_side, struct iop_load_bin *bin) {
    /* Time before the first reading or after the last was not idle, but unmeasured. */
    double seconds =
        iop_seconds(bin->first < bin->last ? bin->last - bin->first : bin->end - bin->start);
    struct iop_rollup rollup = { 0 };
    struct iop_load_causes *causes = bin->draft ? bin->draft : &bin->causes;
    if (causes->unknown_ids.count > self->unknown_ids)
        iop_tally_fold(&causes->unknown_ids, self->unknown_ids, fs_side->key.side, &causes->folded);
    update_jobs(self, causes);
    iop_rollup_add(&rollup, &causes->jobs);
    iop_rollup_add(&rollup, &causes->unknown_ids);
    iop_rollup_add(&rollup, &causes->folded.users);
    iop_rollup_add(&rollup, &causes->folded.programs);
    iop_tally_trim(&rollup.accounts);
    iop_tally_trim(&rollup.programs);
    causes->unattributed.present = bin->all.present;
    struct iop_load load = {
        .fs = fs_side->key.fs->text,
        .side = iop_side_name(fs_side->key.side),
        .start = bin->start,
        .end = bin->end,
        .revision = iop_next_revision(host, &bin->revision),
        .is_revised = bin->end <= fs_side->watermark,
        .heard = share_heard(fs_side, bin),
        .nodes = (double)bin->heard / (double)(bin->end - bin->start),
        .seconds = seconds,
        .rates = iop_amounts_rates(&bin->all, seconds),
        .latency = iop_amounts_latency(&bin->all),
        .jobs = iop_tally_top(&causes->jobs, self->top, fs_side->key.side),
        .users = iop_tally_top(&rollup.users, self->top, fs_side->key.side),
        .unknown_ids = iop_tally_top(&causes->unknown_ids, self->top, fs_side->key.side),
        .accounts = iop_tally_top(&rollup.accounts, self->top, fs_side->key.side),
        .programs = iop_tally_top(&rollup.programs, self->top, fs_side->key.side),
        .unattributed = iop_amounts_rates(&causes->unattributed, seconds),
    };
    if (fs_side->key.side == IOP_SERVER)
        load.targets = list_targets(&bin->targets, seconds);
    iop_emit(&host->out, IOP_LOAD, &load);
    free((void *)load.targets.items);
    free((void *)load.jobs.items);
    free((void *)load.users.items);
    free((void *)load.unknown_ids.items);
    free((void *)load.accounts.items);
    free((void *)load.programs.items);
    iop_rollup_free(&rollup);
}

static void send_due(const struct load *self, const struct iop_processor_host *host,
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

static void close_bins(const struct load *self, const struct iop_processor_host *host,
                       struct load_fs_side *fs_side, const struct iop_watermark *watermark) {
    iop_load_bins_drop(&fs_side->bins, watermark->revisable);
    send_due(self, host, fs_side, &fs_side->bins.unsettled, watermark->settled, watermark->settled);
    send_due(self, host, fs_side, &fs_side->bins.open, watermark->time, watermark->settled);
    fs_side->watermark = watermark->time;
}

static void release_fs_side(void *item) {
    struct load_fs_side *fs_side = item;
    iop_load_bins_free(&fs_side->bins);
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

static void take_change(struct load *self, const struct iop_run_change *change) {
    const struct iop_run_facts *facts = &iop_run_at(self->runs, change->slot)->facts;
    const char **key = &IOP_AT(self->keys, change->slot);
    if (change->forgotten) {
        IOP_EACH (fs_side, self->fs_sides)
            iop_load_bins_forget(&((struct load_fs_side *)*fs_side)->bins, change->slot);
        free((char *)*key);
        *key = NULL;
    } else if (!*key) {
        *key = iop_format("%s %s", facts->job, facts->cluster ? facts->cluster : "");
    }
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct load *self = instance;
    self->runs = host->runs;
    if (record->type == IOP_ATTRIBUTION) {
        add(self, record->attribution);
    } else if (record->type == IOP_RUN_CHANGE) {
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

static void persist(void *instance, struct iop_state *state) {
    struct load *self = instance;
    IOP_STATE_LENGTH(state, self->keys);
    for (size_t slot = 0; slot < self->keys.count; slot++) {
        if (state->version < 4)
            iop_run_copy_skip(state, false, 0);
        iop_state_text(state, &self->keys.item[slot]);
    }
    iop_fs_sides_persist(&self->fs_sides, state, sizeof(struct load_fs_side), persist_fs_side);
}

static void release(void *instance) {
    struct load *self = instance;
    IOP_EACH (key, self->keys)
        free((char *)*key);
    free(self->keys.item);
    iop_fs_sides_free(&self->fs_sides, release_fs_side);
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
    .persist = persist,
    .state_version = IOP_LOAD_STATE_VERSION,
    .oldest_state = 3,
};
