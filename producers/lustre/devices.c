#include "producers/lustre/devices.h"

#include "runtime/base/scan.h"

/* Far above the targets of a server. A dump of more gives them in several goes. */
enum { MOST_KEPT = 2048, KIB = 1024 };

struct iop_lustre_device {
    struct iop_lustre_parameter parameter;
    uint64_t contents; /* a bit for each that has been seen */
    uint64_t level[IOP_LUSTRE_CONTENTS];
    bool has_total;
    struct iop_reading total;
};

static bool has(const struct iop_lustre_device *device, enum iop_lustre_content content) {
    return device->contents & IOP_BIT(content);
}

static void set_pair(const struct iop_lustre_device *device, enum iop_lustre_content total,
                     uint64_t first_level, struct iop_counters *levels) {
    if (has(device, total))
        iop_counters_set(levels, first_level, device->level[total]);
    /* The two files are not read at one instant, and on ZFS the total is an estimate. */
    if (has(device, total) && has(device, total + 1))
        iop_counters_set(levels, first_level + 1,
                         device->level[total] -
                             IOP_MIN(device->level[total], device->level[total + 1]));
}

void iop_lustre_give_all(struct iop_lustre_devices *self, const struct iop_output *out) {
    IOP_EACH (device, self->all)
        if (device->has_total)
            iop_emit(out, IOP_READING, &device->total);
    IOP_EACH (device, self->all) {
        struct iop_gauge gauge = { device->parameter.device, device->parameter.fs,
                                   self->time ? self->time : IOP_NO_TIME,
                                   .metadata_target = device->parameter.role == IOP_LUSTRE_MDT };
        set_pair(device, IOP_LUSTRE_KBYTES_TOTAL, IOP_BYTES_TOTAL, &gauge.levels);
        set_pair(device, IOP_LUSTRE_FILES_TOTAL, IOP_FILES_TOTAL, &gauge.levels);
        if (has(device, IOP_LUSTRE_KBYTES_AVAILABLE))
            iop_counters_set(&gauge.levels, IOP_BYTES_AVAILABLE,
                             device->level[IOP_LUSTRE_KBYTES_AVAILABLE]);
        if (gauge.levels.present)
            iop_emit(out, IOP_GAUGE, &gauge);
    }
    self->all.count = 0;
}

static struct iop_lustre_device *find(const struct iop_lustre_devices *self,
                                      const struct iop_name *name) {
    IOP_EACH (device, self->all)
        if (device->parameter.device == name)
            return device;
    return NULL;
}

/* With `again`, a log without stamps has come to its next snapshot. */
static struct iop_lustre_device *get(struct iop_lustre_devices *self,
                                     const struct iop_lustre_parameter *parameter, bool again,
                                     const struct iop_output *out) {
    if (again || self->all.count == MOST_KEPT)
        iop_lustre_give_all(self, out);
    struct iop_lustre_device *device = find(self, parameter->device);
    if (!device) {
        device = IOP_PUSH(self->all);
        device->parameter = *parameter;
    }
    device->contents |= IOP_BIT(parameter->content);
    return device;
}

void iop_lustre_note(struct iop_lustre_devices *self, const struct iop_lustre_parameter *parameter,
                     const struct iop_output *out) {
    get(self, parameter, false, out);
}

void iop_lustre_keep_total(struct iop_lustre_devices *self,
                           const struct iop_lustre_parameter *parameter,
                           const struct iop_reading *total, const struct iop_output *out) {
    struct iop_lustre_device *device = find(self, parameter->device);
    device = get(self, parameter, device && device->has_total, out);
    device->has_total = true;
    iop_reading_copy(&device->total, total);
    self->time = IOP_MAX(self->time, total->time);
}

int iop_lustre_keep_level(struct iop_lustre_devices *self,
                          const struct iop_lustre_parameter *parameter, char *text,
                          const struct iop_output *out, struct iop_error *err) {
    uint64_t value = 0, unit = parameter->content < IOP_LUSTRE_FILES_TOTAL ? KIB : 1;
    if (!iop_scan_count(iop_trim(text), &value) || value > INT64_MAX / unit)
        return iop_fail(err, "a size or count of %s is not one: \"%.40s\"", parameter->device->text,
                        text);
    struct iop_lustre_device *device = find(self, parameter->device);
    device = get(self, parameter, device && has(device, parameter->content), out);
    device->level[parameter->content] = value * unit;
    return 0;
}

const struct iop_name *iop_lustre_find_mute(const struct iop_lustre_devices *self) {
    IOP_EACH (device, self->all)
        if (has(device, IOP_LUSTRE_UUID) && !has(device, IOP_LUSTRE_COUNTERS))
            return device->parameter.device;
    return NULL;
}
