#include "tools/survey/report.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "tools/document/document.h"
#include "tools/survey/jobs.h"
#include "tools/survey/survey.h"

#include <stdio.h>

static const struct iop_figure counts = { .unit = IOP_UNIT_COUNT };
static const struct iop_figure sizes = { .unit = IOP_UNIT_BYTES };
static const struct iop_figure shares = { .unit = IOP_UNIT_SHARE };
static const char *const directions[] = { "read", "write" };

static struct iop_label value_label(const struct iop_figure *figure, double value) {
    return figure->is_index ? iop_ratio_label(value) : iop_unit_label(figure->unit, value);
}

/* Against the period before, such as "+12%"; empty if either is unknown. */
static struct iop_label change_label(const struct iop_figure *figure, double value,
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

static struct iop_label exact_label(const struct iop_figure *figure, double value) {
    struct iop_label label = iop_exact_label(figure->unit, value);
    if (figure->is_index && !isnan(value))
        snprintf(label.text, sizeof label.text, "%.6g", value);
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
    iop_buffer_printf(out, " Changes are against the period before, which began %s.",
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
        iop_buffer_printf(out, " The figures of %.0f of the %.0f jobs are estimates.",
                          of[IOP_AMOUNT_ESTIMATES], of[IOP_AMOUNT_JOBS]);
    if (of[IOP_AMOUNT_MEAN_SIZES] > 0)
        iop_buffer_puts(
            out, " Counts of small requests are estimates where the source has no histogram.");
    if (iop_rank_by_is_estimate(&survey->tally->amounts, IOP_MOST_SMALL))
        iop_buffer_puts(out, " A ~ marks the sums that have an estimate in them.");
}

static char *describe_scope(const struct iop_survey *survey) {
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
    iop_buffer_printf(out, " made %s of the ", iop_percent_label(share).text);
}

static char *describe_verdict(const struct iop_survey *survey) {
    struct iop_buffer out = { 0 };
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    double all = iop_rank_by_of(&survey->tally->amounts, IOP_MOST_SMALL);
    double limit = iop_spread_percentile(&survey->study.small, 100);
    if (iop_survey_counts_of(survey, IOP_PRESENT, IOP_WITH_IO) == 0)
        return iop_strdup("No job with I/O matches.");
    if (isnan(all))
        return iop_strdup(
            "Small requests are unknown, because the source does not count requests.");
    size_t advised = iop_survey_count_advised(
        places, iop_survey_rank(survey, IOP_USERS, IOP_MOST_SMALL, places));
    if (advised > 0)
        name_advised(&out, places, advised);
    else
        iop_buffer_puts(&out, "No user made many of the ");
    iop_buffer_printf(&out, "%s requests of at most %s.", iop_count_label(all).text,
                      iop_size_label(limit).text);
    if (advised > 0)
        iop_buffer_puts(&out, " Buffering, or collective I/O, would make fewer and larger ones.");
    return iop_buffer_text(&out);
}

static void add_marked(struct iop_doc_table *table, const struct iop_figure *figure, double value,
                       double previous, bool is_estimate) {
    struct iop_label change = change_label(figure, value, previous);
    struct iop_label label =
        iop_marked_label(value_label(figure, value), is_estimate && !isnan(value));
    char *hover =
        iop_format("%s%s%s", exact_label(figure, value).text, *change.text ? "; before, " : "",
                   *change.text ? exact_label(figure, previous).text : "");
    iop_doc_add(table, (struct iop_doc_cell){ .text = isnan(value) ? NULL : label.text,
                                              .change = *change.text ? change.text : NULL,
                                              .hover = hover });
    free(hover);
}

static void add_number(struct iop_doc_table *table, const struct iop_figure *figure, double value,
                       double previous) {
    add_marked(table, figure, value, previous, false);
}

/* Links to the very jobs that the survey has counted for this user or account. */
static void add_owner(struct iop_doc_table *table, const struct iop_survey *survey,
                      const char *kind, const char *owner) {
    const struct iop_query *query = &survey->query;
    const char *const filters[][2] = { { "user", query->user }, { "account", query->account },
                                       { "name", query->name }, { "cluster", query->cluster },
                                       { "fs", query->fs },     { "side", query->side } };
    struct iop_page link = { 0 };
    iop_html(&link, "jobs?began=true&since=%s&until=%s&", iop_time_parameter(query->since).text,
             iop_time_parameter(query->until).text);
    if (query->min_duration > 0)
        iop_html(&link, "min_duration=%.12gs&", iop_seconds(query->min_duration));
    for (size_t i = 0; i < IOP_COUNT_OF(filters); i++) {
        if (!filters[i][1] || strcmp(filters[i][0], kind) == 0)
            continue;
        iop_html(&link, "%s=", filters[i][0]);
        iop_html_parameter(&link, filters[i][1]);
        iop_html(&link, "&");
    }
    iop_html(&link, "%s=", kind);
    iop_doc_add(table, (struct iop_doc_cell){ .text = owner, .link = iop_buffer_text(&link.html) });
    iop_buffer_free(&link.html);
}

static void add_percentile(struct iop_doc_table *table, const struct iop_survey *survey,
                           const struct iop_figure *figure, size_t direction, size_t criterion,
                           unsigned percent) {
    const struct iop_survey_tally *now = survey->tally, *before = &now[IOP_BEFORE];
    add_number(table, figure, iop_spread_percentile(&now->spread[direction][criterion], percent),
               iop_spread_percentile(&before->spread[direction][criterion], percent));
}

static double small_fraction(const struct iop_survey_amounts *amounts) {
    return iop_share_of(
        iop_rank_by_of(amounts, IOP_MOST_SMALL),
        iop_add_known(amounts->of[IOP_AMOUNT_READ_OPS], amounts->of[IOP_AMOUNT_WRITE_OPS]));
}

static struct iop_doc_table *small_users(const struct iop_survey *survey) {
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){
        "User", ">Small requests", ">Share of all", ">Of their own", ">Small reads",
        ">Small writes", ">Jobs", "Worst job", "Its name", NULL });
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    size_t count = iop_survey_rank(survey, IOP_USERS, IOP_MOST_SMALL, places);
    for (size_t i = 0; i < count; i++) {
        const struct iop_ranked_item *user = places[i].ranked_item;
        const struct iop_survey_amounts *now = user->amounts, *before = &now[IOP_BEFORE];
        add_owner(table, survey, "user", user->key);
        add_marked(table, &counts, places[i].value, places[i].previous,
                   iop_rank_by_is_estimate(now, IOP_MOST_SMALL));
        iop_doc_add_share(table, places[i].share, IOP_COLOUR_META);
        add_number(table, &shares, small_fraction(now), small_fraction(before));
        add_number(table, &counts, now->of[IOP_AMOUNT_SMALL_READS], NAN);
        add_number(table, &counts, now->of[IOP_AMOUNT_SMALL_WRITES], NAN);
        add_number(table, &counts, now->of[IOP_AMOUNT_JOBS], NAN);
        iop_doc_add_job(table, user->job);
        iop_doc_add_text(table, user->name);
    }
    return table;
}

