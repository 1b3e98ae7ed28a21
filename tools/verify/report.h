/* The errors of a trial, and what they mean. */
#ifndef IOP_TOOLS_VERIFY_REPORT_H
#define IOP_TOOLS_VERIFY_REPORT_H

#include "tools/verify/run.h"

void iop_outcome_print(const struct iop_trial *trial, enum iop_format format);

/* Fails if bytes are beyond the tolerance where the attribution is exact. */
int iop_outcome_judge(const struct iop_trial *trial, struct iop_error *err);

#endif
