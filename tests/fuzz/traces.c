/* What is made of traces and their signatures. */
#include "runtime/traces/traces.h"
#include "runtime/input/file_walk.h"
#include "tests/fuzz/fuzz.h"
#include "tools/tracer/plan.h"
#include "tools/tracer/planning.h"

void fuzz_prefetch_plan(const struct fuzz_input *input) {
    struct iop_buffer plan = { 0 };
    struct iop_error err;
    if (iop_plan_prefetching(input->path, 1 << 20, &plan, &err) == 0 && plan.size > 0) {
        const struct iop_prefetch_head *head = (const void *)plan.data;
        const struct iop_prefetch_pattern *patterns = (const void *)(head + 1);
        const struct iop_prefetch_term *terms = (const void *)(patterns + head->pattern_count);
        for (uint64_t i = 0; i < head->pattern_count; i++) {
            const struct iop_prefetch_term *loop = &terms[patterns[i].term];
            fuzz_require(iop_prefetch_request(loop, 0).offset == patterns[i].first_offset,
                         "a pattern that begins at its first offset");
            iop_prefetch_request(loop, loop->requests - 1);
        }
    }
    iop_buffer_free(&plan);
}

static int read_trace(void *traces, struct iop_reader *reader, struct iop_error *err) {
    const struct iop_output input = iop_traces_input(traces);
    while (reader->producer->yields == IOP_ACCESS && iop_reader_step(reader, &input))
        ;
    return iop_traces_end_file(traces, err);
}

void fuzz_trace_samples(const struct fuzz_input *input) {
    struct iop_input_context room = { .producers = input->program->plugins.producers,
                                      .config = input->defaults,
                                      .names = input->names };
    struct iop_traces *traces = iop_traces_create(input->names);
    struct iop_error err;
    iop_visit_files(&room, input->path, read_trace, traces, &err);
    iop_traces_destroy(traces);
}
