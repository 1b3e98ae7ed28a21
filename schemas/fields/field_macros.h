/* These macros keep the tables of fields short. Each table first defines SELF as its struct. */
#ifndef IOP_SCHEMAS_FIELDS_FIELD_MACROS_H
#define IOP_SCHEMAS_FIELDS_FIELD_MACROS_H

#include "schemas/fields/field.h"

#define FIELD(label, kind, member) \
    .name = (label), .type = IOP_FIELD_##kind, .offset = offsetof(SELF, member)
#define OBJECT(label, member, fields) FIELD(label, OBJECT, member), .inner = (fields)
#define IN_LINE(member, fields) OBJECT(NULL, member, fields)
#define LIST(label, member, item, item_type) \
    FIELD(label, LIST, member), .inner = (item), .item_size = sizeof(item_type)
#define ITEM(fields) (&(const struct iop_field){ .type = IOP_FIELD_OBJECT, .inner = (fields) })

/* The tables that have files of their own. */
extern const struct iop_field iop_access_fields[], iop_incident_fields[];
extern const struct iop_field iop_probe_fields[], iop_observation_fields[];
extern const struct iop_field iop_trend_fields[], iop_shift_fields[], iop_region_fields[],
    iop_correlation_fields[], iop_transient_fields[], iop_cause_fields[];
extern const struct iop_field iop_signature_fields[], iop_layout_fields[], iop_trace_fields[];
extern const struct iop_field iop_darshan_log_fields[], iop_file_totals_fields[],
    iop_size_bucket_fields[];

#endif
