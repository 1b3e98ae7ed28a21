/* MessagePack is written and read as msgpack-c does it, and checksums are zlib's. */
#include "tests/unit/unit.h"

#include "runtime/system/checksum.h"
#include "schemas/formats/msgpack_reader.h"
#include "schemas/formats/result_message.h"

#include <math.h>

static int append(void *buffer, const char *bytes, size_t size) {
    iop_buffer_add(buffer, bytes, size);
    return 0;
}

static void assert_same(struct iop_buffer *ours, struct iop_buffer *theirs) {
    assert_int_equal(ours->size, theirs->size);
    assert_memory_equal(ours->data, theirs->data, ours->size);
    iop_buffer_free(ours);
    iop_buffer_free(theirs);
}

TEST(numbers_are_written_in_their_shortest_form) {
    struct iop_buffer ours = { 0 }, theirs = { 0 };
    msgpack_packer packer = { &theirs, append };
    for (unsigned i = 0; i < 3 * 64; i++) {
        uint64_t number = IOP_BIT(i / 3) + i % 3 - 1;
        iop_put_unsigned(&ours, number);
        iop_put_signed(&ours, (int64_t)-number);
        iop_put_real(&ours, 1 / (double)(i + 1));
        iop_put_array(&ours, (uint32_t)number);
        iop_put_map(&ours, (uint32_t)number);
        msgpack_pack_uint64(&packer, number);
        msgpack_pack_int64(&packer, (int64_t)-number);
        msgpack_pack_double(&packer, 1 / (double)(i + 1));
        msgpack_pack_array(&packer, (uint32_t)number);
        msgpack_pack_map(&packer, (uint32_t)number);
    }
    assert_same(&ours, &theirs);
}

TEST(texts_are_str_or_bin) {
    static const size_t lengths[] = { 2, 30, 31, 32, 255, 256, 65535, 65536 };
    static const char *const endings[] = { "ab", "\xc3\xa9", "a\xff" };
    struct iop_buffer ours = { 0 }, theirs = { 0 };
    msgpack_packer packer = { &theirs, append };
    for (size_t i = 0; i < 3 * IOP_COUNT_OF(lengths); i++) {
        size_t length = lengths[i / 3];
        char *text = iop_format("%*s", (int)length, endings[i % 3]);
        iop_put_text(&ours, text);
        (i % 3 == 2 ? msgpack_pack_bin : msgpack_pack_str)(&packer, length);
        append(&theirs, text, length);
        free(text);
    }
    assert_same(&ours, &theirs);
}

/* Other writers may give a count a signed or a longer form. */
TEST(every_form_of_an_integer_is_read) {
    static const struct {
        const char *bytes;
        size_t size;
        enum iop_token_kind kind;
        uint64_t value;
    } cases[] = {
        { "\x7f", 1, IOP_TOKEN_UNSIGNED, 127 },
        { "\xcc\x05", 2, IOP_TOKEN_UNSIGNED, 5 },
        { "\xcd\x01\x02", 3, IOP_TOKEN_UNSIGNED, 258 },
        { "\xce\xff\0\0\0", 5, IOP_TOKEN_UNSIGNED, 0xff000000 },
        { "\xcf\xff\0\0\0\0\0\0\x01", 9, IOP_TOKEN_UNSIGNED, 0xff00000000000001 },
        { "\xd0\x7f", 2, IOP_TOKEN_UNSIGNED, 127 },
        { "\xd3\0\0\0\0\0\0\x01\0", 9, IOP_TOKEN_UNSIGNED, 256 },
        { "\xd1\x80\0", 3, IOP_TOKEN_OTHER, 0x8000 },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(cases); i++) {
        char padded[16] = { 0 };
        memcpy(padded, cases[i].bytes, cases[i].size);
        for (size_t size = 0; size <= sizeof padded; size++) {
            struct iop_tokens in = iop_tokens_in(padded, size, 1);
            struct iop_token token = iop_next_token(&in, IOP_TOKEN_UNSIGNED);
            assert_int_equal(in.is_cut, size < cases[i].size);
            assert_int_equal(token.kind, in.is_cut ? IOP_TOKEN_NIL : cases[i].kind);
            assert_int_equal(token.value, in.is_cut ? 0 : cases[i].value);
            assert_ptr_equal(in.at, padded + IOP_MIN(size, cases[i].size));
        }
    }
}

TEST(a_token_is_the_same_whatever_kind_was_likely) {
    uint8_t bytes[40] = { 0, 0, 0, 0, 3, 5, 7, 11, 13 };
    for (unsigned i = 0; i < 256 * (IOP_TOKEN_OTHER + 1); i++) {
        *bytes = (uint8_t)i;
        for (size_t size = 0; size <= sizeof bytes; size++) {
            struct iop_tokens quick = iop_tokens_in(bytes, size, 1), general = quick;
            struct iop_token token = iop_next_token(&quick, i / 256),
                             right = iop_any_token(&general);
            assert_int_equal(token.kind, right.kind);
            assert_int_equal(token.value, right.value);
            assert_ptr_equal(quick.at, general.at);
            assert_int_equal(quick.pending, general.pending);
            assert_int_equal(quick.is_cut, general.is_cut);
        }
    }
}

TEST(a_run_of_equal_reals_may_end_anywhere) {
    enum { COUNT = 40 };
    static const double kinds[] = { 0, -0.0, NAN, -INFINITY, 5e-324, -1.7e308 };
    static const struct iop_field real = { .type = IOP_FIELD_REAL }, list = {
        .type = IOP_FIELD_LIST, .inner = &real, .item_size = sizeof(double)
    };
    const size_t count = IOP_COUNT_OF(kinds);
    struct iop_buffer ours = { 0 }, theirs = { 0 };
    msgpack_packer packer = { &theirs, append };
    for (size_t i = 0; i < count * count * COUNT; i++) {
        double reals[COUNT];
        msgpack_pack_array(&packer, COUNT);
        for (size_t place = 0; place < COUNT; place++) {
            reals[place] = kinds[place == i / count / count ? i % count : i / count % count];
            if (!isfinite(reals[place]))
                msgpack_pack_nil(&packer);
            else if (reals[place] == 0)
                msgpack_pack_int(&packer, 0);
            else
                msgpack_pack_double(&packer, reals[place]);
        }
        iop_field_pack(&ours, &list, &(struct iop_list){ reals, COUNT });
    }
    assert_same(&ours, &theirs);
}

TEST(a_checksum_is_the_same_in_any_two_parts) {
    static const char text[] = "The quick brown fox jumps over the lazy dog";
    for (size_t cut = 0; cut < sizeof text; cut++)
        assert_int_equal(iop_checksum_more(iop_checksum(text, cut), text + cut, strlen(text) - cut),
                         0x414fa339);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_in_their_shortest_form),
        cmocka_unit_test(texts_are_str_or_bin),
        cmocka_unit_test(every_form_of_an_integer_is_read),
        cmocka_unit_test(a_token_is_the_same_whatever_kind_was_likely),
        cmocka_unit_test(a_run_of_equal_reals_may_end_anywhere),
        cmocka_unit_test(a_checksum_is_the_same_in_any_two_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
