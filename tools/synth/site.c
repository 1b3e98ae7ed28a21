#include "tools/synth/site.h"

int iop_synthesise_site(struct iop_synth *synth, struct iop_meter meter, struct iop_error *err) {
    struct iop_synth_site site = { .synth = synth,
                                   .random = { synth->seed },
                                   .interval = synth->interval / IOP_SECOND };
    site.end = (synth->duration / synth->interval - 1) * site.interval;
    int rc = iop_archive_open(&site.archive, synth, err);
    if (rc == 0) {
        iop_site_schedule(&site);
        if (synth->anomalies)
            iop_site_plant(&site);
        rc = iop_site_play(&site, meter, err);
    }
    IOP_EACH (actor, site.actors)
        free(actor->phases.item);
    free(site.actors.item);
    free(site.faults.item);
    return iop_archive_close(&site.archive, err) | rc;
}
