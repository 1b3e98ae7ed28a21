#include "processors/detect/runs.h"

#include "runtime/plugin/run_facts.h"

static void free_run(struct iop_known_run *run) {
    iop_facts_free(&run->facts);
    IOP_EACH (flag, run->flags)
        free((char *)flag->rule);
    IOP_EACH (fs_side, run->judged)
        free((char *)*fs_side);
    free(run->flags.item);
    free(run->judged.item);
    free(run->nodes.item);
    *run = (struct iop_known_run){ 0 };
}

void iop_known_runs_change(struct iop_known_runs *runs, const struct iop_run_change *change) {
    struct iop_known_run *run = &IOP_AT(*runs, change->slot);
    if (change->forgotten) {
        free_run(run);
        return;
    }
    iop_facts_copy(&run->facts, &change->facts);
    run->inferred = change->inferred;
    for (size_t i = run->nodes.count; i < change->facts.nodes; i++)
        *IOP_PUSH(run->nodes) = change->nodes[i];
}

bool iop_run_has_flag(const struct iop_known_run *run, const struct iop_name *fs,
                      const char *rule) {
    IOP_EACH (flag, run->flags)
        if (flag->fs == fs && strcmp(flag->rule, rule) == 0)
            return true;
    return false;
}

void iop_run_raise_flag(struct iop_known_run *run, const struct iop_name *fs, const char *rule) {
    if (!iop_run_has_flag(run, fs, rule))
        *IOP_PUSH(run->flags) = (struct iop_flag_raised){ fs, iop_strdup(rule) };
}

struct iop_list iop_run_flags(const struct iop_known_run *run, const char *fs) {
    const char **rules = iop_alloc((run->flags.count + 1) * sizeof *rules);
    size_t count = 0;
    IOP_EACH (flag, run->flags)
        if (strcmp(flag->fs->text, fs) == 0)
            rules[count++] = flag->rule;
    qsort(rules, count, sizeof *rules, iop_compare_versions);
    return (struct iop_list){ rules, count };
}

static bool was_judged(const struct iop_known_run *run, const char *key) {
    IOP_EACH (judged, run->judged)
        if (strcmp(*judged, key) == 0)
            return true;
    return false;
}

enum iop_turn iop_run_take_turn(struct iop_known_run *run, const struct iop_profile *profile) {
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

void iop_known_runs_persist(struct iop_known_runs *runs, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *runs);
    IOP_EACH (run, *runs) {
        iop_facts_persist(&run->facts, state);
        iop_state_hosts(state, &run->nodes);
        iop_state_bool(state, &run->inferred);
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

void iop_known_runs_free(struct iop_known_runs *runs) {
    IOP_EACH (run, *runs)
        free_run(run);
    free(runs->item);
}
