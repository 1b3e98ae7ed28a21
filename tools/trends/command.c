/* `iopulse trends` says what got slower, since when and why. It studies the probes in files or in
 * the database, and prints the results. */
#include "tools/replay/command.h"
#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"
#include "tools/cli/shared_flags.h"
#include "tools/cli/sinks.h"
#include "tools/query/query_flags.h"
#include "tools/trends/results.h"

#include <inttypes.h>
#include <stdio.h>

static const struct iop_flag flags[] = {
    { "short", "trends", "short", NULL },
    { "long", "trends", "long", NULL },
    { "all", "trends", "all", NULL },
    { "records", "general", "records", "TYPES" },
    { "fs", "query", "fs", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "ignore", "trends", "ignore", "LIST" },
    IOP_DIRECTION_FLAGS,
    { "jobs", "replay", "jobs", "FILE" },
    IOP_TABLE_FLAGS,
    { 0 },
};

/* What a person reads first, each part under its heading. */
static const struct {
    enum iop_record_type type;
    const char *heading;
} overview[] = {
    { IOP_TREND, "Each series, with its latest short average against its mean:" },
    { IOP_SHIFT, "Long periods below the mean, and changes that came with a new version:" },
    { IOP_CORRELATION, "What went with the rate, in regions where that is significant:" },
    { IOP_CAUSE, "What was at its worst with a region's slowest probe (no proof of a cause):" },
};

static bool is_in_overview(const struct iop_findings *findings, const struct iop_record *record) {
    if (record->type == IOP_SHIFT)
        return iop_shift_is_notable(findings, record->shift);
    return record->type != IOP_CAUSE || !record->cause->fs;
}

/* With a heading, only what belongs in the overview. */
static int print(const struct iop_invocation *call, const struct iop_findings *findings,
                 uint64_t types, const char *heading, struct iop_error *err) {
    struct iop_sink_instance sink_instance = iop_printing_sink_instance(call, types);
    size_t count = 0;
    if (!sink_instance.sink)
        return 0;
    int rc = iop_sink_instance_open(&sink_instance, err);
    IOP_EACH_BIT (type, rc == 0 ? types : 0) {
        IOP_EACH (record, findings->records) {
            if (record->type != type || (heading && !is_in_overview(findings, record)))
                continue;
            if (heading && count++ == 0) {
                printf("\n%s\n", heading);
                fflush(stdout);
            }
            iop_sink_instance_write(&sink_instance, record);
        }
    }
    return iop_sink_instance_finish(&sink_instance, rc, err);
}

static int print_overview(const struct iop_invocation *call, const struct iop_findings *findings,
                          struct iop_error *err) {
    int rc = 0;
    printf("Probes: %" PRIu64 ". Series: %" PRIu64 ". Regions: %" PRIu64
           ". Anomalous transients: %" PRIu64 ", with a cause: %" PRIu64 ".\n",
           findings->probes, findings->series, findings->regions, findings->transients,
           findings->explained);
    for (size_t i = 0; i < IOP_COUNT_OF(overview) && rc == 0; i++)
        rc = print(call, findings, IOP_BIT(overview[i].type), overview[i].heading, err);
    if (findings->regions > 0)
        printf("\n--records region,transient lists those; --format json gives everything.\n");
    return rc;
}

static int read_stored(const struct iop_invocation *call, struct iop_findings *findings,
                       struct iop_error *err) {
    struct iop_database db;
    if (!iop_config_get(call->config, "database", "path"))
        return iop_misuse(err, "name files of probes, or the database with --db");
    if (iop_config_is_on_command_line(call->config, "probe_table", "low_is_bad") ||
        iop_config_is_on_command_line(call->config, "probe_table", "high_is_bad"))
        iop_log("stored probes keep the directions that they were read with");
    int rc = iop_open_stored(call, &db, &(struct iop_query){ 0 }, err);
    rc = rc ? rc : iop_findings_read(findings, &db, err);
    iop_database_close(&db);
    return rc;
}

static int gather(const struct iop_invocation *call, struct iop_findings *findings,
                  struct iop_error *err) {
    struct iop_output input = iop_findings_input(findings);
    int rc =
        call->count > 0
            ? iop_replay_into(
                  call, (struct iop_replay_request){ IOP_BIT(IOP_OBSERVATION), .out = &input }, err)
            : read_stored(call, findings, err);
    if (rc != 0 || findings->histories.count > 0)
        return rc;
    if (findings->passed_over > 0 || findings->query.fs)
        return iop_fail(err, "there are no probes that --fs, --since and --until choose");
    return iop_fail(err, "there are no probes in the %s; \"iopulse probe\" makes them%s",
                    call->count > 0 ? "input" : "database",
                    call->count > 0 ? ", and -o darshan.probe=true takes Darshan logs for them"
                                    : "");
}

static bool names_an_attribute(const char *pattern, const struct iop_findings *findings) {
    IOP_EACH (name, findings->attributes)
        if (iop_fits_any(pattern, *name))
            return true;
    return false;
}

/* Only of flags, since a site's settings may well name what these probes lack. */
static void doubt_names(const struct iop_invocation *call, const struct iop_findings *findings) {
    for (const struct iop_flag *flag = flags; flag->name; flag++) {
        bool lists_attributes = strcmp(flag->key, "ignore") == 0 || strstr(flag->key, "_is_bad");
        if (!lists_attributes ||
            !iop_config_is_on_command_line(call->config, flag->section, flag->key))
            continue;
        char *list = iop_strdup(iop_config_get(call->config, flag->section, flag->key));
        for (char *rest = list; rest;) {
            const char *pattern = iop_trim(strsep(&rest, ","));
            if (*pattern && !names_an_attribute(pattern, findings))
                iop_log("--%s: no attribute is named \"%s\"", flag->name, pattern);
        }
        free(list);
    }
}

static int tell(const struct iop_invocation *call, struct iop_findings *findings, uint64_t types,
                struct iop_error *err) {
    doubt_names(call, findings);
    iop_findings_study(findings);
    char *lack = iop_findings_lack(findings);
    if (lack)
        iop_log("%s", lack);
    free(lack);
    if (call->general.format == IOP_FORMAT_TABLE && !call->general.records)
        return print_overview(call, findings, err);
    return print(call, findings, types, NULL, err);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_findings findings = { .settings = iop_trend_settings_of(call->config) };
    uint64_t types = 0;
    /* Brokers in a site's settings are no reason to publish what was only to be looked at. */
    if (iop_config_is_on_command_line(call->config, "kafka", "brokers"))
        return call->count > 0 ? iop_command_replay.run(call, err)
                               : iop_misuse(err, "name the files to publish, or read with --db");
    if (iop_chosen_types(call, IOP_TREND_TYPES, &types, err) != 0 || types & ~IOP_TREND_TYPES)
        return iop_misuse(err, "--records: expected trend, shift, region, correlation, transient "
                               "or cause; \"iopulse replay\" gives the others");
    iop_config_fill(call->config, "query", &findings.query);
    int rc = gather(call, &findings, err);
    rc = rc ? rc : tell(call, &findings, types, err);
    iop_findings_free(&findings);
    return rc;
}

const struct iop_command iop_command_trends = {
    .name = "trends",
    .arguments = "[PATH...]",
    .summary = "Uses the probes to say whether a file system got slower, since when, and why.",
    .example = "iopulse trends probes.csv --short 14d --long 49d",
    .most = SIZE_MAX,
    .flags = flags,
    .run = run,
};
