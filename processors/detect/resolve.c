/* What becomes of the incidents that no rule has spoken of in a step. */
#include "processors/detect/rules.h"

static const double enough_nodes = 0.8;

/* Nodes that have never reported may not have the file system at all. */
static bool hears_most_of(const struct iop_step_sums *step_sums, const struct iop_known_run *run) {
    double known = 0, heard = 0;
    IOP_EACH (node, run->nodes) {
        known += iop_presence_find(&step_sums->side_state->presence, *node) != NULL;
        heard += iop_step_sums_hears(step_sums, *node);
    }
    return heard >= enough_nodes * known;
}

static bool is_seen(struct iop_step_sums *step_sums, const struct iop_incident *incident) {
    const struct iop_name *required_node =
        incident->side[step_sums->side_state->side].required_node;
    if (required_node && !iop_step_sums_hears(step_sums, required_node))
        return false;
    if (incident->owner && step_sums->side_state->side == IOP_CLIENT)
        return hears_most_of(step_sums, &IOP_AT(*step_sums->runs, incident->owner - 1));
    return (required_node && incident->mark != IOP_LOAD_SPIKE) || iop_step_sums_is_seen(step_sums);
}

void iop_close_step(struct iop_step_sums *step_sums) {
    enum iop_side side = step_sums->side_state->side;
    IOP_EACH (item, step_sums->fs_state->incidents.all) {
        struct iop_incident *incident = *item;
        const struct iop_evidence *evidence = &incident->side[side];
        if (incident->mark >= IOP_RATE_RULES || !evidence->since ||
            evidence->until >= step_sums->to)
            continue;
        /* A pause takes back only its own length, or a storm in pulses would never be due. */
        bool may_pulse = !incident->is_firing && incident->mark <= IOP_SMALL_IO;
        enum iop_verdict verdict = !is_seen(step_sums, incident) ? IOP_UNSEEN
                                   : may_pulse                   ? IOP_LINGERING
                                                                 : IOP_CALM;
        iop_incident_observe(
            incident, step_sums->host, &step_sums->fs_state->rule[incident->mark],
            (struct iop_observation){ side, step_sums->from, step_sums->to, verdict });
    }
    iop_incidents_sweep(&step_sums->fs_state->incidents, step_sums->to);
}
