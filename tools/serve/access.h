/* Who may see the pages. */
#ifndef IOP_TOOLS_SERVE_ACCESS_H
#define IOP_TOOLS_SERVE_ACCESS_H

#include <stdbool.h>

/* Whether an Authorization header has the token: as "Bearer TOKEN", or as the password of any user
 * in "Basic". The time that this takes tells nothing of the token. The header may be NULL. */
bool iop_has_token(const char *authorization, const char *token);

/* Whether a Host header names loopback, or the host of the address that is listened on. Any other
 * name could be a stranger's site that resolves to this machine. The port is free, for tunnels. */
bool iop_is_own_host(const char *host, const char *address);

#endif
