/* `iopulse incidents` lists the stored incidents, and `iopulse incident` shows one in full. */
#include "tools/cli/sinks.h"
#include "tools/incident/report.h"
#include "tools/query/query_flags.h"

#include <stdio.h>

static const struct iop_flag list_flags[] = {
    { "fs", "query", "fs", "NAME" },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "limit", "query", "limit", NULL },
    { 0 },
};

static int list(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct iop_database db;
    struct iop_query query;
    uint64_t count = 0;
    int rc = iop_open_stored(call, &db, &query, err);
    query.detail = true;
    rc = rc ? rc : iop_database_query(&db, IOP_INCIDENT, &query, out, &count, err);
    if (rc == 0 && count == 0)
        iop_log("no stored incident matches");
    iop_database_close(&db);
    return rc;
}

static int run_list(const struct iop_invocation *call, struct iop_error *err) {
    return iop_print_records(call, IOP_BIT(IOP_INCIDENT), list, err);
}

const struct iop_command iop_command_incidents = {
    .name = "incidents",
    .arguments = "",
    .summary = "Lists stored incidents, the latest first, with their culprits and their cost.",
    .example = "iopulse incidents --db io.db --since 7d",
    .flags = list_flags,
    .run = run_list,
};

static void print_text(const struct iop_incident_data *data) {
    struct iop_buffer text = { 0 };
    const struct iop_document doc = { .text = &text };
    iop_write_incident_summary(&doc, data);
    iop_write_incident_details(&doc, data);
    fputs(iop_buffer_text(&text), stdout);
    iop_buffer_free(&text);
}

/* Without `out`, as text. */
static int show(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct iop_incident_data data = { 0 };
    struct iop_database db;
    struct iop_query query;
    int rc = iop_open_stored(call, &db, &query, err);
    rc = rc ? rc : iop_incident_data_read(&data, &db, call->arguments[0], err);
    if (rc == 1)
        rc = iop_fail(err, "%s has no incident \"%s\"; `iopulse incidents` lists their ids",
                      db.path, call->arguments[0]);
    iop_database_close(&db);
    if (rc == 0 && out)
        out->take(out->context, data.stored.item);
    else if (rc == 0)
        print_text(&data);
    iop_incident_data_free(&data);
    return rc;
}

static int run_show(const struct iop_invocation *call, struct iop_error *err) {
    return call->general.format == IOP_FORMAT_TABLE
               ? show(call, NULL, err)
               : iop_print_records(call, IOP_BIT(IOP_INCIDENT), show, err);
}

const struct iop_command iop_command_incident = {
    .name = "incident",
    .arguments = "ID",
    .summary = "Shows one incident: what happened when, who caused it, and who lost time.",
    .example = "iopulse incident 3f9a1c07b2de --db io.db",
    .least = 1,
    .most = 1,
    .flags = (const struct iop_flag[]){ { 0 } },
    .run = run_show,
};
