/* Reads alerts as the pages show them, and writes each with its links. The database has an alert's
 * beginning and its end as two records, and knows nothing of what it leads to. So this joins the
 * two, and finds the alert's incident and which of the ids that it names are stored jobs. */
#ifndef IOP_TOOLS_DASHBOARD_ALERT_LIST_H
#define IOP_TOOLS_DASHBOARD_ALERT_LIST_H

#include "runtime/database/record_list.h"
#include "tools/html/page.h"

struct iop_listed_alert {
    const struct iop_alert *first;    /* its first stored change, which says what the trouble was */
    const struct iop_alert *resolved; /* NULL while it is open */
    char *incident;                   /* the id, or NULL */
    IOP_VECTOR(const char *) jobs;
};

/* Starts out zeroed. */
struct iop_alert_list {
    struct iop_listed_alert *item;
    size_t count, capacity;
    struct iop_record_list changes; /* in the order of the items */
};

/* Adds nothing if there is no alert with this id. */
int iop_alert_list_add(struct iop_alert_list *list, const struct iop_database *db, const char *id,
                       struct iop_error *err);
void iop_alert_list_free(struct iop_alert_list *list);

enum iop_alert_detail { IOP_ALERT_BRIEF, IOP_ALERT_WITH_ADVICE, IOP_ALERT_IN_FULL };

void iop_html_listed_alert(struct iop_page *page, const struct iop_listed_alert *listed,
                           enum iop_alert_detail detail);

/* Whether it is about iopulse itself, and not about jobs or file systems. */
bool iop_is_about_monitoring(const struct iop_alert *alert);

#endif
