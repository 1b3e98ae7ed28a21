#include "processors/probe_context/traffic.h"

#include "schemas/records/metadata.h"

#include <math.h>

enum { MOST_SPANS = 1 << 14, SPANS_SEARCHED = 64 };
enum { RUNS_KEPT = 8 }; /* by bytes, and as many more by metadata */
enum { MERGED_FROM = 1 << 12 };

static uint64_t plus(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

static const uint64_t counters_of[IOP_AMOUNTS] = {
    [IOP_AMOUNT_BYTES] = IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
    [IOP_AMOUNT_OPS] = IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
    [IOP_AMOUNT_OPENS] = IOP_BIT(IOP_OPENS),
    [IOP_AMOUNT_STATS] = IOP_BIT(IOP_STAT),
    [IOP_AMOUNT_META] = IOP_OPERATIONS,
};

static uint64_t amount_of(const struct iop_counters *counters, enum iop_side side,
                          enum iop_traffic_amount amount) {
    uint64_t sum = 0, counted = amount == IOP_AMOUNT_META ? iop_metadata_counters(side)
                                                          : counters_of[amount];
    IOP_EACH_BIT (i, counters->present & counted)
        sum = plus(sum, counters->value[i]);
    return sum;
}

static void drop_first(struct iop_recent_traffic *traffic, size_t count) {
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        free(traffic->spans.item[i].parts.item);
    traffic->spans.count -= count;
    memmove(traffic->spans.item, traffic->spans.item + count,
            traffic->spans.count * sizeof *traffic->spans.item);
}

/* The grain is a power of two, and an eighth to a quarter of the sample. */
static struct iop_span *span_for(struct iop_recent_traffic *traffic,
                                 const struct iop_sample *sample) {
    iop_time grain =
        INT64_C(1) << (63 - __builtin_clzll((uint64_t)(sample->t1 - sample->t0) / 4 | 1));
    size_t count = traffic->spans.count;
    for (size_t i = count; i-- > 0 && count - i <= SPANS_SEARCHED;) {
        struct iop_span *span = &traffic->spans.item[i];
        if (span->grain == grain && (span->t0 ^ sample->t0) < grain &&
            (span->t1 ^ sample->t1) < grain)
            return span;
    }
    if (count == MOST_SPANS)
        drop_first(traffic, MOST_SPANS / 8);
    struct iop_span *span = IOP_PUSH(traffic->spans);
    *span = (struct iop_span){ .t0 = sample->t0, .t1 = sample->t1, .grain = grain };
    return span;
}

static int compare_slots(const void *a, const void *b) {
    return IOP_COMPARE(((const struct iop_span_part *)a)->slot,
                       ((const struct iop_span_part *)b)->slot);
}

static int compare_bytes(const void *a, const void *b) {
    const struct iop_span_part *x = a, *y = b;
    return x->bytes != y->bytes ? IOP_COMPARE(y->bytes, x->bytes) : compare_slots(a, b);
}

static int compare_meta(const void *a, const void *b) {
    const struct iop_span_part *x = a, *y = b;
    return x->meta != y->meta ? IOP_COMPARE(y->meta, x->meta) : compare_bytes(a, b);
}

static void raise_part(struct iop_span_part *sum, const struct iop_span_part *more) {
    sum->bytes = plus(sum->bytes, more->bytes);
    sum->meta = plus(sum->meta, more->meta);
}

void iop_span_parts_merge(struct iop_span_parts *parts) {
    size_t kept = 0;
    IOP_SORT(*parts, compare_slots);
    IOP_EACH (part, *parts) {
        if (kept > 0 && parts->item[kept - 1].slot == part->slot)
            raise_part(&parts->item[kept - 1], part);
        else
            parts->item[kept++] = *part;
    }
    parts->count = kept;
}

static void add_share(struct iop_recent_traffic *traffic, struct iop_span_parts *parts,
                      const struct iop_share *share, enum iop_side side) {
    struct iop_span_part part = { share->slot, amount_of(share->counters, side, IOP_AMOUNT_BYTES),
                                  amount_of(share->counters, side, IOP_AMOUNT_META) };
    if (part.bytes == 0 && part.meta == 0)
        return;
    /* An index by slot would be too much for each of many file systems with one job. */
    uint32_t latest = (uint32_t)parts->count - 1;
    uint32_t *last = parts->count > RUNS_KEPT ? &IOP_AT(traffic->last_part, share->slot) : &latest;
    if (*last < parts->count && parts->item[*last].slot == share->slot) {
        raise_part(&parts->item[*last], &part);
        return;
    }
    if (parts->count == parts->capacity && parts->count >= MERGED_FROM)
        iop_span_parts_merge(parts);
    *last = (uint32_t)parts->count;
    *IOP_PUSH(*parts) = part;
}

void iop_recent_traffic_add(struct iop_recent_traffic *traffic,
                            const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_span *span = span_for(traffic, sample);
    uint64_t amount[IOP_AMOUNTS];
    span->t0 = IOP_MIN(span->t0, sample->t0);
    span->t1 = IOP_MAX(span->t1, sample->t1);
    span->samples++;
    for (enum iop_traffic_amount i = 0; i < IOP_AMOUNTS; i++) {
        amount[i] = amount_of(&sample->counters, sample->side, i);
        span->amount[i] = plus(span->amount[i], amount[i]);
        span->known |= sample->counters.present & counters_of[i] ? IOP_BIT(i) : 0;
    }
    if (amount[IOP_AMOUNT_OPS] > 0)
        span->largest_request = fmax(span->largest_request, (double)amount[IOP_AMOUNT_BYTES] /
                                                                (double)amount[IOP_AMOUNT_OPS]);
    for (size_t i = 0; i < attribution->share_count; i++)
        add_share(traffic, &span->parts, &attribution->shares[i], sample->side);
}

static void keep_major_runs(struct iop_span_parts *parts) {
    enum { MOST = 2 * RUNS_KEPT };
    if (parts->count > MOST)
        iop_span_parts_merge(parts);
    if (parts->count <= MOST)
        return;
    IOP_SORT(*parts, compare_bytes);
    qsort(parts->item + RUNS_KEPT, parts->count - RUNS_KEPT, sizeof *parts->item, compare_meta);
    struct iop_span_parts major = { 0 };
    memcpy(IOP_EXTEND(major, MOST), parts->item, MOST * sizeof *parts->item);
    free(parts->item);
    *parts = major;
}

void iop_recent_traffic_settle(struct iop_recent_traffic *traffic, iop_time horizon,
                               iop_time complete) {
    size_t kept = 0;
    IOP_EACH (span, traffic->spans) {
        if (span->t1 < horizon) {
            free(span->parts.item);
            continue;
        }
        if (span->t1 <= complete)
            keep_major_runs(&span->parts);
        traffic->spans.item[kept++] = *span;
    }
    traffic->spans.count = kept;
}

void iop_recent_traffic_forget(struct iop_recent_traffic *traffic, uint32_t slot) {
    IOP_EACH (span, traffic->spans)
        for (size_t i = span->parts.count; i-- > 0;)
            if (span->parts.item[i].slot == slot)
                span->parts.item[i] = span->parts.item[--span->parts.count];
}

static void persist_span(struct iop_span *span, struct iop_state *state) {
    iop_state_i64(state, &span->t0);
    iop_state_i64(state, &span->t1);
    iop_state_i64(state, &span->grain);
    iop_state_u64(state, &span->samples);
    iop_state_require(state, span->t0 >= 0 && span->t0 < span->t1 && span->samples > 0);
    iop_state_u64(state, &span->known);
    for (size_t i = 0; i < IOP_AMOUNTS; i++)
        iop_state_u64(state, &span->amount[i]);
    iop_state_reals(state, &span->largest_request, 1);
    iop_span_parts_merge(&span->parts);
    IOP_STATE_LENGTH(state, span->parts);
    IOP_EACH (part, span->parts) {
        iop_state_u32(state, &part->slot);
        iop_state_u64(state, &part->bytes);
        iop_state_u64(state, &part->meta);
    }
}

void iop_recent_traffic_persist(struct iop_recent_traffic *traffic, struct iop_state *state) {
    iop_state_name(state, &traffic->node);
    IOP_STATE_LENGTH(state, traffic->spans);
    iop_state_require(state, traffic->spans.count <= MOST_SPANS);
    IOP_EACH (span, traffic->spans)
        persist_span(span, state);
}

void iop_recent_traffic_free(struct iop_recent_traffic *traffic) {
    drop_first(traffic, traffic->spans.count);
    free(traffic->spans.item);
    free(traffic->last_part.item);
}
