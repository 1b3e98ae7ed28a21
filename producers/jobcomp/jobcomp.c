/* The log of Slurm's jobcomp/filetxt. A line break in a name or folder spreads a record over
 * several lines, and a crash can leave two in one. */
#include "producers/jobcomp/record.h"
#include "runtime/base/scan.h"
#include "runtime/parsing/repeated_hour.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>

enum { RECORD_LIMIT = 8 << 20 };

struct jobcomp {
    struct iop_buffer record; /* that may go on in the next line */
    struct iop_hosts hosts;
    bool has_begun;
    /* A job is logged as it ends, so the log's order settles ends in the hour that repeats. */
    struct iop_repeated_hour hour;
    struct iop_placed_time end; /* of the latest line that has one */
    bool knows_order;
};

static bool note_end(void *instance, struct iop_line *line) {
    struct jobcomp *self = instance;
    if (iop_jobcomp_end_time(line->text, &self->end.moment)) {
        self->end.position++;
        if (!self->knows_order)
            iop_repeated_hour_note(&self->hour, &self->end);
    }
    return true;
}

static void follow_order(struct jobcomp *self, const struct iop_producer_host *host,
                         struct iop_line *line) {
    note_end(self, line);
    const struct iop_placed_time end = self->end;
    if (self->knows_order || end.moment.earlier == end.moment.later || !host->look_ahead)
        return;
    host->look_ahead(host->file, note_end, self);
    self->end = end;
    self->knows_order = true;
}

static int take_record(void *instance, const struct iop_producer_host *host,
                       struct iop_error *err) {
    struct jobcomp *self = instance;
    struct iop_logged_job logged;
    if (self->record.size == 0)
        return 0;
    char *record = iop_buffer_text(&self->record);
    self->record.size = 0;
    bool is_ambiguous = self->end.moment.earlier != self->end.moment.later;
    iop_time end = is_ambiguous ? iop_repeated_hour_settle(&self->hour, &self->end) : IOP_NO_TIME;
    int rc = iop_jobcomp_read(record, end, &logged, err);
    rc = rc ? rc : iop_emit_logged_job(&logged, host->names, &self->hosts, &host->out, err);
    if (rc != 0)
        iop_error_prefix(err, "job %" PRIu64, logged.id);
    return rc;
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
        int fault = take_record(self, host, rc ? &later : err);
        if (fault != 0 && rc == 0)
            iop_error_prefix(err, "the record before this one");
        rc = rc ? rc : fault;
        iop_buffer_add(&self->record, record, (size_t)((next ? next : end) - record));
        self->has_begun = true;
    }
    follow_order(self, host, line);
    int fault = iop_jobcomp_ends(line->text) ? take_record(self, host, rc ? &later : err) : 0;
    return rc ? rc : fault;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    line = iop_skip_blanks(line);
    return iop_starts_with(line, "JobId=") && iop_jobcomp_find(line) == line;
}

static void release(void *instance) {
    struct jobcomp *self = instance;
    iop_buffer_free(&self->record);
    iop_repeated_hour_free(&self->hour);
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
