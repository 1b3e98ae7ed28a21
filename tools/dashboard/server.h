/* The web server of `iopulse serve`. It checks who is asking, finds the route, and makes the page,
 * for many requests at once. */
#ifndef IOP_TOOLS_DASHBOARD_SERVER_H
#define IOP_TOOLS_DASHBOARD_SERVER_H

#include "runtime/database/connection.h"
#include "runtime/http/server.h"
#include "runtime/trends/settings.h"
#include "tools/dashboard/identity.h"

struct iop_site_settings {
    struct iop_database_settings database;
    struct iop_trend_settings trends;
    struct iop_identity_settings identity;
    const char *dashboard_url; /* may be NULL */
    const char *address;
    const char *token; /* NULL if none is asked for */
    iop_time refresh;  /* 0 for never */
};

struct iop_web_site;

/* The texts of the settings must outlive it. */
struct iop_web_site *iop_web_site_start(const struct iop_site_settings *settings,
                                        struct iop_error *err);

/* Waits for the pages that are being made. */
void iop_web_site_stop(struct iop_web_site *site);

#endif
