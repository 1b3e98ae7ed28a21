#include "schemas/formats/json.h"

#include "schemas/formats/text.h"

static bool is_plain(char byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void iop_json_string(struct iop_buffer *out, const char *text) {
    size_t plain = 0;
    while (is_plain(text[plain]))
        plain++;
    iop_buffer_putc(out, '"');
    iop_buffer_add(out, text, plain);
    text += plain;
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        size_t length = iop_utf8_length(text);
        if (length == 0)
            iop_buffer_printf(out, "\\\\x%02x", byte);
        else if (byte == '"' || byte == '\\')
            iop_buffer_printf(out, "\\%c", byte);
        else if (byte < 0x20 || byte == 0x7f)
            iop_buffer_printf(out, "\\u%04x", byte);
        else if (byte == 0xc2 && (unsigned char)text[1] < 0xa0)
            iop_buffer_printf(out, "\\u%04x", (unsigned char)text[1]);
        else
            iop_buffer_add(out, text, length);
        text += length ? length : 1;
    }
    iop_buffer_putc(out, '"');
}

/* Returns where the value goes, with room for a number. */
static char *write_key(struct iop_buffer *out, const char *name) {
    size_t length = strlen(name);
    char *at = iop_buffer_room(out, length + 4 + IOP_NUMBER_ROOM);
    *at = ',';
    at += at[-1] != '{';
    *at++ = '"';
    at = mempcpy(at, name, length);
    *at++ = '"';
    *at++ = ':';
    return at;
}

/* Most members are numbers, and those take the shortest way. */
static void write_member(struct iop_buffer *out, const struct iop_field *field, const char *base) {
    char *at = write_key(out, field->name);
    struct iop_value value = iop_field_get(field, base);
    if (value.kind != IOP_TEXT && iop_field_is_scalar(field)) {
        iop_buffer_use(out, iop_spell_literal(at, value));
    } else {
        iop_buffer_use(out, at);
        iop_json_field(out, field, base);
    }
}

static void write_members(struct iop_buffer *out, const struct iop_field *field, const char *base,
                          unsigned omit) {
    for (; !field->last; field++) {
        if (iop_field_is_omitted(field, base, omit))
            continue;
        if (field->name)
            write_member(out, field, base);
        else
            write_members(out, field->inner, base + field->offset, omit);
    }
}

/* A timeline has thousands, each followed here by a comma. */
static void write_reals(struct iop_buffer *out, const double *real, size_t count) {
    char *at = iop_buffer_room(out, count * IOP_NUMBER_ROOM);
    for (const double *end = real + count; real < end; real++) {
        if (*real == 0)
            *at++ = '0';
        else
            at = isfinite(*real) ? iop_spell_real(at, *real) : stpcpy(at, "null");
        *at++ = ',';
    }
    iop_buffer_use(out, at - (count > 0));
}

static void write_items(struct iop_buffer *out, const struct iop_field *field,
                        const struct iop_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            iop_buffer_putc(out, ',');
        iop_json_field(out, field->inner, (const char *)list->items + i * field->item_size);
    }
}

static void write_list(struct iop_buffer *out, const struct iop_field *field,
                       const struct iop_list *list) {
    if (!list->items) {
        iop_buffer_puts(out, "null");
        return;
    }
    iop_buffer_putc(out, '[');
    if (field->inner->type == IOP_FIELD_REAL && field->item_size == sizeof(double))
        write_reals(out, list->items, list->count);
    else
        write_items(out, field, list);
    iop_buffer_putc(out, ']');
}

void iop_json_field(struct iop_buffer *out, const struct iop_field *field, const void *base) {
    const void *place = (const char *)base + field->offset;
    if (field->type == IOP_FIELD_LIST) {
        write_list(out, field, place);
    } else if (field->type == IOP_FIELD_OBJECT) {
        iop_buffer_putc(out, '{');
        write_members(out, field->inner, place, field->flags & IOP_SPARSE);
        iop_buffer_putc(out, '}');
    } else {
        struct iop_value value = iop_field_get(field, base);
        if (value.kind == IOP_TEXT)
            iop_json_string(out, value.text);
        else
            iop_write_literal(out, value);
    }
}

void iop_json_record(struct iop_buffer *out, const struct iop_record *record, bool detail) {
    const struct iop_record_info *info = iop_record_info_of(record->type);
    iop_buffer_puts(out, "{\"type\":");
    iop_json_string(out, info->name);
    write_members(out, info->fields, record->body, detail ? 0 : IOP_DETAIL);
    iop_buffer_puts(out, "}\n");
}
