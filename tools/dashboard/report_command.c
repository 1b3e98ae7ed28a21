/* `iopulse report` writes the pages into a folder, to be read without a server. Only some jobs can
 * have a page there, so it also chooses those and writes the page that lists them. */
#include "runtime/system/disk.h"
#include "tools/cli/command.h"
#include "tools/dashboard/front_page.h"
#include "tools/dashboard/front_page_data.h"
#include "tools/dashboard/incident_pages.h"
#include "tools/html/page.h"
#include "tools/html/report_folder.h"
#include "tools/job/list_page.h"
#include "tools/job/report.h"
#include "tools/month/commands.h"
#include "tools/query/query_flags.h"
#include "tools/simulate/report.h"
#include "tools/survey/report.h"
#include "tools/trends/page.h"

#include <stdio.h>

/* The jobs that get a page. The query's `limit` is the most jobs; 0 is none. */
struct report_selection {
    struct iop_query query;
    IOP_VECTOR(char *) jobs;
    struct iop_map by_id;
};

/* A job can have this many profiles, on its file systems and sides, and still leave enough. */
enum { PROFILES_PER_JOB = 6, TOP_ROWS = 15, VICTIMS = 3 };

struct candidates {
    char **item;
    size_t count, capacity;
};

static void propose(struct candidates *list, const char *job) {
    if (job)
        *IOP_PUSH(*list) = iop_strdup(job);
}

static void propose_profile(void *list, const struct iop_record *record) {
    propose(list, record->profile->run.job);
}

static void propose_named(struct candidates *list, const struct iop_front *front) {
    IOP_EACH (record, front->incidents) {
        const struct iop_culprit *culprits = record->incident->culprits.items;
        for (size_t i = 0; i < record->incident->culprits.count; i++)
            propose(list, culprits[i].job);
        const struct iop_affected_job *victims = record->incident->affected.items;
        for (size_t i = 0; i < IOP_MIN(record->incident->affected.count, VICTIMS); i++)
            propose(list, victims[i].job);
    }
    IOP_EACH (record, front->firing)
        propose(list, record->alert->job);
    IOP_EACH (history, front->histories)
        for (size_t i = 0; i < (*history)->stacked_count; i++)
            propose(list, (*history)->stacked[i].who->job);
    IOP_EACH (record, front->moments)
        for (size_t i = 0; i < record->load->jobs.count; i++)
            propose(list, ((const struct iop_contributor *)record->load->jobs.items)[i].job);
}

/* An id in load or in an alert need not be a stored job. */
static int choose_job(struct report_selection *selection, const struct iop_database *db,
                      const char *job, struct iop_error *err) {
    bool is_stored = false;
    if (selection->jobs.count == selection->query.limit ||
        iop_map_get(&selection->by_id, job, strlen(job)))
        return 0;
    int rc = iop_database_has_job(db, job, &is_stored, err);
    if (is_stored) {
        char *copy = *IOP_PUSH(selection->jobs) = iop_strdup(job);
        iop_map_put(&selection->by_id, job, strlen(job), copy);
    }
    return rc;
}

/* The flagged, those that the front page names, and the heaviest by each measure take turns. */
static int selection_make(struct report_selection *selection, const struct iop_database *db,
                          const struct iop_front *front, struct iop_error *err) {
    static const char *const orders[] = { "start", "bytes", "meta", "small" };
    struct candidates lists[IOP_COUNT_OF(orders) + 1] = { 0 };
    size_t longest = 0;
    int rc = 0;
    for (size_t i = 0; rc == 0 && selection->query.limit > 0 && i < IOP_COUNT_OF(orders); i++) {
        struct iop_query query = selection->query;
        query.flag = i == 0 ? "any" : NULL;
        query.order = iop_order_named(orders[i]);
        query.best_views = true;
        query.limit *= i == 1 ? PROFILES_PER_JOB : 1;
        rc = iop_database_query(db, IOP_PROFILE, &query,
                                &(struct iop_output){ propose_profile, &lists[i] },
                                &(uint64_t){ 0 }, err);
    }
    propose_named(&lists[IOP_COUNT_OF(orders)], front);
    for (size_t i = 0; i < IOP_COUNT_OF(lists); i++)
        longest = IOP_MAX(longest, lists[i].count);
    for (size_t place = 0; place < longest; place++)
        for (struct candidates *list = lists; list < lists + IOP_COUNT_OF(lists); list++)
            if (place < list->count) {
                rc = rc ? rc : choose_job(selection, db, list->item[place], err);
                free(list->item[place]);
            }
    for (size_t i = 0; i < IOP_COUNT_OF(lists); i++)
        free(lists[i].item);
    return rc;
}

