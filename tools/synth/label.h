/* What was planted, as a line of labels.jsonl. */
#ifndef IOP_TOOLS_SYNTH_LABEL_H
#define IOP_TOOLS_SYNTH_LABEL_H

#include "tools/synth/site.h"

enum { IOP_MOST_CULPRITS = 12 };

/* The rules that a plant may rightly set off besides its own. */
enum iop_side_effect {
    IOP_ALSO_HEAVY_IO = 1 << 0,
    IOP_ALSO_LOAD_SPIKE = 1 << 1,
    IOP_ALSO_HOT_TARGET = 1 << 2,
    IOP_ALSO_IO_BOUND = 1 << 3,
    IOP_ALSO_BURSTY = 1 << 4,
    IOP_ALSO_UNUSUAL_RUN = 1 << 5,
};

struct iop_plant {
    const char *rule, *variant;
    int64_t from, to;
    int64_t size;
    const char *unit;
    enum { IOP_ABOUT_JOB, IOP_ABOUT_USER, IOP_ABOUT_TARGET, IOP_ABOUT_NODES, IOP_ABOUT_FS } subject;
    size_t place; /* the target, or the first of `size` nodes */
    struct iop_synth_actor *culprit[IOP_MOST_CULPRITS];
    size_t culprits;
    unsigned side_effects;
};

void iop_write_label(struct iop_synth_site *site, const struct iop_plant *plant);

#endif
