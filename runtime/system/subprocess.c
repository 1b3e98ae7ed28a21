#include "runtime/system/subprocess.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/system/capabilities.h"
#include "runtime/system/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_replaced(const char *variable, char *const *own) {
    size_t length = strcspn(variable, "=");
    while (*own && !(strcspn(*own, "=") == length && strncmp(*own, variable, length) == 0))
        own++;
    return *own;
}

static char **environment_with(char *const *own) {
    IOP_VECTOR(char *) all = { 0 };
    for (char **variable = environ; *variable; variable++)
        if (!is_replaced(*variable, own))
            *IOP_PUSH(all) = *variable;
    for (; *own; own++)
        if (strchr(*own, '='))
            *IOP_PUSH(all) = *own;
    *IOP_PUSH(all) = NULL;
    return all.item;
}

/* The service may have these for the vfs source, and no other program needs them. Each thread has
 * its own ambient set, so this is done by the one that starts the program. */
static void withhold_bpf_capabilities(void) {
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_BPF, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_PERFMON, 0, 0);
}

/* Returns 0 or an errno. */
static int spawn(pid_t *pid, char *const *arguments, char *const *variables, int pipes[3][2]) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    char **environment = environment_with(variables);
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, pipes[fd][fd != STDIN_FILENO], fd);
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    withhold_bpf_capabilities();
    int code = posix_spawnp(pid, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return code;
}

static void close_if_open(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Takes over the ends of `input`. `code` is the errno of making them, or 0. */
static int start(struct iop_subprocess *child, char *const *arguments, char *const *variables,
                 const int input[2], int code) {
    int pipes[3][2] = { { input[0], input[1] }, { -1, -1 }, { -1, -1 } };
    for (size_t i = 1; i < 3 && code == 0; i++)
        code = pipe2(pipes[i], O_CLOEXEC) == 0 ? 0 : errno;
    *child = (struct iop_subprocess){ .output = pipes[1][0], .errors = pipes[2][0] };
    code = code ? code : spawn(&child->pid, arguments, variables, pipes);
    for (size_t i = 0; i < 3; i++) {
        close_if_open(&pipes[i][1]);
        if (code != 0 || i == 0)
            close_if_open(&pipes[i][0]);
    }
    errno = code;
    return code ? -1 : 0;
}

int iop_subprocess_start(struct iop_subprocess *child, char *const *arguments,
                         char *const *variables, const char *input) {
    int ends[2] = { -1, -1 };
    /* The request is far smaller than a pipe, so it can be written before the program starts. */
    bool failed =
        pipe2(ends, O_CLOEXEC) != 0 || (input && write(ends[1], input, strlen(input)) < 0);
    return start(child, arguments, variables, ends, failed ? errno : 0);
}

static void take_complaint(struct iop_subprocess *child) {
    char text[4096];
    ssize_t size = read(child->errors, text, sizeof text - 1);
    if (size <= 0) {
        close_if_open(&child->errors);
        return;
    }
    size_t used = strlen(child->complaint);
    memcpy(child->complaint + used, text,
           IOP_MIN((size_t)size, sizeof child->complaint - 1 - used));
}

ssize_t iop_subprocess_read(struct iop_subprocess *child, char *bytes, size_t size) {
    for (;;) {
        struct pollfd ready[] = { { child->output, POLLIN, 0 }, { child->errors, POLLIN, 0 } };
        if (poll(ready, 2, -1) < 0)
            return -1;
        if (ready[1].revents)
            take_complaint(child);
        if (ready[0].revents)
            return read(child->output, bytes, size);
    }
}

int iop_subprocess_wait(struct iop_subprocess *child, struct iop_error *err) {
    siginfo_t end = { 0 };
    close_if_open(&child->output);
    while (child->errors >= 0)
        take_complaint(child);
    while (waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        ;
    if (end.si_status == 0)
        return 0;
    child->complaint[strcspn(child->complaint, "\n")] = '\0';
    return iop_fail(err, "%s %d%s%s", end.si_code == CLD_EXITED ? "exit status" : "ended by signal",
                    end.si_status, *child->complaint ? ": " : "", child->complaint);
}

void iop_subprocess_reap(const struct iop_subprocess *child) {
    waitpid(child->pid, NULL, 0);
}

static void drain(struct iop_subprocess *child, int milliseconds) {
    char ignored[4096];
    struct pollfd ready[] = { { child->output, POLLIN, 0 }, { child->errors, POLLIN, 0 } };
    if (poll(ready, 2, milliseconds) <= 0)
        return;
    if (ready[0].revents && read(child->output, ignored, sizeof ignored) <= 0)
        close_if_open(&child->output);
    if (ready[1].revents)
        take_complaint(child);
}

/* The end of its output is not waited for, since a child that it leaves behind may keep that open.
 */
int iop_subprocess_run(char *const *arguments, const char *input, int64_t timeout,
                       struct iop_error *err) {
    static char *const not_for_it[] = { "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", NULL };
    struct iop_subprocess child;
    siginfo_t end = { 0 };
    int file = memfd_create("input", MFD_CLOEXEC);
    bool failed = file < 0 || iop_write_at(file, input, strlen(input), 0) != 0;
    if (start(&child, arguments, not_for_it, (int[]){ file, -1 }, failed ? errno : 0) != 0)
        return iop_fail(err, "%s", strerror(errno));
    for (iop_time deadline = iop_steady_clock() + timeout;
         waitid(P_PID, (id_t)child.pid, &end, WEXITED | WNOWAIT | WNOHANG) == 0 && !end.si_pid &&
         iop_steady_clock() < deadline;)
        drain(&child, 10);
    if (!end.si_pid)
        kill(-child.pid, SIGKILL);
    drain(&child, 0);
    close_if_open(&child.errors);
    iop_subprocess_wait(&child, err);
    iop_subprocess_reap(&child);
    if (end.si_pid)
        return end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
    iop_error_set(err, "it was killed after %s", iop_duration_label(iop_seconds(timeout)).text);
    return 128 + SIGKILL;
}
