#include "runtime/agent/dispatch.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/spool/spool_mirror.h"
#include "runtime/system/disk.h"

/* Version 2 added the time, and the ids of the latest hook events. */
enum { SNAPSHOT_VERSION = 2 };
enum { EXTERNAL_SORT = 256 << 10, JOURNAL_SLACK = 256 << 10, JOURNAL_SLICE = 256 << 10 };

#define DELIVERY_AT_STOP (3 * IOP_SECOND)

/* Returns the version. */
static uint32_t persist_head(struct iop_state *state, iop_time *time) {
    uint32_t version = SNAPSHOT_VERSION;
    iop_state_u32(state, &version);
    if (iop_state_require(state, version >= 1 && version <= SNAPSHOT_VERSION) && version >= 2)
        iop_state_i64(state, time);
    return version;
}

iop_time iop_dispatch_time_of(const struct iop_buffer *record) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_spooled_message last = iop_spooled_message_last(record, zone);
    iop_time time = 0;
    struct iop_state loader = iop_state_loader(last.bytes, last.size, NULL);
    if (last.size > 0)
        persist_head(&loader, &time);
    iop_state_finish(&loader);
    msgpack_zone_free(zone);
    return time;
}

static void persist(struct iop_dispatch *dispatch, struct iop_state *state) {
    uint32_t version = persist_head(state, &(iop_time){ iop_wall_clock() });
    if (state->failed)
        return;
    iop_state_u64(state, &dispatch->batcher.envelope.spool);
    iop_state_u64(state, &dispatch->sequence);
    iop_state_u64(state, &dispatch->journal_end.generation);
    iop_state_u64(state, &dispatch->journal_end.offset);
    iop_sources_persist(dispatch->sources, state);
    if (version >= 2)
        iop_taken_events_persist(&dispatch->sources->events, state);
}

static void take_snapshot(struct iop_dispatch *dispatch) {
    struct iop_state saver = iop_state_saver(&dispatch->snapshot);
    dispatch->snapshot.size = 0;
    persist(dispatch, &saver);
}

static bool restore_snapshot(struct iop_dispatch *dispatch) {
    struct iop_state loader =
        iop_state_loader(dispatch->snapshot.data, dispatch->snapshot.size, dispatch->names);
    persist(dispatch, &loader);
    return iop_state_finish(&loader);
}

static bool has_room(void *dispatch) {
    return iop_publisher_has_room(((struct iop_dispatch *)dispatch)->publisher);
}

static struct iop_commits count_commits(void *context) {
    const struct iop_publisher *publisher = ((struct iop_dispatch *)context)->publisher;
    return (struct iop_commits){ iop_publisher_count_put(publisher),
                                 iop_publisher_count_stored(publisher) };
}

/* A machine that was resumed from a snapshot has used its next numbers before. That shows when the
 * broker refuses its producer's old numbers too, or when its clock is stepped, so both begin a new
 * sequence. */
static void watch_for_resumption(struct iop_dispatch *dispatch) {
    iop_time boot_moment = iop_wall_clock() - iop_steady_clock();
    if (iop_publisher_take_break(dispatch->publisher) ||
        llabs(boot_moment - dispatch->boot_moment) > IOP_SECOND)
        dispatch->batcher.envelope.spool = iop_random_id();
    dispatch->boot_moment = boot_moment;
}

static void begin_message(void *dispatch, const struct iop_name *reporter,
                          const struct iop_fs_side *fs_side) {
    struct iop_batcher *batcher = &((struct iop_dispatch *)dispatch)->batcher;
    struct iop_envelope *envelope = &batcher->envelope;
    if (envelope->reporter != reporter || envelope->fs != fs_side->fs ||
        envelope->side != fs_side->side)
        iop_batcher_flush(batcher);
    if (((struct iop_dispatch *)dispatch)->next.record.size == 0)
        watch_for_resumption(dispatch);
    envelope->reporter = reporter;
    envelope->fs = fs_side->fs;
    envelope->side = fs_side->side;
}

static void compose(void *dispatch, const struct iop_record *record) {
    iop_batcher_add(&((struct iop_dispatch *)dispatch)->batcher, record);
}

static void add_message(void *dispatch, const struct iop_name *fs,
                        const struct iop_buffer *message) {
    iop_spooled_message_add(&((struct iop_dispatch *)dispatch)->next.record, fs ? fs->text : NULL,
                            message);
}

