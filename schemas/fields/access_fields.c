/* Lists the fields of a traced operation. Names are public: add, but never rename or remove. */
#include "schemas/fields/field_macros.h"

const char *const iop_layer_names[] = { "posix", "mpiio" };
const char *const iop_access_op_names[] = { "read", "write", "open",     "create", "close",
                                            "seek", "sync",  "prefetch", "map",    "gap" };

#define SELF struct iop_access
const struct iop_field iop_access_fields[] = {
    { FIELD("layer", CHOICE, layer), .choices = iop_layer_names },
    { FIELD("job", TEXT, job) },
    { FIELD("rank", COUNT, rank) },
    { FIELD("process", COUNT, process) },
    { FIELD("host", NAME, host) },
    { FIELD("fs", NAME, fs) },
    { FIELD("file", TEXT, file) },
    { FIELD("op", CHOICE, op), .choices = iop_access_op_names },
    { FIELD("routine", TEXT, routine) },
    { FIELD("offset", COUNT, offset) },
    { FIELD("size", COUNT, size) },
    { FIELD("same_call", BOOL, same_call) },
    { FIELD("start", TIME, start) },
    { FIELD("end", TIME, end) },
    IOP_FIELDS_END,
};
#undef SELF
