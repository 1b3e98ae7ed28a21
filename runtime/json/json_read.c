#include "runtime/json/json_read.h"

#include <jansson.h>

static msgpack_object text_object(const char *text, size_t length) {
    return (msgpack_object){ .type = MSGPACK_OBJECT_STR, .via.str = { (uint32_t)length, text } };
}

/* The two forms have the same structure, so one decoder serves both. */
static msgpack_object convert(json_t *json, msgpack_zone *zone) {
    msgpack_object object = { .type = MSGPACK_OBJECT_NIL };
    if (json_is_object(json)) {
        object.type = MSGPACK_OBJECT_MAP;
        object.via.map = (msgpack_object_map){
            0, iop_zone_alloc(zone, json_object_size(json) * sizeof(msgpack_object_kv))
        };
        for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
            const char *key = json_object_iter_key(at);
            object.via.map.ptr[object.via.map.size++] =
                (msgpack_object_kv){ text_object(key, strlen(key)),
                                     convert(json_object_iter_value(at), zone) };
        }
    } else if (json_is_array(json)) {
        size_t size = json_array_size(json);
        object.type = MSGPACK_OBJECT_ARRAY;
        object.via.array =
            (msgpack_object_array){ (uint32_t)size, iop_zone_alloc(zone, size * sizeof object) };
        for (size_t i = 0; i < size; i++)
            object.via.array.ptr[i] = convert(json_array_get(json, i), zone);
    } else if (json_is_string(json)) {
        object = text_object(json_string_value(json), json_string_length(json));
    } else if (json_is_integer(json) && json_integer_value(json) >= 0) {
        object.type = MSGPACK_OBJECT_POSITIVE_INTEGER;
        object.via.u64 = (uint64_t)json_integer_value(json);
    } else if (json_is_number(json)) {
        object.type = MSGPACK_OBJECT_FLOAT64;
        object.via.f64 = json_number_value(json);
    } else if (json_is_boolean(json)) {
        object.type = MSGPACK_OBJECT_BOOLEAN;
        object.via.boolean = json_is_true(json);
    }
    return object;
}

bool iop_json_read_field(const struct iop_field *field, void *base, const char *json,
                         msgpack_zone *zone) {
    return iop_json_read_bytes(field, base, json, strlen(json), zone);
}

bool iop_json_read_bytes(const struct iop_field *field, void *base, const char *json, size_t size,
                         msgpack_zone *zone) {
    json_t *root = json_loadb(json, size, JSON_DECODE_ANY, NULL);
    if (!root)
        return false;
    msgpack_object object = convert(root, zone);
    bool good = iop_field_unpack(field, base, &object, zone);
    json_decref(root);
    return good;
}

bool iop_json_read_record(enum iop_record_type type, json_t *object, msgpack_zone *zone,
                          struct iop_record *record) {
    const struct iop_record_info *info = iop_record_info_of(type);
    const struct iop_field whole = { .type = IOP_FIELD_OBJECT, .inner = info->fields };
    msgpack_object members = convert(object, zone);
    void *body = iop_zone_alloc(zone, info->size);
    iop_record_clear(type, body);
    *record = (struct iop_record){ .type = type, .body = body };
    return iop_field_unpack(&whole, body, &members, zone) && iop_is_identified(record);
}
