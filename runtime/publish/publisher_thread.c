#include "runtime/publish/publisher_thread.h"

#include "runtime/base/calendar.h"
#include "runtime/spool/spool_mirror.h"
#include "runtime/system/thread.h"
#include "runtime/system/watchdog.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Readings stop when so many records wait for the spool. Job events go on. */
enum { QUEUED_READINGS = 64 };

struct iop_publisher {
    struct iop_spool *spool;
    const char *folder;
    int mirror;
    const struct iop_config *config;
    struct iop_spool_reader reader; /* if there is no config */
    uint64_t put, appended;
    _Atomic uint64_t stored;
    pthread_t thread;
    int wakeup;
    _Atomic iop_time deadline; /* on the steady clock; 0 until it is to stop */
    atomic_bool blocked, has_broken;
    struct iop_repeated_error trouble;
    pthread_mutex_t lock;
    IOP_VECTOR(struct iop_spool_entry) queue; /* not yet in the spool */
};

struct iop_publisher *iop_publisher_open(const char *folder, const char *owner, uint64_t limit,
                                         struct iop_buffer *latest, struct iop_error *err) {
    struct iop_spool *spool = iop_spool_open(folder, limit, latest, err);
    if (!spool)
        return NULL;
    struct iop_publisher *publisher = iop_alloc(sizeof *publisher);
    publisher->spool = spool;
    publisher->folder = folder;
    publisher->mirror = iop_mirror_open(folder, owner);
    publisher->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&publisher->lock, NULL);
    return publisher;
}

static void free_spool_entry(struct iop_spool_entry *entry) {
    iop_buffer_free(&entry->record);
    iop_buffer_free(&entry->changes);
}

void iop_publisher_close(struct iop_publisher *publisher) {
    if (!publisher)
        return;
    IOP_EACH (entry, publisher->queue)
        free_spool_entry(entry);
    free(publisher->queue.item);
    iop_spool_close(publisher->spool);
    if (publisher->mirror >= 0)
        close(publisher->mirror);
    close(publisher->wakeup);
    pthread_mutex_destroy(&publisher->lock);
    free(publisher);
}

struct iop_spool *iop_publisher_spool(struct iop_publisher *publisher) {
    return publisher->spool;
}

int iop_publisher_mirror(const struct iop_publisher *publisher) {
    return publisher->mirror;
}

static size_t peek(struct iop_publisher *publisher, struct iop_spool_entry *first) {
    pthread_mutex_lock(&publisher->lock);
    size_t count = publisher->queue.count;
    if (count > 0 && first)
        *first = publisher->queue.item[0];
    pthread_mutex_unlock(&publisher->lock);
    return count;
}

static int store(const struct iop_publisher *publisher, const struct iop_spool_entry *entry,
                 struct iop_error *err) {
    if (entry->changes.size > 0 &&
        iop_journal_write(publisher->folder, entry->place, &entry->changes, err) != 0)
        return -1;
    /* First, so that the mirror is never behind what has been sent. */
    iop_mirror_write(publisher->mirror, iop_spool_number(publisher->spool, SIZE_MAX),
                     &entry->record);
    return iop_spool_append(publisher->spool, &entry->record, err);
}

static void store_queue(struct iop_publisher *publisher) {
    struct iop_spool_entry next;
    struct iop_error cause, trouble;
    for (size_t left = peek(publisher, NULL); left > 0 && peek(publisher, &next) > 0; left--) {
        publisher->blocked = store(publisher, &next, &cause) != 0;
        if (publisher->blocked) {
            iop_error_set(&trouble,
                          "%s; no readings are taken until there is room, and then one "
                          "longer sample covers the gap",
                          cause.text);
            iop_repeated_error_log(&publisher->trouble, "spool", trouble.text);
            return;
        }
        iop_repeated_error_clear(&publisher->trouble, "spool");
        free_spool_entry(&next);
        publisher->appended++;
        pthread_mutex_lock(&publisher->lock);
        memmove(publisher->queue.item, publisher->queue.item + 1,
                --publisher->queue.count * sizeof next);
        pthread_mutex_unlock(&publisher->lock);
    }
}

