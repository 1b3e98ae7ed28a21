/* Writes records as JSON, by walking the tables of their fields. */
#ifndef IOP_SCHEMAS_FORMATS_JSON_H
#define IOP_SCHEMAS_FORMATS_JSON_H

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

/* One object on one line, with its `type` first. */
void iop_json_record(struct iop_buffer *out, const struct iop_record *record, bool detail);

/* The value of one field of the struct at `base`. */
void iop_json_field(struct iop_buffer *out, const struct iop_field *field, const void *base);

void iop_json_string(struct iop_buffer *out, const char *text);

#endif
