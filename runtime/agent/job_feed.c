#include "runtime/agent/job_feed.h"

/* In reads: how often a running job is told again, for a processor that is new, and how long the
 * accounting records are waited for. */
enum { RELIST_EVERY = 15, PATIENCE = 15 };

/* The scheduler rounds down, so what happens after a read may bear a time this much before it. */
#define ROUNDING IOP_SECOND

/* A run whose start has been told, but not its end. */
struct iop_open_run {
    char *key, *cluster, *id;
    iop_time start, seen;
    uint64_t fingerprint;
    uint64_t told_in, seen_in; /* numbers of reads */
    bool has_ended, was_suspended;
};

static void tell(const struct iop_feed *feed, enum iop_record_type type, const void *body) {
    iop_collector_output_tell(&feed->agent->output, feed->reporter, &(struct iop_fs_side){ 0 },
                              type, body);
}

static uint64_t hash_text(const char *text) {
    return text ? iop_hash(text, strlen(text)) : 0;
}

static uint64_t fingerprint_of(const struct iop_job *job) {
    size_t nodes_size = job->nodes.count * sizeof(const struct iop_name *);
    const uint64_t parts[] = {
        hash_text(job->cluster),
        hash_text(job->id),
        hash_text(job->alias),
        hash_text(job->user),
        hash_text(job->account),
        hash_text(job->name),
        hash_text(job->state),
        (uint64_t)job->start,
        hash_text(job->partition),
        hash_text(job->qos),
        job->gpus,
        (uint64_t)job->end,
        nodes_size ? iop_hash(job->nodes.items, nodes_size) : 0,
    };
    return iop_hash(parts, sizeof parts);
}

static struct iop_open_run *open_run(struct iop_feed *feed, const struct iop_job *job,
                                     const char *key) {
    struct iop_open_run *run = iop_alloc(sizeof *run);
    *run = (struct iop_open_run){ .key = iop_strdup(key),
                                  .cluster = iop_strdup(job->cluster),
                                  .id = iop_strdup(job->id),
                                  .start = job->start };
    *IOP_PUSH(feed->open) = run;
    iop_map_put(&feed->open_by_key, key, strlen(key), run);
    return run;
}

static void free_run(struct iop_open_run *run) {
    free(run->key);
    free(run->cluster);
    free(run->id);
    free(run);
}

static void take_running(struct iop_feed *feed, struct iop_open_run *run, const struct iop_job *job,
                         iop_time time) {
    uint64_t fingerprint = fingerprint_of(job);
    run->seen = time;
    run->seen_in = feed->reads;
    if (fingerprint == run->fingerprint && feed->reads - run->told_in < RELIST_EVERY)
        return;
    run->fingerprint = fingerprint;
    run->told_in = feed->reads;
    struct iop_job seen = *job;
    bool is_suspended = iop_compare_text(job->state, IOP_SUSPENDED) == 0;
    seen.seen = is_suspended || run->was_suspended ? time : 0;
    run->was_suspended = is_suspended;
    tell(feed, IOP_JOB, &seen);
}

static void take_ended(struct iop_feed *feed, const struct iop_job *job) {
    uint64_t fingerprint = fingerprint_of(job);
    if (!iop_map_get(&feed->ends, &fingerprint, sizeof fingerprint) &&
        !iop_map_get(&feed->earlier_ends, &fingerprint, sizeof fingerprint))
        tell(feed, IOP_JOB, job);
    iop_map_put(&feed->ends, &fingerprint, sizeof fingerprint, feed);
}

static void take_job(struct iop_feed *feed, const struct iop_job *job, iop_time time) {
    char *key = iop_format("%s %lld", job->id, (long long)job->start);
    struct iop_open_run *run = iop_map_get(&feed->open_by_key, key, strlen(key));
    if (job->end == IOP_NO_TIME)
        take_running(feed, run ? run : open_run(feed, job, key), job, time);
    else
        take_ended(feed, job);
    if (run)
        run->has_ended = job->end != IOP_NO_TIME;
    free(key);
}

