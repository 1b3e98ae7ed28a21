/* Turns a job's window into its profile record. It leaves the window as it is, so a running job can
 * be reported again and again. */
#ifndef IOP_PROCESSORS_PROFILE_REPORT_H
#define IOP_PROCESSORS_PROFILE_REPORT_H

#include "processors/profile/window.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/plugin/fs_side.h"

/* What a profile says beyond its window. */
struct iop_report_subject {
    const struct iop_fs_side *fs_side;
    const struct iop_run_facts *run;
    const struct iop_hosts *nodes; /* by the window's numbers */
    const char *strategy;
    bool shared_nodes;
    bool is_whole; /* with its timeline */
    iop_time interim;
    uint64_t revision;
};

void iop_report(const struct iop_processor_host *host, const struct iop_report_subject *subject,
                struct iop_window *window);

#endif
