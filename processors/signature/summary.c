#include "processors/signature/summary.h"

#include "processors/signature/global_patterns.h"
#include "processors/signature/notation.h"
#include "processors/signature/trace.h"
#include "runtime/base/units.h"
#include "schemas/formats/text.h"

#include <math.h>

/* Sorts signatures into groups of like ones, so that a few lines tell of thousands. */

/* Set the first two, and leave the rest zero. */
struct iop_grouping {
    const struct iop_trace *trace;
    const char *scope;
    IOP_VECTOR(struct iop_like_signatures *) all;
    struct iop_map by_key, members;
};

struct iop_shown_groups {
    struct iop_signature_group *item;
    size_t count, capacity;
};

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

/* Those of one file come together. */
static void grouping_add(struct iop_grouping *groups, const struct iop_file *file,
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

/* Adds those with the most bytes, and those with the most requests. They lie in the groups. */
static void grouping_choose(struct iop_grouping *groups, struct iop_shown_groups *shown) {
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

static void grouping_free(struct iop_grouping *groups) {
    IOP_EACH (group, groups->all) {
        iop_spelled_free(&(*group)->spelled);
        free((*group)->piece.nodes);
        free(*group);
    }
    free(groups->all.item);
    iop_map_free(&groups->by_key);
    iop_map_free(&groups->members);
}

enum { FILES_SHOWN = 3, REQUESTS_SHOWN = 1500, SHORTEST_REPEATED = 4 };

struct summing {
    struct iop_trace *trace;
    const struct iop_output *out;
    struct iop_trace_summary summary;
    struct iop_grouping local, global;
    const struct iop_file *file; /* that is being combined */
    enum iop_direction direction;
    struct iop_map seen;                   /* the offsets of each actor's patterns */
    uint64_t repeated, most_repeated;      /* bytes */
    double shared_bytes, concurrent_bytes; /* for the mean concurrency */
};

static int compare_counts(const void *a, const void *b) {
    return IOP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Returns the number of actors. */
static uint64_t write_ranks(struct iop_buffer *out, const struct iop_local *members, size_t count) {
    uint64_t *ranks = iop_alloc(count * sizeof *ranks);
    const uint64_t unranked = UINT64_C(1) << 63;
    size_t known = 0, actors = 0;
    for (const struct iop_local *member = members; member < members + count; member++)
        if (member->actor)
            ranks[known++] = member->actor->rank < unranked ? member->actor->rank
                                                            : unranked + member->actor->number;
    qsort(ranks, known, sizeof *ranks, compare_counts);
    for (size_t first = 0, last = 0; first < known; first = ++last) {
        while (last + 1 < known && ranks[last + 1] - ranks[last] <= 1)
            last++;
        actors += ranks[last] - ranks[first] + 1;
        if (ranks[first] >= unranked)
            continue;
        iop_buffer_puts(out, out->size ? "," : "");
        iop_write_count(out, ranks[first]);
        if (ranks[last] > ranks[first]) {
            iop_buffer_putc(out, '-');
            iop_write_count(out, ranks[last]);
        }
    }
    free(ranks);
    return known == count ? actors : IOP_NO_COUNT;
}

static void take_global(void *context, const struct iop_piece *piece,
                        const struct iop_local *members, size_t count) {
    struct summing *summing = context;
    const struct iop_file *file = summing->file;
    struct iop_spelled spelled;
    struct iop_buffer ranks = { 0 };
    iop_spell(&spelled, summing->trace, file, summing->direction, piece);
    spelled.signature.traits.scope = "global";
    spelled.signature.traits.processes = write_ranks(&ranks, members, count);
    spelled.signature.number = ++summing->trace->signatures;
    spelled.signature.ranks = ranks.size ? iop_buffer_text(&ranks) : NULL;
    spelled.signature.file_processes = file->uses.count;
    spelled.signature.concurrency = file->concurrency;
    iop_emit(summing->out, IOP_SIGNATURE, &spelled.signature);
    iop_spelled_free(&spelled);
    iop_buffer_free(&ranks);
    bool is_joint = file->uses.count > 1;
    for (size_t i = 1; i < count; i++)
        is_joint |= members[i].owner != members->owner;
    if (is_joint)
        grouping_add(&summing->global, file, summing->direction, piece, members, count);
}

/* In place, or at the same offsets as before, in this file or another. */
static void look_for_repetition(struct summing *summing, const struct iop_local *local) {
    const struct iop_piece *piece = &local->piece;
    const uint64_t key[] = { local->owner, summing->direction, piece->tiling, piece->requests,
                             piece->offset };
    bool is_known =
        piece->requests >= SHORTEST_REPEATED && iop_map_get(&summing->seen, key, sizeof key);
    if (piece->requests >= SHORTEST_REPEATED)
        iop_map_put(&summing->seen, key, sizeof key, summing);
    uint64_t again = is_known ? piece->bytes : piece->bytes - piece->bytes / piece->repetitions;
    summing->repeated += again;
    if (again > summing->most_repeated) {
        summing->most_repeated = again;
        summing->summary.period = piece->requests / piece->repetitions;
    }
}

static void measure_concurrency(struct iop_file *file, size_t actors) {
    uint32_t tally[IOP_BINS] = { 0 };
    double sum = 0, busy = 0, most = 0;
    IOP_EACH (use, file->uses)
        iop_scale_widen(&file->scale, (*use)->active.scale.first, (*use)->active.scale.last);
    file->concurrency = file->concurrency_max = 1 / (double)actors;
    if (file->uses.count == 1)
        return;
    IOP_EACH (use, file->uses)
        iop_bits_tally(&(*use)->active, &file->scale, tally);
    for (size_t i = 0; i < IOP_BINS; i++) {
        sum += tally[i];
        busy += tally[i] > 0;
        most = fmax(most, tally[i]);
    }
    file->concurrency = sum / busy / (double)actors;
    file->concurrency_max = most / (double)actors;
}

static void sum_up_file(struct summing *summing, struct iop_file *file) {
    struct iop_trace_summary *summary = &summing->summary;
    summary->files_created += file->is_created;
    summary->files_mapped += file->is_mapped;
    if (file->uses.count == 0)
        return;
    measure_concurrency(file, summing->trace->actors.count);
    summary->task_local_files += file->uses.count == 1;
    if (file->uses.count > 1) {
        summary->shared_files++;
        summing->shared_bytes += (double)iop_file_bytes(file);
        summing->concurrent_bytes += (double)iop_file_bytes(file) * file->concurrency;
    }
    summing->file = file;
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        summing->direction = d;
        iop_combine(&file->locals[d], &(struct iop_global_taker){ take_global, summing });
        IOP_EACH (local, file->locals[d]) {
            summary->transfer[d].by_pattern[local->piece.pattern] += local->piece.bytes;
            grouping_add(&summing->local, file, d, &local->piece, local, 1);
            look_for_repetition(summing, local);
        }
    }
}

struct shown_transfer {
    struct iop_size_bucket buckets[IOP_SIZE_BITS];
    double bandwidth[IOP_BINS];
};

static void show_transfer(const struct iop_trace *trace, enum iop_direction direction,
                          struct shown_transfer *shown, struct iop_traced_transfer *transfer) {
    const struct iop_scale *scale = &trace->flow.scale;
    size_t buckets = 0, bins = 0;
    for (size_t i = 0; i < IOP_SIZE_BITS; i++)
        if (trace->sizes[direction][i])
            shown->buckets[buckets++] =
                (struct iop_size_bucket){ IOP_BIT(i), trace->sizes[direction][i] };
    for (iop_time bin = scale->first >> scale->shift; bin <= scale->last >> scale->shift; bin++)
        shown->bandwidth[bins++] = round(trace->flow.bytes[direction][bin % IOP_BINS] /
                                         iop_seconds(INT64_C(1) << scale->shift));
    transfer->requests = trace->requests[direction];
    transfer->bytes = trace->bytes[direction];
    transfer->variable_requests = IOP_NO_COUNT;
    transfer->size_histogram = (struct iop_list){ shown->buckets, buckets };
    transfer->bandwidth = (struct iop_list){ shown->bandwidth, bins };
}

static int compare_lots(const void *a, const void *b) {
    return IOP_COMPARE(((const struct iop_sampled *)a)->lot, ((const struct iop_sampled *)b)->lot);
}

/* The caller frees its sample. */
static struct iop_traced_file show_file(const struct iop_trace *trace,
                                        const struct iop_file *file) {
    struct iop_traced_request *sample = iop_alloc(REQUESTS_SHOWN * sizeof *sample);
    size_t count = 0;
    IOP_EACH (drawn, trace->sample)
        if (drawn->file == file->number && count < REQUESTS_SHOWN)
            sample[count++] = (struct iop_traced_request){
                iop_seconds(drawn->request.start - trace->flow.scale.first), drawn->request.offset,
                drawn->request.size, drawn->direction == IOP_WRITE
            };
    return (struct iop_traced_file){ file->path,
                                     { file->bytes[IOP_READ], file->bytes[IOP_WRITE] },
                                     file->uses.count,
                                     file->concurrency,
                                     file->concurrency_max,
                                     { sample, count } };
}

/* The largest of each family. */
static size_t show_files(struct iop_trace *trace, struct iop_traced_file shown[FILES_SHOWN]) {
    const struct iop_file *chosen[FILES_SHOWN] = { 0 };
    size_t count = 0;
    IOP_SORT(trace->sample, compare_lots);
    for (; count < FILES_SHOWN; count++) {
        IOP_EACH (file, trace->files) {
            bool is_new = true;
            for (size_t i = 0; i < count; i++)
                is_new &= chosen[i]->family != (*file)->family;
            if (is_new &&
                iop_file_bytes(*file) > (chosen[count] ? iop_file_bytes(chosen[count]) : 0))
                chosen[count] = *file;
        }
        if (!chosen[count])
            break;
        shown[count] = show_file(trace, chosen[count]);
    }
    return count;
}

static void give_summary(struct summing *summing) {
    struct iop_trace *trace = summing->trace;
    struct iop_trace_summary whole = summing->summary, *summary = &whole;
    struct shown_transfer transfers[IOP_DIRECTIONS];
    struct iop_traced_file files[FILES_SHOWN];
    struct iop_shown_groups groups = { 0 };
    /* Only the tracer's own POSIX calls tell an open that made the file from another. */
    if (summary->files_created == 0 && !(trace->has_opens && trace->layer == IOP_LAYER_POSIX))
        summary->files_created = IOP_NO_COUNT;
    summary->concurrency =
        summing->shared_bytes > 0 ? summing->concurrent_bytes / summing->shared_bytes : (double)NAN;
    summary->repetitive =
        summing->repeated > (trace->bytes[IOP_READ] + trace->bytes[IOP_WRITE]) / 10;
    summary->period = summary->repetitive ? summary->period : IOP_NO_COUNT;
    summary->incomplete = trace->has_gaps || summary->files_mapped > 0;
    summary->signatures = trace->signatures;
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        show_transfer(trace, d, &transfers[d], &summary->transfer[d]);
    grouping_choose(&summing->local, &groups);
    grouping_choose(&summing->global, &groups);
    summary->groups = (struct iop_list){ groups.item, groups.count };
    summary->largest_files = (struct iop_list){ files, show_files(trace, files) };
    iop_emit(summing->out, IOP_TRACE, summary);
    for (size_t i = 0; i < summary->largest_files.count; i++)
        free((void *)files[i].sample.items);
    free(groups.item);
}

void iop_trace_sum_up(struct iop_trace *trace, const struct iop_output *out) {
    const struct iop_scale *scale = &trace->flow.scale;
    struct summing summing = {
        .trace = trace,
        .out = out,
        .summary = { .job = trace->job,
                     .layer = iop_layer_names[trace->layer],
                     .start = scale->first,
                     .end = scale->last,
                     .processes = trace->actors.count,
                     .files = trace->files.count,
                     .bins_start = scale->first >> scale->shift << scale->shift,
                     .bin_seconds = iop_seconds(INT64_C(1) << scale->shift) },
        .local = { .trace = trace, .scope = "local" },
        .global = { .trace = trace, .scope = "global" },
    };
    IOP_EACH (file, trace->files)
        sum_up_file(&summing, *file);
    give_summary(&summing);
    grouping_free(&summing.local);
    grouping_free(&summing.global);
    iop_map_free(&summing.seen);
}
