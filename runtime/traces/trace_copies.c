#include "runtime/traces/trace_copies.h"

/* What one program of one process did, or one log of Darshan or IOSIG. A file may have several. */
struct iop_known_trace {
    char *name;
    uint64_t count, hash;       /* of its operations so far */
    IOP_VECTOR(uint64_t) marks; /* that hash after 1, 2, 4, ... of them */
};

struct copy_reading {
    struct iop_trace_copies *copies;
    const char *name;
    const struct iop_output *out;
    struct iop_known_trace *trace; /* NULL before its first operation */
    uint64_t count, hash, process;
    const char *original; /* the file that has had some of its operations, or NULL */
    bool differs;
    IOP_VECTOR(struct iop_access) gaps; /* to give if need be; they own their `job` */
};

static uint64_t hash_of(const char *text) {
    return text ? iop_hash(text, strlen(text)) : 0;
}

static struct iop_known_trace *find_trace(struct copy_reading *reading,
                                          const struct iop_access *first) {
    struct iop_trace_copies *copies = reading->copies;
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
    if (known)
        return known;
    known = *IOP_PUSH(copies->known) = iop_alloc(sizeof *known);
    known->name = iop_strdup(reading->name);
    iop_map_put(&copies->by_first_operation, key, sizeof key, known);
    return known;
}

/* The tracer's files name host and process, and without a job nothing else tells where one ends. */
static bool is_new(struct copy_reading *reading, const struct iop_access *access) {
    if (!reading->trace || (access->host && access->process != reading->process)) {
        reading->trace = find_trace(reading, access);
        reading->process = access->process;
        reading->count = reading->hash = 0;
    }
    struct iop_known_trace *trace = reading->trace;
    const uint64_t facts[] = { reading->hash,  access->rank, access->op,
                               access->offset, access->size, (uint64_t)access->start };
    uint64_t count = ++reading->count, hash = reading->hash = iop_hash(facts, sizeof facts);
    bool is_mark = (count & (count - 1)) == 0;
    if (count > trace->count) {
        trace->count = count;
        trace->hash = hash;
        if (is_mark)
            *IOP_PUSH(trace->marks) = hash;
        return true;
    }
    reading->original = trace->name;
    reading->differs = (count == trace->count && hash != trace->hash) ||
                       (is_mark && hash != trace->marks.item[__builtin_ctzll(count)]);
    return false;
}

static void note_job(struct copy_reading *reading, const struct iop_access *access) {
    for (size_t i = reading->gaps.count;
         i-- > 0 && iop_compare_text(reading->gaps.item[i].job, access->job) == 0;)
        if (reading->gaps.item[i].layer == access->layer)
            return;
    *IOP_PUSH(reading->gaps) = (struct iop_access){ .layer = access->layer,
                                                    .op = IOP_ACCESS_GAP,
                                                    .job = iop_strdup(access->job),
                                                    .rank = access->rank,
                                                    .process = access->process,
                                                    .offset = IOP_NO_COUNT,
                                                    .start = access->start,
                                                    .end = IOP_NO_TIME };
}

static void take(void *context, const struct iop_record *record) {
    struct copy_reading *reading = context;
    if (record->type != IOP_ACCESS)
        reading->trace = NULL;
    else if (reading->differs || !is_new(reading, record->access))
        return;
    else
        note_job(reading, record->access);
    reading->out->take(reading->out->context, record);
}

int iop_read_trace_once(struct iop_trace_copies *copies, struct iop_reader *reader,
                        const struct iop_output *out, struct iop_error *err) {
    struct copy_reading reading = { copies, iop_stream_name(reader->stream), .out = out };
    uint64_t skipped_lines = reader->input_context->skipped_lines.count;
    while (!reading.differs && iop_reader_step(reader, &(struct iop_output){ take, &reading }))
        ;
    IOP_EACH (gap, reading.gaps) {
        if (reader->input_context->skipped_lines.count > skipped_lines)
            iop_emit(out, IOP_ACCESS, gap);
        free((char *)gap->job);
    }
    free(reading.gaps.item);
    if (reading.differs)
        return iop_fail(err, "%s begins as %s does but goes on differently; give only one of them",
                        reading.name, reading.original);
    if (reading.original && reading.gaps.count == 0)
        iop_log("%s: passed over: it is a copy of %s", reading.name, reading.original);
    else if (reading.original)
        iop_log("%s: what it repeats of %s counts once", reading.name, reading.original);
    return 0;
}

void iop_trace_copies_free(struct iop_trace_copies *copies) {
    IOP_EACH (known, copies->known) {
        free((*known)->name);
        free((*known)->marks.item);
        free(*known);
    }
    free(copies->known.item);
    iop_map_free(&copies->by_first_operation);
}
