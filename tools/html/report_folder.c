#include "tools/html/report_folder.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "<!-- iopulse report: %s -->\n"

static bool is_page(const char *path, const char *name) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char *mark = iop_format(MARK, name);
    size_t length = strlen(mark), size = (size_t)status.st_size;
    char *end = iop_alloc(length);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_marked = fd >= 0 && size >= length &&
                     iop_read_at(fd, end, length, size - length) == 0 &&
                     memcmp(end, mark, length) == 0;
    if (fd >= 0)
        close(fd);
    free(end);
    free(mark);
    return is_marked;
}

bool iop_folder_has(const char *folder, const char *name) {
    char *path = iop_format("%s/%s", folder, name);
    bool has = is_page(path, name);
    free(path);
    return has;
}

int iop_folder_check(const char *folder, const char *name, struct iop_error *err) {
    char *path = iop_format("%s/%s", folder, name);
    int rc = 0;
    if (lstat(path, &(struct stat){ 0 }) == 0 && !is_page(path, name))
        rc = iop_fail(
            err, "%s is not from a report, so it is left alone; move it, or choose another --out",
            path);
    free(path);
    return rc;
}

int iop_folder_write(const char *folder, const char *name, struct iop_buffer *html,
                     struct iop_error *err) {
    char *path = iop_format("%s/%s", folder, name);
    char *draft = iop_format("%s/.iopulse-%016" PRIx64, folder, iop_random_id());
    iop_buffer_printf(html, MARK, name);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int rc = fd < 0 ? -1 : iop_write_at(fd, html->data, html->size, 0);
    if (fd >= 0 && close(fd) != 0)
        rc = -1;
    if (rc != 0 || rename(draft, path) != 0)
        rc = iop_fail(err, "%s: %s", path, strerror(errno));
    if (rc != 0 && fd >= 0)
        unlink(draft);
    free(draft);
    free(path);
    return rc;
}

void iop_folder_sweep(const char *folder, const struct iop_map *names) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        char *path = iop_format("%s/%s", folder, name);
        bool is_chosen = iop_starts_with(name, "job-") || iop_starts_with(name, "incident-");
        if (is_chosen && !iop_map_get(names, name, strlen(name)) && is_page(path, name))
            unlink(path);
        free(path);
    }
    if (listing)
        closedir(listing);
}
