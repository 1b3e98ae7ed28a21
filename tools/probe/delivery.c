#include "tools/probe/delivery.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/sender.h"
#include "runtime/publish/input_batcher.h"
#include "runtime/system/disk.h"
#include "tools/cli/sinks.h"

#include <inttypes.h>

static int print(const struct iop_invocation *call, const struct iop_probe_table *probes,
                 struct iop_error *err) {
    struct iop_sink_instance printer = iop_printing_sink_instance(call, IOP_BIT(IOP_PROBE));
    int rc = iop_sink_instance_open(&printer, err);
    for (size_t i = 0; i < probes->count && rc == 0; i++)
        iop_sink_instance_write(&printer,
                                &(struct iop_record){ IOP_PROBE, .probe = probes->item[i] });
    return iop_sink_instance_finish(&printer, rc, err);
}

static void send_message(void *context, const struct iop_name *fs,
                         const struct iop_buffer *message) {
    struct iop_sender *sender = context;
    int32_t partition = iop_partition_of(fs->text, sender->topics.partitions[IOP_TOPIC_INPUT]);
    iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_INPUT, partition, fs->text,
                                                    message->data, message->size, NULL });
}

/* In one message, so that no phase is judged before the next is known not to be a competitor. */
static void compose(struct iop_sender *sender, const char *node,
                    const struct iop_probe_table *probes) {
    struct iop_names *names = iop_names_create();
    char *reporter = iop_format("%.200s/probe", node);
    struct iop_batcher batcher = { send_message,
                                   sender,
                                   { .reporter = iop_intern_text(names, reporter),
                                     .spool = iop_random_id() },
                                   .sequence = &(uint64_t){ 0 } };
    IOP_EACH (probe, *probes) {
        const struct iop_name *fs = iop_intern_text(names, (*probe)->fs);
        if (fs != batcher.envelope.fs)
            iop_batcher_flush(&batcher);
        batcher.envelope.fs = fs;
        iop_batcher_add(&batcher, &(struct iop_record){ IOP_PROBE, .probe = *probe });
    }
    iop_batcher_flush(&batcher);
    iop_batcher_free(&batcher);
    free(reporter);
    iop_names_destroy(names);
}

static int publish(const struct iop_config *config, const char *node,
                   const struct iop_probe_table *probes, struct iop_error *err) {
    static const struct iop_property properties[] = { { "message.timeout.ms", "60000" }, { 0 } };
    struct iop_sender sender = { 0 };
    int rc = iop_sender_open(&sender, config, properties, err);
    if (rc == 0)
        compose(&sender, node, probes);
    rc = rc ? rc : iop_sender_flush(&sender, 2 * IOP_MINUTE, err);
    iop_sender_close(&sender);
    return rc ? iop_fail_at(err, "the results were not published") : 0;
}

/* With no samples at hand, an observation is just the probe. */
static int store(struct iop_sink_instance *database, const struct iop_probe_table *probes,
                 struct iop_error *err) {
    char *stream = iop_format("probe-%" PRId64, iop_wall_clock());
    int rc = iop_sink_instance_open(database, err);
    for (size_t i = 0; i < probes->count && rc == 0; i++) {
        const struct iop_observed_probe observation = { *probes->item[i], .revision = 1 };
        iop_sink_instance_write(
            database,
            &(struct iop_record){ IOP_OBSERVATION, .observation = &observation, .stream = stream });
    }
    rc = rc ? rc : iop_sink_instances_commit(&(struct iop_sink_instances){ database, 1, 1 }, err);
    iop_sink_instance_close(database);
    free(stream);
    return rc ? iop_fail_at(err, "the results were not stored") : 0;
}

static int keep(const struct iop_invocation *call, const char *node,
                const struct iop_probe_table *probes, struct iop_error *err) {
    struct iop_sink_instances sink_instances = { 0 };
    bool has_brokers = iop_config_get(call->config, "kafka", "brokers");
    int rc = 0;
    if (!has_brokers || iop_config_is_on_command_line(call->config, "database", "path"))
        iop_add_configured_sink_instances(call, IOP_BIT(IOP_OBSERVATION), &sink_instances);
    IOP_EACH (sink_instance, sink_instances)
        if (strcmp(sink_instance->sink->plugin.name, "database") == 0)
            rc = store(sink_instance, probes, err);
    free(sink_instances.item);
    return has_brokers ? rc | publish(call->config, node, probes, err) : rc;
}

int iop_deliver_probes(const struct iop_invocation *call, const char *node,
                       const struct iop_probe_table *probes, struct iop_error *err) {
    int rc = print(call, probes, err);
    return rc | keep(call, node, probes, err);
}
