#include "producers/cgroup/layout.h"

#include "runtime/base/scan.h"
#include "runtime/system/disk.h"

#include <glob.h>
#include <stdio.h>

#define CONTROLLERS "cgroup.subtree_control"
#define DIGITS "0123456789"

/* From Slurm 26.05 on, a job's folder is by default "s" and 13 digits to the base 32. */
enum { SLUID_LENGTH = 14 };

static bool is_sluid(const char *name, size_t length) {
    return length == SLUID_LENGTH && *name == 's' &&
           strspn(name + 1, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == length - 1;
}

/* The length of the number in a name such as job_7, or 0. */
static size_t number_after(const char *prefix, const char *name, size_t length) {
    size_t digits = iop_starts_with(name, prefix) ? strspn(name + strlen(prefix), DIGITS) : 0;
    return strlen(prefix) + digits == length && digits <= IOP_JOB_ID_LIMIT ? digits : 0;
}

enum iop_cgroup_file iop_cgroup_classify(const char *path, char job[IOP_JOB_ID_LIMIT + 1]) {
    /* Without the scope, the path is relative to it or has nothing to do with Slurm. */
    const char *scope = strstr(path, "slurmstepd.scope/");
    bool in_job = false, in_user = false;
    path = scope ? scope : path;
    for (size_t length = 0; path[length = strcspn(path, "/")]; path += length + 1) {
        if (length == 0)
            continue;
        if (in_job && (scope || iop_starts_with(path, "step_")))
            return IOP_CGROUP_NO_JOB;
        size_t id = is_sluid(path, length) ? length : number_after("job_", path, length);
        if (id && in_user)
            return IOP_CGROUP_V1;
        snprintf(job, IOP_JOB_ID_LIMIT + 1, "%.*s", (int)id, path + length - id);
        in_job = id > 0;
        in_user = number_after("uid_", path, length) > 0;
    }
    if (iop_starts_with(path, "blkio."))
        return IOP_CGROUP_V1;
    if (strcmp(path, CONTROLLERS) == 0)
        return in_job ? IOP_CGROUP_NO_JOB : IOP_CGROUP_CONTROLLERS;
    return in_job ? IOP_CGROUP_JOB : scope ? IOP_CGROUP_NO_JOB : IOP_CGROUP_OTHER;
}

bool iop_cgroup_has_io(char *controllers) {
    controllers[strcspn(controllers, "\n")] = '\0';
    for (const char *word = iop_next_word(&controllers); *word; word = iop_next_word(&controllers))
        if (strcmp(word, "io") == 0)
            return true;
    return false;
}

static bool is_io_off(const char *folder) {
    struct iop_buffer text = { 0 };
    char *path = iop_format("%s/" CONTROLLERS, folder);
    bool is_off = iop_read_file(path, &text) == 0 && !iop_cgroup_has_io(iop_buffer_text(&text));
    iop_buffer_free(&text);
    free(path);
    return is_off;
}

int iop_cgroup_locate(const char *root, const char *scope, struct iop_error *err) {
    struct iop_plan plan = { .root = root };
    glob_t found = { 0 };
    int rc = 0;
    iop_plan_files(&plan, scope, IOP_MUST_EXIST);
    if (glob(plan.steps.item[0].pattern, GLOB_BRACE, NULL, &found) == 0)
        rc = is_io_off(found.gl_pathv[0]) ? iop_fail(err, IOP_CGROUP_NO_IO) : 0;
    else if (iop_locate_file(root, "/sys/fs/cgroup/blkio", err) == 0)
        rc = iop_fail(err, IOP_CGROUP_NO_V1);
    else
        rc = iop_fail(err, "no cgroup of Slurm at %s%s", root, scope);
    globfree(&found);
    iop_plan_free(&plan);
    return rc;
}

void iop_cgroup_plan(struct iop_plan *plan, const char *scope) {
    char *pattern = iop_format("%s/{" CONTROLLERS ",job_*/io.stat,s[0-9A-Z]*/io.stat}", scope);
    iop_plan_files(plan, pattern, IOP_MAY_BE_ABSENT);
    free(pattern);
}
