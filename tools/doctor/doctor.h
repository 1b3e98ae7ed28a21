/* This is the command `doctor` of both programs, which differ only in their groups of checks. It
 * runs the groups side by side, and prints what they find. */
#ifndef IOP_TOOLS_DOCTOR_DOCTOR_H
#define IOP_TOOLS_DOCTOR_DOCTOR_H

#include "tools/doctor/check.h"

/* A list of these ends with one without a name. */
struct iop_check_group_kind {
    const char *name;
    void (*examine)(struct iop_check_group *group);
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

/* Holds the check groups side by side, and prints what they find. Returns an exit status. */
int iop_doctor(const struct iop_invocation *call, const struct iop_check_group_kind *kinds,
               bool is_for_agent, struct iop_error *err);

#endif
