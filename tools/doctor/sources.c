/* Reads each source once, as an agent with these settings would. */
#include "runtime/agent/oneshot_read.h"
#include "runtime/base/calendar.h"
#include "runtime/system/disk.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <unistd.h>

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

static const char *fix_for(const struct iop_poller *poller) {
    const char *cause = poller->source->trouble.last.text;
    if (poller->is_overdue)
        return "See whether its file system or daemon hangs. If it is only slow, raise "
               "agent.deadline.";
    if (geteuid() != 0 || strstr(cause, strerror(EACCES)))
        return "Run this check with the agent's privileges; if it has no more, it lacks what "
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
                 "The rest still counts. Look at that line; it may be of an unknown version.", "%s",
                 cause);
    else if (*source->feed.trouble.last.text)
        iop_find(group, IOP_WARNING,
                 "Make the scheduler's accounting answer this user, or the feed misses short jobs.",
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
            iop_examine_job_access(group);
        else
            iop_examine_job_stats(group, oneshot->agent.root, name);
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
