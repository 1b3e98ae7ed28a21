#include "tools/simulate/comparison.h"

#include "runtime/base/units.h"

#include <math.h>

const char *const iop_ratio_bin_names[IOP_RATIO_BINS] = {
    "≤ 0.5", "0.5–0.99", "about 1", "1.01–1.1", "1.1–1.5", "1.5–3", "3–8", "> 8",
};
static const double bin_tops[IOP_RATIO_BINS] = { 0.5, 0.99, 1.01, 1.1, 1.5, 3, 8, INFINITY };

/* Rounding must not put a job over a limit that it meets exactly. */
static bool is_above(double ratio, double limit) {
    return ratio > limit * (1 + 1e-9);
}

/* Where today's model needs longer for the I/O than the job ran, that is its run time. */
static struct iop_job_change change_of(const struct iop_demand_job *job,
                                       struct iop_played_job today, struct iop_played_job changed) {
    double runtime = fmax(iop_seconds(job->end - job->start), today.io_seconds),
           new_runtime = runtime + (changed.io_seconds - today.io_seconds);
    return (struct iop_job_change){
        .job = job,
        .io_seconds = today.io_seconds,
        .new_io_seconds = changed.io_seconds,
        .io_ratio = today.io_seconds > 0 ? changed.io_seconds / today.io_seconds : (double)NAN,
        .runtime = runtime,
        .new_runtime = new_runtime,
        .runtime_ratio = runtime > 0 ? new_runtime / runtime : 1,
        .shift = changed.shift,
    };
}

static int compare_reals(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

static struct iop_ratio_summary summarise(const struct iop_job_changes *changes, bool of_io) {
    size_t count = changes->count, bin = 0;
    if (count == 0)
        return (struct iop_ratio_summary){ NAN, NAN, NAN, NAN, NAN, { 0 } };
    struct iop_ratio_summary ratios = { 0 };
    double *values = iop_alloc(count * sizeof *values), sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = of_io ? changes->item[i].io_ratio : changes->item[i].runtime_ratio;
        sum += values[i];
    }
    qsort(values, count, sizeof *values, compare_reals);
    ratios.mean = sum / (double)count;
    for (size_t i = 0; i < count; i++) {
        while (is_above(values[i], bin_tops[bin]))
            bin++;
        ratios.bins[bin] += 1 / (double)count;
        ratios.notable += is_above(values[i], IOP_NOTABLE_RATIO);
        squares += (values[i] - ratios.mean) * (values[i] - ratios.mean);
    }
    ratios.notable /= (double)count;
    ratios.deviation = sqrt(squares / (double)count);
    ratios.median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    ratios.max = values[count - 1];
    free(values);
    return ratios;
}

static int compare_harm(const void *a, const void *b) {
    const struct iop_job_change *x = a, *y = b;
    return x->runtime_ratio != y->runtime_ratio ? IOP_COMPARE(y->runtime_ratio, x->runtime_ratio)
                                                : IOP_COMPARE(x->job, y->job);
}

static double cost_of(const struct iop_comparison *comparison,
                      const struct iop_model_machine *machine) {
    const struct iop_model_settings *prices = &comparison->settings;
    const double gigabit = 1e9 / 8, gibibyte = 0x1p30;
    if (prices->link_price + prices->buffer_price + prices->storage_price == 0)
        return NAN;
    double link = fmax(machine->link[IOP_READ], machine->link[IOP_WRITE]),
           storage = fmax(machine->storage[IOP_READ], machine->storage[IOP_WRITE]),
           node = prices->link_price * link / gigabit +
                  prices->buffer_price * machine->burst_buffer / gibibyte;
    return (double)comparison->demand.nodes * node + prices->storage_price * storage / gibibyte;
}

static void judge(const struct iop_comparison *comparison, struct iop_machine_verdict *verdict,
                  struct iop_job_changes *changes) {
    const struct iop_model_settings *settings = &comparison->settings;
    verdict->jobs = changes->count;
    verdict->io = summarise(changes, true);
    verdict->runtime = summarise(changes, false);
    IOP_SORT(*changes, compare_harm);
    IOP_EACH (change, *changes) {
        verdict->over_limit += is_above(change->runtime_ratio, settings->max_slowdown);
        if (verdict->worst.count < settings->top && is_above(change->runtime_ratio, 1))
            *IOP_PUSH(verdict->worst) = *change;
    }
    /* A smaller gain does not show in the list's three decimals. */
    const double least_gain = 0.001;
    for (size_t i = changes->count; i-- > 0 && verdict->best.count < settings->top;)
        if (changes->item[i].runtime_ratio <= 1 - least_gain)
            *IOP_PUSH(verdict->best) = changes->item[i];
    verdict->is_within_limit =
        verdict->jobs > 0 &&
        !is_above((double)verdict->over_limit / (double)verdict->jobs, settings->exceptions);
}

