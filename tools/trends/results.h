/* Gathers a set of probes in memory and runs the study of trends on them. `iopulse trends` and the
 * trends page both show its results. */
#ifndef IOP_TOOLS_TRENDS_RESULTS_H
#define IOP_TOOLS_TRENDS_RESULTS_H

#include "runtime/base/map.h"
#include "runtime/base/units.h"
#include "runtime/database/record_list.h"
#include "runtime/trends/history.h"

/* Set the first two, and leave the rest zero. Of the query, it uses fs, since and until. */
struct iop_findings {
    struct iop_trend_settings settings;
    struct iop_query query;
    struct iop_probe_histories histories;
    uint64_t passed_over;          /* by the query */
    IOP_VECTOR(char *) attributes; /* all that came, the ignored ones too */
    struct iop_map by_name;
    /* After the study. The records are in order of file system and series, and the sums of causes
     * come last, the most frequent first. */
    struct iop_record_list records;
    uint64_t probes, series, regions, transients, explained;
};

/* Takes observations. */
struct iop_output iop_findings_input(struct iop_findings *findings);

int iop_findings_read(struct iop_findings *findings, const struct iop_database *db,
                      struct iop_error *err);

void iop_findings_study(struct iop_findings *findings);

/* Whether a person would want to hear of it: a change of a tenth or more that came with a new
 * version, or such a loss that goes on or cost as much as a tenth does in the long average's time.
 */
bool iop_shift_is_notable(const struct iop_findings *findings, const struct iop_shift *shift);

/* In days, if there are several. */
struct iop_label iop_days_label(iop_time duration);

/* Why there are no regions, correlations or transients, or none to trust; or NULL. The caller
 * frees it. */
char *iop_findings_lack(const struct iop_findings *findings);

void iop_findings_free(struct iop_findings *findings);

#endif
