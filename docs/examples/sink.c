/* A sink that appends a line to a file for each job that has ended: its start, revision, bytes
 * written, id and file system. Of two lines for one run, the higher revision counts. */
#include <iopulse/plugin.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct ledger {
    const char *path;
    FILE *file;
};

static const struct iopulse_option options[] = {
    { IOPULSE_OPTION(ledger, path, TEXT), .help = "The file to append to." },
    { 0 },
};

static int check(struct ledger *ledger, struct iopulse_call *call, bool worked) {
    return worked ? 0 : iopulse->fail(call, "%s: %s", ledger->path, strerror(errno));
}

static int open_ledger(void *self, struct iopulse_call *call) {
    struct ledger *ledger = self;
    ledger->file = fopen(ledger->path, "ae");
    return check(ledger, call, ledger->file != NULL);
}

static int add_line(void *self, struct iopulse_call *call, const struct iopulse_record *profile) {
    struct ledger *ledger = self;
    uint64_t written = iopulse->count(profile, "write.bytes");
    if (!iopulse->count(profile, "final") || written == IOPULSE_NO_COUNT)
        return 0;
    int length = fprintf(ledger->file, "%" PRId64 " %" PRIu64 " %" PRIu64 " %s %s\n",
                         iopulse->time(profile, "start") / IOPULSE_SECOND,
                         iopulse->count(profile, "revision"), written,
                         iopulse->text(profile, "job"), iopulse->text(profile, "fs"));
    return check(ledger, call, length > 0);
}

static int commit(void *self, struct iopulse_call *call) {
    struct ledger *ledger = self;
    return check(ledger, call, fflush(ledger->file) == 0 && fsync(fileno(ledger->file)) == 0);
}

static void release(void *self) {
    struct ledger *ledger = self;
    if (ledger->file)
        fclose(ledger->file);
}

static const struct iopulse_plugin plugin = {
    .kind = IOPULSE_SINK,
    .name = "example-ledger",
    .summary = "Appends what each finished job wrote to a file.",
    .options = options,
    .size = sizeof(struct ledger),
    .release = release,
    .takes = "profile",
    .open = open_ledger,
    .write = add_line,
    .commit = commit,
};

IOPULSE_EXPORT(plugin);
