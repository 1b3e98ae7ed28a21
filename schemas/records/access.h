/* An access is one traced operation on a file. Every producer of traces gives these, whatever its
 * format. */
#ifndef IOP_SCHEMAS_RECORDS_ACCESS_H
#define IOP_SCHEMAS_RECORDS_ACCESS_H

#include "schemas/records/input.h"

/* MPI-IO is done through POSIX calls, so the two describe the same bytes and are never added. */
enum iop_layer { IOP_LAYER_POSIX, IOP_LAYER_MPIIO, IOP_LAYERS };

/* These numbers are in trace files, so new ones go at the end. The first two are those of enum
 * iop_direction. */
enum iop_access_op {
    IOP_ACCESS_READ,
    IOP_ACCESS_WRITE,
    IOP_ACCESS_OPEN,   /* of a file that was there, or of which that is not known */
    IOP_ACCESS_CREATE, /* an open that made the file, which counts as an open too */
    IOP_ACCESS_CLOSE,
    IOP_ACCESS_SEEK,
    IOP_ACCESS_SYNC,
    IOP_ACCESS_PREFETCH, /* what the tracer read ahead, and the program did not ask for */
    IOP_ACCESS_MAP,      /* the file was mapped into memory, where its I/O cannot be seen */
    IOP_ACCESS_GAP,      /* in no file: the trace of this job and layer lacks some operations */
    IOP_ACCESS_OPS
};

extern const char *const iop_layer_names[IOP_LAYERS];
extern const char *const iop_access_op_names[IOP_ACCESS_OPS];

/* One traced operation. What is unknown is NULL, IOP_NO_COUNT or IOP_NO_TIME. Those of one process,
 * layer, file and `op` come in the order in which they ended. No other order holds. */
struct iop_access {
    enum iop_layer layer;
    enum iop_access_op op;
    const char *job;
    const struct iop_name *host;
    const struct iop_name *fs; /* the mount point */
    uint64_t rank, process;    /* at least one of them is known */
    uint64_t ranks;            /* how many the job has, or 0 if the trace does not say; not shown */
    const char *file;          /* its path, or "#" and its number if the trace has no paths */
    const char *routine;       /* such as pwrite or MPI_File_read_all */
    uint64_t offset; /* in bytes; of transfers and seeks, unless Darshan did not record it */
    uint64_t size;   /* the bytes that were transferred, and 0 for other operations */
    /* A call through an MPI file view with holes is one record for each stretch of the file. All
     * have the call's times, and all but the first are marked. */
    bool same_call;
    uint32_t thread; /* numbers those of a process; 0 for the first, and if that is unknown */
    /* `start` is always known. A trace without a date begins at 0. */
    iop_time start, end;
};

static inline bool iop_is_transfer(enum iop_access_op op) {
    return op <= IOP_ACCESS_WRITE;
}

/* Whether it ends within the largest possible file, as every record does. */
static inline bool iop_access_fits(const struct iop_access *access) {
    uint64_t offset = access->offset == IOP_NO_COUNT ? 0 : access->offset;
    return offset <= INT64_MAX && access->size <= INT64_MAX - offset;
}

#endif
