#include "processors/detect/run_flags.h"

struct flag {
    const struct iop_name *fs;
    const char *rule;
};

struct iop_flags_of_run {
    IOP_VECTOR(struct flag) flags;
    IOP_VECTOR(const char *) judged; /* the file systems and sides whose final profile was */
};

bool iop_run_flags_have(struct iop_run_flags *flags, uint32_t slot, const struct iop_name *fs,
                        const char *rule) {
    struct iop_flags_of_run *run = &IOP_AT(*flags, slot);
    IOP_EACH (flag, run->flags)
        if (flag->fs == fs && strcmp(flag->rule, rule) == 0)
            return true;
    return false;
}

void iop_run_flags_raise(struct iop_run_flags *flags, uint32_t slot, const struct iop_name *fs,
                         const char *rule) {
    if (!iop_run_flags_have(flags, slot, fs, rule))
        *IOP_PUSH(flags->item[slot].flags) = (struct flag){ fs, iop_strdup(rule) };
}

struct iop_list iop_run_flags_of(struct iop_run_flags *flags, const struct iop_profile *profile) {
    struct iop_flags_of_run *run = &IOP_AT(*flags, profile->slot);
    const char **rules = iop_alloc((run->flags.count + 1) * sizeof *rules);
    size_t count = 0;
    IOP_EACH (flag, run->flags)
        if (strcmp(flag->fs->text, profile->fs) == 0)
            rules[count++] = flag->rule;
    qsort(rules, count, sizeof *rules, iop_compare_versions);
    return (struct iop_list){ rules, count };
}

static bool was_judged(const struct iop_flags_of_run *run, const char *key) {
    IOP_EACH (judged, run->judged)
        if (strcmp(*judged, key) == 0)
            return true;
    return false;
}

enum iop_turn iop_run_flags_take_turn(struct iop_run_flags *flags,
                                      const struct iop_profile *profile) {
    struct iop_flags_of_run *run = &IOP_AT(*flags, profile->slot);
    char *partly = iop_format("partly %s %s", profile->side, profile->fs);
    const char *wholly = strchr(partly, ' ') + 1;
    bool is_whole = !(profile->observed < 1 - 1e-9);
    enum iop_turn turn = was_judged(run, wholly)    ? IOP_NO_TURN
                         : !was_judged(run, partly) ? IOP_FIRST_TURN
                         : is_whole                 ? IOP_SECOND_TURN
                                                    : IOP_NO_TURN;
    if (turn != IOP_NO_TURN)
        *IOP_PUSH(run->judged) = iop_strdup(is_whole ? wholly : partly);
    free(partly);
    return turn;
}

void iop_run_flags_persist(struct iop_run_flags *flags, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *flags);
    IOP_EACH (run, *flags) {
        if (state->version < 4)
            iop_run_copy_skip(state, true, 1);
        IOP_STATE_LENGTH(state, run->flags);
        IOP_EACH (flag, run->flags) {
            iop_state_name(state, &flag->fs);
            iop_state_text(state, &flag->rule);
            iop_state_require(state, flag->fs && flag->rule);
        }
        IOP_STATE_LENGTH(state, run->judged);
        IOP_EACH (fs_side, run->judged) {
            iop_state_text(state, fs_side);
            iop_state_require(state, *fs_side != NULL);
        }
    }
}

void iop_run_flags_forget(struct iop_run_flags *flags, uint32_t slot) {
    struct iop_flags_of_run *run = &IOP_AT(*flags, slot);
    IOP_EACH (flag, run->flags)
        free((char *)flag->rule);
    IOP_EACH (fs_side, run->judged)
        free((char *)*fs_side);
    free(run->flags.item);
    free(run->judged.item);
    *run = (struct iop_flags_of_run){ 0 };
}

void iop_run_flags_free(struct iop_run_flags *flags) {
    for (uint32_t slot = 0; slot < flags->count; slot++)
        iop_run_flags_forget(flags, slot);
    free(flags->item);
}
