/* Serves the latest live results to Prometheus. */
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/http/server.h"
#include "runtime/http/token.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/result_message.h"
#include "sinks/prometheus/series.h"

#include <inttypes.h>
#include <pthread.h>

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
      .help = "Rates and counts of nodes that are overdue by this much are left out." },
    { IOP_OPTION(prometheus, stale_fullness, DURATION), .fallback = "30m", .min = 1000,
      .max = 7 * IOP_DAY, .help = "Fullness that is older than this is left out." },
    { 0 },
};

static void show(const struct prometheus *self, struct iop_scrape *page,
                 const struct latest *latest, const struct iop_record *record, iop_time now) {
    double age = iop_seconds(now) - iop_seconds(latest->time), stale = iop_seconds(self->stale);
    if (record->type == IOP_HEALTH) {
        iop_show_health(page, record->health, now, age <= stale);
    } else if (record->type == IOP_FULLNESS) {
        if (age <= iop_seconds(self->stale_fullness))
            iop_show_fullness(page, record->fullness);
    } else {
        /* The next one is due when its interval is over and the slowest source has told of it. */
        double length = iop_seconds(record->load->end) - iop_seconds(record->load->start);
        if (age <= stale + length + latest->interval)
            iop_show_load(page, record->load, self->token || self->no_token);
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
    struct iop_scrape page = { 0 };
    msgpack_zone *zone = iop_zone_create();
    size_t before = iop_scrape_label(&page, "version", IOP_VERSION);
    iop_scrape_add(&page, "", "build_info", "Always 1.", 1);
    page.labels.size = before;
    pthread_mutex_lock(&self->lock);
    iop_time now = iop_wall_clock();
    IOP_EACH (item, self->all) {
        const struct iop_buffer *bytes = &(*item)->bytes;
        struct iop_record record;
        if (bytes->size > 0 && !iop_result_decode(bytes->data, bytes->size, zone, &record))
            show(self, &page, *item, &record, now);
        msgpack_zone_clear(zone);
    }
    pthread_mutex_unlock(&self->lock);
    msgpack_zone_free(zone);
    iop_scrape_finish(&page, &response->body);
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
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "prometheus",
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