static int show_top(struct iop_page *page, const char *title, const struct iop_database *db,
                    struct iop_query query, struct iop_error *err) {
    struct iop_record_list profiles = { 0 };
    query.limit = TOP_ROWS;
    query.best_views = true;
    int rc = iop_record_list_read(&profiles, db, IOP_PROFILE, &query, err);
    if (profiles.count > 0) {
        iop_html(page, "<section class=\"card\"><h2>%s</h2>\n", title);
        iop_profiles_table(page, profiles.item, profiles.count);
        iop_html(page, "</section>\n");
    }
    iop_record_list_free(&profiles);
    return rc;
}

static int show_chosen(struct iop_page *page, const struct report_selection *selection,
                       const struct iop_database *db, struct iop_error *err) {
    struct iop_record_list profiles = { 0 };
    struct iop_query query = selection->query;
    struct candidates sorted = { 0 };
    int rc = 0;
    IOP_EACH (job, selection->jobs)
        *IOP_PUSH(sorted) = *job;
    IOP_SORT(sorted, iop_compare_versions);
    query.limit = TOP_ROWS;
    query.best_views = true;
    IOP_EACH (job, sorted) {
        query.job = *job;
        rc = rc ? rc : iop_record_list_read(&profiles, db, IOP_PROFILE, &query, err);
    }
    iop_html(page,
             "<section class=\"card\" id=\"list\"><h2>Jobs with a page in this report: %zu</h2>\n"
             "<p class=\"note\">The flagged and the heaviest. <code>iopulse job ID</code> and "
             "<code>iopulse serve</code> show any other.</p>\n",
             sorted.count);
    iop_profiles_table(page, profiles.item, profiles.count);
    iop_html(page, "</section>\n");
    iop_record_list_free(&profiles);
    free(sorted.item);
    return rc;
}

static int selection_page(struct iop_page *page, const struct report_selection *selection,
                          const struct iop_database *db, struct iop_error *err) {
    struct iop_query flagged = selection->query, data = flagged, metadata = flagged;
    flagged.flag = "any";
    data.order = iop_order_named("bytes");
    metadata.order = iop_order_named("meta");
    iop_page_begin(page, "Jobs");
    iop_html(page, "<h1>Jobs</h1>\n");
    int rc = show_top(page, "The most data", db, data, err);
    rc = rc ? rc : show_top(page, "The most metadata operations", db, metadata, err);
    rc = rc ? rc : show_top(page, "The latest that were flagged", db, flagged, err);
    rc = rc ? rc : iop_small_io_users(page, db, &selection->query, err);
    rc = rc ? rc : show_chosen(page, selection, db, err);
    iop_page_end(page);
    return rc;
}

static void selection_free(struct report_selection *selection) {
    IOP_EACH (job, selection->jobs)
        free(*job);
    free(selection->jobs.item);
    iop_map_free(&selection->by_id);
}

/* Nobody waits for these pages, so far more records of load are read than for a served one. */
enum { LOAD_BUDGET = 50000, MOST_ALERTS = 1000, MOST_INCIDENTS = 100 };

struct report_settings {
    const char *out, *month;
    uint64_t jobs;
};

