/* Writes numbers, times and texts, so that a value is spelled the same in every format. */
#ifndef IOP_SCHEMAS_FORMATS_TEXT_H
#define IOP_SCHEMAS_FORMATS_TEXT_H

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

/* The functions that spell need this much room, and return the end of what they wrote. */
enum { IOP_NUMBER_ROOM = 40 };

char *iop_spell_count(char *at, uint64_t count);

/* A finite number, to twelve significant digits. */
char *iop_spell_real(char *at, double real);

/* Seconds since the epoch, with a fraction only if there is one. */
char *iop_spell_time(char *at, iop_time time);

/* Any value but a text, as JSON spells it. */
static inline char *iop_spell_literal(char *at, struct iop_value value) {
    switch (value.kind) {
    case IOP_BOOL:
        return value.truth ? stpcpy(at, "true") : stpcpy(at, "false");
    case IOP_COUNT:
        return iop_spell_count(at, value.count);
    case IOP_REAL:
        return iop_spell_real(at, value.real);
    case IOP_TIME:
        return iop_spell_time(at, value.time);
    default:
        return stpcpy(at, "null");
    }
}

/* The same into a buffer. */
void iop_write_literal(struct iop_buffer *out, struct iop_value value);
void iop_write_count(struct iop_buffer *out, uint64_t count);
void iop_write_real(struct iop_buffer *out, double real);

/* The length of the well-formed UTF-8 character at `text`, or 0. */
size_t iop_utf8_length(const char *text);

bool iop_is_utf8(const char *text);

/* Users' text may be any bytes. This spells those that are not UTF-8 as \xHH. */
void iop_write_utf8(struct iop_buffer *out, const char *text);

/* The same, and also the control characters, which a terminal would obey. */
void iop_write_printable(struct iop_buffer *out, const char *text);

/* One cell. A text that a spreadsheet would run as a formula gets an apostrophe before it. */
void iop_write_csv(struct iop_buffer *out, struct iop_value value);

#endif
