/* A program that a source runs. These calls block. */
#ifndef IOP_RUNTIME_LIVE_CHILD_H
#define IOP_RUNTIME_LIVE_CHILD_H

#include "runtime/plugin/plan.h"
#include "schemas/buffer.h"

#include <sys/types.h>

/* It leads a process group, so that its own children can be killed with it. */
struct iop_child {
    pid_t pid;
    int output, errors;
    char complaint[200]; /* the start of its standard error */
};

/* These two return -1 and set errno on failure. */
int iop_child_start(struct iop_child *child, const struct iop_plan_step *step);
ssize_t iop_child_read(struct iop_child *child, char *bytes, size_t size);

/* Waits for its end, after which its pid is still its own. Fails, with its complaint, if it did. */
int iop_child_wait(struct iop_child *child, struct iop_error *err);

void iop_child_reap(const struct iop_child *child);

#endif
