/* Makes the run and the profiles of one job from the summaries of its Darshan logs. The result
 * depends only on which logs there are, and not on their order. */
#ifndef IOP_TOOLS_REPLAY_DARSHAN_PROFILES_H
#define IOP_TOOLS_REPLAY_DARSHAN_PROFILES_H

#include "runtime/config/config.h"
#include "schemas/records/record.h"

/* Of one id and user, in order of start and then of id. There is at least one. */
struct iop_darshan_logs {
    const struct iop_record *item;
    size_t count;
};

/* Its user is the uid. The texts are the logs' own. */
struct iop_run_facts iop_darshan_run_of(struct iop_darshan_logs logs);

/* Gives the run, and a profile for each file system. */
void iop_darshan_give_profiles(struct iop_darshan_logs logs, const struct iop_run_facts *run,
                               const struct iop_config *config, const struct iop_output *out);

#endif
