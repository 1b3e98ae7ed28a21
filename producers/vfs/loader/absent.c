/* Takes the place of the other files here in a build that has no BPF program. */
#include "producers/vfs/loader/program.h"

#define ABSENT "this iopulse was built without clang or the headers of libbpf"

struct iop_vfs_program *iop_vfs_load(const struct iop_vfs_plan *plan,
                                     struct iop_vfs_coverage *coverage, struct iop_error *err) {
    (void)plan;
    (void)coverage;
    iop_error_set(err, ABSENT);
    return NULL;
}

void iop_vfs_unload(struct iop_vfs_program *self) {
    (void)self;
}

int iop_vfs_take_entries(struct iop_vfs_program *self, iop_vfs_entry_taker take, void *context,
                         uint64_t *missed, struct iop_error *err) {
    (void)self;
    (void)take;
    (void)context;
    *missed += 1;
    return iop_fail(err, ABSENT);
}
