#include "runtime/database/viewer.h"

#include "runtime/base/calendar.h"
#include "runtime/database/migration.h"
#include "runtime/database/schema.h"
#include "runtime/output/incident_labels.h"
#include "runtime/system/logins.h"
#include "schemas/records/darshan.h"

/* The lists of a record that was just read are its reader's own. */
#define EACH_IN(type, pointer, list)                         \
    for (__typeof__(type) *(pointer) = (type *)(list).items; \
         (pointer) && (pointer) < (type *)(list).items + (list).count; (pointer)++)

/* An alert about many can fire this long after one of them has ended. */
#define ALERT_DELAY IOP_HOUR

/* The job id in a trace or a Darshan log is whatever its user chose, so it proves nothing. */
#define IS_TRACED(row) row "cluster IN ('trace-posix', 'trace-mpiio')"
#define IS_SCHEDULED(row) \
    "coalesce(" row "cluster, '') NOT IN ('trace-posix', 'trace-mpiio', '" IOP_DARSHAN "')"

void iop_viewer_free(struct iop_viewer *viewer) {
    IOP_EACH (account, viewer->accounts)
        free(*account);
    free((void *)viewer->accounts.item);
    IOP_EACH (name, viewer->members)
        free(*name);
    free((void *)viewer->members.item);
    free(viewer->login);
}

bool iop_viewer_is(const struct iop_viewer *viewer, const char *login) {
    return !viewer || iop_compare_text(viewer->login, login) == 0;
}

bool iop_viewer_leads(const struct iop_viewer *viewer, const char *account) {
    if (!viewer)
        return true;
    IOP_EACH (own, viewer->accounts)
        if (iop_compare_text(*own, account) == 0)
            return true;
    return false;
}

static void add_names(struct iop_buffer *sql, struct iop_sql_values *values,
                      const struct iop_database *db, const char *login) {
    const char *uid = iop_uid_of(db->logins, login);
    iop_buffer_puts(sql, uid == login ? " = ?" : " IN (?, ?)");
    *IOP_PUSH(*values) = iop_text_value(login);
    if (uid != login)
        *IOP_PUSH(*values) = iop_text_value(uid);
}

void iop_sql_where_user(struct iop_buffer *sql, struct iop_sql_values *values,
                        const struct iop_database *db, const char *user) {
    iop_buffer_puts(sql, " AND \"user\"");
    add_names(sql, values, db, iop_login_of(db->logins, user));
}

static bool has_account(const struct iop_database *db, enum iop_record_type type) {
    return !db->outdated || iop_schema_has(db, iop_table_of(type)->name, "account");
}

int iop_viewer_read_members(struct iop_viewer *viewer, const struct iop_database *db,
                            struct iop_error *err) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < viewer->accounts.count && has_account(db, IOP_RUN); i++) {
        struct iop_rows rows;
        iop_database_select(db,
                            IOP_SQL_VETTED "SELECT DISTINCT \"user\" FROM jobs WHERE account = ?",
                            IOP_VALUES(iop_text_value(viewer->accounts.item[i])), &rows);
        while (iop_rows_next(&rows)) {
            const char *user = iop_cell_text(rows.cell[0]), *other = iop_login_of(db->logins, user);
            other = other == user ? iop_uid_of(db->logins, user) : other;
            if (other == user)
                continue;
            *IOP_PUSH(viewer->members) = iop_strdup(user);
            *IOP_PUSH(viewer->members) = iop_strdup(other);
        }
        rc = iop_rows_close(&rows, err);
    }
    return rc;
}

static void add_is_own(struct iop_buffer *sql, struct iop_sql_values *values,
                       const struct iop_database *db, enum iop_record_type type, const char *row) {
    size_t accounts = has_account(db, type) ? db->viewer->accounts.count : 0;
    iop_buffer_printf(sql, "(%s.\"user\"", row);
    add_names(sql, values, db, db->viewer->login);
    if (accounts > 0)
        iop_buffer_printf(sql, " OR %s.account IN (", row);
    for (size_t i = 0; i < accounts; i++) {
        iop_buffer_puts(sql, i + 1 < accounts ? "?, " : "?)");
        *IOP_PUSH(*values) = iop_text_value(db->viewer->accounts.item[i]);
    }
    iop_buffer_putc(sql, ')');
}

