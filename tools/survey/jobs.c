#include "tools/survey/jobs.h"

#include "schemas/records/metadata.h"
#include "tools/survey/shares.h"

const char *const iop_survey_sides[2] = { "client", "server" };

/* Its profiles are those on the side that was asked for, the counters' first. */
struct surveyed_run {
    struct iop_surveyed_job job;
    struct iop_surveyed_profiles profiles;
    struct surveyed_run *next; /* among traces, another of this id */
    bool is_joined;            /* a trace's profiles have gone to another run */
};

struct survey_scan {
    struct iop_survey *survey;
    const struct iop_survey_takers *take;
    const struct iop_database *db;
    struct iop_query query; /* of both periods */
    void (*take_run)(struct survey_scan *scan, struct surveyed_run *run);
    struct iop_survey_shares *shares; /* NULL until a job needs them */
    struct iop_error *err;
    int rc;
    /* The runs of one id that may get more profiles: one for each cluster that has it. */
    IOP_VECTOR(struct surveyed_run) open;
    IOP_VECTOR(struct surveyed_run *) traces;
    struct iop_map traces_by_id;
};

static int settle_periods(struct iop_survey *survey, const struct iop_database *db,
                          struct iop_error *err) {
    struct iop_query *query = &survey->query;
    double first = NAN, last = NAN;
    int rc = iop_survey_query_starts(db, &first, &last, err);
    survey->before = survey->first_stored = IOP_NO_TIME;
    if (fabs(first) < 1e12 && fabs(last) < 1e12) {
        survey->first_stored = (iop_time)floor(first) * IOP_SECOND;
        if (query->until == IOP_NO_TIME)
            query->until = IOP_MAX(((iop_time)floor(last) + 1) * IOP_SECOND, query->since);
        if (query->since == IOP_NO_TIME)
            query->since = IOP_MIN(survey->first_stored, query->until);
        else
            survey->before = query->since - (query->until - query->since);
    }
    return rc;
}

static void begin_run(const struct survey_scan *scan, struct surveyed_run *run,
                      const struct iop_survey_row *row) {
    struct iop_surveyed_job *job = &run->job;
    job->job = iop_strdup(row->job);
    job->start = job->end = row->start;
    job->epoch = job->start < iop_seconds(scan->survey->query.since) ? IOP_BEFORE : IOP_PRESENT;
}

static void add_profile(const struct survey_scan *scan, struct surveyed_run *run,
                        const struct iop_survey_row *row) {
    struct iop_surveyed_job *job = &run->job;
    const char *side = scan->survey->query.side;
    iop_update_text(&job->cluster, row->cluster);
    iop_update_text(&job->user, row->user);
    iop_update_text(&job->account, row->account);
    iop_update_text(&job->name, row->name);
    job->end = fmax(job->end, row->start + row->figures.seconds);
    if (!side || iop_side_of(side) == iop_side_of(row->side))
        iop_surveyed_profile_read(IOP_PUSH(run->profiles), row);
}

/* A trace that was replayed beside counters has ".trace" after its job's id. */
static size_t length_of_id(const char *id) {
    const char *dot = strrchr(id, '.');
    return dot && strcmp(dot, ".trace") == 0 ? (size_t)(dot - id) : strlen(id);
}

static struct surveyed_run *traces_of(const struct survey_scan *scan, const char *id) {
    return scan->traces.count ? iop_map_get(&scan->traces_by_id, id, length_of_id(id)) : NULL;
}

/* The two layers of a trace are one run. */
static struct surveyed_run *traced_run_of(struct survey_scan *scan,
                                          const struct iop_survey_row *row) {
    double start = row->start, end = start + row->figures.seconds;
    struct surveyed_run *first = traces_of(scan, row->job), *run = first;
    while (run && !(start <= run->job.end && run->job.start <= end))
        run = run->next;
    if (run)
        return run;
    run = *IOP_PUSH(scan->traces) = iop_alloc(sizeof *run);
    run->next = first;
    begin_run(scan, run, row);
    iop_map_put(&scan->traces_by_id, row->job, length_of_id(row->job), run);
    return run;
}

static void join_traces(const struct survey_scan *scan, struct surveyed_run *run) {
    for (struct surveyed_run *trace = traces_of(scan, run->job.job); trace; trace = trace->next) {
        if (trace->is_joined || trace->job.start > run->job.end || run->job.start > trace->job.end)
            continue;
        IOP_EACH (profile, trace->profiles)
            *IOP_PUSH(run->profiles) = *profile;
        trace->profiles.count = 0;
        trace->is_joined = true;
    }
}

