#include "tools/cli/progress_bar.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"

#include <stdio.h>
#include <unistd.h>

void iop_bar_show(void *context, const char *task, uint64_t done, uint64_t total) {
    static const char full[] = "##############################";
    const int width = (int)sizeof full - 1;
    struct iop_bar *bar = context;
    iop_time now = iop_steady_clock();
    if (now - bar->drawn < IOP_SECOND / 10 || !isatty(STDERR_FILENO))
        return;
    bar->drawn = now;
    if (total == 0) {
        fprintf(stderr, "\r%s: %s\x1b[K", task, iop_size_label((double)done).text);
        return;
    }
    double share = (double)IOP_MIN(done, total) / (double)total;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\x1b[K", task, width, (int)(share * width), full,
            share * 100);
}

void iop_bar_clear(struct iop_bar *bar) {
    if (bar->drawn)
        fputs("\r\x1b[K", stderr);
    bar->drawn = 0;
}
