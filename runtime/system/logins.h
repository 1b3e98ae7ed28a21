/* Lustre's job ids and Darshan's logs know a user only by number. Processors do no look-ups, so the
 * number is what is stored, and readers turn it into the login with this. The users come from the
 * host, or from a file like /etc/passwd where the host is not in the site's directory. */
#ifndef IOP_RUNTIME_SYSTEM_LOGINS_H
#define IOP_RUNTIME_SYSTEM_LOGINS_H

#include "runtime/base/error.h"

#include <stdbool.h>

#define IOP_SYSTEM_LOGINS "system"
#define IOP_NO_LOGINS "none"

/* It remembers each answer, so it is for one thread and a short time. */
struct iop_logins;

/* `source` is one of the two names above, or the path of a file. */
struct iop_logins *iop_logins_open(const char *source, struct iop_error *err);
void iop_logins_close(struct iop_logins *logins);

/* Both give `user` itself if there is no such other name for it. Either argument may be NULL. A
 * number that is also somebody's login is taken as that login. */
const char *iop_login_of(struct iop_logins *logins, const char *user);
const char *iop_uid_of(struct iop_logins *logins, const char *user);

/* Whether the user is in this group of the host. */
bool iop_is_in_group(const char *login, const char *group);

#endif
