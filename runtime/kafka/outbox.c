#include "runtime/kafka/outbox.h"

#include "runtime/util/calendar.h"
#include "runtime/util/watchdog.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Readings stop at the first of these. Job events, which cannot be had again later, go on. */
enum { QUEUED_READINGS = 64, QUEUED_RECORDS = 10000 };

struct iop_outbox {
    struct iop_spool *spool;
    const char *folder;
    const struct iop_config *config;
    pthread_t thread;
    int wakeup;
    _Atomic iop_time deadline; /* on the steady clock; 0 until it is to stop */
    atomic_bool blocked;
    struct iop_trouble trouble;
    pthread_mutex_t lock;
    IOP_VECTOR(struct iop_consignment) queue; /* not yet in the spool */
};

struct iop_outbox *iop_outbox_open(const char *folder, uint64_t limit, struct iop_buffer *snapshot,
                                   struct iop_error *err) {
    struct iop_spool *spool = iop_spool_open(folder, limit, snapshot, err);
    if (!spool)
        return NULL;
    iop_parcel_keep_last(snapshot);
    struct iop_outbox *outbox = iop_alloc(sizeof *outbox);
    outbox->spool = spool;
    outbox->folder = folder;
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
    if (outbox->queue.count > 0)
        iop_say("spool: %zu records found no room before the stop; job events in them are lost",
                outbox->queue.count);
    IOP_EACH (consignment, outbox->queue)
        free_consignment(consignment);
    free(outbox->queue.item);
    iop_spool_close(outbox->spool);
    close(outbox->wakeup);
    pthread_mutex_destroy(&outbox->lock);
    free(outbox);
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
    return iop_spool_append(outbox->spool, &consignment->record, err);
}

static void store_queue(struct iop_outbox *outbox) {
    struct iop_consignment next;
    struct iop_error cause, trouble;
    while (peek(outbox, &next) > 0) {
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
        pthread_mutex_lock(&outbox->lock);
        memmove(outbox->queue.item, outbox->queue.item + 1, --outbox->queue.count * sizeof next);
        pthread_mutex_unlock(&outbox->lock);
    }
}

static size_t backlog(struct iop_outbox *outbox) {
    return peek(outbox, NULL) + iop_spool_count(outbox->spool);
}

static void *work(void *context) {
    struct iop_outbox *outbox = context;
    struct iop_courier *courier = iop_courier_create(outbox->config, outbox->spool, outbox->wakeup);
    for (;;) {
        iop_watchdog_begin_turn();
        eventfd_read(outbox->wakeup, &(eventfd_t){ 0 });
        iop_time deadline = outbox->deadline;
        store_queue(outbox);
        if (deadline && iop_steady_clock() >= deadline)
            break;
        iop_courier_work(courier);
        if (deadline && backlog(outbox) == 0)
            break;
        iop_watchdog_end_turn();
        poll(&(struct pollfd){ outbox->wakeup, POLLIN, 0 }, 1, backlog(outbox) ? 250 : -1);
    }
    iop_courier_destroy(courier);
    return NULL;
}

void iop_outbox_start(struct iop_outbox *outbox, const struct iop_config *config) {
    outbox->config = config;
    outbox->deadline = 0;
    if (pthread_create(&outbox->thread, NULL, work, outbox) != 0)
        iop_out_of_memory();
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

void iop_outbox_put(struct iop_outbox *outbox, struct iop_consignment *consignment) {
    pthread_mutex_lock(&outbox->lock);
    bool fits = outbox->queue.count < QUEUED_RECORDS || consignment->changes.size > 0;
    if (fits)
        *IOP_PUSH(outbox->queue) = *consignment;
    pthread_mutex_unlock(&outbox->lock);
    if (!fits) {
        iop_say("spool: a job event is lost, because %d wait for room already", QUEUED_RECORDS);
        free_consignment(consignment);
    }
    consignment->record = consignment->changes = (struct iop_buffer){ 0 };
    eventfd_write(outbox->wakeup, 1);
}

void iop_outbox_seal(struct iop_outbox *outbox, struct iop_consignment *consignment) {
    iop_outbox_put(outbox, consignment);
    store_queue(outbox);
}
