#include "tools/agent/dispatch.h"

#include "runtime/util/disk.h"

enum { SNAPSHOT_VERSION = 1 };
enum { PILE = 256 << 10, JOURNAL_SLACK = 256 << 10, JOURNAL_SLICE = 256 << 10 };

#define DELIVERY_AT_STOP (3 * IOP_SECOND)

static void persist(struct iop_dispatch *dispatch, struct iop_state *state) {
    uint32_t version = SNAPSHOT_VERSION;
    iop_state_u32(state, &version);
    if (!iop_state_require(state, version == SNAPSHOT_VERSION))
        return;
    iop_state_u64(state, &dispatch->composer.envelope.spool);
    iop_state_u64(state, &dispatch->sequence);
    iop_state_u64(state, &dispatch->journal_end.generation);
    iop_state_u64(state, &dispatch->journal_end.offset);
    iop_sources_persist(dispatch->sources, state);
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
    return iop_outbox_has_room(((struct iop_dispatch *)dispatch)->outbox);
}

static void begin_message(void *dispatch, const struct iop_name *reporter,
                          const struct iop_lane *lane) {
    struct iop_composer *composer = &((struct iop_dispatch *)dispatch)->composer;
    struct iop_envelope *envelope = &composer->envelope;
    if (envelope->reporter != reporter || envelope->fs != lane->fs || envelope->side != lane->side)
        iop_composer_flush(composer);
    envelope->reporter = reporter;
    envelope->fs = lane->fs;
    envelope->side = lane->side;
}

static void compose(void *dispatch, const struct iop_record *record) {
    iop_composer_add(&((struct iop_dispatch *)dispatch)->composer, record);
}

static void add_message(void *dispatch, const struct iop_name *fs,
                        const struct iop_buffer *message) {
    iop_parcel_add(&((struct iop_dispatch *)dispatch)->next.record, fs ? fs->text : NULL, message);
}

/* Many baselines go to the file slice by slice, so that they are not in memory twice. The outbox
 * must be idle: until then the spool may still name the generation that this one replaces. */
static bool write_in_slices(struct iop_dispatch *dispatch) {
    struct iop_slice slice = { 0, iop_sources_journal_size(dispatch->sources) / JOURNAL_SLICE };
    struct iop_journal_place end = dispatch->journal_end;
    struct iop_buffer entries = { 0 };
    bool is_written = slice.count > 1 && iop_outbox_is_idle(dispatch->outbox);
    for (; is_written && slice.index < slice.count; slice.index++) {
        entries.size = 0;
        iop_sources_drain(dispatch->sources, &slice, &entries);
        is_written = entries.size == 0 || iop_journal_write(dispatch->folder, end, &entries,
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
    if (!write_in_slices(dispatch)) /* the outbox tells of trouble, and tries again */
        iop_sources_drain(dispatch->sources, &(struct iop_slice){ 0, 1 }, &dispatch->next.changes);
}

static void update_journal(struct iop_dispatch *dispatch) {
    struct iop_consignment *next = &dispatch->next;
    bool is_long = dispatch->journal_end.offset >
                   4 * iop_sources_journal_size(dispatch->sources) + JOURNAL_SLACK;
    if (dispatch->is_journal_stale || (is_long && iop_outbox_is_idle(dispatch->outbox)))
        renew_journal(dispatch);
    else
        iop_sources_drain(dispatch->sources, NULL, &next->changes);
    next->place = dispatch->journal_end;
    dispatch->journal_end = iop_journal_after(next->place, next->changes.size);
}

static void spool_all(void *context) {
    struct iop_dispatch *dispatch = context;
    iop_composer_flush(&dispatch->composer);
    if (dispatch->next.record.size == 0 && dispatch->next.changes.size == 0)
        return;
    if (dispatch->folder)
        update_journal(dispatch);
    take_snapshot(dispatch);
    iop_parcel_add(&dispatch->next.record, NULL, &dispatch->snapshot);
    iop_outbox_put(dispatch->outbox, &dispatch->next);
}

static bool keep_up(void *context) {
    struct iop_dispatch *dispatch = context;
    if (dispatch->folder)
        iop_sources_drain(dispatch->sources, NULL, &dispatch->next.changes);
    if (dispatch->next.record.size + dispatch->next.changes.size < PILE)
        return true;
    bool is_idle = iop_outbox_is_idle(dispatch->outbox);
    if (is_idle)
        spool_all(dispatch);
    return is_idle;
}

struct iop_audience iop_dispatch_audience(struct iop_dispatch *dispatch) {
    return (
        struct iop_audience){ { compose, dispatch }, has_room, begin_message, spool_all, keep_up };
}

void iop_dispatch_init(struct iop_dispatch *dispatch, struct iop_names *names) {
    *dispatch = (struct iop_dispatch){ .names = names, .is_journal_stale = true };
    dispatch->composer = (struct iop_composer){ .send = add_message,
                                                .context = dispatch,
                                                .envelope.spool = iop_random_id(),
                                                .sequence = &dispatch->sequence };
}

void iop_dispatch_release(struct iop_dispatch *dispatch) {
    iop_outbox_close(dispatch->outbox);
    iop_composer_free(&dispatch->composer);
    iop_buffer_free(&dispatch->next.record);
    iop_buffer_free(&dispatch->next.changes);
    iop_buffer_free(&dispatch->snapshot);
    free((char *)dispatch->folder);
}

static bool redo(void *sources, const struct iop_buffer *changes) {
    return iop_sources_redo(sources, changes);
}

int iop_dispatch_open(struct iop_dispatch *dispatch, const struct iop_agent_settings *settings,
                      struct iop_error *err) {
    iop_update_text(&dispatch->folder, settings->state_dir);
    dispatch->outbox =
        iop_outbox_open(settings->state_dir, settings->spool_limit, &dispatch->snapshot, err);
    if (!dispatch->outbox || dispatch->snapshot.size == 0)
        return dispatch->outbox ? 0 : -1;
    if (!restore_snapshot(dispatch))
        return iop_fail(
            err,
            "the baselines in the spool cannot be read; a newer iopulse may have written them");
    if (iop_journal_read(settings->state_dir, dispatch->journal_end, redo, dispatch->sources,
                         err) != 0) {
        iop_say("%s; what jobs did since the last reading is unattributed", err->text);
        iop_sources_drop_entries(dispatch->sources);
    }
    return 0;
}

void iop_dispatch_hand_over(struct iop_dispatch *dispatch, struct iop_sources *sources) {
    struct iop_sources *old = dispatch->sources;
    take_snapshot(dispatch);
    dispatch->sources = sources;
    dispatch->is_journal_stale = true;
    restore_snapshot(dispatch);
    iop_sources_move_entries(sources, old);
}

size_t iop_dispatch_stop(struct iop_dispatch *dispatch) {
    size_t left = iop_outbox_stop(dispatch->outbox, DELIVERY_AT_STOP);
    if (left > 0 || dispatch->snapshot.size == 0)
        return left;
    if (dispatch->folder)
        update_journal(dispatch);
    take_snapshot(dispatch);
    iop_parcel_add(&dispatch->next.record, NULL, &dispatch->snapshot);
    iop_outbox_seal(dispatch->outbox, &dispatch->next);
    return 0;
}
