/* One job in full, as text for a terminal. */
#ifndef IOP_TOOLS_VIEWS_JOB_TEXT_H
#define IOP_TOOLS_VIEWS_JOB_TEXT_H

#include "tools/views/job_story.h"

/* ", user ada, account x, COMPLETED", as far as that is known. */
void iop_describe_owner(struct iop_buffer *out, const struct iop_run_facts *run);

/* Its nodes and times. */
void iop_describe_span(struct iop_buffer *out, const struct iop_run_facts *run);

void iop_describe_story(struct iop_buffer *out, const struct iop_job_story *story);

#endif
