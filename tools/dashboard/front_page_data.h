/* Reads all that the front page shows from the database. It is read once and kept apart from the
 * drawing, because the page, its JSON and a report's choice of jobs all need it. */
#ifndef IOP_TOOLS_DASHBOARD_FRONT_PAGE_DATA_H
#define IOP_TOOLS_DASHBOARD_FRONT_PAGE_DATA_H

#include "runtime/database/load_query.h"
#include "runtime/database/record_list.h"
#include "tools/dashboard/alert_list.h"
#include "tools/dashboard/load_history.h"
#include "tools/html/form.h"

/* The names of the rankings in links and in JSON, and NULL. */
extern const char *const iop_front_rankings[];

struct iop_front_request {
    const char *fs;
    iop_time since, until, last; /* `last` is the length, unless both ends are given */
    const char *at;              /* the moment: a time, or only a time of day; NULL is the latest */
    /* After a click on a chart, the moment is the busiest of so long from `at`, on this side and
     * by this ranking. */
    iop_time within;
    const char *side;
    unsigned by;
    size_t budget; /* the most records whose lists are read */
    /* For the charts of its page. The range then stays within the data, and no alerts are read. */
    const struct iop_incident *incident;
};

/* The parameters of the served page, which fill a struct iop_front_request, and its form. */
extern const struct iop_option iop_front_parameters[];
extern const struct iop_form_field iop_front_form[];

enum iop_front_group { IOP_OPEN_ALERTS, IOP_MONITORING_ALERTS, IOP_ENDED_ALERTS, IOP_ALERT_GROUPS };

struct iop_front {
    struct iop_front_request request;
    iop_time now, newest; /* of all data; IOP_NO_TIME if there is none */
    bool is_live;         /* the newest data is not from a replay */
    bool is_stale;        /* it is live, and more should have come */
    bool is_cut_off;      /* it is stale, and the page is about the time since */
    iop_time since, until;
    iop_time at; /* IOP_NO_TIME for the latest moment of each file system */
    struct iop_load_histories histories;
    struct iop_record_list moments, fullness;
    struct iop_record_list firing,
        changes; /* alerts: those open at the moment, and those of the range */
    struct iop_alert_list worst[IOP_ALERT_GROUPS];
    size_t group_size[IOP_ALERT_GROUPS];
    struct iop_record_list incidents;
    uint64_t alert_count, incident_count; /* all of the range */
};

/* Returns IOP_EXIT_USAGE if the moment is not in the range. Free it whether or not this succeeds.
 */
int iop_front_read(struct iop_front *front, const struct iop_database *db,
                   const struct iop_front_request *request, struct iop_error *err);
void iop_front_free(struct iop_front *front);

/* A part of iop_front_read. */
int iop_front_read_alerts(struct iop_front *front, const struct iop_database *db,
                          struct iop_error *err);

/* Whether the page is about the present. */
bool iop_front_is_latest(const struct iop_front *front);

/* The end of the range, or IOP_NO_TIME if it follows the data. Alerts can be newer than load. */
iop_time iop_front_end(const struct iop_front *front);

/* NULL if there is no record of that moment. */
const struct iop_load *iop_front_moment(const struct iop_front *front,
                                        const struct iop_load_history *history);

/* NULL if it is not known. */
const struct iop_fullness *iop_front_fullness(const struct iop_front *front, const char *fs);

/* Whether an alert belongs on the page: one of no file system does on all. */
bool iop_front_has_alert(const struct iop_front *front, const struct iop_alert *alert);

/* Adds its records, one to a line. */
void iop_front_json(struct iop_buffer *out, const struct iop_front *front);

#endif
