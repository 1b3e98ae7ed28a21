/* Runs each sink in a thread of its own, so that one that fails or is slow stops no other. */
#ifndef IOP_RUNTIME_KAFKA_SINKING_H
#define IOP_RUNTIME_KAFKA_SINKING_H

#include "runtime/plugin/outlet.h"

struct iop_sinking;

/* A sink that fails is opened again, after longer and longer pauses. */
struct iop_sinking *iop_sinking_start(struct iop_outlets *outlets, const struct iop_config *config);

/* With `read_to_end`, first lets them store all that their topics hold, and fails if one cannot. */
int iop_sinking_stop(struct iop_sinking *sinking, bool read_to_end, struct iop_error *err);

#endif
