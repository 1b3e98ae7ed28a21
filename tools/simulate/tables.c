#include "tools/simulate/tables.h"

#include "tools/html/chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void iop_report_table_free(struct iop_report_table *report_table) {
    IOP_EACH (cell, report_table->cells)
        free(*cell);
    free(report_table->cells.item);
    free(report_table->title);
    free(report_table->note);
}

/* The first row gives the columns their titles. */
static void put(struct iop_report_table *report_table, const char *title, const char *text) {
    if (report_table->cells.count == report_table->columns &&
        iop_compare_text(title, report_table->titles[0]) != 0)
        report_table->titles[report_table->columns++] = title;
    *IOP_PUSH(report_table->cells) = iop_strdup(text);
}

static void put_number(struct iop_report_table *report_table, const char *title, const char *format,
                       double value) {
    char text[400];
    snprintf(text, sizeof text, format, value);
    put(report_table, title, isnan(value) ? NULL : text);
}

static void put_amount(struct iop_report_table *report_table, const char *title, enum iop_unit unit,
                       double value) {
    put(report_table, title, isnan(value) ? NULL : iop_unit_label(unit, value).text);
}

struct iop_report_table iop_fit_report_table(const struct iop_comparison *comparison) {
    const struct iop_model_fit *fit = &comparison->fit;
    struct iop_report_table report_table = {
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
        put(&report_table, "Part", names[i]);
        put(&report_table, ">Rate", isnan(rate->rate) ? NULL : text);
        put_number(&report_table, fit->is_from_probes ? ">Probes" : ">Intervals", "%.0f",
                   (double)rate->basis);
        put(&report_table, "Used", rate->is_used ? "yes" : "no");
        free(text);
    }
    return report_table;
}

static void put_error(struct iop_report_table *report_table, const char *counter,
                      const struct iop_counter_error *error) {
    put(report_table, "Counter", counter);
    put_number(report_table, ">Intervals that differ", "%.0f",
               error->intervals ? (double)error->wrong : (double)NAN);
    double percent = 100 * iop_mean_error(error);
    if (percent > 0 && percent < 0.001)
        put(report_table, ">Mean error", "<0.001%");
    else
        put_number(report_table, ">Mean error", percent > 0 ? "%.3f%%" : "%.0f%%", percent);
}

struct iop_report_table iop_verification_report_table(const struct iop_comparison *comparison) {
    const struct iop_verification *found = &comparison->verification;
    struct iop_report_table report_table = {
        iop_strdup("The model of today's machine against the log"),
        .note = iop_format("Intervals that it cannot finish in time: %" PRIu64 " of %" PRIu64 ".",
                           found->late, found->intervals),
    };
    for (size_t d = 0; found->intervals > 0 && d < IOP_DIRECTIONS; d++) {
        put_error(&report_table, d == IOP_READ ? "bytes read" : "bytes written", &found->bytes[d]);
        put_error(&report_table, d == IOP_READ ? "read requests" : "write requests",
                  &found->ops[d]);
    }
    return report_table;
}

/* What no machine changes has no column. */
static void put_change(struct iop_report_table *report_table, const struct iop_model_change *change,
                       bool has_buffers) {
    if (!isnan(change->link))
        put(report_table, "Link", iop_link_label(change->link).text);
    if (!isnan(change->storage))
        put_amount(report_table, "Storage", IOP_UNIT_BYTE_RATE, change->storage);
    if (!has_buffers)
        return;
    put(report_table, "Buffer",
        change->burst_buffer > 0 ? iop_unit_label(IOP_UNIT_BYTES, change->burst_buffer).text
                                 : "none");
    put_amount(report_table, "Filled at", IOP_UNIT_BYTE_RATE, change->buffer_rate);
}

