#include "tools/replay/command.h"
#include "runtime/host/replay_host.h"
#include "runtime/output/fs_totals.h"
#include "runtime/publish/replay_publisher.h"
#include "runtime/replay/replay.h"
#include "runtime/replay/result_buffer.h"
#include "sinks/database/database.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/shared_flags.h"
#include "tools/cli/sinks.h"
#include "tools/replay/darshan_jobs.h"
#include "tools/replay/store.h"
#include "tools/replay/traces.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct replay_settings {
    const char *jobs, *node;
    double speed;
    unsigned layer;
    bool replace, afresh;
};

static const struct iop_option options[] = {
    { IOP_OPTION(replay_settings, jobs, TEXT),
      .help = "A job table from sacct -P, or a folder of them. May be given several times." },
    { IOP_OPTION(replay_settings, node, TEXT),
      .help =
          "The node of snapshots that do not name theirs, or its place in their paths: logs/%n/." },
    { IOP_OPTION(replay_settings, speed, REAL),
      .help = "A multiple of real time. By default it goes as fast as it can." },
    { IOP_OPTION(replay_settings, layer, CHOICE), .fallback = "posix",
      .choices = (const char *const[]){ "posix", "mpiio", NULL },
      .help = "The layer of a trace that gives the profile, if the job has both." },
    { IOP_OPTION(replay_settings, replace, FLAG),
      .help = "Delete the stored results of each replay that this one overlaps, and of those that "
              "followed it, even if this one lacks some of their nodes or hours. Make the jobs of "
              "known "
              "Darshan logs again." },
    { IOP_OPTION(replay_settings, afresh, FLAG),
      .help = "Store these hours by themselves, and do not go on from a stored replay." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "jobs", "replay", "jobs", "FILE" },
    { "jobs-format", "input", "jobs_format", "NAME" },
    IOP_PROCESSING_FLAGS,
    IOP_TABLE_FLAGS,
    IOP_DIRECTION_FLAGS,
    { "strip-domain", "nodes", "strip_domain", NULL },
    { "strip-suffix", "nodes", "strip_suffix", "LIST" },
    { "node-map", "nodes", "map", "FILE" },
    { "node", "replay", "node", "NAME" },
    { "speed", "replay", "speed", NULL },
    { "layer", "replay", "layer", NULL },
    { "replace", "replay", "replace", NULL },
    { "afresh", "replay", "afresh", NULL },
    { 0 },
};

enum mode {
    PUBLISH,     /* the samples go to Kafka, and `iopulse run` makes the results */
    AT_ONCE,     /* results are stored and printed when all input has been found sound */
    AT_PACE,     /* each result is stored and printed as it comes */
    FOR_COMMAND, /* like AT_ONCE, but another command takes the printer's place */
};

struct replay_session {
    const struct iop_invocation *call;
    enum mode mode;
    struct iop_replay_request request;
    struct replay_settings settings;
    char stream[32];
    struct iop_input_context input_context;
    struct iop_bar bar;
    struct iop_replay *replay;
    struct iop_sink_instances stores;
    struct iop_sink drafting_sink;  /* the database's, with another way to open */
    struct iop_replay_store *store; /* if the database is among them */
    struct iop_result_buffer kept;
    struct iop_sink_instance printer;
    struct iop_sums sums;
    struct iop_traced traced;
    struct iop_darshan_jobs darshan;
    struct iop_pipeline_plan plan;
    struct iop_error failure;
};

static int add_inputs(struct replay_session *session, struct iop_error *err) {
    const struct iop_invocation *call = session->call;
    const char *table = NULL;
    int rc = 0;
    if (session->settings.node &&
        iop_intern_checked(session->input_context.names, session->settings.node,
                           &session->input_context.node, err) != 0)
        return iop_misuse(err, "--node: expected a name of 1 to %d bytes", IOP_NAME_LIMIT);
    for (size_t at = 0; rc == 0 && (table = iop_config_each(call->config, "replay", "jobs", &at));)
        rc = iop_replay_add(session->replay, &table, 1, true, err);
    rc = rc ? rc
            : iop_replay_add(session->replay, (const char *const *)call->arguments, call->count,
                             false, err);
    if (rc == 0 && iop_replay_is_empty(session->replay) && session->darshan.logs.count == 0)
        return iop_fail(err, "the input is empty, or has no counter readings, probes or traces");
    if (rc == 0 && iop_replay_is_empty(session->replay) && session->settings.jobs)
        iop_log("--jobs has no effect without counters, since Darshan's logs name their own jobs");
    return rc;
}

