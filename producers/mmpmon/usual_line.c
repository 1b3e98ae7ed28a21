#include "producers/mmpmon/usual_line.h"

#include "runtime/base/scan.h"

#include <endian.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Nothing here looks for the text's end. The callers make sure of IOP_MMPMON_REACH instead. */

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* So that the cursor stays in a register, and a key's length is a constant. */
#define IN_LINE __attribute__((always_inline)) static inline
/* Or the compiler would take the end of a long chain of conditions for rare, and not optimise it.
 */
#if __GNUC__ >= 9 || __clang_major__ >= 11
#define USUALLY(condition) __builtin_expect_with_probability(condition, true, 0.9999)
#else
#define USUALLY(condition) __builtin_expect(condition, true)
#endif

enum { COUNTERS = 8, SHORT = 8, LONG = 16 /* bytes of a number that are compared */ };

/* A counter as it was last read. `text` has what followed the digits too, and so shows their end,
 * unless they are too many. */
struct known_count {
    char text[LONG];
    size_t digits;
    uint64_t value;
};

/* The last line of one node and file system. */
struct iop_mmpmon_series {
    const struct iop_name *node, *fs, *cluster;
    struct iop_mmpmon_series *follower; /* whose line came next */
    struct iop_mmpmon_series *sibling;  /* another of this node */
    struct iop_buffer names; /* the text up to the time, and from there to the counters */
    size_t before_time, after_time;
    struct known_count count[COUNTERS];
};

struct word {
    const char *text;
    size_t length;
};

IN_LINE bool take_key(const char **at, const char *key) {
    size_t length = strlen(key);
    if (!USUALLY(!memcmp(*at, key, length)))
        return false;
    *at += length;
    return true;
}

IN_LINE uint64_t peek(const char *at) {
    uint64_t bytes = 0;
    memcpy(&bytes, at, sizeof bytes);
    return le64toh(bytes);
}

IN_LINE bool take_word(const char **at, const char *key, struct word *word) {
    if (!take_key(at, key))
        return false;
    word->text = *at;
    for (uint64_t ends = 0; !ends;) {
        uint64_t bytes = peek(*at);
        ends = (bytes - EACH_BYTE(' ' + 1)) & ~bytes & EACH_BYTE(0x80);
        *at += ends ? __builtin_ctzll(ends) / 8 : 8;
    }
    word->length = (size_t)(*at - word->text);
    return USUALLY(word->length > 0 && word->length <= IOP_NAME_LIMIT);
}