struct iop_report_table iop_machines_report_table(const struct iop_comparison *comparison,
                                                  bool only_cheapest) {
    struct iop_report_table report_table = {
        iop_strdup(only_cheapest ? "The cheapest machines within the limit" : "All machines"),
        .note =
            iop_strdup("Ratios are of the new time over today's. Node time is that of all jobs."),
    };
    IOP_EACH (verdict, comparison->verdicts) {
        if (only_cheapest && !verdict->is_cheapest)
            continue;
        put_change(&report_table, &verdict->change, comparison->settings.burst_buffer != NULL);
        put_number(&report_table, ">Mean I/O", "%.2f", verdict->io.mean);
        put_number(&report_table, ">Mean run", "%.3f", verdict->runtime.mean);
        put_number(&report_table, ">Worst run", "%.3f", verdict->runtime.max);
        put_number(&report_table, ">Node time", "%.3f", verdict->node_time_ratio);
        put_number(&report_table, ">Jobs over", "%.0f", (double)verdict->over_limit);
        if (!isnan(verdict->cost))
            put_number(&report_table, ">Cost", "%.0f", verdict->cost);
        if (!only_cheapest)
            put(&report_table, "Verdict",
                verdict->is_cheapest       ? "cheapest"
                : verdict->is_within_limit ? "will do"
                : verdict->jobs > 0        ? "too slow"
                                           : NULL);
    }
    return report_table;
}

static void put_ratios(struct iop_report_table *report_table, const char *name,
                       const struct iop_ratio_summary *ratios) {
    put(report_table, "New over today's", name);
    put_number(report_table, ">Mean", "%.3f", ratios->mean);
    put_number(report_table, ">Deviation", "%.3f", ratios->deviation);
    put_number(report_table, ">Median", "%.3f", ratios->median);
    put_number(report_table, ">Maximum", "%.3f", ratios->max);
    put_number(report_table, ">Above 1.1", "%.1f%%", 100 * ratios->notable);
}

struct iop_report_table iop_summary_report_table(const struct iop_machine_verdict *verdict) {
    char *phrase = iop_change_phrase(&verdict->change);
    double growth = verdict->change.growth;
    struct iop_report_table report_table = {
        growth == 1 ? iop_format("With %s", phrase)
                    : iop_format("With %s, under %g times the load", phrase, growth),
        .note = iop_format("Jobs with I/O: %" PRIu64 ".", verdict->jobs)
    };
    put_ratios(&report_table, "I/O time", &verdict->io);
    put_ratios(&report_table, "run time", &verdict->runtime);
    free(phrase);
    return report_table;
}

void iop_add_simulated_job(struct iop_report_table *report_table,
                           const struct iop_model_change *change,
                           const struct iop_job_change *job) {
    const struct iop_run_facts *facts = &job->job->facts;
    if (change)
        put_change(report_table, change, true);
    put(report_table, "Job", facts->job);
    put(report_table, "User", facts->user);
    put(report_table, "Name", facts->name);
    put_number(report_table, ">Nodes", "%.0f", iop_count_as_real(facts->nodes));
    put_amount(report_table, ">Read", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_READ)));
    put_amount(report_table, ">Written", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_WRITE)));
    put_amount(report_table, ">I/O", IOP_UNIT_SECONDS, job->io_seconds);
    put_amount(report_table, ">New I/O", IOP_UNIT_SECONDS, job->new_io_seconds);
    put_amount(report_table, ">Run", IOP_UNIT_SECONDS, job->runtime);
    put_amount(report_table, ">New run", IOP_UNIT_SECONDS, job->new_runtime);
    put_number(report_table, ">Ratio", "%.3f", job->runtime_ratio);
}

static struct iop_report_table jobs_report_table(const char *title,
                                                 const struct iop_job_changes *jobs) {
    struct iop_report_table report_table = { .title = iop_strdup(title) };
    IOP_EACH (job, *jobs)
        iop_add_simulated_job(&report_table, NULL, job);
    return report_table;
}

struct iop_report_table iop_worst_jobs_report_table(const struct iop_machine_verdict *verdict) {
    return jobs_report_table("The worst-hit jobs", &verdict->worst);
}

struct iop_report_table iop_best_jobs_report_table(const struct iop_machine_verdict *verdict) {
    return jobs_report_table("The jobs that gain the most", &verdict->best);
}
