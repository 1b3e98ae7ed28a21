/* Adds up the records of one Darshan log by mount.
 *
 * POSIX and STDIO are added, because the C library's own system calls do not pass Darshan's POSIX
 * wrappers. MPI-IO lies above POSIX, so it counts only on a mount where POSIX saw no byte. Darshan
 * has one heat map for all mounts, which is divided by the times at which their files were used. */
#include "producers/darshan/log.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "schemas/formats/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A profile shows fewer, but a file may be heavy only in the sum of many logs. */
enum { FILES_KEPT = 100, LONGEST_PATH = 4096, LONGEST_MOUNT = 240, SIZE_BUCKETS = 63 };

struct time_of_use {
    double first, last, bytes;
};

struct darshan_tally {
    struct iop_darshan_mount sums; /* owns `mount`, which is empty for the standard streams */
    uint64_t posix_bytes;
    struct iop_map by_path;
    IOP_VECTOR(struct iop_file_totals *) files;
    struct tally_direction {
        uint64_t by_bucket[SIZE_BUCKETS];
        IOP_VECTOR(struct time_of_use) uses;
        /* These are for the result. */
        struct iop_size_bucket buckets[SIZE_BUCKETS];
        double *weights;
        uint64_t *bins;
    } direction[IOP_DIRECTIONS];
    struct iop_file_totals heaviest[FILES_KEPT];
};

/* FNV-1a, and not iop_hash, because it is stored and so must never change. Frees the text. */
static uint64_t lasting_hash(char *text) {
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const char *at = text; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(1099511628211);
    free(text);
    return hash;
}

/* Two processes of a job can differ in nothing but their times. */
static uint64_t hash_of_record(const struct darshan_record *record) {
    return lasting_hash(iop_format(
        "%d %s %" PRId64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %.6f %.6f %.6f %.6f %.6f",
        record->module, record->id, record->rank, record->bytes[IOP_READ], record->bytes[IOP_WRITE],
        record->opens, record->last[IOP_READ], record->last[IOP_WRITE], record->spent[IOP_READ],
        record->spent[IOP_WRITE], record->meta_spent));
}

/* As a database gives it back, so that a stored log and a fresh one name a thing alike. */
static char *storable(const char *text, int limit) {
    struct iop_buffer out = { 0 };
    char *cut = iop_format("%.*s", limit, text);
    iop_write_utf8(&out, cut);
    free(cut);
    return iop_buffer_text(&out);
}

/* The mount is UNKNOWN for a standard stream, and in a log without a mount table. */
static char *mount_of(const struct darshan_record *record) {
    char name[IOP_NAME_LIMIT + 1];
    if (strcmp(record->mount, "UNKNOWN") != 0)
        return storable(record->mount, LONGEST_MOUNT);
    if (iop_starts_with(record->path, "<STD"))
        return iop_strdup("");
    if (!iop_guess_fs(record->path, name))
        return iop_strdup("unknown");
    const char *folder = record->path + strspn(record->path, "/");
    if (!iop_starts_with(folder, name) || folder[strlen(name)] != '/')
        folder = strstr(folder + strcspn(folder, "/"), name);
    if (!folder) /* the file lies in the root folder */
        return iop_strdup("/");
    size_t length = (size_t)(folder - record->path) + strlen(name);
    return storable(record->path, (int)IOP_MIN(length, (size_t)LONGEST_MOUNT));
}

static struct darshan_tally *find_tally(const struct darshan_summary *summary, const char *mount) {
    IOP_EACH (tally, summary->tallies)
        if (strcmp((*tally)->sums.mount, mount) == 0)
            return *tally;
    return NULL;
}

static struct darshan_tally *add_tally(struct darshan_summary *summary, const char *mount) {
    struct darshan_tally *tally = *IOP_PUSH(summary->tallies) = iop_alloc(sizeof *tally);
    tally->sums = (struct iop_darshan_mount){ iop_strdup(mount), .exact_sizes = true };
    tally->by_path.borrows_keys = true;
    return tally;
}

/* The upper ends of Darshan's ranges of request sizes. */
static const uint64_t range_ends[DARSHAN_SIZE_RANGES] = { 100,     1 << 10,  10 << 10, 100 << 10,
                                                          1 << 20, 4 << 20,  10 << 20, 100 << 20,
                                                          1 << 30, INT64_MAX };

/* The requests of one direction that have no size yet. The last range is for any size. */
struct unsized {
    uint64_t in_range[DARSHAN_SIZE_RANGES + 1], ops;
    double bytes;
};

