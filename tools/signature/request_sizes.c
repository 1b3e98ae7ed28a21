#include "tools/signature/request_sizes.h"

/* Requests of one size in a row. */
struct stretch {
    uint64_t size, count;
};

/* Of one process, layer and direction. */
struct iop_size_sequence {
    uint64_t layer, direction, rank, process;
    iop_time start;
    IOP_VECTOR(struct stretch) stretches;
};

void iop_request_sizes_add(struct iop_request_sizes *sizes, const struct iop_access *access) {
    if (!iop_is_transfer(access->op))
        return;
    const uint64_t key[] = { access->layer, access->op, access->rank,
                             access->rank == IOP_NO_COUNT ? access->process : 0 };
    struct iop_size_sequence *sequence = iop_map_get(&sizes->by_owner, key, sizeof key);
    bool had_job = sizes->job != NULL;
    sizes->has_several_jobs |= iop_update_text(&sizes->job, access->job) && had_job;
    if (!sequence) {
        sequence = *IOP_PUSH(sizes->sequences) = iop_alloc(sizeof *sequence);
        *sequence =
            (struct iop_size_sequence){ key[0], key[1], key[2], key[3], access->start, { 0 } };
        iop_map_put(&sizes->by_owner, key, sizeof key, sequence);
    }
    if (sequence->stretches.count == 0 ||
        sequence->stretches.item[sequence->stretches.count - 1].size != access->size)
        IOP_PUSH(sequence->stretches)->size = access->size;
    sequence->stretches.item[sequence->stretches.count - 1].count++;
}

static int compare_places(const struct iop_size_sequence *a, const struct iop_size_sequence *b) {
    if (a->layer != b->layer)
        return IOP_COMPARE(a->layer, b->layer);
    return a->direction != b->direction ? IOP_COMPARE(a->direction, b->direction)
                                        : IOP_COMPARE(a->rank, b->rank);
}

/* Processes without a rank have other ids in each run, so they are paired in order of time. */
static int compare_sequences(const void *a, const void *b) {
    const struct iop_size_sequence *const *x = a, *const *y = b;
    int order = compare_places(*x, *y);
    return order ? order : IOP_COMPARE((*x)->start, (*y)->start);
}

void iop_request_sizes_sort(struct iop_request_sizes *sizes) {
    IOP_SORT(sizes->sequences, compare_sequences);
}

static uint64_t count_differences(const struct iop_size_sequence *own,
                                  const struct iop_size_sequence *other) {
    uint64_t different = 0, used = 0;
    size_t next = 0;
    IOP_EACH (stretch, own->stretches) {
        uint64_t left = stretch->count;
        while (left > 0 && other && next < other->stretches.count) {
            const struct stretch *beside = &other->stretches.item[next];
            uint64_t common = IOP_MIN(left, beside->count - used);
            different += beside->size != stretch->size ? common : 0;
            left -= common;
            used = (used + common) % beside->count;
            next += used == 0;
        }
        different += left;
    }
    return different;
}

uint64_t iop_count_variable(const struct iop_request_sizes *sizes,
                            const struct iop_request_sizes *other, enum iop_layer layer,
                            enum iop_direction direction) {
    uint64_t count = 0;
    size_t next = 0;
    bool has_layer = false;
    IOP_EACH (sequence, other->sequences)
        has_layer |= (*sequence)->layer == layer;
    IOP_EACH (own, sizes->sequences) {
        if ((*own)->layer != layer || (*own)->direction != direction)
            continue;
        while (next < other->sequences.count &&
               compare_places(other->sequences.item[next], *own) < 0)
            next++;
        bool has_twin =
            next < other->sequences.count && compare_places(other->sequences.item[next], *own) == 0;
        count += count_differences(*own, has_twin ? other->sequences.item[next++] : NULL);
    }
    return has_layer ? count : IOP_NO_COUNT;
}

void iop_request_sizes_free(struct iop_request_sizes *sizes) {
    IOP_EACH (sequence, sizes->sequences) {
        free((*sequence)->stretches.item);
        free(*sequence);
    }
    free(sizes->sequences.item);
    iop_map_free(&sizes->by_owner);
    free((char *)sizes->job);
}
