#include "runtime/util/secret.h"

#include "runtime/util/disk.h"
#include "runtime/util/memory.h"
#include "runtime/util/scan.h"

#include <errno.h>

int iop_resolve_secret(const char *value, struct iop_buffer *out, struct iop_error *err) {
    bool from_file = iop_starts_with(value, "${file:");
    if (!(from_file || iop_starts_with(value, "${env:")) || value[strlen(value) - 1] != '}') {
        iop_buffer_puts(out, value);
        return 0;
    }
    const char *start = strchr(value, ':') + 1;
    char *name = iop_format("%.*s", (int)strlen(start) - 1, start);
    const char *variable = from_file ? "" : getenv(name);
    int rc = 0;
    if (!variable)
        rc = iop_fail(err, "the variable %s is not set", name);
    else if (from_file && iop_read_file(name, out) != 0)
        rc = iop_fail(err, "%s: %s", name, strerror(errno));
    else
        iop_buffer_puts(out, variable);
    while (out->size > 0 && strchr("\r\n", out->data[out->size - 1]))
        out->size--;
    free(name);
    return rc;
}
