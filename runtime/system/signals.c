#include "runtime/system/signals.h"

#include "runtime/base/calendar.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { STOP_WITHIN_SECONDS = 30 };

static atomic_bool stop, reload, can_reload;
static _Atomic iop_time first_asked;
static int wakeup = -1;

/* Whatever is unfinished is as safe as after a kill. */
static void give_up(int number) {
    static const char text[] =
        "iopulse: could not stop cleanly in time; a sink or a broker is stuck\n";
    (void)number;
    _exit(write(STDERR_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
}

static void note_signal(int number) {
    int cause = errno;
    bool reloading = number == SIGHUP && can_reload;
    if (!atomic_exchange(reloading ? &reload : &stop, true) && !reloading)
        alarm(STOP_WITHIN_SECONDS);
    eventfd_write(wakeup, 1);
    errno = cause;
}

/* timeout(1) signals a program and then its group, which is one request and not two. */
static void note_stop(int number) {
    iop_time now = iop_steady_clock(), first = 0;
    if (atomic_compare_exchange_strong(&first_asked, &first, now) || now - first < IOP_SECOND) {
        note_signal(number);
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

void iop_signals_watch(bool reloads) {
    struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
    wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    can_reload = reloads;
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN || reloads) /* nohup is obeyed */
        sigaction(SIGHUP, &action, NULL);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = give_up }, NULL);
    action.sa_handler = note_stop;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int iop_signals_fd(void) {
    return wakeup;
}

bool iop_stop_requested(void) {
    return atomic_load(&stop);
}

void iop_request_stop(void) {
    note_signal(SIGTERM);
}

bool iop_take_reload_request(void) {
    return atomic_exchange(&reload, false);
}
