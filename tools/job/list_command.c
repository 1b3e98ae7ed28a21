/* `iopulse jobs` lists stored profiles, filtered and sorted. A table has only the best view of each
 * job and the first rows, while JSON and CSV have all. */
#include "tools/cli/command.h"
#include "tools/cli/sinks.h"
#include "tools/query/client.h"
#include "tools/query/query_flags.h"

enum { TABLE_ROWS = 25, ROWS_IN_AN_ANSWER = 200 };

struct jobs_settings {
    bool all_views;
};

static const struct iop_option options[] = {
    { IOP_OPTION(jobs_settings, all_views, FLAG),
      .help = "List every view of a job's I/O in the table, "
              "as in JSON and CSV, and not only the best." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "user", "query", "user", "NAME" },
    { "account", "query", "account", "NAME" },
    { "name", "query", "name", "NAME" },
    { "cluster", "query", "cluster", "NAME" },
    { "fs", "query", "fs", "NAME" },
    { "side", "query", "side", "SIDE" },
    { "all-views", "jobs", "all_views", NULL },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "running", "query", "running", NULL },
    { "min-duration", "general", "min_duration", NULL },
    { "sort", "query", "order", NULL },
    { "limit", "query", "limit", NULL },
    { "detail", "general", "detail", NULL },
    IOP_CLIENT_FLAGS,
    { 0 },
};

/* The last answer may go past the limit. */
struct limited_output {
    const struct iop_output *out;
    uint64_t limit, count;
};

static void take_if_wanted(void *context, const struct iop_record *record) {
    struct limited_output *limited = context;
    if (limited->count < limited->limit) {
        limited->out->take(limited->out->context, record);
        limited->count++;
    }
}

static int ask_server(struct iop_client *client, const struct iop_query *query,
                      const struct iop_output *out, uint64_t *count, struct iop_error *err) {
    struct limited_output limited = { out, query->limit ? query->limit : UINT64_MAX, 0 };
    uint64_t size = IOP_MIN(limited.limit, ROWS_IN_AN_ANSWER);
    struct iop_client_answer answer = { &(struct iop_output){ take_if_wanted, &limited },
                                        .count = size };
    int rc = 0;
    iop_client_set_filters(client, query);
    iop_client_set(client, "detail", query->detail ? "true" : NULL);
    for (uint64_t page = 1; rc == 0 && answer.count == size && limited.count < limited.limit;
         page++)
        rc = iop_client_ask(client, "api/jobs", size, page, &answer, err);
    *count = limited.count;
    return rc;
}

static int list(const struct iop_invocation *call, const struct iop_output *out,
                struct iop_error *err) {
    struct iop_database db = { 0 };
    struct iop_client *client = NULL;
    struct iop_query query = iop_query_of_flags(call);
    struct jobs_settings settings = { 0 };
    uint64_t count = 0;
    iop_config_fill(call->config, "jobs", &settings);
    int rc = iop_client_open(call, &client, err);
    rc = rc || client ? rc : iop_open_stored(call, &db, &query, err);
    bool shortened =
        call->general.format == IOP_FORMAT_TABLE && !iop_config_get(call->config, "query", "limit");
    query.best_views = call->general.format == IOP_FORMAT_TABLE && !settings.all_views;
    if (shortened)
        query.limit = TABLE_ROWS;
    if (rc == 0)
        rc = client ? ask_server(client, &query, out, &count, err)
                    : iop_database_query(&db, IOP_PROFILE, &query, out, &count, err);
    if (rc == 0 && count == 0)
        iop_log("no stored profile matches");
    if (rc == 0 && count > 0 && iop_query_remark(&query))
        iop_log("%s", iop_query_remark(&query));
    if (rc == 0 && shortened && count == TABLE_ROWS)
        iop_log("the first %d by %s; --limit 0 shows all", TABLE_ROWS,
                iop_query_orders[query.order]);
    iop_database_close(&db);
    iop_client_close(client);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    return iop_print_records(call, IOP_BIT(IOP_PROFILE), list, err);
}

const struct iop_command iop_command_jobs = {
    .name = "jobs",
    .arguments = "",
    .summary = "Lists jobs with their I/O, filtered and sorted.",
    .example = "iopulse jobs --db io.db --fs scratch --since 7d --sort meta",
    .flags = flags,
    .options = options,
    .run = run,
};
