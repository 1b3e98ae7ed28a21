/* A table describes the fields of each type of record. JSON, MessagePack, CSV and SQL are all made
 * by walking them, so a field is added in one place. */
#ifndef IOP_SCHEMAS_FIELDS_FIELD_H
#define IOP_SCHEMAS_FIELDS_FIELD_H

#include "schemas/records/record.h"

#include <math.h>

enum iop_field_type {
    IOP_FIELD_TEXT,
    IOP_FIELD_NAME,
    IOP_FIELD_CHOICE, /* an enum, shown as one of `choices` */
    IOP_FIELD_BOOL,
    IOP_FIELD_COUNT,
    IOP_FIELD_COUNTER,  /* number `counter` of a struct iop_counters */
    IOP_FIELD_META_SUM, /* all metadata operations of a struct iop_counters */
    IOP_FIELD_REAL,
    IOP_FIELD_TIME,
    IOP_FIELD_OBJECT, /* the fields of `inner`, nested; without a name, in line */
    IOP_FIELD_LIST,   /* a struct iop_list of `inner[0]`, each `item_size` long */
};

enum iop_field_flag {
    IOP_DETAIL = 1,   /* large; printed only on request */
    IOP_SPARSE = 2,   /* an object whose unknown members are left out */
    IOP_ONE_CELL = 4, /* an object that is one column of JSON in CSV and SQL, as lists are */
    IOP_RARE = 8,     /* a truth or time that is left out while it is zero */
};

/* A table of these ends with IOP_FIELDS_END. */
struct iop_field {
    const char *name;
    enum iop_field_type type;
    unsigned flags;
    size_t offset;
    const struct iop_field *inner;
    size_t item_size;
    const char *const *choices;
    unsigned counter;
    bool last;
};

#define IOP_FIELDS_END { .last = true }

struct iop_record_info {
    const char *name;
    size_t size;
    const struct iop_field *fields;
};

/* NULL for the records that only pass between processors. */
const struct iop_record_info *iop_record_info_of(enum iop_record_type type);

/* The first of `types` with this name, or IOP_RECORD_TYPES. */
enum iop_record_type iop_type_named(const char *name, size_t length, uint64_t types);

enum iop_value_kind { IOP_NULL, IOP_TEXT, IOP_BOOL, IOP_COUNT, IOP_REAL, IOP_TIME };

struct iop_value {
    enum iop_value_kind kind;
    union {
        const char *text;
        bool truth;
        uint64_t count;
        double real;
        iop_time time;
    };
};

static inline struct iop_value iop_text_value(const char *text) {
    return (struct iop_value){ .kind = text ? IOP_TEXT : IOP_NULL, .text = text };
}

static inline struct iop_value iop_count_value(uint64_t count) {
    return (struct iop_value){ .kind = count == IOP_NO_COUNT ? IOP_NULL : IOP_COUNT,
                               .count = count };
}

static inline bool iop_field_is_scalar(const struct iop_field *field) {
    return field->type < IOP_FIELD_OBJECT;
}

/* What a scalar field holds when it is not null. */
enum iop_value_kind iop_field_kind(const struct iop_field *field);

/* A scalar field of the struct at `base`. In line, so that a writer's switch on the kind of the
 * value merges with this one. */
__attribute__((always_inline)) static inline struct iop_value
iop_field_get(const struct iop_field *field, const void *base) {
    const void *place = (const char *)base + field->offset;
    switch (field->type) {
    case IOP_FIELD_TEXT:
        return iop_text_value(*(const char *const *)place);
    case IOP_FIELD_NAME: {
        const struct iop_name *name = *(const struct iop_name *const *)place;
        return iop_text_value(name ? name->text : NULL);
    }
    case IOP_FIELD_CHOICE:
        return iop_text_value(field->choices[*(const unsigned *)place]);
    case IOP_FIELD_BOOL:
        return (struct iop_value){ .kind = IOP_BOOL, .truth = *(const bool *)place };
    case IOP_FIELD_COUNT:
        return iop_count_value(*(const uint64_t *)place);
    case IOP_FIELD_COUNTER:
        return iop_count_value(iop_counters_get(place, field->counter, IOP_NO_COUNT));
    case IOP_FIELD_META_SUM:
        return iop_count_value(iop_counters_meta(place, IOP_NO_COUNT));
    case IOP_FIELD_REAL: {
        double real = *(const double *)place;
        return (struct iop_value){ .kind = isfinite(real) ? IOP_REAL : IOP_NULL, .real = real };
    }
    case IOP_FIELD_TIME: {
        iop_time time = *(const iop_time *)place;
        return (struct iop_value){ .kind = time == IOP_NO_TIME ? IOP_NULL : IOP_TIME,
                                   .time = time };
    }
    default:
        return (struct iop_value){ .kind = IOP_NULL };
    }
}

/* Whether a writer leaves the field out. `omit` holds IOP_DETAIL, IOP_SPARSE or both. */
static inline bool iop_field_is_omitted(const struct iop_field *field, const void *base,
                                        unsigned omit) {
    if (field->flags & IOP_RARE) {
        struct iop_value value = iop_field_get(field, base);
        return value.kind == IOP_BOOL ? !value.truth : value.time == 0;
    }
    return field->flags & omit & IOP_DETAIL ||
           (omit & IOP_SPARSE && iop_field_get(field, base).kind == IOP_NULL);
}

/* Sets a scalar field of a result. Counts and reals convert to the field's kind; returns false
 * for any other mismatch. A text is not copied. */
bool iop_field_set(const struct iop_field *field, void *base, struct iop_value value);

/* Makes the field unknown, with all that is nested in it. */
void iop_field_clear(const struct iop_field *field, void *base);

/* Makes every field of a record unknown. */
void iop_record_clear(enum iop_record_type type, void *body);

/* What tells a result from others of its type. A text that does not apply is empty. An alert has
 * its id for `job`, and its state for `side`; an observation has its motif and operation. */
struct iop_identity {
    const char *cluster; /* may be NULL */
    const char *job, *fs, *side;
    iop_time time;
};

struct iop_identity iop_identity_of(const struct iop_record *record);

/* Whether a result from outside has all of its identity. */
bool iop_is_identified(const struct iop_record *record);

#endif
