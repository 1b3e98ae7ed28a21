#include "processors/signature/advice.h"

#include "processors/signature/notation.h"
#include "processors/signature/striping.h"
#include "runtime/base/scan.h"
#include "schemas/formats/buffer.h"
#include "schemas/formats/text.h"
#include "schemas/records/signature.h"

#include <inttypes.h>
#include <math.h>

/* Advice as a command for Lustre. */

static void write_size(struct iop_buffer *out, const char *flag, uint64_t bytes) {
    const char *unit = "KMGT";
    for (bytes /= 1024; unit[1] && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    iop_buffer_printf(out, " %s %" PRIu64 "%c", flag, bytes, *unit);
}

static void write_word(struct iop_buffer *out, const char *path) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+";
    struct iop_buffer printable = { 0 };
    iop_write_printable(&printable, path);
    bool is_printable = strcmp(iop_buffer_text(&printable), path) == 0;
    iop_buffer_free(&printable);
    iop_buffer_puts(out, *path == '-' ? "./" : "");
    if (!path[strspn(path, plain)]) {
        iop_buffer_puts(out, path);
        return;
    }
    iop_buffer_puts(out, is_printable ? "'" : "$'");
    for (; *path; path++) {
        if (!is_printable && !strchr(plain, *path))
            iop_buffer_printf(out, "\\%03o", (unsigned char)*path);
        else if (*path == '\'')
            iop_buffer_puts(out, "'\\''");
        else
            iop_buffer_putc(out, *path);
    }
    iop_buffer_putc(out, '\'');
}

/* One printable line, in which a shell takes the path for one word, whatever is in it. */
static void write_setstripe(struct iop_buffer *out, const struct iop_layout_advice *advice) {
    const struct iop_segment_advice *segment = advice->segments.items;
    size_t count = advice->segments.count;
    iop_buffer_puts(out, "lfs setstripe");
    for (size_t i = 0; i < count; i++, segment++) {
        if (i + 1 < count)
            write_size(out, "-E", segment->high);
        else if (count > 1)
            iop_buffer_puts(out, " -E -1");
        write_size(out, "-S", segment->after.stripe_size);
        iop_buffer_printf(out, " -c %" PRIu64, segment->after.stripe_count);
    }
    iop_buffer_putc(out, ' ');
    write_word(out, *advice->file == '#' ? "FILE" : advice->file);
}

/* Lustre's stripes are multiples of the smallest. Below a usual one, a file needs no advice. */
enum { SMALLEST_STRIPE = 1 << 16, USUAL_STRIPE = 1 << 20, LARGEST_STRIPE = 1 << 30 };
enum { MOST_FAMILIES = 16, MOST_SEGMENTS = 8, SEGMENT_PARTS = 20 };

struct family {
    const struct iop_file *largest;
    uint64_t files, concurrent, bytes;
};

struct segment {
    size_t first, end;    /* among the locals */
    struct iop_piece sum; /* of those that are not unmatched ids */
    IOP_VECTOR(struct iop_rating) ratings;
    double tolerance;
};

struct advising {
    const struct iop_signature_settings *settings;
    const struct iop_file *file;
    struct iop_locals locals; /* both ways, in order of `low` */
    struct iop_workload workload;
    struct segment segment[MOST_SEGMENTS];
    size_t count;
};

static int compare_lows(const void *a, const void *b) {
    const struct iop_piece *x = a, *y = b;
    return x->low != y->low ? IOP_COMPARE(x->low, y->low) : IOP_COMPARE(x->start, y->start);
}

static bool matters(const struct iop_piece *part, const struct iop_piece *all) {
    return part->high - part->low >= USUAL_STRIPE &&
           (part->bytes >= all->bytes / SEGMENT_PARTS ||
            part->requests >= all->requests / SEGMENT_PARTS);
}

static bool differs(const struct iop_piece *sum, const struct iop_piece *last,
                    const struct iop_piece *next) {
    return next->usual / 2 >= sum->usual || sum->usual / 2 >= next->usual ||
           iop_piece_stride(next) != iop_piece_stride(last);
}