/* Says what was doubtful about the input, once all of it has been read. */
static int judge_input(struct replay_session *session, struct iop_error *err) {
    struct iop_error doubt;
    bool applies_rules = session->mode == AT_ONCE || session->mode == AT_PACE;
    bool has_pass = !iop_replay_is_empty(session->replay); /* and not only Darshan's logs */
    bool is_wrong = has_pass && iop_replay_check_fit(session->replay, applies_rules, &doubt) != 0;
    iop_bar_clear(&session->bar);
    iop_skipped_lines_finish(&session->input_context.skipped_lines);
    if (is_wrong && !iop_input_settings_of(session->call->config).lenient)
        return iop_fail(err, "%s. Nothing was stored; to go on all the same, add --lenient",
                        doubt.text);
    bool doubtful = is_wrong || (has_pass && iop_replay_check(session->replay, &doubt) != 0);
    if (doubtful)
        iop_log("%s", doubt.text);
    if (iop_replay_overlong(session->replay) > 0)
        iop_log("%" PRIu64 " samples span more than --max-gap, so they give no rates. Their I/O is "
                "unattributed, unless one job held the node all that time",
                iop_replay_overlong(session->replay));
    if (session->call->general.strict &&
        (doubtful || session->input_context.skipped_lines.count > 0))
        return iop_fail(err, "--strict: nothing was printed, stored or published");
    return 0;
}

static void note_file_system(void *publisher, const struct iop_record *record) {
    if (publisher && record->type == IOP_SAMPLE)
        iop_replay_publisher_expect(publisher, record->sample->fs->text);
    if (publisher && record->type == IOP_GAUGE)
        iop_replay_publisher_expect(publisher, record->gauge->fs->text);
    if (publisher && record->type == IOP_PROBE)
        iop_replay_publisher_expect(publisher, record->probe->fs);
}

/* What goes out as it is computed cannot be taken back, so the input is read once beforehand. */
static int rehearse(struct replay_session *session, struct iop_replay_publisher *publisher,
                    struct iop_error *err) {
    const struct iop_replay_target nowhere = { .out = { note_file_system, publisher } };
    int rc = IOP_DISORDER;
    while (rc == IOP_DISORDER)
        rc = iop_replay_pass(session->replay, &nowhere, err);
    return rc ? rc : judge_input(session, err);
}

static void warn_of_idle_flags(const struct iop_config *config) {
    static const char *const sections[] = { "database", "attribute", "profile", "signature" };
    const struct iop_setting *setting = NULL;
    for (size_t i = 0; i < IOP_COUNT_OF(sections); i++)
        for (size_t at = 0; (setting = iop_config_next(config, sections[i], &at));)
            if (*setting->origin == '-' && strcmp(setting->key, "max_gap") != 0)
                iop_log("%s has no effect with --brokers; give it to \"iopulse run\"",
                        setting->origin);
}

static int publish(struct replay_session *session, struct iop_error *err) {
    if (iop_kafka_check_config(session->call->config, err) != 0)
        return IOP_EXIT_USAGE;
    static const char advice[] = "Darshan logs are joined in the database and do not go through "
                                 "Kafka; replay them with --db and without brokers";
    if (iop_replay_is_empty(session->replay))
        return iop_fail(err, "%s", advice);
    if (session->darshan.logs.count > 0)
        iop_log("%s", advice);
    warn_of_idle_flags(session->call->config);
    struct iop_replay_publisher *publisher =
        iop_replay_publisher_create(session->call->config, session->stream, &session->failure, err);
    int rc = publisher ? rehearse(session, publisher, err) : -1;
    if (rc == 0) {
        struct iop_replay_target target = { iop_replay_publisher_input(publisher),
                                            &session->failure, .speed = session->settings.speed };
        rc = iop_replay_pass(session->replay, &target, err);
        iop_bar_clear(&session->bar);
    }
    rc = rc ? rc : iop_traced_finish(&session->traced, NULL, err);
    char probes[48] = "";
    if (iop_replay_probes(session->replay) > 0)
        snprintf(probes, sizeof probes, " and %zu probes", iop_replay_probes(session->replay));
    if (rc == 0)
        iop_log("published %" PRIu64 " samples%s as %s; \"iopulse run\" makes the results",
                iop_replay_publisher_samples(publisher), probes, session->stream);
    iop_replay_publisher_destroy(publisher);
    return rc;
}

/* One pass through new processors. */
struct replay_pass {
    struct replay_session *session;
    struct iop_replay_host *host;
    struct iop_replay_target target;
};

