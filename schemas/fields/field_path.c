#include "schemas/fields/field_path.h"

#include <math.h>
#include <strings.h>

static struct iop_field_path find(const struct iop_field *field, size_t base, const char *name) {
    struct iop_field_path found = { 0 };
    for (; !field->last && !found.field; field++) {
        size_t length = field->name ? strlen(field->name) : 0;
        if (length > 0 && strncasecmp(name, field->name, length) != 0)
            continue;
        if (field->type == IOP_FIELD_OBJECT &&
            (length == 0 || name[length] == '.' || name[length] == '_'))
            found = find(field->inner, base + field->offset, name + length + (length > 0));
        else if (!name[length] && iop_field_is_scalar(field) && iop_field_kind(field) != IOP_TEXT)
            found = (struct iop_field_path){ field, base };
    }
    return found;
}

struct iop_field_path iop_field_path_named(enum iop_record_type type, const char *name) {
    return find(iop_record_info_of(type)->fields, 0, name);
}

double iop_field_path_value(struct iop_field_path path, const void *body) {
    struct iop_value value = iop_field_get(path.field, (const char *)body + path.base);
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
