#include "runtime/hpc/block_devices.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

#include <fnmatch.h>

bool iop_is_device_file(const char *path, struct iop_device_file *file) {
    const char *name = NULL;
    for (const char *at = strstr(path, "sys/block/"); at; at = strstr(at + 1, "sys/block/"))
        name = at + strlen("sys/block/");
    size_t length = name ? strcspn(name, "/") : 0;
    if (length == 0 || length > IOP_NAME_LIMIT)
        return false;
    for (size_t i = 0; i < length; i++)
        file->device[i] = (char)(name[i] == '!' ? '/' : name[i]);
    file->device[length] = '\0';
    file->is_stacked = fnmatch("/slaves/*/dev", name + length, FNM_PATHNAME) == 0;
    return file->is_stacked || strcmp(name + length, "/dev") == 0;
}

bool iop_is_virtual_device(const char *device) {
    static const char *const patterns[] = { "loop*",      "ram*",     "zram*",     "dm-*",
                                            "md*",        "sr*",      "fd[0-9]*",  "bcache*",
                                            "drbd*",      "zd[0-9]*", "emcpower*", "mmcblk*boot*",
                                            "mmcblk*rpmb" };
    for (size_t i = 0; i < IOP_COUNT_OF(patterns); i++)
        if (*device == *patterns[i] && fnmatch(patterns[i], device, 0) == 0)
            return true;
    return false;
}

enum iop_device_kind iop_device_kind_of(uint64_t number) {
    enum { RAM = 1, FLOPPY = 2, LOOP = 7, MD = 9, OPTICAL = 11, DRBD = 147, ZVOL = 230 };
    enum { FIRST_DYNAMIC = 234, LAST_DYNAMIC = 254 };
    uint64_t major = number >> 32;
    if (major == RAM || major == FLOPPY || major == LOOP || major == MD || major == OPTICAL ||
        major == DRBD || major == ZVOL)
        return IOP_DEVICE_VIRTUAL;
    return major >= FIRST_DYNAMIC && major <= LAST_DYNAMIC ? IOP_DEVICE_UNKNOWN : IOP_DEVICE_DISK;
}

const char *iop_scan_device_number(const char *text, uint64_t *number) {
    uint64_t major = 0, minor = 0;
    const char *end = iop_scan_digits(text, &major);
    end = end && *end == ':' ? iop_scan_digits(end + 1, &minor) : NULL;
    *number = major << 32 | minor;
    return (major | minor) <= UINT32_MAX ? end : NULL;
}
