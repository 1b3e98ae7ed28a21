/* This checks whether Slurm shows this user the jobs of all others. With PrivateData=jobs it
 * shows them only to root, SlurmUser and operators. Anyone else gets an empty list and no error,
 * just as from an idle cluster. Operators are made by name but known by their UID on the
 * controller, and a system user such as the feed's often has another on each host. */
#include "runtime/base/scan.h"
#include "runtime/system/subprocess.h"
#include "tools/doctor/check.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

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

void iop_examine_job_access(struct iop_check_group *group) {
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
