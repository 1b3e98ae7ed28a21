/* Computes a survey, which is the study of a whole machine's jobs that docs/views.md describes.
 * It adds each job to the totals, distributions and rankings of its period. An unknown figure is
 * NAN. */
#ifndef IOP_TOOLS_SURVEY_SURVEY_H
#define IOP_TOOLS_SURVEY_SURVEY_H

#include "runtime/database/query.h"
#include "tools/survey/distribution.h"
#include "tools/survey/heat_map.h"

enum { IOP_SURVEY_USUAL_TOP = 10, IOP_SURVEY_LONGEST_TOP = 1000 };
enum { IOP_SURVEY_TOP_PERCENT = 20, IOP_SURVEY_MOST_PERCENT = 80 };

enum iop_epoch { IOP_PRESENT, IOP_BEFORE, IOP_EPOCHS };

/* What can be added up. Those of writing follow those of reading. */
enum iop_survey_amount {
    IOP_AMOUNT_JOBS,
    IOP_AMOUNT_READ_BYTES,
    IOP_AMOUNT_WRITE_BYTES,
    IOP_AMOUNT_READ_OPS,
    IOP_AMOUNT_WRITE_OPS,
    IOP_AMOUNT_SMALL_READS,
    IOP_AMOUNT_SMALL_WRITES,
    IOP_AMOUNT_OPENS,
    IOP_AMOUNT_CLOSES,
    IOP_AMOUNT_META_OPS,
    IOP_AMOUNT_METADATA,
    IOP_AMOUNT_ESTIMATES,  /* the jobs whose figures are */
    IOP_AMOUNT_MEAN_SIZES, /* those whose requests count at the mean size of their sample */
    IOP_AMOUNTS
};

struct iop_survey_amounts {
    double of[IOP_AMOUNTS];
};

enum { IOP_SURVEY_THRESHOLDS = 3, IOP_SURVEY_ACTIVITIES = 3 };

enum iop_criterion {
    IOP_CRITERION_BYTES,
    IOP_CRITERION_OPS,
    IOP_CRITERION_BANDWIDTH_AVG,
    IOP_CRITERION_BANDWIDTH_MAX,
    IOP_CRITERION_IOPS_AVG,
    IOP_CRITERION_IOPS_MAX,
    IOP_CRITERION_REQUEST_SIZE,
    IOP_CRITERION_SMALL_FRACTION,
    IOP_CRITERION_BYTES_FRACTION,
    IOP_CRITERION_PERIOD,
    IOP_CRITERION_INTENSITY,
    IOP_CRITERION_BURSTINESS,
    IOP_CRITERION_PARALLEL,
    IOP_CRITERION_BY_THRESHOLD, /* those three again, at each threshold */
    /* The rest have no direction, and stand under IOP_READ. */
    IOP_CRITERION_OPENS =
        IOP_CRITERION_BY_THRESHOLD + IOP_SURVEY_THRESHOLDS * IOP_SURVEY_ACTIVITIES,
    IOP_CRITERION_CLOSES,
    IOP_CRITERION_META_OPS,
    IOP_CRITERION_METADATA,
    IOP_CRITERION_SECONDS,
    IOP_CRITERION_NODES,
    IOP_CRITERION_OBSERVED,
    IOP_CRITERIA
};

struct iop_figure {
    const char *name, *title;
    enum iop_unit unit;
    bool is_index; /* from 0 to 1, and no share of anything */
    bool mapped;   /* it has a heat map */
};

/* The criteria by threshold have no entry. */
extern const struct iop_figure iop_criteria[IOP_CRITERIA], iop_amount_figures[IOP_AMOUNTS];

enum { IOP_SURVEY_SIZES = 7, IOP_SURVEY_PERCENTILES = 6 };
extern const uint64_t iop_survey_sizes[IOP_SURVEY_SIZES];
extern const uint64_t iop_survey_thresholds[IOP_SURVEY_THRESHOLDS];
extern const unsigned iop_survey_percentiles[IOP_SURVEY_PERCENTILES];

