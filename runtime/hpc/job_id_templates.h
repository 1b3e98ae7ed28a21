/* Finds the job, user, host and program in a raw job id, by templates such as "%j:%u:%H". */
#ifndef IOP_RUNTIME_HPC_JOB_ID_TEMPLATES_H
#define IOP_RUNTIME_HPC_JOB_ID_TEMPLATES_H

#include "runtime/plugin/contract.h"

/* Room for an origin's texts. */
struct iop_origin_texts {
    char field[4][IOP_NAME_LIMIT + 1];
};

/* For an option's `check`. */
int iop_templates_check(const char *list, struct iop_error *err);

bool iop_templates_fit(const char *list, const char *id);

/* By the first template of the list that fits all of the id. If none does, all is unknown. */
struct iop_origin iop_templates_match(const char *list, const char *id,
                                      struct iop_origin_texts *texts);

/* The `vfs` source gives I/O that is not in a job's cgroup the id ":USER:HOST", as Lustre does. On
 * a node whose jobs have no cgroups it cannot tell whose it is, and puts this before the id. */
#define IOP_MAY_BE_OF_A_JOB "?"

/* Returns whether the id is of one of those two forms, and if so sets the origin. */
bool iop_match_user_id(const char *id, struct iop_origin *origin, struct iop_origin_texts *texts);

#endif
