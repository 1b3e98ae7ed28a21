/* Reads the counter files of a replay as one sequence in order of time, as the processors need it.
 * Files that are in order are merged as they are read, and others are sorted first. */
#ifndef IOP_RUNTIME_INPUT_MERGE_H
#define IOP_RUNTIME_INPUT_MERGE_H

#include "runtime/input/reader.h"
#include "runtime/input/reading_sort.h"

/* A taker returns this when a reading comes too late, and so does iop_merge_read. */
enum { IOP_DISORDER = 1 };

/* Told now and then what is being done, and how much of it is; `total` is 0 if that is unknown. */
struct iop_meter {
    void (*show)(void *context, const char *task, uint64_t done, uint64_t total);
    void *context;
};

struct iop_merge;

struct iop_merge *iop_merge_create(struct iop_input_context *input_context, struct iop_meter meter);
void iop_merge_destroy(struct iop_merge *merge);

/* Notes a file for later. One that cannot be opened again is read now. */
int iop_merge_add(struct iop_merge *merge, struct iop_reader *reader, struct iop_error *err);

/* Reads a file of samples now, and passes the jobs and probes among them on. */
int iop_merge_add_samples(struct iop_merge *merge, struct iop_reader *reader,
                          const struct iop_output *jobs, struct iop_error *err);

/* A sample from elsewhere. Its `file` must outlive the merge. */
int iop_merge_add_found(struct iop_merge *merge, const struct iop_found *found,
                        struct iop_error *err);

bool iop_merge_is_empty(const struct iop_merge *merge);

/* For disorder that shows only after a read has ended. */
void iop_merge_sort_next_time(struct iop_merge *merge);

/* Gives every reading. After IOP_DISORDER, start afresh and call again: then they come sorted. */
int iop_merge_read(struct iop_merge *merge, iop_found_taker take, void *context,
                   struct iop_error *err);

#endif
