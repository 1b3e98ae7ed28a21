#include "tools/dashboard/report_jobs.h"

#include "tools/job/list_page.h"

/* A job can have this many profiles, on its file systems and sides, and still leave enough. */
enum { PROFILES_PER_JOB = 6, TOP_ROWS = 15 };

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
static int choose(struct iop_selection *selection, const struct iop_database *db, const char *job,
                  struct iop_error *err) {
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

int iop_selection_make(struct iop_selection *selection, const struct iop_database *db,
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
                rc = rc ? rc : choose(selection, db, list->item[place], err);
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

static int show_chosen(struct iop_page *page, const struct iop_selection *selection,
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

int iop_selection_page(struct iop_page *page, const struct iop_selection *selection,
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

void iop_selection_free(struct iop_selection *selection) {
    IOP_EACH (job, selection->jobs)
        free(*job);
    free(selection->jobs.item);
    iop_map_free(&selection->by_id);
}
