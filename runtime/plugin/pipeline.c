#include "runtime/plugin/pipeline.h"

/* For each type of record, the next stage that takes it, or NULL. */
struct route {
    struct pipeline_stage *to[IOP_RECORD_TYPES];
};

struct pipeline_stage {
    const struct iop_processor *processor;
    void *self;
    struct route onward;
    struct iop_processor_host host;
    struct iop_pipeline *pipeline;
};

/* One that takes attributions, with all that a call needs side by side. */
struct taker {
    void (*take)(void *self, const struct iop_processor_host *host,
                 const struct iop_attribution *attribution);
    void *self;
    const struct iop_processor_host *host;
};

struct takers {
    struct taker *item;
    size_t count, capacity;
};

struct iop_pipeline {
    IOP_VECTOR(struct pipeline_stage) stages;
    struct route entrance;
    struct takers takers;
    char *stream;
    uint64_t wanted;
    struct iop_output results;
    /* Once it has been split. */
    struct pipeline_stage bridge; /* stands for the rear in the routes of the front */
    struct takers rear_takers;
    struct iop_run_table rear_runs;
};

__attribute__((noinline)) static void give_result(struct iop_pipeline *pipeline,
                                                  const struct iop_record *record) {
    struct iop_record result = *record;
    result.stream = pipeline->stream;
    pipeline->results.take(pipeline->results.context, &result);
}

static inline void pass_on(struct iop_pipeline *pipeline, const struct route *route,
                           const struct iop_record *record) {
    enum iop_record_type type = record->type;
    for (struct pipeline_stage *stage = route->to[type]; stage; stage = stage->onward.to[type]) {
        stage->processor->process(stage->self, &stage->host, record);
        if (stage->processor->amends & IOP_BIT(type))
            return;
    }
    if (pipeline->wanted & IOP_BIT(type))
        give_result(pipeline, record);
}

static void take_input(void *context, const struct iop_record *record) {
    struct iop_pipeline *pipeline = context;
    if (record->type == IOP_END && !pipeline->stream)
        IOP_EACH (stage, pipeline->stages)
            stage->host.is_cut_off = true;
    pass_on(pipeline, &pipeline->entrance, record);
}

static inline void pass_to_takers(struct takers takers, const struct iop_attribution *attribution) {
    for (const struct taker *taker = takers.item; takers.count-- > 0; taker++)
        taker->take(taker->self, taker->host, attribution);
}

static void take_from_stage(void *context, const struct iop_record *record) {
    struct pipeline_stage *stage = context;
    if (record->type == IOP_ATTRIBUTION)
        pass_to_takers(stage->pipeline->takers, record->attribution);
    else
        pass_on(stage->pipeline, &stage->onward, record);
}

static uint64_t followed_by(const struct iop_processor *processor,
                            const struct iop_config *config) {
    return processor->follows ? processor->follows(config) : 0;
}

static bool is_needed(const struct iop_processor *const *processor, uint64_t wanted,
                      const struct iop_config *config) {
    for (const struct iop_processor *const *later = processor + 1; *later; later++)
        if ((*processor)->gives & ((*later)->takes | followed_by(*later, config)) &&
            is_needed(later, wanted, config))
            return true;
    return (*processor)->gives & wanted;
}

static void lay_routes(struct iop_pipeline *pipeline, const struct iop_config *config) {
    for (size_t i = pipeline->stages.count; i-- > 0;) {
        struct pipeline_stage *stage = &pipeline->stages.item[i];
        stage->onward = pipeline->entrance;
        IOP_EACH_BIT (type, stage->processor->takes | followed_by(stage->processor, config))
            pipeline->entrance.to[type] = stage;
    }
}

