/* The columns of a plain table of counters, and the counts in a row of it. */
#ifndef IOP_PRODUCERS_COUNTER_TABLE_COLUMNS_H
#define IOP_PRODUCERS_COUNTER_TABLE_COLUMNS_H

#include "runtime/parsing/job_row.h"

enum iop_table_column {
    IOP_COLUMN_TYPE = IOP_JOB_COLUMNS,
    IOP_COLUMN_NODE,
    IOP_COLUMN_FS,
    IOP_COLUMN_SIDE,
    IOP_COLUMN_DEVICE,
    IOP_COLUMN_MARK,
    IOP_COLUMN_DATE,
    IOP_COLUMN_TIME,
    IOP_COLUMN_T0,
    IOP_COLUMN_T1,
    IOP_COLUMN_INTERVAL,
    IOP_COLUMN_RESET,
    IOP_COLUMN_METADATA_TARGET,
    IOP_COLUMN_PRODUCER,      /* the node, in a file of LDMS */
    IOP_COLUMN_SERVER_TARGET, /* marks one of its samplers for servers */
    /* Each of these four is a JSON object. */
    IOP_COLUMN_META,
    IOP_COLUMN_OPERATION_TIMES,
    IOP_COLUMN_READ_SIZES,
    IOP_COLUMN_WRITE_SIZES,
    IOP_FIRST_LEVEL_COLUMN,
    IOP_FIRST_COUNTER_COLUMN = IOP_FIRST_LEVEL_COLUMN + IOP_GAUGE_COUNT,
    /* What LDMS counts apart, and iopulse under another name. */
    IOP_COLUMN_MKNOD = IOP_FIRST_COUNTER_COLUMN + IOP_COUNTER_LIMIT,
    IOP_COLUMN_SYMLINK,
    IOP_COLUMN_LISTXATTR,
    IOP_COLUMN_REMOVEXATTR,
    IOP_TABLE_COLUMNS
};

extern const struct iop_title iop_table_titles[];

struct iop_row_counts {
    struct iop_counters counters, sizes, levels;
};

int iop_read_row_counts(struct iop_table_reader *table_reader, struct iop_row_counts *counts,
                        struct iop_error *err);

#endif
