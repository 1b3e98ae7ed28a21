#include "schemas/fields/field_path.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static struct iop_field_path among(struct iop_field_path at, const char *name, bool is_exact);

static struct iop_field_path step_into(struct iop_field_path at) {
    size_t offset = at.field->offset;
    return (struct iop_field_path){ at.field->inner, at.base ? at.base + offset : NULL,
                                    at.offset + offset };
}

/* `rest` is what follows the name of the field at hand. */
static struct iop_field_path within(struct iop_field_path at, const char *rest, bool is_exact) {
    const struct iop_field *field = at.field;
    const struct iop_field_path none = { 0 }, inner = step_into(at);
    if (!*rest)
        return is_exact || (iop_field_is_scalar(field) && iop_field_kind(field) != IOP_TEXT) ? at
                                                                                             : none;
    if (field->type == IOP_FIELD_OBJECT && (*rest == '.' || (*rest == '_' && !is_exact)))
        return among(inner, rest + 1, is_exact);
    if (!is_exact || field->type != IOP_FIELD_LIST || *rest != '.' || rest[1] < '0' ||
        rest[1] > '9')
        return none;
    char *end = NULL;
    uint64_t index = strtoull(rest + 1, &end, 10);
    const struct iop_list *list = (const void *)inner.base;
    bool is_there = list && list->items && index < list->count;
    const char *item = is_there ? (const char *)list->items + index * field->item_size : NULL;
    return index > INT64_MAX
               ? none
               : within((struct iop_field_path){ field->inner, item, 0 }, end, is_exact);
}

/* Tries each field of the table that begins at the one at hand. */
static struct iop_field_path among(struct iop_field_path at, const char *name, bool is_exact) {
    struct iop_field_path found = { 0 };
    for (; !at.field->last && !found.field; at.field++) {
        const struct iop_field *field = at.field;
        size_t length = field->name ? strlen(field->name) : 0;
        if (!field->name)
            found = among(step_into(at), name, is_exact);
        else if ((is_exact ? strncmp : strncasecmp)(name, field->name, length) == 0)
            found = within(at, name + length, is_exact);
    }
    return found;
}

struct iop_field_path iop_field_path_in(const struct iop_record *record, const char *name) {
    return among(
        (struct iop_field_path){ iop_record_info_of(record->type)->fields, record->body, 0 }, name,
        true);
}

struct iop_field_path iop_field_path_named(enum iop_record_type type, const char *name) {
    return among((struct iop_field_path){ .field = iop_record_info_of(type)->fields }, name, false);
}

double iop_field_path_value(struct iop_field_path path, const void *body) {
    struct iop_value value = iop_field_get(path.field, (const char *)body + path.offset);
    switch (value.kind) {
    case IOP_BOOL:
        return value.truth;
    case IOP_COUNT:
        return (double)value.count;
    case IOP_REAL:
        return value.real;
    case IOP_TIME:
        return (double)value.time / 1e6;
    default:
        return NAN;
    }
}
