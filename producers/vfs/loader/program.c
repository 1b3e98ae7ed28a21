#include "producers/vfs/loader/program.h"

#include "producers/vfs/loader/hooks.h"
#include "runtime/base/memory.h"
#include "runtime/system/capabilities.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The build compiles ../bpf/program.c, and writes it as a list of numbers. */
static const _Alignas(8) unsigned char object_file[] = {
#include "vfs_program.inc"
};

/* So many asynchronous requests can be under way for each entry. */
enum { REQUESTS_PER_ENTRY = 4 };

struct iop_vfs_program {
    struct bpf_object *object;
    IOP_VECTOR(struct bpf_link *) links;
    int entries[2], present, overflow; /* the maps' descriptors */
    size_t turn;                       /* the one of `entries` that is being counted in */
    uint64_t missed;                   /* as it was last time */
};

static bool has_privileges(void) {
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
    syscall(SYS_capget, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, 0 }, sets);
    uint64_t held = (uint64_t)sets[1].effective << 32 | sets[0].effective;
    return held >> CAP_SYS_ADMIN & 1 || held >> CAP_BPF & held >> CAP_PERFMON & 1;
}

/* The programs that other sources run are not to inherit them. */
static void keep_privileges_to_self(void) {
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_BPF, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, CAP_PERFMON, 0, 0);
}

static int configure(struct bpf_object *object, const struct iop_vfs_plan *plan) {
    __typeof__(bpf_object__find_map_by_name) *map = iop_libbpf.bpf_object__find_map_by_name;
    __typeof__(bpf_map__set_max_entries) *resize = iop_libbpf.bpf_map__set_max_entries;
    const struct iop_vfs_settings settings = { (__u32)getpagesize(), plan->has_cgroup_v1 };
    __u32 entries = (__u32)plan->entries;
    return resize(map(object, "even"), entries) || resize(map(object, "odd"), entries) ||
           resize(map(object, "requests"), REQUESTS_PER_ENTRY * entries) ||
           iop_libbpf.bpf_map__set_initial_value(map(object, ".rodata.settings"), &settings,
                                                 sizeof settings);
}

/* The ends are attached first, so that no call is seen to begin and never to end. */
static int attach(struct iop_vfs_program *self, bool ends, struct iop_error *err) {
    for (struct bpf_program *program = NULL;
         (program = iop_libbpf.bpf_object__next_program(self->object, program));) {
        const char *name = iop_libbpf.bpf_program__name(program);
        bool is_end = iop_libbpf.bpf_program__expected_attach_type(program) == BPF_TRACE_FEXIT ||
                      strstr(name, "_complete");
        if (!iop_libbpf.bpf_program__autoload(program) || is_end != ends)
            continue;
        struct bpf_link *link = iop_libbpf.bpf_program__attach(program);
        if (!link)
            return iop_fail(err, "the kernel does not attach %s: %s", name, strerror(errno));
        *IOP_PUSH(self->links) = link;
    }
    return 0;
}

static int load(struct iop_vfs_program *self, const struct iop_vfs_plan *plan,
                struct iop_vfs_coverage *coverage, struct iop_error *err) {
    const struct bpf_object_open_opts options = { sizeof options, .object_name = "iopulse" };
    self->object = iop_libbpf.bpf_object__open_mem(object_file, sizeof object_file, &options);
    if (!self->object || configure(self->object, plan) != 0)
        return iop_fail(err, "libbpf cannot read the program: %s", iop_libbpf_warning());
    if (iop_vfs_choose_hooks(self->object, plan->without, coverage, err) != 0)
        return -1;
    if (iop_libbpf.bpf_object__load(self->object) != 0)
        return iop_fail(err, "the kernel refuses the program, which needs Linux 5.14 or later: %s",
                        iop_libbpf_warning());
    self->entries[0] = iop_libbpf.bpf_object__find_map_fd_by_name(self->object, "even");
    self->entries[1] = iop_libbpf.bpf_object__find_map_fd_by_name(self->object, "odd");
    self->present = iop_libbpf.bpf_object__find_map_fd_by_name(self->object, "present");
    self->overflow = iop_libbpf.bpf_object__find_map_fd_by_name(self->object, "overflow");
    return attach(self, true, err) != 0 ? -1 : attach(self, false, err);
}

struct iop_vfs_program *iop_vfs_load(const struct iop_vfs_plan *plan,
                                     struct iop_vfs_coverage *coverage, struct iop_error *err) {
    keep_privileges_to_self();
    if (!has_privileges()) {
        iop_error_set(err, IOP_VFS_NO_PRIVILEGES);
        return NULL;
    }
    if (iop_libbpf_open(err) != 0)
        return NULL;
    struct iop_vfs_program *self = iop_alloc(sizeof *self);
    if (load(self, plan, coverage, err) == 0)
        return self;
    iop_vfs_unload(self);
    return NULL;
}

void iop_vfs_unload(struct iop_vfs_program *self) {
    if (!self)
        return;
    IOP_EACH (link, self->links)
        iop_libbpf.bpf_link__destroy(*link);
    iop_libbpf.bpf_object__close(self->object);
    free(self->links.item);
    free(self);
}

/* The kernel passes over a program that is already running on the same CPU, and counts that. */
static uint64_t count_missed(const struct iop_vfs_program *self) {
    uint64_t missed = 0;
    iop_libbpf.bpf_map_lookup_elem(self->overflow, &(__u32){ 0 }, &missed);
    for (struct bpf_program *program = NULL;
         (program = iop_libbpf.bpf_object__next_program(self->object, program));) {
        struct bpf_prog_info info = { 0 };
        if (iop_libbpf.bpf_program__autoload(program))
            iop_libbpf.bpf_obj_get_info_by_fd(iop_libbpf.bpf_program__fd(program), &info,
                                              &(__u32){ sizeof info });
        missed += info.recursion_misses;
    }
    return missed;
}

int iop_vfs_take_entries(struct iop_vfs_program *self, iop_vfs_entry_taker take, void *context,
                         uint64_t *missed, struct iop_error *err) {
    int full = self->entries[self->turn], empty = self->entries[!self->turn];
    struct iop_vfs_key key;
    struct iop_vfs_entry entry;
    if (iop_libbpf.bpf_map_update_elem(self->present, &(__u32){ 0 }, &empty, BPF_ANY) != 0)
        return iop_fail(err, "the kernel's counts cannot be taken: %s", strerror(errno));
    self->turn = !self->turn;
    /* Each is deleted only when the next is known, or the search would begin again at the top. */
    for (bool has_more = iop_libbpf.bpf_map_get_next_key(full, NULL, &key) == 0; has_more;) {
        const struct iop_vfs_key taken = key;
        has_more = iop_libbpf.bpf_map_get_next_key(full, &taken, &key) == 0;
        if (iop_libbpf.bpf_map_lookup_elem(full, &taken, &entry) != 0 ||
            iop_libbpf.bpf_map_delete_elem(full, &taken) != 0)
            return iop_fail(err, "the kernel's counts cannot be read: %s", strerror(errno));
        take(context, &taken, &entry);
    }
    uint64_t so_far = count_missed(self);
    *missed += so_far - self->missed;
    self->missed = so_far;
    return 0;
}
