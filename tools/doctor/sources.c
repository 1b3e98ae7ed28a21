/* This group reads each source once, as an agent with these settings would. It also checks what
 * Lustre and Slurm need to tell of jobs. */
#include "runtime/agent/oneshot_read.h"
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/base/units.h"
#include "runtime/system/disk.h"
#include "runtime/system/subprocess.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <glob.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* This checks whether Lustre's job stats are on: a client says what it sends, and a server shows
 * what came. On a server, it also checks whether the totals can be read that job stats leave
 * out. */

#define TURN_ON "On the MGS: lctl set_param -P jobid_var=SLURM_JOB_ID jobid_name=%j:%u:%H"
#define TARGETS "/{proc/fs,sys/fs,sys/kernel/debug}/lustre/{obdfilter,mdt}/*/"

/* The source takes an entry that is idle for so long to have expired. */
enum { USUAL_CLEANUP_SECONDS = 600 };

struct source_head {
    char text[256];
};

/* A job_stats can have many megabytes, and its first lines tell enough. */
static struct source_head head_of(const char *path) {
    struct source_head head = { "" };
    FILE *file = fopen(path, "re");
    if (file) {
        head.text[fread(head.text, 1, sizeof head.text - 1, file)] = '\0';
        fclose(file);
    }
    return head;
}

/* Free the result with globfree. */
static glob_t files_like(const char *root, const char *pattern) {
    struct iop_plan plan = { .root = root };
    glob_t found = { 0 };
    iop_plan_files(&plan, pattern, IOP_MAY_BE_HIDDEN);
    glob(plan.steps.item[0].pattern, GLOB_BRACE, NULL, &found);
    iop_plan_free(&plan);
    return found;
}

/* Empty if it is not there. */
static struct source_head parameter(const char *root, const char *pattern) {
    glob_t found = files_like(root, pattern);
    struct source_head value =
        found.gl_pathc ? head_of(found.gl_pathv[0]) : (struct source_head){ "" };
    value.text[strcspn(value.text, "\n")] = '\0';
    globfree(&found);
    return value;
}

static void examine_client(const struct iop_check_group *group, const char *root) {
    struct source_head variable = parameter(root, "/{sys,proc}/fs/lustre/jobid_var"),
                       form = parameter(root, "/{sys,proc}/fs/lustre/jobid_name");
    if (!*variable.text)
        iop_find(group, IOP_SKIPPED, NULL, "jobid_var cannot be read");
    else if (strcmp(variable.text, "disable") == 0)
        iop_find(group, IOP_WARNING, TURN_ON,
                 "off: the servers cannot tell this node's jobs apart");
    else if (strcmp(variable.text, "procname_uid") == 0)
        iop_find(group, IOP_WARNING, TURN_ON,
                 "jobid_var is procname_uid, which names programs and users, but no jobs");
    else
        iop_find(group, IOP_OK, NULL, "on: jobid_var=%s%s%s", variable.text,
                 *form.text ? " jobid_name=" : "", form.text);
}

static void examine_cleanup(const struct iop_check_group *group, const char *root) {
    glob_t found = files_like(root, TARGETS "job_cleanup_interval");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct source_head value = head_of(found.gl_pathv[i]);
        char *rest = value.text;
        uint64_t seconds = 0;
        value.text[strcspn(value.text, "\n")] = '\0';
        if (!iop_scan_count(iop_next_word(&rest), &seconds) || seconds == USUAL_CLEANUP_SECONDS)
            continue;
        iop_find(group, IOP_WARNING,
                 "On the MGS: lctl set_param -P obdfilter.*.job_cleanup_interval=600 "
                 "mdt.*.job_cleanup_interval=600",
                 "%s is %s, so an entry that expires and returns can be miscounted",
                 found.gl_pathv[i], value.text);
    }
    globfree(&found);
}

static void examine_server(const struct iop_check_group *group, const char *root) {
    glob_t found = files_like(root, TARGETS "job_stats");
    size_t filled = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        filled += strstr(head_of(found.gl_pathv[i]).text, "job_id:") != NULL;
    if (found.gl_pathc == 0)
        iop_find(group, IOP_SKIPPED, NULL, "no target with job_stats is mounted here");
    else if (filled == 0)
        iop_find(group, IOP_WARNING, TURN_ON,
                 "no target has an entry: the clients send no ids, or have long been idle");
    else
        iop_find(group, IOP_OK, NULL, "on: %zu of %zu targets have entries", filled,
                 found.gl_pathc);
    globfree(&found);
    examine_cleanup(group, root);
}

