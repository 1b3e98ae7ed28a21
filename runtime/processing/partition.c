#include "runtime/processing/partition.h"

#include "runtime/base/error.h"
#include "runtime/consume/dedup.h"
#include "runtime/plugin/decoder.h"
#include "runtime/plugin/state.h"
#include "runtime/processing/idle_heartbeat.h"
#include "schemas/formats/input_message.h"
#include "schemas/records/plausible.h"

#include <inttypes.h>
#include <stdio.h>

/* Bounds the number of file systems in a partition's live input. Each costs the processors memory,
 * and a node that reports every automounted home must not take it all. */

struct admission {
    IOP_VECTOR(struct admitted *) all;
    struct iop_sparse by_name;
};

enum { MOST_OF_A_REPORTER = 1024, MOST_OF_A_PARTITION = 4096 };

/* By then the processors have forgotten it too. */
#define GONE_AFTER (26 * IOP_HOUR)

struct admitted {
    const struct iop_name *fs, *reporter; /* that told of it first */
    iop_time heard;
};

static void add_admitted(struct admission *admission, struct admitted admitted) {
    struct admitted *copy = *IOP_PUSH(admission->all) = iop_alloc(sizeof *copy);
    *copy = admitted;
    iop_sparse_add(&admission->by_name, copy->fs->id, copy);
}

/* Returns how many of the rest the reporter has brought in. */
static size_t forget_gone(struct admission *admission, const struct iop_name *reporter,
                          iop_time now) {
    size_t kept = 0, own = 0;
    IOP_EACH (admitted, admission->all) {
        if (now - (*admitted)->heard <= GONE_AFTER) {
            own += (*admitted)->reporter == reporter;
            admission->all.item[kept++] = *admitted;
        } else {
            iop_sparse_remove(&admission->by_name, (*admitted)->fs->id);
            free(*admitted);
        }
    }
    admission->all.count = kept;
    return own;
}

/* Fails, and names the reporter, if the message's file system is one too many. */
static int admit(struct admission *admission, const struct iop_envelope *envelope, iop_time arrival,
                 struct iop_error *err) {
    if (!envelope->fs || envelope->stream)
        return 0;
    struct admitted *known = iop_sparse_get(&admission->by_name, envelope->fs->id);
    if (known) {
        known->heard = arrival;
        return 0;
    }
    bool is_own = forget_gone(admission, envelope->reporter, arrival) >= MOST_OF_A_REPORTER;
    if (is_own || admission->all.count >= MOST_OF_A_PARTITION)
        return iop_fail(err,
                        "%s reports the file system %s, but %s may have at most %d; give many "
                        "mounts one name with agent.rename",
                        envelope->reporter->text, envelope->fs->text,
                        is_own ? "in one partition a reporter" : "one partition",
                        is_own ? MOST_OF_A_REPORTER : MOST_OF_A_PARTITION);
    add_admitted(admission, (struct admitted){ envelope->fs, envelope->reporter, arrival });
    return 0;
}

static void persist_admission(struct admission *admission, struct iop_state *state) {
    size_t count = iop_state_count(state, admission->all.count);
    for (size_t i = 0; i < count; i++) {
        struct admitted one = state->loading ? (struct admitted){ 0 } : *admission->all.item[i];
        iop_state_name(state, &one.fs);
        iop_state_name(state, &one.reporter);
        iop_state_i64(state, &one.heard);
        if (state->loading &&
            iop_state_require(state, one.fs && !iop_sparse_get(&admission->by_name, one.fs->id)))
            add_admitted(admission, one);
    }
}

static void free_admission(struct admission *admission) {
    IOP_EACH (admitted, admission->all)
        free(*admitted);
    free(admission->all.item);
    iop_sparse_free(&admission->by_name);
}

enum { STATE_VERSION = 2 };

/* A replay that was broken off never sends its end. */
#define ABANDONED_AFTER IOP_DAY

struct stream {
    struct iop_pipeline *pipeline;
    struct iop_dedup dedup;
    iop_time last_arrival;
};

struct iop_partition {
    struct iop_pipeline_plan plan;
    struct iop_output results;
    int32_t number;
    uint64_t birth;  /* when its first message came; names its live stream */
    iop_time latest; /* of all arrivals */
    struct iop_ordinal ordinal;
    struct iop_input_decoder decoder;
    IOP_VECTOR(struct stream) streams;
    struct admission admission;
    struct iop_error refusal;
};

/* If a file system moves to another partition, or a partition starts afresh, its totals start
 * from zero. Under another name they add to the stored ones instead of replacing them. */
