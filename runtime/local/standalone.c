#include "runtime/local/standalone.h"

#include "runtime/agent/tick_packer.h"
#include "runtime/alerts/host_alerts.h"
#include "runtime/base/calendar.h"
#include "runtime/local/sink_queues.h"
#include "runtime/notify/folder.h"
#include "runtime/processing/partition.h"
#include "runtime/system/disk.h"

#include <inttypes.h>

enum { CHECKPOINT_VERSION = 1 };

struct standalone {
    struct iop_agent_settings settings;
    struct iop_tick_packer packer;
    struct iop_pipeline_plan plan;
    struct iop_partition *partition;
    struct iop_sink_queues *queues;
    struct iop_spool *checkpoints; /* only its newest record is of use */
    const char *node;              /* whose state this is */
    const char *log;               /* what sinks call this input when they store their position */
    int64_t offset;                /* of the last message that was processed, from 1 */
    uint64_t processed;            /* the number of its record */
    size_t held;                   /* records that were processed since the checkpoint */
    uint64_t held_bytes;
    iop_time checkpoint_period, next_checkpoint;
    const struct iop_sink_instances *instances; /* set once the sinks run */
    struct iop_host_alerts alerts;
    iop_time sink_check, next_sink_check;
    bool has_unsaved_alert;
    struct iop_buffer record;
    struct iop_repeated_error input_trouble, checkpoint_trouble;
};

static void keep_result(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    iop_sink_queues_add(self->queues, iop_partition_ordinal(self->partition), record);
}

/* Its ordinal lies just before the results of the message that is about to be processed. */
static void keep_host_alert(void *context, const struct iop_record *record) {
    struct standalone *self = context;
    iop_sink_queues_add(self->queues, (struct iop_ordinal){ .offset = self->offset + 1 }, record);
    self->has_unsaved_alert = true;
}

static void check_sinks(struct standalone *self) {
    if (!self->instances || iop_steady_clock() < self->next_sink_check)
        return;
    iop_host_alerts_sweep(&self->alerts, self->instances);
    IOP_EACH (instance, *self->instances)
        iop_host_alerts_check_disk(&self->alerts, instance);
    self->next_sink_check = iop_steady_clock() + self->sink_check;
}

static void persist(struct standalone *self, struct iop_state *state,
                    struct iop_buffer *processors) {
    uint32_t version = CHECKPOINT_VERSION;
    iop_state_u32(state, &version);
    if (!iop_state_require(state, version == CHECKPOINT_VERSION))
        return;
    iop_state_text(state, &self->node);
    iop_state_text(state, &self->log);
    iop_state_i64(state, &self->offset);
    iop_state_u64(state, &self->processed);
    iop_state_buffer(state, processors);
    iop_sink_queues_persist(self->queues, state);
    iop_episodes_persist(&self->alerts.episodes, state);
    iop_state_require(state, self->node && self->log);
}

static void checkpoint(struct standalone *self, struct iop_spool *input) {
    struct iop_buffer processors = { 0 }, whole = { 0 };
    struct iop_state inner = iop_state_saver(&processors), outer = iop_state_saver(&whole);
    struct iop_error err;
    iop_time began = iop_steady_clock();
    iop_partition_save(self->partition, &inner);
    persist(self, &outer, &processors);
    iop_buffer_free(&processors);
    while (iop_spool_count(self->checkpoints) > 0)
        iop_spool_pop(self->checkpoints);
    int rc = iop_spool_append(self->checkpoints, &whole, &err);
    iop_buffer_free(&whole);
    /* Saving a large state is not to take more than a tenth of the time. */
    iop_time now = iop_steady_clock();
    self->next_checkpoint = now + IOP_MAX(self->checkpoint_period, 10 * (now - began));
    self->held_bytes = 0;
    if (rc != 0) {
        iop_repeated_error_log(&self->checkpoint_trouble, "checkpoint", err.text);
        return;
    }
    iop_repeated_error_clear(&self->checkpoint_trouble, "checkpoint");
    for (; self->held > 0; self->held--)
        iop_spool_pop(input);
}

static int process_next(struct standalone *self, struct iop_spool *input, struct iop_error *err) {
    const struct iop_buffer *record = &self->record;
    if (iop_spool_read(input, self->held, &self->record, err) != 0)
        return -1;
    iop_time arrival = iop_spool_record_time(record);
    msgpack_zone *zone = iop_zone_create();
    struct iop_spooled_message spooled;
    for (size_t at = 0;
         iop_spooled_message_next(record, &at, zone, &spooled) && at < record->size;) {
        check_sinks(self);
        const char *problem =
            iop_partition_take(self->partition, &(struct iop_logged){ .offset = ++self->offset,
                                                                      .arrival = arrival,
                                                                      .data = spooled.bytes,
                                                                      .size = spooled.size });
        if (problem)
            iop_log("a message in the spool was rejected: %s", problem);
    }
    msgpack_zone_free(zone);
    self->processed = iop_spool_number(input, self->held++);
    self->held_bytes += record->size;
    return 0;
}

static bool process_some(void *context, struct iop_spool *input, bool is_ending) {
    struct standalone *self = context;
    struct iop_error err;
    while (self->held < iop_spool_count(input) && iop_sink_queues_have_room(self->queues)) {
        if (process_next(self, input, &err) != 0) {
            iop_repeated_error_log(&self->input_trouble, "processor", err.text);
            break;
        }
        iop_repeated_error_clear(&self->input_trouble, "processor");
        /* It cannot be computed again from the input, so it is saved before anyone hears of it. */
        if (self->has_unsaved_alert)
            checkpoint(self, input);
        self->has_unsaved_alert = false;
        iop_sink_queues_offer(self->queues);
    }
    if (self->held > 0 && (is_ending || iop_steady_clock() >= self->next_checkpoint ||
                           self->held_bytes > self->settings.spool_limit / 8))
        checkpoint(self, input);
    return false;
}

