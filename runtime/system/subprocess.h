/* Runs another program, such as one that prints a source's counters, and reads its output. These
 * calls block. */
#ifndef IOP_RUNTIME_SYSTEM_SUBPROCESS_H
#define IOP_RUNTIME_SYSTEM_SUBPROCESS_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <sys/types.h>

/* It leads a process group, so that its own children can be killed with it. */
struct iop_subprocess {
    pid_t pid;
    int output, errors;
    char complaint[200]; /* the start of its standard error */
};

/* `variables` replace those of our environment, and one without "=" is removed. `input` is for its
 * standard input, and may be NULL. These two return -1 and set errno on failure. */
int iop_subprocess_start(struct iop_subprocess *child, char *const *arguments,
                         char *const *variables, const char *input);
ssize_t iop_subprocess_read(struct iop_subprocess *child, char *bytes, size_t size);

/* Waits for its end, after which its pid is still its own. Fails, with its complaint, if it did. */
int iop_subprocess_wait(struct iop_subprocess *child, struct iop_error *err);

void iop_subprocess_reap(const struct iop_subprocess *child);

/* Runs a program with an input of any size, and discards its output. After `timeout` microseconds
 * it is killed with its group. Returns its exit status, 128 and the signal that ended it, or -1 if
 * it could not be started. Fills *err unless that is 0. */
int iop_subprocess_run(char *const *arguments, const char *input, int64_t timeout,
                       struct iop_error *err);

#endif
