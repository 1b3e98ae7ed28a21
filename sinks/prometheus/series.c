#include "sinks/prometheus/series.h"

#include "runtime/base/units.h"
#include "schemas/records/levels.h"
#include "schemas/records/metadata.h"

#include <inttypes.h>
#include <stdio.h>

#define EACH_OF(type, item, list)                                                  \
    for (const type *item = (list).items; /* NOLINT(bugprone-macro-parentheses) */ \
         (item) && (item) < (const type *)(list).items + (list).count; (item)++)

struct metric {
    const char *name, *help;
};

static const struct metric
    bytes = { "bytes_per_second", "Bytes read or written. Clients count cache hits too." },
    requests = { "requests_per_second", "Reads or writes." },
    metadata = { "metadata_operations_per_second", "Metadata operations but opens and closes." },
    metadata_load = { "metadata_load_per_second", "Metadata operations with opens and closes, and "
                                                  "without a client's getxattr." },
    estimate = { "estimate", "1 if some of its rates may be another job's, as on a shared node." },
    operations = { "operations_per_second", "Opens, closes and each metadata operation." },
    latency = { "latency_seconds", "The mean time of a read, a write or a metadata operation." },
    operation_latency = { "operation_latency_seconds", "The mean time of one kind of operation." };

static const char *const directions[IOP_DIRECTIONS] = { "read", "write" };

static void add_with(struct iop_scrape *page, const char *scope, struct metric metric,
                     const char *label, const char *text, double value) {
    size_t before = iop_scrape_label(page, label, text);
    iop_scrape_add(page, scope, metric.name, metric.help, value);
    page->labels.size = before;
}

static void show_rates(struct iop_scrape *page, const char *scope, const struct iop_rates *rates,
                       double all_metadata) {
    for (size_t way = 0; way < IOP_DIRECTIONS; way++) {
        add_with(page, scope, bytes, "direction", directions[way], rates->bytes[way]);
        add_with(page, scope, requests, "direction", directions[way], rates->ops[way]);
    }
    iop_scrape_add(page, scope, metadata.name, metadata.help, rates->meta_ops);
    iop_scrape_add(page, scope, metadata_load.name, metadata_load.help, all_metadata);
}

static void show_latency(struct iop_scrape *page, const char *scope,
                         const struct iop_latency *mean) {
    add_with(page, scope, latency, "operation", "read", mean->read);
    add_with(page, scope, latency, "operation", "write", mean->write);
    add_with(page, scope, latency, "operation", "metadata", mean->meta);
}

static void show_operations(struct iop_scrape *page, const struct iop_load *load) {
    IOP_EACH_BIT (i, IOP_OPERATIONS) {
        double rate = i == IOP_OPENS    ? load->rates.opens
                      : i == IOP_CLOSES ? load->rates.closes
                                        : load->rates.meta[i];
        add_with(page, "fs_", operations, "operation", iop_operation_name(i), rate);
        add_with(page, "fs_", operation_latency, "operation", iop_operation_name(i),
                 load->latency.by_operation[i]);
    }
}

/* Counts are rounded, so those listed can come to a little more than all. */
static double take_rate(double *rest, double rate) {
    if (!isnan(rate) && !isnan(*rest))
        *rest = fmax(0, *rest - rate);
    return rate;
}

static double take(double *rest, uint64_t count, double seconds) {
    return take_rate(rest, iop_count_as_real(count) / seconds);
}

/* Those who are not listed. */
struct rest {
    struct iop_rates rates;
    double metadata;
    bool is_estimate;
};

/* Shows those listed, and takes their rates from `rest`. */
static void show_top(struct iop_scrape *page, const struct iop_load *load, struct iop_list top,
                     const char *kind, struct rest *rest) {
    double seconds = iop_load_seconds(load);
    EACH_OF (struct iop_contributor, one, top) {
        const struct iop_counters *counts = &one->counters;
        struct iop_rates rates = { .meta_ops =
                                       take(&rest->rates.meta_ops,
                                            iop_counters_meta(counts, IOP_NO_COUNT), seconds) };
        for (uint64_t way = 0; way < IOP_DIRECTIONS; way++) {
            rates.bytes[way] =
                take(&rest->rates.bytes[way],
                     iop_counters_get(counts, IOP_READ_BYTES + way, IOP_NO_COUNT), seconds);
            rates.ops[way] =
                take(&rest->rates.ops[way],
                     iop_counters_get(counts, IOP_READ_OPS + way, IOP_NO_COUNT), seconds);
        }
        size_t before = iop_scrape_label(page, "kind", kind);
        /* Prometheus has a label "job" of its own, and many sites one called "cluster". */
        iop_scrape_label(page, "job_cluster", one->cluster);
        iop_scrape_label(page, "job_id", one->job);
        iop_scrape_label(page, "user", one->user);
        const char *scope = strcmp(kind, "user") == 0 ? "user_" : "job_";
        double all_metadata = iop_metadata_count(counts, iop_side_of(load->side)) / seconds;
        show_rates(page, scope, &rates, take_rate(&rest->metadata, all_metadata));
        iop_scrape_add(page, scope, estimate.name, estimate.help, one->estimate);
        rest->is_estimate |= one->estimate;
        page->labels.size = before;
    }
}

static void show_contributors(struct iop_scrape *page, const struct iop_load *load) {
    struct rest other_jobs = { load->rates,
                               iop_metadata_rate(&load->rates, iop_side_of(load->side)), false },
                other_users = other_jobs;
    show_top(page, load, load->jobs, "job", &other_jobs);
    show_top(page, load, load->unknown_ids, "unknown_id", &other_jobs);
    show_top(page, load, load->users, "user", &other_users);
    size_t before = iop_scrape_label(page, "kind", "other");
    show_rates(page, "job_", &other_jobs.rates, other_jobs.metadata);
    iop_scrape_add(page, "job_", estimate.name, estimate.help, other_jobs.is_estimate);
    show_rates(page, "user_", &other_users.rates, other_users.metadata);
    iop_scrape_add(page, "user_", estimate.name, estimate.help, other_users.is_estimate);
    page->labels.size = before;
}