static void close_run(struct survey_scan *scan, struct surveyed_run *run) {
    const struct iop_surveyed_job *job = &run->job;
    iop_surveyed_profiles_choose(&run->profiles);
    if (!run->is_joined)
        scan->take_run(scan, run);
    const char *const texts[] = { job->cluster, job->job, job->user, job->account, job->name };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        free((char *)texts[i]);
    iop_surveyed_profiles_free(&run->profiles);
}

/* A requeued job's next start is rounded down, so runs may share less than a second. */
static bool may_go_on(const struct iop_surveyed_job *job, const char *id, double start) {
    return id && strcmp(job->job, id) == 0 && (start == job->start || start + 1 <= job->end);
}

/* Hands on the runs that a profile of this id and start, or any after it, cannot belong to. */
static void close_runs(struct survey_scan *scan, const char *id, double start) {
    size_t kept = 0;
    IOP_EACH (run, scan->open) {
        if (may_go_on(&run->job, id, start)) {
            scan->open.item[kept++] = *run;
        } else {
            join_traces(scan, run);
            close_run(scan, run);
        }
    }
    scan->open.count = kept;
}

static struct surveyed_run *run_of(struct survey_scan *scan, const struct iop_survey_row *row) {
    const char *cluster = row->cluster;
    close_runs(scan, row->job, row->start);
    IOP_EACH (run, scan->open)
        if (!cluster || !run->job.cluster || strcmp(cluster, run->job.cluster) == 0)
            return run;
    struct surveyed_run *run = IOP_PUSH(scan->open);
    begin_run(scan, run, row);
    return run;
}

static void take_traced(void *scan, const struct iop_survey_row *row) {
    add_profile(scan, traced_run_of(scan, row), row);
}

static void take_counted(void *scan, const struct iop_survey_row *row) {
    add_profile(scan, run_of(scan, row), row);
}

/* Traces and Darshan's profiles are read first, since they are runs of their own, and a trace's id
 * does not sort beside its job's. */
static int scan_runs(struct survey_scan *scan) {
    int rc = iop_survey_query_profiles(scan->db, &scan->query, true, take_traced, scan, scan->err);
    rc = rc ? rc
            : iop_survey_query_profiles(scan->db, &scan->query, false, take_counted, scan,
                                        scan->err);
    close_runs(scan, NULL, 0);
    IOP_EACH (trace, scan->traces) {
        close_run(scan, *trace);
        free(*trace);
    }
    free(scan->open.item);
    free((void *)scan->traces.item);
    iop_map_free(&scan->traces_by_id);
    return rc ? rc : scan->rc;
}

static void add_shares(struct survey_scan *scan, struct surveyed_run *run) {
    iop_survey_shares_add(scan->shares, &run->job, &run->profiles);
}

/* A job's neighbours may be anybody's, so this second scan leaves no job of the periods out. */
static int read_shares(struct survey_scan *scan) {
    struct survey_scan all = {
        .survey = scan->survey,
        .db = scan->db,
        .query = { .fs = scan->query.fs, .since = scan->query.since, .until = scan->query.until },
        .take_run = add_shares,
        .shares = iop_survey_shares_create(),
        .err = scan->err,
    };
    bool has_other_views = false;
    scan->shares = all.shares;
    int rc = iop_survey_query_other_views(all.db, &all.query, &has_other_views, all.err);
    rc = rc || !has_other_views ? rc : scan_runs(&all);
    return rc ? rc : iop_survey_shares_settle(all.shares, all.db, &all.query, all.err);
}

static void add_to_survey(struct survey_scan *scan, struct surveyed_run *run) {
    if (iop_survey_counts_a_share(&run->profiles)) {
        if (!scan->shares)
            scan->rc = read_shares(scan);
        iop_survey_shares_correct(scan->shares, &run->job, &run->profiles);
    }
    iop_survey_add_up(scan->survey, scan->take, &run->job, &run->profiles);
}

int iop_survey_read(struct iop_survey *survey, const struct iop_database *db,
                    const struct iop_survey_takers *take, struct iop_error *err) {
    if (settle_periods(survey, db, err) != 0)
        return -1;
    if (survey->first_stored == IOP_NO_TIME)
        return 0;
    struct survey_scan scan = { survey, take, db, survey->query, add_to_survey, .err = err };
    scan.query.since = survey->before == IOP_NO_TIME ? scan.query.since : survey->before;
    int rc = scan_runs(&scan);
    iop_survey_shares_destroy(scan.shares);
    return rc ? rc
              : iop_survey_query_quiet_jobs(db, &scan.query, survey->query.since, survey->idle,
                                            survey->unobserved, err);
}
