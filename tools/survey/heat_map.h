/* Jobs counted by a figure of their reading against the same of their writing, and drawn as the
 * thesis does: a heat map, with a histogram and a cumulative curve along each axis. */
#ifndef IOP_TOOLS_SURVEY_HEAT_MAP_H
#define IOP_TOOLS_SURVEY_HEAT_MAP_H

#include "tools/html/chart.h"

enum { IOP_HEAT_BINS = 42 };

struct iop_heat {
    enum iop_unit unit;
    double upto[IOP_HEAT_BINS];                  /* each bin's highest value; the first is 0 */
    uint64_t jobs[IOP_HEAT_BINS][IOP_HEAT_BINS]; /* by reading, then by writing */
    uint64_t count;
};

/* The caller frees the result. */
struct iop_heat *iop_heat_create(enum iop_unit unit);

/* A job of which either is unknown has no place on the map. */
void iop_heat_add(struct iop_heat *heat, double read, double write);

/* `heat` must hold a job. The curves of `before` are dashed. With `is_index`, shares are shown as
 * numbers from 0 to 1. */
void iop_draw_heat(struct iop_page *page, const char *title, bool is_index,
                   const struct iop_heat *heat, const struct iop_heat *before);

#endif