void iop_show_load(struct iop_scrape *page, const struct iop_load *load, bool with_users) {
    size_t before = iop_scrape_label(page, "fs", load->fs);
    iop_scrape_label(page, "side", load->side);
    show_rates(page, "fs_", &load->rates, iop_metadata_rate(&load->rates, iop_side_of(load->side)));
    show_latency(page, "fs_", &load->latency);
    show_operations(page, load);
    iop_scrape_add(page, "fs_", "heard_ratio", "The share of the nodes that the rates cover.",
                   load->heard);
    iop_scrape_add(page, "fs_", "load_timestamp_seconds", "The end of the rates' interval.",
                   iop_seconds(load->end));
    if (with_users)
        show_contributors(page, load);
    EACH_OF (struct iop_target_load, target, load->targets) {
        size_t without = iop_scrape_label(page, "target", target->target);
        show_rates(page, "target_", &target->rates, iop_metadata_rate(&target->rates, IOP_SERVER));
        show_latency(page, "target_", &target->latency);
        page->labels.size = without;
    }
    page->labels.size = before;
}

static void show_levels(struct iop_scrape *page, const char *scope,
                        const struct iop_counters *levels) {
    static const struct metric metrics[IOP_GAUGE_COUNT] = {
        [IOP_BYTES_TOTAL] = { "size_bytes", "All of the space." },
        [IOP_BYTES_USED] = { "used_bytes", "The space in use." },
        [IOP_BYTES_AVAILABLE] = { "available_bytes", "The space that users can still write." },
        [IOP_FILES_TOTAL] = { "size_files", "All of the inodes." },
        [IOP_FILES_USED] = { "used_files", "The inodes in use." },
    };
    for (uint64_t i = 0; i < IOP_GAUGE_COUNT; i++)
        iop_scrape_add(page, scope, metrics[i].name, metrics[i].help, iop_level(levels, i));
    iop_scrape_add(page, scope, "space_used_ratio", "How full it is, as df has it.",
                   iop_bytes_share(levels));
    iop_scrape_add(page, scope, "files_used_ratio", "The share of the inodes in use.",
                   iop_files_share(levels));
}

void iop_show_fullness(struct iop_scrape *page, const struct iop_fullness *fullness) {
    size_t before = iop_scrape_label(page, "fs", fullness->fs);
    show_levels(page, "fs_", &fullness->levels);
    EACH_OF (struct iop_target_fullness, target, fullness->targets) {
        size_t without = iop_scrape_label(page, "target", target->target);
        show_levels(page, "target_", &target->levels);
        page->labels.size = without;
    }
    page->labels.size = before;
}

static double age_of(iop_time time, iop_time now) {
    return time == IOP_NO_TIME ? (double)NAN : fmax(0, iop_seconds(now) - iop_seconds(time));
}

static void show_fs_side(struct iop_scrape *page, const struct iop_fs_side_health *fs_side,
                         iop_time now, bool is_fresh) {
    size_t before = iop_scrape_label(page, "fs", fs_side->fs);
    iop_scrape_label(page, "side", fs_side->side);
    iop_scrape_add(page, "", "late_samples_total", "Samples that came after their time was closed.",
                   iop_count_as_real(fs_side->late_samples));
    if (fs_side->nodes > 0)
        iop_scrape_add(page, "", "watermark_lag_seconds",
                       "The age of the latest time that is closed.",
                       age_of(fs_side->watermark, now));
    if (fs_side->nodes > 0 && is_fresh) {
        iop_scrape_add(page, "", "nodes", "Nodes whose agents are expected to report.",
                       iop_count_as_real(fs_side->nodes));
        iop_scrape_add(page, "", "silent_nodes", "Nodes from which nothing comes.",
                       iop_count_as_real(fs_side->silent));
        iop_scrape_add(page, "", "source_down_nodes", "Nodes that cannot read a source.",
                       iop_count_as_real(fs_side->down));
        iop_scrape_add(page, "", "clock_skew_nodes", "Nodes whose clocks are wrong.",
                       iop_count_as_real(fs_side->skewed));
    }
    page->labels.size = before;
}

void iop_show_health(struct iop_scrape *page, const struct iop_health *health, iop_time now,
                     bool is_fresh) {
    char partition[24];
    snprintf(partition, sizeof partition, "%" PRIu64, health->partition);
    size_t before = iop_scrape_label(page, "partition", partition);
    iop_scrape_add(page, "", "lag_seconds",
                   "The age of the input that the processors have come to.",
                   age_of(health->time, now));
    iop_scrape_add(page, "", "rejected_messages_total", "Input messages that could not be read.",
                   iop_count_as_real(health->rejects));
    EACH_OF (struct iop_fs_side_health, fs_side, health->file_systems)
        show_fs_side(page, fs_side, now, is_fresh);
    EACH_OF (struct iop_alert_count, alerts, health->firing) {
        size_t without = iop_scrape_label(page, "rule", alerts->rule);
        iop_scrape_label(page, "severity", alerts->severity);
        iop_scrape_label(page, "fs", alerts->fs);
        iop_scrape_add(page, "", "alerts_firing", "Alerts that have fired and not resolved.",
                       iop_count_as_real(alerts->count));
        page->labels.size = without;
    }
    page->labels.size = before;
}
