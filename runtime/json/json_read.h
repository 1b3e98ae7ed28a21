/* Reads JSON back into records. It is apart from schemas/formats/json.h, because the agent links no
 * JSON reader. */
#ifndef IOP_RUNTIME_JSON_JSON_READ_H
#define IOP_RUNTIME_JSON_JSON_READ_H

#include "schemas/formats/result_message.h"

/* The reverse of iop_json_field, with memory from `zone`. */
bool iop_json_read_field(const struct iop_field *field, void *base, const char *json,
                         msgpack_zone *zone);

/* The same for a text that need not end with a NUL. */
bool iop_json_read_bytes(const struct iop_field *field, void *base, const char *json, size_t size,
                         msgpack_zone *zone);

struct json_t;

/* The reverse of iop_json_record, for an object that jansson has parsed. */
bool iop_json_read_record(enum iop_record_type type, struct json_t *object, msgpack_zone *zone,
                          struct iop_record *record);

#endif
