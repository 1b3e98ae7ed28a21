/* The columns of what the history of probes shows. */
#ifndef IOP_SINKS_TABLE_TREND_ROWS_H
#define IOP_SINKS_TABLE_TREND_ROWS_H

#include "sinks/table/rows.h"

/* For one of IOP_TREND_TYPES. */
const struct iop_row_layout *iop_trend_layout_of(enum iop_record_type type);

#endif
