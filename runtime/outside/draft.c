#include "runtime/outside/draft.h"

#include "runtime/outside/place.h"
#include "runtime/util/scan.h"

/* The host's to fill in, or of use only with more of the contract than is public. */
static const char *const closed_fields[IOP_RECORD_TYPES] = {
    [IOP_READING] = " mark meta_ops read_sizes write_sizes ",
    [IOP_JOB] = " partial ",
    [IOP_ALERT] = " id rule state severity revision replayed ",
};

static void free_texts(struct iop_draft *draft) {
    IOP_EACH (text, draft->texts)
        free(*text);
    draft->texts.count = 0;
}

int iop_draft_begin(struct iop_draft *draft, const char *type, uint64_t types,
                    struct iop_names *names, struct iop_error *err) {
    free_texts(draft);
    draft->names = names;
    draft->record = (struct iop_record){ .type = iop_type_named(type, strlen(type), types) };
    if (draft->record.type == IOP_RECORD_TYPES)
        return iop_fail(err, "it cannot make a record of the type \"%s\" here", type);
    draft->record.body = &draft->reading;
    if (draft->record.type == IOP_READING)
        iop_reading_init(&draft->reading, false);
    else
        iop_record_clear(draft->record.type, &draft->reading);
    return 0;
}

static bool is_closed(enum iop_record_type type, const char *name) {
    size_t length = strcspn(name, ".");
    for (const char *at = closed_fields[type]; at && at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, name, length) == 0 && at[length + 1] == ' ')
            return true;
    return false;
}

static int set_choice(const struct iop_field *field, unsigned *choice, const char *text,
                      struct iop_error *err) {
    for (*choice = IOP_CLIENT; *choice <= IOP_SERVER; ++*choice)
        if (strcmp(field->choices[*choice], text) == 0)
            return 0;
    return iop_fail(err, "expected client or server, got \"%s\"", text);
}

static int set_text(struct iop_draft *draft, struct iop_place place, const char *text,
                    struct iop_error *err) {
    void *member = (char *)place.base + place.field->offset;
    if (place.field->type == IOP_FIELD_NAME)
        return iop_intern_checked(draft->names, text, member, err);
    if (place.field->type == IOP_FIELD_CHOICE)
        return set_choice(place.field, member, text, err);
    if (place.field->type == IOP_FIELD_TEXT) {
        *(const char **)member = *IOP_PUSH(draft->texts) = iop_strdup(text);
        return 0;
    }
    if (member != &draft->job.nodes || draft->record.type != IOP_JOB)
        return iop_fail(err, "it takes no text");
    int rc = iop_expand_hostlist(text, draft->names, &draft->hosts, err);
    draft->job.nodes = (struct iop_list){ draft->hosts.item, draft->hosts.count };
    return rc;
}

static int set(struct iop_draft *draft, const char *name, struct iop_value value,
               struct iop_error *err) {
    struct iop_place place = iop_place_named(&draft->record, name);
    if (!place.field || !place.base || is_closed(draft->record.type, name))
        return iop_fail(err, "there is no such field to set");
    if (value.kind == IOP_TEXT)
        return set_text(draft, place, value.text, err);
    if (value.kind == IOP_COUNT && value.count > INT64_MAX)
        return iop_fail(err, "expected a count below 2^63");
    if (value.kind == IOP_TIME && (value.time < 0 || value.time >= IOP_TIME_LIMIT))
        return iop_fail(err, "expected microseconds between 1970 and 2200");
    if (value.kind != IOP_NULL && !iop_field_is_scalar(place.field))
        return iop_fail(err, "it takes no number");
    return iop_field_set(place.field, (char *)place.base, value)
               ? 0
               : iop_fail(err, "it takes another kind of value");
}

int iop_draft_set(struct iop_draft *draft, const char *name, struct iop_value value,
                  struct iop_error *err) {
    if (!draft->record.body)
        return iop_fail(err, "\"%s\" was set before a record was begun", name);
    if (set(draft, name, value, err) != 0)
        return iop_fail_at(err, "%s.%s", iop_shape_of(draft->record.type)->name, name);
    return 0;
}

static const char *lack_of_reading(const struct iop_reading *reading) {
    if (!reading->fs || (reading->side == IOP_SERVER && !reading->node))
        return "a reading needs \"fs\", and on the server side \"node\"";
    if (reading->job && strlen(reading->job) > IOP_JOB_ID_LIMIT)
        return "a reading's \"job\" has at most 63 bytes";
    return reading->counters.present ? NULL : "a reading needs a counter";
}

static const char *lack_of_job(const struct iop_job *job) {
    if (!job->id || !*job->id || strlen(job->id) > IOP_NAME_LIMIT || job->start == IOP_NO_TIME)
        return "a job needs \"job\", of 1 to 255 bytes, and \"start\"";
    return job->end != IOP_NO_TIME && job->end < job->start ? "the job ends before it starts"
                                                            : NULL;
}

static const char *lack_of(const struct iop_draft *draft) {
    if (!draft->record.body)
        return "no record was begun";
    switch (draft->record.type) {
    case IOP_READING:
        return lack_of_reading(&draft->reading);
    case IOP_JOB:
        return lack_of_job(&draft->job);
    case IOP_GAUGE:
        return draft->gauge.fs && draft->gauge.node ? NULL : "a gauge needs \"fs\" and \"node\"";
    default:
        return draft->alert.summary && draft->alert.time != IOP_NO_TIME
                   ? NULL
                   : "an alert needs \"time\" and \"summary\"";
    }
}

int iop_draft_finish(struct iop_draft *draft, struct iop_record *record, struct iop_error *err) {
    const char *lack = lack_of(draft);
    *record = draft->record;
    draft->record.body = NULL;
    return lack ? iop_fail(err, "%s", lack) : 0;
}

void iop_draft_free(struct iop_draft *draft) {
    free_texts(draft);
    free(draft->texts.item);
    free(draft->hosts.item);
}
