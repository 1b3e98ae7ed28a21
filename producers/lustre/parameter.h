/* Tells what a Lustre parameter is and whose it is, from its path or from its name in lctl. */
#ifndef IOP_PRODUCERS_LUSTRE_PARAMETER_H
#define IOP_PRODUCERS_LUSTRE_PARAMETER_H

#include "runtime/plugin/contract.h"

enum iop_lustre_role { IOP_LUSTRE_ANYONE, IOP_LUSTRE_CLIENT, IOP_LUSTRE_OST, IOP_LUSTRE_MDT };

enum iop_lustre_content {
    IOP_LUSTRE_OTHER,    /* passed over */
    IOP_LUSTRE_COUNTERS, /* stats or job_stats, as the text shows */
    IOP_LUSTRE_UUID,     /* shows that a mount or target is there */
    IOP_LUSTRE_KBYTES_TOTAL,
    IOP_LUSTRE_KBYTES_FREE,
    IOP_LUSTRE_KBYTES_AVAILABLE,
    IOP_LUSTRE_FILES_TOTAL,
    IOP_LUSTRE_FILES_FREE,
    IOP_LUSTRE_CONTENTS
};

struct iop_lustre_parameter {
    enum iop_lustre_content content;
    enum iop_lustre_role role;
    bool is_job_stats;                  /* by its name, which is all that an empty one has */
    const struct iop_name *fs, *device; /* a target or a mount's instance; both may be NULL */
};

/* The length of the "name=" with which lctl begins a line, or 0. */
size_t iop_lustre_name_length(const char *line);

/* Of such a name. With NULL for `names`, only `content` and `role` are set. */
struct iop_lustre_parameter iop_lustre_parameter_named(const char *name, size_t length,
                                                       struct iop_names *names);

/* Of a file in proc or sys, or a copy whose path has the target or the mount in it. */
struct iop_lustre_parameter iop_lustre_parameter_at(const char *path, struct iop_names *names);

/* Starts a reading of it. */
void iop_lustre_reading_init(const struct iop_lustre_parameter *parameter,
                             struct iop_reading *reading);

#endif
