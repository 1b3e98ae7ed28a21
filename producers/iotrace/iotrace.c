/* Reads the files that `iopulse trace` writes, whose lines schemas/records/trace_file.h defines. */
#include "runtime/base/scan.h"
#include "runtime/plugin/contract.h"
#include "schemas/records/trace_file.h"

#include <inttypes.h>

struct iotrace_file {
    char *path;
    const struct iop_name *fs;
};

/* What one header begins. Each line builds on those before it. */
struct iotrace {
    enum { OUTSIDE, READING, SKIPPING } stage;
    const char *job, *user, *program;
    IOP_VECTOR(char *) routines;
    IOP_VECTOR(struct iotrace_file) files; /* by slot */
    const char *last_path;
    struct iop_access access; /* the last one */
    uint64_t offset, size;    /* where the last request ended, and its size */
    iop_time began, time;
    bool in_call, has_told_job;
};

static void release(void *instance) {
    struct iotrace *self = instance;
    IOP_EACH (routine, self->routines)
        free(*routine);
    IOP_EACH (file, self->files)
        free(file->path);
    free(self->routines.item);
    free(self->files.item);
    free((char *)self->job);
    free((char *)self->user);
    free((char *)self->program);
}

static int begin_program(struct iotrace *self, const char *version, struct iop_error *err) {
    uint64_t number = 0;
    release(self);
    *self = (struct iotrace){ .stage = SKIPPING,
                              .access = { .rank = IOP_NO_COUNT, .process = IOP_NO_COUNT } };
    if (!iop_scan_count(version, &number) || number != IOP_TRACE_VERSION)
        return iop_fail(err, "the trace has version %.20s, and this iopulse reads only %d", version,
                        IOP_TRACE_VERSION);
    self->stage = READING;
    return 0;
}

/* In place: "%0A" stands for a line end. */
static char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; to++) {
        bool is_code = *from == '%' && strspn(from + 1, "0123456789ABCDEF") >= 2;
        *to = *from;
        if (is_code)
            *to = (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16);
        from += is_code ? 3 : 1;
    }
    *to = '\0';
    return text;
}

static bool take_thread(struct iotrace *self, const char *value) {
    uint64_t thread = 0;
    bool is_number = iop_scan_count(value, &thread) && thread <= UINT32_MAX;
    self->access.thread = (uint32_t)thread;
    return is_number;
}

/* Facts that this version does not know are left alone. */
static bool take_fact(struct iotrace *self, struct iop_names *names, char *rest) {
    const char *name = iop_next_word(&rest), *value = unescape(rest);
    uint64_t start = 0;
    if (strcmp(name, "job") == 0)
        iop_update_text(&self->job, *value ? value : NULL);
    else if (strcmp(name, "user") == 0)
        iop_update_text(&self->user, value);
    else if (strcmp(name, "program") == 0)
        iop_update_text(&self->program, value);
    else if (strcmp(name, "host") == 0)
        return iop_intern_checked(names, value, &self->access.host, &(struct iop_error){ "" }) == 0;
    else if (strcmp(name, "process") == 0)
        return iop_scan_count(value, &self->access.process);
    else if (strcmp(name, "rank") == 0)
        return iop_scan_count(value, &self->access.rank);
    if (strcmp(name, "thread") == 0)
        return take_thread(self, value);
    if (strcmp(name, "start") != 0)
        return true;
    bool is_time = iop_scan_count(value, &start) && start < IOP_TIME_LIMIT;
    self->began = self->time = (iop_time)start;
    return is_time;
}

static bool take_file(struct iotrace *self, struct iop_names *names, const char *at) {
    uint64_t slot = 0, shared = 0, mount = 0;
    const char *last = self->last_path ? self->last_path : "";
    at = iop_trace_get(iop_trace_get(iop_trace_get(at, &slot), &shared), &mount);
    if (!at || slot >= IOP_TRACE_SLOTS || shared > strlen(last))
        return false;
    char *path = iop_format("%.*s%s", (int)shared, last, unescape((char *)at));
    struct iotrace_file *file = &IOP_AT(self->files, slot);
    bool has_mount = mount > 0 && mount <= IOP_MIN(strlen(path), IOP_NAME_LIMIT);
    free(file->path);
    *file = (struct iotrace_file){ path, has_mount ? iop_intern(names, path, mount) : NULL };
    self->last_path = path;
    return *path && strlen(path) < IOP_TRACE_PATH_LIMIT;
}

/* The end of an operation's line. A size is one more than itself, or 0 for the same again. */
static bool take_extent(struct iotrace *self, const char *at) {
    struct iop_access *access = &self->access;
    uint64_t step = 0, size = 0;
    access->offset = IOP_NO_COUNT;
    access->size = 0;
    if (iop_trace_has_size(access->op)) {
        at = iop_trace_get(at, &size);
        access->size = self->size = size ? size - 1 : self->size;
    }
    if (iop_trace_has_offset(access->op)) {
        at = iop_trace_get(at, &step);
        access->offset = iop_trace_follow(self->offset, step);
        self->offset = access->offset + access->size;
    }
    return at && !*at &&
           (!iop_trace_has_offset(access->op) ||
            (access->offset != IOP_NO_COUNT && iop_access_fits(access)));
}

