#include "tools/survey/jobs.h"

#include "runtime/database/migration.h"
#include "runtime/database/schema.h"
#include "schemas/records/metadata.h"
#include "tools/survey/profiles.h"

const char *const iop_survey_sides[2] = { "client", "server" };

struct statement {
    const struct iop_database *db;
    const char *table;
    struct iop_buffer sql;
    IOP_VECTOR(struct iop_value) values;
};

/* Its profiles are those on the side that was asked for, the counters' first. */
struct run {
    struct iop_surveyed_job job;
    struct iop_surveyed_profiles profiles;
    struct run *next; /* among traces, another of this id */
    bool is_joined;   /* a trace's profiles have gone to another run */
};

struct scan {
    struct iop_survey *survey;
    const struct iop_survey_takers *take;
    /* The runs of one id that may get more profiles: one for each cluster that has it. */
    IOP_VECTOR(struct run) open;
    IOP_VECTOR(struct run *) traces;
    struct iop_map traces_by_id;
};

static void add(struct statement *statement, const char *sql, struct iop_value value) {
    iop_buffer_puts(&statement->sql, sql);
    *IOP_PUSH(statement->values) = value;
}

static bool has(const struct statement *statement, const char *column) {
    return !statement->db->outdated || iop_schema_has(statement->db, statement->table, column);
}

static void choose(struct statement *statement, const struct iop_survey *survey) {
    const struct iop_query *query = &survey->query;
    const char *const columns[] = { "user", "account", "name" };
    const char *const wanted[] = { query->user, query->account, query->name };
    add(statement, " WHERE start >= ?",
        iop_time_value(survey->before == IOP_NO_TIME ? query->since : survey->before));
    add(statement, " AND start < ?", iop_time_value(query->until));
    if (query->cluster)
        add(statement, " AND (cluster = ?) IS NOT FALSE", iop_text_value(query->cluster));
    for (size_t i = 0; i < IOP_COUNT_OF(columns); i++) {
        if (wanted[i] && has(statement, columns[i])) {
            iop_buffer_printf(&statement->sql, " AND \"%s\"", columns[i]);
            add(statement, " = ?", iop_text_value(wanted[i]));
        } else if (wanted[i]) {
            iop_buffer_puts(&statement->sql, " AND FALSE");
        }
    }
}

static void start(struct statement *statement, struct iop_rows *rows) {
    iop_database_select(statement->db, iop_buffer_text(&statement->sql),
                        (struct iop_values){ statement->values.item, statement->values.count },
                        rows);
    iop_buffer_free(&statement->sql);
    free(statement->values.item);
}

/* SQLite cannot tell how much of the table a period is, and would read the wide rows. */
static const char *index_hint(const struct iop_database *db) {
    return iop_schema_has(db, IOP_SURVEY_INDEX, IOP_NEWEST_SURVEY_COLUMN)
               ? " INDEXED BY " IOP_SURVEY_INDEX
               : "";
}

static void list_columns(struct statement *statement) {
    char *names = iop_strdup(IOP_SURVEY_COLUMNS), *rest = NULL;
    for (char *name = strtok_r(names, ", \"", &rest); name; name = strtok_r(NULL, ", \"", &rest))
        iop_buffer_printf(&statement->sql, "%s%s\"%s\"", name == names ? "SELECT " : ", ",
                          has(statement, name) ? "" : "NULL AS ", name);
    free(names);
}

static void select_profiles(const struct iop_survey *survey, const struct iop_database *db,
                            bool of_traces, struct iop_rows *rows) {
    struct statement statement = { .db = db, .table = "profiles" };
    list_columns(&statement);
    iop_buffer_printf(&statement.sql, " FROM profiles%s", index_hint(db));
    choose(&statement, survey);
    iop_buffer_printf(&statement.sql, " AND (cluster IN ('trace-posix', 'trace-mpiio')) IS %sTRUE",
                      of_traces ? "" : "NOT ");
    if (survey->query.fs)
        add(&statement, " AND fs = ?", iop_text_value(survey->query.fs));
    if (survey->query.min_duration > 0)
        add(&statement, " AND seconds >= ?", iop_time_value(survey->query.min_duration));
    iop_buffer_puts(&statement.sql, " ORDER BY job, start, fs, side");
    start(&statement, rows);
}

