/* Makes a known number of calls of one kind, as a user in a cgroup, and prints the nanoseconds that
 * they took. It is linked statically, so that it does no other I/O.
 *
 *   io_calls CGROUP UID KIND[+direct] FILE SIZE COUNT [TARGET]
 *
 * Call number n is at offset n * SIZE, which starts again at 0 after 16 MiB. */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { SPAN = 16 << 20, PAGE = 4096 };

static _Alignas(PAGE) char buffer[1 << 20];
static const char *kind, *path;
static int file, target;
static size_t size;

static long checked(long result) {
    if (result < 0)
        err(1, "%s of %s", kind, path);
    return result;
}

static bool is(const char *name) {
    return strcmp(kind, name) == 0;
}

static long by_aio(__u16 operation, off_t at) {
    static aio_context_t context;
    if (!context)
        checked(syscall(SYS_io_setup, 1, &context));
    struct iocb request = { .aio_lio_opcode = operation,
                            .aio_fildes = (__u32)file,
                            .aio_buf = (__u64)buffer,
                            .aio_nbytes = size,
                            .aio_offset = at };
    struct io_event done;
    checked(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }));
    checked(syscall(SYS_io_getevents, context, 1, 1, &done, NULL));
    return done.res;
}

static long by_ring(int operation, const void *address, size_t length, off_t at) {
    static struct io_uring ring;
    if (!ring.ring_fd) {
        checked(io_uring_queue_init(1, &ring, 0));
        checked(io_uring_register_buffers(&ring, &(struct iovec){ buffer, size }, 1));
    }
    struct io_uring_cqe *done = NULL;
    io_uring_prep_rw(operation, io_uring_get_sqe(&ring), file, address, (unsigned)length,
                     (__u64)at);
    checked(io_uring_submit(&ring));
    checked(io_uring_wait_cqe(&ring, &done));
    long result = done->res;
    io_uring_cqe_seen(&ring, done);
    return result;
}

static long by_pipe(off_t at) {
    static int ends[2];
    if (!ends[0])
        checked(pipe(ends));
    checked(splice(file, &at, ends[1], NULL, size, 0));
    return splice(ends[0], NULL, target, NULL, size, 0);
}

static long by_mapping(int protection, off_t at) {
    volatile char *pages = mmap(NULL, size, protection, MAP_SHARED, file, at);
    checked(pages == MAP_FAILED ? -1 : 0);
    for (size_t i = 0; i < size; i += PAGE)
        if (protection & PROT_WRITE)
            pages[i] = 1;
        else
            *buffer = pages[i];
    return munmap((void *)pages, size) == 0 ? (long)size : -1;
}

/* Seven operations, and the lookup of a file that is not there. */
static long change_names(void) {
    checked(mkdirat(file, "folder", 0700));
    checked(close((int)checked(openat(file, "folder/a", O_CREAT | O_WRONLY, 0600))));
    checked(renameat(file, "folder/a", file, "folder/b"));
    checked(openat(file, "folder/a", O_RDONLY) < 0 ? 0 : -1);
    checked(unlinkat(file, "folder/b", 0));
    return unlinkat(file, "folder", AT_REMOVEDIR);
}

/* Returns the bytes that it moved. */
static long call(off_t at) {
    struct iovec halves[] = { { buffer, size / 2 }, { buffer + size / 2, size - size / 2 } };
    struct stat status;
    /* clang-format off */
    return is("read")            ? pread(file, buffer, size, at)
         : is("write")           ? pwrite(file, buffer, size, at)
         : is("stat")            ? stat(path, &status)
         : is("fstat")           ? fstat(file, &status)
         : is("fsync")           ? fsync(file)
         : is("names")           ? change_names()
         : is("readv")           ? preadv(file, halves, 2, at)
         : is("writev")          ? pwritev(file, halves, 2, at)
         : is("sendfile")        ? sendfile(target, file, &at, size)
         : is("splice")          ? by_pipe(at)
         : is("copy_file_range") ? copy_file_range(file, &at, target, NULL, size, 0)
         : is("aio_read")        ? by_aio(IOCB_CMD_PREAD, at)
         : is("aio_write")       ? by_aio(IOCB_CMD_PWRITE, at)
         : is("ring_read")       ? by_ring(IORING_OP_READ, buffer, size, at)
         : is("ring_write")      ? by_ring(IORING_OP_WRITE, buffer, size, at)
         : is("ring_readv")      ? by_ring(IORING_OP_READV, halves, 2, at)
         : is("ring_writev")     ? by_ring(IORING_OP_WRITEV, halves, 2, at)
         : is("fixed_read")      ? by_ring(IORING_OP_READ_FIXED, buffer, size, at)
         : is("fixed_write")     ? by_ring(IORING_OP_WRITE_FIXED, buffer, size, at)
         : is("mapped_read")     ? by_mapping(PROT_READ, at)
         : is("mapped_write")    ? by_mapping(PROT_READ | PROT_WRITE, at)
                                 : -1;
    /* clang-format on */
}

static void become(const char *cgroup, const char *uid) {
    int folder = (int)checked(open(cgroup, O_PATH));
    checked(write(openat(folder, "cgroup.procs", O_WRONLY), "0", 1));
    checked(setuid((uid_t)strtoul(uid, NULL, 10)));
}

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int count, char **words) {
    if (count < 7)
        errx(2, "usage: io_calls CGROUP UID KIND[+direct] FILE SIZE COUNT [TARGET]");
    kind = strsep(&words[3], "+");
    path = words[4];
    size = strtoul(words[5], NULL, 10);
    memset(buffer, 1, size); /* or NFS would send each page by itself, all being the zero page */
    become(words[1], words[2]);
    int direct = words[3] ? O_DIRECT : 0;
    if (!is("stat"))
        file = (int)checked(
            open(path, strstr(kind, "write") ? O_RDWR | O_CREAT | direct : direct, 0666));
    if (count > 7)
        target = (int)checked(open(words[7], O_WRONLY | O_CREAT, 0666));
    long began = nanoseconds();
    for (size_t i = 0, calls = strtoul(words[6], NULL, 10); i < calls; i++)
        if (checked(call((off_t)(i * size % SPAN))) != (long)size)
            errx(1, "%s of %s was cut short", kind, path);
    printf("%ld\n", nanoseconds() - began);
    return 0;
}
