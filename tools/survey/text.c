#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "runtime/output/paragraph.h"
#include "runtime/output/text_table.h"
#include "tools/survey/jobs.h"
#include "tools/survey/tables.h"

#include <stdio.h>

enum { NAME_WIDTH = 36 };

struct iop_label iop_survey_value_label(const struct iop_figure *figure, double value) {
    return figure->is_index ? iop_ratio_label(value) : iop_unit_label(figure->unit, value);
}

struct iop_label iop_survey_change_label(const struct iop_figure *figure, double value,
                                         double previous) {
    struct iop_label label = { "" };
    bool is_share = figure->unit == IOP_UNIT_SHARE;
    if (isnan(value) || isnan(previous))
        return label;
    if (!is_share && previous == 0 && value > 0)
        return (struct iop_label){ "was 0" };
    double change = round(100 * (value - previous) / (is_share || previous == 0 ? 1 : previous));
    if (change == 0)
        return (struct iop_label){ "=" };
    if (figure->is_index)
        snprintf(label.text, sizeof label.text, "%+.2f", change / 100);
    else if (change >= 900)
        snprintf(label.text, sizeof label.text, "x%.20s",
                 iop_count_label(round(value / previous)).text);
    else
        snprintf(label.text, sizeof label.text, "%+.0f%s", change, is_share ? " pt" : "%");
    return label;
}

static void name_filters(struct iop_buffer *out, const struct iop_query *query) {
    const char *const phrases[] = { "of user", "of account", "named", "on cluster",
                                    "on file system" };
    const char *const values[] = { query->user, query->account, query->name, query->cluster,
                                   query->fs };
    for (size_t i = 0; i < IOP_COUNT_OF(values); i++)
        if (values[i])
            iop_buffer_printf(out, " %s %s", phrases[i], values[i]);
    if (query->min_duration > 0)
        iop_buffer_printf(out, ", of at least %s,",
                          iop_duration_label(iop_seconds(query->min_duration)).text);
}

static void name_comparison(struct iop_buffer *out, const struct iop_survey *survey) {
    if (survey->before == IOP_NO_TIME)
        return;
    if (!survey->compares) {
        iop_buffer_puts(out, " The period before has no such job to compare with.");
        return;
    }
    iop_buffer_printf(out, " Changes are against the same time before, from %s.",
                      iop_zoned_time_label(survey->before).text);
    if (survey->first_stored > survey->before)
        iop_buffer_printf(out, " That may be incomplete: the first stored job began %s.",
                          iop_zoned_time_label(survey->first_stored).text);
}

static void name_sources(struct iop_buffer *out, const struct iop_survey *survey) {
    const double *of = survey->tally->amounts.of;
    if (strcmp(survey->side, "both") == 0)
        iop_buffer_puts(out, " Each job's figures are from its best view: the clients', which "
                             "includes cache hits, or the servers' where that is more exact.");
    else if (strcmp(survey->side, "client") == 0)
        iop_buffer_puts(out, " Figures are from the client side, and so include cache hits.");
    else
        iop_buffer_puts(out, " Figures are from the server side.");
    if (of[IOP_AMOUNT_ESTIMATES] > 0)
        iop_buffer_printf(out, " Those of %.0f of %.0f jobs are estimates.",
                          of[IOP_AMOUNT_ESTIMATES], of[IOP_AMOUNT_JOBS]);
    if (of[IOP_AMOUNT_MEAN_SIZES] > 0)
        iop_buffer_puts(
            out, " Counts of small requests are estimates where the source has no histogram.");
    if (iop_rank_by_is_estimate(&survey->tally->amounts, IOP_MOST_SMALL))
        iop_buffer_puts(out, " A ~ marks the sums that have an estimate in them.");
}

