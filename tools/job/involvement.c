#include "tools/job/involvement.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "schemas/records/losses.h"
#include "schemas/records/metadata.h"

/* An alert about many can fire this long after one of them has ended. */
#define ALERT_DELAY IOP_HOUR

static bool has_used(const struct iop_job_data *job_data, const char *fs) {
    IOP_EACH (view, job_data->fs_views)
        if (iop_compare_text(view->fs, fs) == 0)
            return true;
    return false;
}

static const struct iop_party *contributor_of(const struct iop_alert *alert,
                                              const struct iop_run_facts *run) {
    const struct iop_party *parties = alert->contributors.items;
    for (size_t i = 0; i < alert->contributors.count; i++)
        if (iop_compare_text(parties[i].job, run->job) == 0 &&
            (!parties[i].user || !run->user || strcmp(parties[i].user, run->user) == 0))
            return &parties[i];
    return NULL;
}

static void take_alert(void *context, const struct iop_record *record) {
    struct iop_job_data *job_data = context;
    const struct iop_run_facts *run = &job_data->run->run;
    const struct iop_alert *alert = record->alert;
    if (!alert->job && strcmp(alert->state, "firing") == 0 &&
        (run->end == IOP_NO_TIME || alert->since < run->end) &&
        (iop_is_listed(alert->candidates, run) || contributor_of(alert, run)))
        iop_record_list_add(&job_data->involvements, record);
}

int iop_read_involvements(struct iop_job_data *job_data, const struct iop_database *db,
                          struct iop_error *err) {
    struct iop_query query = iop_query_of_run(&job_data->run->run);
    query.job = query.cluster = NULL;
    query.fs = job_data->fs;
    int rc = iop_record_list_read(&job_data->involvements, db, IOP_INCIDENT, &query, err);
    query.until += query.until == IOP_NO_TIME ? 0 : ALERT_DELAY;
    return rc ? rc
              : iop_database_query(db, IOP_ALERT, &query,
                                   &(struct iop_output){ take_alert, job_data }, &(uint64_t){ 0 },
                                   err);
}

static char *part_in_alert(const struct iop_alert *alert, const struct iop_run_facts *run) {
    const struct iop_party *party = contributor_of(alert, run);
    if (party && alert->motif)
        return iop_format("It had %s of the load on %s while the probes there were slow.",
                          iop_percent_label(party->share).text, alert->fs);
    if (party && alert->user)
        return iop_format(
            "Its user's jobs together set off this alert on %s, and it had %s of their load.",
            alert->fs, iop_percent_label(party->share).text);
    if (party)
        return iop_format("It had a share of %s in the load that set off this alert on %s.",
                          iop_percent_label(party->share).text,
                          alert->node ? alert->node : alert->fs);
    return iop_format("One of the jobs on a node that it shared set off this alert on %s. It may "
                      "have been this one; the counters cannot tell.",
                      alert->fs);
}

static void tell_alert(const struct iop_alert *alert, const struct iop_run_facts *run,
                       const struct iop_document *doc) {
    char *part = part_in_alert(alert, run);
    char *text = iop_format("%s (Raised %s.)", part, iop_zoned_time_label(alert->time).text);
    bool is_for_staff = alert->motif || strcmp(alert->rule, "slow_server") == 0 ||
                        strcmp(alert->rule, "load_spike") == 0;
    iop_doc_finding(doc, alert->severity, alert->rule, text, is_for_staff ? NULL : alert->advice);
    free(part);
    free(text);
}

/* What the incident did to others. */
static char *cost_of(const struct iop_incident *incident) {
    size_t count = incident->affected.count;
    if (count == 0)
        return iop_strdup("");
    return iop_format(" The incident delayed %zu job%s, which lost %s%.3g node-hours.", count,
                      count == 1 ? "" : "s", iop_certainty_words(incident->certainty),
                      incident->lost_node_hours);
}

