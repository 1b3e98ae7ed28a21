/* A dead mount or name server can hold a call for ever, and no thread can be freed from that. So
 * each check group is a process, which shares no pipe with whoever reads the output, and can be
 * left. */
#include "tools/doctor/doctor.h"

#include "runtime/agent/settings.h"
#include "runtime/base/calendar.h"
#include "runtime/hpc/hostlist.h"
#include "tools/doctor/findings.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In which a check group that sees its time run out can still say so. */
#define GRACE (IOP_SECOND / 2)

static int check_hostlist(const char *list, struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct iop_hosts hosts = { 0 };
    int rc = iop_expand_hostlist(list, names, &hosts, err);
    free(hosts.item);
    iop_names_destroy(names);
    return rc;
}

const struct iop_option iop_doctor_options[] = {
    { IOP_OPTION(iop_doctor_settings, only, TEXT),
      .help = "The parts to look at, with commas between: sources, agent, kafka, and in iopulse "
              "also cluster and database. By default all." },
    { IOP_OPTION(iop_doctor_settings, timeout, DURATION), .fallback = "30s", .min = IOP_SECOND,
      .max = IOP_DAY, .help = "A part that takes longer is given up, which is a fault." },
    { IOP_OPTION(iop_doctor_settings, nodes, TEXT), .check = check_hostlist,
      .help = "The nodes that should have an agent, as a host list. Without it, one that has "
              "never reported is not missed." },
    { IOP_OPTION(iop_doctor_settings, window, DURATION), .fallback = "15m", .min = IOP_SECOND,
      .max = 366 * IOP_DAY, .help = "How much of the latest input is read to see who reports." },
    { IOP_OPTION(iop_doctor_settings, silence, DURATION), .fallback = "60s", .max = IOP_DAY,
      .help = "A node is silent after so long, and at least three of its intervals." },
    { 0 },
};

struct check_process {
    const struct iop_check_group_kind *kind;
    pid_t process;
    int findings, said; /* files in memory */
};

static int begin(struct check_process *check_process, struct iop_check_group check_group,
                 struct iop_error *err) {
    check_group.findings = check_process->findings = memfd_create("findings", MFD_CLOEXEC);
    check_process->said = memfd_create("said", MFD_CLOEXEC);
    check_process->process = check_process->findings < 0 || check_process->said < 0 ? -1 : fork();
    if (check_process->process < 0)
        return iop_fail(err, "cannot start a process: %s", strerror(errno));
    if (check_process->process > 0)
        return 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    dup2(check_process->said, STDOUT_FILENO);
    dup2(check_process->said, STDERR_FILENO);
    check_process->kind->examine(&check_group);
    _exit(0);
}

static void pass_on(int file) {
    char block[4096];
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(file, block, sizeof block, at)) > 0; at += size)
        fwrite(block, 1, (size_t)size, stderr);
}

/* What a check group says on the side repeats its findings, unless it crashes or is asked to
 * debug. */
static void await(const struct check_process *check_process, struct iop_check_group check_group) {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(check_process->process, &status, WNOHANG)) == 0 &&
           iop_steady_clock() < check_group.deadline + GRACE)
        iop_sleep(IOP_SECOND / 100);
    check_group.findings = check_process->findings;
    iop_check_group_turn_to(&check_group, "exam", check_process->kind->name);
    if (ended == 0) {
        kill(check_process->process, SIGKILL);
        iop_find(&check_group, IOP_FAULT,
                 "Look for a mount, a name server or a server that does not answer, or raise "
                 "--timeout.",
                 "not finished within %s",
                 iop_duration_label(iop_seconds(check_group.settings.timeout)).text);
    } else if (status != 0) {
        iop_find(&check_group, IOP_FAULT, "Report it as a bug, with what is on standard error.",
                 "it broke off");
    }
    if (status != 0 || iop_config_get(check_group.call->config, "librdkafka", "debug"))
        pass_on(check_process->said);
}

/* Gives a bit for each check group. */
static int choose(const struct iop_check_group_kind *kinds, const char *list, uint64_t *chosen,
                  struct iop_error *err) {
    *chosen = list ? 0 : UINT64_MAX;
    for (size_t length = 0; list && (*list || !*chosen);
         list += length + strspn(list + length, ", ")) {
        size_t i = 0;
        length = strcspn(list, ", ");
        while (kinds[i].name &&
               (strncmp(kinds[i].name, list, length) != 0 || kinds[i].name[length]))
            i++;
        if (!kinds[i].name)
            return iop_fail(err, "--only: there is no part \"%.*s\"; see --help", (int)length,
                            list);
        *chosen |= IOP_BIT(i);
    }
    return 0;
}

int iop_doctor(const struct iop_invocation *call, const struct iop_check_group_kind *kinds,
               bool is_for_agent, struct iop_error *err) {
    struct iop_check_group check_group = { call, .is_for_agent = is_for_agent };
    struct iop_doctor_findings diagnosis = { 0 };
    IOP_VECTOR(struct check_process) sittings = { 0 };
    uint64_t chosen = 0;
    iop_config_fill(call->config, "doctor", &check_group.settings);
    if (choose(kinds, check_group.settings.only, &chosen, err) != 0 ||
        iop_agent_settings_read(call->config, &(struct iop_agent_settings){ 0 }, err) != 0)
        return IOP_EXIT_USAGE;
    check_group.deadline = iop_steady_clock() + check_group.settings.timeout - GRACE;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, there is no status to wait for */
    int rc = 0;
    for (size_t i = 0; kinds[i].name && rc == 0; i++) {
        struct check_process check_process = { .kind = &kinds[i] };
        if (!(chosen & IOP_BIT(i)))
            continue;
        rc = begin(&check_process, check_group, err);
        if (rc == 0)
            *IOP_PUSH(sittings) = check_process;
    }
    IOP_EACH (check_process, sittings) {
        await(check_process, check_group);
        iop_doctor_findings_collect(&diagnosis, check_process->findings);
        close(check_process->findings);
        close(check_process->said);
    }
    iop_doctor_findings_print(&diagnosis, call->general.format);
    bool fails = diagnosis.with[IOP_FAULT] || (call->general.strict && diagnosis.with[IOP_WARNING]);
    iop_doctor_findings_free(&diagnosis);
    free(sittings.item);
    return rc || fails ? IOP_EXIT_FAILURE : IOP_EXIT_OK;
}
