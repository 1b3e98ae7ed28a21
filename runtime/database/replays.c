#include "runtime/database/replays.h"

#include "runtime/base/calendar.h"
#include "runtime/database/schema.h"
#include "runtime/replay/saved_state.h"
#include "runtime/system/checksum.h"
#include "schemas/formats/buffer.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>

/* Bytes as a short text, so that both databases hold them in an ordinary column. */

enum { BLOCK = 64 << 10 };

static la_ssize_t append(struct archive *writer, void *text, const void *block, size_t size) {
    (void)writer;
    iop_buffer_add(text, block, size);
    return (la_ssize_t)size;
}

/* Compressed, with a checksum, in Base64. The caller frees it.
 * libarchive does not check gzip's own checksum. */
static char *bytes_to_text(const struct iop_buffer *bytes) {
    struct iop_buffer text = { 0 };
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    uint32_t checksum = htobe32(iop_checksum(bytes->data, bytes->size));
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_add_filter_gzip(writer);
    archive_write_add_filter_b64encode(writer);
    archive_write_set_filter_option(writer, "gzip", "compression-level", "1");
    archive_write_set_format_raw(writer);
    archive_write_set_bytes_in_last_block(writer, 1);
    if (archive_write_open(writer, &text, NULL, append, NULL) != ARCHIVE_OK ||
        archive_write_header(writer, entry) != ARCHIVE_OK ||
        archive_write_data(writer, bytes->data, bytes->size) < 0 ||
        archive_write_data(writer, &checksum, sizeof checksum) < 0 ||
        archive_write_close(writer) != ARCHIVE_OK)
        iop_out_of_memory();
    archive_entry_free(entry);
    archive_write_free(writer);
    return iop_buffer_text(&text);
}

/* Replaces the contents of `bytes`. Returns false if the text is damaged. */
static bool text_to_bytes(const char *text, struct iop_buffer *bytes) {
    struct archive *reader = archive_read_new();
    struct archive_entry *entry = NULL;
    uint32_t checksum = 0;
    la_ssize_t size = -1;
    archive_read_support_filter_uu(reader);
    archive_read_support_filter_gzip(reader);
    archive_read_support_format_raw(reader);
    bytes->size = 0;
    if (archive_read_open_memory(reader, text, strlen(text)) == ARCHIVE_OK &&
        archive_read_next_header(reader, &entry) == ARCHIVE_OK)
        while ((size = archive_read_data(reader, iop_buffer_room(bytes, BLOCK), BLOCK)) > 0)
            bytes->size += (size_t)size;
    archive_read_free(reader);
    if (size < 0 || bytes->size < sizeof checksum)
        return false;
    bytes->size -= sizeof checksum;
    memcpy(&checksum, bytes->data + bytes->size, sizeof checksum);
    return be32toh(checksum) == iop_checksum(bytes->data, bytes->size);
}

enum { COVERAGE_VERSION = 1 };
/* So any night of the last week can be replayed again, with those after it. */
enum { KEPT_STATES = 8 };
/* The characters of "replay-ID". */
enum { STEM = 23 };

/* A probe or a Darshan log replaces its like, whichever replay brings it. */
#define SUPERSEDED_TYPES \
    (iop_stored_types() & ~IOP_BIT(IOP_OBSERVATION) & ~IOP_BIT(IOP_DARSHAN_LOG))

#define IS_REPLAYED "substr(coalesce(stream, ''), 1, 7) = 'replay-'"
#define IS_UNRECORDED                                                             \
    IS_REPLAYED " AND substr(stream, 1, 23) NOT IN (SELECT substr(stream, 1, 23)" \
                " FROM replays WHERE coverage IS NOT NULL)"
#define HAS_FS_SIDE "fs IS NOT NULL AND side IS NOT NULL"

static iop_time time_of(struct iop_value cell) {
    return llround(iop_cell_real(cell) * 1e6);
}

static const char *text_of(struct iop_value cell) {
    return cell.kind == IOP_TEXT ? cell.text : NULL;
}

