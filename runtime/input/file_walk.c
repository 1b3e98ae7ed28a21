#include "runtime/input/file_walk.h"

#include "runtime/base/scan.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

struct visit {
    struct iop_input_context *input_context;
    iop_file_visitor visit;
    void *context;
};

static int visit_member(const struct visit *visit, struct iop_stream *stream, bool named,
                        struct iop_error *err) {
    struct iop_reader reader;
    int rc = iop_reader_open(&reader, visit->input_context, stream, err);
    if (rc == 0 || *visit->input_context->skipped_lines.refusal.text) {
        rc = rc ? rc : visit->visit(visit->context, &reader, err);
    } else if (named && !iop_stream_is_tar(stream) && strcmp(err->text, iop_empty_file) != 0) {
        iop_error_prefix(err, "%s", iop_stream_name(stream));
    } else {
        visit->input_context->empty_files += strcmp(err->text, iop_empty_file) == 0;
        iop_skip_line(&visit->input_context->skipped_lines, iop_stream_name(stream), 0, err->text);
        rc = 0;
    }
    iop_reader_close(&reader);
    return iop_skipped_lines_check(&visit->input_context->skipped_lines, err) ? -1 : rc;
}

/* A file in a folder that cannot be opened may well be a log. */
static int visit_file(const struct visit *visit, const char *path, bool named,
                      struct iop_error *err) {
    struct iop_stream *stream = iop_stream_open(path, err);
    int more = stream ? 1 : -1, rc = 0;
    while (rc == 0 && more > 0 && (more = iop_stream_next(stream, err)) > 0)
        rc = visit_member(visit, stream, named, err);
    bool is_open = stream != NULL;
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

static int visit_folder(const struct visit *visit, const char *path, struct iop_error *err) {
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

int iop_visit_files(struct iop_input_context *input_context, const char *path,
                    iop_file_visitor visit, void *context, struct iop_error *err) {
    struct visit each = { input_context, visit, context };
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return visit_folder(&each, path, err);
    return visit_file(&each, path, true, err);
}
