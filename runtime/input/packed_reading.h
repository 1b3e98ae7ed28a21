/* Packs a reading or a sample into few bytes, for the sort and the holdback, which keep millions.
 * The struct is copied whole up to its counters, so a new member needs no change here unless it
 * points to memory. The bytes never leave this process, and names stay pointers. */
#ifndef IOP_RUNTIME_INPUT_PACKED_READING_H
#define IOP_RUNTIME_INPUT_PACKED_READING_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/input.h"

/* A reading or a sample, and where it was found. */
struct iop_found {
    const struct iop_reading *reading;
    const struct iop_sample *sample;
    const char *file;
    uint64_t line;
};

/* Returns 0 to go on, and anything else to stop with that value. */
typedef int (*iop_found_taker)(void *context, const struct iop_found *found, struct iop_error *err);

/* It is followed by the reading or sample up to its counters, their values, and the job id. */
struct iop_packed_reading {
    uint32_t size; /* with all that follows: a multiple of eight */
    bool is_sample, unsure;
    iop_time time; /* a sample's t0 */
    const char *file;
    uint64_t line, present, sizes;
};

union iop_unpacked_reading {
    struct iop_reading reading;
    struct iop_sample sample;
};

/* Appends it to a buffer whose size is a multiple of eight, and returns where it is. */
struct iop_packed_reading *iop_reading_pack(struct iop_buffer *out, const struct iop_found *found);

/* The result points into both arguments. */
struct iop_found iop_reading_unpack(const struct iop_packed_reading *packed,
                                    union iop_unpacked_reading *body);

/* A hash of what a sample says, which is the same for its copies in other files. */
uint64_t iop_packed_sample_hash(const struct iop_packed_reading *packed);

#endif
