/* Writes a survey as records for programs, in JSON or CSV. schemas/views.md lists their types and
 * fields. */
#include "tools/survey/report.h"
#include "tools/survey/survey.h"

#include <math.h>

/* clang-format off */
/* The names of the amounts follow these. */
static const char *const columns[] = {
    "side", "figure", "direction", "percentile", "threshold", "size", "read_upto",
    "write_upto", "rank", "user", "account", "fs", "cluster", "job", "name", "start", "value",
    "previous", "share", "advised", NULL
};
/* clang-format on */

static const char *const directions[] = { "read", "write" };

struct survey_writer {
    struct iop_row_writer *rows;
    const struct iop_survey *survey;
};

static void set(struct survey_writer *writer, const char *name, struct iop_value value) {
    iop_row_writer_set(writer->rows, iop_row_writer_column(writer->rows, name), value);
}

static void set_text(struct survey_writer *writer, const char *name, const char *text) {
    set(writer, name, iop_text_value(text));
}

/* A whole number keeps all of its digits. */
static void set_number(struct survey_writer *writer, const char *name, double number) {
    bool whole = number >= 0 && number < 0x1p63 && number == floor(number);
    set(writer, name,
        whole              ? iop_count_value((uint64_t)number)
        : isfinite(number) ? iop_real_value(number)
                           : iop_text_value(NULL));
}

static void finish(struct survey_writer *writer, const char *type, const char *figure) {
    set_text(writer, "side", writer->survey->side);
    set_text(writer, "figure", figure);
    iop_row_writer_end_row(writer->rows, type);
}

static void tell(struct survey_writer *writer, const char *type, const char *figure, double value,
                 double previous) {
    set_number(writer, "value", value);
    set_number(writer, "previous", previous);
    finish(writer, type, figure);
}

static void write_totals(struct survey_writer *writer) {
    static const char *const censuses[] = {
        "jobs",        "jobs_with_io", "jobs_on_other_side", "jobs_without_io", "jobs_unobserved",
        "jobs_running"
    };
    const struct iop_survey *survey = writer->survey;
    const struct iop_query *query = &survey->query;
    set(writer, "value", iop_time_value(query->since));
    set(writer, "previous", iop_time_value(survey->before));
    finish(writer, "survey_period", "since");
    set(writer, "value", iop_time_value(query->until));
    set(writer, "previous",
        iop_time_value(survey->before == IOP_NO_TIME ? IOP_NO_TIME : query->since));
    finish(writer, "survey_period", "until");
    for (enum iop_survey_counts i = 0; i < IOP_CENSUSES; i++)
        tell(writer, "survey_total", censuses[i], iop_survey_counts_of(survey, IOP_PRESENT, i),
             iop_survey_counts_of(survey, IOP_BEFORE, i));
    for (size_t i = IOP_AMOUNT_READ_BYTES; i < IOP_AMOUNTS; i++)
        tell(writer, "survey_total", iop_amount_figures[i].name, survey->tally->amounts.of[i],
             survey->tally[IOP_BEFORE].amounts.of[i]);
}

static void write_percentile(struct survey_writer *writer, const char *type, const char *figure,
                             size_t direction, size_t criterion, unsigned percent) {
    const struct iop_survey_tally *tally = writer->survey->tally;
    const struct iop_spread *spread = &tally->spread[direction][criterion];
    set_text(writer, "direction", criterion < IOP_CRITERION_OPENS ? directions[direction] : NULL);
    set_number(writer, "percentile", percent);
    set_number(writer, "jobs", (double)spread->count);
    tell(writer, type, figure, iop_spread_percentile(spread, percent),
         iop_spread_percentile(&tally[IOP_BEFORE].spread[direction][criterion], percent));
}

static void write_criterion(struct survey_writer *writer, size_t direction, size_t criterion) {
    const char *figure = iop_criteria[criterion].name;
    for (size_t i = 0; figure && i < IOP_SURVEY_PERCENTILES; i++)
        write_percentile(writer, "survey_percentile", figure, direction, criterion,
                         iop_survey_percentiles[i]);
    if (figure || criterion >= IOP_CRITERION_OPENS)
        return;
    size_t at = criterion - IOP_CRITERION_BY_THRESHOLD, level = at / IOP_SURVEY_ACTIVITIES;
    set_number(writer, "threshold", (double)iop_survey_thresholds[level]);
    write_percentile(writer, "survey_activity",
                     iop_criteria[IOP_CRITERION_INTENSITY + at % IOP_SURVEY_ACTIVITIES].name,
                     direction, criterion, IOP_SURVEY_MOST_PERCENT);
}

