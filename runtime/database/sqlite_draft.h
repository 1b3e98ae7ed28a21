/* A draft is a new SQLite database in a file that has no name yet. Nobody else can see it, so it
 * needs neither locks nor a log, and each page is written once. It gets its name when it is whole.
 * If the program fails or is killed before that, the kernel removes it. */
#ifndef IOP_RUNTIME_DATABASE_SQLITE_DRAFT_H
#define IOP_RUNTIME_DATABASE_SQLITE_DRAFT_H

#include <sqlite3.h>
#include <stdbool.h>

/* NULL if the name is taken, or if its file system has no files without names. */
sqlite3 *iop_sqlite_draft_open(const char *path);

/* Gives the draft its name, unless that has been taken meanwhile. Then only close it. */
bool iop_sqlite_draft_link(sqlite3 *draft);

#endif
