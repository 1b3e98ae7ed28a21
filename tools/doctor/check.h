/* `doctor` is a set of checks in groups, such as those of the sources and those of Kafka. Each
 * group runs in a process of its own, and tells what it finds through iop_find. */
#ifndef IOP_TOOLS_DOCTOR_CHECK_H
#define IOP_TOOLS_DOCTOR_CHECK_H

#include "runtime/kafka/topics.h"
#include "tools/cli/command.h"

/* The section [doctor]. */
struct iop_doctor_settings {
    const char *only, *nodes;
    iop_time timeout, window, silence;
};

/* What is skipped does not apply here, or could not be looked at. It is never a failure. */
enum iop_status { IOP_OK, IOP_SKIPPED, IOP_WARNING, IOP_FAULT, IOP_STATUSES };

struct iop_check_group {
    const struct iop_invocation *call;
    struct iop_doctor_settings settings;
    bool is_for_agent; /* only what an agent needs matters, and all of that does */
    iop_time deadline; /* on the steady clock; a little later the process is killed */
    int findings;      /* the file that they are written to */
    /* What the next findings are about. Scripts rely on the names of checks. */
    const char *check, *subject;
};

static inline void iop_check_group_turn_to(struct iop_check_group *group, const char *check,
                                           const char *subject) {
    group->check = check;
    group->subject = subject;
}

/* `fix` says what to do about it, or is NULL. The rest is the summary. */
void iop_find(const struct iop_check_group *group, enum iop_status status, const char *fix,
              const char *format, ...) __attribute__((format(printf, 4, 5)));

/* The check groups. */
void iop_examine_sources(struct iop_check_group *group);
void iop_examine_agent(struct iop_check_group *group);
void iop_examine_kafka(struct iop_check_group *group);
void iop_examine_cluster(struct iop_check_group *group);
void iop_examine_database(struct iop_check_group *group);

/* If this is root and the agent runs with fewer privileges, the check group's process takes
 * its user and its capabilities. */
void iop_take_agents_privileges(struct iop_check_group *group);

/* The fault that a file in debugfs cannot be read, with the kernel's lockdown if that is on. */
void iop_find_debugfs_closed(const struct iop_check_group *group, const char *root,
                             const char *cause);

/* How far this host's clock is ahead of the broker's. False if that cannot be told. */
bool iop_measure_clock(const struct iop_config *config, iop_time *offset);

#endif
