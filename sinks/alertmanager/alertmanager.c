/* Tells Alertmanager of alerts. It forgets them at a restart and lets them expire, so those that
 * fire are sent again and again.
 *
 * The instances of a cluster do not pass alerts on to each other, so each gets all of them, with a
 * backlog of its own. An alert counts as delivered once one instance has it. */
#include "runtime/alerts/link.h"
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/http/alert_sink.h"
#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <math.h>
#include <time.h>

enum { RESENDS_TO_EXPIRY = 10, MOST_IN_A_POST = 500 };

struct alertmanager_entry {
    char *members;       /* of the firing, whose labels alone identify it to Alertmanager */
    iop_time start, end; /* no end while it fires */
    char *id;
    bool is_due, is_in_backlog;
};

/* One instance of Alertmanager. */
struct receiver {
    struct iop_alert_sink alert_sink;
    iop_time resend;
    IOP_VECTOR(struct alertmanager_entry *) entries;
    struct iop_map firing;
    iop_time last_round, last_settled;
    bool has_news;
    struct iop_repeated_error trouble; /* while others work */
};

struct alertmanager {
    struct iop_alert_sink options;
    iop_time resend;
    IOP_VECTOR(struct receiver) receivers;
};

/* The caller frees it. NULL at the end of the list. A password or a path may have a comma too, so
 * one separates only where another address follows. */
static char *next_url(const char **list) {
    const char *url = *list + strspn(*list, ", "), *end = url;
    for (; *end; end++) {
        const char *after = end + strspn(end, ", ");
        if (after > end &&
            (!*after || iop_starts_with(after, "${") || !strncasecmp(after, "http://", 7) ||
             !strncasecmp(after, "https://", 8)))
            break;
    }
    *list = end;
    return end > url ? iop_format("%.*s", (int)(end - url), url) : NULL;
}

static int check_urls(const char *list, struct iop_error *err) {
    int rc = list[strspn(list, ", ")] ? 0 : iop_http_check_url(list, err);
    for (char *url; rc == 0 && (url = next_url(&list)); free(url))
        rc = iop_http_check_url(url, err);
    return rc;
}

static const struct iop_option options[] = {
    IOP_HTTP_OPTIONS("Each instance of Alertmanager, with commas between: an address such as "
                     "http://monitor:9093",
                     check_urls, false),
    IOP_ALERT_CHOICE_OPTIONS(iop_alert_sink, "info"),
    { IOP_OPTION(alertmanager, resend, DURATION), .fallback = "30s", .min = IOP_SECOND / 10,
      .max = IOP_DAY,
      .help = "How often firing alerts are sent again. If iopulse stops, they expire in "
              "Alertmanager after ten times as long." },
    { 0 },
};

static void write_text(struct iop_buffer *out, const char *name, const char *text) {
    if (!text || !*text)
        return;
    iop_buffer_printf(out, "%s\"%s\":", out->data[out->size - 1] == '{' ? "" : ",", name);
    iop_json_string(out, text);
}

static void write_number(struct iop_buffer *out, const char *name, double number) {
    struct iop_buffer text = { 0 };
    if (isfinite(number))
        iop_write_real(&text, number);
    write_text(out, name, iop_buffer_text(&text));
    iop_buffer_free(&text);
}

static void write_time(struct iop_buffer *out, const char *name, iop_time time) {
    char text[40];
    struct tm parts;
    size_t length =
        strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){ time / IOP_SECOND }, &parts));
    iop_buffer_printf(out, ",\"%s\":\"%.*s.%03dZ\"", name, (int)length, text,
                      (int)(time % IOP_SECOND / 1000));
}

