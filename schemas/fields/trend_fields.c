/* Lists the fields of the trends' records. Names are public: add, but never rename or remove. */
#include "schemas/fields/field_macros.h"

static const struct iop_field text_item = { .type = IOP_FIELD_TEXT };

#define SELF struct iop_series_name
static const struct iop_field series_name[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("motif", TEXT, motif) },
    { FIELD("op", TEXT, op) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_association
static const struct iop_field association[] = {
    { FIELD("attribute", TEXT, attribute) },
    { FIELD("n", COUNT, n) },
    { FIELD("r", REAL, r) },
    { FIELD("p", REAL, p) },
    { FIELD("slope", REAL, slope) },
    { FIELD("significant", BOOL, significant) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_trend
const struct iop_field iop_trend_fields[] = {
    { IN_LINE(series, series_name) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rows", COUNT, rows) },
    { FIELD("peak", REAL, peak) },
    { FIELD("mean", REAL, mean) },
    { FIELD("fraction", REAL, fraction) },
    { FIELD("recent", REAL, recent) },
    { FIELD("regions", COUNT, regions) },
    { FIELD("transients", COUNT, transients) },
    { FIELD("explained", COUNT, explained) },
    { LIST("correlations", correlations, ITEM(association), struct iop_association) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_shift
const struct iop_field iop_shift_fields[] = {
    { IN_LINE(series, series_name) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rows", COUNT, rows) },
    { FIELD("side", TEXT, side) },
    { FIELD("ratio", REAL, ratio) },
    { FIELD("start_change", TEXT, start_change) },
    { FIELD("end_change", TEXT, end_change) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_region
const struct iop_field iop_region_fields[] = {
    { IN_LINE(series, series_name) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rows", COUNT, rows) },
    { FIELD("side", TEXT, side) },
    { FIELD("fraction", REAL, fraction) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_correlation
const struct iop_field iop_correlation_fields[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rows", COUNT, rows) },
    { IN_LINE(association, association) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_attribute_test
static const struct iop_field attribute_test[] = {
    { FIELD("attribute", TEXT, attribute) },
    { FIELD("value", REAL, value) },
    { FIELD("flagged", BOOL, flagged) },
    { FIELD("ties", COUNT, ties) },
    { FIELD("measured", COUNT, measured) },
    { FIELD("testable", BOOL, testable) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_transient
const struct iop_field iop_transient_fields[] = {
    { IN_LINE(series, series_name) },
    { FIELD("time", TIME, time) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("rows", COUNT, rows) },
    { FIELD("rate", REAL, rate) },
    { FIELD("fraction", REAL, fraction) },
    { FIELD("anomalous", BOOL, anomalous) },
    { LIST("causes", causes, &text_item, const char *) },
    { LIST("tests", tests, ITEM(attribute_test), struct iop_attribute_test) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_cause
const struct iop_field iop_cause_fields[] = {
    { FIELD("fs", TEXT, fs) },
    { FIELD("attribute", TEXT, attribute) },
    { FIELD("end", TIME, end) },
    { FIELD("n", COUNT, tests) },
    { FIELD("hits", COUNT, hits) },
    { FIELD("p", REAL, p) },
    { FIELD("significant", BOOL, significant) },
    IOP_FIELDS_END,
};
#undef SELF
