#include "schemas/formats/result_message.h"

static void pack_field(struct iop_buffer *out, const struct iop_field *field, const char *base,
                       unsigned omit);

/* Most of a timeline is zero, which an integer says in one byte. What is not finite is nil. */
static char *pack_real(char *next, double real) {
    const uint64_t infinity = UINT64_C(0x7ff) << 53; /* without the sign, as below */
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    if (bits << 1 == 0 || bits << 1 >= infinity) {
        *next = (char)(bits << 1 ? 0xc0 : 0);
        return next + 1;
    }
    *next = (char)0xcb;
    bits = htobe64(bits);
    memcpy(next + 1, &bits, sizeof bits);
    return next + 1 + sizeof bits;
}

/* Idle and unobserved times are long runs of one byte, which are taken a stride at a time. */
static void pack_reals(struct iop_buffer *out, const double *reals, size_t count) {
    enum { STRIDE = 16 };
    char *next = iop_buffer_room(out, count * (1 + sizeof *reals));
    for (const double *end = reals + count; reals < end;) {
        const double *stop = end - reals > STRIDE ? reals + STRIDE : end;
        char *first = next;
        next = pack_real(next, *reals++);
        size_t rest = (size_t)(stop - reals);
        if (rest == STRIDE - 1 && next == first + 1 &&
            memcmp(reals - 1, reals, rest * sizeof *reals) == 0) {
            next = (char *)memset(next, *first, rest) + rest;
            reals = stop;
        }
        while (reals < stop)
            next = pack_real(next, *reals++);
    }
    out->size = (size_t)(next - out->data);
}

static inline void pack_value(struct iop_buffer *out, struct iop_value value) {
    switch (value.kind) {
    case IOP_NULL:
        iop_put_nil(out);
        break;
    case IOP_TEXT:
        iop_put_text(out, value.text);
        break;
    case IOP_BOOL:
        iop_put_bool(out, value.truth);
        break;
    case IOP_COUNT:
        iop_put_unsigned(out, value.count);
        break;
    case IOP_REAL:
        iop_buffer_use(out, pack_real(iop_buffer_room(out, 1 + sizeof value.real), value.real));
        break;
    case IOP_TIME:
        iop_put_real(out, (double)value.time / 1e6);
        break;
    }
}

/* Our own names are ASCII, and need no check. */
static void pack_name(struct iop_buffer *out, const char *name) {
    size_t length = strlen(name);
    if (length >= 32) {
        iop_put_text(out, name);
        return;
    }
    char *room = iop_buffer_room(out, 1 + length);
    *room = (char)(0xa0 + length);
    iop_buffer_use(out, mempcpy(room + 1, name, length));
}

/* Returns their number. Without `out`, only counts them. */
static size_t pack_members(struct iop_buffer *out, const struct iop_field *field, const char *base,
                           unsigned omit) {
    size_t count = 0;
    for (; !field->last; field++) {
        if (iop_field_is_omitted(field, base, omit))
            continue;
        if (!field->name) {
            count += pack_members(out, field->inner, base + field->offset, omit);
            continue;
        }
        count++;
        if (!out)
            continue;
        pack_name(out, field->name);
        if (iop_field_is_scalar(field))
            pack_value(out, iop_field_get(field, base));
        else
            pack_field(out, field, base, field->flags & IOP_SPARSE);
    }
    return count;
}

static void pack_list(struct iop_buffer *out, const struct iop_field *field,
                      const struct iop_list *list) {
    const char *item = list->items, *end = item + list->count * field->item_size;
    iop_put_array(out, list->count);
    if (field->inner->type == IOP_FIELD_REAL && field->item_size == sizeof(double))
        pack_reals(out, list->items, list->count);
    else
        for (; item < end; item += field->item_size)
            pack_field(out, field->inner, item, 0);
}

static void pack_field(struct iop_buffer *out, const struct iop_field *field, const char *base,
                       unsigned omit) {
    const void *place = base + field->offset;
    const struct iop_list *list = place;
    if (field->type == IOP_FIELD_OBJECT) {
        iop_put_map(out, pack_members(NULL, field->inner, place, omit));
        pack_members(out, field->inner, place, omit);
    } else if (field->type == IOP_FIELD_LIST && list->items) {
        pack_list(out, field, list);
    } else {
        pack_value(out, iop_field_get(field, base));
    }
}

void iop_field_pack(struct iop_buffer *out, const struct iop_field *field, const void *base) {
    pack_field(out, field, base, 0);
}

