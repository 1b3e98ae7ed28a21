/* The charts and tables of a job's page. Each draws nothing if it has nothing to show. */
#ifndef IOP_TOOLS_JOB_PAGE_PARTS_H
#define IOP_TOOLS_JOB_PAGE_PARTS_H

#include "tools/html/chart.h"
#include "tools/job/query.h"

void iop_draw_timeline(struct iop_page *page, const struct iop_profile *profile);
void iop_draw_request_sizes(struct iop_page *page, const struct iop_profile *profile);
void iop_draw_nodes(struct iop_page *page, const struct iop_profile *profile);

void iop_html_analysis_map(struct iop_page *page, const struct iop_profile *profile);
void iop_html_bursts(struct iop_page *page, const struct iop_profile *profile);
void iop_html_operations(struct iop_page *page, const struct iop_profile *profile);
void iop_html_latency(struct iop_page *page, const struct iop_fs_view *fs_view);
void iop_html_earlier_runs(struct iop_page *page, const struct iop_fs_view *fs_view);
void iop_html_neighbours(struct iop_page *page, const struct iop_fs_view *fs_view);

/* The summaries of traces, each with its layouts. */
void iop_html_traces(struct iop_page *page, const struct iop_record_list *records);

/* The titles and the cells by which runs are compared. */
void iop_html_run_table(struct iop_page *page);
void iop_html_run_row(struct iop_page *page, const struct iop_run_facts *run,
                      const struct iop_profile *profile, bool is_this);

#endif
