/* The program's maps, and how a call is added to the entry of its cgroup, user and file system. */
#ifndef IOP_PRODUCERS_VFS_BPF_ENTRIES_H
#define IOP_PRODUCERS_VFS_BPF_ENTRIES_H

#include "producers/vfs/bpf/kernel_types.h"
#include "producers/vfs/counts.h"

#include <linux/bpf.h>
#include <linux/magic.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

const volatile struct iop_vfs_settings settings SEC(".rodata.settings");

/* The program counts in one of these two while the agent empties the other. */
struct entries {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1); /* the agent sets it */
    __uint(key_size, sizeof(struct iop_vfs_key));
    __uint(value_size, sizeof(struct iop_vfs_entry));
} even SEC(".maps"), odd SEC(".maps");

/* Once a change of this map returns, the kernel has waited for all who saw the old one. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct entries);
} present SEC(".maps") = { .values = { &even } };

/* The number of calls that could not be counted. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} overflow SEC(".maps");

static struct iop_vfs_entry empty_entry; /* too large for the stack */

/* Addresses are kept as numbers, so that they can wait in a map. A read of one cannot fault. */

struct volume {
    __u64 superblock; /* the verifier may know it for a pointer, and then allows no arithmetic */
    __u32 device;     /* 0 if the file system is not counted */
};

struct caller {
    __u64 cgroup, cgroup_id;
    __u32 uid;
};

static __always_inline void note_overflow(void) {
    __u64 *count = bpf_map_lookup_elem(&overflow, &(__u32){ 0 });
    if (count)
        __sync_fetch_and_add(count, 1);
}

/* Only the busy ones need be here, since the agent drops the rest. An overlay passes reads and
 * writes on to a real file system, where they are counted. */
static __always_inline bool is_without_storage(unsigned long magic) {
    return magic == TMPFS_MAGIC || magic == PROC_SUPER_MAGIC || magic == SYSFS_MAGIC ||
           magic == CGROUP_SUPER_MAGIC || magic == CGROUP2_SUPER_MAGIC ||
           magic == OVERLAYFS_SUPER_MAGIC || magic == ANON_INODE_FS_MAGIC || magic == RAMFS_MAGIC ||
           magic == HUGETLBFS_MAGIC || magic == PIPEFS_MAGIC || magic == SOCKFS_MAGIC;
}

static __always_inline bool is_file_or_folder(unsigned mode) {
    return (mode & S_IFMT) == S_IFREG || (mode & S_IFMT) == S_IFDIR;
}

/* For a pointer that the verifier has followed from an argument, which is quicker to read. */
static __always_inline struct volume volume_of(const struct file *file) {
    const struct inode *inode = file->f_inode;
    const struct super_block *superblock = inode->i_sb;
    if (!is_file_or_folder(inode->i_mode) || is_without_storage(superblock->s_magic))
        return (struct volume){ 0 };
    return (struct volume){ (__u64)superblock, superblock->s_dev };
}

/* For any address. */
static __always_inline struct volume volume_at(const struct super_block *superblock) {
    if (!superblock || is_without_storage(BPF_CORE_READ(superblock, s_magic)))
        return (struct volume){ 0 };
    return (struct volume){ (__u64)superblock, BPF_CORE_READ(superblock, s_dev) };
}

static __always_inline struct caller caller_in_cgroup_v1(const struct css_set *set) {
    const struct cgroup_subsys_state *freezer = NULL;
    __u64 place = bpf_core_enum_value(enum cgroup_subsys_id, freezer_cgrp_id) * sizeof(void *);
    bpf_probe_read_kernel(&freezer, sizeof(void *), (const char *)set->subsys + place);
    const struct cgroup *cgroup = BPF_CORE_READ(freezer, cgroup);
    return (struct caller){ (__u64)cgroup, BPF_CORE_READ(cgroup, kn, id), 0 };
}

