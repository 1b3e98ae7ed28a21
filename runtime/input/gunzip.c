#include "runtime/input/gunzip.h"

#include "runtime/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

/* Tapes and `tar -b` pad a file with zeros. */
enum { BLOCK = 64 << 10, MOST_PADDING = 1 << 20, GZIP_ONLY = 16 };

struct iop_gunzip {
    iop_block_reader read;
    void *source;
    enum { UNTRIED, PLAIN, IN_MEMBER, AFTER_MEMBER } state;
    size_t padding;
    z_stream zlib;
    unsigned char *block;
};

struct iop_gunzip *iop_gunzip_create(iop_block_reader read, void *source) {
    struct iop_gunzip *gunzip = iop_alloc(sizeof *gunzip);
    gunzip->read = read;
    gunzip->source = source;
    return gunzip;
}

void iop_gunzip_destroy(struct iop_gunzip *gunzip) {
    if (!gunzip)
        return;
    if (iop_gunzip_is_active(gunzip))
        inflateEnd(&gunzip->zlib);
    free(gunzip->block);
    free(gunzip);
}

bool iop_gunzip_is_active(const struct iop_gunzip *gunzip) {
    return gunzip->state >= IN_MEMBER;
}

/* Unpacks some of the input at hand. Returns how many bytes that gave, which may be none, or -1. */
static ssize_t unpack(struct iop_gunzip *gunzip, struct iop_error *err) {
    z_stream *zlib = &gunzip->zlib;
    if (gunzip->state == AFTER_MEMBER) {
        for (; zlib->avail_in > 0 && *zlib->next_in == 0; zlib->avail_in--, zlib->next_in++)
            gunzip->padding++;
        if (gunzip->padding > (zlib->avail_in > 0 ? 0 : MOST_PADDING))
            return iop_fail(err, "gzip: zeros stand in place of data");
        if (zlib->avail_in == 0)
            return 0;
        inflateReset(zlib);
    }
    zlib->next_out = gunzip->block;
    zlib->avail_out = BLOCK;
    int rc = inflate(zlib, Z_NO_FLUSH);
    if (rc != Z_OK && rc != Z_STREAM_END)
        return iop_fail(err, "gzip: %s", zlib->msg ? zlib->msg : zError(rc));
    gunzip->state = rc == Z_OK ? IN_MEMBER : AFTER_MEMBER;
    return BLOCK - (ssize_t)zlib->avail_out;
}

static ssize_t read_packed(struct iop_gunzip *gunzip, struct iop_error *err) {
    ssize_t size = 0;
    while (size == 0) {
        if (gunzip->zlib.avail_in == 0) {
            const void *packed = NULL;
            ssize_t more = gunzip->read(gunzip->source, &packed, err);
            if (more == 0 && gunzip->state == IN_MEMBER)
                return iop_fail(err, "gzip: the data ends too soon");
            if (more <= 0)
                return more;
            gunzip->zlib.next_in = packed;
            gunzip->zlib.avail_in = (uInt)more;
        }
        size = unpack(gunzip, err);
    }
    return size;
}

ssize_t iop_gunzip_read(void *source, const void **block, struct iop_error *err) {
    struct iop_gunzip *gunzip = source;
    if (!iop_gunzip_is_active(gunzip)) {
        ssize_t size = gunzip->read(gunzip->source, block, err);
        /* A pipe may give the first byte alone. */
        if (gunzip->state == PLAIN || size <= 0 ||
            memcmp(*block, "\x1f\x8b", size > 1 ? 2 : 1) != 0) {
            gunzip->state = PLAIN;
            return size;
        }
        gunzip->zlib = (z_stream){ .next_in = *block, .avail_in = (uInt)size };
        if (inflateInit2(&gunzip->zlib, MAX_WBITS + GZIP_ONLY) != Z_OK)
            iop_out_of_memory();
        gunzip->block = iop_alloc(BLOCK);
        gunzip->state = IN_MEMBER;
    }
    *block = gunzip->block;
    return read_packed(gunzip, err);
}
