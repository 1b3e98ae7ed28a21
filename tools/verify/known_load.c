#include "tools/verify/known_load.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/system/disk.h"
#include "runtime/system/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct load_run {
    struct iop_known_load *load;
    uint64_t requests; /* in each direction */
    uint64_t seed, *wanted, *buffer;
    iop_time began;
};

static char *path_of(const struct iop_known_load *load, unsigned run, uint64_t file) {
    return iop_format("%s/%u.%" PRIu64, load->folder, run, file);
}

static bool takes_direct_io(const struct iop_known_load *load) {
    char *path = path_of(load, 0, 0);
    int fd = open(path, O_WRONLY | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    unlink(path);
    free(path);
    return fd >= 0;
}

int iop_load_prepare(struct iop_known_load *load, const struct iop_verify_settings *settings,
                     const char *parent, struct iop_error *err) {
    *load = (struct iop_known_load){ settings,
                                     .folder = iop_format("%s/iopulse-verify-XXXXXX", parent) };
    if (!mkdtemp(load->folder))
        return iop_fail(err, "cannot make a folder in %s: %s", parent, strerror(errno));
    load->is_direct = !settings->buffered && takes_direct_io(load);
    if (!load->is_direct && !settings->buffered)
        iop_log("%s does not take direct I/O, so the load goes through the page cache", parent);
    /* What others have left in the cache would otherwise reach the disk during the job. */
    int fd = open(load->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        syncfs(fd);
        close(fd);
    }
    return 0;
}

void iop_load_remove(struct iop_known_load *load) {
    for (unsigned run = 1; run <= load->runs; run++) {
        for (uint64_t file = 0; file < load->settings->files; file++) {
            char *path = path_of(load, run, file);
            unlink(path);
            free(path);
        }
    }
    if (load->folder && rmdir(load->folder) != 0 && load->runs > 0)
        iop_log("%s is left behind: %s", load->folder, strerror(errno));
    free(load->folder);
}

/* No two requests hold the same, and nothing can be compressed. This is SplitMix64. */
static void fill(const struct load_run *run, uint64_t request) {
    size_t count = run->load->settings->request / sizeof *run->wanted;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = run->seed + (request * count + i) * UINT64_C(0x9e3779b97f4a7c15);
        word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
        word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
        run->wanted[i] = word ^ word >> 31;
    }
}

static void keep_pace(const struct load_run *run) {
    const struct iop_counters *done = &run->load->done;
    double part = (double)(done->value[IOP_WRITE_OPS] + done->value[IOP_READ_OPS]) /
                  (double)(2 * run->requests);
    iop_time due = run->began + (iop_time)(part * (double)run->load->settings->duration), left = 0;
    while ((left = due - iop_steady_clock()) > 0 && !iop_stop_requested())
        iop_sleep(IOP_MIN(left, IOP_SECOND / 10));
}

static int transfer(const struct load_run *run, int fd, uint64_t request, uint64_t offset,
                    bool writing, struct iop_error *err) {
    size_t size = run->load->settings->request;
    if (iop_stop_requested())
        return iop_fail(err, "interrupted");
    fill(run, request);
    if (writing ? iop_write_at(fd, run->wanted, size, offset)
                : iop_read_at(fd, run->buffer, size, offset))
        return iop_fail(err, "%s", strerror(errno));
    if (!writing && memcmp(run->buffer, run->wanted, size) != 0)
        return iop_fail(err, "what was read at offset %" PRIu64 " is not what was written", offset);
    iop_counters_raise(&run->load->done, writing ? IOP_WRITE_BYTES : IOP_READ_BYTES, size);
    iop_counters_raise(&run->load->done, writing ? IOP_WRITE_OPS : IOP_READ_OPS, 1);
    keep_pace(run);
    return 0;
}

/* So that the writes take place within the job, and the reads reach the storage. */
static int leave_cache(int fd, struct iop_error *err) {
    int cause = fdatasync(fd) != 0 ? errno : posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return cause ? iop_fail(err, "%s", strerror(cause)) : 0;
}

static int pass_over_file(const struct load_run *run, uint64_t file, bool writing,
                          struct iop_error *err) {
    struct iop_known_load *load = run->load;
    uint64_t first = run->requests * file / load->settings->files,
             end = run->requests * (file + 1) / load->settings->files;
    char *path = path_of(load, load->runs, file);
    int flags =
        (writing ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY) | (load->is_direct ? O_DIRECT : 0);
    int fd = open(path, flags | O_CLOEXEC, 0600),
        rc = fd < 0 ? iop_fail(err, "%s", strerror(errno)) : 0;
    for (uint64_t i = first; i < end && rc == 0; i++)
        rc = transfer(run, fd, i, (i - first) * load->settings->request, writing, err);
    if (rc == 0 && writing && !load->is_direct)
        rc = leave_cache(fd, err);
    if (fd >= 0 && close(fd) != 0 && rc == 0)
        rc = iop_fail(err, "%s", strerror(errno));
    iop_counters_raise(&load->done, IOP_OPENS, 1);
    iop_counters_raise(&load->done, IOP_CLOSES, 1);
    if (rc != 0)
        iop_error_prefix(err, "%s", path);
    free(path);
    return rc;
}

void *iop_load_run(void *context) {
    struct iop_known_load *load = context;
    const struct iop_verify_settings *settings = load->settings;
    struct load_run run = { load,
                            settings->size / settings->request,
                            iop_random_id(),
                            aligned_alloc(IOP_LOAD_BLOCK, settings->request),
                            aligned_alloc(IOP_LOAD_BLOCK, settings->request),
                            iop_steady_clock() };
    if (!run.wanted || !run.buffer)
        iop_out_of_memory();
    load->runs++;
    load->done = (struct iop_counters){ .present = IOP_VERIFIED_COUNTERS };
    int rc = 0;
    for (uint64_t pass = 0; pass < 2 * settings->files && rc == 0; pass++)
        rc = pass_over_file(&run, pass % settings->files, pass < settings->files, &load->failure);
    free(run.wanted);
    free(run.buffer);
    return NULL;
}
