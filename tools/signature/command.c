/* `iopulse signature` names the access patterns in traces, and advises on the layout of their
 * files. Given a second run of the program, it also counts the requests whose size differs. */
#include "tools/cli/command.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/input/file_walk.h"
#include "runtime/traces/trace_copies.h"
#include "schemas/records/record.h"
#include "tools/cli/sinks.h"
#include "tools/replay/command.h"
#include "tools/replay/traces.h"
#include "tools/signature/text.h"

#include <stdio.h>

/* The sizes of each rank's requests, in order, for comparing two runs of one program. */
struct request_sizes {
    IOP_VECTOR(struct size_sequence *) sequences;
    struct iop_map by_owner;
    const char *job;
    bool has_several_jobs;
};

/* Requests of one size in a row. */
struct stretch {
    uint64_t size, count;
};

/* Of one process, layer and direction. */
struct size_sequence {
    uint64_t layer, direction, rank, process;
    iop_time start;
    IOP_VECTOR(struct stretch) stretches;
};

static void request_sizes_add(struct request_sizes *sizes, const struct iop_access *access) {
    if (!iop_is_transfer(access->op))
        return;
    const uint64_t key[] = { access->layer, access->op, access->rank,
                             access->rank == IOP_NO_COUNT ? access->process : 0 };
    struct size_sequence *sequence = iop_map_get(&sizes->by_owner, key, sizeof key);
    bool had_job = sizes->job != NULL;
    sizes->has_several_jobs |= iop_update_text(&sizes->job, access->job) && had_job;
    if (!sequence) {
        sequence = *IOP_PUSH(sizes->sequences) = iop_alloc(sizeof *sequence);
        *sequence = (struct size_sequence){ key[0], key[1], key[2], key[3], access->start, { 0 } };
        iop_map_put(&sizes->by_owner, key, sizeof key, sequence);
    }
    if (sequence->stretches.count == 0 ||
        sequence->stretches.item[sequence->stretches.count - 1].size != access->size)
        IOP_PUSH(sequence->stretches)->size = access->size;
    sequence->stretches.item[sequence->stretches.count - 1].count++;
}

static int compare_places(const struct size_sequence *a, const struct size_sequence *b) {
    if (a->layer != b->layer)
        return IOP_COMPARE(a->layer, b->layer);
    return a->direction != b->direction ? IOP_COMPARE(a->direction, b->direction)
                                        : IOP_COMPARE(a->rank, b->rank);
}

/* Processes without a rank have other ids in each run, so they are paired in order of time. */
static int compare_sequences(const void *a, const void *b) {
    const struct size_sequence *const *x = a, *const *y = b;
    int order = compare_places(*x, *y);
    return order ? order : IOP_COMPARE((*x)->start, (*y)->start);
}

/* Once, after the last. */
static void request_sizes_sort(struct request_sizes *sizes) {
    IOP_SORT(sizes->sequences, compare_sequences);
}

static uint64_t count_differences(const struct size_sequence *own,
                                  const struct size_sequence *other) {
    uint64_t different = 0, used = 0;
    size_t next = 0;
    IOP_EACH (stretch, own->stretches) {
        uint64_t left = stretch->count;
        while (left > 0 && other && next < other->stretches.count) {
            const struct stretch *beside = &other->stretches.item[next];
            uint64_t common = IOP_MIN(left, beside->count - used);
            different += beside->size != stretch->size ? common : 0;
            left -= common;
            used = (used + common) % beside->count;
            next += used == 0;
        }
        different += left;
    }
    return different;
}

/* The requests of `sizes` that have another size in `other`, or are not there. Unknown if that has
 * nothing of the layer. */
static uint64_t count_variable(const struct request_sizes *sizes, const struct request_sizes *other,
                               enum iop_layer layer, enum iop_direction direction) {
    uint64_t count = 0;
    size_t next = 0;
    bool has_layer = false;
    IOP_EACH (sequence, other->sequences)
        has_layer |= (*sequence)->layer == layer;
    IOP_EACH (own, sizes->sequences) {
        if ((*own)->layer != layer || (*own)->direction != direction)
            continue;
        while (next < other->sequences.count &&
               compare_places(other->sequences.item[next], *own) < 0)
            next++;
        bool has_twin =
            next < other->sequences.count && compare_places(other->sequences.item[next], *own) == 0;
        count += count_differences(*own, has_twin ? other->sequences.item[next++] : NULL);
    }
    return has_layer ? count : IOP_NO_COUNT;
}

static void request_sizes_free(struct request_sizes *sizes) {
    IOP_EACH (sequence, sizes->sequences) {
        free((*sequence)->stretches.item);
        free(*sequence);
    }
    free(sizes->sequences.item);
    iop_map_free(&sizes->by_owner);
    free((char *)sizes->job);
}

static const struct iop_flag flags[] = {
    { "servers", "signature", "servers", NULL },
    { "stripe-size", "signature", "stripe_size", NULL },
    { "stripe-count", "signature", "stripe_count", NULL },
    { "tolerance", "signature", "tolerance", "SHARE" },
    { "compare", "signature", "compare", "PATH" },
    { "records", "general", "records", "TYPES" },
    { 0 },
};

struct signature_reading {
    struct iop_output pipeline;  /* none for the other run */
    struct request_sizes *sizes; /* may be NULL */
    uint64_t transfers;
    struct iop_trace_copies copies;
};

struct analysis {
    struct iop_input_context input_context;
    const char *other_path;
    struct request_sizes own, other;
    const struct iop_output *out;
};

static void take_access(void *context, const struct iop_record *record) {
    struct signature_reading *reading = context;
    if (record->type != IOP_ACCESS)
        return;
    reading->transfers += iop_is_transfer(record->access->op);
    if (reading->sizes)
        request_sizes_add(reading->sizes, record->access);
    if (reading->pipeline.take)
        reading->pipeline.take(reading->pipeline.context, record);
}

static int read_file(void *context, struct iop_reader *reader, struct iop_error *err) {
    struct signature_reading *reading = context;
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
        trace.transfer[d].variable_requests = count_variable(
            &analysis->own, &analysis->other, is_posix ? IOP_LAYER_POSIX : IOP_LAYER_MPIIO, d);
    iop_emit(analysis->out, IOP_TRACE, &trace);
}

static int read_other_run(struct analysis *analysis, struct iop_error *err) {
    struct signature_reading reading = { .sizes = &analysis->other };
    int rc =
        iop_visit_files(&analysis->input_context, analysis->other_path, read_file, &reading, err);
    iop_trace_copies_free(&reading.copies);
    if (rc != 0)
        return -1;
    if (reading.transfers == 0)
        return iop_fail(err, "%s: no traced read or write to compare with", analysis->other_path);
    request_sizes_sort(&analysis->other);
    return 0;
}

static int read_traces(const struct iop_invocation *call, struct analysis *analysis,
                       struct iop_output input, struct iop_error *err) {
    struct signature_reading reading = { input,
                                         .sizes = analysis->other_path ? &analysis->own : NULL };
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
    request_sizes_sort(&analysis->own);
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
                           .names = iop_names_create(), .wants_traces = true },
        .other_path = iop_config_get(call->config, "signature", "compare"),
        .out = out,
    };
    struct iop_replay_host *host =
        iop_signature_host(call->program->plugins.processors, call->config, "replay",
                           (struct iop_output){ take_result, &analysis });
    int rc = read_traces(call, &analysis, iop_replay_host_input(host), err);
    iop_replay_host_destroy(host);
    request_sizes_free(&analysis.own);
    request_sizes_free(&analysis.other);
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
