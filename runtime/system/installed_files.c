#include "runtime/system/installed_files.h"

#include "runtime/base/memory.h"

char *iop_installed_library(const char *name) {
    char *prefix = realpath("/proc/self/exe", NULL);
    for (int i = 0; i < 2 && prefix && strrchr(prefix, '/'); i++)
        *strrchr(prefix, '/') = '\0';
    char *path = iop_format("%s/lib/iopulse/%s", prefix ? prefix : "", name);
    free(prefix);
    return path;
}
