#include "runtime/replay/supersede.h"

#include "runtime/base/calendar.h"
#include "runtime/replay/saved_state.h"

#define FROM_TO(first, last) iop_time_label(first).text, iop_zoned_time_label(last).text

struct iop_stored_replay *iop_stored_replay_named(const struct iop_stored_replays *stored,
                                                  const char *stream) {
    IOP_EACH (replay, *stored)
        if (iop_compare_text(replay->stream, stream) == 0)
            return replay;
    return NULL;
}

/* The one that went on from it and stays, or NULL. */
static const struct iop_stored_replay *successor_of(const struct iop_stored_replays *stored,
                                                    const struct iop_stored_replay *replay) {
    IOP_EACH (other, *stored)
        if (!other->is_superseded && iop_compare_text(other->follows, replay->stream) == 0)
            return other;
    return NULL;
}

static bool is_related(const struct iop_stored_replay *old, const struct iop_replay_coverage *new) {
    if (old->coverage.is_traced || new->is_traced)
        return iop_text_set_shared(&old->coverage.series, &new->series) &&
               old->began <= new->last &&new->first <= old->coverage.last;
    return iop_text_set_shared(&old->fs_sides, &new->fs_sides) &&
           old->began - IOP_SAME_ARCHIVE_WITHIN <=
               new->last &&new->first - IOP_SAME_ARCHIVE_WITHIN <= old->coverage.last;
}

/* Rows have the names that --strip-domain left, and the coverage has those of the files. */
static const char *lacking_by_short_name(const struct iop_stored_replay *old,
                                         const struct iop_replay_coverage *new) {
    struct iop_text_set names = { 0 };
    IOP_EACH (series, new->series) {
        if (!old->lacks_totals &&
            !iop_coverage_has_between(new, (size_t)(series - new->series.item), old->coverage.first,
                                      old->coverage.last))
            continue;
        char *stripped = iop_format("%.*s%s", (int)strcspn(*series, ". "), *series,
                                    *series + strcspn(*series, " "));
        iop_text_set_add(&names, *series);
        iop_text_set_add(&names, stripped);
        free(stripped);
    }
    const char *lacking = iop_text_set_lacking(&old->coverage.series, &names);
    iop_text_set_free(&names);
    return lacking;
}

/* What the old replay has and the new one lacks, or NULL. */
static const char *lack_of(const struct iop_stored_replay *old,
                           const struct iop_replay_coverage *new) {
    const struct iop_replay_coverage *had = &old->coverage;
    if (!old->is_unrecorded)
        return iop_text_set_lacking(&had->series, &new->series);
    const char *lacking = iop_text_set_lacking(&had->fs_sides, &new->fs_sides);
    lacking = lacking ? lacking : lacking_by_short_name(old, new);
    if (!lacking && (had->series.count == 0 || had->count > new->count))
        return "nodes that are not known";
    return lacking;
}

/* One old file or wrong clock among tonight's logs must not pass for all the nights between. */
static bool is_covered(const struct iop_stored_replay *old, const struct iop_replay_coverage *new) {
    return new->first <= old->coverage.first && old->coverage.last <= new->last &&
           (old->is_unrecorded ? !lack_of(old, new) : iop_coverage_includes(new, &old->coverage));
}

static bool may_go_on(const struct iop_stored_replay *old, const struct iop_replay_coverage *new) {
    return !old->is_unrecorded && !new->is_traced &&new->first > old->cut;
}

/* More than the minutes by which the logs of two nights may overlap. */
static bool collides(const struct iop_stored_replay *old, const struct iop_replay_coverage *new) {
    const struct iop_replay_coverage *had = &old->coverage;
    bool is_seam = may_go_on(old, new) && new->last > had->last &&new->first > had->first;
    return had->first < new->last &&new->first < had->last && !is_seam;
}

