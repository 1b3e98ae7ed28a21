#include "runtime/alerts/incidents.h"

#include "schemas/formats/result_message.h"

#include <inttypes.h>
#include <stdio.h>

/* Longer than one side can lag the other, so that the slower does not raise it anew. */
#define REMEMBERED (2 * IOP_HOUR)
#define GIVEN_UP_AFTER IOP_DAY

static void add(struct iop_incidents *incidents, struct iop_incident *incident) {
    iop_map_put(&incidents->by_key, incident->key, strlen(incident->key), incident);
}

struct iop_incident *iop_incident_get(struct iop_incidents *incidents, const char *key,
                                      const char *rule) {
    struct iop_incident *incident = iop_map_get(&incidents->by_key, key, strlen(key));
    if (incident || !rule)
        return incident;
    incident = *IOP_PUSH(incidents->all) = iop_alloc(sizeof *incident);
    incident->key = iop_strdup(key);
    incident->rule = iop_strdup(rule);
    add(incidents, incident);
    return incident;
}

/* Takes it out of its owner's chain, or puts it at the end. */
static void link_to_owner(struct iop_incidents *incidents, struct iop_incident *incident,
                          bool is_linked) {
    struct iop_incident *first = iop_incidents_of(incidents, incident->owner), **link = &first;
    if (!incident->owner)
        return;
    while (*link && *link != incident)
        link = &(*link)->same_owner;
    *link = is_linked ? incident : incident->same_owner;
    incident->same_owner = NULL;
    iop_sparse_remove(&incidents->by_owner, incident->owner);
    if (first)
        iop_sparse_add(&incidents->by_owner, incident->owner, first);
}

void iop_incident_set_owner(struct iop_incidents *incidents, struct iop_incident *incident,
                            uint32_t owner) {
    if (owner == incident->owner)
        return;
    link_to_owner(incidents, incident, false);
    incident->owner = owner;
    link_to_owner(incidents, incident, true);
}

static void take_trouble(struct iop_evidence *side, const struct iop_incident *incident,
                         struct iop_observation seen) {
    /* What the slower side sees of an incident that is over does not begin another. */
    iop_time from = IOP_MAX(seen.from, incident->ended);
    if (incident->ended >= seen.to)
        return;
    side->since = side->since ? side->since : IOP_MAX(from, 1);
    side->lasted += seen.to - from;
    side->quiet = 0;
}

bool iop_incident_observe(struct iop_incident *incident, const struct iop_processor_host *host,
                          const struct iop_rule *rule, struct iop_observation seen) {
    struct iop_evidence *side = &incident->side[seen.side];
    if (seen.from == IOP_SINCE_LAST)
        seen.from = side->since ? side->until : seen.to;
    iop_time span = seen.to - seen.from;
    side->until = seen.to;
    side->unseen = seen.verdict == IOP_UNSEEN ? side->unseen + span : 0;
    if (seen.verdict == IOP_TROUBLE) {
        take_trouble(side, incident, seen);
        return !incident->is_firing && side->since && side->lasted >= rule->duration;
    }
    if (!side->since)
        return false;
    if (seen.verdict == IOP_LINGERING)
        side->lasted -= span;
    if (seen.verdict != IOP_UNSEEN)
        side->quiet = seen.verdict == IOP_CALM ? side->quiet + span : 0;
    bool is_lost =
        side->unseen >= (incident->is_firing ? GIVEN_UP_AFTER : rule->calm + rule->duration);
    bool is_over = incident->is_firing ? seen.verdict == IOP_CALM && side->quiet >= rule->calm
                                       : seen.verdict == IOP_CALM || side->lasted <= 0;
    if (is_over || (is_lost && seen.verdict == IOP_UNSEEN))
        *side = (struct iop_evidence){ .until = seen.to };
    if (!side->since && !incident->side[!seen.side].since)
        iop_incident_end(incident, host, seen.to, is_over ? "Over" : "No data for a day");
    return false;
}

struct iop_alert iop_alert_of(const struct iop_rule *rule, iop_time time) {
    struct iop_alert alert;
    iop_record_clear(IOP_ALERT, &alert);
    alert.rule = rule->name;
    alert.severity = iop_severities[rule->severity];
    alert.advice = rule->advice;
    alert.time = time;
    return alert;
}

bool iop_incidents_exempt(struct iop_incidents *incidents, const struct iop_processor_host *host,
                          const struct iop_alert *alert) {
    if (!incidents->exemptions)
        incidents->exemptions = iop_exemptions_create(host->config);
    return iop_is_exempt(incidents->exemptions, alert);
}

