/* A dead mount or name server can hold a call for ever, and no thread can be freed from that. So
 * each check group is a process, which shares no pipe with whoever reads the output, and can be
 * left. */
#include "tools/doctor/doctor.h"

#include "runtime/agent/settings.h"
#include "runtime/base/calendar.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/output/text_table.h"
#include "runtime/system/disk.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the check groups have found, on its way from their processes to the output. */

/* A text that does not apply is empty. */
struct doctor_finding {
    enum iop_status status;
    char check[32], subject[512], summary[1024], fix[512];
};

/* Starts out zeroed. */
struct doctor_findings {
    IOP_VECTOR(struct doctor_finding) all;
    size_t with[IOP_STATUSES];
};

/* Of findings in a row that have the same fix, such as a rack of silent nodes. */
enum { MOST_SHOWN = 10 };

static const char *const statuses[] = { "ok", "skipped", "warning", "fault" };
static const char *const titles[] = { "STATUS", "CHECK", "SUBJECT", "SUMMARY", "FIX", NULL };

void iop_find(const struct iop_check_group *group, enum iop_status status, const char *fix,
              const char *format, ...) {
    struct doctor_finding finding = { .status = status };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.summary, sizeof finding.summary, format, arguments);
    va_end(arguments);
    snprintf(finding.check, sizeof finding.check, "%s", group->check);
    snprintf(finding.subject, sizeof finding.subject, "%s", group->subject ? group->subject : "");
    snprintf(finding.fix, sizeof finding.fix, "%s", fix ? fix : "");
    uint64_t size = (uint64_t)lseek(group->findings, 0, SEEK_END);
    /* Over the piece that a killed process may have left. */
    if (iop_write_at(group->findings, &finding, sizeof finding, size - size % sizeof finding) != 0)
        iop_out_of_memory();
}

/* Adds those that iop_find wrote to the file. */
static void collect_findings(struct doctor_findings *findings, int file) {
    struct doctor_finding finding;
    for (uint64_t at = 0; iop_read_at(file, &finding, sizeof finding, at) == 0;
         at += sizeof finding) {
        *IOP_PUSH(findings->all) = finding;
        findings->with[finding.status]++;
    }
}

static void add_note(struct iop_text_table *grid, char *note) {
    for (size_t i = 0; i < 3; i++)
        iop_text_cell(grid, "");
    iop_text_cell(grid, note);
    free(note);
}

static void print_table(const struct doctor_findings *findings) {
    enum { WIDEST_SUBJECT = 32 };
    const char *const columns[] = { titles[0], titles[1], titles[2], titles[3], NULL };
    struct iop_text_table grid = { 0 };
    struct iop_buffer text = { 0 };
    size_t alike = 0;
    iop_text_table_start(&grid, columns);
    IOP_EACH (finding, findings->all) {
        if (++alike <= MOST_SHOWN) {
            iop_text_cell(&grid, statuses[finding->status]);
            iop_text_cell(&grid, finding->check);
            iop_text_short_cell(&grid, *finding->subject ? finding->subject : NULL, WIDEST_SUBJECT);
            iop_text_cell(&grid, finding->summary);
        }
        bool is_last = finding == &findings->all.item[findings->all.count - 1];
        if (!is_last && *finding->fix && strcmp(finding->fix, finding[1].fix) == 0)
            continue;
        if (alike > MOST_SHOWN)
            add_note(&grid, iop_format("and %zu more; --format json has all", alike - MOST_SHOWN));
        if (*finding->fix)
            add_note(&grid, iop_format("-> %s", finding->fix));
        alike = 0;
    }
    iop_text_table_flush(&grid, &text);
    size_t faults = findings->with[IOP_FAULT], warnings = findings->with[IOP_WARNING];
    printf("%s\n%zu fault%s, %zu warning%s\n", iop_buffer_text(&text), faults,
           faults == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
    iop_buffer_free(&text);
    iop_text_table_free(&grid);
}

static struct iop_value value_of(const char *text) {
    return iop_text_value(*text ? text : NULL);
}

static void print_findings(const struct doctor_findings *findings, enum iop_format format) {
    if (format == IOP_FORMAT_TABLE) {
        print_table(findings);
        return;
    }
    struct iop_row_writer *rows = iop_row_writer_create(format, titles, NULL);
    IOP_EACH (finding, findings->all)
        iop_row_writer_add(
            rows, "finding",
            (struct iop_value[]){ value_of(statuses[finding->status]), value_of(finding->check),
                                  value_of(finding->subject), value_of(finding->summary),
                                  value_of(finding->fix) });
    iop_row_writer_destroy(rows);
}

static void free_findings(struct doctor_findings *findings) {
    free(findings->all.item);
}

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
      .help = "The parts to check, separated by commas: sources, agent, kafka, and on a server "
              "also cluster and database. By default, all are checked." },
    { IOP_OPTION(iop_doctor_settings, timeout, DURATION), .fallback = "30s", .min = IOP_SECOND,
      .max = IOP_DAY,
      .help = "The time limit for each part. A part that takes longer is reported as a fault." },
    { IOP_OPTION(iop_doctor_settings, nodes, TEXT), .check = check_hostlist,
      .help = "The nodes that should have an agent, such as n[001-600]. Without this list, a node "
              "that has never reported goes unnoticed." },
    { IOP_OPTION(iop_doctor_settings, window, DURATION), .fallback = "15m", .min = IOP_SECOND,
      .max = 366 * IOP_DAY,
      .help = "How far back the input topic is read to see which nodes report." },
    { IOP_OPTION(iop_doctor_settings, silence, DURATION), .fallback = "60s", .max = IOP_DAY,
      .help = "A node counts as silent if it has sent nothing for this long, and for at least "
              "three of its intervals." },
    { 0 },
};

