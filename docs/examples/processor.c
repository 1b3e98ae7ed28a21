/* A processor that warns when a node has written more to a file system in one UTC day than it
 * should. The alert resolves with the node's first sample of another day. */
#include <iopulse/plugin.h>

#include <string.h>

#define DAY (86400 * IOPULSE_SECOND)

struct budget {
    uint64_t limit;
};

struct usage {
    int64_t day;
    uint64_t written;
};

static const struct iopulse_option options[] = {
    { IOPULSE_OPTION(budget, limit, SIZE), .fallback = "1TiB",
      .help = "What one node may write to one file system in a day." },
    { 0 },
};

static void process(void *self, struct iopulse_call *call, const struct iopulse_record *sample) {
    const struct budget *budget = self;
    const char *fs = iopulse->text(sample, "fs"), *node = iopulse->text(sample, "node");
    uint64_t bytes = iopulse->count(sample, "write_bytes");
    int64_t time = iopulse->time(sample, "t1");
    if (bytes == IOPULSE_NO_COUNT || strcmp(iopulse->text(sample, "side"), "client") != 0)
        return;

    struct usage *usage = iopulse->state(call, sizeof *usage, "%s %s", fs, node);
    if (time / DAY > usage->day) {
        *usage = (struct usage){ .day = time / DAY };
        iopulse->resolve(call, time, "%s %s", fs, node);
    }
    usage->written += bytes;
    if (usage->written <= budget->limit)
        return;
    iopulse->begin(call, "alert");
    iopulse->set_time(call, "time", time);
    iopulse->set_text(call, "fs", fs);
    iopulse->set_text(call, "node", node);
    iopulse->set_count(call, "value", usage->written);
    iopulse->set_count(call, "threshold", budget->limit);
    iopulse->set_text(call, "summary", "A node has written more today than its budget.");
    iopulse->fire(call, "%s %s", fs, node);
}

static const struct iopulse_plugin plugin = {
    .kind = IOPULSE_PROCESSOR,
    .name = "example-budget",
    .summary = "Warns of a node that writes too much in a day.",
    .options = options,
    .size = sizeof(struct budget),
    .takes = "sample",
    .process = process,
};

IOPULSE_EXPORT(plugin);
