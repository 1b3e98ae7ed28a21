/* What a simulation says to people, on a terminal and on a page alike. */
#ifndef IOP_TOOLS_SIMULATE_TABLES_H
#define IOP_TOOLS_SIMULATE_TABLES_H

#include "runtime/base/units.h"
#include "tools/simulate/comparison.h"

/* A table of texts. Starts out zeroed. */
struct iop_report_table {
    char *title, *note;     /* either may be NULL */
    const char *titles[16]; /* as for a grid */
    size_t columns;
    IOP_VECTOR(char *) cells; /* NULL is unknown */
};

void iop_report_table_free(struct iop_report_table *report_table);

struct iop_report_table iop_fit_report_table(const struct iop_comparison *comparison);
struct iop_report_table iop_verification_report_table(const struct iop_comparison *comparison);

/* A row for each changed machine, or for each of the cheapest. */
struct iop_report_table iop_machines_report_table(const struct iop_comparison *comparison,
                                                  bool only_cheapest);

struct iop_report_table iop_summary_report_table(const struct iop_machine_verdict *verdict);
struct iop_report_table iop_worst_jobs_report_table(const struct iop_machine_verdict *verdict);
struct iop_report_table iop_best_jobs_report_table(const struct iop_machine_verdict *verdict);

/* With `change`, the row begins with the machine. */
void iop_add_simulated_job(struct iop_report_table *report_table,
                           const struct iop_model_change *change, const struct iop_job_change *job);

/* In bits, as links are sold. */
struct iop_label iop_link_label(double bytes_per_second);

/* Sentences, which the caller frees: the load and today's machine, a changed machine, and which
 * machine will do. */
char *iop_simulation_scope(const struct iop_comparison *comparison);
char *iop_change_phrase(const struct iop_model_change *change);
char *iop_simulation_advice(const struct iop_comparison *comparison);

/* Reasons to distrust the results on this load. The caller frees the texts and `item`. */
struct iop_doubts {
    char **item;
    size_t count, capacity;
};

struct iop_doubts iop_simulation_doubts(const struct iop_comparison *comparison);

#endif
