/* Adds up the stored profiles of one job for a survey. Of the views of the same I/O, one counts. */
#ifndef IOP_TOOLS_SURVEY_PROFILES_H
#define IOP_TOOLS_SURVEY_PROFILES_H

#include "runtime/output/best_view.h"
#include "tools/survey/jobs.h"

/* The places of IOP_SURVEY_COLUMNS. */
/* clang-format off */
enum { JOB, START, FS, SIDE, CLUSTER, USER, ACCOUNT, NAME, FINAL, SECONDS, NODES, OBSERVED, SMALL,
       OPENS, CLOSES, META_OPS, GETXATTR, EXACT, EXACT_SIZES, SHARED_NODES, READING };
enum { BYTES, OPS, BANDWIDTH_MAX, IOPS_MAX, SMALL_FRACTION, LOW, HIGH, HISTOGRAM, PATTERN,
       PER_DIRECTION = PATTERN + IOP_CRITERION_OPENS - IOP_CRITERION_PERIOD };
/* clang-format on */

struct iop_surveyed_profile {
    char *fs;
    enum iop_view_kind kind;
    double number[READING + IOP_DIRECTIONS * PER_DIRECTION]; /* by place; NAN for a text */
    double sized_ops[IOP_DIRECTIONS][IOP_SURVEY_SIZES + 1];
};

struct iop_surveyed_profiles {
    struct iop_surveyed_profile *item;
    size_t count, capacity;
};

static inline const char *iop_text_of_cell(struct iop_value cell) {
    return cell.kind == IOP_TEXT ? cell.text : NULL;
}

/* From a row of IOP_SURVEY_COLUMNS. The caller frees its `fs`. */
void iop_surveyed_profile_read(struct iop_surveyed_profile *profile, const struct iop_value *cell);

/* Gives the takers the job, and each of its file systems. */
void iop_survey_add_up(struct iop_survey *survey, const struct iop_survey_takers *take,
                       const struct iop_surveyed_job *job,
                       const struct iop_surveyed_profiles *profiles);

#endif
