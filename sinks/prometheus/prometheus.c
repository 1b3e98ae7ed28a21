/* This sink serves the latest live results to Prometheus. It keeps the newest record of each
 * kind for each file system, and turns them into series at each scrape. */
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/units.h"
#include "runtime/http/server.h"
#include "runtime/http/token.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/buffer.h"
#include "schemas/formats/result_message.h"
#include "schemas/formats/text.h"
#include "schemas/records/levels.h"
#include "schemas/records/metadata.h"
#include "schemas/records/results.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

/* Prometheus's text format, in which all series of a metric stand together. */

struct scrape_metric {
    char *name;
    struct iop_buffer text;
};

/* Starts out zeroed. */
struct scrape {
    IOP_VECTOR(struct scrape_metric) metrics;
    struct iop_buffer labels; /* of the series that follow; lower its size to take some off */
};

/* A byte that is no printable UTF-8 is spelled \xHH. So is a backslash before an x, or two names
 * could make one series. */
static void write_value(struct iop_buffer *out, const char *text) {
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        size_t length = iop_utf8_length(text);
        if (byte == '\n')
            iop_buffer_puts(out, "\\n");
        else if (!length || byte < ' ' || byte == 0x7f || (byte == '\\' && text[1] == 'x'))
            iop_buffer_printf(out, "\\\\x%02x", byte);
        else if (byte == '"' || byte == '\\')
            iop_buffer_printf(out, "\\%c", byte);
        else
            iop_buffer_add(out, text, length);
        text += IOP_MAX(length, 1);
    }
}

/* Adds a label, unless `value` is NULL. Returns the size that `labels` had. */
static size_t add_label(struct scrape *page, const char *name, const char *value) {
    size_t size = page->labels.size;
    if (value) {
        iop_buffer_printf(&page->labels, "%s%s=\"", size ? "," : "", name);
        write_value(&page->labels, value);
        iop_buffer_putc(&page->labels, '"');
    }
    return size;
}

static struct scrape_metric *metric_named(struct scrape *page, const char *scope, const char *name,
                                          const char *help) {
    char *whole = iop_format("iopulse_%s%s", scope, name);
    IOP_EACH (metric, page->metrics) {
        if (strcmp(metric->name, whole) == 0) {
            free(whole);
            return metric;
        }
    }
    struct scrape_metric *metric = IOP_PUSH(page->metrics);
    metric->name = whole;
    iop_buffer_printf(&metric->text, "# HELP %s %s\n# TYPE %s %s\n", whole, help, whole,
                      strcmp(strrchr(whole, '_'), "_total") == 0 ? "counter" : "gauge");
    return metric;
}

/* Adds a series of iopulse_ + `scope` + `name`, unless the value is NAN. A name that ends with
 * _total is a counter. */
static void add_series(struct scrape *page, const char *scope, const char *name, const char *help,
                       double value) {
    if (!isfinite(value))
        return;
    struct scrape_metric *metric = metric_named(page, scope, name, help);
    iop_buffer_printf(&metric->text, "%s{%s} %.16g\n", metric->name, iop_buffer_text(&page->labels),
                      value);
}

/* Writes it to `out`, and frees it. */
static void finish_scrape(struct scrape *page, struct iop_buffer *out) {
    IOP_EACH (metric, page->metrics) {
        iop_buffer_add(out, metric->text.data, metric->text.size);
        iop_buffer_free(&metric->text);
        free(metric->name);
    }
    free(page->metrics.item);
    iop_buffer_free(&page->labels);
}

/* Results as series. The names are public: add, but never rename or remove. */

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

static void add_with(struct scrape *page, const char *scope, struct metric metric,
                     const char *label, const char *text, double value) {
    size_t before = add_label(page, label, text);
    add_series(page, scope, metric.name, metric.help, value);
    page->labels.size = before;
}

static void show_rates(struct scrape *page, const char *scope, const struct iop_rates *rates,
                       double all_metadata) {
    for (size_t way = 0; way < IOP_DIRECTIONS; way++) {
        add_with(page, scope, bytes, "direction", directions[way], rates->bytes[way]);
        add_with(page, scope, requests, "direction", directions[way], rates->ops[way]);
    }
    add_series(page, scope, metadata.name, metadata.help, rates->meta_ops);
    add_series(page, scope, metadata_load.name, metadata_load.help, all_metadata);
}

static void show_latency(struct scrape *page, const char *scope, const struct iop_latency *mean) {
    add_with(page, scope, latency, "operation", "read", mean->read);
    add_with(page, scope, latency, "operation", "write", mean->write);
    add_with(page, scope, latency, "operation", "metadata", mean->meta);
}