static bool has_totals(const char *root, const char *target) {
    glob_t found = files_like(root, TARGETS "{stats,md_stats}");
    char *folder = iop_format("/%s/", target);
    bool has = false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        has |= strstr(found.gl_pathv[i], folder) != NULL;
    free(folder);
    globfree(&found);
    return has;
}

/* The source is up with job_stats alone, which newer servers keep in /proc while the totals are in
 * debugfs. Their targets are listed in /sys, where anyone can look. */
static void examine_totals(struct iop_check_group *group, const char *root) {
    glob_t targets = files_like(root, "/{proc,sys}/fs/lustre/{obdfilter,mdt}/*-{OST,MDT}*");
    char *debugfs = iop_format("%s/sys/kernel/debug/lustre", root);
    bool is_closed = stat(debugfs, &(struct stat){ 0 }) != 0 && errno == EACCES;
    iop_check_group_turn_to(group, "target_stats", "lustre");
    for (size_t i = 0; i < targets.gl_pathc; i++) {
        const char *target = strrchr(targets.gl_pathv[i], '/') + 1;
        bool is_newer = iop_starts_with(targets.gl_pathv[i] + strlen(root), "/sys/");
        if (!(is_closed || is_newer) || has_totals(root, target))
            continue;
        char *cause = iop_format("the stats of %s cannot be read in /sys/kernel/debug, so I/O "
                                 "without a job id is not counted",
                                 target);
        iop_find_debugfs_closed(group, root, cause);
        free(cause);
        break;
    }
    free(debugfs);
    globfree(&targets);
}

static void examine_job_stats(struct iop_check_group *group, const char *root, const char *source) {
    iop_check_group_turn_to(group, "job_stats", source);
    if (strcmp(source, "llite") == 0)
        examine_client(group, root);
    if (strcmp(source, "lustre") != 0)
        return;
    examine_server(group, root);
    examine_totals(group, root);
}

/* This checks whether Slurm shows this user the jobs of all others. With PrivateData=jobs it
 * shows them only to root, SlurmUser and operators. Anyone else gets an empty list and no error,
 * just as from an idle cluster. Operators are made by name but known by their UID on the
 * controller, and a system user such as the feed's often has another on each host. */

#define MAKE_OPERATOR                                                           \
    "Make the feed's user an operator (sacctmgr add user NAME account=ACCOUNT " \
    "adminlevel=operator), with the same UID here and on the controller."

/* What the controller says of a user. Starts out zeroed. */
struct standing {
    bool sees_all;
    const char *other_uid; /* the digits of the one that it has for this user's name */
};

/* Runs "PROGRAM show WHAT [OPTION]". The program lies beside squeue. */
static int show(const struct iop_check_group *group, const char *name, const char *what,
                const char *option, struct iop_buffer *text, struct iop_error *err) {
    enum { BLOCK = 8192 };
    const char *squeue = iop_config_get(group->call->config, "slurm", "squeue");
    const char *slash = squeue ? strrchr(squeue, '/') : NULL;
    char *program =
        iop_format("%.*s%s", slash ? (int)(slash + 1 - squeue) : 0, slash ? squeue : "", name);
    struct iop_plan plan = { 0 };
    struct iop_subprocess child;
    iop_plan_program(&plan, name, (const char *[]){ program, "show", what, option, NULL },
                     (const char *[]){ "SLURM_CLUSTERS", "LC_ALL=C", NULL }, NULL);
    int rc =
        iop_subprocess_start(&child, plan.steps.item->arguments, plan.steps.item->environment, NULL)
            ? iop_fail(err, "%s", strerror(errno))
            : 0;
    if (rc == 0) {
        for (ssize_t size = 0;
             (size = iop_subprocess_read(&child, iop_buffer_room(text, BLOCK), BLOCK)) > 0;)
            text->size += (size_t)size;
        rc = iop_subprocess_wait(&child, err);
        iop_subprocess_reap(&child);
    }
    iop_plan_free(&plan);
    free(program);
    return rc ? iop_fail_at(err, "%s", name) : 0;
}

/* From the line "KEY   = VALUE". The caller frees it. */
static char *value_of(const char *config, const char *key) {
    char *start = iop_format("\n%s ", key);
    const char *line = strstr(config, start);
    const char *value = line ? line + strlen(start) : "";
    free(start);
    value += strspn(value, " =");
    return iop_format("%.*s", (int)strcspn(value, "\n"), value);
}

