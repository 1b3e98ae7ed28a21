#include "tools/dashboard/load_history.h"

#include "runtime/base/calendar.h"
#include "runtime/database/load_query.h"
#include "schemas/records/metadata.h"

struct iop_chart_bins iop_bins_over(iop_time since, iop_time until, iop_time interval) {
    static const iop_time round_seconds[] = { 1,     2,     5,     10,    20,   30,   60,
                                              120,   300,   600,   1200,  1800, 3600, 7200,
                                              10800, 14400, 21600, 43200, 86400 };
    for (size_t i = 0;; i++) {
        size_t last = IOP_COUNT_OF(round_seconds) - 1;
        iop_time width = i <= last ? round_seconds[i] * IOP_SECOND : IOP_DAY << (i - last);
        width = iop_round_down(width + interval - 1, interval);
        iop_time start = iop_round_down(since, width);
        iop_time count = IOP_MAX((until - start + width - 1) / width, 1);
        if (count <= IOP_MOST_BINS)
            return (struct iop_chart_bins){ start, width, (size_t)count };
    }
}

size_t iop_bin_at(const struct iop_chart_bins *bins, iop_time time) {
    return IOP_MIN((size_t)(IOP_MAX(time - bins->start, 0) / bins->width), bins->count - 1);
}

double iop_bin_overlap(const struct iop_chart_bins *bins, size_t bin,
                       const struct iop_interval *span) {
    iop_time start = bins->start + (iop_time)bin * bins->width;
    iop_time inside = IOP_MIN(span->end, start + bins->width) - IOP_MAX(span->start, start);
    return iop_seconds(IOP_MAX(inside, 0));
}

static struct iop_load_history *history_of(struct iop_load_histories *all,
                                           const struct iop_load *load) {
    struct iop_buffer *key = &all->key;
    key->size = 0;
    iop_buffer_puts(key, load->side);
    iop_buffer_puts(key, load->fs);
    struct iop_load_history *history = iop_map_get(&all->by_name, key->data, key->size);
    if (!history) {
        history = *IOP_PUSH(*all) = iop_alloc(sizeof *history);
        history->fs = iop_strdup(load->fs);
        history->side = iop_strdup(load->side);
        iop_map_put(&all->by_name, key->data, key->size, history);
    }
    return history;
}

/* Those that are silent now must be shown too. */
static void add_known(void *context, const struct iop_load *load) {
    struct iop_load_histories *all = context;
    if (!all->fs || strcmp(all->fs, load->fs) == 0)
        history_of(all, load)->newest = load->end;
}

static void add_to_mean(double *sum, double *weights, double value, double weight) {
    if (!isnan(value) && weight > 0) {
        *sum += value * weight;
        *weights += weight;
    }
}

static void add_record(void *context, const struct iop_load *load) {
    struct iop_load_histories *all = context;
    struct iop_load_history *history = history_of(all, load);
    const struct iop_chart_bins *bins = &all->bins;
    const struct iop_rates *rates = &load->rates;
    struct iop_interval span = { load->start, load->end, load->heard,
                                 .seconds = iop_load_seconds(load) };
    if (span.end <= IOP_MAX(span.start, bins->start))
        return;
    for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
        span.rate[by] = iop_ranked_rate(rates, history->side, by);
    *IOP_PUSH(history->intervals) = span;
    const double timed[IOP_LATENCIES] = { rates->ops[IOP_READ], rates->ops[IOP_WRITE],
                                          rates->meta_ops };
    const double latency[IOP_LATENCIES] = { load->latency.read, load->latency.write,
                                            load->latency.meta };
    for (size_t bin = iop_bin_at(bins, span.start); bin <= iop_bin_at(bins, span.end - 1); bin++) {
        double seconds = iop_bin_overlap(bins, bin, &span);
        history->heard[bin] += fmin(span.heard, 1) * seconds;
        for (size_t i = 0; i < IOP_RANKINGS; i++)
            add_to_mean(&history->rate[i][bin], &history->seconds[i][bin], span.rate[i], seconds);
        for (size_t i = 0; i < IOP_LATENCIES; i++)
            add_to_mean(&history->latency[i][bin], &history->operations[i][bin], latency[i],
                        timed[i] * seconds);
    }
}

static void divide(double *sums, const double *weights) {
    for (size_t bin = 0; bin < IOP_MOST_BINS; bin++)
        sums[bin] = weights[bin] > 0 ? sums[bin] / weights[bin] : NAN;
}

static void finish(struct iop_load_history *history, const struct iop_load_histories *all) {
    struct iop_interval expected = { .start = all->oldest, .end = all->due };
    for (size_t i = 0; i < IOP_RANKINGS; i++)
        divide(history->rate[i], history->seconds[i]);
    for (size_t i = 0; i < IOP_LATENCIES; i++)
        divide(history->latency[i], history->operations[i]);
    /* Totals can lag behind load. */
    if (history->intervals.count > 0) {
        const struct iop_interval *last = &history->intervals.item[history->intervals.count - 1];
        history->newest = history->newest > last->start ? history->newest : last->end;
        expected.end = IOP_MAX(expected.end, last->end);
    }
    for (size_t bin = 0; bin < all->bins.count; bin++)
        if (history->heard[bin] > 0)
            history->heard[bin] /= iop_bin_overlap(&all->bins, bin, &expected);
}

static int compare_names(const void *a, const void *b) {
    const struct iop_load_history *left = *(void *const *)a, *right = *(void *const *)b;
    int order = strverscmp(left->fs, right->fs);
    return order ? order : strcmp(left->side, right->side);
}

int iop_load_histories_read(struct iop_load_histories *all, const struct iop_database *db,
                            struct iop_error *err) {
    const struct iop_chart_bins *bins = &all->bins;
    if (iop_load_each_fs_side(db, add_known, all, err) != 0)
        return -1;
    int rc = iop_load_scan(db, all->fs, bins->start,
                           bins->start + (iop_time)bins->count * bins->width, add_record, all, err);
    IOP_EACH (history, *all)
        finish(*history, all);
    IOP_SORT(*all, compare_names);
    return rc;
}

static void free_history(struct iop_load_history *history) {
    IOP_EACH (loader, history->loaders) {
        free((*loader)->job);
        free((*loader)->user);
        free((*loader)->program);
        free(*loader);
    }
    free(history->loaders.item);
    free(history->intervals.item);
    free(history->fs);
    free(history->side);
    free(history);
}

void iop_load_histories_free(struct iop_load_histories *all) {
    IOP_EACH (history, *all)
        free_history(*history);
    free(all->item);
    iop_map_free(&all->by_name);
    iop_buffer_free(&all->key);
}
