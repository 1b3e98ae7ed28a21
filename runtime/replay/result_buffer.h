/* Keeps the results of a replay back until it is certain that no disorder in the input will change
 * them. */
#ifndef IOP_RUNTIME_REPLAY_RESULT_BUFFER_H
#define IOP_RUNTIME_REPLAY_RESULT_BUFFER_H

#include "runtime/system/external_sort.h"
#include "schemas/records/record.h"

/* Set `detail`, and leave the rest zero. */
struct iop_result_buffer {
    bool detail;
    struct iop_scratch scratch;
    struct iop_buffer flat; /* the result at hand */
    struct iop_external_sort index;
    struct iop_error failure;
    uint64_t mark;       /* where the provisional ones begin in `scratch`, plus one; or 0 */
    bool is_provisional; /* the result that is being given */
};

struct iop_output iop_result_buffer_input(struct iop_result_buffer *kept);

/* Those that come from now on are provisional. */
void iop_result_buffer_mark(struct iop_result_buffer *kept);

/* May be called again. Gives the last revision of each, by type and then by time, whatever order
 * they came in. */
int iop_result_buffer_read(struct iop_result_buffer *kept, const struct iop_output *out,
                           struct iop_error *err);

void iop_result_buffer_free(struct iop_result_buffer *kept);

#endif
