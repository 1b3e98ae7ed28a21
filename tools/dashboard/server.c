#include "tools/dashboard/server.h"

#include "runtime/system/signals.h"
#include "schemas/formats/json.h"
#include "tools/dashboard/access.h"
#include "tools/dashboard/routes.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

/* Each page that is being made has a connection to the database. Slow ones queue apart. */
enum { QUICK_AT_ONCE = 8, SLOW_AT_ONCE = 2, PATIENCE_SECONDS = 20 };

enum status {
    OK = 200,
    NO_CONTENT = 204,
    SEE_OTHER = 303,
    BAD = 400,
    WHO = 401,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    DOWN = 503
};

struct iop_web_site {
    struct iop_site_settings settings;
    char *refresh; /* the header's value, or NULL */
    sem_t quick, slow;
    pthread_mutex_t lock; /* for the trouble */
    struct iop_repeated_error trouble;
    struct iop_http_server *server;
};

static void note_outcome(struct iop_web_site *site, const char *failure) {
    pthread_mutex_lock(&site->lock);
    if (failure)
        iop_repeated_error_log(&site->trouble, "database", failure);
    else
        iop_repeated_error_clear(&site->trouble, "database");
    pthread_mutex_unlock(&site->lock);
}

/* A new connection each time finds a database that was restarted or replaced. */
static enum status consult(struct iop_web_site *site, struct iop_visit *visit,
                           struct iop_error *err) {
    sem_t *turns = visit->route->is_slow ? &site->slow : &site->quick;
    struct iop_database db = { 0 };
    if (sem_timedwait(turns, &(struct timespec){ .tv_sec = time(NULL) + PATIENCE_SECONDS }) != 0) {
        iop_error_set(err, "too many such pages are being made; try again soon");
        return DOWN;
    }
    int rc = iop_stop_requested() ? iop_fail(err, "the server is stopping")
                                  : iop_database_open(&db, &site->settings.database, false, err);
    rc = rc ? rc : visit->route->answer(visit, &db, err);
    iop_database_close(&db);
    sem_post(turns);
    if (!iop_stop_requested())
        note_outcome(site, rc < 0 ? err->text : NULL);
    return rc < 0 ? DOWN : rc == IOP_NO_SUCH_THING ? NOT_FOUND : OK;
}

static enum status decide(struct iop_web_site *site, const struct iop_http_request *request,
                          struct iop_http_response *response, struct iop_visit *visit,
                          struct iop_error *err) {
    const struct iop_site_settings *settings = &site->settings;
    bool exists = iop_route_find(visit, iop_path_within_session(request->path));
    if (settings->token && iop_is_login(request, settings->token))
        return iop_log_in(request, settings->token, response, err) ? DOWN : SEE_OTHER;
    if (settings->token && !iop_is_admitted(request, settings->token)) {
        iop_error_set(err, "open the address that \"iopulse serve\" printed, or give the token as "
                           "the password, with any user name, or in the header "
                           "\"Authorization: Bearer TOKEN\"");
        return WHO;
    }
    if (!settings->token && !iop_is_own_host(request->host, settings->address)) {
        iop_error_set(err, "without a token, this server answers only to the name localhost and to "
                           "loopback addresses");
        return FORBIDDEN;
    }
    if (strcmp(request->path, "/favicon.ico") == 0)
        return NO_CONTENT;
    if (!exists) {
        iop_error_set(err,
                      "there is no such page; there are /, /jobs, /job?id=ID, /survey and /trends, "
                      "and as JSON "
                      "/api/filesystems, /api/jobs, /api/job?id=ID, /api/survey and /api/trends");
        return NOT_FOUND;
    }
    return iop_route_read_parameters(visit, request, err) ? BAD : consult(site, visit, err);
}

static void explain(struct iop_visit *visit, enum status status, const char *why) {
    struct iop_page *page = &visit->page;
    const char *title = status == BAD         ? "That request is not understood"
                        : status == NOT_FOUND ? "Not found"
                        : status == DOWN      ? "The data cannot be read now"
                                              : "Not allowed";
    page->html.size = 0;
    if (visit->as_json) {
        iop_buffer_puts(&page->html, "{\"error\":");
        iop_json_string(&page->html, why);
        iop_buffer_puts(&page->html, "}\n");
        return;
    }
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n<p id=\"error\">%s</p>\n", title, why);
    iop_page_end(page);
}

/* Records have their line ends only between them. */
static void add_as_array(struct iop_buffer *out, struct iop_buffer *lines) {
    iop_buffer_putc(out, '[');
    for (const char *line = iop_buffer_text(lines); *line;) {
        size_t length = strcspn(line, "\n");
        iop_buffer_puts(out, out->size > 1 ? ",\n" : "\n");
        iop_buffer_add(out, line, length);
        line += length + (line[length] != '\0');
    }
    iop_buffer_puts(out, "\n]\n");
    iop_buffer_free(lines);
}

static void get(void *context, const struct iop_http_request *request,
                struct iop_http_response *response) {
    struct iop_web_site *site = context;
    struct iop_visit visit = { .page.links = IOP_SERVED_LINKS,
                               .trend_settings = &site->settings.trends };
    struct iop_error err = { "" };
    enum status status = decide(site, request, response, &visit, &err);
    if (status >= BAD)
        explain(&visit, status, err.text);
    if (status == OK && visit.as_json)
        add_as_array(&response->body, &visit.page.html);
    else
        response->body = visit.page.html;
    response->status = status;
    response->type = visit.as_json ? "application/json" : "text/html; charset=utf-8";
    iop_http_add_header(response, "Content-Security-Policy",
                        "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; "
                        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'");
    iop_http_add_header(response, "Cache-Control", "no-store");
    iop_http_add_header(response, "Referrer-Policy", "no-referrer");
    if (status == WHO)
        iop_http_add_header(response, "WWW-Authenticate",
                            "Basic realm=\"iopulse\", charset=\"UTF-8\"");
    if (site->refresh && !visit.as_json && (status == DOWN || (status == OK && visit.changes)))
        iop_http_add_header(response, "Refresh", "%s", site->refresh);
}

struct iop_web_site *iop_web_site_start(const struct iop_site_settings *settings,
                                        struct iop_error *err) {
    struct iop_web_site *site = iop_alloc(sizeof *site);
    site->settings = *settings;
    if (settings->refresh > 0)
        site->refresh = iop_format("%.0f", ceil((double)settings->refresh / IOP_SECOND));
    sem_init(&site->quick, 0, QUICK_AT_ONCE);
    sem_init(&site->slow, 0, SLOW_AT_ONCE);
    pthread_mutex_init(&site->lock, NULL);
    site->server =
        iop_http_serve(settings->address, (struct iop_http_handler){ get, site, true }, err);
    if (site->server)
        return site;
    iop_web_site_stop(site);
    return NULL;
}

void iop_web_site_stop(struct iop_web_site *site) {
    iop_http_server_stop(site->server);
    sem_destroy(&site->quick);
    sem_destroy(&site->slow);
    pthread_mutex_destroy(&site->lock);
    free(site->refresh);
    free(site);
}
