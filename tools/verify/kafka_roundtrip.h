/* The job's way through Kafka. The node's agent is told of it, or if there is none, this process
 * publishes its own samples as a replay. The site's processors compute its profile, or if none
 * runs, this process does from what the input topic gives back. */
#ifndef IOP_TOOLS_VERIFY_KAFKA_ROUNDTRIP_H
#define IOP_TOOLS_VERIFY_KAFKA_ROUNDTRIP_H

#include "tools/cli/command.h"
#include "tools/verify/observed_counts.h"

struct iop_roundtrip;

/* Profiles will go to `counts`. */
struct iop_roundtrip *iop_roundtrip_open(const struct iop_invocation *call,
                                         struct iop_observed_counts *counts, struct iop_error *err);
void iop_roundtrip_close(struct iop_roundtrip *roundtrip);

/* Takes this process's samples, progress and job events, and an end last of all. */
void iop_roundtrip_take(struct iop_roundtrip *roundtrip, const struct iop_record *record);

/* Waits for the job's final profile on this file system. */
int iop_roundtrip_await(struct iop_roundtrip *roundtrip, const char *fs, iop_time timeout,
                        struct iop_error *err);

#endif
