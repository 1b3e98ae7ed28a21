#include "processors/profile/targets.h"

uint32_t iop_target_number(struct iop_targets *targets, const struct iop_name *name) {
    uint32_t number = iop_name_index_number(&targets->name_index, name);
    (void)IOP_AT(targets->all, number);
    return number;
}

static void count_target(struct iop_target *target, iop_time interval,
                         struct iop_target_counts *counts) {
    counts->known += !target->counted;
    counts->interval = IOP_MAX(counts->interval, interval);
    target->counted = true;
}

void iop_targets_queue(struct iop_targets *targets, struct iop_target_span span, bool has_begun) {
    struct iop_target_span *kept = iop_alloc(sizeof *kept);
    *kept = span;
    iop_heap_push(&targets->spans, (struct iop_heap_entry){
                                       has_begun ? iop_event_key(span.end, IOP_SEGMENT_ENDS)
                                                 : iop_event_key(span.begin, IOP_SEGMENT_BEGINS),
                                       .pointer = kept });
}

iop_time iop_targets_hear(struct iop_targets *targets, const struct iop_sample *sample,
                          iop_time swept) {
    struct iop_target_span span = { IOP_MAX(sample->t0, swept), sample->t1, sample->interval,
                                    iop_target_number(targets, sample->node) };
    struct iop_target *target = &targets->all.item[span.target];
    iop_time uncovered = IOP_MAX(sample->t0, target->covered);
    target->covered = IOP_MAX(target->covered, sample->t1);
    if (sample->t0 < swept)
        count_target(target, sample->interval, &targets->counts);
    if (span.begin < span.end &&
        (span.begin < target->latest.begin || span.end > target->latest.end ||
         span.interval > target->latest.interval))
        iop_targets_queue(targets, target->latest = span, false);
    return uncovered;
}

static void take_event(struct iop_targets *targets, struct iop_target_counts *counts) {
    struct iop_target_span *span = targets->spans.item[0].pointer;
    struct iop_target *target = &targets->all.item[span->target];
    if (iop_event_ends(targets->spans.item[0].key)) {
        counts->observed -= --target->observers == 0;
        free(iop_heap_pop(&targets->spans).pointer);
    } else {
        counts->observed += target->observers++ == 0;
        count_target(target, span->interval, counts);
        iop_heap_postpone(&targets->spans, iop_event_key(span->end, IOP_SEGMENT_ENDS));
    }
}

bool iop_targets_next_change(struct iop_targets *targets, iop_time time,
                             struct iop_target_counts *changed) {
    const struct iop_target_counts *counts = &targets->counts;
    *changed = *counts;
    while ((changed->since = iop_event_time(iop_heap_least(&targets->spans))) < time) {
        while (iop_event_time(iop_heap_least(&targets->spans)) == changed->since)
            take_event(targets, changed);
        if (changed->observed != counts->observed || changed->known != counts->known ||
            changed->interval != counts->interval) {
            changed->seconds = iop_target_seconds(counts, changed->since);
            return true;
        }
    }
    return false;
}

static void persist_spans(struct iop_targets *targets, struct iop_state *state) {
    IOP_STATE_LENGTH(state, targets->spans);
    IOP_EACH (entry, targets->spans) {
        struct iop_target_span *span = entry->pointer =
            entry->pointer ? entry->pointer : iop_alloc(sizeof *span);
        iop_state_i64(state, &entry->key);
        iop_state_i64(state, &span->end);
        iop_state_i64(state, &span->interval);
        iop_state_u32(state, &span->target);
        iop_state_require(state, span->target < targets->all.count);
    }
}

void iop_targets_persist(struct iop_targets *targets, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, targets->name_index, targets->all);
    IOP_EACH (target, targets->all) {
        iop_state_u32(state, &target->observers);
        iop_state_bool(state, &target->counted);
        if (state->version >= 4)
            iop_state_i64(state, &target->covered);
        targets->counts.observed += state->loading && target->observers > 0;
    }
    iop_state_u64(state, &targets->counts.known);
    iop_state_i64(state, &targets->counts.interval);
    if (state->version < 4)
        return;
    iop_state_i64(state, &targets->counts.since);
    iop_state_sum(state, &targets->counts.seconds);
    persist_spans(targets, state);
}

void iop_targets_free(struct iop_targets *targets) {
    IOP_EACH (entry, targets->spans)
        free(entry->pointer);
    free(targets->spans.item);
    free(targets->all.item);
    iop_name_index_free(&targets->name_index);
}
