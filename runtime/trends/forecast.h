/* Forecasts when a file system's space or inodes will run out, from the highest use of each day.
 *
 * Use grows, and purges take it down in steps, so a line through the history would fit neither. The
 * two are therefore told apart. The growth is that of the last half year, or of less if it has
 * changed. Purges that have recurred go on at their rhythm, and a single one may or may not come
 * again. Many futures are drawn within the uncertainty of both, and the days on which they reach
 * the capacity give the date and its range. The draws are seeded, so a history has one forecast. */
#ifndef IOP_RUNTIME_TRENDS_FORECAST_H
#define IOP_RUNTIME_TRENDS_FORECAST_H

#include "runtime/base/memory.h"
#include "runtime/plugin/state.h"

enum iop_resource { IOP_SPACE, IOP_INODES, IOP_RESOURCES };

/* "space" and "inodes" */
extern const char *const iop_resource_names[IOP_RESOURCES];

struct iop_usage_day {
    int64_t day;           /* since 1970, in UTC */
    double used, capacity; /* the highest of the day */
};

enum { IOP_USAGE_DAYS = 366 };

/* The days of the last year that had a gauge, in order. Starts out zeroed. */
struct iop_usage_history {
    IOP_VECTOR(struct iop_usage_day) days[IOP_RESOURCES];
    iop_time latest[IOP_RESOURCES];
};

/* Takes the levels of a whole file system. Those of an earlier day than the last are passed over.
 */
void iop_usage_add(struct iop_usage_history *history, iop_time time,
                   const struct iop_counters *levels);
void iop_usage_persist(struct iop_usage_history *history, struct iop_state *state);
void iop_usage_free(struct iop_usage_history *history);

enum iop_outlook {
    IOP_WILL_FILL,
    IOP_IS_FULL,
    IOP_TOO_SHORT,
    IOP_NOT_GROWING,
    IOP_HELD_BY_PURGES,
    IOP_FAR_OFF,
    IOP_OUTLOOKS,
};

/* For scripts, such as "not_growing". */
extern const char *const iop_outlook_names[IOP_OUTLOOKS];

struct iop_forecast {
    enum iop_resource resource;
    enum iop_outlook outlook;
    iop_time time;         /* of the latest gauge; IOP_NO_TIME if there is none */
    double used, capacity; /* on that day */
    /* The rest is only for IOP_WILL_FILL, and else unknown. The range is meant to hold 95%. */
    double growth;                   /* per day, less the purges that recur */
    iop_time date, earliest, latest; /* the last is unknown if it may take over three years */
};

struct iop_forecast iop_forecast_of(const struct iop_usage_history *history,
                                    enum iop_resource resource);

/* In a sentence or two. The caller frees it. */
char *iop_forecast_text(const struct iop_forecast *forecast, const char *fs);

#endif
