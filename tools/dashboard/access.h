/* Who may see the pages. Programs send the token in a header. A browser opens "/?token=TOKEN" once,
 * and gets it as a cookie, so that it is in no link that might be passed on.
 *
 * A browser sends a cookie to every port of a host, where other users can listen, but only for
 * paths under the cookie's own. So each login moves the browser to a random folder, its session,
 * that they do not know. Nothing is kept of it here, so a session outlasts a restart. */
#ifndef IOP_TOOLS_DASHBOARD_ACCESS_H
#define IOP_TOOLS_DASHBOARD_ACCESS_H

#include "runtime/http/server.h"

/* The path without its session, if it begins with one. */
const char *iop_path_within_session(const char *path);

/* Whether the request has the token, in its Authorization header or its cookie. */
bool iop_is_admitted(const struct iop_http_request *request, const char *token);

/* Whether it is for "/?token=TOKEN", with the right token. */
bool iop_is_login(const struct iop_http_request *request, const char *token);

/* Adds the headers of the redirection that answers a login. */
int iop_log_in(const struct iop_http_request *request, const char *token,
               struct iop_http_response *response, struct iop_error *err);

/* Whether a Host header names loopback, or the host of the address that is listened on. Any other
 * name could be a stranger's site that resolves to this machine. The port is free, for tunnels. */
bool iop_is_own_host(const char *host, const char *address);

#endif
