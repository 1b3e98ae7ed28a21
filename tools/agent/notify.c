/* The scheduler's hook. What a flag does not say is taken from Slurm's environment. */
#include "runtime/agent/state_folder.h"
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/system/disk.h"
#include "tools/agent/commands.h"

struct event {
    const char *job, *nodes, *cluster, *user, *account, *name, *state, *partition, *qos;
    uint64_t gpus;
    iop_time time, patience;
};

static const struct iop_option options[] = {
    { IOP_OPTION(event, job, TEXT), .help = "The job's id. By default $SLURM_JOB_ID." },
    { IOP_OPTION(event, nodes, TEXT),
      .help = "All of the job's nodes, as a host list. Without it, the event applies to this node "
              "alone, except in slurmctld's hooks." },
    { IOP_OPTION(event, cluster, TEXT), .help = "By default $SLURM_CLUSTER_NAME." },
    { IOP_OPTION(event, user, TEXT), .help = "By default $SLURM_JOB_USER." },
    { IOP_OPTION(event, account, TEXT), .help = "By default $SLURM_JOB_ACCOUNT." },
    { IOP_OPTION(event, name, TEXT), .help = "By default $SLURM_JOB_NAME." },
    { IOP_OPTION(event, partition, TEXT), .help = "By default $SLURM_JOB_PARTITION." },
    { IOP_OPTION(event, qos, TEXT), .help = "By default $SLURM_JOB_QOS." },
    { IOP_OPTION(event, gpus, COUNT), .max = UINT32_MAX,
      .help = "How many GPUs the job has on the event's nodes. For this node's own event, by "
              "default those in $SLURM_JOB_GPUS." },
    { IOP_OPTION(event, state, TEXT), .help = "How the job ended." },
    { IOP_OPTION(event, time, TIME), .help = "When it happened, if not just now." },
    { IOP_OPTION(event, patience, DURATION), .fallback = "500ms", .min = 1000,
      .help = "How long to wait for the agent to take its extra reading." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "job", "notify", "job", "ID" },
    { "nodes", "notify", "nodes", "LIST" },
    { "cluster", "notify", "cluster", "NAME" },
    { "user", "notify", "user", "NAME" },
    { "account", "notify", "account", "NAME" },
    { "name", "notify", "name", "NAME" },
    { "state", "notify", "state", NULL },
    { "time", "notify", "time", NULL },
    { "patience", "notify", "patience", NULL },
    { "state-dir", "agent", "state_dir", "DIR" },
    { "node", "agent", "node", "NAME" },
    { "partition", "notify", "partition", "NAME" },
    { "qos", "notify", "qos", "NAME" },
    { "gpus", "notify", "gpus", NULL },
    { 0 },
};

