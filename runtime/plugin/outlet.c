#include "runtime/plugin/outlet.h"

#include "runtime/util/calendar.h"
#include "runtime/util/checksum.h"
#include "runtime/util/scan.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PATIENCE (10 * IOP_SECOND)

static const char *destination_of(const struct iop_outlet *outlet) {
    const struct iop_sink *sink = outlet->sink;
    return outlet->config
               ? iop_config_get(outlet->config, sink->plugin.name, iop_sink_destination(sink))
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

static void find_place(struct iop_outlet *outlet) {
    const char *given = destination_of(outlet);
    char *whole = !given ? NULL : outlet->sink->destination ? iop_strdup(given) : whole_path(given);
    char *where = iop_format("%s %s", iop_host_name().text, whole ? whole : "");
    outlet->place = iop_checksum(where, strlen(where));
    free(where);
    free(whole);
}

/* A full disk may have kept the file from being made. A database's URL, or a secret that
 * holds one, is on no disk here. */
static void measure_disk(struct iop_outlet *outlet) {
    const char *path = outlet->sink->destination ? NULL : destination_of(outlet);
    struct statvfs disk;
    if (!path || iop_starts_with(path, "${") ||
        (outlet->disk_measured && iop_steady_clock() - outlet->disk_measured < IOP_SECOND))
        return;
    char *copy = iop_strdup(path);
    if (statvfs(path, &disk) == 0 || statvfs(dirname(copy), &disk) == 0) {
        outlet->disk_left = (uint64_t)disk.f_bavail * disk.f_frsize;
        outlet->disk_used = (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
    }
    free(copy);
    outlet->disk_measured = iop_steady_clock();
}

int iop_outlet_open(struct iop_outlet *outlet, struct iop_error *err) {
    outlet->self = iop_instance_create(&outlet->sink->plugin, outlet->config);
    *outlet->failure.text = '\0';
    outlet->is_full = false;
    int rc = outlet->sink->open(outlet->self, &outlet->host, &outlet->needs, err);
    measure_disk(outlet);
    find_place(outlet);
    return rc;
}

void iop_outlet_close(struct iop_outlet *outlet) {
    if (outlet->self)
        iop_instance_destroy(&outlet->sink->plugin, outlet->self);
    outlet->self = NULL;
}

void iop_outlet_write(struct iop_outlet *outlet, const struct iop_record *record) {
    if (outlet->needs.types & IOP_BIT(record->type) && !*outlet->failure.text)
        outlet->is_full |=
            outlet->sink->write(outlet->self, record, &outlet->failure) == IOP_SINK_FULL;
}

static void take(void *outlet, const struct iop_record *record) {
    iop_outlet_write(outlet, record);
}

struct iop_output iop_outlet_input(struct iop_outlet *outlet) {
    return (struct iop_output){ take, outlet };
}

static int postpone(struct iop_outlet *outlet, struct iop_error *err) {
    iop_time now = iop_steady_clock();
    *err = outlet->failure;
    *outlet->failure.text = '\0';
    if (!*err->text || !outlet->host.is_ending)
        outlet->stuck_since = 0;
    else if (!outlet->stuck_since)
        outlet->stuck_since = now;
    return outlet->stuck_since && now - outlet->stuck_since > PATIENCE ? -1 : IOP_SINK_LATER;
}

int iop_outlet_commit(struct iop_outlet *outlet, const struct iop_position *positions, size_t count,
                      struct iop_error *err) {
    measure_disk(outlet);
    if (!*outlet->failure.text &&
        outlet->sink->commit(outlet->self, positions, count, &outlet->failure) == IOP_SINK_LATER)
        return postpone(outlet, err);
    outlet->is_full = false;
    outlet->stuck_since = 0;
    return *outlet->failure.text ? iop_fail(err, "%s", outlet->failure.text) : 0;
}

void iop_outlet_report(const struct iop_outlet *outlet, struct iop_trouble *trouble, int rc,
                       const struct iop_error *err) {
    if (rc != 0 && *err->text)
        iop_trouble_report(trouble, outlet->sink->plugin.name, err->text);
    else
        iop_trouble_clear(trouble, outlet->sink->plugin.name);
}

struct iop_host_name iop_host_name(void) {
    struct iop_host_name name = { "" };
    gethostname(name.text, sizeof name.text - 1);
    return name;
}

struct iop_sink_identity iop_outlet_identity(const struct iop_outlet *outlet) {
    struct iop_sink_identity identity;
    snprintf(identity.text, sizeof identity.text, "%s.%08" PRIx32, outlet->sink->plugin.name,
             (uint32_t)outlet->place);
    return identity;
}

int iop_outlets_open(struct iop_outlets *outlets, struct iop_sink_needs *needs,
                     struct iop_error *err) {
    IOP_EACH (outlet, *outlets) {
        if (iop_outlet_open(outlet, err) != 0)
            return -1;
        needs->types |= outlet->needs.types;
        needs->detail |= outlet->needs.detail;
    }
    return 0;
}

static int commit_and_wait(struct iop_outlet *outlet, struct iop_error *err) {
    struct iop_error cause;
    int rc = 0;
    outlet->host.is_ending = true;
    while ((rc = iop_outlet_commit(outlet, NULL, 0, &cause)) == IOP_SINK_LATER)
        iop_sleep(IOP_SINK_PULSE);
    if (rc != 0 && outlet->stuck_since)
        return iop_fail(err, "%s: %s", outlet->sink->plugin.name, cause.text);
    return rc ? iop_fail(err, "%s", cause.text) : 0;
}

int iop_outlets_commit(struct iop_outlets *outlets, struct iop_error *err) {
    int rc = 0;
    IOP_EACH (outlet, *outlets)
        rc |= commit_and_wait(outlet, err);
    return rc;
}

void iop_outlets_free(struct iop_outlets *outlets) {
    IOP_EACH (outlet, *outlets)
        iop_outlet_close(outlet);
    free(outlets->item);
}
