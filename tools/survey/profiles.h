/* Adds up the stored profiles of one job for a survey. Of the views of the same I/O, one counts. */
#ifndef IOP_TOOLS_SURVEY_PROFILES_H
#define IOP_TOOLS_SURVEY_PROFILES_H

#include "runtime/database/survey_query.h"
#include "runtime/output/best_view.h"
#include "tools/survey/jobs.h"

struct iop_surveyed_profile {
    char *fs;
    enum iop_view_kind kind;
    double start;
    struct iop_survey_figures figures;
    double sized_ops[IOP_DIRECTIONS][IOP_SURVEY_SIZES + 1];
};

struct iop_surveyed_profiles {
    struct iop_surveyed_profile *item;
    size_t count, capacity;
    struct iop_view *of_bytes, *of_metadata; /* one for each profile, once they are chosen */
};

void iop_surveyed_profile_read(struct iop_surveyed_profile *profile,
                               const struct iop_survey_row *row);

/* Chooses among the views, when the run has all its profiles. */
void iop_surveyed_profiles_choose(struct iop_surveyed_profiles *profiles);

void iop_surveyed_profiles_free(struct iop_surveyed_profiles *profiles);

/* Gives the takers the job, and each of its file systems. The views must have been chosen. */
void iop_survey_add_up(struct iop_survey *survey, const struct iop_survey_takers *take,
                       const struct iop_surveyed_job *job,
                       const struct iop_surveyed_profiles *profiles);

#endif
