#include "tools/users/ranking.h"

#include "runtime/output/incident_labels.h"
#include "runtime/output/ranking.h"
#include "tools/users/history.h"

#include <inttypes.h>

struct ranker {
    struct iop_user_ranking *ranking;
    const char *account;
    struct iop_map counted; /* the runs and incidents that a user has been charged with */
};

unsigned iop_severity_named(const char *name) {
    unsigned severity = IOP_CRITICAL;
    while (severity > IOP_INFO && iop_compare_text(name, iop_severities[severity]) != 0)
        severity--;
    return severity;
}

static struct iop_ranked_user *user_named(struct iop_user_ranking *ranking, const char *name) {
    struct iop_ranked_user *user = iop_map_get(&ranking->by_name, name, strlen(name));
    if (!user) {
        user = *IOP_PUSH(*ranking) = iop_alloc(sizeof *user);
        *user = (struct iop_ranked_user){ iop_strdup(name), .lost_node_hours = NAN,
                                          .last = IOP_NO_TIME };
        iop_map_put(&ranking->by_name, name, strlen(name), user);
    }
    return user;
}

static bool is_new(struct ranker *ranker, const char *user, const char *id, iop_time start) {
    char *key = iop_format("%" PRId64 " %zu %s%s", start, strlen(user), user, id);
    bool is_known = iop_map_get(&ranker->counted, key, strlen(key));
    if (!is_known)
        iop_map_put(&ranker->counted, key, strlen(key), ranker);
    free(key);
    return !is_known;
}

static void note_trouble(struct iop_ranked_user *user, unsigned severity, iop_time time) {
    user->urgency = IOP_MAX(user->urgency, severity);
    user->last = user->last == IOP_NO_TIME ? time : IOP_MAX(user->last, time);
}

static void take_alert(void *context, const struct iop_record *record) {
    const struct iop_alert *alert = record->alert;
    if (!alert->user || !alert->rule)
        return;
    struct iop_ranked_user *user = user_named(((struct ranker *)context)->ranking, alert->user);
    unsigned severity = iop_severity_named(alert->severity);
    size_t i = 0;
    while (i < user->rules.count && strcmp(user->rules.item[i].rule, alert->rule) != 0)
        i++;
    struct iop_rule_count *count = &IOP_AT(user->rules, i);
    count->rule = count->rule ? count->rule : iop_strdup(alert->rule);
    count->severity = IOP_MAX(count->severity, severity);
    count->alerts++;
    user->alerts++;
    note_trouble(user, severity, alert->time);
}

static void take_profile(void *context, const struct iop_record *record) {
    struct ranker *ranker = context;
    const struct iop_run_facts *run = &record->profile->run;
    if (!run->user || !is_new(ranker, run->user, run->job, run->start))
        return;
    struct iop_ranked_user *user = user_named(ranker->ranking, run->user);
    user->flagged_jobs++;
    user->flagged_node_hours += fmax(iop_node_hours_of(record->profile), 0);
}

static void take_incident(void *context, const struct iop_record *record) {
    struct ranker *ranker = context;
    const struct iop_incident *incident = record->incident;
    const struct iop_culprit *culprits = incident->culprits.items;
    for (size_t i = 0; i < incident->culprits.count; i++) {
        if (!culprits[i].user || strcmp(culprits[i].user, IOP_SOMEBODY_ELSE) == 0 ||
            (ranker->account && iop_compare_text(ranker->account, culprits[i].account) != 0))
            continue;
        struct iop_ranked_user *user = user_named(ranker->ranking, culprits[i].user);
        user->incidents += is_new(ranker, user->user, incident->id, IOP_NO_TIME);
        user->lost_node_hours =
            iop_add_known(user->lost_node_hours, culprits[i].share * incident->lost_node_hours);
        note_trouble(user, incident->affected.count > 0 ? IOP_CRITICAL : IOP_WARNING,
                     incident->start);
    }
}

static int compare_rules(const void *a, const void *b) {
    const struct iop_rule_count *x = a, *y = b;
    int order = IOP_COMPARE(y->severity, x->severity);
    order = order ? order : IOP_COMPARE(y->alerts, x->alerts);
    return order ? order : strcmp(x->rule, y->rule);
}

static double at_stake(const struct iop_ranked_user *user) {
    return iop_add_known(user->flagged_node_hours, user->lost_node_hours);
}

static int compare_users(const void *a, const void *b) {
    const struct iop_ranked_user *x = *(void *const *)a, *y = *(void *const *)b;
    int order = IOP_COMPARE(y->urgency, x->urgency);
    order = order ? order : IOP_COMPARE(at_stake(y), at_stake(x));
    order = order ? order : IOP_COMPARE(y->alerts, x->alerts);
    return order ? order : strcmp(x->user, y->user);
}

int iop_user_ranking_read(struct iop_user_ranking *ranking, const struct iop_database *db,
                          const struct iop_query *query, struct iop_error *err) {
    static const struct {
        enum iop_record_type type;
        void (*take)(void *context, const struct iop_record *record);
    } readers[] = { { IOP_ALERT, take_alert },
                    { IOP_PROFILE, take_profile },
                    { IOP_INCIDENT, take_incident } };
    const struct iop_query chosen = { .account = query->account,
                                      .since = query->since,
                                      .until = query->until,
                                      .flag = "any",
                                      .best_views = true,
                                      .each_alert_once = true };
    struct ranker ranker = { ranking, .account = query->account };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < IOP_COUNT_OF(readers); i++)
        rc = iop_database_query(db, readers[i].type, &chosen,
                                &(struct iop_output){ readers[i].take, &ranker }, &(uint64_t){ 0 },
                                err);
    IOP_EACH (user, *ranking)
        IOP_SORT((*user)->rules, compare_rules);
    IOP_SORT(*ranking, compare_users);
    iop_map_free(&ranker.counted);
    return rc;
}

void iop_user_ranking_free(struct iop_user_ranking *ranking) {
    IOP_EACH (user, *ranking) {
        IOP_EACH (count, (*user)->rules)
            free(count->rule);
        free((*user)->rules.item);
        free((*user)->user);
        free(*user);
    }
    free((void *)ranking->item);
    iop_map_free(&ranking->by_name);
}
