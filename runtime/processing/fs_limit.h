/* Bounds the number of file systems in a partition's live input. Each costs the processors memory,
 * and a node that reports every automounted home must not take it all. */
#ifndef IOP_RUNTIME_PROCESSING_FS_LIMIT_H
#define IOP_RUNTIME_PROCESSING_FS_LIMIT_H

#include "runtime/base/error.h"
#include "runtime/plugin/state.h"
#include "schemas/formats/input_message.h"

/* Starts out zeroed. */
struct iop_admission {
    IOP_VECTOR(struct iop_admitted *) all;
    struct iop_sparse by_name;
};

/* Fails, and names the reporter, if the message's file system is one too many. */
int iop_admit(struct iop_admission *admission, const struct iop_envelope *envelope,
              iop_time arrival, struct iop_error *err);

void iop_admission_persist(struct iop_admission *admission, struct iop_state *state);
void iop_admission_free(struct iop_admission *admission);

#endif