static void take_result(void *context, const struct iop_record *record) {
    struct iop_partition *partition = context;
    struct iop_record named = *record;
    char live[48];
    if (!named.stream) {
        snprintf(live, sizeof live, "live-%d-%" PRIu64, partition->number, partition->birth);
        named.stream = live;
    }
    partition->ordinal.index++;
    partition->results.take(partition->results.context, &named);
}

struct iop_partition *iop_partition_create(const struct iop_pipeline_plan *plan, int32_t number) {
    struct iop_partition *partition = iop_alloc(sizeof *partition);
    partition->plan = *plan;
    partition->plan.results = (struct iop_output){ take_result, partition };
    partition->plan.partition = number;
    partition->results = plan->results;
    partition->number = number;
    partition->ordinal.offset = -1;
    partition->decoder = iop_decoder_for(iop_names_create());
    return partition;
}

static void drop_stream(struct iop_partition *partition, struct stream *stream) {
    iop_pipeline_destroy(stream->pipeline);
    iop_dedup_free(&stream->dedup);
    *stream = partition->streams.item[--partition->streams.count];
}

void iop_partition_destroy(struct iop_partition *partition) {
    if (!partition)
        return;
    while (partition->streams.count > 0)
        drop_stream(partition, partition->streams.item);
    free(partition->streams.item);
    free_admission(&partition->admission);
    msgpack_zone_free(partition->decoder.zone);
    iop_names_destroy(partition->decoder.names);
    free(partition);
}

static struct stream *stream_named(struct iop_partition *partition, const char *name) {
    IOP_EACH (stream, partition->streams)
        if (iop_compare_text(iop_pipeline_stream(stream->pipeline), name) == 0)
            return stream;
    struct stream *stream = IOP_PUSH(partition->streams);
    stream->pipeline = iop_pipeline_create(&partition->plan, name);
    return stream;
}

/* NULL if there is none. */
static const struct stream *live_stream(const struct iop_partition *partition) {
    IOP_EACH (stream, partition->streams)
        if (!iop_pipeline_stream(stream->pipeline))
            return stream;
    return NULL;
}

static void drop_abandoned(struct iop_partition *partition, iop_time arrival) {
    for (size_t i = partition->streams.count; i-- > 0;) {
        struct stream *stream = &partition->streams.item[i];
        if (iop_pipeline_stream(stream->pipeline) &&
            arrival - stream->last_arrival > ABANDONED_AFTER)
            drop_stream(partition, stream);
    }
}

/* Revisions follow from this. The time makes it rise even where offsets are used again, so that a
 * result is never hidden by one from a tail that the log has lost. */
static uint64_t position_of(const struct iop_partition *partition) {
    return (uint64_t)(partition->latest + iop_partition_offset(partition));
}

/* It has no effect on the stream's last arrival, which is that of its reporters. */
static void notify(struct iop_partition *partition, const struct iop_logged *message,
                   struct iop_host_notice notice) {
    struct iop_pipeline *live = stream_named(partition, NULL)->pipeline;
    struct iop_output input = iop_pipeline_input(live);
    iop_pipeline_locate(live, position_of(partition), message->arrival);
    iop_emit(&input, IOP_NOTICE, &notice);
}

/* Each loop is short, and its turns do not depend on each other, so they wait for memory together.
 */
void iop_partition_prefetch(const struct iop_partition *partition,
                            const struct iop_logged *messages, size_t count) {
    const struct iop_names *names = partition->decoder.names;
    const struct stream *live = live_stream(partition);
    struct iop_input_subject subjects[IOP_MOST_PREFETCHED], *end = subjects;
    struct iop_upcoming upcoming[IOP_MOST_PREFETCHED];
    size_t known = 0;
    for (size_t i = 0; live && i < count; i++) {
        if (!iop_input_peek(messages[i].data, messages[i].size, end))
            continue;
        iop_names_prefetch(names, end->reporter.text, end->reporter.length);
        iop_names_prefetch(names, end->node.text, end->node.length);
        end++;
    }
    for (const struct iop_input_subject *it = subjects; it < end; it++) {
        struct iop_upcoming next = { iop_names_find(names, it->reporter.text, it->reporter.length),
                                     iop_names_find(names, it->node.text, it->node.length),
                                     iop_names_find(names, it->fs.text, it->fs.length), it->side,
                                     .slot = UINT32_MAX };
        if (next.reporter && next.node && next.fs)
            upcoming[known++] = next;
    }
    for (size_t i = 0; i < known; i++)
        iop_dedup_prefetch(&live->dedup, upcoming[i].reporter);
    if (known > 0)
        iop_pipeline_prefetch(live->pipeline, upcoming, known);
}