static const struct iop_option options[] = {
    { IOP_OPTION(report_settings, out, TEXT),
      .help = "The folder to write the pages to. With --month, a file or a folder that exists; by "
              "default the standard output." },
    { IOP_OPTION(report_settings, month, TEXT),
      .help = "Write one page for managers instead, about a month such as 2026-12, or \"last\"." },
    { IOP_OPTION(report_settings, jobs, COUNT), .fallback = "100", .max = 100000,
      .help = "The most jobs that get a page: the flagged and the heaviest." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "out", "report", "out", "DIR" },
    { "month", "report", "month", "MONTH" },
    { "account", "query", "account", "NAME" },
    { "job-pages", "report", "jobs", NULL },
    { "fs", "query", "fs", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "min-duration", "general", "min_duration", NULL },
    { 0 },
};

struct report_pages {
    const char *folder;
    struct iop_database db;
    struct iop_front front;
    struct iop_trend_settings trends;
    struct report_selection selection;
    struct iop_record_list incidents;
    struct iop_map incidents_by_id;
    struct iop_map names; /* of the pages of jobs and incidents */
    struct iop_page page;
};

static const char *const index_name = "index.html", *const jobs_name = "jobs.html",
                         *const survey_name = "survey.html", *const trends_name = "trends.html",
                         *const alerts_name = "alerts.html",
                         *const incidents_name = "incidents.html";

/* Frees the name. */
static int claim_name(struct report_pages *report, char *name, struct iop_error *err) {
    iop_map_put(&report->names, name, strlen(name), report);
    int rc = iop_folder_check(report->folder, name, err);
    free(name);
    return rc;
}

/* Nothing is written unless all can be. */
static int check_names(struct report_pages *report, struct iop_error *err) {
    const char *const fixed[] = { index_name,  jobs_name,      survey_name,        trends_name,
                                  alerts_name, incidents_name, IOP_SIMULATION_PAGE };
    int rc = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(fixed); i++)
        rc = rc ? rc : iop_folder_check(report->folder, fixed[i], err);
    IOP_EACH (job, report->selection.jobs)
        rc = rc ? rc : claim_name(report, iop_job_page_name(*job), err);
    IOP_EACH (record, report->incidents)
        rc = rc ? rc : claim_name(report, iop_incident_page_name(record->incident->id), err);
    return rc;
}

static int put(struct report_pages *report, const char *name, struct iop_error *err) {
    int rc = iop_folder_write(report->folder, name, &report->page.html, err);
    report->page.html.size = 0;
    return rc;
}

static int write_job(struct report_pages *report, const char *job, struct iop_error *err) {
    char *name = iop_job_page_name(job);
    int rc = iop_job_page(&report->page, &report->db, job, false, err);
    if (rc > 0)
        rc = iop_fail(err, "job %s was removed from the database meanwhile; try again", job);
    rc = rc ? rc : put(report, name, err);
    free(name);
    return rc;
}

/* The first page of a list of the report's file system and period. */
static struct iop_list_request first_of(const struct report_pages *report, uint64_t limit) {
    const struct iop_query *query = &report->selection.query;
    return (struct iop_list_request){
        { .fs = query->fs, .since = query->since, .until = query->until, .limit = limit }, 1
    };
}

static int write_alerts_and_incidents(struct report_pages *report, struct iop_error *err) {
    const struct iop_list_request alerts = first_of(report, MOST_ALERTS),
                                  incidents = first_of(report, MOST_INCIDENTS);
    int rc = 0;
    IOP_EACH (record, report->incidents) {
        char *name = iop_incident_page_name(record->incident->id);
        rc = rc ? rc : iop_incident_page(&report->page, &report->db, record->incident->id, err);
        if (rc > 0)
            rc = iop_fail(err, "an incident was removed from the database meanwhile; try again");
        rc = rc ? rc : put(report, name, err);
        free(name);
    }
    rc = rc ? rc : iop_incidents_page(&report->page, &report->db, &incidents, err);
    rc = rc ? rc : put(report, incidents_name, err);
    rc = rc ? rc : iop_alerts_page(&report->page, &report->db, &alerts, err);
    return rc ? rc : put(report, alerts_name, err);
}