static void add_meanwhile(struct iop_buffer *sql, const char *run, const char *row) {
    iop_buffer_printf(sql,
                      " AND %s.start <= coalesce(%s.\"end\", 1e11) + 1"
                      " AND %s.start <= coalesce(%s.\"end\", 1e11) + 1",
                      run, row, row, run);
}

/* Darshan knows no account, so its leader goes by the same user's run of that id. */
static void add_or_is_led_darshan(struct iop_buffer *sql, struct iop_sql_values *values,
                                  const struct iop_database *db, enum iop_record_type type,
                                  const char *row) {
    const struct iop_viewer *viewer = db->viewer;
    if (viewer->accounts.count == 0 || !has_account(db, type))
        return;
    iop_buffer_printf(sql,
                      " OR %s.account IS NULL AND %s.cluster = '" IOP_DARSHAN
                      "' AND EXISTS (SELECT 1"
                      " FROM jobs AS led WHERE led.job = %s.job AND %s.\"user\" IN (led.\"user\"",
                      row, row, row, row);
    for (size_t i = 0; i < viewer->members.count; i++) {
        iop_buffer_puts(sql, i == 0 ? ", CASE led.\"user\"" : "");
        iop_buffer_puts(sql, i % 2 == 0 ? " WHEN ?" : " THEN ?");
        *IOP_PUSH(*values) = iop_text_value(viewer->members.item[i]);
    }
    iop_buffer_puts(sql, viewer->members.count > 0 ? " END)" : ")");
    add_meanwhile(sql, "led", row);
    iop_buffer_puts(sql, " AND ");
    add_is_own(sql, values, db, IOP_RUN, "led");
    iop_buffer_putc(sql, ')');
}

/* A trace has paths, and may have no user. It goes with the runs that had its id at the time, with
 * or without ".trace" after it, if the viewer may see all of those that have a user. A run of
 * Darshan's gives no right to it, but may be the stranger's log that it came from. The trace's own
 * run is not stored beside a job without a cluster, and then only its profiles have its uid. */
static void add_is_own_trace(struct iop_buffer *sql, struct iop_sql_values *values,
                             const struct iop_database *db, const char *row) {
    iop_buffer_puts(sql, "(SELECT min(CASE WHEN ");
    add_is_own(sql, values, db, IOP_RUN, "owner");
    add_or_is_led_darshan(sql, values, db, IOP_RUN, "owner");
    iop_buffer_printf(
        sql,
        " THEN CASE WHEN coalesce(owner.cluster, '') != '" IOP_DARSHAN "' THEN 1 END"
        " ELSE 0 END) FROM jobs AS owner WHERE owner.\"user\" IS NOT NULL"
        " AND owner.job IN (replace(%s.job, '.trace', ''), %s.job || '.trace', %s.job)",
        row, row, row);
    add_meanwhile(sql, "owner", row);
    iop_buffer_printf(
        sql,
        ") = 1 AND NOT EXISTS (SELECT 1 FROM profiles AS traced WHERE traced.\"user\" IS NOT NULL"
        " AND traced.job IN (%s.job || '.trace', %s.job) AND " IS_TRACED("traced."),
        row, row);
    add_meanwhile(sql, "traced", row);
    iop_buffer_puts(sql, " AND ");
    add_is_own(sql, values, db, IOP_PROFILE, "traced");
    iop_buffer_puts(sql, " IS NOT TRUE)");
}

