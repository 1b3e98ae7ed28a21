/* Writes the front page, which shows all file systems over a range of time: their load, who causes
 * it, and what is wrong. The server and `iopulse report` both use it. */
#ifndef IOP_TOOLS_DASHBOARD_FRONT_PAGE_H
#define IOP_TOOLS_DASHBOARD_FRONT_PAGE_H

#include "tools/dashboard/front_page_data.h"
#include "tools/html/chart.h"

/* The whole page. */
void iop_front_page(struct iop_page *page, const struct iop_front *front);

/* Its parts. */
void iop_front_attention(struct iop_page *page, const struct iop_front *front);
void iop_front_charts(struct iop_page *page, const struct iop_front *front, size_t history);
void iop_front_loaders(struct iop_page *page, const struct iop_load *load);
void iop_front_targets(struct iop_page *page, const struct iop_load *load);
void iop_front_fullest(struct iop_page *page, const struct iop_fullness *fullness);

/* A cell that names the first of a ranking. */
void iop_front_leader_cell(struct iop_page *page, const struct iop_load *load, enum iop_ranking by);

/* A job as a link, or an id that is no job as text; then its user and share, where known. */
void iop_front_loader(struct iop_page *page, const char *id, bool unknown, const char *user,
                      double share, bool is_estimate);

static inline enum iop_unit iop_ranking_unit(enum iop_ranking by) {
    return by == IOP_BY_BYTES ? IOP_UNIT_BYTE_RATE : IOP_UNIT_COUNT_RATE;
}

#endif
