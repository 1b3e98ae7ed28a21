#include "runtime/database/record_list.h"

#include "schemas/formats/json.h"

void iop_record_list_add(struct iop_record_list *kept, const struct iop_record *record) {
    struct iop_buffer message = { 0 };
    struct iop_record copy;
    kept->zone = kept->zone ? kept->zone : iop_zone_create();
    iop_result_encode(&message, record, true);
    if (!iop_result_decode(message.data, message.size, kept->zone, &copy))
        *IOP_PUSH(*kept) = copy;
    iop_buffer_free(&message);
}

static void keep(void *kept, const struct iop_record *record) {
    iop_record_list_add(kept, record);
}

int iop_record_list_read(struct iop_record_list *kept, const struct iop_database *db,
                         enum iop_record_type type, const struct iop_query *query,
                         struct iop_error *err) {
    return iop_database_query(db, type, query, &(struct iop_output){ keep, kept }, &(uint64_t){ 0 },
                              err);
}

void iop_record_list_json(struct iop_buffer *out, const struct iop_record_list *kept) {
    IOP_EACH (record, *kept)
        iop_json_record(out, record, record->type != IOP_PROFILE);
}

void iop_record_list_free(struct iop_record_list *kept) {
    if (kept->zone)
        msgpack_zone_free(kept->zone);
    free(kept->item);
    *kept = (struct iop_record_list){ 0 };
}
