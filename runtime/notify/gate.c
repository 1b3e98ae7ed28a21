#include "runtime/notify/gate.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/notify/silences.h"
#include "schemas/formats/result_message.h"

#define RELEASE_CHECK IOP_SECOND
#define PAUSE_AFTER_FAILURE (10 * IOP_SECOND)
/* The note on a firing lasts as long as the longest silence. After the resolution it is needed only
 * if the feed gives both again. */
#define KEPT_WHILE_FIRING (367 * IOP_DAY)
#define KEPT_AFTERWARDS IOP_DAY

/* The notes say whether the sink may have the firing although it is due to get it: because an
 * earlier instance may have sent it, or because its release is not yet known to be delivered. Then
 * the resolution passes. */
#define NOT_SENT "not sent"
#define MAYBE_SENT "maybe sent"

struct held_alert {
    char *key;
    struct iop_buffer firing; /* encoded; empty once it has been released */
    bool may_be_sent;
};

struct iop_gate {
    struct iop_notify_store *store;
    char *sink;
    iop_time since;
    struct iop_silences silences;
    IOP_VECTOR(struct held_alert) held;
    bool is_refreshed;
    iop_time checked, failed; /* by the steady clock; 0 for never */
    struct iop_repeated_error reading, writing;
};

struct iop_gate *iop_gate_create(struct iop_notify_store *store, const char *sink, iop_time since) {
    struct iop_gate *gate = iop_alloc(sizeof *gate);
    *gate = (struct iop_gate){ store, iop_strdup(sink), .since = since };
    return gate;
}

static void forget(struct iop_gate *gate, struct held_alert *held) {
    free(held->key);
    iop_buffer_free(&held->firing);
    size_t after = (size_t)(gate->held.item + --gate->held.count - held);
    memmove(held, held + 1, after * sizeof *held);
}

void iop_gate_destroy(struct iop_gate *gate) {
    if (!gate)
        return;
    while (gate->held.count > 0)
        forget(gate, &gate->held.item[gate->held.count - 1]);
    iop_silences_free(&gate->silences);
    free(gate->held.item);
    free(gate->sink);
    free(gate);
}

/* A broker that is away costs a time-out for each question, so it is not asked for each alert. */
static bool may_use_store(const struct iop_gate *gate) {
    return !gate->failed || iop_steady_clock() - gate->failed > PAUSE_AFTER_FAILURE;
}

static void report(struct iop_gate *gate, struct iop_repeated_error *trouble, int rc,
                   const struct iop_error *err) {
    const char *subject = trouble == &gate->reading ? "reading silences" : "noting silenced alerts";
    gate->failed = rc ? iop_steady_clock() : 0;
    if (rc)
        iop_repeated_error_log(trouble, subject, err->text);
    else
        iop_repeated_error_clear(trouble, subject);
}

static void refresh(struct iop_gate *gate) {
    struct iop_error err;
    if (may_use_store(gate))
        report(gate, &gate->reading, iop_notify_store_refresh(gate->store, &err), &err);
    gate->is_refreshed = true;
    iop_silences_free(&gate->silences);
    gate->silences = iop_silences_read(gate->store);
}

/* Without `text`, it removes the note. Returns whether that worked. */
static bool note(struct iop_gate *gate, const char *key, const char *text, iop_time kept) {
    struct iop_error err;
    if (!may_use_store(gate))
        return false;
    int rc = text ? iop_notify_store_put(gate->store, key, text, iop_wall_clock() + kept, &err)
                  : iop_notify_store_remove(gate->store, key, &err);
    report(gate, &gate->writing, rc, &err);
    return rc == 0;
}

static char *key_of(const struct iop_gate *gate, const struct iop_alert *alert) {
    return iop_notify_key("held", "%s %s", gate->sink, alert->id);
}

static struct held_alert *find_held(const struct iop_gate *gate, const struct iop_alert *alert) {
    char *key = key_of(gate, alert);
    struct held_alert *found = NULL;
    IOP_EACH (held, gate->held)
        found = strcmp(held->key, key) == 0 ? held : found;
    free(key);
    return found;
}

