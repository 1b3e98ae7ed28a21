/* The columns of probes and observations. */
#ifndef IOP_SINKS_TABLE_PROBE_ROWS_H
#define IOP_SINKS_TABLE_PROBE_ROWS_H

#include "sinks/table/rows.h"

extern const char *const iop_probe_titles[], *const iop_observation_titles[];

void iop_add_probe_row(struct iop_grid *grid, const struct iop_record *record);
void iop_add_observation_row(struct iop_grid *grid, const struct iop_record *record);

#endif
