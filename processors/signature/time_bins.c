#include "processors/signature/time_bins.h"

#define EACH_BIN(bin, scale)                                                                    \
    for (iop_time bin = (scale).first >> (scale).shift; (bin) <= (scale).last >> (scale).shift; \
         (bin)++)

void iop_scale_widen(struct iop_scale *scale, iop_time start, iop_time end) {
    scale->first = scale->is_set ? IOP_MIN(scale->first, start) : start;
    scale->last = IOP_MAX(scale->last, end);
    scale->is_set = true;
    while ((scale->last >> scale->shift) - (scale->first >> scale->shift) >= IOP_BINS)
        scale->shift++;
}

static size_t place_in(const struct iop_scale *wider, const struct iop_scale *scale, iop_time bin) {
    return (size_t)(bin >> (wider->shift - scale->shift)) % IOP_BINS;
}

static void merge_flow(struct iop_byte_bins *flow, const struct iop_scale *before) {
    double bytes[IOP_DIRECTIONS][IOP_BINS] = { { 0 } };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        EACH_BIN (bin, *before)
            bytes[d][place_in(&flow->scale, before, bin)] += flow->bytes[d][bin % IOP_BINS];
    memcpy(flow->bytes, bytes, sizeof bytes);
}

void iop_byte_bins_add(struct iop_byte_bins *flow, enum iop_direction direction, uint64_t bytes,
                       iop_time start, iop_time end) {
    struct iop_scale before = flow->scale;
    iop_scale_widen(&flow->scale, start, end);
    uint32_t shift = flow->scale.shift;
    if (shift != before.shift)
        merge_flow(flow, &before);
    double rate = (double)bytes / (double)(end + 1 - start);
    for (iop_time bin = start >> shift; bin <= end >> shift; bin++)
        flow->bytes[direction][bin % IOP_BINS] +=
            rate * (double)(IOP_MIN(end + 1, (bin + 1) << shift) - IOP_MAX(start, bin << shift));
}

static void persist_scale(struct iop_scale *scale, struct iop_state *state) {
    struct iop_scale saved = *scale;
    if (!iop_state_has(state, scale->is_set))
        return;
    iop_state_i64(state, &saved.first);
    iop_state_i64(state, &saved.last);
    if (iop_state_require(state, saved.first >= 0 && saved.first <= saved.last &&
                                     saved.last <= IOP_TIME_LIMIT))
        iop_scale_widen(scale, saved.first, saved.last);
}

void iop_byte_bins_persist(struct iop_byte_bins *flow, struct iop_state *state) {
    persist_scale(&flow->scale, state);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        iop_state_reals(state, flow->bytes[d], IOP_BINS);
}

static bool has_bit(const uint64_t *words, size_t place) {
    return words[place / 64] & IOP_BIT(place % 64);
}

static void set_bit(uint64_t *words, size_t place) {
    words[place / 64] |= IOP_BIT(place % 64);
}

static struct iop_presence_bits on_scale(const struct iop_presence_bits *bits,
                                         const struct iop_scale *wider) {
    struct iop_presence_bits merged = { *wider, { 0 } };
    EACH_BIN (bin, bits->scale)
        if (has_bit(bits->words, (size_t)bin % IOP_BINS))
            set_bit(merged.words, place_in(wider, &bits->scale, bin));
    return merged;
}

void iop_bits_mark(struct iop_presence_bits *bits, iop_time start, iop_time end) {
    struct iop_scale scale = bits->scale;
    iop_scale_widen(&scale, start, end);
    if (scale.shift != bits->scale.shift)
        *bits = on_scale(bits, &scale);
    bits->scale = scale;
    for (iop_time bin = start >> scale.shift; bin <= end >> scale.shift; bin++)
        set_bit(bits->words, (size_t)bin % IOP_BINS);
}

void iop_bits_tally(const struct iop_presence_bits *bits, const struct iop_scale *scale,
                    uint32_t tally[IOP_BINS]) {
    struct iop_presence_bits merged = on_scale(bits, scale);
    for (size_t i = 0; i < IOP_COUNT_OF(merged.words); i++)
        IOP_EACH_BIT (bit, merged.words[i])
            tally[64 * i + bit]++;
}

void iop_bits_persist(struct iop_presence_bits *bits, struct iop_state *state) {
    persist_scale(&bits->scale, state);
    for (size_t i = 0; i < IOP_COUNT_OF(bits->words); i++)
        iop_state_u64(state, &bits->words[i]);
}
