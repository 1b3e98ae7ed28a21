/* Writes and reads back each motif: a shared file or a file per process, in small or large
 * requests. */
#ifndef IOP_TOOLS_PROBE_MOTIFS_H
#define IOP_TOOLS_PROBE_MOTIFS_H

#include "schemas/records/probe.h"
#include "schemas/records/results.h"
#include "tools/probe/workers.h"

enum { IOP_MOTIFS = 4 };

struct iop_probing {
    const char *folder;
    uint64_t motifs; /* a mask */
    uint64_t size;   /* of all files of one motif; 0 for the usual */
    uint64_t small, large;
    iop_time time;
    /* What came of it, which only rank 0 fills in. */
    struct iop_probe results[IOP_DIRECTIONS * IOP_MOTIFS]; /* only what was measured is set */
    size_t count;
    struct iop_error failure;
};

/* Makes a mask of names with commas between. */
int iop_motifs_named(const char *list, uint64_t *mask, struct iop_error *err);

/* An iop_team_work on a struct iop_probing. */
void iop_run_motifs(const struct iop_team *team, void *context);

#endif
