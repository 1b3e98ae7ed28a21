/* The functions of libbpf. It is loaded only when they are wanted, so that an agent without the
 * `vfs` source neither needs the library nor pays for it. */
#ifndef IOP_PRODUCERS_VFS_LOADER_LIBBPF_H
#define IOP_PRODUCERS_VFS_LOADER_LIBBPF_H

#include "runtime/base/error.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* clang-format off */
#define IOP_LIBBPF_FUNCTIONS(X) \
    X(libbpf_set_print) X(btf__load_vmlinux_btf) X(btf__find_by_name_kind) X(btf__type_by_id) \
    X(btf__free) X(bpf_object__open_mem) X(bpf_object__load) X(bpf_object__close) \
    X(bpf_object__find_map_by_name) X(bpf_object__find_map_fd_by_name) \
    X(bpf_object__find_program_by_name) X(bpf_object__next_program) \
    X(bpf_map__set_max_entries) X(bpf_map__set_initial_value) X(bpf_program__name) \
    X(bpf_program__autoload) X(bpf_program__set_autoload) X(bpf_program__set_attach_target) \
    X(bpf_program__expected_attach_type) X(bpf_program__attach) X(bpf_program__fd) \
    X(bpf_link__destroy) X(bpf_map_get_next_key) X(bpf_map_lookup_elem) X(bpf_map_update_elem) \
    X(bpf_map_delete_elem) X(bpf_obj_get_info_by_fd)
/* clang-format on */
#define IOP_LIBBPF_MEMBER(name) __typeof__(name) *(name);

extern struct iop_libbpf {
    IOP_LIBBPF_FUNCTIONS(IOP_LIBBPF_MEMBER)
} iop_libbpf;

/* Fills in iop_libbpf. */
int iop_libbpf_open(struct iop_error *err);

/* The first line of its first warning since then, with the verifier's reason; or "". */
const char *iop_libbpf_warning(void);

#endif