static void join_last_segments(struct advising *advising) {
    struct segment *last = &advising->segment[--advising->count];
    iop_piece_add(&last[-1].sum, &last->sum);
    last[-1].end = last->end;
}

/* A segment ends where no pattern goes on, and another kind begins. A few requests here and there,
 * as to a header and an index, do not hold the file together. */
static void find_segments(struct advising *advising) {
    const struct iop_local *locals = advising->locals.item;
    const struct iop_piece *last = &locals->piece;
    struct iop_piece all = *last;
    for (size_t i = 1; i < advising->locals.count; i++)
        iop_piece_add(&all, &locals[i].piece);
    struct segment *segment = &advising->segment[advising->count++];
    for (size_t i = 0; i < advising->locals.count; segment->end = ++i) {
        const struct iop_piece *next = &locals[i].piece;
        if (next->pattern == IOP_RANDOM && next->bytes < (next->high - next->low) / 1000 &&
            next->bytes < all.bytes / 1000)
            continue;
        if (next->low >= segment->sum.high && advising->count < MOST_SEGMENTS &&
            differs(&segment->sum, last, next) && matters(&segment->sum, &all)) {
            segment = &advising->segment[advising->count++];
            segment->first = i;
        }
        if (segment->sum.requests > 0)
            iop_piece_add(&segment->sum, next);
        else
            segment->sum = *next;
        last = next;
    }
    if (segment->sum.requests == 0)
        segment->sum = all;
    if (advising->count > 1 && !matters(&segment->sum, &all))
        join_last_segments(advising);
}

static void take_requests(struct advising *advising, const struct segment *segment,
                          const struct iop_traced_process *actor) {
    iop_workload_set(&advising->workload, advising->locals.item + segment->first,
                     segment->end - segment->first, actor);
}

static const struct iop_local *largest_in(const struct advising *advising,
                                          const struct segment *segment) {
    const struct iop_local *largest = &advising->locals.item[segment->first];
    for (const struct iop_local *next = largest; next < advising->locals.item + segment->end;
         next++)
        largest = next->piece.bytes > largest->piece.bytes ? next : largest;
    return largest;
}

static uint64_t stripes_in(const struct iop_piece *sum, uint64_t size) {
    return (IOP_MAX(sum->high, sum->low + 1) - 1) / size - sum->low / size + 1;
}

/* A stripe so large that it leaves servers out is rated only if it could still win. */
static void rate_size(struct advising *advising, struct segment *segment, uint64_t size,
                      uint64_t count) {
    double lowest = INFINITY;
    IOP_EACH (rating, segment->ratings)
        lowest = fmin(lowest, rating->balance);
    if ((double)count / (double)stripes_in(&segment->sum, size) <=
        lowest * (1 + segment->tolerance) + 1e-9)
        *IOP_PUSH(segment->ratings) = iop_workload_rate(&advising->workload, size, count, NULL);
}

/* The powers of two. A whole file may also take its own size or stride; segments could not end at
 * a multiple of both. */
static void rate_sizes(struct advising *advising, struct segment *segment, uint64_t count) {
    const struct iop_piece *largest = &largest_in(advising, segment)->piece;
    uint64_t own[] = { largest->usual, iop_distance(iop_piece_stride(largest)) };
    for (uint64_t size = SMALLEST_STRIPE; size <= LARGEST_STRIPE; size *= 2) {
        rate_size(advising, segment, size, count);
        if (stripes_in(&segment->sum, size) == 1)
            break;
    }
    for (size_t i = 0; advising->count == 1 && i < (own[0] == own[1] ? 1U : 2U); i++)
        if (own[i] % SMALLEST_STRIPE == 0 && own[i] & (own[i] - 1) && own[i] <= LARGEST_STRIPE)
            rate_size(advising, segment, own[i], count);
}

