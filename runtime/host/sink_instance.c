#include "runtime/host/sink_instance.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/notify/gate.h"
#include "runtime/system/checksum.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PATIENCE (10 * IOP_SECOND)

static const char *destination_of(const struct iop_sink_instance *instance) {
    const struct iop_sink *sink = instance->sink;
    return instance->is_stdout
               ? NULL
               : iop_config_get(instance->config, sink->plugin.name, iop_sink_destination(sink));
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

static void find_place(struct iop_sink_instance *instance) {
    const char *given = destination_of(instance);
    char *whole = !given                        ? NULL
                  : instance->sink->destination ? iop_strdup(given)
                                                : whole_path(given);
    char *where = iop_format("%s %s", iop_host_name().text, whole ? whole : "");
    instance->place = iop_checksum(where, strlen(where));
    free(where);
    free(whole);
}

/* A full disk may have kept the file from being made. A database's URL, or a secret that
 * holds one, is on no disk here. */
static void measure_disk(struct iop_sink_instance *instance) {
    const char *path = instance->sink->destination ? NULL : destination_of(instance);
    struct statvfs disk;
    if (!path || iop_starts_with(path, "${") ||
        (instance->disk_measured && iop_steady_clock() - instance->disk_measured < IOP_SECOND))
        return;
    char *copy = iop_strdup(path);
    if (statvfs(path, &disk) == 0 || statvfs(dirname(copy), &disk) == 0) {
        instance->disk_left = (uint64_t)disk.f_bavail * disk.f_frsize;
        instance->disk_used = (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
    }
    free(copy);
    instance->disk_measured = iop_steady_clock();
}

int iop_sink_instance_open(struct iop_sink_instance *instance, struct iop_error *err) {
    if (!instance->sink)
        return 0;
    instance->self =
        iop_instance_create(&instance->sink->plugin, instance->is_stdout ? NULL : instance->config);
    *instance->failure.text = '\0';
    instance->is_full = false;
    instance->opened = iop_wall_clock();
    int rc = instance->sink->open(instance->self, &instance->host, &instance->needs, err);
    measure_disk(instance);
    find_place(instance);
    return rc;
}

void iop_sink_instance_close(struct iop_sink_instance *instance) {
    if (instance->self)
        iop_instance_destroy(&instance->sink->plugin, instance->self);
    instance->self = NULL;
    iop_gate_destroy(instance->gate);
    instance->gate = NULL;
}

/* NULL if silences do not apply. A host may give the store only after the sink is open. */
static struct iop_gate *gate_of(struct iop_sink_instance *instance) {
    if (instance->host.store && !instance->gate)
        instance->gate = iop_gate_create(
            instance->host.store, iop_sink_instance_identity(instance).text, instance->opened);
    return instance->gate;
}

static void pass_on(void *context, const struct iop_record *record) {
    struct iop_sink_instance *instance = context;
    if (!*instance->failure.text)
        instance->is_full |=
            instance->sink->write(instance->self, record, &instance->failure) == IOP_SINK_FULL;
}

void iop_sink_instance_write(struct iop_sink_instance *instance, const struct iop_record *record) {
    if (instance->needs.types & IOP_BIT(record->type) &&
        (record->type != IOP_ALERT || !gate_of(instance) ||
         iop_gate_admits(instance->gate, record->alert,
                         instance->arrival ? instance->arrival : record->alert->time)))
        pass_on(instance, record);
}

void iop_sink_instance_recall(struct iop_sink_instance *instance, const struct iop_alert *alert) {
    if ((!gate_of(instance) || iop_gate_admitted(instance->gate, alert)) && instance->sink->recall)
        instance->sink->recall(instance->self, alert);
}

static void take(void *instance, const struct iop_record *record) {
    iop_sink_instance_write(instance, record);
}

struct iop_output iop_sink_instance_input(struct iop_sink_instance *instance) {
    return (struct iop_output){ take, instance };
}

static int postpone(struct iop_sink_instance *instance, struct iop_error *err) {
    iop_time now = iop_steady_clock();
    *err = instance->failure;
    *instance->failure.text = '\0';
    if (!*err->text || !instance->host.is_ending)
        instance->stuck_since = 0;
    else if (!instance->stuck_since)
        instance->stuck_since = now;
    return instance->stuck_since && now - instance->stuck_since > PATIENCE ? -1 : IOP_SINK_LATER;
}

int iop_sink_instance_commit(struct iop_sink_instance *instance,
                             const struct iop_position *positions, size_t count,
                             struct iop_error *err) {
    if (!instance->sink)
        return 0;
    measure_disk(instance);
    if (instance->gate)
        iop_gate_release(instance->gate, &(struct iop_output){ pass_on, instance });
    if (!*instance->failure.text && instance->sink->commit(instance->self, positions, count,
                                                           &instance->failure) == IOP_SINK_LATER)
        return postpone(instance, err);
    instance->is_full = false;
    instance->stuck_since = 0;
    if (instance->gate && !*instance->failure.text)
        iop_gate_settle(instance->gate);
    return *instance->failure.text ? iop_fail(err, "%s", instance->failure.text) : 0;
}

void iop_sink_instance_report(const struct iop_sink_instance *instance,
                              struct iop_repeated_error *trouble, int rc,
                              const struct iop_error *err) {
    if (rc != 0 && *err->text)
        iop_repeated_error_log(trouble, instance->sink->plugin.name, err->text);
    else
        iop_repeated_error_clear(trouble, instance->sink->plugin.name);
}

struct iop_host_name iop_host_name(void) {
    struct iop_host_name name = { "" };
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

struct iop_sink_identity iop_sink_instance_identity(const struct iop_sink_instance *instance) {
    struct iop_sink_identity identity;
    snprintf(identity.text, sizeof identity.text, "%s.%08" PRIx32, instance->sink->plugin.name,
             (uint32_t)instance->place);
    return identity;
}

int iop_sink_instances_open(struct iop_sink_instances *instances, struct iop_sink_needs *needs,
                            struct iop_error *err) {
    IOP_EACH (instance, *instances) {
        if (iop_sink_instance_open(instance, err) != 0)
            return -1;
        needs->types |= instance->needs.types;
        needs->detail |= instance->needs.detail;
    }
    return 0;
}

static int commit_and_wait(struct iop_sink_instance *instance, struct iop_error *err) {
    struct iop_error cause;
    int rc = 0;
    instance->host.is_ending = true;
    while ((rc = iop_sink_instance_commit(instance, NULL, 0, &cause)) == IOP_SINK_LATER)
        iop_sleep(IOP_SINK_PULSE);
    if (rc != 0 && instance->stuck_since)
        return iop_fail(err, "%s: %s", instance->sink->plugin.name, cause.text);
    return rc ? iop_fail(err, "%s", cause.text) : 0;
}

int iop_sink_instance_finish(struct iop_sink_instance *instance, int rc, struct iop_error *err) {
    rc = rc ? rc : commit_and_wait(instance, err);
    iop_sink_instance_close(instance);
    return rc;
}

int iop_sink_instances_commit(struct iop_sink_instances *instances, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (instance, *instances)
        rc |= commit_and_wait(instance, err);
    return rc;
}

void iop_sink_instances_free(struct iop_sink_instances *instances) {
    IOP_EACH (instance, *instances) {
        iop_sink_instance_close(instance);
        iop_notify_store_destroy(instance->host.store);
    }
    free(instances->item);
}
