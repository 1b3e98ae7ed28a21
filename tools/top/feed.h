/* A feed is where `top` gets its boards from: the database, Kafka, or this node's counters. Each
 * only reads, and runs until a stop is requested. */
#ifndef IOP_TOOLS_TOP_FEED_H
#define IOP_TOOLS_TOP_FEED_H

#include "tools/cli/command.h"
#include "tools/top/snapshot.h"

/* A load may wait this long for a silent node, the job feed and the sink. */
#define IOP_TOP_PATIENCE (2 * IOP_MINUTE)

struct iop_top_feed {
    const struct iop_invocation *call;
    struct iop_top_board board; /* with `fs`, and with `time` if it `is_past` */
    iop_time interval;
    /* Called once as soon as there is something to show, and then once in each interval. */
    void (*show)(void *context, const struct iop_top_board *board);
    void *context;
};

/* These return an exit status. Trouble after the first board is told on the board. */
int iop_top_from_database(struct iop_top_feed *feed, struct iop_error *err);
int iop_top_from_kafka(struct iop_top_feed *feed, struct iop_error *err);
int iop_top_from_counters(struct iop_top_feed *feed, struct iop_error *err);

/* How often a feed that waits looks whether it should stop. */
#define IOP_TOP_GLANCE (IOP_SECOND / 20)

#endif
