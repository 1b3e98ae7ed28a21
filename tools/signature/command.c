#include "tools/replay/command.h"
#include "runtime/input/file_walk.h"
#include "runtime/traces/trace_copies.h"
#include "tools/cli/command.h"
#include "tools/cli/sinks.h"
#include "tools/replay/traces.h"
#include "tools/signature/request_sizes.h"
#include "tools/signature/text.h"

#include <stdio.h>

static const struct iop_flag flags[] = {
    { "servers", "signature", "servers", NULL },
    { "stripe-size", "signature", "stripe_size", NULL },
    { "stripe-count", "signature", "stripe_count", NULL },
    { "tolerance", "signature", "tolerance", "SHARE" },
    { "compare", "signature", "compare", "PATH" },
    { "records", "general", "records", "TYPES" },
    { 0 },
};

struct reading {
    struct iop_output pipeline;      /* none for the other run */
    struct iop_request_sizes *sizes; /* may be NULL */
    uint64_t transfers;
    struct iop_trace_copies copies;
};

struct analysis {
    struct iop_input_context input_context;
    const char *other_path;
    struct iop_request_sizes own, other;
    const struct iop_output *out;
};

static void take_access(void *context, const struct iop_record *record) {
    struct reading *reading = context;
    if (record->type != IOP_ACCESS)
        return;
    reading->transfers += iop_is_transfer(record->access->op);
    if (reading->sizes)
        iop_request_sizes_add(reading->sizes, record->access);
    if (reading->pipeline.take)
        reading->pipeline.take(reading->pipeline.context, record);
}

static int read_file(void *context, struct iop_reader *reader, struct iop_error *err) {
    struct reading *reading = context;
    if (reader->producer->yields != IOP_ACCESS) {
        iop_log("%s: passed over: it is no trace, but of the format %s",
                iop_stream_name(reader->stream), reader->producer->plugin.name);
        return 0;
    }
    return iop_read_trace_once(&reading->copies, reader,
                               &(struct iop_output){ take_access, reading }, err);
}

static void take_result(void *context, const struct iop_record *record) {
    const struct analysis *analysis = context;
    if (record->type != IOP_TRACE || !analysis->other_path) {
        analysis->out->take(analysis->out->context, record);
        return;
    }
    struct iop_trace_summary trace = *record->trace;
    bool is_posix = strcmp(trace.layer, iop_layer_names[IOP_LAYER_POSIX]) == 0;
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        trace.transfer[d].variable_requests = iop_count_variable(
            &analysis->own, &analysis->other, is_posix ? IOP_LAYER_POSIX : IOP_LAYER_MPIIO, d);
    iop_emit(analysis->out, IOP_TRACE, &trace);
}

static int read_other_run(struct analysis *analysis, struct iop_error *err) {
    struct reading reading = { .sizes = &analysis->other };
    int rc =
        iop_visit_files(&analysis->input_context, analysis->other_path, read_file, &reading, err);
    iop_trace_copies_free(&reading.copies);
    if (rc != 0)
        return -1;
    if (reading.transfers == 0)
        return iop_fail(err, "%s: no traced read or write to compare with", analysis->other_path);
    iop_request_sizes_sort(&analysis->other);
    return 0;
}

static int read_traces(const struct iop_invocation *call, struct analysis *analysis,
                       struct iop_output input, struct iop_error *err) {
    struct reading reading = { input, .sizes = analysis->other_path ? &analysis->own : NULL };
    int rc = analysis->other_path ? read_other_run(analysis, err) : 0;
    for (size_t i = 0; i < call->count && rc == 0; i++)
        rc =
            iop_visit_files(&analysis->input_context, call->arguments[i], read_file, &reading, err);
    iop_trace_copies_free(&reading.copies);
    iop_skipped_lines_finish(&analysis->input_context.skipped_lines);
    if (rc != 0)
        return rc;
    if (reading.transfers == 0)
        return iop_fail(err, "nothing to analyse: the input has no traced read or write");
    if (call->general.strict &&
        analysis->input_context.skipped_lines.count > analysis->input_context.empty_files)
        return iop_fail(err, "--strict: input was skipped");
    if (analysis->own.has_several_jobs || analysis->other.has_several_jobs)
        return iop_fail(err,
                        "--compare takes one run on each side, and the traces are of several jobs");
    iop_request_sizes_sort(&analysis->own);
    iop_emit(&input, IOP_END, NULL);
    return 0;
}

static int analyse(const struct iop_invocation *call, const struct iop_output *out,
                   struct iop_error *err) {
    /* The job's page needs the run and its profile too. */
    if (iop_config_is_on_command_line(call->config, "database", "path"))
        return iop_replay_into(call, (struct iop_replay_request){ IOP_SIGNATURE_TYPES, .out = out },
                               err);
    struct analysis analysis = {
        .input_context = { call->program->plugins.producers, call->config,
                           .names = iop_names_create() },
        .other_path = iop_config_get(call->config, "signature", "compare"),
        .out = out,
    };
    struct iop_replay_host *host =
        iop_signature_host(call->program->plugins.processors, call->config, "replay",
                           (struct iop_output){ take_result, &analysis });
    int rc = read_traces(call, &analysis, iop_replay_host_input(host), err);
    iop_replay_host_destroy(host);
    iop_request_sizes_free(&analysis.own);
    iop_request_sizes_free(&analysis.other);
    iop_names_destroy(analysis.input_context.names);
    return rc;
}

static void keep_summary(void *kept, const struct iop_record *record) {
    if (record->type != IOP_SIGNATURE)
        iop_record_list_add(kept, record);
}

static int describe(const struct iop_invocation *call, struct iop_error *err) {
    struct iop_record_list kept = { 0 };
    struct iop_buffer text = { 0 };
    int rc = analyse(call, &(struct iop_output){ keep_summary, &kept }, err);
    iop_describe_traces(&text, &kept);
    if (rc == 0)
        fputs(iop_buffer_text(&text), stdout);
    iop_buffer_free(&text);
    iop_record_list_free(&kept);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    bool publishes = iop_config_is_on_command_line(call->config, "kafka", "brokers");
    uint64_t types =
        call->general.format == IOP_FORMAT_CSV ? IOP_BIT(IOP_SIGNATURE) : IOP_SIGNATURE_TYPES;
    if (iop_config_get(call->config, "signature", "compare") &&
        (publishes || iop_config_is_on_command_line(call->config, "database", "path")))
        return iop_misuse(err, "--compare only prints, so it does not go with --db or --brokers");
    if (publishes)
        return iop_command_replay.run(call, err);
    if (call->general.format == IOP_FORMAT_TABLE && !call->general.records)
        return describe(call, err);
    if (iop_chosen_types(call, types, &types, err) != IOP_EXIT_OK || types & ~IOP_SIGNATURE_TYPES)
        return iop_misuse(err, "--records: expected signature, layout or trace");
    return iop_print_records(call, types, analyse, err);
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
