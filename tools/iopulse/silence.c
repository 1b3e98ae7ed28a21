/* `iopulse silence` adds, lists and removes silences. It only changes the store that the running
 * services read: the notifications topic, or without brokers the state folder of `iopulse run`. */
#include "runtime/agent/state_folder.h"
#include "runtime/alerts/exemptions.h"
#include "runtime/base/calendar.h"
#include "runtime/consume/notify_topic.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/kafka/client.h"
#include "runtime/notify/folder.h"
#include "runtime/notify/silences.h"
#include "runtime/system/disk.h"
#include "tools/cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#define LONGEST_SILENCE (366 * IOP_DAY)
enum { LONGEST_TEXT = 4000 };

struct silence_settings {
    const char *job, *user, *node, *fs, *rule, *reason, *until;
    iop_time duration;
};

/* An empty variable in a script must not turn into a silence for everything. */
static int check_text(const char *text, struct iop_error *err) {
    if (!text[strspn(text, ", ")])
        return iop_fail(err, "it is empty");
    if (strlen(text) > LONGEST_TEXT)
        return iop_fail(err, "it is longer than %d bytes", LONGEST_TEXT);
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return iop_fail(err, "expected one line without control characters");
    return 0;
}

static int check_nodes(const char *list, struct iop_error *err) {
    return check_text(list, err) ? -1 : iop_hostlist_to_set(list, NULL, err);
}

static const struct iop_option options[] = {
    { IOP_OPTION(silence_settings, job, TEXT), .check = check_text,
      .help = "Job ids as alerts show them, with commas between. * stands for anything." },
    { IOP_OPTION(silence_settings, user, TEXT), .check = check_text,
      .help = "Users' logins, in the same form as --job." },
    { IOP_OPTION(silence_settings, node, TEXT), .check = check_nodes,
      .help = "Nodes and targets, in the same form as --job or as a host list." },
    { IOP_OPTION(silence_settings, fs, TEXT), .check = check_text,
      .help = "File systems, in the same form as --job." },
    { IOP_OPTION(silence_settings, rule, TEXT), .check = check_text,
      .help = "Rules, in the same form as --job." },
    { IOP_OPTION(silence_settings, duration, DURATION), .min = IOP_SECOND, .max = LONGEST_SILENCE,
      .help = "How long the silence lasts." },
    { IOP_OPTION(silence_settings, until, TEXT),
      .help = "When the silence ends, such as 2027-03-05T18:00. Give this or --for." },
    { IOP_OPTION(silence_settings, reason, TEXT), .check = check_text,
      .help = "The reason, which \"iopulse silence list\" shows." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "job", "silence", "job", "ID" },
    { "user", "silence", "user", "NAME" },
    { "node", "silence", "node", "NAME" },
    { "fs", "silence", "fs", "NAME" },
    { "rule", "silence", "rule", "NAME" },
    { "for", "silence", "duration", NULL },
    { "until", "silence", "until", "DATE" },
    { "reason", "silence", "reason", NULL },
    { "state-dir", "agent", "state_dir", "DIR" },
    { 0 },
};

/* A silence in a folder that no service reads would fail unnoticed, so the folder must be there. */
static int open_folder(const struct iop_config *config, struct iop_notify_store **store,
                       struct iop_error *err) {
    struct iop_agent_settings settings;
    int rc = iop_agent_settings_read(config, &settings, err);
    for (int is_feed = 1; rc == 0 && !*store; is_feed--) {
        struct iop_state_folders folders = { 0 };
        rc = iop_state_folders_choose(&folders, config, &settings, IOP_TO_PROCESSORS, is_feed, err);
        if (rc == 0 && access(folders.spool, F_OK) == 0)
            *store = iop_notify_folder_open(folders.spool);
        else if (rc == 0 && errno != ENOENT)
            rc = iop_fail(err, "%s: %s", folders.spool, strerror(errno));
        else if (rc == 0 && !is_feed)
            rc = iop_misuse(err,
                            "\"iopulse run\" has no state in %s; give the --brokers, the "
                            "--state-dir or the settings that it runs with",
                            folders.spool);
        free(folders.hooks);
        free(folders.spool);
    }
    return rc;
}

static int open_store(const struct iop_config *config, struct iop_notify_store **store,
                      struct iop_error *err) {
    int rc = 0;
    if (!iop_config_get(config, "kafka", "brokers"))
        rc = open_folder(config, store, err);
    else if (iop_kafka_check_config(config, err) != 0)
        rc = IOP_EXIT_USAGE;
    else
        *store = iop_notify_topic_open(config);
    return rc ? rc : iop_notify_store_refresh(*store, err);
}

