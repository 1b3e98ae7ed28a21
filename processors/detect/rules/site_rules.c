/* The rules that a site writes itself: a limit on any number of the profiles or of the load. */
#include "processors/detect/evaluation.h"
#include "schemas/formats/text.h"

#include <math.h>

static const double well_seen = 0.8;

/* A value that is low because data is missing is neither trouble nor calm, unless the rule is about
 * that very thing. */
static enum iop_verdict verdict_on(const struct iop_rule *rule, double value, double seen) {
    const char *name = rule->path.field->name;
    bool is_sure = seen >= well_seen || !strcmp(name, "heard") || !strcmp(name, "observed") ||
                   !strcmp(name, "nodes");
    if (value > rule->above)
        return IOP_TROUBLE;
    return isnan(value) || !is_sure ? IOP_UNSEEN : value < rule->below ? IOP_TROUBLE : IOP_CALM;
}

static void fire(struct iop_evaluation *it) {
    const struct iop_rule *rule = it->rule;
    struct iop_buffer evidence = { 0 };
    bool is_above = it->alert.value > rule->above;
    const struct iop_run_row *run = it->subject.run;
    it->alert.threshold = is_above ? rule->above : rule->below;
    iop_write_real(&evidence, round(it->alert.value * 1e6) / 1e6);
    iop_buffer_puts(&evidence, is_above ? ", above " : ", below ");
    iop_write_real(&evidence, it->alert.threshold);
    iop_evaluation_fire(
        it, "This is a limit that the site has set; ask the storage administrators what to do.",
        "%s%s%s has %s at %s.", run ? iop_run_title(&run->facts).text : "", run ? " on " : "",
        it->alert.fs, strchr(rule->field, '.') + 1, iop_buffer_text(&evidence));
    iop_buffer_free(&evidence);
}

static void judge_load(const struct iop_detect_step *step, const struct iop_rule *rule,
                       const struct iop_load *load) {
    double value = iop_field_path_value(rule->path, load);
    struct iop_evaluation it = { step,
                                 rule,
                                 { NULL, "fs", "" },
                                 .seen = { iop_side_of(load->side), load->start, load->end,
                                           verdict_on(rule, value, load->heard) } };
    if (iop_evaluation_judge(&it, IOP_OWN_RULE, value))
        fire(&it);
}

/* A profile is of one moment, so its verdict counts from the last one that the episode has had. */
static void judge_profile(const struct iop_detect_step *step, const struct iop_rule *rule,
                          const struct iop_profile *profile) {
    double value = iop_field_path_value(rule->path, profile);
    iop_time time = profile->final ? profile->run.end : profile->interim;
    struct iop_evaluation it = { step,
                                 rule,
                                 { .run = iop_run_at(step->runs, profile->slot) },
                                 .seen = { iop_side_of(profile->side), IOP_SINCE_LAST, time,
                                           verdict_on(rule, value, profile->observed) } };
    if (!iop_profile_is_sure(profile))
        it.seen.verdict = IOP_UNSEEN;
    if (iop_evaluation_judge(&it, IOP_OWN_RULE, value))
        fire(&it);
}

void iop_judge_site_rules(const struct iop_detect_step *step, const struct iop_record *record) {
    enum iop_side side =
        iop_side_of(record->type == IOP_LOAD ? record->load->side : record->profile->side);
    IOP_EACH (rule, step->fs_state->own_rules) {
        if (rule->type != record->type || (rule->side && rule->side != 1U + side))
            continue;
        if (record->type == IOP_LOAD)
            judge_load(step, rule, record->load);
        else
            judge_profile(step, rule, record->profile);
    }
}
