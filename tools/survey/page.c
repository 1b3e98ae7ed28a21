#include "tools/survey/page.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "tools/survey/jobs.h"
#include "tools/survey/tables.h"

#include <stdio.h>

struct view {
    struct iop_page *page;
    const struct iop_survey *survey;
    const struct iop_query *asked;
};

static void write_field(struct iop_page *page, const char *title, const char *name,
                        const char *value, const char *hint) {
    iop_html(page,
             "<label>%s <input name=\"%s\" value=\"%s\" placeholder=\"%s\" size=\"%d\">"
             "</label>",
             title, name, value ? value : "", hint, strlen(hint) > 8 ? 18 : 8);
}

static struct iop_label duration_parameter(iop_time duration) {
    struct iop_label label = { "" };
    if (duration > 0 && duration % IOP_HOUR == 0)
        snprintf(label.text, sizeof label.text, "%.0fh", iop_seconds(duration) / 3600);
    else if (duration > 0)
        snprintf(label.text, sizeof label.text, "%.12gs", iop_seconds(duration));
    return label;
}

static struct iop_label time_parameter(iop_time time) {
    return time == IOP_NO_TIME ? (struct iop_label){ "" } : iop_time_label(time);
}

static void write_form(const struct view *view) {
    struct iop_page *page = view->page;
    const struct iop_query *asked = view->asked;
    iop_html(page, "<form class=\"filters\" action=\"survey\">");
    write_field(page, "Since", "since", time_parameter(asked->since).text, "30d, or a date");
    write_field(page, "Until", "until", time_parameter(asked->until).text, "the latest job");
    write_field(page, "At least", "min_duration", duration_parameter(asked->min_duration).text,
                "e.g. 1h");
    write_field(page, "File system", "fs", asked->fs, "all");
    write_field(page, "User", "user", asked->user, "all");
    write_field(page, "Account", "account", asked->account, "all");
    write_field(page, "Job name", "name", asked->name, "all");
    write_field(page, "Cluster", "cluster", asked->cluster, "all");
    iop_html(page, "<label>Side <select name=\"side\"><option value=\"\">best view</option>");
    for (size_t i = 0; i < IOP_COUNT_OF(iop_survey_sides); i++)
        iop_html(page, "<option%s>%s</option>",
                 iop_compare_text(asked->side, iop_survey_sides[i]) ? "" : " selected",
                 iop_survey_sides[i]);
    iop_html(page, "</select></label><button>Show</button></form>\n");
}

static void write_tile(struct iop_page *page, const struct iop_figure *figure, double value,
                       double previous) {
    char *note = iop_format("%s before", iop_survey_value_label(figure, previous).text);
    iop_html_tile(page, figure->title, iop_survey_value_label(figure, value).text,
                  isnan(previous) ? NULL : note);
    free(note);
}

static void write_tiles(const struct view *view) {
    static const struct iop_figure jobs = { .title = "Jobs with I/O", .unit = IOP_UNIT_COUNT };
    static const struct iop_figure small = { .title = "Small requests", .unit = IOP_UNIT_COUNT };
    static const struct iop_figure meta = { .title = "Metadata operations",
                                            .unit = IOP_UNIT_COUNT };
    const struct iop_survey_amounts *now = &view->survey->tally->amounts;
    const struct iop_survey_amounts *before = &view->survey->tally[IOP_BEFORE].amounts;
    iop_html(view->page, "<div class=\"tiles\">");
    write_tile(view->page, &jobs, now->of[IOP_AMOUNT_JOBS],
               iop_survey_counts_of(view->survey, IOP_BEFORE, IOP_WITH_IO));
    for (size_t i = IOP_AMOUNT_READ_BYTES; i <= IOP_AMOUNT_WRITE_BYTES; i++)
        write_tile(view->page, &iop_amount_figures[i], now->of[i], before->of[i]);
    write_tile(view->page, &small, iop_rank_by_of(now, IOP_MOST_SMALL),
               iop_rank_by_of(before, IOP_MOST_SMALL));
    write_tile(view->page, &meta, iop_rank_by_of(now, IOP_MOST_META),
               iop_rank_by_of(before, IOP_MOST_META));
    iop_html(view->page, "</div>\n");
}

static struct iop_label exact_label(const struct iop_figure *figure, double value) {
    struct iop_label label = iop_exact_label(figure->unit, value);
    if (figure->is_index)
        snprintf(label.text, sizeof label.text, "%.6g", value);
    return label;
}

static void write_number(struct iop_page *page, const struct iop_survey_cell *cell) {
    struct iop_label change = iop_survey_change_label(&cell->figure, cell->value, cell->previous);
    if (isnan(cell->value)) {
        iop_html_cell(page, cell->figure.unit, NAN);
        return;
    }
    iop_html(page, "<td class=\"n\" title=\"%s", exact_label(&cell->figure, cell->value).text);
    if (*change.text)
        iop_html(page, "; before, %s", exact_label(&cell->figure, cell->previous).text);
    iop_html(page, "\">%s",
             iop_marked_label(iop_survey_value_label(&cell->figure, cell->value), cell->is_estimate)
                 .text);
    if (*change.text)
        iop_html(page, " <span class=\"change\">%s</span>", change.text);
    iop_html(page, "</td>");
}

