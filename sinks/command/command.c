/* Runs a program of the site for each change of an alert, one at a time and in their order. The
 * alert is only ever on the program's standard input, as one line of JSON. No shell is involved,
 * and nothing of the alert gets into arguments or the environment, because users choose parts of
 * it. */
#include "runtime/alerts/choice.h"
#include "runtime/notify/outbox.h"
#include "runtime/system/subprocess.h"
#include "schemas/formats/json.h"

#include <sysexits.h>

struct command {
    const char *program, *arguments;
    iop_time timeout;
    uint64_t tries;
    unsigned severity;
    bool replayed;
    const struct iop_sink_host *host;
    char *words;
    IOP_VECTOR(char *) argv;
    struct iop_outbox outbox;
};

struct waiting_change {
    char *name, *json;
    uint64_t failures;
};

static int check_program(const char *path, struct iop_error *err) {
    return *path == '/' ? 0 : iop_fail(err, "expected a path that begins with /, got \"%s\"", path);
}

static const struct iop_option options[] = {
    { IOP_OPTION(command, program, TEXT), .check = check_program,
      .help =
          "The whole path of the program that gets each alert, as JSON on its standard input." },
    { IOP_OPTION(command, arguments, TEXT),
      .help = "Its arguments, with blanks between. No shell reads them, so quotes mean nothing." },
    { IOP_OPTION(command, timeout, DURATION), .fallback = "10s", .min = IOP_SECOND / 100,
      .max = IOP_MINUTE, .help = "After so long, the program and its children are killed." },
    { IOP_OPTION(command, tries, COUNT), .fallback = "3", .min = 1,
      .help = "An alert is given up when the program has failed so often for it. Exit status 75 "
              "does not count, and means that it should be tried again later." },
    IOP_ALERT_CHOICE_OPTIONS(command, "warning"),
    { 0 },
};

static enum iop_delivery deliver(void *instance, void *item, struct iop_error *err) {
    const struct command *self = instance;
    struct waiting_change *change = item;
    int status = iop_subprocess_run(self->argv.item, change->json, self->timeout, err);
    if (status == 0)
        return IOP_DELIVERY_DONE;
    iop_error_prefix(err, "%s", self->program);
    if (status < 0 || status == EX_TEMPFAIL || ++change->failures < self->tries)
        return IOP_DELIVERY_FAILED;
    iop_log("command: the alert %s is given up: %s", change->name, err->text);
    return IOP_DELIVERY_DONE;
}

static void free_change(void *item) {
    struct waiting_change *change = item;
    free(change->name);
    free(change->json);
    free(change);
}

static int open_command(void *instance, const struct iop_sink_host *host,
                        struct iop_sink_needs *needs, struct iop_error *err) {
    struct command *self = instance;
    char *rest = NULL;
    (void)err;
    self->host = host;
    self->outbox = (struct iop_outbox){ .deliver = deliver, .free_item = free_change };
    self->words = iop_strdup(self->arguments ? self->arguments : "");
    *IOP_PUSH(self->argv) = (char *)self->program;
    for (char *text = self->words; (*IOP_PUSH(self->argv) = strtok_r(text, " \t", &rest));)
        text = NULL;
    *needs = (struct iop_sink_needs){ .types = IOP_BIT(IOP_ALERT) };
    return 0;
}

/* The host notes its position after each alert, so that a restart repeats at most one. */
static int write_alert(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct command *self = instance;
    const struct iop_alert *alert = record->alert;
    struct iop_buffer json = { 0 };
    (void)err;
    if (!iop_alert_is_chosen(alert, self->severity, self->replayed))
        return 0;
    struct waiting_change *change = *IOP_PUSH(self->outbox.waiting) = iop_alloc(sizeof *change);
    iop_json_record(&json, record, true);
    change->name = iop_format("%s (%s)", alert->id, alert->state);
    change->json = iop_buffer_text(&json);
    return IOP_SINK_FULL;
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct command *self = instance;
    (void)positions;
    (void)count;
    return iop_outbox_commit(&self->outbox, self, self->host, err);
}

static void release(void *instance) {
    struct command *self = instance;
    iop_outbox_free(&self->outbox);
    free((void *)self->argv.item);
    free(self->words);
}

const struct iop_sink iop_sink_command = {
    .plugin = { .name = "command",
                .summary = "Gives each alert to a program of the site, as JSON.",
                .options = options,
                .size = sizeof(struct command),
                .release = release },
    .destination = "program",
    .input = IOP_SINK_ALERTS,
    .keeps_time = true,
    .open = open_command,
    .write = write_alert,
    .commit = commit,
};
