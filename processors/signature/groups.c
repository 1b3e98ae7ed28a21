#include "processors/signature/groups.h"

#include "processors/signature/notation.h"

enum { BY_BYTES = 6, BY_REQUESTS = 2 };

struct iop_like_signatures {
    size_t number;
    uint64_t signatures, files, processes, requests, bytes, least, most;
    const struct iop_file *last_file;
    /* Its largest. */
    const struct iop_file *file;
    enum iop_direction direction;
    struct iop_piece piece;
    struct iop_spelled spelled;
};

static struct iop_like_signatures *group_of(struct iop_grouping *groups,
                                            const struct iop_file *file,
                                            enum iop_direction direction,
                                            const struct iop_piece *piece) {
    /* Ranks' parts are seldom of just one size. */
    uint64_t stride = iop_piece_stride(piece), mean = piece->bytes / piece->requests;
    const uint64_t key[] = {
        file->family,           direction,
        piece->pattern,         stride,
        piece->repetitions > 1, (uint64_t)(63 - __builtin_clzll(mean | 1)) / 4
    };
    struct iop_like_signatures *group = iop_map_get(&groups->by_key, key, sizeof key);
    if (group)
        return group;
    group = iop_alloc(sizeof *group);
    group->number = groups->all.count;
    group->direction = direction;
    group->least = piece->least;
    iop_map_put(&groups->by_key, key, sizeof key, group);
    return *IOP_PUSH(groups->all) = group;
}

static void keep_example(struct iop_like_signatures *group, const struct iop_file *file,
                         const struct iop_piece *piece) {
    size_t size = piece->count * sizeof *piece->nodes;
    free(group->piece.nodes);
    group->file = file;
    group->piece = *piece;
    group->piece.nodes = size ? memcpy(iop_alloc(size), piece->nodes, size) : NULL;
}

void iop_grouping_add(struct iop_grouping *groups, const struct iop_file *file,
                      enum iop_direction direction, const struct iop_piece *piece,
                      const struct iop_local *members, size_t count) {
    struct iop_like_signatures *group = group_of(groups, file, direction, piece);
    if (group->signatures++ == 0 || piece->bytes > group->piece.bytes)
        keep_example(group, file, piece);
    group->files += group->last_file != file;
    group->last_file = file;
    group->requests += piece->requests;
    group->bytes += piece->bytes;
    group->least = IOP_MIN(group->least, piece->least);
    group->most = IOP_MAX(group->most, piece->most);
    for (size_t i = 0; i < count; i++) {
        const void *key[] = { group, members[i].actor };
        if (!members[i].actor || iop_map_get(&groups->members, key, sizeof key))
            continue;
        iop_map_put(&groups->members, key, sizeof key, group);
        group->processes++;
    }
}

static int compare_by_bytes(const void *a, const void *b) {
    const struct iop_like_signatures *const *x = a, *const *y = b;
    return (*x)->bytes != (*y)->bytes ? IOP_COMPARE((*y)->bytes, (*x)->bytes)
                                      : IOP_COMPARE((*x)->number, (*y)->number);
}

static int compare_by_requests(const void *a, const void *b) {
    const struct iop_like_signatures *const *x = a, *const *y = b;
    return (*x)->requests != (*y)->requests ? IOP_COMPARE((*y)->requests, (*x)->requests)
                                            : compare_by_bytes(a, b);
}

void iop_grouping_choose(struct iop_grouping *groups, struct iop_shown_groups *shown) {
    IOP_SORT(groups->all, compare_by_bytes);
    if (groups->all.count > BY_BYTES + BY_REQUESTS)
        qsort(groups->all.item + BY_BYTES, groups->all.count - BY_BYTES,
              sizeof(struct iop_like_signatures *), compare_by_requests);
    for (size_t i = 0; i < IOP_MIN(groups->all.count, BY_BYTES + BY_REQUESTS); i++) {
        struct iop_like_signatures *group = groups->all.item[i];
        iop_spell(&group->spelled, groups->trace, group->file, group->direction, &group->piece);
        struct iop_traits traits = group->spelled.signature.traits;
        traits.scope = groups->scope;
        traits.requests = group->requests;
        traits.bytes = group->bytes;
        traits.processes = group->processes ? group->processes : IOP_NO_COUNT;
        traits.sizes = group->least == group->most ? "fixed" : "variable";
        *IOP_PUSH(*shown) = (struct iop_signature_group){ traits, group->signatures, group->files };
    }
}

void iop_grouping_free(struct iop_grouping *groups) {
    IOP_EACH (group, groups->all) {
        iop_spelled_free(&(*group)->spelled);
        free((*group)->piece.nodes);
        free(*group);
    }
    free(groups->all.item);
    iop_map_free(&groups->by_key);
    iop_map_free(&groups->members);
}
