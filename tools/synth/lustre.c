#include "tools/synth/lustre.h"

#include "runtime/system/disk.h"

#include <errno.h>
#include <inttypes.h>

static const char *const names[IOP_COUNTER_COUNT] = {
    [IOP_READ_BYTES] = "read", [IOP_WRITE_BYTES] = "write", [IOP_OPENS] = "open",
    [IOP_CLOSES] = "close",    [IOP_STAT] = "getattr",      [IOP_SETATTR] = "setattr",
    [IOP_CREATE] = "mknod",    [IOP_UNLINK] = "unlink",     [IOP_GETXATTR] = "getxattr",
};

struct iop_synth_name iop_target_name(size_t target) {
    struct iop_synth_name name;
    bool is_ost = target <= IOP_SITE_OSTS;
    snprintf(name.text, sizeof name.text, IOP_SYNTH_FS "-%s%04zx", is_ost ? "OST" : "MDT",
             target - 1 - (is_ost ? 0 : IOP_SITE_OSTS));
    return name;
}

struct iop_synth_name iop_actor_id(const struct iop_synth_actor *actor) {
    struct iop_synth_name name;
    if (actor->command)
        snprintf(name.text, sizeof name.text, "%s.%" PRId64, actor->command, actor->job.user);
    else
        snprintf(name.text, sizeof name.text, "%" PRIu64, actor->job.id);
    return name;
}

size_t iop_time_counter(size_t operation) {
    return iop_is_data(operation) ? IOP_READ_TIME + operation : IOP_TIME_OF(operation);
}

size_t iop_count_counter(size_t operation) {
    return iop_is_data(operation) ? IOP_READ_OPS + operation : operation;
}

/* What the entries of Lustre 2.15 list, whether the job did it or not. */
static const char *const ost_operations[] = { "read",     "write",    "getattr",  "setattr",
                                              "punch",    "sync",     "destroy",  "create",
                                              "statfs",   "get_info", "set_info", "quotactl",
                                              "prealloc", NULL };
static const char *const mdt_operations[] = { "open",
                                              "close",
                                              "mknod",
                                              "link",
                                              "unlink",
                                              "mkdir",
                                              "rmdir",
                                              "rename",
                                              "getattr",
                                              "setattr",
                                              "getxattr",
                                              "setxattr",
                                              "statfs",
                                              "sync",
                                              "samedir_rename",
                                              "parallel_rename_file",
                                              "parallel_rename_dir",
                                              "crossdir_rename",
                                              "read",
                                              "write",
                                              "punch",
                                              "migrate",
                                              "fallocate",
                                              NULL };

static void print_line(FILE *log, bool is_entry, const char *name, const char *suffix,
                       uint64_t samples, uint64_t sum) {
    const char *unit = *suffix ? "bytes" : "usecs";
    uint64_t mean = samples ? sum / samples : 0;
    int padding = IOP_MAX(0, 15 - (int)(strlen(name) + strlen(suffix)));
    if (is_entry)
        fprintf(log,
                "  %s%s:%*s { samples: %11" PRIu64 ", unit: %s, min: %8" PRIu64 ", max: %8" PRIu64
                ", sum: %16" PRIu64 ", sumsq: %18" PRIu64 " }\n",
                name, suffix, padding, "", samples, unit, mean / 2, 2 * mean, sum, mean * sum);
    else
        fprintf(log, "%s%s %" PRIu64 " samples [%s] %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", name,
                suffix, samples, unit, mean / 2, 2 * mean, sum);
}

/* IOP_COUNTER_COUNT for one that no made-up job does. */
static size_t operation_named(const char *name) {
    size_t operation = 0;
    while (operation < IOP_COUNTER_COUNT && iop_compare_text(names[operation], name) != 0)
        operation++;
    return operation;
}

static void print_operation(FILE *log, bool is_entry, size_t operation,
                            const struct iop_counters *counters) {
    uint64_t samples = iop_counters_get(counters, iop_count_counter(operation), 0);
    if (iop_is_data(operation))
        print_line(log, is_entry, names[operation], "_bytes", samples,
                   iop_counters_get(counters, operation, 0));
    print_line(log, is_entry, names[operation], "", samples,
               iop_counters_get(counters, iop_time_counter(operation), 0));
}

/* Unlike an entry, these leave out the operations that never took place. */
static void print_stats(FILE *log, iop_time time, const struct iop_counters *counters) {
    fprintf(log, "snapshot_time %" PRId64 ".000000000 secs.nsecs\n", time / IOP_SECOND);
    for (size_t i = 0; i < IOP_COUNTER_COUNT; i++)
        if (names[i] && iop_counters_get(counters, iop_count_counter(i), 0))
            print_operation(log, false, i, counters);
}

/* An agent may read at any moment, so a file gets its name only when it is whole. */
static void end_file(struct iop_lustre_printer *printer) {
    if (printer->log || !printer->file)
        return;
    bool failed = ferror(printer->file);
    if (fclose(printer->file) != 0 || failed || rename(printer->draft, printer->path) != 0)
        iop_error_set(&printer->failure, "%s: %s", printer->path, strerror(errno));
    printer->file = NULL;
}