void iop_result_encode(struct iop_buffer *out, const struct iop_record *record, bool detail) {
    const struct iop_record_info *info = iop_record_info_of(record->type);
    iop_put_array(out, 4);
    iop_put_unsigned(out, IOP_WIRE_VERSION);
    iop_put_text(out, info->name);
    iop_put_text(out, record->stream);
    pack_field(out, &(struct iop_field){ .type = IOP_FIELD_OBJECT, .inner = info->fields },
               record->body, detail ? 0 : IOP_DETAIL);
}

/* Looks from *next on, and then from the start, because members mostly come in our own order. */
static const msgpack_object *find_member(const msgpack_object_map *map, const char *name,
                                         uint32_t *next) {
    size_t length = strlen(name);
    for (uint32_t tried = 0, i = *next; tried < map->size; tried++, i++) {
        i = i < map->size ? i : 0;
        const msgpack_object *key = &map->ptr[i].key;
        if (key->type == MSGPACK_OBJECT_STR && key->via.str.size == length &&
            memcmp(key->via.str.ptr, name, length) == 0) {
            *next = i + 1;
            return &map->ptr[i].val;
        }
    }
    return NULL;
}

static bool unpack_members(const struct iop_field *field, char *base, const msgpack_object_map *map,
                           uint32_t *next, msgpack_zone *zone) {
    for (; !field->last; field++) {
        if (!field->name) {
            if (!unpack_members(field->inner, base + field->offset, map, next, zone))
                return false;
            continue;
        }
        const msgpack_object *member = find_member(map, field->name, next);
        if (!member)
            iop_field_clear(field, base);
        else if (!iop_field_unpack(field, base, member, zone))
            return false;
    }
    return true;
}

static bool unpack_list(const struct iop_field *field, struct iop_list *list,
                        const msgpack_object_array *array, msgpack_zone *zone) {
    char *items = iop_zone_alloc(zone, array->size * field->item_size);
    *list = (struct iop_list){ items, array->size };
    for (size_t i = 0; i < array->size; i++)
        if (!iop_field_unpack(field->inner, items + i * field->item_size, &array->ptr[i], zone))
            return false;
    return true;
}

static bool unpack_value(const msgpack_object *object, msgpack_zone *zone,
                         struct iop_value *value) {
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        *value = (struct iop_value){ .kind = IOP_BOOL, .truth = object->via.boolean };
        return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *value = (struct iop_value){ .kind = IOP_COUNT, .count = object->via.u64 };
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *value = (struct iop_value){ .kind = IOP_REAL, .real = (double)object->via.i64 };
        return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *value = (struct iop_value){ .kind = IOP_REAL, .real = object->via.f64 };
        return true;
    default:
        value->kind = IOP_TEXT;
        return iop_unpack_text(object, zone, &value->text);
    }
}

bool iop_field_unpack(const struct iop_field *field, void *base, const msgpack_object *object,
                      msgpack_zone *zone) {
    void *place = (char *)base + field->offset;
    struct iop_value value;
    if (object->type == MSGPACK_OBJECT_NIL) {
        iop_field_clear(field, base);
        return true;
    }
    if (field->type == IOP_FIELD_OBJECT)
        return object->type == MSGPACK_OBJECT_MAP &&
               unpack_members(field->inner, place, &object->via.map, &(uint32_t){ 0 }, zone);
    if (field->type == IOP_FIELD_LIST)
        return object->type == MSGPACK_OBJECT_ARRAY &&
               unpack_list(field, place, &object->via.array, zone);
    return unpack_value(object, zone, &value) && iop_field_set(field, base, value);
}

const char *iop_result_decode(const char *data, size_t size, msgpack_zone *zone,
                              struct iop_record *record) {
    msgpack_object_array all;
    const char *problem = iop_unpack_message(data, size, zone, 4, &all);
    const char *name = NULL;
    size_t length = 0;
    if (problem)
        return problem;
    const msgpack_object *element = all.ptr;
    if (!iop_unpack_bytes(&element[1], &name, &length) ||
        !iop_unpack_text(&element[2], zone, &record->stream))
        return "type or stream is not a text";
    record->type = iop_type_named(name, length, IOP_RESULT_TYPES);
    if (record->type == IOP_RECORD_TYPES)
        return NULL;
    const struct iop_record_info *info = iop_record_info_of(record->type);
    struct iop_field root = { .type = IOP_FIELD_OBJECT, .inner = info->fields };
    void *body = iop_zone_alloc(zone, info->size);
    record->body = body;
    if (!iop_field_unpack(&root, body, &element[3], zone))
        return "a field has the wrong type";
    return iop_is_identified(record) ? NULL : "a field that identifies it is missing";
}
