#include "runtime/input/file_walk.h"

#include "runtime/base/scan.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_PROGRAMS = 16 };

/* A file whose program is printing it. */
struct waiting_file {
    struct iop_stream *stream;
    struct iop_reader *reader;
};

struct visit {
    struct iop_input_context *input_context;
    iop_file_visitor visit;
    void *context;
    struct waiting_file waiting[MOST_PROGRAMS]; /* the oldest first */
    size_t waiting_count, programs;
};

static int read_member(const struct visit *visit, struct iop_reader *reader,
                       struct iop_error *err) {
    const struct iop_producer *next = iop_reader_announced(reader);
    int rc = visit->visit(visit->context, reader, err);
    if (rc == 0 && next)
        rc = iop_reader_restart(reader, next, err)
                 ? iop_fail_at(err, "%s", iop_stream_name(reader->stream))
                 : visit->visit(visit->context, reader, err);
    return iop_skipped_lines_check(&visit->input_context->skipped_lines, err) ? -1 : rc;
}

/* Visits the waiting files until so many are left. If `rc` is a failure, it only closes them. */
static int serve_waiting(struct visit *visit, size_t left, int rc, struct iop_error *err) {
    while (visit->waiting_count > left) {
        struct waiting_file file = *visit->waiting;
        memmove(visit->waiting, visit->waiting + 1, --visit->waiting_count * sizeof file);
        rc = rc ? rc : read_member(visit, file.reader, err);
        iop_reader_close(file.reader);
        free(file.reader);
        iop_stream_close(file.stream);
    }
    return rc;
}

/* For a file that could not be opened, with the cause in *err. */
static int pass_over(const struct visit *visit, const struct iop_stream *stream, bool named,
                     struct iop_error *err) {
    struct iop_input_context *input_context = visit->input_context;
    bool is_empty = strcmp(err->text, iop_empty_file) == 0;
    if (iop_skipped_lines_check(&input_context->skipped_lines, err) != 0)
        return -1;
    if (named && !iop_stream_is_tar(stream) && !is_empty)
        return iop_fail_at(err, "%s", iop_stream_name(stream));
    input_context->empty_files += is_empty;
    iop_skip_line(&input_context->skipped_lines, iop_stream_name(stream), 0, err->text);
    return 0;
}

/* Sets *stream to NULL if the file waits. One in an archive cannot, since the stream moves on. */
static int visit_member(struct visit *visit, struct iop_stream **stream, bool named,
                        struct iop_error *err) {
    struct iop_reader *reader = iop_alloc(sizeof *reader);
    int rc = iop_reader_open(reader, visit->input_context, *stream, err);
    if (rc == 0 && reader->converter && reader->producer->binary->program &&
        !iop_stream_is_tar(*stream)) {
        visit->waiting[visit->waiting_count++] = (struct waiting_file){ *stream, reader };
        *stream = NULL;
        return serve_waiting(visit, visit->programs - 1, 0, err);
    }
    if (rc != 0)
        rc = pass_over(visit, *stream, named, err);
    else
        rc = serve_waiting(visit, 0, 0, err) ? -1 : read_member(visit, reader, err);
    iop_reader_close(reader);
    free(reader);
    return rc;
}

/* A file in a folder that cannot be opened may well be a log. */
static int visit_file(struct visit *visit, const char *path, bool named, struct iop_error *err) {
    struct iop_stream *stream = iop_stream_open(path, err);
    int more = stream ? 1 : -1, rc = 0;
    bool is_open = stream != NULL;
    while (rc == 0 && stream && (more = iop_stream_next(stream, err)) > 0)
        rc = visit_member(visit, &stream, named, err);
    iop_stream_close(stream);
    if (is_open || named)
        return more < 0 ? -1 : rc;
    iop_report_unclear(visit->input_context, path, 0,
                       iop_starts_with(err->text, path) ? err->text + strlen(path) + strlen(": ")
                                                        : err->text);
    return iop_skipped_lines_check(&visit->input_context->skipped_lines, err);
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static int visit_folder(struct visit *visit, const char *path, struct iop_error *err) {
    FTS *walk =
        fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    if (!walk)
        return iop_fail(err, "%s: %s", path, strerror(errno));
    int rc = 0;
    for (FTSENT *entry = fts_read(walk); entry && rc == 0; entry = fts_read(walk)) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            rc = visit_file(visit, entry->fts_path, false, err);
        else if (entry->fts_info == FTS_SLNONE)
            iop_skip_line(&visit->input_context->skipped_lines, entry->fts_path, 0,
                          "the link leads nowhere");
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                 entry->fts_info == FTS_NS)
            rc = iop_fail(err, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    }
    fts_close(walk);
    return rc;
}

int iop_visit_paths(struct iop_input_context *input_context, const char *const *paths, size_t count,
                    iop_file_visitor visit, void *context, struct iop_error *err) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    struct visit each = { input_context, visit, context,
                          .programs = (size_t)IOP_MIN(IOP_MAX(cores, 2) + 1, MOST_PROGRAMS) };
    int rc = 0;
    for (const char *const *path = paths; path < paths + count && rc == 0; path++) {
        struct stat status;
        bool is_folder =
            strcmp(*path, "-") != 0 && stat(*path, &status) == 0 && S_ISDIR(status.st_mode);
        rc = is_folder ? visit_folder(&each, *path, err) : visit_file(&each, *path, true, err);
    }
    return serve_waiting(&each, 0, rc, err);
}

int iop_visit_files(struct iop_input_context *input_context, const char *path,
                    iop_file_visitor visit, void *context, struct iop_error *err) {
    return iop_visit_paths(input_context, &path, 1, visit, context, err);
}