int iop_replays_exist(const struct iop_database *db, bool *exist, struct iop_error *err) {
    double found = NAN;
    int rc = iop_database_number(db,
                                 "SELECT 1 WHERE EXISTS (SELECT 1 FROM replays)"
                                 " OR EXISTS (SELECT 1 FROM daily_totals WHERE " IS_REPLAYED ")",
                                 IOP_NO_VALUES, &found, err);
    *exist = !isnan(found);
    return rc;
}

static bool load_coverage(struct iop_stored_replay *replay, const char *text) {
    struct iop_buffer bytes = { 0 };
    bool is_good = text && text_to_bytes(text, &bytes);
    struct iop_state state = iop_state_loader(bytes.data, bytes.size, NULL);
    iop_state_u32(&state, &state.version);
    if (iop_state_require(&state, is_good && state.version <= COVERAGE_VERSION))
        iop_stored_replay_persist(replay, &state);
    is_good = iop_state_finish(&state);
    iop_buffer_free(&bytes);
    return is_good;
}

static int read_recorded(const struct iop_database *db, iop_time since,
                         struct iop_stored_replays *stored, struct iop_error *err) {
    struct iop_rows rows;
    int rc = 0;
    iop_database_select(db,
                        "SELECT stream, follows, coverage, state IS NOT NULL FROM replays"
                        " WHERE coverage IS NOT NULL AND last >= ? ORDER BY last, stored",
                        IOP_VALUES(iop_time_value(since)), &rows);
    while (rc == 0 && iop_rows_next(&rows)) {
        struct iop_stored_replay *replay = IOP_PUSH(*stored);
        replay->stream = iop_strdup(text_of(rows.cell[0]));
        replay->follows = iop_strdup(text_of(rows.cell[1]));
        replay->has_state = iop_cell_real(rows.cell[3]) > 0;
        if (!replay->stream || !load_coverage(replay, text_of(rows.cell[2])))
            rc = iop_fail(err,
                          "%s: the coverage of %s in the table replays is damaged, or of a newer "
                          "iopulse; set it to NULL, and replay those hours again",
                          db->path, replay->stream ? replay->stream : "a row");
    }
    return rc | iop_rows_close(&rows, err);
}

static struct iop_stored_replay *unrecorded(struct iop_stored_replays *stored, const char *stream) {
    char *stem = iop_format("%.*s", STEM, stream);
    struct iop_stored_replay *replay = iop_stored_replay_named(stored, stem);
    if (replay) {
        free(stem);
        return replay;
    }
    replay = IOP_PUSH(*stored);
    *replay = (struct iop_stored_replay){ stem, .earliest = IOP_NO_TIME, .is_unrecorded = true,
                                          .lacks_totals = true };
    return replay;
}

static int read_unrecorded(const struct iop_database *db, struct iop_stored_replays *stored,
                           struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(db,
                        "SELECT stream, fs, side, min(first), max(last), sum(samples)"
                        " FROM daily_totals WHERE " IS_UNRECORDED " AND " HAS_FS_SIDE
                        " AND first <= last GROUP BY stream, fs, side ORDER BY 5, 1",
                        IOP_NO_VALUES, &rows);
    while (iop_rows_next(&rows)) {
        struct iop_stored_replay *replay = unrecorded(stored, rows.cell[0].text);
        struct iop_replay_coverage *coverage = &replay->coverage;
        iop_coverage_add(coverage, NULL, rows.cell[1].text, rows.cell[2].text);
        iop_coverage_extend(coverage, time_of(rows.cell[3]), time_of(rows.cell[4]));
        if (rows.cell[5].kind == IOP_COUNT && rows.cell[5].count > 0)
            coverage->count += rows.cell[5].count - 1;
        IOP_EACH (fs_side, coverage->fs_sides)
            iop_text_set_add(&replay->fs_sides, *fs_side);
        replay->began = coverage->first;
        replay->lacks_totals = false;
    }
    return iop_rows_close(&rows, err);
}

static bool has_io(json_t *node) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node, key, value) {
        if (json_number_value(value) > 0)
            return true;
    }
    return false;
}

