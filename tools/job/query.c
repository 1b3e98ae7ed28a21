#include "tools/job/query.h"

#include "runtime/base/names.h"
#include "runtime/base/units.h"
#include "runtime/database/load_query.h"
#include "runtime/output/best_view.h"
#include "schemas/records/metadata.h"
#include "tools/job/involvement.h"

#include <math.h>

enum { EARLIER_RUNS = 8, CANDIDATES = 24, NEIGHBOURS_BY_BYTES = 8, NEIGHBOURS_BY_META = 3 };

const char *const iop_timed_names[] = { "read", "write", "open", "close", "other metadata" };

double iop_volume_of(const uint64_t bytes[IOP_DIRECTIONS]) {
    return fmax(0, iop_count_as_real(bytes[IOP_READ])) +
           fmax(0, iop_count_as_real(bytes[IOP_WRITE]));
}

enum iop_series iop_metadata_series(const struct iop_timeline *timeline) {
    return timeline->series[IOP_SERIES_METADATA].items ? IOP_SERIES_METADATA : IOP_SERIES_META_OPS;
}

double iop_node_metadata(const struct iop_node_totals *node) {
    if (node->metadata != IOP_NO_COUNT)
        return (double)node->metadata;
    return iop_metadata_of_sums(iop_count_as_real(node->opens), iop_count_as_real(node->closes),
                                iop_count_as_real(node->meta_ops), NAN, IOP_CLIENT);
}

static int compare_nodes(const void *a, const void *b) {
    const struct iop_node_totals *x = a, *y = b;
    int order = IOP_COMPARE(iop_volume_of(y->bytes), iop_volume_of(x->bytes));
    return order ? order : iop_compare_text(x->node, y->node);
}

struct iop_node_totals *iop_busiest_nodes(const struct iop_profile *profile) {
    size_t count = profile->by_node.count;
    struct iop_node_totals *nodes = iop_alloc((count + 1) * sizeof *nodes);
    if (count > 0)
        qsort(memcpy(nodes, profile->by_node.items, count * sizeof *nodes), count, sizeof *nodes,
              compare_nodes);
    return nodes;
}

struct iop_query iop_query_of_run(const struct iop_run_facts *run) {
    return (struct iop_query){
        .job = run->job,
        .cluster = run->cluster,
        .user = iop_compare_text(run->cluster, IOP_DARSHAN) == 0 ? run->user : NULL,
        .since = run->start - (run->end == run->start),
        .until = run->end == IOP_NO_TIME ? IOP_NO_TIME : IOP_MAX(run->end, run->start + 1),
        .detail = true,
    };
}

static unsigned order_named(const char *name) {
    unsigned order = 0;
    while (strcmp(iop_query_orders[order], name) != 0)
        order++;
    return order;
}

static iop_time end_of(const struct iop_profile *profile) {
    return profile->run.start + (iop_time)(fmin(fmax(profile->seconds, 0), 1e10) * 1e6);
}

bool iop_has_latency(const struct iop_fs_view *fs_view) {
    for (size_t kind = 0; kind < IOP_TIMED_KINDS; kind++)
        if (isfinite(fs_view->latency[kind]))
            return true;
    return false;
}

static int read_usual_latency(struct iop_fs_view *fs_view, const struct iop_database *db,
                              struct iop_error *err) {
    const struct iop_profile *profile = fs_view->profile;
    if (!iop_has_latency(fs_view))
        return 0;
    return iop_load_median_latency(db, profile, profile->run.start - IOP_DAY, end_of(profile),
                                   fs_view->usual_latency, err);
}

static int read_earlier_runs(struct iop_fs_view *fs_view, const struct iop_database *db,
                             struct iop_error *err) {
    const struct iop_profile *profile = fs_view->profile;
    const struct iop_query query = { .user = profile->run.user,
                                     .name = profile->run.name,
                                     .fs = profile->fs,
                                     .side = profile->side,
                                     .since = IOP_NO_TIME,
                                     .until = profile->run.start,
                                     .limit = EARLIER_RUNS };
    return query.user && query.name
               ? iop_record_list_read(&fs_view->earlier, db, IOP_PROFILE, &query, err)
               : 0;
}