/* It needs every sample, which the database does not keep, so `simulate` writes the real one. */
static int keep_simulation(struct report_pages *report, struct iop_error *err) {
    if (iop_folder_has(report->folder, IOP_SIMULATION_PAGE))
        return 0;
    iop_page_without_simulation(&report->page);
    return put(report, IOP_SIMULATION_PAGE, err);
}

/* The index comes last, so that its links work as soon as it is there. */
static int write_pages(struct report_pages *report, struct iop_error *err) {
    struct iop_query surveyed = report->selection.query;
    surveyed.limit = 0;
    struct iop_query probed = surveyed;
    probed.since = IOP_NO_TIME; /* a week's report needs the year before it */
    report->page =
        (struct iop_page){ .links = IOP_FILE_LINKS,
                           .job_pages = &report->selection.by_id,
                           .incident_pages = &report->incidents_by_id,
                           .stale_since = report->front.is_stale ? report->front.newest : 0 };
    if (write_alerts_and_incidents(report, err) != 0)
        return -1;
    IOP_EACH (job, report->selection.jobs)
        if (write_job(report, *job, err) != 0)
            return -1;
    if (iop_survey_page(&report->page, &report->db, &surveyed, err) != 0 ||
        put(report, survey_name, err) != 0 ||
        iop_trends_page(&report->page, &report->db, &probed, &report->trends, err) != 0 ||
        put(report, trends_name, err) != 0 ||
        selection_page(&report->page, &report->selection, &report->db, err) != 0 ||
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

static int choose_incidents(struct report_pages *report, struct iop_error *err) {
    const struct iop_query query = first_of(report, MOST_INCIDENTS).query;
    int rc = iop_record_list_read(&report->incidents, &report->db, IOP_INCIDENT, &query, err);
    IOP_EACH (record, report->incidents)
        iop_map_put(&report->incidents_by_id, record->incident->id, strlen(record->incident->id),
                    report);
    return rc;
}

static int choose(struct report_pages *report, const struct iop_query *query, uint64_t jobs,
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
    if (choose_incidents(report, err) != 0)
        return -1;
    return selection_make(&report->selection, &report->db, &report->front, err);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct report_settings settings = { 0 };
    struct iop_query query;
    iop_config_fill(call->config, "report", &settings);
    if (settings.month)
        return iop_report_month(call, settings.month, settings.out, err);
    if (iop_config_is_on_command_line(call->config, "query", "account"))
        return iop_misuse(err, "--account needs --month, since these pages show all accounts");
    if (!settings.out || !*settings.out)
        return iop_misuse(err, "name the folder for the pages with --out DIR");
    struct report_pages report = { .folder = settings.out,
                                   .trends = iop_trend_settings_of(call->config) };
    int rc = iop_open_stored(call, &report.db, &query, err);
    rc = rc ? rc : choose(&report, &query, settings.jobs, err);
    rc = rc ? rc : check_names(&report, err);
    rc = rc ? rc : iop_make_folder(report.folder, err);
    rc = rc ? rc : write_pages(&report, err);
    iop_buffer_free(&report.page.html);
    iop_map_free(&report.names);
    iop_map_free(&report.incidents_by_id);
    iop_record_list_free(&report.incidents);
    selection_free(&report.selection);
    iop_front_free(&report.front);
    iop_database_close(&report.db);
    return rc;
}

const struct iop_command iop_command_report = {
    .name = "report",
    .arguments = "",
    .summary =
        "Writes the file systems, alerts, incidents, jobs, survey and trends as static pages, or "
        "a month's report as one.",
    .example = "iopulse report --db io.db --out report --since 7d",
    .flags = flags,
    .options = options,
    .run = run,
};