static void print(const struct iop_invocation *call, const struct iop_silences *silences) {
    static const char *const titles[] = { "ID",    "JOB",   "USER", "NODE",   "FS", "RULE",
                                          "START", "UNTIL", "BY",   "REASON", NULL };
    struct iop_row_writer *rows = iop_row_writer_create(call->general.format, titles, NULL);
    bool is_table = call->general.format == IOP_FORMAT_TABLE;
    IOP_EACH (one, *silences) {
        struct iop_label start = iop_time_label(one->start), until = iop_time_label(one->until);
        iop_row_writer_add(
            rows, "silence",
            (struct iop_value[]){ iop_text_value(one->id), iop_text_value(one->job),
                                  iop_text_value(one->user), iop_text_value(one->node),
                                  iop_text_value(one->fs), iop_text_value(one->rule),
                                  is_table ? iop_text_value(start.text)
                                           : (struct iop_value){ IOP_TIME, .time = one->start },
                                  is_table ? iop_text_value(until.text)
                                           : (struct iop_value){ IOP_TIME, .time = one->until },
                                  iop_text_value(one->by), iop_text_value(one->reason) });
    }
    iop_row_writer_destroy(rows);
}

static int find_end(const struct silence_settings *settings, iop_time now, iop_time *until,
                    struct iop_error *err) {
    struct iop_moment moment;
    if (!settings->duration == !settings->until)
        return iop_fail(err, "say how long, either with --for 2h or with --until DATE");
    *until = now + settings->duration;
    if (!settings->until)
        return 0;
    if (iop_parse_moment(settings->until, &moment, err) != 0)
        return iop_fail_at(err, "--until");
    *until = moment.later;
    if (*until <= now || *until > now + LONGEST_SILENCE)
        return iop_fail(err, "--until: expected a time in the next 366 days, got %s",
                        iop_zoned_time_label(*until).text);
    return 0;
}

static const char *login_name(void) {
    const char *before_sudo = getenv("SUDO_USER");
    if (before_sudo && check_text(before_sudo, &(struct iop_error){ "" }) == 0)
        return before_sudo;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_name : NULL;
}

static int add(const struct iop_invocation *call, const struct silence_settings *settings,
               struct iop_notify_store **store, struct iop_error *err) {
    char id[16];
    snprintf(id, sizeof id, "%08" PRIx32, (uint32_t)iop_random_id());
    struct iop_silence silence = { settings->job,
                                   settings->user,
                                   settings->node,
                                   settings->fs,
                                   settings->rule,
                                   login_name(),
                                   settings->reason,
                                   id,
                                   .start = iop_wall_clock() };
    if (!silence.job && !silence.user && !silence.node && !silence.fs && !silence.rule)
        return iop_misuse(err, "say which alerts, with --job, --user, --node, --fs or --rule");
    if (!silence.reason)
        return iop_misuse(err, "say why, with --reason");
    if (find_end(settings, silence.start, &silence.until, err) != 0)
        return IOP_EXIT_USAGE;
    if (silence.rule && iop_check_rule_patterns(call->config, call->program->plugins.processors,
                                                silence.rule, err) != 0)
        return iop_error_prefix(err, "--rule"), IOP_EXIT_USAGE;
    int rc = open_store(call->config, store, err);
    rc = rc ? rc : iop_silence_add(*store, &silence, err);
    if (rc == 0)
        print(call, &(struct iop_silences){ &silence, 1, 1 });
    return rc;
}

static void list(const struct iop_invocation *call, const struct iop_notify_store *store) {
    struct iop_silences silences = iop_silences_read(store);
    if (silences.count > 0)
        print(call, &silences);
    else
        iop_log("no silence is in force");
    iop_silences_free(&silences);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    const char *verb = call->arguments[0];
    bool adds = strcmp(verb, "add") == 0, removes = strcmp(verb, "remove") == 0;
    struct silence_settings settings = { 0 };
    struct iop_notify_store *store = NULL;
    if ((!adds && !removes && strcmp(verb, "list") != 0) || call->count != 1U + removes)
        return iop_misuse(err, "expected \"add\", \"list\" or \"remove ID\"; see --help");
    const struct iop_setting *extra = iop_config_next(call->config, "silence", &(size_t){ 0 });
    if (!adds && extra)
        return iop_misuse(err, "%s is only for \"silence add\"", extra->origin);
    iop_config_fill(call->config, "silence", &settings);
    int rc = adds ? add(call, &settings, &store, err) : open_store(call->config, &store, err);
    if (rc == 0 && removes)
        rc = iop_silence_remove(store, call->arguments[1], err);
    else if (rc == 0 && !adds)
        list(call, store);
    iop_notify_store_destroy(store);
    return rc;
}

const struct iop_command iop_command_silence = {
    .name = "silence",
    .arguments = "add|list|remove ID",
    .summary = "Holds back the notifications of some alerts for a time, with no restart.",
    .example = "iopulse silence add --brokers kafka1:9092 --job 4242 --for 2h --reason benchmark",
    .least = 1,
    .most = 2,
    .flags = flags,
    .options = options,
    .run = run,
};