static int count_quiet_jobs(struct iop_survey *survey, const struct iop_database *db,
                            struct iop_error *err) {
    const struct iop_query *query = &survey->query;
    struct statement statement = { .db = db, .table = "jobs" };
    struct iop_rows rows;
    add(&statement, "SELECT start < ?, coalesce(samples, 0) > 0, count(*) FROM jobs AS j",
        iop_time_value(query->since));
    choose(&statement, survey);
    if (query->min_duration > 0) {
        add(&statement, " AND coalesce(\"end\", ?) - start", iop_time_value(query->until));
        add(&statement, " >= ?", iop_time_value(query->min_duration));
    }
    iop_buffer_printf(&statement.sql,
                      " AND NOT EXISTS (SELECT 1 FROM profiles AS p%s WHERE p.job = j.job"
                      " AND (p.cluster = j.cluster) IS NOT FALSE AND (p.start = j.start"
                      " OR p.start + 1 <= coalesce(j.\"end\", 1e11)"
                      " AND j.start + 1 <= p.start + p.seconds)",
                      index_hint(db));
    if (query->fs)
        add(&statement, " AND p.fs = ?", iop_text_value(query->fs));
    iop_buffer_puts(&statement.sql, ") GROUP BY 1, 2");
    start(&statement, &rows);
    while (iop_rows_next(&rows)) {
        uint64_t *counts = rows.cell[1].count ? survey->idle : survey->unobserved;
        counts[rows.cell[0].count ? IOP_BEFORE : IOP_PRESENT] = rows.cell[2].count;
    }
    return iop_rows_close(&rows, err);
}

static int settle_periods(struct iop_survey *survey, const struct iop_database *db,
                          struct iop_error *err) {
    struct iop_query *query = &survey->query;
    struct iop_rows rows;
    double first = NAN, last = NAN;
    iop_database_select(db,
                        "SELECT min(start) FROM jobs UNION ALL SELECT max(start) FROM jobs"
                        " UNION ALL SELECT min(start) FROM profiles"
                        " UNION ALL SELECT max(start) FROM profiles",
                        IOP_NO_VALUES, &rows);
    while (iop_rows_next(&rows)) {
        first = fmin(first, iop_cell_real(rows.cell[0]));
        last = fmax(last, iop_cell_real(rows.cell[0]));
    }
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
    return iop_rows_close(&rows, err);
}

static void begin_run(const struct scan *scan, struct run *run, const struct iop_value *cell) {
    struct iop_surveyed_job *job = &run->job;
    job->job = iop_strdup(cell[JOB].text);
    job->start = job->end = iop_cell_real(cell[START]);
    job->epoch = job->start < iop_seconds(scan->survey->query.since) ? IOP_BEFORE : IOP_PRESENT;
}

static void add_profile(const struct scan *scan, struct run *run, const struct iop_value *cell) {
    struct iop_surveyed_job *job = &run->job;
    const char *side = scan->survey->query.side;
    iop_update_text(&job->cluster, iop_text_of_cell(cell[CLUSTER]));
    iop_update_text(&job->user, iop_text_of_cell(cell[USER]));
    iop_update_text(&job->account, iop_text_of_cell(cell[ACCOUNT]));
    iop_update_text(&job->name, iop_text_of_cell(cell[NAME]));
    job->end = fmax(job->end, iop_cell_real(cell[START]) + iop_cell_real(cell[SECONDS]));
    if (!side || iop_side_of(side) == iop_side_of(iop_text_of_cell(cell[SIDE])))
        iop_surveyed_profile_read(IOP_PUSH(run->profiles), cell);
}

/* A trace that was replayed beside counters has ".trace" after its job's id. */
static size_t length_of_id(const char *id) {
    const char *dot = strrchr(id, '.');
    return dot && strcmp(dot, ".trace") == 0 ? (size_t)(dot - id) : strlen(id);
}

