/* Encodes and decodes results as MessagePack: [version, type, stream, {the same fields as in
 * JSON}]. */
#ifndef IOP_SCHEMAS_FORMATS_RESULT_MESSAGE_H
#define IOP_SCHEMAS_FORMATS_RESULT_MESSAGE_H

#include "schemas/fields/field.h"
#include "schemas/formats/msgpack_tree.h"

void iop_result_encode(struct iop_buffer *out, const struct iop_record *record, bool detail);

/* Returns NULL and fills *record with memory from `zone`, or returns why not. A type that this
 * version does not know gives IOP_RECORD_TYPES. */
const char *iop_result_decode(const char *data, size_t size, msgpack_zone *zone,
                              struct iop_record *record);

/* Appends one field of the struct at `base`. */
void iop_field_pack(struct iop_buffer *out, const struct iop_field *field, const void *base);

/* Sets one field of the struct at `base`. Unknown members are ignored. */
bool iop_field_unpack(const struct iop_field *field, void *base, const msgpack_object *object,
                      msgpack_zone *zone);

#endif
