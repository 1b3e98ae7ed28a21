/* What traces.c gathers, and traced_jobs.c hands over. */
#ifndef IOP_RUNTIME_TRACES_TRACED_JOBS_H
#define IOP_RUNTIME_TRACES_TRACED_JOBS_H

#include "runtime/traces/sample_bins.h"
#include "runtime/traces/traces.h"

/* Starts out zeroed. */
struct iop_name_set {
    struct iop_map has;
    IOP_VECTOR(const struct iop_name *) all;
};

void iop_name_set_add(struct iop_name_set *set, const struct iop_name *name);

struct iop_traced_job {
    size_t number;
    char *id;
    const char *user, *program;
    uint64_t program_bytes; /* it is named after the one that transferred most */
    iop_time start, end;
    uint64_t ranks;                /* as many as it is known to have had */
    struct iop_name_set processes; /* of those without a rank */
    struct iop_name_set file_systems[IOP_LAYERS];
    struct iop_name_set mapped; /* the file systems of which it mapped files */
    bool has_layer[IOP_LAYERS], has_transfers[IOP_LAYERS], has_gaps[IOP_LAYERS];
};

/* The last call, whose further stretches may still come. */
struct iop_traced_call {
    struct iop_sample_key key;
    struct iop_access access; /* without its texts */
    bool is_due, counts_opens;
};

struct iop_traces {
    struct iop_names *names;
    struct iop_map by_id[2]; /* of those without a date, and with one */
    IOP_VECTOR(struct iop_traced_job *) jobs;
    /* Of a second and a process each. Their job is a tag that begins with its number and layer. */
    struct iop_reading_sort *sorter;
    struct iop_sample_bins bins;
    struct iop_error failure;
    uint64_t batch;
    /* Of the file at hand. */
    struct iop_job told; /* what its header says */
    uint64_t told_bytes;
    struct iop_traced_job *job;
    struct iop_traced_call call;
};

const struct iop_name *iop_rank_name(struct iop_names *names, uint64_t rank);

#endif
