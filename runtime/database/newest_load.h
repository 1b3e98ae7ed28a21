/* The newest load in a database, which says what "now" and "last night" are. */
#ifndef IOP_RUNTIME_DATABASE_NEWEST_LOAD_H
#define IOP_RUNTIME_DATABASE_NEWEST_LOAD_H

#include "runtime/database/connection.h"

/* A file system that is this far behind the others, or behind the clock, is silent. */
#define IOP_SILENT_AFTER (10 * IOP_MINUTE)

struct iop_newest_load {
    iop_time end;      /* IOP_NO_TIME if there is no load */
    iop_time interval; /* a minute if there is none */
    bool is_live;      /* it is not from a replay */
    iop_time present;  /* from which "03:12" and "2h" count back: in a replay, its own end */
};

int iop_find_newest_load(struct iop_newest_load *newest, const struct iop_database *db,
                         iop_time now, struct iop_error *err);

#endif
