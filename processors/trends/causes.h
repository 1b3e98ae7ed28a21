/* What else was unusual while probes were slow. It never looks ahead. */
#ifndef IOP_PROCESSORS_TRENDS_CAUSES_H
#define IOP_PROCESSORS_TRENDS_CAUSES_H

#include "runtime/trends/history.h"

struct iop_suspect {
    size_t votes;
    double value, usual;
};

/* Set `history`, and leave the rest zero. */
struct iop_suspects {
    const struct iop_probe_history *history;
    size_t series, probes;
    IOP_VECTOR(struct iop_suspect) by_attribute;
    IOP_VECTOR(struct iop_party) jobs;
    char *upgrade;
    IOP_VECTOR(const char *) causes;
};

/* The slow ones among the latest `count` probes of a series, whose rate is under `limit`. */
struct iop_slow_probes {
    const struct iop_probe_series *series;
    size_t count;
    double limit;
};

/* Compares them with the series' probes in the time `memory` before. */
void iop_suspects_add(struct iop_suspects *suspects, struct iop_slow_probes slow, iop_time memory);

/* Adds sentences to a summary, and sets the alert's causes and contributors, which lie in
 * `suspects` and its history. */
void iop_suspects_name(struct iop_suspects *suspects, struct iop_buffer *summary,
                       struct iop_alert *alert);

void iop_suspects_free(struct iop_suspects *suspects);

#endif