/* What one of a timeline's rates adds up to between two times; NAN if none of it is known. */
static double amount_between(const struct iop_timeline *timeline, enum iop_series series,
                             iop_time from, iop_time to) {
    const double *rate = timeline->series[series].items;
    double amount = NAN;
    for (size_t i = 0; i < timeline->series[series].count; i++) {
        double begin = (double)i * timeline->bin_seconds;
        double overlap = fmin(begin + timeline->bin_seconds, iop_seconds(to - timeline->start)) -
                         fmax(begin, iop_seconds(from - timeline->start));
        if (overlap > 0 && isfinite(rate[i]))
            amount = fmax(amount, 0) + rate[i] * overlap;
    }
    return amount;
}

static void take_neighbour(void *context, const struct iop_record *record) {
    struct iop_fs_view *fs_view = context;
    const struct iop_profile *own = fs_view->profile, *other = record->profile;
    const struct iop_run_facts *run = &other->run;
    const char *id = run->alias ? run->alias : run->job;
    iop_time from = IOP_MAX(own->run.start, run->start), to = IOP_MIN(end_of(own), end_of(other));
    fs_view->neighbours_lag |= !other->final && end_of(own) - to > 2 * IOP_MINUTE;
    if (to <= from || (strcmp(run->job, own->run.job) == 0 && run->start == own->run.start))
        return;
    IOP_EACH (known, fs_view->neighbours)
        if (strcmp(known->job, id) == 0 && known->start == run->start)
            return;
    *IOP_PUSH(fs_view->neighbours) = (struct iop_neighbour){
        iop_strdup(id),
        iop_strdup(run->user),
        iop_strdup(run->name),
        run->start,
        iop_seconds(to - from),
        { amount_between(&other->timeline, IOP_SERIES_READ_BYTES, from, to),
          amount_between(&other->timeline, IOP_SERIES_WRITE_BYTES, from, to) },
        amount_between(&other->timeline, iop_metadata_series(&other->timeline), from, to),
        other->shared_nodes,
    };
}

static int compare_by_bytes(const void *a, const void *b) {
    const struct iop_neighbour *x = a, *y = b;
    int order = IOP_COMPARE(fmax(y->bytes[IOP_READ], 0) + fmax(y->bytes[IOP_WRITE], 0),
                            fmax(x->bytes[IOP_READ], 0) + fmax(x->bytes[IOP_WRITE], 0));
    return order ? order : strcmp(x->job, y->job);
}

static int compare_by_meta(const void *a, const void *b) {
    const struct iop_neighbour *x = a, *y = b;
    int order = IOP_COMPARE(fmax(y->metadata, 0), fmax(x->metadata, 0));
    return order ? order : compare_by_bytes(a, b);
}

static void drop_neighbours(struct iop_fs_view *fs_view, size_t kept) {
    while (fs_view->neighbours.count > kept) {
        const struct iop_neighbour *last = &fs_view->neighbours.item[--fs_view->neighbours.count];
        free((char *)last->job);
        free((char *)last->user);
        free((char *)last->name);
    }
}

