/* This checks whether Lustre's job stats are on: a client says what it sends, and a server shows
 * what came. On a server, it also checks whether the totals can be read that job stats leave
 * out. */
#include "runtime/base/scan.h"
#include "runtime/base/units.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#define TURN_ON "On the MGS: lctl set_param -P jobid_var=SLURM_JOB_ID jobid_name=%j:%u:%H"
#define TARGETS "/{proc/fs,sys/fs,sys/kernel/debug}/lustre/{obdfilter,mdt}/*/"

/* The source takes an entry that is idle for so long to have expired. */
enum { USUAL_CLEANUP_SECONDS = 600 };

struct head {
    char text[256];
};

/* A job_stats can have many megabytes, and its first lines tell enough. */
static struct head head_of(const char *path) {
    struct head head = { "" };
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
static struct head parameter(const char *root, const char *pattern) {
    glob_t found = files_like(root, pattern);
    struct head value = found.gl_pathc ? head_of(found.gl_pathv[0]) : (struct head){ "" };
    value.text[strcspn(value.text, "\n")] = '\0';
    globfree(&found);
    return value;
}

static void examine_client(const struct iop_check_group *group, const char *root) {
    struct head variable = parameter(root, "/{sys,proc}/fs/lustre/jobid_var"),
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
        struct head value = head_of(found.gl_pathv[i]);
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

void iop_examine_job_stats(struct iop_check_group *group, const char *root, const char *source) {
    iop_check_group_turn_to(group, "job_stats", source);
    if (strcmp(source, "llite") == 0)
        examine_client(group, root);
    if (strcmp(source, "lustre") != 0)
        return;
    examine_server(group, root);
    examine_totals(group, root);
}
