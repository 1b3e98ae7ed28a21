/* These are the records that are made of traces. schemas/analyses.md defines each field. */
#ifndef IOP_SCHEMAS_RECORDS_SIGNATURE_H
#define IOP_SCHEMAS_RECORDS_SIGNATURE_H

#include "schemas/records/results.h"

/* The job of a trace that names none. */
#define IOP_UNNAMED_TRACE "trace"

enum iop_spatial { IOP_CONTIGUOUS, IOP_STRIDED, IOP_NESTED, IOP_RANDOM, IOP_SPATIALS };

extern const char *const iop_spatial_names[IOP_SPATIALS];

/* A request, or a loop over the deeper terms that follow it. With each turn of the loop around it,
 * a term moves by its stride, and so does all that is in it. */
struct iop_term {
    uint64_t depth;
    uint64_t count;        /* of a loop's turns; unknown for a request */
    uint64_t offset, size; /* of a request, in the first turn of every loop */
    uint64_t stride;
    bool backward;
};

/* What a signature has in common with the others of its group. */
struct iop_traits {
    const char *scope; /* "local" or "global" */
    const char *op, *file, *pattern;
    uint64_t requests, bytes;
    uint64_t size; /* the usual one */
    const char *sizes, *size_class;
    uint64_t stride;
    bool backward;
    uint64_t dimension, repetitions;
    uint64_t processes;
    const char *notation;
};

struct iop_signature {
    const char *job, *layer;
    uint64_t number; /* counts the signatures of a job's layer */
    struct iop_traits traits;
    uint64_t rank, process, thread;
    const char *host;
    const char *ranks; /* of a global one, such as "0-3,8" */
    const char *routine;
    iop_time start, end;
    uint64_t offset, low, high;
    uint64_t size_min, size_max;
    const char *intervals;
    double interval;
    uint64_t file_processes;
    double concurrency;
    const char *pattern_notation;
    struct iop_list terms; /* of struct iop_term */
};

struct iop_rating {
    uint64_t stripe_size, stripe_count;
    double balance, pieces;
};

struct iop_segment_advice {
    uint64_t low, high; /* the last one has no `high` */
    const char *layout; /* "1-DH", "1-DV" or "2-D" */
    uint64_t bytes, size;
    struct iop_rating before, after;
    struct iop_list ratings; /* of struct iop_rating, the best first */
};

/* For one file, or for all whose names differ from it only in their numbers. */
struct iop_layout_advice {
    const char *job, *layer, *file;
    iop_time start, end;
    uint64_t files, bytes, servers;
    double balance_before, balance_after, pieces_before, pieces_after;
    bool is_better;
    const char *command;
    struct iop_list segments; /* of struct iop_segment_advice */
};

/* Signatures that are alike. File and notation are those of the largest. */
struct iop_signature_group {
    struct iop_traits traits;
    uint64_t signatures, files;
};

struct iop_traced_transfer {
    uint64_t requests, bytes;
    uint64_t by_pattern[IOP_SPATIALS]; /* bytes */
    uint64_t variable_requests;
    struct iop_list size_histogram; /* of struct iop_size_bucket */
    struct iop_list bandwidth;      /* of double */
};

struct iop_traced_request {
    double seconds; /* since the trace's start */
    uint64_t offset, size;
    bool write;
};

struct iop_traced_file {
    const char *file;
    uint64_t bytes[IOP_DIRECTIONS], processes;
    double concurrency, concurrency_max;
    struct iop_list sample; /* of struct iop_traced_request */
};

/* One layer of one job. */
struct iop_trace_summary {
    const char *job, *layer;
    iop_time start, end;
    uint64_t processes, files, files_created, files_mapped, task_local_files, shared_files;
    double concurrency;
    bool repetitive;
    bool incomplete; /* it is known to lack some I/O */
    uint64_t period;
    uint64_t signatures;
    iop_time bins_start;
    double bin_seconds;
    struct iop_traced_transfer transfer[IOP_DIRECTIONS];
    struct iop_list groups;        /* of struct iop_signature_group */
    struct iop_list largest_files; /* of struct iop_traced_file */
};

#endif
