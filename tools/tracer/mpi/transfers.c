/* Wraps every form of MPI-IO's reads and writes. */
#include "tools/tracer/mpi/files.h"
#include "tools/tracer/mpi/wrap.h"

#include <stdlib.h>

enum form {
    WRITES = 1,
    AT = 2,      /* an offset comes before the buffer, the count and the type */
    SHARED = 4,  /* at the shared file pointer */
    ORDERED = 8, /* and in the order of the ranks */
    STARTS = 16, /* a request takes the place of the status */
    BEGINS = 32, /* there is neither, and a call for the end follows */
    LARGE = 64,  /* the count has 64 bits */
};

static bool find_peers(struct file *file) {
    union room group = { .wide = 0 };
    if (!file->peers.wide && mpi.File_get_group(file->handle, &group) == 0) {
        mpi.Comm_create_group(mpi.world, handle_at(&group, 0), 0, &file->peers);
        mpi.Group_free(&group);
    }
    return file->peers.wide;
}

/* Open MPI shows no rank where its part of an ordered call lies, so the ranks count back together
 * from where all have ended. */
static int64_t ordered_position(struct file *file, int64_t size) {
    int count = 0, place = 0;
    int64_t position = -1;
    if (file->is_sequential || !find_peers(file))
        return -1;
    word peers = handle_at(&file->peers, 0);
    mpi.Comm_size(peers, &count);
    mpi.Comm_rank(peers, &place);
    int64_t *sizes = calloc((size_t)count, sizeof *sizes);
    if (sizes &&
        mpi.Allgather(&size, sizeof size, mpi.byte, sizes, sizeof size, mpi.byte, peers) == 0 &&
        mpi.File_get_position_shared(file->handle, &position) == 0)
        for (int i = place; i < count; i++)
            position -= sizes[i] / file->unit;
    mpi.Barrier(peers);
    free(sizes);
    return position;
}

/* To ask for the shared pointer is a race with the other ranks, who may have moved it on. But
 * MPICH keeps it in a hidden file, and the value that it writes there in this very call is where
 * this call ends. With Open MPI, the first request to the file itself is where it begins. */
static int64_t shared_position(struct file *file, const struct iop_clues *clues, int64_t size) {
    int64_t end = 0, length = size / file->unit;
    if (!mpi.is_open_mpi && clues->word >= 0)
        return clues->word - length;
    if (file->is_sequential || mpi.File_get_position_shared(file->handle, &end) != 0)
        return -1;
    int64_t seen = mpi.is_open_mpi ? file_position_at(file, clues->offset, end - length) : -1;
    return seen >= 0 ? seen : end - length;
}

/* A read is short at the end of the file. */
static void take_status(struct transfer *transfer, word status) {
    int64_t size = 0;
    if (transfer->event.op == IOP_ACCESS_READ && mpi.Get_elements_x(status, mpi.byte, &size) == 0 &&
        size >= 0 && size < transfer->size)
        transfer->size = size;
}

static int transfer_data(struct invocation *call) {
    struct file *file = file_of(call->arguments[0].value);
    unsigned form = call->form;
    if (!file)
        return proceed(call);
    union argument *rest = &call->arguments[form & AT ? 3 : 2]; /* count, type, status */
    union room status = { .status = { 0 } };
    struct transfer transfer = { .position = form & AT ? call->arguments[1].value : -1 };
    struct iop_clues clues = { file->inode, -1, -1 };
    bool has_status = !(form & (STARTS | BEGINS));
    if (has_status && rest[2].value == mpi.ignored_status)
        rest[2].pointer = &status;
    if (!(form & (AT | SHARED | ORDERED)) && !file->is_sequential)
        mpi.File_get_position(file->handle, &transfer.position);

    iop_tracer_gather(form & (SHARED | ORDERED) ? &clues : NULL);
    int rc = proceed(call);
    iop_tracer_gather(NULL);

    if (rc == 0 && mpi.Type_size_x(rest[1].value, &transfer.size) == 0)
        transfer.size *= form & LARGE ? rest[0].value : (int)rest[0].value;
    transfer.event = (struct iop_event){ .op = form & WRITES ? IOP_ACCESS_WRITE : IOP_ACCESS_READ,
                                         .routine = rc == 0 ? call->routine : NULL,
                                         .start = call->start,
                                         .end = call->end };
    bool counts_back = form & ORDERED && mpi.is_open_mpi;
    if (counts_back && !(form & BEGINS))
        transfer.position = ordered_position(file, transfer.size);
    else if (rc == 0 && !counts_back && form & (SHARED | ORDERED))
        transfer.position = shared_position(file, &clues, transfer.size);
    if (form & BEGINS) {
        file->begun = transfer;
        file->begun_counts_back = counts_back;
    } else if (rc == 0) {
        if (has_status)
            take_status(&transfer, rest[2].value);
        file_record(file, &transfer);
    }
    return rc;
}

static int end_transfer(struct invocation *call) {
    struct file *file = file_of(call->arguments[0].value);
    union room status = { .status = { 0 } };
    if (!file)
        return proceed(call);
    if (call->arguments[2].value == mpi.ignored_status)
        call->arguments[2].pointer = &status;
    int rc = proceed(call);
    struct transfer *transfer = &file->begun;
    if (file->begun_counts_back)
        transfer->position = ordered_position(file, transfer->size);
    transfer->event.end = call->end;
    if (rc == 0 && transfer->event.routine) {
        take_status(transfer, call->arguments[2].value);
        file_record(file, transfer);
    }
    transfer->event.routine = NULL;
    file->begun_counts_back = false;
    return rc;
}

#define WRAP_COUNTS(name, form) \
    WRAP(name, transfer_data, form) WRAP(name##_c, transfer_data, (form) | LARGE)

#define WRAP_FORMS(verb, way)                                   \
    WRAP_COUNTS(verb, way)                                      \
    WRAP_COUNTS(verb##_all, way)                                \
    WRAP_COUNTS(verb##_at, (way) | AT)                          \
    WRAP_COUNTS(verb##_at_all, (way) | AT)                      \
    WRAP_COUNTS(verb##_shared, (way) | SHARED)                  \
    WRAP_COUNTS(verb##_ordered, (way) | ORDERED)                \
    WRAP_COUNTS(i##verb, (way) | STARTS)                        \
    WRAP_COUNTS(i##verb##_all, (way) | STARTS)                  \
    WRAP_COUNTS(i##verb##_at, (way) | AT | STARTS)              \
    WRAP_COUNTS(i##verb##_at_all, (way) | AT | STARTS)          \
    WRAP_COUNTS(i##verb##_shared, (way) | SHARED | STARTS)      \
    WRAP_COUNTS(verb##_all_begin, (way) | BEGINS)               \
    WRAP_COUNTS(verb##_at_all_begin, (way) | AT | BEGINS)       \
    WRAP_COUNTS(verb##_ordered_begin, (way) | ORDERED | BEGINS) \
    WRAP(verb##_all_end, end_transfer, 0)                       \
    WRAP(verb##_at_all_end, end_transfer, 0)                    \
    WRAP(verb##_ordered_end, end_transfer, 0)

WRAP_FORMS(read, 0)
WRAP_FORMS(write, WRITES)
