/* What all rules do alike. A rule looks at one subject, such as a job or a target, and gives its
 * verdict here. This finds the subject's episode, says when an alert is due, and fills in all of
 * the alert but its summary. It also decides which side speaks when clients and servers see the
 * same trouble. */
#ifndef IOP_PROCESSORS_DETECT_EVALUATION_H
#define IOP_PROCESSORS_DETECT_EVALUATION_H

#include "processors/detect/step.h"
#include "schemas/records/metadata.h"

/* Whom an episode is about: a run if that is set, and else a kind such as "node" and a name. */
struct iop_subject {
    const struct iop_run_row *run;
    const char *kind, *name;
};

/* One rule's look at one subject. */
struct iop_evaluation {
    const struct iop_detect_step *step;
    const struct iop_rule *rule;
    struct iop_subject subject;
    struct iop_observation seen;
    struct iop_episode *episode;
    struct iop_alert alert;
};

/* Gives the verdict to the episode. Returns whether that is due to fire: then the alert has the
 * rule, the time, the place and the run. */
bool iop_evaluation_judge(struct iop_evaluation *it, enum iop_rule_number number, double value);

/* The same for the step at hand, by the built-in rule. */
bool iop_evaluation_judge_step(struct iop_evaluation *it, enum iop_rule_number number,
                               enum iop_verdict verdict, double value);

/* The same for a finished run that is in trouble. Its alert resolves at once, with the run's end.
 */
bool iop_evaluation_judge_run(struct iop_evaluation *it, enum iop_rule_number number,
                              const struct iop_profile *profile, double value, double threshold,
                              const char *unit);

/* Fires the alert with this summary, and the advice unless the site has its own. Frees the items of
 * its candidates and contributors. */
void iop_evaluation_fire(struct iop_evaluation *it, const char *advice, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The different jobs in a text with a line for each, which may be NULL, in one allocation. */
struct iop_list iop_candidates_of(const char *lines);

/* Trouble above the limit, and lingering above half of it. A sum's rounding does not decide. */
static inline enum iop_verdict iop_verdict_on(double value, double limit) {
    value *= 1 - 1e-9;
    return value > limit ? IOP_TROUBLE : value > limit / 2 ? IOP_LINGERING : IOP_CALM;
}

struct iop_job_title {
    char text[2 * IOP_NAME_LIMIT + 10];
};

/* "Job 101 (alice)" */
struct iop_job_title iop_run_title(const struct iop_run_facts *run);

/* Whether the other side may be seeing the same as a vague subject, and can name who it is.
 * `grain` is the length of the samples. */
bool iop_evaluation_must_yield(const struct iop_evaluation *it, double value, iop_time grain);

/* Whether what a server sees under an id that is no job, such as solver.501, is what the clients
 * see of a job or user; or whether they have yet to come that far. */
bool iop_evaluation_is_known_to_clients(const struct iop_evaluation *it, iop_time grain);

/* An alert's `lustre_id`, for a run or else for an id that is no job. Both may be NULL. */
const char *iop_servers_id_for(const struct iop_detect_step *step, const struct iop_run_row *run,
                               const char *id);

bool iop_is_about_place(const struct iop_episode *episode);

/* After all rules have judged the step: the episodes of which none has spoken are calm. */
void iop_close_step(struct iop_detect_step *step);

/* What a job did on a shared node without job ids is an estimate, by which nobody is judged. */
static inline bool iop_profile_is_sure(const struct iop_profile *profile) {
    const struct iop_transfer *read = &profile->transfer[IOP_READ],
                              *write = &profile->transfer[IOP_WRITE];
    return !profile->shared_nodes ||
           ((double)read->bytes_low >= 0.9 * (double)read->bytes &&
            (double)write->bytes_low >= 0.9 * (double)write->bytes && (read->bytes | write->bytes));
}

static inline double iop_count_or_zero(uint64_t count) {
    return count == IOP_NO_COUNT ? 0 : (double)count;
}

#endif
