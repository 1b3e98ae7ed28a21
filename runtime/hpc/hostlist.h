/* Expands Slurm's host lists, such as "r[1-2]n[01-04,07],gpu3", into the names of nodes. */
#ifndef IOP_RUNTIME_HPC_HOSTLIST_H
#define IOP_RUNTIME_HPC_HOSTLIST_H

#include "runtime/base/error.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/names.h"

/* Above the largest machines. */
enum { IOP_HOSTLIST_LIMIT = 500000 };

/* Replaces the contents of `hosts`. */
int iop_expand_hostlist(const char *list, struct iop_names *names, struct iop_hosts *hosts,
                        struct iop_error *err);

/* Makes each host a key of `set`. With NULL for that, it only checks the list. */
int iop_hostlist_to_set(const char *list, struct iop_map *set, struct iop_error *err);

#endif