static void take_size(struct tally_direction *to, struct unsized *left, size_t range, double size,
                      uint64_t ops) {
    int bucket = 0;
    while (bucket < SIZE_BUCKETS - 1 && (double)IOP_BIT(bucket) < size)
        bucket++;
    darshan_raise(&to->by_bucket[bucket], ops);
    left->in_range[range] -= ops;
    left->ops -= ops;
    left->bytes = fmax(0, left->bytes - size * (double)ops);
}

/* Darshan counts its commonest sizes over both directions. What one cannot hold is the other's. */
static void take_common_sizes(struct darshan_tally *tally, const struct darshan_record *record,
                              struct unsized *left) {
    for (size_t i = 0; i < DARSHAN_COMMON_SIZES; i++) {
        uint64_t size = record->common_size[i], count = record->common_count[i];
        size_t range = 0;
        while (size > range_ends[range])
            range++;
        const uint64_t room[] = { left[IOP_READ].in_range[range], left[IOP_WRITE].in_range[range] };
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            take_size(&tally->direction[d], &left[d], range, (double)size,
                      IOP_MIN(count - IOP_MIN(count, room[!d]), room[d]));
    }
}

/* The largest requests share the bytes that are left, and the others count in the middle of their
 * range. Returns whether that is no guess. */
static bool take_other_sizes(struct tally_direction *to, struct unsized *left) {
    bool is_exact = left->ops <= 1 || left->bytes == 0;
    for (size_t range = 0; range <= DARSHAN_SIZE_RANGES; range++) {
        uint64_t ops = left->in_range[range];
        if (ops == 0)
            continue;
        double size = left->bytes / (double)ops;
        if (range < DARSHAN_SIZE_RANGES) {
            double low = range ? (double)range_ends[range - 1] + 1 : 1;
            double high = (double)range_ends[range];
            size = fmax(low, fmin(size, ops == left->ops ? high : sqrt(low * high)));
        }
        take_size(to, left, range, size, ops);
    }
    return is_exact;
}

static void add_sizes(struct darshan_tally *tally, const struct darshan_record *record,
                      const uint64_t *ops) {
    struct unsized left[IOP_DIRECTIONS];
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        uint64_t rest = ops[d];
        left[d] = (struct unsized){ .ops = ops[d], .bytes = (double)record->bytes[d] };
        for (size_t range = 0; range < DARSHAN_SIZE_RANGES; range++)
            rest -= left[d].in_range[range] = IOP_MIN(record->by_size[d][range], rest);
        left[d].in_range[DARSHAN_SIZE_RANGES] = rest;
    }
    take_common_sizes(tally, record, left);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        tally->sums.exact_sizes &= take_other_sizes(&tally->direction[d], &left[d]);
}

static uint64_t microseconds_of(double seconds) {
    return (uint64_t)llround(seconds * 1e6);
}

static void add_to_file(struct darshan_tally *tally, const struct darshan_record *record,
                        const uint64_t *ops) {
    char *path = storable(record->path, LONGEST_PATH);
    struct iop_file_totals *file = iop_map_get(&tally->by_path, path, strlen(path));
    if (file) {
        free(path);
    } else {
        file = *IOP_PUSH(tally->files) = iop_alloc(sizeof *file);
        file->path = path;
        iop_map_put(&tally->by_path, path, strlen(path), file);
    }
    darshan_raise(&file->microseconds, microseconds_of(record->meta_spent));
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        darshan_raise(&file->bytes[d], record->bytes[d]);
        darshan_raise(&file->ops[d], ops[d]);
        darshan_raise(&file->microseconds, microseconds_of(record->spent[d]));
    }
}

static void add_record(struct darshan_tally *tally, const struct darshan_record *record) {
    struct iop_darshan_mount *sums = &tally->sums;
    uint64_t ops[] = { record->ops[IOP_READ], record->ops[IOP_WRITE] };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        for (size_t kind = 0; kind < DARSHAN_MPI_KINDS; kind++)
            darshan_raise(&ops[d], record->mpi_ops[d][kind]);
        darshan_raise(&sums->transfer[d].bytes, record->bytes[d]);
        darshan_raise(&sums->transfer[d].ops, ops[d]);
        darshan_raise(&sums->transfer[d].microseconds, microseconds_of(record->spent[d]));
        if (record->module == DARSHAN_POSIX)
            darshan_raise(&tally->posix_bytes, record->bytes[d]);
        if (record->bytes[d] > 0)
            *IOP_PUSH(tally->direction[d].uses) =
                (struct time_of_use){ record->first[d], record->last[d], (double)record->bytes[d] };
    }
    darshan_raise(&sums->opens, record->opens);
    darshan_raise(&sums->stats, record->stats);
    darshan_raise(&sums->syncs, record->syncs[0]);
    darshan_raise(&sums->syncs, record->syncs[1]);
    darshan_raise(&sums->renames, record->renames);
    darshan_raise(&sums->meta_microseconds, microseconds_of(record->meta_spent));
    sums->has_mappings |= record->mappings > 0;
    add_sizes(tally, record, ops);
    add_to_file(tally, record, ops);
}

