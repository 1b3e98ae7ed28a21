#include "runtime/system/thread.h"

#include "runtime/base/error.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_t iop_thread_start(void *(*work)(void *context), void *context) {
    pthread_t thread;
    int code = pthread_create(&thread, NULL, work, context);
    if (code == 0)
        return thread;
    iop_log("cannot start a thread: %s; check the limits on processes and memory", strerror(code));
    _exit(EXIT_FAILURE);
}
