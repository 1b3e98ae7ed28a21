/* Measures this node's clock against the brokers', so that a wrong one gives no byte to the wrong
 * job.
 *
 * A delivery report has the time at which the broker appended the message, which was between its
 * sending and the report. That bounds the moment of this node's boot on the broker's clock. Each
 * spool record is stamped with the same moment on the node's clock. The difference is the error of
 * the record's times, even if it waited in the spool while the clock was set. It goes with each
 * message as a header. Each partition is measured by itself, because brokers' clocks can differ
 * too, and only the times within one partition must agree. */
#ifndef IOP_RUNTIME_KAFKA_CLOCK_ERROR_H
#define IOP_RUNTIME_KAFKA_CLOCK_ERROR_H

#include "runtime/kafka/client.h"

#define IOP_CLOCK_ERROR_HEADER "clock_error"

/* What is known of one partition's broker. Starts out zeroed. */
struct iop_broker_clock {
    iop_time earliest, latest; /* bounds of the boot; both 0 while nothing is known */
    iop_time error;            /* the last one that was given, which is kept while it is close */
    unsigned reports;
};

struct iop_clock_stamp {
    char text[96];
};

/* For a record that is made now. */
struct iop_clock_stamp iop_clock_stamp(void);

/* By how much the clock has been set forward since; 0 after a reboot. `stamp` may be NULL. */
iop_time iop_clock_jump_since(const char *stamp);

void iop_broker_clock_learn(struct iop_broker_clock *clock, const rd_kafka_message_t *delivered);

/* If not, the broker must first be sent a message whose times do not matter. */
bool iop_broker_clock_is_known(const struct iop_broker_clock *clock);

/* By how much the times of a record are ahead of the broker's clock. `stamp` may be NULL. */
iop_time iop_broker_clock_error(struct iop_broker_clock *clock, const char *stamp);

/* What the header of an input message says, or 0. */
iop_time iop_clock_error_of(const rd_kafka_message_t *message);

#endif
