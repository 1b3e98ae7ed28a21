/* Lists the fields of what is made of traces. Names are public: add, but never rename or remove. */
#include "schemas/fields/field_macros.h"

const char *const iop_spatial_names[IOP_SPATIALS] = { "contiguous", "strided", "nested", "random" };

static const struct iop_field real_item = { .type = IOP_FIELD_REAL };

#define SELF struct iop_term
static const struct iop_field term[] = {
    { FIELD("depth", COUNT, depth) },
    { FIELD("count", COUNT, count) },
    { FIELD("offset", COUNT, offset) },
    { FIELD("size", COUNT, size) },
    { FIELD("stride", COUNT, stride) },
    { FIELD("backward", BOOL, backward) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_traits
static const struct iop_field traits[] = {
    { FIELD("scope", TEXT, scope) },
    { FIELD("op", TEXT, op) },
    { FIELD("file", TEXT, file) },
    { FIELD("pattern", TEXT, pattern) },
    { FIELD("requests", COUNT, requests) },
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("size", COUNT, size) },
    { FIELD("sizes", TEXT, sizes) },
    { FIELD("size_class", TEXT, size_class) },
    { FIELD("stride", COUNT, stride) },
    { FIELD("backward", BOOL, backward) },
    { FIELD("dimension", COUNT, dimension) },
    { FIELD("repetitions", COUNT, repetitions) },
    { FIELD("processes", COUNT, processes) },
    { FIELD("notation", TEXT, notation) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_signature
const struct iop_field iop_signature_fields[] = {
    { FIELD("job", TEXT, job) },
    { FIELD("layer", TEXT, layer) },
    { FIELD("number", COUNT, number) },
    { IN_LINE(traits, traits) },
    { FIELD("rank", COUNT, rank) },
    { FIELD("process", COUNT, process) },
    { FIELD("thread", COUNT, thread) },
    { FIELD("host", TEXT, host) },
    { FIELD("ranks", TEXT, ranks) },
    { FIELD("routine", TEXT, routine) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("offset", COUNT, offset) },
    { FIELD("low", COUNT, low) },
    { FIELD("high", COUNT, high) },
    { FIELD("size_min", COUNT, size_min) },
    { FIELD("size_max", COUNT, size_max) },
    { FIELD("intervals", TEXT, intervals) },
    { FIELD("interval", REAL, interval) },
    { FIELD("file_processes", COUNT, file_processes) },
    { FIELD("concurrency", REAL, concurrency) },
    { FIELD("pattern_notation", TEXT, pattern_notation) },
    { LIST("terms", terms, ITEM(term), struct iop_term) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_rating
static const struct iop_field rating[] = {
    { FIELD("stripe_size", COUNT, stripe_size) },
    { FIELD("stripe_count", COUNT, stripe_count) },
    { FIELD("balance", REAL, balance) },
    { FIELD("pieces", REAL, pieces) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_segment_advice
static const struct iop_field segment[] = {
    { FIELD("low", COUNT, low) },
    { FIELD("high", COUNT, high) },
    { FIELD("layout", TEXT, layout) },
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("size", COUNT, size) },
    { OBJECT("before", before, rating) },
    { OBJECT("after", after, rating) },
    { LIST("ratings", ratings, ITEM(rating), struct iop_rating) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_layout_advice
const struct iop_field iop_layout_fields[] = {
    { FIELD("job", TEXT, job) },
    { FIELD("layer", TEXT, layer) },
    { FIELD("file", TEXT, file) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("files", COUNT, files) },
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("servers", COUNT, servers) },
    { FIELD("balance_before", REAL, balance_before) },
    { FIELD("balance_after", REAL, balance_after) },
    { FIELD("pieces_before", REAL, pieces_before) },
    { FIELD("pieces_after", REAL, pieces_after) },
    { FIELD("better", BOOL, is_better) },
    { FIELD("command", TEXT, command) },
    { LIST("segments", segments, ITEM(segment), struct iop_segment_advice) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_signature_group
static const struct iop_field group[] = {
    { IN_LINE(traits, traits) },
    { FIELD("signatures", COUNT, signatures) },
    { FIELD("files", COUNT, files) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_size_bucket
static const struct iop_field bucket[] = {
    { FIELD("upto", COUNT, upto) },
    { FIELD("ops", COUNT, ops) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_traced_transfer
static const struct iop_field transfer[] = {
    { FIELD("requests", COUNT, requests) },
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("contiguous_bytes", COUNT, by_pattern[IOP_CONTIGUOUS]) },
    { FIELD("strided_bytes", COUNT, by_pattern[IOP_STRIDED]) },
    { FIELD("nested_bytes", COUNT, by_pattern[IOP_NESTED]) },
    { FIELD("random_bytes", COUNT, by_pattern[IOP_RANDOM]) },
    { FIELD("variable_requests", COUNT, variable_requests) },
    { LIST("size_histogram", size_histogram, ITEM(bucket), struct iop_size_bucket) },
    { LIST("bandwidth", bandwidth, &real_item, double) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_traced_request
static const struct iop_field request[] = {
    { FIELD("seconds", REAL, seconds) },
    { FIELD("offset", COUNT, offset) },
    { FIELD("size", COUNT, size) },
    { FIELD("write", BOOL, write) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_traced_file
static const struct iop_field file[] = {
    { FIELD("file", TEXT, file) },
    { FIELD("read_bytes", COUNT, bytes[IOP_READ]) },
    { FIELD("write_bytes", COUNT, bytes[IOP_WRITE]) },
    { FIELD("processes", COUNT, processes) },
    { FIELD("concurrency", REAL, concurrency) },
    { FIELD("concurrency_max", REAL, concurrency_max) },
    { LIST("sample", sample, ITEM(request), struct iop_traced_request) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_trace_summary
const struct iop_field iop_trace_fields[] = {
    { FIELD("job", TEXT, job) },
    { FIELD("layer", TEXT, layer) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("processes", COUNT, processes) },
    { FIELD("files", COUNT, files) },
    { FIELD("files_created", COUNT, files_created) },
    { FIELD("task_local_files", COUNT, task_local_files) },
    { FIELD("shared_files", COUNT, shared_files) },
    { FIELD("concurrency", REAL, concurrency) },
    { FIELD("repetitive", BOOL, repetitive) },
    { FIELD("period", COUNT, period) },
    { FIELD("signatures", COUNT, signatures) },
    { FIELD("bins_start", TIME, bins_start) },
    { FIELD("bin_seconds", REAL, bin_seconds) },
    { OBJECT("read", transfer[IOP_READ], transfer) },
    { OBJECT("write", transfer[IOP_WRITE], transfer) },
    { LIST("groups", groups, ITEM(group), struct iop_signature_group) },
    { LIST("largest_files", largest_files, ITEM(file), struct iop_traced_file) },
    { FIELD("files_mapped", COUNT, files_mapped) },
    { FIELD("incomplete", BOOL, incomplete) },
    IOP_FIELDS_END,
};
#undef SELF