/* The modules come in the order POSIX, MPI-IO, STDIO. */
int iop_darshan_summary_add(struct darshan_summary *summary, const struct darshan_record *record,
                            struct iop_error *err) {
    if (*record->mount != '/' && strcmp(record->mount, "UNKNOWN") != 0)
        return iop_fail(err, "expected a mount point in the seventh column, got \"%.40s\"",
                        record->mount);
    char *mount = mount_of(record);
    struct darshan_tally *tally = find_tally(summary, mount);
    if (!tally && summary->tallies.count < DARSHAN_MOST_MOUNTS)
        tally = add_tally(summary, mount);
    free(mount);
    if (!tally)
        return iop_fail(err, "more than %d mounts", DARSHAN_MOST_MOUNTS);
    summary->hash += hash_of_record(record);
    if (record->module == DARSHAN_MPIIO && tally->posix_bytes > 0)
        return 0;
    summary->counts_mpiio |= record->module == DARSHAN_MPIIO;
    add_record(tally, record);
    return 0;
}

/* The times are in bins. What lies beyond the last bin goes into that. */
static void spread(double *bins, size_t count, double from, double to, double amount) {
    from = fmin(from, (double)count - 1e-6);
    to = fmax(fmin(to, (double)count), from + 1e-7);
    for (size_t bin = (size_t)from; bin < count && (double)bin < to; bin++)
        bins[bin] += amount * (fmin(to, (double)bin + 1) - fmax(from, (double)bin)) / (to - from);
}

void iop_darshan_summary_add_heat(struct darshan_summary *summary, enum iop_direction direction,
                                  double bin_seconds, uint64_t bin, uint64_t bytes) {
    summary->bin_seconds = summary->bin_seconds > 0 ? summary->bin_seconds : bin_seconds;
    double width = bin_seconds / summary->bin_seconds, from = (double)bin * width;
    size_t count = (size_t)fmin(ceil(from + width), DARSHAN_MOST_BINS);
    if (count > summary->heat[direction].count)
        IOP_EXTEND(summary->heat[direction], count);
    spread(summary->heat[direction].item, count, from, from + width, (double)bytes);
}

/* Each mount has a trace of weight everywhere, for the bins in which no file was in use. */
static void weigh_bins(const struct darshan_summary *summary, enum iop_direction d, double *all) {
    size_t count = summary->heat[d].count;
    IOP_EACH (tally, summary->tallies) {
        double *weights = (*tally)->direction[d].weights = iop_alloc((count + 1) * sizeof *weights);
        IOP_EACH (use, (*tally)->direction[d].uses)
            spread(weights, count, use->first / summary->bin_seconds,
                   use->last / summary->bin_seconds, use->bytes);
        for (size_t bin = 0; bin < count; bin++)
            all[bin] += weights[bin] += 1e-15 * (double)(*tally)->sums.transfer[d].bytes;
    }
}

/* The mount's bins add up to its bytes. */
static void take_share_of_heat(struct darshan_tally *tally, enum iop_direction d,
                               const double *heat, const double *all, size_t count) {
    struct tally_direction *direction = &tally->direction[d];
    struct iop_darshan_transfer *transfer = &tally->sums.transfer[d];
    double bytes = (double)transfer->bytes, own = 0, whole = 0, so_far = 0;
    uint64_t given = 0;
    for (size_t bin = 0; bin < count; bin++) {
        own += direction->weights[bin] *= heat[bin] / all[bin];
        whole += heat[bin];
    }
    if (whole < bytes / 2)
        return;
    direction->bins = iop_alloc(count * sizeof *direction->bins);
    for (size_t bin = 0; bin < count; bin++) {
        so_far += direction->weights[bin];
        uint64_t due = so_far < own ? (uint64_t)(so_far / own * bytes + 0.5) : transfer->bytes;
        given += direction->bins[bin] = IOP_MIN(due, transfer->bytes) - given;
    }
    transfer->bins = iop_known_list(direction->bins, count);
    darshan_raise(&tally->sums.unsure_bytes, (uint64_t)fmin(bytes, fabs(whole - bytes)));
}

static void divide_heat(const struct darshan_summary *summary, enum iop_direction d) {
    size_t count = summary->heat[d].count;
    if (count == 0)
        return;
    double *all = iop_alloc(count * sizeof *all);
    weigh_bins(summary, d, all);
    IOP_EACH (tally, summary->tallies)
        if ((*tally)->sums.transfer[d].bytes > 0)
            take_share_of_heat(*tally, d, summary->heat[d].item, all, count);
    free(all);
}

