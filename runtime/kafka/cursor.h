/* A reader's place in one partition. An offset alone does not keep it: offsets are used again in a
 * topic that is made anew, and in a log that lost its tail to a power cut or an unclean election.
 * The broker's times are not, so what is unread begins with the first message that arrived after
 * all that were read. */
#ifndef IOP_RUNTIME_KAFKA_CURSOR_H
#define IOP_RUNTIME_KAFKA_CURSOR_H

#include "runtime/kafka/client.h"

/* Where the log is not as its reader left it. */
struct iop_log_break {
    enum { IOP_LOG_WHOLE, IOP_LOG_EXPIRED, IOP_LOG_TRUNCATED, IOP_LOG_NEW } kind;
    int64_t expected, found; /* offsets */
    iop_time since;          /* the latest arrival that was read before it, or 0 */
};

/* Set the first five, and leave the rest zero. */
struct iop_cursor {
    struct iop_kafka *asker; /* one that fetches nothing, since a question waits behind a fetch */
    enum iop_topic topic;
    int32_t partition;
    int64_t next;
    iop_time latest;                 /* of the arrivals that were read; 0 if that is not known */
    iop_time last_pause, last_asked; /* on the steady clock, and on the wall clock */
    uint64_t seeks;                  /* how often it has moved the consumer */
};

/* Sets the offset to fetch from, and the partition's end. */
int iop_cursor_start(struct iop_cursor *cursor, int64_t *from, int64_t *end,
                     struct iop_log_break *found, struct iop_error *err);

/* Returns 1 and moves past the message if it is the next unread one, 0 if it is to be passed over,
 * or -1. It may move the consumer that the message came from. */
int iop_cursor_step(struct iop_cursor *cursor, const rd_kafka_message_t *message,
                    struct iop_log_break *found, struct iop_error *err);

/* What happened, and what `reader`, such as "the processors", may lack. The caller frees it. */
char *iop_log_break_text(const struct iop_cursor *cursor, const struct iop_log_break *found,
                         const char *reader);

#endif
