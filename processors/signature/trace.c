#include "processors/signature/trace.h"

#include "processors/signature/notation.h"

#include <ctype.h>

enum { MOST_SAMPLED = 4096, MOST_ROUTINES = 256 };

/* The key lies in the value. Copies of the keys would be scattered over the heap, and with many
 * ranks each would cost a cache miss to compare, and more to free. */
static void enter(struct iop_map *map, const void *key, size_t size, void *value) {
    map->borrows_keys = true;
    iop_map_put(map, key, size, value);
}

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
    *known = (struct iop_traced_process){ actor.rank,
                                          actor.process,
                                          iop_strdup(actor.host),
                                          (uint32_t)trace->actors.count,
                                          { key[0], key[1], key[2] } };
    enter(&trace->actor_map, known->key, sizeof key, known);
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
    enter(&trace->file_map, file->path, size, file);
    return *IOP_PUSH(trace->files) = file;
}

struct iop_use *iop_trace_use(struct iop_trace *trace, uint64_t file, uint64_t actor) {
    uint64_t key = file << 32 | actor;
    struct iop_use *use = iop_map_get(&trace->use_map, &key, sizeof key);
    if (use)
        return use;
    use = iop_alloc(sizeof *use);
    use->actor = trace->actors.item[actor];
    use->key = key;
    enter(&trace->use_map, &use->key, sizeof key, use);
    return *IOP_PUSH(trace->files.item[file]->uses) = use;
}

struct iop_request_stream *iop_trace_stream(struct iop_trace *trace, struct iop_stream_key key) {
    struct iop_request_stream *stream = iop_map_get(&trace->stream_map, &key, sizeof key);
    if (stream)
        return stream;
    stream = iop_alloc(sizeof *stream);
    stream->key = key;
    stream->use = iop_trace_use(trace, key.file, key.actor);
    enter(&trace->stream_map, &stream->key, sizeof key, stream);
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

struct trace_finding {
    struct iop_trace *trace;
    const struct iop_request_stream *stream;
    const struct iop_output *out;
};

static void take_pattern(void *context, struct iop_piece *piece) {
    const struct trace_finding *finding = context;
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
        iop_finder_finish(&stream->finder,
                          &(struct iop_pattern_taker){
                              take_pattern, &(struct trace_finding){ trace, stream, out } });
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
        &(struct iop_pattern_taker){ take_pattern, &(struct trace_finding){ trace, stream, out } });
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
                                            .host = access->host ? access->host->text : NULL });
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

static uint64_t persist_index(struct iop_state *state, uint64_t index, size_t count) {
    iop_state_u64(state, &index);
    return iop_state_require(state, index < count) ? index : 0;
}

static void persist_actors(struct iop_trace *trace, struct iop_state *state) {
    size_t count = iop_state_count(state, trace->actors.count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        struct iop_traced_process actor =
            state->loading ? (struct iop_traced_process){ 0 } : *trace->actors.item[i];
        iop_state_u64(state, &actor.rank);
        iop_state_u64(state, &actor.process);
        iop_state_text(state, &actor.host);
        iop_state_require(state, iop_trace_process(trace, actor)->number == i);
        if (state->loading)
            free((char *)actor.host);
    }
}

static void persist_locals(struct iop_trace *trace, struct iop_locals *locals,
                           struct iop_state *state) {
    IOP_STATE_LENGTH(state, *locals);
    IOP_EACH (local, *locals) {
        uint64_t actor = persist_index(state, local->actor ? local->actor->number + 1 : 0,
                                       trace->actors.count + 1);
        local->actor = actor ? trace->actors.item[actor - 1] : NULL;
        iop_state_u64(state, &local->owner);
        iop_piece_persist(&local->piece, state);
    }
}

static void persist_file(struct iop_trace *trace, struct iop_file *file, struct iop_state *state) {
    size_t uses = iop_state_count(state, file->uses.count);
    for (size_t i = 0; i < uses; i++) {
        uint64_t actor = persist_index(
            state, state->loading ? 0 : file->uses.item[i]->actor->number, trace->actors.count);
        if (state->failed)
            return;
        iop_bits_persist(&iop_trace_use(trace, file->number, actor)->active, state);
    }
    iop_state_bool(state, &file->is_created);
    if (state->version >= 2)
        iop_state_bool(state, &file->is_mapped);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        iop_state_u64(state, &file->bytes[d]);
        persist_locals(trace, &file->locals[d], state);
    }
}