void iop_sql_where_visible(struct iop_buffer *sql, struct iop_sql_values *values,
                           const struct iop_database *db, enum iop_record_type type,
                           const char *row) {
    if (!db->viewer)
        return;
    iop_buffer_puts(sql, " AND (");
    switch (type) {
    case IOP_RUN:
    case IOP_PROFILE:
        add_is_own(sql, values, db, type, row);
        iop_buffer_printf(sql, " OR %s.\"user\" IS NULL AND " IS_TRACED("%s.") " AND ", row, row);
        add_is_own_trace(sql, values, db, row);
        add_or_is_led_darshan(sql, values, db, type, row);
        break;
    case IOP_TRACE:
    case IOP_LAYOUT:
    case IOP_SIGNATURE:
        add_is_own_trace(sql, values, db, row);
        break;
    case IOP_ALERT:
        add_is_own(sql, values, db, type, row);
        iop_buffer_printf(sql, " OR %s.job IS NULL AND %s.\"user\" IS NULL", row, row);
        if (has_account(db, type))
            iop_buffer_printf(sql, " AND %s.account IS NULL", row);
        break;
    case IOP_LOAD:
    case IOP_TOTALS:
    case IOP_INCIDENT:
        /* A trace's load is one user's alone, and its mount point may be their home. */
        iop_buffer_printf(sql, "substr(%s.fs || ':', 1, 6) NOT IN ('posix:', 'mpiio:')", row);
        break;
    case IOP_FULLNESS:
    case IOP_OBSERVATION:
        iop_buffer_puts(sql, "TRUE");
        break;
    default:
        iop_buffer_puts(sql, "FALSE");
    }
    iop_buffer_putc(sql, ')');
}

/* One record while it is changed. */
struct sight {
    const struct iop_database *db;
    msgpack_zone *zone;
    struct iop_error *err;
    int rc;
};

static void name_user(const struct sight *sight, const char **user) {
    *user = iop_login_of(sight->db->logins, *user);
}

static bool may_see(const struct sight *sight, const char *user, const char *account) {
    return iop_viewer_is(sight->db->viewer, user) || iop_viewer_leads(sight->db->viewer, account);
}

/* Ends a statement that has begun to choose rows of `type`, and runs it. */
static bool has_visible_row(struct sight *sight, struct iop_buffer *sql,
                            struct iop_sql_values *values, enum iop_record_type type) {
    double found = 0;
    iop_sql_where_visible(sql, values, sight->db, type, iop_table_of(type)->name);
    iop_buffer_puts(sql, " LIMIT 1");
    if (sight->rc == 0)
        sight->rc = iop_database_number(sight->db, iop_buffer_text(sql),
                                        (struct iop_values){ values->item, values->count }, &found,
                                        sight->err);
    iop_buffer_free(sql);
    free(values->item);
    return found == 1;
}

/* For the lists that give no account of a job, or not even its user. */
static bool may_see_job(struct sight *sight, const char *job, const char *user, iop_time since,
                        iop_time until) {
    const struct iop_viewer *viewer = sight->db->viewer;
    if (iop_viewer_is(viewer, user))
        return true;
    if (!job || (user && viewer->accounts.count == 0))
        return false;
    struct iop_buffer sql = { 0 };
    struct iop_sql_values values = { 0 };
    iop_buffer_puts(&sql, IOP_SQL_VETTED "SELECT 1 FROM jobs WHERE job = ? AND start <= ?"
                                         " AND coalesce(\"end\", 1e11) >= ? AND " IS_SCHEDULED(""));
    *IOP_PUSH(values) = iop_text_value(job);
    *IOP_PUSH(values) = iop_time_value(until);
    *IOP_PUSH(values) = iop_time_value(since == IOP_NO_TIME ? until - ALERT_DELAY : since);
    if (user)
        iop_sql_where_user(&sql, &values, sight->db, user);
    return has_visible_row(sight, &sql, &values, IOP_RUN);
}

static bool may_see_alert(struct sight *sight, const char *id) {
    struct iop_buffer sql = { 0 };
    struct iop_sql_values values = { 0 };
    iop_buffer_puts(&sql, IOP_SQL_VETTED "SELECT 1 FROM alerts WHERE id = ?");
    *IOP_PUSH(values) = iop_text_value(id);
    return has_visible_row(sight, &sql, &values, IOP_ALERT);
}

static void keep_jobs(struct sight *sight, struct iop_list *jobs, const char *user, iop_time since,
                      iop_time until) {
    size_t count = 0;
    EACH_IN(const char *, job, *jobs)
    if (may_see_job(sight, *job, user, since, until))
        ((const char **)jobs->items)[count++] = *job;
    jobs->count = count;
}

static void keep_contributors(const struct sight *sight, struct iop_list *list) {
    size_t count = 0;
    EACH_IN(struct iop_contributor, listed, *list) {
        name_user(sight, &listed->user);
        if (may_see(sight, listed->user, listed->account))
            ((struct iop_contributor *)list->items)[count++] = *listed;
    }
    list->count = count;
}

