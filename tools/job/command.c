/* `iopulse job` shows one stored job as text, in brief, as a page or as records. It reads the
 * database, or asks a server. */
#include "tools/cli/command.h"
#include "tools/cli/sinks.h"
#include "tools/job/lookup.h"
#include "tools/job/verdict.h"
#include "tools/query/client.h"
#include "tools/query/query_flags.h"

struct job_settings {
    const char *page;
    bool brief, for_owner, with_others;
};

static const struct iop_option options[] = {
    { IOP_OPTION(job_settings, brief, FLAG),
      .help = "Print about a dozen lines for the job's owner: what it did, and what to change." },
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
    { "brief", "job", "brief", NULL },
    IOP_CLIENT_FLAGS,
    { "page", "job", "page", "FILE" },
    { "for-owner", "job", "for_owner", NULL },
    { "with-others", "job", "with_others", NULL },
    { 0 },
};

/* The server makes each answer in memory. */
enum { RUNS_IN_AN_ANSWER = 100 };

struct record_printer {
    const struct iop_output *out;
    const char *fs;
};

static void print_record(void *context, const struct iop_record *record) {
    const struct record_printer *printing = context;
    printing->out->take(printing->out->context, record);
    if (record->type == IOP_RUN)
        iop_log("job %s %s", record->run->run.job, iop_explain_no_io(record->run, printing->fs));
}

static int read_database(const struct iop_invocation *call, const struct iop_job_lookup *lookup,
                         FILE *text, const struct iop_output *records, struct iop_error *err) {
    struct iop_database db;
    int rc = iop_open_stored(call, &db, &(struct iop_query){ 0 }, err);
    if (rc == 0) {
        int outcome = iop_job_look_up(lookup, &db, text, records, err);
        if (outcome == IOP_UNKNOWN_JOB)
            iop_error_set(err, "%s has no job \"%s\"", db.path, lookup->query.known_as);
        rc = outcome ? -1 : 0;
    }
    iop_database_close(&db);
    return rc;
}

static int ask_server(struct iop_client *client, const struct iop_job_lookup *lookup, FILE *text,
                      const struct iop_output *records, struct iop_error *err) {
    struct iop_client_answer answer = { .text = text, .records = records, .has_more = true };
    int rc = 0;
    iop_client_set(client, "id", lookup->query.known_as);
    iop_client_set(client, "form", iop_job_forms[lookup->form]);
    iop_client_set(client, "for_owner", lookup->for_owner ? "true" : NULL);
    iop_client_set_filters(client, &lookup->query);
    for (uint64_t page = 1; rc == 0 && answer.has_more; page++)
        rc = iop_client_ask(client, "api/job", RUNS_IN_AN_ANSWER, page, &answer, err);
    return rc;
}

static int fetch(const struct iop_invocation *call, const struct iop_job_lookup *lookup, FILE *text,
                 const struct iop_output *out, struct iop_error *err) {
    struct iop_output records = { print_record, &(struct record_printer){ out, lookup->query.fs } };
    struct iop_client *client = NULL;
    int rc = iop_client_open(call, &client, err);
    if (rc == 0)
        rc = client ? ask_server(client, lookup, text, &records, err)
                    : read_database(call, lookup, text, &records, err);
    iop_client_close(client);
    return rc;
}

/* A failure leaves no file. */
static int save_page(const struct iop_invocation *call, const struct iop_job_lookup *lookup,
                     const char *path, struct iop_error *err) {
    struct iop_page page = { 0 };
    FILE *memory = open_memstream(&page.html.data, &page.html.size);
    if (!memory)
        iop_out_of_memory();
    int rc = fetch(call, lookup, memory, NULL, err);
    fclose(memory);
    rc = rc ? rc : iop_page_save(&page, path, err);
    free(page.html.data);
    return rc;
}

/* `out` is NULL for text. */
static int show(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct job_settings settings = { 0 };
    struct iop_query query = { 0 };
    iop_config_fill(call->config, "job", &settings);
    iop_config_fill(call->config, "query", &query);
    if (settings.for_owner && settings.with_others)
        return iop_misuse(err, "give either --for-owner or --with-others");
    if (settings.brief && (settings.page || settings.with_others || out))
        return iop_misuse(err, "--brief is a text for the owner, so it does not go with --page, "
                               "--with-others or --format");
    const struct iop_job_lookup lookup = {
        .query = { .known_as = call->arguments[0],
                   .cluster = query.cluster,
                   .fs = query.fs,
                   .user = query.user,
                   .since = query.since,
                   .until = query.until,
                   .order = query.order,
                   .detail = true },
        .form = settings.page    ? IOP_JOB_PAGE
                : settings.brief ? IOP_JOB_BRIEF
                : out            ? IOP_JOB_PROFILES
                                 : IOP_JOB_TEXT,
        .for_owner =
            settings.for_owner || settings.brief || (settings.page && !settings.with_others),
        .dashboard_url = call->general.dashboard_url,
    };
    return settings.page ? save_page(call, &lookup, settings.page, err)
                         : fetch(call, &lookup, stdout, out, err);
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
