/* A producer for a made-up file system, whose client has a line for each mount in /proc:
 *
 *     examplefs scratch 1048576 4096        the bytes read and written since it was mounted */
#include <iopulse/plugin.h>

#include <stdlib.h>
#include <string.h>

static bool recognise(const void *self, const char *line) {
    (void)self;
    return strncmp(line, "examplefs ", 10) == 0;
}

static int parse(void *self, struct iopulse_call *call, char *line) {
    static const char *const counters[] = { "read_bytes", "write_bytes" };
    char *rest = NULL;
    if (!recognise(self, line))
        return *line ? iopulse->fail(call, "expected \"examplefs NAME READ WRITTEN\"") : 0;
    iopulse->begin(call, "reading");
    iopulse->set_text(call, "fs", strtok_r(line + 10, " ", &rest));
    for (size_t i = 0; i < 2; i++) {
        const char *word = strtok_r(NULL, " ", &rest);
        if (!word || word[strspn(word, "0123456789")] || strlen(word) > 19)
            return iopulse->fail(call, "%s is not a count", counters[i]);
        iopulse->set_count(call, counters[i], strtoull(word, NULL, 10));
    }
    return iopulse->emit(call); /* the host knows the node and the time */
}

static void plan(void *self, struct iopulse_call *call) {
    (void)self;
    iopulse->read_files(call, "/proc/fs/examplefs/stats");
}

static const struct iopulse_plugin plugin = {
    .kind = IOPULSE_PRODUCER,
    .name = "example-fs",
    .summary = "The client counters of a made-up file system.",
    .snapshots = true,
    .recognise = recognise,
    .parse = parse,
    .plan = plan,
    .found_by = "/proc/fs/examplefs",
};

IOPULSE_EXPORT(plugin);
