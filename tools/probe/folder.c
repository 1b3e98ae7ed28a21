#include "tools/probe/folder.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PREFIX ".iopulse-probe-"
/* Longer than any probe may take. */
#define ABANDONED_AFTER (12 * IOP_HOUR)

char *iop_probe_folder(const char *parent, int64_t id) {
    return iop_format("%s/" PREFIX "%016" PRIx64, parent, (uint64_t)id);
}

int iop_probe_folder_remove(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (iop_starts_with(entry->d_name, "shared_") || iop_starts_with(entry->d_name, "fpp_"))
            unlinkat(fd, entry->d_name, 0);
    if (folder)
        closedir(folder);
    return rmdir(path) == 0 || errno == ENOENT ? 0 : errno;
}

static bool is_abandoned(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           status.st_mtime < (iop_wall_clock() - ABANDONED_AFTER) / IOP_SECOND;
}

static void remove_abandoned(const char *parent) {
    DIR *folder = opendir(parent);
    for (struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!iop_starts_with(entry->d_name, PREFIX))
            continue;
        char *path = iop_format("%s/%s", parent, entry->d_name);
        if (is_abandoned(path) && iop_probe_folder_remove(path) == 0)
            iop_log("removed %s, which an earlier probe left", path);
        free(path);
    }
    if (folder)
        closedir(folder);
}

/* Some file systems tell no size at all. */
static int check_room(const char *parent, uint64_t size, struct iop_error *err) {
    struct statvfs space;
    if (statvfs(parent, &space) != 0)
        return iop_fail(err, "%s: %s", parent, strerror(errno));
    double room = (double)space.f_bavail * (double)space.f_frsize;
    if (space.f_blocks > 0 && (double)size > room / 2)
        return iop_fail(err,
                        "%s: %s is more than half of the %s that is free; give a smaller --size",
                        parent, iop_size_label((double)size).text, iop_size_label(room).text);
    return 0;
}

int iop_probe_folder_make(const char *parent, int64_t id, uint64_t size, struct iop_error *err) {
    remove_abandoned(parent);
    char *path = iop_probe_folder(parent, id);
    int rc = check_room(parent, size, err);
    if (rc == 0 && mkdir(path, 0700) != 0)
        rc = iop_fail(err, "%s: cannot make a folder in it: %s", parent, strerror(errno));
    free(path);
    return rc;
}
