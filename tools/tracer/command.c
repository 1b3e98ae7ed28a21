/* `iopulse trace` runs a command with the libraries of posix/ and mpi/ preloaded, which record its
 * operations. The program needs neither to be changed nor linked again. */
#include "tools/cli/command.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"
#include "tools/tracer/environment.h"
#include "tools/tracer/planning.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* As a shell has them. */
enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

struct tracer_settings {
    const char *out, *job, *only, *exclude, *prefetch;
    uint64_t window;
    bool unmapped;
};

static const struct iop_option options[] = {
    { IOP_OPTION(tracer_settings, out, TEXT), .fallback = "iopulse-trace",
      .help = "The folder for the traces, one file for each process." },
    { IOP_OPTION(tracer_settings, job, TEXT),
      .help = "The job's id in the traces. By default the scheduler's, or else a new one." },
    { IOP_OPTION(tracer_settings, only, TEXT),
      .help = "Trace only this file, or those in this folder. May be given several times." },
    { IOP_OPTION(tracer_settings, exclude, TEXT),
      .help = "Leave out this file or folder, beside /proc, /sys and, unless --only names it, "
              "/dev/shm. May be given several times." },
    { IOP_OPTION(tracer_settings, prefetch, TEXT),
      .help = "Read ahead along what \"iopulse signature --format json\" printed to this file." },
    { IOP_OPTION(tracer_settings, window, SIZE), .fallback = "16MiB", .min = 4096, .max = 1 << 30,
      .help = "How far to read ahead along each signature." },
    { IOP_OPTION(tracer_settings, unmapped, FLAG),
      .help = "Write each record with a system call, even where the trace could be mapped." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "out", "trace", "out", "DIR" },
    { "job", "trace", "job", "ID" },
    { "only", "trace", "only", "PATH" },
    { "exclude", "trace", "exclude", "PATH" },
    { "prefetch", "trace", "prefetch", "SIGNATURES" },
    { "window", "trace", "window", NULL },
    { "unmapped", "trace", "unmapped", NULL },
    { 0 },
};

