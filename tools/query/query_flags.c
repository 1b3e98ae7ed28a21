#include "tools/query/query_flags.h"

#include "runtime/database/load_query.h"

int iop_check_side(const char *text, struct iop_error *err) {
    if (strcmp(text, "client") != 0 && strcmp(text, "server") != 0)
        return iop_fail(err, "expected client or server, got \"%.60s\"", text);
    return 0;
}

const struct iop_option iop_query_options[] = {
    { IOP_OPTION(iop_query, job, TEXT), .help = "Only the job with this id." },
    { IOP_OPTION(iop_query, user, TEXT), .help = "Only this user's jobs." },
    { IOP_OPTION(iop_query, account, TEXT), .help = "Only this account's jobs." },
    { IOP_OPTION(iop_query, name, TEXT), .help = "Only jobs of this name." },
    { IOP_OPTION(iop_query, cluster, TEXT), .help = "Only this cluster's jobs." },
    { IOP_OPTION(iop_query, fs, TEXT), .help = "Only this file system." },
    { IOP_OPTION(iop_query, side, TEXT), .help = "Only this side: client or server." },
    { IOP_OPTION(iop_query, since, TIME),
      .help = "Only what went on after this date and time, or since so long ago (2h, 7d). A "
              "survey takes the jobs that began after it." },
    { IOP_OPTION(iop_query, until, TIME), .help = "Only what began before this." },
    { IOP_OPTION(iop_query, running, FLAG), .help = "Only jobs that have not ended." },
    { IOP_OPTION(iop_query, rule, TEXT), .help = "Only this rule's alerts." },
    { IOP_OPTION(iop_query, severity, CHOICE), .choices = iop_severities, .fallback = "info",
      .help = "Only alerts of this severity, or worse." },
    { IOP_OPTION(iop_query, firing, FLAG), .help = "Only alerts that are not resolved." },
    { IOP_OPTION(iop_query, order, CHOICE), .choices = iop_query_orders, .fallback = "bytes",
      .help = "What comes first: the latest, or the highest." },
    { IOP_OPTION(iop_query, limit, COUNT),
      .help = "At most so many; 0 is all. By default, 25 in a table and all in JSON or CSV." },
    { 0 },
};

struct iop_query iop_query_of_flags(const struct iop_invocation *call) {
    struct iop_query query = { .detail = call->general.detail,
                               .min_duration = call->general.min_duration };
    iop_config_fill(call->config, "query", &query);
    return query;
}

int iop_open_stored(const struct iop_invocation *call, struct iop_database *db,
                    struct iop_query *query, struct iop_error *err) {
    struct iop_database_settings settings = { 0 };
    *db = (struct iop_database){ 0 };
    *query = iop_query_of_flags(call);
    iop_config_fill(call->config, "database", &settings);
    if (!settings.path)
        return iop_misuse(err, "name the database with --db FILE or --db postgresql://...");
    int rc = iop_database_open(db, &settings, false, err);
    if (rc == 0)
        iop_mention_unknown_fs(db, query->fs);
    return rc;
}
