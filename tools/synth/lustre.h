/* Prints made-up counters as Lustre has them since 2.14: into a log, as `lctl get_param` does, or
 * into the files of each host's /proc, where an agent can read them. */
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

/* Set either `log` or `folder`, and leave the rest zero. */
struct iop_lustre_printer {
    FILE *log;
    const char *folder; /* it gets a folder for each host */
    struct iop_synth_name host;
    FILE *file; /* for the value at hand: the log, or else the draft */
    char *path, *draft;
    struct iop_error failure; /* the first; nothing is printed after it */
};

void iop_print_client(struct iop_lustre_printer *printer, iop_time time, size_t node,
                      const struct iop_counters *counters);

/* Ends with the heading of its job_stats, so the entries come next. */
void iop_print_target(struct iop_lustre_printer *printer, iop_time time, size_t target,
                      const struct iop_counters *counters, int64_t thousandths_full);
void iop_print_entry(struct iop_lustre_printer *printer, iop_time began, iop_time changed,
                     size_t target, const struct iop_synth_actor *actor,
                     const struct iop_counters *counters);

/* Call it after each round of readings. */
int iop_print_finish(struct iop_lustre_printer *printer, struct iop_error *err);

#endif
