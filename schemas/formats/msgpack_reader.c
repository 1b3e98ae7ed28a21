#include "schemas/formats/msgpack_reader.h"

/* What follows a tag from 0xc0 to 0xdf: a number of `width` bytes, which can count bytes or values,
 * and `fixed` more bytes. */
struct tag_layout {
    uint8_t kind, width, bytes_each, values_each, fixed;
    bool is_signed;
};

#define BYTES(size) { IOP_TOKEN_BYTES, size, .bytes_each = 1 }
#define EXTENSION(size) { IOP_TOKEN_OTHER, size, .bytes_each = 1, .fixed = 1 }
#define FIXED(size) { IOP_TOKEN_OTHER, .fixed = (size) }
#define UNSIGNED(size) { IOP_TOKEN_UNSIGNED, .width = (size) }
#define SIGNED(size) { IOP_TOKEN_UNSIGNED, size, .is_signed = true }
#define ARRAY(size) { IOP_TOKEN_ARRAY, size, .values_each = 1 }
#define MAP(size) { IOP_TOKEN_OTHER, size, .values_each = 2 }

/* clang-format off */
static const struct tag_layout layouts[32] = {
    { .kind = IOP_TOKEN_NIL }, FIXED(0), FIXED(0), FIXED(0), /* nil, unused, false, true */
    BYTES(1), BYTES(2), BYTES(4),
    EXTENSION(1), EXTENSION(2), EXTENSION(4),
    FIXED(4), FIXED(8),                                      /* float */
    UNSIGNED(1), UNSIGNED(2), UNSIGNED(4), UNSIGNED(8),
    SIGNED(1), SIGNED(2), SIGNED(4), SIGNED(8),
    FIXED(2), FIXED(3), FIXED(5), FIXED(9), FIXED(17),       /* fixext */
    BYTES(1), BYTES(2), BYTES(4),
    ARRAY(2), ARRAY(4),
    MAP(2), MAP(4),
};
/* clang-format on */

static struct iop_token cut(struct iop_tokens *in) {
    in->is_cut = true;
    in->at = in->end;
    return (struct iop_token){ IOP_TOKEN_NIL, 0 };
}

/* Whoever allocates for what an array claims can rely on each value having at least a byte. */
static struct iop_token announce(struct iop_tokens *in, struct iop_token token, uint64_t bytes,
                                 uint64_t values) {
    if (bytes + values > (uint64_t)(in->end - in->at))
        return cut(in);
    in->at += bytes;
    in->pending += values;
    return token;
}

static struct iop_token read_laid_out(struct iop_tokens *in, struct tag_layout layout) {
    struct iop_token token = { layout.kind, 0 };
    if (layout.width > in->end - in->at)
        return cut(in);
    if (layout.is_signed && *in->at >= 0x80)
        token.kind = IOP_TOKEN_OTHER;
    for (int i = 0; i < layout.width; i++)
        token.value = token.value << 8 | *in->at++;
    return announce(in, token, layout.fixed + token.value * layout.bytes_each,
                    token.value * layout.values_each);
}

struct iop_token iop_any_token(struct iop_tokens *in) {
    in->pending--;
    if (in->at == in->end)
        return cut(in);
    uint64_t tag = *in->at++;
    if (tag < 0x80)
        return (struct iop_token){ IOP_TOKEN_UNSIGNED, tag };
    if (tag < 0x90)
        return announce(in, (struct iop_token){ IOP_TOKEN_OTHER, 0 }, 0, 2 * (tag - 0x80));
    if (tag < 0xa0)
        return announce(in, (struct iop_token){ IOP_TOKEN_ARRAY, tag - 0x90 }, 0, tag - 0x90);
    if (tag < 0xc0)
        return announce(in, (struct iop_token){ IOP_TOKEN_BYTES, tag - 0xa0 }, tag - 0xa0, 0);
    if (tag < 0xe0)
        return read_laid_out(in, layouts[tag - 0xc0]);
    return (struct iop_token){ IOP_TOKEN_OTHER, 0 };
}

void iop_skip_tokens(struct iop_tokens *in, uint64_t pending) {
    while (in->pending > pending && !in->is_cut)
        iop_any_token(in);
}
