#include "tools/tracer/posix/process.h"

#include "tools/tracer/environment.h"

#include <pthread.h>
#include <sys/mman.h>

struct settings settings;
struct process *_Atomic the_process;

static void copy_text(char *to, size_t size, const char *text) {
    if (text)
        memcpy(to, text, strnlen(text, size - 1));
}

#define COPY_SETTING(member, text) copy_text(settings.member, sizeof settings.member, text)

static void read_settings(void) {
    const char *rank = iop_rank_in_environment(), *mode = getenv(IOP_TRACE_MODE);
    COPY_SETTING(out, secure_getenv(IOP_TRACE_OUT));
    COPY_SETTING(only, getenv(IOP_TRACE_ONLY));
    COPY_SETTING(exclude, getenv(IOP_TRACE_EXCLUDE));
    COPY_SETTING(job, getenv(IOP_TRACE_JOB));
    COPY_SETTING(user, getenv(IOP_TRACE_USER));
    COPY_SETTING(program, program_invocation_short_name);
    gethostname(settings.host, sizeof settings.host - 1);
    settings.rank = rank && *rank >= '0' && *rank <= '9' ? strtoul(rank, NULL, 10) : IOP_NO_COUNT;
    settings.rank = settings.rank > INT_MAX ? IOP_NO_COUNT : settings.rank;
    settings.mode = mode ? strtoul(mode, NULL, 8) & 0666 : 0600;
    settings.is_unmapped = getenv(IOP_TRACE_UNMAPPED);
}

static void adopt(struct process *process) {
    process->start = iop_tracer_now();
    process->id = getpid();
}

static void start(void) {
    read_settings();
    if (!*settings.out)
        return;
    struct process *process =
        mmap(NULL, sizeof *process, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (process == MAP_FAILED)
        return;
    /* For clone and _Fork, which call no handlers. */
    madvise(process, sizeof *process, MADV_WIPEONFORK);
    prefetch_load(getenv(IOP_TRACE_PLAN));
    adopt(process);
    the_process = process;
}

/* Other libraries' constructors may come before this one's. */
struct process *start_process(void) {
    static atomic_bool has_started;
    if (!the_process && !has_started && environ && !atomic_exchange(&has_started, true)) {
        int saved = errno;
        start();
        errno = saved;
    }
    return the_process;
}

bool is_borrower(struct process *process) {
    if (process->id == 0)
        adopt(process);
    return process->id != getpid();
}

/* Linux before 4.14 does not wipe. */
static void begin_child(void) {
    int saved = errno;
    if (the_process->id != 0 && madvise(the_process, sizeof *the_process, MADV_DONTNEED) != 0)
        memset(the_process, 0, sizeof *the_process);
    adopt(the_process);
    errno = saved;
}

__attribute__((constructor)) static void begin(void) {
    if (!this_process())
        return;
    pthread_atfork(NULL, NULL, begin_child);
    text_start();
}
