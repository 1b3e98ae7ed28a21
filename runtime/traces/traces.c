#include "runtime/traces/traced_jobs.h"

#include <inttypes.h>
#include <stdio.h>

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

static void free_set(struct iop_name_set *set) {
    iop_map_free(&set->has);
    free(set->all.item);
}

void iop_traces_destroy(struct iop_traces *traces) {
    if (!traces)
        return;
    IOP_EACH (each, traces->jobs) {
        struct iop_traced_job *job = *each;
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
    iop_sample_bins_empty(&traces->bins, NULL, NULL, NULL);
    iop_reading_sort_destroy(traces->sorter);
    forget_header(traces);
    free(traces);
}

bool iop_traces_are_empty(const struct iop_traces *traces) {
    return !traces || traces->jobs.count == 0;
}

void iop_name_set_add(struct iop_name_set *set, const struct iop_name *name) {
    if (iop_map_get(&set->has, &name->id, sizeof name->id))
        return;
    iop_map_put(&set->has, &name->id, sizeof name->id, set);
    *IOP_PUSH(set->all) = name;
}

const struct iop_name *iop_rank_name(struct iop_names *names, uint64_t rank) {
    char text[32];
    snprintf(text, sizeof text, "rank %" PRIu64, rank);
    return iop_intern_text(names, text);
}

static struct iop_traced_job *job_of(struct iop_traces *traces, const struct iop_access *access) {
    const char *id = access->job && *access->job ? access->job : "trace";
    struct iop_map *by_id = &traces->by_id[access->start >= FIRST_DATE];
    struct iop_traced_job *job = iop_map_get(by_id, id, strlen(id));
    if (job)
        return job;
    job = iop_alloc(sizeof *job);
    *job = (struct iop_traced_job){ traces->jobs.count, iop_strdup(id), .start = access->start,
                                    .end = access->start + 1 };
    iop_map_put(by_id, id, strlen(id), job);
    *IOP_PUSH(traces->jobs) = job;
    return job;
}

static const struct iop_name *node_of(struct iop_traces *traces, struct iop_traced_job *job,
                                      const struct iop_access *access) {
    char text[IOP_NAME_LIMIT + 1];
    if (access->rank < MOST_RANKS) {
        job->ranks =
            IOP_MAX(job->ranks, IOP_MAX(access->rank + 1, IOP_MIN(access->ranks, MOST_RANKS)));
        return iop_rank_name(traces->names, access->rank);
    }
    snprintf(text, sizeof text, "process %" PRIu64 "%s%s", access->process,
             access->host ? " on " : "", access->host ? access->host->text : "");
    const struct iop_name *node = iop_intern_text(traces->names, text);
    iop_name_set_add(&job->processes, node);
    return node;
}

/* The sorter drops copies, so the tag keeps apart what only looks alike. */
static void begin_series(struct iop_traces *traces, struct iop_traced_job *job,
                         const struct iop_access *access) {
    struct iop_sample_key *key = &traces->call.key;
    char fs[IOP_NAME_LIMIT + 1];
    snprintf(fs, sizeof fs, "%s%s%s", iop_layer_names[access->layer], access->fs ? ":" : "",
             access->fs ? access->fs->text : "");
    *key = (struct iop_sample_key){ .node = node_of(traces, job, access),
                                    .fs = iop_intern_text(traces->names, fs) };
    snprintf(key->job, sizeof key->job, "%zu %d %" PRIx64 " %" PRIx64, job->number, access->layer,
             access->process, traces->batch);
    iop_name_set_add(&job->file_systems[access->layer], key->fs);
    job->has_layer[access->layer] = true;
    if (traces->told.start > 0) {
        job->start = IOP_MIN(job->start, traces->told.start);
        job->end = IOP_MAX(job->end, traces->told.end);
    }
    traces->job = job;
}

static struct iop_sample *bin_of(struct iop_traces *traces, iop_time t0, iop_time t1) {
    struct iop_traced_call *call = &traces->call;
    call->key.t0 = t0;
    call->key.t1 = t1;
    struct iop_sample *sample = iop_sample_bin(&traces->bins, &call->key);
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
    iop_sample_bins_empty(&traces->bins, *traces->failure.text ? NULL : sort_bin, traces->sorter,
                          &traces->failure);
    traces->batch++;
    traces->job = NULL;
}

static void note_bytes(struct iop_traces *traces, const struct iop_access *access) {
    struct iop_traced_job *job = traces->job;
    job->has_transfers[access->layer] |= iop_is_transfer(access->op);
    traces->told_bytes += access->size;
    if (traces->told_bytes < job->program_bytes)
        return;
    job->program_bytes = traces->told_bytes;
    iop_update_text(&job->program, traces->told.name);
    iop_update_text(&job->user, traces->told.user);
}

static void take_access(struct iop_traces *traces, const struct iop_access *access) {
    struct iop_traced_call *call = &traces->call;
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
    struct iop_traced_job *job = job_of(traces, access);
    if (job != traces->job || access->layer != last->layer || access->fs != last->fs ||
        access->rank != last->rank || access->process != last->process ||
        access->host != last->host)
        begin_series(traces, job, access);
    note_bytes(traces, access);
    if (access->op == IOP_ACCESS_MAP)
        iop_name_set_add(&job->mapped, call->key.fs);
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
