/* The known load is I/O whose true counts are known. It opens files, writes and closes them, and
 * then opens, reads, compares and closes them again. */
#ifndef IOP_TOOLS_VERIFY_KNOWN_LOAD_H
#define IOP_TOOLS_VERIFY_KNOWN_LOAD_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

/* The section [verify]. */
struct iop_verify_settings {
    uint64_t size, request, files;
    iop_time duration, interval, timeout;
    double tolerance;
    const char *fs;
    bool buffered, neighbours;
};

/* The counters that it knows the truth of. */
#define IOP_VERIFIED_COUNTERS (IOP_BIT(IOP_CLOSES + 1) - 1)

/* Direct I/O needs its sizes and buffers to be multiples of this. */
enum { IOP_LOAD_BLOCK = 4096 };

struct iop_known_load {
    const struct iop_verify_settings *settings;
    char *folder; /* its own, below the user's */
    bool is_direct;
    unsigned runs;
    struct iop_counters done; /* by the latest run */
    struct iop_error failure;
};

/* Remove it whether or not this succeeds. */
int iop_load_prepare(struct iop_known_load *load, const struct iop_verify_settings *settings,
                     const char *parent, struct iop_error *err);
void iop_load_remove(struct iop_known_load *load);

/* A thread's function, given the load. It spreads its requests evenly over the duration, and ends
 * early if it fails or a stop is requested. */
void *iop_load_run(void *context);

#endif
