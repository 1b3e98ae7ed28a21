#include "tools/users/pages.h"

#include "runtime/base/calendar.h"
#include "runtime/database/load_query.h"
#include "runtime/database/survey_query.h"
#include "runtime/database/viewer.h"
#include "runtime/output/best_view.h"
#include "runtime/system/logins.h"
#include "tools/cli/command.h"
#include "tools/document/document.h"
#include "tools/job/list_page.h"
#include "tools/users/records.h"

enum { HISTORY_DAYS = 91, RANKING_DAYS = 30, MOST_DAYS = 1100, ACCOUNT_USERS = 20 };

const struct iop_option iop_history_parameters[] = {
    { IOP_OPTION(iop_history_request, name, TEXT) },
    { IOP_OPTION(iop_history_request, since, TIME) },
    { IOP_OPTION(iop_history_request, until, TIME) },
    { IOP_OPTION(iop_history_request, limit, COUNT), .fallback = "20", .min = 1, .max = 1000 },
    { 0 },
};

const struct iop_option iop_users_parameters[] = {
    { .name = "account",
      .type = IOP_OPT_TEXT,
      .offset = offsetof(struct iop_history_request, name) },
    { IOP_OPTION(iop_history_request, since, TIME) },
    { IOP_OPTION(iop_history_request, until, TIME) },
    { IOP_OPTION(iop_history_request, limit, COUNT), .fallback = "50", .min = 1, .max = 10000 },
    { 0 },
};