struct iop_pipeline *iop_pipeline_create(const struct iop_pipeline_plan *plan, const char *stream) {
    struct iop_pipeline *pipeline = iop_alloc(sizeof *pipeline);
    pipeline->stream = iop_strdup(stream);
    pipeline->wanted = plan->needs.types & IOP_RESULT_TYPES;
    pipeline->results = plan->results;
    for (const struct iop_processor *const *next = plan->processors; *next; next++)
        if (is_needed(next, pipeline->wanted, plan->config))
            IOP_PUSH(pipeline->stages)->processor = *next;
    lay_routes(pipeline, plan->config);
    uint64_t followed = 0;
    const struct iop_run_table *runs = NULL;
    IOP_EACH (stage, pipeline->stages)
        followed |= followed_by(stage->processor, plan->config);
    IOP_EACH (stage, pipeline->stages) {
        stage->self = iop_instance_create(&stage->processor->plugin, plan->config);
        runs = stage->processor->runs ? stage->processor->runs(stage->self) : runs;
        stage->pipeline = pipeline;
        stage->host = (struct iop_processor_host){ .out = { take_from_stage, stage },
                                                   .is_replay = stream != NULL,
                                                   .partition = plan->partition,
                                                   .detail = plan->needs.detail,
                                                   .interim = followed & IOP_BIT(IOP_PROFILE),
                                                   .config = plan->config,
                                                   .runs = runs };
        if (stage->processor->take_attribution)
            *IOP_PUSH(pipeline->takers) =
                (struct taker){ stage->processor->take_attribution, stage->self, &stage->host };
    }
    return pipeline;
}

void iop_pipeline_destroy(struct iop_pipeline *pipeline) {
    if (!pipeline)
        return;
    IOP_EACH (stage, pipeline->stages)
        iop_instance_destroy(&stage->processor->plugin, stage->self);
    free(pipeline->stages.item);
    free(pipeline->takers.item);
    free(pipeline->rear_takers.item);
    iop_run_table_free(&pipeline->rear_runs);
    free(pipeline->stream);
    free(pipeline);
}

const char *iop_pipeline_stream(const struct iop_pipeline *pipeline) {
    return pipeline->stream;
}

struct iop_output iop_pipeline_input(struct iop_pipeline *pipeline) {
    return (struct iop_output){ take_input, pipeline };
}

static void cross(void *self, const struct iop_processor_host *host,
                  const struct iop_record *record) {
    (void)self;
    host->out.take(host->out.context, record);
}

static void cross_with_attribution(void *self, const struct iop_processor_host *host,
                                   const struct iop_attribution *attribution) {
    (void)self;
    iop_emit(&host->out, IOP_ATTRIBUTION, attribution);
}

static void lead_to_bridge(struct iop_pipeline *pipeline, struct route *route,
                           const struct pipeline_stage *rear) {
    for (size_t type = 0; type < IOP_RECORD_TYPES; type++)
        if (route->to[type] ? route->to[type] >= rear : pipeline->wanted >> type & 1)
            route->to[type] = &pipeline->bridge;
}

/* The front's table goes on changing while the rear is behind. */
static void give_copy_of_runs(struct iop_pipeline *pipeline, struct iop_processor_host *host) {
    const struct iop_run_table *runs = host->runs;
    for (uint32_t slot = (uint32_t)pipeline->rear_runs.count; runs && slot < runs->count; slot++)
        iop_run_table_set(&pipeline->rear_runs, slot, runs->item[slot]);
    host->runs = &pipeline->rear_runs;
}

/* Or the end of the stages, if there is none. */
static struct pipeline_stage *first_rear_stage(const struct iop_pipeline *pipeline) {
    IOP_EACH (stage, pipeline->stages)
        if (stage->processor->on_second_thread)
            return stage;
    return pipeline->stages.item + pipeline->stages.count;
}

