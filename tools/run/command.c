/* `iopulse run` is the service that makes and stores results. With brokers it joins the
 * processors' consumer group, and feeds each sink from a topic. Without them it reads this
 * node's own sources. */
#include "runtime/consume/notify_topic.h"
#include "runtime/consume/sink_feed.h"
#include "runtime/consume/sink_monitor.h"
#include "runtime/kafka/sender.h"
#include "runtime/local/standalone.h"
#include "runtime/processing/consumer_group.h"
#include "runtime/system/signals.h"
#include "runtime/system/watchdog.h"
#include "tools/cli/shared_flags.h"
#include "tools/cli/sinks.h"

static const struct iop_option options[] = {
    { IOP_OPTION(iop_processing_settings, until_end, FLAG),
      .help = "Stop when everything in the topics has been processed and stored, with the results "
              "so far of running jobs." },
    { IOP_OPTION(iop_processing_settings, checkpoint, DURATION), .fallback = "30s", .min = 1000,
      .help = "How often the processors' state is saved, to Kafka or the state folder. In Kafka, "
              "a state above 8 MiB waits for as many bytes of new input, or for an hour." },
    { IOP_OPTION(iop_processing_settings, silence_check, DURATION), .fallback = "60s",
      .min = 100000, .max = IOP_DAY,
      .help = "How often a partition without new input is checked for silent nodes. Keep it under "
              "a third of the duration of the rule total_silence." },
    { IOP_OPTION(iop_processing_settings, sink_check, DURATION), .fallback = "15s", .min = 100000,
      .max = IOP_DAY, .help = "How often the sinks' lag and disks are looked at." },
    { IOP_OPTION(iop_processing_settings, instance, TEXT),
      .help = "A unique name for this process. With a name, it gets its partitions back at once "
              "after a restart, and without one after six seconds." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "until-end", "run", "until_end", NULL },
    { "instance", "run", "instance", "NAME" },
    IOP_PROCESSING_FLAGS,
    { "source", "agent", "source", "NAME" },
    { "interval", "agent", "interval", NULL },
    { "node", "agent", "node", "NAME" },
    { "state-dir", "agent", "state_dir", "DIR" },
    { "root", "agent", "root", "DIR" },
    { 0 },
};

/* A wrong address should fail now, while a broker that goes away later is waited for. */
static int connect_once(const struct iop_config *config, struct iop_error *err) {
    struct iop_sender sender;
    int rc = iop_sender_open(&sender, config, NULL, err);
    if (rc == 0 && sender.topics.created[IOP_TOPIC_INPUT])
        iop_log("there was no topic %s, so it was made", sender.kafka->topic[IOP_TOPIC_INPUT]);
    iop_sender_close(&sender);
    return rc;
}

static int run_from_kafka(const struct iop_invocation *call,
                          const struct iop_processing_settings *settings,
                          struct iop_sink_instances *instances, struct iop_error *err) {
    if (iop_kafka_check_config(call->config, err) != 0)
        return IOP_EXIT_USAGE;
    if (connect_once(call->config, err) != 0)
        return -1;
    IOP_EACH (instance, *instances)
        if (instance->sink->input == IOP_SINK_ALERTS)
            instance->host.store = iop_notify_topic_open(call->config);
    /* A service goes on without a sink that fails, but someone who waits should hear at once. */
    if (settings->until_end &&
        iop_sink_instances_open(instances, &(struct iop_sink_needs){ 0 }, err) != 0)
        return -1;
    iop_watchdog_start();
    struct iop_sink_runner *runner =
        iop_sink_runner_start(instances, iop_feed_sink_from_kafka, NULL);
    struct iop_sink_monitor *monitor =
        settings->until_end ? NULL
                            : iop_sink_monitor_start(instances, call->config, settings->sink_check);
    int rc = iop_consumer_group_run(call->program->plugins.processors, call->config, settings, err);
    iop_sink_monitor_stop(monitor);
    bool reads_to_end = rc == 0 && settings->until_end && !iop_stop_requested();
    return iop_sink_runner_stop(runner, reads_to_end ? IOP_SINK_READ_TO_END : IOP_SINK_STOP, err) |
           rc;
}

static int run_standalone(const struct iop_invocation *call, struct iop_sink_instances *instances,
                          struct iop_error *err) {
    IOP_EACH (instance, *instances)
        if (instance->sink->input == IOP_SINK_SAMPLES)
            return iop_misuse(err, "the %s sink reads the input topic, so it needs --brokers",
                              instance->sink->plugin.name);
    int rc = iop_standalone_run(&call->program->plugins, call->config, instances, err);
    return rc == IOP_NO_SOURCES ? IOP_EXIT_USAGE : rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_processing_settings settings = { 0 };
    struct iop_sink_instances instances = { 0 };
    bool from_kafka = iop_config_get(call->config, "kafka", "brokers") != NULL;
    uint64_t types = 0;
    iop_config_fill(call->config, "run", &settings);
    if (settings.until_end && !from_kafka)
        return iop_misuse(err, "--until-end needs --brokers; live sources have no end");
    if (iop_chosen_types(call, IOP_USUAL_RESULTS, &types, err) != IOP_EXIT_OK)
        return IOP_EXIT_USAGE;
    iop_add_configured_sink_instances(call, types, &instances);
    struct iop_sink_instance printer = iop_printing_sink_instance(call, types);
    if (printer.sink && (instances.count == 0 || iop_config_get(call->config, "general", "format")))
        *IOP_PUSH(instances) = printer;

    iop_signals_watch(false);
    int rc = from_kafka ? run_from_kafka(call, &settings, &instances, err)
                        : run_standalone(call, &instances, err);
    iop_sink_instances_free(&instances);
    return rc;
}

const struct iop_command iop_command_run = {
    .name = "run",
    .arguments = "",
    .summary = "Processes live data from Kafka, and stores and sends the results. Without "
               "--brokers it watches this node alone.",
    .example = "iopulse run --brokers kafka1:9092 --db /var/lib/iopulse/io.db",
    .flags = flags,
    .options = options,
    .run = run,
};
