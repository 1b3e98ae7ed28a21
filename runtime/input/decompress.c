#include "runtime/input/decompress.h"

#include "runtime/base/memory.h"
#include "runtime/input/read_ahead.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

/* Unpacks gzip with zlib, and lets other bytes through. libarchive could do it, but it checks
 * neither a member's checksum nor what follows the member, so it passes damaged files. */

/* Tapes and `tar -b` pad a file with zeros. */
enum { BLOCK = 64 << 10, MOST_PADDING = 1 << 20, GZIP_ONLY = 16 };

struct gunzip {
    iop_block_reader read;
    void *source;
    enum { UNTRIED, PLAIN, IN_MEMBER, AFTER_MEMBER } state;
    size_t padding;
    z_stream zlib;
    unsigned char *block;
};

static struct gunzip *gunzip_create(iop_block_reader read, void *source) {
    struct gunzip *gunzip = iop_alloc(sizeof *gunzip);
    gunzip->read = read;
    gunzip->source = source;
    return gunzip;
}

/* After the first read: whether the bytes are gzip. */
static bool gunzip_is_active(const struct gunzip *gunzip) {
    return gunzip->state >= IN_MEMBER;
}

static void gunzip_destroy(struct gunzip *gunzip) {
    if (!gunzip)
        return;
    if (gunzip_is_active(gunzip))
        inflateEnd(&gunzip->zlib);
    free(gunzip->block);
    free(gunzip);
}