static void write_small_sizes(const struct iop_document *doc, const struct iop_survey *survey) {
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Direction", ">4 KiB", ">8 KiB", ">64 KiB",
                                               ">128 KiB", ">512 KiB", ">1 MiB", ">4 MiB", NULL });
    for (enum iop_direction direction = 0; direction < IOP_DIRECTIONS; direction++) {
        if (isnan(iop_survey_small_share(survey->tally, direction, 0)))
            continue;
        iop_doc_add_text(table, directions[direction]);
        for (size_t i = 0; i < IOP_SURVEY_SIZES; i++)
            add_number(table, &shares, iop_survey_small_share(survey->tally, direction, i),
                       iop_survey_small_share(&survey->tally[IOP_BEFORE], direction, i));
    }
    iop_doc_table_section(
        doc, "Requests up to each size",
        "Unless the source has a histogram, a request's size is the mean of its sample.", table);
}

static void write_job_counts(const struct iop_document *doc, const struct iop_survey *survey) {
    static const char *const kinds[] = { "All",
                                         "With I/O (the basis of all figures)",
                                         "With I/O on the other side only",
                                         "Observed, without I/O",
                                         "Not observed",
                                         "With I/O, and still running" };
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){ "Kind", ">Jobs", NULL });
    for (enum iop_survey_counts i = 0; i < IOP_CENSUSES; i++) {
        bool is_stale = i == IOP_RUNNING && doc->page && doc->page->stale_since;
        iop_doc_add_text(table, is_stale ? "With I/O, and no known end" : kinds[i]);
        add_number(table, &counts, iop_survey_counts_of(survey, IOP_PRESENT, i),
                   iop_survey_counts_of(survey, IOP_BEFORE, i));
    }
    iop_doc_table_section(doc, "Jobs", NULL, table);
}

