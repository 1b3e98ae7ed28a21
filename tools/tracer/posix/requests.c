/* Wraps the asynchronous requests, which are recorded as they are handed in. */
#include "runtime/base/memory.h"
#include "tools/tracer/posix/calls.h"

#include <aio.h>
#include <errno.h>
#include <linux/aio_abi.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* All is noted before the call, after which another thread may have freed the request. */
struct request {
    struct call call;
    off_t size;
};

static struct request begin_request(const char *routine, enum iop_access_op op, int fd,
                                    off_t offset, size_t size) {
    struct request request = { call_begin(routine, op, fd, 0), (off_t)size };
    struct stat status;
    int saved = errno;
    bool appends = request.call.offset == AT_END;
    call_unlock(&request.call);
    if (request.call.descriptor && (op == IOP_ACCESS_READ || appends) && fstat(fd, &status) == 0 &&
        S_ISREG(status.st_mode)) {
        offset = appends ? status.st_size : offset;
        if (!appends && offset >= 0)
            request.size = IOP_MAX(IOP_MIN(request.size, status.st_size - offset), 0);
    }
    request.call.offset = offset;
    request.size = offset < 0 || request.size > INT64_MAX - offset ? -1 : request.size;
    errno = saved;
    return request;
}

/* Before that version they are in librt, which may be out of this library's sight. */
#if __GLIBC_PREREQ(2, 34)
#define TRACE_AIO(name, routine, op)                                                        \
    WRAP(int, name, (struct aiocb * block)) {                                               \
        struct request request = begin_request(routine, IOP_ACCESS_##op, block->aio_fildes, \
                                               block->aio_offset, block->aio_nbytes);       \
        int result = NEXT(name)(block);                                                     \
        call_end(&request.call, result == 0 ? request.size : -1);                           \
        return result;                                                                      \
    }

TRACE_AIO(aio_read, "aio_read", READ)
TRACE_AIO(aio_read64, "aio_read", READ)
TRACE_AIO(aio_write, "aio_write", WRITE)
TRACE_AIO(aio_write64, "aio_write", WRITE)
#endif

static struct request begin_block(const struct iocb *block) {
    unsigned code = block ? block->aio_lio_opcode : IOCB_CMD_NOOP;
    bool reads = code == IOCB_CMD_PREAD || code == IOCB_CMD_PREADV;
    if (!reads && code != IOCB_CMD_PWRITE && code != IOCB_CMD_PWRITEV)
        return (struct request){ 0 };
    size_t size = block->aio_nbytes;
    if (code == IOCB_CMD_PREADV || code == IOCB_CMD_PWRITEV) {
        const struct iovec *parts = NULL;
        memcpy((void *)&parts, &block->aio_buf, sizeof block->aio_buf);
        size = 0;
        for (size_t i = 0; i < block->aio_nbytes; i++)
            size += parts[i].iov_len;
    }
    return begin_request("io_submit", reads ? IOP_ACCESS_READ : IOP_ACCESS_WRITE,
                         (int)block->aio_fildes, block->aio_offset, size);
}

/* That of libaio, which is no more than the system call. */
IOP_EXPORT int io_submit(aio_context_t context, long count, struct iocb **blocks);

int io_submit(aio_context_t context, long count, struct iocb **blocks) {
    struct request requests[32] = { 0 };
    long done = 0, batch = 0, taken = 0;
    int saved = errno;
    do {
        batch = IOP_MIN(count - done, (long)IOP_COUNT_OF(requests));
        for (long i = 0; i < batch; i++)
            requests[i] = begin_block(blocks[done + i]);
        taken = syscall(SYS_io_submit, context, batch, blocks + done);
        for (long i = 0; i < IOP_MIN(taken, batch); i++)
            call_end(&requests[i].call, requests[i].size);
        done += IOP_MAX(taken, 0);
    } while (taken == batch && taken > 0 && done < count);
    int result = taken < 0 && done == 0 ? -errno : (int)done;
    errno = saved;
    return result;
}
