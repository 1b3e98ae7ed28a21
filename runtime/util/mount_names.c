#include "runtime/util/mount_names.h"

#include <string.h>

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

bool iop_lies_in(const char *path, const char *folder, size_t length) {
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return path && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}
