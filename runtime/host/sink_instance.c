#include "runtime/host/sink_instance.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/system/checksum.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PATIENCE (10 * IOP_SECOND)

static const char *destination_of(const struct iop_sink_instance *sink_instance) {
    const struct iop_sink *sink = sink_instance->sink;
    return sink_instance->config ? iop_config_get(sink_instance->config, sink->plugin.name,
                                                  iop_sink_destination(sink))
                                 : NULL;
}

/* The same before and after the sink has made its file. NULL if even the folder is not there. */
static char *whole_path(const char *path) {
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    char *for_folder = iop_strdup(path), *for_name = iop_strdup(path);
    char *folder = realpath(dirname(for_folder), NULL);
    if (folder)
        whole = iop_format("%s/%s", folder[1] ? folder : "", basename(for_name));
    free(folder);
    free(for_folder);
    free(for_name);
    return whole;
}

static void find_place(struct iop_sink_instance *sink_instance) {
    const char *given = destination_of(sink_instance);
    char *whole = !given                             ? NULL
                  : sink_instance->sink->destination ? iop_strdup(given)
                                                     : whole_path(given);
    char *where = iop_format("%s %s", iop_host_name().text, whole ? whole : "");
    sink_instance->place = iop_checksum(where, strlen(where));
    free(where);
    free(whole);
}

/* A full disk may have kept the file from being made. A database's URL, or a secret that
 * holds one, is on no disk here. */
static void measure_disk(struct iop_sink_instance *sink_instance) {
    const char *path = sink_instance->sink->destination ? NULL : destination_of(sink_instance);
    struct statvfs disk;
    if (!path || iop_starts_with(path, "${") ||
        (sink_instance->disk_measured &&
         iop_steady_clock() - sink_instance->disk_measured < IOP_SECOND))
        return;
    char *copy = iop_strdup(path);
    if (statvfs(path, &disk) == 0 || statvfs(dirname(copy), &disk) == 0) {
        sink_instance->disk_left = (uint64_t)disk.f_bavail * disk.f_frsize;
        sink_instance->disk_used = (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
    }
    free(copy);
    sink_instance->disk_measured = iop_steady_clock();
}

int iop_sink_instance_open(struct iop_sink_instance *sink_instance, struct iop_error *err) {
    sink_instance->self = iop_instance_create(&sink_instance->sink->plugin, sink_instance->config);
    *sink_instance->failure.text = '\0';
    sink_instance->is_full = false;
    int rc = sink_instance->sink->open(sink_instance->self, &sink_instance->host,
                                       &sink_instance->needs, err);
    measure_disk(sink_instance);
    find_place(sink_instance);
    return rc;
}

void iop_sink_instance_close(struct iop_sink_instance *sink_instance) {
    if (sink_instance->self)
        iop_instance_destroy(&sink_instance->sink->plugin, sink_instance->self);
    sink_instance->self = NULL;
}

void iop_sink_instance_write(struct iop_sink_instance *sink_instance,
                             const struct iop_record *record) {
    if (sink_instance->needs.types & IOP_BIT(record->type) && !*sink_instance->failure.text)
        sink_instance->is_full |=
            sink_instance->sink->write(sink_instance->self, record, &sink_instance->failure) ==
            IOP_SINK_FULL;
}

static void take(void *sink_instance, const struct iop_record *record) {
    iop_sink_instance_write(sink_instance, record);
}

struct iop_output iop_sink_instance_input(struct iop_sink_instance *sink_instance) {
    return (struct iop_output){ take, sink_instance };
}

static int postpone(struct iop_sink_instance *sink_instance, struct iop_error *err) {
    iop_time now = iop_steady_clock();
    *err = sink_instance->failure;
    *sink_instance->failure.text = '\0';
    if (!*err->text || !sink_instance->host.is_ending)
        sink_instance->stuck_since = 0;
    else if (!sink_instance->stuck_since)
        sink_instance->stuck_since = now;
    return sink_instance->stuck_since && now - sink_instance->stuck_since > PATIENCE
               ? -1
               : IOP_SINK_LATER;
}

int iop_sink_instance_commit(struct iop_sink_instance *sink_instance,
                             const struct iop_position *positions, size_t count,
                             struct iop_error *err) {
    measure_disk(sink_instance);
    if (!*sink_instance->failure.text &&
        sink_instance->sink->commit(sink_instance->self, positions, count,
                                    &sink_instance->failure) == IOP_SINK_LATER)
        return postpone(sink_instance, err);
    sink_instance->is_full = false;
    sink_instance->stuck_since = 0;
    return *sink_instance->failure.text ? iop_fail(err, "%s", sink_instance->failure.text) : 0;
}

void iop_sink_instance_report(const struct iop_sink_instance *sink_instance,
                              struct iop_repeated_error *trouble, int rc,
                              const struct iop_error *err) {
    if (rc != 0 && *err->text)
        iop_repeated_error_log(trouble, sink_instance->sink->plugin.name, err->text);
    else
        iop_repeated_error_clear(trouble, sink_instance->sink->plugin.name);
}

struct iop_host_name iop_host_name(void) {
    struct iop_host_name name = { "" };
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

struct iop_sink_identity iop_sink_instance_identity(const struct iop_sink_instance *sink_instance) {
    struct iop_sink_identity identity;
    snprintf(identity.text, sizeof identity.text, "%s.%08" PRIx32, sink_instance->sink->plugin.name,
             (uint32_t)sink_instance->place);
    return identity;
}

int iop_sink_instances_open(struct iop_sink_instances *sink_instances, struct iop_sink_needs *needs,
                            struct iop_error *err) {
    IOP_EACH (sink_instance, *sink_instances) {
        if (iop_sink_instance_open(sink_instance, err) != 0)
            return -1;
        needs->types |= sink_instance->needs.types;
        needs->detail |= sink_instance->needs.detail;
    }
    return 0;
}

static int commit_and_wait(struct iop_sink_instance *sink_instance, struct iop_error *err) {
    struct iop_error cause;
    int rc = 0;
    sink_instance->host.is_ending = true;
    while ((rc = iop_sink_instance_commit(sink_instance, NULL, 0, &cause)) == IOP_SINK_LATER)
        iop_sleep(IOP_SINK_PULSE);
    if (rc != 0 && sink_instance->stuck_since)
        return iop_fail(err, "%s: %s", sink_instance->sink->plugin.name, cause.text);
    return rc ? iop_fail(err, "%s", cause.text) : 0;
}

int iop_sink_instances_commit(struct iop_sink_instances *sink_instances, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (sink_instance, *sink_instances)
        rc |= commit_and_wait(sink_instance, err);
    return rc;
}

void iop_sink_instances_free(struct iop_sink_instances *sink_instances) {
    IOP_EACH (sink_instance, *sink_instances)
        iop_sink_instance_close(sink_instance);
    free(sink_instances->item);
}
