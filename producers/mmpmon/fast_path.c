#include "producers/mmpmon/fast_path.h"

#include "runtime/base/scan.h"

#include <endian.h>

struct cursor {
    const char *at, *end;
};

struct word {
    const char *text;
    size_t length;
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* So that the cursor stays in registers, and a key's length is a constant. */
#define IN_LINE __attribute__((always_inline)) static inline
/* Or the compiler would take the end of a long chain of conditions for rare, and not optimise it.
 */
#define USUALLY(condition) __builtin_expect_with_probability(condition, true, 0.9999)

IN_LINE bool take_key(struct cursor *in, const char *key) {
    size_t length = strlen(key);
    if (!USUALLY((size_t)(in->end - in->at) >= length) || !USUALLY(!memcmp(in->at, key, length)))
        return false;
    in->at += length;
    return true;
}

/* The next eight bytes, with zeros past the end. The first key has made sure of as many before. */
IN_LINE uint64_t peek(const struct cursor *in) {
    ptrdiff_t left = in->end - in->at;
    uint64_t bytes = 0;
    memcpy(&bytes, left >= 8 ? in->at : in->end - 8, 8);
    bytes = le64toh(bytes);
    return USUALLY(left >= 8) ? bytes : bytes >> (63 - 8 * left) >> 1;
}

IN_LINE bool take_word(struct cursor *in, const char *key, struct word *word) {
    if (!take_key(in, key))
        return false;
    word->text = in->at;
    for (uint64_t ends = 0; !ends;) {
        uint64_t bytes = peek(in);
        ends = (bytes - EACH_BYTE(' ' + 1)) & ~bytes & EACH_BYTE(0x80);
        in->at += ends ? __builtin_ctzll(ends) / 8 : 8;
    }
    word->length = (size_t)(in->at - word->text);
    return USUALLY(word->length > 0 && word->length <= IOP_NAME_LIMIT);
}

/* Takes up to eight digits at once, and returns their number. */
IN_LINE unsigned take_digits(struct cursor *in, uint64_t *value) {
    static const uint64_t powers[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000
    };
    uint64_t bytes = peek(in) ^ EACH_BYTE('0');
    uint64_t others = (bytes | (bytes + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    if (count == 0)
        return 0;
    /* Neighbours are joined into pairs, the pairs into fours, and those into one number. */
    bytes <<= 64 - 8 * count;
    bytes = bytes * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    bytes = bytes * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    bytes = bytes * (UINT64_C(10000) << 32 | 1) >> 32;
    *value = *value * powers[count] + bytes;
    in->at += count;
    return count;
}

IN_LINE bool take_number(struct cursor *in, const char *key, uint64_t *value) {
    uint64_t number = 0;
    if (!take_key(in, key))
        return false;
    unsigned digits = take_digits(in, &number);
    digits += digits == 8 ? take_digits(in, &number) : 0;
    digits += digits == 16 ? take_digits(in, &number) : 0;
    *value = number;
    return USUALLY(digits > 0 && digits <= 18);
}

bool iop_mmpmon_read_usual(const struct iop_line *line, struct iop_names *names,
                           const struct iop_name *last_cluster, struct iop_reading *reading) {
    struct cursor in = { line->text, line->text + line->length };
    struct word node, cluster, fs, unused;
    uint64_t seconds = 0, microseconds = 0, *value = reading->counters.value;
    bool usual = take_word(&in, "_fs_io_s_ _n_ ", &unused) && take_word(&in, " _nn_ ", &node) &&
                 take_number(&in, " _rc_ 0 _t_ ", &seconds) &&
                 take_number(&in, " _tu_ ", &microseconds) && take_word(&in, " _cl_ ", &cluster) &&
                 take_word(&in, " _fs_ ", &fs) && take_word(&in, " _d_ ", &unused) &&
                 take_number(&in, " _br_ ", &value[IOP_READ_BYTES]) &&
                 take_number(&in, " _bw_ ", &value[IOP_WRITE_BYTES]) &&
                 take_number(&in, " _oc_ ", &value[IOP_OPENS]) &&
                 take_number(&in, " _cc_ ", &value[IOP_CLOSES]) &&
                 take_number(&in, " _rdc_ ", &value[IOP_READ_OPS]) &&
                 take_number(&in, " _wc_ ", &value[IOP_WRITE_OPS]) &&
                 take_number(&in, " _dir_ ", &value[IOP_READDIR]) &&
                 take_number(&in, " _iu_ ", &value[IOP_INODE_UPDATE]);
    if (!usual || *iop_skip_blanks(in.at) || seconds >= IOP_TIME_LIMIT / IOP_SECOND ||
        microseconds >= IOP_SECOND)
        return false;
    reading->counters.present =
        (IOP_BIT(IOP_CLOSES + 1) - 1) | IOP_BIT(IOP_READDIR) | IOP_BIT(IOP_INODE_UPDATE);
    reading->time = (iop_time)seconds * IOP_SECOND + (iop_time)microseconds;
    reading->node = iop_intern(names, node.text, node.length);
    reading->fs = iop_intern(names, fs.text, fs.length);
    bool is_same = last_cluster && last_cluster->length == cluster.length &&
                   memcmp(last_cluster->text, cluster.text, cluster.length) == 0;
    reading->cluster = is_same ? last_cluster : iop_intern(names, cluster.text, cluster.length);
    return true;
}
