#include "runtime/system/checksum.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

/* table[n][byte] is the effect of a byte that n more follow, so that eight are taken at once. */
static uint32_t table[8][256];

static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
            table[bit / 8][byte] = crc;
        }
    }
}

uint32_t iop_checksum_more(uint32_t before, const void *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    const unsigned char *at = bytes;
    uint32_t crc = ~before;
    for (uint64_t word = 0; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof word; i++)
            crc ^= table[7 - i][word >> 8 * i & 0xff];
    }
    for (; size > 0; size--)
        crc = crc >> 8 ^ table[0][(crc ^ *at++) & 0xff];
    return ~crc;
}

uint32_t iop_checksum(const void *bytes, size_t size) {
    return iop_checksum_more(0, bytes, size);
}
