#include "tools/dashboard/front_page.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"

enum { ALERTS_UNFOLDED = 4, MOST_ALERTS_SHOWN = 100 };

/* An alert is open if it has no time of resolution. */
struct listed_alert {
    const struct iop_alert *alert;
    iop_time resolved;
};

struct alert_list {
    struct listed_alert *item;
    size_t count, capacity;
};

struct alerts {
    struct alert_list open, recent, of_monitoring;
    size_t open_of_monitoring;
};

static bool is_latest(const struct iop_front *front) {
    return front->at == IOP_NO_TIME && front->until >= front->newest;
}

static iop_time moment_of(const struct iop_front *front) {
    return front->at == IOP_NO_TIME ? front->until : front->at;
}

static bool is_about_monitoring(const struct iop_alert *alert) {
    static const char *const rules[] = { "node_silent", "source_down", "clock_skew",
                                         "job_feed_silent", "total_silence" };
    for (size_t i = 0; i < IOP_COUNT_OF(rules); i++)
        if (iop_compare_text(alert->rule, rules[i]) == 0)
            return true;
    return false;
}

/* The first change says what the trouble was. */
static void sort_alert(struct alerts *alerts, const struct iop_front *front,
                       const struct iop_alert *first, iop_time resolved, struct alert_list *usual) {
    if (!iop_front_has_alert(front, first))
        return;
    struct alert_list *list = is_about_monitoring(first) ? &alerts->of_monitoring : usual;
    *IOP_PUSH(*list) = (struct listed_alert){ first, resolved };
}

static const struct iop_alert *find_alert(const struct iop_record_list *kept, const char *id,
                                          const char *state) {
    IOP_EACH (record, *kept)
        if (strcmp(record->alert->id, id) == 0 && strcmp(record->alert->state, state) == 0)
            return record->alert;
    return NULL;
}

static unsigned severity_of(const struct iop_alert *alert) {
    unsigned severity = IOP_CRITICAL;
    while (severity > IOP_INFO && iop_compare_text(alert->severity, iop_severities[severity]) != 0)
        severity--;
    return severity;
}

static int compare_open(const void *a, const void *b) {
    const struct iop_alert *left = ((const struct listed_alert *)a)->alert;
    const struct iop_alert *right = ((const struct listed_alert *)b)->alert;
    int order = (int)severity_of(right) - (int)severity_of(left);
    order = order ? order : IOP_COMPARE(right->time, left->time);
    return order ? order : strcmp(left->id, right->id);
}

/* The latest come first, but of the open ones the worst. */
static struct alerts sort_alerts(const struct iop_front *front) {
    struct alerts alerts = { 0 };
    for (size_t i = front->firing.count; i-- > 0;) {
        const struct iop_alert *alert = front->firing.item[i].alert;
        const struct iop_alert *end = find_alert(&front->changes, alert->id, "resolved");
        sort_alert(&alerts, front, alert, end ? end->time : IOP_NO_TIME, &alerts.open);
    }
    IOP_SORT(alerts.open, compare_open);
    IOP_SORT(alerts.of_monitoring, compare_open);
    alerts.open_of_monitoring = alerts.of_monitoring.count;
    for (size_t i = front->changes.count; i-- > 0;) {
        const struct iop_alert *end = front->changes.item[i].alert;
        if (strcmp(end->state, "resolved") != 0 || find_alert(&front->firing, end->id, "firing"))
            continue;
        const struct iop_alert *first = find_alert(&front->changes, end->id, "firing");
        sort_alert(&alerts, front, first ? first : end, end->time, &alerts.recent);
    }
    return alerts;
}

