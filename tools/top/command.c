#include "tools/cli/command.h"
#include "runtime/base/calendar.h"
#include "runtime/system/signals.h"
#include "tools/top/feed.h"
#include "tools/top/print.h"
#include "tools/top/screen.h"
#include "tools/top/terminal.h"

#include <errno.h>
#include <stdio.h>

enum { TABLE_ROWS = 20 };

struct settings {
    unsigned sort, group;
    const char *fs;
    iop_time at, interval;
    uint64_t iterations, limit;
    bool local;
};

static const struct iop_option options[] = {
    { IOP_OPTION(settings, sort, CHOICE), .choices = iop_top_sorts, .fallback = "bandwidth",
      .help = "What comes first, and what the shares are of." },
    { IOP_OPTION(settings, group, CHOICE), .choices = iop_top_groups, .fallback = "job",
      .help = "What a row stands for." },
    { IOP_OPTION(settings, fs, TEXT), .help = "Only this file system." },
    { IOP_OPTION(settings, at, TIME),
      .help = "Show a past time, from the database: a date and time, so long ago (2h), or the "
              "last time that it was 03:12." },
    { IOP_OPTION(settings, interval, DURATION), .fallback = "2s", .min = 100000, .max = IOP_HOUR,
      .help = "The time between updates, and between readings of this node's counters." },
    { IOP_OPTION(settings, iterations, COUNT),
      .help = "Print plain output so many times; 0 is without end. By default, once if it is not "
              "for a terminal." },
    { IOP_OPTION(settings, limit, COUNT),
      .help = "At most so many named rows for each file system; 0 is all. By default, what fits "
              "the terminal, 20 in a table, and all in JSON or CSV." },
    { IOP_OPTION(settings, local, FLAG),
      .help = "Read this node's counters, even if brokers or a database are set." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "sort", "top", "sort", NULL },
    { "group", "top", "group", NULL },
    { "fs", "top", "fs", "NAME" },
    { "at", "top", "at", NULL },
    { "interval", "top", "interval", NULL },
    { "iterations", "top", "iterations", NULL },
    { "limit", "top", "limit", NULL },
    { "local", "top", "local", NULL },
    { "source", "agent", "source", "NAME" },
    { "root", "agent", "root", "DIR" },
    { 0 },
};

struct viewer {
    struct iop_top_screen *screen; /* NULL for plain output */
    struct iop_top_printer printer;
    uint64_t iterations;
    int failure; /* the errno of a write */
};

static void show(void *context, const struct iop_top_board *board) {
    struct viewer *self = context;
    if (self->screen) {
        iop_top_screen_show(self->screen, board);
        return;
    }
    iop_top_print(&self->printer, board);
    if (fflush(stdout) != 0 || ferror(stdout))
        self->failure = errno;
    clearerr(stdout);
    if (self->failure || self->printer.boards == self->iterations)
        iop_request_stop();
}

typedef int (*feeder)(struct iop_top_feed *feed, struct iop_error *err);

/* The command line outranks a site's file, which may name both the brokers and the database. */
static feeder choose_feed(const struct iop_config *config, const struct settings *settings) {
    bool names_db = iop_config_is_on_command_line(config, "database", "path");
    bool names_brokers = iop_config_is_on_command_line(config, "kafka", "brokers");
    bool names_counters = iop_config_is_on_command_line(config, "agent", "root") ||
                          iop_config_is_on_command_line(config, "agent", "source");
    if (settings->local || (names_counters && !names_db && !names_brokers))
        return iop_top_from_counters;
    if (iop_config_get(config, "kafka", "brokers") && settings->at == IOP_NO_TIME &&
        (names_brokers || !names_db))
        return iop_top_from_kafka;
    return iop_config_get(config, "database", "path") ? iop_top_from_database
                                                      : iop_top_from_counters;
}

static void open_viewer(struct viewer *self, const struct iop_invocation *call,
                        const struct settings *settings) {
    struct iop_top_choice choice = { settings->sort, settings->group, settings->limit };
    bool is_table = call->general.format == IOP_FORMAT_TABLE;
    bool is_counted = iop_config_get(call->config, "top", "iterations") != NULL;
    if (is_table && !is_counted && iop_terminal_is_usable())
        self->screen = iop_top_screen_open(choice);
    if (is_table && !iop_config_get(call->config, "top", "limit"))
        choice.limit = TABLE_ROWS;
    self->printer = (struct iop_top_printer){ choice, .rows.format = call->general.format };
    self->iterations = is_counted && settings->at == IOP_NO_TIME ? settings->iterations : 1;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct settings settings = { 0 };
    struct viewer viewer = { 0 };
    iop_config_fill(call->config, "top", &settings);
    feeder run_feed = choose_feed(call->config, &settings);
    struct iop_top_feed feed = {
        call, .board = { settings.fs, .time = settings.at, .is_past = settings.at != IOP_NO_TIME },
        settings.interval, show, &viewer
    };
    if (feed.board.is_past && run_feed != iop_top_from_database)
        return iop_misuse(err, "--at reads the database, so it needs --db");
    if (settings.at > iop_wall_clock())
        return iop_misuse(err, "--at: %s has not come yet", iop_zoned_time_label(settings.at).text);
    iop_signals_watch(false);
    open_viewer(&viewer, call, &settings);
    int rc = run_feed(&feed, err);
    iop_top_screen_close(viewer.screen);
    iop_top_board_clear(&feed.board);
    if (rc == 0 && viewer.failure && viewer.failure != EPIPE)
        return iop_fail(err, "standard output: %s", strerror(viewer.failure));
    return rc;
}

const struct iop_command iop_command_top = {
    .name = "top",
    .arguments = "",
    .summary = "Shows who is loading each file system: from Kafka, the database, or this node's "
               "counters.",
    .example = "iopulse top --db io.db --fs scratch --at 03:12 --sort metadata",
    .flags = flags,
    .options = options,
    .run = run,
};
