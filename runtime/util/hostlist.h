/* Slurm's host lists, such as "r[1-2]n[01-04,07],gpu3". */
#ifndef IOP_RUNTIME_UTIL_HOSTLIST_H
#define IOP_RUNTIME_UTIL_HOSTLIST_H

#include "runtime/util/error.h"
#include "runtime/util/memory.h"
#include "runtime/util/names.h"

/* Above the largest machines. */
enum { IOP_HOSTLIST_LIMIT = 500000 };

struct iop_hosts {
    const struct iop_name **item;
    size_t count, capacity;
};

/* Replaces the contents of `hosts`. */
int iop_expand_hostlist(const char *list, struct iop_names *names, struct iop_hosts *hosts,
                        struct iop_error *err);

#endif
