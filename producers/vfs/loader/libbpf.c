#include "producers/vfs/loader/libbpf.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct iop_libbpf iop_libbpf;

static char warning[300];

/* The verifier gives its reason at the end of its log, before a line of statistics. */
static void add_reason(char *log) {
    char *end = strstr(log, "\nprocessed ");
    const char *line = end ? memrchr(log, '\n', (size_t)(end - log)) : NULL;
    size_t used = strlen(warning);
    if (line)
        snprintf(warning + used, sizeof warning - used, " (%.*s)", (int)(end - line - 1), line + 1);
}

__attribute__((format(printf, 2, 0))) static int keep_warning(enum libbpf_print_level level,
                                                              const char *format, va_list values) {
    char *text = NULL;
    if (level != LIBBPF_WARN || vasprintf(&text, format, values) < 0)
        return 0;
    if (*warning)
        add_reason(text);
    else
        snprintf(warning, sizeof warning, "%.*s", (int)strcspn(text, "\n"), text);
    free(text);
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
