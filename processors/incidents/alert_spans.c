#include "processors/incidents/alert_spans.h"

#include "runtime/system/checksum.h"
#include "schemas/formats/result_message.h"
#include "schemas/records/metadata.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* Load that is to slow a server does so within this time. */
#define SLOWS_WITHIN (10 * IOP_MINUTE)

/* A rule's place in this list is its number in saved state. */
enum { SLOW_SERVER = 5 };
static const struct {
    const char *name, *trouble;
    bool names_offender; /* and else contributors */
} rules[] = {
    { "metadata_storm", "a metadata storm", true },
    { "small_io", "many small requests", true },
    { "heavy_io", "one job's heavy traffic", true },
    { "load_spike", "a load spike", false },
    { "hot_target", "an overloaded target", false },
    [SLOW_SERVER] = { "slow_server", "a slow server", false },
};

struct culprits {
    struct iop_culprit *item;
    size_t count, capacity;
};

static uint32_t rule_number_of(const char *name) {
    uint32_t number = 0;
    while (number < IOP_COUNT_OF(rules) && strcmp(rules[number].name, name) != 0)
        number++;
    return number;
}

bool iop_is_incident_rule(const char *rule) {
    return rule_number_of(rule) < IOP_COUNT_OF(rules);
}

/* An alert has only the job's id, which an earlier run may have had too. */
static void identify_run(struct iop_culprit *culprit, const struct iop_run_table *runs,
                         const struct iop_alert *alert) {
    for (uint32_t slot = 0; culprit->job && slot < runs->count; slot++) {
        const struct iop_run_facts *run = &iop_run_at(runs, slot)->facts;
        if (iop_compare_text(run->job, culprit->job) != 0 ||
            iop_compare_text(run->user, culprit->user) != 0 || run->start > alert->time ||
            run->start < culprit->start)
            continue;
        culprit->start = run->start;
        culprit->cluster = run->cluster;
        culprit->account = run->account;
    }
}

static void write_culprits(struct iop_buffer *out, const struct iop_alert *alert,
                           const struct iop_run_table *runs) {
    const struct iop_party *parties = alert->contributors.items;
    const char **members = iop_alloc((alert->contributors.count + 1) * sizeof *members);
    bool names_offender = rules[rule_number_of(alert->rule)].names_offender;
    struct iop_culprit subject = { .share = 1, .candidates = alert->candidates };
    struct culprits culprits = { 0 };
    for (size_t i = 0; i < alert->contributors.count; i++) {
        members[i] = parties[i].job;
        subject.share -= parties[i].share;
        if (!names_offender)
            *IOP_PUSH(culprits) = (struct iop_culprit){ .job = parties[i].job,
                                                        .user = parties[i].user,
                                                        .share = parties[i].share,
                                                        .lustre_id = i ? NULL : alert->lustre_id };
    }
    if (names_offender)
        subject = (struct iop_culprit){
            .job = alert->job,
            .user = alert->user,
            .node = iop_side_of(alert->side) == IOP_CLIENT ? alert->node : NULL,
            .share = alert->share,
            .candidates = alert->contributors.count
                              ? (struct iop_list){ members, alert->contributors.count }
                              : alert->candidates,
            .lustre_id = alert->lustre_id
        };
    if (names_offender || alert->candidates.count > 0)
        *IOP_PUSH(culprits) = subject;
    IOP_EACH (culprit, culprits) {
        culprit->start = IOP_NO_TIME;
        identify_run(culprit, runs, alert);
    }
    struct iop_incident alone = { alert->id, alert->fs, alert->since,
                                  .culprits = { culprits.item, culprits.count } };
    iop_result_encode(out, &(struct iop_record){ IOP_INCIDENT, .incident = &alone }, true);
    free(culprits.item);
    free(members);
}

static int compare_spans(const void *a, const void *b) {
    const struct iop_alert_span *x = a, *y = b;
    return x->since != y->since ? IOP_COMPARE(x->since, y->since) : strcmp(x->id, y->id);
}

void iop_alert_spans_take(struct iop_alert_spans *spans, const struct iop_alert *alert,
                          const struct iop_run_table *runs, iop_time least_since,
                          iop_time least_until) {
    if (strcmp(alert->state, "firing") != 0) {
        IOP_EACH (span, *spans)
            if (span->until == IOP_FOREVER && strcmp(span->id, alert->id) == 0)
                span->until = IOP_MAX(IOP_MAX(alert->until, least_until), span->since + 1);
        return;
    }
    struct iop_alert_span *span = IOP_PUSH(*spans);
    *span = (struct iop_alert_span){ iop_strdup(alert->id),
                                     rule_number_of(alert->rule),
                                     IOP_MAX(alert->since, least_since),
                                     alert->time,
                                     .until = IOP_FOREVER,
                                     .is_fault =
                                         rule_number_of(alert->rule) == SLOW_SERVER &&
                                         alert->contributors.count + alert->candidates.count == 0 };
    span->began = span->since;
    write_culprits(&span->culprits, alert, runs);
    IOP_SORT(*spans, compare_spans);
}