static void mark_superseded(struct iop_stored_replays *stored,
                            const struct iop_replay_coverage *new, bool replace) {
    bool has_unrecorded = false;
    IOP_EACH (old, *stored) {
        old->is_superseded = !old->lacks_totals && is_related(old, new) &&
                             (is_covered(old, new) || (replace && collides(old, new)));
        has_unrecorded |= old->is_superseded && old->is_unrecorded;
    }
    IOP_EACH (old, *stored)
        if (old->lacks_totals)
            old->is_superseded = has_unrecorded && !lack_of(old, new);
    for (bool has_grown = replace; has_grown;) {
        has_grown = false;
        IOP_EACH (old, *stored) {
            const struct iop_stored_replay *base = iop_stored_replay_named(stored, old->follows);
            if (base && base->is_superseded && !old->is_superseded)
                has_grown = old->is_superseded = true;
        }
    }
}

/* Where a replay must begin to take the place of `old`: after a state that is still there. */
static iop_time restart_of(const struct iop_stored_replays *stored,
                           const struct iop_stored_replay *old, iop_time time) {
    for (size_t steps = 0; steps < stored->count; steps++) {
        const struct iop_stored_replay *base = iop_stored_replay_named(stored, old->follows);
        if (!base || (base->has_state && base->cut < time))
            return base ? old->coverage.first : old->began;
        old = base;
    }
    return old->began;
}

static int refuse_overlap(const struct iop_stored_replays *stored,
                          const struct iop_stored_replay *old,
                          const struct iop_replay_coverage *new, struct iop_error *err) {
    const char *lack = lack_of(old, new);
    return iop_fail(err,
                    "this replay (%s to %s) overlaps what is stored from %s to %s, but %s%s. "
                    "It begins in %s; leave that out if it was not meant. "
                    "Replay all files from %s to %s together; or add --replace, which deletes the "
                    "results of each replay that this one overlaps, and of those that followed it",
                    FROM_TO(new->first, new->last), FROM_TO(old->began, old->coverage.last),
                    lack ? "lacks " : "does not cover all of it", lack ? lack : "",
                    *new->first_place.text ? new->first_place.text : "its first trace",
                    FROM_TO(IOP_MIN(new->first, restart_of(stored, old, new->first)),
                            IOP_MAX(new->last, old->coverage.last)));
}

#define OR_AFRESH                                                                              \
    "; or add --afresh, which stores these hours by themselves: a job that runs across their " \
    "edge then keeps only its larger part"

static int refuse_earlier(const struct iop_stored_replay *old,
                          const struct iop_replay_coverage *new, struct iop_error *err) {
    return iop_fail(err,
                    "this replay ends at %s, and later hours of the same nodes are stored. Replay "
                    "all files from %s to %s together" OR_AFRESH,
                    iop_zoned_time_label(new->last).text, FROM_TO(new->first, old->coverage.last));
}

int iop_supersede_refuse(const struct iop_stored_replays *stored,
                         const struct iop_stored_replay *base, struct iop_error *err) {
    struct iop_error cause = *err;
    bool is_replaced = false;
    IOP_EACH (old, *stored)
        is_replaced |= old->is_superseded && iop_compare_text(old->follows, base->stream) == 0;
    return iop_fail(err,
                    "cannot go on from the stored replay that ends at %s: %.500s. Replay the "
                    "earlier files again with these%s%s%s",
                    iop_zoned_time_label(base->coverage.last).text, cause.text,
                    base->is_unrecorded ? "" : ", at most those since ",
                    base->is_unrecorded ? "" : iop_time_label(base->began).text,
                    is_replaced ? "" : OR_AFRESH);
}

/* The last of its line that stays, and that the new replay has to do with. */
static bool is_neighbour(const struct iop_stored_replays *stored,
                         const struct iop_stored_replay *old,
                         const struct iop_replay_coverage *new) {
    return !old->is_superseded && !old->lacks_totals && is_related(old, new) &&
           !successor_of(stored, old);
}

