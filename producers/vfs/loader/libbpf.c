#include "producers/vfs/loader/libbpf.h"

#include <dlfcn.h>
#include <string.h>

struct iop_libbpf iop_libbpf;

static char warning[200];

__attribute__((format(printf, 2, 0))) static int keep_warning(enum libbpf_print_level level,
                                                              const char *format, va_list values) {
    if (level == LIBBPF_WARN && !*warning) {
        vsnprintf(warning, sizeof warning, format, values);
        warning[strcspn(warning, "\n")] = '\0';
    }
    return 0;
}

int iop_libbpf_open(struct iop_error *err) {
    void *library = dlopen("libbpf.so.1", RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library;
#define FIND(name) is_whole = is_whole && (*(void **)&iop_libbpf.name = dlsym(library, #name));
    IOP_LIBBPF_FUNCTIONS(FIND)
    if (!is_whole)
        return iop_fail(err, "it needs libbpf 1.0 or later: %s", dlerror());
    *warning = '\0';
    iop_libbpf.libbpf_set_print(keep_warning);
    return 0;
}

const char *iop_libbpf_warning(void) {
    return warning;
}
