#include "runtime/traces/traces.h"

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/input/reading_sort.h"

#include <inttypes.h>
#include <stdio.h>

/* Samples that are still being added up. */

/* Compared as bytes, so it has no padding. */
struct sample_key {
    const struct iop_name *node, *fs;
    iop_time t0, t1;
    char job[IOP_JOB_ID_LIMIT + 1];
};

/* Starts out zeroed. */
struct sample_bins {
    struct iop_map by_key;
    IOP_VECTOR(struct keyed_sample *) all;
    struct keyed_sample *last;
};

struct keyed_sample {
    struct sample_key key;
    struct iop_sample sample;
};

/* An empty one at first. It stays where it is until the bins are emptied. */
static struct iop_sample *sample_bin(struct sample_bins *bins, const struct sample_key *key) {
    struct keyed_sample *bin = bins->last;
    if (!bin || memcmp(&bin->key, key, sizeof *key) != 0)
        bin = iop_map_get(&bins->by_key, key, sizeof *key);
    if (!bin) {
        bin = *IOP_PUSH(bins->all) = iop_alloc(sizeof *bin);
        *bin = (struct keyed_sample){
            *key, { key->node, key->fs, bin->key.job, key->t0, key->t1, .interval = IOP_SECOND }
        };
        bins->by_key.borrows_keys = true;
        iop_map_put(&bins->by_key, &bin->key, sizeof *key, bin);
    }
    bins->last = bin;
    return &bin->sample;
}

/* Gives each to `take`, which may be NULL, and frees them. */
static int sample_bins_empty(struct sample_bins *bins, iop_found_taker take, void *context,
                             struct iop_error *err) {
    int rc = 0;
    IOP_EACH (bin, bins->all) {
        if (take && rc == 0)
            rc = take(context, &(struct iop_found){ .sample = &(*bin)->sample, .file = "a trace" },
                      err);
        free(*bin);
    }
    free(bins->all.item);
    iop_map_free(&bins->by_key);
    *bins = (struct sample_bins){ 0 };
    return rc;
}

/* Starts out zeroed. */
struct name_set {
    struct iop_map has;
    IOP_VECTOR(const struct iop_name *) all;
};

struct traced_job {
    size_t number;
    char *id;
    const char *user, *program;
    uint64_t program_bytes; /* it is named after the one that transferred most */
    iop_time start, end;
    uint64_t ranks;            /* as many as it is known to have had */
    struct name_set processes; /* of those without a rank */
    struct name_set file_systems[IOP_LAYERS];
    struct name_set mapped; /* the file systems of which it mapped files */
    bool has_layer[IOP_LAYERS], has_transfers[IOP_LAYERS], has_gaps[IOP_LAYERS];
};

/* The last call, whose further stretches may still come. */
struct traced_call {
    struct sample_key key;
    struct iop_access access; /* without its texts */
    bool is_due, counts_opens;
};

struct iop_traces {
    struct iop_names *names;
    struct iop_map by_id[2]; /* of those without a date, and with one */
    IOP_VECTOR(struct traced_job *) jobs;
    /* Of a second and a process each. Their job is a tag that begins with its number and layer. */
    struct iop_reading_sort *sorter;
    struct sample_bins bins;
    struct iop_error failure;
    uint64_t batch;
    /* Of the file at hand. */
    struct iop_job told; /* what its header says */
    uint64_t told_bytes;
    struct traced_job *job;
    struct traced_call call;
};

enum { SORT_MEMORY = 8 << 20, MOST_BINS = 8192, MOST_RANKS = 1 << 20 };

/* Earlier times count from a program's start. */
#define FIRST_DATE (3650 * IOP_DAY)

struct iop_traces *iop_traces_create(struct iop_names *names) {
    struct iop_traces *traces = iop_alloc(sizeof *traces);
    traces->names = names;
    traces->sorter = iop_reading_sort_create(SORT_MEMORY);
    return traces;
}

static void forget_header(struct iop_traces *traces) {
    free((char *)traces->told.user);
    free((char *)traces->told.name);
    traces->told = (struct iop_job){ 0 };
    traces->told_bytes = 0;
    traces->job = NULL;
}

