/* Tells which block devices only repeat the I/O of others, or touch no disk, so that no byte counts
 * twice. */
#ifndef IOP_RUNTIME_HPC_BLOCK_DEVICES_H
#define IOP_RUNTIME_HPC_BLOCK_DEVICES_H

#include "schemas/records/input.h"

/* sysfs has one of the first for each device that is no partition, and one of the second for each
 * device that another stands on. Each holds a device number. */
#define IOP_DEVICE_FILES "/sys/block/*/dev"
#define IOP_STACK_FILES "/sys/block/*/slaves/*/dev"

struct iop_device_file {
    char device[IOP_NAME_LIMIT + 1]; /* as /proc/diskstats spells it */
    bool is_stacked;
};

/* Whether the path, below any root, is one of those files. If so, says what it tells. */
bool iop_is_device_file(const char *path, struct iop_device_file *file);

/* By the name alone: sysfs does not link all of these to what lies below them. */
bool iop_is_virtual_device(const char *device);

/* What a device's major number alone tells. The kernel hands some out as drivers ask for them, to
 * virtio disks as well as to the device mapper. */
enum iop_device_kind { IOP_DEVICE_DISK, IOP_DEVICE_VIRTUAL, IOP_DEVICE_UNKNOWN };
enum iop_device_kind iop_device_kind_of(uint64_t number);

/* Reads a device number such as "259:0". Returns what follows, or NULL. */
const char *iop_scan_device_number(const char *text, uint64_t *number);

#endif