/* Unpacks some of the input at hand. Returns how many bytes that gave, which may be none, or -1. */
static ssize_t unpack(struct gunzip *gunzip, struct iop_error *err) {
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

static ssize_t read_packed(struct gunzip *gunzip, struct iop_error *err) {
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

/* An iop_block_reader. Damage may show only after the blocks that it spoiled. */
static ssize_t gunzip_read(void *source, const void **block, struct iop_error *err) {
    struct gunzip *gunzip = source;
    if (!gunzip_is_active(gunzip)) {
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

/* Stored bytes go through zlib, and then through libarchive. */
struct unpacker {
    struct gunzip *gunzip;
    struct archive *archive;
    uint64_t supplied, zeros; /* to libarchive; and in a row, at the end of what was read */
    struct iop_error failure; /* below libarchive, which may put its own words in its place */
};

struct iop_stream {
    char *path, *member_name;
    struct stat status;
    struct unpacker outer;
    struct unpacker member;       /* of a tar archive, which may be compressed by itself */
    struct iop_read_ahead *ahead; /* while it is there, its thread uses `outer` and `file` */
    size_t blocks;
    bool started, has_failed;
    struct iop_open_file file;
};

static size_t count_zeros(const char *bytes, size_t size) {
    if (!*bytes && memcmp(bytes, bytes + 1, size - 1) == 0)
        return size;
    size_t zeros = 0;
    while (!bytes[zeros])
        zeros++;
    return zeros;
}

/* A crash can leave zeros before a log's first line. libarchive would take them for a tar archive,
 * and follow them for ever. */
static la_ssize_t supply(struct archive *archive, void *context, const void **block) {
    struct unpacker *unpacker = context;
    ssize_t size = 0;
    while (!*unpacker->failure.text &&
           (size = gunzip_read(unpacker->gunzip, block, &unpacker->failure)) > 0) {
        size_t zeros = count_zeros(*block, (size_t)size), skipped = unpacker->supplied ? 0 : zeros;
        unpacker->zeros = zeros == (size_t)size ? unpacker->zeros + zeros : 0;
        if (unpacker->zeros > IOP_ENDLESS) {
            iop_error_set(&unpacker->failure, "it has more than %d MiB of zeros in a row",
                          IOP_ENDLESS >> 20);
        } else if (skipped < (size_t)size) {
            *block = (const char *)*block + skipped;
            unpacker->supplied += (size_t)size - skipped;
            return size - (ssize_t)skipped;
        }
    }
    if (!*unpacker->failure.text)
        return 0;
    archive_set_error(archive, EIO, "%s", unpacker->failure.text);
    return -1;
}

static bool is_packed(const struct unpacker *unpacker) {
    return unpacker->archive &&
           (gunzip_is_active(unpacker->gunzip) || archive_filter_count(unpacker->archive) > 1);
}

static int fail_unpacking(const struct unpacker *unpacker, struct iop_error *err) {
    const char *cause = archive_error_string(unpacker->archive);
    if (*unpacker->failure.text && !gunzip_is_active(unpacker->gunzip))
        return iop_fail(err, "%s", unpacker->failure.text);
    cause = *unpacker->failure.text ? unpacker->failure.text : cause;
    return iop_fail(err, "it is damaged or cut short%s%s", cause ? ": " : "", cause ? cause : "");
}

/* Not "all" filters, of which some run other programs or guess at plain text. */
static int start_unpacking(struct unpacker *unpacker, iop_block_reader read, void *source,
                           bool may_be_tar) {
    *unpacker = (struct unpacker){ gunzip_create(read, source), .archive = archive_read_new() };
    archive_read_support_filter_bzip2(unpacker->archive);
    archive_read_support_filter_xz(unpacker->archive);
    archive_read_support_filter_zstd(unpacker->archive);
    archive_read_support_format_empty(unpacker->archive);
    archive_read_support_format_raw(unpacker->archive);
    if (may_be_tar) {
        archive_read_support_format_tar(unpacker->archive);
        archive_read_set_options(unpacker->archive, "tar:read_concatenated_archives");
    }
    return archive_read_open(unpacker->archive, unpacker, NULL, supply, NULL);
}

static void stop_unpacking(struct unpacker *unpacker) {
    archive_read_free(unpacker->archive);
    gunzip_destroy(unpacker->gunzip);
    *unpacker = (struct unpacker){ 0 };
}

/* libarchive takes a part of a bzip2 file whose header is damaged for the file's end. */
static int check_end(const struct unpacker *unpacker, struct iop_error *err) {
    if (*unpacker->failure.text)
        return fail_unpacking(unpacker, err);
    if (archive_filter_code(unpacker->archive, 0) == ARCHIVE_FILTER_BZIP2 &&
        (uint64_t)archive_filter_bytes(unpacker->archive, -1) < unpacker->supplied)
        return iop_fail(err, "it is damaged: a part of it is not bzip2");
    return 0;
}

static ssize_t read_data(void *source, const void **block, struct iop_error *err) {
    const struct unpacker *unpacker = source;
    size_t size = 0;
    la_int64_t offset = 0;
    int rc = archive_format(unpacker->archive) == ARCHIVE_FORMAT_EMPTY ? ARCHIVE_EOF : ARCHIVE_OK;
    while (rc == ARCHIVE_OK && size == 0)
        rc = archive_read_data_block(unpacker->archive, block, &size, &offset);
    return rc == ARCHIVE_OK ? (ssize_t)size : rc == ARCHIVE_EOF ? 0 : fail_unpacking(unpacker, err);
}

struct iop_stream *iop_stream_open(const char *path, struct iop_error *err) {
    bool is_stdin = strcmp(path, "-") == 0;
    struct iop_stream *stream = iop_alloc(sizeof *stream);
    stream->path = iop_strdup(is_stdin ? "standard input" : path);
    stream->file.fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (stream->file.fd >= 0 && fstat(stream->file.fd, &stream->status) == 0)
        return stream;
    iop_error_set(err, "%s: %s", stream->path, strerror(errno));
    iop_stream_close(stream);
    return NULL;
}

void iop_stream_close(struct iop_stream *stream) {
    if (!stream)
        return;
    iop_read_ahead_stop(stream->ahead);
    stop_unpacking(&stream->member);
    stop_unpacking(&stream->outer);
    if (stream->file.fd > STDIN_FILENO)
        close(stream->file.fd);
    free(stream->member_name);
    free(stream->path);
    free(stream);
}

static int open_member(struct iop_stream *stream, struct archive_entry *entry,
                       struct iop_error *err) {
    const char *name = archive_entry_pathname(entry);
    stream->member_name = iop_format("%s(%s)", stream->path, name ? name : "?");
    if (start_unpacking(&stream->member, read_data, &stream->outer, false) != ARCHIVE_OK ||
        archive_read_next_header(stream->member.archive, &entry) < ARCHIVE_WARN)
        return fail_unpacking(&stream->member, err);
    return 1;
}

static int find_file(struct iop_stream *stream, struct iop_error *err) {
    for (;;) {
        struct archive_entry *entry = NULL;
        int rc = archive_read_next_header(stream->outer.archive, &entry);
        if (rc < ARCHIVE_WARN || rc == ARCHIVE_RETRY)
            return fail_unpacking(&stream->outer, err);
        if (!iop_stream_is_tar(stream))
            return 1;
        if (rc == ARCHIVE_EOF)
            return check_end(&stream->outer, err);
        if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0)
            return open_member(stream, entry, err);
    }
}

int iop_stream_next(struct iop_stream *stream, struct iop_error *err) {
    bool first = !stream->started;
    stream->started = true;
    if (!first && !iop_stream_is_tar(stream))
        return 0;
    stop_unpacking(&stream->member);
    free(stream->member_name);
    stream->member_name = NULL;
    int rc =
        first && start_unpacking(&stream->outer, iop_read_block, &stream->file, true) != ARCHIVE_OK
            ? fail_unpacking(&stream->outer, err)
            : find_file(stream, err);
    return rc < 0 ? iop_fail_at(err, "%s", iop_stream_name(stream)) : rc;
}

const char *iop_stream_name(const struct iop_stream *stream) {
    return stream->member_name ? stream->member_name : stream->path;
}

bool iop_stream_is_tar(const struct iop_stream *stream) {
    return !stream->ahead &&
           (archive_format(stream->outer.archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

bool iop_stream_can_reopen(const struct iop_stream *stream) {
    return stream->file.fd != STDIN_FILENO && S_ISREG(stream->status.st_mode) &&
           !iop_stream_is_tar(stream);
}

uint64_t iop_stream_size(const struct iop_stream *stream) {
    return S_ISREG(stream->status.st_mode) ? (uint64_t)stream->status.st_size : 0;
}

uint64_t iop_stream_consumed(const struct iop_stream *stream) {
    return stream->file.offset;
}

bool iop_stream_is_packed(const struct iop_stream *stream) {
    return stream->ahead || is_packed(&stream->outer) || is_packed(&stream->member);
}

bool iop_stream_has_failed(const struct iop_stream *stream) {
    return stream->has_failed;
}

static ssize_t read_now(void *source, const void **block, struct iop_error *err) {
    struct iop_stream *stream = source;
    struct unpacker *unpacker = stream->member.archive ? &stream->member : &stream->outer;
    ssize_t size = read_data(unpacker, block, err);
    return size ? size : check_end(unpacker, err);
}

/* A file that is small, or is opened only for its first lines, is not worth a thread. */
enum { BLOCKS_BEFORE_THREAD = 16 };

ssize_t iop_stream_read(void *source, const void **block, struct iop_error *err) {
    struct iop_stream *stream = source;
    if (stream->blocks++ == BLOCKS_BEFORE_THREAD && iop_stream_is_packed(stream) &&
        iop_stream_can_reopen(stream))
        stream->ahead = iop_read_ahead_start(read_now, stream);
    ssize_t size = stream->ahead ? iop_read_ahead_next(stream->ahead, block, err)
                                 : read_now(stream, block, err);
    stream->has_failed |= size < 0;
    if (!stream->ahead)
        stream->file.room = NULL;
    return size;
}

/* Plain bytes pass through zlib and libarchive where they lie, a whole block at a time. */
void iop_stream_offer(void *source, char *room) {
    struct iop_stream *stream = source;
    if (!iop_stream_is_packed(stream) && !iop_stream_is_tar(stream))
        stream->file.room = room;
}