/* Only their profiles tell which nodes such replays had. */
static int read_unrecorded_nodes(const struct iop_database *db,
                                 const struct iop_replay_coverage *new,
                                 struct iop_stored_replays *stored, struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(db,
                        "SELECT stream, fs, side, by_node FROM profiles WHERE start <= ?"
                        " AND start + seconds >= ? AND " HAS_FS_SIDE " AND " IS_UNRECORDED,
                        IOP_VALUES(iop_time_value(new->last), iop_time_value(new->first)), &rows);
    while (iop_rows_next(&rows)) {
        struct iop_replay_coverage *coverage = &unrecorded(stored, rows.cell[0].text)->coverage;
        json_t *nodes = json_loads(text_of(rows.cell[3]) ? rows.cell[3].text : "[]",
                                   JSON_DECODE_INT_AS_REAL, NULL);
        for (size_t i = 0; i < json_array_size(nodes); i++)
            if (has_io(json_array_get(nodes, i)))
                iop_coverage_add(
                    coverage, json_string_value(json_object_get(json_array_get(nodes, i), "node")),
                    rows.cell[1].text, rows.cell[2].text);
        json_decref(nodes);
    }
    return iop_rows_close(&rows, err);
}

int iop_replays_read(const struct iop_database *db, const struct iop_replay_coverage *coverage,
                     struct iop_stored_replays *stored, struct iop_error *err) {
    if (read_recorded(db, coverage->first - IOP_SAME_ARCHIVE_WITHIN, stored, err) != 0 ||
        (!coverage->is_traced && read_unrecorded(db, stored, err) != 0))
        return -1;
    IOP_EACH (old, *stored)
        if (old->is_unrecorded && old->began <= coverage->last &&
            coverage->first < old->coverage.last + (coverage->first <= old->began))
            return read_unrecorded_nodes(db, coverage, stored, err);
    return 0;
}

int iop_replays_read_state(const struct iop_database *db, const char *stream,
                           struct iop_buffer *state, struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(db, "SELECT state FROM replays WHERE stream = ?",
                        IOP_VALUES(iop_text_value(stream)), &rows);
    if (!iop_rows_next(&rows) || !text_of(rows.cell[0]) || !text_to_bytes(rows.cell[0].text, state))
        state->size = 0;
    return iop_rows_close(&rows, err);
}

int iop_replays_find_end(const struct iop_database *db, const struct iop_stored_replays *stored,
                         struct iop_job *job, struct iop_buffer *state, struct iop_error *err) {
    struct iop_rows rows;
    iop_database_select(db,
                        "SELECT substr(stream, 1, 23), \"end\", state FROM jobs WHERE job = ?"
                        " AND start = ? AND (cluster = ?) IS NOT FALSE AND \"end\" IS NOT NULL"
                        " AND coalesce(cluster, '') != '" IOP_DARSHAN "'"
                        " AND coalesce(state, '') NOT IN ('RUNNING', '" IOP_END_UNKNOWN "')",
                        IOP_VALUES(iop_text_value(job->id), iop_time_value(job->start),
                                   iop_text_value(job->cluster)),
                        &rows);
    const struct iop_stored_replay *old =
        iop_rows_next(&rows) ? iop_stored_replay_named(stored, text_of(rows.cell[0])) : NULL;
    if (old && old->is_superseded && old->coverage.has_job_table) {
        state->size = 0;
        iop_buffer_puts(state, text_of(rows.cell[2]) ? rows.cell[2].text : "ENDED");
        job->end = time_of(rows.cell[1]);
        job->state = iop_buffer_text(state);
    }
    return iop_rows_close(&rows, err);
}

#define FS_SIDE "fs || ' (' || side || ')'"

int iop_replays_meet_live(const struct iop_database *db, const struct iop_replay_coverage *coverage,
                          bool replace, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (fs_side, coverage->fs_sides) {
        struct iop_values values =
            IOP_VALUES(iop_text_value(*fs_side), iop_time_value(coverage->first),
                       iop_time_value(coverage->last));
        double first = NAN;
        if (rc != 0 || !coverage->has_io)
            break;
        rc = iop_database_number(
            db,
            replace ? "DELETE FROM daily_totals WHERE NOT " IS_REPLAYED " AND " FS_SIDE " = ?1"
                      " AND day > ?2 - 86400 AND first >= ?2 AND last <= ?3"
                    : "SELECT min(first) FROM daily_totals WHERE NOT " IS_REPLAYED " AND " FS_SIDE
                      " = ?1 AND day > ?2 - 86400 AND last > ?2 AND first <= ?3",
            values, &first, err);
        if (rc == 0 && !isnan(first))
            rc = iop_fail(err,
                          "%s has live results of %s from %s on, in the hours of this replay, and "
                          "the two cannot be added. Use another database; or, if these files hold "
                          "all that the agents sent in those hours, add --replace",
                          db->path, *fs_side, iop_zoned_time_label(llround(first * 1e6)).text);
    }
    return rc;
}

