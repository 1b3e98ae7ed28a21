#include "producers/vfs/mount_table.h"

#include "producers/vfs/loader/program.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"

#define WITHOUT_STORAGE                                                                          \
    "anon_inodefs, autofs, bdev, binfmt_misc, bpf, cgroup, cgroup2, configfs, debugfs, devpts, " \
    "devtmpfs, efivarfs, fusectl, hugetlbfs, mqueue, nfsd, nsfs, overlay, pidfs, pipefs, proc, " \
    "pstore, ramfs, resctrl, rootfs, rpc_pipefs, securityfs, selinuxfs, sockfs, sysfs, tmpfs, "  \
    "tracefs"
#define ON_LOCAL_DISKS "btrfs, zfs" /* though their device numbers are not a disk's */

enum { LOOP_MAJOR = 7 };

/* A line such as "36 25 0:40 / /home rw shared:1 - nfs4 oak:/home rw,vers=4.2". */
struct mountinfo {
    uint64_t device;
    const char *root, *folder, *type, *source, *options;
};

static int split(char *line, struct mountinfo *mount, struct iop_error *err) {
    char *rest = strstr(line, " - ");
    if (!rest)
        return iop_fail(err, "expected a mount, with \" - \" before its type");
    *rest = '\0';
    rest += strlen(" - ");
    iop_next_word(&line);
    iop_next_word(&line);
    const char *device = iop_next_word(&line),
               *end = iop_scan_device_number(device, &mount->device);
    if (!end || *end)
        return iop_fail(err, "expected a device number such as 8:0, got \"%.40s\"", device);
    mount->root = iop_next_word(&line);
    mount->folder = iop_next_word(&line);
    mount->type = strsep(&rest, " ");
    mount->source = rest ? strsep(&rest, " ") : ""; /* which can be empty */
    mount->options = rest ? rest : "";
    return 0;
}

static bool is_nfs(const char *type) {
    return strcmp(type, "nfs") == 0 || strcmp(type, "nfs4") == 0;
}

static const struct iop_name *type_named(struct iop_names *names, const char *type) {
    return iop_intern_text(names, is_nfs(type) ? "nfs" : type);
}

/* An image's reads show again on the file system that has the image, so it is not a local disk. */
static const char *name_of_device(uint64_t device, const char *type) {
    uint64_t major = device >> 32;
    if (major == LOOP_MAJOR)
        return IOP_OTHER_FS;
    return major > 0 || iop_vfs_lists(ON_LOCAL_DISKS, type) ? "local" : NULL;
}

/* Or every user's sshfs would be a file system of its own. */
static bool is_users_own(const struct mountinfo *mount) {
    const char *user = strstr(mount->options, ",user_id=");
    return iop_starts_with(mount->type, "fuse") && user && !iop_starts_with(user, ",user_id=0");
}

static bool stores_data(const struct mountinfo *mount) {
    bool is_lustre_target = strcmp(mount->type, "lustre") == 0 && !strstr(mount->source, ":/");
    return !iop_vfs_lists(WITHOUT_STORAGE, mount->type) && !is_lustre_target &&
           !iop_lies_in(mount->folder, "/proc", strlen("/proc")) &&
           !iop_lies_in(mount->folder, "/sys", strlen("/sys"));
}

static const struct iop_name *name_of(const struct mountinfo *mount,
                                      const struct iop_nfs_settings *nfs, struct iop_names *names) {
    char folder[IOP_NAME_LIMIT + 2];
    const char *source = mount->source, *name = NULL;
    size_t length = 0;
    if (is_nfs(mount->type) &&
        !iop_nfs_goes_by_mount(nfs->name, source, iop_nfs_is_multipath(mount->options))) {
        length = iop_nfs_name_length(name = source, nfs->depth);
    } else if (strcmp(mount->type, "lustre") == 0) { /* 10.0.0.1@tcp:/scratch/folder */
        length = strcspn(name = strstr(source, ":/") + 2, "/");
    } else if (strcmp(mount->type, "gpfs") == 0) { /* /dev/work, or work */
        length = strlen(name = strrchr(source, '/') ? strrchr(source, '/') + 1 : source);
    } else {
        iop_unescape_path(folder, sizeof folder, mount->folder);
        name = is_users_own(mount) ? IOP_OTHER_FS : name_of_device(mount->device, mount->type);
        length = strlen(name = name ? name : folder);
    }
    return length > 0 && length <= IOP_NAME_LIMIT ? iop_intern(names, name, length)
                                                  : iop_intern_text(names, IOP_OTHER_FS);
}

int iop_mount_table_add(struct iop_mount_table *table, const struct iop_nfs_settings *nfs,
                        struct iop_names *names, char *line, struct iop_error *err) {
    struct mountinfo found;
    if (split(line, &found, err) != 0)
        return -1;
    bool is_whole = strcmp(found.root, "/") == 0;
    struct iop_vfs_mount *mount =
        iop_map_get(&table->by_device, &found.device, sizeof found.device);
    if (!stores_data(&found) || (mount && (mount->is_whole || !is_whole)))
        return 0;
    if (!mount) {
        mount = *IOP_PUSH(table->mounts) = iop_alloc(sizeof *mount);
        iop_map_put(&table->by_device, &found.device, sizeof found.device, mount);
    }
    *mount = (struct iop_vfs_mount){ name_of(&found, nfs, names), type_named(names, found.type),
                                     is_whole };
    return 0;
}

struct iop_vfs_mount iop_unlisted_mount(struct iop_names *names, uint64_t device,
                                        const char *type) {
    const char *name = name_of_device(device, type);
    if (!*type || iop_vfs_lists(WITHOUT_STORAGE, type))
        return (struct iop_vfs_mount){ 0 };
    return (struct iop_vfs_mount){ iop_intern_text(names, name ? name : IOP_OTHER_FS),
                                   .type = name ? NULL : type_named(names, type) };
}

void iop_mount_table_free(struct iop_mount_table *table) {
    IOP_EACH (mount, table->mounts)
        free(*mount);
    free(table->mounts.item);
    iop_map_free(&table->by_device);
    *table = (struct iop_mount_table){ 0 };
}
