#include "runtime/local/sink_queues.h"

#include "runtime/alerts/severity.h"
#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/host/sink_runner.h"
#include "runtime/output/printer.h"
#include "runtime/system/bookmark.h"
#include "schemas/formats/result_message.h"

#include <endian.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* Past this for one sink, the input waits in the spool. */
enum { MOST_KEPT = 64 << 20 };

/* In a bookmark: the ordinal of the last result that was committed, and where the next byte of the
 * sink's file then was, counted from 1. */
enum { OFFSET, INDEX, NEXT_BYTE };

/* The buffers hold encoded results, each after one of these in little-endian. */
struct queue_head {
    uint64_t offset, index, size;
};

struct queue_entry {
    struct queue_head head;
    const char *bytes;
};

struct sink_queue {
    char *name;
    struct iop_sink_instance
        *instance; /* NULL if it is not configured now; its results wait for it */
    uint64_t types;
    pthread_mutex_t lock; /* for `is_last`, and for changing `offered`, `taken` and `firing` */
    pthread_cond_t changed;
    struct iop_buffer gathered, offered, taken; /* results pass through them in this order */
    struct iop_buffer firing; /* committed alerts, for a sink that must recall them */
    struct queue_head last;   /* of those written */
    struct iop_bookmark committed;
    bool is_last;
    atomic_size_t kept; /* bytes offered or taken */
};

struct iop_sink_queues {
    IOP_VECTOR(struct sink_queue *) all;
    struct iop_sink_instances *instances;
    struct iop_sink_runner *runner;
    const char *log;
    struct iop_buffer encoded;
};

static bool next_entry(const struct iop_buffer *entries, size_t *at, struct queue_entry *entry) {
    struct queue_head head;
    if (entries->size - *at < sizeof head)
        return false;
    memcpy(&head, entries->data + *at, sizeof head);
    *entry =
        (struct queue_entry){ { le64toh(head.offset), le64toh(head.index), le64toh(head.size) },
                              entries->data + *at + sizeof head };
    if (entry->head.size > entries->size - *at - sizeof head)
        return false;
    *at += sizeof head + entry->head.size;
    return true;
}

static void add_entry(struct iop_buffer *entries, struct queue_entry entry) {
    struct queue_head head = { htole64(entry.head.offset), htole64(entry.head.index),
                               htole64(entry.head.size) };
    iop_buffer_add(entries, &head, sizeof head);
    iop_buffer_add(entries, entry.bytes, entry.head.size);
}

static bool is_committed(const struct sink_queue *queue, struct queue_head head) {
    const uint64_t *last = queue->committed.value;
    return head.offset < last[OFFSET] || (head.offset == last[OFFSET] && head.index <= last[INDEX]);
}

static void write_entries(struct sink_queue *queue, const struct iop_buffer *entries, size_t *at) {
    struct iop_sink_instance *instance = queue->instance;
    msgpack_zone *zone = iop_zone_create();
    struct iop_record record;
    for (struct queue_entry entry; next_entry(entries, at, &entry); msgpack_zone_clear(zone)) {
        if (iop_result_decode(entry.bytes, entry.head.size, zone, &record))
            continue;
        if (entries != &queue->firing && !is_committed(queue, entry.head)) {
            iop_sink_instance_write(instance, &record);
            queue->last = entry.head;
        } else if (record.type == IOP_ALERT) {
            iop_sink_instance_recall(instance, record.alert);
        }
    }
    msgpack_zone_free(zone);
}

/* Leaves in `firing` the alerts of it and of `taken` whose last change is a firing. */
static void update_firing(struct sink_queue *queue) {
    struct iop_buffer all = queue->firing;
    struct iop_map last = { 0 };
    msgpack_zone *zone = iop_zone_create();
    struct iop_record record;
    struct queue_entry entry;
    iop_buffer_add(&all, queue->taken.data, queue->taken.size);
    queue->firing = (struct iop_buffer){ 0 };
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0; next_entry(&all, &at, &entry); msgpack_zone_clear(zone)) {
            if (iop_result_decode(entry.bytes, entry.head.size, zone, &record) ||
                record.type != IOP_ALERT)
                continue;
            const char *id = record.alert->id;
            if (pass == 0) {
                iop_map_remove(&last, id, strlen(id));
                iop_map_put(&last, id, strlen(id), (char *)entry.bytes);
            } else if (iop_alert_is_firing(record.alert) &&
                       iop_map_get(&last, id, strlen(id)) == entry.bytes) {
                add_entry(&queue->firing, entry);
            }
        }
    }
    msgpack_zone_free(zone);
    iop_map_free(&last);
    iop_buffer_free(&all);
}