static void show_operations(struct scrape *page, const struct iop_load *load) {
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
static void show_top(struct scrape *page, const struct iop_load *load, struct iop_list top,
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
        size_t before = add_label(page, "kind", kind);
        /* Prometheus has a label "job" of its own, and many sites one called "cluster". */
        add_label(page, "job_cluster", one->cluster);
        add_label(page, "job_id", one->job);
        add_label(page, "user", one->user);
        const char *scope = strcmp(kind, "user") == 0 ? "user_" : "job_";
        double all_metadata = iop_metadata_count(counts, iop_side_of(load->side)) / seconds;
        show_rates(page, scope, &rates, take_rate(&rest->metadata, all_metadata));
        add_series(page, scope, estimate.name, estimate.help, one->estimate);
        rest->is_estimate |= one->estimate;
        page->labels.size = before;
    }
}

static void show_contributors(struct scrape *page, const struct iop_load *load) {
    struct rest other_jobs = { load->rates,
                               iop_metadata_rate(&load->rates, iop_side_of(load->side)), false },
                other_users = other_jobs;
    show_top(page, load, load->jobs, "job", &other_jobs);
    show_top(page, load, load->unknown_ids, "unknown_id", &other_jobs);
    show_top(page, load, load->users, "user", &other_users);
    size_t before = add_label(page, "kind", "other");
    show_rates(page, "job_", &other_jobs.rates, other_jobs.metadata);
    add_series(page, "job_", estimate.name, estimate.help, other_jobs.is_estimate);
    show_rates(page, "user_", &other_users.rates, other_users.metadata);
    add_series(page, "user_", estimate.name, estimate.help, other_users.is_estimate);
    page->labels.size = before;
}

static void show_load(struct scrape *page, const struct iop_load *load, bool with_users) {
    size_t before = add_label(page, "fs", load->fs);
    add_label(page, "side", load->side);
    show_rates(page, "fs_", &load->rates, iop_metadata_rate(&load->rates, iop_side_of(load->side)));
    show_latency(page, "fs_", &load->latency);
    show_operations(page, load);
    add_series(page, "fs_", "heard_ratio", "The share of the nodes that the rates cover.",
               load->heard);
    add_series(page, "fs_", "load_timestamp_seconds", "The end of the rates' interval.",
               iop_seconds(load->end));
    if (with_users)
        show_contributors(page, load);
    EACH_OF (struct iop_target_load, target, load->targets) {
        size_t without = add_label(page, "target", target->target);
        show_rates(page, "target_", &target->rates, iop_metadata_rate(&target->rates, IOP_SERVER));
        show_latency(page, "target_", &target->latency);
        page->labels.size = without;
    }
    page->labels.size = before;
}

static void show_levels(struct scrape *page, const char *scope, const struct iop_counters *levels) {
    static const struct metric metrics[IOP_GAUGE_COUNT] = {
        [IOP_BYTES_TOTAL] = { "size_bytes", "All of the space." },
        [IOP_BYTES_USED] = { "used_bytes", "The space in use." },
        [IOP_BYTES_AVAILABLE] = { "available_bytes", "The space that users can still write." },
        [IOP_FILES_TOTAL] = { "size_files", "All of the inodes." },
        [IOP_FILES_USED] = { "used_files", "The inodes in use." },
    };
    for (uint64_t i = 0; i < IOP_GAUGE_COUNT; i++)
        add_series(page, scope, metrics[i].name, metrics[i].help, iop_level(levels, i));
    add_series(page, scope, "space_used_ratio", "How full it is, as df has it.",
               iop_bytes_share(levels));
    add_series(page, scope, "files_used_ratio", "The share of the inodes in use.",
               iop_files_share(levels));
}

static void show_fullness(struct scrape *page, const struct iop_fullness *fullness) {
    size_t before = add_label(page, "fs", fullness->fs);
    show_levels(page, "fs_", &fullness->levels);
    EACH_OF (struct iop_target_fullness, target, fullness->targets) {
        size_t without = add_label(page, "target", target->target);
        show_levels(page, "target_", &target->levels);
        page->labels.size = without;
    }
    page->labels.size = before;
}

static double age_of(iop_time time, iop_time now) {
    return time == IOP_NO_TIME ? (double)NAN : fmax(0, iop_seconds(now) - iop_seconds(time));
}

