/* The rules of `detect`. Each is one file in rules/, which defines the descriptor iop_rule_NAME,
 * and one line in the list below. A rule has the callbacks for what it looks at, and gives its
 * verdicts to evaluation.h, which fires and resolves the alerts. */
#ifndef IOP_PROCESSORS_DETECT_RULES_H
#define IOP_PROCESSORS_DETECT_RULES_H

#include "runtime/plugin/run_table.h"

/* clang-format off */
#define IOP_RULE_LIST(X) \
    X(METADATA_STORM, metadata_storm) \
    X(SMALL_IO, small_io) \
    X(SMALL_FILES, small_files) \
    X(HEAVY_IO, heavy_io) \
    X(LOAD_SPIKE, load_spike) \
    X(SLOW_SERVER, slow_server) \
    X(HOT_TARGET, hot_target) \
    X(SERIAL_IO, serial_io) \
    X(STALLED, stalled) \
    X(IO_BOUND, io_bound) \
    X(BURSTY, bursty) \
    X(UNUSUAL_RUN, unusual_run) \
    X(NEARLY_FULL, nearly_full) \
    X(FILLING_UP, filling_up)
/* clang-format on */

#define IOP_RULE_NUMBER(number, name) IOP_##number,

enum iop_rule_number {
    IOP_RULE_LIST(IOP_RULE_NUMBER) IOP_RULES,
    IOP_OWN_RULE = IOP_RULES, /* any of the site's */
};

struct iop_detect_step;
struct iop_job_activity;

struct iop_detect_rule {
    struct iop_rule_kind kind;
    bool for_local_disks; /* most are about contention, and nobody competes for a node's disks */
    bool may_pulse;       /* a pause takes back only its own length, or pulses would never be due */
    bool needs_all_nodes; /* to be called calm, even if the node that showed the trouble is heard */
    /* At each step. An episode of which it says nothing is calm in that step. */
    void (*judge_step)(struct iop_detect_step *step);
    /* At a step, for a running job. Returns the time up to which it need not be called again,
     * unless the job's samples change. */
    iop_time (*judge_job)(struct iop_detect_step *step, struct iop_job_activity *activity,
                          const struct iop_run_row *run);
    /* For a final profile, and perhaps once more for its revision. */
    void (*judge_profile)(const struct iop_detect_step *step, const struct iop_profile *profile,
                          bool is_first, void *state);
    /* When the gauges of one time have all come. */
    void (*judge_gauges)(const struct iop_detect_step *step);
    /* What it keeps for all file systems together, which starts out zeroed. */
    size_t state_size;
    void (*persist)(void *state, struct iop_state *saved);
    void (*release)(void *state);
};

#define IOP_DECLARE_RULE(number, name) extern const struct iop_detect_rule iop_rule_##name;
IOP_RULE_LIST(IOP_DECLARE_RULE)

extern const struct iop_detect_rule *const iop_detect_rules[IOP_RULES];
extern const struct iop_rule_kind *const iop_detect_rule_kinds[]; /* ends with NULL */

/* IOP_OWN_RULE if it is none of the list. */
enum iop_rule_number iop_rule_number_of(const char *name);

/* The site's own rules, on an interim or final profile, or on load. */
void iop_judge_site_rules(const struct iop_detect_step *step, const struct iop_record *record);

#endif