/* sacctmgr shows this host's slurm.conf first, and then the settings of slurmdbd. */
static bool hides_jobs(struct iop_buffer *config) {
    const char *text = iop_buffer_text(config), *daemon = strstr(text, "\nSlurmDBD configuration");
    char *private_data = value_of(daemon ? daemon : text, "PrivateData");
    bool hides = strstr(private_data, "jobs");
    free(private_data);
    return hides;
}

/* `user` is "NAME(UID)", of someone who sees all jobs. */
static void compare(const char *user, const char *own_name, struct standing *standing) {
    size_t length = strcspn(user, "(");
    uint64_t uid = 0;
    if (!user[length] || !iop_is_digit(user[length + 1]))
        return;
    iop_scan_digits(user + length + 1, &uid);
    if (uid == geteuid())
        standing->sees_all = true;
    else if (strlen(own_name) == length && strncmp(user, own_name, length) == 0)
        standing->other_uid = user + length + 1;
}

/* From lines such as "UserName=ada(1004) DefAccount=ops DefWckey= AdminLevel=Operator". */
static void compare_operators(char *users, const char *own_name, struct standing *standing) {
    for (const char *line = NULL; (line = strsep(&users, "\n"));)
        if (iop_starts_with(line, "UserName=") &&
            (strstr(line, " AdminLevel=Operator") || strstr(line, " AdminLevel=Administrator")))
            compare(line + strlen("UserName="), own_name, standing);
}

/* Where only the accounting hides jobs, the feed lacks those that squeue no longer has. */
static void judge_user(const struct iop_check_group *group, struct iop_buffer *config,
                       bool sees_none) {
    const struct passwd *user = getpwuid(geteuid());
    char *name = user ? iop_strdup(user->pw_name) : iop_format("UID %u", geteuid());
    char *slurm_user = value_of(iop_buffer_text(config), "SlurmUser");
    struct iop_buffer users = { 0 };
    struct standing standing = { 0 };
    struct iop_error err;
    compare(slurm_user, name, &standing);
    int rc =
        standing.sees_all ? 0 : show(group, "scontrol", "assoc_mgr", "flags=users", &users, &err);
    compare_operators(iop_buffer_text(&users), name, &standing);
    const char *loss = sees_none ? "the feed sees no jobs of other users"
                                 : "the feed misses the jobs that only sacct has";
    enum iop_status status = sees_none ? IOP_FAULT : IOP_WARNING;
    if (standing.sees_all)
        iop_find(group, IOP_OK, NULL, "Slurm has PrivateData=jobs, and shows %s all jobs", name);
    else if (rc != 0)
        iop_find(group, IOP_WARNING, MAKE_OPERATOR,
                 "Slurm has PrivateData=jobs, and its operators cannot be listed: %s", err.text);
    else if (standing.other_uid)
        iop_find(
            group, status,
            "Give the user one UID on this host, the controller and slurmdbd's host, or run "
            "the feed on the controller.",
            "%s: Slurm has PrivateData=jobs, and %s has UID %u here but %.*s on the controller",
            loss, name, geteuid(), (int)strcspn(standing.other_uid, ")"), standing.other_uid);
    else
        iop_find(group, status, MAKE_OPERATOR,
                 "%s: Slurm has PrivateData=jobs, and the controller knows no operator with the "
                 "UID of %s",
                 loss, name);
    iop_buffer_free(&users);
    free(slurm_user);
    free(name);
}

static void examine_job_access(struct iop_check_group *group) {
    struct iop_buffer controller = { 0 }, accounting = { 0 };
    struct iop_error err;
    iop_check_group_turn_to(group, "job_access", "slurm");
    if (geteuid() == 0)
        iop_find(group, IOP_OK, NULL, "root sees all jobs");
    else if (show(group, "scontrol", "config", NULL, &controller, &err) != 0)
        iop_find(group, IOP_SKIPPED, NULL, "%s", err.text);
    else if (hides_jobs(&controller))
        judge_user(group, &controller, true);
    else if (show(group, "sacctmgr", "config", NULL, &accounting, &err) == 0 &&
             hides_jobs(&accounting))
        judge_user(group, &controller, false);
    else
        iop_find(group, IOP_OK, NULL, "the controller shows all jobs to every user");
    iop_buffer_free(&controller);
    iop_buffer_free(&accounting);
}

#define NOT_WANTED "If it is not wanted here, list only the others in agent.source."

/* What agent.source lists. Starts out zeroed. */
struct named {
    char **item;
    size_t count, capacity;
};

