/* A subject is whatever load lists: a job, an unknown id, a target, or a group of the first two by
 * user, account or program. Its texts never change, so all the intervals that list it share one
 * copy, and its groups are looked up only once. */
#ifndef IOP_PROCESSORS_LOAD_SUBJECT_H
#define IOP_PROCESSORS_LOAD_SUBJECT_H

#include "processors/load/amounts.h"
#include "runtime/base/map.h"

enum iop_load_grouping { IOP_BY_USER, IOP_BY_ACCOUNT, IOP_BY_PROGRAM, IOP_GROUPINGS };

struct iop_who {
    const char *cluster, *job, *user, *host, *program;
    const char *alias, *account, *name; /* these and the rest only of a job */
    iop_time start;
    uint32_t slot;
};

struct iop_load_subject {
    size_t holders;
    bool knows_groups;
    struct iop_load_subject *group[IOP_GROUPINGS]; /* NULL where it is in none */
    struct iop_amounts *sum;                       /* of a group, during a roll-up */
    struct iop_map *index;                         /* that has it by its key, if any */
    const char *key;
    struct iop_who who;
    char texts[];
};

/* The groups that have members. Starts out zeroed, and has to outlive them. */
struct iop_load_groups {
    struct iop_map by_key[IOP_GROUPINGS];
};

/* Both copy the texts, and give a subject that the caller holds. */
struct iop_load_subject *iop_subject_create(const char *key, const struct iop_who *who);
struct iop_load_subject *iop_subject_intern(struct iop_map *index, const char *key,
                                            const struct iop_who *who);

static inline struct iop_load_subject *iop_subject_hold(struct iop_load_subject *subject) {
    subject->holders++;
    return subject;
}

void iop_subject_destroy(struct iop_load_subject *subject);

/* It may be NULL. */
static inline void iop_subject_release(struct iop_load_subject *subject) {
    if (subject && --subject->holders == 0)
        iop_subject_destroy(subject);
}

/* A job's program is its name. */
void iop_subject_find_groups(struct iop_load_subject *subject, struct iop_load_groups *groups);

void iop_subject_save(struct iop_load_subject *subject, struct iop_state *state);

/* NULL if the state is damaged. */
struct iop_load_subject *iop_subject_load(struct iop_state *state);

void iop_load_groups_free(struct iop_load_groups *groups);

#endif