/* 0 unless the sink appends text to a file. */
static uint64_t next_byte_of(const struct iop_sink_instance *instance) {
    const struct iop_plugin *plugin = &instance->sink->plugin;
    const char *path = !instance->is_stdout && plugin->options == iop_printer_options
                           ? iop_config_get(instance->config, plugin->name, "path")
                           : NULL;
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? (uint64_t)status.st_size + 1
               : 0;
}

/* A kill may have come between writing to a file and saving the bookmark. The sink is then opened
 * again, to compare what it is given with the end of its file. */
static void check_file(struct sink_queue *queue) {
    uint64_t *known = &queue->committed.value[NEXT_BYTE], next = next_byte_of(queue->instance);
    if (*known > 0 && next > *known) {
        queue->instance->host.unconfirmed = next - *known;
        iop_sink_instance_close(queue->instance);
    } else {
        *known = next;
        iop_bookmark_save(&queue->committed);
    }
}

static void forget_taken(struct sink_queue *queue) {
    if (!is_committed(queue, queue->last)) {
        queue->committed.value[OFFSET] = queue->last.offset;
        queue->committed.value[INDEX] = queue->last.index;
        queue->committed.value[NEXT_BYTE] = next_byte_of(queue->instance);
        queue->instance->host.unconfirmed = 0;
        iop_bookmark_save(&queue->committed);
    }
    pthread_mutex_lock(&queue->lock);
    if (iop_sink_instance_recalls(queue->instance) && queue->taken.size > 0)
        update_firing(queue);
    queue->kept -= queue->taken.size;
    queue->taken.size = 0;
    pthread_mutex_unlock(&queue->lock);
}

/* Waits until there is something to do. Returns whether more may come. */
static bool take_offered(struct sink_queue *queue) {
    bool keeps_time = queue->instance->sink->keeps_time;
    if (keeps_time && queue->kept == 0)
        iop_sleep(IOP_SINK_PULSE);
    pthread_mutex_lock(&queue->lock);
    while (queue->kept == 0 && !queue->is_last && !keeps_time)
        pthread_cond_wait(&queue->changed, &queue->lock);
    iop_buffer_add(&queue->taken, queue->offered.data, queue->offered.size);
    queue->offered.size = 0;
    bool more = !queue->is_last;
    pthread_mutex_unlock(&queue->lock);
    return more;
}

static int feed(void *context, struct iop_sink_task *task, struct iop_error *err) {
    const struct iop_sink_queues *queues = context;
    struct iop_sink_instance *instance = task->instance;
    /* The configured sinks' queues were made first, and in their order. */
    struct sink_queue *queue = queues->all.item[instance - queues->instances->item];
    size_t written = 0; /* of `taken` */
    write_entries(queue, &queue->firing, &(size_t){ 0 });
    for (bool more = true; more || queue->kept > 0;) {
        more = take_offered(queue);
        instance->host.is_ending = !more;
        if (queue->taken.size == 0 && !(more && instance->sink->keeps_time))
            continue;
        write_entries(queue, &queue->taken, &written);
        struct iop_position position = { queues->log, 0, (int64_t)queue->last.offset,
                                         iop_wall_clock() };
        int rc = iop_sink_instance_commit(instance, &position, queue->last.offset > 0, err);
        if (rc < 0)
            return -1;
        if (rc == 0) {
            forget_taken(queue);
            written = 0;
        }
        iop_sink_instance_report(instance, &task->trouble, rc, err);
        if (rc == IOP_SINK_LATER)
            iop_sleep(IOP_SINK_PULSE);
    }
    return 0;
}

