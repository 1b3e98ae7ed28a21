/* A fixed number of time bins, which grow twice as wide whenever they no longer span the times
 * that came. They lie at multiples of their width, so the order of those times does not matter. */
#ifndef IOP_PROCESSORS_SIGNATURE_TIME_BINS_H
#define IOP_PROCESSORS_SIGNATURE_TIME_BINS_H

#include "runtime/plugin/state.h"

enum { IOP_BINS = 256 };

/* Starts out zeroed. Bin N begins at N << shift, and is kept at N % IOP_BINS. */
struct iop_scale {
    iop_time first, last;
    uint32_t shift;
    bool is_set;
};

/* Bytes in each bin. */
struct iop_byte_bins {
    struct iop_scale scale;
    double bytes[IOP_DIRECTIONS][IOP_BINS];
};

/* Whether anything happened in each bin. */
struct iop_presence_bits {
    struct iop_scale scale;
    uint64_t words[IOP_BINS / 64];
};

void iop_scale_widen(struct iop_scale *scale, iop_time start, iop_time end);

void iop_byte_bins_add(struct iop_byte_bins *flow, enum iop_direction direction, uint64_t bytes,
                       iop_time start, iop_time end);
void iop_byte_bins_persist(struct iop_byte_bins *flow, struct iop_state *state);

void iop_bits_mark(struct iop_presence_bits *bits, iop_time start, iop_time end);

/* Adds one to each bin of `scale`, which spans the bits' own, in which anything happened. */
void iop_bits_tally(const struct iop_presence_bits *bits, const struct iop_scale *scale,
                    uint32_t tally[IOP_BINS]);
void iop_bits_persist(struct iop_presence_bits *bits, struct iop_state *state);

#endif
