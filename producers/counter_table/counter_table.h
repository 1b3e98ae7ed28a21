/* The reader of a table of counters, which `tables` uses for files and `exec` for the output of a
 * program. In a live read the rows need no time and no node, since the agent knows both. */
#ifndef IOP_PRODUCERS_COUNTER_TABLE_COUNTER_TABLE_H
#define IOP_PRODUCERS_COUNTER_TABLE_COUNTER_TABLE_H

#include "runtime/parsing/job_row.h"
#include "runtime/parsing/repeated_hour.h"

/* Starts out zeroed but for the reader's settings. */
struct iop_counter_table {
    struct iop_table_reader reader;
    struct iop_hosts hosts;
    struct iop_repeated_hour hour;
    bool knows_order;           /* of the rows, which is looked at when a time first needs it */
    struct iop_moment above[3]; /* the last time, t0 and t1 before that */
};

/* These are a producer's `parse` and `release`. */
int iop_counter_table_parse(void *table, const struct iop_producer_host *host,
                            struct iop_line *line, struct iop_error *err);
void iop_counter_table_release(void *table);

#endif
