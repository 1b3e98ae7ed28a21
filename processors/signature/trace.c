#include "processors/signature/trace.h"

#include "processors/signature/notation.h"

#include <ctype.h>

enum { MOST_SAMPLED = 4096, MOST_ROUTINES = 256 };

struct iop_traced_process *iop_trace_process(struct iop_trace *trace,
                                             struct iop_traced_process actor) {
    uint64_t key[] = { actor.rank, 0, 0 };
    if (actor.rank == IOP_NO_COUNT) {
        key[1] = actor.process;
        key[2] = actor.host ? iop_hash(actor.host, strlen(actor.host)) : 0;
    }
    struct iop_traced_process *known = iop_map_get(&trace->actor_map, key, sizeof key);
    if (known)
        return known;
    known = iop_alloc(sizeof *known);
    *known = (struct iop_traced_process){ actor.rank, actor.process, iop_strdup(actor.host),
                                          (uint32_t)trace->actors.count };
    iop_map_put(&trace->actor_map, key, sizeof key, known);
    return *IOP_PUSH(trace->actors) = known;
}

/* A file that has only a number is alone. */
static uint64_t family_of(const char *path) {
    uint64_t hash = 0;
    if (*path == '#')
        return iop_hash(path, strlen(path));
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (!isdigit(*at) || !isdigit(at[1]))
            hash = iop_scramble(hash + (isdigit(*at) ? '0' : *at));
    return hash;
}

struct iop_file *iop_trace_file(struct iop_trace *trace, const char *path) {
    size_t size = strlen(path) + 1;
    struct iop_file *file = iop_map_get(&trace->file_map, path, size);
    if (file)
        return file;
    file = iop_alloc(sizeof *file);
    file->path = iop_strdup(path);
    file->family = family_of(path);
    file->number = (uint32_t)trace->files.count;
    iop_map_put(&trace->file_map, path, size, file);
    return *IOP_PUSH(trace->files) = file;
}

struct iop_use *iop_trace_use(struct iop_trace *trace, uint64_t file, uint64_t actor) {
    uint64_t key = file << 32 | actor;
    struct iop_use *use = iop_map_get(&trace->use_map, &key, sizeof key);
    if (use)
        return use;
    use = iop_alloc(sizeof *use);
    use->actor = trace->actors.item[actor];
    iop_map_put(&trace->use_map, &key, sizeof key, use);
    return *IOP_PUSH(trace->files.item[file]->uses) = use;
}

struct iop_request_stream *iop_trace_stream(struct iop_trace *trace, struct iop_stream_key key) {
    struct iop_request_stream *stream = iop_map_get(&trace->stream_map, &key, sizeof key);
    if (stream)
        return stream;
    stream = iop_alloc(sizeof *stream);
    stream->key = key;
    stream->use = iop_trace_use(trace, key.file, key.actor);
    iop_map_put(&trace->stream_map, &key, sizeof key, stream);
    return *IOP_PUSH(trace->streams) = stream;
}

/* Past the limit, a file gets one more for each pattern, which adds up all that follow. */
static void keep(struct iop_trace *trace, struct iop_locals *locals, struct iop_local local) {
    if (++trace->kept > trace->settings->patterns) {
        iop_piece_drop_nodes(&local.piece);
        local.actor = NULL;
    }
    for (size_t i = locals->count; !local.actor && i-- > 0 && !locals->item[i].actor;) {
        if (locals->item[i].piece.pattern == local.piece.pattern) {
            iop_piece_add(&locals->item[i].piece, &local.piece);
            return;
        }
    }
    if (locals->capacity == 0) { /* most files have one, and there may be millions of them */
        locals->item = iop_alloc(sizeof local);
        locals->capacity = 1;
    }
    *IOP_PUSH(*locals) = local;
}

struct finding {
    struct iop_trace *trace;
    const struct iop_request_stream *stream;
    const struct iop_output *out;
};

static void take_pattern(void *context, struct iop_piece *piece) {
    const struct finding *finding = context;
    const struct iop_stream_key *key = &finding->stream->key;
    const struct iop_traced_process *actor = finding->stream->use->actor;
    struct iop_file *file = finding->trace->files.item[key->file];
    struct iop_spelled spelled;
    iop_spell(&spelled, finding->trace, file, (enum iop_direction)key->direction, piece);
    spelled.signature.traits.scope = "local";
    spelled.signature.traits.processes = 1;
    spelled.signature.number = ++finding->trace->signatures;
    spelled.signature.rank = actor->rank;
    spelled.signature.process = key->process;
    spelled.signature.thread = key->thread;
    spelled.signature.host = actor->host;
    iop_emit(finding->out, IOP_SIGNATURE, &spelled.signature);
    iop_spelled_free(&spelled);
    uint64_t owner = iop_scramble(iop_scramble(key->actor + 1) + key->process) + key->thread;
    keep(finding->trace, &file->locals[key->direction], (struct iop_local){ *piece, actor, owner });
}

