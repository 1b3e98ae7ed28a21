/* The BPF program. `enter_NAME` runs when the kernel's function NAME is called, and `leave_NAME`
 * when it returns. Each gets the function's arguments, and the latter also its result after them.
 * ../loader/hooks.c lists the functions, and attaches those that the running kernel has. */
#include "producers/vfs/bpf/entries.h"

char declared_license[] SEC("license") = "Dual BSD/GPL";

#define ENTER(function) SEC("fentry") int enter_##function(const __u64 *argument)
#define LEAVE(function) SEC("fexit") int leave_##function(const __u64 *argument)
#define TRACE(event) SEC("tp_btf/" #event) int enter_##event(const __u64 *argument)
#define FILE_AT(number) volume_of((const struct file *)argument[number])
#define NOWHERE ((struct volume){ 0 })

/* What a thread is in the middle of. */
struct thread {
    __u64 hook; /* the line of this file that names it, or 0 */
    __u64 began;
    struct volume volume[2];                  /* only a copy has the second, which it writes to */
    enum { NOTHING, PATH, OVERLAYS } follows; /* to find a volume that it lacks at its beginning */
    __u64 fault_began;                        /* apart, since a call can fault on its buffer */
    struct volume fault_volume;
    bool fault_writes;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

static __always_inline struct thread *known_thread(void) {
    return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
}

static __always_inline struct thread *this_thread(void) {
    struct thread *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL,
                                                 BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        note_overflow();
    return thread;
}

/* An inner function also serves others that are counted, and counts only if none of them called
 * it. An outer one that finds a call under way shows that the end of that call was missed. */
enum nesting { OUTER, INNER };

static __always_inline struct thread *begin_call(__u64 hook, enum nesting nesting) {
    struct thread *thread = this_thread();
    if (!thread || (thread->hook && nesting == INNER))
        return NULL;
    if (thread->hook)
        note_overflow();
    thread->hook = hook;
    thread->follows = NOTHING;
    thread->began = bpf_ktime_get_ns();
    return thread;
}

static __always_inline int begin_on(__u64 hook, enum nesting nesting, struct volume volume) {
    struct thread *thread = volume.device ? begin_call(hook, nesting) : NULL;
    if (thread)
        thread->volume[0] = volume;
    return 0;
}

/* NULL unless this hook began the call. */
static __always_inline const struct thread *end_call(__u64 hook) {
    struct thread *thread = known_thread();
    if (!thread || thread->hook != hook)
        return NULL;
    thread->hook = 0;
    return thread;
}

/* Reads, writes and copies. */

static __always_inline int end_transfer(__u64 hook, enum iop_vfs_call direction, long result) {
    const struct thread *thread = end_call(hook);
    if (thread && result >= 0)
        count_transfer(current_caller(), thread->volume[0], direction, (__u64)result,
                       bpf_ktime_get_ns() - thread->began);
    return 0;
}

/* A copy learns what lies below an overlay when the overlay passes its part on. */
static __always_inline int pass_on(enum iop_vfs_call direction, struct volume volume) {
    struct thread *thread = volume.device ? known_thread() : NULL;
    if (thread && thread->hook && thread->follows == OVERLAYS && !thread->volume[direction].device)
        thread->volume[direction] = volume;
    return 0;
}

static __always_inline int begin_copy(__u64 hook, enum nesting nesting, struct volume from,
                                      struct volume to) {
    struct thread *thread = begin_call(hook, nesting);
    if (!thread)
        return pass_on(IOP_VFS_READ_OPS, from) + pass_on(IOP_VFS_WRITE_OPS, to);
    thread->follows = OVERLAYS;
    thread->volume[0] = from;
    thread->volume[1] = to;
    return 0;
}

static __always_inline int begin_transfer(__u64 hook, enum nesting nesting,
                                          enum iop_vfs_call direction, struct volume volume) {
    if (nesting == INNER)
        pass_on(direction, volume);
    return begin_on(hook, nesting, volume);
}

ENTER(vfs_splice_read) {
    return pass_on(IOP_VFS_READ_OPS, FILE_AT(0));
}

ENTER(iter_file_splice_write) {
    return pass_on(IOP_VFS_WRITE_OPS, FILE_AT(1));
}

/* The read and the write each get half of the time. */
static __always_inline int end_copy(__u64 hook, long result) {
    const struct thread *thread = end_call(hook);
    if (!thread || result < 0)
        return 0;
    const struct caller caller = current_caller();
    __u64 took = bpf_ktime_get_ns() - thread->began;
    took >>= thread->volume[0].device && thread->volume[1].device;
    count_transfer(caller, thread->volume[0], IOP_VFS_READ_OPS, (__u64)result, took);
    count_transfer(caller, thread->volume[1], IOP_VFS_WRITE_OPS, (__u64)result, took);
    return 0;
}

/* clang-format off */
#define TRANSFER(function, arguments, nesting, direction) \
    ENTER(function) { return begin_transfer(__LINE__, nesting, direction, FILE_AT(0)); } \
    LEAVE(function) { return end_transfer(__LINE__, direction, (long)argument[arguments]); }
#define COPY(function, arguments, nesting, target) \
    ENTER(function) { return begin_copy(__LINE__, nesting, FILE_AT(0), target); } \
    LEAVE(function) { return end_copy(__LINE__, (long)argument[arguments]); }

TRANSFER(vfs_read, 4, OUTER, IOP_VFS_READ_OPS)
TRANSFER(vfs_write, 4, OUTER, IOP_VFS_WRITE_OPS)
TRANSFER(vfs_readv, 5, OUTER, IOP_VFS_READ_OPS)
TRANSFER(vfs_writev, 5, OUTER, IOP_VFS_WRITE_OPS)
TRANSFER(vfs_iter_read, 4, INNER, IOP_VFS_READ_OPS)
TRANSFER(vfs_iter_write, 4, INNER, IOP_VFS_WRITE_OPS)
COPY(splice_file_to_pipe, 5, INNER, NOWHERE)
COPY(do_splice, 6, OUTER, FILE_AT(2))
COPY(do_splice_direct, 6, INNER, FILE_AT(2))
COPY(vfs_copy_file_range, 6, INNER, FILE_AT(2))
/* clang-format on */

/* AIO and io_uring. A request ends in another thread or an interrupt, so it keeps its caller. */

struct request {
    struct caller caller;
    struct volume volume;
    __u64 began;
    __u64 tag; /* io_uring uses a request's memory again, for any kind of operation */
    bool writes;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1); /* the agent sets it */
    __type(key, __u64);
    __type(value, struct request);
} requests SEC(".maps");