static void show_alerts(struct iop_page *page, const char *title, const struct alert_list *list,
                        size_t unfolded) {
    if (list->count == 0)
        return;
    iop_html(page, "<section class=\"card\"><h2>%s</h2>\n", title);
    for (size_t i = 0; i < IOP_MIN(list->count, MOST_ALERTS_SHOWN); i++) {
        if (i == unfolded)
            iop_html(page, "<details><summary>%zu more</summary>", list->count - unfolded);
        iop_html_alert(page, list->item[i].alert, list->item[i].resolved, false);
    }
    if (list->count > MOST_ALERTS_SHOWN)
        iop_html(page, "<p class=\"note\"><code>iopulse alerts</code> lists the rest.</p>");
    if (list->count > unfolded)
        iop_html(page, "</details>");
    iop_html(page, "</section>\n");
}

static void show_time_field(struct iop_page *page, const char *label, const char *name,
                            bool is_given, iop_time time) {
    iop_html(page,
             "<label>%s <input name=\"%s\" size=\"23\" value=\"%s\" placeholder=\"%s\"></label>",
             label, name, is_given ? iop_zoned_time_label(time).text : "",
             iop_zoned_time_label(time).text);
}

static void begin_link(struct iop_page *page, const char *fs) {
    iop_html(page, "<a href=\"./?");
    if (fs) {
        iop_html(page, "fs=");
        iop_html_parameter(page, fs);
        iop_html(page, "&amp;");
    }
}

/* To the same range and moment. */
static void link_to_fs(struct iop_page *page, const struct iop_front *front, const char *fs,
                       const char *text) {
    const struct iop_front_request *request = &front->request;
    begin_link(page, fs);
    if (request->since != IOP_NO_TIME)
        iop_html(page, "since=%.0f&amp;", iop_seconds(request->since));
    if (request->until != IOP_NO_TIME)
        iop_html(page, "until=%.0f&amp;", iop_seconds(request->until));
    if (front->at != IOP_NO_TIME)
        iop_html(page, "at=%.3f&amp;", iop_seconds(front->at));
    iop_html(page, "last=%.0f\">%s</a>", iop_seconds(request->last), text);
}

static void show_controls(struct iop_page *page, const struct iop_front *front) {
    static const char *const choices[][2] = { { "1h", "hour" },
                                              { "6h", "6 hours" },
                                              { "24h", "24 hours" },
                                              { "7d", "7 days" },
                                              { "30d", "30 days" } };
    const struct iop_front_request *request = &front->request;
    iop_html(page, "<p>The last ");
    for (size_t i = 0; i < IOP_COUNT_OF(choices); i++) {
        iop_html(page, "%s", i ? " · " : "");
        begin_link(page, request->fs);
        iop_html(page, "last=%s\">%s</a>", choices[i][0], choices[i][1]);
    }
    if (request->fs) {
        iop_html(page, " &nbsp;|&nbsp; ");
        link_to_fs(page, front, NULL, "All file systems");
    }
    iop_html(page, "</p>\n<form class=\"filters\" action=\"./\">");
    if (request->fs)
        iop_html(page, "<input type=\"hidden\" name=\"fs\" value=\"%s\">", request->fs);
    iop_html(page, "<input type=\"hidden\" name=\"last\" value=\"%.0f\">",
             iop_seconds(request->last));
    show_time_field(page, "From", "since", request->since != IOP_NO_TIME, front->since);
    show_time_field(page, "Until", "until", request->until != IOP_NO_TIME, front->until);
    iop_html(page, "<label>Who was it at <input name=\"at\" size=\"23\" placeholder=\"03:12, or a "
                   "date and time\">"
                   "</label><button>Show</button></form>\n");
}

