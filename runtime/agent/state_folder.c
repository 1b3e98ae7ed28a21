#include "runtime/agent/state_folder.h"

#include "runtime/system/checksum.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/var/lib/iopulse"

static const char *absolute(const char *variable) {
    const char *path = getenv(variable);
    return path && *path == '/' ? path : NULL;
}

/* NULL for a user without a home. Sets whether it belongs to this host alone. */
static char *top_folder(bool *is_local) {
    const char *state = absolute("XDG_STATE_HOME"), *service = absolute("STATE_DIRECTORY");
    *is_local = !state && (service || geteuid() == 0);
    if (state)
        return iop_format("%s/iopulse", state);
    if (*is_local)
        return service ? iop_format("%.*s", (int)strcspn(service, ":"), service)
                       : iop_strdup(SYSTEM_FOLDER);
    const char *home = absolute("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    home = user ? user->pw_dir : home;
    return home ? iop_format("%s/.local/state/iopulse", home) : NULL;
}

static const char *own_prefix(const struct iop_config *config) {
    const char *prefix = iop_config_get(config, "kafka", "prefix");
    return prefix && strcmp(prefix, "iopulse") != 0 ? prefix : NULL;
}

static bool is_ordinary(const struct iop_config *config,
                        const struct iop_agent_settings *settings) {
    return !own_prefix(config) && strcmp(settings->node, settings->host) == 0;
}

/* A name that would not do in a path is replaced by its checksum. */
static void add_name(struct iop_buffer *path, const char *before, const char *name) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(name);
    if (length <= 100 && strspn(name, plain) == length)
        iop_buffer_printf(path, "%s%s", before, name);
    else
        iop_buffer_printf(path, "%s+%08" PRIx32, before, iop_checksum(name, length));
}

static void add_node(struct iop_buffer *path, const struct iop_config *config,
                     const struct iop_agent_settings *settings) {
    add_name(path, "/node-", settings->node);
    if (own_prefix(config))
        add_name(path, "@", own_prefix(config));
}

static char *default_folder(const struct iop_config *config,
                            const struct iop_agent_settings *settings,
                            enum iop_destination destination, bool is_feed) {
    static const char *const kinds[] = { "agent", "json", "run" };
    bool is_local = false;
    char *top = top_folder(&is_local);
    if (!top)
        return NULL;
    struct iop_buffer path = { 0 };
    char *resolved = *settings->root ? realpath(settings->root, NULL) : NULL;
    const char *root = resolved ? resolved : settings->root;
    bool has_root = *root && strcmp(root, "/") != 0;
    iop_buffer_puts(&path, top);
    if (!is_local || !is_ordinary(config, settings) || destination != IOP_TO_KAFKA || is_feed ||
        has_root) {
        add_node(&path, config, settings);
        iop_buffer_printf(&path, "/%s%s", is_feed ? "feed-" : "", kinds[destination]);
        if (has_root)
            add_name(&path, "", root);
    }
    free(resolved);
    free(top);
    return iop_buffer_text(&path);
}

/* Even in a folder that was named, a trial that prints must not take what waits for Kafka. */
int iop_state_folders_choose(struct iop_state_folders *folders, const struct iop_config *config,
                             const struct iop_agent_settings *settings,
                             enum iop_destination destination, bool is_feed,
                             struct iop_error *err) {
    static const char *const below[] = { "", "/json", "/run" };
    folders->hooks = settings->state_dir ? iop_strdup(settings->state_dir)
                                         : default_folder(config, settings, destination, is_feed);
    if (!folders->hooks)
        return iop_fail(err, "this user has no home folder to keep state in; give --state-dir");
    folders->spool =
        iop_format("%s%s", folders->hooks, settings->state_dir ? below[destination] : "");
    return 0;
}

/* The higher is the better. */
struct folder_candidate {
    int rank;
    iop_time started;
};

enum { HAS_RUN = 1, IS_PREFERRED = 2, RUNS = 4 };

struct folder_search {
    const struct iop_config *config;
    struct iop_agent_settings *settings;
    bool prefers_feed;
    struct folder_candidate best; /* its folder is in the settings */
};

/* Among those that run, one that publishes comes first, and among the others the latest. */
static void consider(struct folder_search *search, const char *folder) {
    struct stat status;
    struct folder_candidate found = { 0 };
    char *socket = iop_format("%s/notify.sock", folder);
    if (stat(socket, &status) == 0) {
        int cause = iop_hook_socket_ping((struct iop_hook_socket_address){ .folder = folder },
                                         &(struct iop_error){ "" });
        bool is_feed = strncmp(strrchr(folder, '/'), "/feed-", strlen("/feed-")) == 0;
        found.rank = HAS_RUN | (is_feed == search->prefers_feed ? IS_PREFERRED : 0) |
                     (cause == 0 || cause == EAGAIN ? RUNS : 0);
        found.started = status.st_mtim.tv_sec * IOP_SECOND + status.st_mtim.tv_nsec / 1000;
    }
    free(socket);
    if (found.rank < search->best.rank ||
        (found.rank == search->best.rank &&
         (found.rank & RUNS || found.started <= search->best.started)))
        return;
    search->best = found;
    snprintf(search->settings->found, sizeof search->settings->found, "%s", folder);
}

static void search_below(struct folder_search *search, const char *top, bool is_local) {
    static const char *const kinds[] = { "agent", "run", "json" };
    if (is_local && is_ordinary(search->config, search->settings))
        consider(search, top);
    for (size_t kind = 0; kind < IOP_COUNT_OF(kinds); kind++) {
        struct iop_buffer pattern = { 0 };
        glob_t found = { 0 };
        for (const char *next = top; *next; next++)
            iop_buffer_printf(&pattern, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
        add_node(&pattern, search->config, search->settings);
        iop_buffer_printf(&pattern, "/*%s*", kinds[kind]);
        if (glob(iop_buffer_text(&pattern), GLOB_ONLYDIR, NULL, &found) == 0)
            for (size_t i = 0; i < found.gl_pathc; i++)
                consider(search, found.gl_pathv[i]);
        globfree(&found);
        iop_buffer_free(&pattern);
    }
}

struct iop_hook_socket_address iop_agent_find(const struct iop_config *config,
                                              struct iop_agent_settings *settings,
                                              bool prefers_feed) {
    if (settings->state_dir)
        return iop_agent_address(config, settings);
    struct folder_search search = { config, settings, prefers_feed, { 0 } };
    bool is_local = false;
    char *top = top_folder(&is_local);
    char *usual = default_folder(config, settings, IOP_TO_KAFKA, false);
    snprintf(settings->found, sizeof settings->found, "%s", usual ? usual : "");
    if (top)
        search_below(&search, top, is_local);
    free(usual);
    free(top);
    /* An agent of another user has its folder in a home that is not known here. */
    struct iop_hook_socket_address nameless = iop_agent_address(config, settings);
    if (!(search.best.rank & RUNS) &&
        iop_hook_socket_ping(nameless, &(struct iop_error){ "" }) == 0)
        return nameless;
    /* A user who ran none of their own means the service. */
    if (search.best.rank == 0 && !is_local && !absolute("XDG_STATE_HOME") &&
        is_ordinary(config, settings) && access(SYSTEM_FOLDER, F_OK) == 0)
        snprintf(settings->found, sizeof settings->found, SYSTEM_FOLDER);
    settings->state_dir = *settings->found ? settings->found : NULL;
    return iop_agent_address(config, settings);
}