static void write_direction(struct survey_writer *writer, enum iop_direction direction) {
    const struct iop_survey_tally *now = writer->survey->tally, *before = &now[IOP_BEFORE];
    for (size_t i = 0; i < IOP_CRITERION_OPENS; i++)
        write_criterion(writer, direction, i);
    for (size_t i = IOP_CRITERION_BYTES; i <= IOP_CRITERION_OPS; i++) {
        set_text(writer, "direction", directions[direction]);
        tell(writer, "survey_top_share", iop_criteria[i].name,
             iop_spread_top_share(&now->spread[direction][i], IOP_SURVEY_TOP_PERCENT),
             iop_spread_top_share(&before->spread[direction][i], IOP_SURVEY_TOP_PERCENT));
    }
    for (size_t i = 0; i < IOP_SURVEY_SIZES; i++) {
        set_text(writer, "direction", directions[direction]);
        set_number(writer, "size", (double)iop_survey_sizes[i]);
        tell(writer, "survey_small_io", "ops", iop_survey_small_share(now, direction, i),
             iop_survey_small_share(before, direction, i));
    }
}

static void write_cells(struct survey_writer *writer, size_t criterion) {
    const struct iop_heat *now = writer->survey->tally->heat[criterion];
    const struct iop_heat *before = writer->survey->tally[IOP_BEFORE].heat[criterion];
    for (size_t read = 0; now && read < IOP_HEAT_BINS; read++) {
        for (size_t write = 0; write < IOP_HEAT_BINS; write++) {
            if (now->jobs[read][write] + before->jobs[read][write] == 0)
                continue;
            set_number(writer, "read_upto", now->upto[read]);
            set_number(writer, "write_upto", now->upto[write]);
            tell(writer, "survey_cell", iop_criteria[criterion].name,
                 (double)now->jobs[read][write],
                 before->count > 0 ? (double)before->jobs[read][write] : NAN);
        }
    }
}

static void write_top(struct survey_writer *writer, enum iop_group_by group_by,
                      enum iop_rank_by rank_by) {
    static const char *const types[] = { "survey_user", "survey_account", "survey_fs",
                                         "survey_job" };
    static const char *const figures[] = { "small_ops", "bytes", "metadata_ops" };
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    size_t count = iop_survey_rank(writer->survey, group_by, rank_by, places);
    size_t advised = iop_survey_count_advised(places, count);
    for (size_t i = 0; i < count; i++) {
        const struct iop_ranked_item *ranked_item = places[i].ranked_item;
        set_number(writer, "rank", (double)i + 1);
        set_number(writer, "share", places[i].share);
        if (group_by == IOP_JOBS || rank_by == IOP_MOST_SMALL) {
            set_text(writer, "cluster", ranked_item->cluster);
            set_text(writer, "job", ranked_item->job);
            set_text(writer, "name", ranked_item->name);
            set_text(writer, "user", ranked_item->user);
            set(writer, "start", iop_time_value(ranked_item->start));
        }
        set_text(writer, strchr(types[group_by], '_') + 1, ranked_item->key);
        if (group_by == IOP_USERS && rank_by == IOP_MOST_SMALL)
            set(writer, "advised", (struct iop_value){ .kind = IOP_BOOL, .truth = i < advised });
        for (size_t amount = 0; amount < IOP_AMOUNTS; amount++)
            set_number(writer, iop_amount_figures[amount].name, ranked_item->amounts->of[amount]);
        tell(writer, types[group_by], figures[rank_by], places[i].value, places[i].previous);
    }
}

int iop_survey_records(struct iop_buffer *out, enum iop_format format,
                       const struct iop_database *db, const struct iop_query *query,
                       struct iop_error *err) {
    struct iop_survey *survey = iop_survey_create(db, query, err);
    if (!survey)
        return -1;
    struct survey_writer writer = { iop_row_writer_create(format, columns, out), survey };
    for (size_t i = 0; i < IOP_AMOUNTS; i++)
        iop_row_writer_column(writer.rows, iop_amount_figures[i].name);
    write_totals(&writer);
    for (enum iop_group_by group_by = 0; group_by < IOP_LEAGUES; group_by++)
        for (enum iop_rank_by rank_by = 0; rank_by < IOP_RANK_BYS; rank_by++)
            write_top(&writer, group_by, rank_by);
    write_direction(&writer, IOP_READ);
    write_direction(&writer, IOP_WRITE);
    for (size_t i = IOP_CRITERION_OPENS; i < IOP_CRITERIA; i++)
        write_criterion(&writer, IOP_READ, i);
    for (size_t i = 0; i < IOP_CRITERIA; i++)
        write_cells(&writer, i);
    iop_row_writer_destroy(writer.rows);
    iop_survey_destroy(survey);
    return 0;
}