static char *members_of(const struct iop_alert *alert) {
    struct iop_buffer out = { 0 };
    const char *link = iop_is_plain_link(alert->link) ? alert->link : NULL;
    iop_buffer_puts(&out, "\"labels\":{");
    write_text(&out, "alertname", alert->rule);
    write_text(&out, "source", "iopulse");
    write_text(&out, "alert_id", alert->id);
    write_text(&out, "severity", alert->severity);
    write_text(&out, "fs", alert->fs);
    write_text(&out, "cluster", alert->cluster);
    write_text(&out, "job_id", alert->job); /* "job" means something else to Prometheus */
    write_text(&out, "user", alert->user);
    write_text(&out, "account", alert->account);
    write_text(&out, "node", alert->node);
    write_text(&out, "replayed", alert->replayed ? "true" : NULL);
    iop_buffer_puts(&out, "},\"annotations\":{");
    write_text(&out, "summary", alert->summary);
    write_text(&out, "advice", alert->advice);
    write_text(&out, "link", link);
    write_text(&out, "job_name", alert->name);
    write_text(&out, "operation", alert->operation);
    write_text(&out, "motif", alert->motif);
    write_number(&out, "value", alert->value);
    write_number(&out, "threshold", alert->threshold);
    write_text(&out, "unit", alert->unit);
    write_number(&out, "share", alert->share);
    iop_buffer_putc(&out, '}');
    write_text(&out, "generatorURL", link);
    return iop_buffer_text(&out);
}

/* Alertmanager refuses an end before the start, and takes one in the future for a firing. */
static void note(struct receiver *self, const struct iop_alert *alert, bool is_news) {
    char *key = iop_format("%d%s", alert->replayed, alert->id);
    struct alertmanager_entry *entry = iop_map_get(&self->firing, key, strlen(key));
    iop_time now = iop_wall_clock();
    if (entry && !iop_alert_is_firing(alert)) {
        iop_map_remove(&self->firing, key, strlen(key));
        entry->end = IOP_MAX(entry->start, IOP_MIN(alert->time, now));
        entry->is_due = is_news;
        self->has_news = true;
    } else if (!entry && iop_alert_is_firing(alert) &&
               iop_alert_is_chosen(alert, self->alert_sink.severity, self->alert_sink.replayed)) {
        iop_time since = alert->since == IOP_NO_TIME ? alert->time : alert->since;
        entry = *IOP_PUSH(self->entries) = iop_alloc(sizeof *entry);
        *entry = (struct alertmanager_entry){ members_of(alert), IOP_MAX(0, IOP_MIN(since, now)),
                                              IOP_NO_TIME, iop_strdup(alert->id), .is_due = true };
        iop_map_put(&self->firing, key, strlen(key), entry);
        self->has_news = true;
    }
    free(key);
}

static int write_alert(void *self, const struct iop_record *record, struct iop_error *err) {
    (void)err;
    IOP_EACH (receiver, ((struct alertmanager *)self)->receivers)
        note(receiver, record->alert, true);
    return 0;
}

static void recall(void *self, const struct iop_alert *alert) {
    IOP_EACH (receiver, ((struct alertmanager *)self)->receivers)
        note(receiver, alert, false);
}

static void free_entry(struct alertmanager_entry *entry) {
    free(entry->members);
    free(entry->id);
    free(entry);
}

static void forget_resolved(struct receiver *self) {
    size_t kept = 0;
    IOP_EACH (entry, self->entries)
        if ((*entry)->end == IOP_NO_TIME || (*entry)->is_in_backlog)
            self->entries.item[kept++] = *entry;
        else
            free_entry(*entry);
    self->entries.count = kept;
}

static void write_post(void *instance, void *const *items, size_t count, struct iop_buffer *body) {
    const struct receiver *self = instance;
    iop_time expiry = iop_wall_clock() + RESENDS_TO_EXPIRY * self->resend;
    for (size_t i = 0; i < count; i++) {
        const struct alertmanager_entry *entry = items[i];
        iop_buffer_printf(body, "%c{%s", i ? ',' : '[', entry->members);
        write_time(body, "startsAt", entry->start);
        write_time(body, "endsAt", entry->end == IOP_NO_TIME ? expiry : entry->end);
        iop_buffer_putc(body, '}');
    }
    iop_buffer_putc(body, ']');
}

/* One that is given up and still fires is tried again with the next round. */
static void finish_entry(void *item) {
    struct alertmanager_entry *entry = item;
    entry->is_due = entry->is_in_backlog = false;
}

static const struct iop_post_format format = { "alertmanager", "/api/v2/alerts", MOST_IN_A_POST,
                                               write_post, finish_entry };

