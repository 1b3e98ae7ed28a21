#include "processors/signature/trace.h"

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
