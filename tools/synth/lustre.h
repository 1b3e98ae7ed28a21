/* Prints made-up counters as `lctl get_param` does since Lustre 2.14. */
#ifndef IOP_TOOLS_SYNTH_LUSTRE_H
#define IOP_TOOLS_SYNTH_LUSTRE_H

#include "tools/synth/site.h"

struct iop_synth_name {
    char text[32];
};

struct iop_synth_name iop_target_name(size_t target);
struct iop_synth_name iop_actor_id(const struct iop_synth_actor *actor);

/* The counter of the microseconds spent in an operation, and that of how many there were. */
size_t iop_time_counter(size_t operation);
size_t iop_count_counter(size_t operation);

void iop_print_client(FILE *log, iop_time time, size_t node, const struct iop_counters *counters);

/* Ends with the heading of its job_stats, so the entries come next. */
void iop_print_target(FILE *log, iop_time time, size_t target, const struct iop_counters *counters,
                      int64_t thousandths_full);
void iop_print_entry(FILE *log, iop_time began, iop_time changed, size_t target,
                     const struct iop_synth_actor *actor, const struct iop_counters *counters);

#endif