static void write_totals(const struct iop_document *doc, const struct iop_survey *survey) {
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Figure", ">Total", NULL });
    for (size_t i = IOP_AMOUNT_READ_BYTES; i < IOP_AMOUNTS; i++) {
        iop_doc_add_text(table, iop_amount_figures[i].title);
        bool is_small = i == IOP_AMOUNT_SMALL_READS || i == IOP_AMOUNT_SMALL_WRITES;
        add_marked(table, &iop_amount_figures[i], survey->tally->amounts.of[i],
                   survey->tally[IOP_BEFORE].amounts.of[i],
                   i < IOP_AMOUNT_ESTIMATES &&
                       iop_rank_by_is_estimate(&survey->tally->amounts,
                                               is_small ? IOP_MOST_SMALL : IOP_MOST_BYTES));
    }
    iop_doc_table_section(doc, "Totals", NULL, table);
}

static void write_activity(const struct iop_document *doc, const struct iop_survey *survey) {
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ "Figure", "Direction", ">0 B/s", ">128 KiB/s", ">1 MiB/s", NULL });
    for (size_t i = 0; i < IOP_SURVEY_ACTIVITIES; i++) {
        const struct iop_figure *figure = &iop_criteria[IOP_CRITERION_INTENSITY + i];
        for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++) {
            iop_doc_add_text(table, figure->title);
            iop_doc_add_text(table, directions[direction]);
            for (size_t level = 0; level < IOP_SURVEY_THRESHOLDS; level++)
                add_percentile(table, survey, figure, direction,
                               IOP_CRITERION_BY_THRESHOLD + level * IOP_SURVEY_ACTIVITIES + i,
                               IOP_SURVEY_MOST_PERCENT);
        }
    }
    iop_doc_table_section(
        doc, "Intensity, burstiness and parallel intensity",
        "80% of the jobs are at or below these values. A node is active above the rate "
        "that heads the column.",
        table);
}

static void write_top_share(const struct iop_document *doc, const struct iop_survey *survey) {
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Figure", ">Read", ">Write", NULL });
    const struct iop_survey_tally *now = survey->tally, *before = &now[IOP_BEFORE];
    for (size_t i = IOP_CRITERION_BYTES; i <= IOP_CRITERION_OPS; i++) {
        iop_doc_add_text(table, iop_criteria[i].title);
        for (size_t direction = 0; direction < IOP_DIRECTIONS; direction++)
            add_number(table, &shares,
                       iop_spread_top_share(&now->spread[direction][i], IOP_SURVEY_TOP_PERCENT),
                       iop_spread_top_share(&before->spread[direction][i], IOP_SURVEY_TOP_PERCENT));
    }
    iop_doc_table_section(doc, "The share of the top 20% of jobs",
                          "The jobs are ranked anew for each figure.", table);
}

static void write_percentiles(const struct iop_document *doc, const struct iop_survey *survey) {
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){
        "Figure", "Direction", ">Jobs", ">20%", ">50%", ">80%", ">95%", ">99%", ">Highest", NULL });
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        size_t ways = !iop_criteria[i].name ? 0 : i < IOP_CRITERION_OPENS ? IOP_DIRECTIONS : 1;
        for (size_t direction = 0; direction < ways; direction++) {
            iop_doc_add_text(table, iop_criteria[i].title);
            iop_doc_add_text(table, ways > 1 ? directions[direction] : "");
            add_number(table, &counts, (double)survey->tally->spread[direction][i].count, NAN);
            for (size_t k = 0; k < IOP_SURVEY_PERCENTILES; k++)
                add_percentile(table, survey, &iop_criteria[i], direction, i,
                               iop_survey_percentiles[k]);
        }
    }
    iop_doc_table_section(doc, "Percentiles",
                          "Each column has the value that this share of the jobs does not exceed.",
                          table);
}