static const char *given_or(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

/* The id as users know it, or NULL. The caller frees it. */
static char *alias_of_job(void) {
    const char *array = given_or(NULL, "SLURM_ARRAY_JOB_ID");
    const char *task = given_or(NULL, "SLURM_ARRAY_TASK_ID");
    const char *leader = given_or(NULL, "SLURM_HET_JOB_ID");
    const char *offset = given_or(NULL, "SLURM_HET_JOB_OFFSET");
    if (array && task)
        return iop_format("%s_%s", array, task);
    return leader && offset ? iop_format("%s+%s", leader, offset) : NULL;
}

/* Slurm gives a node's hook the ids of the job's GPUs on that node, as in "0,2". */
static uint64_t gpus_on_node(void) {
    const char *ids = given_or(NULL, "SLURM_JOB_GPUS");
    uint64_t count = 0;
    for (const char *at = ids; at; at = strchr(at + 1, ','))
        count++;
    return ids ? count : IOP_NO_COUNT;
}

static int describe(const struct iop_invocation *call, const struct event *event,
                    struct iop_job *job, struct iop_error *err) {
    const char *context = given_or(NULL, "SLURM_SCRIPT_CONTEXT");
    const char *what = call->count ? call->arguments[0] : context ? context : "";
    bool starts = strcmp(what, "start") == 0 || iop_starts_with(what, "prolog");
    if (!starts && strcmp(what, "end") != 0 && !iop_starts_with(what, "epilog"))
        return iop_misuse(err, "expected \"start\" or \"end\", got \"%s\"", what);
    iop_time time = event->time == IOP_NO_TIME ? IOP_RIGHT_NOW : event->time;
    *job =
        (struct iop_job){ .id = given_or(event->job, "SLURM_JOB_ID"),
                          .cluster = given_or(event->cluster, "SLURM_CLUSTER_NAME"),
                          .user = given_or(event->user, "SLURM_JOB_USER"),
                          .account = given_or(event->account, "SLURM_JOB_ACCOUNT"),
                          .name = given_or(event->name, "SLURM_JOB_NAME"),
                          .state = event->state,
                          .partition = given_or(event->partition, "SLURM_JOB_PARTITION"),
                          .qos = given_or(event->qos, "SLURM_JOB_QOS"),
                          .start = starts ? time : IOP_NO_TIME,
                          .end = starts ? IOP_NO_TIME : time,
                          .partial = !event->nodes && !(context && strstr(context, "slurmctld")) };
    job->gpus = iop_config_get(call->config, "notify", "gpus") ? event->gpus
                : job->partial                                 ? gpus_on_node()
                                                               : IOP_NO_COUNT;
    return job->id ? IOP_EXIT_OK : iop_misuse(err, "name the job with --job ID or $SLURM_JOB_ID");
}

/* With --strict the caller sees a failure, and can try again, so the event is not left then. */
static int tell(const struct iop_invocation *call, struct iop_agent_settings *settings,
                struct iop_job job, iop_time patience, struct iop_error *err) {
    struct iop_error also;
    struct iop_hook_event event = { iop_random_id(), &job };
    iop_time now = iop_wall_clock();
    int rc = iop_hook_socket_send(iop_agent_find(call->config, settings, !job.partial), event,
                                  patience, err);
    if (rc == 0 || (rc < 0 && call->general.strict))
        return rc;
    job.start = job.start == IOP_RIGHT_NOW ? now : job.start;
    job.end = job.end == IOP_RIGHT_NOW ? now : job.end;
    bool is_left =
        settings->state_dir && iop_hook_backlog_add(settings->state_dir, event, &also) == 0;
    if (rc < 0)
        return is_left ? iop_fail_at(err, "the event waits for the agent's next start") : -1;
    if (!is_left && settings->state_dir)
        iop_log("the agent has not stored the event yet, and it cannot be left in %s", also.text);
    return 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct event event = { 0 };
    struct iop_agent_settings settings;
    struct iop_job job;
    struct iop_hosts hosts = { 0 };
    struct iop_names *names = iop_names_create();
    iop_config_fill(call->config, "notify", &event);
    const char *nodes = given_or(event.nodes, "SLURM_JOB_NODELIST");
    int rc = describe(call, &event, &job, err);
    rc = rc ? rc : iop_agent_settings_read(call->config, &settings, err);
    if (rc == 0 && !job.partial && nodes)
        rc = iop_expand_hostlist(nodes, names, &hosts, err);
    char *alias = event.job ? NULL : alias_of_job();
    job.alias = alias;
    job.nodes = (struct iop_list){ hosts.item, hosts.count };
    rc = rc ? rc : tell(call, &settings, job, event.patience, err);
    free(alias);
    free(hosts.item);
    iop_names_destroy(names);
    return rc;
}

const struct iop_command iop_command_notify = {
    .name = "notify",
    .arguments = "[start|end]",
    .summary = "Tells this node's agent that a job starts or ends. It exits with 0 whatever "
               "happens, unless --strict is given.",
    .example = "iopulse-agent notify start --job 4711",
    .most = 1,
    .flags = flags,
    .options = options,
    .is_hook = true,
    .run = run,
};
