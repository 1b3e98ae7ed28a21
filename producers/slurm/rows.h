/* The rows that squeue and sacct are asked for.
 *
 * Neither escapes anything, and users choose the account and the name, so these can look like whole
 * rows. Each read therefore has a random mark that they cannot know. Slurm prints it before every
 * time, and a row begins with a time:
 *
 *     SUBMIT|RAW ID|ID|CLUSTER|USER|STATE|START|END|NODES|ACCOUNT|SUBMIT|NAME|
 */
#ifndef IOP_PRODUCERS_SLURM_ROWS_H
#define IOP_PRODUCERS_SLURM_ROWS_H

#include "runtime/hpc/hostlist.h"
#include "runtime/plugin/contract.h"

extern const char iop_squeue_columns[], iop_sacct_columns[];

/* Hexadecimal digits and a colon. With a time, it fits the 31 bytes that Slurm has for one. */
enum { IOP_MARK_LENGTH = 17 };

/* Emits the row's job, unless that has not run. The row is changed. */
int iop_slurm_take_row(char *row, struct iop_hosts *hosts, const struct iop_producer_host *host,
                       struct iop_error *err);

/* Whether all of `text` is a time in seconds. */
bool iop_slurm_seconds(const char *text, iop_time *time);

#endif
