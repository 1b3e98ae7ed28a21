/* Resolves a setting that refers to a secret, so that the secret itself need be neither in the
 * configuration nor on the command line. */
#ifndef IOP_RUNTIME_CONFIG_SECRET_H
#define IOP_RUNTIME_CONFIG_SECRET_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdbool.h>

/* Appends what "${env:NAME}" or "${file:PATH}" stands for, and any other value as it is. */
int iop_resolve_secret(const char *value, struct iop_buffer *out, struct iop_error *err);

/* Overwrites a setting's value with stars if it may hold a secret, by its key, by its form, or
 * because its option says so.
 * Returns whether it is known to hold one. */
bool iop_hide_secret(const char *key, char *value, bool is_secret);

#endif