static void post_due(struct receiver *self) {
    struct iop_alert_backlog *backlog = &self->alert_sink.backlog;
    IOP_EACH (entry, self->entries) {
        if ((*entry)->is_due && !(*entry)->is_in_backlog)
            iop_backlog_add(backlog, (*entry)->id, *entry);
        (*entry)->is_in_backlog |= (*entry)->is_due;
    }
    while (backlog->waiting.count > 0 &&
           iop_backlog_post(backlog, &self->alert_sink.http, &format, self) == IOP_HTTP_DELIVERED)
        ;
    self->has_news = backlog->waiting.count > 0;
    forget_resolved(self);
}

static void serve(struct receiver *self) {
    if (!self->last_round || iop_steady_clock() - self->last_round >= self->resend) {
        self->last_round = iop_steady_clock();
        self->has_news = true;
        IOP_EACH (entry, self->entries)
            (*entry)->is_due |= (*entry)->end == IOP_NO_TIME;
    }
    if (self->has_news && !iop_alert_sink_must_wait(&self->alert_sink))
        post_due(self);
    if (!self->has_news)
        self->last_settled = iop_steady_clock();
}

/* Resolutions would pile up for an instance that stays away, where their alerts have expired. */
static void drop_expired(struct receiver *self) {
    if (iop_steady_clock() - self->last_settled < RESENDS_TO_EXPIRY * self->resend)
        return;
    iop_backlog_free(&self->alert_sink.backlog, &format);
    self->alert_sink.backlog = (struct iop_alert_backlog){ 0 };
    forget_resolved(self);
    IOP_EACH (entry, self->entries)
        (*entry)->is_due = true;
    self->last_settled = iop_steady_clock();
}

/* No message shows an address, so an instance is named by its place in the list. */
static void report(struct receiver *self, size_t number) {
    char *subject = iop_format("alertmanager, address %zu", number);
    const char *trouble = self->alert_sink.http.trouble.text;
    if (*trouble)
        iop_repeated_error_log(&self->trouble, subject, trouble);
    else
        iop_repeated_error_clear(&self->trouble, subject);
    free(subject);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct alertmanager *self = instance;
    bool is_delivered = false;
    (void)positions;
    (void)count;
    /* Those that work come first, since one that is down may take the whole time-out. */
    IOP_EACH (receiver, self->receivers)
        if (!*receiver->alert_sink.http.trouble.text)
            serve(receiver);
    IOP_EACH (receiver, self->receivers) {
        if (*receiver->alert_sink.http.trouble.text)
            serve(receiver);
        is_delivered |= !receiver->has_news;
    }
    if (!is_delivered)
        return iop_alert_sink_later(&self->receivers.item->alert_sink, err);
    for (size_t i = 0; i < self->receivers.count; i++) {
        report(&self->receivers.item[i], i + 1);
        drop_expired(&self->receivers.item[i]);
    }
    return 0;
}

static int open_receivers(void *instance, const struct iop_sink_host *host,
                          struct iop_sink_needs *needs, struct iop_error *err) {
    struct alertmanager *self = instance;
    const char *list = self->options.http.url;
    int rc = 0;
    for (char *url; rc == 0 && (url = next_url(&list));) {
        struct receiver *receiver = IOP_PUSH(self->receivers);
        *receiver =
            (struct receiver){ self->options, self->resend, .last_settled = iop_steady_clock() };
        receiver->alert_sink.http.url = url;
        rc = iop_alert_sink_open(&receiver->alert_sink, host, needs, err);
    }
    return rc;
}

static void release(void *instance) {
    struct alertmanager *self = instance;
    IOP_EACH (receiver, self->receivers) {
        iop_backlog_free(&receiver->alert_sink.backlog, &format);
        IOP_EACH (entry, receiver->entries)
            free_entry(*entry);
        free(receiver->entries.item);
        iop_map_free(&receiver->firing);
        iop_http_close(&receiver->alert_sink.http);
        free((char *)receiver->alert_sink.http.url);
    }
    free(self->receivers.item);
}

const struct iop_sink iop_sink_alertmanager = {
    .plugin = { .name = "alertmanager",
                .summary = "Sends alerts to Prometheus's Alertmanager, for as long as they fire.",
                .options = options,
                .size = sizeof(struct alertmanager),
                .release = release },
    .destination = "url",
    .input = IOP_SINK_ALERTS,
    .keeps_time = true,
    .open = open_receivers,
    .write = write_alert,
    .commit = commit,
    .recall = recall,
};
