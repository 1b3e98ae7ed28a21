/* What IOR has said of a test so far. Its text and its JSON both come down to keys and values. */
#ifndef IOP_PRODUCERS_IOR_RUN_H
#define IOP_PRODUCERS_IOR_RUN_H

#include "runtime/parsing/benchmarks.h"

/* Starts out zeroed. An unknown text is empty, and an unknown number 0. */
struct iop_ior_run {
    char node[IOP_NAME_LIMIT + 1], kernel[IOP_NAME_LIMIT + 1];
    iop_time clock; /* when the next phase begins */
    struct iop_ior_test {
        char path[1024];
        enum { IOP_IOR_ACCESS_UNKNOWN, IOP_IOR_SHARED, IOP_IOR_PER_PROCESS } access;
        char api[16]; /* in lower case, such as "mpiio" */
        bool is_collective, is_random;
        uint64_t tasks, nodes;
        double planned; /* bytes, as rounded for people */
        bool awaits_result;
    } test;
    struct iop_ior_phase {
        const char *op; /* "read", "write" or "remove" */
        double mibps, block_kib, transfer_kib, seconds;
    } phase;
    uint64_t results;
};

/* Passes over the keys that it does not need. */
int iop_ior_take(struct iop_ior_run *run, const char *key, char *value, struct iop_error *err);

/* Gives the phase's probe, if it moved data, and moves the clock past it. */
int iop_ior_end_phase(struct iop_ior_run *run, const struct iop_benchmark_settings *settings,
                      const struct iop_producer_host *host, struct iop_error *err);

/* Fails if a test began and gave nothing. */
int iop_ior_end_test(struct iop_ior_run *run, struct iop_error *err);

#endif
