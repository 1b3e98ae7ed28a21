#include "tools/dashboard/server.h"

#include "runtime/base/scan.h"
#include "runtime/database/load_query.h"
#include "runtime/http/server.h"
#include "runtime/http/token.h"
#include "runtime/system/signals.h"
#include "schemas/formats/json.h"
#include "tools/cli/command.h"
#include "tools/dashboard/routes.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <pthread.h>
#include <semaphore.h>
#include <strings.h>
#include <time.h>

/* Who may see the pages. Programs send the token in a header. A browser opens "/?token=TOKEN" once,
 * and gets it as a cookie, so that it is in no link that might be passed on.
 *
 * A browser sends a cookie to every port of a host, where other users can listen, but only for
 * paths under the cookie's own. So each login moves the browser to a random folder, its session,
 * that they do not know. Nothing is kept of it here, so a session outlasts a restart. */
#define SESSION "/s-"

/* Fit for both an address and a cookie. */
static char *percent_encoded(const char *text) {
    struct iop_buffer encoded = { 0 };
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            iop_buffer_putc(&encoded, *text);
        else
            iop_buffer_printf(&encoded, "%%%02X", (unsigned char)*text);
    return iop_buffer_text(&encoded);
}

/* The path without its session, if it begins with one. */
static const char *path_within_session(const char *path) {
    if (!iop_starts_with(path, SESSION))
        return path;
    const char *name = path + strlen(SESSION), *end = name + strspn(name, "0123456789abcdef");
    return end - name == IOP_MADE_TOKEN_LENGTH && *end == '/' ? end : path;
}

/* A proxy that has lost its user's name must not pass for staff. So a token that a proxy has too
 * proves less, unless it comes as the cookie, which only a login with the token sets. */
static enum iop_token_proof proof_of(const struct iop_http_request *request,
                                     const struct iop_site_settings *settings) {
    const struct iop_identity_settings *identity = &settings->identity;
    if (!settings->token)
        return IOP_STAFF_PROOF;
    if (identity->proxy_token && iop_has_token(request->authorization, identity->proxy_token))
        return IOP_PROXY_PROOF;
    char *encoded = percent_encoded(settings->token);
    bool has_cookie = request->cookie && iop_is_same_secret(request->cookie, encoded);
    free(encoded);
    if (has_cookie)
        return IOP_STAFF_PROOF;
    if (!iop_has_token(request->authorization, settings->token))
        return IOP_NO_PROOF;
    return identity->user_header && !identity->proxy_token ? IOP_PROXY_PROOF : IOP_STAFF_PROOF;
}

/* Whether it is for "/?token=TOKEN", with the right token. */
static bool is_login(const struct iop_http_request *request, const char *token) {
    const struct iop_http_parameter *first = request->parameters.item;
    return strcmp(path_within_session(request->path), "/") == 0 && request->parameters.count == 1 &&
           strcmp(first->name, "token") == 0 && iop_is_same_secret(first->value, token);
}

/* It takes two steps, because a cookie without a Path gets the folder of the address that set it.
 * That is right under any path that a proxy adds, which cannot be known here. */
/* Adds the headers of the redirection that answers a login. */
static int log_in(const struct iop_http_request *request, const char *token,
                  struct iop_http_response *response, struct iop_error *err) {
    bool has_session = path_within_session(request->path) != request->path;
    char *session = has_session ? NULL : iop_token_make(err);
    if (!has_session && !session)
        return -1;
    char *encoded = percent_encoded(token);
    if (has_session) {
        iop_http_add_header(response, "Set-Cookie", IOP_HTTP_COOKIE "=%s; HttpOnly; SameSite=Lax",
                            encoded);
        iop_http_add_header(response, "Location", "./");
    } else {
        iop_http_add_header(response, "Location", "." SESSION "%s/?token=%s", session, encoded);
    }
    free(encoded);
    free(session);
    return 0;
}

static char *without_port(const char *host) {
    size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");
    return iop_format("%.*s", (int)length, host);
}

/* Whether a Host header names loopback, or the host of the address that is listened on. Any other
 * name could be a stranger's site that resolves to this machine. The port is free, for tunnels. */
