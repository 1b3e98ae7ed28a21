#include "schemas/records/probe.h"

#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

#include <math.h>
#include <stdlib.h>

/* An initialiser for the addresses of all its texts but the attributes' names. */
#define TEXTS_OF(probe)                                                                       \
    { &(probe)->fs,          &(probe)->motif,      &(probe)->op,   &(probe)->benchmark,       \
      &(probe)->cluster,     &(probe)->job,        &(probe)->node, &(probe)->versions.kernel, \
      &(probe)->versions.os, &(probe)->versions.fs }

void iop_probe_clear(struct iop_probe *probe) {
    iop_record_clear(IOP_PROBE, probe);
}

const char *iop_probe_op_named(const char *text) {
    static const char *const ops[] = { "read",       "write",       "file_create", "file_stat",
                                       "file_read",  "file_remove", "dir_create",  "dir_stat",
                                       "dir_rename", "dir_remove" };
    for (size_t i = 0; text && i < sizeof ops / sizeof *ops; i++)
        if (strcasecmp(text, ops[i]) == 0)
            return ops[i];
    return NULL;
}

bool iop_is_metadata_op(const char *op) {
    return iop_probe_op_named(op) && strchr(op, '_');
}

static bool is_name(const char *text) {
    return text && *text && strlen(text) <= IOP_NAME_LIMIT;
}

static const char *fault_of_attributes(const struct iop_probe *probe) {
    const struct iop_attribute *attributes = probe->attributes.items;
    if (probe->attributes.count > IOP_PROBE_ATTRIBUTE_LIMIT)
        return "a probe has more than 512 attributes";
    for (size_t i = 0; i < probe->attributes.count; i++) {
        if (!is_name(attributes[i].name))
            return "an attribute's name is not 1 to 255 bytes";
        for (size_t k = 0; k < i; k++)
            if (strcmp(attributes[k].name, attributes[i].name) == 0)
                return "two attributes of a probe have the same name";
    }
    return NULL;
}

const char *iop_probe_fault(const struct iop_probe *probe) {
    const char *const *texts[] = TEXTS_OF(probe);
    if (!is_name(probe->fs) || !is_name(probe->motif))
        return "a probe's file system or motif is not a name of 1 to 255 bytes";
    const char *op = iop_probe_op_named(probe->op);
    if (!op || strcmp(op, probe->op) != 0)
        return "a probe's operation is neither read nor write, nor one such as file_stat";
    if (probe->start < 0 || probe->start > IOP_TIME_LIMIT || probe->end > IOP_TIME_LIMIT)
        return "a probe's time is not between 1970 and 2200";
    if (probe->end != IOP_NO_TIME && probe->end < probe->start)
        return "a probe ends before it starts";
    if (!(probe->rate >= 0 && probe->rate <= (double)INT64_MAX))
        return "a probe's rate is not a number from 0 to 2^63";
    const uint64_t counts[] = { probe->bytes,    probe->ops,       probe->opens, probe->stats,
                                probe->transfer, probe->processes, probe->nodes };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (counts[i] != IOP_NO_COUNT && counts[i] > INT64_MAX)
            return "a count of a probe is 2^63 or more";
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (*texts[i] && strlen(*texts[i]) > IOP_NAME_LIMIT)
            return "a text of a probe is longer than 255 bytes";
    return fault_of_attributes(probe);
}

const struct iop_attribute *iop_probe_attribute(const struct iop_probe *probe, const char *name) {
    const struct iop_attribute *attributes = probe->attributes.items;
    for (size_t i = 0; i < probe->attributes.count; i++)
        if (isfinite(attributes[i].value) && strcmp(attributes[i].name, name) == 0)
            return &attributes[i];
    return NULL;
}

static char *move_text(const char **text, char *to) {
    if (!*text)
        return to;
    size_t size = strlen(*text) + 1;
    *text = memcpy(to, *text, size);
    return to + size;
}

struct iop_probe *iop_probe_copy(const struct iop_probe *probe) {
    const struct iop_attribute *attributes = probe->attributes.items;
    const char *const *originals[] = TEXTS_OF(probe);
    size_t count = probe->attributes.count, size = sizeof *probe + count * sizeof *attributes;
    for (size_t i = 0; i < sizeof originals / sizeof *originals; i++)
        size += *originals[i] ? strlen(*originals[i]) + 1 : 0;
    for (size_t i = 0; i < count; i++)
        size += strlen(attributes[i].name) + 1;
    struct iop_probe *copy = malloc(size);
    if (!copy)
        iop_out_of_memory();

    struct iop_attribute *copied = (struct iop_attribute *)(copy + 1);
    const char **texts[] = TEXTS_OF(copy);
    char *room = (char *)(copied + count);
    *copy = *probe;
    copy->attributes.items = attributes ? copied : NULL;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        room = move_text(texts[i], room);
    for (size_t i = 0; i < count; i++) {
        copied[i] = attributes[i];
        room = move_text(&copied[i].name, room);
    }
    return copy;
}
