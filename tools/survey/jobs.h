/* Reads the stored profiles for a survey, and makes one job of those of each run. */
#ifndef IOP_TOOLS_SURVEY_JOBS_H
#define IOP_TOOLS_SURVEY_JOBS_H

#include "runtime/output/ranking.h"
#include "tools/survey/survey.h"

#include <math.h>

extern const char *const iop_survey_sides[2];

/* A job's I/O on all file systems, from the best view of each. */
struct iop_job_io {
    bool running;
    struct iop_survey_amounts amounts;
    double criterion[IOP_DIRECTIONS][IOP_CRITERIA];
    double sized_ops[IOP_DIRECTIONS][IOP_SURVEY_SIZES + 1];
    double counted_bytes[IOP_DIRECTIONS]; /* where requests are counted too */
    double leading_bytes[IOP_DIRECTIONS]; /* on the file system whose pattern is taken */
    double small;
};

struct iop_surveyed_job {
    const char *cluster, *job, *user, *account, *name;
    double start, end;
    enum iop_epoch epoch;
};

struct iop_survey_takers {
    /* `io` is NULL if the job has none on the side that was asked for. */
    void (*job)(struct iop_survey *survey, const struct iop_surveyed_job *job,
                const struct iop_job_io *io);
    void (*profile)(struct iop_survey *survey, const struct iop_surveyed_job *job, const char *fs,
                    const struct iop_survey_amounts *amounts);
};

/* Also settles the survey's periods, and counts its jobs that have no profile. */
int iop_survey_read(struct iop_survey *survey, const struct iop_database *db,
                    const struct iop_survey_takers *take, struct iop_error *err);

static inline double iop_share_of(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

static inline void iop_survey_amounts_clear(struct iop_survey_amounts *amounts) {
    for (size_t i = 0; i < IOP_AMOUNTS; i++)
        amounts->of[i] = i == IOP_AMOUNT_JOBS ? 0 : NAN;
}

static inline void iop_survey_amounts_add(struct iop_survey_amounts *sum,
                                          const struct iop_survey_amounts *more) {
    for (size_t i = 0; i < IOP_AMOUNTS; i++)
        sum->of[i] = iop_add_known(sum->of[i], more->of[i]);
}

#endif
