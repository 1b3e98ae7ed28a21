/* Finds out who sent a request, and whether that is one of the staff or the leader of an account.
 * What each may then read is up to runtime/database/viewer.h. The files of users and leaders are
 * read for each request, so that a change needs no restart. */
#ifndef IOP_TOOLS_DASHBOARD_IDENTITY_H
#define IOP_TOOLS_DASHBOARD_IDENTITY_H

#include "runtime/database/viewer.h"
#include "runtime/http/server.h"

/* Any text but `logins` may be NULL. */
struct iop_identity_settings {
    const char *user_header, *staff, *leaders, *munge_socket, *logins;
    bool no_munge;
    const char *proxy_token;
};

/* What a request has shown of the tokens. */
enum iop_token_proof {
    IOP_NO_PROOF,
    IOP_PROXY_PROOF, /* a proxy may have sent it for anybody */
    IOP_STAFF_PROOF,
};

enum iop_admission { IOP_ADMITTED, IOP_UNKNOWN_VISITOR, IOP_REFUSED_VISITOR, IOP_CANNOT_TELL };

/* For an option's `check`. */
int iop_check_header_name(const char *name, struct iop_error *err);

/* Whether the files can be read. */
int iop_identity_check(const struct iop_identity_settings *settings, struct iop_error *err);

/* Fills *err unless the visitor is admitted. The viewer starts out zeroed, and is to be freed. */
enum iop_admission iop_identify(const struct iop_identity_settings *settings,
                                const struct iop_http_request *request, enum iop_token_proof proof,
                                struct iop_viewer *viewer, bool *is_staff, struct iop_error *err);

#endif
