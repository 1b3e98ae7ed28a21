/* The analysis of "A Year in the Life of a Parallel File System" (Lockwood et al., SC18). */
#ifndef IOP_RUNTIME_TRENDS_ANALYSIS_H
#define IOP_RUNTIME_TRENDS_ANALYSIS_H

#include "runtime/trends/moving_average.h"

/* The chance that the binomial test holds a cause against. */
#define IOP_CHANCE_OF_CAUSE 0.1

/* Gives all that one file system's history shows: trends, shifts, regions, correlations,
 * transients and causes. */
void iop_analyse_probes(const struct iop_probe_history *history,
                        const struct iop_trend_settings *settings, const struct iop_output *out);

/* For a history that goes on: gives each region, with its correlations or its transient, once no
 * later probe can move the averages at its end. Each is given once. */
void iop_analyse_settled_probes(struct iop_probe_history *history,
                                const struct iop_trend_settings *settings,
                                const struct iop_output *out);

/* Sets the p-value and the significance from the counts. */
void iop_judge_cause(struct iop_cause *cause);

#endif
