/* The journal holds changes to baselines that are too many to go whole into each record of the
 * spool, such as those of a Lustre server's job_stats. A record names the journal's end instead,
 * and is written after it. Two files take turns, and each generation begins with all baselines. */
#ifndef IOP_RUNTIME_SPOOL_BASELINE_JOURNAL_H
#define IOP_RUNTIME_SPOOL_BASELINE_JOURNAL_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdbool.h>
#include <stdint.h>

struct iop_journal_place {
    uint64_t generation, offset;
};

/* The place after `size` bytes of changes have been written at `place`. */
struct iop_journal_place iop_journal_after(struct iop_journal_place place, size_t size);

/* Returns once they are durable. */
int iop_journal_write(const char *folder, struct iop_journal_place place,
                      const struct iop_buffer *changes, struct iop_error *err);

/* Gives what each write before `end` wrote, until `take` returns false. */
int iop_journal_read(const char *folder, struct iop_journal_place end,
                     bool (*take)(void *context, const struct iop_buffer *changes), void *context,
                     struct iop_error *err);

#endif