static void show_tiles(struct iop_page *page, const struct iop_front *front,
                       const struct alerts *alerts) {
    double heard = front->histories.count ? 1 : NAN;
    IOP_EACH (history, front->histories) {
        const struct iop_load *load = iop_front_moment(front, *history);
        heard = fmin(heard, load ? load->heard : 0);
    }
    bool is_served = page->links == IOP_SERVED_LINKS;
    struct iop_label newest = iop_zoned_time_label(front->newest);
    char *age = iop_format(
        "%s old", iop_duration_label(iop_seconds(IOP_MAX(front->now - front->newest, 0))).text);
    iop_html(page, "<div class=\"tiles\">");
    iop_html_tile(page, is_latest(front) ? "Open alerts" : "Alerts open then",
                  iop_count_label((double)alerts->open.count).text, "about jobs and file systems");
    iop_html_tile(page, "Monitoring alerts",
                  iop_count_label((double)alerts->open_of_monitoring).text,
                  is_latest(front) ? "open" : "open then");
    iop_html_tile(page, "Heard", iop_percent_label(heard).text, "of the least heard file system");
    iop_html_tile(
        page, is_served || !front->is_live ? "Newest data" : "Newest data, when this was written",
        front->is_live ? age : "From a replay", newest.text);
    iop_html(page, "</div>\n");
    free(age);
}

static void show_summary_row(struct iop_page *page, const struct iop_front *front, size_t number,
                             size_t section) {
    const struct iop_load_history *history = front->histories.item[number];
    const struct iop_load *load = iop_front_moment(front, history);
    const struct iop_fullness *fullness = iop_front_fullness(front, history->fs);
    iop_html(page, "<tr><td>");
    if (page->links == IOP_SERVED_LINKS)
        link_to_fs(page, front, history->fs, history->fs);
    else
        iop_html(page, "<a href=\"#fs%zu\">%s</a>", section, history->fs);
    iop_html(page, " <span class=\"note\">%ss</span></td>", history->side);
    if (load) {
        iop_html_cell(page, IOP_UNIT_BYTE_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_BYTES));
        iop_front_leader_cell(page, load, IOP_BY_BYTES);
        iop_html_cell(page, IOP_UNIT_COUNT_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_OPS));
        iop_html_cell(page, IOP_UNIT_COUNT_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_META));
        iop_front_leader_cell(page, load, IOP_BY_META);
        iop_html_cell(page, IOP_UNIT_SHARE, load->heard);
    } else {
        iop_html(page, "<td class=\"missing\" colspan=\"6\">No data. Last heard %s</td>",
                 iop_zoned_time_label(history->newest).text);
    }
    iop_html_cell(page, IOP_UNIT_SHARE, fullness ? fullness->bytes_share : NAN);
    iop_html(page, "</tr>\n");
}

/* Returns the number after the last of the histories of one file system. */
static size_t end_of_fs(const struct iop_front *front, size_t first) {
    size_t end = first;
    while (end < front->histories.count &&
           strcmp(front->histories.item[end]->fs, front->histories.item[first]->fs) == 0)
        end++;
    return end;
}

static void show_summary(struct iop_page *page, const struct iop_front *front) {
    iop_html(page, "<section class=\"card\" id=\"overview\"><h2>At %s</h2>\n",
             is_latest(front) ? "the latest moment" : iop_zoned_time_label(moment_of(front)).text);
    iop_html_table(page, (const char *[]){ "File system", ">Data", "Most data", ">Requests",
                                           ">Metadata", "Most metadata", ">Heard", ">Full", NULL });
    for (size_t first = 0; first < front->histories.count; first = end_of_fs(front, first))
        for (size_t i = first; i < end_of_fs(front, first); i++)
            show_summary_row(page, front, i, first);
    iop_html_table_end(page);
    iop_html(page,
             "<p class=\"note\">What clients ask for includes cache hits, so less may reach the "
             "servers. The two sides are never added up.</p></section>\n");
}