static void try_machine(struct iop_comparison *comparison, const struct iop_model_change *tried,
                        const struct iop_playback *today, struct iop_change_watcher watcher) {
    const struct iop_demand *demand = &comparison->demand;
    struct iop_model_machine machine = iop_model_changed(&comparison->today, tried);
    struct iop_playback played = iop_play(demand, &machine, tried->growth, today);
    struct iop_machine_verdict verdict = { .change = *tried,
                                           .cost = cost_of(comparison, &machine),
                                           .moved = { played.moved[IOP_READ],
                                                      played.moved[IOP_WRITE] } };
    struct iop_job_changes changes = { 0 };
    double node_time = 0, new_node_time = 0;
    for (size_t i = 0; i < demand->jobs.count; i++) {
        const struct iop_demand_job *job = &demand->jobs.item[i];
        if (!job->is_sampled || job->end - job->start < comparison->settings.min_duration)
            continue;
        struct iop_job_change change = change_of(job, today->jobs[i], played.jobs[i]);
        if (watcher.take)
            watcher.take(watcher.context, tried, &change);
        node_time += (double)job->tracks.count * change.runtime;
        new_node_time += (double)job->tracks.count * change.new_runtime;
        if (change.io_seconds > 0)
            *IOP_PUSH(changes) = change;
    }
    verdict.node_time_ratio = node_time > 0 ? new_node_time / node_time : (double)NAN;
    judge(comparison, &verdict, &changes);
    *IOP_PUSH(comparison->verdicts) = verdict;
    free(changes.item);
    iop_playback_free(&played);
}

/* Where prices do not decide, a machine is cheaper if it has no more of anything. */
static bool is_cheaper(const struct iop_machine_verdict *a, const struct iop_machine_verdict *b) {
    const struct iop_model_change *x = &a->change, *y = &b->change;
    if (is_above(a->cost, b->cost) || is_above(b->cost, a->cost))
        return a->cost < b->cost;
    return a != b && !(x->link > y->link || x->storage > y->storage ||
                       x->burst_buffer > y->burst_buffer || x->buffer_rate > y->buffer_rate);
}

static void adopt(struct iop_fitted_rate *fitted, bool is_kept, double *rate) {
    fitted->is_used = !is_kept && !isnan(fitted->rate);
    if (fitted->is_used)
        *rate = fitted->rate;
}

static int fit_today(struct iop_comparison *comparison, struct iop_error *err) {
    const struct iop_model_settings *settings = &comparison->settings;
    const struct iop_demand *demand = &comparison->demand;
    struct iop_model_fit *fit = &comparison->fit;
    if (settings->fit_from == IOP_FIT_PROBES && demand->probes.count == 0)
        return iop_fail(err, "there are no probes in the input; \"iopulse probe\" makes them");
    if (settings->fit_from == IOP_FIT_ARCHIVE || demand->probes.count == 0)
        iop_fit_archive(fit, demand);
    else if (iop_fit_probes(fit, &demand->probes, &comparison->today, err) != 0)
        return -1;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        adopt(&fit->link[d], settings->keeps_link[d], &comparison->today.link[d]);
        /* Probes that their links held back say only that the storage is no slower. */
        bool says_little = fit->is_from_probes && fit->storage[d].is_bound &&
                           fit->storage[d].rate < comparison->today.storage[d];
        adopt(&fit->storage[d], settings->keeps_storage[d] || says_little,
              &comparison->today.storage[d]);
    }
    return 0;
}

int iop_model_present(struct iop_comparison *comparison, struct iop_error *err) {
    iop_demand_arrange(&comparison->demand);
    comparison->today = iop_model_today(&comparison->settings);
    if (comparison->settings.fit && fit_today(comparison, err) != 0)
        return -1;
    comparison->verification = iop_verify_model(&comparison->demand, &comparison->today);
    return 0;
}

void iop_compare_machines(struct iop_comparison *comparison, struct iop_change_watcher watcher) {
    if (comparison->demand.samples == 0)
        return;
    struct iop_model_changes changes = iop_model_changes(&comparison->settings);
    struct iop_playback today = iop_play(&comparison->demand, &comparison->today, 1, NULL);
    IOP_EACH (change, changes)
        try_machine(comparison, change, &today, watcher);
    IOP_EACH (verdict, comparison->verdicts) {
        verdict->is_cheapest = verdict->is_within_limit;
        IOP_EACH (other, comparison->verdicts)
            verdict->is_cheapest &= !(other->is_within_limit && is_cheaper(other, verdict));
    }
    iop_playback_free(&today);
    free(changes.item);
}

static bool is_better(const struct iop_machine_verdict *a, const struct iop_machine_verdict *b) {
    if (a->is_cheapest != b->is_cheapest)
        return a->is_cheapest;
    return a->over_limit != b->over_limit ? a->over_limit < b->over_limit
                                          : a->runtime.mean < b->runtime.mean;
}

const struct iop_machine_verdict *iop_best_verdict(const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = NULL;
    IOP_EACH (verdict, comparison->verdicts)
        if (!best || is_better(verdict, best))
            best = verdict;
    return best;
}

void iop_comparison_free(struct iop_comparison *comparison) {
    IOP_EACH (verdict, comparison->verdicts) {
        free(verdict->worst.item);
        free(verdict->best.item);
    }
    free(comparison->verdicts.item);
    iop_demand_free(&comparison->demand);
}
