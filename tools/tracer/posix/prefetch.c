#include "tools/tracer/posix/prefetch.h"

#include "runtime/base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MOST_AHEAD = 64,     /* requests */
    GROWTH = 2,          /* of them for each that came true, so a false start costs little */
    MOST_CANDIDATES = 4, /* among the patterns that begin alike */
    ADVICE = 128 << 10,  /* Linux may ignore what goes beyond this in one call */
};

static struct {
    struct iop_prefetch_head head;
    const struct iop_prefetch_pattern *patterns;
    const struct iop_prefetch_term *terms;
    const char *paths;
} plan;

/* Into memory of its own, since a mapped file that goes stale is a deadly signal. */
void prefetch_load(const char *path) {
    struct stat status;
    int fd = path ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    size_t size = fstat(fd, &status) == 0 && status.st_size > 0 ? (size_t)status.st_size : 1;
    struct iop_prefetch_head *head =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (head != MAP_FAILED && syscall(SYS_read, fd, head, size) == (long)size &&
        head->size == size) {
        plan.head = *head;
        plan.patterns = (const void *)(head + 1);
        plan.terms = (const void *)(plan.patterns + head->pattern_count);
        plan.paths = (const void *)(plan.terms + head->term_count);
    }
    syscall(SYS_close, fd);
}

/* The first pattern that does not come before this path and offset. */
static uint64_t search(const char *path, uint64_t offset) {
    uint64_t low = 0, high = plan.head.pattern_count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        int order = strcmp(plan.paths + plan.patterns[middle].path, path);
        if (order < 0 || (order == 0 && plan.patterns[middle].first_offset < offset))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t prefetch_file(const char *path) {
    uint64_t at = search(path, 0);
    return at < plan.head.pattern_count && strcmp(plan.paths + plan.patterns[at].path, path) == 0
               ? (uint32_t)at + 1
               : 0;
}

static bool is_request(const struct iop_prefetch_term *pattern, uint64_t number,
                       struct iop_byte_range read) {
    struct iop_byte_range request = iop_prefetch_request(pattern, number);
    return request.offset == read.offset && request.size == read.size;
}

/* Moves on to after the read, if that is among what was fetched. The program may skip some. */
static bool keeps_up(struct follower *follower, struct iop_byte_range read) {
    uint64_t number = follower->next;
    while (number < follower->ahead && !is_request(follower->pattern, number, read))
        number++;
    if (number == follower->ahead)
        return false;
    for (; follower->next <= number; follower->next++)
        follower->bytes_ahead -= iop_prefetch_request(follower->pattern, follower->next).size;
    return true;
}

/* In place of the one that has been idle longest. */
static struct follower *new_follower(struct prefetcher *prefetcher) {
    struct follower *oldest = prefetcher->followers;
    for (size_t i = 1; i < IOP_COUNT_OF(prefetcher->followers); i++)
        if (prefetcher->followers[i].last_use < oldest->last_use)
            oldest = &prefetcher->followers[i];
    return oldest;
}

static void begin_following(struct prefetcher *prefetcher, uint32_t file,
                            struct iop_byte_range read) {
    uint64_t path = plan.patterns[file - 1].path, first = search(plan.paths + path, read.offset);
    for (uint64_t at = first; at < IOP_MIN(first + MOST_CANDIDATES, plan.head.pattern_count);
         at++) {
        const struct iop_prefetch_term *pattern = &plan.terms[plan.patterns[at].term];
        if (plan.patterns[at].path == path && is_request(pattern, 0, read))
            *new_follower(prefetcher) =
                (struct follower){ pattern, file, 1, 1, 0, prefetcher->reads };
    }
}

struct batch {
    struct iop_byte_range item[16];
    size_t count;
};

static void go_ahead(struct follower *follower, struct batch *batch) {
    uint64_t end = IOP_MIN(follower->next + IOP_MIN(GROWTH * follower->next, MOST_AHEAD),
                           follower->pattern->requests);
    while (follower->ahead < end && batch->count < IOP_COUNT_OF(batch->item) &&
           follower->bytes_ahead < plan.head.window) {
        struct iop_byte_range request = iop_prefetch_request(follower->pattern, follower->ahead++);
        uint64_t room = plan.head.window - follower->bytes_ahead;
        follower->bytes_ahead += request.size;
        /* The kernel reads ahead by itself within a request that is larger than all the window. */
        if (request.size > plan.head.window)
            request.size = room;
        if (request.size > 0 && request.offset <= INT64_MAX - request.size)
            batch->item[batch->count++] = request;
    }
}

static void fetch(int fd, struct iop_byte_range stretch) {
    struct iop_event event = { IOP_ACCESS_PREFETCH, iop_trace_slot(IOP_LAYER_POSIX, (uint32_t)fd),
                               "posix_fadvise", iop_tracer_now(), .stretch = stretch };
    for (uint64_t done = 0; done < stretch.size; done += ADVICE)
        if (posix_fadvise(fd, (off_t)(stretch.offset + done),
                          (off_t)IOP_MIN(stretch.size - done, ADVICE), POSIX_FADV_WILLNEED) != 0)
            return;
    event.end = iop_tracer_now();
    iop_tracer_record(&event, NULL, NULL);
}

void prefetch_after(struct prefetcher *prefetcher, int fd, uint32_t file,
                    struct iop_byte_range read) {
    struct follower *first = prefetcher->followers,
                    *end = first + IOP_COUNT_OF(prefetcher->followers);
    struct batch batch = { .count = 0 };
    bool is_expected = false;
    if (!lock_take(&prefetcher->lock, 0)) /* the next read will catch up */
        return;
    prefetcher->reads++;
    for (struct follower *follower = first; follower < end; follower++) {
        if (follower->file == file && keeps_up(follower, read)) {
            follower->last_use = prefetcher->reads;
            is_expected = true;
        }
    }
    if (!is_expected)
        begin_following(prefetcher, file, read);
    for (struct follower *follower = first; follower < end; follower++)
        if (follower->last_use == prefetcher->reads)
            go_ahead(follower, &batch);
    lock_give(&prefetcher->lock);
    for (size_t i = 0; i < batch.count; i++)
        fetch(fd, batch.item[i]);
}
