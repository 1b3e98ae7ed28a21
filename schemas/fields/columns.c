#include "schemas/fields/columns.h"

#include "schemas/formats/json.h"
#include "schemas/formats/text.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>

static void add_columns(struct iop_columns *columns, const struct iop_field *field,
                        const char *prefix, size_t base, bool detail) {
    for (; !field->last; field++) {
        if (field->flags & IOP_DETAIL && !detail)
            continue;
        struct iop_column column = { .field = field, .base = base };
        snprintf(column.name, sizeof column.name, "%s%s%s", prefix,
                 *prefix && field->name ? "_" : "", field->name ? field->name : "");
        for (char *letter = column.name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (field->type == IOP_FIELD_OBJECT && !(field->flags & IOP_ONE_CELL)) {
            add_columns(columns, field->inner, column.name, base + field->offset, detail);
        } else {
            assert(columns->count < IOP_MAX_COLUMNS);
            columns->column[columns->count++] = column;
        }
    }
}

void iop_columns_of(enum iop_record_type type, bool detail, struct iop_columns *columns) {
    columns->count = 0;
    add_columns(columns, iop_record_info_of(type)->fields, "", 0, detail);
}

const struct iop_column *iop_column_named(const struct iop_columns *columns, const char *name) {
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->column[i].name, name) == 0)
            return &columns->column[i];
    return NULL;
}

struct iop_value iop_column_append(const struct iop_column *column, const void *body,
                                   struct iop_buffer *texts) {
    const void *base = (const char *)body + column->base;
    size_t start = texts->size;
    if (iop_field_is_scalar(column->field)) {
        struct iop_value value = iop_field_get(column->field, base);
        if (value.kind != IOP_TEXT)
            return value;
        iop_write_utf8(texts, value.text);
    } else {
        iop_json_field(texts, column->field, base);
        if (strcmp(iop_buffer_text(texts) + start, "null") == 0) {
            texts->size = start;
            return (struct iop_value){ .kind = IOP_NULL };
        }
    }
    return iop_text_value(iop_buffer_text(texts) + start);
}

struct iop_value iop_column_get(const struct iop_column *column, const void *body,
                                struct iop_buffer *scratch) {
    scratch->size = 0;
    return iop_column_append(column, body, scratch);
}
