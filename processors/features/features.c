/* Makes each probe an observation. */
#include "runtime/plugin/plugin.h"

struct features {
    uint64_t revision;
};

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct features *self = instance;
    iop_emit(&host->out, IOP_OBSERVATION,
             &(struct iop_observed_probe){ .probe = *record->probe,
                                           .revision = iop_next_revision(host, &self->revision) });
}

static void persist(void *self, struct iop_state *state) {
    iop_state_u64(state, &((struct features *)self)->revision);
}

const struct iop_processor iop_processor_features = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "features",
                .summary = "Joins each probe with what went on in its file system while it ran.",
                .size = sizeof(struct features) },
    .takes = IOP_BIT(IOP_PROBE),
    .gives = IOP_BIT(IOP_OBSERVATION),
    .process = process,
    .persist = persist,
    .state_version = 1,
};