/* A paced replay needs no threads, and its results must not wait in their batches. */
static void go_on(struct replay_pass *pass) {
    if (!(pass->target.speed > 0))
        iop_replay_host_start_threads(pass->host);
    pass->target.out = iop_replay_host_input(pass->host);
    pass->target.failure = iop_replay_host_failure(pass->host);
}

static void save_state(void *context, const struct iop_pass_checkpoint *checkpoint) {
    struct replay_pass *pass = context;
    struct replay_session *session = pass->session;
    iop_replay_host_stop_threads(pass->host);
    iop_replay_store_save(session->store, iop_replay_host_pipeline(pass->host), checkpoint);
    iop_result_buffer_mark(&session->kept);
    session->kept.is_provisional = true; /* of those that a paced replay gives from now on */
    go_on(pass);
}

static int compute(struct replay_session *session, struct iop_output results,
                   const struct iop_error *failure, struct iop_error *err) {
    session->plan.results = results;
    struct replay_pass pass = {
        session,
        iop_replay_host_create(&session->plan, session->stream, failure),
        { .speed = session->settings.speed, .checkpoint = save_state, .context = &pass }
    };
    int rc = session->store
                 ? iop_replay_store_load(session->store, iop_replay_host_pipeline(pass.host), err)
                 : 0;
    if (rc == 0) {
        go_on(&pass);
        rc = iop_replay_pass(session->replay, &pass.target, err);
    }
    iop_replay_host_destroy(pass.host);
    return rc == 0 && *failure->text ? iop_fail(err, "%s", failure->text) : rc;
}

static bool is_database(const struct iop_sink_instance *instance) {
    return instance->sink->write == iop_sink_database.write;
}

static void store(void *context, const struct iop_record *record) {
    struct replay_session *session = context;
    IOP_EACH (instance, session->stores) {
        if (is_database(instance))
            iop_replay_store_write(session->store, record, session->kept.is_provisional);
        else
            iop_sink_instance_write(instance, record);
    }
}

/* Whoever has stopped reading, as head does, has not asked for less to be stored. */
static int commit_printer(struct replay_session *session, struct iop_error *err) {
    struct iop_error cause;
    struct pollfd output = { .fd = STDOUT_FILENO };
    if (iop_sink_instance_commit(&session->printer, NULL, 0, &cause) == 0)
        return 0;
    bool is_unread = poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
    return is_unread && session->stores.count > 0 ? 0 : iop_fail(err, "%s", cause.text);
}

static void show(void *context, const struct iop_record *record) {
    struct replay_session *session = context;
    const struct iop_output *out = session->request.out;
    if (session->mode == FOR_COMMAND) {
        if (session->request.types & IOP_BIT(record->type))
            out->take(out->context, record);
    } else if (record->type == IOP_TOTALS ||
               (record->type == IOP_FULLNESS && !session->call->general.records))
        iop_sums_take(&session->sums, record);
    else
        iop_sink_instance_write(&session->printer, record);
}

static int give_results(struct replay_session *session, struct iop_output out,
                        struct iop_error *err) {
    int rc = iop_result_buffer_read(&session->kept, &out, err);
    session->kept.is_provisional = false;
    return rc ? rc : iop_traced_finish(&session->traced, &out, err);
}

static int begin_storing(struct replay_session *session, struct iop_error *err) {
    return session->store ? iop_replay_store_begin(session->store, err) : 0;
}

static void store_elsewhere(void *context, const struct iop_record *record) {
    struct replay_session *session = context;
    IOP_EACH (instance, session->stores)
        if (!is_database(instance))
            iop_sink_instance_write(instance, record);
}

static int give_darshan_jobs(struct replay_session *session,
                             void (*take)(void *context, const struct iop_record *record),
                             struct iop_error *err) {
    return iop_result_buffer_read(&session->darshan.results, &(struct iop_output){ take, session },
                                  err);
}

static int join_darshan_logs(struct replay_session *session, struct iop_error *err) {
    struct iop_sink_instance *database = NULL;
    uint64_t types = session->printer.needs.types | session->request.types;
    IOP_EACH (instance, session->stores) {
        if (is_database(instance))
            database = instance;
        else
            types |= instance->needs.types & ~IOP_BIT(IOP_DARSHAN_LOG);
    }
    if (iop_darshan_jobs_join(&session->darshan, database, types, err) != 0)
        return -1;
    if (session->darshan.unchanged > 0)
        iop_log("jobs that were stored with all their Darshan logs before, and stay as they are: "
                "%" PRIu64 "; --replace makes them again",
                session->darshan.unchanged);
    return give_darshan_jobs(session, store_elsewhere, err);
}

