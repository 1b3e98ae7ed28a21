#include "runtime/notify/folder.h"

#include "runtime/base/memory.h"
#include "runtime/system/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct notify_folder {
    char *parent, *path;
};

static int read_entry(const struct notify_folder *folder, struct iop_notify_store *store,
                      const char *key, struct iop_error *err) {
    struct iop_buffer text = { 0 };
    char *path = iop_format("%s/%s", folder->path, key);
    int rc = iop_read_file(path, &text);
    if (rc == 0)
        iop_notify_store_learn(store, key, iop_buffer_text(&text));
    else
        rc = errno == ENOENT ? 0 : iop_fail(err, "%s: %s", path, strerror(errno));
    iop_buffer_free(&text);
    free(path);
    return rc;
}

/* Only its own writer ever changes an entry, so a file that is known is not read again. */
static int load(void *self, struct iop_notify_store *store, struct iop_error *err) {
    const struct notify_folder *folder = self;
    DIR *listing = opendir(folder->path);
    int rc = 0;
    if (!listing && errno != ENOENT)
        return iop_fail(err, "%s: %s", folder->path, strerror(errno));
    iop_notify_store_begin_listing(store);
    for (const struct dirent *file; listing && (file = readdir(listing));)
        if (*file->d_name != '.' && !iop_notify_store_confirm(store, file->d_name))
            rc |= read_entry(folder, store, file->d_name, err);
    iop_notify_store_end_listing(store);
    if (listing)
        closedir(listing);
    return rc;
}

/* Root may add a silence for a service that runs as another user, who must be able to read it. */
static int give_to_service(const struct notify_folder *folder, int fd) {
    struct stat status;
    if (geteuid() != 0)
        return 0;
    return stat(folder->parent, &status) == 0 ? fchown(fd, status.st_uid, status.st_gid) : -1;
}

/* These two return -1 and set errno on failure. */
static int write_entry(const struct notify_folder *folder, int at, const char *key,
                       const char *text) {
    char draft[24];
    snprintf(draft, sizeof draft, ".%016" PRIx64, iop_random_id());
    int fd = openat(at, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    bool is_done = give_to_service(folder, fd) == 0 &&
                   iop_write_at(fd, text, strlen(text), 0) == 0 && fsync(fd) == 0 &&
                   renameat(at, draft, at, key) == 0;
    int cause = errno;
    close(fd);
    if (!is_done)
        unlinkat(at, draft, 0);
    errno = cause;
    return is_done ? 0 : -1;
}

static int change(const struct notify_folder *folder, int at, const char *key, const char *text) {
    if (give_to_service(folder, at) != 0)
        return -1;
    if (text ? write_entry(folder, at, key, text) : unlinkat(at, key, 0) && errno != ENOENT)
        return -1;
    return fsync(at);
}

static int save(void *self, const char *key, const char *text, struct iop_error *err) {
    const struct notify_folder *folder = self;
    if (iop_make_folder(folder->path, err) != 0)
        return -1;
    int at = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), rc = 0;
    if (at < 0 || change(folder, at, key, text) != 0)
        rc = iop_fail(err, "%s: %s", folder->path, strerror(errno));
    if (at >= 0)
        close(at);
    return rc;
}

static void destroy(void *self) {
    struct notify_folder *folder = self;
    free(folder->parent);
    free(folder->path);
    free(folder);
}

struct iop_notify_store *iop_notify_folder_open(const char *state_folder) {
    static const struct iop_notify_backend backend = { load, save, destroy };
    struct notify_folder *folder = iop_alloc(sizeof *folder);
    folder->parent = iop_strdup(state_folder);
    folder->path = iop_format("%s/notifications", state_folder);
    return iop_notify_store_create(&backend, folder);
}
