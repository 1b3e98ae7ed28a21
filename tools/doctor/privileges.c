/* What decides whether a source can be read: the agent's user, and the kernel's lockdown. An
 * administrator runs the doctor as root, who can read much that the service cannot. */
#include "runtime/agent/state_folder.h"
#include "runtime/system/capabilities.h"
#include "runtime/system/disk.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Those that the drop-ins give to a user. Another user's process gets no others from this one. */
static const struct {
    unsigned number;
    const char *name;
} granted[] = { { CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH" },
                { CAP_BPF, "CAP_BPF" },
                { CAP_PERFMON, "CAP_PERFMON" } };

static uint64_t capabilities_of(pid_t process) {
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, process },
            sets);
    return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

/* The programs that sources run inherit CAP_DAC_READ_SEARCH, as they do from the service. */
static int keep_only(uint64_t capabilities) {
    uint32_t low = (uint32_t)capabilities, high = (uint32_t)(capabilities >> 32);
    uint32_t inherited = low & 1U << CAP_DAC_READ_SEARCH;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { low, low, inherited },
                                                                     { high, high, 0 } };
    struct __user_cap_header_struct own = { _LINUX_CAPABILITY_VERSION_3, 0 };
    if (syscall(SYS_capset, &own, sets) != 0)
        return -1;
    return inherited ? prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0) : 0;
}

static int become(const struct ucred *agent) {
    uint64_t shared = capabilities_of(agent->pid) & capabilities_of(0), kept = 0;
    if (agent->uid == 0)
        return keep_only(shared);
    const struct passwd *user = getpwuid(agent->uid);
    for (size_t i = 0; i < IOP_COUNT_OF(granted); i++)
        kept |= shared & IOP_BIT(granted[i].number);
    if ((user ? initgroups(user->pw_name, agent->gid) : setgroups(0, NULL)) != 0 ||
        prctl(PR_SET_KEEPCAPS, 1) != 0 || setgid(agent->gid) != 0 || setuid(agent->uid) != 0 ||
        keep_only(kept) != 0)
        return -1;
    return prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user clears it */
}

static void tell_privileges(const struct iop_check_group *group) {
    struct iop_buffer text = { 0 };
    for (size_t i = 0; i < IOP_COUNT_OF(granted); i++)
        iop_buffer_printf(&text, ", %s %s",
                          capabilities_of(0) & IOP_BIT(granted[i].number) ? "with" : "without",
                          granted[i].name);
    iop_find(group, IOP_OK, NULL, "reading as the running agent does: as UID %u%s", geteuid(),
             iop_buffer_text(&text));
    iop_buffer_free(&text);
}

/* With the drop-in for GPFS the agent is root, and still lacks most capabilities. */
static bool has_fewer_privileges(const struct ucred *agent) {
    return agent->uid != 0 || capabilities_of(0) & ~capabilities_of(agent->pid);
}

void iop_take_agents_privileges(struct iop_check_group *group) {
    struct iop_agent_settings settings;
    struct ucred agent;
    iop_agent_settings_read(group->call->config, &settings, &(struct iop_error){ "" });
    if (geteuid() != 0 ||
        iop_hook_socket_listener(iop_agent_find(group->call->config, &settings, false), &agent) !=
            0 ||
        !has_fewer_privileges(&agent))
        return;
    iop_check_group_turn_to(group, "privileges", NULL);
    if (become(&agent) != 0)
        iop_find(group, IOP_WARNING, "Run this check as the agent's user.",
                 "cannot read as the running agent does, as UID %u: %s", agent.uid,
                 strerror(errno));
    else
        tell_privileges(group);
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
