/* Finds who is over a limit in one step: a job, an id that is no job, a node whose jobs cannot be
 * told apart, or a user whose jobs are over it together. The rules that blame someone for a rate
 * share this, so that one trouble gives one alert, about the most exact party that is known. */
#ifndef IOP_PROCESSORS_DETECT_OFFENDERS_H
#define IOP_PROCESSORS_DETECT_OFFENDERS_H

#include "processors/detect/evaluation.h"

struct iop_offence {
    enum iop_rule_number rule;
    enum iop_measure measure;
    double limit;
    /* Completes the alert and fires it. `who` is the subject of its sentence. `where` is empty, or
     * names the busiest target, as in ", most on work-OST0003". */
    void (*fire)(struct iop_evaluation *it, const struct iop_load_source *source, const char *who,
                 const char *where);
    bool is_share;        /* the limit is a share of the whole, so a user's jobs are not added up */
    bool may_have_places; /* for the module's own use: an alert about a node may be firing */
};

void iop_judge_offenders(struct iop_detect_step *step, struct iop_offence offence);

#endif