/* NULL unless it is a culprit, or may be one. */
static char *part_in_cause(const struct iop_incident *incident,
                           const struct iop_job_data *job_data) {
    const struct iop_run_facts *run = &job_data->run->run;
    const struct iop_culprit *culprits = incident->culprits.items;
    char *part = NULL;
    for (size_t i = 0; !part && i < incident->culprits.count; i++) {
        struct iop_label share = iop_percent_label(culprits[i].share);
        if (iop_culprit_is(&culprits[i], run) && culprits[i].job)
            part = iop_format(" It caused %s of the rise in load.", share.text);
        else if (iop_culprit_is(&culprits[i], run))
            part =
                iop_format(" Its user's jobs together caused %s of the rise in load.", share.text);
        else if (!culprits[i].user && iop_is_listed(culprits[i].candidates, run))
            part = iop_format(" One of the jobs on its node caused %s of the rise in load.",
                              share.text);
    }
    return part;
}

/* NULL unless it was delayed. */
static char *loss_of(const struct iop_incident *incident, const struct iop_run_facts *run) {
    const struct iop_affected_job *jobs = incident->affected.items;
    for (size_t i = 0; i < incident->affected.count; i++) {
        if (!iop_is_about_run(jobs[i].job, jobs[i].start, run) ||
            (jobs[i].cluster && run->cluster && strcmp(jobs[i].cluster, run->cluster) != 0))
            continue;
        const char *about = iop_certainty_words(jobs[i].certainty);
        return iop_format(" Its calls took %s%s longer than usual, so it lost %s%s of run time, "
                          "unless it computed meanwhile.",
                          about, iop_duration_label(jobs[i].delay_seconds).text, about,
                          iop_duration_label(jobs[i].lost_seconds).text);
    }
    return NULL;
}

/* Of a job that the incident does not name. NULL if it is known to have lost nothing. */
static const char *doubt_about(const struct iop_incident *incident,
                               const struct iop_job_data *job_data) {
    bool is_timed = false, is_judged = false;
    IOP_EACH (view, job_data->fs_views) {
        const struct iop_profile *profile = view->profile;
        if (strcmp(profile->fs, incident->fs) != 0 || isnan(iop_wait_seconds(&profile->wait)))
            continue;
        is_timed = true;
        is_judged |=
            iop_side_of(profile->side) == IOP_CLIENT && profile->observed >= IOP_FULLY_OBSERVED;
    }
    if (!incident->affected.items || !is_timed)
        return " It may have been slowed, but no source counted the time that its calls took.";
    if (!is_judged || (incident->affected.count == 0 &&
                       iop_compare_text(incident->certainty, IOP_LOWER_BOUND) == 0))
        return " No delay was seen for it, but not all of the time that its calls took could be "
               "judged.";
    return NULL;
}

static bool tell_incident(const struct iop_incident *incident, const struct iop_job_data *job_data,
                          const struct iop_document *doc) {
    char *cause = part_in_cause(incident, job_data), *loss = loss_of(incident, &job_data->run->run);
    bool is_named = cause || loss;
    if (!is_named && !has_used(job_data, incident->fs))
        return false;
    const char *doubt = is_named ? "" : doubt_about(incident, job_data);
    char *cost = cause ? cost_of(incident) : iop_strdup("");
    char *text = iop_format("It ran during incident %s on %s, which began at %s and %s %s.%s%s%s%s",
                            incident->id, incident->fs, iop_zoned_time_label(incident->start).text,
                            incident->final ? "lasted" : "has so far lasted",
                            iop_duration_label(iop_seconds(incident->end - incident->start)).text,
                            cause ? cause : "", cost, loss ? loss : "",
                            doubt ? doubt : " It was not measurably delayed.");
    iop_doc_finding(doc,
                    is_named ? "warning"
                    : doubt  ? "info"
                             : NULL,
                    doubt ? "incident" : NULL, text, NULL);
    free(cause);
    free(loss);
    free(cost);
    free(text);
    return doubt != NULL;
}

bool iop_tell_involvements(const struct iop_job_data *job_data, const struct iop_document *doc) {
    bool stands_out = false;
    IOP_EACH (record, job_data->involvements) {
        if (record->type != IOP_ALERT)
            continue;
        tell_alert(record->alert, &job_data->run->run, doc);
        stands_out = true;
    }
    for (size_t i = job_data->involvements.count; i-- > 0;)
        if (job_data->involvements.item[i].type == IOP_INCIDENT)
            stands_out |= tell_incident(job_data->involvements.item[i].incident, job_data, doc);
    return stands_out;
}
