/* `iopulse parse` prints the readings, jobs and traced operations that files hold, before any
 * processing. It shows whether a log is understood. */
#include "runtime/input/file_walk.h"
#include "tools/cli/shared_flags.h"
#include "tools/cli/sinks.h"

static const struct iop_flag flags[] = { IOP_TABLE_FLAGS, { 0 } };

struct parsing {
    const struct iop_output *out;
    size_t files;
};

/* The end of a listing is not a record of the file's. */
static void show(void *context, const struct iop_record *record) {
    const struct parsing *parsing = context;
    if (record->type != IOP_READING || record->reading->kind != IOP_READING_LISTING)
        parsing->out->take(parsing->out->context, record);
}

static int parse_file(void *context, struct iop_reader *reader, struct iop_error *err) {
    struct parsing *parsing = context;
    (void)err;
    parsing->files++;
    while (iop_reader_step(reader, &(struct iop_output){ show, parsing }))
        ;
    return 0;
}

static int parse_all(const struct iop_invocation *call, const struct iop_output *out,
                     struct iop_error *err) {
    struct iop_input_context input_context = { call->program->plugins.producers, call->config,
                                               .names = iop_names_create(), .only_shows = true };
    struct parsing parsing = { out, 0 };
    int rc = iop_visit_paths(&input_context, (const char *const *)call->arguments, call->count,
                             parse_file, &parsing, err);
    iop_skipped_lines_finish(&input_context.skipped_lines);
    iop_names_destroy(input_context.names);
    if (rc == 0 && parsing.files + input_context.empty_files == 0)
        return iop_fail(err, "nothing to parse: the input has no file of a known format");
    if (rc == 0 && call->general.strict &&
        input_context.skipped_lines.count > input_context.empty_files)
        return iop_fail(err, "--strict: input was skipped");
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    return iop_print_records(call,
                             IOP_BIT(IOP_READING) | IOP_BIT(IOP_SAMPLE) | IOP_BIT(IOP_JOB) |
                                 IOP_BIT(IOP_GAUGE) | IOP_BIT(IOP_PROBE) | IOP_BIT(IOP_ACCESS) |
                                 IOP_BIT(IOP_DARSHAN_LOG),
                             parse_all, err);
}

const struct iop_command iop_command_parse = {
    .name = "parse",
    .arguments = "PATH...",
    .summary = "Shows what iopulse reads in a file: counter readings, jobs or traced calls.",
    .example = "iopulse parse mmpmon.log.gz --format json",
    .least = 1,
    .most = SIZE_MAX,
    .flags = flags,
    .run = run,
};
