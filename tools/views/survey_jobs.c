#include "tools/views/survey_jobs.h"

#include "sinks/database/migration.h"
#include "sinks/database/schema.h"

const char *const iop_survey_sides[2] = { "client", "server" };

/* The places of IOP_SURVEY_COLUMNS. */
/* clang-format off */
enum { JOB, START, FS, SIDE, CLUSTER, USER, ACCOUNT, NAME, FINAL, SECONDS, NODES, OBSERVED, SMALL,
       OPENS, CLOSES, META_OPS, READING };
enum { BYTES, OPS, BANDWIDTH_MAX, IOPS_MAX, SMALL_FRACTION, HISTOGRAM, PATTERN,
       PER_DIRECTION = PATTERN + IOP_CRITERION_OPENS - IOP_CRITERION_PERIOD };
/* clang-format on */

struct statement {
    const struct iop_database *db;
    const char *table;
    struct iop_buffer sql;
    IOP_VECTOR(struct iop_value) values;
};

struct scan {
    struct iop_survey *survey;
    const struct iop_survey_takers *take;
    /* The runs of one id that may get more profiles: one for each cluster that has it. */
    IOP_VECTOR(struct iop_surveyed_job) open;
};

static const char *text_of(struct iop_value cell) {
    return cell.kind == IOP_TEXT ? cell.text : NULL;
}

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
    return iop_schema_has(db, IOP_SURVEY_INDEX, NULL) ? " INDEXED BY " IOP_SURVEY_INDEX : "";
}

static void list_columns(struct statement *statement) {
    char *names = iop_strdup(IOP_SURVEY_COLUMNS), *rest = NULL;
    for (char *name = strtok_r(names, ", \"", &rest); name; name = strtok_r(NULL, ", \"", &rest))
        iop_buffer_printf(&statement->sql, "%s%s\"%s\"", name == names ? "SELECT " : ", ",
                          has(statement, name) ? "" : "NULL AS ", name);
    free(names);
}

static void select_profiles(const struct iop_survey *survey, const struct iop_database *db,
                            struct iop_rows *rows) {
    struct statement statement = { .db = db, .table = "profiles" };
    list_columns(&statement);
    iop_buffer_printf(&statement.sql, " FROM profiles%s", index_hint(db));
    choose(&statement, survey);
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

/* Reads [{"upto":4096,"ops":7},...] as the writer spells it. A JSON parser would take longer than
 * all the rest of the survey. */
static void add_sizes(double *sized_ops, const char *histogram) {
    for (const char *at = histogram; at && (at = strchr(at, ':'));) {
        char *end = NULL;
        uint64_t upto = strtoull(at + 1, &end, 10);
        size_t size = 0;
        at = strchr(end, ':');
        if (!at)
            return;
        while (size < IOP_SURVEY_SIZES && upto > iop_survey_sizes[size])
            size++;
        sized_ops[size] += (double)strtoull(++at, NULL, 10);
    }
}

static void add_direction(struct iop_job_side *side, size_t direction, const struct iop_value *cell,
                          struct iop_amounts *amounts) {
    double *criterion = side->criterion[direction];
    double bytes = iop_cell_real(cell[BYTES]), ops = iop_cell_real(cell[OPS]);
    amounts->of[IOP_AMOUNT_READ_BYTES + direction] = bytes;
    amounts->of[IOP_AMOUNT_READ_OPS + direction] = ops;
    amounts->of[IOP_AMOUNT_SMALL_READS + direction] =
        ops == 0 ? 0 : round(ops * iop_cell_real(cell[SMALL_FRACTION]));
    if (!isnan(ops))
        side->counted_bytes[direction] = iop_add_known(side->counted_bytes[direction], bytes);
    criterion[IOP_CRITERION_BANDWIDTH_MAX] =
        fmax(criterion[IOP_CRITERION_BANDWIDTH_MAX], iop_cell_real(cell[BANDWIDTH_MAX]));
    criterion[IOP_CRITERION_IOPS_MAX] =
        fmax(criterion[IOP_CRITERION_IOPS_MAX], iop_cell_real(cell[IOPS_MAX]));
    add_sizes(side->sized_ops[direction], text_of(cell[HISTOGRAM]));
    if (!(bytes > side->leading_bytes[direction]))
        return;
    side->leading_bytes[direction] = bytes;
    for (size_t i = 0; i < PER_DIRECTION - PATTERN; i++)
        criterion[IOP_CRITERION_PERIOD + i] = iop_cell_real(cell[PATTERN + i]);
}

static void begin_side(struct iop_job_side *side) {
    *side = (struct iop_job_side){ .seen = true,
                                   .counted_bytes = { NAN, NAN },
                                   .leading_bytes = { -1, -1 } };
    iop_amounts_clear(&side->amounts);
    for (size_t i = 0; i < IOP_CRITERIA; i++)
        side->criterion[IOP_READ][i] = side->criterion[IOP_WRITE][i] = NAN;
}

static void add_profile(struct scan *scan, struct iop_surveyed_job *job,
                        const struct iop_value *cell) {
    size_t which = iop_compare_text(text_of(cell[SIDE]), iop_survey_sides[1]) == 0;
    struct iop_job_side *side = &job->side[which];
    double *whole = side->criterion[IOP_READ], seconds = iop_cell_real(cell[SECONDS]);
    struct iop_amounts amounts = { { [IOP_AMOUNT_JOBS] = 1,
                                     [IOP_AMOUNT_OPENS] = iop_cell_real(cell[OPENS]),
                                     [IOP_AMOUNT_CLOSES] = iop_cell_real(cell[CLOSES]),
                                     [IOP_AMOUNT_META_OPS] = iop_cell_real(cell[META_OPS]) } };
    if (!side->seen)
        begin_side(side);
    iop_update_text(&job->cluster, text_of(cell[CLUSTER]));
    iop_update_text(&job->user, text_of(cell[USER]));
    iop_update_text(&job->account, text_of(cell[ACCOUNT]));
    iop_update_text(&job->name, text_of(cell[NAME]));
    job->end = fmax(job->end, iop_cell_real(cell[START]) + seconds);
    side->running |= iop_cell_real(cell[FINAL]) == 0;
    side->small = iop_cell_real(cell[SMALL]);
    whole[IOP_CRITERION_SECONDS] = fmax(whole[IOP_CRITERION_SECONDS], seconds);
    whole[IOP_CRITERION_NODES] = fmax(whole[IOP_CRITERION_NODES], iop_cell_real(cell[NODES]));
    whole[IOP_CRITERION_OBSERVED] =
        fmin(whole[IOP_CRITERION_OBSERVED], iop_cell_real(cell[OBSERVED]));
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
        add_direction(side, direction, cell + READING + direction * PER_DIRECTION, &amounts);
    iop_amounts_add(&side->amounts, &amounts);
    scan->take->profile(scan->survey, job, which, text_of(cell[FS]), &amounts);
}

static void derive(struct iop_job_side *side) {
    double *of = side->amounts.of, *whole = side->criterion[IOP_READ];
    of[IOP_AMOUNT_JOBS] = 1;
    whole[IOP_CRITERION_OPENS] = of[IOP_AMOUNT_OPENS];
    whole[IOP_CRITERION_CLOSES] = of[IOP_AMOUNT_CLOSES];
    whole[IOP_CRITERION_META_OPS] = of[IOP_AMOUNT_META_OPS];
    for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++) {
        double *criterion = side->criterion[direction];
        double bytes = criterion[IOP_CRITERION_BYTES] = of[IOP_AMOUNT_READ_BYTES + direction];
        double ops = criterion[IOP_CRITERION_OPS] = of[IOP_AMOUNT_READ_OPS + direction];
        criterion[IOP_CRITERION_BANDWIDTH_AVG] = iop_share_of(bytes, whole[IOP_CRITERION_SECONDS]);
        criterion[IOP_CRITERION_IOPS_AVG] = iop_share_of(ops, whole[IOP_CRITERION_SECONDS]);
        criterion[IOP_CRITERION_REQUEST_SIZE] = iop_share_of(side->counted_bytes[direction], ops);
        criterion[IOP_CRITERION_SMALL_FRACTION] =
            iop_share_of(of[IOP_AMOUNT_SMALL_READS + direction], ops);
        criterion[IOP_CRITERION_BYTES_FRACTION] =
            iop_share_of(bytes, of[IOP_AMOUNT_READ_BYTES] + of[IOP_AMOUNT_WRITE_BYTES]);
    }
}

