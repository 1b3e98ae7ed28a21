/* Programs to be traced. The argument names one, which works in the present folder. */
#include <aio.h>
#include <assert.h>
#include <err.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

int io_submit(aio_context_t context, long count, struct iocb **blocks) __attribute__((weak));

static char bytes[4096];
static int common;
/* What the compiler cannot know makes it call the fortified forms. */
static volatile size_t ten = 10;
static volatile int for_reading = O_RDONLY;

static void forms(void) {
    struct iovec parts[] = { { bytes, 3 }, { bytes, 4 } };
    int fd = open("a", O_RDWR | O_CREAT, 0640);
    assert(write(fd, bytes, 100) == 100 && writev(fd, parts, 2) == 7);
    assert(pwrite(fd, bytes, 10, 5000000000) == 10 && pwritev(fd, parts, 2, 200) == 7);
    assert(pwritev2(fd, parts, 2, -1, 0) == 7 && pwritev2(fd, parts, 2, 0, RWF_APPEND) == 7);
    assert(fsync(fd) == 0 && ftruncate(fd, 300) == 0 && close(fd) == 0);

    fd = openat(AT_FDCWD, "a", for_reading);
    assert(read(fd, bytes, ten) == 10 && lseek(fd, 40, SEEK_CUR) == 50 && readv(fd, parts, 2) == 7);
    assert(pread(fd, bytes, ten, 295) == 5 && preadv(fd, parts, 2, 20) == 7);
    assert(preadv2(fd, parts, 2, 30, 0) == 7 && lseek(fd, 0, SEEK_CUR) == 57);
    assert(read(dup(fd), bytes, 1) == 1 && read(fcntl(fd, F_DUPFD, 50), bytes, 2) == 2);
    assert(write(fd, bytes, 1) < 0 && errno == EBADF);

    int copy = creat("b", 0600);
    assert(sendfile(copy, fd, &(off_t){ 100 }, 20) == 20);
    assert(copy_file_range(fd, NULL, copy, &(off_t){ 70 }, 30, 0) == 30);
    int log = open("b", O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert(write(log, bytes, 5) == 5 && pwrite(log, bytes, 6, 0) == 6);
    assert(dup2(copy, fd) == fd && write(fd, bytes, 1) == 1);
}

static void streams(void) {
    int ends[2];
    FILE *stream = fopen("a", "w");
    assert(fwrite(bytes, 8, 10, stream) == 10 && fputs("a text", stream) >= 0);
    assert(fwrite(bytes, 1, 14, stream) == 14 && fclose(stream) == 0);
    assert(pipe(ends) == 0 && write(ends[1], bytes, 1) == 1 && read(ends[0], bytes, 1) == 1);
    stream = fopen("a", "r");
    assert(fseek(stream, 60, SEEK_SET) == 0 && fread(bytes, 1, ten, stream) == 10);
    assert(fread(bytes, 8, 10, stream) == 3);
}

static void text(void) {
    fpos_t place;
    int number = 0;
    FILE *stream = fopen("a", "w+");
    for (int i = 0; i < 2000; i++)
        fprintf(stream, "%04d\n", i);
    errno = EDOM;
    rewind(stream);
    assert(fgets(bytes, 99, stream) && fgetpos(stream, &place) == 0 && errno == EDOM);
    assert(fseeko(stream, -10, SEEK_END) == 0 && fscanf(stream, "%d", &number) == 1);
    assert(number == 1998 && fseek(stream, -1, SEEK_SET) == -1 && errno == EINVAL);
    assert(fsetpos(stream, &place) == 0 && putc_unlocked('x', stream) == 'x');
    /* What does not go through the stream must not count twice. */
    assert(freopen("b", "w", stream) && fputs("ab", stream) >= 0 && fflush(stream) == 0);
    assert(write(fileno(stream), bytes, 7) == 7 && fclose(stream) == 0);
    stream = fopen("c", "w");
    assert(write(dup(fileno(stream)), bytes, 9) == 9 && fclose(stream) == 0);
    stream = fopen("d", "w");
    assert(fwrite(bytes, 1, 2, stream) == 2 && fflush(stream) == 0);
    if (fork() == 0)
        exit(fwrite(bytes, 1, 3, stream) != 3);
    assert(wait(NULL) > 0 && fclose(stream) == 0);
}

static void print_lines(FILE *stream) {
    for (int i = 0; i < 700; i++) {
        errno = EDOM;
        assert(fprintf(stream, "%d", i) > 0 && fputs(i % 2 ? " odd" : "", stream) >= 0);
        assert(putc(' ', stream) == ' ' && fwrite("1 2", 1, i % 699 ? 0 : 3, stream) <= 3);
        assert(putc_unlocked('\n', stream) == '\n' && errno == EDOM);
    }
}

static void *print_in_thread(void *stream) {
    for (int i = 0; i < 5000; i++)
        assert(fprintf(stream, "%d", i) > 0 && putc('\n', stream) == '\n');
    return NULL;
}

static void print_at_last(void) {
    puts("the end");
}

/* None of the streams is closed, and the child writes what waited in them once more. */
static void printing(void) {
    pthread_t other;
    FILE *all[] = { stdout, stderr, fopen("log", "a"), fdopen(creat("made", 0600), "w") };
    atexit(print_at_last);
    for (int i = 0; i < 4; i++)
        print_lines(all[i]);
    pid_t child = fork();
    for (int i = 0; i < 4; i++) {
        print_lines(all[i]);
        assert(fflush(i % 2 ? all[i] : NULL) == 0 && dprintf(fileno(all[i]), "%d\n", i) == 2);
    }
    pthread_create(&other, NULL, print_in_thread, stdout);
    print_in_thread(stdout);
    pthread_join(other, NULL);
    assert(child == 0 || wait(NULL) == child);
}

static void scanning(void) {
    char *line = NULL;
    size_t room = 0;
    for (int i = 0, number = 0; ungetc(getchar(), stdin) != EOF; i++) {
        if (i % 5 == 0)
            assert(scanf("%d ", &number) == 1 && number == i);
        else if (i % 5 == 1)
            assert(fgets(bytes, (int)ten, stdin));
        else if (i % 5 == 2)
            assert(getline(&line, &room, stdin) > 0);
        else if (i % 1000 == 3)
            assert(ungetc('x', stdin) && getc(stdin) == 'x' && fread(bytes, 1, 6, stdin) == 6);
        else
            while (getc_unlocked(stdin) != '\n')
                continue;
    }
}

static void long_words(void) {
    while (scanf("%*s") != EOF)
        continue;
}

/* What waits in the buffer never reaches the file. */
static void dropping(void) {
    printf("%s", "kept");
    error(0, 0, "this flushes");
    assert(getchar() == '0' && getchar() == '0' && printf("%d", 1) == 1);
    _exit(0);
}

static void wide(void) {
    wprintf(L"text");
}

static void warning(void) {
    warnx("text");
}

static void erring(void) {
    fputs("counted", stderr);
    error(0, 0, "text");
}

static void complaining(void) {
    perror("text");
}

static void *write_to_stream(void *stream) {
    for (int i = 0; i < 5000; i++)
        assert(fwrite(bytes, 4, 2, stream) == 2);
    return NULL;
}

static void *write_until_cancelled(void *stream) {
    pthread_cancel(pthread_self());
    for (;;)
        fwrite(bytes, 1, sizeof bytes, stream);
}

static void shared_stream(void) {
    pthread_t all[4];
    FILE *stream = fopen("a", "w"), *other = fopen("b", "w");
    for (int i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, i ? write_to_stream : write_until_cancelled,
                       i ? stream : other);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    assert(fclose(stream) == 0 && ftrylockfile(other) == 0);
}

static void requests(void) {
    int fd = open("a", O_RDWR | O_CREAT, 0600);
    struct aiocb block = { .aio_fildes = fd, .aio_buf = bytes, .aio_nbytes = 50, .aio_offset = 10 };
    assert(aio_write(&block) == 0 && aio_suspend((const struct aiocb *[]){ &block }, 1, NULL) == 0);
    block.aio_offset = 40;
    assert(aio_read(&block) == 0 && aio_suspend((const struct aiocb *[]){ &block }, 1, NULL) == 0);

    aio_context_t context = 0;
    struct iocb blocks[40], *list[40];
    for (int i = 0; i < 40; i++) {
        blocks[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_PWRITE,
                                   .aio_fildes = (unsigned)fd,
                                   .aio_buf = (size_t)bytes,
                                   .aio_nbytes = 4,
                                   .aio_offset = 8L * i };
        list[i] = &blocks[i];
    }
    assert(syscall(SYS_io_setup, 64, &context) == 0 && io_submit(context, 40, list) == 40);
    assert(io_submit(0, 1, list) == -EINVAL);
}

static void write_some(int count) {
    for (int i = 0; i < count; i++) {
        errno = EDOM;
        assert(write(common, bytes, 8) == 8 && errno == EDOM);
    }
}

static void open_common(void) {
    errno = EDOM;
    common = open("a", O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert(common == 3 && errno == EDOM);
}

static void *write_in_thread(void *unused) {
    write_some(5000);
    return unused;
}

/* The children are made while the threads are at work. */
static void threads(void) {
    pthread_t all[4];
    open_common();
    for (int i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, write_in_thread, NULL);
    for (int i = 0, status = 0; i < 10; i++) {
        if ((i % 2 ? fork() : _Fork()) == 0)
            _exit(pwrite(open("b", O_WRONLY | O_CREAT, 0600), bytes, 1, i) != 1);
        assert(wait(&status) > 0 && status == 0);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

static volatile sig_atomic_t alarms;

static void write_on_alarm(int number) {
    (void)number;
    alarms += pwrite(common, bytes, 1, alarms) == 1;
}

static void signals(void) {
    common = open("a", O_WRONLY | O_CREAT, 0600);
    int fd = open("b", O_WRONLY | O_CREAT, 0600);
    signal(SIGALRM, write_on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
    while (alarms < 200)
        assert(write(fd, bytes, 1) == 1);
    signal(SIGALRM, SIG_IGN);
}

static void killed(void) {
    open_common();
    write_some(3000);
    raise(SIGKILL);
}

static void quitting(void) {
    open_common();
    write_some(3000);
    _exit(0);
}

static void replaced(void) {
    open_common();
    write_some(1000);
    if (vfork() == 0) {
        close(common);
        _exit(0);
    }
    write_some(1000);
    execl("/proc/self/exe", "calls", "heir", NULL);
}

static void heir(void) {
    common = 3;
    write_some(1000);
}

/* As a daemon does, and then it takes every number for itself. */
static void closing(void) {
    open_common();
    write_some(1500);
    syscall(SYS_close_range, 4, ~0U, 0);
    for (int fd = 4; fd < 1010; fd++)
        syscall(SYS_dup3, common, fd, 0);
    write_some(1500);
}

/* Its own file stays small, and its trace does not. */
static void busy(void) {
    int fd = open("a", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 30000; i++) {
        errno = EDOM;
        assert(pwrite(fd, bytes, 1, i % 100) == 1 && errno == EDOM);
    }
}

static void limited(void) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 20000, 20000 });
    busy();
}

int main(int argc, char **argv) {
#define OFFER(name)                               \
    if (argc == 2 && strcmp(argv[1], #name) == 0) \
    return name(), 0
    OFFER(forms);
    OFFER(streams);
    OFFER(text);
    OFFER(printing);
    OFFER(scanning);
    OFFER(long_words);
    OFFER(dropping);
    OFFER(wide);
    OFFER(erring);
    OFFER(warning);
    OFFER(complaining);
    OFFER(shared_stream);
    OFFER(requests);
    OFFER(threads);
    OFFER(signals);
    OFFER(killed);
    OFFER(quitting);
    OFFER(replaced);
    OFFER(heir);
    OFFER(closing);
    OFFER(busy);
    OFFER(limited);
    return 2;
}
