#include "runtime/util/disk.h"
#include "runtime/util/scan.h"
#include "runtime/util/signals.h"
#include "tools/iopulse/commands.h"
#include "tools/iopulse/stored.h"
#include "tools/serve/site.h"

#include <errno.h>
#include <poll.h>

enum { SHORTEST_TOKEN = 16, LONGEST_TOKEN = 1024 };
#define TOKEN_VARIABLE "IOPULSE_TOKEN"

struct settings {
    const char *listen, *token_file;
    iop_time refresh;
};

static const struct iop_option options[] = {
    { IOP_OPTION(settings, listen, TEXT), .fallback = "127.0.0.1:9470",
      .check = iop_http_check_address,
      .help = "Where to serve, as HOST:PORT. Any address but loopback needs a token." },
    { IOP_OPTION(settings, token_file, TEXT),
      .help = "A file with the token that visitors must give. By default it is $" TOKEN_VARIABLE
              ", if that is set." },
    { IOP_OPTION(settings, refresh, DURATION), .fallback = "60s", .max = IOP_DAY,
      .help = "How often a page of the latest data loads itself again; 0 is never." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "listen", "serve", "listen", "HOST:PORT" },
    { "token-file", "serve", "token_file", "FILE" },
    { "refresh", "serve", "refresh", NULL },
    { 0 },
};

/* Sets *token, which lies in `text`, if there is one. Returns an exit status. */
static int read_token(const struct settings *settings, struct iop_buffer *text, const char **token,
                      struct iop_error *err) {
    const char *variable = getenv(TOKEN_VARIABLE);
    const char *place = settings->token_file ? settings->token_file : "$" TOKEN_VARIABLE;
    if (!settings->token_file && !variable)
        return iop_http_is_loopback(settings->listen)
                   ? 0
                   : iop_misuse(
                         err,
                         "%s is not loopback, so it needs a token: give --token-file FILE or "
                         "set " TOKEN_VARIABLE ". `openssl rand -hex 16` makes one",
                         settings->listen);
    if (!settings->token_file)
        iop_buffer_puts(text, variable);
    else if (iop_read_file(settings->token_file, text) != 0)
        return iop_misuse(err, "%s: %s", place, strerror(errno));
    while (text->size > 0 && strchr(" \t\r\n", text->data[text->size - 1]))
        text->size--;
    *token = iop_buffer_text(text);
    *token = iop_skip_blanks(*token + (iop_starts_with(*token, "\xef\xbb\xbf") ? 3 : 0));
    size_t length = 0;
    while ((*token)[length] >= ' ' && (*token)[length] <= '~')
        length++;
    if ((*token)[length] || length < SHORTEST_TOKEN || length > LONGEST_TOKEN)
        return iop_misuse(err, "%s: a token is one line of %d to %d ASCII characters", place,
                          SHORTEST_TOKEN, LONGEST_TOKEN);
    return 0;
}

/* A database that is wrong from the start is a mistake, and not an outage. */
static int check_database(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_database db;
    int rc = iop_open_stored(call, &db, &(struct iop_query){ 0 }, err);
    iop_database_close(&db);
    return rc;
}

static int serve(const struct iop_site_settings *settings, struct iop_error *err) {
    iop_signals_watch(false);
    struct iop_web_site *site = iop_web_site_start(settings, err);
    if (!site)
        return -1;
    iop_say("serving http://%s/%s", settings->address,
            settings->token ? ", with the token as the password" : "");
    while (!iop_stop_requested())
        poll(&(struct pollfd){ .fd = iop_signals_fd(), .events = POLLIN }, 1, -1);
    iop_web_site_stop(site);
    return 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct settings settings = { 0 };
    struct iop_buffer token = { 0 };
    iop_config_fill(call->config, "serve", &settings);
    struct iop_site_settings site = { .address = settings.listen, .refresh = settings.refresh };
    iop_config_fill(call->config, "database", &site.database);
    site.trends = iop_trend_settings_of(call->config);
    int rc = read_token(&settings, &token, &site.token, err);
    rc = rc ? rc : check_database(call, err);
    rc = rc ? rc : serve(&site, err);
    iop_buffer_free(&token);
    return rc;
}

const struct iop_command iop_command_serve = {
    .name = "serve",
    .arguments = "",
    .summary =
        "Serves live pages of the file systems, the jobs, the survey and the trends, also as JSON.",
    .example = "iopulse serve --db io.db",
    .flags = flags,
    .options = options,
    .run = run,
};
