/* This checks whether this node's agent runs, and has a fit place for its spool. */
#include "runtime/agent/state_folder.h"
#include "runtime/base/units.h"
#include "runtime/hpc/mounts.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define USE_LOCAL_FOLDER \
    "Set agent.state_dir to a folder on a local disk, such as /var/lib/iopulse."

/* Returns whether it may be running. */
static bool examine_socket(struct iop_check_group *group, struct iop_agent_settings *settings) {
    struct iop_error err;
    iop_check_group_turn_to(group, "agent", settings->node);
    int cause = iop_hook_socket_ping(iop_agent_find(group->call->config, settings, false), &err);
    if (cause == 0)
        iop_find(group, IOP_OK, NULL, "running, and listening for job hooks");
    else if (cause == EACCES)
        iop_find(group, IOP_SKIPPED, NULL, "only root and the agent's user can tell if it runs");
    else if (group->is_for_agent)
        iop_find(group, IOP_WARNING,
                 "Start it (systemctl start iopulse-agent). If it runs, give this check and the "
                 "hooks the same settings, with -c.",
                 "%s", err.text);
    else
        iop_find(group, IOP_SKIPPED, NULL, "none runs on this host with these settings");
    return cause == 0 || cause == EACCES;
}

static void examine_folder(struct iop_check_group *group, const struct iop_agent_settings *settings,
                           bool is_running) {
    const char *folder = settings->state_dir;
    struct iop_mount mount;
    struct iop_error err;
    struct stat status;
    if (iop_mount_of(folder, &mount, &err) != 0)
        iop_find(group, errno == ENOENT || errno == EACCES ? IOP_SKIPPED : IOP_FAULT,
                 errno == ENOENT || errno == EACCES ? NULL : USE_LOCAL_FOLDER, "%s",
                 errno == ENOENT ? "not there yet; the agent makes it" : err.text);
    else if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode))
        iop_find(group, IOP_FAULT, USE_LOCAL_FOLDER, "it is not a folder");
    else if (mount.is_remote)
        iop_find(group, IOP_WARNING, USE_LOCAL_FOLDER,
                 "on %s, so the agent stalls with it, and other nodes may share it", mount.kind);
    else if (!is_running && access(folder, W_OK | X_OK) != 0)
        iop_find(group, IOP_WARNING, "Give it to the agent's user, or run this check as that user.",
                 "this user cannot write to it: %s", strerror(errno));
    else if (mount.available < settings->spool_limit)
        iop_find(group, IOP_WARNING,
                 "Make room there. If the spool fills while Kafka is down, the agent pauses its "
                 "readings.",
                 "%s free, and the spool may need %s", iop_size_label((double)mount.available).text,
                 iop_size_label((double)settings->spool_limit).text);
    else
        iop_find(group, IOP_OK, NULL, "on %s, with %s free", mount.kind,
                 iop_size_label((double)mount.available).text);
}

void iop_examine_agent(struct iop_check_group *group) {
    struct iop_agent_settings settings;
    iop_agent_settings_read(group->call->config, &settings, &(struct iop_error){ "" });
    bool is_running = examine_socket(group, &settings);
    iop_check_group_turn_to(group, "state_dir", settings.state_dir);
    if (!is_running && !group->is_for_agent)
        return;
    if (settings.state_dir)
        examine_folder(group, &settings, is_running);
    else if (is_running)
        iop_find(group, IOP_SKIPPED, NULL, "its location depends on the agent's user");
    else
        iop_find(group, IOP_FAULT, USE_LOCAL_FOLDER,
                 "none is set, and this user has no home folder");
}
