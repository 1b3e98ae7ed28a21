/* What is kept of one layer of one job while its requests come: its files, its processes, and the
 * state of the pattern finder for each stream of requests. */
#ifndef IOP_PROCESSORS_SIGNATURE_TRACE_H
#define IOP_PROCESSORS_SIGNATURE_TRACE_H

#include "processors/signature/pattern_finder.h"
#include "processors/signature/time_bins.h"
#include "runtime/base/map.h"
#include "schemas/records/record.h"

struct iop_signature_settings {
    uint64_t servers, stripe_size, stripe_count, page;
    uint64_t streams, patterns;
    double tolerance;
    const char *compare; /* for the command */
};

/* A rank, or without ranks a process. */
struct iop_traced_process {
    uint64_t rank, process;
    const char *host;
    uint32_t number;
    uint64_t key[3]; /* in the trace's map */
};

/* One actor's use of one file. */
struct iop_use {
    uint64_t key; /* in the trace's map */
    const struct iop_traced_process *actor;
    struct iop_presence_bits active;
};

struct iop_local {
    struct iop_piece piece;
    const struct iop_traced_process
        *actor;     /* NULL for the sum of those that there was no room for */
    uint64_t owner; /* tells threads apart */
};

struct iop_locals {
    struct iop_local *item;
    size_t count, capacity;
};

struct iop_file {
    const char *path;
    uint64_t family; /* the same for paths that differ only in numbers, as ranks and steps do */
    uint32_t number;
    bool is_created, is_mapped;
    uint64_t bytes[IOP_DIRECTIONS];
    IOP_VECTOR(struct iop_use *) uses;
    struct iop_locals locals[IOP_DIRECTIONS];
    /* Only at the end. */
    struct iop_scale scale;
    double concurrency, concurrency_max;
};

struct iop_stream_key {
    uint64_t file, actor, process, thread, direction;
};

/* The reads, or the writes, of one thread in one file. */
struct iop_request_stream {
    struct iop_stream_key key;
    uint64_t last_used;
    struct iop_use *use;
    struct iop_finder finder;
};

struct iop_sampled {
    uint64_t lot, file, direction;
    struct iop_request request;
};

enum { IOP_SIZE_BITS = 64 };

struct iop_trace {
    const struct iop_signature_settings *settings;
    const char *job;
    uint32_t layer;
    bool has_opens, has_gaps;
    uint64_t requests[IOP_DIRECTIONS], bytes[IOP_DIRECTIONS];
    uint64_t sizes[IOP_DIRECTIONS][IOP_SIZE_BITS]; /* requests of up to 2^N bytes */
    uint64_t signatures, kept;
    struct iop_byte_bins flow;
    IOP_VECTOR(const char *) routines;
    IOP_VECTOR(struct iop_traced_process *) actors;
    IOP_VECTOR(struct iop_file *) files;
    IOP_VECTOR(struct iop_request_stream *) streams;
    IOP_VECTOR(struct iop_sampled) sample; /* the requests whose lot is at most 2^64 >> rarity */
    uint32_t rarity;
    struct iop_map actor_map, file_map, use_map, stream_map;
};

/* Gives the local signatures that the operation ends. */
void iop_trace_add(struct iop_trace *trace, const struct iop_access *access,
                   const struct iop_output *out);

/* Gives the remaining local signatures. */
void iop_trace_end_streams(struct iop_trace *trace, const struct iop_output *out);

/* Each of these adds what is not there yet. */
struct iop_traced_process *iop_trace_process(struct iop_trace *trace,
                                             struct iop_traced_process actor);
struct iop_file *iop_trace_file(struct iop_trace *trace, const char *path);
struct iop_use *iop_trace_use(struct iop_trace *trace, uint64_t file, uint64_t actor);
struct iop_request_stream *iop_trace_stream(struct iop_trace *trace, struct iop_stream_key key);

void iop_trace_persist(struct iop_trace *trace, struct iop_state *state);
void iop_trace_free(struct iop_trace *trace);

static inline uint64_t iop_file_bytes(const struct iop_file *file) {
    return file->bytes[IOP_READ] + file->bytes[IOP_WRITE];
}

#endif