static void show_fs_side(struct scrape *page, const struct iop_fs_side_health *fs_side,
                         iop_time now, bool is_fresh) {
    size_t before = add_label(page, "fs", fs_side->fs);
    add_label(page, "side", fs_side->side);
    add_series(page, "", "late_samples_total", "Samples that came after their time was closed.",
               iop_count_as_real(fs_side->late_samples));
    if (fs_side->nodes > 0)
        add_series(page, "", "watermark_lag_seconds", "The age of the latest time that is closed.",
                   age_of(fs_side->watermark, now));
    if (fs_side->nodes > 0 && is_fresh) {
        add_series(page, "", "nodes", "Nodes whose agents are expected to report.",
                   iop_count_as_real(fs_side->nodes));
        add_series(page, "", "silent_nodes", "Nodes from which nothing comes.",
                   iop_count_as_real(fs_side->silent));
        add_series(page, "", "source_down_nodes", "Nodes that cannot read a source.",
                   iop_count_as_real(fs_side->down));
        add_series(page, "", "clock_skew_nodes", "Nodes whose clocks are wrong.",
                   iop_count_as_real(fs_side->skewed));
    }
    page->labels.size = before;
}

/* What is true only of the moment is left out unless `is_fresh`. */
static void show_health(struct scrape *page, const struct iop_health *health, iop_time now,
                        bool is_fresh) {
    char partition[24];
    snprintf(partition, sizeof partition, "%" PRIu64, health->partition);
    size_t before = add_label(page, "partition", partition);
    add_series(page, "", "lag_seconds", "The age of the input that the processors have come to.",
               age_of(health->time, now));
    add_series(page, "", "rejected_messages_total", "Input messages that could not be read.",
               iop_count_as_real(health->rejects));
    EACH_OF (struct iop_fs_side_health, fs_side, health->file_systems)
        show_fs_side(page, fs_side, now, is_fresh);
    EACH_OF (struct iop_alert_count, alerts, health->firing) {
        size_t without = add_label(page, "rule", alerts->rule);
        add_label(page, "severity", alerts->severity);
        add_label(page, "fs", alerts->fs);
        add_series(page, "", "alerts_firing", "Alerts that have fired and not resolved.",
                   iop_count_as_real(alerts->count));
        page->labels.size = without;
    }
    page->labels.size = before;
}

/* The newest result of one type about one thing. */
struct latest {
    iop_time time;
    double interval; /* of a load: the longest of its sources, in seconds */
    struct iop_buffer bytes;
};

struct prometheus {
    const char *listen, *token_file;
    bool no_token;
    char *token;
    iop_time stale, stale_fullness;
    struct iop_http_server *server;
    pthread_mutex_t lock; /* for the rest */
    IOP_VECTOR(struct latest *) all;
    struct iop_map by_key;
};

static const struct iop_option options[] = {
    { IOP_OPTION(prometheus, listen, TEXT), .check = iop_http_check_address,
      .help = "Where to serve /metrics, as HOST:PORT." },
    { IOP_OPTION(prometheus, token_file, TEXT),
      .help = "A file with the token that scrapers must give. Without one, the series of jobs and "
              "users are left out." },
    { IOP_OPTION(prometheus, no_token, FLAG),
      .help = "Show the series of jobs and users without a token, to all who reach the port." },
    { IOP_OPTION(prometheus, stale, DURATION), .fallback = "5m", .min = 1000, .max = IOP_DAY,
      .help = "Rates and node counts are left out once their next update is this much overdue." },
    { IOP_OPTION(prometheus, stale_fullness, DURATION), .fallback = "30m", .min = 1000,
      .max = 7 * IOP_DAY, .help = "Fullness that is older than this is left out." },
    { 0 },
};

static void show(const struct prometheus *self, struct scrape *page, const struct latest *latest,
                 const struct iop_record *record, iop_time now) {
    double age = iop_seconds(now) - iop_seconds(latest->time), stale = iop_seconds(self->stale);
    if (record->type == IOP_HEALTH) {
        show_health(page, record->health, now, age <= stale);
    } else if (record->type == IOP_FULLNESS) {
        if (age <= iop_seconds(self->stale_fullness))
            show_fullness(page, record->fullness);
    } else {
        /* The next one is due when its interval is over and the slowest source has told of it. */
        double length = iop_seconds(record->load->end) - iop_seconds(record->load->start);
        if (age <= stale + length + latest->interval)
            show_load(page, record->load, self->token || self->no_token);
    }
}

