/* The probes of one file system, by series and in order of time. The processor `trends` keeps one
 * for its alerts, and `iopulse trends` and the trends page fill one from the database. */
#ifndef IOP_RUNTIME_TRENDS_HISTORY_H
#define IOP_RUNTIME_TRENDS_HISTORY_H

#include "runtime/trends/settings.h"

#include <math.h>

/* Only so many of a series' latest probes keep their competitors. */
enum { IOP_RECENT_PROBES = 31 };

enum { IOP_KERNEL, IOP_OS, IOP_FS_SOFTWARE, IOP_VERSION_KINDS };

struct iop_past_probe {
    iop_time time;
    double rate;
    const char *version[IOP_VERSION_KINDS];
    IOP_VECTOR(double) values; /* by attribute; NAN or absent if it was not measured */
    IOP_VECTOR(struct iop_party) competitors;
};

/* What the rule slow_period remembers. A time of 0 is none. */
struct iop_slump {
    iop_time since, calm_since;
    double baseline; /* 0 until there is one */
    iop_time fresh;  /* older probes have no part in it, nor in the next slow period */
};

struct iop_probe_series {
    const char *motif, *op;
    IOP_VECTOR(struct iop_past_probe) probes; /* never empty */
    iop_time told;                            /* the end of the last region that was given */
    struct iop_slump slump;
};

struct iop_known_attribute {
    const char *name;
    bool low_is_bad;
};

struct iop_probe_history {
    const char *fs;
    IOP_VECTOR(struct iop_probe_series) series; /* in order of name */
    IOP_VECTOR(struct iop_known_attribute) attributes;
    iop_time forgotten; /* the latest probe that was dropped, or IOP_NO_TIME */
    iop_time told;      /* these two are of the pool */
    struct iop_slump slump;
};

/* In order of name. Starts out zeroed. */
struct iop_probe_histories {
    struct iop_probe_history *item;
    size_t count, capacity;
};

/* Adds it if it is new, which moves the others. */
struct iop_probe_history *iop_probe_history_of(struct iop_probe_histories *histories,
                                               const char *fs);

/* A probe replaces one of the same series and time, unless it only has fewer attributes. Returns
 * its series if it is later than all that this had, and else NULL. */
struct iop_probe_series *iop_probe_history_add(struct iop_probe_history *history,
                                               const struct iop_observed_probe *observed,
                                               const struct iop_trend_settings *settings);

size_t iop_probe_history_size(const struct iop_probe_history *history);

/* Drops the probes before `time`, and all but the latest `most` of each series. Then it drops the
 * series, attributes and histories that have none left. */
void iop_probe_histories_trim(struct iop_probe_histories *histories, iop_time time, size_t most);

void iop_probe_histories_persist(struct iop_probe_histories *histories, struct iop_state *state);
void iop_probe_histories_free(struct iop_probe_histories *histories);

static inline struct iop_past_probe *iop_latest_probe(const struct iop_probe_series *series) {
    return &series->probes.item[series->probes.count - 1];
}

static inline double iop_past_value(const struct iop_past_probe *probe, size_t attribute) {
    return attribute < probe->values.count ? probe->values.item[attribute] : (double)NAN;
}

/* Times a value, this is the higher the worse that is. */
static inline double iop_bad_sign(const struct iop_known_attribute *attribute) {
    return attribute->low_is_bad ? -1 : 1;
}

#endif
