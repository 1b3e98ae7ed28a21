/* Loads the BPF program into the kernel, and takes its counts out. A build without clang or the
 * headers of libbpf has no program, and can only say so. */
#ifndef IOP_PRODUCERS_VFS_LOADER_PROGRAM_H
#define IOP_PRODUCERS_VFS_LOADER_PROGRAM_H

#include "producers/vfs/counts.h"
#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* By these words `doctor` knows what to advise. */
#define IOP_VFS_NO_PRIVILEGES "it needs the capabilities CAP_BPF and CAP_PERFMON"

struct iop_vfs_plan {
    uint64_t entries;
    const char *without; /* kinds of I/O, with commas between; or NULL */
    bool has_cgroup_v1;
};

/* What can be counted on this kernel. Starts out zeroed. */
struct iop_vfs_coverage {
    uint64_t calls;          /* by enum iop_vfs_call */
    bool misses_bytes;       /* some may move unnoticed */
    struct iop_buffer lacks; /* the kinds of I/O that are not counted, in words */
};

/* Whether a list of words with commas between has this one. */
static inline bool iop_vfs_lists(const char *list, const char *word) {
    for (size_t length = 0; list && *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

struct iop_vfs_program;

/* NULL on failure. */
struct iop_vfs_program *iop_vfs_load(const struct iop_vfs_plan *plan,
                                     struct iop_vfs_coverage *coverage, struct iop_error *err);
void iop_vfs_unload(struct iop_vfs_program *self);

typedef void (*iop_vfs_entry_taker)(void *context, const struct iop_vfs_key *key,
                                    const struct iop_vfs_entry *entry);

/* Gives all that was counted since the last time, and adds the number of calls that could not be
 * counted to *missed. It waits for the kernel for some milliseconds. */
int iop_vfs_take_entries(struct iop_vfs_program *self, iop_vfs_entry_taker take, void *context,
                         uint64_t *missed, struct iop_error *err);

#endif
