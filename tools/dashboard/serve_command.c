/* `iopulse serve` checks its settings, starts the web server on the database, and runs until it is
 * told to stop. */
#include "runtime/http/token.h"
#include "runtime/system/logins.h"
#include "runtime/system/signals.h"
#include "tools/cli/command.h"
#include "tools/dashboard/server.h"
#include "tools/query/query_flags.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN_VARIABLE "IOPULSE_TOKEN"
#define GIVE_A_TOKEN \
    "give --token-file FILE or set " TOKEN_VARIABLE ". `openssl rand -hex 16` makes one"

struct serve_settings {
    const char *listen, *token_file, *proxy_token_file;
    bool no_token;
    iop_time refresh;
    struct iop_identity_settings identity;
};

#define IDENTITY(member, kind)               \
    .name = #member, .type = IOP_OPT_##kind, \
    .offset = offsetof(struct serve_settings, identity.member)

static const struct iop_option options[] = {
    { IOP_OPTION(serve_settings, listen, TEXT), .fallback = "127.0.0.1:9470",
      .check = iop_http_check_address,
      .help = "Where to serve, as HOST:PORT. Any address but loopback needs a token of your own." },
    { IOP_OPTION(serve_settings, token_file, TEXT),
      .help = "A file with the token that visitors must give. By default it is $" TOKEN_VARIABLE
              ", and without that a new one." },
    { IOP_OPTION(serve_settings, no_token, FLAG),
      .help = "Make no token, so that every user of this host can see all jobs." },
    { IDENTITY(user_header, TEXT), .check = iop_check_header_name,
      .help = "The header in which a reverse proxy gives the visitor's login. It counts only in "
              "requests that have a token. Users then see only their own jobs." },
    { IOP_OPTION(serve_settings, proxy_token_file, TEXT),
      .help = "A file with a token for that proxy alone. The usual token then needs no login, and "
              "still shows everything." },
    { IDENTITY(staff, TEXT),
      .help = "The logins and @groups that see all jobs, with commas between." },
    { IDENTITY(leaders, TEXT),
      .help = "A file of lines ACCOUNT|LOGIN,LOGIN, which says who sees all jobs of an account." },
    { IDENTITY(munge_socket, TEXT), .help = "The socket of munged, if it is not the usual one." },
    { IDENTITY(no_munge, FLAG), .help = "Refuse the MUNGE credentials that --server sends." },
    { IOP_OPTION(serve_settings, refresh, DURATION), .fallback = "60s", .max = IOP_DAY,
      .help = "How often a page of the latest data loads itself again; 0 is never." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "listen", "serve", "listen", "HOST:PORT" },
    { "token-file", "serve", "token_file", "FILE" },
    { "no-token", "serve", "no_token", NULL },
    { "user-header", "serve", "user_header", "NAME" },
    { "proxy-token-file", "serve", "proxy_token_file", "FILE" },
    { "staff", "serve", "staff", "LIST" },
    { "leaders", "serve", "leaders", "FILE" },
    { "logins", "database", "logins", "FILE" },
    { "munge-socket", "serve", "munge_socket", "PATH" },
    { "no-munge", "serve", "no_munge", NULL },
    { "refresh", "serve", "refresh", NULL },
    { 0 },
};

/* The token, and how its owner gets to know it. */
struct login {
    char *token;       /* NULL if none is asked for */
    char *proxy_token; /* may be NULL */
    char *kept_in;
    bool is_printed;
};

/* A service's messages go to the journal, which more users can read than its database. */
static int keep_token(struct login *login, const char *folders, struct iop_error *err) {
    login->kept_in = iop_format("%.*s/token", (int)strcspn(folders, ":"), folders);
    struct stat status;
    if (stat(login->kept_in, &status) == 0 && status.st_size > 0)
        return (login->token = iop_token_read(login->kept_in, err)) ? 0 : IOP_EXIT_USAGE;
    login->token = iop_token_make(err);
    if (!login->token)
        return -1;
    int fd = open(login->kept_in, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
    int rc = fd >= 0 && dprintf(fd, "%s\n", login->token) > 0 && fsync(fd) == 0
                 ? 0
                 : iop_fail(err, "%s: %s", login->kept_in, strerror(errno));
    if (fd >= 0)
        close(fd);
    return rc;
}

/* Makes sure that other users cannot read standard error, or returns false. */
static bool make_messages_private(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0)
        return false;
    if (S_ISREG(status.st_mode) && status.st_mode & (S_IRGRP | S_IROTH))
        return fchmod(STDERR_FILENO, status.st_mode & S_IRWXU) == 0;
    /* A desktop's terminals inherit the variable, though they have a standard error of their own.
     */
    const char *journal = getenv("JOURNAL_STREAM");
    char own[48];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return !journal || strcmp(journal, own) != 0;
}

