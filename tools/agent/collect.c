/* This is what the agent does when it is given no command. It connects the collector to the
 * spool, and the spool to Kafka or to standard output, and reads its settings again at SIGHUP.
 * runtime/agent/collector.h describes the way that a sample takes. */
#include "runtime/agent/tick_packer.h"
#include "runtime/plugin/decoder.h"
#include "runtime/publish/publisher_thread.h"
#include "runtime/system/bookmark.h"
#include "runtime/system/signals.h"
#include "schemas/formats/input_message.h"
#include "schemas/formats/json.h"
#include "tools/agent/commands.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

/* Prints a spool's records as JSON lines, for an agent without brokers. It never waits long for
 * standard output, so a reader that stalls is like a broker that is away: the spool fills. */

struct printing {
    struct iop_input_decoder decoder;
    struct iop_bookmark printed; /* a record's number, and how much of its text */
    struct iop_buffer record, text;
    int failure; /* an errno */
};

enum { RECORD, BYTES }; /* in the bookmark */
enum { PATIENCE_MILLISECONDS = 20 };

static void add_line(void *text, const struct iop_record *record) {
    iop_json_record(text, record, false);
}

static void make_text(struct printing *printing) {
    const struct iop_buffer *record = &printing->record;
    struct iop_input_decoder *decoder = &printing->decoder;
    struct iop_spooled_message spooled;
    struct iop_input_message input;
    for (size_t at = 0;
         iop_spooled_message_next(record, &at, decoder->zone, &spooled) && at < record->size;) {
        const char *problem = iop_input_decode(decoder, spooled.bytes, spooled.size, &input);
        if (problem)
            iop_log("a message in the spool cannot be printed: %s", problem);
        else
            iop_input_emit(decoder, &input, &(struct iop_output){ add_line, &printing->text });
    }
    msgpack_zone_clear(decoder->zone);
}

/* Whole lines, and no more than a pipe takes at once, so that a kill leaves no half of a line. */
static bool print_text(struct printing *printing) {
    uint64_t *done = &printing->printed.value[BYTES];
    while (*done < printing->text.size) {
        const char *next = printing->text.data + *done;
        size_t size = IOP_MIN(printing->text.size - *done, PIPE_BUF);
        const char *line_end = memrchr(next, '\n', size);
        if (poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }, 1, PATIENCE_MILLISECONDS) <= 0)
            return false;
        ssize_t more = write(STDOUT_FILENO, next, line_end ? (size_t)(line_end + 1 - next) : size);
        if (more < 0 && errno != EINTR && errno != EAGAIN) {
            printing->failure = errno;
            return false;
        }
        *done += more > 0 ? (uint64_t)more : 0;
        iop_bookmark_save(&printing->printed);
    }
    return true;
}

static bool print_oldest(struct printing *printing, struct iop_spool *spool) {
    uint64_t *printed = printing->printed.value;
    if (printed[RECORD] != iop_spool_number(spool, 0)) {
        printed[RECORD] = iop_spool_number(spool, 0);
        printed[BYTES] = 0;
    }
    if (printing->text.size == 0) {
        if (iop_spool_read(spool, 0, &printing->record, &(struct iop_error){ "" }) != 0) {
            printing->failure = errno;
            return false;
        }
        make_text(printing);
    }
    if (!print_text(printing))
        return false;
    printing->text.size = 0;
    iop_spool_pop(spool);
    return true;
}

static bool print_some(void *context, struct iop_spool *spool, bool is_ending) {
    struct printing *printing = context;
    (void)is_ending;
    while (!printing->failure && iop_spool_count(spool) > 0 && print_oldest(printing, spool))
        ;
    if (printing->failure && !iop_stop_requested())
        iop_request_stop();
    return !printing->failure && iop_spool_count(spool) > 0;
}

static struct iop_spool_reader open_printing(struct printing *printing, const char *folder) {
    *printing = (struct printing){ .decoder = iop_decoder_for(iop_names_create()),
                                   .printed = iop_bookmark_open(folder, "printed") };
    return (struct iop_spool_reader){ print_some, printing };
}

static void close_printing(struct printing *printing) {
    msgpack_zone_free(printing->decoder.zone);
    iop_names_destroy(printing->decoder.names);
    iop_bookmark_close(&printing->printed);
    iop_buffer_free(&printing->record);
    iop_buffer_free(&printing->text);
}

