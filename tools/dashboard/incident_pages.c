#include "tools/dashboard/incident_pages.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/output/incident_labels.h"
#include "tools/dashboard/front_page.h"
#include "tools/incident/report.h"

/* The charts show at least so much before and after an incident, for what is usual. */
#define LEAST_MARGIN (10 * IOP_MINUTE)

const struct iop_option iop_incidents_parameters[] = {
    { IOP_LIST_FILTER(since, TIME) },
    { IOP_LIST_FILTER(until, TIME) },
    { IOP_LIST_FILTER(fs, TEXT) },
    { IOP_LIST_FILTER(limit, COUNT), .fallback = "50", .min = 1, .max = 1000 },
    { IOP_OPTION(iop_list_request, page, COUNT), .fallback = "1", .min = 1, .max = 1000000 },
    { 0 },
};

const struct iop_form_field iop_incidents_form[] = {
    { "since", "From", .hint = "7d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .input = IOP_INPUT_TIME },
    { "fs", .label = "File system" },
    { "limit", "Incidents on a page", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

void iop_html_incident_summary(struct iop_page *page, const struct iop_incident *incident) {
    const char *const *rules = incident->rules.items;
    char *title =
        iop_format("%s, from %s", incident->fs, iop_zoned_time_label(incident->start).text);
    iop_html(page, "<div class=\"alert incident %s\"><p><b>", incident->final ? "" : "critical");
    iop_html_incident(page, incident->id, title);
    iop_html(page, "</b> <span class=\"note\">%s %s</span>",
             incident->final                           ? "over after"
             : page->stale_since || incident->replayed ? "not over when the data ended, after"
                                                       : "going on for",
             iop_duration_label(iop_seconds(incident->end - incident->start)).text);
    for (size_t i = 0; i < incident->rules.count; i++)
        iop_html(page, " <span class=\"tag\">%s</span>", rules[i]);
    iop_html(page, "</p><p>%s", incident->summary);
    if (incident->culprits.count > 0) {
        char *culprits = iop_culprits_label(incident);
        iop_html(page, " The load came from %s.", culprits);
        free(culprits);
    }
    iop_html(page, "</p></div>\n");
    free(title);
}

struct incident_listing {
    struct iop_record_list incidents; /* the latest first */
    uint64_t total;
    bool has_more;
};

static int read_listing(struct incident_listing *list, const struct iop_database *db,
                        const struct iop_list_request *request, struct iop_error *err) {
    struct iop_query query = request->query;
    query.offset = (request->page - 1) * query.limit;
    int rc = iop_record_list_read(&list->incidents, db, IOP_INCIDENT, &query, err);
    rc = rc ? rc : iop_database_count(db, IOP_INCIDENT, &query, &list->total, err);
    list->has_more = query.offset + list->incidents.count < list->total;
    return rc;
}

int iop_incidents_page(struct iop_page *page, const struct iop_database *db,
                       const struct iop_list_request *request, struct iop_error *err) {
    struct incident_listing list = { 0 };
    int rc = read_listing(&list, db, request, err);
    iop_page_begin(page, "Incidents");
    iop_html(page, "<h1>Incidents</h1>\n<p class=\"note\">An incident is a file system's alerts "
                   "about load and latency that overlap in time.</p>\n");
    iop_html_form(page, iop_incidents_form);
    iop_html(page, "<section class=\"card\" id=\"list\">");
    iop_html_list_extent(page, request, list.incidents.count, list.total, "incident");
    IOP_EACH (record, list.incidents)
        iop_html_incident_summary(page, record->incident);
    iop_html_pager(page, request->page, list.has_more);
    if (list.has_more && page->links != IOP_SERVED_LINKS)
        iop_html(page, "<p><code>iopulse incidents</code> lists the rest.</p>");
    iop_html(page, "</section>\n");
    iop_page_end(page);
    iop_record_list_free(&list.incidents);
    return rc;
}

int iop_incidents_json(struct iop_buffer *out, const struct iop_database *db,
                       const struct iop_list_request *request, struct iop_error *err) {
    struct incident_listing list = { 0 };
    int rc = read_listing(&list, db, request, err);
    iop_record_list_json(out, &list.incidents);
    if (list.has_more)
        iop_json_more(out, request->query.limit, request->page);
    iop_record_list_free(&list.incidents);
    return rc;
}

static int show_charts(struct iop_page *page, const struct iop_database *db,
                       const struct iop_incident *incident, struct iop_error *err) {
    iop_time margin = IOP_MAX(incident->end - incident->start, LEAST_MARGIN);
    const struct iop_front_request request = { .fs = incident->fs,
                                               .since = incident->start - margin,
                                               .until = incident->end + margin,
                                               .last = margin,
                                               .incident = incident };
    struct iop_front front;
    int rc = iop_front_read(&front, db, &request, err);
    iop_html(page, "<section class=\"card\" id=\"charts\"><h2>Before, during and after</h2>\n");
    if (front.histories.count == 0)
        iop_html(page, "<p class=\"missing\">The load of that time is not stored.</p>\n");
    for (size_t i = 0; rc == 0 && i < front.histories.count; i++) {
        iop_html(page, "<h3>As %ss see it</h3>\n", front.histories.item[i]->side);
        iop_front_charts(page, &front, i);
    }
    iop_html(page, "</section>\n");
    iop_front_free(&front);
    return rc;
}

static void show_tiles(struct iop_page *page, const struct iop_incident *incident) {
    bool is_timed = !isnan(incident->lost_node_hours);
    const char *basis = !is_timed ? "no source times the calls"
                        : iop_compare_text(incident->certainty, IOP_MEASURED) == 0 ? "measured"
                        : iop_compare_text(incident->certainty, IOP_LOWER_BOUND) == 0
                            ? "a lower bound"
                            : "an estimate";
    iop_html(page, "<div class=\"tiles\">");
    iop_html_tile(page, "Duration",
                  iop_duration_label(iop_seconds(incident->end - incident->start)).text,
                  incident->final ? NULL : "until its last update");
    iop_html_tile(page, "Alerts", iop_count_label((double)incident->alerts.count).text, NULL);
    iop_html_tile(page, "Culprits", iop_count_label((double)incident->culprits.count).text, NULL);
    iop_html_tile(page, "Jobs delayed",
                  is_timed ? iop_count_label((double)incident->affected.count).text : NULL,
                  is_timed ? NULL : basis);
    char *cost = iop_cost_label(incident);
    iop_html_tile(page, "Node-hours lost", cost, basis);
    free(cost);
    iop_html(page, "</div>\n");
}

int iop_incident_page(struct iop_page *page, const struct iop_database *db, const char *id,
                      struct iop_error *err) {
    const struct iop_document doc = { .page = page };
    struct iop_incident_data data = { 0 };
    int rc = iop_incident_data_read(&data, db, id, err);
    if (rc == 0) {
        char *title = iop_format("Incident on %s", data.incident->fs);
        iop_page_begin(page, title);
        iop_html(page, "<h1>%s</h1>\n", title);
        show_tiles(page, data.incident);
        iop_write_incident_summary(&doc, &data);
        iop_write_incident_details(&doc, &data);
        rc = show_charts(page, db, data.incident, err);
        iop_page_end(page);
        free(title);
    }
    iop_incident_data_free(&data);
    return rc;
}