static void end_first_streams(struct iop_trace *trace, size_t count, const struct iop_output *out) {
    for (size_t i = 0; i < count; i++) {
        struct iop_request_stream *stream = trace->streams.item[i];
        iop_finder_finish(
            &stream->finder,
            &(struct iop_pattern_taker){ take_pattern, &(struct finding){ trace, stream, out } });
        iop_finder_free(&stream->finder);
        iop_map_remove(&trace->stream_map, &stream->key, sizeof stream->key);
        free(stream);
    }
    trace->streams.count -= count;
    for (size_t i = 0; i < trace->streams.count; i++)
        trace->streams.item[i] = trace->streams.item[i + count];
}

void iop_trace_end_streams(struct iop_trace *trace, const struct iop_output *out) {
    end_first_streams(trace, trace->streams.count, out);
}

static int compare_last_use(const void *a, const void *b) {
    const struct iop_request_stream *const *x = a, *const *y = b;
    return IOP_COMPARE((*x)->last_used, (*y)->last_used);
}

/* 0 for none. */
static uint32_t routine_number(struct iop_trace *trace, const char *routine) {
    for (size_t i = 0; routine && i < trace->routines.count; i++)
        if (strcmp(trace->routines.item[i], routine) == 0)
            return (uint32_t)i + 1;
    if (!routine || trace->routines.count == MOST_ROUTINES)
        return 0;
    *IOP_PUSH(trace->routines) = iop_strdup(routine);
    return (uint32_t)trace->routines.count;
}

/* The lot follows from the request, so the sample does not depend on the order of the input. */
static void draw(struct iop_trace *trace, const struct iop_stream_key *key,
                 const struct iop_request *request) {
    uint64_t lot = iop_scramble(iop_scramble(request->offset) + (uint64_t)request->start + 1);
    if (lot > UINT64_MAX >> trace->rarity || trace->sample.count > MOST_SAMPLED)
        return;
    *IOP_PUSH(trace->sample) = (struct iop_sampled){ lot, key->file, key->direction, *request };
    while (trace->sample.count > MOST_SAMPLED && trace->rarity < 63) {
        size_t kept = 0;
        trace->rarity++;
        IOP_EACH (sampled, trace->sample)
            if (sampled->lot <= UINT64_MAX >> trace->rarity)
                trace->sample.item[kept++] = *sampled;
        trace->sample.count = kept;
    }
}

static void count_transfer(struct iop_trace *trace, const struct iop_stream_key *key,
                           const struct iop_request *request, struct iop_use *use) {
    enum iop_direction direction = (enum iop_direction)key->direction;
    int bits = request->size > 1 ? 64 - __builtin_clzll(request->size - 1) : 0;
    trace->requests[direction]++;
    trace->bytes[direction] += request->size;
    trace->sizes[direction][IOP_MIN(bits, IOP_SIZE_BITS - 1)]++;
    trace->files.item[key->file]->bytes[direction] += request->size;
    iop_byte_bins_add(&trace->flow, direction, request->size, request->start, request->end);
    iop_bits_mark(&use->active, request->start, request->end);
}

static void add_transfer(struct iop_trace *trace, struct iop_request_stream *stream,
                         const struct iop_request *request, const struct iop_output *out) {
    count_transfer(trace, &stream->key, request, stream->use);
    draw(trace, &stream->key, request);
    stream->last_used = trace->requests[IOP_READ] + trace->requests[IOP_WRITE];
    iop_finder_add(
        &stream->finder, request,
        &(struct iop_pattern_taker){ take_pattern, &(struct finding){ trace, stream, out } });
}

static iop_time within_time(iop_time time, iop_time least) {
    return IOP_MAX(least, IOP_MIN(time, IOP_TIME_LIMIT));
}

void iop_trace_add(struct iop_trace *trace, const struct iop_access *access,
                   const struct iop_output *out) {
    if (access->op == IOP_ACCESS_GAP) {
        trace->has_gaps = true;
        return;
    }
    struct iop_file *file = iop_trace_file(trace, access->file ? access->file : "#");
    const struct iop_traced_process *actor = iop_trace_process(
        trace, (struct iop_traced_process){ access->rank, access->process,
                                            access->host ? access->host->text : NULL, 0 });
    trace->has_opens |= access->op == IOP_ACCESS_OPEN;
    file->is_created |= access->op == IOP_ACCESS_CREATE;
    file->is_mapped |= access->op == IOP_ACCESS_MAP;
    if (!iop_is_transfer(access->op))
        return;
    iop_time start = within_time(access->start, 0);
    const struct iop_request request = { access->offset,
                                         access->size,
                                         start,
                                         within_time(access->end, start),
                                         routine_number(trace, access->routine),
                                         access->same_call };
    const struct iop_stream_key key = { file->number, actor->number, access->process,
                                        access->thread, access->op };
    if (access->offset == IOP_NO_COUNT) { /* it has a size and times, but no place in a pattern */
        count_transfer(trace, &key, &request, iop_trace_use(trace, key.file, key.actor));
        return;
    }
    add_transfer(trace, iop_trace_stream(trace, key), &request, out);
    if (trace->streams.count > trace->settings->streams) {
        IOP_SORT(trace->streams, compare_last_use);
        end_first_streams(trace, trace->streams.count / 4 + 1, out);
    }
}
