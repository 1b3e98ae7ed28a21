/* Finds today's link and storage rates, for reads and writes apart, from probes or from the
 * recorded load. The model needs them, and a site may not know them. */
#ifndef IOP_TOOLS_SIMULATE_FIT_H
#define IOP_TOOLS_SIMULATE_FIT_H

#include "runtime/base/error.h"
#include "tools/simulate/demand.h"
#include "tools/simulate/machine.h"

struct iop_fitted_rate {
    double rate;    /* NAN if nothing tells it */
    uint64_t basis; /* the intervals or probes that it rests on */
    bool is_bound;  /* the real rate may be higher */
    bool is_used;
};

struct iop_model_fit {
    bool is_from_probes;
    struct iop_fitted_rate link[IOP_DIRECTIONS], storage[IOP_DIRECTIONS];
};

/* The least rates that can have carried the logged load. */
void iop_fit_archive(struct iop_model_fit *fit, const struct iop_demand *demand);

/* Probes of one node give the link. Those of more give the storage, or only a bound if their links
 * held them back; for that, `machine` tells the link where no probe does. */
int iop_fit_probes(struct iop_model_fit *fit, const struct iop_probe_list *probes,
                   const struct iop_model_machine *machine, struct iop_error *err);

#endif