/* io_uring submits a request again if it would have blocked. */
static __always_inline void submit(__u64 address, __u64 tag, struct volume volume, bool writes) {
    const struct request *known = bpf_map_lookup_elem(&requests, &address);
    if (known && known->tag == tag)
        return;
    if (known)
        count_unsized(known->caller, known->volume);
    struct request request;
    __builtin_memset(&request, 0, sizeof request);
    request.caller = current_caller();
    request.volume = volume;
    request.began = bpf_ktime_get_ns();
    request.tag = tag;
    request.writes = writes;
    if (bpf_map_update_elem(&requests, &address, &request, BPF_ANY) != 0)
        note_overflow();
}

static __always_inline int complete(__u64 address, const struct request *request, long result) {
    __u64 took = bpf_ktime_get_ns() - request->began;
    if (result >= 0 && request->writes)
        count_transfer(request->caller, request->volume, IOP_VFS_WRITE_OPS, (__u64)result, took);
    else if (result >= 0)
        count_transfer(request->caller, request->volume, IOP_VFS_READ_OPS, (__u64)result, took);
    bpf_map_delete_elem(&requests, &address);
    return 0;
}

static __always_inline int begin_aio(__u64 hook, const struct kiocb *request, bool writes) {
    struct volume volume = volume_of(request->ki_filp);
    if (volume.device)
        submit((__u64)request, bpf_ktime_get_ns(), volume, writes);
    return begin_on(hook, OUTER, volume);
}

