/* What decides whether a source can be read: the agent's user, and the kernel's lockdown. An
 * administrator runs the doctor as root, who can read much that the service cannot. */
#include "runtime/agent/state_folder.h"
#include "runtime/system/disk.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The only capability that is copied, since it is the only one that a drop-in gives to a user. */
#define READ_ANY_FILE (1U << CAP_DAC_READ_SEARCH)

static uint32_t capability_of(pid_t process) {
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, process },
            sets);
    return sets->effective & READ_ANY_FILE;
}

static int become(const struct ucred *agent, const struct passwd *user) {
    uint32_t capability = capability_of(agent->pid) & capability_of(0);
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { capability, capability,
                                                                       0 } };
    struct __user_cap_header_struct own = { _LINUX_CAPABILITY_VERSION_3, 0 };
    if ((user ? initgroups(user->pw_name, agent->gid) : setgroups(0, NULL)) != 0 ||
        prctl(PR_SET_KEEPCAPS, 1) != 0 || setgid(agent->gid) != 0 || setuid(agent->uid) != 0 ||
        syscall(SYS_capset, &own, sets) != 0)
        return -1;
    return prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user clears it */
}

void iop_take_agents_privileges(struct iop_check_group *group) {
    struct iop_agent_settings settings;
    struct ucred agent;
    iop_agent_settings_read(group->call->config, &settings, &(struct iop_error){ "" });
    if (geteuid() != 0 ||
        iop_hook_socket_listener(iop_agent_find(group->call->config, &settings, false), &agent) !=
            0 ||
        agent.uid == 0)
        return;
    const struct passwd *user = getpwuid(agent.uid);
    iop_check_group_turn_to(group, "privileges", NULL);
    if (become(&agent, user) != 0)
        iop_find(group, IOP_WARNING, "Run this check as the agent's user.",
                 "cannot read as the running agent does, as UID %u: %s", agent.uid,
                 strerror(errno));
    else
        iop_find(group, IOP_OK, NULL, "reading as the running agent does: as UID %u, %s %s",
                 agent.uid, capability_of(0) ? "with" : "without", "CAP_DAC_READ_SEARCH");
}

/* The file lists the modes, with the present one in brackets. */
static bool is_locked_down(const char *root) {
    struct iop_buffer modes = { 0 };
    char *path = iop_format("%s/sys/kernel/security/lockdown", root);
    iop_read_file(path, &modes);
    const char *present = strchr(iop_buffer_text(&modes), '[');
    bool is_locked = present && strncmp(present, "[none]", strlen("[none]")) != 0;
    iop_buffer_free(&modes);
    free(path);
    return is_locked;
}

void iop_find_debugfs_closed(const struct iop_check_group *group, const char *root,
                             const char *cause) {
    if (is_locked_down(root))
        iop_find(group, IOP_FAULT,
                 "Boot without lockdown=, and without Secure Boot, which turns it on. The agent "
                 "also needs a mounted debugfs, and root or CAP_DAC_READ_SEARCH.",
                 "%s; the kernel is in lockdown, which closes debugfs even to root", cause);
    else
        iop_find(group, IOP_FAULT,
                 "Mount debugfs (mount -t debugfs none /sys/kernel/debug), and run the agent as "
                 "root or with CAP_DAC_READ_SEARCH, which the drop-in lustre.conf gives.",
                 "%s", cause);
}