static int end_storing(struct replay_session *session, struct iop_error *err) {
    int rc = session->store ? iop_replay_store_end(session->store, err) : 0;
    rc = rc ? rc : join_darshan_logs(session, err);
    return rc ? rc : iop_sink_instances_commit(&session->stores, err);
}

static int store_results(struct replay_session *session, struct iop_error *err) {
    int rc = session->store ? iop_replay_store_begin_bulk(session->store, err) : 0;
    rc = rc ? rc : give_results(session, (struct iop_output){ store, session }, err);
    rc = rc ? rc : end_storing(session, err);
    if (rc != 0 || !session->store || iop_replay_store_publish(session->store))
        return rc;
    /* Another writer has made the database meanwhile, so the results go into that one. */
    return iop_replay_store_reopen(session->store, err) ? -1 : store_results(session, err);
}

/* It stores first, so that an alert sink keeps no database locked. */
static int compute_at_once(struct replay_session *session, struct iop_error *err) {
    struct iop_result_buffer *kept = &session->kept;
    struct iop_output printer = iop_sink_instance_input(&session->printer);
    int rc = IOP_DISORDER;
    kept->detail = session->plan.needs.detail;
    while (rc == IOP_DISORDER) {
        iop_result_buffer_free(kept);
        rc = compute(session, iop_result_buffer_input(kept), &kept->failure, err);
    }
    rc = rc ? rc : judge_input(session, err);
    if (rc == 0)
        rc = session->stores.count > 0 ? store_results(session, err)
                                       : join_darshan_logs(session, err);
    if (rc == 0 && (session->request.out || session->printer.sink)) {
        rc = give_results(session, (struct iop_output){ show, session }, err);
        rc = rc ? rc : give_darshan_jobs(session, show, err);
    }
    iop_sums_finish(&session->sums, &printer);
    return rc ? rc : commit_printer(session, err);
}

static void deliver(void *context, const struct iop_record *record) {
    struct replay_session *session = context;
    store(session, record);
    iop_sink_instance_write(&session->printer, record);
}

static void deliver_now(void *context, const struct iop_record *record) {
    struct replay_session *session = context;
    deliver(session, record);
    iop_bar_clear(&session->bar);
    if (!*session->failure.text &&
        iop_sink_instances_commit(&session->stores, &session->failure) == 0)
        commit_printer(session, &session->failure);
}

static int compute_at_pace(struct replay_session *session, struct iop_error *err) {
    if (rehearse(session, NULL, err) != 0 || begin_storing(session, err) != 0 ||
        iop_sink_instances_commit(&session->stores, err) != 0)
        return -1;
    int rc = compute(session, (struct iop_output){ deliver_now, session }, &session->failure, err);
    session->kept.is_provisional = false;
    rc = rc ? rc
            : iop_traced_finish(&session->traced, &(struct iop_output){ deliver, session }, err);
    rc = rc ? rc : end_storing(session, err);
    rc = rc ? rc : give_darshan_jobs(session, show, err);
    return rc ? rc : commit_printer(session, err);
}

/* A draft may have to be stored again, and other sinks would then get the results twice. */
static void ask_for_draft(struct replay_session *session) {
    if (session->mode == AT_PACE || session->stores.count != 1 ||
        !is_database(session->stores.item))
        return;
    session->drafting_sink = iop_sink_database;
    session->drafting_sink.open = iop_database_sink_open_draft;
    session->stores.item->sink = &session->drafting_sink;
}

static int open_stores(struct replay_session *session, struct iop_error *err) {
    ask_for_draft(session);
    if (session->stores.count > 0)
        signal(SIGPIPE, SIG_IGN);
    int rc = iop_sink_instances_open(&session->stores, &session->plan.needs, err);
    IOP_EACH (instance, session->stores)
        if (rc == 0 && is_database(instance))
            rc = iop_replay_store_open(&session->store, instance, session->replay, &session->plan,
                                       session->stream,
                                       (struct iop_supersede_choice){ session->settings.replace,
                                                                      session->settings.afresh },
                                       err);
    return rc;
}

