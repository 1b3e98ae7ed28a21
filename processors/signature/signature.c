/* Finds the access patterns in the traces of jobs, and the stripe layout that would suit them.
 * Requests are folded into patterns as they come, so a trace need not fit in memory. */
#include "processors/signature/advice.h"
#include "processors/signature/summary.h"
#include "runtime/plugin/contract.h"

struct signature {
    struct iop_signature_settings settings;
    IOP_VECTOR(struct iop_trace *) traces;
    struct iop_map by_job[IOP_LAYERS];
};

#define SETTING(member, kind) IOP_OPTION(iop_signature_settings, member, kind)

static const struct iop_option options[] = {
    { SETTING(servers, COUNT), .fallback = "8", .min = 1, .max = 2000,
      .help = "The storage servers, or Lustre's OSTs, that the layout advice may use." },
    { SETTING(stripe_size, SIZE), .fallback = "1MiB", .min = 1, .max = UINT64_C(1) << 32,
      .help = "The stripe size of today's layout, which the advice is compared with." },
    { SETTING(stripe_count, COUNT), .fallback = "1", .min = 1, .max = 2000,
      .help = "The stripe count of today's layout." },
    { SETTING(tolerance, AMOUNT), .fallback = "0",
      .help =
          "Layouts whose balances differ by no more than this share, such as 5%, count as equally "
          "even, so that the fewest pieces per request decide." },
    { SETTING(page, SIZE), .fallback = "4KiB", .min = 1,
      .help = "Signatures call requests of this size medium, smaller ones small, and larger ones "
              "large." },
    { SETTING(streams, COUNT), .fallback = "50000", .min = 1,
      .help = "How many pairs of thread and file are followed at once in a job. Beyond that, the "
              "patterns that have been idle longest are ended early." },
    { SETTING(patterns, COUNT), .fallback = "200000",
      .help = "The most local signatures of a job that are kept to be combined. Further ones "
              "count only as sums in the global signatures and the advice." },
    { SETTING(compare, TEXT), .help = "The trace of another run. \"iopulse signature\" counts the "
                                      "requests whose sizes differ." },
    { 0 },
};

static struct iop_trace *find_trace(const struct signature *self, const char *job, uint32_t layer) {
    return iop_map_get(&self->by_job[layer], job, strlen(job) + 1);
}

static struct iop_trace *trace_of(struct signature *self, const char *job, uint32_t layer) {
    struct iop_trace *trace = find_trace(self, job, layer);
    if (trace)
        return trace;
    trace = iop_alloc(sizeof *trace);
    trace->settings = &self->settings;
    trace->job = iop_strdup(job);
    trace->layer = layer;
    iop_map_put(&self->by_job[layer], job, strlen(job) + 1, trace);
    return *IOP_PUSH(self->traces) = trace;
}

static void conclude(const struct signature *self, struct iop_trace *trace,
                     const struct iop_output *out) {
    if (!trace->flow.scale.is_set)
        return;
    /* Where both layers were traced, the servers saw the POSIX calls. */
    const struct iop_trace *below =
        trace->layer == IOP_LAYER_POSIX ? NULL : find_trace(self, trace->job, IOP_LAYER_POSIX);
    iop_trace_end_streams(trace, out);
    iop_trace_sum_up(trace, out);
    iop_advise_layouts(trace, below, out);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct signature *self = instance;
    if (record->type == IOP_END) {
        IOP_EACH (trace, self->traces)
            conclude(self, *trace, &host->out);
    } else if (record->access->op != IOP_ACCESS_PREFETCH) {
        const struct iop_access *access = record->access;
        iop_trace_add(trace_of(self, access->job ? access->job : IOP_UNNAMED_TRACE, access->layer),
                      access, &host->out);
    }
}

static void persist(void *instance, struct iop_state *state) {
    struct signature *self = instance;
    size_t count = iop_state_count(state, self->traces.count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        const char *job = state->loading ? NULL : self->traces.item[i]->job;
        uint32_t layer = state->loading ? 0 : self->traces.item[i]->layer;
        iop_state_text(state, &job);
        iop_state_u32(state, &layer);
        if (iop_state_require(state, job && layer < IOP_LAYERS &&
                                         !(state->loading && find_trace(self, job, layer))))
            iop_trace_persist(trace_of(self, job, layer), state);
        if (state->loading)
            free((char *)job);
    }
}

static void release(void *instance) {
    struct signature *self = instance;
    IOP_EACH (trace, self->traces) {
        iop_trace_free(*trace);
        free(*trace);
    }
    free(self->traces.item);
    for (size_t i = 0; i < IOP_LAYERS; i++)
        iop_map_free(&self->by_job[i]);
}

const struct iop_processor iop_processor_signature = {
    .plugin = { .name = "signature",
                .summary = "Finds the access patterns in traces, and advises on files' layouts.",
                .options = options,
                .size = sizeof(struct signature),
                .release = release },
    .takes = IOP_BIT(IOP_ACCESS) | IOP_BIT(IOP_END),
    .gives = IOP_SIGNATURE_TYPES,
    .process = process,
    .persist = persist,
    .state_version = 2,
};
