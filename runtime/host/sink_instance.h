/* A sink instance is a sink plugin with its settings and its state. All writing goes through it,
 * so that a write that fails is remembered until the commit, and the disk under the sink is
 * measured. An instance whose host has a store is behind a gate, which applies the silences
 * (runtime/notify/gate.h). Such a sink needs `keeps_time`, to get an alert when its silence ends.
 *
 * A command that ends by itself uses the instance in line: it opens it, writes, and calls
 * iop_sink_instance_finish. A service gives its instances to a sink runner instead. */
#ifndef IOP_RUNTIME_HOST_SINK_INSTANCE_H
#define IOP_RUNTIME_HOST_SINK_INSTANCE_H

#include "runtime/plugin/contract.h"

/* How long a host waits between two commits that are due to time alone. */
#define IOP_SINK_PULSE (IOP_SECOND / 20)

/* The caller sets what comes before `self`. */
struct iop_sink_instance {
    const struct iop_sink *sink; /* NULL discards all, as --format none does */
    const struct iop_config *config;
    struct iop_sink_host host;
    /* It prints, whatever its section of the settings says. A path there makes another instance. */
    bool is_stdout;
    void *self; /* NULL while it is closed */
    struct iop_sink_needs needs;
    struct iop_error failure; /* the first; every commit from then on returns it */
    bool is_full;
    iop_time stuck_since; /* while it is ending */
    /* Found when it opens and commits, so that a dead mount can hold up no other thread. */
    _Atomic uint32_t place;                /* a checksum of its host and destination, or 0 */
    _Atomic uint64_t disk_used, disk_left; /* both 0 unless it writes to a file or folder */
    iop_time disk_measured;
    struct iop_gate *gate;
    iop_time opened;
    iop_time arrival; /* of the alert that is being written, if its feed knows that; else 0 */
};

/* Close it whether or not this succeeds. It may then be opened again. */
int iop_sink_instance_open(struct iop_sink_instance *instance, struct iop_error *err);
void iop_sink_instance_close(struct iop_sink_instance *instance);

/* Passes over the types that the sink does not need. */
void iop_sink_instance_write(struct iop_sink_instance *instance, const struct iop_record *record);
struct iop_output iop_sink_instance_input(struct iop_sink_instance *instance);

/* Shows a new instance an alert from before its position. Only some have a use for that. */
void iop_sink_instance_recall(struct iop_sink_instance *instance, const struct iop_alert *alert);

static inline bool iop_sink_instance_recalls(const struct iop_sink_instance *instance) {
    return instance->sink->recall || instance->host.store;
}

/* May return IOP_SINK_LATER, with *err empty unless there is a trouble. Once `host.is_ending` is
 * set, a trouble that lasts is a failure. */
int iop_sink_instance_commit(struct iop_sink_instance *instance,
                             const struct iop_position *positions, size_t count,
                             struct iop_error *err);

/* Commits, unless `rc` tells of an earlier failure, and closes. Returns the first failure. */
int iop_sink_instance_finish(struct iop_sink_instance *instance, int rc, struct iop_error *err);

/* Says when the sink's trouble begins and ends, given what a commit returned. */
void iop_sink_instance_report(const struct iop_sink_instance *instance,
                              struct iop_repeated_error *trouble, int rc,
                              const struct iop_error *err);

struct iop_host_name {
    char text[256];
};

struct iop_host_name iop_host_name(void);

/* "NAME.CHECKSUM". Sinks on other hosts, or with another destination, are other sinks. It is
 * known once `place` is. */
struct iop_sink_identity {
    char text[64];
};

struct iop_sink_identity iop_sink_instance_identity(const struct iop_sink_instance *instance);

/* All the sinks of one command. Starts out zeroed. */
struct iop_sink_instances {
    struct iop_sink_instance *item;
    size_t count, capacity;
};

/* Opens them all, and adds up their needs. */
int iop_sink_instances_open(struct iop_sink_instances *instances, struct iop_sink_needs *needs,
                            struct iop_error *err);

/* Commits each, even if another fails, and waits for those that need time. */
int iop_sink_instances_commit(struct iop_sink_instances *instances, struct iop_error *err);

/* Also destroys their stores. */
void iop_sink_instances_free(struct iop_sink_instances *instances);

#endif
