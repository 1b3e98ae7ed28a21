/* What is kept of each target or mount until the end of a snapshot. */
#ifndef IOP_PRODUCERS_LUSTRE_DEVICES_H
#define IOP_PRODUCERS_LUSTRE_DEVICES_H

#include "producers/lustre/parameter.h"

/* Starts out zeroed. */
struct iop_lustre_devices {
    IOP_VECTOR(struct iop_lustre_device) all;
    iop_time time; /* the latest that Lustre gave, for gauges; or 0 */
};

/* Notes that it is there, and whether its counters are. */
void iop_lustre_note(struct iop_lustre_devices *self, const struct iop_lustre_parameter *parameter,
                     const struct iop_output *out);

/* A target's total must come after its job_stats, which may still follow. */
void iop_lustre_keep_total(struct iop_lustre_devices *self,
                           const struct iop_lustre_parameter *parameter,
                           const struct iop_reading *total, const struct iop_output *out);

/* Takes the value of kbytestotal or the like. */
int iop_lustre_keep_level(struct iop_lustre_devices *self,
                          const struct iop_lustre_parameter *parameter, char *text,
                          const struct iop_output *out, struct iop_error *err);

/* One that is there but whose counters are not, or NULL. */
const struct iop_name *iop_lustre_find_mute(const struct iop_lustre_devices *self);

/* Gives the totals and gauges. */
void iop_lustre_give_all(struct iop_lustre_devices *self, const struct iop_output *out);

#endif
