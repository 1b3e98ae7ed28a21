/* One job in full, as text for a terminal. */
#ifndef IOP_TOOLS_VIEWS_JOB_TEXT_H
#define IOP_TOOLS_VIEWS_JOB_TEXT_H

#include "schemas/buffer.h"
#include "schemas/results.h"

void iop_describe_run(struct iop_buffer *out, const struct iop_run_result *run);
void iop_describe_profile(struct iop_buffer *out, const struct iop_profile *profile);

/* Why a run has no profile, to follow the words "the job". */
const char *iop_explain_no_io(const struct iop_run_result *run);

#endif
