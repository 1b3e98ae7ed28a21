#include "processors/probe_context/probe_queue.h"

#include "schemas/formats/probe_message.h"

enum { MOST_DONE = 1024 };

static bool is_same(const struct iop_probe *a, const struct iop_probe *b) {
    return a->start == b->start && strcmp(a->fs, b->fs) == 0 && strcmp(a->motif, b->motif) == 0 &&
           strcmp(a->op, b->op) == 0;
}

void iop_probe_queue_add(struct iop_probe_queue *queue, const struct iop_probe *probe,
                         iop_time arrival) {
    size_t at = 0;
    while (at < queue->count && !is_same(queue->item[at].probe, probe))
        at++;
    struct iop_queued_probe *entry = &IOP_AT(*queue, at);
    queue->waiting += !entry->probe || entry->is_done;
    free(entry->probe);
    *entry = (struct iop_queued_probe){ iop_probe_copy(probe), arrival, false };
}

void iop_probe_queue_settle(struct iop_probe_queue *queue, iop_time horizon) {
    size_t kept = 0, done = queue->count - queue->waiting;
    IOP_EACH (entry, *queue) {
        if (entry->is_done && (entry->probe->end < IOP_MAX(horizon, 0) || done > MOST_DONE)) {
            free(entry->probe);
            done--;
        } else {
            queue->item[kept++] = *entry;
        }
    }
    queue->count = kept;
}

static struct iop_probe *load_probe(const struct iop_buffer *packed) {
    msgpack_zone *zone = iop_zone_create();
    msgpack_object object;
    struct iop_probe probe;
    bool is_good = packed->size > 0 &&
                   msgpack_unpack(packed->data, packed->size, NULL, zone, &object) > 0 &&
                   !iop_probe_unpack(&object, zone, &probe);
    struct iop_probe *copy = is_good ? iop_probe_copy(&probe) : NULL;
    msgpack_zone_free(zone);
    return copy;
}

void iop_probe_queue_persist(struct iop_probe_queue *queue, struct iop_state *state) {
    struct iop_buffer packed = { 0 };
    IOP_STATE_LENGTH(state, *queue);
    queue->waiting = 0;
    IOP_EACH (entry, *queue) {
        packed.size = 0;
        if (!state->loading)
            iop_probe_pack(&packed, entry->probe);
        iop_state_buffer(state, &packed);
        if (state->loading)
            entry->probe = load_probe(&packed);
        iop_state_require(state, entry->probe);
        iop_state_i64(state, &entry->arrival);
        iop_state_bool(state, &entry->is_done);
        queue->waiting += !entry->is_done;
    }
    iop_buffer_free(&packed);
}

void iop_probe_queue_free(struct iop_probe_queue *queue) {
    IOP_EACH (entry, *queue)
        free(entry->probe);
    free(queue->item);
}
