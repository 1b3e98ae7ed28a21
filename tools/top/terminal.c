#include "tools/top/terminal.h"

#include "runtime/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

enum { KEY_WAIT_MS = 100 };

/* The other screen, no cursor, and no wrapping, since a character may be wider than it seems. */
static const char enter_codes[] = "\x1b[?1049h\x1b[?25l\x1b[?7l";
static const char leave_codes[] = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";

static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGSEGV,
                               SIGBUS, SIGFPE,  SIGILL, SIGALRM, SIGUSR1, SIGUSR2 };

static struct sigaction earlier_action[NSIG];
static struct termios earlier_mode;
static atomic_bool is_taken, is_writing, has_resumed;
static int real_stderr = -1, held_messages = -1;

static void write_all(int fd, const char *bytes, size_t size) {
    for (ssize_t done = 0; size > 0; bytes += done, size -= (size_t)done) {
        done = write(fd, bytes, size);
        if (done < 0 && errno != EINTR)
            return;
        done = IOP_MAX(done, 0);
    }
}

static bool is_ours(void) {
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void enter(void) {
    struct termios mode = earlier_mode;
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    is_taken = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    write_all(STDOUT_FILENO, enter_codes, sizeof enter_codes - 1);
    if (held_messages >= 0)
        dup2(held_messages, STDERR_FILENO);
}

/* Safe in a signal handler. */
void iop_terminal_give_back(void) {
    char text[1024];
    if (!atomic_exchange(&is_taken, false))
        return;
    for (int waited = 0; is_writing && waited < KEY_WAIT_MS; waited++)
        poll(NULL, 0, 1);
    write_all(STDOUT_FILENO, leave_codes, sizeof leave_codes - 1);
    if (is_ours())
        tcsetattr(STDIN_FILENO, TCSANOW, &earlier_mode);
    if (held_messages < 0)
        return;
    dup2(real_stderr, STDERR_FILENO);
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(held_messages, text, sizeof text, at)) > 0; at += size)
        write_all(STDERR_FILENO, text, (size_t)size);
    if (ftruncate(held_messages, 0) == 0)
        lseek(held_messages, 0, SEEK_SET);
}

static void end(int number) {
    int cause = errno;
    iop_terminal_give_back();
    sigaction(number, &earlier_action[number], NULL);
    raise(number);
    errno = cause;
}

static void suspend(int number) {
    int cause = errno;
    struct sigaction own;
    iop_terminal_give_back();
    sigaction(number, &earlier_action[number], &own);
    raise(number);
    sigaction(number, &own, NULL);
    has_resumed = true;
    errno = cause;
}

static void resume(int number) {
    (void)number;
    has_resumed = true;
}

static void handle(int number, void (*handler)(int)) {
    sigaction(number, NULL, &earlier_action[number]);
    if (earlier_action[number].sa_handler != SIG_IGN)
        sigaction(number,
                  &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART | SA_NODEFER },
                  NULL);
}

bool iop_terminal_is_usable(void) {
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && is_ours() && kind && *kind && strcmp(kind, "dumb") != 0;
}

void iop_terminal_take(void) {
    tcgetattr(STDIN_FILENO, &earlier_mode);
    real_stderr = isatty(STDERR_FILENO) ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    held_messages = real_stderr >= 0 ? memfd_create("messages", MFD_CLOEXEC) : -1;
    for (size_t i = 0; i < IOP_COUNT_OF(endings); i++)
        handle(endings[i], end);
    handle(SIGTSTP, suspend);
    handle(SIGCONT, resume);
    atexit(iop_terminal_give_back);
    enter();
}

int iop_terminal_key(void) {
    unsigned char key = 0;
    if (is_ours() && atomic_exchange(&has_resumed, false)) {
        enter();
        return IOP_RESUMED;
    }
    if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, is_taken, KEY_WAIT_MS) <= 0 || !is_taken)
        return IOP_NO_KEY;
    return read(STDIN_FILENO, &key, 1) == 1 ? key : IOP_HUNG_UP;
}

void iop_terminal_size(size_t *width, size_t *height) {
    struct winsize size = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *width = size.ws_col ? size.ws_col : 80;
    *height = size.ws_row ? size.ws_row : 24;
}

/* A handler, which then runs in another thread, waits for it, so that none of it comes too late. */
void iop_terminal_write(const struct iop_buffer *text) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    is_writing = true;
    if (is_taken)
        write_all(STDOUT_FILENO, text->data, text->size);
    is_writing = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void iop_terminal_last_message(struct iop_error *message) {
    char tail[sizeof message->text] = "";
    off_t size = held_messages >= 0 ? lseek(held_messages, 0, SEEK_CUR) : 0;
    ssize_t got =
        pread(held_messages, tail, sizeof tail - 1, IOP_MAX(0, size - (off_t)sizeof tail + 1));
    tail[got > 0 ? got - 1 : 0] = '\0';
    const char *line = strrchr(tail, '\n');
    iop_error_set(message, "%s", line ? line + 1 : tail);
}