static void write_user(const struct view *view, const char *user) {
    struct iop_page *page = view->page;
    if (!user || page->links != IOP_SERVED_LINKS) {
        iop_html(page, "%s", user);
        return;
    }
    iop_html(page, "<a href=\"jobs?since=%.0f&amp;until=%.0f&amp;user=",
             iop_seconds(view->survey->query.since), iop_seconds(view->survey->query.until));
    iop_html_parameter(page, user);
    iop_html(page, "\">%s</a>", user);
}

static void write_cell(const struct view *view, const struct iop_survey_cell *cell) {
    if (cell->kind == IOP_CELL_NUMBER) {
        write_number(view->page, cell);
        return;
    }
    if (cell->kind == IOP_CELL_BAR) {
        iop_html_share_cell(view->page, cell->value, IOP_COLOUR_META);
        return;
    }
    iop_html(view->page, "<td>");
    if (cell->kind == IOP_CELL_USER)
        write_user(view, cell->text);
    else if (cell->kind == IOP_CELL_JOB && cell->text)
        iop_html_job(view->page, cell->text);
    else
        iop_html(view->page, "%s", cell->text);
    iop_html(view->page, "</td>");
}

static void write_rows(const struct view *view, const struct iop_survey_table *table) {
    iop_html_table(view->page, table->titles);
    for (size_t row = 0; row < table->cells.count; row += table->columns) {
        iop_html(view->page, "<tr>");
        for (size_t column = 0; column < table->columns; column++)
            write_cell(view, &table->cells.item[row + column]);
        iop_html(view->page, "</tr>\n");
    }
    iop_html_table_end(view->page);
}

static void write_part(const struct view *view, size_t part) {
    struct iop_survey_table table = iop_survey_table(view->survey, part);
    if (table.cells.count == 0)
        return;
    iop_html(view->page, "<section class=\"card\"><h2>%s</h2>", table.title);
    if (table.note)
        iop_html(view->page, "<p class=\"note\">%s</p>", table.note);
    write_rows(view, &table);
    iop_html(view->page, "</section>\n");
    free(table.cells.item);
}

static void write_in_pairs(const struct view *view, size_t first, size_t last) {
    iop_html(view->page, "<div class=\"pair\">");
    for (size_t part = first; part <= last; part++)
        write_part(view, part);
    iop_html(view->page, "</div>\n");
}

static void write_verdict(const struct view *view) {
    struct iop_survey_table table = iop_survey_table(view->survey, IOP_PART_SMALL_USERS);
    char *verdict = iop_survey_verdict(view->survey);
    iop_html(view->page,
             "<section class=\"card\"><h2>Who should hear about small I/O?</h2><p>%s</p>", verdict);
    if (table.cells.count > 0)
        write_rows(view, &table);
    iop_html(view->page, "</section>\n");
    free(table.cells.item);
    free(verdict);
}

static void write_heat_maps(const struct view *view) {
    const struct iop_survey_tally *now = view->survey->tally;
    if (now->amounts.of[IOP_AMOUNT_JOBS] == 0)
        return;
    iop_html(view->page,
             "<section class=\"card\"><h2>Reading against writing</h2><p class=\"note\">The "
             "stronger a cell, the more jobs it holds. Along each axis, bars count the jobs, and "
             "the curve is the share of them up to that value%s.</p><div class=\"heats\">",
             view->survey->compares ? "; the dashed one is of the period before" : "");
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        const struct iop_figure *figure = &iop_criteria[i];
        if (!now->heat[i] || now->heat[i]->count == 0)
            continue;
        iop_html(view->page, "<div><h3>%s <span class=\"note\">of %zu job%s</span></h3>",
                 figure->title, (size_t)now->heat[i]->count, now->heat[i]->count > 1 ? "s" : "");
        iop_draw_heat(view->page, figure->title, figure->is_index, now->heat[i],
                      now[IOP_BEFORE].heat[i]);
        iop_html(view->page, "</div>");
    }
    iop_html(view->page, "</div></section>\n");
}

int iop_survey_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err) {
    struct iop_survey *survey = iop_survey_create(db, query, err);
    if (!survey)
        return -1;
    const struct view view = { page, survey, query };
    char *scope = iop_survey_scope(survey);
    iop_page_begin(page, "Survey");
    iop_html(page, "<h1>Survey</h1><p class=\"note\">%s</p>\n", scope);
    if (page->links == IOP_SERVED_LINKS)
        write_form(&view);
    write_tiles(&view);
    write_verdict(&view);
    write_part(&view, IOP_PART_SMALL_SIZES);
    write_in_pairs(&view, IOP_PART_CENSUS, IOP_PART_TOP_SHARE);
    write_heat_maps(&view);
    write_in_pairs(&view, IOP_PART_TOP_LISTS, IOP_PARTS - 1);
    write_part(&view, IOP_PART_PERCENTILES);
    iop_page_end(page);
    free(scope);
    iop_survey_destroy(survey);
    return 0;
}
