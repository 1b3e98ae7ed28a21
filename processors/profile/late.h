/* Traffic that came after the sweep had passed it. It changes the coverage of every job that ran
 * then, and on servers how much of their runs was observed, so it is gathered and applied in one
 * go. */
#ifndef IOP_PROCESSORS_PROFILE_LATE_H
#define IOP_PROCESSORS_PROFILE_LATE_H

#include "processors/profile/window.h"

struct iop_late_span {
    struct iop_traffic_span traffic;
    double targets; /* that turn out to have been observed */
};

/* Starts out zeroed. */
struct iop_late_traffic {
    IOP_VECTOR(struct iop_late_span) spans;
    iop_time since; /* the watermark when the first of them came */
    bool is_coming; /* there has been more since the last watermark */
};

void iop_late_add(struct iop_late_traffic *late, struct iop_late_span span, iop_time swept);

/* Call it at each watermark. Returns whether it is time to apply the spans. */
bool iop_late_is_due(struct iop_late_traffic *late, iop_time time);

/* Returns whether that changed the window. */
bool iop_late_apply(const struct iop_late_traffic *late, struct iop_window *window);

void iop_late_persist(struct iop_late_traffic *late, struct iop_state *state);

#endif
