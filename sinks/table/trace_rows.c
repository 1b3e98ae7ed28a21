/* The rows of what is made of traces. */
#include "runtime/base/units.h"
#include "sinks/table/rows.h"

static void add_count(struct iop_grid *grid, uint64_t count) {
    iop_grid_add(grid, iop_count_label(iop_count_as_real(count)).text);
}

static void add_size(struct iop_grid *grid, uint64_t bytes) {
    iop_grid_add(grid, iop_size_label(iop_count_as_real(bytes)).text);
}

static void add_signature(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_signature *signature = record->signature;
    char *rank = iop_format("%llu", (unsigned long long)signature->rank);
    iop_grid_add(grid, signature->job);
    iop_grid_add(grid, signature->layer);
    iop_grid_add(grid, signature->traits.scope);
    iop_grid_add_short(grid, signature->rank == IOP_NO_COUNT ? signature->ranks : rank, 16);
    iop_grid_add(grid, signature->traits.pattern);
    add_count(grid, signature->traits.requests);
    add_size(grid, signature->traits.bytes);
    iop_grid_add(grid, signature->traits.notation);
    free(rank);
}

static void add_layout(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_layout_advice *advice = record->layout;
    iop_grid_add(grid, advice->job);
    add_count(grid, advice->files);
    add_size(grid, advice->bytes);
    iop_grid_add(grid, iop_ratio_label(advice->balance_before).text);
    iop_grid_add(grid, iop_ratio_label(advice->balance_after).text);
    iop_grid_add(grid, advice->command);
}

static void add_trace(struct iop_grid *grid, const struct iop_record *record) {
    const struct iop_trace_summary *trace = record->trace;
    iop_grid_add(grid, trace->job);
    iop_grid_add(grid, trace->layer);
    add_count(grid, trace->processes);
    add_size(grid, trace->transfer[IOP_READ].bytes);
    add_size(grid, trace->transfer[IOP_WRITE].bytes);
    add_count(grid, trace->task_local_files);
    add_count(grid, trace->shared_files);
    add_count(grid, trace->files_created);
}

const struct iop_row_layout *iop_trace_row_layout_of(enum iop_record_type type) {
    static const char *const signature[] = { "JOB",       "LAYER",  "SCOPE",    "RANKS", "PATTERN",
                                             ">REQUESTS", ">BYTES", "NOTATION", NULL };
    static const char *const layout[] = { "JOB",   ">FILES",  ">BYTES", ">BALANCE",
                                          ">THEN", "COMMAND", NULL };
    static const char *const trace[] = { "JOB",     "LAYER",    ">PROCESSES",
                                         ">READ",   ">WRITTEN", ">TASK-LOCAL",
                                         ">SHARED", ">CREATED", NULL };
    static const struct iop_row_layout layouts[] = { { signature, add_signature, NULL },
                                                     { layout, add_layout, NULL },
                                                     { trace, add_trace, NULL } };
    return &layouts[type - IOP_SIGNATURE];
}