static void get(void *instance, const struct iop_http_request *request,
                struct iop_http_response *response) {
    struct prometheus *self = instance;
    if (strcmp(request->path, "/metrics") != 0)
        return;
    if (self->token && !iop_has_token(request->authorization, self->token)) {
        response->status = 401;
        response->type = "text/plain";
        iop_http_add_header(response, "WWW-Authenticate", "Bearer realm=\"iopulse\"");
        iop_buffer_puts(&response->body, "Give the token of prometheus.token_file.\n");
        return;
    }
    struct scrape page = { 0 };
    msgpack_zone *zone = iop_zone_create();
    size_t before = add_label(&page, "version", IOP_VERSION);
    add_series(&page, "", "build_info", "Always 1.", 1);
    page.labels.size = before;
    pthread_mutex_lock(&self->lock);
    iop_time now = iop_wall_clock();
    IOP_EACH (item, self->all) {
        const struct iop_buffer *encoded = &(*item)->bytes;
        struct iop_record record;
        if (encoded->size > 0 && !iop_result_decode(encoded->data, encoded->size, zone, &record))
            show(self, &page, *item, &record, now);
        msgpack_zone_clear(zone);
    }
    pthread_mutex_unlock(&self->lock);
    msgpack_zone_free(zone);
    finish_scrape(&page, &response->body);
    if (!self->token && !self->no_token)
        iop_buffer_puts(&response->body,
                        "# The series of jobs and users need prometheus.token_file.\n");
    response->status = 200;
    response->type = "text/plain; version=0.0.4; charset=utf-8";
}

static int open_server(void *instance, const struct iop_sink_host *host,
                       struct iop_sink_needs *needs, struct iop_error *err) {
    struct prometheus *self = instance;
    (void)host;
    *needs =
        (struct iop_sink_needs){ IOP_BIT(IOP_LOAD) | IOP_BIT(IOP_FULLNESS) | IOP_BIT(IOP_HEALTH),
                                 false };
    pthread_mutex_init(&self->lock, NULL);
    self->token = self->token_file ? iop_token_read(self->token_file, err) : NULL;
    if (self->token_file && !self->token)
        return -1;
    self->server = iop_http_serve(self->listen, (struct iop_http_handler){ get, self, false }, err);
    return self->server ? 0 : -1;
}

/* Frees the key. */
static struct latest *latest_at(struct prometheus *self, char *key) {
    struct latest *latest = iop_map_get(&self->by_key, key, strlen(key));
    if (!latest) {
        latest = *IOP_PUSH(self->all) = iop_alloc(sizeof *latest);
        iop_map_put(&self->by_key, key, strlen(key), latest);
    }
    free(key);
    return latest;
}

static struct latest *load_of(struct prometheus *self, const char *fs, const char *side) {
    return latest_at(self, iop_format("load %s %s", side, fs));
}

static void keep(struct latest *latest, const struct iop_record *record, iop_time time) {
    if (time < latest->time)
        return;
    latest->time = time;
    latest->bytes.size = 0;
    iop_result_encode(&latest->bytes, record, false);
}

static void keep_health(struct prometheus *self, const struct iop_record *record) {
    const struct iop_health *health = record->health;
    const struct iop_fs_side_health *fs_sides = health->file_systems.items;
    keep(latest_at(self, iop_format("health %" PRIu64, health->partition)), record, health->time);
    for (size_t i = 0; i < health->file_systems.count; i++)
        if (fs_sides[i].fs && fs_sides[i].side && fs_sides[i].interval > 0)
            load_of(self, fs_sides[i].fs, fs_sides[i].side)->interval = fs_sides[i].interval;
}

static int write_result(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct prometheus *self = instance;
    (void)err;
    if (!record->stream || strncmp(record->stream, "live-", strlen("live-")) != 0)
        return 0;
    pthread_mutex_lock(&self->lock);
    if (record->type == IOP_HEALTH)
        keep_health(self, record);
    else if (record->type == IOP_FULLNESS)
        keep(latest_at(self, iop_format("fullness %s", record->fullness->fs)), record,
             record->fullness->time);
    else if (record->load->end > record->load->start)
        keep(load_of(self, record->load->fs, record->load->side), record, record->load->end);
    pthread_mutex_unlock(&self->lock);
    return 0;
}

static int commit(void *self, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    (void)self, (void)positions, (void)count, (void)err;
    return 0;
}

static iop_time recent(const void *instance) {
    const struct prometheus *self = instance;
    return IOP_MAX(self->stale, self->stale_fullness);
}

static void release(void *instance) {
    struct prometheus *self = instance;
    iop_http_server_stop(self->server);
    free(self->token);
    IOP_EACH (latest, self->all) {
        iop_buffer_free(&(*latest)->bytes);
        free(*latest);
    }
    free(self->all.item);
    iop_map_free(&self->by_key);
}

const struct iop_sink iop_sink_prometheus = {
    .plugin = { .name = "prometheus",
                .summary = "Serves load, fullness, open alerts and the pipeline's health.",
                .options = options,
                .size = sizeof(struct prometheus),
                .release = release },
    .destination = "listen",
    .position = IOP_POSITION_RECENT,
    .open = open_server,
    .write = write_result,
    .commit = commit,
    .recent = recent,
};
