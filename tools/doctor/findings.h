/* What the check groups have found, on its way from their processes to the output. */
#ifndef IOP_TOOLS_DOCTOR_FINDINGS_H
#define IOP_TOOLS_DOCTOR_FINDINGS_H

#include "tools/doctor/check.h"

/* A text that does not apply is empty. */
struct iop_doctor_finding {
    enum iop_status status;
    char check[32], subject[512], summary[1024], fix[512];
};

/* Starts out zeroed. */
struct iop_doctor_findings {
    IOP_VECTOR(struct iop_doctor_finding) all;
    size_t with[IOP_STATUSES];
};

/* Adds those that iop_find wrote to the file. */
void iop_doctor_findings_collect(struct iop_doctor_findings *diagnosis, int file);

void iop_doctor_findings_print(const struct iop_doctor_findings *diagnosis, enum iop_format format);
void iop_doctor_findings_free(struct iop_doctor_findings *diagnosis);

#endif