static struct iop_value lower_bound(iop_time earliest) {
    return iop_real_value(earliest == IOP_NO_TIME ? -1e18 : iop_seconds(earliest) - 1);
}

/* A run that was settled in the base's state does not come again, unless late data revises it. So
 * it goes back to the base. */
static int rename_rows(const struct iop_database *db, const struct iop_stored_replay *replay,
                       const struct iop_stored_replay *base, const char *renamed,
                       struct iop_error *err) {
    const char *endings = replay == base ? "= ?3 || '" IOP_PROVISIONAL_ENDING "'"
                                         : "IN (?3, ?3 || '" IOP_PROVISIONAL_ENDING
                                           "', ?3 || '" IOP_SUPERSEDED_ENDING
                                           "', ?3 || '" IOP_TRACED_ENDING "')";
    char *stem = iop_format("%.*s", STEM, replay->stream);
    int rc = 0;
    IOP_EACH_BIT (type, SUPERSEDED_TYPES) {
        const struct iop_table *table = iop_table_of((enum iop_record_type)type);
        bool may_be_settled = base && (type == IOP_RUN || type == IOP_PROFILE);
        char *sql =
            iop_format("UPDATE %s SET stream = %s WHERE %s >= ?2 AND stream %s", table->name,
                       may_be_settled ? "CASE WHEN \"end\" < ?4 THEN ?5 ELSE ?1 END" : "?1",
                       table->clock, endings);
        struct iop_values values =
            IOP_VALUES(iop_text_value(renamed), lower_bound(replay->earliest), iop_text_value(stem),
                       lower_bound(base ? base->complete : IOP_NO_TIME),
                       iop_text_value(base ? base->stream : NULL));
        values.count = may_be_settled ? 5 : 3;
        rc = rc ? rc : iop_database_execute(db, sql, values, err);
        free(sql);
    }
    if (rc == 0)
        rc = iop_database_execute(
            db,
            replay == base ? "DELETE FROM replays WHERE stream = ? || '" IOP_PROVISIONAL_ENDING "'"
                           : "DELETE FROM replays WHERE substr(stream, 1, 23) = ?",
            IOP_VALUES(iop_text_value(stem)), err);
    free(stem);
    return rc;
}

static char *superseded_name(const char *stream) {
    return iop_format("%.*s" IOP_SUPERSEDED_ENDING, STEM, stream);
}

int iop_replays_supersede(const struct iop_database *db, const struct iop_stored_replays *stored,
                          const struct iop_stored_replay *base, const char *stream,
                          iop_time *earliest, struct iop_error *err) {
    char *renamed = superseded_name(stream);
    int rc = 0;
    *earliest = IOP_FOREVER;
    IOP_EACH (replay, *stored) {
        if (rc != 0 || !(replay->is_superseded || replay == base))
            continue;
        *earliest = IOP_MIN(*earliest, replay->earliest);
        rc = rename_rows(db, replay, base, renamed, err);
    }
    free(renamed);
    return rc;
}

#define ITS_PROFILES                                                                            \
    " FROM profiles AS p WHERE p.job = jobs.job AND p.start = jobs.start AND p.stream != ?1"    \
    " AND (p.cluster = jobs.cluster) IS NOT FALSE AND coalesce(p.cluster, '') != '" IOP_DARSHAN \
    "'"

