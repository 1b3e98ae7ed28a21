#include "tools/views/job_page.h"

#include "runtime/util/best_view.h"
#include "runtime/util/calendar.h"
#include "schemas/metadata.h"
#include "tools/views/job_page_parts.h"
#include "tools/views/job_text.h"
#include "tools/views/job_verdict.h"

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

static void show_chapter(struct iop_page *page, const struct iop_chapter *chapter, bool is_open) {
    const struct iop_profile *profile = chapter->profile;
    iop_html(page,
             "<details%s><summary><h2>%s <span class=\"note\">%s side: %s read, %s "
             "written%s</span></h2></summary>\n",
             is_open ? " open" : "", profile->fs, profile->side,
             heading_label(profile, IOP_READ).text, heading_label(profile, IOP_WRITE).text,
             chapter->repeats ? " (another view of the same I/O)" : "");
    show_tiles(page, profile);
    iop_draw_timeline(page, profile);
    iop_html(page, "<div class=\"columns\">");
    iop_html_analysis_map(page, profile);
    iop_html_bursts(page, profile);
    iop_html_latency(page, chapter);
    iop_draw_request_sizes(page, profile);
    iop_draw_nodes(page, profile);
    iop_html_operations(page, profile);
    iop_html(page, "</div>\n");
    iop_html_earlier_runs(page, chapter);
    iop_html_neighbours(page, chapter);
    iop_html(page, "<section class=\"card\"><h3>How far to trust this</h3>");
    iop_tell_trust(profile, &(struct iop_listener){ show_finding, page });
    iop_html(page, "</section></details>\n");
}

static void show_story(struct iop_page *page, const struct iop_job_story *story) {
    const struct iop_run_facts *run = &story->run->run;
    struct iop_buffer owner = { 0 }, span = { 0 };
    iop_describe_owner(&owner, run);
    iop_describe_span(&span, run);
    iop_html(
        page,
        "<h1>Job %s%s%s</h1><p class=\"note\">%s%s</p>\n<section class=\"card\"><h2>Verdict</h2>",
        run->alias ? run->alias : run->job, run->name ? " · " : "", run->name ? run->name : "",
        iop_buffer_text(&span), iop_buffer_text(&owner));
    iop_tell_verdict(story, &(struct iop_listener){ show_finding, page });
    iop_html(page, "</section>\n");
    iop_html_traces(page, &story->traces);
    IOP_EACH (chapter, story->chapters)
        show_chapter(page, chapter, chapter == story->chapters.item);
    iop_buffer_free(&owner);
    iop_buffer_free(&span);
}

static void list_story(struct iop_page *page, const struct iop_job_story *story) {
    if (story->chapters.count == 0)
        iop_html_run_row(page, &story->run->run, NULL, false);
    IOP_EACH (chapter, story->chapters)
        if (!chapter->repeats)
            iop_html_run_row(page, &story->run->run, chapter->profile, false);
}

static int tell(struct iop_page *page, const struct iop_database *db, struct iop_job_story story,
                bool in_full, struct iop_error *err) {
    int rc = iop_job_story_read(&story, db, in_full, err);
    if (rc == 0)
        (in_full ? show_story : list_story)(page, &story);
    iop_job_story_free(&story);
    return rc;
}

/* Of an array, or of an id that was used again, all runs are listed and the latest shown. */
int iop_runs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_query *query, bool for_owner, struct iop_error *err) {
    struct iop_kept runs = { 0 };
    int rc = iop_kept_read(&runs, db, IOP_RUN, query, err);
    if (rc != 0 || runs.count == 0) {
        iop_kept_free(&runs);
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
            rc = tell(page, db,
                      (struct iop_job_story){
                          .run = runs.item[runs.count - i].run, query->fs, for_owner },
                      false, err);
        iop_html_table_end(page);
        iop_html(page, "</section>\n");
    }
    for (size_t i = 1; rc == 0 && i <= IOP_MIN(runs.count, RUNS_IN_FULL); i++)
        rc = tell(
            page, db,
            (struct iop_job_story){ .run = runs.item[runs.count - i].run, query->fs, for_owner },
            true, err);
    iop_page_end(page);
    free(title);
    iop_kept_free(&runs);
    return rc;
}

int iop_job_page(struct iop_page *page, const struct iop_database *db, const char *id,
                 bool for_owner, struct iop_error *err) {
    const struct iop_query query = { .known_as = id, .since = IOP_NO_TIME, .until = IOP_NO_TIME };
    return iop_runs_page(page, db, &query, for_owner, err);
}
