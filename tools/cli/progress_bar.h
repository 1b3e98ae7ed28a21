/* Draws a progress bar on standard error for commands that read many files. It draws nothing unless
 * that is a terminal, so logs and mail from cron stay clean. */
#ifndef IOP_TOOLS_CLI_PROGRESS_BAR_H
#define IOP_TOOLS_CLI_PROGRESS_BAR_H

#include "schemas/records/input.h"

/* Starts out zeroed. */
struct iop_bar {
    iop_time drawn; /* when, on the steady clock */
};

/* `total` is 0 if it is not known; then `done` is shown as bytes. */
void iop_bar_show(void *context, const char *task, uint64_t done, uint64_t total);
void iop_bar_clear(struct iop_bar *bar);

#endif
