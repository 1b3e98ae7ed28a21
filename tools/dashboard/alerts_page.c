#include "tools/dashboard/alerts_page.h"

#include "runtime/base/calendar.h"
#include "tools/document/throttle_section.h"

const struct iop_option iop_alerts_parameters[] = {
    { IOP_LIST_FILTER(id, TEXT) },
    { IOP_LIST_FILTER(since, TIME) },
    { IOP_LIST_FILTER(until, TIME) },
    { IOP_LIST_FILTER(fs, TEXT) },
    { IOP_LIST_FILTER(rule, TEXT) },
    { IOP_LIST_FILTER(severity, CHOICE), .choices = iop_severities },
    { IOP_LIST_FILTER(job, TEXT) },
    { IOP_LIST_FILTER(user, TEXT) },
    { IOP_LIST_FILTER(account, TEXT) },
    { IOP_LIST_FILTER(firing, FLAG) },
    { IOP_LIST_FILTER(limit, COUNT), .fallback = "50", .min = 1, .max = 1000 },
    { IOP_OPTION(iop_list_request, page, COUNT), .fallback = "1", .min = 1, .max = 1000000 },
    { 0 },
};

const struct iop_form_field iop_alerts_form[] = {
    { "since", "From", .hint = "24h, or a date", IOP_INPUT_TIME },
    { "until", "Until", .input = IOP_INPUT_TIME },
    { "fs", .label = "File system" },
    { "rule", "Rule", .hint = "small_io" },
    { "severity", "Lowest severity", "info", IOP_INPUT_CHOICE, .choices = iop_severities + 1 },
    { "job", .label = "Job" },
    { "user", .label = "User" },
    { "account", .label = "Account" },
    { "firing", "Open", .input = IOP_INPUT_CHECKBOX },
    { "limit", "Alerts on a page", .input = IOP_INPUT_HIDDEN },
    { 0 },
};

struct alert_listing {
    struct iop_alert_list alerts; /* the latest first */
    uint64_t total;
    bool has_more;
};

static int read_listing(struct alert_listing *list, const struct iop_database *db,
                        const struct iop_list_request *request, struct iop_error *err) {
    struct iop_query query = request->query;
    struct iop_record_list chosen = { 0 };
    if (query.id) {
        int rc = iop_alert_list_add(&list->alerts, db, query.id, err);
        return rc ? rc : list->alerts.count == 0;
    }
    query.each_alert_once = true;
    query.offset = (request->page - 1) * query.limit;
    int rc = iop_record_list_read(&chosen, db, IOP_ALERT, &query, err);
    rc = rc ? rc : iop_database_count(db, IOP_ALERT, &query, &list->total, err);
    for (size_t i = chosen.count; rc == 0 && i-- > 0;)
        rc = iop_alert_list_add(&list->alerts, db, chosen.item[i].alert->id, err);
    list->has_more = query.offset + chosen.count < list->total;
    iop_record_list_free(&chosen);
    return rc;
}

void iop_html_list_extent(struct iop_page *page, const struct iop_list_request *request,
                          size_t shown, uint64_t total, const char *noun) {
    const struct iop_query *query = &request->query;
    size_t before = (size_t)((request->page - 1) * query->limit);
    iop_html(page, "<p id=\"extent\">");
    if (total == 0)
        iop_html(page, "There is no %s", noun);
    else
        iop_html(page, "There %s %zu %s%s", total == 1 ? "is" : "are", (size_t)total, noun,
                 total == 1 ? "" : "s");
    if (query->fs)
        iop_html(page, " of %s", query->fs);
    if (query->since != IOP_NO_TIME)
        iop_html(page, " from %s", iop_zoned_time_label(query->since).text);
    if (query->until != IOP_NO_TIME)
        iop_html(page, " until %s", iop_zoned_time_label(query->until).text);
    if (query->rule || query->severity || query->job || query->user || query->account ||
        query->firing)
        iop_html(page, " with these filters");
    if (shown > 0 && shown < total)
        iop_html(page, ". This page has numbers %zu to %zu, counted from the latest", before + 1,
                 before + shown);
    iop_html(page, ".</p>\n");
}

int iop_alerts_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_list_request *request, struct iop_error *err) {
    struct alert_listing list = { 0 };
    bool is_single = request->query.id;
    const char *title = is_single ? "Alert" : "Alerts";
    int rc = read_listing(&list, db, request, err);
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n", title);
    if (!is_single)
        iop_html_form(page, iop_alerts_form);
    iop_html(page, "<section class=\"card\" id=\"list\">");
    if (!is_single)
        iop_html_list_extent(page, request, list.alerts.count, list.total, "alert");
    IOP_EACH (listed, list.alerts)
        iop_html_listed_alert(page, listed, is_single ? IOP_ALERT_IN_FULL : IOP_ALERT_WITH_ADVICE);
    iop_html_pager(page, request->page, list.has_more);
    if (list.has_more && page->links != IOP_SERVED_LINKS)
        iop_html(page, "<p><code>iopulse alerts</code> lists the rest.</p>");
    iop_html(page, "</section>\n");
    if (is_single && list.alerts.count > 0) {
        const struct iop_alert *alert = list.alerts.item->first;
        iop_doc_throttle(&(struct iop_document){ .page = page }, iop_throttled_job(alert),
                         alert->lustre_id, iop_servers_loaded_by(alert->rule));
    }
    iop_page_end(page);
    iop_alert_list_free(&list.alerts);
    return rc;
}

int iop_alerts_json(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_list_request *request, struct iop_error *err) {
    struct alert_listing list = { 0 };
    int rc = read_listing(&list, db, request, err);
    iop_record_list_json(out, &list.alerts.changes);
    if (list.has_more)
        iop_json_more(out, request->query.limit, request->page);
    iop_alert_list_free(&list.alerts);
    return rc;
}
