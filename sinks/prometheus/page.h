/* Prometheus's text format, in which all series of a metric stand together. */
#ifndef IOP_SINKS_PROMETHEUS_PAGE_H
#define IOP_SINKS_PROMETHEUS_PAGE_H

#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

struct iop_scrape_metric {
    char *name;
    struct iop_buffer text;
};

/* Starts out zeroed. */
struct iop_scrape {
    IOP_VECTOR(struct iop_scrape_metric) metrics;
    struct iop_buffer labels; /* of the series that follow; lower its size to take some off */
};

/* Adds a label, unless `value` is NULL. Returns the size that `labels` had. */
size_t iop_scrape_label(struct iop_scrape *page, const char *name, const char *value);

/* Adds a series of iopulse_ + `scope` + `name`, unless the value is NAN. A name that ends with
 * _total is a counter. */
void iop_scrape_add(struct iop_scrape *page, const char *scope, const char *name, const char *help,
                    double value);

/* Writes it to `out`, and frees it. */
void iop_scrape_finish(struct iop_scrape *page, struct iop_buffer *out);

#endif