/* NULL or "" takes it away, as it may be left from a trace around this one. */
static void set_variable(const char *name, const char *value) {
    if (value && *value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

static void prepend_variable(const char *name, const char *value) {
    const char *old = getenv(name);
    char *both = iop_format("%s%s%s", value, old ? ":" : "", old ? old : "");
    set_variable(name, both);
    free(both);
}

static char *libraries(struct iop_error *err) {
    char *posix = iop_installed_library("libiopulse-posix.so"), *both = NULL;
    char *mpi = iop_installed_library("libiopulse-mpi.so");
    if (access(posix, R_OK) != 0 || access(mpi, R_OK) != 0)
        iop_error_set(err, "%s: %s", access(posix, R_OK) ? posix : mpi, strerror(errno));
    else if (strpbrk(posix, " :$"))
        iop_error_set(err, "%s: a path with a blank, a colon or a $ cannot be preloaded", posix);
    else
        both = iop_format("%s:%s", posix, mpi);
    free(posix);
    free(mpi);
    return both;
}

/* As the kernel will name it, even if its last parts are not there yet. */
static void add_real_path(struct iop_buffer *out, const char *path) {
    char *real = realpath(*path ? path : ".", NULL), *folder = iop_strdup(path);
    char *slash = strrchr(folder, '/');
    const char *name = slash ? path + (slash + 1 - folder) : path;
    if (real || !*path) {
        iop_buffer_puts(out, real ? real : "");
    } else {
        folder[slash ? IOP_MAX(slash - folder, *name != '\0') : 0] = '\0';
        add_real_path(out, folder);
        bool has_slash = !*name || (out->size > 0 && out->data[out->size - 1] == '/');
        iop_buffer_printf(out, "%s%s", has_slash ? "" : "/", name);
    }
    free(folder);
    free(real);
}

static int set_paths(const struct iop_config *config, const char *key, const char *variable,
                     const char *always, struct iop_error *err) {
    struct iop_buffer list = { 0 };
    const char *path = NULL;
    iop_buffer_puts(&list, always);
    for (size_t at = 0; (path = iop_config_each(config, "trace", key, &at));) {
        add_real_path(&list, path);
        iop_buffer_putc(&list, '\n');
    }
    set_variable(variable, iop_buffer_text(&list));
    bool fits = list.size < PATH_MAX;
    iop_buffer_free(&list);
    return fits ? 0 : iop_misuse(err, "--%s: the paths have more than %d bytes", key, PATH_MAX);
}

/* MPI passes its messages through files in /dev/shm, which would drown the program's own. */
static const char *always_excluded(void) {
    const char *only = getenv(IOP_TRACE_ONLY);
    for (; only && *only; only += strcspn(only, "\n") + 1)
        if (iop_starts_with(only, "/dev/shm/") || iop_starts_with(only, "/dev/shm\n"))
            return "/proc\n/sys\n";
    return "/proc\n/sys\n/dev/shm\n";
}

/* Ranks that each run this command cannot agree on a new id, so they have none. */
static void set_job(const char *job) {
    static const char *const names[] = { "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID",
                                         IOP_TRACE_JOB };
    char date[32], made[IOP_JOB_ID_LIMIT + 1];
    for (size_t i = 0; i < IOP_COUNT_OF(names) && !(job && *job); i++)
        job = getenv(names[i]);
    strftime(date, sizeof date, "%Y%m%dT%H%M%S",
             localtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    snprintf(made, sizeof made, "trace-%s-%d", date, getpid());
    set_variable(IOP_TRACE_JOB, job ? job : iop_rank_in_environment() ? NULL : made);
}

/* Under another name first, since many ranks may do this at once. A NULL name leaves nothing. */
static int put_file(const char *folder, const char *name, const void *bytes, size_t size,
                    struct iop_error *err) {
    char *passing = iop_format("%s/.new-XXXXXX", folder);
    int fd = mkstemp(passing);
    bool has_failed =
        fd < 0 || iop_write_at(fd, bytes, size, 0) != 0 || (name && rename(passing, name) != 0);
    int rc = has_failed ? iop_fail(err, "%s: %s", folder, strerror(errno)) : 0;
    if (fd >= 0) {
        close(fd);
        unlink(passing);
    }
    free(passing);
    return rc;
}

static int preload(const char *out, const struct iop_buffer *plan, struct iop_error *err) {
    char *paths = libraries(err), *plan_path = NULL;
    int rc = paths ? iop_make_folder(out, err) : -1;
    char *folder = realpath(out, NULL);
    if (rc == 0 && !folder)
        rc = iop_fail(err, "%s: %s", out, strerror(errno));
    if (rc == 0 && plan->size > 0)
        plan_path =
            iop_format("%s/.prefetch-%016" PRIx64, folder, iop_hash(plan->data, plan->size));
    /* Without a plan it shows that there is room, as the libraries have no way to say so. */
    if (rc == 0)
        rc = plan_path ? put_file(folder, plan_path, plan->data, plan->size, err)
                       : put_file(folder, NULL, "\n", 1, err);
    if (rc == 0) {
        set_variable(IOP_TRACE_OUT, folder);
        set_variable(IOP_TRACE_PLAN, plan_path);
        prepend_variable("LD_PRELOAD", paths);
        /* Or a program that was built with AddressSanitizer would refuse to start. */
        prepend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    }
    free(plan_path);
    free(folder);
    free(paths);
    return rc;
}

static int prepare(const struct iop_invocation *call, const struct tracer_settings *settings,
                   struct iop_error *err) {
    const char *rank = iop_rank_in_environment();
    const struct passwd *user = getpwuid(getuid());
    struct iop_buffer plan = { 0 };
    bool speaks = !rank || strcmp(rank, "0") == 0;
    if (settings->job && (!*settings->job || strlen(settings->job) > IOP_JOB_ID_LIMIT))
        return iop_misuse(err, "--job: expected an id of 1 to %d bytes", IOP_JOB_ID_LIMIT);
    if (set_paths(call->config, "only", IOP_TRACE_ONLY, "", err) != 0 ||
        set_paths(call->config, "exclude", IOP_TRACE_EXCLUDE, always_excluded(), err) != 0 ||
        (settings->prefetch &&
         iop_plan_prefetching(settings->prefetch, settings->window, &plan, err)))
        return IOP_EXIT_USAGE;
    if (settings->prefetch && plan.size == 0 && speaks)
        iop_log("%s has no regular reads of a file with a path, so nothing is read ahead",
                settings->prefetch);
    set_job(settings->job);
    set_variable(IOP_TRACE_USER, user ? user->pw_name : getenv("USER"));
    set_variable(IOP_TRACE_UNMAPPED, settings->unmapped ? "1" : NULL);
    int rc = preload(settings->out, &plan, err);
    iop_buffer_free(&plan);
    if (rc != 0 && !call->general.strict)
        iop_log("the command runs untraced: %s", err->text);
    else if (rc == 0 && speaks && !iop_config_get(call->config, "trace", "out"))
        iop_log("the traces go to %s; see them with \"iopulse signature %s\"", settings->out,
                settings->out);
    return call->general.strict ? rc : 0;
}

/* The command makes its files as it would untraced, so the traces' mode must be said apart. */
static void restore_umask(mode_t inherited) {
    char mode[8];
    snprintf(mode, sizeof mode, "%o", 0666 & ~umask(inherited));
    set_variable(IOP_TRACE_MODE, mode);
}

/* It becomes the command, which so has its process id, its signals and its exit status. */
static int run(const struct iop_invocation *call, struct iop_error *err) {
    struct tracer_settings settings = { 0 };
    iop_config_fill(call->config, "trace", &settings);
    int rc = prepare(call, &settings, err);
    if (rc != 0)
        return rc;
    char **command = iop_alloc((call->count + 1) * sizeof *command);
    memcpy(command, call->arguments, call->count * sizeof *command);
    restore_umask(call->inherited_umask);
    execvp(command[0], command);
    rc = errno == ENOENT ? NOT_FOUND : CANNOT_RUN;
    iop_error_set(err, "%s: %s", command[0], strerror(errno));
    free(command);
    return rc;
}

const struct iop_command iop_command_trace = {
    .name = "trace",
    .arguments = "-- COMMAND...",
    .summary = "Runs a command, and records its POSIX and MPI-IO operations.",
    .example = "iopulse trace --out traces -- mpirun -n 4 ./solver",
    .least = 1,
    .most = SIZE_MAX,
    .flags = flags,
    .options = options,
    .run = run,
};
