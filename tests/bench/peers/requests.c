/* A program to be traced, which times itself.
 *
 * requests FILE read|pread|pwrite|random SIZE COUNT
 *     Takes turns between the C library, which is traced, and bare system calls, which are not.
 *     Prints the seconds of a bare call, and those that tracing adds, as medians of the turns.
 * requests FILE whole SIZE COUNT
 *     Only reads through the C library.
 * requests FILE nested COUNT PAUSE
 *     Reads the nested stride of Yin et al. from a cold cache, and computes for PAUSE microseconds
 *     after each request. Prints the seconds in all, and the requests that found their page. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, TURN = 1 << 20, MOST_TURNS = 1 << 17 };

static char bytes[1 << 20];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void require(bool holds) {
    if (!holds) {
        perror("requests");
        exit(1);
    }
}

static long transfer(int fd, const char *kind, bool is_bare, size_t size, off_t at) {
    if (strcmp(kind, "pwrite") == 0)
        return is_bare ? syscall(SYS_pwrite64, fd, bytes, size, at) : pwrite(fd, bytes, size, at);
    if (strcmp(kind, "read") != 0)
        return is_bare ? syscall(SYS_pread64, fd, bytes, size, at) : pread(fd, bytes, size, at);
    if (at == 0)
        syscall(SYS_lseek, fd, 0, SEEK_SET);
    return is_bare ? syscall(SYS_read, fd, bytes, size) : read(fd, bytes, size);
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

/* Turns are short, so that both kinds meet the same machine. Those of small calls are still long
 * enough to have the trace file's own page faults in them. */
static void take_turns(int fd, const char *kind, long size, long count) {
    static double bare[MOST_TURNS], added[MOST_TURNS];
    double seconds[2];
    long blocks = lseek(fd, 0, SEEK_END) / size, each = size < TURN ? 1000 : 1, next = 0;
    size_t turns = (size_t)(count / each);
    require(turns > 0 && turns <= MOST_TURNS);
    bool is_random = strcmp(kind, "random") == 0;
    for (size_t turn = 0; turn < turns; turn++) {
        for (size_t half = 0; half < 2; half++) {
            bool is_bare = (turn + half) % 2;
            double began = now();
            for (long i = 0; i < each; i++) {
                off_t at = (is_random ? random() : next++) % blocks * size;
                require(transfer(fd, kind, is_bare, (size_t)size, at) == size);
            }
            seconds[is_bare] = (now() - began) / (double)each;
        }
        bare[turn] = seconds[true];
        added[turn] = seconds[false] - seconds[true];
    }
    printf("%g %g\n", median(bare, turns), median(added, turns));
}

static void read_whole(int fd, long size, long count) {
    long blocks = lseek(fd, 0, SEEK_END) / size;
    for (long i = 0; i < count; i++)
        require(pread(fd, bytes, (size_t)size, i % blocks * size) == size);
}

static void read_nested(int fd, long count, long pause) {
    char *map = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_SHARED, fd, 0);
    long hits = 0;
    require(map != MAP_FAILED && fsync(fd) == 0 && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    double began = now();
    for (long i = 0; i < count; i++) {
        off_t at = i / 2 * 32768 + i % 2 * 8192;
        unsigned char is_there = 0;
        require(mincore(map + at, PAGE, &is_there) == 0 && pread(fd, bytes, PAGE, at) == PAGE);
        hits += is_there & 1;
        for (double until = now() + (double)pause / 1e6; now() < until;)
            ;
    }
    printf("%g %ld\n", now() - began, hits);
}

int main(int argc, char **argv) {
    require(argc == 5);
    int fd = open(argv[1], O_RDWR);
    long first = strtol(argv[3], NULL, 10), second = strtol(argv[4], NULL, 10);
    require(fd >= 0);
    if (strcmp(argv[2], "nested") == 0)
        read_nested(fd, first, second);
    else if (strcmp(argv[2], "whole") == 0)
        read_whole(fd, first, second);
    else
        take_turns(fd, argv[2], first, second);
    return 0;
}