static int load_checkpoint(struct standalone *self, struct iop_error *err) {
    struct iop_buffer whole = { 0 }, processors = { 0 };
    char *folder = iop_format("%s/checkpoints", self->packer.folders.spool);
    self->checkpoints = iop_spool_open(folder, UINT64_MAX, &whole, err);
    int rc = self->checkpoints ? 0 : -1;
    if (rc == 0 && whole.size > 0) {
        struct iop_state loader = iop_state_loader(whole.data, whole.size, NULL);
        persist(self, &loader, &processors);
        if (!iop_state_finish(&loader) ||
            iop_partition_load(self->partition, &processors, err) != 0)
            rc = iop_fail(err,
                          "the checkpoint in %s cannot be read; a newer iopulse may have "
                          "written it",
                          folder);
    }
    iop_buffer_free(&whole);
    iop_buffer_free(&processors);
    free(folder);
    return rc;
}

/* The stream gets a new name, so its totals add to the stored ones instead of replacing them. */
static void begin_anew(struct standalone *self, int64_t reached) {
    iop_partition_destroy(self->partition);
    self->partition = iop_partition_create(&self->plan, 0);
    iop_sink_queues_clear(self->queues);
    iop_host_alerts_free(&self->alerts);
    iop_update_text(&self->node, self->settings.node);
    free((char *)self->log);
    self->log = iop_format("local@%016" PRIx64, iop_random_id());
    self->offset = IOP_MAX(self->offset, reached);
}

/* Computes again what came after the checkpoint. If a sink has had more than that, the folder is an
 * old copy: going on from it would put smaller totals in the place of the stored ones. */
static int recover(struct standalone *self, struct iop_spool *input, struct iop_error *err) {
    int64_t reached = 0;
    if (load_checkpoint(self, err) != 0 ||
        iop_sink_queues_reached(self->queues, self->log ? self->log : "", &reached, err) != 0)
        return -1;
    while (iop_spool_count(input) > 0 && iop_spool_number(input, 0) <= self->processed)
        iop_spool_pop(input);
    self->processed = iop_spool_number(input, 0) - 1;
    if (!self->log && reached == 0)
        begin_anew(self, 0);
    while (self->held < iop_spool_count(input))
        if (process_next(self, input, err) != 0)
            return -1;
    if (!self->log || reached > self->offset || self->packer.is_old_copy ||
        strcmp(self->node, self->settings.node) != 0) {
        iop_log("%s holds an old state, or another node's, so running jobs' profiles start again, "
                "and new totals are added to the stored ones",
                self->packer.folders.spool);
        begin_anew(self, reached);
    }
    checkpoint(self, input);
    return 0;
}

static int serve(struct standalone *self, const struct iop_plugins *plugins,
                 const struct iop_config *config, struct iop_sink_instances *instances,
                 struct iop_collector *collector, struct iop_error *err) {
    if (iop_sink_instances_open(instances, &(struct iop_sink_needs){ 0 }, err) != 0 ||
        iop_agent_settings_read(config, &self->settings, err) != 0 ||
        iop_tick_packer_open(&self->packer, collector, config, IOP_TO_PROCESSORS, err) != 0)
        return -1;
    IOP_EACH (instance, *instances)
        if (instance->sink->input == IOP_SINK_ALERTS)
            instance->host.store = iop_notify_folder_open(self->packer.folders.spool);
    /* All processors run, since the next start may have other sinks. */
    self->plan = (struct iop_pipeline_plan){ .processors = plugins->processors,
                                             .config = config,
                                             .needs = { IOP_RESULT_TYPES, true },
                                             .results = { keep_result, self } };
    self->partition = iop_partition_create(&self->plan, 0);
    self->queues = iop_sink_queues_create(instances, self->packer.folders.spool);
    self->alerts = (struct iop_host_alerts){ config, .out = { keep_host_alert, self } };
    if (recover(self, iop_publisher_spool(self->packer.publisher), err) != 0)
        return -1;
    self->instances = instances;
    self->sink_check = iop_config_number(config, "run", "sink_check");
    iop_sink_queues_start(self->queues, self->log);
    iop_publisher_start_reader(self->packer.publisher,
                               (struct iop_spool_reader){ process_some, self });
    iop_collector_run(collector);
    iop_tick_packer_stop(&self->packer);
    /* After the last checkpoint, so that the next start goes on as if this one had not ended. */
    iop_partition_finish(self->partition);
    return iop_sink_queues_stop(self->queues, err);
}

int iop_standalone_run(const struct iop_plugins *plugins, const struct iop_config *config,
                       struct iop_sink_instances *instances, struct iop_error *err) {
    struct iop_names *names = iop_names_create();
    struct standalone self = { .checkpoint_period =
                                   iop_config_number(config, "run", "checkpoint") };
    iop_tick_packer_init(&self.packer, names);
    struct iop_collector *collector = iop_collector_create(
        config, plugins->producers, names, iop_tick_packer_input(&self.packer), err);
    int rc = collector ? serve(&self, plugins, config, instances, collector, err) : IOP_NO_SOURCES;
    iop_collector_destroy(collector);
    iop_partition_destroy(self.partition);
    iop_sink_queues_destroy(self.queues);
    iop_host_alerts_free(&self.alerts);
    iop_spool_close(self.checkpoints);
    iop_tick_packer_release(&self.packer);
    iop_buffer_free(&self.record);
    free((char *)self.node);
    free((char *)self.log);
    iop_names_destroy(names);
    return rc;
}
