#include "tools/iopulse/standalone.h"

#include "runtime/live/collector.h"
#include "runtime/plugin/pipeline.h"
#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"
#include "schemas/result_message.h"

#include <inttypes.h>

/* With no topic behind it, this is all that a failing sink can be given again later. */
enum { MOST_KEPT = 64 << 20 };

struct backlog {
    struct iop_buffer results; /* since the last commit, each after its size */
    struct iop_trouble trouble;
};

struct standalone {
    struct iop_outlets *outlets;
    struct backlog *backlogs;
    struct iop_pipeline *pipeline;
    char *stream;
    msgpack_zone *zone;
};

static void keep_result(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    struct iop_record named = *record;
    struct iop_buffer bytes = { 0 };
    named.stream = self->stream;
    iop_result_encode(&bytes, &named, true);
    for (size_t i = 0; i < self->outlets->count; i++) {
        iop_buffer_add(&self->backlogs[i].results, &bytes.size, sizeof bytes.size);
        iop_buffer_add(&self->backlogs[i].results, bytes.data, bytes.size);
    }
    iop_buffer_free(&bytes);
}

static int deliver(struct standalone *self, struct iop_outlet *outlet, struct iop_buffer *results,
                   struct iop_error *err) {
    if (!outlet->self && iop_outlet_open(outlet, err) != 0)
        return -1;
    for (size_t at = 0, size = 0; at < results->size; at += sizeof size + size) {
        struct iop_record record;
        memcpy(&size, results->data + at, sizeof size);
        if (!iop_result_decode(results->data + at + sizeof size, size, self->zone, &record))
            iop_outlet_write(outlet, &record);
        msgpack_zone_clear(self->zone);
    }
    return iop_outlet_commit(outlet, NULL, 0, err);
}

static void commit(void *context) {
    struct standalone *self = context;
    for (size_t i = 0; i < self->outlets->count; i++) {
        struct iop_outlet *outlet = &self->outlets->item[i];
        struct backlog *backlog = &self->backlogs[i];
        struct iop_error err;
        if (backlog->results.size == 0)
            continue;
        if (deliver(self, outlet, &backlog->results, &err) == 0) {
            backlog->results.size = 0;
            iop_trouble_clear(&backlog->trouble, outlet->sink->plugin.name);
            continue;
        }
        iop_outlet_close(outlet);
        iop_trouble_report(&backlog->trouble, outlet->sink->plugin.name, err.text);
        if (!outlet->config) /* whoever was reading standard output has gone */
            iop_request_stop();
    }
}

/* As with a full spool, the readings pause and one longer sample follows. */
static bool has_room(void *context) {
    struct standalone *self = context;
    bool room = true;
    for (size_t i = 0; i < self->outlets->count; i++)
        room &= self->backlogs[i].results.size < MOST_KEPT;
    if (!room)
        commit(self);
    return room;
}

static void take_input(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    struct iop_output pipeline = iop_pipeline_input(self->pipeline);
    iop_pipeline_locate(self->pipeline, 0, iop_wall_clock());
    pipeline.take(pipeline.context, record);
}

static int serve(struct standalone *self, const struct iop_invocation *call,
                 struct iop_collector *collector, struct iop_error *err) {
    struct iop_pipeline_plan plan = { .processors = call->program->plugins.processors,
                                      .config = call->config,
                                      .results = { keep_result, self } };
    if (iop_outlets_open(self->outlets, &plan.needs, err) != 0)
        return -1;
    if (plan.needs.types & IOP_INPUT_TYPES)
        return iop_misuse(err, "the archive sink reads the input topic, so it needs --brokers");
    self->pipeline = iop_pipeline_create(&plan, NULL);
    iop_collector_run(collector);
    take_input(self, &(struct iop_record){ .type = IOP_END });
    commit(self);
    for (size_t i = 0; i < self->outlets->count; i++)
        if (self->backlogs[i].results.size > 0)
            return iop_fail(err, "the last results were not stored: %s",
                            self->backlogs[i].trouble.last.text);
    return 0;
}

int iop_run_standalone(const struct iop_invocation *call, struct iop_outlets *outlets,
                       struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct standalone self = { .outlets = outlets,
                               .backlogs = iop_alloc(outlets->count * sizeof(struct backlog)),
                               .stream = iop_format("live-%" PRId64, iop_wall_clock() / 1000),
                               .zone = iop_zone_create() };
    struct iop_collector *collector = iop_collector_create(
        call->config, call->program->plugins.producers, names,
        (struct iop_audience){ { take_input, &self }, .has_room = has_room, .commit = commit },
        err);
    int rc = collector ? serve(&self, call, collector, err) : IOP_EXIT_USAGE;
    iop_collector_destroy(collector);
    iop_pipeline_destroy(self.pipeline);
    for (size_t i = 0; i < outlets->count; i++)
        iop_buffer_free(&self.backlogs[i].results);
    free(self.backlogs);
    free(self.stream);
    msgpack_zone_free(self.zone);
    iop_names_destroy(names);
    return rc;
}
