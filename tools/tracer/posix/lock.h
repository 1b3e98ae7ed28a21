/* A thread can give up on this lock, since its holder may have been cancelled or jumped away. */
#ifndef IOP_TOOLS_TRACER_POSIX_LOCK_H
#define IOP_TOOLS_TRACER_POSIX_LOCK_H

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_FREE, LOCK_HELD, LOCK_WANTED };

/* Starts out zeroed. */
struct lock {
    atomic_int state;
};

/* Returns false if it has not changed hands for so long. */
static inline bool lock_take(struct lock *lock, time_t seconds) {
    if (atomic_compare_exchange_strong(&lock->state, &(int){ LOCK_FREE }, LOCK_HELD))
        return true;
    struct timespec deadline;
    for (bool is_new = true; atomic_exchange(&lock->state, LOCK_WANTED) != LOCK_FREE;) {
        if (is_new) {
            clock_gettime(CLOCK_MONOTONIC, &deadline);
            deadline.tv_sec += seconds;
        }
        is_new = syscall(SYS_futex, &lock->state, FUTEX_WAIT_BITSET_PRIVATE, LOCK_WANTED, &deadline,
                         NULL, FUTEX_BITSET_MATCH_ANY) == 0;
        if (!is_new && errno == ETIMEDOUT)
            return false;
    }
    return true;
}

static inline void lock_give(struct lock *lock) {
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_WANTED)
        syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

#endif
