/* Reads and writes what the front page leads with: the incidents and the alerts that need
 * attention. There is room for only a few of each kind, so it takes the worst and says how many
 * there are. */
#include "runtime/base/names.h"
#include "tools/dashboard/front_page.h"
#include "tools/dashboard/incident_pages.h"
#include "tools/users/ranking.h"

enum { MOST_READ = 1000, ALERTS_SHOWN = 3, INCIDENTS_SHOWN = 3 };

static int compare_worst_first(const void *a, const void *b) {
    const struct iop_alert *left = *(void *const *)a, *right = *(void *const *)b;
    int order =
        IOP_COMPARE(iop_severity_named(right->severity), iop_severity_named(left->severity));
    order = order ? order : IOP_COMPARE(right->time, left->time);
    return order ? order : strcmp(left->id, right->id);
}

static bool is_open(const struct iop_front *front, const char *id) {
    IOP_EACH (record, front->firing)
        if (strcmp(record->alert->id, id) == 0)
            return true;
    return false;
}

static bool is_in_incident(const struct iop_front *front, const char *id) {
    IOP_EACH (record, front->incidents) {
        const char *const *ids = record->incident->alerts.items;
        for (size_t i = 0; i < record->incident->alerts.count; i++)
            if (iop_compare_text(ids[i], id) == 0)
                return true;
    }
    return false;
}

/* An incident stands for those of its alerts that have ended. */
static bool belongs_in(const struct iop_front *front, const struct iop_alert *alert,
                       enum iop_front_group group) {
    if (!iop_front_has_alert(front, alert))
        return false;
    if (group == IOP_ENDED_ALERTS)
        return strcmp(alert->state, "resolved") == 0 && !is_open(front, alert->id) &&
               !is_in_incident(front, alert->id);
    return iop_is_about_monitoring(alert) == (group == IOP_MONITORING_ALERTS);
}

static int choose_worst(struct iop_front *front, enum iop_front_group group,
                        const struct iop_database *db, struct iop_error *err) {
    IOP_VECTOR(const struct iop_alert *) members = { 0 };
    const struct iop_record_list *all =
        group == IOP_ENDED_ALERTS ? &front->changes : &front->firing;
    int rc = 0;
    IOP_EACH (record, *all)
        if (belongs_in(front, record->alert, group))
            *IOP_PUSH(members) = record->alert;
    IOP_SORT(members, compare_worst_first);
    front->group_size[group] = members.count;
    for (size_t i = 0; rc == 0 && i < IOP_MIN(members.count, ALERTS_SHOWN); i++)
        rc = iop_alert_list_add(&front->worst[group], db, members.item[i]->id, err);
    free((void *)members.item);
    return rc;
}

/* What goes on comes first, and then what cost the most. */
static int compare_incidents(const void *a, const void *b) {
    const struct iop_incident *left = ((const struct iop_record *)a)->incident;
    const struct iop_incident *right = ((const struct iop_record *)b)->incident;
    int order = IOP_COMPARE(left->final, right->final);
    order = order ? order
                  : IOP_COMPARE(fmax(right->lost_node_hours, 0), fmax(left->lost_node_hours, 0));
    order = order ? order : IOP_COMPARE(right->start, left->start);
    return order ? order : strcmp(left->id, right->id);
}

int iop_front_read_alerts(struct iop_front *front, const struct iop_database *db,
                          struct iop_error *err) {
    iop_time until = iop_front_end(front);
    const struct iop_query firing = { .since = IOP_NO_TIME,
                                      .until = front->at != IOP_NO_TIME ? front->at + 1 : until,
                                      .firing = true,
                                      .limit = MOST_READ },
                           changes = { .since = front->since,
                                       .until = until,
                                       .severity = IOP_WARNING,
                                       .limit = MOST_READ },
                           in_range = { .fs = front->request.fs,
                                        .since = front->since,
                                        .until = until,
                                        .each_alert_once = true,
                                        .limit = MOST_READ };
    int rc = iop_record_list_read(&front->firing, db, IOP_ALERT, &firing, err);
    rc = rc ? rc : iop_record_list_read(&front->changes, db, IOP_ALERT, &changes, err);
    rc = rc ? rc : iop_database_count(db, IOP_ALERT, &in_range, &front->alert_count, err);
    rc = rc ? rc : iop_record_list_read(&front->incidents, db, IOP_INCIDENT, &in_range, err);
    rc = rc ? rc : iop_database_count(db, IOP_INCIDENT, &in_range, &front->incident_count, err);
    IOP_SORT(front->incidents, compare_incidents);
    for (enum iop_front_group group = 0; rc == 0 && group < IOP_ALERT_GROUPS; group++)
        rc = choose_worst(front, group, db, err);
    return rc;
}

