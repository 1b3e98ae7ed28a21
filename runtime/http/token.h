/* The shared secret that a server asks of its visitors. A port on loopback is open to every user of
 * the host, so file modes alone do not keep users' jobs from each other. */
#ifndef IOP_RUNTIME_HTTP_TOKEN_H
#define IOP_RUNTIME_HTTP_TOKEN_H

#include "runtime/base/error.h"

#include <stdbool.h>

/* These give a token that the caller frees, or NULL. No message repeats the text. */
char *iop_token_parse(const char *text, const char *place, struct iop_error *err);
char *iop_token_read(const char *path, struct iop_error *err);
char *iop_token_make(struct iop_error *err);

enum { IOP_MADE_TOKEN_LENGTH = 32 }; /* in hexadecimal digits */

/* The time that this takes tells nothing of the secret. */
bool iop_is_same_secret(const char *given, const char *secret);

/* Whether an Authorization header has the token: as "Bearer TOKEN", or as the password of any user
 * in "Basic". The header may be NULL. */
bool iop_has_token(const char *authorization, const char *token);

#endif
