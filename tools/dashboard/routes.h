/* Maps the path of a request to the page that answers it, and reads its parameters by an option
 * table. Each page is also served as JSON. */
#ifndef IOP_TOOLS_DASHBOARD_ROUTES_H
#define IOP_TOOLS_DASHBOARD_ROUTES_H

#include "runtime/database/viewer.h"
#include "runtime/http/server.h"
#include "runtime/trends/settings.h"
#include "tools/dashboard/alerts_page.h"
#include "tools/dashboard/front_page_data.h"
#include "tools/job/list_page.h"
#include "tools/users/pages.h"

struct iop_job_request {
    struct iop_query query;
    const char *form; /* in JSON, one of iop_job_forms, for "iopulse job --server" */
    bool for_owner;
    uint64_t limit, page; /* of the runs in JSON; the first page is 1 */
};

/* One request, and its answer: a page, or records one to a line. */
struct iop_visit {
    const struct iop_route *route;
    bool as_json;
    const struct iop_trend_settings *trend_settings;
    const char *dashboard_url; /* may be NULL */
    struct iop_viewer viewer;  /* its login is NULL if only the token is known */
    bool is_staff;
    union {
        struct iop_front_request front;
        struct iop_jobs_request jobs;
        struct iop_job_request job;
        struct iop_history_request history;
        struct iop_list_request alerts, incidents;
        struct iop_query incident, survey, trends;
    } asked;
    struct iop_page page;
    bool changes; /* it follows the latest data, and so is worth loading again */
};

enum { IOP_NO_SUCH_THING = 1 };

struct iop_route {
    const char *path, *api_path;
    const struct iop_option *parameters;
    const struct iop_form_field *form; /* for a request that is refused */
    const char *required;              /* a parameter, or NULL */
    bool is_slow;
    /* Returns 0, or fills *err and returns -1, IOP_NO_SUCH_THING or IOP_EXIT_USAGE. */
    int (*answer)(struct iop_visit *visit, const struct iop_database *db, struct iop_error *err);
};

/* Sets the visit's route and form, and returns whether there is such a page. */
bool iop_route_find(struct iop_visit *visit, const char *path);

/* Fails with the list of all pages. */
void iop_route_refuse_path(struct iop_error *err);

/* Fills `asked`. Its texts lie in the request. */
int iop_route_read_parameters(struct iop_visit *visit, const struct iop_http_request *request,
                              struct iop_error *err);

#endif
