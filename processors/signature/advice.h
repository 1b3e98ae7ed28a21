/* Chooses a stripe layout for each family of a trace's largest files, by trying layouts on the
 * traced requests, and words it as a command for Lustre. */
#ifndef IOP_PROCESSORS_SIGNATURE_ADVICE_H
#define IOP_PROCESSORS_SIGNATURE_ADVICE_H

#include "processors/signature/trace.h"

/* After the trace is summed up. It leaves out the files that `below`, which may be NULL, has. */
void iop_advise_layouts(const struct iop_trace *trace, const struct iop_trace *below,
                        const struct iop_output *out);

#endif
