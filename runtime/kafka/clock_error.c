#include "runtime/kafka/clock_error.h"

#include "runtime/base/calendar.h"

#include <inttypes.h>
#include <stdio.h>

/* A clock that is nearer than this to the broker's is taken to be right. */
#define TOLERANCE (2 * IOP_SECOND)
/* Reports that came too slowly to tell that, after which the best that they tell must do. */
enum { MOST_SLOW_REPORTS = 3 };

/* The latest error that was measured. After a reboot, nothing else tells that of an old record. */
static _Atomic iop_time latest_error;

static const char *boot_id(void) {
    static _Thread_local char id[40];
    FILE *file = *id ? NULL : fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!*id && (!file || fscanf(file, "%39s", id) != 1))
        snprintf(id, sizeof id, "unknown");
    if (file)
        fclose(file);
    return id;
}

struct iop_clock_stamp iop_clock_stamp(void) {
    struct iop_clock_stamp stamp;
    snprintf(stamp.text, sizeof stamp.text, "%" PRId64 " %" PRId64 " %s",
             iop_wall_clock() - iop_uptime(), (iop_time)latest_error, boot_id());
    return stamp;
}

/* Returns whether it is of this boot. */
static bool read_stamp(const char *stamp, iop_time *booted, iop_time *error) {
    char *rest = NULL;
    *booted = strtoll(stamp ? stamp : "", &rest, 10);
    *error = strtoll(rest, &rest, 10);
    return *rest == ' ' && strcmp(rest + 1, boot_id()) == 0;
}

iop_time iop_clock_jump_since(const char *stamp) {
    iop_time booted = 0;
    iop_time jump =
        read_stamp(stamp, &booted, &(iop_time){ 0 }) ? iop_wall_clock() - iop_uptime() - booted : 0;
    return llabs(jump) < IOP_SECOND ? 0 : jump;
}

static iop_time clamp(iop_time time, iop_time least, iop_time most) {
    return IOP_MAX(least, IOP_MIN(time, most));
}

void iop_broker_clock_learn(struct iop_broker_clock *clock, const rd_kafka_message_t *delivered) {
    rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    iop_time appended = rd_kafka_message_timestamp(delivered, &type) * 1000;
    iop_time took = rd_kafka_message_latency(delivered);
    if (type != RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ||
        took < 0) { /* the topic keeps no such times */
        clock->reports = MOST_SLOW_REPORTS;
        return;
    }
    iop_time earliest = appended - iop_uptime(), latest = earliest + took + 1000;
    bool is_first = clock->latest == 0;
    clock->earliest = is_first ? earliest : clamp(clock->earliest, earliest, latest);
    clock->latest = is_first ? latest : clamp(clock->latest, earliest, latest);
    clock->reports += clock->reports < MOST_SLOW_REPORTS;
}

bool iop_broker_clock_is_known(const struct iop_broker_clock *clock) {
    return clock->reports >= MOST_SLOW_REPORTS ||
           (clock->reports > 0 && clock->latest - clock->earliest <= TOLERANCE);
}

/* In whole seconds, and steady, so that a node's samples still join and a job's times stay round.
 */
iop_time iop_broker_clock_error(struct iop_broker_clock *clock, const char *stamp) {
    iop_time booted = 0, error_then = 0;
    if (!read_stamp(stamp, &booted, &error_then) || clock->latest == 0)
        return error_then;
    iop_time error = booted - clamp(booted, clock->earliest, clock->latest);
    if (llabs(error - clock->error) >= (clock->error ? IOP_SECOND : TOLERANCE))
        clock->error =
            llabs(error) < TOLERANCE ? 0 : iop_round_down(error + IOP_SECOND / 2, IOP_SECOND);
    latest_error = clock->error;
    return clock->error;
}

iop_time iop_clock_error_of(const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers = NULL;
    const void *value = NULL;
    size_t size = 0;
    if (rd_kafka_message_headers(message, &headers) ||
        rd_kafka_header_get_last(headers, IOP_CLOCK_ERROR_HEADER, &value, &size) || !value)
        return 0;
    /* librdkafka ends every value with a NUL. */
    return clamp(strtoll(value, NULL, 10), -IOP_TIME_LIMIT, IOP_TIME_LIMIT);
}