struct doctor_process {
    const struct iop_check_group_kind *kind;
    pid_t process;
    int findings, said; /* files in memory */
};

static int begin(struct doctor_process *process, struct iop_check_group group,
                 struct iop_error *err) {
    group.findings = process->findings = memfd_create("findings", MFD_CLOEXEC);
    process->said = memfd_create("said", MFD_CLOEXEC);
    process->process = process->findings < 0 || process->said < 0 ? -1 : fork();
    if (process->process < 0)
        return iop_fail(err, "cannot start a process: %s", strerror(errno));
    if (process->process > 0)
        return 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    dup2(process->said, STDOUT_FILENO);
    dup2(process->said, STDERR_FILENO);
    process->kind->examine(&group);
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
static void await(const struct doctor_process *process, struct iop_check_group group) {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(process->process, &status, WNOHANG)) == 0 &&
           iop_steady_clock() < group.deadline + GRACE)
        iop_sleep(IOP_SECOND / 100);
    group.findings = process->findings;
    iop_check_group_turn_to(&group, "exam", process->kind->name);
    if (ended == 0) {
        kill(process->process, SIGKILL);
        iop_find(&group, IOP_FAULT,
                 "Look for a mount, a name server or a server that does not answer, or raise "
                 "--timeout.",
                 "not finished within %s",
                 iop_duration_label(iop_seconds(group.settings.timeout)).text);
    } else if (status != 0) {
        iop_find(&group, IOP_FAULT, "Report it as a bug, with what is on standard error.",
                 "it broke off");
    }
    if (status != 0 || iop_config_get(group.call->config, "librdkafka", "debug"))
        pass_on(process->said);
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
    struct iop_check_group group = { call, .is_for_agent = is_for_agent };
    struct doctor_findings findings = { 0 };
    IOP_VECTOR(struct doctor_process) sittings = { 0 };
    uint64_t chosen = 0;
    iop_config_fill(call->config, "doctor", &group.settings);
    if (choose(kinds, group.settings.only, &chosen, err) != 0 ||
        iop_agent_settings_read(call->config, &(struct iop_agent_settings){ 0 }, err) != 0)
        return IOP_EXIT_USAGE;
    group.deadline = iop_steady_clock() + group.settings.timeout - GRACE;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, there is no status to wait for */
    int rc = 0;
    for (size_t i = 0; kinds[i].name && rc == 0; i++) {
        struct doctor_process process = { .kind = &kinds[i] };
        if (!(chosen & IOP_BIT(i)))
            continue;
        rc = begin(&process, group, err);
        if (rc == 0)
            *IOP_PUSH(sittings) = process;
    }
    IOP_EACH (process, sittings) {
        await(process, group);
        collect_findings(&findings, process->findings);
        close(process->findings);
        close(process->said);
    }
    print_findings(&findings, call->general.format);
    bool fails = findings.with[IOP_FAULT] || (call->general.strict && findings.with[IOP_WARNING]);
    free_findings(&findings);
    free(sittings.item);
    return rc || fails ? IOP_EXIT_FAILURE : IOP_EXIT_OK;
}
