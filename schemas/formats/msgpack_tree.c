#include "schemas/formats/msgpack_tree.h"

#include "schemas/formats/msgpack_reader.h"

msgpack_zone *iop_zone_create(void) {
    msgpack_zone *zone = msgpack_zone_new((size_t)64 * 1024);
    if (!zone)
        iop_out_of_memory();
    return zone;
}

void *iop_zone_alloc(msgpack_zone *zone, size_t size) {
    void *memory = msgpack_zone_malloc(zone, size + 1);
    if (!memory)
        iop_out_of_memory();
    return memset(memory, 0, size + 1);
}

char *iop_zone_text(msgpack_zone *zone, const char *text, size_t length) {
    return memcpy(iop_zone_alloc(zone, length), text, length);
}

bool iop_unpack_bytes(const msgpack_object *object, const char **bytes, size_t *size) {
    bool is_text = object->type == MSGPACK_OBJECT_STR;
    if (!is_text && object->type != MSGPACK_OBJECT_BIN)
        return false;
    *size = is_text ? object->via.str.size : object->via.bin.size;
    *bytes = *size == 0 ? "" : is_text ? object->via.str.ptr : object->via.bin.ptr;
    return true;
}

bool iop_unpack_text(const msgpack_object *object, msgpack_zone *zone, const char **text) {
    const char *bytes = NULL;
    size_t size = 0;
    *text = NULL;
    if (!iop_unpack_bytes(object, &bytes, &size))
        return object->type == MSGPACK_OBJECT_NIL;
    *text = iop_zone_text(zone, bytes, size);
    return strlen(*text) == size;
}

/* msgpack-c allocates for all the elements that an array claims, before it has seen any. */
static bool has_what_it_claims(const char *data, size_t size) {
    struct iop_tokens tokens = iop_tokens_in(data, size, 1);
    iop_skip_tokens(&tokens, 0);
    return !tokens.is_cut;
}

const char *iop_unpack_message(const char *data, size_t size, msgpack_zone *zone, size_t least,
                               msgpack_object_array *elements) {
    msgpack_object root;
    if (size == 0)
        return "empty";
    if (!has_what_it_claims(data, size))
        return "not MessagePack, or shorter than it claims to be";
    msgpack_unpack_return outcome = msgpack_unpack(data, size, NULL, zone, &root);
    if (outcome == MSGPACK_UNPACK_NOMEM_ERROR) /* its stack has a fixed depth */
        return "nested too deeply";
    if (outcome != MSGPACK_UNPACK_SUCCESS)
        return "not MessagePack";
    if (root.type != MSGPACK_OBJECT_ARRAY || root.via.array.size == 0 ||
        root.via.array.ptr[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return "not an array that begins with a version";
    if (root.via.array.ptr[0].via.u64 != IOP_WIRE_VERSION)
        return "unknown format version; a newer iopulse may read it";
    if (root.via.array.size < least)
        return "too few elements";
    *elements = root.via.array;
    return NULL;
}