/* One that is refused is never completed. */
static __always_inline int end_aio(__u64 hook, __u64 address, int result) {
    if (end_call(hook) && result != 0)
        bpf_map_delete_elem(&requests, &address);
    return 0;
}

ENTER(aio_complete_rw) {
    __u64 address = argument[0];
    const struct request *request = bpf_map_lookup_elem(&requests, &address);
    return request ? complete(address, request, (long)argument[1]) : 0;
}

static __always_inline __u64 tag_of(const struct io_kiocb *request) {
    return BPF_CORE_READ(request, cqe.user_data) * 257 + BPF_CORE_READ(request, opcode);
}

static __always_inline int begin_ring(__u64 hook, const struct io_kiocb *request, bool writes) {
    struct volume volume = volume_of(request->file);
    if (!volume.device)
        return 0;
    if (BPF_CORE_READ_BITFIELD_PROBED(request, flags) & REQ_F_CQE_SKIP) /* it will not complete */
        count_unsized(current_caller(), volume);
    else
        submit((__u64)request, tag_of(request), volume, writes);
    return begin_on(hook, OUTER, volume);
}

TRACE(io_uring_complete) {
    __u64 address = argument[1];
    const struct request *request = bpf_map_lookup_elem(&requests, &address);
    if (!request)
        return 0;
    const struct io_kiocb *done = (const struct io_kiocb *)address;
    if (request->tag == tag_of(done))
        return complete(address, request, BPF_CORE_READ(done, cqe.res));
    count_unsized(request->caller, request->volume);
    return complete(address, request, -1);
}

/* A completion that finds its ring full does not pass the event above. */
TRACE(io_uring_cqe_overflow) {
    (void)argument;
    note_overflow();
    return 0;
}

/* clang-format off */
#define AIO(function, writes) \
    ENTER(function) { return begin_aio(__LINE__, (const struct kiocb *)argument[0], writes); } \
    LEAVE(function) { return end_aio(__LINE__, argument[0], (int)argument[4]); }
#define RING(function, writes) \
    ENTER(function) { return begin_ring(__LINE__, (const struct io_kiocb *)argument[0], writes); } \
    LEAVE(function) { (void)argument; end_call(__LINE__); return 0; }

AIO(aio_read, false)
AIO(aio_write, true)
RING(io_read, false)
RING(io_write, true)
/* clang-format on */

/* Transfers whose size cannot be seen. They make the job's figures lower bounds. */

static __always_inline int note_unless_counted(struct volume volume) {
    const struct thread *thread = volume.device ? known_thread() : NULL;
    if (volume.device && !(thread && thread->hook))
        count_unsized(current_caller(), volume);
    return 0;
}

/* An overlay passes on a request that does not block. */
ENTER(vfs_iocb_iter_read) {
    return note_unless_counted(FILE_AT(0));
}

ENTER(vfs_iocb_iter_write) {
    return note_unless_counted(FILE_AT(0));
}

