#include "tools/simulate/fit.h"

#include "runtime/base/heap.h"
#include "runtime/base/units.h"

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

/* A rate within this share of what some links carry is taken to be theirs. */
static const double nearly = 0.9;

/* The runs of one motif, direction and width. */
struct kind {
    enum iop_direction direction;
    uint64_t nodes, runs;
    double rate;
};

struct kinds {
    struct kind *item;
    size_t count, capacity;
};

static struct kinds kinds_of(const struct iop_probe_list *probes) {
    struct kinds kinds = { 0 };
    IOP_SORT(*probes, compare_kinds);
    for (size_t first = 0, end = 0; first < probes->count; first = end) {
        struct iop_probe *const *runs = &probes->item[first];
        while (end < probes->count && !compare_kinds(runs, &probes->item[end]))
            end++;
        *IOP_PUSH(kinds) = (struct kind){ strcmp(runs[0]->op, "write") == 0 ? IOP_WRITE : IOP_READ,
                                          runs[0]->nodes, end - first, regress(runs, end - first) };
    }
    return kinds;
}

/* The model has no cost per request, so the fastest motif comes nearest to its rates. */
static void keep_faster(struct iop_fitted_rate *fitted, double rate, uint64_t runs, bool is_bound) {
    if (rate > 0 && (fitted->basis == 0 || rate > fitted->rate))
        *fitted = (struct iop_fitted_rate){ rate, runs, .is_bound = is_bound };
}

static bool is_wide(const struct kind *kind) {
    return kind->nodes > 1 && kind->nodes != IOP_NO_COUNT;
}

/* Every run went through both links and storage, so each part is no slower than any run shows. */
static void fit_direction(struct iop_model_fit *fit, const struct kinds *kinds,
                          enum iop_direction d, double assumed_link) {
    struct iop_fitted_rate *link = &fit->link[d], *storage = &fit->storage[d];
    IOP_EACH (kind, *kinds)
        if (kind->direction == d && kind->nodes == 1)
            keep_faster(link, kind->rate, kind->runs, false);
    double alone = link->basis > 0 ? link->rate : assumed_link;
    IOP_EACH (kind, *kinds)
        if (kind->direction == d && is_wide(kind) &&
            nearly * kind->rate > (double)kind->nodes * alone)
            keep_faster(link, kind->rate / (double)kind->nodes, kind->runs, true);
    double each = link->basis > 0 ? link->rate : assumed_link;
    IOP_EACH (kind, *kinds)
        if (kind->direction == d && kind->nodes != 1)
            keep_faster(storage, kind->rate, kind->runs,
                        is_wide(kind) && kind->rate > nearly * (double)kind->nodes * each);
    if (storage->basis > 0)
        keep_faster(storage, link->rate, link->basis, true);
}

int iop_fit_probes(struct iop_model_fit *fit, const struct iop_probe_list *probes,
                   const struct iop_model_machine *machine, struct iop_error *err) {
    clear(fit, true);
    IOP_EACH (probe, *probes)
        if (strcmp((*probe)->fs, probes->item[0]->fs) != 0)
            return iop_fail(err, "there are probes of \"%s\" and of \"%s\"; choose one with --fs",
                            probes->item[0]->fs, (*probe)->fs);
    struct kinds kinds = kinds_of(probes);
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        fit_direction(fit, &kinds, d, machine->link[d]);
    free(kinds.item);
    return 0;
}
