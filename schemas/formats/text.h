/* Writes numbers, times and texts, so that a value is spelled the same in every format. */
#ifndef IOP_SCHEMAS_FORMATS_TEXT_H
#define IOP_SCHEMAS_FORMATS_TEXT_H

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

void iop_write_count(struct iop_buffer *out, uint64_t count);

/* A finite number, to twelve significant digits. */
void iop_write_real(struct iop_buffer *out, double real);

/* The length of the well-formed UTF-8 character at `text`, or 0. */
size_t iop_utf8_length(const char *text);

bool iop_is_utf8(const char *text);

/* Users' text may be any bytes. This spells those that are not UTF-8 as \xHH. */
void iop_write_utf8(struct iop_buffer *out, const char *text);

/* The same, and also the control characters, which a terminal would obey. */
void iop_write_printable(struct iop_buffer *out, const char *text);

/* Any value but a text, as JSON spells it. */
void iop_write_literal(struct iop_buffer *out, struct iop_value value);

/* One cell. A text that a spreadsheet would run as a formula gets an apostrophe before it. */
void iop_write_csv(struct iop_buffer *out, struct iop_value value);

#endif
