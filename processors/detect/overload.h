/* What the rules about a whole file system or one target share. They hold its load and its latency
 * against baselines, which are learned here. */
#ifndef IOP_PROCESSORS_DETECT_OVERLOAD_H
#define IOP_PROCESSORS_DETECT_OVERLOAD_H

#include "processors/detect/evaluation.h"

enum { IOP_EVERYWHERE = -1 };

/* The measure that is furthest over its limit. */
struct iop_worst {
    size_t which;
    double value, limit, usual;
    enum iop_verdict verdict;
};

void iop_worst_consider(struct iop_worst *worst, size_t which, double value, double limit,
                        double usual);

/* The rule's floor for a measure of load. */
double iop_floor_for(const struct iop_rule *rule, size_t measure);

/* How many times as long as a tiny request the mean one should take. The baselines of latency are
 * those of tiny requests, or a turn to larger ones would look like a fault. */
double iop_bulk_of(const double *rate, size_t which);

/* Returns whether the episode is due to fire. */
bool iop_judge_target(struct iop_evaluation *it, enum iop_rule_number rule, uint32_t place,
                      struct iop_worst worst);

/* Fires the alert about a load that is too high. */
void iop_report_load(struct iop_evaluation *it, struct iop_worst worst, int64_t place,
                     const char *advice);

/* After the rules have judged the step. Several steps make one value of a baseline. */
void iop_learn_baselines(struct iop_detect_step *step);

#endif