static void begin_host(struct iop_lustre_printer *printer, iop_time time) {
    if (printer->log)
        fprintf(printer->log, "# iopulse %" PRId64 " %s\n", time / IOP_SECOND, printer->host.text);
}

/* Returns whether there is a file to print its value to. A log has a long value on further lines.
 */
static bool begin_parameter(struct iop_lustre_printer *printer, const char *type,
                            const char *device, const char *name, bool is_long) {
    if (printer->log) {
        printer->file = printer->log;
        fprintf(printer->log, "%s.%s.%s=%s", type, device, name, is_long ? "\n" : "");
        return true;
    }
    end_file(printer);
    char *folder =
        iop_format("%s/%s/proc/fs/lustre/%s/%s", printer->folder, printer->host.text, type, device);
    free(printer->path);
    free(printer->draft);
    printer->path = iop_format("%s/%s", folder, name);
    printer->draft = iop_format("%s/.draft", folder);
    if (!*printer->failure.text && iop_make_folder(folder, &printer->failure) == 0) {
        printer->file = fopen(printer->draft, "we");
        if (!printer->file)
            iop_error_set(&printer->failure, "%s: %s", printer->draft, strerror(errno));
    }
    free(folder);
    return printer->file;
}

int iop_print_finish(struct iop_lustre_printer *printer, struct iop_error *err) {
    end_file(printer);
    free(printer->path);
    free(printer->draft);
    printer->path = printer->draft = NULL;
    return *printer->failure.text ? iop_fail(err, "%s", printer->failure.text) : 0;
}

void iop_print_client(struct iop_lustre_printer *printer, iop_time time, size_t node,
                      const struct iop_counters *counters) {
    struct iop_synth_name mount;
    snprintf(mount.text, sizeof mount.text, IOP_SYNTH_FS "-ffff8800%08" PRIx32,
             (uint32_t)(node + 1) << 12);
    snprintf(printer->host.text, sizeof printer->host.text, IOP_SYNTH_NODE, node + 1);
    begin_host(printer, time);
    if (begin_parameter(printer, "llite", mount.text, "stats", true))
        print_stats(printer->file, time, counters);
}

static void print_levels(struct iop_lustre_printer *printer, const char *target,
                         int64_t thousandths_full) {
    const int64_t kbytes = INT64_C(1) << 37, files = INT64_C(1) << 28;
    int64_t left = kbytes / 1000 * (1000 - thousandths_full);
    const struct {
        const char *name;
        int64_t value;
    } levels[] = {
        { "kbytestotal", kbytes }, { "kbytesfree", left },         { "kbytesavail", left },
        { "filestotal", files },   { "filesfree", files / 4 * 3 },
    };
    for (size_t i = 0; i < IOP_COUNT_OF(levels); i++)
        if (begin_parameter(printer, "osd-ldiskfs", target, levels[i].name, false))
            fprintf(printer->file, "%" PRId64 "\n", levels[i].value);
}

void iop_print_target(struct iop_lustre_printer *printer, iop_time time, size_t target,
                      const struct iop_counters *counters, int64_t thousandths_full) {
    bool is_ost = target <= IOP_SITE_OSTS;
    const char *type = is_ost ? "obdfilter" : "mdt";
    struct iop_synth_name name = iop_target_name(target);
    /* Live, all targets are on one host, so that one program can read them without Kafka. */
    snprintf(printer->host.text, sizeof printer->host.text, "server%zu",
             printer->folder ? 1 : target);
    begin_host(printer, time);
    print_levels(printer, name.text, thousandths_full);
    if (begin_parameter(printer, type, name.text, is_ost ? "stats" : "md_stats", true))
        print_stats(printer->file, time, counters);
    if (begin_parameter(printer, type, name.text, "job_stats", true))
        fputs("job_stats:\n", printer->file);
}

void iop_print_entry(struct iop_lustre_printer *printer, iop_time began, iop_time changed,
                     size_t target, const struct iop_synth_actor *actor,
                     const struct iop_counters *counters) {
    FILE *log = printer->file;
    if (!log)
        return;
    fprintf(log,
            "- job_id:          %s\n"
            "  snapshot_time:   %" PRId64 ".000000000 secs.nsecs\n"
            "  start_time:      %" PRId64 ".000000000 secs.nsecs\n"
            "  elapsed_time:    %" PRId64 ".000000000 secs.nsecs\n",
            iop_actor_id(actor).text, changed / IOP_SECOND, began / IOP_SECOND,
            (changed - began) / IOP_SECOND);
    for (const char *const *name = target <= IOP_SITE_OSTS ? ost_operations : mdt_operations; *name;
         name++) {
        size_t operation = operation_named(*name);
        if (operation < IOP_COUNTER_COUNT)
            print_operation(log, true, operation, counters);
        else
            print_line(log, true, *name, "", 0, 0);
    }
}
