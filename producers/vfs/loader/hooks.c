#include "producers/vfs/loader/hooks.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "schemas/records/counters.h"

#include <errno.h>

#if defined __x86_64__
#define SYSCALL_PREFIX "__x64_"
#elif defined __aarch64__
#define SYSCALL_PREFIX "__arm64_"
#else
#define SYSCALL_PREFIX ""
#endif

struct hook {
    const char *name;   /* of the function or event; three underscores begin a suffix of ours */
    unsigned arguments; /* that the program takes it to have; 0 if it does not care */
};

/* What it means if no group of this name can be used. */
enum absence {
    HARMLESS,   /* its calls are not counted, and nothing says that there were none */
    DETECTED,   /* the last resort notices its transfers, and marks the figures */
    UNDETECTED, /* all figures are marked */
    FATAL,
};

#define CALL(name) IOP_BIT(IOP_VFS_##name)

/* Groups of one name are for different kernels. */
static const struct hook_group {
    const char *name;
    enum absence absence;
    uint64_t calls;
    struct hook hooks[5];
} groups[] = {
    { "read", FATAL, CALL(READ_OPS) | CALL(WRITE_OPS), { { "vfs_read", 4 }, { "vfs_write", 4 } } },
    { "vector", DETECTED, 0, { { "vfs_readv", 5 }, { "vfs_writev", 5 } } },
    { "overlay",
      DETECTED,
      0,
      { { "vfs_iter_read", 4 },
        { "vfs_iter_write", 4 },
        { "vfs_iocb_iter_read", 3 },
        { "vfs_iocb_iter_write", 3 } } },
    { "splice",
      DETECTED,
      0,
      { { "do_splice", 6 },
        { "do_splice_direct", 6 },
        { "splice_file_to_pipe", 5 },
        { "vfs_copy_file_range", 6 },
        { "iter_file_splice_write", 5 } } },
    { "splice from an overlay", HARMLESS, 0, { { "vfs_splice_read", 5 } } }, /* from Linux 6.5 */
    { "aio", DETECTED, 0, { { "aio_read", 4 }, { "aio_write", 4 }, { "aio_complete_rw", 0 } } },
    { "io_uring",
      DETECTED,
      0,
      { { "io_read", 2 },
        { "io_write", 2 },
        { "io_uring_complete", 0 },
        { "io_uring_cqe_overflow", 0 } } },
    { "mmap",
      UNDETECTED,
      0,
      { { "__do_fault", 1 }, { "do_set_pte", 3 }, { "do_page_mkwrite", 1 } } },
    { "mmap",
      UNDETECTED,
      0,
      { { "__do_fault", 1 }, { "set_pte_range", 5 }, { "do_page_mkwrite___folio", 2 } } },
    { "mmap",
      UNDETECTED,
      0,
      { { "__do_fault", 1 }, { "do_set_pte", 3 }, { "do_page_mkwrite___folio", 2 } } },
    { "huge pages", HARMLESS, 0, { { "do_set_pmd", 2 } } },
    { "huge pages", HARMLESS, 0, { { "do_set_pmd___folio", 3 } } },
    { "open",
      HARMLESS,
      CALL(OPENS) | CALL(CREATE) | CALL(LOOKUP),
      { { "terminate_walk", 1 }, { "do_filp_open", 3 }, { "do_faccessat", 0 } } },
    { "close", HARMLESS, CALL(CLOSES), { { "sys_close", 1 } } },
    { "stat",
      HARMLESS,
      CALL(STAT),
      { { "terminate_walk", 1 },
        { "security_inode_getattr", 1 },
        { "sys_newfstat", 1 },
        { "sys_newfstatat", 1 },
        { "sys_statx", 1 } } },
    { "old stat", HARMLESS, 0, { { "sys_newstat", 1 }, { "sys_newlstat", 1 } } },
    { "ring stat", HARMLESS, 0, { { "do_statx", 0 } } },
    { "unlink", HARMLESS, CALL(UNLINK), { { "terminate_walk", 1 }, { "do_unlinkat", 0 } } },
    { "folders",
      HARMLESS,
      CALL(MKDIR) | CALL(RMDIR),
      { { "terminate_walk", 1 }, { "do_mkdirat", 0 }, { "do_rmdir", 0 } } },
    { "rename", HARMLESS, CALL(RENAME), { { "terminate_walk", 1 }, { "do_renameat2", 0 } } },
    { "link",
      HARMLESS,
      CALL(LINK),
      { { "terminate_walk", 1 }, { "do_linkat", 0 }, { "do_symlinkat", 0 } } },
    { "readdir", HARMLESS, CALL(READDIR), { { "iterate_dir", 2 } } },
    { "sync",
      HARMLESS,
      CALL(SYNC),
      { { "sys_fsync", 1 },
        { "sys_fdatasync", 1 },
        { "sys_syncfs", 1 },
        { "vfs_fsync_range", 4 } } },
};

