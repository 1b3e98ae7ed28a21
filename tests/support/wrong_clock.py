"""Sets the time of day wrong for one program."""

import subprocess

# Only the main thread's clock moves: the others give times of day to the kernel to wait for.
CLOCK_SHIM = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int rc = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && gettid() == getpid()) {
        char text[32] = "";
        int fd = open(OFFSET_FILE, O_RDONLY);
        if (read(fd, text, sizeof text - 1) > 0)
            time->tv_sec += atol(text);
        close(fd);
    }
    return rc;
}
"""


def wrong_clock(folder):
    """A file with the seconds by which the clock is wrong, and the environment that obeys it."""
    offset, shim = folder / "offset", folder / "clock.so"
    offset.write_text("0")
    subprocess.run(["cc", "-shared", "-fPIC", f'-DOFFSET_FILE="{offset}"', "-o", shim, "-xc", "-"],
                   input=CLOCK_SHIM, text=True, check=True)
    return offset, {"LD_PRELOAD": shim}
