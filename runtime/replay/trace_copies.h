/* Notices a trace file that is given again, whose requests signatures would take for repetitions.
 */
#ifndef IOP_RUNTIME_REPLAY_TRACE_COPIES_H
#define IOP_RUNTIME_REPLAY_TRACE_COPIES_H

#include "runtime/files/reader.h"
#include "runtime/util/map.h"

/* Starts out zeroed. */
struct iop_trace_copies {
    struct iop_map by_first_operation;
    IOP_VECTOR(struct iop_known_trace *) known;
};

/* Passes on the file's records, unless one with the same first operation and size came before.
 * With another size it may have more, so it is read, after a warning. */
void iop_read_trace_once(struct iop_trace_copies *copies, struct iop_reader *reader,
                         const struct iop_output *out);

void iop_trace_copies_free(struct iop_trace_copies *copies);

#endif
