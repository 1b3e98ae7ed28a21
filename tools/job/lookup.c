#include "tools/job/lookup.h"

#include "runtime/base/calendar.h"
#include "tools/job/brief.h"
#include "tools/job/report.h"

const char *const iop_job_forms[] = { "profiles", "text", "brief", "page", NULL };

struct lookup {
    const struct iop_job_lookup *asked;
    const struct iop_database *db;
    const struct iop_output *out;
    struct iop_error *err;
    int rc;
};

static void give_run(void *context, const struct iop_record *record) {
    struct lookup *lookup = context;
    struct iop_query query = iop_query_of_run(&record->run->run);
    uint64_t profiles = 0;
    query.fs = lookup->asked->query.fs;
    query.order = lookup->asked->query.order;
    query.user = lookup->asked->for_owner ? record->run->run.user : query.user;
    lookup->rc |=
        iop_database_query(lookup->db, IOP_PROFILE, &query, lookup->out, &profiles, lookup->err);
    if (profiles == 0 && lookup->rc == 0)
        lookup->out->take(lookup->out->context, record);
}

static int give_records(struct lookup *lookup) {
    uint64_t runs = 0;
    int rc = iop_database_query(lookup->db, IOP_RUN, &lookup->asked->query,
                                &(struct iop_output){ give_run, lookup }, &runs, lookup->err);
    return rc || lookup->rc ? -1 : runs == 0;
}

/* Without users' names, only the tasks of one array are known to have one owner. */
static bool have_one_owner(const struct iop_run_facts *a, const struct iop_run_facts *b) {
    if (a->user || b->user)
        return iop_compare_text(a->user, b->user) == 0;
    return iop_compare_text(a->cluster, b->cluster) == 0 && strcmp(a->job, b->job) != 0;
}

static void describe_choice(struct iop_buffer *text, const struct iop_run_facts *run) {
    iop_buffer_printf(text, "%s%s%s%s from %s", text->size ? " and one of " : "",
                      run->user ? run->user : "an unknown user", run->cluster ? " on " : "",
                      run->cluster ? run->cluster : "", iop_zoned_time_label(run->start).text);
}

/* Keeps the first run, and the first that has another owner. */
static void keep_choice(void *context, const struct iop_record *record) {
    struct iop_record_list *runs = context;
    if (runs->count == 0 ||
        (runs->count == 1 && !have_one_owner(&runs->item[0].run->run, &record->run->run)))
        iop_record_list_add(runs, record);
}

/* Ids are used again, and each cluster has its own. A guess could mail a job to a stranger. */
static int check_owner(const struct lookup *lookup) {
    struct iop_record_list runs = { 0 };
    struct iop_buffer text = { 0 };
    struct iop_query all = lookup->asked->query;
    all.limit = 0;
    int rc =
        iop_database_query(lookup->db, IOP_RUN, &all, &(struct iop_output){ keep_choice, &runs },
                           &(uint64_t){ 0 }, lookup->err);
    if (rc == 0 && runs.count > 1) {
        IOP_EACH (record, runs)
            describe_choice(&text, &record->run->run);
        rc = IOP_AMBIGUOUS_JOB;
        iop_error_set(lookup->err,
                      "the id \"%s\" names a job of %s; say which one is meant with --user, "
                      "--cluster, --since or --until",
                      all.known_as, iop_buffer_text(&text));
    }
    iop_buffer_free(&text);
    iop_record_list_free(&runs);
    return rc;
}

static int look_up(const struct iop_job_lookup *asked, const struct iop_database *db, FILE *text,
                   const struct iop_output *records, struct iop_error *err) {
    struct lookup lookup = { asked, db, records, err, 0 };
    struct iop_page page = { .links = IOP_NO_LINKS };
    int rc = asked->for_owner ? check_owner(&lookup) : 0;
    if (rc != 0)
        return rc;
    if (asked->form == IOP_JOB_PROFILES)
        return give_records(&lookup);
    if (asked->form == IOP_JOB_TEXT)
        return iop_runs_text(text, db, &asked->query, asked->for_owner, err);
    rc = asked->form == IOP_JOB_BRIEF
             ? iop_job_brief(&page.html, db, &asked->query, asked->dashboard_url, err)
             : iop_runs_page(&page, db, &asked->query, asked->for_owner, err);
    if (rc == 0)
        fputs(iop_buffer_text(&page.html), text);
    iop_buffer_free(&page.html);
    return rc;
}

/* A trace that was replayed on its own is a run too, with a uid at most. Its job's report has it,
 * if it is surely that job's, so an owner need not be asked to choose between them. */
int iop_job_look_up(const struct iop_job_lookup *asked, const struct iop_database *db, FILE *text,
                    const struct iop_output *records, struct iop_error *err) {
    struct iop_job_lookup joined = *asked;
    joined.query.joins_traces = asked->for_owner;
    return look_up(&joined, db, text, records, err);
}
