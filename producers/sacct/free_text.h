/* sacct escapes nothing, so a delimiter in a job's name or comment makes a cell too many. */
#ifndef IOP_PRODUCERS_SACCT_FREE_TEXT_H
#define IOP_PRODUCERS_SACCT_FREE_TEXT_H

#include "runtime/parsing/job_row.h"

/* Joins such cells again. Fails if it matters which text they belong to, and that is unclear. */
int iop_sacct_absorb_surplus(struct iop_table_reader *table_reader, struct iop_error *err);

/* Whether the row has what looks like one of Slurm's ids in its place. */
bool iop_sacct_has_an_id(struct iop_table_reader *table_reader);

#endif