/* A job that did much meanwhile did at least as much in all, so the highest totals are tried. */
static int read_neighbours(struct iop_fs_view *fs_view, const struct iop_database *db,
                           struct iop_error *err) {
    static const char *const orders[] = { "bytes", "meta" };
    const struct iop_profile *profile = fs_view->profile;
    struct iop_query query = { .fs = profile->fs,
                               .side = profile->side,
                               .since = profile->run.start,
                               .until = end_of(profile),
                               .detail = true,
                               .limit = CANDIDATES };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < IOP_COUNT_OF(orders); i++) {
        query.order = order_named(orders[i]);
        rc = iop_database_query(db, IOP_PROFILE, &query,
                                &(struct iop_output){ take_neighbour, fs_view }, &(uint64_t){ 0 },
                                err);
    }
    IOP_SORT(fs_view->neighbours, compare_by_bytes);
    if (fs_view->neighbours.count > NEIGHBOURS_BY_BYTES)
        qsort(fs_view->neighbours.item + NEIGHBOURS_BY_BYTES,
              fs_view->neighbours.count - NEIGHBOURS_BY_BYTES, sizeof *fs_view->neighbours.item,
              compare_by_meta);
    drop_neighbours(fs_view, NEIGHBOURS_BY_BYTES + NEIGHBOURS_BY_META);
    return rc;
}

static void add_fs_view(struct iop_job_data *job_data, const struct iop_profile *profile,
                        const struct iop_view *view) {
    *IOP_PUSH(job_data->fs_views) =
        (struct iop_fs_view){ profile,
                              { profile->latency.read, profile->latency.write,
                                profile->latency.by_operation[IOP_OPENS],
                                profile->latency.by_operation[IOP_CLOSES], profile->latency.meta },
                              { NAN, NAN, NAN, NAN, NAN },
                              .fs = view->place ? view->place : view->fs,
                              .repeats = view->best != view,
                              .is_left_out = !view->best };
}

/* The views of one I/O stay together, the best first. */
static void arrange_fs_views(struct iop_job_data *job_data) {
    size_t count = job_data->profiles.count;
    struct iop_view *views = iop_alloc(count * sizeof *views);
    bool *is_told = iop_alloc(count * sizeof *is_told);
    for (size_t i = 0; i < count; i++)
        views[i] = iop_view_of(job_data->profiles.item[i].profile);
    iop_choose_views(views, count);
    for (size_t i = 0; i < count; i++) {
        const struct iop_view *best = views[i].best;
        if (!best || is_told[best - views])
            continue;
        is_told[best - views] = true;
        add_fs_view(job_data, job_data->profiles.item[best - views].profile, best);
        for (size_t k = 0; k < count; k++)
            if (views[k].best == best && &views[k] != best)
                add_fs_view(job_data, job_data->profiles.item[k].profile, &views[k]);
    }
    for (size_t i = 0; i < count; i++)
        if (!views[i].best && views[i].kind == IOP_VIEW_DARSHAN)
            add_fs_view(job_data, job_data->profiles.item[i].profile, &views[i]);
    free(is_told);
    free(views);
}

static bool is_number(const char *user) {
    return !user[strspn(user, "0123456789")];
}

/* Darshan and Lustre know users only by number, which cannot be compared with a name. */
static bool is_another_user(const struct iop_job_data *job_data, const char *user) {
    const char *own = job_data->run->run.user;
    return user && (!own || (strcmp(user, own) != 0 && is_number(user) == is_number(own)));
}

/* A record without a cluster is found with the runs of every cluster that has its id. */
static void drop_other_users(const struct iop_job_data *job_data, struct iop_record_list *records) {
    size_t count = 0;
    IOP_EACH (record, *records)
        if (!is_another_user(job_data, record->type == IOP_ALERT ? record->alert->user
                                                                 : record->profile->run.user))
            records->item[count++] = *record;
    records->count = count;
}

static bool is_darshans(const struct iop_record *record) {
    return iop_view_of(record->profile).kind == IOP_VIEW_DARSHAN;
}

static bool is_traced(const struct iop_record *record) {
    return iop_view_is_trace(iop_view_of(record->profile).kind) && !is_darshans(record);
}

/* A Darshan log or a trace has paths, and any job id that its user chose. So it must be known to be
 * the owner's, which a uid without a login is not. A trace may name no user at all. */
