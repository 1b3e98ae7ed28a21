/* Reads trace files so that each operation counts once, however often it is given: in a copy, an
 * archive, a file that joins several, or a copy that was taken while the trace still grew. */
#ifndef IOP_RUNTIME_TRACES_TRACE_COPIES_H
#define IOP_RUNTIME_TRACES_TRACE_COPIES_H

#include "runtime/base/map.h"
#include "runtime/input/reader.h"

/* Starts out zeroed. */
struct iop_trace_copies {
    struct iop_map by_first_operation;
    IOP_VECTOR(struct iop_known_trace *) known;
};

/* Passes on the file's records that have not come before. If some of the file was skipped or is
 * said to be missing, an IOP_ACCESS_GAP follows for each of its jobs and layers. Fails if a trace
 * begins like an earlier one and goes on differently. */
int iop_read_trace_once(struct iop_trace_copies *copies, struct iop_reader *reader,
                        const struct iop_output *out, struct iop_error *err);

void iop_trace_copies_free(struct iop_trace_copies *copies);

#endif
