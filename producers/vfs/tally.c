#include "producers/vfs/tally.h"

#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/job_cgroups.h"

#include <fnmatch.h>
#include <glob.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>

#define CGROUP_V2 "/sys/fs/cgroup"
#define CGROUP_V1 CGROUP_V2 "/freezer"
#define V1_SCOPE CGROUP_V1 "/slurm*/uid_*"

static struct {
    pthread_mutex_t lock; /* is not held while anything is asked that could hang */
    size_t users;
    struct iop_vfs_program *program;
    struct iop_vfs_coverage coverage;
    bool has_cgroup_v1;
    const char *scope;
    struct iop_vfs_tally tally;
} shared = { .lock = PTHREAD_MUTEX_INITIALIZER };

const struct iop_vfs_coverage *iop_vfs_tally_start(const struct iop_vfs_plan *plan,
                                                   const char *scope, struct iop_error *err) {
    pthread_mutex_lock(&shared.lock);
    if (!shared.program) {
        iop_buffer_free(&shared.coverage.lacks);
        shared.coverage = (struct iop_vfs_coverage){ 0 };
        shared.has_cgroup_v1 = plan->has_cgroup_v1;
        shared.program = iop_vfs_load(plan, &shared.coverage, err);
    }
    iop_update_text(&shared.scope, shared.has_cgroup_v1 ? V1_SCOPE : scope);
    bool is_loaded = shared.program;
    shared.users += is_loaded;
    pthread_mutex_unlock(&shared.lock);
    return is_loaded ? &shared.coverage : NULL;
}

void iop_vfs_tally_stop(void) {
    pthread_mutex_lock(&shared.lock);
    if (--shared.users == 0) {
        iop_vfs_unload(shared.program);
        shared.program = NULL;
        iop_vfs_tally_free(&shared.tally);
    }
    pthread_mutex_unlock(&shared.lock);
}

static void forget_jobs(struct iop_vfs_tally *tally) {
    IOP_EACH (job, tally->jobs)
        free(*job);
    tally->jobs.count = 0;
}

void iop_vfs_tally_free(struct iop_vfs_tally *tally) {
    forget_jobs(tally);
    free(tally->jobs.item);
    free(tally->rows.item);
    *tally = (struct iop_vfs_tally){ 0 };
}

struct iop_vfs_tally iop_vfs_tally_take(void) {
    pthread_mutex_lock(&shared.lock);
    struct iop_vfs_tally tally = shared.tally;
    shared.tally = (struct iop_vfs_tally){ 0 };
    pthread_mutex_unlock(&shared.lock);
    return tally;
}

/* One update's findings. */
struct update {
    struct iop_vfs_tally tally;
    bool has_scope;
};

/* Only a folder right in the scope counts, since users can name cgroups of their own as they like.
 */
static bool find_job(const struct iop_vfs_entry *entry, char *job) {
    char path[sizeof CGROUP_V1 + sizeof entry->cgroup];
    char *end = stpcpy(path, shared.has_cgroup_v1 ? CGROUP_V1 : CGROUP_V2);
    for (size_t level = 0; level < IOP_VFS_CGROUP_LEVELS && *entry->cgroup[level]; level++) {
        const char *name = entry->cgroup[level];
        size_t length = strlen(name), id = iop_job_id_in_cgroup(name, length);
        if (id && fnmatch(shared.scope, path, FNM_PATHNAME) == 0)
            return stpcpy(job, name + length - id);
        end = stpcpy(stpcpy(end, "/"), name);
    }
    return false;
}

/* Without proctrack/cgroup, a job's processes stay in the cgroup of Slurm's daemons. */
static bool is_under_slurm(const struct iop_vfs_entry *entry) {
    return strstr(entry->cgroup[1], "slurmd.service") ||
           strstr(entry->cgroup[1], "slurmstepd.scope");
}

static void take_entry(void *context, const struct iop_vfs_key *key,
                       const struct iop_vfs_entry *entry) {
    enum { MINOR_BITS = 20 };
    struct update *update = context;
    struct iop_vfs_row *row = IOP_PUSH(update->tally.rows);
    row->device = (uint64_t)(key->device >> MINOR_BITS) << 32 | key->device % (1U << MINOR_BITS);
    row->counts = entry->counts;
    memcpy(row->fs_type, entry->fs_type, sizeof row->fs_type);
    if (find_job(entry, row->name))
        return;
    bool is_outside = update->has_scope && (key->uid == 0 || !is_under_slurm(entry));
    row->owner = is_outside ? IOP_VFS_USER : IOP_VFS_USER_OR_JOB;
    snprintf(row->name, sizeof row->name, "%u", key->uid);
}

static void list_jobs(struct update *update) {
    glob_t found = { 0 };
    update->has_scope = glob(shared.scope, 0, NULL, &found) == 0;
    globfree(&found);
    char *pattern = iop_format("%s/" IOP_JOB_CGROUPS, shared.scope);
    if (glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *name = strrchr(found.gl_pathv[i], '/') + 1;
            size_t length = strlen(name), id = iop_job_id_in_cgroup(name, length);
            if (id)
                *IOP_PUSH(update->tally.jobs) = iop_strdup(name + length - id);
        }
    globfree(&found);
    free(pattern);
}

/* A UID stays a number if it has no login, or one that would not fit in an id. */
static void name_user(char *name) {
    enum { LONGEST_LOGIN = 32 };
    struct passwd entry, *found = NULL;
    char texts[4096];
    uint64_t uid = 0;
    iop_scan_count(name, &uid);
    if (getpwuid_r((uid_t)uid, &entry, texts, sizeof texts, &found) == 0 && found &&
        strlen(found->pw_name) <= LONGEST_LOGIN)
        stpcpy(name, found->pw_name);
}

static void name_users(struct iop_vfs_tally *tally) {
    struct iop_map logins = { 0 }; /* from a UID's digits to the first row that had it */
    IOP_EACH (row, tally->rows) {
        if (row->owner == IOP_VFS_JOB)
            continue;
        const struct iop_vfs_row *first = iop_map_get(&logins, row->name, strlen(row->name));
        if (first) {
            memcpy(row->name, first->name, sizeof row->name);
            continue;
        }
        iop_map_put(&logins, row->name, strlen(row->name), row);
        name_user(row->name);
    }
    iop_map_free(&logins);
}

static void add_to_tally(struct iop_vfs_tally *tally, struct iop_vfs_tally *more) {
    IOP_EACH (row, more->rows)
        *IOP_PUSH(tally->rows) = *row;
    forget_jobs(tally);
    IOP_EACH (job, more->jobs)
        *IOP_PUSH(tally->jobs) = iop_strdup(*job);
    tally->missed += more->missed;
}

int iop_vfs_tally_update(struct iop_error *err) {
    struct update update = { 0 };
    int rc = 0;
    pthread_mutex_lock(&shared.lock);
    if (shared.program) {
        list_jobs(&update);
        rc = iop_vfs_take_entries(shared.program, take_entry, &update, &update.tally.missed, err);
    }
    pthread_mutex_unlock(&shared.lock);
    name_users(&update.tally);
    pthread_mutex_lock(&shared.lock);
    if (shared.program)
        add_to_tally(&shared.tally, &update.tally);
    pthread_mutex_unlock(&shared.lock);
    iop_vfs_tally_free(&update.tally);
    return rc;
}