/* Every transfer passes here, so it is attached only if the kernel lacks another function. */
ENTER(security_file_permission) {
    const struct file *file = (const struct file *)argument[0];
    const struct task_struct *task = bpf_get_current_task_btf();
    if ((file->f_inode->i_mode & S_IFMT) != S_IFREG ||
        BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        return 0;
    return note_unless_counted(volume_of(file));
}

/* Mapped files. The pages that a process gets count as read, and those that it makes dirty as
 * written. Only a fault that reaches the file system is a call. */

static __always_inline bool writes_to_file(const struct vm_fault *fault) {
    return fault->flags & FAULT_FLAG_WRITE && fault->vma->vm_flags & VM_SHARED;
}

static __always_inline int count_pages(const struct vm_fault *fault, __u64 pages) {
    const struct vm_area_struct *area = fault->vma;
    struct volume volume = volume_of(area->vm_file);
    if (!volume.device)
        return 0;
    if (area->vm_flags & VM_SHARED && !BPF_CORE_READ(area, vm_ops, page_mkwrite))
        count_unsized(current_caller(), volume); /* nothing will tell of writes */
    struct iop_vfs_counts *counts =
        writes_to_file(fault) ? NULL : counts_of(current_caller(), volume);
    if (counts)
        __sync_fetch_and_add(&counts->bytes[IOP_VFS_READ_OPS], pages * settings.page_size);
    return 0;
}

ENTER(do_set_pte) {
    return count_pages((const struct vm_fault *)argument[0], 1);
}

ENTER(set_pte_range) {
    return count_pages((const struct vm_fault *)argument[0], (__u32)argument[3]);
}

/* A huge page has as many pages as fit in a page of addresses. */
static __always_inline int count_huge_page(const struct vm_fault *fault, __u64 result) {
    return (__u32)result == 0 ? count_pages(fault, settings.page_size / sizeof(__u64)) : 0;
}

LEAVE(do_set_pmd) {
    return count_huge_page((const struct vm_fault *)argument[0], argument[2]);
}

LEAVE(do_set_pmd___folio) {
    return count_huge_page((const struct vm_fault *)argument[0], argument[3]);
}

/* The area may be gone by the end, so what is needed of it is noted here. */
static __always_inline int begin_fault(const struct vm_fault *fault) {
    struct volume volume = volume_of(fault->vma->vm_file);
    struct thread *thread = volume.device ? this_thread() : NULL;
    if (thread) {
        thread->fault_volume = volume;
        thread->fault_writes = writes_to_file(fault);
        thread->fault_began = bpf_ktime_get_ns();
    }
    return 0;
}

static __always_inline int end_fault(bool has_dirtied) {
    struct thread *thread = known_thread();
    if (!thread || !thread->fault_began)
        return 0;
    __u64 took = thread->hook ? 0 : bpf_ktime_get_ns() - thread->fault_began; /* the call has it */
    thread->fault_began = 0;
    struct iop_vfs_counts *counts = counts_of(current_caller(), thread->fault_volume);
    if (!counts)
        return 0;
    if (has_dirtied) {
        add_request(counts, IOP_VFS_WRITE_OPS, settings.page_size, took);
        __sync_fetch_and_add(&counts->bytes[IOP_VFS_WRITE_OPS], settings.page_size);
    } else if (thread->fault_writes) {
        __sync_fetch_and_add(&counts->nanoseconds[IOP_VFS_WRITE_OPS], took);
    } else {
        add_request(counts, IOP_VFS_READ_OPS, settings.page_size, took);
    }
    return 0;
}

ENTER(__do_fault) {
    return begin_fault((const struct vm_fault *)argument[0]);
}

LEAVE(__do_fault) {
    (void)argument;
    return end_fault(false);
}

/* It has one argument up to Linux 6.5, and then two. */
/* clang-format off */
#define MAKE_WRITABLE(name, arguments) \
    ENTER(name) { return begin_fault((const struct vm_fault *)argument[0]); } \
    LEAVE(name) { return end_fault(!(argument[arguments] & VM_FAULT_DID_NOT_MAP)); }

MAKE_WRITABLE(do_page_mkwrite, 1)
MAKE_WRITABLE(do_page_mkwrite___folio, 2)
/* clang-format on */

/* Metadata. A call that names a path belongs to the file system on which the path's walk ended, so
 * that a search for files that are not there counts too. */

static __always_inline int begin_on_path(__u64 hook, enum nesting nesting) {
    struct thread *thread = begin_call(hook, nesting);
    if (thread) {
        thread->volume[0] = NOWHERE;
        thread->follows = PATH;
    }
    return 0;
}

static __always_inline int arrive_at(const struct super_block *superblock) {
    struct thread *thread = known_thread();
    if (thread && thread->hook && thread->follows == PATH)
        thread->volume[0] = volume_at(superblock);
    return 0;
}

/* A walk that succeeds has given its path away by now. */
ENTER(terminate_walk) {
    const struct nameidata *walk = (const struct nameidata *)argument[0];
    return arrive_at(walk->path.dentry ? walk->path.dentry->d_sb : walk->inode->i_sb);
}

/* For a stat of an open file, which walks nowhere. */
ENTER(security_inode_getattr) {
    return arrive_at(((const struct path *)argument[0])->dentry->d_sb);
}

static __always_inline __u32 first_argument(const void *registers) {
    const struct pt_regs___x86 *x86 = registers;
    const struct pt_regs___arm64 *arm64 = registers;
    const struct pt_regs___powerpc *powerpc = registers;
    return (__u32)(bpf_core_field_exists(x86->di)          ? BPF_CORE_READ(x86, di)
                   : bpf_core_field_exists(arm64->orig_x0) ? BPF_CORE_READ(arm64, orig_x0)
                                                           : BPF_CORE_READ(powerpc, orig_gpr3));
}

static __always_inline struct volume volume_of_descriptor(const void *registers) {
    const struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    const struct file *file = NULL;
    __u32 descriptor = first_argument(registers);
    if (descriptor < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    return is_file_or_folder(BPF_CORE_READ(inode, i_mode)) ? volume_at(BPF_CORE_READ(inode, i_sb))
                                                           : NOWHERE;
}

static __always_inline int end_metadata(__u64 hook, enum iop_vfs_call call) {
    const struct thread *thread = end_call(hook);
    struct iop_vfs_counts *counts = thread ? counts_of(current_caller(), thread->volume[0]) : NULL;
    if (counts)
        add_call(counts, call, bpf_ktime_get_ns() - thread->began);
    return 0;
}

/* An open that fails is a lookup. One that makes the file is a create too, with half the time. */
static __always_inline int end_open(__u64 hook, __u64 result) {
    if (result >= (__u64)-MAX_ERRNO)
        return end_metadata(hook, IOP_VFS_LOOKUP);
    const struct thread *thread = end_call(hook);
    struct iop_vfs_counts *counts = thread ? counts_of(current_caller(), thread->volume[0]) : NULL;
    if (!counts)
        return 0;
    __u64 took = bpf_ktime_get_ns() - thread->began;
    if (BPF_CORE_READ((const struct file *)result, f_mode) & FMODE_CREATED)
        add_call(counts, IOP_VFS_CREATE, took /= 2);
    add_call(counts, IOP_VFS_OPENS, took);
    return 0;
}

/* clang-format off */
#define OPEN(function) \
    ENTER(function) { (void)argument; return begin_on_path(__LINE__, OUTER); } \
    LEAVE(function) { return end_open(__LINE__, argument[3]); }
#define METADATA(function, call, begin) \
    ENTER(function) { (void)argument; return begin; } \
    LEAVE(function) { (void)argument; return end_metadata(__LINE__, IOP_VFS_##call); }
#define ON_PATH(function, nesting, call) METADATA(function, call, begin_on_path(__LINE__, nesting))
#define ON_FILE(function, call) \
    METADATA(function, call, begin_on(__LINE__, INNER, FILE_AT(0)))
#define ON_DESCRIPTOR(function, call) METADATA(function, call, \
    begin_on(__LINE__, OUTER, volume_of_descriptor((const void *)argument[0])))

OPEN(do_filp_open)
ON_DESCRIPTOR(sys_close, CLOSES)
ON_PATH(sys_newstat, OUTER, STAT)
ON_PATH(sys_newlstat, OUTER, STAT)
ON_PATH(sys_newfstat, OUTER, STAT)
ON_PATH(sys_newfstatat, OUTER, STAT)
ON_PATH(sys_statx, OUTER, STAT)
ON_PATH(do_statx, INNER, STAT)
ON_PATH(do_faccessat, OUTER, LOOKUP)
ON_PATH(do_unlinkat, OUTER, UNLINK)
ON_PATH(do_mkdirat, OUTER, MKDIR)
ON_PATH(do_rmdir, OUTER, RMDIR)
ON_PATH(do_renameat2, OUTER, RENAME)
ON_PATH(do_linkat, OUTER, LINK)
ON_PATH(do_symlinkat, OUTER, LINK)
ON_FILE(iterate_dir, READDIR)
ON_DESCRIPTOR(sys_fsync, SYNC)
ON_DESCRIPTOR(sys_fdatasync, SYNC)
ON_DESCRIPTOR(sys_syncfs, SYNC)
ON_FILE(vfs_fsync_range, SYNC)
/* clang-format on */