/* A requeued job's next start is rounded down, so runs may share less than a second. */
static bool may_go_on(const struct iop_surveyed_job *job, const char *id, double start) {
    return id && strcmp(job->job, id) == 0 && (start == job->start || start + 1 <= job->end);
}

/* Hands on the runs that a profile of this id and start, or any after it, cannot belong to. */
static void close_jobs(struct scan *scan, const char *id, double start) {
    size_t kept = 0;
    IOP_EACH (job, scan->open) {
        if (may_go_on(job, id, start)) {
            memmove(&scan->open.item[kept++], job, sizeof *job);
            continue;
        }
        for (size_t i = 0; i < IOP_COUNT_OF(job->side); i++)
            if (job->side[i].seen)
                derive(&job->side[i]);
        scan->take->job(scan->survey, job);
        const char *const texts[] = { job->cluster, job->job, job->user, job->account, job->name };
        for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
            free((char *)texts[i]);
    }
    scan->open.count = kept;
}

static struct iop_surveyed_job *job_of(struct scan *scan, const struct iop_value *cell) {
    const char *cluster = text_of(cell[CLUSTER]);
    double start = iop_cell_real(cell[START]);
    close_jobs(scan, cell[JOB].text, start);
    IOP_EACH (job, scan->open)
        if (!cluster || !job->cluster || strcmp(cluster, job->cluster) == 0)
            return job;
    struct iop_surveyed_job *job = IOP_PUSH(scan->open);
    job->job = iop_strdup(cell[JOB].text);
    job->start = job->end = start;
    job->epoch = start < iop_seconds(scan->survey->query.since) ? IOP_BEFORE : IOP_PRESENT;
    return job;
}

int iop_survey_read(struct iop_survey *survey, const struct iop_database *db,
                    const struct iop_survey_takers *take, struct iop_error *err) {
    struct scan scan = { .survey = survey, .take = take };
    struct iop_rows rows;
    if (settle_periods(survey, db, err) != 0)
        return -1;
    if (survey->first_stored == IOP_NO_TIME)
        return 0;
    select_profiles(survey, db, &rows);
    while (iop_rows_next(&rows))
        if (rows.cell[JOB].kind == IOP_TEXT)
            add_profile(&scan, job_of(&scan, rows.cell), rows.cell);
    close_jobs(&scan, NULL, 0);
    free(scan.open.item);
    return iop_rows_close(&rows, err) ? -1 : count_quiet_jobs(survey, db, err);
}