char *iop_survey_scope(const struct iop_survey *survey) {
    struct iop_buffer out = { 0 };
    double elsewhere = iop_survey_counts_of(survey, IOP_PRESENT, IOP_ELSEWHERE);
    if (survey->first_stored == IOP_NO_TIME)
        return iop_strdup("No job is stored yet.");
    if (survey->query.since == survey->query.until)
        return iop_format("No stored job began in this period; the first began %s.",
                          iop_zoned_time_label(survey->first_stored).text);
    iop_buffer_puts(&out, "Jobs");
    name_filters(&out, &survey->query);
    iop_buffer_printf(&out, " that began from %s to %s.",
                      iop_zoned_time_label(survey->query.since).text,
                      iop_zoned_time_label(survey->query.until).text);
    name_comparison(&out, survey);
    name_sources(&out, survey);
    if (survey->query.fs && elsewhere + iop_survey_counts_of(survey, IOP_PRESENT, IOP_WITH_IO) == 0)
        iop_buffer_puts(&out, " None has I/O there: check the name with `iopulse filesystems`.");
    if (elsewhere > 0)
        iop_buffer_printf(&out, " Jobs that only the other side saw (%.0f) are in its own survey.",
                          elsewhere);
    return iop_buffer_text(&out);
}

static void name_advised(struct iop_buffer *out, const struct iop_survey_rank_entry *places,
                         size_t count) {
    double share = 0;
    for (size_t i = 0; i < count; i++) {
        const char *user = places[i].ranked_item->key;
        iop_buffer_puts(out, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        iop_buffer_puts(out, user ? user : "the owners of jobs whose user is unknown");
        share += places[i].share;
    }
    iop_buffer_printf(out, " should hear about small I/O: they made %s of the ",
                      iop_percent_label(share).text);
}

char *iop_survey_verdict(const struct iop_survey *survey) {
    struct iop_buffer out = { 0 };
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    double all = iop_rank_by_of(&survey->tally->amounts, IOP_MOST_SMALL);
    double limit = iop_spread_percentile(&survey->study.small, 100);
    if (iop_survey_counts_of(survey, IOP_PRESENT, IOP_WITH_IO) == 0)
        return iop_strdup("No job with I/O matches.");
    if (isnan(all))
        return iop_strdup("Nothing can be said of small I/O: the source does not count requests.");
    size_t advised = iop_survey_count_advised(
        places, iop_survey_rank(survey, IOP_USERS, IOP_MOST_SMALL, places));
    if (advised > 0)
        name_advised(&out, places, advised);
    else
        iop_buffer_puts(&out, "Nobody needs to hear about small I/O: no user made many of the ");
    iop_buffer_printf(&out, "%s requests of at most %s.", iop_count_label(all).text,
                      iop_size_label(limit).text);
    if (advised > 0)
        iop_buffer_puts(&out, " Buffering, or collective I/O, would make fewer and larger ones.");
    return iop_buffer_text(&out);
}

static void add_cell(struct iop_grid *grid, const struct iop_survey_cell *cell) {
    if (cell->kind < IOP_CELL_BAR) {
        iop_grid_add_short(grid, cell->text, NAME_WIDTH);
        return;
    }
    struct iop_label change = iop_survey_change_label(&cell->figure, cell->value, cell->previous);
    char *text = iop_format(
        *change.text ? "%s (%s)" : "%s%s",
        iop_marked_label(iop_survey_value_label(&cell->figure, cell->value), cell->is_estimate)
            .text,
        change.text);
    iop_grid_add(grid, text);
    free(text);
}

static void write_table(struct iop_buffer *out, const struct iop_survey_table *table) {
    struct iop_grid grid = { 0 };
    iop_buffer_printf(out, "\n== %s ==\n", table->title);
    if (table->note)
        iop_write_paragraph(out, table->note);
    iop_grid_start(&grid, table->titles);
    IOP_EACH (cell, table->cells)
        add_cell(&grid, cell);
    iop_grid_flush(&grid, out);
    iop_grid_free(&grid);
}

void iop_survey_describe(struct iop_buffer *out, const struct iop_survey *survey) {
    char *scope = iop_survey_scope(survey), *verdict = iop_survey_verdict(survey);
    iop_write_paragraph(out, scope);
    /* The verdict and its table come last, where a terminal leaves them in sight. */
    for (size_t i = 1; i <= IOP_PARTS; i++) {
        struct iop_survey_table table = iop_survey_table(survey, i % IOP_PARTS);
        if (table.cells.count > 0)
            write_table(out, &table);
        free(table.cells.item);
    }
    iop_buffer_putc(out, '\n');
    iop_write_paragraph(out, verdict);
    free(scope);
    free(verdict);
}