static void free_set(struct name_set *set) {
    iop_map_free(&set->has);
    free(set->all.item);
}

void iop_traces_destroy(struct iop_traces *traces) {
    if (!traces)
        return;
    IOP_EACH (each, traces->jobs) {
        struct traced_job *job = *each;
        free_set(&job->processes);
        free_set(&job->mapped);
        for (size_t layer = 0; layer < IOP_LAYERS; layer++)
            free_set(&job->file_systems[layer]);
        free((char *)job->user);
        free((char *)job->program);
        free(job->id);
        free(job);
    }
    free(traces->jobs.item);
    for (size_t i = 0; i < IOP_COUNT_OF(traces->by_id); i++)
        iop_map_free(&traces->by_id[i]);
    sample_bins_empty(&traces->bins, NULL, NULL, NULL);
    iop_reading_sort_destroy(traces->sorter);
    forget_header(traces);
    free(traces);
}

bool iop_traces_are_empty(const struct iop_traces *traces) {
    return !traces || traces->jobs.count == 0;
}

static void name_set_add(struct name_set *set, const struct iop_name *name) {
    if (iop_map_get(&set->has, &name->id, sizeof name->id))
        return;
    set->has.borrows_keys = true;
    iop_map_put(&set->has, &name->id, sizeof name->id, set);
    *IOP_PUSH(set->all) = name;
}

static const struct iop_name *rank_name(struct iop_names *names, uint64_t rank) {
    char text[32];
    snprintf(text, sizeof text, "rank %" PRIu64, rank);
    return iop_intern_text(names, text);
}

static struct traced_job *job_of(struct iop_traces *traces, const struct iop_access *access) {
    const char *id = access->job && *access->job ? access->job : "trace";
    struct iop_map *by_id = &traces->by_id[access->start >= FIRST_DATE];
    struct traced_job *job = iop_map_get(by_id, id, strlen(id));
    if (job)
        return job;
    job = iop_alloc(sizeof *job);
    *job = (struct traced_job){ traces->jobs.count, iop_strdup(id), .start = access->start,
                                .end = access->start + 1 };
    iop_map_put(by_id, id, strlen(id), job);
    *IOP_PUSH(traces->jobs) = job;
    return job;
}

static const struct iop_name *node_of(struct iop_traces *traces, struct traced_job *job,
                                      const struct iop_access *access) {
    char text[IOP_NAME_LIMIT + 1];
    if (access->rank < MOST_RANKS) {
        job->ranks =
            IOP_MAX(job->ranks, IOP_MAX(access->rank + 1, IOP_MIN(access->ranks, MOST_RANKS)));
        return rank_name(traces->names, access->rank);
    }
    snprintf(text, sizeof text, "process %" PRIu64 "%s%s", access->process,
             access->host ? " on " : "", access->host ? access->host->text : "");
    const struct iop_name *node = iop_intern_text(traces->names, text);
    name_set_add(&job->processes, node);
    return node;
}

/* The sorter drops copies, so the tag keeps apart what only looks alike. */
static void begin_series(struct iop_traces *traces, struct traced_job *job,
                         const struct iop_access *access) {
    struct sample_key *key = &traces->call.key;
    char fs[IOP_NAME_LIMIT + 1];
    snprintf(fs, sizeof fs, "%s%s%s", iop_layer_names[access->layer], access->fs ? ":" : "",
             access->fs ? access->fs->text : "");
    *key = (struct sample_key){ .node = node_of(traces, job, access),
                                .fs = iop_intern_text(traces->names, fs) };
    snprintf(key->job, sizeof key->job, "%zu %d %" PRIx64 " %" PRIx64, job->number, access->layer,
             access->process, traces->batch);
    name_set_add(&job->file_systems[access->layer], key->fs);
    job->has_layer[access->layer] = true;
    if (traces->told.start > 0) {
        job->start = IOP_MIN(job->start, traces->told.start);
        job->end = IOP_MAX(job->end, traces->told.end);
    }
    traces->job = job;
}