/* The high bits of those of eight bytes, each less '0', that are no digits. The lowest is exact. */
IN_LINE uint64_t find_others(uint64_t bytes) {
    return (bytes | (bytes + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
}

/* Neighbours are joined into pairs, the pairs into fours, and those into one number. */
IN_LINE uint64_t join_digits(uint64_t bytes) {
    bytes = bytes * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    bytes = bytes * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    return bytes * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Of 1 to 18 digits, which are taken eight at a time. */
IN_LINE bool take_any_number(const char **at, uint64_t *value) {
    static const uint64_t powers[] = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000 };
    uint64_t number = 0;
#pragma GCC unroll 3
    for (unsigned digits = 0; digits <= 16; digits += 8, *at += 8) {
        uint64_t bytes = peek(*at) ^ EACH_BYTE('0'), others = find_others(bytes);
        if (!others) {
            number = number * 100000000 + join_digits(bytes);
            continue;
        }
        unsigned end = (unsigned)__builtin_ctzll(others), count = end / 8;
        *value = number * powers[count] + join_digits(bytes << 8 << (63 - end));
        *at += count;
        return USUALLY(digits + count > 0 && digits + count <= 18);
    }
    return false;
}

#ifdef __SSE2__
IN_LINE __m128i load_16(const void *bytes) {
    return _mm_loadu_si128(bytes);
}

/* Out of line, so that its constants take no registers. Returns the number's end, or NULL. */
__attribute__((noinline)) static const char *read_odd_number(const char *at, uint64_t *value) {
    return take_any_number(&at, value) ? at : NULL;
}

/* The same steps for 1 to 15 digits at once. It loads the 16 bytes that end with the last digit,
 * which lie in the line because no number comes earlier than that. */
IN_LINE bool take_number(const char **at, uint64_t *value) {
    static const char last_digits[32] = { [16] = 15, 15, 15, 15, 15, 15, 15, 15,
                                          15,        15, 15, 15, 15, 15, 15, 15 };
    __m128i from_lowest = _mm_add_epi8(load_16(*at), _mm_set1_epi8(-INT8_MIN - '0'));
    int are_digits = _mm_movemask_epi8(_mm_cmplt_epi8(from_lowest, _mm_set1_epi8(INT8_MIN + 10)));
    size_t count = (size_t)__builtin_ctzll((uint64_t)(unsigned)are_digits + 1);
    if (!USUALLY(count % 16 != 0)) {
        *at = read_odd_number(*at, value);
        return *at;
    }
    *at += count;
    __m128i digits = _mm_and_si128(load_16(*at - 16), load_16(last_digits + count));
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    __m128i eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t halves = 0;
    memcpy(&halves, &eights, sizeof halves);
    *value = (halves & UINT32_MAX) * 100000000 + (halves >> 32);
    return true;
}
#else
#define take_number take_any_number
#endif

IN_LINE bool take_second(const char **at, struct iop_mmpmon_history *history, iop_time *time) {
    const char *start = *at;
    uint64_t seconds = 0;
    if (!memcmp(start, history->second_text, sizeof history->second_text) && history->second) {
        *at += sizeof history->second_text;
        *time = history->second;
        return true;
    }
    if (!take_number(at, &seconds) || !take_key(at, " _tu_ ") ||
        !USUALLY(seconds < IOP_TIME_LIMIT / IOP_SECOND))
        return false;
    *time = (iop_time)seconds * IOP_SECOND;
    memcpy(history->second_text, start, sizeof history->second_text);
    history->second = *at - start == sizeof history->second_text ? *time : 0;
    return true;
}

IN_LINE bool take_time(const char **at, struct iop_mmpmon_history *history) {
    iop_time second = 0;
    uint64_t microseconds = 0;
    if (!take_second(at, history, &second) || !take_number(at, &microseconds) ||
        !USUALLY(microseconds < IOP_SECOND))
        return false;
    history->reading.time = second + (iop_time)microseconds;
    return true;
}

/* `width` is SHORT or LONG. */
IN_LINE bool take_count(const char **at, const char *key, size_t width, struct known_count *known,
                        uint64_t *value) {
    if (!take_key(at, key))
        return false;
    const char *start = *at;
    if (!memcmp(start, known->text, width) && USUALLY(known->digits - 1 < width - 1)) {
        *at += known->digits;
        *value = known->value;
        return true;
    }
    if (!take_number(at, value))
        return false;
    known->value = *value;
    memcpy(known->text, start, width);
    known->digits = (size_t)(*at - start);
    return true;
}

/* They follow the key of the first. */
IN_LINE bool take_counters(const char **at, struct known_count *known, uint64_t *value) {
    return take_count(at, "", LONG, &known[0], &value[IOP_READ_BYTES]) &&
           take_count(at, " _bw_ ", LONG, &known[1], &value[IOP_WRITE_BYTES]) &&
           take_count(at, " _oc_ ", SHORT, &known[2], &value[IOP_OPENS]) &&
           take_count(at, " _cc_ ", SHORT, &known[3], &value[IOP_CLOSES]) &&
           take_count(at, " _rdc_ ", SHORT, &known[4], &value[IOP_READ_OPS]) &&
           take_count(at, " _wc_ ", SHORT, &known[5], &value[IOP_WRITE_OPS]) &&
           take_count(at, " _dir_ ", SHORT, &known[6], &value[IOP_READDIR]) &&
           take_count(at, " _iu_ ", SHORT, &known[7], &value[IOP_INODE_UPDATE]);
}

IN_LINE bool take_text(const char **at, const char *text, size_t length) {
    if (!USUALLY(!memcmp(*at, text, length)))
        return false;
    *at += length;
    return true;
}

/* Sets the reading's time and values, if the `size` bytes begin with a line of this series. Returns
 * the end of its last number, or NULL. */
IN_LINE const char *read_series(struct iop_mmpmon_history *history,
                                struct iop_mmpmon_series *series, const char *at, size_t size) {
    const char *names = series->names.data;
    return USUALLY(size >= series->names.size + IOP_MMPMON_REACH) &&
                   take_text(&at, names, series->before_time) && take_time(&at, history) &&
                   take_text(&at, names + series->before_time, series->after_time) &&
                   take_counters(&at, series->count, history->reading.counters.value)
               ? at
               : NULL;
}

IN_LINE const struct iop_reading *complete(struct iop_mmpmon_history *history,
                                           struct iop_mmpmon_series *series) {
    history->last = series;
    history->reading.node = series->node;
    history->reading.fs = series->fs;
    history->reading.cluster = series->cluster;
    return &history->reading;
}

const struct iop_reading *iop_mmpmon_take_expected(struct iop_mmpmon_history *history,
                                                   struct iop_lines *lines) {
    struct iop_mmpmon_series *series = history->last ? history->last->follower : NULL;
    if (!USUALLY(series != NULL))
        return NULL;
    const char *end = read_series(history, series, lines->text.data + lines->next,
                                  lines->text.size - lines->next);
    if (!USUALLY(end != NULL))
        return NULL;
    if (*end != lines->line_end) {
        end += *end == ' ';
        end += *end == '\r' && lines->line_end == '\n';
        if (*end != lines->line_end)
            return NULL;
    }
    lines->next = (size_t)(end + 1 - lines->text.data);
    lines->number++;
    return complete(history, series);
}

static struct iop_mmpmon_series *series_of(struct iop_mmpmon_history *history,
                                           const struct iop_name *node, const struct iop_name *fs,
                                           const struct iop_name *cluster) {
    enum { MOST_OF_A_NODE = 1024 }; /* any more take turns in the last place */
    struct iop_mmpmon_series **link = &IOP_AT(history->by_node, node->id);
    for (size_t i = 1; *link && i < MOST_OF_A_NODE; i++, link = &(*link)->sibling)
        if ((*link)->fs == fs && (*link)->cluster == cluster)
            return *link;
    *link = *link ? *link : iop_alloc(sizeof **link);
    (*link)->node = node;
    (*link)->fs = fs;
    (*link)->cluster = cluster;
    return *link;
}

/* Reads the padded line, of any series, and makes that expect its names. NULL if it is unusual. */
static struct iop_mmpmon_series *read_unexpected(struct iop_mmpmon_history *history,
                                                 struct iop_names *names) {
    struct word node, cluster, fs, unused;
    const char *start = history->padded_line, *at = start;
    if (!take_word(&at, "_fs_io_s_ _n_ ", &unused) || !take_word(&at, " _nn_ ", &node) ||
        !take_key(&at, " _rc_ 0 _t_ "))
        return NULL;
    const char *time = at;
    if (!take_time(&at, history))
        return NULL;
    const char *after = at;
    if (!take_word(&at, " _cl_ ", &cluster) || !take_word(&at, " _fs_ ", &fs) ||
        !take_word(&at, " _d_ ", &unused) || !take_key(&at, " _br_ "))
        return NULL;
    const char *end = at;
    if (!take_counters(&end, (struct known_count[COUNTERS]){ 0 },
                       history->reading.counters.value) ||
        *iop_skip_blanks(end))
        return NULL;
    const struct iop_name *node_name = iop_intern(names, node.text, node.length);
    const struct iop_name *fs_name = iop_intern(names, fs.text, fs.length);
    struct iop_mmpmon_series *series =
        series_of(history, node_name, fs_name, iop_intern(names, cluster.text, cluster.length));
    series->before_time = (size_t)(time - start);
    series->after_time = (size_t)(at - after);
    series->names.size = 0;
    iop_buffer_add(&series->names, start, series->before_time);
    iop_buffer_add(&series->names, after, series->after_time);
    return series;
}

static bool read_expected(struct iop_mmpmon_history *history, struct iop_mmpmon_series *series) {
    const char *end =
        series ? read_series(history, series, history->padded_line, sizeof history->padded_line)
               : NULL;
    return end && !*iop_skip_blanks(end);
}

const struct iop_reading *iop_mmpmon_read_usual(struct iop_mmpmon_history *history,
                                                struct iop_names *names,
                                                const struct iop_line *line) {
    if (*line->text != '_' || line->length >= IOP_MMPMON_LONGEST_USUAL)
        return NULL;
    memcpy(history->padded_line, line->text, line->length + 1);
    /* Only the last line is unterminated, so this also serves the lines taken from the block. */
    iop_mmpmon_start_reading(&history->reading, line->unterminated);
    history->reading.counters.present =
        IOP_COMMON_COUNTERS | IOP_BIT(IOP_READDIR) | IOP_BIT(IOP_INODE_UPDATE);
    struct iop_mmpmon_series *series = history->last ? history->last->follower : NULL;
    if (!read_expected(history, series)) {
        series = read_unexpected(history, names);
        if (!series)
            return NULL;
        if (history->last)
            history->last->follower = series;
    }
    return complete(history, series);
}

void iop_mmpmon_history_free(struct iop_mmpmon_history *history) {
    IOP_EACH (first, history->by_node) {
        for (struct iop_mmpmon_series *series = *first, *next = NULL; series; series = next) {
            next = series->sibling;
            iop_buffer_free(&series->names);
            free(series);
        }
    }
    free(history->by_node.item);
}
