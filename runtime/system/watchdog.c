#include "runtime/system/watchdog.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { FEEDINGS_PER_TIMEOUT = 4 };

static _Atomic iop_time period, last_fed, turn_began;

/* A name that begins with @ is abstract. */
static void notify(const char *state) {
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!name || (*name != '/' && *name != '@') || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (*name == '@')
        *address.sun_path = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name)));
    close(fd);
}

static long long number_in(const char *variable, long long otherwise) {
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

iop_time iop_watchdog_start(void) {
    long long timeout = number_in("WATCHDOG_USEC", 0);
    if (timeout > 0 && number_in("WATCHDOG_PID", getpid()) == getpid())
        period = timeout / FEEDINGS_PER_TIMEOUT;
    notify("READY=1");
    return period;
}

void iop_watchdog_feed(void) {
    if (!period)
        return;
    iop_time began = turn_began, now = iop_steady_clock();
    /* Half, so that a timer that is a little early does not skip a feeding. */
    if (now - last_fed < period / 2 || (began && now - began > period))
        return;
    last_fed = now;
    notify("WATCHDOG=1");
}

void iop_watchdog_begin_turn(void) {
    turn_began = iop_steady_clock();
}

void iop_watchdog_end_turn(void) {
    turn_began = 0;
}
