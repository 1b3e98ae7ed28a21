/* What the parser finds in a Darshan log, and the two things that can be made of it: the summary of
 * a job's I/O, or the probes of a benchmark. Both take one record at a time, since a wide job has
 * millions. */
#ifndef IOP_PRODUCERS_DARSHAN_LOG_H
#define IOP_PRODUCERS_DARSHAN_LOG_H

#include "runtime/parsing/benchmarks.h"

enum darshan_module {
    DARSHAN_POSIX,
    DARSHAN_STDIO,
    DARSHAN_MPIIO,
    DARSHAN_HEATMAP,
    DARSHAN_MODULES
};

enum { DARSHAN_SIZE_RANGES = 10, DARSHAN_COMMON_SIZES = 4, DARSHAN_MPI_KINDS = 4 };
enum { DARSHAN_MOST_MOUNTS = 256, DARSHAN_MOST_BINS = 4096 };

/* An unknown text is empty, and an unknown number 0. */
struct darshan_header {
    char job[IOP_NAME_LIMIT + 1], user[IOP_NAME_LIMIT + 1], program[IOP_NAME_LIMIT + 1];
    uint64_t start, end, processes;
    iop_time run_time;
    bool is_incomplete[DARSHAN_MODULES];
};

/* One module's counters of one file and rank. Times are seconds, from the job's start. */
struct darshan_record {
    enum darshan_module module;
    char id[24];
    int64_t rank; /* -1 for all */
    const char *path, *mount;
    uint64_t bytes[IOP_DIRECTIONS], ops[IOP_DIRECTIONS], opens, stats, syncs[2], renames, mappings;
    uint64_t mpi_ops[IOP_DIRECTIONS][DARSHAN_MPI_KINDS];
    uint64_t by_size[IOP_DIRECTIONS][DARSHAN_SIZE_RANGES];
    uint64_t common_size[DARSHAN_COMMON_SIZES], common_count[DARSHAN_COMMON_SIZES];
    double first[IOP_DIRECTIONS], last[IOP_DIRECTIONS], spent[IOP_DIRECTIONS];
    double meta_spent, slowest_rank;
};

static inline void darshan_raise(uint64_t *sum, uint64_t more) {
    *sum = IOP_MIN(*sum + more, (uint64_t)INT64_MAX);
}

/* Each of the two starts out zeroed, and is so again after it has been freed. */

struct darshan_summary {
    IOP_VECTOR(struct darshan_tally *) tallies;
    uint64_t hash;
    bool counts_mpiio;
    double bin_seconds;
    IOP_VECTOR(double) heat[IOP_DIRECTIONS]; /* bytes, of all ranks and mounts */
};

int iop_darshan_summary_add(struct darshan_summary *summary, const struct darshan_record *record,
                            struct iop_error *err);
void iop_darshan_summary_add_heat(struct darshan_summary *summary, enum iop_direction direction,
                                  double bin_seconds, uint64_t bin, uint64_t bytes);
int iop_darshan_summary_give(struct darshan_summary *summary, const struct darshan_header *header,
                             const struct iop_output *out, struct iop_error *err);
void iop_darshan_summary_free(struct darshan_summary *summary);

struct darshan_probe_settings {
    struct iop_benchmark_settings benchmark;
    double min_share;
};

struct darshan_probes {
    IOP_VECTOR(struct darshan_usage) mounts;
};

int iop_darshan_probes_add(struct darshan_probes *probes,
                           const struct darshan_probe_settings *settings,
                           const struct darshan_record *record, struct iop_error *err);
int iop_darshan_probes_give(const struct darshan_probes *probes,
                            const struct darshan_probe_settings *settings,
                            const struct darshan_header *header,
                            const struct iop_producer_host *host, struct iop_error *err);
void iop_darshan_probes_free(struct darshan_probes *probes);

#endif