static bool is_own_host(const char *host, const char *address) {
    if (!host) /* no browser leaves it out */
        return true;
    char *name = without_port(host), *own = without_port(address);
    struct in_addr number;
    bool is_own =
        strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
        strcasecmp(name, own) == 0 ||
        (inet_pton(AF_INET, name, &number) == 1 && ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
    free(name);
    free(own);
    return is_own;
}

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

/* Why the server fails is for its log and its staff. The text may have paths and parts of rows. */
static void hide_cause(struct iop_error *err) {
    iop_error_set(err, "the server cannot read its data now; its log says why");
}

static enum status admit(struct iop_web_site *site, const struct iop_http_request *request,
                         struct iop_visit *visit, struct iop_error *err) {
    static const enum status statuses[] = { [IOP_ADMITTED] = OK,
                                            [IOP_UNKNOWN_VISITOR] = WHO,
                                            [IOP_REFUSED_VISITOR] = FORBIDDEN,
                                            [IOP_CANNOT_TELL] = DOWN };
    enum status status =
        statuses[iop_identify(&site->settings.identity, request, proof_of(request, &site->settings),
                              &visit->viewer, &visit->is_staff, err)];
    if (status == DOWN) {
        note_outcome(site, err->text);
        hide_cause(err);
    }
    visit->page.viewer = status == OK && !visit->is_staff ? visit->viewer.login : NULL;
    visit->page.viewer_leads = visit->viewer.accounts.count > 0;
    return status;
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
    db.viewer = visit->is_staff ? NULL : &visit->viewer;
    rc = rc || visit->is_staff ? rc : iop_viewer_read_members(&visit->viewer, &db, err);
    rc = rc ? rc : iop_find_stale_since(&db, &visit->page.stale_since, err);
    rc = rc ? rc : visit->route->answer(visit, &db, err);
    iop_database_close(&db);
    sem_post(turns);
    if (!iop_stop_requested())
        note_outcome(site, rc < 0 ? err->text : NULL);
    if (rc < 0 && !visit->is_staff)
        hide_cause(err);
    return rc < 0 ? DOWN : rc == IOP_NO_SUCH_THING ? NOT_FOUND : rc == IOP_EXIT_USAGE ? BAD : OK;
}

static enum status decide(struct iop_web_site *site, const struct iop_http_request *request,
                          struct iop_http_response *response, struct iop_visit *visit,
                          struct iop_error *err) {
    const struct iop_site_settings *settings = &site->settings;
    bool exists = iop_route_find(visit, path_within_session(request->path));
    if (settings->token && is_login(request, settings->token))
        return log_in(request, settings->token, response, err) ? DOWN : SEE_OTHER;
    if (!settings->token && !is_own_host(request->host, settings->address)) {
        iop_error_set(err, "without a token, this server answers only to the name localhost and to "
                           "loopback addresses");
        return FORBIDDEN;
    }
    enum status status = admit(site, request, visit, err);
    if (status != OK)
        return status;
    if (strcmp(request->path, "/favicon.ico") == 0)
        return NO_CONTENT;
    if (!exists) {
        iop_route_refuse_path(err);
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
    if (visit->route && (status == BAD || status == NOT_FOUND))
        iop_html_refused_form(page, visit->route->form);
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
    struct iop_visit visit = { .page = { .links = IOP_SERVED_LINKS, .request = request },
                               .trend_settings = &site->settings.trends,
                               .dashboard_url = site->settings.dashboard_url };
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
    if (visit.page.stale_since)
        iop_http_add_header(response, "Iopulse-Stale-Since", "%.0f",
                            iop_seconds(visit.page.stale_since));
    if (status == WHO)
        iop_http_add_header(response, "WWW-Authenticate",
                            "Basic realm=\"iopulse\", charset=\"UTF-8\"");
    if (site->refresh && !visit.as_json && (status == DOWN || (status == OK && visit.changes)))
        iop_http_add_header(response, "Refresh", "%s", site->refresh);
    iop_viewer_free(&visit.viewer);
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