/* FNV-1a, and not the tables' hash, which may change while ids must not. */
static uint64_t hash_of(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static iop_time beginning_of(const struct iop_incident *incident, iop_time latest) {
    for (size_t i = 0; i < IOP_COUNT_OF(incident->side); i++)
        if (incident->side[i].since)
            latest = IOP_MIN(latest, incident->side[i].since);
    return latest;
}

bool iop_incident_fire(struct iop_incidents *incidents, struct iop_incident *incident,
                       const struct iop_processor_host *host, struct iop_alert *alert) {
    if (iop_incidents_exempt(incidents, host, alert))
        return false;
    alert->since = alert->since == IOP_NO_TIME ? beginning_of(incident, alert->time) : alert->since;
    char *whole = iop_format("%" PRId64 " %s", alert->since, incident->key);
    char *id = iop_format("%s-%016" PRIx64, alert->rule, hash_of(whole));
    alert->id = id;
    alert->state = "firing";
    alert->replayed = host->is_replay;
    alert->revision = iop_next_revision(host, &(uint64_t){ 0 });
    incident->is_firing = true;
    incident->alert.size = 0;
    iop_result_encode(&incident->alert, &(struct iop_record){ IOP_ALERT, .alert = alert }, true);
    iop_emit(&host->out, IOP_ALERT, alert);
    alert->id = NULL;
    free(whole);
    free(id);
    return true;
}

void iop_incident_end(struct iop_incident *incident, const struct iop_processor_host *host,
                      iop_time time, const char *reason) {
    memset(incident->side, 0, sizeof incident->side);
    if (!incident->is_firing)
        return;
    msgpack_zone *zone = iop_zone_create();
    struct iop_record fired;
    if (!iop_result_decode(incident->alert.data, incident->alert.size, zone, &fired) &&
        fired.type == IOP_ALERT) {
        struct iop_alert alert = *fired.alert;
        char *summary = iop_format("%s: %s", reason, alert.summary);
        alert.state = "resolved";
        alert.time = incident->ended = IOP_MAX(time, alert.time);
        alert.summary = summary;
        iop_next_revision(host, &alert.revision);
        iop_emit(&host->out, IOP_ALERT, &alert);
        free(summary);
    }
    incident->is_firing = false;
    iop_buffer_free(&incident->alert);
    msgpack_zone_free(zone);
}

static void free_incident(struct iop_incident *incident) {
    free((char *)incident->key);
    free((char *)incident->rule);
    iop_buffer_free(&incident->alert);
    free(incident);
}

void iop_incidents_sweep(struct iop_incidents *incidents, iop_time time) {
    size_t kept = 0;
    IOP_EACH (item, incidents->all) {
        struct iop_incident *incident = *item;
        if (iop_incident_is_open(incident) ||
            (incident->ended && time - incident->ended < REMEMBERED)) {
            incidents->all.item[kept++] = incident;
        } else {
            iop_map_remove(&incidents->by_key, incident->key, strlen(incident->key));
            iop_incident_set_owner(incidents, incident, 0);
            free_incident(incident);
        }
    }
    incidents->all.count = kept;
}

static void persist_evidence(struct iop_evidence *side, struct iop_state *state) {
    iop_state_i64(state, &side->since);
    iop_state_i64(state, &side->lasted);
    iop_state_i64(state, &side->quiet);
    iop_state_i64(state, &side->unseen);
    iop_state_i64(state, &side->until);
    iop_state_reals(state, &side->value, 1);
    iop_state_name(state, &side->required_node);
}

void iop_incidents_persist(struct iop_incidents *incidents, struct iop_state *state) {
    IOP_STATE_LENGTH(state, incidents->all);
    IOP_EACH (item, incidents->all) {
        struct iop_incident *incident = *item = *item ? *item : iop_alloc(sizeof *incident);
        uint32_t owner = incident->owner;
        iop_state_text(state, &incident->key);
        iop_state_text(state, &incident->rule);
        iop_state_u64(state, &incident->mark);
        iop_state_u32(state, &owner);
        iop_incident_set_owner(incidents, incident, owner);
        iop_state_bool(state, &incident->is_firing);
        iop_state_i64(state, &incident->ended);
        for (size_t i = 0; i < IOP_COUNT_OF(incident->side); i++)
            persist_evidence(&incident->side[i], state);
        iop_state_buffer(state, &incident->alert);
        if (state->loading && iop_state_require(state, incident->key && incident->rule))
            add(incidents, incident);
    }
}

void iop_incidents_free(struct iop_incidents *incidents) {
    IOP_EACH (incident, incidents->all)
        free_incident(*incident);
    free(incidents->all.item);
    iop_map_free(&incidents->by_key);
    iop_sparse_free(&incidents->by_owner);
    iop_exemptions_destroy(incidents->exemptions);
}
