/* Lists the fields of a Darshan log's summary and of a file's totals. Names are public: add, but
 * never rename or remove. */
#include "schemas/fields/field_macros.h"

static const struct iop_field count_item = { .type = IOP_FIELD_COUNT };

#define SELF struct iop_file_totals
const struct iop_field iop_file_totals_fields[] = {
    { FIELD("path", TEXT, path) },
    { FIELD("read_bytes", COUNT, bytes[IOP_READ]) },
    { FIELD("write_bytes", COUNT, bytes[IOP_WRITE]) },
    { FIELD("read_ops", COUNT, ops[IOP_READ]) },
    { FIELD("write_ops", COUNT, ops[IOP_WRITE]) },
    { FIELD("wait_us", COUNT, microseconds) },
    { FIELD("estimate", BOOL, estimate) },
    IOP_FIELDS_END,
};
#undef SELF

int iop_compare_file_totals(const void *a, const void *b) {
    const struct iop_file_totals *x = a, *y = b;
    uint64_t first = x->bytes[IOP_READ] + x->bytes[IOP_WRITE];
    uint64_t second = y->bytes[IOP_READ] + y->bytes[IOP_WRITE];
    return first == second ? strcmp(x->path, y->path) : first > second ? -1 : 1;
}

#define SELF struct iop_darshan_transfer
static const struct iop_field transfer[] = {
    { FIELD("bytes", COUNT, bytes) },
    { FIELD("ops", COUNT, ops) },
    { FIELD("wait_us", COUNT, microseconds) },
    { LIST("size_histogram", size_histogram, ITEM(iop_size_bucket_fields),
           struct iop_size_bucket) },
    { LIST("bins", bins, &count_item, uint64_t) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_darshan_mount
static const struct iop_field mount[] = {
    { FIELD("mount", TEXT, mount) },
    { OBJECT("read", transfer[IOP_READ], transfer) },
    { OBJECT("write", transfer[IOP_WRITE], transfer) },
    { FIELD("opens", COUNT, opens) },
    { FIELD("stats", COUNT, stats) },
    { FIELD("syncs", COUNT, syncs) },
    { FIELD("renames", COUNT, renames) },
    { FIELD("meta_wait_us", COUNT, meta_microseconds) },
    { FIELD("unsure_bytes", COUNT, unsure_bytes) },
    { FIELD("exact_sizes", BOOL, exact_sizes) },
    { FIELD("has_mappings", BOOL, has_mappings) },
    { FIELD("has_all_files", BOOL, has_all_files) },
    { LIST("files", files, ITEM(iop_file_totals_fields), struct iop_file_totals) },
    IOP_FIELDS_END,
};
#undef SELF

#define SELF struct iop_darshan_log
const struct iop_field iop_darshan_log_fields[] = {
    { FIELD("id", TEXT, id) },
    { FIELD("job", TEXT, job) },
    { FIELD("user", TEXT, user) },
    { FIELD("name", TEXT, name) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    { FIELD("processes", COUNT, processes) },
    { FIELD("bin_us", COUNT, bin_microseconds) },
    { FIELD("incomplete", BOOL, incomplete) },
    { LIST("mounts", mounts, ITEM(mount), struct iop_darshan_mount) },
    IOP_FIELDS_END,
};
#undef SELF
