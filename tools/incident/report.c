#include "tools/incident/report.h"

#include "runtime/base/calendar.h"
#include "runtime/output/incident_labels.h"
#include "schemas/formats/text.h"
#include "schemas/records/losses.h"
#include "tools/document/throttle_section.h"

enum { JOBS_SHOWN = 100, CANDIDATES_SHOWN = 10, THROTTLES_SHOWN = 3 };

static int read_alerts(struct iop_incident_data *data, const struct iop_database *db,
                       struct iop_error *err) {
    const char *const *ids = data->incident->alerts.items;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < data->incident->alerts.count; i++) {
        const struct iop_query query = {
            .id = ids[i] ? ids[i] : "", .since = IOP_NO_TIME, .until = IOP_NO_TIME, .detail = true
        };
        rc = iop_record_list_read(&data->alerts, db, IOP_ALERT, &query, err);
    }
    return rc;
}

static bool is_resolved(const struct iop_alert *alert) {
    return strcmp(alert->state, "resolved") == 0;
}

static int compare_changes(const void *a, const void *b) {
    const struct iop_alert *x = ((const struct iop_record *)a)->alert,
                           *y = ((const struct iop_record *)b)->alert;
    int order = IOP_COMPARE(x->time, y->time);
    order = order ? order : strcmp(x->state, y->state);
    return order ? order : strcmp(x->id, y->id);
}

int iop_incident_data_read(struct iop_incident_data *data, const struct iop_database *db,
                           const char *id, struct iop_error *err) {
    const struct iop_query query = {
        .id = id, .since = IOP_NO_TIME, .until = IOP_NO_TIME, .detail = true
    };
    int rc = iop_record_list_read(&data->stored, db, IOP_INCIDENT, &query, err);
    if (rc != 0 || data->stored.count == 0)
        return rc ? rc : 1;
    data->incident = data->stored.item->incident;
    rc = read_alerts(data, db, err);
    IOP_SORT(data->alerts, compare_changes);
    return rc;
}

void iop_incident_data_free(struct iop_incident_data *data) {
    iop_record_list_free(&data->stored);
    iop_record_list_free(&data->alerts);
}

/* Frees the text. */
static void tell(const struct iop_document *doc, char *text) {
    iop_doc_paragraph(doc, text);
    free(text);
}

void iop_write_incident_summary(const struct iop_document *doc,
                                const struct iop_incident_data *data) {
    const struct iop_incident *incident = data->incident;
    char *title = iop_format("Incident %s on %s", incident->id, incident->fs);
    char *culprits = iop_culprits_label(incident);
    char *when = iop_format(
        incident->final ? "It began at %s and lasted %s."
                        : "It began at %s and was still going on %s later, at its last update.",
        iop_zoned_time_label(incident->start).text,
        iop_duration_label(iop_seconds(incident->end - incident->start)).text);
    iop_doc_section(doc, title, when);
    iop_doc_paragraph(doc, incident->summary);
    if (incident->lost_gpu_hours > 0)
        tell(doc, iop_format("The delayed jobs also lost %s%.3g GPU-hours.",
                             iop_certainty_words(incident->certainty), incident->lost_gpu_hours));
    tell(doc, incident->culprits.count
                  ? iop_format("The load that rose with it came from %s.", culprits)
                  : iop_strdup("No job, user or node was found whose load rose with it."));
    iop_doc_section_end(doc);
    free(title);
    free(culprits);
    free(when);
}

static void add_event(struct iop_doc_table *table, iop_time time, const char *rule,
                      const char *what) {
    iop_doc_add_text(table, iop_time_label(time).text);
    iop_doc_add_text(table, rule ? rule : "");
    iop_doc_add(table, (struct iop_doc_cell){ .text = what, .is_whole = true });
}

/* An alert resolves some minutes after its trouble has ended, so these are not always in order. */
static void write_events(const struct iop_document *doc, const struct iop_incident_data *data) {
    const struct iop_incident *incident = data->incident;
    struct iop_doc_table *table =
        iop_doc_table_create((const char *const[]){ "Time", "Rule", "Event", NULL });
    bool is_end_due = incident->final;
    add_event(table, incident->start, NULL, "The trouble begins.");
    IOP_EACH (record, data->alerts) {
        const struct iop_alert *alert = record->alert;
        if (is_end_due && alert->time > incident->end)
            add_event(table, incident->end, NULL, "The trouble is over.");
        is_end_due &= alert->time <= incident->end;
        add_event(table, alert->time, alert->rule,
                  is_resolved(alert) ? "The alert resolves." : alert->summary);
    }
    if (is_end_due)
        add_event(table, incident->end, NULL, "The trouble is over.");
    iop_doc_table_section(doc, "What happened when", NULL, table);
}

static void add_candidates(struct iop_doc_table *table, const struct iop_culprit *culprit) {
    struct iop_list jobs = culprit->candidates;
    struct iop_buffer text = { 0 };
    for (size_t i = 0; i < IOP_MIN(jobs.count, CANDIDATES_SHOWN); i++) {
        const char *job = ((const char *const *)jobs.items)[i];
        iop_buffer_printf(&text, "%s%s",
                          i               ? ", "
                          : culprit->user ? ""
                                          : "one of ",
                          job ? job : "-");
    }
    if (jobs.count > CANDIDATES_SHOWN)
        iop_buffer_printf(&text, " and %zu more", jobs.count - CANDIDATES_SHOWN);
    iop_doc_add(table, (struct iop_doc_cell){ .text = iop_buffer_text(&text), .is_whole = true });
    iop_buffer_free(&text);
}