/* Many baselines go to the file slice by slice, so that they are not in memory twice. The publisher
 * must be idle: until then the spool may still name the generation that this one replaces. */
static bool write_in_slices(struct iop_dispatch *dispatch) {
    struct iop_slice slice = { 0, iop_sources_journal_size(dispatch->sources) / JOURNAL_SLICE };
    struct iop_journal_place end = dispatch->journal_end;
    struct iop_buffer entries = { 0 };
    bool is_written = slice.count > 1 && iop_publisher_is_idle(dispatch->publisher);
    for (; is_written && slice.index < slice.count; slice.index++) {
        entries.size = 0;
        iop_sources_drain(dispatch->sources, &slice, &entries);
        is_written = entries.size == 0 || iop_journal_write(dispatch->folders.spool, end, &entries,
                                                            &(struct iop_error){ "" }) == 0;
        end = iop_journal_after(end, entries.size);
    }
    iop_buffer_free(&entries);
    dispatch->journal_end = is_written ? end : dispatch->journal_end;
    return is_written;
}

static void renew_journal(struct iop_dispatch *dispatch) {
    dispatch->next.changes.size = 0;
    dispatch->journal_end = (struct iop_journal_place){ dispatch->journal_end.generation + 1, 0 };
    dispatch->is_journal_stale = false;
    if (!write_in_slices(dispatch)) /* the publisher tells of trouble, and tries again */
        iop_sources_drain(dispatch->sources, &(struct iop_slice){ 0, 1 }, &dispatch->next.changes);
}

static void update_journal(struct iop_dispatch *dispatch) {
    struct iop_spool_entry *next = &dispatch->next;
    bool is_long = dispatch->journal_end.offset >
                   4 * iop_sources_journal_size(dispatch->sources) + JOURNAL_SLACK;
    if (dispatch->is_journal_stale || (is_long && iop_publisher_is_idle(dispatch->publisher)))
        renew_journal(dispatch);
    else
        iop_sources_drain(dispatch->sources, NULL, &next->changes);
    next->place = dispatch->journal_end;
    dispatch->journal_end = iop_journal_after(next->place, next->changes.size);
}

static void spool_all(void *context) {
    struct iop_dispatch *dispatch = context;
    iop_batcher_flush(&dispatch->batcher);
    if (dispatch->next.record.size == 0 && dispatch->next.changes.size == 0)
        return;
    update_journal(dispatch);
    take_snapshot(dispatch);
    iop_spooled_message_add(&dispatch->next.record, iop_clock_stamp().text, &dispatch->snapshot);
    iop_publisher_put(dispatch->publisher, &dispatch->next);
}

static bool keep_up(void *context) {
    struct iop_dispatch *dispatch = context;
    iop_sources_drain(dispatch->sources, NULL, &dispatch->next.changes);
    if (dispatch->next.record.size + dispatch->next.changes.size < EXTERNAL_SORT)
        return true;
    bool is_idle = iop_publisher_is_idle(dispatch->publisher);
    if (is_idle)
        spool_all(dispatch);
    return is_idle;
}

struct iop_collector_output iop_dispatch_collector_output(struct iop_dispatch *dispatch) {
    return (struct iop_collector_output){
        { compose, dispatch }, has_room, begin_message, spool_all, keep_up, count_commits
    };
}

void iop_dispatch_init(struct iop_dispatch *dispatch, struct iop_names *names) {
    *dispatch = (struct iop_dispatch){ .names = names, .is_journal_stale = true };
    dispatch->batcher = (struct iop_batcher){ .send = add_message,
                                              .context = dispatch,
                                              .sequence = &dispatch->sequence };
}

void iop_dispatch_release(struct iop_dispatch *dispatch) {
    iop_publisher_close(dispatch->publisher);
    iop_batcher_free(&dispatch->batcher);
    iop_buffer_free(&dispatch->next.record);
    iop_buffer_free(&dispatch->next.changes);
    iop_buffer_free(&dispatch->snapshot);
    free(dispatch->folders.hooks);
    free(dispatch->folders.spool);
}

static bool redo(void *sources, const struct iop_buffer *changes) {
    return iop_sources_redo(sources, changes);
}

/* The mirror is newer than the spool if a kill came between the two writes, if the disk damaged the
 * newest record, or if the folder is an old copy. Its baselines are then the true ones. */