static void drop_doubtful_profiles(struct iop_job_data *job_data) {
    const struct iop_run_facts *run = &job_data->run->run;
    bool may_match = run->user || iop_compare_text(run->cluster, IOP_DARSHAN) == 0;
    size_t count = 0;
    IOP_EACH (record, job_data->profiles) {
        const char *user = record->profile->run.user;
        bool is_own = iop_compare_text(user, run->user) == 0;
        if (is_darshans(record) ? may_match && is_own : !is_traced(record) || is_own || !user)
            job_data->profiles.item[count++] = *record;
    }
    job_data->profiles.count = count;
}

/* Those that only list the job are among its involvements. */
static void drop_alerts_of_many(struct iop_job_data *job_data) {
    size_t count = 0;
    IOP_EACH (record, job_data->alerts)
        if (iop_compare_text(record->alert->job, job_data->run->run.job) == 0)
            job_data->alerts.item[count++] = *record;
    job_data->alerts.count = count;
}

/* A trace has paths, but neither user nor cluster. So it is known to be the owner's only if nobody
 * else had a run of its id at the time. Its own run is not stored beside a job without a cluster,
 * and then only its profiles have its uid. */
static int drop_doubtful_traces(struct iop_job_data *job_data, const struct iop_database *db,
                                struct iop_query query, struct iop_error *err) {
    struct iop_record_list found = { 0 };
    char *traced = iop_format("%s.trace", query.job);
    const char *const ids[] = { query.job, traced };
    int rc = 0;
    query.detail = false;
    for (size_t i = 0; rc == 0 && i < IOP_COUNT_OF(ids); i++) {
        query.job = ids[i];
        rc = iop_record_list_read(&found, db, IOP_RUN, &query, err);
        rc = rc ? rc : iop_record_list_read(&found, db, IOP_PROFILE, &query, err);
    }
    IOP_EACH (record, found) {
        const char *user = record->type == IOP_RUN ? record->run->run.user
                           : is_traced(record)     ? record->profile->run.user
                                                   : NULL;
        if (user && iop_compare_text(user, job_data->run->run.user) != 0)
            job_data->traces.count = 0;
    }
    iop_record_list_free(&found);
    free(traced);
    return rc;
}

/* Beside counters, a traced run has ".trace" after its id. The trace belongs to both. */
static int read_traces(struct iop_job_data *job_data, const struct iop_database *db,
                       struct iop_error *err) {
    const struct iop_run_facts *run = &job_data->run->run;
    const char *dot = strrchr(run->job, '.');
    char *job = iop_format(
        "%.*s", dot && strcmp(dot, ".trace") == 0 ? (int)(dot - run->job) : (int)strlen(run->job),
        run->job);
    const struct iop_query query = { .job = job,
                                     .since = run->start - IOP_SECOND,
                                     .until = run->end == IOP_NO_TIME ? IOP_NO_TIME
                                                                      : run->end + IOP_SECOND,
                                     .detail = true };
    int rc = iop_record_list_read(&job_data->traces, db, IOP_TRACE, &query, err);
    if (rc == 0 && job_data->traces.count > 0 && job_data->for_owner)
        rc = drop_doubtful_traces(job_data, db, query, err);
    if (rc == 0 && job_data->traces.count > 0)
        rc = iop_record_list_read(&job_data->traces, db, IOP_LAYOUT, &query, err);
    free(job);
    return rc;
}

/* A trace's profiles are of a run of their own: in a cluster of traces, and with ".trace" after the
 * id if it was replayed beside counters. */
static int read_traced_profiles(struct iop_job_data *job_data, const struct iop_database *db,
                                const char *cluster, struct iop_error *err) {
    struct iop_query query = iop_query_of_run(&job_data->run->run);
    char *marked = iop_format("%s.trace", query.job);
    const char *const ids[] = { query.job, marked };
    struct iop_record_list found = { 0 };
    int rc = 0;
    query.cluster = cluster;
    for (size_t i = 0; rc == 0 && i < IOP_COUNT_OF(ids); i++) {
        query.job = ids[i];
        rc = iop_record_list_read(&found, db, IOP_PROFILE, &query, err);
    }
    IOP_EACH (record, found)
        if (is_traced(record))
            iop_record_list_add(&job_data->profiles, record);
    iop_record_list_free(&found);
    free(marked);
    return rc;
}