static void write_culprits(const struct iop_document *doc, const struct iop_incident *incident) {
    const struct iop_culprit *culprits = incident->culprits.items;
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *const[]){ "Job", "User", "Account", "Node", ">Share of the rise", NULL });
    for (const struct iop_culprit *culprit = culprits;
         culprits && culprit < culprits + incident->culprits.count; culprit++) {
        if (culprit->candidates.count > 0)
            add_candidates(table, culprit);
        else if (culprit->start != IOP_NO_TIME)
            iop_doc_add_job(table, culprit->job);
        else
            iop_doc_add_text(table, culprit->job);
        iop_doc_add_text(table, culprit->user);
        iop_doc_add_text(table, culprit->account);
        iop_doc_add_text(table, culprit->node);
        iop_doc_add_share(table, culprit->share, IOP_COLOUR_META);
    }
    iop_doc_table_section(doc, "Who caused it", NULL, table);
}

static const char *basis_of(const struct iop_affected_job *job) {
    return iop_compare_text(job->certainty, IOP_MEASURED) == 0      ? "measured"
           : iop_compare_text(job->certainty, IOP_LOWER_BOUND) == 0 ? "lower bound"
                                                                    : "estimate";
}

static void write_affected(const struct iop_document *doc, const struct iop_incident *incident) {
    const struct iop_affected_job *jobs = incident->affected.items;
    size_t named = 0;
    while (named < incident->affected.count && jobs[named].job)
        named++;
    size_t shown = IOP_MIN(named, JOBS_SHOWN);
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *const[]){ "Job", "User", "Account", ">Nodes", ">Delay", ">Time lost",
                               ">On all nodes", "Figure", NULL });
    for (const struct iop_affected_job *job = jobs; jobs && job < jobs + shown; job++) {
        bool is_estimate = iop_compare_text(job->certainty, IOP_ESTIMATE) == 0;
        iop_doc_add_job(table, job->job);
        iop_doc_add_text(table, job->user);
        iop_doc_add_text(table, job->account);
        iop_doc_add_number(table, IOP_UNIT_COUNT, iop_count_as_real(job->nodes), false);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, job->delay_seconds, is_estimate);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, job->lost_seconds, is_estimate);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, 3600 * iop_lost_node_hours(job), is_estimate);
        iop_doc_add_text(table, basis_of(job));
    }
    char *more =
        iop_format(named < incident->affected.count
                       ? " These are %zu of the %zu jobs; you see only your own."
                       : " These are the %zu that lost most, of %zu; JSON has all of them.",
                   shown, incident->affected.count);
    char *note = iop_format(
        "The delay is the extra time that all of a job's threads spent in calls. The time lost is "
        "that of its most delayed node. A job that computes while it waits loses less.%s",
        shown < incident->affected.count ? more : "");
    iop_doc_table_section(doc, "Who lost time", note, table);
    free(more);
    free(note);
}

static bool is_said_before(const struct iop_incident_data *data, const struct iop_record *record) {
    for (const struct iop_record *earlier = data->alerts.item; earlier < record; earlier++)
        if (iop_compare_text(earlier->alert->advice, record->alert->advice) == 0)
            return true;
    return false;
}

static void write_advice(const struct iop_document *doc, const struct iop_incident_data *data) {
    bool has_advice = false;
    IOP_EACH (record, data->alerts)
        has_advice |= record->alert->advice != NULL;
    if (!has_advice)
        return;
    iop_doc_section(doc, "What to do", NULL);
    IOP_EACH (record, data->alerts)
        if (record->alert->advice && !is_said_before(data, record))
            iop_doc_finding(doc, record->alert->severity, record->alert->rule,
                            record->alert->advice, NULL);
    iop_doc_section_end(doc);
}

/* An alert about the culprit alone says which servers it loads. */
static enum iop_lustre_servers servers_loaded_by(const struct iop_incident_data *data,
                                                 const struct iop_culprit *culprit) {
    unsigned servers = 0;
    IOP_EACH (record, data->alerts)
        if (culprit->job && iop_compare_text(record->alert->job, culprit->job) == 0)
            servers |= iop_servers_loaded_by(record->alert->rule);
    return servers ? servers : IOP_ON_ALL_SERVERS;
}

static void write_throttles(const struct iop_document *doc, const struct iop_incident_data *data) {
    const struct iop_culprit *culprits = data->incident->culprits.items;
    for (size_t i = 0; i < IOP_MIN(data->incident->culprits.count, THROTTLES_SHOWN); i++)
        iop_doc_throttle(doc, culprits[i].job, culprits[i].lustre_id,
                         servers_loaded_by(data, &culprits[i]));
}

void iop_write_incident_details(const struct iop_document *doc,
                                const struct iop_incident_data *data) {
    write_events(doc, data);
    write_culprits(doc, data->incident);
    write_affected(doc, data->incident);
    write_advice(doc, data);
    write_throttles(doc, data);
}
