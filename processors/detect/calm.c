/* What becomes of the incidents that no rule has spoken of in a step. */
#include "processors/detect/rules.h"

static const double enough_nodes = 0.8;

/* Nodes that have never reported may not have the file system at all. */
static bool hears_most_of(const struct iop_scene *scene, const struct iop_known_run *run) {
    double known = 0, heard = 0;
    IOP_EACH (node, run->nodes) {
        known += iop_presence_find(&scene->lookout->presence, *node) != NULL;
        heard += iop_scene_hears(scene, *node);
    }
    return heard >= enough_nodes * known;
}

static bool is_seen(struct iop_scene *scene, const struct iop_incident *incident) {
    const struct iop_name *witness = incident->side[scene->lookout->side].witness;
    if (witness && !iop_scene_hears(scene, witness))
        return false;
    if (incident->owner && scene->lookout->side == IOP_CLIENT)
        return hears_most_of(scene, &IOP_AT(*scene->runs, incident->owner - 1));
    return (witness && incident->mark != IOP_LOAD_SPIKE) || iop_scene_is_seen(scene);
}

void iop_close_step(struct iop_scene *scene) {
    enum iop_side side = scene->lookout->side;
    IOP_EACH (item, scene->watch->incidents.all) {
        struct iop_incident *incident = *item;
        const struct iop_testimony *testimony = &incident->side[side];
        if (incident->mark >= IOP_RATE_RULES || !testimony->since || testimony->until >= scene->to)
            continue;
        /* A pause takes back only its own length, or a storm in pulses would never be due. */
        bool may_pulse = !incident->is_firing && incident->mark <= IOP_SMALL_IO;
        enum iop_verdict verdict = !is_seen(scene, incident) ? IOP_UNSEEN
                                   : may_pulse               ? IOP_LINGERING
                                                             : IOP_CALM;
        iop_incident_observe(incident, scene->host, &scene->watch->rule[incident->mark],
                             (struct iop_observation){ side, scene->from, scene->to, verdict });
    }
    iop_incidents_sweep(&scene->watch->incidents, scene->to);
}
