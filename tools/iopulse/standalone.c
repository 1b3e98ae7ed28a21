#include "tools/iopulse/standalone.h"

#include "runtime/live/collector.h"
#include "runtime/plugin/pipeline.h"
#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"
#include "schemas/result_message.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

/* With no topic behind it, this is all that a failing sink can be given again later. */
enum { MOST_KEPT = 64 << 20 };

#define RETRY_AFTER (IOP_SECOND / 2)

/* Each sink has a thread, so that one that waits holds up neither the readings nor the others.
 * The buffers hold encoded results, each after its size. */
struct worker {
    struct iop_outlet *outlet;
    uint64_t types;
    pthread_t thread;
    pthread_mutex_t lock; /* for `offered` and `is_last` */
    pthread_cond_t changed;
    struct iop_buffer gathered, offered, taken; /* results pass through them in this order */
    size_t written;                             /* of `taken`, to the present instance */
    bool is_last, is_behind;
    atomic_size_t kept; /* bytes offered or taken */
    struct iop_trouble trouble;
};

struct standalone {
    IOP_VECTOR(struct worker) workers;
    struct iop_pipeline *pipeline;
    char *stream;
};

static int deliver(struct worker *worker, struct iop_error *err) {
    struct iop_outlet *outlet = worker->outlet;
    if (!outlet->self && iop_outlet_open(outlet, err) != 0)
        return -1;
    msgpack_zone *zone = iop_zone_create();
    for (size_t size = 0; worker->written < worker->taken.size;
         worker->written += sizeof size + size) {
        const char *next = worker->taken.data + worker->written;
        struct iop_record record;
        memcpy(&size, next, sizeof size);
        if (!iop_result_decode(next + sizeof size, size, zone, &record))
            iop_outlet_write(outlet, &record);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    return iop_outlet_commit(outlet, NULL, 0, err);
}

static void store_taken(struct worker *worker) {
    struct iop_outlet *outlet = worker->outlet;
    struct iop_error err;
    int rc = deliver(worker, &err);
    iop_outlet_report(outlet, &worker->trouble, rc, &err);
    worker->is_behind = rc == IOP_SINK_LATER;
    if (worker->is_behind) {
        iop_sleep(IOP_SINK_PULSE);
        return;
    }
    worker->written = 0;
    if (rc == 0) {
        worker->kept -= worker->taken.size;
        worker->taken.size = 0;
        return;
    }
    iop_outlet_close(outlet);
    if (!outlet->config) /* whoever was reading standard output has gone */
        iop_request_stop();
    iop_sleep(RETRY_AFTER);
}

/* Waits until there is something to do. Returns whether more may come. */
static bool take_offered(struct worker *worker) {
    bool keeps_time = worker->outlet->sink->keeps_time;
    if (keeps_time && worker->kept == 0)
        iop_sleep(IOP_SINK_PULSE);
    pthread_mutex_lock(&worker->lock);
    while (worker->kept == 0 && !worker->is_last && !keeps_time)
        pthread_cond_wait(&worker->changed, &worker->lock);
    if (worker->offered.size > 0)
        iop_buffer_add(&worker->taken, worker->offered.data, worker->offered.size);
    worker->offered.size = 0;
    bool more = !worker->is_last;
    pthread_mutex_unlock(&worker->lock);
    return more;
}

static void *work(void *context) {
    struct worker *worker = context;
    for (bool more = true; more || (worker->is_behind && worker->kept > 0);) {
        more = take_offered(worker);
        worker->outlet->host.is_ending = !more;
        if (worker->taken.size > 0 || (more && worker->outlet->sink->keeps_time))
            store_taken(worker);
    }
    return NULL;
}

static void offer_results(struct standalone *self, bool is_last) {
    IOP_EACH (worker, self->workers) {
        pthread_mutex_lock(&worker->lock);
        iop_buffer_add(&worker->offered, worker->gathered.data, worker->gathered.size);
        worker->kept += worker->gathered.size;
        worker->gathered.size = 0;
        worker->is_last = is_last;
        pthread_cond_signal(&worker->changed);
        pthread_mutex_unlock(&worker->lock);
    }
}

static void start_workers(struct standalone *self, struct iop_outlets *outlets) {
    IOP_EACH (outlet, *outlets)
        *IOP_PUSH(self->workers) =
            (struct worker){ .outlet = outlet, .types = outlet->needs.types };
    IOP_EACH (worker, self->workers) {
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->changed, NULL);
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            iop_out_of_memory();
    }
}

static int stop_workers(struct standalone *self, struct iop_error *err) {
    int rc = 0;
    offer_results(self, true);
    IOP_EACH (worker, self->workers) {
        pthread_join(worker->thread, NULL);
        if (worker->kept > 0)
            rc = iop_fail(err, "the last results were not stored: %s", worker->trouble.last.text);
        iop_buffer_free(&worker->gathered);
        iop_buffer_free(&worker->offered);
        iop_buffer_free(&worker->taken);
        pthread_cond_destroy(&worker->changed);
        pthread_mutex_destroy(&worker->lock);
    }
    free(self->workers.item);
    return rc;
}

static void keep_result(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    struct iop_record named = *record;
    struct iop_buffer bytes = { 0 };
    named.stream = self->stream;
    iop_result_encode(&bytes, &named, true);
    IOP_EACH (worker, self->workers) {
        if (!(worker->types & IOP_BIT(record->type)))
            continue;
        iop_buffer_add(&worker->gathered, &bytes.size, sizeof bytes.size);
        iop_buffer_add(&worker->gathered, bytes.data, bytes.size);
    }
    iop_buffer_free(&bytes);
}

static void commit(void *self) {
    offer_results(self, false);
}

/* As with a full spool, the readings pause and one longer sample follows. */
static bool has_room(void *context) {
    struct standalone *self = context;
    IOP_EACH (worker, self->workers)
        if (worker->kept >= MOST_KEPT)
            return false;
    return true;
}

static void take_input(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    struct iop_output pipeline = iop_pipeline_input(self->pipeline);
    iop_pipeline_locate(self->pipeline, 0, iop_wall_clock());
    pipeline.take(pipeline.context, record);
}

static int serve(struct standalone *self, const struct iop_invocation *call,
                 struct iop_outlets *outlets, struct iop_collector *collector,
                 struct iop_error *err) {
    struct iop_pipeline_plan plan = { .processors = call->program->plugins.processors,
                                      .config = call->config,
                                      .results = { keep_result, self } };
    if (iop_outlets_open(outlets, &plan.needs, err) != 0)
        return -1;
    if (plan.needs.types & IOP_INPUT_TYPES)
        return iop_misuse(err, "the archive sink reads the input topic, so it needs --brokers");
    self->pipeline = iop_pipeline_create(&plan, NULL);
    start_workers(self, outlets);
    iop_collector_run(collector);
    take_input(self, &(struct iop_record){ .type = IOP_END });
    return stop_workers(self, err);
}

int iop_run_standalone(const struct iop_invocation *call, struct iop_outlets *outlets,
                       struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct standalone self = { .stream = iop_format("live-%" PRId64, iop_wall_clock() / 1000) };
    struct iop_collector *collector = iop_collector_create(
        call->config, call->program->plugins.producers, names,
        (struct iop_audience){ { take_input, &self }, .has_room = has_room, .commit = commit },
        err);
    int rc = collector ? serve(&self, call, outlets, collector, err) : IOP_EXIT_USAGE;
    iop_collector_destroy(collector);
    iop_pipeline_destroy(self.pipeline);
    free(self.stream);
    iop_names_destroy(names);
    return rc;
}
