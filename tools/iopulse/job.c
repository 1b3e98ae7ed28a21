#include "tools/cli/sinks.h"
#include "tools/iopulse/commands.h"
#include "tools/iopulse/stored.h"
#include "tools/views/job_text.h"

#include <stdio.h>

static const struct iop_flag flags[] = {
    { "cluster", "query", "cluster", "NAME" },
    { "fs", "query", "fs", "NAME" },
    { 0 },
};

struct lookup {
    struct iop_database db;
    struct iop_query query;
    const struct iop_output *out; /* NULL for text */
    struct iop_buffer text;
    struct iop_error *err;
    int rc;
};

static void describe_profile(void *text, const struct iop_record *record) {
    iop_describe_profile(text, record->profile);
}

/* An array, or an id that was used again, has several runs, each with its own profiles. */
static void take_run(void *context, const struct iop_record *record) {
    struct lookup *lookup = context;
    const struct iop_run_result *run = record->run;
    const struct iop_output as_text = { describe_profile, &lookup->text };
    struct iop_query query = lookup->query;
    uint64_t profiles = 0;
    query.known_as = NULL;
    query.job = run->run.job;
    query.cluster = run->run.cluster;
    query.since = run->run.start - (run->run.end == run->run.start);
    query.until =
        run->run.end == IOP_NO_TIME ? IOP_NO_TIME : IOP_MAX(run->run.end, run->run.start + 1);
    if (!lookup->out)
        iop_describe_run(&lookup->text, run);
    lookup->rc |= iop_database_query(&lookup->db, IOP_PROFILE, &query,
                                     lookup->out ? lookup->out : &as_text, &profiles, lookup->err);
    if (profiles > 0 || lookup->rc != 0)
        return;
    const char *finding = query.fs ? "has no profile on that file system" : iop_explain_no_io(run);
    if (lookup->out) {
        lookup->out->take(lookup->out->context, record);
        iop_say("job %s %s", run->run.job, finding);
    } else {
        iop_buffer_printf(&lookup->text, "\nThe job %s.\n", finding);
    }
}

static int show(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct lookup lookup = { .out = out, .err = err };
    uint64_t runs = 0;
    int rc = iop_open_stored(call, &lookup.db, &lookup.query, err);
    lookup.query = (struct iop_query){ .known_as = call->arguments[0],
                                       .cluster = lookup.query.cluster,
                                       .fs = lookup.query.fs,
                                       .since = IOP_NO_TIME,
                                       .until = IOP_NO_TIME,
                                       .order = lookup.query.order,
                                       .detail = true };
    rc = rc ? rc
            : iop_database_query(&lookup.db, IOP_RUN, &lookup.query,
                                 &(struct iop_output){ take_run, &lookup }, &runs, err);
    if (rc == 0 && runs == 0)
        rc = iop_fail(err, "%s has no job \"%s\"", lookup.db.path, call->arguments[0]);
    fputs(iop_buffer_text(&lookup.text), stdout);
    iop_buffer_free(&lookup.text);
    iop_database_close(&lookup.db);
    return rc ? rc : lookup.rc;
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
    .summary = "Shows one stored job in full, or each task of an array.",
    .example = "iopulse job 4711 --db io.db",
    .least = 1,
    .most = 1,
    .flags = flags,
    .run = run,
};
