#include "runtime/files/walk.h"
#include "runtime/plugin/pipeline.h"
#include "tools/cli/sinks.h"
#include "tools/iopulse/commands.h"

static const struct iop_flag flags[] = {
    { "servers", "signature", "servers", NULL },
    { 0 },
};

static int read_file(void *out, struct iop_reader *reader, struct iop_error *err) {
    (void)err;
    while (reader->producer->yields == IOP_ACCESS && iop_reader_step(reader, out))
        ;
    return 0;
}

static int analyse(const struct iop_invocation *call, const struct iop_output *out,
                   struct iop_error *err) {
    struct iop_reading_room room = { call->program->plugins.producers, call->config,
                                     .names = iop_names_create() };
    struct iop_pipeline *pipeline = iop_pipeline_create(
        &(struct iop_pipeline_plan){ .processors = call->program->plugins.processors,
                                     .config = call->config,
                                     .needs = { IOP_SIGNATURE_TYPES, true },
                                     .results = *out },
        "replay");
    struct iop_output input = iop_pipeline_input(pipeline);
    int rc = 0;
    for (size_t i = 0; i < call->count && rc == 0; i++)
        rc = iop_visit_files(&room, call->arguments[i], read_file, &input, err);
    if (rc == 0)
        iop_emit(&input, IOP_END, NULL);
    iop_complaints_finish(&room.complaints);
    iop_pipeline_destroy(pipeline);
    iop_names_destroy(room.names);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    return iop_print_records(call, IOP_SIGNATURE_TYPES, analyse, err);
}

const struct iop_command iop_command_signature = {
    .name = "signature",
    .arguments = "PATH...",
    .summary = "Names the access patterns in traces, and advises on the layout of their files.",
    .example = "iopulse signature traces/ --servers 16",
    .least = 1,
    .most = SIZE_MAX,
    .flags = flags,
    .run = run,
};
