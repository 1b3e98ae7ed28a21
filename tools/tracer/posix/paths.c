#include "tools/tracer/posix/paths.h"

#include "runtime/base/memory.h"

#include <stdio.h>
#include <unistd.h>

void path_of_descriptor(int fd, const struct stat *status, char path[PATH_MAX]) {
    static const char deleted[] = " (deleted)";
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length <= 0) {
        snprintf(path, PATH_MAX, "#%llu", (unsigned long long)status->st_ino);
        return;
    }
    path[length] = '\0';
    ssize_t kept = length - (ssize_t)strlen(deleted);
    if (status->st_nlink == 0 && kept > 0 && strcmp(path + kept, deleted) == 0)
        path[kept] = '\0';
}

static bool is_below(const char *path, const char *folder, size_t length) {
    return length > 0 && strncmp(path, folder, length) == 0 &&
           (path[length] == '/' || path[length] == '\0' || folder[length - 1] == '/');
}

bool path_is_among(const char *path, const char *paths) {
    for (size_t length = 0; *paths; paths += length + (paths[length] != '\0')) {
        length = strcspn(paths, "\n");
        if (is_below(path, paths, length))
            return true;
    }
    return false;
}

/* Goes by the folders alone, since an overlay's files have other devices than its folders. */
static size_t find_mount(char *path) {
    size_t found = 0;
    struct stat status, first = { 0 };
    for (size_t slash = strlen(path); slash-- > 0;) {
        if (path[slash] != '/')
            continue;
        size_t length = IOP_MAX(slash, 1);
        char cut = path[length];
        path[length] = '\0';
        int rc = stat(path, &status);
        path[length] = cut;
        if (rc != 0 || (found && status.st_dev != first.st_dev))
            break;
        first = status;
        found = length;
    }
    return found;
}

size_t mount_length(struct mounts *mounts, char *path, dev_t device) {
    for (size_t i = 0; i < IOP_MIN(mounts->count, IOP_COUNT_OF(mounts->item)); i++) {
        const struct mount *mount = &mounts->item[i];
        if (mount->device == device && is_below(path, mount->path, strlen(mount->path)))
            return strlen(mount->path);
    }
    size_t length = find_mount(path);
    if (length == 0 || length > IOP_NAME_LIMIT)
        return 0;
    struct mount *mount = &mounts->item[mounts->count++ % IOP_COUNT_OF(mounts->item)];
    *mount = (struct mount){ .device = device };
    memcpy(mount->path, path, length);
    return length;
}