static void read_named(const struct iop_config *config, struct named *named) {
    const char *list = NULL;
    for (size_t at = 0; (list = iop_config_each(config, "agent", "source", &at));)
        for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
            *IOP_PUSH(*named) = iop_format("%.*s", (int)strcspn(list, ", "), list);
}

static bool is_named(const struct named *named, const char *source) {
    IOP_EACH (name, *named)
        if (strcmp(*name, source) == 0)
            return true;
    return false;
}

static void add_source(struct iop_check_group *group, struct iop_oneshot_read *oneshot,
                       const struct named *named, const struct iop_producer *producer) {
    struct iop_error err;
    bool is_wanted = is_named(named, producer->plugin.name);
    iop_check_group_turn_to(group, "source", producer->plugin.name);
    if (!is_wanted && (named->count > 0 || producer->live.on_request))
        iop_find(group, IOP_SKIPPED, NULL, "not read unless agent.source names it");
    else if (iop_oneshot_read_add(oneshot, producer, &err) == 0)
        return;
    else if (!is_wanted)
        iop_find(group, IOP_SKIPPED, NULL, "%s", err.text);
    else if (producer->live.may_appear)
        iop_find(group, IOP_WARNING, "The agent reads it once it is there. " NOT_WANTED, "%s",
                 err.text);
    else
        iop_find(group, IOP_FAULT, "The agent does not start without it. " NOT_WANTED, "%s",
                 err.text);
}

/* Goes by the words of the source's reason. NULL if that is of another kind. */
static const char *fix_for_vfs(const char *cause) {
    static const struct {
        const char *words, *fix;
    } fixes[] = {
        { "has no BTF", "Boot a kernel that was built with CONFIG_DEBUG_INFO_BTF, as those of EL9 "
                        "and Debian 12 are. A container needs the host's /sys. " NOT_WANTED },
        { "CAP_BPF and CAP_PERFMON",
          "Link the drop-in /usr/share/iopulse/systemd/vfs.conf into "
          "/etc/systemd/system/iopulse-agent.service.d, run systemctl daemon-reload, and restart "
          "the agent. Run this check as root. " NOT_WANTED },
        { "needs libbpf", "Install libbpf1 on Debian or Ubuntu, or libbpf on EL9, and restart the "
                          "agent. " NOT_WANTED },
        { "was built without", "Install a package that deploy/package has made, or build again "
                               "with clang, the headers of libbpf and -DIOP_BPF=ON. " NOT_WANTED },
        { "the kernel refuses", "Boot Linux 5.14 or later, without lockdown=confidentiality. The "
                                "agent must be allowed the system call bpf. " NOT_WANTED },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(fixes); i++)
        if (strstr(cause, fixes[i].words))
            return fixes[i].fix;
    return NULL;
}

static const char *fix_for(const struct iop_poller *poller) {
    const char *cause = poller->source->trouble.last.text;
    const struct iop_plugin *plugin = &poller->source->producer->plugin;
    if (strcmp(plugin->name, "vfs") == 0 && fix_for_vfs(cause))
        return fix_for_vfs(cause);
    if (strcmp(plugin->name, "exec") == 0)
        return poller->is_overdue
                   ? "See why the program hangs. If it is only slow, raise exec.deadline."
                   : "Run the program as the agent's user, and compare what it prints with "
                     "docs/sources/exec.md. If it is only long, raise exec.output_limit.";
    if (poller->is_overdue)
        return "See whether its file system or daemon hangs. If it is only slow, raise "
               "agent.deadline.";
    if (geteuid() != 0 || strstr(cause, strerror(EACCES)))
        return "Run this check as root. If it still fails, give the agent the privileges that "
               "docs/sources.md lists. " NOT_WANTED;
    return "Run the program, or read the file, by hand to see more. " NOT_WANTED;
}

static void describe_fs_sides(const struct iop_source *source, struct iop_buffer *text) {
    IOP_EACH (item, source->fs_sides) {
        const struct iop_fs_side *fs_side = *item;
        iop_buffer_printf(text, "%s%s", text->size ? ", " : "readable: ", fs_side->fs->text);
    }
    if (text->size == 0)
        iop_buffer_puts(text, source->producer->yields == IOP_JOB
                                  ? "the scheduler answers"
                                  : "readable, and has no file system now");
}

/* The kernel lists no block device on a node that boots from the network. */
static bool has_no_disks(const char *root) {
    struct iop_buffer devices = { 0 };
    char *path = iop_format("%s/proc/diskstats", root);
    bool is_empty = iop_read_file(path, &devices) == 0 && devices.size == 0;
    iop_buffer_free(&devices);
    free(path);
    return is_empty;
}

