/* Stored records that stay in memory while a page is made. */
#ifndef IOP_TOOLS_VIEWS_KEPT_H
#define IOP_TOOLS_VIEWS_KEPT_H

#include "schemas/result_message.h"
#include "sinks/database/query.h"

/* Starts out zeroed. */
struct iop_kept {
    struct iop_record *item;
    size_t count, capacity;
    msgpack_zone *zone;
};

/* Adds a copy. */
void iop_kept_add(struct iop_kept *kept, const struct iop_record *record);

/* Adds the records that the query chooses. */
int iop_kept_read(struct iop_kept *kept, const struct iop_database *db, enum iop_record_type type,
                  const struct iop_query *query, struct iop_error *err);

/* One to a line. */
void iop_kept_json(struct iop_buffer *out, const struct iop_kept *kept);

void iop_kept_free(struct iop_kept *kept);

#endif