static struct iop_sample *bin_of(struct iop_traces *traces, iop_time t0, iop_time t1) {
    struct traced_call *call = &traces->call;
    call->key.t0 = t0;
    call->key.t1 = t1;
    struct iop_sample *sample = sample_bin(&traces->bins, &call->key);
    if (!sample->counters.present)
        for (uint64_t counter = 0; counter <= (call->counts_opens ? IOP_CLOSES : IOP_WRITE_OPS);
             counter++)
            iop_counters_set(&sample->counters, counter, 0);
    return sample;
}

static void count_call(struct iop_sample *sample, const struct iop_access *access, uint64_t bytes) {
    static const uint64_t operations[IOP_ACCESS_OPS] = { [IOP_ACCESS_OPEN] = IOP_OPENS,
                                                         [IOP_ACCESS_CREATE] = IOP_OPENS,
                                                         [IOP_ACCESS_CLOSE] = IOP_CLOSES,
                                                         [IOP_ACCESS_SYNC] = IOP_SYNC };
    struct iop_counters *counters = &sample->counters;
    if (access->op == IOP_ACCESS_CREATE)
        iop_counters_raise(counters, IOP_CREATE, 1);
    if (operations[access->op])
        iop_counters_raise(counters, operations[access->op], 1);
    if (!iop_is_transfer(access->op))
        return;
    unsigned bucket = 0;
    while (bucket < IOP_SIZE_BUCKETS - 1 && IOP_BIT(bucket) < access->size)
        bucket++;
    iop_counters_raise(counters, IOP_READ_BYTES + access->op, bytes);
    iop_counters_raise(counters, IOP_READ_OPS + access->op, 1);
    iop_counters_raise(&sample->sizes, IOP_SIZE_BUCKET(access->op, bucket), 1);
    if (access->end != IOP_NO_TIME)
        iop_counters_raise(counters, IOP_READ_TIME + access->op,
                           (uint64_t)(access->end - access->start));
}

/* A long call is a sample of its own. A short one's bytes go to its one or two seconds. */
static void end_call(struct iop_traces *traces) {
    const struct iop_access *access = &traces->call.access;
    iop_time start = access->start, end = IOP_MAX(access->end, start + 1);
    iop_time second = (end - 1) / IOP_SECOND * IOP_SECOND;
    uint64_t early = 0;
    if (!traces->call.is_due)
        return;
    traces->call.is_due = false;
    traces->job->start = IOP_MIN(traces->job->start, start);
    traces->job->end = IOP_MAX(traces->job->end, end);
    if (end - start > IOP_SECOND) {
        count_call(bin_of(traces, start, end), access, access->size);
        return;
    }
    if (start < second && iop_is_transfer(access->op)) {
        early = (uint64_t)((double)access->size * (double)(second - start) / (double)(end - start));
        iop_counters_raise(&bin_of(traces, second - IOP_SECOND, second)->counters,
                           IOP_READ_BYTES + access->op, early);
    }
    count_call(bin_of(traces, second, second + IOP_SECOND), access, access->size - early);
}

static int sort_bin(void *sorter, const struct iop_found *found, struct iop_error *err) {
    return iop_reading_sort_add(sorter, found, err);
}

static void sort_bins(struct iop_traces *traces) {
    sample_bins_empty(&traces->bins, *traces->failure.text ? NULL : sort_bin, traces->sorter,
                      &traces->failure);
    traces->batch++;
    traces->job = NULL;
}

static void note_bytes(struct iop_traces *traces, const struct iop_access *access) {
    struct traced_job *job = traces->job;
    job->has_transfers[access->layer] |= iop_is_transfer(access->op);
    traces->told_bytes += access->size;
    if (traces->told_bytes < job->program_bytes)
        return;
    job->program_bytes = traces->told_bytes;
    iop_update_text(&job->program, traces->told.name);
    iop_update_text(&job->user, traces->told.user);
}

