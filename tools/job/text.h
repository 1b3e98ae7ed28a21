/* One job in full, as text for a terminal. */
#ifndef IOP_TOOLS_JOB_TEXT_H
#define IOP_TOOLS_JOB_TEXT_H

#include "tools/job/query.h"

/* ", user ada, account x, COMPLETED", as far as that is known. */
void iop_describe_owner(struct iop_buffer *out, const struct iop_run_facts *run);

/* Its nodes and times. */
void iop_describe_span(struct iop_buffer *out, const struct iop_run_facts *run);

void iop_describe_job_data(struct iop_buffer *out, const struct iop_job_data *job_data);

#endif
