/* Proves to `iopulse serve` which user runs a command. MUNGE's daemon signs the caller's uid, and
 * the daemon on the server's host checks it, once. The library is loaded when it is first needed,
 * so a host without MUNGE can build and run everything else. */
#ifndef IOP_RUNTIME_HTTP_MUNGE_H
#define IOP_RUNTIME_HTTP_MUNGE_H

#include "runtime/base/error.h"

#include <sys/types.h>

/* Not "Authorization", which a reverse proxy overwrites with its token. */
#define IOP_MUNGE_HEADER "Iopulse-Munge"

/* `socket` is the daemon's, or NULL for the usual one. The caller frees the credential. */
char *iop_munge_encode(const char *socket, struct iop_error *err);

/* Refuses a credential that was made for another service. */
int iop_munge_decode(const char *socket, const char *credential, uid_t *uid, struct iop_error *err);

#endif