static void take_access(struct iop_traces *traces, const struct iop_access *access) {
    struct traced_call *call = &traces->call;
    const struct iop_access *last = &call->access;
    if (access->same_call && call->is_due) {
        call->access.size = IOP_MIN(last->size + access->size, INT64_MAX);
        return;
    }
    end_call(traces);
    if (access->op == IOP_ACCESS_PREFETCH)
        return;
    if (access->op == IOP_ACCESS_GAP) {
        job_of(traces, access)->has_gaps[access->layer] = true;
        return;
    }
    if (traces->bins.all.count >= MOST_BINS)
        sort_bins(traces);
    struct traced_job *job = job_of(traces, access);
    if (job != traces->job || access->layer != last->layer || access->fs != last->fs ||
        access->rank != last->rank || access->process != last->process ||
        access->host != last->host)
        begin_series(traces, job, access);
    note_bytes(traces, access);
    if (access->op == IOP_ACCESS_MAP)
        name_set_add(&job->mapped, call->key.fs);
    call->access = *access;
    call->is_due = true;
    call->counts_opens = access->routine; /* Darshan's have only transfers, and no routines */
}

static void take(void *context, const struct iop_record *record) {
    struct iop_traces *traces = context;
    if (record->type == IOP_ACCESS) {
        take_access(traces, record->access);
    } else if (record->type == IOP_JOB) {
        end_call(traces);
        forget_header(traces);
        traces->told = (struct iop_job){ .user = iop_strdup(record->job->user),
                                         .name = iop_strdup(record->job->name),
                                         .start = record->job->start,
                                         .end = record->job->end };
    }
}

struct iop_output iop_traces_input(struct iop_traces *traces) {
    return (struct iop_output){ take, traces };
}

int iop_traces_end_file(struct iop_traces *traces, struct iop_error *err) {
    end_call(traces);
    sort_bins(traces);
    forget_header(traces);
    return *traces->failure.text ? iop_fail(err, "%s", traces->failure.text) : 0;
}

enum { MOST_IDLE_SAMPLES = 1 << 22, MOST_DAYS = 100 };

struct handover {
    struct iop_traces *traces;
    struct iop_trace_choice choice;
    struct iop_merge *merge;
    struct sample_bins bins; /* of one instant */
    iop_time instant;
};

static enum iop_layer layer_of(const struct traced_job *job, enum iop_layer wanted) {
    enum iop_layer other = wanted == IOP_LAYER_POSIX ? IOP_LAYER_MPIIO : IOP_LAYER_POSIX;
    bool is_lacking =
        job->has_transfers[other] ? !job->has_transfers[wanted] : !job->has_layer[wanted];
    return is_lacking ? other : wanted;
}

static void name_job(struct sample_key *key, const struct traced_job *job, const char *suffix) {
    snprintf(key->job, sizeof key->job, "%.*s%s", IOP_JOB_ID_LIMIT - (int)strlen(suffix), job->id,
             suffix);
}

static int collect(void *merge, const struct iop_found *found, struct iop_error *err) {
    return iop_merge_add_found(merge, found, err);
}

static void add_all(struct iop_counters *to, const struct iop_counters *from) {
    IOP_EACH_BIT (counter, from->present)
        iop_counters_raise(to, counter, from->value[counter]);
}

/* Adds up the processes of a rank. A job's launcher and script go with its first rank. */
static int take_sample(void *context, const struct iop_found *found, struct iop_error *err) {
    struct handover *handover = context;
    const struct iop_sample *sample = found->sample;
    struct sample_key key = { sample->node, sample->fs, sample->t0, sample->t1, "" };
    uint64_t number = 0, layer = 0;
    iop_scan_digits(iop_scan_digits(sample->job, &number) + 1, &layer);
    const struct traced_job *job = handover->traces->jobs.item[number];
    if (layer != layer_of(job, handover->choice.layer))
        return 0;
    if (sample->t0 != handover->instant &&
        sample_bins_empty(&handover->bins, collect, handover->merge, err) != 0)
        return -1;
    handover->instant = sample->t0;
    if (job->ranks > 0 && iop_map_get(&job->processes.has, &key.node->id, sizeof key.node->id))
        key.node = rank_name(handover->traces->names, 0);
    name_job(&key, job, handover->choice.suffix);
    struct iop_sample *sum = sample_bin(&handover->bins, &key);
    sum->lower_bound =
        job->has_gaps[layer] || iop_map_get(&job->mapped.has, &key.fs->id, sizeof key.fs->id);
    add_all(&sum->counters, &sample->counters);
    add_all(&sum->sizes, &sample->sizes);
    return 0;
}

