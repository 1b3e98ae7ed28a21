/* Results as series. The names are public: add, but never rename or remove. */
#ifndef IOP_SINKS_PROMETHEUS_SERIES_H
#define IOP_SINKS_PROMETHEUS_SERIES_H

#include "schemas/records/results.h"
#include "sinks/prometheus/page.h"

void iop_show_load(struct iop_scrape *page, const struct iop_load *load, bool with_users);
void iop_show_fullness(struct iop_scrape *page, const struct iop_fullness *fullness);

/* What is true only of the moment is left out unless `is_fresh`. */
void iop_show_health(struct iop_scrape *page, const struct iop_health *health, iop_time now,
                     bool is_fresh);

#endif