static void write_top_list(const struct iop_document *doc, const struct iop_survey *survey,
                           enum iop_group_by group_by, enum iop_rank_by rank_by) {
    static const char *const titles[IOP_LEAGUES][IOP_RANK_BYS] = {
        { NULL, "Users by bytes", "Users by metadata operations" },
        { "Accounts by small requests", "Accounts by bytes", "Accounts by metadata operations" },
        { "File systems by small requests", "File systems by bytes",
          "File systems by metadata operations" },
        { "Jobs by small requests", "Jobs by bytes", "Jobs by metadata operations" },
    };
    static const char *const keys[] = { "User", "Account", "File system", "Job" };
    static const char *const figures[] = { ">Small requests", ">Bytes", ">Operations" };
    bool jobs = group_by == IOP_JOBS;
    struct iop_survey_rank_entry places[IOP_SURVEY_LONGEST_TOP];
    size_t count = iop_survey_rank(survey, group_by, rank_by, places);
    if (!titles[group_by][rank_by] || (!jobs && count == 1 && !places->ranked_item->key))
        return;
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ keys[group_by], figures[rank_by], ">Share", jobs ? "User" : ">Jobs",
                          jobs ? "Name" : NULL, NULL });
    for (size_t i = 0; i < count; i++) {
        const struct iop_ranked_item *item = places[i].ranked_item;
        if (group_by == IOP_USERS || group_by == IOP_ACCOUNTS)
            add_owner(table, survey, group_by == IOP_USERS ? "user" : "account", item->key);
        else
            (jobs ? iop_doc_add_job : iop_doc_add_text)(table, item->key);
        add_marked(table, rank_by == IOP_MOST_BYTES ? &sizes : &counts, places[i].value,
                   places[i].previous, iop_rank_by_is_estimate(item->amounts, rank_by));
        iop_doc_add_share(table, places[i].share, IOP_COLOUR_META);
        if (jobs) {
            add_owner(table, survey, "user", item->user);
            iop_doc_add_text(table, item->name);
        } else {
            add_number(table, &counts, item->amounts->of[IOP_AMOUNT_JOBS], NAN);
        }
    }
    iop_doc_table_section(doc, titles[group_by][rank_by],
                          jobs && survey->compares
                              ? "Each is compared with the job that had its place before."
                              : NULL,
                          table);
}