/* A trace shows that nothing happened in between, so all of the run counts as observed. */
static int add_idleness(const struct handover *handover, const struct iop_job *job,
                        const struct name_set *file_systems, struct iop_error *err) {
    iop_time step = IOP_MAX(handover->choice.max_gap, IOP_SECOND);
    size_t series = job->nodes.count * file_systems->all.count;
    size_t count = series * (size_t)((job->end - job->start + step - 1) / step);
    struct iop_sample sample = { .job = job->id, .interval = IOP_SECOND };
    for (uint64_t counter = IOP_READ_BYTES; counter <= IOP_WRITE_OPS; counter++)
        iop_counters_set(&sample.counters, counter, 0);
    for (size_t i = 0; i < count && count <= MOST_IDLE_SAMPLES; i++) {
        sample.node = iop_job_node(job, i % job->nodes.count);
        sample.fs = file_systems->all.item[i % series / job->nodes.count];
        sample.t0 = job->start + (iop_time)(i / series) * step;
        sample.t1 = IOP_MIN(sample.t0 + step, job->end);
        if (collect(handover->merge, &(struct iop_found){ .sample = &sample, .file = "a trace" },
                    err))
            return -1;
    }
    return 0;
}

/* In a database, its cluster keeps it apart from the scheduler's run and the other layer's. */
static int add_job(const struct handover *handover, const struct traced_job *traced,
                   struct iop_job_table *jobs, struct iop_error *err) {
    IOP_VECTOR(const struct iop_name *) ranks = { 0 };
    static const char *const clusters[IOP_LAYERS] = { "trace-posix", "trace-mpiio" };
    enum iop_layer layer = layer_of(traced, handover->choice.layer);
    struct sample_key key;
    for (uint64_t rank = 0; rank < traced->ranks; rank++)
        *IOP_PUSH(ranks) = rank_name(handover->traces->names, rank);
    name_job(&key, traced, handover->choice.suffix);
    struct iop_job job = { .cluster = clusters[layer],
                           .id = key.job,
                           .user = traced->user,
                           .name = traced->program,
                           .gpus = IOP_NO_COUNT,
                           .start = traced->start,
                           .end = traced->end,
                           .nodes = { ranks.item, ranks.count } };
    if (ranks.count == 0)
        job.nodes = (struct iop_list){ traced->processes.all.item, traced->processes.all.count };
    iop_job_table_add(jobs, &job);
    int rc = add_idleness(handover, &job, &traced->file_systems[layer], err);
    free(ranks.item);
    return rc;
}

int iop_traces_hand_over(struct iop_traces *traces, struct iop_trace_choice choice,
                         struct iop_job_table *jobs, struct iop_merge *merge,
                         struct iop_error *err) {
    struct handover handover = { traces, choice, merge, .instant = IOP_NO_TIME };
    /* A profile costs by its length, so one damaged time would keep a replay busy for hours. */
    IOP_EACH (job, traces->jobs)
        if ((*job)->end - (*job)->start > MOST_DAYS * IOP_DAY)
            return iop_fail(err,
                            "the trace of job %s spans more than %d days, so a time in it is wrong "
                            "or two runs share the id; \"iopulse parse\" shows the times",
                            (*job)->id, MOST_DAYS);
    int rc = iop_reading_sort_read(traces->sorter, take_sample, &handover, err);
    rc |= sample_bins_empty(&handover.bins, rc == 0 ? collect : NULL, merge, err);
    IOP_EACH (job, traces->jobs)
        rc = rc ? rc : add_job(&handover, *job, jobs, err);
    return rc;
}
