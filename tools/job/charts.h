/* Draws the charts of a job's report. Each draws nothing if it has nothing to show. Only the
 * timeline has a form for the terminal; the report gives the figures of the others as tables and
 * sentences. */
#ifndef IOP_TOOLS_JOB_CHARTS_H
#define IOP_TOOLS_JOB_CHARTS_H

#include "tools/document/document.h"
#include "tools/job/query.h"

void iop_draw_timeline(const struct iop_document *doc, const struct iop_profile *profile);
void iop_draw_request_sizes(struct iop_page *page, const struct iop_profile *profile);

/* `nodes` are the profile's, with the busiest first. There must be at least one. */
void iop_draw_nodes(struct iop_page *page, const struct iop_profile *profile,
                    const struct iop_node_totals *nodes);

/* The summaries of traces, each with its layouts. */
void iop_html_traces(struct iop_page *page, const struct iop_record_list *records);

#endif
