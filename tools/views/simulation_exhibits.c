#include "tools/views/simulation_exhibits.h"

#include "tools/views/chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void iop_exhibit_free(struct iop_exhibit *exhibit) {
    IOP_EACH (cell, exhibit->cells)
        free(*cell);
    free(exhibit->cells.item);
    free(exhibit->title);
    free(exhibit->note);
}

/* The first row gives the columns their titles. */
static void put(struct iop_exhibit *exhibit, const char *title, const char *text) {
    if (exhibit->cells.count == exhibit->columns &&
        iop_compare_text(title, exhibit->titles[0]) != 0)
        exhibit->titles[exhibit->columns++] = title;
    *IOP_PUSH(exhibit->cells) = iop_strdup(text);
}

static void put_number(struct iop_exhibit *exhibit, const char *title, const char *format,
                       double value) {
    char text[400];
    snprintf(text, sizeof text, format, value);
    put(exhibit, title, isnan(value) ? NULL : text);
}

static void put_amount(struct iop_exhibit *exhibit, const char *title, enum iop_unit unit,
                       double value) {
    put(exhibit, title, isnan(value) ? NULL : iop_unit_label(unit, value).text);
}

struct iop_exhibit iop_fit_exhibit(const struct iop_comparison *comparison) {
    const struct iop_model_fit *fit = &comparison->fit;
    struct iop_exhibit exhibit = {
        iop_format("Rates found in the %s", fit->is_from_probes ? "probes" : "archive"),
        .note = iop_strdup(
            fit->is_from_probes
                ? "Probes of one node give the link, and those of more the storage."
                : "Together, the least that can have carried this load. Probes tell more."),
    };
    const char *const names[] = { "link, reads", "link, writes", "storage, reads",
                                  "storage, writes" };
    for (size_t i = 0; comparison->settings.fit && i < IOP_COUNT_OF(names); i++) {
        const struct iop_fitted_rate *rate =
            &(i < IOP_DIRECTIONS ? fit->link : fit->storage)[i % IOP_DIRECTIONS];
        char *text = iop_format("%s%s", rate->is_bound ? "at least " : "",
                                iop_unit_label(IOP_UNIT_BYTE_RATE, rate->rate).text);
        put(&exhibit, "Part", names[i]);
        put(&exhibit, ">Rate", isnan(rate->rate) ? NULL : text);
        put_number(&exhibit, fit->is_from_probes ? ">Probes" : ">Intervals", "%.0f",
                   (double)rate->basis);
        put(&exhibit, "Used", rate->is_used ? "yes" : "no");
        free(text);
    }
    return exhibit;
}

static void put_error(struct iop_exhibit *exhibit, const char *counter,
                      const struct iop_counter_error *error) {
    put(exhibit, "Counter", counter);
    put_number(exhibit, ">Intervals that differ", "%.0f",
               error->intervals ? (double)error->wrong : (double)NAN);
    double percent = 100 * iop_mean_error(error);
    if (percent > 0 && percent < 0.001)
        put(exhibit, ">Mean error", "<0.001%");
    else
        put_number(exhibit, ">Mean error", percent > 0 ? "%.3f%%" : "%.0f%%", percent);
}

struct iop_exhibit iop_verification_exhibit(const struct iop_comparison *comparison) {
    const struct iop_verification *found = &comparison->verification;
    struct iop_exhibit exhibit = {
        iop_strdup("The model of today's machine against the log"),
        .note = iop_format("Intervals that it cannot finish in time: %" PRIu64 " of %" PRIu64 ".",
                           found->late, found->intervals),
    };
    for (size_t d = 0; found->intervals > 0 && d < IOP_DIRECTIONS; d++) {
        put_error(&exhibit, d == IOP_READ ? "bytes read" : "bytes written", &found->bytes[d]);
        put_error(&exhibit, d == IOP_READ ? "read requests" : "write requests", &found->ops[d]);
    }
    return exhibit;
}

/* What no machine changes has no column. */
static void put_change(struct iop_exhibit *exhibit, const struct iop_model_change *change,
                       bool has_buffers) {
    if (!isnan(change->link))
        put(exhibit, "Link", iop_link_label(change->link).text);
    if (!isnan(change->storage))
        put_amount(exhibit, "Storage", IOP_UNIT_BYTE_RATE, change->storage);
    if (!has_buffers)
        return;
    put(exhibit, "Buffer",
        change->burst_buffer > 0 ? iop_unit_label(IOP_UNIT_BYTES, change->burst_buffer).text
                                 : "none");
    put_amount(exhibit, "Filled at", IOP_UNIT_BYTE_RATE, change->buffer_rate);
}