static bool take_call(struct iotrace *self, const char *at) {
    const char *letter = strchr(IOP_TRACE_OPS, *at);
    uint64_t routine = 0, slot = 0, step = 0, duration = 0;
    at = iop_trace_get(iop_trace_get(at + 1, &routine), &slot);
    at = iop_trace_get(iop_trace_get(at, &step), &duration);
    uint64_t start = iop_trace_follow((uint64_t)self->time, step);
    if (!letter || !at || routine >= self->routines.count || slot >= self->files.count ||
        !self->files.item[slot].path || start >= IOP_TIME_LIMIT ||
        duration >= IOP_TIME_LIMIT - start || self->access.process == IOP_NO_COUNT)
        return false;
    struct iop_access *access = &self->access;
    access->op = (enum iop_access_op)strcspn(IOP_TRACE_OPS, (char[]){ *letter, '\0' });
    access->layer = slot % IOP_LAYERS;
    access->job = self->job;
    access->routine = self->routines.item[routine];
    access->file = self->files.item[slot].path;
    access->fs = self->files.item[slot].fs;
    access->start = (iop_time)start;
    access->end = self->time = (iop_time)(start + duration);
    return take_extent(self, at);
}

static void tell(struct iotrace *self, const struct iop_output *out) {
    if (!self->has_told_job && self->job)
        iop_emit(out, IOP_JOB,
                 &(struct iop_job){ .id = self->job,
                                    .user = self->user,
                                    .name = self->program,
                                    .gpus = IOP_NO_COUNT,
                                    .start = self->began,
                                    .end = IOP_NO_TIME,
                                    .partial = true });
    self->has_told_job = self->in_call = true;
    iop_emit(out, IOP_ACCESS, &self->access);
}

/* Returns whether the line is sound. */
static bool take_line(struct iotrace *self, const struct iop_producer_host *host, char *text) {
    bool was_in_call = self->in_call;
    self->in_call = false;
    if (*text == IOP_TRACE_FACT)
        return take_fact(self, host->names, text + 1);
    if (*text == IOP_TRACE_FILE)
        return take_file(self, host->names, text + 1);
    if (*text == IOP_TRACE_ROUTINE) {
        *IOP_PUSH(self->routines) = iop_strdup(text + 1);
        return true;
    }
    self->access.same_call = *text == IOP_TRACE_PIECE;
    if (self->access.same_call ? !was_in_call || !take_extent(self, text + 1)
                               : !take_call(self, text))
        return false;
    tell(self, &host->out);
    return true;
}

/* The count may be followed by the slot of the file. */
static int tell_loss(const struct iotrace *self, const char *at, struct iop_error *err) {
    uint64_t lost = 0, slot = 0;
    if (iop_trace_get(iop_trace_get(at, &lost), &slot) && slot < self->files.count &&
        self->files.item[slot].path)
        return iop_fail(err,
                        "text that the tracer could not record, so bytes may be missing for %s",
                        self->files.item[slot].path);
    return iop_fail(err, "%" PRIu64 " operations that the tracer could not record", lost);
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct iotrace *self = instance;
    if (iop_starts_with(line->text, IOP_TRACE_MAGIC))
        return begin_program(self, line->text + strlen(IOP_TRACE_MAGIC), err);
    if (self->stage == SKIPPING)
        return 0;
    if (self->stage == OUTSIDE)
        return iop_fail(err, "the line comes before the trace's header");
    if (*line->text == IOP_TRACE_STOPPED)
        return iop_fail(err, "what the process did from here on, as the tracer could write no "
                             "more; its disk may have been full");
    if (*line->text == IOP_TRACE_LOST && iop_trace_get(line->text + 1, &(uint64_t){ 0 }))
        return tell_loss(self, line->text + 1, err);
    if (line->unterminated)
        return iop_fail(err, "the last line has no end, so the trace was cut short");
    if (!line->follows_gap && take_line(self, host, line->text))
        return 0;
    self->stage = SKIPPING;
    return iop_fail(err, "the trace is damaged here, and the rest of it builds on this line");
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return iop_starts_with(line, IOP_TRACE_MAGIC);
}

const struct iop_producer iop_producer_iotrace = {
    .plugin = { .name = "iotrace",
                .summary = "Traced operations, from the files that \"iopulse trace\" writes.",
                .size = sizeof(struct iotrace),
                .release = release },
    .yields = IOP_ACCESS,
    .recognise = recognise,
    .parse = parse,
};
