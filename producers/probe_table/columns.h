/* The columns of a table of probes. */
#ifndef IOP_PRODUCERS_PROBE_TABLE_COLUMNS_H
#define IOP_PRODUCERS_PROBE_TABLE_COLUMNS_H

#include "runtime/parsing/table_header.h"

enum iop_probe_column {
    IOP_PROBE_DATE,
    IOP_PROBE_START,
    IOP_PROBE_END,
    IOP_PROBE_FS,
    IOP_PROBE_MOTIF,
    IOP_PROBE_OP,
    IOP_PROBE_BENCHMARK,
    IOP_PROBE_CLUSTER,
    IOP_PROBE_JOB,
    IOP_PROBE_NODE,
    IOP_PROBE_KERNEL,
    IOP_PROBE_OS,
    IOP_PROBE_FS_VERSION,
    IOP_PROBE_BYTES,
    IOP_PROBE_OPS,
    IOP_PROBE_OPENS,
    IOP_PROBE_STATS,
    IOP_PROBE_TRANSFER,
    IOP_PROBE_PROCESSES,
    IOP_PROBE_NODES,
    IOP_PROBE_UNIT, /* of IOP_PROBE_RATE */
    /* Of iopulse's own CSV. */
    IOP_PROBE_TYPE,
    IOP_PROBE_PARTIAL,
    IOP_PROBE_REVISION,
    IOP_PROBE_ATTRIBUTES,
    /* The rate, in one unit or another. */
    IOP_PROBE_GIBPS,
    IOP_PROBE_MIBPS,
    IOP_PROBE_GBPS,
    IOP_PROBE_MBPS,
    IOP_PROBE_RATE,
    IOP_PROBE_COLUMNS
};

extern const struct iop_table_form iop_probe_form;

/* The first column with a rate that the table has, or IOP_PROBE_COLUMNS. */
unsigned iop_rate_column(const struct iop_table_header *layout);

/* In bytes per second. */
double iop_rate_unit(unsigned column);

#endif