const struct iop_form_field iop_history_form[] = {
    { "name", "Name", .input = IOP_INPUT_HIDDEN },
    { "since", "From", .hint = "91d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .hint = "the newest data", IOP_INPUT_TIME },
    { "limit", "Jobs listed", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

const struct iop_form_field iop_users_form[] = {
    { "account", .label = "Account" },
    { "since", "From", .hint = "30d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .hint = "the newest data", IOP_INPUT_TIME },
    { "limit", "Users listed", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

/* An end that was not given follows the data, which in a replayed database may be long ago. */
static int choose_range(struct iop_query *query, const struct iop_database *db,
                        const struct iop_history_request *request, iop_time usual,
                        struct iop_error *err) {
    double first_job = NAN, last_job = NAN, first_load = NAN, last_load = NAN;
    if (iop_survey_query_starts(db, &first_job, &last_job, err) != 0 ||
        iop_load_first_start(db, &first_load, err) != 0 ||
        iop_load_last_end(db, &last_load, err) != 0)
        return -1;
    double now = iop_seconds(iop_wall_clock());
    iop_time first = iop_time_from_seconds(fmin(fmin(first_job, first_load), now));
    iop_time last = iop_time_from_seconds(fmin(fmax(last_job, last_load), now) + 1);
    query->until = request->until != IOP_NO_TIME ? request->until : last;
    query->since = request->since != IOP_NO_TIME ? request->since : query->until - usual;
    if (request->since == IOP_NO_TIME && first < query->until)
        query->since = IOP_MAX(query->since, first);
    query->until = IOP_MAX(query->until, query->since + IOP_SECOND);
    if (query->until - query->since > MOST_DAYS * IOP_DAY)
        return iop_misuse(err, "since: the range can be at most %d days long", MOST_DAYS);
    return 0;
}

static void begin_page(struct iop_page *page, const char *title, const struct iop_query *query,
                       const struct iop_form_field *form) {
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n<p class=\"note\">From %s until %s.</p>\n", title,
             iop_zoned_time_label(query->since).text, iop_zoned_time_label(query->until).text);
    iop_html_form(page, form);
}

/* Up to the link's text. `list` is the page, and `rule` may be NULL. */
static void begin_link(struct iop_page *page, const char *list, const struct iop_query *query,
                       const char *rule) {
    iop_html(page, "<a href=\"%s?%s=", list, query->user ? "user" : "account");
    iop_html_parameter(page, query->user ? query->user : query->account);
    iop_html(page, "&amp;since=%s&amp;until=%s%s", iop_time_parameter(query->since).text,
             iop_time_parameter(query->until).text, rule ? "&rule=" : "");
    iop_html_parameter(page, rule ? rule : "");
    iop_html(page, "\">");
}

static void show_ranked_user(struct iop_page *page, const struct iop_ranked_user *user) {
    iop_html(page, "<tr><td>");
    iop_html_user(page, user->user);
    iop_html(page, "</td><td>");
    IOP_EACH (count, user->rules)
        iop_html(page, "<span class=\"tag %s\">%s ×%zu</span> ", iop_severities[count->severity],
                 count->rule, (size_t)count->alerts);
    iop_html(page, "</td>");
    iop_html_cell(page, IOP_UNIT_COUNT, (double)user->incidents);
    iop_html_marked_cell(page, IOP_UNIT_COUNT, user->lost_node_hours, true);
    iop_html_cell(page, IOP_UNIT_COUNT, (double)user->flagged_jobs);
    iop_html_cell(page, IOP_UNIT_COUNT, user->flagged_node_hours);
    iop_html(page, "<td>%s</td></tr>\n",
             user->last == IOP_NO_TIME ? NULL : iop_date_label(user->last).text);
}

static void show_ranking(struct iop_page *page, const struct iop_user_ranking *ranking,
                         size_t limit) {
    iop_html(page, "<section class=\"card\" id=\"ranking\"><h2>Who most needs advice</h2>\n");
    if (ranking->count == 0) {
        iop_html(page, "<p>No rule fired for any user in this range.</p></section>\n");
        return;
    }
    iop_html_table(page, (const char *[]){ "User", "Alerts", ">Incidents caused",
                                           ">Node-hours that they cost", ">Flagged jobs",
                                           ">Their node-hours", "Last", NULL });
    for (size_t i = 0; i < IOP_MIN(ranking->count, limit); i++)
        show_ranked_user(page, ranking->item[i]);
    iop_html_table_end(page);
    iop_html(page, "<p class=\"note\">Those who delayed jobs or caused a critical alert come "
                   "first, and then those with a warning. "
                   "Within each group, the order is by the sum of the two columns of node-hours.");
    if (ranking->count > limit)
        iop_html(page, " These are the first %zu of %zu users.", limit, ranking->count);
    iop_html(page, "</p></section>\n");
}

int iop_users_page(struct iop_page *page, bool as_json, const struct iop_database *db,
                   const struct iop_history_request *request, struct iop_error *err) {
    struct iop_query query = { .account = request->name };
    struct iop_user_ranking ranking = { 0 };
    int rc = choose_range(&query, db, request, RANKING_DAYS * IOP_DAY, err);
    rc = rc ? rc : iop_user_ranking_read(&ranking, db, &query, err);
    if (rc == 0 && as_json) {
        iop_user_ranking_json(&page->html, &ranking, request->limit);
    } else if (rc == 0) {
        begin_page(page, "Users", &query, iop_users_form);
        size_t led = db->viewer ? db->viewer->accounts.count : 0;
        for (size_t i = 0; i < led; i++) {
            iop_html(page, i ? ", " : "<p>You lead ");
            iop_html_account(page, db->viewer->accounts.item[i]);
            iop_html(page, i + 1 < led ? "" : ".</p>\n");
        }
        show_ranking(page, &ranking, request->limit);
        iop_page_end(page);
    }
    iop_user_ranking_free(&ranking);
    return rc;
}

static const struct {
    const char *title, *column;
    enum iop_unit unit;
    unsigned colour;
} uses[IOP_USES] = {
    { "Data read and written", ">Data", IOP_UNIT_BYTES, IOP_COLOUR_READ },
    { "Small requests", ">Small requests", IOP_UNIT_COUNT, IOP_COLOUR_WRITE },
    { "Metadata operations", ">Metadata", IOP_UNIT_COUNT, IOP_COLOUR_META },
    { "Time spent waiting", ">Waited", IOP_UNIT_SECONDS, IOP_COLOUR_META + 1 },
};

static void show_tiles(struct iop_page *page, const struct iop_history_period *total) {
    const struct iop_use_sum *wait = &total->use[IOP_USE_WAIT];
    iop_html(page, "<div class=\"tiles\">");
    iop_html_tile(page, "Jobs with I/O", iop_count_label((double)total->jobs).text, NULL);
    iop_html_tile(page, "Their node-hours", iop_count_label(total->node_hours).text, NULL);
    iop_html_tile(page, "Flagged jobs", iop_count_label((double)total->flagged).text, NULL);
    iop_html_tile(page, "Alerts", iop_count_label((double)total->alerts).text, NULL);
    iop_html_tile(page, "Waited",
                  iop_marked_label(iop_duration_label(iop_use_rate(wait)), wait->is_estimate).text,
                  wait->node_hours > 0 ? "for each node-hour" : "not known");
    iop_html(page, "</div>\n");
}

/* Returns how many alerts the rule has, or 0 if this is not the latest of them. */
static size_t count_if_latest(const struct iop_record_list *alerts, size_t index,
                              struct iop_map *shown) {
    const char *rule = alerts->item[index].alert->rule;
    size_t count = 0;
    if (!rule || iop_map_get(shown, rule, strlen(rule)))
        return 0;
    iop_map_put(shown, rule, strlen(rule), shown);
    IOP_EACH (record, *alerts)
        count += iop_compare_text(record->alert->rule, rule) == 0;
    return count;
}

static void show_rule(struct iop_page *page, const struct iop_history *history,
                      const struct iop_alert *alert, size_t count) {
    iop_html(
        page,
        "<div class=\"alert %s\"><p><span class=\"tag\">%s</span> <b>%s</b> <span class=\"note\">",
        alert->severity, alert->severity, alert->rule);
    begin_link(page, "alerts", &history->query, alert->rule);
    iop_html(page, "%zu alert%s</a>, the latest at %s</span></p><p>%s</p>", count,
             count == 1 ? "" : "s", iop_zoned_time_label(alert->time).text, alert->summary);
    if (alert->advice)
        iop_html(page, "<p><i>%s</i></p>", alert->advice);
    iop_html_alert_end(page);
}

/* Each rule once, the worst first. */
static void show_warnings(struct iop_page *page, const struct iop_history *history) {
    struct iop_map shown = { 0 };
    iop_html(page, "<section class=\"card\" id=\"warnings\"><h2>Warnings and advice</h2>\n");
    for (unsigned severity = IOP_CRITICAL + 1; severity-- > 0;) {
        for (size_t i = history->alerts.count; i-- > 0;) {
            const struct iop_alert *alert = history->alerts.item[i].alert;
            size_t count = iop_severity_named(alert->severity) == severity
                               ? count_if_latest(&history->alerts, i, &shown)
                               : 0;
            if (count > 0)
                show_rule(page, history, alert, count);
        }
    }
    if (history->alerts.count == 0)
        iop_html(page, "<p>No rule fired in this range.</p>\n");
    iop_html(page, "</section>\n");
    iop_map_free(&shown);
}

static void draw_trend(struct iop_page *page, const struct iop_history *history,
                       enum iop_history_figure use) {
    size_t count = history->periods.count;
    double *rates = iop_alloc(count * sizeof *rates);
    struct iop_label *dates = iop_alloc(count * sizeof *dates);
    const char **labels = iop_alloc(count * sizeof *labels);
    for (size_t i = 0; i < count; i++) {
        rates[i] = iop_use_rate(&history->periods.item[i].use[use]);
        dates[i] = iop_date_label(history->periods.item[i].start);
        labels[i] = dates[i].text + strlen("2026-");
    }
    const struct iop_chart_series series = { "for each node-hour", rates,
                                             .colour = uses[use].colour };
    iop_draw_columns(
        page,
        &(struct iop_chart){
            uses[use].title, history->total.use[use].is_estimate ? "with estimates" : NULL,
            uses[use].unit, .height = 110, .points = count, .series = &series, .count = 1 },
        history->width == IOP_DAY ? "the day on which the jobs began"
                                  : "the week in which the jobs began",
        labels);
    free((void *)labels);
    free(dates);
    free(rates);
}

static void add_at_least(struct iop_doc_table *table, enum iop_unit unit, double value) {
    char *text = iop_format("%s%s", value > 0 ? ">=" : "", iop_unit_label(unit, value).text);
    iop_doc_add_text(table, value > 0 ? text : NULL);
    free(text);
}

static void list_periods(const struct iop_document *doc, const struct iop_history *history) {
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ history->width == IOP_DAY ? "Day" : "Week from", ">Jobs", ">Flagged",
                          ">Alerts", ">Node-hours", NULL });
    for (enum iop_history_figure use = 0; use < IOP_USES; use++)
        iop_doc_column(table, uses[use].column);
    if (history->outside.count > 0) {
        iop_doc_column(table, ">Data outside jobs");
        iop_doc_column(table, ">Metadata outside jobs");
    }
    for (size_t i = history->periods.count; i-- > 0;) {
        const struct iop_history_period *period = &history->periods.item[i];
        if (period->jobs + period->alerts == 0 &&
            isnan(fmax(period->outside_bytes, period->outside_metadata)))
            continue;
        iop_doc_add_text(table, iop_date_label(period->start).text);
        iop_doc_add_number(table, IOP_UNIT_COUNT, (double)period->jobs, false);
        iop_doc_add_number(table, IOP_UNIT_COUNT, (double)period->flagged, false);
        iop_doc_add_number(table, IOP_UNIT_COUNT, (double)period->alerts, false);
        iop_doc_add_number(table, IOP_UNIT_COUNT, period->node_hours, false);
        for (enum iop_history_figure use = 0; use < IOP_USES; use++)
            iop_doc_add_number(table, uses[use].unit, iop_use_rate(&period->use[use]),
                               period->use[use].is_estimate);
        if (history->outside.count > 0) {
            add_at_least(table, IOP_UNIT_BYTES, period->outside_bytes);
            add_at_least(table, IOP_UNIT_COUNT, period->outside_metadata);
        }
    }
    iop_doc_write_table(doc, table);
}

static void show_trend(struct iop_page *page, const struct iop_history *history) {
    const struct iop_document doc = { .page = page };
    if (history->total.jobs + history->outside.count == 0)
        return;
    iop_doc_section(
        &doc, "Trend for each node-hour",
        "Data, small requests, metadata and waiting are those on shared file systems, "
        "divided by the node-hours of the jobs. A time without jobs has no column and no row. "
        "A ~ marks an estimate.");
    iop_doc_group(&doc, "pair");
    for (enum iop_history_figure use = 0; use < IOP_USES; use++)
        if (history->total.use[use].node_hours > 0)
            draw_trend(page, history, use);
    iop_doc_group_end(&doc);
    list_periods(&doc, history);
    iop_doc_section_end(&doc);
}

static void show_outside(struct iop_page *page, const struct iop_history *history) {
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){
        "Host", "File system", "Seen by", ">Read", ">Written", ">Metadata", "Last seen", NULL });
    IOP_EACH (place, history->outside) {
        iop_doc_add_text(table, place->host);
        iop_doc_add_text(table, place->fs);
        iop_doc_add_text(table, strcmp(place->side, "server") == 0 ? "servers" : "clients");
        add_at_least(table, IOP_UNIT_BYTES, place->bytes[IOP_READ]);
        add_at_least(table, IOP_UNIT_BYTES, place->bytes[IOP_WRITE]);
        add_at_least(table, IOP_UNIT_COUNT, place->metadata);
        iop_doc_add_text(table, iop_zoned_time_label(place->last).text);
    }
    iop_doc_table_section(&(struct iop_document){ .page = page }, "Outside jobs",
                          "This is I/O such as that on a login node. It is stored only while it is "
                          "among a file system's busiest, so these are lower bounds.",
                          table);
}

static void show_jobs(struct iop_page *page, const struct iop_history *history,
                      const struct iop_record_list *profiles) {
    struct iop_map named = { 0 };
    iop_html(page, "<section class=\"card\" id=\"list\"><h2>The latest jobs</h2>\n");
    iop_profiles_table(page, profiles->item, profiles->count);
    iop_html(page, "<p class=\"links\">");
    begin_link(page, "jobs", &history->query, NULL);
    iop_html(page, "All jobs of this range</a>");
    IOP_EACH (record, *profiles) {
        const char *account = record->profile->run.account;
        if (history->is_account || !account || iop_map_get(&named, account, strlen(account)))
            continue;
        iop_map_put(&named, account, strlen(account), page);
        iop_html(page, "<span>Account ");
        iop_html_account(page, account);
        iop_html(page, "</span>");
    }
    iop_html(page, "</p></section>\n");
    iop_map_free(&named);
}

static void show_history(struct iop_page *page, const struct iop_history *history,
                         const struct iop_user_ranking *ranking,
                         const struct iop_record_list *profiles, const struct iop_viewer *viewer) {
    const char *account = history->query.account, *user = history->query.user;
    char *title =
        history->is_account
            ? iop_format(iop_viewer_leads(viewer, account) ? "Account %s"
                                                           : "Your jobs in account %s",
                         account)
            : iop_format(iop_viewer_is(viewer, user) ? "User %s" : "User %s in your accounts",
                         user);
    begin_page(page, title, &history->query, iop_history_form);
    show_tiles(page, &history->total);
    show_warnings(page, history);
    if (history->is_account)
        show_ranking(page, ranking, ACCOUNT_USERS);
    show_trend(page, history);
    show_outside(page, history);
    show_jobs(page, history, profiles);
    iop_page_end(page);
    free(title);
}

/* A mistyped name would otherwise look like a user who does nothing wrong. */
static int check_name(const struct iop_history *history, const struct iop_database *db,
                      struct iop_error *err) {
    struct iop_query ever = history->query;
    uint64_t runs = history->total.jobs + history->alerts.count + history->outside.count;
    ever.since = ever.until = IOP_NO_TIME;
    if (runs > 0 || (db->viewer && (iop_viewer_is(db->viewer, ever.user) ||
                                    iop_viewer_leads(db->viewer, ever.account))))
        return 0;
    if (iop_database_count(db, IOP_RUN, &ever, &runs, err) != 0)
        return -1;
    iop_error_set(err, "there is no job of the %s \"%s\"%s", ever.user ? "user" : "account",
                  ever.user ? ever.user : ever.account, db->viewer ? " that you may see" : "");
    return runs == 0;
}

/* To a user, the page of a uid would tell whose it is. */
static const char *user_meant(const struct iop_database *db, const char *name) {
    const char *login = iop_login_of(db->logins, name);
    return iop_viewer_is(db->viewer, login) ? login : name;
}

int iop_history_page(struct iop_page *page, bool as_json, const struct iop_database *db,
                     const struct iop_history_request *request, struct iop_error *err) {
    struct iop_history history = { .is_account = request->is_account };
    struct iop_user_ranking ranking = { 0 };
    struct iop_record_list profiles = { 0 };
    history.query.account = request->is_account ? request->name : NULL;
    history.query.user = request->is_account ? NULL : user_meant(db, request->name);
    int rc = choose_range(&history.query, db, request, HISTORY_DAYS * IOP_DAY, err);
    struct iop_query latest = history.query;
    latest.limit = request->limit;
    latest.best_views = true;
    rc = rc ? rc : iop_history_read(&history, db, err);
    rc = rc ? rc : check_name(&history, db, err);
    rc = rc ? rc : iop_record_list_read(&profiles, db, IOP_PROFILE, &latest, err);
    if (rc == 0 && request->is_account)
        rc = iop_user_ranking_read(&ranking, db, &history.query, err);
    if (rc == 0 && as_json) {
        iop_history_json(&page->html, &history);
        iop_user_ranking_json(&page->html, &ranking, SIZE_MAX);
        iop_record_list_json(&page->html, &profiles);
    } else if (rc == 0) {
        show_history(page, &history, &ranking, &profiles, db->viewer);
    }
    iop_record_list_free(&profiles);
    iop_user_ranking_free(&ranking);
    iop_history_free(&history);
    return rc;
}
