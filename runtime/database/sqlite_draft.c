/* SQLite opens files only by name, so a draft has a VFS of its own. */
#include "runtime/database/sqlite_draft.h"

#include "runtime/base/memory.h"
#include "runtime/database/batch_queue.h"
#include "runtime/system/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TAIL_SIZE = 512 << 10 };

/* Pages come nearly in order, and one large write costs much less than many small ones. So the end
 * of the file is kept in memory. The writes are made by a thread of their own, if there is one. */
struct draft_file {
    sqlite3_file base;
    int fd;
    uint64_t written; /* where the tail begins */
    struct iop_buffer tail;
    struct iop_buffer page; /* one that lies before the tail */
    struct iop_batch_queue *queue;
    int cause; /* the errno of a write that has failed */
};

static struct draft_file *draft_of(sqlite3_file *file) {
    return (struct draft_file *)file;
}

/* A piece is its bytes and then their offset. The disk begins on what came before a long one, which
 * leaves the sync at the end little to wait for. */
static int write_piece(void *context, struct iop_buffer *piece, struct iop_error *err) {
    struct draft_file *draft = context;
    uint64_t offset = 0;
    size_t size = piece->size - sizeof offset;
    memcpy(&offset, piece->data + size, sizeof offset);
    piece->size = 0;
    if (iop_write_at(draft->fd, piece->data, size, offset) != 0) {
        draft->cause = errno;
        return iop_fail(err, "%s", strerror(errno));
    }
    if (size >= TAIL_SIZE && offset > 0)
        sync_file_range(draft->fd, 0, (off_t)offset, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int code_of(const struct draft_file *draft, int rc) {
    return rc == 0 ? SQLITE_OK : draft->cause == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

/* Leaves `bytes` empty. A failure may be that of an earlier write. */
static int write_at(struct draft_file *draft, struct iop_buffer *bytes, uint64_t offset) {
    struct iop_error err;
    iop_buffer_add(bytes, &offset, sizeof offset);
    return code_of(draft, draft->queue ? iop_batch_queue_add(draft->queue, bytes, &err)
                                       : write_piece(draft, bytes, &err));
}

static int write_tail(struct draft_file *draft) {
    uint64_t offset = draft->written;
    draft->written += draft->tail.size;
    return write_at(draft, &draft->tail, offset);
}

/* Afterwards the file has all that lies before `end`. */
static int catch_up(struct draft_file *draft, uint64_t end) {
    struct iop_error err;
    int code = end > draft->written ? write_tail(draft) : SQLITE_OK;
    if (code != SQLITE_OK || !draft->queue)
        return code;
    return code_of(draft, iop_batch_queue_wait(draft->queue, &err));
}

static int close_file(sqlite3_file *file) {
    struct draft_file *draft = draft_of(file);
    if (draft->queue)
        iop_batch_queue_finish(draft->queue, &(struct iop_error){ 0 });
    close(draft->fd);
    iop_buffer_free(&draft->tail);
    iop_buffer_free(&draft->page);
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset) {
    struct draft_file *draft = draft_of(file);
    int code = catch_up(draft, (uint64_t)offset + (size_t)size);
    if (code != SQLITE_OK)
        return code;
    ssize_t got = pread(draft->fd, bytes, (size_t)size, offset);
    if (got < 0)
        return SQLITE_IOERR_READ;
    memset((char *)bytes + got, 0, (size_t)(size - got));
    return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

/* All writes are of whole pages, so none lies partly in the tail. */
static int write_file(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    struct draft_file *draft = draft_of(file);
    struct iop_buffer *tail = &draft->tail;
    if ((uint64_t)offset < draft->written) {
        iop_buffer_add(&draft->page, bytes, (size_t)size);
        return write_at(draft, &draft->page, (uint64_t)offset);
    }
    size_t place = (uint64_t)offset - draft->written, end = place + (size_t)size;
    if (end > tail->size) {
        memset(iop_buffer_room(tail, end - tail->size), 0, place - IOP_MIN(place, tail->size));
        tail->size = end;
    }
    memcpy(tail->data + place, bytes, (size_t)size);
    return tail->size < TAIL_SIZE ? SQLITE_OK : write_tail(draft);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size) {
    struct draft_file *draft = draft_of(file);
    if (catch_up(draft, UINT64_MAX) != SQLITE_OK || ftruncate(draft->fd, size) != 0)
        return SQLITE_IOERR_TRUNCATE;
    draft->written = (uint64_t)size;
    return SQLITE_OK;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size) {
    *size = (sqlite3_int64)draft_of(file)->written + (sqlite3_int64)draft_of(file)->tail.size;
    return SQLITE_OK;
}

/* It ends each commit. One true sync is enough, before the draft gets its name. */
static int sync_file(sqlite3_file *file, int how) {
    (void)how;
    return catch_up(draft_of(file), UINT64_MAX);
}

/* For locks. */
static int do_nothing(sqlite3_file *file, int how) {
    (void)file, (void)how;
    return SQLITE_OK;
}

static int has_other_writer(sqlite3_file *file, int *has) {
    (void)file;
    *has = 0;
    return SQLITE_OK;
}

static int control_file(sqlite3_file *file, int operation, void *argument) {
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int unknown_trait(sqlite3_file *file) {
    (void)file;
    return 0;
}

static int open_nameless_beside(const char *path) {
    char *copy = iop_strdup(path);
    int fd =
        open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, 0644); /* the mode that SQLite gives */
    free(copy);
    return fd;
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *opened_as) {
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = close_file,
        .xRead = read_file,
        .xWrite = write_file,
        .xTruncate = truncate_file,
        .xSync = sync_file,
        .xFileSize = measure_file,
        .xLock = do_nothing,
        .xUnlock = do_nothing,
        .xCheckReservedLock = has_other_writer,
        .xFileControl = control_file,
        .xSectorSize = unknown_trait,
        .xDeviceCharacteristics = unknown_trait,
    };
    (void)vfs;
    int fd = flags & SQLITE_OPEN_MAIN_DB ? open_nameless_beside(path) : -1;
    *draft_of(file) = (struct draft_file){ { fd < 0 ? NULL : &methods }, .fd = fd };
    if (fd >= 0)
        draft_of(file)->queue = iop_batch_queue_start(write_piece, file);
    if (opened_as)
        *opened_as = flags;
    return fd < 0 ? SQLITE_CANTOPEN : SQLITE_OK;
}

/* A log that appears beside the name belongs to another writer's database. */
static int find_no_log(sqlite3_vfs *vfs, const char *path, int flags, int *found) {
    (void)vfs, (void)path, (void)flags;
    *found = 0;
    return SQLITE_OK;
}

static const char *draft_vfs(void) {
    static sqlite3_vfs vfs;
    if (!vfs.zName) {
        vfs = *sqlite3_vfs_find(NULL);
        vfs.zName = "iopulse-draft";
        vfs.szOsFile = sizeof(struct draft_file);
        vfs.xOpen = open_file;
        vfs.xAccess = find_no_log;
        sqlite3_vfs_register(&vfs, false);
    }
    return vfs.zName;
}

/* The log of a database that was deleted would be played into ours. */
static bool is_vacant(const char *path) {
    static const char *const endings[] = { "", "-wal", "-journal" };
    bool vacant = true;
    for (size_t i = 0; i < IOP_COUNT_OF(endings) && vacant; i++) {
        char *name = iop_format("%s%s", path, endings[i]);
        vacant = lstat(name, &(struct stat){ 0 }) != 0 && errno == ENOENT;
        free(name);
    }
    return vacant;
}

sqlite3 *iop_sqlite_draft_open(const char *path) {
    sqlite3 *draft = NULL;
    /* To SQLite, ":memory:" and "file:..." are no paths. */
    if (strchr(path, ':') || !is_vacant(path))
        return NULL;
    if (sqlite3_open_v2(path, &draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, draft_vfs()) ==
            SQLITE_OK &&
        sqlite3_exec(draft, "PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY", NULL, NULL,
                     NULL) == SQLITE_OK)
        return draft;
    sqlite3_close(draft);
    return NULL;
}

bool iop_sqlite_draft_link(sqlite3 *draft) {
    const char *path = sqlite3_db_filename(draft, "main");
    sqlite3_file *file = NULL;
    sqlite3_file_control(draft, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    char *unnamed = iop_format("/proc/self/fd/%d", draft_of(file)->fd);
    bool is_linked = catch_up(draft_of(file), UINT64_MAX) == SQLITE_OK &&
                     fsync(draft_of(file)->fd) == 0 && is_vacant(path) &&
                     linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    free(unnamed);
    char *copy = iop_strdup(path);
    if (is_linked)
        iop_sync_folder(dirname(copy));
    free(copy);
    return is_linked;
}