static int open_sinks(struct replay_session *session, struct iop_error *err) {
    const struct iop_invocation *call = session->call;
    uint64_t types = 0;
    int rc = iop_chosen_types(call, IOP_USUAL_RESULTS, &types, err);
    session->printer = iop_printing_sink_instance(call, types);
    iop_add_configured_sink_instances(call, types, &session->stores);
    /* A site's settings may name the very archive that is being replayed, or a port in use. */
    for (size_t i = session->stores.count; i-- > 0;)
        if (session->stores.item[i].sink->input == IOP_SINK_SAMPLES ||
            session->stores.item[i].sink->position == IOP_POSITION_RECENT)
            session->stores.item[i] = session->stores.item[--session->stores.count];
    rc = rc ? rc : iop_sink_instance_open(&session->printer, err);
    session->plan.needs = session->printer.needs;
    return rc ? rc : open_stores(session, err);
}

static int open_for_command(struct replay_session *session, struct iop_error *err) {
    const struct iop_invocation *call = session->call;
    if (iop_config_is_on_command_line(call->config, "database", "path"))
        iop_add_configured_sink_instances(call, 0, &session->stores);
    for (size_t i = session->stores.count; i-- > 0;)
        if (strcmp(session->stores.item[i].sink->plugin.name, "database") != 0)
            session->stores.item[i] = session->stores.item[--session->stores.count];
    session->plan.needs.types = session->request.types;
    return open_stores(session, err);
}

static int run_mode(struct replay_session *session, struct iop_error *err) {
    if (session->mode == PUBLISH)
        return publish(session, err);
    int rc =
        session->mode == FOR_COMMAND ? open_for_command(session, err) : open_sinks(session, err);
    if (rc != 0)
        return rc;
    return session->mode == AT_PACE ? compute_at_pace(session, err) : compute_at_once(session, err);
}

static int replay(const struct iop_invocation *call, enum mode mode,
                  struct iop_replay_request request, struct iop_error *err) {
    struct replay_session session = {
        call,
        mode,
        request,
        .input_context = { call->program->plugins.producers, call->config,
                           .names = iop_names_create() },
        .plan = { request.processors ? request.processors : call->program->plugins.processors,
                  .config = call->config },
    };
    iop_config_fill(call->config, "replay", &session.settings);
    snprintf(session.stream, sizeof session.stream, "replay-%016" PRIx64, iop_random_id());
    session.traced =
        (struct iop_traced){ &session.plan, session.stream, .publishes = mode == PUBLISH };
    session.darshan = (struct iop_darshan_jobs){ call->config, session.stream,
                                                 .renews = session.settings.replace };
    struct iop_node_names *nodes =
        iop_node_names_create(call->config, session.input_context.names, err);
    if (nodes)
        session.replay =
            iop_replay_create(&session.input_context,
                              (struct iop_replay_settings){
                                  iop_config_number(call->config, "attribute", "max_gap"), nodes,
                                  session.settings.layer, iop_traced_input(&session.traced),
                                  iop_darshan_jobs_input(&session.darshan) },
                              (struct iop_meter){ iop_bar_show, &session.bar });

    int rc = nodes ? add_inputs(&session, err) : IOP_EXIT_USAGE;
    rc = rc ? rc : run_mode(&session, err);
    if (rc == IOP_DISORDER)
        rc = iop_fail(err, "the input changed while it was being read");
    iop_bar_clear(&session.bar);
    iop_sink_instance_close(&session.printer);
    iop_replay_store_close(session.store);
    iop_result_buffer_free(&session.kept);
    iop_sink_instances_free(&session.stores);
    iop_replay_destroy(session.replay);
    iop_traced_free(&session.traced);
    iop_darshan_jobs_free(&session.darshan);
    iop_node_names_destroy(nodes);
    iop_names_destroy(session.input_context.names);
    return rc;
}

int iop_replay_into(const struct iop_invocation *call, struct iop_replay_request request,
                    struct iop_error *err) {
    return replay(call, FOR_COMMAND, request, err);
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct replay_settings settings = { 0 };
    iop_config_fill(call->config, "replay", &settings);
    enum mode mode = iop_config_get(call->config, "kafka", "brokers") ? PUBLISH
                     : settings.speed > 0                             ? AT_PACE
                                                                      : AT_ONCE;
    return replay(call, mode, (struct iop_replay_request){ 0 }, err);
}

const struct iop_command iop_command_replay = {
    .name = "replay",
    .arguments = "PATH...",
    .summary = "Reads archived logs, and works out what each job did. With --brokers it sends "
               "them to Kafka instead.",
    .example = "iopulse replay logs/ --jobs sacct.txt --timezone Europe/Berlin --db io.db",
    .least = 1,
    .most = SIZE_MAX,
    .flags = flags,
    .options = options,
    .run = run,
};
