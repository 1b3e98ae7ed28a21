/* This checks whether the database opens, is whole, is of this version, and gets results. It is
 * only read. */
#include "runtime/base/calendar.h"
#include "runtime/database/engine.h"
#include "runtime/database/load_query.h"
#include "runtime/database/sqlite_check.h"
#include "runtime/hpc/mounts.h"
#include "tools/doctor/check.h"

#include <math.h>
#include <sys/stat.h>

#define RUN_A_WRITER "Start \"iopulse run\" with this database as --db. It creates what is missing."

/* Results follow their input by the watermark's wait, and by one interval of load. */
#define TOLERABLE_AGE (10 * IOP_MINUTE)

static void explain_failure(const struct iop_check_group *group, const char *cause) {
    static const struct {
        const char *sign;
        enum iop_status status;
        const char *fix;
    } causes[] = {
        { "nothing is stored in it yet", IOP_WARNING, RUN_A_WRITER },
        { "an older iopulse", IOP_WARNING, RUN_A_WRITER },
        { "use a newer one", IOP_FAULT, "Upgrade iopulse on this host." },
        { "file is not a database", IOP_FAULT,
          "Correct database.path. If it is right, the file is damaged: put a backup in its "
          "place." },
        { "not a database", IOP_FAULT, "Give iopulse a database, or a schema, of its own." },
        { "password", IOP_FAULT, "Correct the password in ~/.pgpass or in the URL." },
        { "pg_hba.conf", IOP_FAULT, "Allow this host and user in the server's pg_hba.conf." },
        { "does not exist", IOP_FAULT, "Correct the URL, or make the user and the database." },
        { "ermission denied", IOP_FAULT, "Give this user the right to read it." },
        { "postgres", IOP_FAULT, "Start the server, or correct its host and port in the URL." },
        { "No such file", IOP_FAULT, "Correct database.path. If it is right: " RUN_A_WRITER },
        { "", IOP_FAULT, "Correct database.path, or put a backup in its place." },
    };
    size_t i = 0;
    while (!strstr(cause, causes[i].sign))
        i++;
    iop_find(group, causes[i].status, causes[i].fix, "%s", cause);
}

/* It is stopped in time, since a large file is no fault. Returns false if it is damaged. */
static bool examine_pages(const struct iop_check_group *group, const char *path) {
    struct iop_error damage;
    enum iop_integrity found =
        iop_sqlite_check(path, (group->deadline - iop_steady_clock()) / 4 * 3, &damage);
    if (found == IOP_INTEGRITY_UNKNOWN)
        iop_find(group, IOP_SKIPPED, NULL, "not all of it was checked for damage; raise --timeout");
    else if (found == IOP_INTEGRITY_DAMAGED)
        iop_find(group, IOP_FAULT,
                 "Stop \"iopulse run\" and restore a backup. If you have none, \"sqlite3 FILE "
                 ".recover\" may save some of it.",
                 "it is damaged: %s", damage.text);
    return found != IOP_INTEGRITY_DAMAGED;
}

static bool is_open_to_all(const char *path) {
    char *real = realpath(path, NULL);
    struct stat status;
    bool is_open = real && stat(real, &status) == 0 && status.st_mode & S_IROTH;
    for (char *slash = NULL; is_open && (slash = strrchr(real, '/')) != real;) {
        *slash = '\0';
        is_open = stat(real, &status) == 0 && status.st_mode & S_IXOTH;
    }
    free(real);
    return is_open;
}

static void examine_file(const struct iop_check_group *group, const char *path) {
    enum { LITTLE_ROOM = 1 << 30 };
    struct iop_mount mount;
    const char *readers = iop_config_get(group->call->config, "general", "readable_by");
    if (iop_compare_text(readers, "all") != 0 && is_open_to_all(path))
        iop_find(
            group, IOP_WARNING,
            "Run \"chmod o-r\" on it and its -wal and -shm, or set general.readable_by to all.",
            "every user of this host can read all jobs in it");
    if (iop_mount_of(path, &mount, &(struct iop_error){ "" }) != 0)
        return;
    if (mount.is_remote)
        iop_find(group, IOP_WARNING, "Keep it on a local disk, or use PostgreSQL.",
                 "on %s, where its write-ahead log is not safe", mount.kind);
    else if (mount.available < LITTLE_ROOM)
        iop_find(group, IOP_WARNING, "Make room, or set database.retention.",
                 "only %s is free there", iop_size_label((double)mount.available).text);
}

static void examine_contents(const struct iop_check_group *group, const struct iop_database *db) {
    const struct iop_config *config = group->call->config;
    struct iop_error err;
    double newest = NAN;
    if (db->outdated) {
        iop_find(group, IOP_WARNING, RUN_A_WRITER,
                 "it lacks some of this version's tables or columns");
        return;
    }
    if (iop_load_last_end(db, &newest, &err) != 0) {
        explain_failure(group, err.text);
        return;
    }
    double age = fmax(0, iop_seconds(iop_wall_clock()) - newest);
    /* Without brokers it may well hold only replays. */
    bool is_stale =
        iop_config_get(config, "kafka", "brokers") &&
        (isnan(newest) ||
         age > iop_seconds(TOLERABLE_AGE + iop_config_number(config, "load", "interval")));
    const char *fix =
        is_stale ? "Unless you have only just started the agents, see the log of the \"iopulse "
                   "run\" that writes to this database. It says why it cannot store."
                 : NULL;
    if (isnan(newest))
        iop_find(group, is_stale ? IOP_WARNING : IOP_OK, fix, "readable, and has no load yet");
    else
        iop_find(group, is_stale ? IOP_WARNING : IOP_OK, fix, "readable; its newest load is %s old",
                 iop_duration_label(age).text);
}

void iop_examine_database(struct iop_check_group *group) {
    struct iop_database_settings settings = { 0 };
    struct iop_database db = { 0 };
    struct iop_error err;
    iop_config_fill(group->call->config, "database", &settings);
    settings.timeout =
        IOP_MIN(settings.timeout, IOP_MAX(group->settings.timeout / 2, 2 * IOP_SECOND));
    int rc = settings.path ? iop_database_open(&db, &settings, false, &err) : 0;
    iop_check_group_turn_to(group, "database", db.path);
    if (!settings.path) {
        iop_find(group, IOP_SKIPPED, NULL, "none is named; give --db, or the settings with -c");
    } else if (rc != 0) {
        explain_failure(group, err.text);
    } else if (db.engine != &iop_engine_sqlite) {
        examine_contents(group, &db);
    } else if (examine_pages(group, db.path)) {
        examine_contents(group, &db);
        examine_file(group, db.path);
    }
    iop_database_close(&db);
}
