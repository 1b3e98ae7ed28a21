/* A made-up centre is planned whole before it is played, so that trouble can be planted in the
 * plan. Times are seconds since the archive's start. */
#ifndef IOP_TOOLS_SYNTH_SITE_H
#define IOP_TOOLS_SYNTH_SITE_H

#include "runtime/base/memory.h"
#include "tools/synth/archive.h"
#include "tools/synth/machine.h"

/* Targets are numbered from 1, the OSTs first. */
enum { IOP_SITE_OSTS = 8, IOP_SITE_MDTS = 2, IOP_SITE_TARGETS = IOP_SITE_OSTS + IOP_SITE_MDTS };

/* One operation at a steady rate, for the first `on` seconds of each `period` if it has one. */
struct iop_phase {
    int64_t from, to, period, on;
    enum iop_counter operation; /* for data, the counter of its bytes */
    int64_t rate, request;      /* of the whole job, in bytes for data and else in operations */
    size_t target;              /* 0 for all OSTs, or the MDT of the job's folder */
    bool first_node_only;
    bool cached; /* it never reaches a server */
};

/* A job, or a program on a login node, which has a `command` and no nodes. */
struct iop_synth_actor {
    struct iop_synth_job job;
    const char *command;
    int64_t from, to;
    size_t program; /* runs of one program have the same user, name and habits */
    bool shares_node, planted;
    IOP_VECTOR(struct iop_phase) phases;
};

enum iop_fault_kind { IOP_FAULT_SLOW, IOP_FAULT_FULL, IOP_FAULT_SILENT };

struct iop_synth_fault {
    enum iop_fault_kind kind;
    int64_t from, to;
    size_t place; /* a target, or the first silent node */
    int64_t size; /* times the usual latency, the peak in thousandths, or how many nodes */
};

struct iop_synth_site {
    struct iop_synth *synth;
    struct iop_random random;
    struct iop_synth_archive archive;
    int64_t interval, end;
    IOP_VECTOR(struct iop_synth_actor) actors;
    IOP_VECTOR(struct iop_synth_fault) faults;
};

static inline bool iop_is_data(enum iop_counter operation) {
    return operation <= IOP_WRITE_BYTES;
}

/* The MDT of its folder. */
static inline size_t iop_mdt_of(const struct iop_synth_actor *actor) {
    return IOP_SITE_OSTS + 1 + (size_t)actor->job.user % IOP_SITE_MDTS;
}

static inline iop_time iop_site_time(const struct iop_synth_site *site, int64_t seconds) {
    return site->synth->start + seconds * IOP_SECOND;
}

/* The requests made by that time. */
int64_t iop_phase_requests(const struct iop_phase *phase, int64_t time);

/* In this order: the healthy jobs, the anomalies with their labels, and the readings. */
void iop_site_schedule(struct iop_synth_site *site);
void iop_site_plant(struct iop_synth_site *site);
int iop_site_play(struct iop_synth_site *site, struct iop_meter meter, struct iop_error *err);

#endif