static void see_load(const struct sight *sight, struct iop_load *load) {
    keep_contributors(sight, &load->jobs);
    keep_contributors(sight, &load->unknown_ids);
    keep_contributors(sight, &load->users);
    keep_contributors(sight, &load->accounts);
    if (!sight->db->viewer)
        return;
    const struct iop_load all = *load;
    iop_record_clear(IOP_LOAD, load);
#define KEEP(member) load->member = all.member
    KEEP(fs), KEEP(side), KEEP(start), KEEP(end), KEEP(revision), KEEP(heard), KEEP(nodes);
    KEEP(seconds), KEEP(rates), KEEP(latency), KEEP(targets), KEEP(unattributed);
    KEEP(jobs), KEEP(unknown_ids), KEEP(users), KEEP(accounts);
#undef KEEP
}

/* Takes the text. */
static const char *keep_text(const struct sight *sight, char *text) {
    const char *kept = iop_zone_text(sight->zone, text, strlen(text));
    free(text);
    return kept;
}

/* A summary is free text, which may name anybody. So users get a new one. */
static const char *summarise(const struct sight *sight, const struct iop_alert *alert) {
    static const char *const troubles[][2] = {
        { "load_spike", "The load was unusually high" },
        { "hot_target", "One target had much more load than the others" },
        { "slow_server", "Requests took much longer than usual" },
        { "nearly_full", "Space or inodes were running out" },
        { "filling_up", "Space or inodes were forecast to run out" },
        { "slow_period", "The benchmarks were slow for days" },
        { "slow_probe", "A benchmark was slow" },
    };
    const char *trouble = "This rule fired";
    for (size_t i = 0; i < IOP_COUNT_OF(troubles); i++)
        trouble = iop_compare_text(alert->rule, troubles[i][0]) == 0 ? troubles[i][1] : trouble;
    bool is_resolved = iop_compare_text(alert->state, "resolved") == 0;
    return keep_text(sight, iop_format("%s%s%s.%s", is_resolved ? "The trouble is over" : trouble,
                                       alert->fs ? " on " : "", alert->fs ? alert->fs : "",
                                       is_resolved ? "" : " Staff can see the details."));
}

static void name_user_in_summary(const struct sight *sight, struct iop_alert *alert) {
    const char *uid = alert->user;
    name_user(sight, &alert->user);
    if (uid == alert->user || !alert->summary)
        return;
    char *words = iop_format("ser %s", uid); /* of "User" or "user" */
    const char *found = strstr(alert->summary, words);
    if (found)
        alert->summary =
            keep_text(sight, iop_format("%.*sser %s%s", (int)(found - alert->summary),
                                        alert->summary, alert->user, found + strlen(words)));
    free(words);
}

static void see_alert(struct sight *sight, struct iop_alert *alert) {
    size_t listed = alert->candidates.count + alert->contributors.count, count = 0;
    name_user_in_summary(sight, alert);
    EACH_IN(struct iop_party, party, alert->contributors) {
        name_user(sight, &party->user);
        if (may_see_job(sight, party->job, party->user, alert->since, alert->time))
            ((struct iop_party *)alert->contributors.items)[count++] = *party;
    }
    alert->contributors.count = count;
    keep_jobs(sight, &alert->candidates, NULL, alert->since, alert->time);
    if (may_see(sight, alert->user, alert->account) && listed == count + alert->candidates.count)
        return;
    const struct iop_alert all = *alert;
    iop_record_clear(IOP_ALERT, alert);
#define KEEP(member) alert->member = all.member
    KEEP(id), KEEP(rule), KEEP(state), KEEP(severity), KEEP(time), KEEP(since), KEEP(until);
    KEEP(revision), KEEP(replayed), KEEP(fs), KEEP(side), KEEP(operation), KEEP(value);
    KEEP(threshold), KEEP(unit), KEEP(share), KEEP(motif), KEEP(causes), KEEP(link);
    KEEP(candidates), KEEP(contributors);
    if (may_see(sight, all.user, all.account))
        KEEP(cluster), KEEP(job), KEEP(user), KEEP(account), KEEP(name), KEEP(advice);
    if (all.candidates.count + all.contributors.count > 0)
        KEEP(advice);
    /* The scheduler tells anybody whose job is on a node. */
    if (all.candidates.count > 0 || iop_compare_text(all.side, "server") == 0)
        KEEP(node);
#undef KEEP
    alert->summary = summarise(sight, alert);
}