static size_t backlog(struct iop_publisher *publisher) {
    return peek(publisher, NULL) + iop_spool_count(publisher->spool);
}

static void pause_work(struct iop_publisher *publisher) {
    iop_watchdog_end_turn();
    poll(&(struct pollfd){ publisher->wakeup, POLLIN, 0 }, 1, backlog(publisher) ? 250 : -1);
}

/* Returns the deadline, if all that was put before the stop has been tried. */
static iop_time begin_turn(struct iop_publisher *publisher) {
    iop_watchdog_begin_turn();
    eventfd_read(publisher->wakeup, &(eventfd_t){ 0 });
    iop_time deadline = publisher->deadline;
    store_queue(publisher);
    return deadline;
}

static void *serve_kafka(void *context) {
    struct iop_publisher *publisher = context;
    struct iop_spool_sender *sender =
        iop_spool_sender_create(publisher->config, publisher->spool, publisher->wakeup);
    for (;; pause_work(publisher)) {
        iop_time deadline = begin_turn(publisher);
        publisher->stored = publisher->appended;
        if (deadline && iop_steady_clock() >= deadline)
            break;
        iop_spool_sender_work(sender);
        if (iop_spool_sender_take_break(sender))
            publisher->has_broken = true;
        if (deadline && backlog(publisher) == 0)
            break;
    }
    iop_spool_sender_destroy(sender);
    return NULL;
}

static void *serve_reader(void *context) {
    struct iop_publisher *publisher = context;
    for (;;) {
        iop_time deadline = begin_turn(publisher);
        bool has_more =
            publisher->reader.read(publisher->reader.context, publisher->spool, deadline != 0);
        publisher->stored = publisher->appended;
        if (deadline && (backlog(publisher) == 0 || iop_steady_clock() >= deadline))
            return NULL;
        if (!has_more)
            pause_work(publisher);
    }
}

static void start(struct iop_publisher *publisher, void *(*serve)(void *publisher)) {
    publisher->deadline = 0;
    publisher->thread = iop_thread_start(serve, publisher);
}

void iop_publisher_start(struct iop_publisher *publisher, const struct iop_config *config) {
    publisher->config = config;
    start(publisher, serve_kafka);
}

void iop_publisher_start_reader(struct iop_publisher *publisher, struct iop_spool_reader reader) {
    publisher->reader = reader;
    start(publisher, serve_reader);
}

size_t iop_publisher_stop(struct iop_publisher *publisher, iop_time patience) {
    publisher->deadline = iop_steady_clock() + patience;
    eventfd_write(publisher->wakeup, 1);
    pthread_join(publisher->thread, NULL);
    return iop_spool_count(publisher->spool);
}

bool iop_publisher_has_room(struct iop_publisher *publisher) {
    return !publisher->blocked && peek(publisher, NULL) < QUEUED_READINGS;
}

bool iop_publisher_is_idle(struct iop_publisher *publisher) {
    return peek(publisher, NULL) == 0;
}

uint64_t iop_publisher_count_put(const struct iop_publisher *publisher) {
    return publisher->put;
}

uint64_t iop_publisher_count_stored(const struct iop_publisher *publisher) {
    return publisher->stored;
}

bool iop_publisher_take_break(struct iop_publisher *publisher) {
    return atomic_exchange(&publisher->has_broken, false);
}

void iop_publisher_put(struct iop_publisher *publisher, struct iop_spool_entry *entry) {
    pthread_mutex_lock(&publisher->lock);
    *IOP_PUSH(publisher->queue) = *entry;
    pthread_mutex_unlock(&publisher->lock);
    publisher->put++;
    entry->record = entry->changes = (struct iop_buffer){ 0 };
    eventfd_write(publisher->wakeup, 1);
}

void iop_publisher_seal(struct iop_publisher *publisher, struct iop_spool_entry *entry) {
    iop_publisher_put(publisher, entry);
    store_queue(publisher);
}
