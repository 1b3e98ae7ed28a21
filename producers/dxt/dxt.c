/* Reads the traces that darshan-dxt-parser prints. They have a job's header, and a block of rows
 * for each file and rank. */
#include "runtime/base/scan.h"
#include "runtime/parsing/benchmarks.h"

struct dxt {
    const char *job, *user, *program, *file;
    const struct iop_name *host, *fs;
    iop_time start, end; /* of the job; 0 without a header */
    uint64_t ranks;
    bool has_told_job, has_rows;
};

static void release(void *instance) {
    struct dxt *self = instance;
    free((char *)self->job);
    free((char *)self->user);
    free((char *)self->program);
    free((char *)self->file);
}

/* What follows `label` in the text, or NULL. */
static char *after(char *text, const char *label) {
    char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

static int take_block_line(struct dxt *self, struct iop_names *names, char *text,
                           struct iop_error *err) {
    char *value = NULL;
    if (iop_starts_with(text, "file_id:")) {
        value = after(text, ", file_name: ");
        free((char *)self->file);
        self->file = value && *iop_trim(value) ? iop_strdup(iop_trim(value)) : NULL;
        self->host = self->fs = NULL;
        return self->file ? 0 : iop_fail(err, "expected a file_name after the file_id");
    }
    value = after(text, "hostname:");
    if (iop_starts_with(text, "rank:") && value && *iop_trim(value))
        return iop_intern_checked(names, iop_trim(value), &self->host, err);
    value = strstr(text, ", fs_type:");
    if (iop_starts_with(text, "mnt_pt: /") && value) {
        *value = '\0';
        return iop_intern_checked(names, strchr(text, '/'), &self->fs, err);
    }
    return 0;
}

static int take_time(const char *word, iop_time *time, struct iop_error *err) {
    return iop_scan_seconds(word, time) && *time < IOP_TIME_LIMIT
               ? 0
               : iop_fail(err, "expected a time in seconds, got \"%.40s\"", word);
}

static int take_comment(struct dxt *self, struct iop_names *names, char *text,
                        struct iop_error *err) {
    if (iop_starts_with(text, "darshan log version:")) { /* the next of several joined logs */
        release(self);
        *self = (struct dxt){ .has_rows = self->has_rows };
    }
    const char *key = iop_next_word(&text);
    if (strcmp(key, "DXT,") == 0)
        return take_block_line(self, names, text, err);
    if (strcmp(key, "*ERROR*:") == 0 || strcmp(key, "*WARNING*:") == 0)
        return strstr(text, "LUSTRE module") ? 0 /* it has only the files' layouts */
                                             : iop_fail(err, "Darshan says: %.200s", text);
    const char *value = iop_next_word(&text), *slash = strrchr(value, '/');
    if (strcmp(key, "jobid:") == 0 && *value)
        iop_update_text(&self->job, value);
    else if (strcmp(key, "uid:") == 0 && *value)
        iop_update_text(&self->user, value);
    else if (strcmp(key, "exe:") == 0 && *value)
        iop_update_text(&self->program, slash ? slash + 1 : value);
    else if (strcmp(key, "nprocs:") == 0 && !iop_scan_count(value, &self->ranks))
        self->ranks = 0;
    else if (strcmp(key, "start_time:") == 0)
        return take_time(value, &self->start, err);
    else if (strcmp(key, "end_time:") == 0)
        return take_time(value, &self->end, err);
    return 0;
}

static int take_count(char **rest, const char *name, uint64_t *count, struct iop_error *err) {
    const char *word = iop_next_word(rest);
    return iop_scan_count(word, count) ? 0
                                       : iop_fail(err, "expected %s, got \"%.40s\"", name, word);
}

/* Darshan has -1 for MPI-IO before version 3.2, and if it was built with Open MPI. */
static int take_offset(char **rest, uint64_t *offset, struct iop_error *err) {
    const char *word = iop_next_word(rest);
    *offset = IOP_NO_COUNT;
    return strcmp(word, "-1") == 0 || iop_scan_count(word, offset)
               ? 0
               : iop_fail(err, "expected an offset, got \"%.40s\"", word);
}

/* A call in a library's constructor comes a little before the job's start. */
static int take_job_time(const struct dxt *self, char **rest, iop_time *time,
                         struct iop_error *err) {
    const char *word = iop_next_word(rest);
    if (take_time(word + (*word == '-'), time, err) != 0)
        return -1;
    *time = *word == '-' ? IOP_MAX(self->start - *time, 0) : self->start + *time;
    return *time < IOP_TIME_LIMIT ? 0 : iop_fail(err, "the time %.40s is out of range", word);
}

static int take_row(char *rest, const struct dxt *self, struct iop_access *access,
                    struct iop_error *err) {
    const char *module = iop_next_word(&rest);
    uint64_t segment = 0;
    access->layer = strcmp(module, "X_MPIIO") == 0 ? IOP_LAYER_MPIIO : IOP_LAYER_POSIX;
    if (access->layer == IOP_LAYER_POSIX && strcmp(module, "X_POSIX") != 0)
        return iop_fail(err, "expected X_POSIX or X_MPIIO, got \"%.40s\"", module);
    if (take_count(&rest, "a rank", &access->rank, err) != 0)
        return -1;
    const char *op = iop_next_word(&rest);
    access->op = strcmp(op, "write") == 0 ? IOP_ACCESS_WRITE : IOP_ACCESS_READ;
    if (access->op == IOP_ACCESS_READ && strcmp(op, "read") != 0)
        return iop_fail(err, "expected read or write, got \"%.40s\"", op);
    if (take_count(&rest, "a segment's number", &segment, err) != 0 ||
        take_offset(&rest, &access->offset, err) != 0 ||
        take_count(&rest, "a length", &access->size, err) != 0 ||
        take_job_time(self, &rest, &access->start, err) != 0 ||
        take_job_time(self, &rest, &access->end, err) != 0)
        return -1;
    if (!self->file)
        return iop_fail(err, "no file_name comes before this row");
    access->end = IOP_MAX(access->end, access->start);
    return iop_access_fits(access) ? 0 : iop_fail(err, "the request ends beyond any file");
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct dxt *self = instance;
    char *text = iop_skip_blanks(line->text);
    if (*text == '#')
        return take_comment(self, host->names, iop_skip_blanks(text + 1), err);
    struct iop_access access = { .job = self->job,
                                 .host = self->host,
                                 .fs = self->fs,
                                 .file = self->file,
                                 .ranks = self->ranks,
                                 .process = IOP_NO_COUNT };
    if (take_row(text, self, &access, err) != 0)
        return -1;
    if (!self->has_told_job && self->job && self->start)
        iop_emit(&host->out, IOP_JOB,
                 &(struct iop_job){ .id = self->job,
                                    .user = self->user,
                                    .name = self->program,
                                    .gpus = IOP_NO_COUNT,
                                    .start = self->start,
                                    .end = self->end >= self->start ? self->end : IOP_NO_TIME });
    self->has_told_job = self->has_rows = true;
    iop_emit(&host->out, IOP_ACCESS, &access);
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    (void)host;
    return ((const struct dxt *)instance)->has_rows
               ? 0
               : iop_fail(err, "the log has no trace; Darshan keeps one if the job runs with "
                               "DXT_ENABLE_IO_TRACE=1");
}

/* Not by the job's header, which darshan-parser prints too. */
static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, "# DXT, file_id:") ||
           iop_starts_with(line, "# DXT_POSIX module data") ||
           iop_starts_with(line, "# DXT_MPIIO module data");
}

const struct iop_producer iop_producer_dxt = {
    .plugin = { .name = "dxt",
                .summary = "Traced reads and writes, from Darshan's logs or their DXT text.",
                .size = sizeof(struct dxt),
                .release = release },
    .yields = IOP_ACCESS,
    .recognise = recognise,
    .parse = parse,
    .finish = finish,
    .binary =
        &(const struct iop_binary_form){ "a binary Darshan log", iop_is_binary_darshan_log,
                                         .program = "darshan-dxt-parser",
                                         .flag = "--show-incomplete", .announced_by = "\n# DXT_" },
};
