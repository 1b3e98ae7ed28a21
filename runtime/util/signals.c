#include "runtime/util/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/eventfd.h>

static atomic_bool stop, reload;
static int wakeup = -1;

static void note_signal(int number) {
    int cause = errno;
    atomic_store(number == SIGHUP ? &reload : &stop, true);
    eventfd_write(wakeup, 1);
    errno = cause;
}

void iop_signals_watch(bool reloads) {
    struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
    wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reloads)
        sigaction(SIGHUP, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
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
