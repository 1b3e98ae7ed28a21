#include "runtime/hpc/mount_names.h"

#include <string.h>

#include "runtime/base/scan.h"

size_t iop_nfs_server_length(const char *place) {
    size_t bracketed = *place == '[' ? strcspn(place, "] ") : 0;
    return bracketed + strcspn(place + bracketed, ": ");
}

size_t iop_nfs_name_length(const char *place, uint64_t depth) {
    size_t length = iop_nfs_server_length(place);
    const char *at = place + length + (place[length] == ':');
    for (; depth > 0; depth--) {
        at += strspn(at, "/");
        size_t folder = strcspn(at, "/ ");
        at += folder;
        length = folder ? (size_t)(at - place) : length;
    }
    return length;
}

const char *const iop_nfs_namings[] = { "auto", "server", "mount", NULL };

bool iop_nfs_is_multipath(const char *options) {
    return strstr(options, ",remoteports=");
}

bool iop_nfs_goes_by_mount(enum iop_nfs_naming naming, const char *place, bool is_multipath) {
    bool is_address = *place == '[' || strspn(place, "0123456789.") == iop_nfs_server_length(place);
    return naming == IOP_NFS_NAME_AUTO ? is_address && is_multipath : naming == IOP_NFS_NAME_MOUNT;
}

bool iop_lies_in(const char *path, const char *folder, size_t length) {
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return path && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

void iop_unescape_path(char *to, size_t size, const char *from) {
    for (; *from && size > 1; size--) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3 && from[1] <= '1' &&
                         !iop_starts_with(from, "\\000");
        *to++ =
            (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
}