static void take_accounting(struct iop_feed *feed, const struct iop_progress *progress,
                            iop_time time) {
    static const char subject[] = "the scheduler's accounting";
    feed->accounting =
        progress->state == IOP_REPORTER_UP ? IOP_ACCOUNTING_READ : IOP_ACCOUNTING_DOWN;
    feed->accounting_until = IOP_MIN(progress->time, time - ROUNDING);
    if (feed->accounting == IOP_ACCOUNTING_DOWN)
        iop_repeated_error_log(&feed->trouble, subject, progress->reason);
    else
        iop_repeated_error_clear(&feed->trouble, subject);
}

void iop_feed_take(struct iop_feed *feed, const struct iop_record *record, iop_time time) {
    if (record->type == IOP_JOB)
        take_job(feed, record->job, time);
    else
        take_accounting(feed, record->progress, time);
}

/* At the read that first missed it, or would have. */
static void guess_end(const struct iop_feed *feed, const struct iop_open_run *run,
                      iop_time interval) {
    tell(feed, IOP_JOB,
         &(struct iop_job){ .cluster = run->cluster,
                            .id = run->id,
                            .state = IOP_END_UNKNOWN,
                            .gpus = IOP_NO_COUNT,
                            .start = run->start,
                            .end = IOP_MAX(run->start, run->seen + interval) });
}

/* A requeued run leaves the list without an end, which only the accounting records have. Returns
 * the earliest time at which such a run may have ended. */
static iop_time review_open_runs(struct iop_feed *feed, iop_time interval) {
    uint64_t patience = feed->accounting == IOP_NO_ACCOUNTING ? 0 : PATIENCE;
    iop_time earliest = IOP_FOREVER;
    size_t kept = 0;
    IOP_EACH (item, feed->open) {
        struct iop_open_run *run = *item;
        if (!run->has_ended && feed->reads - run->seen_in <= patience) {
            earliest = IOP_MIN(earliest, run->seen - ROUNDING);
            feed->open.item[kept++] = run;
            continue;
        }
        if (!run->has_ended)
            guess_end(feed, run, interval);
        iop_map_remove(&feed->open_by_key, run->key, strlen(run->key));
        free_run(run);
    }
    feed->open.count = kept;
    return earliest;
}

iop_time iop_feed_conclude(struct iop_feed *feed, iop_time time, iop_time last_read,
                           iop_time interval) {
    iop_time patience = PATIENCE * interval + ROUNDING;
    if (last_read == 0)
        last_read = time - ROUNDING;
    if (feed->accounting != IOP_ACCOUNTING_DOWN)
        last_read =
            feed->accounting == IOP_ACCOUNTING_READ ? feed->accounting_until : time - ROUNDING;
    feed->has_gap |= time - (feed->listed ? feed->listed : last_read) > patience;
    feed->has_gap &= feed->accounting == IOP_ACCOUNTING_DOWN;
    feed->listed = time;

    /* Lists without a gap lack only the runs that were requeued before any read saw them. */
    bool goes_on = feed->accounting == IOP_ACCOUNTING_DOWN && !feed->has_gap;
    iop_time complete = goes_on ? IOP_MAX(last_read, time - patience) : last_read;
    iop_time doubtful = review_open_runs(feed, interval);
    feed->told = IOP_MIN(IOP_MAX(feed->told, IOP_MIN(complete, doubtful)), time);

    iop_map_free(&feed->earlier_ends);
    feed->earlier_ends = feed->ends;
    feed->ends = (struct iop_map){ 0 };
    feed->reads++;
    return last_read;
}

void iop_feed_report(struct iop_feed *feed, struct iop_progress progress) {
    if (progress.state == IOP_REPORTER_UP && feed->has_gap) {
        progress.state = IOP_REPORTER_DOWN;
        progress.reason = feed->trouble.last.text;
    }
    progress.time = feed->told ? feed->told : progress.time;
    feed->accounting = IOP_NO_ACCOUNTING;
    tell(feed, IOP_PROGRESS, &progress);
}

void iop_feed_release(struct iop_feed *feed) {
    IOP_EACH (run, feed->open)
        free_run(*run);
    free(feed->open.item);
    iop_map_free(&feed->open_by_key);
    iop_map_free(&feed->ends);
    iop_map_free(&feed->earlier_ends);
    *feed = (struct iop_feed){ 0 };
}
