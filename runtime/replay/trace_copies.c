#include "runtime/replay/trace_copies.h"

struct iop_known_trace {
    char *name;
    uint64_t size; /* 0 if it is not known */
};

struct reading {
    struct iop_trace_copies *copies;
    const struct iop_stream *stream;
    const struct iop_output *out;
    bool has_begun, is_copy;
};

static uint64_t hash_of(const char *text) {
    return text ? iop_hash(text, strlen(text)) : 0;
}

static bool is_copy(struct iop_trace_copies *copies, const struct iop_stream *stream,
                    const struct iop_access *first) {
    const uint64_t key[] = { hash_of(first->job),
                             hash_of(first->file),
                             hash_of(first->host ? first->host->text : NULL),
                             first->rank,
                             first->process,
                             first->layer,
                             first->op,
                             first->offset,
                             first->size,
                             (uint64_t)first->start };
    struct iop_known_trace *known = iop_map_get(&copies->by_first_operation, key, sizeof key);
    uint64_t size = iop_stream_is_tar(stream) ? 0 : iop_stream_size(stream);
    if (!known) {
        known = *IOP_PUSH(copies->known) = iop_alloc(sizeof *known);
        *known = (struct iop_known_trace){ iop_strdup(iop_stream_name(stream)), size };
        iop_map_put(&copies->by_first_operation, key, sizeof key, known);
        return false;
    }
    bool is_same = size > 0 && size == known->size;
    if (is_same)
        iop_say("%s: passed over: it is a copy of %s", iop_stream_name(stream), known->name);
    else
        iop_say("%s begins as %s does; what is in both counts twice in the signatures",
                iop_stream_name(stream), known->name);
    return is_same;
}

static void take(void *context, const struct iop_record *record) {
    struct reading *reading = context;
    if (record->type == IOP_ACCESS && !reading->has_begun) {
        reading->has_begun = true;
        reading->is_copy = is_copy(reading->copies, reading->stream, record->access);
    }
    if (!reading->is_copy)
        reading->out->take(reading->out->context, record);
}

void iop_read_trace_once(struct iop_trace_copies *copies, struct iop_reader *reader,
                         const struct iop_output *out) {
    struct reading reading = { copies, reader->stream, out, false, false };
    while (!reading.is_copy && iop_reader_step(reader, &(struct iop_output){ take, &reading }))
        ;
}

void iop_trace_copies_free(struct iop_trace_copies *copies) {
    IOP_EACH (known, copies->known) {
        free((*known)->name);
        free(*known);
    }
    free(copies->known.item);
    iop_map_free(&copies->by_first_operation);
}