static const struct iop_flag flags[] = {
    { "source", "agent", "source", "NAME" },
    { "interval", "agent", "interval", NULL },
    { "node", "agent", "node", "NAME" },
    { "state-dir", "agent", "state_dir", "DIR" },
    { "spool-limit", "agent", "spool_limit", NULL },
    { "root", "agent", "root", "DIR" },
    { 0 },
};

struct agent {
    const struct iop_invocation *call;
    struct iop_config *reloaded; /* in place of the call's */
    struct iop_names *names;
    bool prints;
    struct iop_collector *collector;
    struct iop_tick_packer packer;
};

static struct iop_collector *make_collector(struct agent *agent, const struct iop_config *config,
                                            struct iop_error *err) {
    if (!agent->prints && iop_kafka_check_config(config, err) != 0)
        return NULL;
    return iop_collector_create(config, agent->call->program->plugins.producers, agent->names,
                                iop_tick_packer_input(&agent->packer), err);
}

/* The spool that is open, and the baselines in it, depend on these. */
static int check_fixed_settings(const struct iop_config *old, const struct iop_config *config,
                                struct iop_error *err) {
    static const char *const keys[] = { "state_dir", "spool_limit", "node" };
    for (size_t i = 0; i < IOP_COUNT_OF(keys); i++)
        if (iop_compare_text(iop_config_get(old, "agent", keys[i]),
                             iop_config_get(config, "agent", keys[i])) != 0)
            return iop_fail(err, "a change of agent.%s needs a restart", keys[i]);
    if (!iop_config_get(old, "kafka", "brokers") != !iop_config_get(config, "kafka", "brokers"))
        return iop_fail(err, "a change between Kafka and standard output needs a restart");
    return 0;
}

/* The spool and the baselines stay, so a reload loses nothing. */
static void reload(struct agent *agent) {
    struct iop_error err;
    struct iop_config *config = iop_read_config_again(agent->call, &err);
    bool applies = config && check_fixed_settings(agent->call->config, config, &err) == 0;
    struct iop_collector *collector = applies ? make_collector(agent, config, &err) : NULL;
    if (!collector) {
        iop_log("the settings stay as they were: %s", err.text);
        iop_config_destroy(config);
        return;
    }
    iop_tick_packer_hand_over(&agent->packer, collector);
    iop_collector_destroy(agent->collector);
    agent->collector = collector;
    if (!agent->prints) {
        iop_publisher_stop(agent->packer.publisher, 0);
        iop_publisher_start(agent->packer.publisher, config);
    }
    iop_config_destroy(agent->reloaded);
    agent->reloaded = config;
    iop_log("the settings were read again");
}

static int serve(struct agent *agent, struct iop_error *err) {
    const struct iop_config *config = agent->call->config;
    struct iop_tick_packer *packer = &agent->packer;
    struct printing printing = { 0 };
    if (iop_tick_packer_open(packer, agent->collector, config,
                             agent->prints ? IOP_TO_JSON : IOP_TO_KAFKA, err) != 0)
        return -1;
    if (agent->prints)
        iop_publisher_start_reader(packer->publisher,
                                   open_printing(&printing, packer->folders.spool));
    else
        iop_publisher_start(packer->publisher, config);
    while (iop_collector_run(agent->collector))
        reload(agent);
    size_t left = iop_tick_packer_stop(packer);
    if (left > 0)
        iop_log("%zu records wait in %s for the next start", left, packer->folders.spool);
    if (agent->prints)
        close_printing(&printing);
    if (printing.failure == EPIPE)
        return iop_fail(err, "standard output was closed");
    return printing.failure ? iop_fail(err, "cannot print: %s", strerror(printing.failure)) : 0;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct agent agent = { .call = call,
                           .names = iop_names_create(),
                           .prints = !iop_config_get(call->config, "kafka", "brokers") };
    iop_tick_packer_init(&agent.packer, agent.names);
    iop_signals_watch(true);
    agent.collector = make_collector(&agent, call->config, err);
    int rc = agent.collector ? serve(&agent, err) : IOP_EXIT_USAGE;

    iop_collector_destroy(agent.collector);
    iop_tick_packer_release(&agent.packer);
    iop_config_destroy(agent.reloaded);
    iop_names_destroy(agent.names);
    return rc;
}

const struct iop_command iop_command_collect = {
    .name = "",
    .arguments = "",
    .summary = "Reads this node's counters and publishes their increases to Kafka.\n"
               "Without --brokers it prints them as JSON.",
    .example = "iopulse-agent --brokers kafka1:9092",
    .flags = flags,
    .run = run,
};
