#include "runtime/agent/tick_packer.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/spool/spool_mirror.h"
#include "runtime/system/disk.h"

/* Version 2 added the time, and the ids of the latest hook events. */
enum { SNAPSHOT_VERSION = 2 };
enum { MOST_IN_MEMORY = 256 << 10, JOURNAL_SLACK = 256 << 10, JOURNAL_SLICE = 256 << 10 };

#define DELIVERY_AT_STOP (3 * IOP_SECOND)

/* Returns the version. */
static uint32_t persist_head(struct iop_state *state, iop_time *time) {
    uint32_t version = SNAPSHOT_VERSION;
    iop_state_u32(state, &version);
    if (iop_state_require(state, version >= 1 && version <= SNAPSHOT_VERSION) && version >= 2)
        iop_state_i64(state, time);
    return version;
}

iop_time iop_spool_record_time(const struct iop_buffer *record) {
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

static void persist(struct iop_tick_packer *packer, struct iop_state *state) {
    uint32_t version = persist_head(state, &(iop_time){ iop_wall_clock() });
    if (state->failed)
        return;
    iop_state_u64(state, &packer->batcher.envelope.spool);
    iop_state_u64(state, &packer->sequence);
    iop_state_u64(state, &packer->journal_end.generation);
    iop_state_u64(state, &packer->journal_end.offset);
    iop_sources_persist(packer->sources, state);
    if (version >= 2)
        iop_taken_events_persist(&packer->sources->events, state);
}

static void take_snapshot(struct iop_tick_packer *packer) {
    struct iop_state saver = iop_state_saver(&packer->snapshot);
    packer->snapshot.size = 0;
    persist(packer, &saver);
}

static bool restore_snapshot(struct iop_tick_packer *packer) {
    struct iop_state loader =
        iop_state_loader(packer->snapshot.data, packer->snapshot.size, packer->names);
    persist(packer, &loader);
    return iop_state_finish(&loader);
}

static bool has_room(void *packer) {
    return iop_publisher_has_room(((struct iop_tick_packer *)packer)->publisher);
}

static struct iop_commits count_commits(void *context) {
    const struct iop_publisher *publisher = ((struct iop_tick_packer *)context)->publisher;
    return (struct iop_commits){ iop_publisher_count_put(publisher),
                                 iop_publisher_count_stored(publisher) };
}

/* A machine that was resumed from a snapshot has used its next numbers before. That shows when the
 * broker refuses its producer's old numbers too, or when its clock is stepped, so both begin a new
 * sequence. */
static void watch_for_resumption(struct iop_tick_packer *packer) {
    iop_time boot_moment = iop_wall_clock() - iop_steady_clock();
    if (iop_publisher_take_break(packer->publisher) ||
        llabs(boot_moment - packer->boot_moment) > IOP_SECOND)
        packer->batcher.envelope.spool = iop_random_id();
    packer->boot_moment = boot_moment;
}

static void begin_message(void *packer, const struct iop_name *reporter,
                          const struct iop_fs_side *fs_side) {
    struct iop_batcher *batcher = &((struct iop_tick_packer *)packer)->batcher;
    struct iop_envelope *envelope = &batcher->envelope;
    if (envelope->reporter != reporter || envelope->fs != fs_side->fs ||
        envelope->side != fs_side->side)
        iop_batcher_flush(batcher);
    if (((struct iop_tick_packer *)packer)->next.record.size == 0)
        watch_for_resumption(packer);
    envelope->reporter = reporter;
    envelope->fs = fs_side->fs;
    envelope->side = fs_side->side;
}

static void compose(void *packer, const struct iop_record *record) {
    iop_batcher_add(&((struct iop_tick_packer *)packer)->batcher, record);
}

static void add_message(void *packer, const struct iop_name *fs, const struct iop_buffer *message) {
    iop_spooled_message_add(&((struct iop_tick_packer *)packer)->next.record, fs ? fs->text : NULL,
                            message);
}

/* Many baselines go to the file slice by slice, so that they are not in memory twice. The publisher
 * must be idle: until then the spool may still name the generation that this one replaces. */
static bool write_in_slices(struct iop_tick_packer *packer) {
    struct iop_slice slice = { 0, iop_sources_journal_size(packer->sources) / JOURNAL_SLICE };
    struct iop_journal_place end = packer->journal_end;
    struct iop_buffer entries = { 0 };
    bool is_written = slice.count > 1 && iop_publisher_is_idle(packer->publisher);
    for (; is_written && slice.index < slice.count; slice.index++) {
        entries.size = 0;
        iop_sources_drain(packer->sources, &slice, &entries);
        is_written = entries.size == 0 || iop_journal_write(packer->folders.spool, end, &entries,
                                                            &(struct iop_error){ "" }) == 0;
        end = iop_journal_after(end, entries.size);
    }
    iop_buffer_free(&entries);
    packer->journal_end = is_written ? end : packer->journal_end;
    return is_written;
}

static void renew_journal(struct iop_tick_packer *packer) {
    packer->next.changes.size = 0;
    packer->journal_end = (struct iop_journal_place){ packer->journal_end.generation + 1, 0 };
    packer->is_journal_stale = false;
    if (!write_in_slices(packer)) /* the publisher tells of trouble, and tries again */
        iop_sources_drain(packer->sources, &(struct iop_slice){ 0, 1 }, &packer->next.changes);
}

static void update_journal(struct iop_tick_packer *packer) {
    struct iop_spool_entry *next = &packer->next;
    bool is_long =
        packer->journal_end.offset > 4 * iop_sources_journal_size(packer->sources) + JOURNAL_SLACK;
    if (packer->is_journal_stale || (is_long && iop_publisher_is_idle(packer->publisher)))
        renew_journal(packer);
    else
        iop_sources_drain(packer->sources, NULL, &next->changes);
    next->place = packer->journal_end;
    packer->journal_end = iop_journal_after(next->place, next->changes.size);
}

static void spool_all(void *context) {
    struct iop_tick_packer *packer = context;
    iop_batcher_flush(&packer->batcher);
    if (packer->next.record.size == 0 && packer->next.changes.size == 0)
        return;
    update_journal(packer);
    take_snapshot(packer);
    iop_spooled_message_add(&packer->next.record, iop_clock_stamp().text, &packer->snapshot);
    iop_publisher_put(packer->publisher, &packer->next);
}

static bool keep_up(void *context) {
    struct iop_tick_packer *packer = context;
    iop_sources_drain(packer->sources, NULL, &packer->next.changes);
    if (packer->next.record.size + packer->next.changes.size < MOST_IN_MEMORY)
        return true;
    bool is_idle = iop_publisher_is_idle(packer->publisher);
    if (is_idle)
        spool_all(packer);
    return is_idle;
}

struct iop_collector_output iop_tick_packer_input(struct iop_tick_packer *packer) {
    return (struct iop_collector_output){ { compose, packer }, has_room, begin_message,
                                          spool_all,           keep_up,  count_commits };
}

void iop_tick_packer_init(struct iop_tick_packer *packer, struct iop_names *names) {
    *packer = (struct iop_tick_packer){ .names = names, .is_journal_stale = true };
    packer->batcher = (struct iop_batcher){ .send = add_message,
                                            .context = packer,
                                            .sequence = &packer->sequence };
}

void iop_tick_packer_release(struct iop_tick_packer *packer) {
    iop_publisher_close(packer->publisher);
    iop_batcher_free(&packer->batcher);
    iop_buffer_free(&packer->next.record);
    iop_buffer_free(&packer->next.changes);
    iop_buffer_free(&packer->snapshot);
    free(packer->folders.hooks);
    free(packer->folders.spool);
}

static bool redo(void *sources, const struct iop_buffer *changes) {
    return iop_sources_redo(sources, changes);
}

/* The mirror is newer than the spool if a kill came between the two writes, if the disk damaged the
 * newest record, or if the folder is an old copy. Its baselines are then the true ones. */
static void consult_mirror(struct iop_tick_packer *packer) {
    struct iop_buffer *latest = &packer->snapshot;
    struct iop_spool_entry newer = { 0 };
    uint64_t number = 0, next = iop_spool_number(iop_publisher_spool(packer->publisher), SIZE_MAX);
    if (iop_mirror_read(iop_publisher_mirror(packer->publisher), &number, &newer.record) &&
        iop_spool_record_time(&newer.record) > iop_spool_record_time(latest)) {
        latest->size = 0;
        iop_buffer_add(latest, newer.record.data, newer.record.size);
        packer->is_old_copy = number != next && number != next - 1;
        if (packer->is_old_copy)
            iop_log("%s is an old copy, so counting continues from the last reading that was taken "
                    "since the boot",
                    packer->folders.spool);
        if (number == next)
            iop_publisher_put(packer->publisher, &newer);
    }
    iop_buffer_free(&newer.record);
}

static int restore(struct iop_tick_packer *packer, struct iop_error *err) {
    consult_mirror(packer);
    msgpack_zone *zone = iop_zone_create();
    iop_time jump = iop_clock_jump_since(iop_spooled_message_last(&packer->snapshot, zone).key);
    msgpack_zone_free(zone);
    iop_spooled_message_keep_last(&packer->snapshot);
    if (!restore_snapshot(packer))
        return iop_fail(
            err,
            "the baselines in the spool cannot be read; a newer iopulse may have written them");
    if (iop_journal_read(packer->folders.spool, packer->journal_end, redo, packer->sources, err) !=
        0) {
        iop_log("%s; what jobs did since the last reading is unattributed", err->text);
        iop_sources_drop_entries(packer->sources);
    }
    /* The clock was set while no agent ran. A scheduler's accounting records keep the times that
     * they had. */
    IOP_EACH (source, *packer->sources)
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

int iop_tick_packer_open(struct iop_tick_packer *packer, struct iop_collector *collector,
                         const struct iop_config *config, enum iop_destination destination,
                         struct iop_error *err) {
    struct iop_agent_settings settings;
    packer->sources = iop_collector_sources(collector);
    if (iop_agent_settings_read(config, &settings, err) != 0 ||
        iop_state_folders_choose(&packer->folders, config, &settings, destination,
                                 reads_only_jobs(packer->sources), err) != 0)
        return -1;
    iop_collector_use_folder(collector, packer->folders.hooks);
    packer->publisher = iop_publisher_open(packer->folders.spool, settings.node,
                                           settings.spool_limit, &packer->snapshot, err);
    if (!packer->publisher && !settings.state_dir) {
        struct iop_error cause = *err;
        return iop_fail(err, "%s; name another folder with --state-dir", cause.text);
    }
    if (!packer->publisher || (packer->snapshot.size > 0 && restore(packer, err) != 0))
        return -1;
    /* The folder may come from an image, so the next numbers may have been used with the old id. */
    packer->batcher.envelope.spool = iop_random_id();
    packer->boot_moment = iop_wall_clock() - iop_steady_clock();
    return 0;
}

void iop_tick_packer_hand_over(struct iop_tick_packer *packer, struct iop_collector *collector) {
    struct iop_sources *old = packer->sources, *sources = iop_collector_sources(collector);
    iop_collector_use_folder(collector, packer->folders.hooks);
    take_snapshot(packer);
    packer->sources = sources;
    packer->is_journal_stale = true;
    restore_snapshot(packer);
    iop_sources_move_entries(sources, old);
}

size_t iop_tick_packer_stop(struct iop_tick_packer *packer) {
    size_t left = iop_publisher_stop(packer->publisher, DELIVERY_AT_STOP);
    if (left > 0 || packer->snapshot.size == 0)
        return left;
    update_journal(packer);
    take_snapshot(packer);
    iop_spooled_message_add(&packer->next.record, iop_clock_stamp().text, &packer->snapshot);
    iop_publisher_seal(packer->publisher, &packer->next);
    return 0;
}
