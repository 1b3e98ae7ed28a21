/* The link from an alert to its page on the dashboard. It goes out to chats, pagers and users, so
 * it never holds the dashboard's token or a login. */
#ifndef IOP_RUNTIME_ALERTS_LINK_H
#define IOP_RUNTIME_ALERTS_LINK_H

#include "runtime/config/config.h"

/* For the option general.dashboard_url. */
int iop_check_dashboard_url(const char *url, struct iop_error *err);

/* NULL if that is not set. The caller frees it. */
char *iop_alert_link(const struct iop_config *config, const char *id);

/* Whether a link that came with an alert can stand in a message as it is. Accepts NULL. */
bool iop_is_plain_link(const char *link);

#endif
