#include "runtime/system/disk.h"
#include "tools/cli/command.h"
#include "tools/dashboard/front_page.h"
#include "tools/dashboard/report_jobs.h"
#include "tools/html/report_folder.h"
#include "tools/job/report.h"
#include "tools/query/query_flags.h"
#include "tools/simulate/report.h"
#include "tools/survey/report.h"
#include "tools/trends/page.h"

#include <stdio.h>

/* Nobody waits for these pages, so far more records of load are read than for a served one. */
enum { LOAD_BUDGET = 50000 };

struct settings {
    const char *out;
    uint64_t jobs;
};

static const struct iop_option options[] = {
    { IOP_OPTION(settings, out, TEXT), .help = "The folder to write the pages to." },
    { IOP_OPTION(settings, jobs, COUNT), .fallback = "100", .max = 100000,
      .help = "The most jobs that get a page: the flagged and the heaviest." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "out", "report", "out", "DIR" },
    { "job-pages", "report", "jobs", NULL },
    { "fs", "query", "fs", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "min-duration", "general", "min_duration", NULL },
    { 0 },
};

struct report {
    const char *folder;
    struct iop_database db;
    struct iop_front front;
    struct iop_trend_settings trends;
    struct iop_selection selection;
    struct iop_map names; /* of the job pages */
    struct iop_page page;
};

static const char *const index_name = "index.html", *const jobs_name = "jobs.html",
                         *const survey_name = "survey.html", *const trends_name = "trends.html";

/* Nothing is written unless all can be. */
static int check_names(struct report *report, struct iop_error *err) {
    const char *const fixed[] = { index_name, jobs_name, survey_name, trends_name,
                                  IOP_SIMULATION_PAGE };
    int rc = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(fixed); i++)
        rc = rc ? rc : iop_folder_check(report->folder, fixed[i], err);
    IOP_EACH (job, report->selection.jobs) {
        char *name = iop_job_page_name(*job);
        iop_map_put(&report->names, name, strlen(name), *job);
        rc = rc ? rc : iop_folder_check(report->folder, name, err);
        free(name);
    }
    return rc;
}

static int put(struct report *report, const char *name, struct iop_error *err) {
    int rc = iop_folder_write(report->folder, name, &report->page.html, err);
    iop_buffer_free(&report->page.html);
    report->page =
        (struct iop_page){ .links = IOP_FILE_LINKS, .job_pages = &report->selection.by_id };
    return rc;
}

static int write_job(struct report *report, const char *job, struct iop_error *err) {
    char *name = iop_job_page_name(job);
    int rc = iop_job_page(&report->page, &report->db, job, false, err);
    if (rc > 0)
        rc = iop_fail(err, "job %s was removed from the database meanwhile; try again", job);
    rc = rc ? rc : put(report, name, err);
    free(name);
    return rc;
}

/* It needs every sample, which the database does not keep, so `simulate` writes the real one. */
static int keep_simulation(struct report *report, struct iop_error *err) {
    if (iop_folder_has(report->folder, IOP_SIMULATION_PAGE))
        return 0;
    iop_page_without_simulation(&report->page);
    return put(report, IOP_SIMULATION_PAGE, err);
}

/* The index comes last, so that its links work as soon as it is there. */
static int write_pages(struct report *report, struct iop_error *err) {
    struct iop_query surveyed = report->selection.query;
    surveyed.limit = 0;
    struct iop_query probed = surveyed;
    probed.since = IOP_NO_TIME; /* a week's report needs the year before it */
    report->page =
        (struct iop_page){ .links = IOP_FILE_LINKS, .job_pages = &report->selection.by_id };
    IOP_EACH (job, report->selection.jobs)
        if (write_job(report, *job, err) != 0)
            return -1;
    if (iop_survey_page(&report->page, &report->db, &surveyed, err) != 0 ||
        put(report, survey_name, err) != 0 ||
        iop_trends_page(&report->page, &report->db, &probed, &report->trends, err) != 0 ||
        put(report, trends_name, err) != 0 ||
        iop_selection_page(&report->page, &report->selection, &report->db, err) != 0 ||
        put(report, jobs_name, err) != 0 || keep_simulation(report, err) != 0)
        return -1;
    iop_front_page(&report->page, &report->front);
    if (put(report, index_name, err) != 0)
        return -1;
    iop_folder_sweep(report->folder, &report->names);
    printf("%s%s%s\n", report->folder, report->folder[strlen(report->folder) - 1] == '/' ? "" : "/",
           index_name);
    return 0;
}

static bool was_probed(const struct iop_database *db, const char *fs) {
    const struct iop_query any = {
        .fs = fs, .since = IOP_NO_TIME, .until = IOP_NO_TIME, .limit = 1
    };
    struct iop_record_list probes = { 0 };
    iop_record_list_read(&probes, db, IOP_OBSERVATION, &any, &(struct iop_error){ "" });
    bool found = probes.count > 0;
    iop_record_list_free(&probes);
    return found;
}

static int choose(struct report *report, const struct iop_query *query, uint64_t jobs,
                  struct iop_error *err) {
    const struct iop_front_request request = { .fs = query->fs,
                                               .since = query->since,
                                               .until = query->until,
                                               .last = IOP_DAY,
                                               .budget = LOAD_BUDGET };
    report->selection.query = (struct iop_query){ .fs = query->fs,
                                                  .since = query->since,
                                                  .until = query->until,
                                                  .min_duration = query->min_duration,
                                                  .limit = jobs };
    if (query->until != IOP_NO_TIME && query->since >= query->until)
        return iop_misuse(err, "--since must be before --until");
    if (iop_front_read(&report->front, &report->db, &request, err) != 0)
        return -1;
    if (query->fs && report->front.histories.count == 0 && !was_probed(&report->db, query->fs))
        return iop_fail(err, "no file system named \"%s\" has had data", query->fs);
    return iop_selection_make(&report->selection, &report->db, &report->front, err);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct settings settings = { 0 };
    struct iop_query query;
    iop_config_fill(call->config, "report", &settings);
    if (!settings.out || !*settings.out)
        return iop_misuse(err, "name the folder for the pages with --out DIR");
    struct report report = { .folder = settings.out,
                             .trends = iop_trend_settings_of(call->config) };
    int rc = iop_open_stored(call, &report.db, &query, err);
    rc = rc ? rc : choose(&report, &query, settings.jobs, err);
    rc = rc ? rc : check_names(&report, err);
    rc = rc ? rc : iop_make_folder(report.folder, err);
    rc = rc ? rc : write_pages(&report, err);
    iop_buffer_free(&report.page.html);
    iop_map_free(&report.names);
    iop_selection_free(&report.selection);
    iop_front_free(&report.front);
    iop_database_close(&report.db);
    return rc;
}

const struct iop_command iop_command_report = {
    .name = "report",
    .arguments = "",
    .summary =
        "Writes the file systems, the jobs that matter, the survey and the trends as static pages.",
    .example = "iopulse report --db io.db --out report --since 7d",
    .flags = flags,
    .options = options,
    .run = run,
};
