/* Finds the files that a step of a plan names. */
#ifndef IOP_RUNTIME_AGENT_FILE_FINDER_H
#define IOP_RUNTIME_AGENT_FILE_FINDER_H

#include "runtime/plugin/read_plan.h"

#include <glob.h>

/* Call globfree afterwards, even if it fails. */
int iop_find_files(const struct iop_plan_step *step, glob_t *found, struct iop_error *err);

#endif