/* `noun` is in the singular, and the page of the list has its plural as its name. */
static void link_to_list(struct iop_page *page, const struct iop_front *front, const char *noun,
                         size_t shown, uint64_t total) {
    if (total == 0)
        return;
    iop_html(page, "<p class=\"note\" id=\"all-%ss\">This range has %zu %s%s", noun, (size_t)total,
             noun, total == 1 ? "" : "s");
    if (shown == 0)
        iop_html(page, ", and none is shown here");
    else if (shown < total)
        iop_html(page, ", and only %zu %s shown here", shown, shown == 1 ? "is" : "are");
    if (page->links != IOP_SERVED_LINKS) {
        iop_html(page, ". <a href=\"%ss.html\">All %ss</a></p>\n", noun, noun);
        return;
    }
    iop_html(page, ". <a href=\"%ss?since=%s", noun, iop_time_parameter(front->since).text);
    if (iop_front_end(front) != IOP_NO_TIME)
        iop_html(page, "&amp;until=%s", iop_time_parameter(iop_front_end(front)).text);
    if (front->request.fs) {
        iop_html(page, "&amp;fs=");
        iop_html_parameter(page, front->request.fs);
    }
    iop_html(page, "\">All %ss of this range</a></p>\n", noun);
}

/* Returns how many it has shown. */
static size_t show_group(struct iop_page *page, const struct iop_front *front,
                         enum iop_front_group group, const char *title) {
    const struct iop_alert_list *worst = &front->worst[group];
    if (worst->count == 0)
        return 0;
    iop_html(page, "<h3>%s", title);
    if (worst->count < front->group_size[group])
        iop_html(page, " <span class=\"note\">the worst %zu of %zu</span>", worst->count,
                 front->group_size[group]);
    iop_html(page, "</h3>\n");
    IOP_EACH (listed, *worst)
        iop_html_listed_alert(page, listed, IOP_ALERT_BRIEF);
    return worst->count;
}

static void show_incidents(struct iop_page *page, const struct iop_front *front) {
    size_t shown = IOP_MIN(front->incidents.count, INCIDENTS_SHOWN);
    if (shown > 0)
        iop_html(page, "<h3>Incidents</h3>\n");
    for (size_t i = 0; i < shown; i++)
        iop_html_incident_summary(page, front->incidents.item[i].incident);
    if (shown < front->incident_count)
        link_to_list(page, front, "incident", shown, front->incident_count);
}

void iop_front_attention(struct iop_page *page, const struct iop_front *front) {
    bool is_now = iop_front_is_latest(front) && !front->is_cut_off;
    iop_html(page, "<section class=\"card\" id=\"attention\"><h2>%s</h2>\n",
             iop_front_is_latest(front) ? "What needs attention" : "What needed attention");
    if (front->is_cut_off)
        iop_html(page, "<div class=\"alert critical\"><p>The monitoring has stopped, so new "
                       "trouble would not show here.</p></div>\n");
    size_t shown = show_group(page, front, IOP_OPEN_ALERTS,
                              is_now ? "Open alerts" : "Alerts that were open then");
    shown += show_group(page, front, IOP_MONITORING_ALERTS, "Alerts about the monitoring");
    if (shown == 0 && !front->is_cut_off)
        iop_html(page, "<div class=\"alert fine\"><p>No alert %s.</p></div>\n",
                 is_now ? "is open" : "was open then");
    show_incidents(page, front);
    shown += show_group(page, front, IOP_ENDED_ALERTS,
                        front->incidents.count > 0 ? "Other warnings that ended in this range"
                                                   : "Warnings that ended in this range");
    link_to_list(page, front, "alert", shown, front->alert_count);
    iop_html(page, "</section>\n");
}
