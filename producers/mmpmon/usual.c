#include "producers/mmpmon/usual.h"

#include "runtime/util/scan.h"

#include <endian.h>

struct cursor {
    const char *at, *end;
};

struct word {
    const char *text;
    size_t length;
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* In line, so that the key's length is a constant and the comparison one instruction. */
static inline bool take_key(struct cursor *in, const char *key) {
    size_t length = strlen(key);
    if ((size_t)(in->end - in->at) < length || memcmp(in->at, key, length) != 0)
        return false;
    in->at += length;
    return true;
}

static inline bool take_word(struct cursor *in, const char *key, struct word *word) {
    if (!take_key(in, key))
        return false;
    word->text = in->at;
    while ((unsigned char)*in->at > ' ')
        in->at++;
    word->length = (size_t)(in->at - word->text);
    return word->length > 0 && word->length <= IOP_NAME_LIMIT;
}

/* Takes up to eight digits at once, and returns their number. */
__attribute__((always_inline)) static inline unsigned take_digits(struct cursor *in,
                                                                  uint64_t *value) {
    static const uint64_t powers[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000
    };
    uint64_t bytes = 0;
    if (in->end - in->at >= 8)
        memcpy(&bytes, in->at, 8);
    else
        memcpy(&bytes, in->at, (size_t)(in->end - in->at));
    bytes = le64toh(bytes) ^ EACH_BYTE('0');
    uint64_t others = (bytes | (bytes + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    if (count == 0)
        return 0;
    /* Neighbours are joined into pairs, the pairs into fours, and those into one number. */
    bytes <<= 64 - 8 * count;
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    bytes = (bytes * 10000 + (bytes >> 32)) & 0xffffffff;
    *value = *value * powers[count] + bytes;
    in->at += count;
    return count;
}

__attribute__((always_inline)) static inline bool take_number(struct cursor *in, const char *key,
                                                              uint64_t *value) {
    unsigned digits = 0;
    *value = 0;
    if (!take_key(in, key))
        return false;
    for (unsigned more = 8; more == 8; digits += more)
        more = take_digits(in, value);
    return digits > 0 && digits <= 18;
}

bool iop_mmpmon_read_usual(const struct iop_line *line, struct iop_names *names,
                           struct iop_reading *reading) {
    struct cursor in = { line->text, line->text + line->length };
    struct word node, fs, unused;
    uint64_t seconds = 0, microseconds = 0, *value = reading->counters.value;
    bool usual = take_word(&in, "_fs_io_s_ _n_ ", &unused) && take_word(&in, " _nn_ ", &node) &&
                 take_number(&in, " _rc_ 0 _t_ ", &seconds) &&
                 take_number(&in, " _tu_ ", &microseconds) && take_word(&in, " _cl_ ", &unused) &&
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
    return true;
}