static struct held_alert *hold(struct iop_gate *gate, const struct iop_alert *alert,
                               bool may_be_sent) {
    struct held_alert *held = IOP_PUSH(gate->held);
    *held = (struct held_alert){ key_of(gate, alert), .may_be_sent = may_be_sent };
    iop_result_encode(&held->firing, &(struct iop_record){ IOP_ALERT, .alert = alert }, true);
    return held;
}

static bool hold_if_noted(struct iop_gate *gate, const struct iop_alert *alert) {
    char *key = key_of(gate, alert);
    const struct iop_notify_entry *noted = iop_notify_store_get(gate->store, key);
    free(key);
    return noted && hold(gate, alert, strcmp(noted->value, NOT_SENT) != 0);
}

static bool admits_firing(struct iop_gate *gate, const struct iop_alert *alert, iop_time arrival) {
    refresh(gate);
    if (hold_if_noted(gate, alert))
        return false;
    const struct iop_silence *silence = iop_silence_of(&gate->silences, alert);
    if (!silence)
        return true;
    const struct held_alert *held =
        hold(gate, alert, arrival < gate->since && arrival < silence->start);
    note(gate, held->key, held->may_be_sent ? MAYBE_SENT : NOT_SENT, KEPT_WHILE_FIRING);
    return false;
}

static bool admits_resolution(struct iop_gate *gate, struct held_alert *held) {
    bool passes = held->may_be_sent;
    note(gate, held->key, passes ? NULL : NOT_SENT, KEPT_AFTERWARDS);
    forget(gate, held);
    return passes;
}

static bool fires(const struct iop_alert *alert) {
    return strcmp(alert->state, "firing") == 0;
}

/* A replay's alerts go only to a sink that asks for them, and have the same ids as the live ones.
 */
bool iop_gate_admits(struct iop_gate *gate, const struct iop_alert *alert, iop_time arrival) {
    if (alert->replayed)
        return true;
    struct held_alert *held = find_held(gate, alert);
    if (fires(alert))
        return !held && admits_firing(gate, alert, arrival);
    return !held || admits_resolution(gate, held);
}

bool iop_gate_admitted(struct iop_gate *gate, const struct iop_alert *alert) {
    if (alert->replayed)
        return true;
    if (!gate->is_refreshed)
        refresh(gate);
    struct held_alert *held = find_held(gate, alert);
    if (fires(alert))
        return !held && !hold_if_noted(gate, alert);
    if (held)
        forget(gate, held);
    return !held;
}

void iop_gate_release(struct iop_gate *gate, const struct iop_output *out) {
    if (gate->held.count == 0 || iop_steady_clock() - gate->checked < RELEASE_CHECK)
        return;
    gate->checked = iop_steady_clock();
    msgpack_zone *zone = iop_zone_create();
    refresh(gate);
    IOP_EACH (held, gate->held) {
        struct iop_record record;
        msgpack_zone_clear(zone);
        if (held->firing.size == 0 ||
            iop_result_decode(held->firing.data, held->firing.size, zone, &record) ||
            iop_silence_of(&gate->silences, record.alert))
            continue;
        /* Deleting needs no room on a disk. Either way, the resolution passes after a restart. */
        if (!note(gate, held->key, MAYBE_SENT, KEPT_WHILE_FIRING))
            iop_notify_store_remove(gate->store, held->key, &(struct iop_error){ "" });
        held->may_be_sent = true;
        out->take(out->context, &record);
        iop_buffer_free(&held->firing);
    }
    msgpack_zone_free(zone);
}

void iop_gate_settle(struct iop_gate *gate) {
    for (size_t i = gate->held.count; i-- > 0;)
        if (gate->held.item[i].firing.size == 0 && note(gate, gate->held.item[i].key, NULL, 0))
            forget(gate, &gate->held.item[i]);
}