static struct run *traces_of(const struct scan *scan, const char *id) {
    return scan->traces.count ? iop_map_get(&scan->traces_by_id, id, length_of_id(id)) : NULL;
}

/* The two layers of a trace are one run. */
static struct run *traced_run_of(struct scan *scan, const struct iop_value *cell) {
    double start = iop_cell_real(cell[START]), end = start + iop_cell_real(cell[SECONDS]);
    struct run *first = traces_of(scan, cell[JOB].text), *run = first;
    while (run && !(start <= run->job.end && run->job.start <= end))
        run = run->next;
    if (run)
        return run;
    run = *IOP_PUSH(scan->traces) = iop_alloc(sizeof *run);
    run->next = first;
    begin_run(scan, run, cell);
    iop_map_put(&scan->traces_by_id, cell[JOB].text, length_of_id(cell[JOB].text), run);
    return run;
}

static void join_traces(const struct scan *scan, struct run *run) {
    for (struct run *trace = traces_of(scan, run->job.job); trace; trace = trace->next) {
        if (trace->is_joined || trace->job.start > run->job.end || run->job.start > trace->job.end)
            continue;
        IOP_EACH (profile, trace->profiles)
            *IOP_PUSH(run->profiles) = *profile;
        trace->profiles.count = 0;
        trace->is_joined = true;
    }
}

static void close_run(const struct scan *scan, struct run *run) {
    const struct iop_surveyed_job *job = &run->job;
    if (!run->is_joined)
        iop_survey_add_up(scan->survey, scan->take, job, &run->profiles);
    const char *const texts[] = { job->cluster, job->job, job->user, job->account, job->name };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        free((char *)texts[i]);
    IOP_EACH (profile, run->profiles)
        free(profile->fs);
    free(run->profiles.item);
}

/* A requeued job's next start is rounded down, so runs may share less than a second. */
static bool may_go_on(const struct iop_surveyed_job *job, const char *id, double start) {
    return id && strcmp(job->job, id) == 0 && (start == job->start || start + 1 <= job->end);
}

/* Hands on the runs that a profile of this id and start, or any after it, cannot belong to. */
static void close_runs(struct scan *scan, const char *id, double start) {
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

static struct run *run_of(struct scan *scan, const struct iop_value *cell) {
    const char *cluster = iop_text_of_cell(cell[CLUSTER]);
    close_runs(scan, cell[JOB].text, iop_cell_real(cell[START]));
    IOP_EACH (run, scan->open)
        if (!cluster || !run->job.cluster || strcmp(cluster, run->job.cluster) == 0)
            return run;
    struct run *run = IOP_PUSH(scan->open);
    begin_run(scan, run, cell);
    return run;
}

static int read_profiles(struct scan *scan, const struct iop_database *db, bool of_traces,
                         struct iop_error *err) {
    struct iop_rows rows;
    select_profiles(scan->survey, db, of_traces, &rows);
    while (iop_rows_next(&rows))
        if (rows.cell[JOB].kind == IOP_TEXT)
            add_profile(scan, (of_traces ? traced_run_of : run_of)(scan, rows.cell), rows.cell);
    return iop_rows_close(&rows, err);
}

/* Traces are few. They are read first, since their ids do not sort beside their jobs'. */
int iop_survey_read(struct iop_survey *survey, const struct iop_database *db,
                    const struct iop_survey_takers *take, struct iop_error *err) {
    struct scan scan = { .survey = survey, .take = take };
    if (settle_periods(survey, db, err) != 0)
        return -1;
    if (survey->first_stored == IOP_NO_TIME)
        return 0;
    int rc = read_profiles(&scan, db, true, err);
    rc = rc ? rc : read_profiles(&scan, db, false, err);
    close_runs(&scan, NULL, 0);
    IOP_EACH (trace, scan.traces) {
        close_run(&scan, *trace);
        free(*trace);
    }
    free(scan.open.item);
    free((void *)scan.traces.item);
    iop_map_free(&scan.traces_by_id);
    return rc ? rc : count_quiet_jobs(survey, db, err);
}