struct iop_span_group iop_span_group_at(const struct iop_alert_spans *spans, size_t first) {
    const struct iop_alert_span *span = &spans->item[first];
    struct iop_span_group group = { span, 0, span->since, span->until };
    for (; first + group.count < spans->count && span->since <= group.end; span++, group.count++)
        group.end = IOP_MAX(group.end, span->until);
    return group;
}

static bool is_same_party(const struct iop_culprit *a, const struct iop_culprit *b) {
    return iop_compare_text(a->job, b->job) == 0 && a->start == b->start &&
           (a->job || (iop_compare_text(a->user, b->user) == 0 &&
                       (a->user || iop_compare_text(a->node, b->node) == 0)));
}

/* Several alerts about one party are views of the same load, so they are not added up. */
static void add_culprit(struct culprits *culprits, struct iop_culprit culprit) {
    IOP_EACH (known, *culprits) {
        if (!is_same_party(known, &culprit))
            continue;
        known->share = fmax(known->share, culprit.share);
        known->node = known->node ? known->node : culprit.node;
        if (culprit.lustre_id && !(known->lustre_id && *known->lustre_id))
            known->lustre_id = culprit.lustre_id;
        return;
    }
    *IOP_PUSH(*culprits) = culprit;
}

static int compare_culprits(const void *a, const void *b) {
    const struct iop_culprit *x = a, *y = b;
    int order = IOP_COMPARE(llround(y->share * 1e9), llround(x->share * 1e9));
    order = order ? order : iop_compare_text(x->job, y->job);
    order = order ? order : iop_compare_text(x->user, y->user);
    return order ? order : iop_compare_text(x->node, y->node);
}

/* If the servers were slow only under their usual load, then load that came much earlier or later
 * did not make them so. It may be a victim that catches up. */
static bool may_be_cause(const struct iop_alert_span *span, struct iop_span_group group,
                         iop_time leeway) {
    bool has_fault = false;
    for (const struct iop_alert_span *slow = group.spans; slow < group.spans + group.count;
         slow++) {
        if (slow->rule != SLOW_SERVER)
            continue;
        if (!slow->is_fault ||
            (span->began <= slow->began + leeway && span->began >= slow->began - SLOWS_WITHIN))
            return true;
        has_fault = true;
    }
    return !has_fault;
}

/* The alerts measure different loads, so a party weighs its share in an alert times the length of
 * that alert's trouble. Contributors are named with their share of a whole rise, of which the rest
 * is nobody's. */
static struct iop_list merge_culprits(struct iop_span_group group, iop_time end, iop_time leeway,
                                      msgpack_zone *zone) {
    struct culprits culprits = { 0 };
    double whole = 0, named = 0;
    for (const struct iop_alert_span *span = group.spans; span < group.spans + group.count;
         span++) {
        struct iop_record alone;
        if (!may_be_cause(span, group, leeway) ||
            iop_result_decode(span->culprits.data, span->culprits.size, zone, &alone) ||
            alone.type != IOP_INCIDENT)
            continue;
        double length = (double)IOP_MAX(1, IOP_MIN(span->until, end) - span->since);
        for (size_t i = 0; i < alone.incident->culprits.count; i++) {
            struct iop_culprit culprit =
                ((const struct iop_culprit *)alone.incident->culprits.items)[i];
            culprit.share *= length;
            add_culprit(&culprits, culprit);
            whole = rules[span->rule].names_offender ? whole : fmax(whole, length);
        }
    }
    struct iop_culprit *kept = iop_zone_alloc(zone, (culprits.count + 1) * sizeof *kept);
    IOP_EACH (culprit, culprits)
        named += culprit->share;
    for (size_t i = 0; i < culprits.count; i++) {
        kept[i] = culprits.item[i];
        kept[i].share /= fmax(whole, named);
    }
    qsort(kept, culprits.count, sizeof *kept, compare_culprits);
    free(culprits.item);
    return (struct iop_list){ kept, culprits.count };
}

static int compare_firing(const void *a, const void *b) {
    const struct iop_alert_span *x = a, *y = b;
    return x->fired != y->fired ? IOP_COMPARE(x->fired, y->fired) : strcmp(x->id, y->id);
}