void iop_pipeline_split(struct iop_pipeline *pipeline, struct iop_output bridge) {
    static const struct iop_processor crossing = { .process = cross, .amends = UINT64_MAX };
    struct pipeline_stage *rear = first_rear_stage(pipeline);
    const struct route *route =
        rear == pipeline->stages.item ? &pipeline->entrance : &rear[-1].onward;
    size_t front_takers = 0;
    IOP_EACH (stage, pipeline->stages) {
        if (stage < rear)
            front_takers += stage->processor->take_attribution != NULL;
        else
            give_copy_of_runs(pipeline, &stage->host);
    }
    pipeline->bridge = (struct pipeline_stage){ &crossing, .host.out = bridge, .onward = *route };
    lead_to_bridge(pipeline, &pipeline->entrance, rear);
    for (struct pipeline_stage *stage = pipeline->stages.item; stage < rear; stage++)
        lead_to_bridge(pipeline, &stage->onward, rear);
    for (size_t i = front_takers; i < pipeline->takers.count; i++)
        *IOP_PUSH(pipeline->rear_takers) = pipeline->takers.item[i];
    pipeline->takers.count = front_takers;
    if (pipeline->rear_takers.count > 0)
        *IOP_PUSH(pipeline->takers) =
            (struct taker){ cross_with_attribution, NULL, &pipeline->bridge.host };
}

static void take_from_bridge(void *context, const struct iop_record *record) {
    struct iop_pipeline *pipeline = context;
    if (record->type == IOP_ATTRIBUTION) {
        pass_to_takers(pipeline->rear_takers, record->attribution);
        return;
    }
    const struct iop_run_change *change =
        record->type == IOP_RUN_CHANGE ? record->run_change : NULL;
    if (change)
        iop_run_table_set(&pipeline->rear_runs, change->slot, change->run);
    pass_on(pipeline, &pipeline->bridge.onward, record);
    if (change && change->forgotten)
        iop_run_table_set(&pipeline->rear_runs, change->slot, NULL);
}

struct iop_output iop_pipeline_rear(struct iop_pipeline *pipeline) {
    return (struct iop_output){ take_from_bridge, pipeline };
}

void iop_pipeline_locate(struct iop_pipeline *pipeline, uint64_t position, iop_time arrival) {
    IOP_EACH (stage, pipeline->stages) {
        stage->host.position = position;
        stage->host.arrival = arrival;
    }
}

void iop_pipeline_prefetch(const struct iop_pipeline *pipeline, struct iop_upcoming *upcoming,
                           size_t count) {
    IOP_EACH (stage, pipeline->stages)
        for (size_t i = 0; stage->processor->prefetch && i < count; i++)
            stage->processor->prefetch(stage->self, &upcoming[i]);
}

/* The state of a plugin from outside is one value, so the others do not depend on its presence. */
static void pass_over(const char *name, struct iop_state *state) {
    struct iop_buffer unused = { 0 };
    if (!iop_state_require(state, name && iop_is_external_name(name)))
        return;
    iop_state_u32(state, &state->version);
    iop_state_buffer(state, &unused);
    iop_buffer_free(&unused);
    iop_log("the plugin %s is not loaded, so its state in the checkpoint is dropped", name);
}

/* NULL if the pipeline lacks it. */
static struct pipeline_stage *load_stage_name(struct iop_pipeline *pipeline,
                                              struct iop_state *state) {
    const char *name = NULL;
    struct pipeline_stage *found = NULL;
    iop_state_text(state, &name);
    IOP_EACH (stage, pipeline->stages)
        if (iop_compare_text(stage->processor->plugin.name, name) == 0)
            found = stage;
    if (!found)
        pass_over(name, state);
    free((char *)name);
    return found;
}

/* By name, so that a processor that is new since the state was saved simply starts empty. */
void iop_pipeline_persist(struct iop_pipeline *pipeline, struct iop_state *state) {
    size_t count = iop_state_count(state, pipeline->stages.count);
    for (size_t i = 0; i < count; i++) {
        struct pipeline_stage *stage =
            state->loading ? load_stage_name(pipeline, state) : &pipeline->stages.item[i];
        if (state->failed)
            return;
        if (!stage)
            continue;
        if (!state->loading)
            iop_state_text(state, &(const char *){ stage->processor->plugin.name });
        state->version = stage->processor->state_version;
        iop_state_u32(state, &state->version);
        if (!iop_state_require(state,
                               state->version >= IOP_MAX(stage->processor->oldest_state, 1) &&
                                   state->version <= stage->processor->state_version))
            return;
        stage->processor->persist(stage->self, state);
    }
}
