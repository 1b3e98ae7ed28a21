/* `iopulse filesystems` adds up the stored daily totals of each file system, and shows them with
 * its last fullness and its forecast. */
#include "runtime/base/calendar.h"
#include "runtime/output/fs_totals.h"
#include "tools/cli/command.h"
#include "tools/cli/sinks.h"
#include "tools/month/commands.h"
#include "tools/query/query_flags.h"

#include <inttypes.h>

struct filesystems_settings {
    bool daily, forecast;
};

static const struct iop_option options[] = {
    { IOP_OPTION(filesystems_settings, daily, FLAG),
      .help = "One row for each UTC day, rather than their sum." },
    { IOP_OPTION(filesystems_settings, forecast, FLAG),
      .help = "Only the forecasts of when space and inodes run out, also as JSON or CSV." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "fs", "query", "fs", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "daily", "filesystems", "daily", NULL },
    { "forecast", "filesystems", "forecast", NULL },
    { 0 },
};

/* A sum shows only its first and last time. Counters bridge a gap, but a log of amounts does not.
 */
static void add_day(void *context, const struct iop_record *record) {
    struct iop_sums *sums = context;
    const struct iop_totals *day = record->totals;
    IOP_EACH (sum, *sums)
        if (strcmp(sum->fs, day->fs) == 0 && strcmp(sum->side, day->side) == 0 &&
            day->since > sum->last + IOP_GAP_IN_TOTALS)
            iop_log("%s (%s) has no data from %s to %s, so its sum lacks that time", day->fs,
                    day->side, iop_time_label(sum->last).text,
                    iop_zoned_time_label(day->since).text);
    iop_sums_take(sums, record);
}

static int list(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct filesystems_settings settings = { 0 };
    struct iop_sums sums = { 0 };
    const struct iop_output adder = { add_day, &sums };
    struct iop_database db;
    struct iop_query query;
    uint64_t days = 0, fullness = 0;
    int64_t overlaps = 0;
    iop_config_fill(call->config, "filesystems", &settings);
    int rc = iop_open_stored(call, &db, &query, err);
    query.limit = 0;
    rc =
        rc ? rc
           : iop_database_query(&db, IOP_TOTALS, &query, settings.daily ? out : &adder, &days, err);
    rc = rc ? rc : iop_database_count_overlaps(&db, &overlaps, err);
    iop_sums_finish(&sums, out);
    rc = rc ? rc : iop_database_query(&db, IOP_FULLNESS, &query, out, &fullness, err);
    if (rc == 0 && days + fullness == 0)
        iop_log("no stored totals match");
    if (overlaps > 0)
        iop_log("left out: %" PRId64 " of the daily totals, whose time a fuller replay or the live "
                "data also covers; to count them, replay all files of those days together",
                overlaps);
    iop_database_close(&db);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct filesystems_settings settings = { 0 };
    iop_config_fill(call->config, "filesystems", &settings);
    if (settings.forecast)
        return iop_print_forecasts(call, false, err);
    int rc = iop_print_records(call, IOP_BIT(IOP_TOTALS) | IOP_BIT(IOP_FULLNESS), list, err);
    return rc || call->general.format != IOP_FORMAT_TABLE ? rc
                                                          : iop_print_forecasts(call, true, err);
}

const struct iop_command iop_command_filesystems = {
    .name = "filesystems",
    .arguments = "",
    .summary = "Shows how much each file system has read and written, in whole UTC days, how "
               "full it is, and when it will be full.",
    .example = "iopulse filesystems --db io.db --since 30d",
    .flags = flags,
    .options = options,
    .run = run,
};
