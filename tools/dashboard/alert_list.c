#include "tools/dashboard/alert_list.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "tools/html/form.h"

enum { MOST_JOBS = 6 };

bool iop_is_about_monitoring(const struct iop_alert *alert) {
    static const char *const rules[] = { "node_silent",     "source_down",     "clock_skew",
                                         "job_feed_silent", "reporter_behind", "total_silence",
                                         "sink_lag",        "sink_disk_full",  "messages_lost" };
    for (size_t i = 0; i < IOP_COUNT_OF(rules); i++)
        if (iop_compare_text(alert->rule, rules[i]) == 0)
            return true;
    return false;
}

/* Lustre's servers also report ids that are no jobs, and those have no page. */
static int add_job(struct iop_listed_alert *listed, const struct iop_database *db, const char *job,
                   struct iop_error *err) {
    bool is_stored = false;
    if (!job || listed->jobs.count == MOST_JOBS)
        return 0;
    IOP_EACH (known, listed->jobs)
        if (strcmp(*known, job) == 0)
            return 0;
    int rc = iop_database_has_job(db, job, &is_stored, err);
    if (is_stored)
        *IOP_PUSH(listed->jobs) = job;
    return rc;
}

static int find_jobs(struct iop_listed_alert *listed, const struct iop_database *db,
                     struct iop_error *err) {
    const struct iop_alert *alert = listed->first;
    const char *const *candidates = alert->candidates.items;
    const struct iop_party *contributors = alert->contributors.items;
    int rc = add_job(listed, db, alert->job, err);
    for (size_t i = 0; rc == 0 && i < alert->candidates.count; i++)
        rc = add_job(listed, db, candidates[i], err);
    for (size_t i = 0; rc == 0 && i < alert->contributors.count; i++)
        rc = add_job(listed, db, contributors[i].job, err);
    return rc;
}

static void match_incident(void *context, const struct iop_record *record) {
    struct iop_listed_alert *listed = context;
    const char *const *ids = record->incident->alerts.items;
    for (size_t i = 0; i < record->incident->alerts.count && !listed->incident; i++)
        if (iop_compare_text(ids[i], listed->first->id) == 0)
            listed->incident = iop_strdup(record->incident->id);
}

static int find_incident(struct iop_listed_alert *listed, const struct iop_database *db,
                         struct iop_error *err) {
    const struct iop_alert *alert = listed->first;
    if (!alert->fs || alert->since == IOP_NO_TIME)
        return 0;
    const struct iop_query query = { .fs = alert->fs,
                                     .since = alert->since - 1,
                                     .until = alert->time + 1 };
    return iop_database_query(db, IOP_INCIDENT, &query,
                              &(struct iop_output){ match_incident, listed }, &(uint64_t){ 0 },
                              err);
}

int iop_alert_list_add(struct iop_alert_list *list, const struct iop_database *db, const char *id,
                       struct iop_error *err) {
    const struct iop_query query = {
        .id = id, .since = IOP_NO_TIME, .until = IOP_NO_TIME, .detail = true
    };
    size_t before = list->changes.count;
    int rc = iop_record_list_read(&list->changes, db, IOP_ALERT, &query, err);
    if (rc != 0 || list->changes.count == before)
        return rc;
    const struct iop_alert *last = list->changes.item[list->changes.count - 1].alert;
    struct iop_listed_alert *listed = IOP_PUSH(*list);
    listed->first = list->changes.item[before].alert;
    listed->resolved = iop_compare_text(last->state, "resolved") == 0 ? last : NULL;
    return find_jobs(listed, db, err) ? -1 : find_incident(listed, db, err);
}

void iop_alert_list_free(struct iop_alert_list *list) {
    IOP_EACH (listed, *list) {
        free(listed->incident);
        free((void *)listed->jobs.item);
    }
    free(list->item);
    iop_record_list_free(&list->changes);
}

/* The trouble is surest halfway between its beginning and the alert. A file system that is not
 * heard, or is only probed, may have no load to show. */
static void link_to_moment(struct iop_page *page, const struct iop_alert *alert) {
    iop_time since = alert->since == IOP_NO_TIME ? alert->time : alert->since;
    iop_time moment = iop_round_down(since + (alert->time - since) / 2, IOP_SECOND);
    if (alert->motif) {
        iop_html(page, "<a href=\"trends?fs=");
        iop_html_parameter(page, alert->fs ? alert->fs : "");
        iop_html(page, "\">Trends</a>");
        return;
    }
    iop_html(page, "<a href=\"./?at=%s", iop_time_parameter(moment).text);
    if (alert->fs && alert->side && !iop_is_about_monitoring(alert)) {
        iop_html(page, "&amp;fs=");
        iop_html_parameter(page, alert->fs);
    }
    iop_html(page, "\">The load then</a>");
}

static void show_links(struct iop_page *page, const struct iop_listed_alert *listed,
                       enum iop_alert_detail detail) {
    const struct iop_alert *alert = listed->first;
    iop_html(page, "<p class=\"note links\">");
    IOP_EACH (job, listed->jobs) {
        iop_html(page, "<span>Job ");
        iop_html_job(page, *job);
        iop_html(page, "</span>");
    }
    if (alert->user) {
        iop_html(page, "<span>User ");
        iop_html_user(page, alert->user);
        iop_html(page, "</span>");
    }
    if (page->links == IOP_SERVED_LINKS)
        link_to_moment(page, alert);
    if (listed->incident && iop_has_incident_page(page, listed->incident))
        iop_html_incident(page, listed->incident, "Its incident");
    if (page->links == IOP_SERVED_LINKS && detail != IOP_ALERT_IN_FULL) {
        iop_html(page, "<a href=\"alerts?id=");
        iop_html_parameter(page, alert->id);
        iop_html(page, "\">Details</a>");
    }
    iop_html(page, "</p>");
}

static void show_details(struct iop_page *page, const struct iop_listed_alert *listed) {
    const struct iop_alert *alert = listed->first;
    const char *const *nodes = alert->nodes.items;
    for (size_t i = 0; i < alert->nodes.count; i++)
        iop_html(page, i ? ", %s" : "<p>Nodes: %s", nodes[i]);
    if (alert->nodes.count > 0)
        iop_html(page, "</p>");
    if (alert != listed->resolved)
        iop_html(page, "<p>It was raised at %s.</p>", iop_zoned_time_label(alert->time).text);
    if (listed->resolved)
        iop_html(page, "<p>It was resolved at %s. %s</p>",
                 iop_zoned_time_label(listed->resolved->time).text, listed->resolved->summary);
}

void iop_html_listed_alert(struct iop_page *page, const struct iop_listed_alert *listed,
                           enum iop_alert_detail detail) {
    const struct iop_alert *last = listed->resolved;
    iop_time end = !last ? IOP_NO_TIME : last->until != IOP_NO_TIME ? last->until : last->time;
    iop_html_alert(page, listed->first, end, detail != IOP_ALERT_BRIEF);
    if (detail == IOP_ALERT_IN_FULL)
        show_details(page, listed);
    show_links(page, listed, detail);
    iop_html_alert_end(page);
}
