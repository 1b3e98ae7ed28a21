/* libFuzzer's entry points. IOPULSE_FUZZ names the target; without it, the targets are listed. */
#include "runtime/base/calendar.h"
#include "runtime/system/disk.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each producer of the program is a target too. */
static const struct {
    const char *name;
    void (*run)(const struct fuzz_input *input);
} others[] = {
    { "any_file", fuzz_any_file },
    { "input_message", fuzz_input_message },
    { "result_message", fuzz_result_message },
    { "alert_message", fuzz_alert_message },
    { "hostlist", fuzz_hostlist },
    { "prefetch_plan", fuzz_prefetch_plan },
    { "trace_samples", fuzz_trace_samples },
    { "times", fuzz_times },
    { "settings", fuzz_settings },
};

static struct {
    const struct iop_program *program;
    struct iop_config *defaults;
    const struct iop_producer *producer;
    void (*run)(const struct fuzz_input *input);
    int fd;
    char *path;
} target;

void fuzz_require(bool holds, const char *what) {
    if (holds)
        return;
    printf("ERROR: expected %s\n", what);
    fflush(stdout);
    abort();
}

int fuzz_take_program(const struct iop_program *program, int argc, char **argv) {
    (void)argc;
    (void)argv;
    target.program = program;
    return 0;
}

static bool offer(const char *name, const char *wanted) {
    if (!wanted)
        puts(name);
    return wanted && strcmp(name, wanted) == 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *wanted = getenv("IOPULSE_FUZZ");
    struct iop_error err;
    fuzz_program_main(*argc, *argv);
    for (const struct iop_producer *const *each = target.program->plugins.producers; *each; each++)
        if (offer((*each)->plugin.name, wanted))
            target.producer = *each;
    for (size_t i = 0; i < IOP_COUNT_OF(others); i++)
        if (offer(others[i].name, wanted))
            target.run = others[i].run;
    if (!wanted)
        exit(0);
    fuzz_require(target.producer || target.run, "IOPULSE_FUZZ to name a target");
    fuzz_require(iop_set_timezone("Europe/Berlin", &err) == 0, "a zone with summer time");
    target.defaults = iop_program_config(target.program);
    target.fd = memfd_create("input", 0);
    target.path = iop_format("/proc/self/fd/%d", target.fd);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_require(ftruncate(target.fd, (off_t)size) == 0 &&
                     iop_write_at(target.fd, bytes, size, 0) == 0,
                 "room for the input");
    struct fuzz_input input = { (const char *)bytes, size,
                                target.path,         target.program,
                                target.defaults,     iop_names_create() };
    if (target.producer)
        fuzz_producer(&input, target.producer);
    else
        target.run(&input);
    iop_names_destroy(input.names);
    return 0;
}
