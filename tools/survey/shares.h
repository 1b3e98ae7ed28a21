/* Keeps a survey from counting a node's I/O twice. Jobs that share a node, or follow each other on
 * it within a sample, each get a share of its counters, and those shares add up to the node's I/O.
 * If a better view then shows that one job did more than its share, the difference is still in its
 * neighbours' shares. A neighbour with no better view, such as an idle job that the servers never
 * saw, would count it again. So it is taken off their shares, down to what is surely their own. */
#ifndef IOP_TOOLS_SURVEY_SHARES_H
#define IOP_TOOLS_SURVEY_SHARES_H

#include "tools/survey/profiles.h"

struct iop_survey_shares;

struct iop_survey_shares *iop_survey_shares_create(void);
void iop_survey_shares_destroy(struct iop_survey_shares *shares); /* accepts NULL */

/* Whether any of a run's figures is a share. Here and below, its views must have been chosen. */
bool iop_survey_counts_a_share(const struct iop_surveyed_profiles *profiles);

/* Add every run of the period, then settle them, and then correct any of the runs. */
void iop_survey_shares_add(struct iop_survey_shares *shares, const struct iop_surveyed_job *job,
                           const struct iop_surveyed_profiles *profiles);
int iop_survey_shares_settle(struct iop_survey_shares *shares, const struct iop_database *db,
                             const struct iop_query *period, struct iop_error *err);
void iop_survey_shares_correct(const struct iop_survey_shares *shares,
                               const struct iop_surveyed_job *job,
                               struct iop_surveyed_profiles *profiles);

#endif
