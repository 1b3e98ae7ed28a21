/* The windows of finished jobs. One is kept for a day, in case a sample comes late, and is hardly
 * ever looked at again. So it is packed into its saved form, which takes a fraction of the memory
 * and goes into a checkpoint as it is. */
#ifndef IOP_PROCESSORS_PROFILE_FINISHED_H
#define IOP_PROCESSORS_PROFILE_FINISHED_H

#include "processors/profile/window_state.h"

struct iop_packed_window {
    iop_time start, end;
    uint32_t version; /* of the saved form */
    bool has_timeline, published;
    struct iop_buffer bytes;
};

/* Starts out zeroed. */
struct iop_finished_windows {
    struct iop_sparse by_slot;
    uint32_t slots; /* all are below this */
};

/* NULL if there is none. */
static inline struct iop_packed_window *iop_finished_at(const struct iop_finished_windows *finished,
                                                        uint32_t slot) {
    return iop_sparse_get(&finished->by_slot, slot);
}

/* The caller destroys the window. */
void iop_finished_pack(struct iop_finished_windows *finished, struct iop_window *window);

/* Fills a new window from the packed one of its slot, and forgets that. */
void iop_finished_unpack(struct iop_finished_windows *finished, struct iop_window *window);

/* Does nothing if there is none. */
void iop_finished_drop(struct iop_finished_windows *finished, uint32_t slot);

void iop_finished_persist(struct iop_finished_windows *finished, struct iop_state *state);
void iop_finished_free(struct iop_finished_windows *finished);

#endif
