/* The part of a report that shows how to throttle a culprit on Lustre, and how to undo that
 * (runtime/hpc/lustre_throttle.h). It is for staff, not for a job's owner. */
#ifndef IOP_TOOLS_DOCUMENT_THROTTLE_SECTION_H
#define IOP_TOOLS_DOCUMENT_THROTTLE_SECTION_H

#include "runtime/hpc/lustre_throttle.h"
#include "tools/document/document.h"

/* `job` and `lustre_id` are those of an alert or a culprit. Without a `lustre_id` it writes
 * nothing, and with one that is empty or unsafe it says that there are no lines. */
void iop_doc_throttle(const struct iop_document *doc, const char *job, const char *lustre_id,
                      enum iop_lustre_servers servers);

#endif
