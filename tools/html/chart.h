/* Draws charts over time and charts of columns as SVG, and formats numbers by their unit. A chart
 * stretches to the width that it gets while its text keeps its size, so a page needs no script. */
#ifndef IOP_TOOLS_HTML_CHART_H
#define IOP_TOOLS_HTML_CHART_H

#include "runtime/base/units.h"
#include "tools/html/page.h"

enum iop_unit {
    IOP_UNIT_BYTES,
    IOP_UNIT_BYTE_RATE,
    IOP_UNIT_COUNT,
    IOP_UNIT_COUNT_RATE,
    IOP_UNIT_SECONDS,
    IOP_UNIT_SHARE,
    IOP_UNIT_RATIO,
};

/* Colours 0 to 7 can be told apart by colour-blind people. */
enum { IOP_COLOUR_READ, IOP_COLOUR_WRITE, IOP_COLOUR_META, IOP_COLOURS = 8 };
enum { IOP_COLOUR_REST = IOP_COLOURS, IOP_COLOUR_INK };

/* Rounded, for axes and tables. */
struct iop_label iop_unit_label(enum iop_unit unit, double value);

/* The same for a column in a terminal, where trailing zeros keep the digits in line. */
struct iop_label iop_column_label(enum iop_unit unit, double value);

/* With all of its digits, for hovering. */
struct iop_label iop_exact_label(enum iop_unit unit, double value);

/* A cell of numbers: rounded, and exact on hover. */
void iop_html_cell(struct iop_page *page, enum iop_unit unit, double value);

/* The same, with "~" before an estimate. */
void iop_html_marked_cell(struct iop_page *page, enum iop_unit unit, double value,
                          bool is_estimate);

enum iop_mark { IOP_MARK_AREA, IOP_MARK_LINE, IOP_MARK_FAINT_AREA };

struct iop_chart_series {
    const char *name;
    const double *values; /* NAN where it is not known */
    unsigned colour;
    enum iop_mark mark;
    const char *job; /* the legend links to this job's page; may be NULL */
};

struct iop_chart_span {
    iop_time start, end;
};

struct iop_chart {
    const char *title, *note; /* the note may be NULL */
    enum iop_unit unit;
    double top;      /* of the axis; 0 to fit the values */
    unsigned height; /* in pixels; 0 for the usual */
    size_t points;
    const struct iop_chart_series *series;
    size_t count;
    bool stacked; /* the series of IOP_MARK_AREA */
    /* For each point, the share that was observed. Where that is low the chart is hatched. May be
     * NULL, and then it is so where no series is known. */
    const double *observed;
    double cut; /* the share of the last bin that lies past the end of the time axis; below 1 */
    const struct iop_chart_span *incidents; /* which are shaded */
    size_t incident_count;
    const char *axis_title; /* of a chart over time whose points are no means; else NULL */
};

/* Each point is the mean over `bin` microseconds. With `link`, a click on a bin goes there, with
 * the bin's start in seconds appended. The link is ready for an attribute. */
void iop_draw_times(struct iop_page *page, const struct iop_chart *chart, iop_time start,
                    iop_time bin, const char *link);

/* Each point is a group of columns above its label. */
void iop_draw_columns(struct iop_page *page, const struct iop_chart *chart, const char *axis_title,
                      const char *const *labels);

#endif
