#include "tools/iopulse/alert_history.h"

#include "runtime/alerts/severity.h"
#include "schemas/formats/result_message.h"

struct iop_past_alert {
    iop_time time;
    bool fires;
    char *id;
    struct iop_buffer encoded;
};

static bool passes(const char *text, const char *wanted) {
    return !wanted || iop_compare_text(text, wanted) == 0;
}

static bool is_before_end(const struct iop_alert *alert, const struct iop_query *query) {
    return query->until == IOP_NO_TIME || alert->time < query->until;
}

bool iop_alert_matches(const struct iop_alert *alert, const struct iop_query *query) {
    return passes(alert->rule, query->rule) && passes(alert->fs, query->fs) &&
           passes(alert->job, query->job) && passes(alert->user, query->user) &&
           passes(alert->name, query->name) && passes(alert->cluster, query->cluster) &&
           iop_severity_rank(alert) >= query->severity && is_before_end(alert, query) &&
           (query->since == IOP_NO_TIME || alert->time >= query->since);
}

void iop_alert_history_add(struct iop_alert_history *history, const struct iop_alert *alert) {
    bool fires = iop_alert_is_firing(alert);
    if (history->query.firing && !fires) {
        if (is_before_end(alert, &history->query))
            iop_map_put(&history->resolved, alert->id, strlen(alert->id), history);
    } else if (iop_alert_matches(alert, &history->query)) {
        struct iop_past_alert *past = IOP_PUSH(history->chosen);
        *past = (struct iop_past_alert){ alert->time, fires, iop_strdup(alert->id), { 0 } };
        iop_result_encode(&past->encoded, &(struct iop_record){ .type = IOP_ALERT, .alert = alert },
                          true);
    }
}

static int compare_alerts(const void *a, const void *b) {
    const struct iop_past_alert *x = a, *y = b;
    if (x->time != y->time)
        return IOP_COMPARE(x->time, y->time);
    return x->fires != y->fires ? y->fires - x->fires : strcmp(x->id, y->id);
}

static bool is_shown(const struct iop_alert_history *history, const struct iop_past_alert *past) {
    return !iop_map_get(&history->resolved, past->id, strlen(past->id));
}

uint64_t iop_alert_history_tell(struct iop_alert_history *history, const struct iop_output *out) {
    uint64_t limit = history->query.limit ? history->query.limit : UINT64_MAX, count = 0;
    size_t first = history->chosen.count;
    msgpack_zone *zone = iop_zone_create();
    IOP_SORT(history->chosen, compare_alerts);
    while (first > 0 && count < limit)
        count += is_shown(history, &history->chosen.item[--first]);
    for (size_t i = first; i < history->chosen.count; i++) {
        const struct iop_past_alert *past = &history->chosen.item[i];
        struct iop_record record;
        if (is_shown(history, past) &&
            !iop_result_decode(past->encoded.data, past->encoded.size, zone, &record))
            out->take(out->context, &record);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    return count;
}

void iop_alert_history_free(struct iop_alert_history *history) {
    IOP_EACH (past, history->chosen) {
        free(past->id);
        iop_buffer_free(&past->encoded);
    }
    free(history->chosen.item);
    iop_map_free(&history->resolved);
    *history = (struct iop_alert_history){ .query = history->query };
}
