/* The job's way through Kafka. The node's agent is told of it, or if there is none, this process
 * publishes its own samples as a replay. The site's processors compute its profile, or if none
 * runs, this process does from what the input topic gives back. */
#ifndef IOP_TOOLS_VERIFY_CIRCUIT_H
#define IOP_TOOLS_VERIFY_CIRCUIT_H

#include "tools/cli/command.h"
#include "tools/verify/sighting.h"

struct iop_circuit;

/* Profiles will go to `sighting`. */
struct iop_circuit *iop_circuit_open(const struct iop_invocation *call,
                                     struct iop_sighting *sighting, struct iop_error *err);
void iop_circuit_close(struct iop_circuit *circuit);

/* Takes this process's samples, progress and job events, and an end last of all. */
void iop_circuit_take(struct iop_circuit *circuit, const struct iop_record *record);

/* Waits for the job's final profile on this file system. */
int iop_circuit_await(struct iop_circuit *circuit, const char *fs, iop_time timeout,
                      struct iop_error *err);

#endif
