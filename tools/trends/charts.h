/* The charts of the trends page, after figures 3, 5, 6, 8 and 10 of "A Year in the Life of a
 * Parallel File System". */
#ifndef IOP_TOOLS_TRENDS_CHARTS_H
#define IOP_TOOLS_TRENDS_CHARTS_H

#include "tools/html/page.h"
#include "tools/trends/results.h"

/* The time axis that the charts share, in whole bins. */
struct iop_trend_axis {
    iop_time start, span, bin;
};

/* There must be a probe. */
struct iop_trend_axis iop_trend_axis_of(const struct iop_findings *findings);

/* Once on a page, before any of these. */
void iop_trend_charts_style(struct iop_page *page);

void iop_draw_probe_scale(struct iop_page *page);
void iop_draw_probe_map(struct iop_page *page, const struct iop_findings *findings,
                        const struct iop_probe_history *history, struct iop_trend_axis axis);

/* `series` is NULL for the pool. */
void iop_draw_averages(struct iop_page *page, const struct iop_findings *findings,
                       const struct iop_probe_history *history,
                       const struct iop_probe_series *series, struct iop_trend_axis axis);

/* Each returns false, and draws nothing, if there is nothing to draw. */
bool iop_draw_correlations(struct iop_page *page, const struct iop_findings *findings);
bool iop_draw_causes(struct iop_page *page, const struct iop_findings *findings);

#endif
