#include "runtime/kafka/cursor.h"

#include "runtime/base/calendar.h"

#include <inttypes.h>

/* No broker comes back, or is replaced, in less. */
#define SHORTEST_FAILOVER (2 * IOP_SECOND)
#define MILLISECOND (IOP_SECOND / 1000)

/* The first message that arrived after all that were read, or else the end. */
static int find_unread(struct iop_cursor *cursor, int64_t *unread, struct iop_error *err) {
    cursor->last_asked = iop_wall_clock();
    /* The asker has been idle, and may still take a dead broker for the leader. */
    if (iop_kafka_partitions(cursor->asker, cursor->topic, cursor->asker->settings.timeout,
                             &(int32_t){ 0 }, err) != 0)
        return -1;
    return iop_kafka_extent_since(cursor->asker, cursor->topic, cursor->partition,
                                  cursor->latest + MILLISECOND, unread, &(int64_t){ 0 }, err);
}

static void jump(struct iop_cursor *cursor, int64_t offset, struct iop_log_break *found) {
    *found = (struct iop_log_break){ offset > cursor->next ? IOP_LOG_EXPIRED
                                     : offset > 0          ? IOP_LOG_TRUNCATED
                                                           : IOP_LOG_NEW,
                                     cursor->next, offset, cursor->latest };
    cursor->next = offset;
}

/* `next` stays above a tail that seems lost until a message in its place proves it. */
int iop_cursor_start(struct iop_cursor *cursor, int64_t *from, int64_t *end,
                     struct iop_log_break *found, struct iop_error *err) {
    *found = (struct iop_log_break){ IOP_LOG_WHOLE };
    if (iop_kafka_extent(cursor->asker, cursor->topic, cursor->partition, from, end, err) != 0)
        return -1;
    if (*from > cursor->next) {
        jump(cursor, *from, found);
        return 0;
    }
    if (cursor->latest == 0) {
        *from = cursor->next <= *end ? cursor->next : *from;
        return 0;
    }
    int rc = find_unread(cursor, from, err);
    *from = IOP_MIN(*from, cursor->next);
    return rc;
}

/* A log that was cut and has grown past its reader again goes on at the expected offset, and only
 * a pause in the arrivals hints at it. The pauses in a backlog are older than the last question. */
static bool may_follow_a_cut(struct iop_cursor *cursor, iop_time arrival) {
    if (cursor->latest == 0 || arrival - cursor->latest < SHORTEST_FAILOVER)
        return false;
    iop_time before = cursor->last_pause;
    cursor->last_pause = iop_steady_clock();
    return arrival > cursor->last_asked ||
           (before && cursor->last_pause - before > SHORTEST_FAILOVER) ||
           (!before && iop_wall_clock() - cursor->last_asked > SHORTEST_FAILOVER);
}

static int seek(struct iop_cursor *cursor, const rd_kafka_message_t *message, int64_t offset,
                struct iop_error *err) {
    cursor->seeks++;
    rd_kafka_resp_err_t code = rd_kafka_seek(message->rkt, message->partition, offset,
                                             iop_milliseconds(cursor->asker->settings.timeout));
    return code ? iop_fail(err, "%s, partition %d: %s", cursor->asker->topic[cursor->topic],
                           cursor->partition, rd_kafka_err2str(code))
                : 0;
}

/* A consumer whose offset is gone begins again at the log's start, which may be a week away. */
static int skip_what_was_read(struct iop_cursor *cursor, const rd_kafka_message_t *message,
                              struct iop_error *err) {
    int64_t unread = 0;
    if (find_unread(cursor, &unread, err) != 0)
        return -1;
    unread = IOP_MIN(unread, cursor->next);
    return unread > message->offset + 1 ? seek(cursor, message, unread, err) : 0;
}

int iop_cursor_step(struct iop_cursor *cursor, const rd_kafka_message_t *message,
                    struct iop_log_break *found, struct iop_error *err) {
    iop_time arrival = iop_arrival_of(message);
    int64_t offset = 0;
    found->kind = IOP_LOG_WHOLE;
    if (message->offset < cursor->next) {
        if (arrival <= cursor->latest)
            return skip_what_was_read(cursor, message, err);
        jump(cursor, message->offset, found);
    } else if (may_follow_a_cut(cursor, arrival)) {
        if (find_unread(cursor, &offset, err) != 0)
            return -1;
        if (offset < cursor->next)
            return seek(cursor, message, offset, err);
    }
    if (message->offset > cursor->next) {
        /* Transactions leave gaps too, but only retention moves the start of the log. */
        if (iop_kafka_extent(cursor->asker, cursor->topic, cursor->partition, &offset,
                             &(int64_t){ 0 }, err) != 0)
            return -1;
        if (offset > cursor->next)
            jump(cursor, message->offset, found);
    }
    cursor->next = message->offset + 1;
    cursor->latest = IOP_MAX(cursor->latest, arrival);
    return 1;
}

char *iop_log_break_text(const struct iop_cursor *cursor, const struct iop_log_break *found,
                         const char *reader) {
    const char *topic = cursor->asker->topic[cursor->topic];
    if (found->kind == IOP_LOG_EXPIRED)
        return iop_format("%s, partition %d: retention removed offsets %" PRId64 " to %" PRId64
                          " before %s had them",
                          topic, cursor->partition, found->expected, found->found - 1, reader);
    if (found->kind == IOP_LOG_NEW)
        return iop_format(
            "%s, partition %d: the topic was made anew, so it is read from its start; "
            "whatever the old one held from offset %" PRId64 " on never reached %s",
            topic, cursor->partition, found->expected, reader);
    return iop_format("%s, partition %d: the log lost its tail from offset %" PRId64
                      " on, so reading goes on there; whatever it held from offset %" PRId64
                      " on never reached %s",
                      topic, cursor->partition, found->found, found->expected, reader);
}