/* Returns an exit status. */
static int choose_login(const struct serve_settings *settings, struct login *login,
                        struct iop_error *err) {
    const char *variable = getenv(TOKEN_VARIABLE), *state = getenv("STATE_DIRECTORY");
    if (settings->token_file || variable) {
        login->token = settings->token_file ? iop_token_read(settings->token_file, err)
                                            : iop_token_parse(variable, "$" TOKEN_VARIABLE, err);
        return login->token ? 0 : IOP_EXIT_USAGE;
    }
    if (!iop_http_is_loopback(settings->listen))
        return iop_misuse(err, "%s is not loopback, so it needs a token: " GIVE_A_TOKEN,
                          settings->listen);
    if (settings->no_token)
        return 0;
    if (state && *state)
        return keep_token(login, state, err);
    if (!make_messages_private())
        return iop_misuse(err, "others can read standard error, so a token cannot be printed "
                               "there: " GIVE_A_TOKEN);
    login->is_printed = true;
    return (login->token = iop_token_make(err)) ? 0 : -1;
}

/* Returns an exit status. */
static int check_identities(const struct serve_settings *settings, struct login *login,
                            struct iop_error *err) {
    if (settings->identity.user_header && !login->token)
        return iop_misuse(err, "--user-header needs a token, or anybody could send any login");
    if (settings->proxy_token_file && !settings->identity.user_header)
        return iop_misuse(err, "--proxy-token-file needs --user-header");
    if (settings->proxy_token_file)
        login->proxy_token = iop_token_read(settings->proxy_token_file, err);
    if (settings->proxy_token_file && !login->proxy_token)
        return IOP_EXIT_USAGE;
    if (login->proxy_token && strcmp(login->proxy_token, login->token) == 0)
        return iop_misuse(err, "%s: the proxy's token must differ from the usual one",
                          settings->proxy_token_file);
    return iop_identity_check(&settings->identity, err) ? IOP_EXIT_USAGE : 0;
}

static void announce(const char *address, const struct login *login) {
    if (login->is_printed)
        iop_log("serving http://%s/?token=%s", address, login->token);
    else if (login->kept_in)
        iop_log("serving http://%s/, with the token in %s as the password", address,
                login->kept_in);
    else
        iop_log("serving http://%s/%s", address,
                login->token ? ", with the token as the password" : ", to all users of this host");
}

/* A database that is wrong from the start is a mistake, and not an outage. */
static int check_database(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_database db;
    int rc = iop_open_stored(call, &db, &(struct iop_query){ 0 }, err);
    iop_database_close(&db);
    return rc;
}

static int serve(const struct iop_site_settings *settings, const struct login *login,
                 struct iop_error *err) {
    iop_signals_watch(false);
    struct iop_web_site *site = iop_web_site_start(settings, err);
    if (!site)
        return -1;
    announce(settings->address, login);
    while (!iop_stop_requested())
        poll(&(struct pollfd){ .fd = iop_signals_fd(), .events = POLLIN }, 1, -1);
    iop_web_site_stop(site);
    return 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct serve_settings settings = { 0 };
    struct login login = { 0 };
    iop_config_fill(call->config, "serve", &settings);
    struct iop_site_settings site = { .address = settings.listen, .refresh = settings.refresh };
    iop_config_fill(call->config, "database", &site.database);
    site.trends = iop_trend_settings_of(call->config);
    int rc = choose_login(&settings, &login, err);
    rc = rc ? rc : check_identities(&settings, &login, err);
    site.token = login.token;
    site.dashboard_url = call->general.dashboard_url;
    site.database.logins = site.database.logins ? site.database.logins : IOP_SYSTEM_LOGINS;
    site.identity = settings.identity;
    site.identity.logins = site.database.logins;
    site.identity.proxy_token = login.proxy_token;
    rc = rc ? rc : check_database(call, err);
    rc = rc ? rc : serve(&site, &login, err);
    free(login.token);
    free(login.proxy_token);
    free(login.kept_in);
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
