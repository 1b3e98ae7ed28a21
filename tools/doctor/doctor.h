/* The command `doctor` of both programs, which differ in their exams. */
#ifndef IOP_TOOLS_DOCTOR_DOCTOR_H
#define IOP_TOOLS_DOCTOR_DOCTOR_H

#include "tools/doctor/exam.h"

/* A list of these ends with one without a name. */
struct iop_exam_kind {
    const char *name;
    void (*examine)(struct iop_exam *exam);
};

/* clang-format off */
#define IOP_DOCTOR_FLAGS                              \
    { "only", "doctor", "only", "A,B,..." },          \
    { "timeout", "doctor", "timeout", NULL },         \
    { "source", "agent", "source", "NAME" },          \
    { "node", "agent", "node", "NAME" },              \
    { "state-dir", "agent", "state_dir", "DIR" },     \
    { "root", "agent", "root", "DIR" }
/* clang-format on */

extern const struct iop_option iop_doctor_options[];

/* Holds the exams side by side, and prints what they find. Returns an exit status. */
int iop_doctor(const struct iop_invocation *call, const struct iop_exam_kind *kinds,
               bool is_for_agent, struct iop_error *err);

#endif
