/* Parses and prints dates, sets the time zone, and reads the clocks. A local time can have two
 * meanings in the hour that repeats in autumn, so parsing gives both and lets the caller choose. */
#ifndef IOP_RUNTIME_BASE_CALENDAR_H
#define IOP_RUNTIME_BASE_CALENDAR_H

#include "runtime/base/units.h"

#include <math.h>

/* Sets the zone of the whole program: a name such as Europe/Berlin, or an offset such as +02:00. */
int iop_set_timezone(const char *zone, struct iop_error *err);

/* A local time in the hour that repeats in autumn has two meanings; otherwise these are equal. */
struct iop_moment {
    iop_time earlier, later;
};

/* Seconds since the epoch, or a date with an optional time of day and zone. */
int iop_parse_moment(const char *text, struct iop_moment *moment, struct iop_error *err);

/* In the program's zone; "-" for IOP_NO_TIME. */
struct iop_label iop_time_label(iop_time time);
struct iop_label iop_zoned_time_label(iop_time time);
struct iop_label iop_date_label(iop_time time);

/* How far the program's zone is ahead of UTC at that time. */
iop_time iop_utc_offset(iop_time time);

iop_time iop_wall_clock(void);
iop_time iop_steady_clock(void);
iop_time iop_uptime(void);
void iop_sleep(iop_time duration);

/* The last multiple of `step` that is not after `time`. */
static inline iop_time iop_round_down(iop_time time, iop_time step) {
    return time - (time % step + step) % step;
}

/* IOP_NO_TIME for NAN. */
static inline iop_time iop_time_from_seconds(double seconds) {
    return isnan(seconds) ? IOP_NO_TIME : llround(seconds * 1e6);
}

#endif