/* Others stay in an incident's lists without a name, so that the lists still add up. */
static void see_culprit(struct sight *sight, struct iop_culprit *culprit,
                        const struct iop_incident *incident) {
    name_user(sight, &culprit->user);
    if (!sight->db->viewer)
        return;
    culprit->lustre_id = NULL; /* only staff can throttle */
    keep_jobs(sight, &culprit->candidates, culprit->user, incident->start, incident->end);
    if (may_see(sight, culprit->user, culprit->account))
        return;
    /* The jobs that are left are on a shared node, or are a user's in the viewer's account. */
    bool has_part = culprit->candidates.count > 0;
    *culprit = (struct iop_culprit){ .user = has_part ? culprit->user : IOP_SOMEBODY_ELSE,
                                     .node = has_part && !culprit->user ? culprit->node : NULL,
                                     .start = IOP_NO_TIME,
                                     .share = culprit->share,
                                     .candidates = culprit->candidates };
}

static void see_incident(struct sight *sight, struct iop_incident *incident) {
    size_t count = 0;
    EACH_IN(struct iop_culprit, culprit, incident->culprits)
    see_culprit(sight, culprit, incident);
    EACH_IN(struct iop_affected_job, job, incident->affected) {
        name_user(sight, &job->user);
        if (may_see(sight, job->user, job->account))
            ((struct iop_affected_job *)incident->affected.items)[count++] = *job;
    }
    while (count < incident->affected.count)
        ((struct iop_affected_job *)incident->affected.items)[count++] =
            (struct iop_affected_job){ .user = IOP_SOMEBODY_ELSE,
                                       .start = IOP_NO_TIME,
                                       .nodes = IOP_NO_COUNT,
                                       .gpus = IOP_NO_COUNT,
                                       .delay_seconds = NAN,
                                       .lost_seconds = NAN };
    if (!sight->db->viewer)
        return;
    count = 0;
    EACH_IN(const char *, id, incident->alerts)
    if (may_see_alert(sight, *id))
        ((const char **)incident->alerts.items)[count++] = *id;
    incident->alerts.count = count;
    const struct iop_incident all = *incident;
    iop_record_clear(IOP_INCIDENT, incident);
#define KEEP(member) incident->member = all.member
    KEEP(id), KEEP(fs), KEEP(start), KEEP(end), KEEP(final), KEEP(replayed), KEEP(revision);
    KEEP(summary), KEEP(alerts), KEEP(rules), KEEP(culprits), KEEP(affected);
    KEEP(lost_node_hours), KEEP(lost_gpu_hours), KEEP(certainty);
#undef KEEP
}

/* A probe is somebody's job too, and ran beside others. */
static void see_observation(const struct sight *sight, struct iop_observed_probe *observation) {
    EACH_IN(struct iop_competitor, competitor, observation->competitors)
    name_user(sight, &competitor->user);
    if (!sight->db->viewer)
        return;
    const struct iop_observed_probe all = *observation;
    iop_record_clear(IOP_OBSERVATION, observation);
#define KEEP(member) observation->member = all.member
    KEEP(probe), KEEP(revision), KEEP(side);
#undef KEEP
    observation->probe.job = observation->probe.node = NULL;
}

int iop_record_as_seen(const struct iop_database *db, const struct iop_record *record,
                       msgpack_zone *zone, struct iop_error *err) {
    struct sight sight = { db, zone, err, 0 };
    void *body = (void *)record->body;
    if (record->type == IOP_RUN)
        name_user(&sight, &((struct iop_run_result *)body)->run.user);
    else if (record->type == IOP_PROFILE)
        name_user(&sight, &((struct iop_profile *)body)->run.user);
    else if (record->type == IOP_LOAD)
        see_load(&sight, body);
    else if (record->type == IOP_ALERT)
        see_alert(&sight, body);
    else if (record->type == IOP_INCIDENT)
        see_incident(&sight, body);
    else if (record->type == IOP_OBSERVATION)
        see_observation(&sight, body);
    return sight.rc;
}