static void judge(struct iop_check_group *group, const struct iop_poller *poller) {
    const struct iop_source *source = poller->source;
    const char *cause = source->trouble.last.text;
    struct iop_buffer text = { 0 };
    const char *name = source->producer->plugin.name, *root = source->agent->root;
    const char *devices = iop_config_get(group->call->config, "diskstats", "devices");
    bool is_of_disks = strcmp(name, "diskstats") == 0;
    iop_check_group_turn_to(group, "source", name);
    describe_fs_sides(source, &text);
    if (poller->awaited)
        iop_find(group, IOP_WARNING, "Raise --timeout to see how the read ends.",
                 "still being read, within its deadline of %s",
                 iop_duration_label(iop_seconds(poller->deadline)).text);
    else if (is_of_disks && !poller->is_overdue && has_no_disks(root))
        iop_find(group, IOP_SKIPPED, NULL, "this node has no disks");
    else if (source->last_read == 0 && !poller->is_overdue && strstr(cause, "/sys/kernel/debug"))
        iop_find_debugfs_closed(group, root, cause);
    else if (*cause && source->last_read == 0)
        iop_find(group, IOP_FAULT, fix_for(poller), "%s", cause);
    else if (*cause)
        iop_find(group, IOP_WARNING,
                 "The other lines still count. Look at that line, which may be in a format that "
                 "iopulse does not know.",
                 "%s", cause);
    else if (*source->feed.trouble.last.text)
        iop_find(group, IOP_WARNING,
                 "Give this user access to the scheduler's accounting. Without it, the feed misses "
                 "short jobs.",
                 "%s", source->feed.trouble.last.text);
    else if (is_of_disks && devices && source->fs_sides.count == 0)
        iop_find(group, IOP_WARNING, "Correct diskstats.devices.", "no device matches \"%s\"",
                 devices);
    else
        iop_find(group, IOP_OK, NULL, "%s", iop_buffer_text(&text));
    iop_buffer_free(&text);
}

static void check_names(struct iop_check_group *group, const struct named *named) {
    IOP_EACH (name, *named) {
        iop_check_group_turn_to(group, "source", *name);
        if (strcmp(*name, "notify") == 0)
            iop_find(group, IOP_OK, NULL, "a job feed from the scheduler's hooks");
        else if (!iop_live_producer(group->call->program->plugins.producers, *name))
            iop_find(group, IOP_FAULT, "Correct agent.source; the agent does not start like this.",
                     "there is no such source");
    }
}

static void ignore(void *context, const struct iop_record *record) {
    (void)context;
    (void)record;
}

static void read_all(struct iop_check_group *group, struct iop_oneshot_read *oneshot) {
    struct named named = { 0 };
    read_named(group->call->config, &named);
    for (const struct iop_producer *const *next = group->call->program->plugins.producers; *next;
         next++)
        if ((*next)->live.plan)
            add_source(group, oneshot, &named, *next);
    check_names(group, &named);
    iop_check_group_turn_to(group, "source", NULL);
    if (named.count == 0 && oneshot->pollers.count == 0)
        iop_find(group, group->is_for_agent ? IOP_FAULT : IOP_SKIPPED,
                 "An agent needs the host's /proc and /sys. In a container, name them with --root.",
                 "no source of counters is here");
    iop_oneshot_read_take(oneshot, iop_wall_clock(), group->deadline - iop_steady_clock());
    IOP_EACH (poller, oneshot->pollers)
        judge(group, *poller);
    IOP_EACH (poller, oneshot->pollers) {
        const char *name = (*poller)->source->producer->plugin.name;
        if ((*poller)->source->last_read == 0)
            continue;
        if (strcmp(name, "slurm") == 0)
            examine_job_access(group);
        else
            examine_job_stats(group, oneshot->agent.root, name);
    }
    IOP_EACH (name, named)
        free(*name);
    free(named.item);
}

void iop_examine_sources(struct iop_check_group *group) {
    struct iop_names *names = iop_names_create();
    struct iop_oneshot_read oneshot;
    struct iop_error err;
    iop_take_agents_privileges(group);
    iop_check_group_turn_to(group, "source", NULL);
    if (iop_oneshot_read_open(&oneshot, group->call->config, names,
                              (struct iop_output){ ignore, NULL }, &err) == 0)
        read_all(group, &oneshot);
    else
        iop_find(group, IOP_FAULT, "Correct that setting; the agent does not start like this.",
                 "%s", err.text);
    iop_oneshot_read_close(&oneshot);
    iop_names_destroy(names);
}
