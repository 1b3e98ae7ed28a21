/* Reads how full each file system has been, day by day, for its forecast. */
#ifndef IOP_RUNTIME_DATABASE_HISTORY_USAGE_QUERY_H
#define IOP_RUNTIME_DATABASE_HISTORY_USAGE_QUERY_H

#include "runtime/database/connection.h"
#include "runtime/trends/forecast.h"

struct iop_fs_usage {
    char *fs;
    struct iop_usage_history history;
};

/* In order of name. Starts out zeroed. */
struct iop_fs_usages {
    struct iop_fs_usage *item;
    size_t count, capacity;
};

/* Of the year up to each file system's last gauge before `until`, which may be IOP_NO_TIME. `fs`
 * may be NULL, for all. The nodes' own disks are left out, since they fill one by one. */
int iop_fs_usages_read(struct iop_fs_usages *usages, const struct iop_database *db, const char *fs,
                       iop_time until, struct iop_error *err);
void iop_fs_usages_free(struct iop_fs_usages *usages);

#endif
