/* Divides one sample among the runs that overlap it, by the strategy of attribute.strategy. The
 * parts are whole numbers that add up to the sample exactly, so no byte is made or lost. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_SPLIT_H
#define IOP_PROCESSORS_ATTRIBUTE_SPLIT_H

#include "schemas/records/record.h"

enum iop_strategy { IOP_WEIGHTED, IOP_LINEAR, IOP_SIMPLE, IOP_DISCARD, IOP_DOUBLE };

/* Their names, and NULL. */
extern const char *const iop_strategies[];

/* `shares` come with `begin` and `end` set; this sets the rest. `parts` is room for count + 1
 * sets of counters. Returns what no run got, or NULL. */
const struct iop_counters *iop_split(enum iop_strategy strategy, const struct iop_sample *sample,
                                     struct iop_share *shares, size_t count,
                                     struct iop_counters *parts);

#endif