static struct sink_queue *queue_named(struct iop_sink_queues *queues, const char *name) {
    IOP_EACH (queue, queues->all)
        if (strcmp((*queue)->name, name) == 0)
            return *queue;
    struct sink_queue *queue = *IOP_PUSH(queues->all) = iop_alloc(sizeof *queue);
    queue->name = iop_strdup(name);
    queue->committed.fd = -1;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

/* A queue is named after the kind of its sink, so that mending a wrong address loses nothing. */
struct iop_sink_queues *iop_sink_queues_create(struct iop_sink_instances *instances,
                                               const char *folder) {
    struct iop_sink_queues *queues = iop_alloc(sizeof *queues);
    queues->instances = instances;
    IOP_EACH (instance, *instances) {
        char *name =
            iop_format("sink.%s", instance->is_stdout ? "stdout" : instance->sink->plugin.name);
        struct sink_queue *queue = queue_named(queues, name);
        queue->instance = instance;
        queue->types = instance->needs.types;
        queue->committed = iop_bookmark_open(folder, name);
        free(name);
    }
    return queues;
}

void iop_sink_queues_clear(struct iop_sink_queues *queues) {
    IOP_EACH (item, queues->all) {
        iop_buffer_free(&(*item)->gathered);
        iop_buffer_free(&(*item)->offered);
        iop_buffer_free(&(*item)->taken);
        iop_buffer_free(&(*item)->firing);
        (*item)->kept = 0;
    }
}

void iop_sink_queues_destroy(struct iop_sink_queues *queues) {
    if (!queues)
        return;
    iop_sink_queues_clear(queues);
    IOP_EACH (item, queues->all) {
        iop_bookmark_close(&(*item)->committed);
        pthread_cond_destroy(&(*item)->changed);
        pthread_mutex_destroy(&(*item)->lock);
        free((*item)->name);
        free(*item);
    }
    free(queues->all.item);
    iop_buffer_free(&queues->encoded);
    free(queues);
}

int iop_sink_queues_reached(struct iop_sink_queues *queues, const char *log, int64_t *offset,
                            struct iop_error *err) {
    *offset = 0;
    IOP_EACH (item, queues->all) {
        const struct iop_sink_instance *instance = (*item)->instance;
        struct iop_position position = { log, 0, 0, 0 };
        if (instance && instance->sink->position == IOP_POSITION_OWN &&
            instance->sink->resume(instance->self, &position, err) != 0)
            return -1;
        *offset = IOP_MAX(*offset, position.offset);
        *offset = IOP_MAX(*offset, (int64_t)(*item)->committed.value[OFFSET]);
    }
    return 0;
}

static void offer(struct iop_sink_queues *queues, bool is_last) {
    IOP_EACH (item, queues->all) {
        struct sink_queue *queue = *item;
        pthread_mutex_lock(&queue->lock);
        iop_buffer_add(&queue->offered, queue->gathered.data, queue->gathered.size);
        queue->kept += queue->gathered.size;
        queue->gathered.size = 0;
        queue->is_last = is_last;
        pthread_cond_signal(&queue->changed);
        pthread_mutex_unlock(&queue->lock);
    }
}

void iop_sink_queues_offer(struct iop_sink_queues *queues) {
    offer(queues, false);
}

void iop_sink_queues_start(struct iop_sink_queues *queues, const char *log) {
    queues->log = log;
    offer(queues, false);
    IOP_EACH (item, queues->all)
        if ((*item)->instance)
            check_file(*item);
    queues->runner = iop_sink_runner_start(queues->instances, feed, queues);
}

int iop_sink_queues_stop(struct iop_sink_queues *queues, struct iop_error *err) {
    struct iop_error cause = { "" };
    offer(queues, true);
    iop_sink_runner_stop(queues->runner, IOP_SINK_READ_TO_END, &cause);
    IOP_EACH (item, queues->all)
        if ((*item)->instance && (*item)->kept > 0)
            return iop_fail(err,
                            "the last results were not stored, and wait for the next start: %s",
                            cause.text);
    return 0;
}

void iop_sink_queues_add(struct iop_sink_queues *queues, struct iop_ordinal ordinal,
                         const struct iop_record *record) {
    struct iop_buffer *bytes = &queues->encoded;
    bytes->size = 0;
    IOP_EACH (item, queues->all) {
        if (!((*item)->types & IOP_BIT(record->type)))
            continue;
        if (bytes->size == 0)
            iop_result_encode(bytes, record, true);
        add_entry(&(*item)->gathered,
                  (struct queue_entry){ { (uint64_t)ordinal.offset, ordinal.index, bytes->size },
                                        bytes->data });
    }
}

bool iop_sink_queues_have_room(struct iop_sink_queues *queues) {
    IOP_EACH (item, queues->all)
        if ((*item)->instance && (*item)->kept >= MOST_KEPT)
            return false;
    return true;
}

static void persist_queue(struct sink_queue *queue, struct iop_state *state) {
    pthread_mutex_lock(&queue->lock);
    iop_state_buffer(state, &queue->firing);
    iop_state_buffer(state, &queue->taken);
    iop_state_buffer(state, &queue->offered);
    iop_state_buffer(state, &queue->gathered);
    queue->kept = queue->taken.size + queue->offered.size;
    pthread_mutex_unlock(&queue->lock);
}

void iop_sink_queues_persist(struct iop_sink_queues *queues, struct iop_state *state) {
    size_t count = iop_state_count(state, queues->all.count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        const char *name = state->loading ? NULL : queues->all.item[i]->name;
        iop_state_text(state, &name);
        if (name)
            persist_queue(queue_named(queues, name), state);
        if (state->loading)
            free((char *)name);
    }
}
