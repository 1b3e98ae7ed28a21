#include "runtime/kafka/outbox.h"

#include "runtime/kafka/mirror.h"
#include "runtime/util/calendar.h"
#include "runtime/util/watchdog.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Readings stop when so many records wait for the spool. Job events go on. */
enum { QUEUED_READINGS = 64 };

struct iop_outbox {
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
    struct iop_trouble trouble;
    pthread_mutex_t lock;
    IOP_VECTOR(struct iop_consignment) queue; /* not yet in the spool */
};

struct iop_outbox *iop_outbox_open(const char *folder, const char *owner, uint64_t limit,
                                   struct iop_buffer *latest, struct iop_error *err) {
    struct iop_spool *spool = iop_spool_open(folder, limit, latest, err);
    if (!spool)
        return NULL;
    struct iop_outbox *outbox = iop_alloc(sizeof *outbox);
    outbox->spool = spool;
    outbox->folder = folder;
    outbox->mirror = iop_mirror_open(folder, owner);
    outbox->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&outbox->lock, NULL);
    return outbox;
}

static void free_consignment(struct iop_consignment *consignment) {
    iop_buffer_free(&consignment->record);
    iop_buffer_free(&consignment->changes);
}

void iop_outbox_close(struct iop_outbox *outbox) {
    if (!outbox)
        return;
    IOP_EACH (consignment, outbox->queue)
        free_consignment(consignment);
    free(outbox->queue.item);
    iop_spool_close(outbox->spool);
    if (outbox->mirror >= 0)
        close(outbox->mirror);
    close(outbox->wakeup);
    pthread_mutex_destroy(&outbox->lock);
    free(outbox);
}

struct iop_spool *iop_outbox_spool(struct iop_outbox *outbox) {
    return outbox->spool;
}

int iop_outbox_mirror(const struct iop_outbox *outbox) {
    return outbox->mirror;
}

static size_t peek(struct iop_outbox *outbox, struct iop_consignment *first) {
    pthread_mutex_lock(&outbox->lock);
    size_t count = outbox->queue.count;
    if (count > 0 && first)
        *first = outbox->queue.item[0];
    pthread_mutex_unlock(&outbox->lock);
    return count;
}

static int store(const struct iop_outbox *outbox, const struct iop_consignment *consignment,
                 struct iop_error *err) {
    if (consignment->changes.size > 0 &&
        iop_journal_write(outbox->folder, consignment->place, &consignment->changes, err) != 0)
        return -1;
    /* First, so that the mirror is never behind what has been sent. */
    iop_mirror_write(outbox->mirror, iop_spool_number(outbox->spool, SIZE_MAX),
                     &consignment->record);
    return iop_spool_append(outbox->spool, &consignment->record, err);
}

static void store_queue(struct iop_outbox *outbox) {
    struct iop_consignment next;
    struct iop_error cause, trouble;
    for (size_t left = peek(outbox, NULL); left > 0 && peek(outbox, &next) > 0; left--) {
        outbox->blocked = store(outbox, &next, &cause) != 0;
        if (outbox->blocked) {
            iop_error_set(&trouble,
                          "%s; no readings are taken until there is room, and then one "
                          "longer sample covers the gap",
                          cause.text);
            iop_trouble_report(&outbox->trouble, "spool", trouble.text);
            return;
        }
        iop_trouble_clear(&outbox->trouble, "spool");
        free_consignment(&next);
        outbox->appended++;
        pthread_mutex_lock(&outbox->lock);
        memmove(outbox->queue.item, outbox->queue.item + 1, --outbox->queue.count * sizeof next);
        pthread_mutex_unlock(&outbox->lock);
    }
}

static size_t backlog(struct iop_outbox *outbox) {
    return peek(outbox, NULL) + iop_spool_count(outbox->spool);
}

static void pause_work(struct iop_outbox *outbox) {
    iop_watchdog_end_turn();
    poll(&(struct pollfd){ outbox->wakeup, POLLIN, 0 }, 1, backlog(outbox) ? 250 : -1);
}

/* Returns the deadline, if all that was put before the stop has been tried. */
static iop_time begin_turn(struct iop_outbox *outbox) {
    iop_watchdog_begin_turn();
    eventfd_read(outbox->wakeup, &(eventfd_t){ 0 });
    iop_time deadline = outbox->deadline;
    store_queue(outbox);
    return deadline;
}

static void *serve_kafka(void *context) {
    struct iop_outbox *outbox = context;
    struct iop_courier *courier = iop_courier_create(outbox->config, outbox->spool, outbox->wakeup);
    for (;; pause_work(outbox)) {
        iop_time deadline = begin_turn(outbox);
        outbox->stored = outbox->appended;
        if (deadline && iop_steady_clock() >= deadline)
            break;
        iop_courier_work(courier);
        if (iop_courier_take_break(courier))
            outbox->has_broken = true;
        if (deadline && backlog(outbox) == 0)
            break;
    }
    iop_courier_destroy(courier);
    return NULL;
}

static void *serve_reader(void *context) {
    struct iop_outbox *outbox = context;
    for (;;) {
        iop_time deadline = begin_turn(outbox);
        bool has_more = outbox->reader.read(outbox->reader.context, outbox->spool, deadline != 0);
        outbox->stored = outbox->appended;
        if (deadline && (backlog(outbox) == 0 || iop_steady_clock() >= deadline))
            return NULL;
        if (!has_more)
            pause_work(outbox);
    }
}

static void start(struct iop_outbox *outbox, void *(*serve)(void *outbox)) {
    outbox->deadline = 0;
    if (pthread_create(&outbox->thread, NULL, serve, outbox) != 0)
        iop_out_of_memory();
}

void iop_outbox_start(struct iop_outbox *outbox, const struct iop_config *config) {
    outbox->config = config;
    start(outbox, serve_kafka);
}

void iop_outbox_start_reader(struct iop_outbox *outbox, struct iop_spool_reader reader) {
    outbox->reader = reader;
    start(outbox, serve_reader);
}

size_t iop_outbox_stop(struct iop_outbox *outbox, iop_time patience) {
    outbox->deadline = iop_steady_clock() + patience;
    eventfd_write(outbox->wakeup, 1);
    pthread_join(outbox->thread, NULL);
    return iop_spool_count(outbox->spool);
}

bool iop_outbox_has_room(struct iop_outbox *outbox) {
    return !outbox->blocked && peek(outbox, NULL) < QUEUED_READINGS;
}

bool iop_outbox_is_idle(struct iop_outbox *outbox) {
    return peek(outbox, NULL) == 0;
}

uint64_t iop_outbox_count_put(const struct iop_outbox *outbox) {
    return outbox->put;
}

uint64_t iop_outbox_count_stored(const struct iop_outbox *outbox) {
    return outbox->stored;
}

bool iop_outbox_take_break(struct iop_outbox *outbox) {
    return atomic_exchange(&outbox->has_broken, false);
}

void iop_outbox_put(struct iop_outbox *outbox, struct iop_consignment *consignment) {
    pthread_mutex_lock(&outbox->lock);
    *IOP_PUSH(outbox->queue) = *consignment;
    pthread_mutex_unlock(&outbox->lock);
    outbox->put++;
    consignment->record = consignment->changes = (struct iop_buffer){ 0 };
    eventfd_write(outbox->wakeup, 1);
}

void iop_outbox_seal(struct iop_outbox *outbox, struct iop_consignment *consignment) {
    iop_outbox_put(outbox, consignment);
    store_queue(outbox);
}