struct iop_exhibit iop_machines_exhibit(const struct iop_comparison *comparison,
                                        bool only_cheapest) {
    struct iop_exhibit exhibit = {
        iop_strdup(only_cheapest ? "The cheapest machines within the limit" : "All machines"),
        .note =
            iop_strdup("Ratios are of the new time over today's. Node time is that of all jobs."),
    };
    IOP_EACH (verdict, comparison->verdicts) {
        if (only_cheapest && !verdict->is_cheapest)
            continue;
        put_change(&exhibit, &verdict->change, comparison->settings.burst_buffer != NULL);
        put_number(&exhibit, ">Mean I/O", "%.2f", verdict->io.mean);
        put_number(&exhibit, ">Mean run", "%.3f", verdict->runtime.mean);
        put_number(&exhibit, ">Worst run", "%.3f", verdict->runtime.max);
        put_number(&exhibit, ">Node time", "%.3f", verdict->node_time_ratio);
        put_number(&exhibit, ">Jobs over", "%.0f", (double)verdict->over_limit);
        if (!isnan(verdict->cost))
            put_number(&exhibit, ">Cost", "%.0f", verdict->cost);
        if (!only_cheapest)
            put(&exhibit, "Verdict",
                verdict->is_cheapest       ? "cheapest"
                : verdict->is_within_limit ? "will do"
                : verdict->jobs > 0        ? "too slow"
                                           : NULL);
    }
    return exhibit;
}

static void put_ratios(struct iop_exhibit *exhibit, const char *name,
                       const struct iop_ratio_summary *ratios) {
    put(exhibit, "New over today's", name);
    put_number(exhibit, ">Mean", "%.3f", ratios->mean);
    put_number(exhibit, ">Deviation", "%.3f", ratios->deviation);
    put_number(exhibit, ">Median", "%.3f", ratios->median);
    put_number(exhibit, ">Maximum", "%.3f", ratios->max);
    put_number(exhibit, ">Above 1.1", "%.1f%%", 100 * ratios->notable);
}

struct iop_exhibit iop_summary_exhibit(const struct iop_verdict *verdict) {
    char *phrase = iop_change_phrase(&verdict->change);
    double growth = verdict->change.growth;
    struct iop_exhibit exhibit = {
        growth == 1 ? iop_format("With %s", phrase)
                    : iop_format("With %s, under %g times the load", phrase, growth),
        .note = iop_format("Jobs with I/O: %" PRIu64 ".", verdict->jobs)
    };
    put_ratios(&exhibit, "I/O time", &verdict->io);
    put_ratios(&exhibit, "run time", &verdict->runtime);
    free(phrase);
    return exhibit;
}

void iop_add_simulated_job(struct iop_exhibit *exhibit, const struct iop_model_change *change,
                           const struct iop_job_change *job) {
    const struct iop_run_facts *facts = &job->job->facts;
    if (change)
        put_change(exhibit, change, true);
    put(exhibit, "Job", facts->job);
    put(exhibit, "User", facts->user);
    put(exhibit, "Name", facts->name);
    put_number(exhibit, ">Nodes", "%.0f", iop_count_as_real(facts->nodes));
    put_amount(exhibit, ">Read", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_READ)));
    put_amount(exhibit, ">Written", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_WRITE)));
    put_amount(exhibit, ">I/O", IOP_UNIT_SECONDS, job->io_seconds);
    put_amount(exhibit, ">New I/O", IOP_UNIT_SECONDS, job->new_io_seconds);
    put_amount(exhibit, ">Run", IOP_UNIT_SECONDS, job->runtime);
    put_amount(exhibit, ">New run", IOP_UNIT_SECONDS, job->new_runtime);
    put_number(exhibit, ">Ratio", "%.3f", job->runtime_ratio);
}

static struct iop_exhibit jobs_exhibit(const char *title, const struct iop_job_changes *jobs) {
    struct iop_exhibit exhibit = { .title = iop_strdup(title) };
    IOP_EACH (job, *jobs)
        iop_add_simulated_job(&exhibit, NULL, job);
    return exhibit;
}

struct iop_exhibit iop_worst_jobs_exhibit(const struct iop_verdict *verdict) {
    return jobs_exhibit("The worst-hit jobs", &verdict->worst);
}

struct iop_exhibit iop_best_jobs_exhibit(const struct iop_verdict *verdict) {
    return jobs_exhibit("The jobs that gain the most", &verdict->best);
}
