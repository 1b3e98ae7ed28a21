/* Job events that found no agent wait as files in its state folder. */
#ifndef IOP_RUNTIME_LIVE_MAILBOX_H
#define IOP_RUNTIME_LIVE_MAILBOX_H

#include "runtime/plugin/plugin.h"

/* A job as hooks send it: one input message. */
void iop_hook_encode(const struct iop_job *job, struct iop_buffer *message);

/* Gives the job to `out`, or says why not. Returns whether it did. */
bool iop_hook_decode(const struct iop_buffer *message, struct iop_names *names,
                     const struct iop_output *out);

int iop_mailbox_leave(const char *folder, const struct iop_job *job, struct iop_error *err);

/* Gives the jobs in the order in which they were left, and removes them. */
void iop_mailbox_empty(const char *folder, struct iop_names *names, const struct iop_output *out);

#endif
