/* Keeps secrets out of the configuration. */
#ifndef IOP_RUNTIME_UTIL_SECRET_H
#define IOP_RUNTIME_UTIL_SECRET_H

#include "runtime/util/error.h"
#include "schemas/buffer.h"

/* Appends what "${env:NAME}" or "${file:PATH}" stands for, and any other value as it is. */
int iop_resolve_secret(const char *value, struct iop_buffer *out, struct iop_error *err);

#endif
