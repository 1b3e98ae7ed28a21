#include "tools/simulator/fit.h"

#include "runtime/util/heap.h"
#include "runtime/util/units.h"

#include <math.h>

static void clear(struct iop_model_fit *fit, bool is_from_probes) {
    *fit = (struct iop_model_fit){ .is_from_probes = is_from_probes };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        fit->link[d] = fit->storage[d] =
            (struct iop_fitted_rate){ NAN, .is_bound = !is_from_probes };
}

static double rate_of(const struct iop_io_interval *interval, size_t direction) {
    iop_time length = interval->end - interval->begin;
    return length > 0 ? interval->bytes[direction] / iop_seconds(length) : 0;
}

struct peaks {
    double of[IOP_DIRECTIONS];
    double margin; /* what both need in addition, to carry reads and writes at once */
};

static void raise_peaks(struct peaks *peaks, double read, double write) {
    peaks->of[IOP_READ] = fmax(peaks->of[IOP_READ], read);
    peaks->of[IOP_WRITE] = fmax(peaks->of[IOP_WRITE], write);
}

/* Solves read / (peak + margin) + write / (peak + margin) = 1. */
static void raise_margin(struct peaks *peaks, double read, double write) {
    double spare_read = peaks->of[IOP_READ] - read, spare_write = peaks->of[IOP_WRITE] - write,
           root = sqrt((spare_read - spare_write) * (spare_read - spare_write) + 4 * read * write);
    peaks->margin = fmax(peaks->margin, (root - spare_read - spare_write) / 2);
}

/* Shows `take` each sum of all nodes' mean rates. */
static void sweep_load(const struct iop_demand *demand, struct peaks *peaks,
                       void (*take)(struct peaks *peaks, double read, double write)) {
    struct iop_heap edges = { 0 };
    size_t *passed = iop_alloc(demand->log.count * sizeof *passed); /* two for each interval */
    long double load[IOP_DIRECTIONS] = { 0 };
    IOP_EACH (track, demand->log)
        if (track->intervals.count > 0)
            iop_heap_push(&edges, (struct iop_heap_entry){ track->intervals.item[0].begin,
                                                           .index = track->node });
    while (edges.count > 0) {
        struct iop_heap_entry edge = edges.item[0];
        const struct iop_io_track *track = &demand->log.item[edge.index];
        const struct iop_io_interval *interval = &track->intervals.item[passed[edge.index] / 2];
        bool begins = passed[edge.index]++ % 2 == 0;
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            load[d] += (begins ? 1 : -1) * rate_of(interval, d);
        if (passed[edge.index] == 2 * track->intervals.count)
            iop_heap_pop(&edges);
        else
            iop_heap_postpone(&edges, begins ? interval->end : interval[1].begin);
        if (iop_heap_least(&edges) > edge.key)
            take(peaks, (double)load[IOP_READ], (double)load[IOP_WRITE]);
    }
    free(passed);
    free(edges.item);
}

void iop_fit_archive(struct iop_model_fit *fit, const struct iop_demand *demand) {
    struct peaks peaks = { 0 };
    clear(fit, false);
    sweep_load(demand, &peaks, raise_peaks);
    sweep_load(demand, &peaks, raise_margin);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        IOP_EACH (track, demand->log) {
            IOP_EACH (interval, track->intervals) {
                if (rate_of(interval, d) > 0) {
                    fit->link[d].rate = fmax(fit->link[d].rate, rate_of(interval, d));
                    fit->storage[d].basis = ++fit->link[d].basis;
                }
            }
        }
        if (fit->link[d].basis > 0)
            fit->storage[d].rate = peaks.of[d] + peaks.margin;
    }
}

static int compare_kinds(const void *a, const void *b) {
    const struct iop_probe *x = *(struct iop_probe *const *)a, *y = *(struct iop_probe *const *)b;
    int order = strcmp(x->op, y->op);
    order = order ? order : strcmp(x->motif, y->motif);
    return order ? order : IOP_COMPARE(x->nodes, y->nodes);
}

/* By least squares of the runs' times against their bytes. Without sizes, all weigh alike. */
static double regress(struct iop_probe *const *runs, size_t count) {
    double squares = 0, products = 0;
    bool has_sizes = true;
    for (size_t i = 0; i < count; i++)
        has_sizes &= runs[i]->bytes != IOP_NO_COUNT && runs[i]->bytes > 0;
    for (size_t i = 0; i < count; i++) {
        double bytes = has_sizes ? (double)runs[i]->bytes : 1;
        squares += bytes * bytes;
        products += bytes * bytes / runs[i]->rate;
    }
    return squares / products;
}

/* The model has no cost per request, so the fastest motif comes nearest to its rates. */
static void fit_kind(struct iop_model_fit *fit, struct iop_probe *const *runs, size_t count,
                     const struct iop_model_machine *machine) {
    size_t d = strcmp(runs[0]->op, "write") == 0 ? IOP_WRITE : IOP_READ;
    uint64_t nodes = runs[0]->nodes;
    double rate = regress(runs, count),
           link = isnan(fit->link[d].rate) ? machine->link[d] : fit->link[d].rate;
    struct iop_fitted_rate *fitted = nodes == 1 ? &fit->link[d] : &fit->storage[d];
    if (rate > 0 && (fitted->basis == 0 || rate > fitted->rate)) {
        bool is_held_back = nodes > 1 && nodes != IOP_NO_COUNT && rate > 0.9 * (double)nodes * link;
        *fitted = (struct iop_fitted_rate){ rate, count, .is_bound = is_held_back };
    }
}

int iop_fit_probes(struct iop_model_fit *fit, const struct iop_probe_table *probes,
                   const struct iop_model_machine *machine, struct iop_error *err) {
    clear(fit, true);
    IOP_EACH (probe, *probes)
        if (strcmp((*probe)->fs, probes->item[0]->fs) != 0)
            return iop_fail(err, "there are probes of \"%s\" and of \"%s\"; choose one with --fs",
                            probes->item[0]->fs, (*probe)->fs);
    IOP_SORT(*probes, compare_kinds);
    /* The links first, as the storage's rate is judged by them. */
    for (int of_one_node = 1; of_one_node >= 0; of_one_node--) {
        for (size_t first = 0, end = 0; first < probes->count; first = end) {
            while (end < probes->count && !compare_kinds(&probes->item[first], &probes->item[end]))
                end++;
            if ((probes->item[first]->nodes == 1) == of_one_node)
                fit_kind(fit, &probes->item[first], end - first, machine);
        }
    }
    return 0;
}
