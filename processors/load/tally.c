#include "processors/load/tally.h"

/* From large blocks, because every interval makes an entry for every active job. */
static void *take_room(struct iop_tally *tally, size_t size) {
    enum { LARGEST_BLOCK = 32 << 10, FEWEST_ENTRIES = 4 };
    if (size > tally->room_left) {
        size_t entries =
            tally->count < tally->expected ? tally->expected - tally->count : tally->count / 4;
        tally->room_left = IOP_MIN(size * (entries + FEWEST_ENTRIES), LARGEST_BLOCK);
        *IOP_PUSH(tally->blocks) = iop_alloc(tally->room_left);
    }
    tally->room_left -= size;
    return tally->blocks.item[tally->blocks.count - 1] + tally->room_left;
}

void iop_tally_expect(struct iop_tally *tally, size_t entries, size_t numbers) {
    enum { NUMBERS_FOR_AN_ENTRY = 64 }; /* that are worth an array */
    tally->expected = entries;
    if (entries > 0)
        IOP_EXTEND(*tally, entries);
    tally->count = 0;
    if (numbers > 0 && numbers <= entries * NUMBERS_FOR_AN_ENTRY)
        IOP_EXTEND(tally->by_number.low, numbers);
}

struct iop_amounts *iop_tally_add(struct iop_tally *tally, struct iop_load_subject *subject,
                                  const struct iop_amounts *like) {
    struct iop_tally_entry *entry = take_room(tally, sizeof *entry + like->room * sizeof(double));
    entry->subject = iop_subject_hold(subject);
    entry->amounts.present = like->room ? like->present : 0;
    entry->amounts.value = (double *)entry->room;
    entry->amounts.room = like->room;
    *IOP_APPEND(*tally) = entry;
    return &entry->amounts;
}

struct iop_amounts *iop_tally_find(struct iop_tally *tally, const char *key) {
    tally->by_key.borrows_keys = true;
    for (size_t i = tally->by_key.count; i < tally->count; i++) {
        const char *known = tally->item[i]->subject->key;
        iop_map_put(&tally->by_key, known, strlen(known), &tally->item[i]->amounts);
    }
    return iop_map_get(&tally->by_key, key, strlen(key));
}

struct iop_amounts *iop_tally_get(struct iop_tally *tally, const char *key,
                                  const struct iop_who *who, const struct iop_amounts *like) {
    struct iop_amounts *amounts = iop_tally_find(tally, key);
    if (amounts)
        return amounts;
    struct iop_load_subject *subject = iop_subject_create(key, who);
    amounts = iop_tally_add(tally, subject, like);
    iop_subject_release(subject);
    return amounts;
}

void iop_tally_forget(struct iop_tally *tally, uint32_t number) {
    tally->lacks_numbers |= iop_tally_at(tally, number) != NULL;
    iop_sparse_remove(&tally->by_number, number);
}

static void drop_keys(struct iop_tally *tally) {
    iop_map_free(&tally->by_key);
    tally->by_key = (struct iop_map){ 0 };
}

void iop_tally_drop_indexes(struct iop_tally *tally) {
    drop_keys(tally);
    iop_sparse_free(&tally->by_number);
    tally->by_number = (struct iop_sparse){ 0 };
    tally->lacks_numbers = true;
}

void iop_tally_update(struct iop_tally *tally, struct iop_tally_entry *entry,
                      struct iop_load_subject *subject) {
    drop_keys(tally); /* which borrow the old subject's */
    iop_subject_release(entry->subject);
    entry->subject = iop_subject_hold(subject);
}

void iop_tally_copy(struct iop_tally *copy, const struct iop_tally *tally) {
    IOP_EACH (entry, *tally) {
        const struct iop_amounts *original = &(*entry)->amounts;
        struct iop_amounts *amounts = iop_tally_add(copy, (*entry)->subject, original);
        uint32_t slot = (*entry)->subject->who.slot;
        iop_amounts_merge(amounts, original);
        if (iop_tally_at(tally, slot) == original)
            iop_tally_number(copy, slot, amounts);
        else
            copy->lacks_numbers = true;
    }
}

static void load_entry(struct iop_tally *tally, struct iop_state *state) {
    struct iop_load_subject *subject = iop_subject_load(state);
    struct iop_amounts amounts = { 0 };
    iop_amounts_persist(&amounts, state);
    if (subject && iop_state_require(state, !iop_tally_find(tally, subject->key)))
        iop_amounts_merge(iop_tally_add(tally, subject, &amounts), &amounts);
    iop_amounts_free(&amounts);
    iop_subject_release(subject);
    tally->lacks_numbers = true;
}

static void save_entry(struct iop_tally_entry *entry, struct iop_state *state) {
    iop_subject_save(entry->subject, state);
    iop_amounts_persist(&entry->amounts, state);
}

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state) {
    size_t count = iop_state_count(state, tally->count);
    for (size_t i = 0; i < count; i++) {
        if (state->loading)
            load_entry(tally, state);
        else
            save_entry(tally->item[i], state);
    }
}

void iop_tally_free(struct iop_tally *tally) {
    iop_tally_drop_indexes(tally);
    IOP_EACH (entry, *tally) {
        iop_subject_release((*entry)->subject);
        iop_amounts_free(&(*entry)->amounts);
    }
    IOP_EACH (block, tally->blocks)
        free(*block);
    free(tally->blocks.item);
    free(tally->item);
}

static struct iop_load_subject **groups_of(struct iop_load_subject *subject,
                                           struct iop_load_groups *groups) {
    if (!subject->knows_groups)
        iop_subject_find_groups(subject, groups);
    return subject->group;
}

static void roll_up(struct iop_rollup *rollup, struct iop_load_subject **group,
                    const struct iop_amounts *amounts) {
    for (size_t i = 0; i < IOP_GROUPINGS; i++) {
        if (!group[i])
            continue;
        if (!group[i]->sum)
            group[i]->sum = iop_tally_add(&rollup->by[i], group[i], amounts);
        iop_amounts_merge(group[i]->sum, amounts);
    }
}

void iop_rollup_make(struct iop_rollup *rollup, struct iop_load_groups *groups,
                     const struct iop_tally *const *tallies) {
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        iop_tally_expect(&rollup->by[i], IOP_MIN(groups->by_key[i].count, tallies[0]->count), 0);
    for (; *tallies; tallies++)
        IOP_EACH (entry, **tallies)
            roll_up(rollup, groups_of((*entry)->subject, groups), &(*entry)->amounts);
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        IOP_EACH (entry, rollup->by[i])
            (*entry)->subject->sum = NULL;
}

/* The entries get subjects of their own, because a group must not become its own member. */
void iop_rollup_add(struct iop_rollup *rollup, struct iop_load_groups *groups,
                    const struct iop_tally_entry *entry) {
    struct iop_load_subject **group = groups_of(entry->subject, groups);
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        if (group[i])
            iop_amounts_merge(
                iop_tally_get(&rollup->by[i], group[i]->key, &group[i]->who, &entry->amounts),
                &entry->amounts);
}

void iop_rollup_free(struct iop_rollup *rollup) {
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        iop_tally_free(&rollup->by[i]);
}
