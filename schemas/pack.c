#include "schemas/pack.h"

#include "schemas/text.h"

static int append(void *buffer, const char *bytes, size_t size) {
    iop_buffer_add(buffer, bytes, size);
    return 0;
}

msgpack_packer iop_packer(struct iop_buffer *out) {
    return (msgpack_packer){ .data = out, .callback = append };
}

void iop_pack_text(msgpack_packer *packer, const char *text) {
    if (!text) {
        msgpack_pack_nil(packer);
        return;
    }
    size_t length = strlen(text);
    if (iop_is_utf8(text))
        msgpack_pack_str(packer, length);
    else
        msgpack_pack_bin(packer, length);
    append(packer->data, text, length);
}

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

/* What follows an object's first byte: a length of `width` bytes that counts either bytes or
 * groups of elements, and then `fixed` more bytes. */
struct layout {
    uint8_t width, group, fixed;
};

/* Steps over one object, but not its elements, and adds those to *pending. */
static bool step_over(const uint8_t **at, const uint8_t *end, uint64_t *pending) {
    static const struct layout layouts[32] = {
        [0x04] = { 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 },                            /* bin */
        [0x07] = { 1, 0, 1 }, { 2, 0, 1 }, { 4, 0, 1 },                            /* ext */
        [0x0a] = { 0, 0, 4 }, { 0, 0, 8 },                                         /* float */
        [0x0c] = { 0, 0, 1 }, { 0, 0, 2 }, { 0, 0, 4 }, { 0, 0, 8 },               /* uint */
        [0x10] = { 0, 0, 1 }, { 0, 0, 2 }, { 0, 0, 4 }, { 0, 0, 8 },               /* int */
        [0x14] = { 0, 0, 2 }, { 0, 0, 3 }, { 0, 0, 5 }, { 0, 0, 9 }, { 0, 0, 17 }, /* fixext */
        [0x19] = { 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 },                            /* str */
        [0x1c] = { 2, 1, 0 }, { 4, 1, 0 },                                         /* array */
        [0x1e] = { 2, 2, 0 }, { 4, 2, 0 },                                         /* map */
    };
    uint8_t tag = *(*at)++;
    if (tag < 0x80 || tag >= 0xe0)
        return true;
    struct layout layout = { .group = tag < 0x90 ? 2 : tag < 0xa0 };
    uint64_t length = tag & (tag < 0xa0 ? 0x0fU : 0x1fU);
    if (tag >= 0xc0) {
        layout = layouts[length];
        length = 0;
    }
    if (layout.width > end - *at)
        return false;
    for (int i = 0; i < layout.width; i++)
        length = length << 8 | *(*at)++;
    uint64_t bytes = layout.fixed + (layout.group ? 0 : length);
    if (bytes > (uint64_t)(end - *at))
        return false;
    *at += bytes;
    *pending += length * layout.group;
    return true;
}

/* msgpack-c allocates for all the elements that an array claims, before it has seen any. */
static bool has_what_it_claims(const char *data, size_t size) {
    const uint8_t *at = (const uint8_t *)data, *end = at + size;
    for (uint64_t pending = 1; pending > 0; pending--)
        if (pending > (uint64_t)(end - at) || !step_over(&at, end, &pending))
            return false;
    return true;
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