enum iop_rank_by { IOP_MOST_SMALL, IOP_MOST_BYTES, IOP_MOST_META, IOP_RANK_BYS };

/* A user, account, file system or job. Its texts are its own, and any may be NULL. */
struct iop_ranked_item {
    const char *key; /* the name or id */
    struct iop_survey_amounts amounts[IOP_EPOCHS];
    /* Of the job, or of the job with the most small requests. */
    const char *job, *name, *user, *cluster;
    iop_time start;
    double most_small;
};

enum iop_group_by { IOP_USERS, IOP_ACCOUNTS, IOP_FILE_SYSTEMS, IOP_JOBS, IOP_LEAGUES };

struct iop_ranked_items {
    struct iop_ranked_item **item;
    size_t count, capacity;
};

/* One period. */
struct iop_survey_tally {
    struct iop_survey_amounts amounts;
    uint64_t running,
        elsewhere; /* `elsewhere` have a profile only on a side that was not asked for */
    struct iop_spread spread[IOP_DIRECTIONS][IOP_CRITERIA];
    struct iop_heat *heat[IOP_CRITERIA];
    double sized_ops[IOP_DIRECTIONS][IOP_SURVEY_SIZES + 1]; /* by the least size that they fit */
    struct iop_ranked_items top_jobs[IOP_RANK_BYS];
};

struct iop_analyse_probes {
    struct iop_survey_tally tally[IOP_EPOCHS];
    struct iop_ranked_items ranked_items[IOP_JOBS];
    struct iop_map by_key[IOP_JOBS];
    struct iop_spread small; /* the profiles' limits of a small request */
};

struct iop_survey {
    struct iop_query query; /* with both ends of the period, unless no job is stored */
    iop_time before;        /* where the period before begins, or IOP_NO_TIME */
    iop_time first_stored;
    uint64_t idle[IOP_EPOCHS], unobserved[IOP_EPOCHS];
    struct iop_analyse_probes study;
    bool uses_side[2];
    const char *side;                     /* that the figures are from, or "both" */
    const struct iop_survey_tally *tally; /* the study's, by epoch */
    bool compares;                        /* the period before has a job */
};

/* Fails if the query makes no sense for a survey. */
int iop_survey_check(const struct iop_query *query, struct iop_error *err);

/* The caller owns the result. On failure, returns NULL and fills *err. */
struct iop_survey *iop_survey_create(const struct iop_database *db, const struct iop_query *query,
                                     struct iop_error *err);
void iop_survey_destroy(struct iop_survey *survey);

/* Each job is in one of the four after the first. */
enum iop_survey_counts {
    IOP_ALL_JOBS,
    IOP_WITH_IO,
    IOP_ELSEWHERE,
    IOP_IDLE,
    IOP_UNOBSERVED,
    IOP_RUNNING,
    IOP_CENSUSES
};

double iop_survey_counts_of(const struct iop_survey *survey, enum iop_epoch epoch,
                            enum iop_survey_counts census);

/* The share of the requests that are of at most iop_survey_sizes[size]. */
double iop_survey_small_share(const struct iop_survey_tally *tally, enum iop_direction direction,
                              size_t size);

double iop_rank_by_of(const struct iop_survey_amounts *amounts, enum iop_rank_by rank_by);

bool iop_rank_by_is_estimate(const struct iop_survey_amounts *amounts, enum iop_rank_by rank_by);

/* A place in a top list. `previous` is the ranked item's own in the period before; for a job, that
 * of the job which had this place. */
struct iop_survey_rank_entry {
    const struct iop_ranked_item *ranked_item;
    double value, previous, share;
};

/* Fills up to query.limit places, and returns their number. */
size_t iop_survey_rank(const struct iop_survey *survey, enum iop_group_by group_by,
                       enum iop_rank_by rank_by, struct iop_survey_rank_entry *places);

/* How many of the first users by small requests should be told. */
size_t iop_survey_count_advised(const struct iop_survey_rank_entry *places, size_t count);

#endif