static __always_inline struct caller current_caller(void) {
    const struct css_set *set = bpf_get_current_task_btf()->cgroups;
    struct caller caller = settings.has_cgroup_v1
                               ? caller_in_cgroup_v1(set)
                               : (struct caller){ (__u64)set->dfl_cgrp, set->dfl_cgrp->kn->id, 0 };
    caller.uid = (__u32)bpf_get_current_uid_gid();
    return caller;
}

static __noinline void copy_names(struct iop_vfs_entry *entry, const struct cgroup *cgroup,
                                  const struct super_block *superblock) {
    enum { DEEPEST = 32 };
    bpf_probe_read_kernel_str(entry->fs_type, sizeof entry->fs_type,
                              BPF_CORE_READ(superblock, s_type, name));
#pragma nounroll
    for (int i = 0; i < DEEPEST && BPF_CORE_READ(cgroup, level) > IOP_VFS_CGROUP_LEVELS; i++)
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    for (int level = IOP_VFS_CGROUP_LEVELS; level > 0; level--) {
        if (BPF_CORE_READ(cgroup, level) != level)
            continue;
        bpf_probe_read_kernel_str(entry->cgroup[level - 1], IOP_VFS_CGROUP_NAME,
                                  BPF_CORE_READ(cgroup, kn, name));
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
}

/* NULL if the volume is not counted, or the map is full. */
static __always_inline struct iop_vfs_counts *counts_of(struct caller caller,
                                                        struct volume volume) {
    const struct iop_vfs_key key = { caller.cgroup_id, caller.uid, volume.device };
    void *entries = volume.device ? bpf_map_lookup_elem(&present, &(__u32){ 0 }) : NULL;
    if (!entries)
        return NULL;
    struct iop_vfs_entry *entry = bpf_map_lookup_elem(entries, &key);
    if (entry)
        return &entry->counts;
    bool is_new = bpf_map_update_elem(entries, &key, &empty_entry, BPF_NOEXIST) == 0;
    entry = bpf_map_lookup_elem(entries, &key);
    if (!entry) {
        note_overflow();
        return NULL;
    }
    if (is_new)
        copy_names(entry, (const struct cgroup *)caller.cgroup,
                   (const struct super_block *)volume.superblock);
    return &entry->counts;
}

/* The least k for which the size is at most 2^k. It has no branch, for the verifier's sake. */
static __always_inline __u64 bucket_of(__u64 size) {
    __u64 rest = (size - (-size >> 63)) & 0x7fffffff, bucket = 0;
    for (__u64 bits = 16; bits > 0; bits /= 2) {
        __u64 shift = (-(rest >> bits) >> 63) * bits;
        bucket += shift;
        rest >>= shift;
    }
    bucket += rest;
    barrier_var(bucket);
    return bucket % IOP_VFS_SIZE_BUCKETS;
}

static __always_inline void add_call(struct iop_vfs_counts *counts, enum iop_vfs_call call,
                                     __u64 nanoseconds) {
    __sync_fetch_and_add(&counts->calls[call], 1);
    __sync_fetch_and_add(&counts->nanoseconds[call], nanoseconds);
}

static __always_inline void add_request(struct iop_vfs_counts *counts, enum iop_vfs_call direction,
                                        __u64 size, __u64 nanoseconds) {
    add_call(counts, direction, nanoseconds);
    __sync_fetch_and_add(&counts->sizes[direction][bucket_of(size)], 1);
}

static __always_inline void count_transfer(struct caller caller, struct volume volume,
                                           enum iop_vfs_call direction, __u64 bytes,
                                           __u64 nanoseconds) {
    struct iop_vfs_counts *counts = counts_of(caller, volume);
    if (!counts)
        return;
    add_request(counts, direction, bytes, nanoseconds);
    __sync_fetch_and_add(&counts->bytes[direction], bytes);
}

static __always_inline void count_unsized(struct caller caller, struct volume volume) {
    struct iop_vfs_counts *counts = counts_of(caller, volume);
    if (counts)
        __sync_fetch_and_add(&counts->unsized, 1);
}

#endif
