/* Chooses the advice that fits what a job does, so that the rules and a job's verdict agree on it.
 * Wider striping helps only large files, and larger requests only files that are larger than the
 * requests. */
#ifndef IOP_RUNTIME_ALERTS_ADVICE_H
#define IOP_RUNTIME_ALERTS_ADVICE_H

#include "schemas/records/results.h"

/* Amounts or rates of one span of time. What the source does not count is 0. */
struct iop_io_mix {
    double bytes, requests, opens;
    double waited, waited_for_metadata;
};

struct iop_io_mix iop_io_mix_of(const struct iop_profile *profile);

/* A file of this size fits into one stripe. */
#define IOP_SMALL_FILE (1024.0 * 1024)

/* Whether at most `size` bytes go with each open. Opens after which nothing is read or written say
 * nothing about the files. */
static inline bool iop_has_small_files(const struct iop_io_mix *mix, double size) {
    return mix->bytes > 0 && mix->bytes <= size * mix->opens && 2 * mix->requests >= mix->opens;
}

extern const char iop_small_files_advice[];

const char *iop_advice_on_waiting(const struct iop_io_mix *mix, const char *fs);
const char *iop_advice_on_small_requests(const struct iop_io_mix *mix);

/* `operation` is the name of the most frequent one. */
const char *iop_advice_on_metadata(const struct iop_io_mix *mix, const char *operation);

/* The operation to name and to advise on, given the most frequent one and its count. An open that
 * makes its file is counted as a create too, so creates never outnumber their opens and closes. */
uint64_t iop_main_operation(uint64_t most_frequent, double count, double creates);

/* The same from counters, of which some metadata operation must be above zero. */
uint64_t iop_main_operation_of(const struct iop_counters *counters, enum iop_side side);

#endif