/* One file needs all servers to be balanced. Many at once may each do with a few. */
static void rate(struct advising *advising, struct segment *segment) {
    static const struct iop_rating flawless = { .balance = 1, .pieces = 1 };
    uint64_t servers = advising->workload.servers, files = advising->workload.files;
    segment->ratings.count = 0;
    take_requests(advising, segment, NULL);
    segment->tolerance = fmax(advising->settings->tolerance, advising->workload.error);
    for (uint64_t count = (servers + files - 1) / files;; count = IOP_MIN(2 * count, servers)) {
        if (count == 1)
            *IOP_PUSH(segment->ratings) =
                iop_workload_rate(&advising->workload, USUAL_STRIPE, 1, NULL);
        else
            rate_sizes(advising, segment, count);
        iop_rank(segment->ratings.item, segment->ratings.count, segment->tolerance);
        if (count == servers ||
            !iop_is_better(&flawless, segment->ratings.item, segment->tolerance))
            break;
    }
}

static bool is_same_layout(const struct iop_rating *a, const struct iop_rating *b) {
    return a->stripe_size == b->stripe_size && a->stripe_count == b->stripe_count;
}

/* Neighbours that want the same are one. */
static void rate_segments(struct advising *advising) {
    struct segment *kept = advising->segment;
    for (size_t i = 0; i < advising->count; i++)
        rate(advising, &advising->segment[i]);
    for (struct segment *next = kept + 1; next < advising->segment + advising->count; next++) {
        if (is_same_layout(kept->ratings.item, next->ratings.item)) {
            iop_piece_add(&kept->sum, &next->sum);
            kept->end = next->end;
            rate(advising, kept);
        } else {
            struct segment spare = *++kept;
            *kept = *next;
            *next = spare;
        }
    }
    advising->count = (size_t)(kept - advising->segment) + 1;
}

/* By the servers that one process uses: all, one, or a group. */
static const char *name_layout(struct advising *advising, const struct segment *segment) {
    const struct iop_rating *best = segment->ratings.item;
    uint64_t used = best->stripe_count;
    if (advising->file->uses.count > 1) {
        take_requests(advising, segment, largest_in(advising, segment)->actor);
        iop_workload_rate(&advising->workload, best->stripe_size, best->stripe_count, &used);
    }
    return used == advising->workload.servers ? "1-DH" : used == 1 ? "1-DV" : "2-D";
}

static struct iop_segment_advice describe(struct advising *advising, size_t index, uint64_t low) {
    const struct iop_signature_settings *settings = advising->settings;
    const struct segment *segment = &advising->segment[index];
    struct iop_segment_advice advice = { .low = low,
                                         .high = IOP_NO_COUNT,
                                         .bytes = segment->sum.bytes,
                                         .size = segment->sum.usual,
                                         .after = *segment->ratings.item,
                                         .ratings = { segment->ratings.item,
                                                      segment->ratings.count } };
    take_requests(advising, segment, NULL);
    advice.before = iop_workload_rate(&advising->workload, settings->stripe_size,
                                      IOP_MIN(settings->stripe_count, settings->servers), NULL);
    advice.layout = name_layout(advising, segment);
    if (index + 1 < advising->count) {
        uint64_t unit = IOP_MAX(advice.after.stripe_size, segment[1].ratings.item->stripe_size);
        advice.high = (IOP_MAX(segment->sum.high, low + 1) + unit - 1) / unit * unit;
    }
    return advice;
}

static void give(struct advising *advising, struct iop_layout_advice advice,
                 const struct iop_output *out) {
    struct iop_segment_advice segments[MOST_SEGMENTS];
    struct iop_buffer command = { 0 };
    double bytes = 0, requests = 0;
    for (size_t i = 0; i < advising->count; i++) {
        bytes += (double)advising->segment[i].sum.bytes;
        requests += (double)advising->segment[i].sum.requests;
    }
    for (size_t i = 0; i < advising->count; i++) {
        const struct iop_piece *sum = &advising->segment[i].sum;
        segments[i] = describe(advising, i, i ? segments[i - 1].high : 0);
        advice.balance_before += segments[i].before.balance * (double)sum->bytes / bytes;
        advice.balance_after += segments[i].after.balance * (double)sum->bytes / bytes;
        advice.pieces_before += segments[i].before.pieces * (double)sum->requests / requests;
        advice.pieces_after += segments[i].after.pieces * (double)sum->requests / requests;
        advice.is_better |=
            iop_is_better(&segments[i].after, &segments[i].before, advising->segment[i].tolerance);
    }
    advice.segments = (struct iop_list){ segments, advising->count };
    write_setstripe(&command, &advice);
    advice.command = iop_buffer_text(&command);
    iop_emit(out, IOP_LAYOUT, &advice);
    iop_buffer_free(&command);
}

