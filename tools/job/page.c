#include "tools/job/page.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "schemas/records/metadata.h"
#include "tools/job/page_parts.h"
#include "tools/job/text.h"
#include "tools/job/verdict.h"

#include <math.h>

enum { RUNS_IN_FULL = 3, RUNS_LISTED = 200 };

static void show_finding(void *page, const struct iop_finding *finding) {
    if (!finding->tone) {
        iop_html(page, "<p>%s</p>\n", finding->text);
        return;
    }
    iop_html(page, "<div class=\"alert %s\"><p>", finding->tone);
    if (finding->rule)
        iop_html(page, "<span class=\"tag\">%s</span> <b>%s</b> ", finding->tone, finding->rule);
    iop_html(page, "%s</p>", finding->text);
    if (finding->advice)
        iop_html(page, "<p><i>%s</i></p>", finding->advice);
    iop_html(page, "</div>\n");
}

static void show_tiles(struct iop_page *page, const struct iop_profile *profile) {
    static const char *const titles[] = { "Read", "Written" };
    iop_html(page, "<div class=\"tiles\">");
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        double bytes = iop_count_as_real(profile->transfer[d].bytes);
        iop_html_tile(page, titles[d], iop_bytes_label(profile, d).text,
                      iop_bytes_are_estimate(profile, d)
                          ? "an estimate"
                          : iop_exact_label(IOP_UNIT_BYTES, bytes).text);
    }
    iop_html_tile(page, "Metadata operations",
                  iop_marked_label(iop_count_label(iop_metadata_count(&profile->counters,
                                                                      iop_side_of(profile->side))),
                                   !iop_profile_is_exact(profile))
                      .text,
                  "with opens and closes");
    iop_html_tile(page, "Busy", iop_percent_label(profile->pattern.activity.intensity).text,
                  "of its time");
    iop_html_tile(page, "Observed", iop_percent_label(profile->observed).text,
                  profile->shared_nodes ? "on shared nodes" : "of its time");
    iop_html(page, "</div>\n");
}

static struct iop_label heading_label(const struct iop_profile *profile, enum iop_direction d) {
    return iop_marked_label(
        iop_unit_label(IOP_UNIT_BYTES, iop_count_as_real(profile->transfer[d].bytes)),
        iop_bytes_are_estimate(profile, d));
}

static void show_fs_view(struct iop_page *page, const struct iop_fs_view *fs_view, bool is_open) {
    const struct iop_profile *profile = fs_view->profile;
    iop_html(page,
             "<details%s><summary><h2>%s <span class=\"note\">%s side: %s read, %s "
             "written%s</span></h2></summary>\n",
             is_open ? " open" : "", profile->fs, profile->side,
             heading_label(profile, IOP_READ).text, heading_label(profile, IOP_WRITE).text,
             fs_view->repeats ? " (another view of the same I/O)" : "");
    show_tiles(page, profile);
    iop_draw_timeline(page, profile);
    iop_html(page, "<div class=\"columns\">");
    iop_html_analysis_map(page, profile);
    iop_html_bursts(page, profile);
    iop_html_latency(page, fs_view);
    iop_draw_request_sizes(page, profile);
    iop_draw_nodes(page, profile);
    iop_html_operations(page, profile);
    iop_html(page, "</div>\n");
    iop_html_earlier_runs(page, fs_view);
    iop_html_neighbours(page, fs_view);
    iop_html(page, "<section class=\"card\"><h3>How far to trust this</h3>");
    iop_tell_trust(profile, &(struct iop_listener){ show_finding, page });
    iop_html(page, "</section></details>\n");
}

static void show_job_data(struct iop_page *page, const struct iop_job_data *job_data) {
    const struct iop_run_facts *run = &job_data->run->run;
    struct iop_buffer owner = { 0 }, span = { 0 };
    iop_describe_owner(&owner, run);
    iop_describe_span(&span, run);
    iop_html(
        page,
        "<h1>Job %s%s%s</h1><p class=\"note\">%s%s</p>\n<section class=\"card\"><h2>Verdict</h2>",
        run->alias ? run->alias : run->job, run->name ? " · " : "", run->name ? run->name : "",
        iop_buffer_text(&span), iop_buffer_text(&owner));
    iop_tell_verdict(job_data, &(struct iop_listener){ show_finding, page });
    iop_html(page, "</section>\n");
    iop_html_traces(page, &job_data->traces);
    IOP_EACH (fs_view, job_data->fs_views)
        show_fs_view(page, fs_view, fs_view == job_data->fs_views.item);
    iop_buffer_free(&owner);
    iop_buffer_free(&span);
}

static void list_job_data(struct iop_page *page, const struct iop_job_data *job_data) {
    if (job_data->fs_views.count == 0)
        iop_html_run_row(page, &job_data->run->run, NULL, false);
    IOP_EACH (fs_view, job_data->fs_views)
        if (!fs_view->repeats)
            iop_html_run_row(page, &job_data->run->run, fs_view->profile, false);
}

static int tell(struct iop_page *page, const struct iop_database *db, struct iop_job_data job_data,
                bool in_full, struct iop_error *err) {
    int rc = iop_job_data_read(&job_data, db, in_full, err);
    if (rc == 0)
        (in_full ? show_job_data : list_job_data)(page, &job_data);
    iop_job_data_free(&job_data);
    return rc;
}

/* Of an array, or of an id that was used again, all runs are listed and the latest shown. */
int iop_runs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_query *query, bool for_owner, struct iop_error *err) {
    struct iop_record_list runs = { 0 };
    int rc = iop_record_list_read(&runs, db, IOP_RUN, query, err);
    if (rc != 0 || runs.count == 0) {
        iop_record_list_free(&runs);
        return rc ? rc : 1;
    }
    char *title = iop_format("Job %s", query->known_as);
    iop_page_begin(page, title);
    if (runs.count > 1) {
        iop_html(page,
                 "<h1>%s <span class=\"note\">%zu runs, the latest first%s</span></h1><section "
                 "class=\"card\">",
                 title, runs.count, runs.count > RUNS_LISTED ? "; not all are listed" : "");
        iop_html_run_table(page);
        for (size_t i = 1; rc == 0 && i <= IOP_MIN(runs.count, RUNS_LISTED); i++)
            rc = tell(
                page, db,
                (struct iop_job_data){ .run = runs.item[runs.count - i].run, query->fs, for_owner },
                false, err);
        iop_html_table_end(page);
        iop_html(page, "</section>\n");
    }
    for (size_t i = 1; rc == 0 && i <= IOP_MIN(runs.count, RUNS_IN_FULL); i++)
        rc = tell(
            page, db,
            (struct iop_job_data){ .run = runs.item[runs.count - i].run, query->fs, for_owner },
            true, err);
    iop_page_end(page);
    free(title);
    iop_record_list_free(&runs);
    return rc;
}

int iop_job_page(struct iop_page *page, const struct iop_database *db, const char *id,
                 bool for_owner, struct iop_error *err) {
    const struct iop_query query = { .known_as = id, .since = IOP_NO_TIME, .until = IOP_NO_TIME };
    return iop_runs_page(page, db, &query, for_owner, err);
}