const struct iop_form_field iop_survey_form[] = {
    { "since", "From", .hint = "30d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .hint = "the latest job", IOP_INPUT_TIME },
    { "min_duration", "Ran for at least", .hint = "1h" },
    { "fs", "File system", .hint = "all" },
    { "user", "User", .hint = "all" },
    { "account", "Account", .hint = "all" },
    { "name", "Job name", .hint = "all" },
    { "cluster", "Cluster", .hint = "all" },
    { "side", "Side", "best view", IOP_INPUT_CHOICE,
      (const char *const[]){ "client", "server", NULL } },
    { "limit", "Rows in a top list", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

static void write_tile(struct iop_page *page, const struct iop_figure *figure, double value,
                       double previous) {
    char *note = iop_format("%s before", value_label(figure, previous).text);
    iop_html_tile(page, figure->title, value_label(figure, value).text,
                  isnan(previous) ? NULL : note);
    free(note);
}

static void write_tiles(struct iop_page *page, const struct iop_survey *survey) {
    static const struct iop_figure jobs = { .title = "Jobs with I/O", .unit = IOP_UNIT_COUNT };
    static const struct iop_figure small = { .title = "Small requests", .unit = IOP_UNIT_COUNT };
    static const struct iop_figure meta = { .title = "Metadata operations",
                                            .unit = IOP_UNIT_COUNT };
    const struct iop_survey_amounts *now = &survey->tally->amounts;
    const struct iop_survey_amounts *before = &survey->tally[IOP_BEFORE].amounts;
    iop_html(page, "<div class=\"tiles\">");
    write_tile(page, &jobs, now->of[IOP_AMOUNT_JOBS],
               iop_survey_counts_of(survey, IOP_BEFORE, IOP_WITH_IO));
    for (size_t i = IOP_AMOUNT_READ_BYTES; i <= IOP_AMOUNT_WRITE_BYTES; i++)
        write_tile(page, &iop_amount_figures[i], now->of[i], before->of[i]);
    write_tile(page, &small, iop_rank_by_of(now, IOP_MOST_SMALL),
               iop_rank_by_of(before, IOP_MOST_SMALL));
    write_tile(page, &meta, iop_rank_by_of(now, IOP_MOST_META),
               iop_rank_by_of(before, IOP_MOST_META));
    iop_html(page, "</div>\n");
}

static void write_heat_maps(struct iop_page *page, const struct iop_survey *survey) {
    const struct iop_survey_tally *now = survey->tally;
    if (now->amounts.of[IOP_AMOUNT_JOBS] == 0)
        return;
    iop_html(page,
             "<section class=\"card\"><h2>Reading against writing</h2><p class=\"note\">The "
             "stronger a cell, the more jobs it holds. Along each axis, bars count the jobs, and "
             "the curve is the share of them up to that value%s.</p><div class=\"heats\">",
             survey->compares ? "; the dashed one is of the period before" : "");
    for (size_t i = 0; i < IOP_CRITERIA; i++) {
        const struct iop_figure *figure = &iop_criteria[i];
        if (!now->heat[i] || now->heat[i]->count == 0)
            continue;
        iop_html(page, "<div><h3>%s <span class=\"note\">of %zu job%s</span></h3>", figure->title,
                 (size_t)now->heat[i]->count, now->heat[i]->count > 1 ? "s" : "");
        iop_draw_heat(page, figure->title, figure->is_index, now->heat[i], now[IOP_BEFORE].heat[i]);
        iop_html(page, "</div>");
    }
    iop_html(page, "</div></section>\n");
}

/* All but the verdict and its table, whose place depends on the form. */
static void write_figures(const struct iop_document *doc, const struct iop_survey *survey) {
    if (iop_survey_counts_of(survey, IOP_PRESENT, IOP_WITH_IO) == 0) {
        write_job_counts(doc, survey);
        return;
    }
    write_small_sizes(doc, survey);
    iop_doc_group(doc, "pair");
    write_job_counts(doc, survey);
    write_totals(doc, survey);
    write_activity(doc, survey);
    write_top_share(doc, survey);
    iop_doc_group_end(doc);
    /* The percentiles are the terminal's form of the heat maps, and an appendix on the page. */
    if (doc->page)
        write_heat_maps(doc->page, survey);
    else
        write_percentiles(doc, survey);
    iop_doc_group(doc, "pair");
    for (enum iop_group_by group_by = 0; group_by < IOP_LEAGUES; group_by++)
        for (enum iop_rank_by rank_by = 0; rank_by < IOP_RANK_BYS; rank_by++)
            write_top_list(doc, survey, group_by, rank_by);
    iop_doc_group_end(doc);
    if (doc->page)
        write_percentiles(doc, survey);
}

/* The verdict comes first on a page, and last in text, where a terminal leaves it in sight. */
static int write_survey(const struct iop_document *doc, const struct iop_database *db,
                        const struct iop_query *query, struct iop_error *err) {
    struct iop_survey *survey = iop_survey_create(db, query, err);
    if (!survey)
        return -1;
    char *scope = describe_scope(survey), *verdict = describe_verdict(survey);
    if (doc->page) {
        iop_page_begin(doc->page, "Survey");
        iop_html(doc->page, "<h1>Survey</h1><p class=\"note\">%s</p>\n", scope);
        iop_html_form(doc->page, iop_survey_form);
        write_tiles(doc->page, survey);
        iop_doc_section(doc, "Who makes the most small requests?", NULL);
        iop_doc_paragraph(doc, verdict);
        iop_doc_write_table(doc, small_users(survey));
        iop_doc_section_end(doc);
        write_figures(doc, survey);
        iop_page_end(doc->page);
    } else {
        iop_doc_paragraph(doc, scope);
        write_figures(doc, survey);
        iop_doc_table_section(doc, "Users by small requests", NULL, small_users(survey));
        iop_doc_paragraph(doc, verdict);
    }
    free(scope);
    free(verdict);
    iop_survey_destroy(survey);
    return 0;
}

int iop_survey_text(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err) {
    return write_survey(&(struct iop_document){ .text = out }, db, query, err);
}

int iop_survey_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, struct iop_error *err) {
    return write_survey(&(struct iop_document){ .page = page }, db, query, err);
}
