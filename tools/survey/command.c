/* `iopulse survey` studies all jobs that began in a period, against the period before, and prints
 * the result as text, as a page or as records. */
#include "tools/cli/command.h"
#include "tools/query/query_flags.h"
#include "tools/survey/report.h"
#include "tools/survey/survey.h"

#include <stdio.h>

struct survey_settings {
    uint64_t top;
    bool html;
};

static const struct iop_option options[] = {
    { IOP_OPTION(survey_settings, top, COUNT), .fallback = "10", .min = 1,
      .max = IOP_SURVEY_LONGEST_TOP,
      .help = "The length of the lists of users, accounts, file systems and jobs." },
    { IOP_OPTION(survey_settings, html, FLAG), .help = "Print a web page, with the heat maps." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "min-duration", "general", "min_duration", NULL },
    { "user", "query", "user", "NAME" },
    { "account", "query", "account", "NAME" },
    { "name", "query", "name", "NAME" },
    { "cluster", "query", "cluster", "NAME" },
    { "fs", "query", "fs", "NAME" },
    { "side", "query", "side", "SIDE" },
    { "top", "survey", "top", NULL },
    { "html", "survey", "html", NULL },
    { 0 },
};

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct survey_settings settings = { 0 };
    struct iop_page page = { .links = IOP_NO_LINKS };
    struct iop_database db;
    struct iop_query query;
    iop_config_fill(call->config, "survey", &settings);
    int rc = iop_open_stored(call, &db, &query, err);
    query.limit = settings.top;
    if (rc == 0 && iop_survey_check(&query, err) != 0)
        rc = IOP_EXIT_USAGE;
    if (rc == 0 && settings.html)
        rc = iop_survey_page(&page, &db, &query, err);
    else if (rc == 0 && call->general.format == IOP_FORMAT_TABLE)
        rc = iop_survey_text(&page.html, &db, &query, err);
    else if (rc == 0)
        rc = iop_survey_records(&page.html, call->general.format, &db, &query, err);
    fputs(iop_buffer_text(&page.html), stdout);
    iop_buffer_free(&page.html);
    iop_database_close(&db);
    return rc;
}

const struct iop_command iop_command_survey = {
    .name = "survey",
    .arguments = "",
    .summary = "Describes the I/O of all jobs in a period, and compares it with the period "
               "before.",
    .example = "iopulse survey --db io.db --since 30d --min-duration 1h",
    .flags = flags,
    .options = options,
    .run = run,
};
