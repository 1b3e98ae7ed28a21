/* Writes the monthly report, which is one page for people who do not use iopulse: it has no links,
 * and is meant to be mailed or printed. */
#ifndef IOP_TOOLS_MONTH_PAGE_H
#define IOP_TOOLS_MONTH_PAGE_H

#include "tools/html/page.h"
#include "tools/month/figures.h"

void iop_month_page(struct iop_page *page, const struct iop_month *month);

#endif
