/* Sorts any number of readings by time in bounded memory, through a temporary file. */
#ifndef IOP_RUNTIME_INPUT_READING_SORT_H
#define IOP_RUNTIME_INPUT_READING_SORT_H

#include "runtime/input/packed_reading.h"

struct iop_reading_sort;

struct iop_reading_sort *iop_reading_sort_create(size_t memory);
void iop_reading_sort_destroy(struct iop_reading_sort *sorter);

/* `file` must outlive the sorter. */
int iop_reading_sort_add(struct iop_reading_sort *sorter, const struct iop_found *found,
                         struct iop_error *err);

uint64_t iop_reading_sort_count(const struct iop_reading_sort *sorter);

/* Gives all in order: samples by t0, and only one of equals. It may be called again. */
int iop_reading_sort_read(struct iop_reading_sort *sorter, iop_found_taker take, void *context,
                          struct iop_error *err);

#endif
