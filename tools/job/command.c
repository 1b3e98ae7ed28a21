/* `iopulse job` shows one stored job as text, as a page or as records. An id can name jobs of
 * several users, so before it writes for an owner it makes sure that there is only one. */
#include "tools/cli/command.h"
#include "runtime/base/calendar.h"
#include "tools/cli/sinks.h"
#include "tools/job/report.h"
#include "tools/job/verdict.h"
#include "tools/query/query_flags.h"

#include <stdio.h>

struct job_settings {
    const char *page;
    bool for_owner, with_others;
};

static const struct iop_option options[] = {
    { IOP_OPTION(job_settings, page, TEXT),
      .help = "Write a web page that can be mailed to the job's owner, in place of the text." },
    { IOP_OPTION(job_settings, for_owner, FLAG),
      .help = "Leave other users' jobs out of the text, as a page does." },
    { IOP_OPTION(job_settings, with_others, FLAG), .help = "Show other users' jobs in the page." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "cluster", "query", "cluster", "NAME" },
    { "fs", "query", "fs", "NAME" },
    { "user", "query", "user", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "page", "job", "page", "FILE" },
    { "for-owner", "job", "for_owner", NULL },
    { "with-others", "job", "with_others", NULL },
    { 0 },
};

struct lookup {
    struct job_settings settings;
    struct iop_database db;
    struct iop_query query;
    const struct iop_output *out; /* NULL for text */
    struct iop_error *err;
    int rc;
};

static void give_run(void *context, const struct iop_record *record) {
    struct lookup *lookup = context;
    struct iop_query query = iop_query_of_run(&record->run->run);
    uint64_t profiles = 0;
    query.fs = lookup->query.fs;
    query.order = lookup->query.order;
    query.user = lookup->settings.for_owner ? record->run->run.user : query.user;
    lookup->rc |=
        iop_database_query(&lookup->db, IOP_PROFILE, &query, lookup->out, &profiles, lookup->err);
    if (profiles > 0 || lookup->rc != 0)
        return;
    lookup->out->take(lookup->out->context, record);
    iop_log("job %s %s", record->run->run.job, iop_explain_no_io(record->run, query.fs));
}

/* These three return 1 if there is no such job. */
static int print_records(struct lookup *lookup) {
    uint64_t runs = 0;
    int rc = iop_database_query(&lookup->db, IOP_RUN, &lookup->query,
                                &(struct iop_output){ give_run, lookup }, &runs, lookup->err);
    return rc || lookup->rc ? -1 : runs == 0;
}

static int print_text(struct lookup *lookup) {
    return iop_runs_text(stdout, &lookup->db, &lookup->query, lookup->settings.for_owner,
                         lookup->err);
}

static int write_page(struct lookup *lookup) {
    struct iop_page page = { .links = IOP_NO_LINKS };
    int rc =
        iop_runs_page(&page, &lookup->db, &lookup->query, lookup->settings.for_owner, lookup->err);
    rc = rc ? rc : iop_page_save(&page, lookup->settings.page, lookup->err);
    iop_buffer_free(&page.html);
    return rc;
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
    int rc = iop_database_query(&lookup->db, IOP_RUN, &lookup->query,
                                &(struct iop_output){ keep_choice, &runs }, &(uint64_t){ 0 },
                                lookup->err);
    if (rc == 0 && runs.count > 1) {
        IOP_EACH (record, runs)
            describe_choice(&text, &record->run->run);
        rc = iop_fail(lookup->err,
                      "the id \"%s\" names a job of %s; say which one is meant with --user, "
                      "--cluster, --since or --until",
                      lookup->query.known_as, iop_buffer_text(&text));
    }
    iop_buffer_free(&text);
    iop_record_list_free(&runs);
    return rc;
}

static int show(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct lookup lookup = { .out = out, .err = err };
    iop_config_fill(call->config, "job", &lookup.settings);
    if (lookup.settings.for_owner && lookup.settings.with_others)
        return iop_misuse(err, "give either --for-owner or --with-others");
    lookup.settings.for_owner |= lookup.settings.page && !lookup.settings.with_others;
    int rc = iop_open_stored(call, &lookup.db, &lookup.query, err);
    lookup.query = (struct iop_query){ .known_as = call->arguments[0],
                                       .cluster = lookup.query.cluster,
                                       .fs = lookup.query.fs,
                                       .user = lookup.query.user,
                                       .since = lookup.query.since,
                                       .until = lookup.query.until,
                                       .order = lookup.query.order,
                                       .detail = true };
    if (rc == 0 && lookup.settings.for_owner)
        rc = check_owner(&lookup);
    if (rc == 0)
        rc = lookup.settings.page ? write_page(&lookup)
             : out                ? print_records(&lookup)
                                  : print_text(&lookup);
    if (rc == 1)
        rc = iop_fail(err, "%s has no job \"%s\"", lookup.db.path, call->arguments[0]);
    iop_database_close(&lookup.db);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_invocation in_full = *call;
    in_full.general.detail = true;
    in_full.general.min_duration = 0;
    if (call->general.format == IOP_FORMAT_TABLE)
        return show(call, NULL, err);
    return iop_print_records(&in_full, IOP_BIT(IOP_RUN) | IOP_BIT(IOP_PROFILE), show, err);
}

const struct iop_command iop_command_job = {
    .name = "job",
    .arguments = "ID",
    .summary = "Shows what one job did, and what was wrong. For an array it shows each task.",
    .example = "iopulse job 4711 --db io.db",
    .least = 1,
    .most = 1,
    .flags = flags,
    .options = options,
    .run = run,
};
