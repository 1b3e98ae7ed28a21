/* Reads a whole SQLite file to find damage, for `iopulse doctor`. A large file takes long, so the
 * check is stopped by SIGALRM, which the caller must not be using. */
#ifndef IOP_RUNTIME_DATABASE_SQLITE_CHECK_H
#define IOP_RUNTIME_DATABASE_SQLITE_CHECK_H

#include "runtime/database/connection.h"

enum iop_integrity {
    IOP_INTEGRITY_OK,
    IOP_INTEGRITY_UNKNOWN, /* the time ran out, or the file was locked */
    IOP_INTEGRITY_DAMAGED,
};

/* If it is damaged, `damage` says how. */
enum iop_integrity iop_sqlite_check(const char *path, iop_time patience, struct iop_error *damage);

#endif
