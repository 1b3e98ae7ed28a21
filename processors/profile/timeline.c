#include "processors/profile/timeline.h"

#include "runtime/base/units.h"

#include <math.h>

static void double_width(struct iop_bins *bins) {
    for (size_t i = 1; i < bins->count; i++)
        for (size_t v = 0; v < IOP_BIN_VALUES; v++)
            bins->item[i / 2].value[v] =
                bins->item[i].value[v] + (i % 2 ? bins->item[i / 2].value[v] : 0);
    bins->count = (bins->count + 1) / 2;
    bins->width *= 2;
}

void iop_bins_widen(struct iop_bins *bins, iop_time interval) {
    if (bins->count == 0)
        bins->width = IOP_MAX(bins->width, interval);
    while (bins->width < interval)
        double_width(bins);
}

static void reach(struct iop_bins *bins, iop_time time) {
    if (time <= bins->width * (iop_time)bins->count)
        return;
    while (time > bins->width * IOP_TIMELINE_BINS)
        double_width(bins);
    size_t count = (size_t)((time + bins->width - 1) / bins->width);
    /* Bins are most of a processor's memory, so they get less to spare than other vectors. */
    if (count > bins->capacity) {
        bins->capacity = IOP_MIN(count + count / 4, (size_t)IOP_TIMELINE_BINS);
        bins->item = reallocarray(bins->item, bins->capacity, sizeof *bins->item);
        if (!bins->item)
            iop_out_of_memory();
    }
    IOP_EXTEND(*bins, count);
}

void iop_bins_add(struct iop_bins *bins, iop_time from, iop_time to, const struct iop_bin *level) {
    if (bins->width == 0) /* no sample yet */
        return;
    reach(bins, to);
    for (iop_time index = from / bins->width; from < to; index++) {
        iop_time until = IOP_MIN(to, (index + 1) * bins->width);
        double duration = (double)(until - from);
        for (size_t v = 0; v < IOP_BIN_VALUES; v++)
            bins->item[index].value[v] += level->value[v] * duration;
        from = until;
    }
}

double iop_bins_highest(const struct iop_bins *bins, iop_time from, iop_time to, size_t value) {
    double highest = 0;
    if (bins->width == 0)
        return 0;
    for (iop_time i = from / bins->width; i * bins->width < to && (size_t)i < bins->count; i++)
        highest = fmax(highest, bins->item[i].value[value] / (double)bins->width);
    return highest;
}

void iop_bins_add_idle_node(struct iop_bins *bins) {
    IOP_EACH (bin, *bins)
        bin->value[IOP_BIN_LEAST + IOP_READ] = bin->value[IOP_BIN_LEAST + IOP_WRITE] = 0;
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : (double)NAN;
}

static void describe_bin(const double *sum, double duration, double nodes, bool has_ops,
                         double *series) {
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        series[IOP_SERIES_READ_BYTES + d] = sum[IOP_FLOW_BYTES + d] / duration;
        series[IOP_SERIES_READ_OPS + d] = sum[IOP_FLOW_OPS + d] / duration;
        series[IOP_SERIES_READ_LATENCY + d] =
            ratio(sum[IOP_FLOW_TIME + d] / 1e6, sum[IOP_FLOW_OPS + d]);
        series[IOP_SERIES_READ_NODE_MIN + d] = sum[IOP_BIN_LEAST + d] / duration;
        series[IOP_SERIES_READ_NODE_MEAN + d] = ratio(sum[IOP_FLOW_BYTES + d] / duration, nodes);
        series[IOP_SERIES_READ_NODE_MAX + d] = sum[IOP_BIN_HIGHEST + d] / duration;
    }
    const double *moved = sum + (has_ops ? IOP_FLOW_OPS : IOP_FLOW_BYTES);
    series[IOP_SERIES_READ_SHARE] = ratio(moved[IOP_READ], moved[IOP_READ] + moved[IOP_WRITE]);
    series[IOP_SERIES_META_OPS] = sum[IOP_FLOW_META] / duration;
    series[IOP_SERIES_METADATA] = sum[IOP_FLOW_METADATA] / duration;
    series[IOP_SERIES_META_LATENCY] = ratio(sum[IOP_FLOW_META_TIME] / 1e6, sum[IOP_FLOW_META]);
    series[IOP_SERIES_ACTIVE] = ratio(sum[IOP_BIN_ACTIVE] / duration, nodes);
}

/* The counters of which a series needs at least one. */
static uint64_t needs_of(size_t series) {
    static const uint64_t needs[IOP_SERIES_COUNT] = {
        [IOP_SERIES_READ_BYTES] = IOP_BIT(IOP_READ_BYTES),
        [IOP_SERIES_WRITE_BYTES] = IOP_BIT(IOP_WRITE_BYTES),
        [IOP_SERIES_READ_OPS] = IOP_BIT(IOP_READ_OPS),
        [IOP_SERIES_WRITE_OPS] = IOP_BIT(IOP_WRITE_OPS),
        [IOP_SERIES_META_OPS] = IOP_META_COUNTERS,
        [IOP_SERIES_METADATA] = IOP_OPERATIONS,
        [IOP_SERIES_READ_LATENCY] = IOP_BIT(IOP_READ_TIME),
        [IOP_SERIES_WRITE_LATENCY] = IOP_BIT(IOP_WRITE_TIME),
        [IOP_SERIES_META_LATENCY] = IOP_BIT(IOP_META_TIME),
        [IOP_SERIES_OBSERVED] = IOP_ALL_COUNTERS,
    };
    return needs[series] ? needs[series] : IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES);
}

static bool is_seen(const struct iop_bin *bin) {
    return bin->value[IOP_BIN_OBSERVED] > 0 || bin->value[IOP_FLOW_META] > 0;
}

void iop_bins_report(struct iop_bins *bins, iop_time duration, uint64_t nodes, uint64_t present,
                     struct iop_series_room *room, struct iop_timeline *timeline) {
    if (bins->width == 0 || duration == 0)
        return;
    reach(bins, duration);
    timeline->bin_seconds = iop_seconds(bins->width);
    for (size_t s = 0; s < IOP_SERIES_COUNT; s++) {
        if (!(present & needs_of(s)))
            continue;
        timeline->series[s] = (struct iop_list){ room->series[s], bins->count };
        for (size_t i = 0; i < bins->count; i++)
            room->series[s][i] = NAN;
    }
    for (size_t i = 0; i < bins->count; i++) {
        const double *sum = bins->item[i].value;
        double length = (double)IOP_MIN(bins->width, duration - (iop_time)i * bins->width);
        if (is_seen(&bins->item[i])) {
            double series[IOP_SERIES_COUNT] = { 0 };
            describe_bin(sum, length, (double)nodes, present & IOP_BIT(IOP_READ_OPS), series);
            for (size_t s = 0; s < IOP_SERIES_COUNT; s++)
                room->series[s][i] = series[s];
        }
        room->series[IOP_SERIES_OBSERVED][i] = ratio(sum[IOP_BIN_OBSERVED] / length, (double)nodes);
    }
}

void iop_bins_persist(struct iop_bins *bins, struct iop_state *state) {
    iop_state_i64(state, &bins->width);
    IOP_STATE_LENGTH(state, *bins);
    iop_state_require(state, bins->count <= IOP_TIMELINE_BINS);
    IOP_EACH (bin, *bins)
        iop_flows_persist(bin->value, IOP_BIN_VALUES, state);
}
