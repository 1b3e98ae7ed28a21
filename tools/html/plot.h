/* Draws what all kinds of chart have: a caption, a legend and the axes. A feature with a chart of
 * its own builds on this, so that it looks like the others. */
#ifndef IOP_TOOLS_HTML_PLOT_H
#define IOP_TOOLS_HTML_PLOT_H

#include "tools/html/chart.h"

struct iop_plot {
    struct iop_page *page;
    const struct iop_chart *chart;
    double top, height;
};

/* Up to the marks. Across, the plot is measured in percent, and down in pixels. */
struct iop_plot iop_plot_begin(struct iop_page *page, const struct iop_chart *chart, bool has_gaps);
void iop_plot_end(const struct iop_plot *plot, const char *axis_title);

double iop_plot_y(const struct iop_plot *plot, double value);

/* With `stacked`, an area's value and those of the areas before it. */
double iop_plot_level(const struct iop_chart *chart, size_t series, size_t point);

/* A label under the axis. The class "minor" leaves it out on a narrow screen. */
void iop_plot_tick(const struct iop_plot *plot, double percent, const char *label,
                   const char *class);

void iop_plot_times(const struct iop_plot *plot, iop_time start, iop_time span);

/* In place of iop_plot_begin, for rows with labels at their left and no axis of values. */
struct iop_plot iop_plot_begin_rows(struct iop_page *page, const char *title, size_t rows,
                                    unsigned row_height, bool has_axis_title);

/* One that is too long loses its middle. */
void iop_plot_row_label(const struct iop_plot *plot, double y, const char *label);

/* For a <title>: a line for each series that has anything at this point. */
void iop_plot_values(const struct iop_plot *plot, size_t point);

#endif