static void show_moment(struct iop_page *page, const struct iop_front *front,
                        const struct iop_load_history *history) {
    const struct iop_load *load = iop_front_moment(front, history);
    iop_html(page, "<div class=\"moment\"><h3>Who %s, as %ss see it</h3>\n",
             is_latest(front) ? "loads it at the latest moment" : "loaded it then", history->side);
    if (load) {
        bool is_cached = strcmp(history->side, "client") == 0 && !iop_is_local_fs(history->fs);
        iop_html(page, "<p class=\"note\">The %.10g s from %s%s. Heard: %s.%s</p>\n",
                 iop_seconds(load->end - load->start), iop_zoned_time_label(load->start).text,
                 front->request.within ? ", the busiest of the time that was clicked" : "",
                 iop_percent_label(load->heard).text, is_cached ? " Includes cache hits." : "");
        iop_front_loaders(page, load);
        iop_front_targets(page, load);
    } else {
        iop_html(page,
                 "<p class=\"missing\">No data for %s: nothing was heard, so the load is not "
                 "known.</p>\n",
                 iop_zoned_time_label(moment_of(front)).text);
    }
    iop_html(page, "</div>\n");
}

static void show_fs(struct iop_page *page, const struct iop_front *front, size_t first) {
    const char *fs = front->histories.item[first]->fs;
    const struct iop_fullness *fullness = iop_front_fullness(front, fs);
    size_t end = end_of_fs(front, first);
    iop_html(page, "<section class=\"card\" id=\"fs%zu\"><h2>%s</h2>\n", first, fs);
    /* A moment that was asked for comes first. */
    for (size_t i = first; i < end && front->at != IOP_NO_TIME; i++)
        show_moment(page, front, front->histories.item[i]);
    for (size_t i = first; i < end; i++) {
        iop_html(page, "<h3>Over time, as %ss see it</h3>\n", front->histories.item[i]->side);
        iop_front_charts(page, front, i);
        if (front->at == IOP_NO_TIME)
            show_moment(page, front, front->histories.item[i]);
    }
    if (fullness) {
        iop_html(page, "<h3>Fullness</h3>\n");
        iop_front_fullest(page, fullness);
    }
    iop_html(page, "</section>\n");
}

static void show_range(struct iop_page *page, const struct iop_front *front) {
    struct alerts alerts = sort_alerts(front);
    bool is_served = page->links == IOP_SERVED_LINKS;
    iop_html(page,
             "<p class=\"note\">From %s until %s. <a href=\"%s\">Who should hear about small "
             "I/O?</a></p>\n",
             iop_zoned_time_label(front->since).text, iop_zoned_time_label(front->until).text,
             is_served ? "jobs?sort=small" : "jobs.html#small");
    if (is_served)
        show_controls(page, front);
    if (front->is_stale)
        iop_html(page,
                 "<p class=\"missing\">Nothing has been stored since %s. That is not idleness: "
                 "check the "
                 "agents, the brokers and <code>iopulse run</code>.</p>\n",
                 iop_zoned_time_label(front->newest).text);
    if (!front->request.fs || is_latest(front))
        show_tiles(page, front, &alerts);
    if (!front->request.fs)
        show_summary(page, front);
    show_alerts(page, is_latest(front) ? "Open alerts" : "Alerts that were open then", &alerts.open,
                ALERTS_UNFOLDED);
    show_alerts(page, "Alerts about the monitoring", &alerts.of_monitoring, ALERTS_UNFOLDED);
    for (size_t first = 0; first < front->histories.count; first = end_of_fs(front, first))
        show_fs(page, front, first);
    show_alerts(page, "Alerts that ended in this range", &alerts.recent, ALERTS_UNFOLDED);
    free(alerts.open.item);
    free(alerts.recent.item);
    free(alerts.of_monitoring.item);
}

void iop_front_page(struct iop_page *page, const struct iop_front *front) {
    const char *title = front->request.fs ? front->request.fs : "File systems";
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n", title);
    if (front->newest == IOP_NO_TIME)
        iop_html(page,
                 "<p class=\"missing\">The database has no load yet. <code>iopulse run</code> and "
                 "<code>iopulse replay</code> store it, with <code>--db</code>.</p>\n");
    else
        show_range(page, front);
    iop_page_end(page);
}