static void consult_mirror(struct iop_dispatch *dispatch) {
    struct iop_buffer *latest = &dispatch->snapshot;
    struct iop_spool_entry newer = { 0 };
    uint64_t number = 0,
             next = iop_spool_number(iop_publisher_spool(dispatch->publisher), SIZE_MAX);
    if (iop_mirror_read(iop_publisher_mirror(dispatch->publisher), &number, &newer.record) &&
        iop_dispatch_time_of(&newer.record) > iop_dispatch_time_of(latest)) {
        latest->size = 0;
        iop_buffer_add(latest, newer.record.data, newer.record.size);
        dispatch->is_old_copy = number != next && number != next - 1;
        if (dispatch->is_old_copy)
            iop_log("%s is an old copy; the baselines go on from the last reading since the boot",
                    dispatch->folders.spool);
        if (number == next)
            iop_publisher_put(dispatch->publisher, &newer);
    }
    iop_buffer_free(&newer.record);
}

static int restore(struct iop_dispatch *dispatch, struct iop_error *err) {
    consult_mirror(dispatch);
    msgpack_zone *zone = iop_zone_create();
    iop_time jump = iop_clock_jump_since(iop_spooled_message_last(&dispatch->snapshot, zone).key);
    msgpack_zone_free(zone);
    iop_spooled_message_keep_last(&dispatch->snapshot);
    if (!restore_snapshot(dispatch))
        return iop_fail(
            err,
            "the baselines in the spool cannot be read; a newer iopulse may have written them");
    if (iop_journal_read(dispatch->folders.spool, dispatch->journal_end, redo, dispatch->sources,
                         err) != 0) {
        iop_log("%s; what jobs did since the last reading is unattributed", err->text);
        iop_sources_drop_entries(dispatch->sources);
    }
    /* The clock was set while no agent ran. A scheduler's accounting records keep the times that
     * they had. */
    IOP_EACH (source, *dispatch->sources)
        if (jump != 0 && source->producer->yields != IOP_JOB)
            iop_source_shift(source, jump);
    return 0;
}

static bool reads_only_jobs(const struct iop_sources *sources) {
    IOP_EACH (source, *sources)
        if (source->producer->yields != IOP_JOB)
            return false;
    return true;
}

int iop_dispatch_open(struct iop_dispatch *dispatch, struct iop_collector *collector,
                      const struct iop_config *config, enum iop_destination destination,
                      struct iop_error *err) {
    struct iop_agent_settings settings;
    dispatch->sources = iop_collector_sources(collector);
    if (iop_agent_settings_read(config, &settings, err) != 0 ||
        iop_state_folders_choose(&dispatch->folders, config, &settings, destination,
                                 reads_only_jobs(dispatch->sources), err) != 0)
        return -1;
    iop_collector_use_folder(collector, dispatch->folders.hooks);
    dispatch->publisher = iop_publisher_open(dispatch->folders.spool, settings.node,
                                             settings.spool_limit, &dispatch->snapshot, err);
    if (!dispatch->publisher && !settings.state_dir) {
        struct iop_error cause = *err;
        return iop_fail(err, "%s; name another folder with --state-dir", cause.text);
    }
    if (!dispatch->publisher || (dispatch->snapshot.size > 0 && restore(dispatch, err) != 0))
        return -1;
    /* The folder may come from an image, so the next numbers may have been used with the old id. */
    dispatch->batcher.envelope.spool = iop_random_id();
    dispatch->boot_moment = iop_wall_clock() - iop_steady_clock();
    return 0;
}

void iop_dispatch_hand_over(struct iop_dispatch *dispatch, struct iop_collector *collector) {
    struct iop_sources *old = dispatch->sources, *sources = iop_collector_sources(collector);
    iop_collector_use_folder(collector, dispatch->folders.hooks);
    take_snapshot(dispatch);
    dispatch->sources = sources;
    dispatch->is_journal_stale = true;
    restore_snapshot(dispatch);
    iop_sources_move_entries(sources, old);
}

size_t iop_dispatch_stop(struct iop_dispatch *dispatch) {
    size_t left = iop_publisher_stop(dispatch->publisher, DELIVERY_AT_STOP);
    if (left > 0 || dispatch->snapshot.size == 0)
        return left;
    update_journal(dispatch);
    take_snapshot(dispatch);
    iop_spooled_message_add(&dispatch->next.record, iop_clock_stamp().text, &dispatch->snapshot);
    iop_publisher_seal(dispatch->publisher, &dispatch->next);
    return 0;
}