static const char *name_troubles(struct iop_list names, msgpack_zone *zone) {
    struct iop_buffer text = { 0 };
    for (size_t i = 0; i < names.count; i++)
        iop_buffer_printf(&text, "%s%s",
                          i == 0                ? ""
                          : i + 1 < names.count ? ", "
                                                : " and ",
                          rules[rule_number_of(((const char *const *)names.items)[i])].trouble);
    char *kept = iop_zone_text(zone, text.data, text.size);
    *kept = (char)toupper(*kept);
    iop_buffer_free(&text);
    return kept;
}

void iop_span_group_describe(struct iop_span_group group, iop_time leeway,
                             struct iop_incident *incident, msgpack_zone *zone) {
    struct iop_alert_span *fired = iop_zone_alloc(zone, group.count * sizeof *fired);
    const char **ids = iop_zone_alloc(zone, group.count * sizeof *ids);
    const char **names = iop_zone_alloc(zone, IOP_COUNT_OF(rules) * sizeof *names);
    uint64_t seen = 0;
    memcpy(fired, group.spans, group.count * sizeof *fired);
    qsort(fired, group.count, sizeof *fired, compare_firing);
    for (size_t i = 0; i < group.count; i++) {
        ids[i] = fired[i].id;
        if (!(seen & IOP_BIT(fired[i].rule)))
            names[iop_bit_count(seen)] = rules[fired[i].rule].name;
        seen |= IOP_BIT(fired[i].rule);
    }
    /* By the first to fire, so that it stays the same when others join. That alert's own id follows
     * from its culprit, whom a user could then find by trying each job. */
    char *key = iop_format("%" PRId64 " %s", fired->since, incident->fs);
    char *id = iop_format("%012" PRIx64, iop_stable_hash(key) >> 16);
    incident->id = iop_zone_text(zone, id, strlen(id));
    incident->alerts = (struct iop_list){ ids, group.count };
    incident->rules = (struct iop_list){ names, iop_bit_count(seen) };
    incident->culprits = merge_culprits(group, incident->end, leeway, zone);
    incident->summary = name_troubles(incident->rules, zone);
    free(key);
    free(id);
}

bool iop_span_group_is_chronic(struct iop_span_group group, iop_time before) {
    for (const struct iop_alert_span *span = group.spans; span < group.spans + group.count; span++)
        if (span->until == IOP_FOREVER && (span->rule == SLOW_SERVER || span->since > before))
            return false;
    return true;
}

void iop_alert_spans_cut(struct iop_alert_spans *spans, iop_time time) {
    IOP_EACH (span, *spans)
        span->until = span->until == IOP_FOREVER ? time : span->until;
}

void iop_alert_spans_split(struct iop_alert_spans *spans, iop_time time) {
    for (size_t i = 0, count = spans->count; i < count; i++) {
        struct iop_alert_span whole = spans->item[i];
        if (whole.since > time || whole.until <= time)
            continue;
        struct iop_alert_span *rest = &spans->item[i];
        if (whole.since < time) {
            spans->item[i].until = time;
            rest = IOP_PUSH(*spans);
            *rest = whole;
            rest->id = iop_strdup(whole.id);
            rest->culprits = (struct iop_buffer){ 0 };
            iop_buffer_add(&rest->culprits, whole.culprits.data, whole.culprits.size);
        }
        rest->since = time + 1; /* spans that touch are one group */
        rest->until = IOP_MAX(rest->until, rest->since + 1);
    }
    IOP_SORT(*spans, compare_spans);
}

void iop_alert_spans_drop(struct iop_alert_spans *spans, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free((char *)spans->item[i].id);
        iop_buffer_free(&spans->item[i].culprits);
    }
    spans->count -= count;
    for (size_t i = 0; i < spans->count; i++)
        spans->item[i] = spans->item[i + count];
}

void iop_alert_spans_persist(struct iop_alert_spans *spans, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *spans);
    IOP_EACH (span, *spans) {
        iop_state_text(state, &span->id);
        iop_state_u32(state, &span->rule);
        iop_state_i64(state, &span->since);
        iop_state_i64(state, &span->fired);
        iop_state_i64(state, &span->began);
        iop_state_i64(state, &span->until);
        iop_state_bool(state, &span->is_fault);
        iop_state_buffer(state, &span->culprits);
        iop_state_require(state, span->id && span->rule < IOP_COUNT_OF(rules) && span->since >= 0 &&
                                     span->until > span->since);
    }
}

void iop_alert_spans_free(struct iop_alert_spans *spans) {
    iop_alert_spans_drop(spans, spans->count);
    free(spans->item);
}
