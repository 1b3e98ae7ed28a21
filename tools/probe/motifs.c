#include "tools/probe/motifs.h"

#include "runtime/base/calendar.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"
#include "tools/probe/transfers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The hidden folder that holds one probe's files. */

#define PREFIX ".iopulse-probe-"
/* Longer than any probe may take. */
#define ABANDONED_AFTER (12 * IOP_HOUR)

/* The caller frees it. */
static char *probe_folder(const char *parent, int64_t id) {
    return iop_format("%s/" PREFIX "%016" PRIx64, parent, (uint64_t)id);
}

/* With the files of all workers. Returns 0 if it is gone, or else an errno. */
static int probe_folder_remove(const char *path) {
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
        if (is_abandoned(path) && probe_folder_remove(path) == 0)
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

/* Removes what killed probes have left, and makes the folder if `size` bytes can be spared. */
static int probe_folder_make(const char *parent, int64_t id, uint64_t size, struct iop_error *err) {
    remove_abandoned(parent);
    char *path = probe_folder(parent, id);
    int rc = check_room(parent, size, err);
    if (rc == 0 && mkdir(path, 0700) != 0)
        rc = iop_fail(err, "%s: cannot make a folder in it: %s", parent, strerror(errno));
    free(path);
    return rc;
}

enum { USUAL_SHARE = 1 << 30, CAUSES = 1 << 16 };

static const struct motif {
    const char *name;
    bool is_shared, is_large;
} motifs[IOP_MOTIFS] = {
    { "shared_small", true, false },
    { "fpp_small", false, false },
    { "shared_large", true, true },
    { "fpp_large", false, true },
};

struct motif_worker {
    const struct iop_team *team;
    struct iop_probing *probing;
    char *folder;
    int64_t id;
    uint64_t share; /* of the size */
    uint64_t *buffer;
    bool is_buffered;
};

int iop_motifs_named(const char *list, uint64_t *mask, struct iop_error *err) {
    *mask = 0;
    do {
        size_t length = strcspn(list, ", "), i = 0;
        while (i < IOP_MOTIFS &&
               (strncmp(list, motifs[i].name, length) != 0 || motifs[i].name[length]))
            i++;
        if (i == IOP_MOTIFS)
            return iop_fail(err,
                            "expected shared_small, fpp_small, shared_large or fpp_large, "
                            "got \"%.*s\"",
                            (int)length, list);
        *mask |= IOP_BIT(i);
        list += length + strspn(list + length, ", ");
    } while (*list);
    return 0;
}

static int64_t highest(const struct motif_worker *self, int64_t value) {
    return self->team->combine(self->team, IOP_TEAM_MAX, value);
}

static void describe_failure(const struct motif_worker *self, enum iop_failure failure, int cause) {
    static const char *const texts[] = {
        [IOP_FAILURE_OPEN] = "cannot open a file",
        [IOP_FAILURE_READ] = "cannot read",
        [IOP_FAILURE_WRONG_DATA] = "what was read is not what was written",
        [IOP_FAILURE_WRITE] = "cannot write",
        [IOP_FAILURE_MEMORY] = "no memory for the requests; give a smaller --large",
        [IOP_FAILURE_STOPPED] = "stopped by a signal",
    };
    bool may_be_local = cause == ENOENT && self->team->nodes > 1;
    iop_error_set(&self->probing->failure, "%s: %s%s%s%s", self->probing->folder, texts[failure],
                  cause ? ": " : "", cause ? strerror(cause) : "",
                  may_be_local ? "; do all nodes have this file system?" : "");
}

/* Waits for the others, and returns whether all went well for all. A launcher that has passed on a
 * signal may kill at any time, so then the files go before the waiting. */
static bool agree(const struct motif_worker *self, enum iop_failure failure, int cause) {
    int64_t own = (int64_t)failure * CAUSES + cause;
    if (iop_stop_requested()) {
        own = (int64_t)IOP_FAILURE_STOPPED * CAUSES;
        probe_folder_remove(self->folder);
    }
    int64_t worst = highest(self, own);
    if (worst > 0 && self->team->rank == 0)
        describe_failure(self, (enum iop_failure)(worst / CAUSES), (int)(worst % CAUSES));
    return worst == 0;
}

static uint64_t request_size(const struct motif_worker *self, const struct motif *motif) {
    uint64_t size =
        IOP_MIN(motif->is_large ? self->probing->large : self->probing->small, self->share);
    return size - size % IOP_PROBE_BLOCK;
}

/* `writer` is the rank whose data it is. In a shared file, the ranks' requests take turns. */
static struct iop_transfers plan_transfers(const struct motif_worker *self,
                                           const struct motif *motif, uint64_t writer) {
    uint64_t size = request_size(self, motif);
    return (struct iop_transfers){
        .path =
            iop_format("%s/%s.%" PRIu64, self->folder, motif->name, motif->is_shared ? 0 : writer),
        .buffer = self->buffer,
        .size = size,
        .offset = motif->is_shared ? writer * size : 0,
        .stride = motif->is_shared ? self->team->size * size : size,
        .mark = (uint64_t)self->id + (writer << 44) + ((uint64_t)(motif - motifs) << 42),
        .most = self->share / size,
    };
}

static void keep_result(const struct motif_worker *self, const struct motif *motif,
                        const struct iop_transfers *transfers, uint64_t requests, iop_time start,
                        iop_time duration) {
    struct iop_probe *probe = &self->probing->results[self->probing->count++];
    iop_probe_clear(probe);
    probe->motif = motif->name;
    probe->op = transfers->direction == IOP_WRITE ? "write" : "read";
    probe->start = start;
    probe->end = start + duration;
    probe->ops = requests;
    probe->transfer = transfers->size;
    probe->bytes = requests * transfers->size;
    probe->rate = (double)probe->bytes / iop_seconds(duration);
    probe->processes = probe->opens = self->team->size;
    probe->nodes = self->team->nodes;
}

/* Timed from before the first worker's open to after the last one's close. */
static bool run_phase(struct motif_worker *self, const struct motif *motif,
                      struct iop_transfers *transfers) {
    iop_time allowed = self->probing->time / 2 / __builtin_popcountll(self->probing->motifs);
    if (!agree(self, IOP_FAILURE_NONE, 0))
        return false;
    iop_time start = iop_wall_clock(), began = iop_steady_clock();
    highest(self, 0);
    transfers->deadline = began + allowed;
    iop_transfers_run(transfers);
    if (!agree(self, transfers->failure, transfers->cause))
        return false;
    iop_time duration = IOP_MAX(1, iop_steady_clock() - began);
    int64_t requests = self->team->combine(self->team, IOP_TEAM_SUM, (int64_t)transfers->done);
    self->is_buffered |= transfers->is_buffered;
    if (self->team->rank == 0)
        keep_result(self, motif, transfers, (uint64_t)requests, start, duration);
    return true;
}

/* Each reads what a worker on the next node wrote, as far as all have come. */
static bool run_motif(struct motif_worker *self, const struct motif *motif) {
    const struct iop_team *team = self->team;
    struct iop_transfers writing = plan_transfers(self, motif, team->rank);
    struct iop_transfers reading =
        plan_transfers(self, motif, (team->rank + team->size / team->nodes) % team->size);
    writing.direction = IOP_WRITE;
    reading.direction = IOP_READ;
    bool is_good = run_phase(self, motif, &writing);
    reading.most = (uint64_t)-highest(self, -(int64_t)writing.done);
    is_good = is_good && run_phase(self, motif, &reading);
    if (!motif->is_shared || team->rank == 0)
        unlink(writing.path);
    free((char *)writing.path);
    free((char *)reading.path);
    return is_good;
}

static int prepare(const struct motif_worker *self) {
    struct iop_probing *probing = self->probing;
    if (self->share < IOP_PROBE_BLOCK)
        return iop_fail(&probing->failure,
                        "--size leaves less than 4 KiB for each of %" PRIu64 " processes",
                        self->team->size);
    if (self->share < probing->large && probing->motifs >= IOP_BIT(IOP_MOTIFS / 2))
        iop_log("--size leaves each process %s, so no request is larger",
                iop_size_label((double)self->share).text);
    return probe_folder_make(probing->folder, self->id, self->share * self->team->size,
                             &probing->failure);
}

static void run_all(struct motif_worker *self) {
    uint64_t largest = 0;
    IOP_EACH_BIT (i, self->probing->motifs)
        largest = IOP_MAX(largest, request_size(self, &motifs[i]));
    self->buffer = iop_transfers_buffer(largest);
    bool is_good = agree(self, self->buffer ? IOP_FAILURE_NONE : IOP_FAILURE_MEMORY, 0);
    IOP_EACH_BIT (i, self->probing->motifs)
        is_good = is_good && run_motif(self, &motifs[i]);
    free(self->buffer);
}

static void tidy_up(const struct motif_worker *self) {
    bool is_buffered = highest(self, self->is_buffered);
    int cause = self->team->rank == 0 ? probe_folder_remove(self->folder) : 0;
    if (cause != 0)
        iop_log("cannot remove %s: %s", self->folder, strerror(cause));
    if (is_buffered && self->team->rank == 0)
        iop_log("%s has no O_DIRECT, so the cache was only asked to drop the data",
                self->probing->folder);
}

void iop_run_motifs(const struct iop_team *team, void *context) {
    struct iop_probing *probing = context;
    struct motif_worker self = { team, probing,
                                 .share =
                                     probing->size ? probing->size / team->size : USUAL_SHARE };
    self.id = highest(&self, team->rank == 0 ? (int64_t)(iop_random_id() >> 1) : 0);
    self.folder = probe_folder(probing->folder, self.id);
    if (!highest(&self, team->rank == 0 && prepare(&self) != 0)) {
        run_all(&self);
        tidy_up(&self);
    }
    free(self.folder);
}