static void advise(const struct iop_trace *trace, const struct family *family,
                   const struct iop_output *out) {
    const struct iop_file *file = family->largest;
    struct advising advising = { .settings = trace->settings,
                                 .file = file,
                                 .workload = { trace, file, trace->settings->servers,
                                               family->concurrent } };
    for (size_t d = 0; d < IOP_DIRECTIONS; d++)
        IOP_EACH (local, file->locals[d])
            *IOP_PUSH(advising.locals) = *local;
    if (advising.locals.count == 0)
        return;
    IOP_SORT(advising.locals, compare_lows);
    find_segments(&advising);
    rate_segments(&advising);
    give(&advising,
         (struct iop_layout_advice){ .job = trace->job,
                                     .layer = iop_layer_names[trace->layer],
                                     .file = file->path,
                                     .start = file->scale.first,
                                     .end = file->scale.last,
                                     .files = family->files,
                                     .bytes = family->bytes,
                                     .servers = trace->settings->servers },
         out);
    for (size_t i = 0; i < MOST_SEGMENTS; i++)
        free(advising.segment[i].ratings.item);
    free(advising.locals.item);
    free(advising.workload.requests.item);
}

static int compare_files(const void *a, const void *b) {
    const struct iop_file *x = *(const struct iop_file *const *)a,
                          *y = *(const struct iop_file *const *)b;
    if (x->family != y->family)
        return IOP_COMPARE(x->family, y->family);
    int order = IOP_COMPARE(iop_file_bytes(y), iop_file_bytes(x));
    return order ? order : strcmp(x->path, y->path);
}

static int compare_families(const void *a, const void *b) {
    const struct family *x = a, *y = b;
    return x->bytes != y->bytes ? IOP_COMPARE(y->bytes, x->bytes)
                                : strcmp(x->largest->path, y->largest->path);
}

static void add_to_family(struct family *family, const struct iop_file *file) {
    const struct iop_file *largest = family->largest;
    family->files++;
    family->bytes += iop_file_bytes(file);
    family->concurrent += iop_file_bytes(file) >= iop_file_bytes(largest) / 2 &&
                          file->scale.first <= largest->scale.last &&
                          largest->scale.first <= file->scale.last;
}

void iop_advise_layouts(const struct iop_trace *trace, const struct iop_trace *below,
                        const struct iop_output *out) {
    IOP_VECTOR(const struct iop_file *) files = { 0 };
    IOP_VECTOR(struct family) families = { 0 };
    IOP_EACH (file, trace->files) {
        const char *path = (*file)->path;
        if (iop_starts_with(path, "/dev/shm/")) /* memory has no stripes */
            continue;
        if ((*file)->locals[IOP_READ].count + (*file)->locals[IOP_WRITE].count == 0)
            continue; /* none of its offsets is known */
        const struct iop_file *twin =
            below ? iop_map_get(&below->file_map, path, strlen(path) + 1) : NULL;
        if (iop_file_bytes(*file) >= USUAL_STRIPE && (!twin || iop_file_bytes(twin) < USUAL_STRIPE))
            *IOP_PUSH(files) = *file;
    }
    IOP_SORT(files, compare_files);
    for (size_t i = 0; i < files.count; i++) {
        if (i == 0 || files.item[i]->family != files.item[i - 1]->family)
            IOP_PUSH(families)->largest = files.item[i];
        add_to_family(&families.item[families.count - 1], files.item[i]);
    }
    IOP_SORT(families, compare_families);
    for (size_t i = 0; i < IOP_MIN(families.count, MOST_FAMILIES); i++)
        advise(trace, &families.item[i], out);
    free(files.item);
    free(families.item);
}
