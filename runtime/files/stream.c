#include "runtime/files/stream.h"

#include "runtime/util/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct iop_stream {
    char *path, *member_name;
    int fd;
    struct stat status;
    struct archive *outer;
    struct archive *member; /* of a tar archive, which may be compressed by itself */
    bool started;
};

/* Not "all" filters, of which some run other programs or guess at plain text. */
static struct archive *new_reader(void) {
    struct archive *reader = archive_read_new();
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_format_empty(reader);
    archive_read_support_format_raw(reader);
    return reader;
}

static const char *cause(struct archive *reader) {
    const char *text = archive_error_string(reader);
    return text ? text : "it is damaged or cut short";
}

struct iop_stream *iop_stream_open(const char *path, struct iop_error *err) {
    enum { BLOCK = 64 << 10 };
    bool is_stdin = strcmp(path, "-") == 0;
    struct iop_stream *stream = iop_alloc(sizeof *stream);
    stream->path = iop_strdup(is_stdin ? "standard input" : path);
    stream->fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    stream->outer = new_reader();
    archive_read_support_format_tar(stream->outer);
    archive_read_set_options(stream->outer, "tar:read_concatenated_archives");
    if (stream->fd < 0 || fstat(stream->fd, &stream->status) != 0)
        iop_error_set(err, "%s: %s", stream->path, strerror(errno));
    else if (archive_read_open_fd(stream->outer, stream->fd, BLOCK) != ARCHIVE_OK)
        iop_error_set(err, "%s: %s", stream->path, cause(stream->outer));
    else
        return stream;
    iop_stream_close(stream);
    return NULL;
}

void iop_stream_close(struct iop_stream *stream) {
    if (!stream)
        return;
    archive_read_free(stream->member);
    archive_read_free(stream->outer);
    if (stream->fd > STDIN_FILENO)
        close(stream->fd);
    free(stream->member_name);
    free(stream->path);
    free(stream);
}

static la_ssize_t read_block(struct archive *reader, const void **block) {
    size_t size = 0;
    la_int64_t offset = 0;
    int rc = ARCHIVE_OK;
    while (rc == ARCHIVE_OK && size == 0)
        rc = archive_read_data_block(reader, block, &size, &offset);
    return rc == ARCHIVE_OK ? (la_ssize_t)size : rc == ARCHIVE_EOF ? 0 : -1;
}

static la_ssize_t read_member(struct archive *member, void *outer, const void **block) {
    la_ssize_t size = read_block(outer, block);
    if (size < 0)
        archive_set_error(member, EIO, "%s", cause(outer));
    return size;
}

static int open_member(struct iop_stream *stream, struct archive_entry *entry,
                       struct iop_error *err) {
    const char *name = archive_entry_pathname(entry);
    free(stream->member_name);
    stream->member_name = iop_format("%s(%s)", stream->path, name ? name : "?");
    stream->member = new_reader();
    if (archive_read_open(stream->member, stream->outer, NULL, read_member, NULL) != ARCHIVE_OK ||
        archive_read_next_header(stream->member, &entry) < ARCHIVE_WARN)
        return iop_fail(err, "%s: %s", stream->member_name, cause(stream->member));
    return 1;
}

int iop_stream_next(struct iop_stream *stream, struct iop_error *err) {
    bool first = !stream->started;
    stream->started = true;
    if (!first && !iop_stream_is_tar(stream))
        return 0;
    archive_read_free(stream->member);
    stream->member = NULL;
    for (;;) {
        struct archive_entry *entry = NULL;
        int rc = archive_read_next_header(stream->outer, &entry);
        if (rc < ARCHIVE_WARN || rc == ARCHIVE_RETRY)
            return iop_fail(err, "%s: %s", stream->path, cause(stream->outer));
        if (!iop_stream_is_tar(stream))
            return 1;
        if (rc == ARCHIVE_EOF)
            return 0;
        if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0)
            return open_member(stream, entry, err);
    }
}

const char *iop_stream_name(const struct iop_stream *stream) {
    return stream->member_name ? stream->member_name : stream->path;
}

bool iop_stream_is_tar(const struct iop_stream *stream) {
    return (archive_format(stream->outer) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

bool iop_stream_can_reopen(const struct iop_stream *stream) {
    return stream->fd != STDIN_FILENO && S_ISREG(stream->status.st_mode) &&
           !iop_stream_is_tar(stream);
}

uint64_t iop_stream_size(const struct iop_stream *stream) {
    return S_ISREG(stream->status.st_mode) ? (uint64_t)stream->status.st_size : 0;
}

uint64_t iop_stream_consumed(const struct iop_stream *stream) {
    return (uint64_t)archive_filter_bytes(stream->outer, -1);
}

ssize_t iop_stream_read(void *source, const void **block, struct iop_error *err) {
    const struct iop_stream *stream = source;
    struct archive *reader = stream->member ? stream->member : stream->outer;
    if (archive_format(reader) == ARCHIVE_FORMAT_EMPTY)
        return 0;
    la_ssize_t size = read_block(reader, block);
    return size >= 0 ? size : iop_fail(err, "cannot read on from here: %s", cause(reader));
}