int iop_replays_delete_superseded(const struct iop_database *db, const char *stream,
                                  iop_time earliest, struct iop_error *err) {
    if (earliest == IOP_FOREVER)
        return 0;
    char *renamed = superseded_name(stream);
    struct iop_values values = IOP_VALUES(iop_text_value(renamed), lower_bound(earliest));
    /* A run has one row, which the streams of other file systems share. */
    int rc = iop_database_execute(db,
                                  "UPDATE jobs SET stream = (SELECT max(p.stream)" ITS_PROFILES
                                  ") WHERE start >= ?2 AND stream = ?1"
                                  " AND EXISTS (SELECT 1" ITS_PROFILES ")",
                                  values, err);
    IOP_EACH_BIT (type, SUPERSEDED_TYPES) {
        const struct iop_table *table = iop_table_of((enum iop_record_type)type);
        char *sql =
            iop_format("DELETE FROM %s WHERE %s >= ?2 AND stream = ?1", table->name, table->clock);
        rc = rc ? rc : iop_database_execute(db, sql, values, err);
        free(sql);
    }
    free(renamed);
    return rc;
}

int iop_replays_delete_darshan_run(const struct iop_database *db, const struct iop_run_facts *run,
                                   const char *uid, struct iop_error *err) {
    int rc = 0;
    IOP_EACH_BIT (type, IOP_BIT(IOP_RUN) | IOP_BIT(IOP_PROFILE)) {
        /* The sum keeps SQLite to the index of jobs. */
        char *sql =
            iop_format("DELETE FROM %s WHERE job = ?1 AND cluster = '" IOP_DARSHAN "'"
                       " AND coalesce(\"user\", '') IN (?2, ?3) AND start + 0 BETWEEN ?4 AND ?5",
                       iop_table_of((enum iop_record_type)type)->name);
        struct iop_values values = IOP_VALUES(
            iop_text_value(run->job), iop_text_value(run->user ? run->user : ""),
            iop_text_value(uid ? uid : ""), iop_time_value(run->start), iop_time_value(run->end));
        rc = rc ? rc : iop_database_execute(db, sql, values, err);
        free(sql);
    }
    return rc;
}

/* A gap can be filled only from the state before it, however late it is noticed. Where logs have a
 * gap every day, only the latest of those states stay. */
static int drop_old_states(const struct iop_database *db, const struct iop_stored_replays *stored,
                           const struct iop_stored_replay *replay, iop_time max_gap,
                           struct iop_error *err) {
    int rc = 0;
    for (size_t age = 1, gaps = 0; rc == 0 && age <= stored->count; age++) {
        iop_time next = replay->coverage.first;
        replay = iop_stored_replay_named(stored, replay->follows);
        if (!replay)
            break;
        bool precedes_gap = next - replay->coverage.last > max_gap && ++gaps < KEPT_STATES;
        if (age >= KEPT_STATES && replay->has_state && !precedes_gap)
            rc = iop_database_execute(db, "UPDATE replays SET state = NULL WHERE stream = ?",
                                      IOP_VALUES(iop_text_value(replay->stream)), err);
    }
    return rc;
}

char *iop_replays_state_text(const struct iop_buffer *state) {
    return bytes_to_text(state);
}

int iop_replays_write(const struct iop_database *db, const struct iop_stored_replays *stored,
                      struct iop_stored_replay *replay, const char *state, iop_time max_gap,
                      struct iop_error *err) {
    struct iop_buffer bytes = { 0 };
    struct iop_state saver = iop_state_saver(&bytes);
    iop_state_u32(&saver, &(uint32_t){ COVERAGE_VERSION });
    iop_stored_replay_persist(replay, &saver);
    char *coverage = bytes_to_text(&bytes);
    int rc = iop_database_execute(
        db,
        "INSERT INTO replays (stream, stored, first, last, follows, coverage, state)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
        " ON CONFLICT (stream) DO UPDATE SET stored = ?2, coverage = ?6, state = ?7",
        IOP_VALUES(iop_text_value(replay->stream), iop_time_value(iop_wall_clock()),
                   iop_time_value(replay->coverage.first), iop_time_value(replay->coverage.last),
                   iop_text_value(replay->follows), iop_text_value(coverage),
                   iop_text_value(state)),
        err);
    free(coverage);
    iop_buffer_free(&bytes);
    return rc ? rc : drop_old_states(db, stored, replay, max_gap, err);
}
