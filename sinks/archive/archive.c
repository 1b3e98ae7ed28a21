/* Keeps the live input as JSON lines, for a replay after Kafka has forgotten it. The newest file is
 * plain, so that every commit is durable at once, and is compressed when the next one begins. */
#include "runtime/base/calendar.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/output/printer.h"
#include "runtime/system/disk.h"
#include "schemas/formats/json.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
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

/* Replaces the file by PATH.gz, without a last line that was cut short. Whenever the process dies,
 * one of the two is whole. An empty file is simply removed. */
static int compress_lines(const char *path, struct iop_error *err) {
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

struct archive_sink {
    const char *path;
    iop_time rotate;
    uint64_t file_size;
    DIR *folder; /* locked */
    struct iop_printer file;
    iop_time file_began;
};

static const struct iop_option options[] = {
    { IOP_OPTION(archive_sink, path, TEXT), .help = "The folder that holds the files." },
    { IOP_OPTION(archive_sink, rotate, DURATION), .fallback = "1h", .min = 1000,
      .help = "A new file begins at each multiple of this." },
    { IOP_OPTION(archive_sink, file_size, SIZE), .fallback = "256MiB", .min = 1,
      .help = "A new file also begins when one is this large before compression." },
    { 0 },
};

static int compress_leftovers(const struct archive_sink *self, struct iop_error *err) {
    int rc = 0;
    for (struct dirent *entry = NULL; rc == 0 && (entry = readdir(self->folder));) {
        char *path = iop_format("%s/%s", self->path, entry->d_name);
        if (fnmatch("input-*Z-*.jsonl", entry->d_name, 0) == 0)
            rc = compress_lines(path, err);
        free(path);
    }
    return rc;
}

static int open_archive(void *instance, const struct iop_sink_host *host,
                        struct iop_sink_needs *needs, struct iop_error *err) {
    struct archive_sink *self = instance;
    (void)host;
    *needs = (struct iop_sink_needs){ IOP_BIT(IOP_SAMPLE) | IOP_BIT(IOP_JOB) | IOP_BIT(IOP_GAUGE) |
                                          IOP_BIT(IOP_PROBE) | IOP_BIT(IOP_PROGRESS),
                                      false };
    if (iop_make_folder(self->path, err) != 0)
        return -1;
    self->folder = opendir(self->path);
    if (!self->folder)
        return iop_fail(err, "%s: %s", self->path, strerror(errno));
    if (flock(dirfd(self->folder), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return iop_fail(err, "%s: another process keeps its archive there", self->path);
    return compress_leftovers(self, err);
}

static int begin_file(struct archive_sink *self, struct iop_error *err) {
    char stamp[32];
    struct tm fields;
    self->file_began = iop_wall_clock();
    gmtime_r(&(time_t){ self->file_began / IOP_SECOND }, &fields);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &fields);
    self->file.path = iop_format("%s/input-%s-%06" PRId64 ".jsonl", self->path, stamp,
                                 self->file_began % IOP_SECOND);
    if (iop_printer_open(&self->file, &(struct iop_sink_host){ 0 }, &(struct iop_sink_needs){ 0 },
                         err) != 0)
        return -1;
    return iop_sync_folder(self->path) == 0 ? 0
                                            : iop_fail(err, "%s: %s", self->path, strerror(errno));
}

static void drop_file(struct archive_sink *self) {
    iop_printer_release(&self->file);
    free((char *)self->file.path);
    self->file = (struct iop_printer){ 0 };
}

static int write_record(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct archive_sink *self = instance;
    /* A replay must know how far the jobs were told. The samples show their own progress. */
    if (record->type == IOP_PROGRESS && record->progress->fs)
        return 0;
    if (!self->file.path && begin_file(self, err) != 0)
        return -1;
    iop_json_record(&self->file.text, record, false);
    return iop_printer_settle(&self->file, err);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct archive_sink *self = instance;
    if (!self->file.path)
        return 0;
    if (iop_printer_commit(&self->file, positions, count, err) != 0)
        return -1;
    if ((uint64_t)self->file.committed < self->file_size &&
        iop_round_down(iop_wall_clock(), self->rotate) <= self->file_began)
        return 0;
    int rc = compress_lines(self->file.path, err);
    drop_file(self);
    return rc;
}

static void release(void *instance) {
    struct archive_sink *self = instance;
    drop_file(self);
    if (self->folder)
        closedir(self->folder);
}

const struct iop_sink iop_sink_archive = {
    .plugin = { .name = "archive",
                .summary = "Keeps the input topic in rotated, compressed files that replay reads.",
                .options = options,
                .size = sizeof(struct archive_sink),
                .release = release },
    .input = IOP_SINK_SAMPLES,
    .open = open_archive,
    .write = write_record,
    .commit = commit,
};
