/* What the exams have found, on its way from their processes to the output. */
#ifndef IOP_TOOLS_DOCTOR_DIAGNOSIS_H
#define IOP_TOOLS_DOCTOR_DIAGNOSIS_H

#include "tools/doctor/exam.h"

/* A text that does not apply is empty. */
struct iop_exam_finding {
    enum iop_status status;
    char check[32], subject[512], summary[1024], fix[512];
};

/* Starts out zeroed. */
struct iop_diagnosis {
    IOP_VECTOR(struct iop_exam_finding) all;
    size_t with[IOP_STATUSES];
};

/* Adds those that iop_find wrote to the file. */
void iop_diagnosis_collect(struct iop_diagnosis *diagnosis, int file);

void iop_diagnosis_print(const struct iop_diagnosis *diagnosis, enum iop_format format);
void iop_diagnosis_free(struct iop_diagnosis *diagnosis);

#endif