static void persist_files(struct iop_trace *trace, struct iop_state *state) {
    size_t count = iop_state_count(state, trace->files.count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        const char *path = state->loading ? NULL : trace->files.item[i]->path;
        iop_state_text(state, &path);
        if (path && iop_state_require(state, iop_trace_file(trace, path)->number == i))
            persist_file(trace, trace->files.item[i], state);
        iop_state_require(state, path);
        if (state->loading)
            free((char *)path);
    }
}

static void persist_streams(struct iop_trace *trace, struct iop_state *state) {
    size_t count = iop_state_count(state, trace->streams.count);
    for (size_t i = 0; i < count; i++) {
        struct iop_stream_key key =
            state->loading ? (struct iop_stream_key){ 0 } : trace->streams.item[i]->key;
        key.file = persist_index(state, key.file, trace->files.count);
        key.actor = persist_index(state, key.actor, trace->actors.count);
        key.direction = persist_index(state, key.direction, IOP_DIRECTIONS);
        iop_state_u64(state, &key.process);
        iop_state_u64(state, &key.thread);
        if (state->failed)
            return;
        struct iop_request_stream *stream = iop_trace_stream(trace, key);
        if (!iop_state_require(state, i < trace->streams.count))
            return;
        iop_state_u64(state, &stream->last_used);
        iop_finder_persist(&stream->finder, state);
    }
}

static void persist_sample(struct iop_trace *trace, struct iop_state *state) {
    trace->rarity = (uint32_t)persist_index(state, trace->rarity, 64);
    IOP_STATE_LENGTH(state, trace->sample);
    IOP_EACH (sampled, trace->sample) {
        iop_state_u64(state, &sampled->lot);
        sampled->file = persist_index(state, sampled->file, trace->files.count);
        sampled->direction = persist_index(state, sampled->direction, IOP_DIRECTIONS);
        iop_request_persist(&sampled->request, state);
    }
}

void iop_trace_persist(struct iop_trace *trace, struct iop_state *state) {
    iop_state_bool(state, &trace->has_opens);
    if (state->version >= 2)
        iop_state_bool(state, &trace->has_gaps);
    iop_state_u64(state, &trace->signatures);
    iop_state_u64(state, &trace->kept);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        iop_state_u64(state, &trace->requests[d]);
        iop_state_u64(state, &trace->bytes[d]);
        for (size_t i = 0; i < IOP_SIZE_BITS; i++)
            iop_state_u64(state, &trace->sizes[d][i]);
    }
    iop_byte_bins_persist(&trace->flow, state);
    IOP_STATE_LENGTH(state, trace->routines);
    IOP_EACH (routine, trace->routines) {
        iop_state_text(state, routine);
        iop_state_require(state, *routine);
    }
    persist_actors(trace, state);
    persist_files(trace, state);
    persist_streams(trace, state);
    persist_sample(trace, state);
}

static void free_file(struct iop_file *file) {
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        IOP_EACH (local, file->locals[d])
            free(local->piece.nodes);
        free(file->locals[d].item);
    }
    IOP_EACH (use, file->uses)
        free(*use);
    free(file->uses.item);
    free((char *)file->path);
    free(file);
}

void iop_trace_free(struct iop_trace *trace) {
    IOP_EACH (stream, trace->streams) {
        iop_finder_free(&(*stream)->finder);
        free(*stream);
    }
    IOP_EACH (file, trace->files)
        free_file(*file);
    IOP_EACH (actor, trace->actors) {
        free((char *)(*actor)->host);
        free(*actor);
    }
    IOP_EACH (routine, trace->routines)
        free((char *)*routine);
    free(trace->streams.item);
    free(trace->files.item);
    free(trace->actors.item);
    free(trace->routines.item);
    free(trace->sample.item);
    iop_map_free(&trace->actor_map);
    iop_map_free(&trace->file_map);
    iop_map_free(&trace->use_map);
    iop_map_free(&trace->stream_map);
    free((char *)trace->job);
}
