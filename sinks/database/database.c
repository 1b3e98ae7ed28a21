/* Stores results, each once, together with how far the results topic has been read. */
#include "sinks/database/database.h"

#include "runtime/base/calendar.h"
#include "runtime/database/retention.h"
#include "runtime/database/schema.h"
#include "runtime/database/writer.h"

#include <math.h>

#define SWEEP_PER_COMMIT (IOP_SECOND / 2)
/* For a slow commit, and for the clock of the host that reads the heartbeat. */
#define HEARTBEAT_MARGIN (5 * IOP_SECOND)

struct database {
    struct iop_database_settings settings; /* first, since the options are its members */
    struct iop_database db;
    struct iop_writer *writer;
    struct iop_retention_pass sweep;
    bool in_transaction;
    iop_time patience; /* for the next health record, if this transaction has had one; or 0 */
    IOP_VECTOR(char *) replays; /* of which this transaction has rows */
};

static const struct iop_option options[] = {
    { IOP_OPTION(iop_database_settings, path, TEXT),
      .help = "What holds the results: an SQLite file, or postgresql://USER@HOST/NAME." },
    { IOP_OPTION(iop_database_settings, logins, TEXT),
      .help = "How readers turn numeric uids into logins: system, none, or a file like "
              "/etc/passwd. By default, system for \"iopulse serve\" and none elsewhere." },
    { IOP_OPTION(iop_database_settings, timeout, DURATION), .fallback = "20s",
      .min = 2 * IOP_SECOND, .max = IOP_DAY,
      .help = "How long PostgreSQL may take to accept a connection, or to answer." },
    { IOP_OPTION(iop_database_settings, retention, DURATION), .min = IOP_HOUR,
      .help = "Delete results this long after their end, or after the replay that stored them. "
              "By default, never." },
    { IOP_OPTION(iop_database_settings, load_retention, DURATION), .min = IOP_HOUR,
      .help = "The same for load alone, which is the bulkiest. By default, as retention." },
    { 0 },
};

static int open_database(void *instance, const struct iop_sink_host *host,
                         struct iop_sink_needs *needs, struct iop_error *err) {
    struct database *self = instance;
    (void)host;
    *needs = (struct iop_sink_needs){ iop_stored_types() | IOP_BIT(IOP_HEALTH), true };
    if (iop_database_open(&self->db, &self->settings, true, err) == 0)
        self->writer = iop_writer_create(&self->db, err);
    return self->writer ? 0 : -1;
}

int iop_database_sink_open_draft(void *instance, const struct iop_sink_host *host,
                                 struct iop_sink_needs *needs, struct iop_error *err) {
    ((struct database *)instance)->settings.wants_draft = true;
    return open_database(instance, host, needs, err);
}

static int begin(struct database *self, struct iop_error *err) {
    if (!self->in_transaction && iop_database_begin(&self->db, err) != 0)
        return -1;
    self->in_transaction = true;
    return 0;
}

struct iop_database *iop_database_of_sink(void *instance) {
    return &((struct database *)instance)->db;
}

int iop_database_sink_begin(void *instance, struct iop_error *err) {
    return begin(instance, err);
}

struct iop_writer *iop_writer_of_sink(void *instance) {
    return ((struct database *)instance)->writer;
}

static void note_stream(struct database *self, const char *stream) {
    if (!stream || strncmp(stream, "live-", 5) == 0)
        return;
    IOP_EACH (known, self->replays)
        if (strcmp(*known, stream) == 0)
            return;
    *IOP_PUSH(self->replays) = iop_strdup(stream);
}

static void forget_replays(struct database *self) {
    IOP_EACH (stream, self->replays)
        free(*stream);
    self->replays.count = 0;
}

/* Among many running jobs, most profiles come without their timeline's series. Storing one would
 * cost as much as a whole one, since the row and a page of each index are written anew. So the row
 * waits for the next whole one, and its figures and its timeline are always of the same time. */
static bool is_between_turns(const struct iop_record *record) {
    return record->type == IOP_PROFILE && !record->profile->final &&
           record->profile->timeline.bin_seconds > 0 &&
           !record->profile->timeline.series[IOP_SERIES_OBSERVED].items;
}

/* A health record comes with the first reading after its interval. Twice that interval lets one be
 * missed. Gives 0 for a record that does not tell both. */
static iop_time patience_after(const struct iop_health *health) {
    const struct iop_fs_side_health *fs_sides = health->file_systems.items;
    double reading = NAN;
    for (size_t i = 0; i < health->file_systems.count; i++)
        reading = fmin(reading, fs_sides[i].interval);
    double seconds = 2 * health->interval + reading;
    return seconds > 0 && seconds < iop_seconds(IOP_DAY)
               ? iop_time_from_seconds(seconds) + HEARTBEAT_MARGIN
               : 0;
}

static int write_row(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct database *self = instance;
    if (record->type == IOP_HEALTH) {
        self->patience = IOP_MAX(self->patience, patience_after(record->health));
        return 0;
    }
    if (is_between_turns(record))
        return 0;
    note_stream(self, record->stream);
    return begin(self, err) ? -1 : iop_writer_store(self->writer, record, err);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct database *self = instance;
    /* A replay from files may not commit again, and nothing live waits behind it. */
    iop_time budget = count == 0 && self->replays.count > 0 ? INT64_MAX : SWEEP_PER_COMMIT;
    int rc = begin(self, err);
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = iop_position_store(&self->db, &positions[i], err);
    IOP_EACH (stream, self->replays)
        rc = rc ? rc : iop_retention_note_replay(&self->db, *stream, err);
    if (rc == 0 && self->patience > 0)
        rc = iop_heartbeat_store(&self->db, iop_wall_clock() + self->patience, err);
    self->patience = 0;
    rc = rc ? rc : iop_database_commit(&self->db, err);
    forget_replays(self);
    self->in_transaction = false;
    return rc ? rc : iop_retention_sweep(&self->sweep, &self->db, &self->settings, budget, err);
}

static int resume(void *instance, struct iop_position *position, struct iop_error *err) {
    return iop_position_read(iop_database_of_sink(instance), position, err);
}

static void release(void *instance) {
    struct database *self = instance;
    iop_writer_destroy(self->writer);
    iop_database_close(&self->db);
    forget_replays(self);
    free(self->replays.item);
}

const struct iop_sink iop_sink_database = {
    .plugin = { .name = "database",
                .summary =
                    "Stores jobs, profiles, load, totals and alerts in SQLite or PostgreSQL.",
                .options = options,
                .size = sizeof(struct database),
                .release = release },
    .position = IOP_POSITION_OWN,
    .open = open_database,
    .write = write_row,
    .commit = commit,
    .resume = resume,
};
