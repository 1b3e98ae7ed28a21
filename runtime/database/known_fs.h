/* Tells a mistyped file system from one that was idle. */
#ifndef IOP_RUNTIME_DATABASE_KNOWN_FS_H
#define IOP_RUNTIME_DATABASE_KNOWN_FS_H

#include "runtime/database/connection.h"

/* If the database has nothing of `fs`, says which ones it has. `fs` may be NULL. */
void iop_mention_unknown_fs(const struct iop_database *db, const char *fs);

#endif
