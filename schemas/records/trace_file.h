/* Defines the file that the tracer writes for each process. schemas/analyses.md describes it.
 *
 * It is made of short lines, so that it can be joined, compressed and cut like any log. The
 * libraries include this, so it needs no code from elsewhere. */
#ifndef IOP_SCHEMAS_RECORDS_TRACE_FILE_H
#define IOP_SCHEMAS_RECORDS_TRACE_FILE_H

#include "schemas/records/access.h"

/* The first line of each program that the process runs; the version follows it. */
#define IOP_TRACE_NAME "iopulse-trace"
#define IOP_TRACE_MAGIC "#" IOP_TRACE_NAME " "
enum { IOP_TRACE_VERSION = 1 };

/* An operation's line begins with its letter here, by enum iop_access_op. */
#define IOP_TRACE_OPS "rwoncsypm"

/* What other lines begin with. */
enum {
    IOP_TRACE_FACT = '#',    /* a name, a blank and a text */
    IOP_TRACE_ROUTINE = '=', /* the name of the next routine; they are numbered from 0 */
    IOP_TRACE_FILE = 'f',    /* slot, bytes shared with the last path, mount's length; the rest */
    IOP_TRACE_PIECE = '+',   /* offset and size of a further stretch of the last call */
    IOP_TRACE_LOST = '?',    /* how many operations could not be recorded, and perhaps the slot */
    IOP_TRACE_STOPPED = '!', /* nothing more could be written */
};

enum { IOP_TRACE_NUMBER_SIZE = 13, IOP_TRACE_PATH_LIMIT = 4096, IOP_TRACE_SLOTS = 1 << 21 };

/* A slot stands for an open file until another path is given for it. */
static inline uint32_t iop_trace_slot(enum iop_layer layer, uint32_t number) {
    return number * IOP_LAYERS + layer;
}

/* A number has five bits in each character, the lowest first. The last character counts from '0',
 * and the others from 'P'. Returns what follows. */
static inline char *iop_trace_put(char *at, uint64_t number) {
    for (; number >= 32; number >>= 5)
        *at++ = (char)('P' + (number & 31));
    *at++ = (char)('0' + number);
    return at;
}

/* Returns what follows, or NULL if there is no number or `at` is NULL. */
static inline const char *iop_trace_get(const char *at, uint64_t *number) {
    *number = 0;
    for (unsigned shift = 0; at && shift < 64 && *at >= '0' && *at < 'P' + 32; shift += 5) {
        *number |= (uint64_t)((*at - '0') & 31) << shift;
        if (*at++ < 'P')
            return at;
    }
    return NULL;
}

/* A difference has its sign in the lowest bit, so that a small step back is a small number. */
static inline uint64_t iop_trace_step(uint64_t from, uint64_t to) {
    return (to - from) << 1 ^ -((to - from) >> 63);
}

static inline uint64_t iop_trace_follow(uint64_t from, uint64_t step) {
    return from + (step >> 1 ^ -(step & 1));
}

static inline bool iop_trace_has_offset(enum iop_access_op op) {
    return iop_is_transfer(op) || op == IOP_ACCESS_SEEK || op == IOP_ACCESS_PREFETCH;
}

static inline bool iop_trace_has_size(enum iop_access_op op) {
    return iop_is_transfer(op) || op == IOP_ACCESS_PREFETCH;
}

#endif