static int compare_files(const void *a, const void *b) {
    return iop_compare_file_totals(*(const void *const *)a, *(const void *const *)b);
}

static void list_details(struct darshan_tally *tally) {
    size_t count = 0;
    IOP_SORT(tally->files, compare_files);
    IOP_EACH (file, tally->files) {
        bool has_bytes = (*file)->bytes[IOP_READ] || (*file)->bytes[IOP_WRITE];
        tally->sums.has_all_files = !has_bytes || count < FILES_KEPT;
        if (!has_bytes || count == FILES_KEPT)
            break;
        tally->heaviest[count++] = **file;
    }
    tally->sums.files = iop_known_list(tally->heaviest, count);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        struct tally_direction *direction = &tally->direction[d];
        count = 0;
        for (size_t k = 0; k < SIZE_BUCKETS; k++)
            if (direction->by_bucket[k] > 0)
                direction->buckets[count++] =
                    (struct iop_size_bucket){ IOP_BIT(k), direction->by_bucket[k] };
        tally->sums.transfer[d].size_histogram = iop_known_list(direction->buckets, count);
    }
}

/* The times in the header are cut to seconds, and a run time is not. */
static iop_time duration_of(const struct darshan_header *header) {
    if (header->run_time > 0)
        return header->run_time;
    uint64_t seconds = header->end - IOP_MIN(header->end, header->start) + 1;
    return (iop_time)IOP_MIN(seconds, (uint64_t)(IOP_TIME_LIMIT / IOP_SECOND)) * IOP_SECOND;
}

static void emit_log(const struct darshan_summary *summary, const struct darshan_header *header,
                     struct iop_list mounts, const struct iop_output *out) {
    char id[17];
    char *job = storable(header->job, IOP_NAME_LIMIT),
         *user = storable(header->user, IOP_NAME_LIMIT);
    char *name = storable(header->program, IOP_NAME_LIMIT);
    const bool *lacks = header->is_incomplete;
    snprintf(id, sizeof id, "%016" PRIx64,
             summary->hash +
                 lasting_hash(iop_format("%s %s %" PRIu64 " %" PRIu64 " %" PRIu64, job, user,
                                         header->start, header->end, header->processes)));
    iop_time start = (iop_time)header->start * IOP_SECOND;
    iop_emit(out, IOP_DARSHAN_LOG,
             &(struct iop_darshan_log){
                 id, job, *user ? user : NULL, *name ? name : NULL, start,
                 start + duration_of(header), header->processes ? header->processes : IOP_NO_COUNT,
                 summary->bin_seconds > 0 ? microseconds_of(summary->bin_seconds) : IOP_NO_COUNT,
                 lacks[DARSHAN_POSIX] || lacks[DARSHAN_STDIO] ||
                     (lacks[DARSHAN_MPIIO] && summary->counts_mpiio),
                 mounts });
    free(job);
    free(user);
    free(name);
}

int iop_darshan_summary_give(struct darshan_summary *summary, const struct darshan_header *header,
                             const struct iop_output *out, struct iop_error *err) {
    IOP_VECTOR(struct iop_darshan_mount) mounts = { 0 };
    if (!*header->job)
        return iop_fail(err, "the log has no jobid");
    if (duration_of(header) > IOP_TIME_LIMIT - (iop_time)header->start * IOP_SECOND)
        return iop_fail(err, "the log ends after the year 2200");
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS && !header->is_incomplete[DARSHAN_HEATMAP];
         d++)
        divide_heat(summary, d);
    IOP_EACH (tally, summary->tallies) {
        list_details(*tally);
        if (*(*tally)->sums.mount)
            *IOP_PUSH(mounts) = (*tally)->sums;
    }
    emit_log(summary, header, iop_known_list(mounts.item, mounts.count), out);
    free(mounts.item);
    return 0;
}

static void free_tally(struct darshan_tally *tally) {
    iop_map_free(&tally->by_path);
    IOP_EACH (file, tally->files) {
        free((char *)(*file)->path);
        free(*file);
    }
    free((void *)tally->files.item);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        free(tally->direction[d].uses.item);
        free(tally->direction[d].weights);
        free(tally->direction[d].bins);
    }
    free((char *)tally->sums.mount);
    free(tally);
}

void iop_darshan_summary_free(struct darshan_summary *summary) {
    IOP_EACH (tally, summary->tallies)
        free_tally(*tally);
    free((void *)summary->tallies.item);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        free(summary->heat[d].item);
    *summary = (struct darshan_summary){ 0 };
}
