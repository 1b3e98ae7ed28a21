/* A job feed from a live Slurm. squeue has the running jobs and most ends. sacct has the rest: the
 * runs that were requeued, and those that the controller forgot while nobody was asking. */
#include "producers/slurm/queries.h"
#include "producers/slurm/rows.h"
#include "runtime/base/scan.h"
#include "schemas/formats/buffer.h"

/* Users' text ends far sooner. */
enum { LONGEST_ROW = 8 << 20 };

struct slurm {
    const char *squeue, *sacct;
    iop_time interval;
    struct iop_slurm_queries queries;
    char mark[IOP_MARK_LENGTH + 1];
    struct iop_buffer row; /* whole once the next one begins, because a name may have line breaks */
    struct iop_hosts hosts;
    bool is_at_sacct, has_outcome;
};

#define OPTION(key, member, kind) \
    .name = (key), .type = IOP_OPT_##kind, .offset = offsetof(struct slurm, member)

static const struct iop_option options[] = {
    { IOP_OPTION(slurm, squeue, TEXT), .help = "The path of squeue, if it is not in PATH." },
    { IOP_OPTION(slurm, sacct, TEXT), .help = "The path of sacct, if it is not in PATH." },
    { IOP_OPTION(slurm, interval, DURATION), .fallback = "20s", .min = 10000, .max = IOP_HOUR,
      .help =
          "How often Slurm is asked; at most once in agent.interval. Keep it below MinJobAge." },
    { OPTION("lag", queries.lag, DURATION), .fallback = "10s", .max = IOP_HOUR,
      .help = "How long a job's end may take to show in sacct. Results wait this long." },
    { OPTION("deadline", queries.deadline, DURATION), .fallback = "20s", .min = 10000,
      .max = IOP_HOUR, .help = "The time that sacct gets. With squeue, it is twice this." },
    { 0 },
};

static int take_row(struct slurm *self, const struct iop_producer_host *host,
                    struct iop_error *err) {
    if (self->row.size == 0)
        return 0;
    char *row = iop_buffer_text(&self->row);
    self->row.size = 0;
    return iop_slurm_take_row(row, &self->hosts, host, err);
}

/* A site without accounting gets no progress, which says that there is nothing to wait for. */
static int take_outcome(struct slurm *self, const struct iop_producer_host *host, char *said,
                        struct iop_error *err) {
    struct iop_progress books = { .state = IOP_REPORTER_UP };
    struct iop_error reason;
    const char *status = strsep(&said, "|"), *until = strsep(&said, "|");
    if (!said || !iop_slurm_seconds(until, &books.time))
        return iop_fail(err, "the outcome of sacct cannot be read");
    if (strcmp(status, "0") == 0) {
        iop_emit(&host->out, IOP_PROGRESS, &books);
        return take_row(self, host, err);
    }
    self->row.size = 0; /* it may have been cut short */
    if (strcasestr(said, "accounting storage is disabled"))
        return 0;
    if (strcmp(status, "124") == 0 || strcmp(status, "137") == 0) /* from timeout */
        iop_error_set(&reason, "sacct: no answer within slurm.deadline");
    else
        iop_error_set(&reason, "sacct: exit status %s%s%.200s", status, *said ? ": " : "", said);
    books = (struct iop_progress){ .state = IOP_REPORTER_DOWN, .reason = reason.text };
    iop_emit(&host->out, IOP_PROGRESS, &books);
    return 0;
}

/* No user's text comes before the first mark. */
static bool is_marked(struct slurm *self, const char *line) {
    if (!*self->mark && strspn(line, "0123456789abcdef") == IOP_MARK_LENGTH - 1 &&
        line[IOP_MARK_LENGTH - 1] == ':')
        memcpy(self->mark, line, IOP_MARK_LENGTH);
    return *self->mark && iop_starts_with(line, self->mark);
}

static int take_line(struct slurm *self, const struct iop_producer_host *host, char *line,
                     struct iop_error *err) {
    if (is_marked(self, line)) {
        char *rest = line + IOP_MARK_LENGTH;
        self->has_outcome = iop_starts_with(rest, IOP_SACCT_OUTCOME);
        if (self->has_outcome)
            return take_outcome(self, host, rest + strlen(IOP_SACCT_OUTCOME), err);
        int rc = take_row(self, host, err);
        iop_buffer_puts(&self->row, line);
        return rc;
    }
    if (self->row.size == 0)
        return iop_fail(err, "expected a job's row, got \"%.80s\"", line);
    if (self->row.size > LONGEST_ROW)
        return iop_fail(err, "a row is longer than %d MiB", LONGEST_ROW >> 20);
    iop_buffer_printf(&self->row, "\n%s", line);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct slurm *self = instance;
    if (self->has_outcome) /* more of what sacct said */
        return 0;
    bool was_at_sacct = self->is_at_sacct;
    self->is_at_sacct = strcmp(host->path, "sacct") == 0;
    int rc = self->is_at_sacct == was_at_sacct ? 0 : take_row(self, host, err);
    return take_line(self, host, line->text, err) == 0 ? rc : -1;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    return take_row(instance, host, err);
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    struct slurm *self = instance;
    self->queries.squeue = iop_locate_program(self->squeue, "squeue", root, NULL);
    if (!self->queries.squeue)
        return iop_fail(err, "no squeue in PATH; set slurm.squeue");
    self->queries.sacct = iop_locate_program(self->sacct, "sacct", root, NULL);
    return 0;
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct slurm *self = instance;
    plan->interval = self->interval;
    iop_slurm_plan(&self->queries, plan);
}

static void release(void *instance) {
    struct slurm *self = instance;
    free(self->queries.squeue);
    free(self->queries.sacct);
    iop_buffer_free(&self->row);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_slurm = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "slurm",
                .summary = "A job feed from squeue and sacct, for one host of a cluster.",
                .options = options,
                .size = sizeof(struct slurm),
                .release = release },
    .yields = IOP_JOB,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .on_request = true },
};
