/* What the rules remember of each run: which of them have fired for it, which its profiles show as
 * flags, and which of its final profiles have been judged. */
#ifndef IOP_PROCESSORS_DETECT_RUN_FLAGS_H
#define IOP_PROCESSORS_DETECT_RUN_FLAGS_H

#include "runtime/plugin/run_table.h"

/* By slot. Starts out zeroed. */
struct iop_run_flags {
    struct iop_flags_of_run *item;
    size_t count, capacity;
};

void iop_run_flags_raise(struct iop_run_flags *flags, uint32_t slot, const struct iop_name *fs,
                         const char *rule);
bool iop_run_flags_have(struct iop_run_flags *flags, uint32_t slot, const struct iop_name *fs,
                        const char *rule);

/* The rules, in order of name. Free the items after use. */
struct iop_list iop_run_flags_of(struct iop_run_flags *flags, const struct iop_profile *profile);

/* Late data revises a final profile. It is judged when it first comes, and if part of the run was
 * not observed then, once more when all of it is. */
enum iop_turn { IOP_NO_TURN, IOP_FIRST_TURN, IOP_SECOND_TURN };

enum iop_turn iop_run_flags_take_turn(struct iop_run_flags *flags,
                                      const struct iop_profile *profile);

void iop_run_flags_forget(struct iop_run_flags *flags, uint32_t slot);

void iop_run_flags_persist(struct iop_run_flags *flags, struct iop_state *state);
void iop_run_flags_free(struct iop_run_flags *flags);

#endif