const char *iop_partition_take(struct iop_partition *partition, const struct iop_logged *message) {
    struct iop_input_message input;
    if (partition->ordinal.origin == 0)
        partition->ordinal.origin = (uint64_t)IOP_MAX(message->arrival / 1000, 1);
    if (partition->birth == 0)
        partition->birth = partition->ordinal.origin;
    partition->latest = IOP_MAX(partition->latest, message->arrival);
    partition->ordinal.offset = message->offset;
    partition->ordinal.index = 0;
    msgpack_zone_clear(partition->decoder.zone);
    const char *problem =
        iop_input_decode(&partition->decoder, message->data, message->size, &input);
    if (!problem &&
        admit(&partition->admission, &input.envelope, message->arrival, &partition->refusal) != 0)
        problem = partition->refusal.text;
    if (problem) {
        notify(partition, message, (struct iop_host_notice){ .kind = IOP_NOTICE_REJECT });
        return problem;
    }
    if (iop_is_heartbeat(&input)) {
        notify(partition, message, iop_heartbeat_notice(&input));
        return NULL;
    }
    struct stream *stream = stream_named(partition, input.envelope.stream);
    stream->last_arrival = message->arrival;
    if (iop_dedup_admit(&stream->dedup, &input.envelope)) {
        struct iop_output pipeline = iop_pipeline_input(stream->pipeline);
        iop_pipeline_locate(stream->pipeline, position_of(partition), message->arrival);
        input.clock_error = input.envelope.stream ? 0 : message->clock_error;
        iop_input_emit(&partition->decoder, &input, &pipeline);
    }
    if (input.ends_stream)
        drop_stream(partition, stream);
    drop_abandoned(partition, message->arrival);
    if (!input.implausible)
        return NULL;
    notify(partition, message, (struct iop_host_notice){ .kind = IOP_NOTICE_REJECT });
    iop_error_set(&partition->refusal,
                  "%s says of %s that " IOP_IMPLAUSIBLE
                  "; that sample is left out, and the rest of the message counts",
                  input.envelope.reporter->text, input.implausible);
    return partition->refusal.text;
}

void iop_partition_finish(struct iop_partition *partition) {
    IOP_EACH (stream, partition->streams) {
        struct iop_output pipeline = iop_pipeline_input(stream->pipeline);
        iop_pipeline_locate(stream->pipeline, position_of(partition), stream->last_arrival);
        iop_emit(&pipeline, IOP_END, NULL);
    }
}

void iop_partition_change_log(struct iop_partition *partition) {
    partition->ordinal = (struct iop_ordinal){ .offset = -1 };
}

iop_time iop_partition_latest(const struct iop_partition *partition) {
    return partition->latest;
}

iop_time iop_partition_last_heard(const struct iop_partition *partition) {
    const struct stream *live = live_stream(partition);
    return live ? live->last_arrival : IOP_NO_TIME;
}

int64_t iop_partition_offset(const struct iop_partition *partition) {
    return partition->ordinal.offset + 1;
}

struct iop_ordinal iop_partition_ordinal(const struct iop_partition *partition) {
    struct iop_ordinal ordinal = partition->ordinal;
    ordinal.latest = partition->latest;
    return ordinal;
}

static void persist(struct iop_partition *partition, struct iop_state *state) {
    iop_state_u64(state, &partition->birth);
    iop_state_i64(state, &partition->latest);
    iop_state_u64(state, &partition->ordinal.origin);
    iop_state_i64(state, &partition->ordinal.offset);
    iop_state_u64(state, &partition->ordinal.index);
    size_t count = iop_state_count(state, partition->streams.count);
    for (size_t i = 0; i < count && !state->failed; i++) {
        const char *name =
            state->loading ? NULL : iop_pipeline_stream(partition->streams.item[i].pipeline);
        iop_state_text(state, &name);
        struct stream *stream = stream_named(partition, name);
        if (state->loading)
            free((char *)name);
        iop_state_i64(state, &stream->last_arrival);
        iop_dedup_persist(&stream->dedup, state);
        iop_pipeline_persist(stream->pipeline, state);
    }
}

void iop_partition_save(struct iop_partition *partition, struct iop_state *saver) {
    iop_state_u32(saver, &(uint32_t){ STATE_VERSION });
    persist(partition, saver);
    persist_admission(&partition->admission, saver);
}

int iop_partition_load(struct iop_partition *partition, const struct iop_buffer *saved,
                       struct iop_error *err) {
    struct iop_state state = iop_state_loader(saved->data, saved->size, partition->decoder.names);
    uint32_t version = 0;
    iop_state_u32(&state, &version);
    if (iop_state_require(&state, version >= 1 && version <= STATE_VERSION))
        persist(partition, &state);
    if (version == STATE_VERSION)
        persist_admission(&partition->admission, &state);
    if (!iop_state_finish(&state))
        return iop_fail(err, "its checkpoint cannot be read; a newer iopulse may have written it");
    return 0;
}
