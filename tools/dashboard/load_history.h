/* The load of one file system and side over time, in the bins of a chart, and who caused it. */
#ifndef IOP_TOOLS_DASHBOARD_LOAD_HISTORY_H
#define IOP_TOOLS_DASHBOARD_LOAD_HISTORY_H

#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/database/connection.h"
#include "runtime/output/ranking.h"

#include <math.h>

enum { IOP_MOST_BINS = 192, IOP_MOST_STACKED = 8 };
enum { IOP_LATENCY_READ, IOP_LATENCY_WRITE, IOP_LATENCY_META, IOP_LATENCIES };

struct iop_chart_bins {
    iop_time start, width;
    size_t count;
};

/* A job, or an id that is no job. */
struct iop_loader {
    char *job, *user, *program;
    bool unknown;
    double prominence[IOP_RANKINGS]; /* the sum of squares over the bins, so that peaks count */
    double amount[IOP_RANKINGS], estimated[IOP_RANKINGS]; /* in all, and of that in estimates */
    size_t last_part;                                     /* 1 + its index */
};

/* Nearly every job has a doubtful sample at its start, which is too little to show in a chart. */
static inline bool iop_loader_is_estimate(const struct iop_loader *who, enum iop_ranking by) {
    return who->estimated[by] > 0.01 * who->amount[by];
}

struct iop_loader_rates {
    const struct iop_loader *who;
    double rate[IOP_RANKINGS][IOP_MOST_BINS];
};

struct iop_leader {
    const struct iop_loader *who; /* may be NULL */
    double share;
    bool is_estimate;
};

/* One stored record of load, without its lists. */
struct iop_interval {
    iop_time start, end;
    double heard, seconds, rate[IOP_RANKINGS];
};

struct iop_load_history {
    char *fs, *side;
    iop_time newest; /* the end of its newest data, in the bins or not */
    /* Means over the time that has a record, and NAN in a bin without one. */
    double rate[IOP_RANKINGS][IOP_MOST_BINS], latency[IOP_LATENCIES][IOP_MOST_BINS];
    double heard[IOP_MOST_BINS]; /* of the bin's time, with a record or not */
    struct iop_leader leader[IOP_RANKINGS][IOP_MOST_BINS];
    struct iop_loader_rates stacked[IOP_MOST_STACKED];
    size_t stacked_count;
    bool sampled; /* the loaders' parts are estimates */
    IOP_VECTOR(struct iop_interval) intervals;
    /* What the means are divided by. */
    double seconds[IOP_RANKINGS][IOP_MOST_BINS], operations[IOP_LATENCIES][IOP_MOST_BINS];
    IOP_VECTOR(struct iop_loader *) loaders;
};

/* Set the first four, and leave the rest zero. They come in order of name. */
struct iop_load_histories {
    struct iop_chart_bins bins;
    const char *fs;       /* the only one to read, or NULL */
    iop_time oldest, due; /* no data is missed before the one, or after the other */
    struct iop_load_history **item;
    size_t count, capacity;
    struct iop_map by_name;
    struct iop_buffer key;
};

/* Round bins that cover the time, none of them shorter than `interval`. */
struct iop_chart_bins iop_bins_over(iop_time since, iop_time until, iop_time interval);

/* One for each file system and side that has ever had data. The loaders are not in them yet. */
int iop_load_histories_read(struct iop_load_histories *all, const struct iop_database *db,
                            struct iop_error *err);

/* Reads the lists of about `budget` records at most, since those take long to parse. */
int iop_load_history_stack(struct iop_load_history *history, const struct iop_chart_bins *bins,
                           size_t budget, const struct iop_database *db, struct iop_error *err);

void iop_load_histories_free(struct iop_load_histories *all);

/* The bin that has this time, or the nearest. */
size_t iop_bin_at(const struct iop_chart_bins *bins, iop_time time);

/* The seconds of an interval that lie in a bin. */
double iop_bin_overlap(const struct iop_chart_bins *bins, size_t bin,
                       const struct iop_interval *span);

#endif