static const struct hook_group last_resort = { .hooks = { { "security_file_permission", 2 } } };

#define EACH_HOOK(hook, group)                       \
    for (const struct hook *(hook) = (group)->hooks; \
         (hook) < (group)->hooks + IOP_COUNT_OF((group)->hooks) && (hook)->name; (hook)++)

struct kernel_name {
    char text[64];
};

static bool is_event(const struct hook *hook) {
    return iop_starts_with(hook->name, "io_uring_");
}

static struct kernel_name kernel_name_of(const struct hook *hook) {
    struct kernel_name name;
    const char *suffix = strstr(hook->name, "___");
    snprintf(name.text, sizeof name.text, "%s%.*s",
             is_event(hook)                        ? "btf_trace_"
             : iop_starts_with(hook->name, "sys_") ? SYSCALL_PREFIX
                                                   : "",
             (int)(suffix ? (size_t)(suffix - hook->name) : strlen(hook->name)), hook->name);
    return name;
}

static bool has_hook(const struct btf *kernel, const struct hook *hook) {
    __s32 id = iop_libbpf.btf__find_by_name_kind(kernel, kernel_name_of(hook).text,
                                                 is_event(hook) ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC);
    if (id <= 0 || is_event(hook)) /* its event has had the request since this struct came */
        return id > 0 && iop_libbpf.btf__find_by_name_kind(kernel, "io_cqe", BTF_KIND_STRUCT) > 0;
    const struct btf_type *function = iop_libbpf.btf__type_by_id(kernel, (__u32)id);
    return !hook->arguments ||
           hook->arguments == btf_vlen(iop_libbpf.btf__type_by_id(kernel, function->type));
}

static void enable(struct bpf_object *object, const char *moment, const struct hook *hook) {
    char *name = iop_format("%s_%s", moment, hook->name);
    struct bpf_program *program = iop_libbpf.bpf_object__find_program_by_name(object, name);
    free(name);
    if (!program || iop_libbpf.bpf_program__autoload(program))
        return;
    iop_libbpf.bpf_program__set_autoload(program, true);
    if (!is_event(hook)) /* if this fails, so does the load */
        iop_libbpf.bpf_program__set_attach_target(program, 0, kernel_name_of(hook).text);
}

static bool use_group(struct bpf_object *object, const struct btf *kernel,
                      const struct hook_group *group) {
    EACH_HOOK (hook, group)
        if (!has_hook(kernel, hook))
            return false;
    EACH_HOOK (hook, group) {
        enable(object, "enter", hook);
        enable(object, "leave", hook);
    }
    return true;
}

static int choose(struct bpf_object *object, const struct btf *kernel, const char *without,
                  struct iop_vfs_coverage *coverage, struct iop_error *err) {
    const struct hook_group *end = groups + IOP_COUNT_OF(groups);
    bool is_used = false;
    for (const struct hook_group *group = groups; group < end; group++) {
        if (!is_used && !iop_vfs_lists(without, group->name))
            is_used = use_group(object, kernel, group);
        if (group + 1 < end && strcmp(group[1].name, group->name) == 0)
            continue;
        if (is_used)
            coverage->calls |= group->calls;
        else if (group->absence == FATAL)
            return iop_fail(err, "this kernel's %s is not the one that is known",
                            group->hooks->name);
        else if (group->absence != HARMLESS)
            coverage->misses_bytes |=
                group->absence == UNDETECTED || !use_group(object, kernel, &last_resort);
        if (!is_used && (group->absence != HARMLESS || group->calls))
            iop_buffer_printf(&coverage->lacks, "%s%s", coverage->lacks.size ? ", " : "",
                              group->name);
        is_used = false;
    }
    return 0;
}

int iop_vfs_choose_hooks(struct bpf_object *object, const char *without,
                         struct iop_vfs_coverage *coverage, struct iop_error *err) {
    struct btf *kernel = iop_libbpf.btf__load_vmlinux_btf();
    if (!kernel)
        return iop_fail(err, "the kernel's BTF cannot be read: %s", strerror(errno));
    for (struct bpf_program *program = NULL;
         (program = iop_libbpf.bpf_object__next_program(object, program));)
        iop_libbpf.bpf_program__set_autoload(program, false);
    int rc = choose(object, kernel, without, coverage, err);
    iop_libbpf.btf__free(kernel);
    return rc;
}
