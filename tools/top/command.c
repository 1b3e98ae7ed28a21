/* `iopulse top` shows who is loading each file system. It chooses a feed (Kafka, the database or
 * this node's counters), and shows each board that comes from it on a full screen, or prints it as
 * text, JSON or CSV. */
#include "tools/cli/command.h"
#include "runtime/base/calendar.h"
#include "runtime/system/signals.h"
#include "schemas/formats/json.h"
#include "tools/top/feed.h"
#include "tools/top/screen.h"
#include "tools/top/terminal.h"
#include "tools/top/text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { TABLE_ROWS = 20 };

struct top_settings {
    unsigned sort, group;
    const char *fs;
    iop_time at, interval;
    uint64_t iterations, limit;
    bool local;
};

static const struct iop_option options[] = {
    { IOP_OPTION(top_settings, sort, CHOICE), .choices = iop_top_sorts, .fallback = "bandwidth",
      .help = "What comes first, and what the shares are of. By latency it lists targets." },
    { IOP_OPTION(top_settings, group, CHOICE), .choices = iop_top_groups, .fallback = "job",
      .help = "What a row stands for." },
    { IOP_OPTION(top_settings, fs, TEXT), .help = "Only this file system." },
    { IOP_OPTION(top_settings, at, TIME),
      .help = "Show a past time, from the database: a date and time, so long ago (2h), or the "
              "last time that it was 03:12." },
    { IOP_OPTION(top_settings, interval, DURATION), .fallback = "2s", .min = 100000,
      .max = IOP_HOUR,
      .help = "The time between updates, and between readings of this node's counters." },
    { IOP_OPTION(top_settings, iterations, COUNT),
      .help = "Print plain output so many times; 0 is without end. By default, once if it is not "
              "for a terminal." },
    { IOP_OPTION(top_settings, limit, COUNT),
      .help = "At most so many named rows for each file system; 0 is all. By default, what fits "
              "the terminal, 20 in a table, and all in JSON or CSV." },
    { IOP_OPTION(top_settings, local, FLAG),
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
    enum iop_format format;
    struct iop_top_choice choice;
    struct iop_row_writer *rows;
    uint64_t boards; /* printed so far */
    uint64_t iterations;
    int failure; /* the errno of a write */
};

/* clang-format off */
static const char *const fields[] = {
    "time", "fs", "side", "start", "end", "stale", "heard", "open_alerts",
    "kind", "id", "cluster", "job", "user", "account", "program",
    "share", "read_bytes", "write_bytes", "read_ops", "write_ops", "metadata",
    "main_operation", "main_operation_share", "estimate",
    "read_latency", "write_latency", "meta_latency", NULL
};
/* clang-format on */

static struct iop_value real(double number) {
    return (struct iop_value){ .kind = isfinite(number) ? IOP_REAL : IOP_NULL, .real = number };
}

static struct iop_value moment(iop_time time) {
    return (struct iop_value){ .kind = time == IOP_NO_TIME ? IOP_NULL : IOP_TIME, .time = time };
}

static uint64_t alerts_on(const struct iop_top_board *board, const char *fs) {
    uint64_t count = 0;
    IOP_EACH (entry, board->alerts)
        count += iop_compare_text(entry->record.alert->fs, fs) == 0 &&
                 iop_top_shows_alert(board, entry->record.alert);
    return count;
}

static void add_load(const struct viewer *self, const struct iop_top_board *board,
                     const struct iop_load *load) {
    static const char *const kinds[] = { "unknown_id", "others", "unattributed", "total" };
    bool is_stale = !iop_top_is_current(board, load);
    uint64_t alerts = alerts_on(board, load->fs);
    struct iop_load nothing = { 0 };
    iop_record_clear(IOP_LOAD, &nothing);
    const struct iop_load *shown = is_stale && board->is_past ? &nothing : load;
    struct iop_top_ranking rows = iop_top_rank(shown, self->choice);
    IOP_EACH (row, rows) {
        double share = 0;
        const char *operation = iop_top_main_operation(row, &share);
        const char *kind = row->kind < IOP_TOP_GROUPS ? iop_top_groups[row->kind]
                                                      : kinds[row->kind - IOP_TOP_GROUPS];
        /* clang-format off */
        iop_row_writer_add(self->rows, "top", (struct iop_value[]){
            moment(board->time), iop_text_value(load->fs), iop_text_value(load->side),
            moment(shown->start), moment(shown->end), { IOP_BOOL, .truth = is_stale },
            real(shown->heard), iop_count_value(alerts),
            iop_text_value(kind), iop_text_value(row->id), iop_text_value(row->who.cluster),
            iop_text_value(row->who.job), iop_text_value(row->who.user),
            iop_text_value(row->who.account), iop_text_value(row->who.program),
            real(row->share), real(row->rate[IOP_READ_BYTES]), real(row->rate[IOP_WRITE_BYTES]),
            real(row->rate[IOP_READ_OPS]), real(row->rate[IOP_WRITE_OPS]),
            real(row->amount[IOP_BY_META]), iop_text_value(operation), real(share),
            { IOP_BOOL, .truth = row->who.estimate },
            real(row->latency[0]), real(row->latency[1]), real(row->latency[2]) });
        /* clang-format on */
    }
    free(rows.item);
}

static void print_rows(const struct viewer *self, const struct iop_top_board *board) {
    struct iop_buffer alerts = { 0 };
    IOP_EACH (entry, board->loads)
        add_load(self, board, entry->record.load);
    IOP_EACH (entry, board->alerts)
        if (self->format == IOP_FORMAT_JSON && iop_top_shows_alert(board, entry->record.alert))
            iop_json_record(&alerts, &entry->record, false);
    fputs(iop_buffer_text(&alerts), stdout);
    iop_buffer_free(&alerts);
    if (*board->trouble.text)
        iop_log("%s", board->trouble.text);
    else if (board->loads.count == 0)
        iop_log("no load is known%s", board->is_past ? " at that time" : "");
}

static void print_text(const struct viewer *self, const struct iop_top_board *board) {
    struct iop_buffer text = { 0 };
    iop_top_text(&text, board, self->choice, 0);
    if (self->boards > 0)
        putchar('\n');
    for (char *rest = iop_buffer_text(&text), *line = NULL; *(line = strsep(&rest, "\n"));)
        puts(line + 1);
    iop_buffer_free(&text);
}

static void show(void *context, const struct iop_top_board *board) {
    struct viewer *self = context;
    if (self->screen) {
        iop_top_screen_show(self->screen, board);
        return;
    }
    (self->format == IOP_FORMAT_TABLE ? print_text : print_rows)(self, board);
    self->boards++;
    if (fflush(stdout) != 0 || ferror(stdout))
        self->failure = errno;
    clearerr(stdout);
    if (self->failure || self->boards == self->iterations)
        iop_request_stop();
}

typedef int (*feeder)(struct iop_top_feed *feed, struct iop_error *err);

/* The command line outranks a site's file, which may name both the brokers and the database. */
static feeder choose_feed(const struct iop_config *config, const struct top_settings *settings) {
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
                        const struct top_settings *settings) {
    struct iop_top_choice choice = { settings->sort, settings->group, settings->limit };
    bool is_table = call->general.format == IOP_FORMAT_TABLE;
    bool is_counted = iop_config_get(call->config, "top", "iterations") != NULL;
    if (is_table && !is_counted && iop_terminal_is_usable())
        self->screen = iop_top_screen_open(choice);
    if (is_table && !iop_config_get(call->config, "top", "limit"))
        choice.limit = TABLE_ROWS;
    self->choice = choice;
    self->format = call->general.format;
    self->rows = iop_row_writer_create(self->format, fields, NULL);
    self->iterations = is_counted && settings->at == IOP_NO_TIME ? settings->iterations : 1;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct top_settings settings = { 0 };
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
    if (settings.sort == IOP_TOP_BY_LATENCY && settings.group != IOP_TOP_TARGET &&
        iop_config_get(call->config, "top", "group"))
        return iop_misuse(err,
                          "only targets have a latency, so --sort latency needs --group target");
    settings.group = settings.sort == IOP_TOP_BY_LATENCY ? IOP_TOP_TARGET : settings.group;
    iop_signals_watch(false);
    open_viewer(&viewer, call, &settings);
    int rc = run_feed(&feed, err);
    iop_top_screen_close(viewer.screen);
    iop_row_writer_destroy(viewer.rows);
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
