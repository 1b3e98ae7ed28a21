/* Wraps the calls of MPI-IO that transfer nothing, such as those that open a file or set its
 * view. */
#include "tools/tracer/mpi/files.h"
#include "tools/tracer/mpi/wrap.h"

enum { SHARED = 1 };

static struct iop_event event_of(const struct invocation *call, enum iop_access_op op,
                                 const struct file *file) {
    return (struct iop_event){ .op = op,
                               .slot = file->slot,
                               .routine = call->routine,
                               .start = call->start,
                               .end = call->end };
}

static void record(const struct invocation *call, enum iop_access_op op, const struct file *file) {
    struct iop_event event = event_of(call, op, file);
    if (file->is_traced)
        iop_tracer_record(&event, NULL, NULL);
}

/* A program that uses only sessions has no MPI_COMM_WORLD, and keeps its launcher's rank. */
static void tell_rank(void) {
    int has_world = 0, rank = 0;
    if (mpi.Initialized(&has_world) == 0 && has_world && mpi.Comm_rank(mpi.world, &rank) == 0)
        iop_tracer_set_rank((uint64_t)rank);
}

static int open_file(struct invocation *call) {
    const char *name = call->arguments[1].pointer;
    int mode = (int)call->arguments[2].value, place = 0;
    bool is_new = mode & MODE_CREATE && name && !file_exists(name);
    tell_rank();
    int rc = proceed(call);
    if (rc != 0)
        return rc;
    struct file *file = file_add(*(word *)call->arguments[4].pointer, name);
    if (!file) {
        iop_tracer_lose();
        return rc;
    }
    file->is_sequential = mode & MODE_SEQUENTIAL;
    /* All open it, and the first is said to have made it. */
    mpi.Comm_rank(call->arguments[0].value, &place);
    record(call, is_new && place == 0 ? IOP_ACCESS_CREATE : IOP_ACCESS_OPEN, file);
    return rc;
}

static int close_file(struct invocation *call) {
    const word *handle = call->arguments[0].pointer;
    struct file *file = handle ? file_of(*handle) : NULL;
    if (file && file->peers.wide)
        mpi.Comm_free(&file->peers);
    int rc = proceed(call);
    if (file && rc == 0) {
        record(call, IOP_ACCESS_CLOSE, file);
        file_remove(file);
    }
    return rc;
}

static int set_view(struct invocation *call) {
    const union argument *at = call->arguments;
    struct file *file = file_of(at[0].value);
    int rc = proceed(call);
    if (file && rc == 0)
        file_set_view(file, at[1].value, at[2].value, at[3].value);
    return rc;
}

static int seek_file(struct invocation *call) {
    struct file *file = file_of(call->arguments[0].value);
    int rc = proceed(call);
    if (!file || !file->is_traced || rc != 0)
        return rc;
    struct transfer seek = { event_of(call, IOP_ACCESS_SEEK, file), -1, 0 };
    (call->form == SHARED ? mpi.File_get_position_shared : mpi.File_get_position)(file->handle,
                                                                                  &seek.position);
    file_record(file, &seek);
    return rc;
}

static int sync_file(struct invocation *call) {
    struct file *file = file_of(call->arguments[0].value);
    int rc = proceed(call);
    if (file && rc == 0)
        record(call, IOP_ACCESS_SYNC, file);
    return rc;
}

WRAP(open, open_file, 0)
WRAP(close, close_file, 0)
WRAP(set_view, set_view, 0)
WRAP(seek, seek_file, 0)
WRAP(seek_shared, seek_file, SHARED)
WRAP(sync, sync_file, 0)
