/* Keeps copies of stored records in memory while a page is made, since a query gives each only for
 * the time of a call. */
#ifndef IOP_RUNTIME_DATABASE_RECORD_LIST_H
#define IOP_RUNTIME_DATABASE_RECORD_LIST_H

#include "runtime/database/query.h"
#include "schemas/formats/result_message.h"

/* Starts out zeroed. */
struct iop_record_list {
    struct iop_record *item;
    size_t count, capacity;
    msgpack_zone *zone;
};

/* Adds a copy. */
void iop_record_list_add(struct iop_record_list *kept, const struct iop_record *record);

/* Adds the records that the query chooses. */
int iop_record_list_read(struct iop_record_list *kept, const struct iop_database *db,
                         enum iop_record_type type, const struct iop_query *query,
                         struct iop_error *err);

/* One to a line. */
void iop_record_list_json(struct iop_buffer *out, const struct iop_record_list *kept);

void iop_record_list_free(struct iop_record_list *kept);

#endif
