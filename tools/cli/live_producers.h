/* The producers that both programs have. */
#ifndef IOP_TOOLS_CLI_LIVE_PRODUCERS_H
#define IOP_TOOLS_CLI_LIVE_PRODUCERS_H

#include "runtime/plugin/plugin.h"

#define IOP_LIVE_PRODUCERS(X) \
    X(mmpmon)                 \
    X(lustre) X(llite) X(diskstats) X(mountstats) X(cgroup) X(lfs_df) X(mmdf) X(cpu) X(slurm)

#define IOP_DECLARE_PRODUCER(name) extern const struct iop_producer iop_producer_##name;
#define IOP_LIST_PRODUCER(name) &iop_producer_##name,

#endif
