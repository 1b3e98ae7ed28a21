/* The runs that are known, and the rules that have fired for each. */
#ifndef IOP_PROCESSORS_DETECT_RUNS_H
#define IOP_PROCESSORS_DETECT_RUNS_H

#include "runtime/plugin/contract.h"

struct iop_flag_raised {
    const struct iop_name *fs;
    const char *rule;
};

struct iop_known_run {
    struct iop_run_facts facts; /* without `job` if the slot is free */
    struct iop_hosts nodes;
    bool inferred;
    IOP_VECTOR(struct iop_flag_raised) flags;
    IOP_VECTOR(const char *) judged; /* the file systems and sides whose final profile was */
};

/* By slot. Starts out zeroed. */
struct iop_known_runs {
    struct iop_known_run *item;
    size_t count, capacity;
};

void iop_known_runs_change(struct iop_known_runs *runs, const struct iop_run_change *change);

void iop_run_raise_flag(struct iop_known_run *run, const struct iop_name *fs, const char *rule);

bool iop_run_has_flag(const struct iop_known_run *run, const struct iop_name *fs, const char *rule);

/* The rules, in order of name. Free the items after use. */
struct iop_list iop_run_flags(const struct iop_known_run *run, const char *fs);

/* Late data revises a final profile. It is judged when it first comes, and if part of the run was
 * not observed then, once more when all of it is. */
enum iop_turn { IOP_NO_TURN, IOP_FIRST_TURN, IOP_SECOND_TURN };

enum iop_turn iop_run_take_turn(struct iop_known_run *run, const struct iop_profile *profile);

static inline bool iop_run_has_ended(const struct iop_known_run *run, iop_time time) {
    return !run->facts.job || (run->facts.end != IOP_NO_TIME && run->facts.end < time);
}

void iop_known_runs_persist(struct iop_known_runs *runs, struct iop_state *state);
void iop_known_runs_free(struct iop_known_runs *runs);

#endif