static bool precedes(const struct iop_stored_replay *old, const struct iop_replay_coverage *new,
                     bool afresh) {
    return (!afresh && may_go_on(old, new)) ||
           (!new->is_traced && old->coverage.last <= new->first);
}

static int find_base(const struct iop_stored_replays *stored, const struct iop_replay_coverage *new,
                     bool afresh, const struct iop_stored_replay **base, struct iop_error *err) {
    IOP_EACH (old, *stored) {
        const struct iop_stored_replay *earlier = iop_stored_replay_named(stored, old->follows);
        if (earlier && earlier->is_superseded && !old->is_superseded) {
            const struct iop_stored_replay *last = old;
            for (size_t i = 0; i < stored->count && successor_of(stored, last); i++)
                last = successor_of(stored, last);
            return refuse_overlap(stored, last, new, err);
        }
        if (!is_neighbour(stored, old, new))
            continue;
        if (precedes(old, new, afresh))
            *base = *base && (*base)->coverage.last > old->coverage.last ? *base : old;
        else if (new->is_traced || old->began < new->last)
            return refuse_overlap(stored, old, new, err);
        else if (!afresh)
            return refuse_earlier(old, new, err);
    }
    return 0;
}

/* Why the replay cannot go on from `base`, or NULL. */
static const char *obstacle_to(const struct iop_stored_replays *stored,
                               const struct iop_stored_replay *base,
                               const struct iop_replay_coverage *new) {
    if (base->is_unrecorded)
        return "it was stored by an earlier version, or through Kafka, and kept no state";
    if (!base->has_state)
        return "its state is not kept";
    if (!may_go_on(base, new))
        return "both have readings of that instant";
    IOP_EACH (other, *stored) {
        if (!is_neighbour(stored, other, new) || !precedes(other, new, false))
            continue;
        IOP_EACH (fs_side, other->fs_sides)
            if (iop_text_set_has(&new->fs_sides, *fs_side) &&
                !iop_text_set_has(&base->fs_sides, *fs_side))
                return "its file systems have been replayed separately so far";
    }
    return NULL;
}

int iop_supersede_decide(struct iop_stored_replays *stored,
                         const struct iop_replay_coverage *coverage,
                         struct iop_supersede_choice choice, const struct iop_stored_replay **base,
                         struct iop_error *err) {
    *base = NULL;
    mark_superseded(stored, coverage, choice.replace);
    if (find_base(stored, coverage, choice.afresh, base, err) != 0)
        return -1;
    *base = choice.afresh ? NULL : *base;
    const char *obstacle = *base ? obstacle_to(stored, *base, coverage) : NULL;
    if (obstacle) {
        iop_error_set(err, "%s", obstacle);
        return iop_supersede_refuse(stored, *base, err);
    }
    /* A replay holds the last results of the one before it, and so must its replacement. */
    IOP_EACH (old, *stored) {
        const struct iop_stored_replay *earlier = iop_stored_replay_named(stored, old->follows);
        if (old->is_superseded && earlier && !earlier->is_superseded && earlier != *base) {
            iop_error_set(err, "the replay that this one supersedes went on from there, and this "
                               "one does not");
            return iop_supersede_refuse(stored, earlier, err);
        }
    }
    return 0;
}

void iop_stored_replay_persist(struct iop_stored_replay *replay, struct iop_state *state) {
    iop_coverage_persist(&replay->coverage, state);
    iop_text_set_persist(&replay->fs_sides, state);
    iop_state_i64(state, &replay->began);
    iop_state_i64(state, &replay->cut);
    iop_state_i64(state, &replay->complete);
    iop_state_i64(state, &replay->earliest);
}

void iop_stored_replays_free(struct iop_stored_replays *stored) {
    IOP_EACH (replay, *stored) {
        free(replay->stream);
        free(replay->follows);
        iop_coverage_free(&replay->coverage);
        iop_text_set_free(&replay->fs_sides);
    }
    free(stored->item);
    *stored = (struct iop_stored_replays){ 0 };
}
