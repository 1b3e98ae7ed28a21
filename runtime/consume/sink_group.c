#include "runtime/consume/sink_group.h"

#include "runtime/base/scan.h"

#include <inttypes.h>
#include <stdio.h>

struct iop_kafka *iop_sink_group_open(const struct iop_config *config, const char *identity,
                                      struct iop_error *err) {
    char *group = iop_format(IOP_SINK_GROUPS "%s", identity);
    /* Nobody joins it, so this only says how long a commit waits for a broker that is away. */
    static const struct iop_property brief[] = { { "session.timeout.ms", "6000" }, { 0 } };
    struct iop_kafka_role role = { RD_KAFKA_CONSUMER, .group = group, .properties = brief };
    struct iop_kafka *kafka = iop_kafka_open(config, &role, err);
    free(group);
    return kafka;
}

static int64_t next_number(char **rest) {
    return strtoll(iop_next_word(rest), NULL, 10);
}

struct iop_sink_note iop_sink_note_of(const rd_kafka_topic_partition_t *entry) {
    char *text = iop_format("%.*s", (int)entry->metadata_size,
                            entry->metadata ? (const char *)entry->metadata : "");
    char *rest = text;
    struct iop_sink_note note = { .latest = next_number(&rest) };
    note.ordinal.origin = (uint64_t)next_number(&rest);
    note.ordinal.offset = next_number(&rest);
    note.ordinal.index = (uint64_t)next_number(&rest);
    note.ordinal.latest = next_number(&rest);
    snprintf(note.host.text, sizeof note.host.text, "%s", iop_next_word(&rest));
    free(text);
    return note;
}

void iop_sink_note_put(rd_kafka_topic_partition_t *entry, iop_time latest,
                       struct iop_ordinal ordinal) {
    char *text = iop_format("%" PRId64 " %" PRIu64 " %" PRId64 " %" PRIu64 " %" PRId64 " %s",
                            latest, ordinal.origin, ordinal.offset, ordinal.index, ordinal.latest,
                            iop_host_name().text);
    entry->metadata = text; /* freed with the list */
    entry->metadata_size = strlen(text);
}

rd_kafka_topic_partition_list_t *
iop_sink_group_offsets(struct iop_kafka *group, enum iop_topic topic, struct iop_error *err) {
    int32_t count = 0;
    if (iop_kafka_partitions(group, topic, group->settings.timeout, &count, err) != 0)
        return NULL;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(count);
    rd_kafka_topic_partition_list_add_range(list, group->topic[topic], 0, count - 1);
    if (count == 0 ||
        !rd_kafka_committed(group->handle, list, iop_milliseconds(3 * group->settings.timeout)))
        return list;
    rd_kafka_topic_partition_list_destroy(list);
    iop_kafka_unreachable(group, err);
    return NULL;
}
