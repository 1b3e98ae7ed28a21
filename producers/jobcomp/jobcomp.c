/* The log of Slurm's jobcomp/filetxt. A line break in a name or folder spreads a record over
 * several lines, and a crash can leave two in one. */
#include "producers/jobcomp/record.h"
#include "runtime/plugin/plugin.h"
#include "runtime/util/scan.h"
#include "schemas/buffer.h"

#include <inttypes.h>

enum { RECORD_LIMIT = 8 << 20 };

struct jobcomp {
    struct iop_buffer record; /* that may go on in the next line */
    struct iop_hosts hosts;
    bool has_begun;
};

static int take_record(void *instance, const struct iop_producer_host *host,
                       struct iop_error *err) {
    struct jobcomp *self = instance;
    struct iop_logged_job logged;
    if (self->record.size == 0)
        return 0;
    char *record = iop_buffer_text(&self->record);
    self->record.size = 0;
    if (iop_jobcomp_read(record, &logged, err) != 0 ||
        iop_emit_logged_job(&logged, host->names, &self->hosts, &host->out, err) != 0)
        return iop_fail_at(err, "job %" PRIu64, logged.id);
    return 0;
}

/* Takes what precedes the first record of a line. */
static int continue_record(struct jobcomp *self, const char *text, size_t length,
                           struct iop_error *err) {
    if (text + length <= iop_skip_blanks(text))
        return 0;
    if (self->record.size == 0)
        return self->has_begun && *text != '#' ? iop_fail(err, "expected JobId= and UserId=") : 0;
    if (self->record.size + length > RECORD_LIMIT) {
        self->record.size = 0;
        return iop_fail(err, "the record is longer than %d MiB", RECORD_LIMIT >> 20);
    }
    iop_buffer_putc(&self->record, '\n');
    iop_buffer_add(&self->record, text, length);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct jobcomp *self = instance;
    struct iop_error later; /* the first fault is the one told */
    const char *end = line->text + line->length, *next = iop_jobcomp_find(line->text);
    int rc = continue_record(self, line->text, (size_t)((next ? next : end) - line->text), err);
    while (next) {
        const char *record = next;
        next = iop_jobcomp_find(record + 1);
        if (take_record(self, host, rc ? &later : err) != 0 && rc == 0)
            rc = iop_fail_at(err, "the record before this one");
        iop_buffer_add(&self->record, record, (size_t)((next ? next : end) - record));
        self->has_begun = true;
    }
    if (iop_jobcomp_ends(line->text) && take_record(self, host, rc ? &later : err) != 0)
        return -1;
    return rc;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    line = iop_skip_blanks(line);
    return iop_starts_with(line, "JobId=") && iop_jobcomp_find(line) == line;
}

static void release(void *instance) {
    struct jobcomp *self = instance;
    iop_buffer_free(&self->record);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_jobcomp = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "jobcomp",
                .summary = "Slurm's job completion log, from jobcomp/filetxt.",
                .size = sizeof(struct jobcomp),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
    .finish = take_record,
};
