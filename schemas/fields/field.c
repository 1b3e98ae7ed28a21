#include "schemas/fields/field.h"

#include <string.h>

enum iop_record_type iop_type_named(const char *name, size_t length, uint64_t types) {
    IOP_EACH_BIT (type, types) {
        const struct iop_record_info *info = iop_record_info_of((enum iop_record_type)type);
        if (info && strlen(info->name) == length && memcmp(info->name, name, length) == 0)
            return (enum iop_record_type)type;
    }
    return IOP_RECORD_TYPES;
}

enum iop_value_kind iop_field_kind(const struct iop_field *field) {
    switch (field->type) {
    case IOP_FIELD_BOOL:
        return IOP_BOOL;
    case IOP_FIELD_COUNT:
    case IOP_FIELD_COUNTER:
    case IOP_FIELD_META_SUM:
        return IOP_COUNT;
    case IOP_FIELD_REAL:
        return IOP_REAL;
    case IOP_FIELD_TIME:
        return IOP_TIME;
    default:
        return IOP_TEXT;
    }
}

/* JSON and SQL do not tell 3 from 3.0, nor seconds from other numbers. */
static struct iop_value convert(struct iop_value value, enum iop_value_kind kind) {
    if (value.kind == IOP_COUNT && kind == IOP_BOOL)
        return (struct iop_value){ .kind = IOP_BOOL, .truth = value.count != 0 };
    if (value.kind == IOP_COUNT && (kind == IOP_REAL || kind == IOP_TIME))
        value = (struct iop_value){ .kind = IOP_REAL, .real = (double)value.count };
    if (value.kind == IOP_REAL && kind == IOP_TIME && value.real >= 0 &&
        value.real * 1e6 <= (double)IOP_TIME_LIMIT)
        return (struct iop_value){ .kind = IOP_TIME, .time = llround(value.real * 1e6) };
    return value;
}

bool iop_field_set(const struct iop_field *field, void *base, struct iop_value value) {
    void *place = (char *)base + field->offset;
    bool null = value.kind == IOP_NULL;
    value = convert(value, iop_field_kind(field));
    if (!null && value.kind != iop_field_kind(field))
        return false;
    switch (field->type) {
    case IOP_FIELD_TEXT:
        *(const char **)place = null ? NULL : value.text;
        break;
    case IOP_FIELD_BOOL:
        *(bool *)place = !null && value.truth;
        break;
    case IOP_FIELD_COUNT:
        *(uint64_t *)place = null ? IOP_NO_COUNT : value.count;
        break;
    case IOP_FIELD_COUNTER:
        if (null)
            ((struct iop_counters *)place)->present &= ~IOP_BIT(field->counter);
        else
            iop_counters_set(place, field->counter, value.count);
        break;
    case IOP_FIELD_REAL:
        *(double *)place = null ? NAN : value.real;
        break;
    case IOP_FIELD_TIME:
        *(iop_time *)place = null ? IOP_NO_TIME : value.time;
        break;
    default: /* follows from other fields, or is not part of any result */
        break;
    }
    return true;
}

void iop_field_clear(const struct iop_field *field, void *base) {
    void *place = (char *)base + field->offset;
    if (field->type == IOP_FIELD_OBJECT)
        for (const struct iop_field *member = field->inner; !member->last; member++)
            iop_field_clear(member, place);
    else if (field->type == IOP_FIELD_LIST)
        *(struct iop_list *)place = (struct iop_list){ 0 };
    else
        iop_field_set(field, base, (struct iop_value){ .kind = IOP_NULL });
}

void iop_record_clear(enum iop_record_type type, void *body) {
    const struct iop_record_info *info = iop_record_info_of(type);
    memset(body, 0, info->size);
    iop_field_clear(&(struct iop_field){ .type = IOP_FIELD_OBJECT, .inner = info->fields }, body);
}

static struct iop_identity identity_in(const struct iop_series_name *series, iop_time time) {
    return (struct iop_identity){ NULL, series->motif, series->fs, series->op, time };
}

/* Of what comes from probes, traces and logs, and not from counters. */
static struct iop_identity identity_of_analysis(const struct iop_record *record) {
    switch (record->type) {
    case IOP_TREND:
        return identity_in(&record->trend->series, record->trend->start);
    case IOP_SHIFT:
        return identity_in(&record->shift->series, record->shift->start);
    case IOP_REGION:
        return identity_in(&record->region->series, record->region->start);
    case IOP_TRANSIENT:
        return identity_in(&record->transient->series, record->transient->time);
    case IOP_CORRELATION:
        return (struct iop_identity){ NULL, record->correlation->association.attribute,
                                      record->correlation->fs, "", record->correlation->start };
    case IOP_SIGNATURE: { /* many begin at one time */
        const struct iop_signature *signature = record->signature;
        return (struct iop_identity){ NULL, signature->job, signature->traits.file,
                                      signature->layer,
                                      signature->number <= INT64_MAX ? (iop_time)signature->number
                                                                     : IOP_NO_TIME };
    }
    case IOP_LAYOUT:
        return (struct iop_identity){ NULL, record->layout->job, record->layout->file,
                                      record->layout->layer, record->layout->start };
    case IOP_TRACE:
        return (struct iop_identity){ NULL, record->trace->job, "", record->trace->layer,
                                      record->trace->start };
    case IOP_DARSHAN_LOG:
        return (struct iop_identity){ NULL, record->darshan_log->job, record->darshan_log->id, "",
                                      record->darshan_log->start };
    case IOP_CAUSE:
        return (struct iop_identity){ NULL, record->cause->attribute,
                                      record->cause->fs ? record->cause->fs : "", "",
                                      record->cause->end };
    default:
        return (struct iop_identity){ .time = IOP_NO_TIME };
    }
}

struct iop_identity iop_identity_of(const struct iop_record *record) {
    const struct iop_profile *profile = record->profile;
    const struct iop_run_result *run = record->run;
    switch (record->type) {
    case IOP_RUN:
        return (struct iop_identity){ run->run.cluster, run->run.job, "", "", run->run.start };
    case IOP_PROFILE:
        return (struct iop_identity){ profile->run.cluster, profile->run.job, profile->fs,
                                      profile->side, profile->run.start };
    case IOP_LOAD:
        return (struct iop_identity){ NULL, "", record->load->fs, record->load->side,
                                      record->load->start };
    case IOP_TOTALS:
        return (struct iop_identity){ NULL, "", record->totals->fs, record->totals->side,
                                      record->totals->day };
    case IOP_FULLNESS:
        return (struct iop_identity){ NULL, "", record->fullness->fs, "", record->fullness->start };
    case IOP_ALERT:
        return (struct iop_identity){ NULL, record->alert->id, "", record->alert->state,
                                      record->alert->time };
    case IOP_INCIDENT:
        return (struct iop_identity){ NULL, record->incident->id, record->incident->fs, "",
                                      record->incident->start };
    case IOP_HEALTH:
        return (struct iop_identity){ NULL, "", "", "", record->health->time };
    case IOP_OBSERVATION: {
        const struct iop_probe *probe = &record->observation->probe;
        return (struct iop_identity){ NULL, probe->motif, probe->fs, probe->op, probe->start };
    }
    default:
        return identity_of_analysis(record);
    }
}

bool iop_is_identified(const struct iop_record *record) {
    struct iop_identity identity = iop_identity_of(record);
    return identity.job && identity.fs && identity.side && identity.time != IOP_NO_TIME;
}
