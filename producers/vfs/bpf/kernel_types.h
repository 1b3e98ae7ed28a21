/* The members of the kernel's structs that the program reads. libbpf looks up their offsets in the
 * running kernel's BTF, so one build serves all kernels, and needs the headers of none. What
 * follows three underscores in a name is ignored in that look-up. */
#ifndef IOP_PRODUCERS_VFS_BPF_KERNEL_TYPES_H
#define IOP_PRODUCERS_VFS_BPF_KERNEL_TYPES_H

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file_system_type {
    const char *name;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
    struct file_system_type *s_type;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
};

struct dentry {
    struct super_block *d_sb;
};

struct path {
    struct dentry *dentry;
};

struct nameidata {
    struct path path;
    struct inode *inode;
};

struct file {
    struct inode *f_inode;
    unsigned int f_mode;
};

struct kiocb {
    struct file *ki_filp;
};

struct io_cqe {
    __u64 user_data;
    __s32 res;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    __u64 flags;
    struct io_cqe cqe;
};

struct vm_operations_struct {
    void *page_mkwrite;
};

struct vm_area_struct {
    unsigned long vm_flags;
    const struct vm_operations_struct *vm_ops;
    struct file *vm_file;
};

struct vm_fault {
    struct vm_area_struct *vma;
    enum fault_flag { FAULT_FLAG_WRITE = 1 } flags;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
};

enum cgroup_subsys_id { freezer_cgrp_id };

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_struct {
    unsigned int in_execve : 1;
    struct files_struct *files;
    struct css_set *cgroups;
};

struct pt_regs___x86 {
    unsigned long di;
};

struct pt_regs___arm64 {
    __u64 orig_x0;
};

struct pt_regs___powerpc {
    unsigned long orig_gpr3;
};

#pragma clang attribute pop

/* Constants that BTF does not have. They have not changed since Linux 5.14. */
enum {
    S_IFMT = 0170000,
    S_IFREG = 0100000,
    S_IFDIR = 0040000,
    FMODE_CREATED = 0x100000,
    VM_SHARED = 0x8,
    VM_FAULT_DID_NOT_MAP = 0x173, /* the errors, and VM_FAULT_NOPAGE */
    REQ_F_CQE_SKIP = 0x40,
    MAX_ERRNO = 4095,
};

#endif
