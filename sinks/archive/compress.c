#include "sinks/archive/compress.h"

#include "runtime/base/memory.h"
#include "runtime/system/disk.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int copy_lines(FILE *plain, int packed, struct iop_error *err) {
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    char *line = NULL;
    size_t capacity = 0;
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_add_filter_gzip(writer);
    archive_write_set_format_raw(writer);
    archive_write_set_bytes_in_last_block(writer, 1);
    bool good = archive_write_open_fd(writer, packed) == ARCHIVE_OK &&
                archive_write_header(writer, entry) == ARCHIVE_OK;
    for (ssize_t length = 0; good && (length = getline(&line, &capacity, plain)) > 0;)
        good =
            line[length - 1] != '\n' || archive_write_data(writer, line, (size_t)length) == length;
    good =
        good && !ferror(plain) && archive_write_close(writer) == ARCHIVE_OK && fsync(packed) == 0;
    int rc = good ? 0
                  : iop_fail(err, "%s",
                             strerror(archive_errno(writer) > 0 ? archive_errno(writer) : errno));
    free(line);
    archive_entry_free(entry);
    archive_write_free(writer);
    return rc;
}

int iop_compress_lines(const char *path, struct iop_error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0 && unlink(path) == 0)
        return 0;
    const char *name = strrchr(path, '/') + 1;
    char *folder = iop_format("%.*s", (int)(name - path), path);
    /* A replay passes over files whose names begin with a dot. */
    char *draft = iop_format("%s.draft.gz", folder), *final = iop_format("%s.gz", path);
    FILE *plain = fopen(path, "re");
    int packed = plain ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644) : -1;
    int rc = packed < 0 ? iop_fail(err, "%s", strerror(errno)) : copy_lines(plain, packed, err);
    if (rc == 0 && (rename(draft, final) != 0 || iop_sync_folder(folder) != 0 || unlink(path) != 0))
        rc = iop_fail(err, "%s", strerror(errno));
    if (rc != 0) {
        iop_error_prefix(err, "cannot compress %s", path);
        unlink(draft);
    }
    if (packed >= 0)
        close(packed);
    if (plain)
        fclose(plain);
    free(folder);
    free(draft);
    free(final);
    return rc;
}