static bool lacks_traced_profiles(const struct iop_job_data *job_data) {
    IOP_EACH (record, job_data->profiles)
        if (is_traced(record))
            return false;
    /* Without counters, the trace's own run tells all. But an owner is not shown that run. */
    return job_data->profiles.count > 0 || job_data->for_owner;
}

/* If the data has stopped, the job may have gone on unseen for any time. */
static int check_staleness(struct iop_job_data *job_data, const struct iop_database *db,
                           struct iop_error *err) {
    if (job_data->run->run.end != IOP_NO_TIME)
        return 0;
    int rc = iop_find_stale_since(db, &job_data->stale_since, err);
    IOP_EACH (record, job_data->profiles)
        if (job_data->stale_since && !record->profile->final)
            ((struct iop_profile *)record->body)->observed = NAN;
    return rc;
}

int iop_job_data_read(struct iop_job_data *job_data, const struct iop_database *db, bool in_full,
                      struct iop_error *err) {
    struct iop_query query = iop_query_of_run(&job_data->run->run);
    query.fs = job_data->fs;
    query.order = order_named("bytes");
    query.detail = in_full;
    int rc = iop_record_list_read(&job_data->profiles, db, IOP_PROFILE, &query, err);
    /* Some rules judge a job only after its end. */
    query.until += query.until == IOP_NO_TIME ? 0 : IOP_DAY;
    query.detail = true;
    rc = rc ? rc : iop_record_list_read(&job_data->alerts, db, IOP_ALERT, &query, err);
    drop_alerts_of_many(job_data);
    rc = rc || !in_full ? rc : read_traces(job_data, db, err);
    if (rc == 0 && job_data->traces.count > 0 && !job_data->fs && lacks_traced_profiles(job_data)) {
        rc = read_traced_profiles(job_data, db, "trace-posix", err);
        if (rc == 0 && job_data->profiles.count == 0)
            rc = read_traced_profiles(job_data, db, "trace-mpiio", err);
    }
    rc = rc || !in_full ? rc : check_staleness(job_data, db, err);
    if (job_data->for_owner) {
        drop_doubtful_profiles(job_data);
        drop_other_users(job_data, &job_data->profiles);
        drop_other_users(job_data, &job_data->alerts);
    }
    arrange_fs_views(job_data);
    rc = rc || !in_full ? rc : iop_read_involvements(job_data, db, err);
    bool lacks_neighbours = false;
    for (size_t i = 0; in_full && i < job_data->fs_views.count; i++) {
        struct iop_fs_view *fs_view = &job_data->fs_views.item[i];
        rc = rc ? rc : read_usual_latency(fs_view, db, err);
        if (rc == 0 && !fs_view->repeats)
            rc = read_earlier_runs(fs_view, db, err);
        /* A trace shows no other jobs, so then the next view does. */
        bool is_trace = iop_view_is_trace(iop_view_of(fs_view->profile).kind);
        lacks_neighbours |= !fs_view->repeats;
        if (rc == 0 && lacks_neighbours && !is_trace && !job_data->for_owner && !db->viewer &&
            iop_is_shared_fs(fs_view->profile->fs))
            rc = read_neighbours(fs_view, db, err);
        lacks_neighbours &= is_trace;
    }
    return rc;
}

void iop_job_data_free(struct iop_job_data *job_data) {
    IOP_EACH (fs_view, job_data->fs_views) {
        iop_record_list_free(&fs_view->earlier);
        drop_neighbours(fs_view, 0);
        free(fs_view->neighbours.item);
    }
    free(job_data->fs_views.item);
    iop_record_list_free(&job_data->profiles);
    iop_record_list_free(&job_data->alerts);
    iop_record_list_free(&job_data->traces);
    iop_record_list_free(&job_data->involvements);
}
