/* The global signatures of a trace whose streams have ended, and the record that sums it up. */
#ifndef IOP_PROCESSORS_SIGNATURE_SUMMARY_H
#define IOP_PROCESSORS_SIGNATURE_SUMMARY_H

#include "processors/signature/trace.h"

/* Also sets each file's scale and concurrency. */
void iop_trace_sum_up(struct iop_trace *trace, const struct iop_output *out);

#endif
