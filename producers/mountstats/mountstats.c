/* NFS clients, from /proc/self/mountstats. Reading it asks nothing of any server. */
#include "producers/mountstats/superblocks.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/hpc/mounts.h"
#include "runtime/plugin/contract.h"
#include "runtime/series/auxiliary_counters.h"

#include <inttypes.h>
#include <stdio.h>

/* All that the kernel allows by default, in fs.mount-max. */
enum { MOST_MOUNTS = 100000 };

struct mountstats {
    unsigned layer, name;
    uint64_t depth;
    bool every_mount;
    IOP_VECTOR(struct iop_nfs_mount) mounts;
    enum { OUTSIDE, IN_NFS_MOUNT, IN_OTHER_MOUNT } state;
    struct iop_superblocks superblocks;
    bool has_mountinfo;
    struct iop_map by_folder; /* the last mount there that was counted */
};

static const struct iop_option options[] = {
    { IOP_OPTION(mountstats, layer, CHOICE), .fallback = "server",
      .choices = (const char *const[]){ "application", "server", NULL },
      .help = "Whose bytes count: those that crossed the network, with mapped files, or the "
              "programs', with cache hits. Ops and request sizes are those of the calls to the "
              "server either way." },
    { IOP_OPTION(mountstats, name, CHOICE), .fallback = "auto", .choices = iop_nfs_namings,
      .help = "Whether a file system is named after its server or its mount point. With auto it "
              "is the server, unless that is one of several addresses in the option remoteports." },
    { IOP_OPTION(mountstats, depth, COUNT), .fallback = "0", .max = 16,
      .help = "How many folders of an export's path follow the server in the file system's name." },
    { IOP_OPTION(mountstats, every_mount, FLAG),
      .help = "Count each mount, even if it repeats the counters of another." },
    { 0 },
};

#define MOUNTED_ON " mounted on "
#define WITH_TYPE " with fstype "

static bool starts_a_mount(const char *line) {
    if (!iop_starts_with(line, "device ") && !iop_starts_with(line, "no device "))
        return false;
    const char *folder = strstr(line, MOUNTED_ON);
    return folder && strstr(folder, WITH_TYPE);
}

/* "device oak:/home mounted on /home with fstype nfs statvers=1.1" */
static int start_mount(struct mountstats *self, char *line, struct iop_error *err) {
    char *folder = strstr(line, MOUNTED_ON), *rest = strstr(folder, WITH_TYPE);
    *folder = *rest = '\0';
    rest += strlen(WITH_TYPE);
    const char *type = iop_next_word(&rest), *export = iop_skip_blanks(line + strlen("device"));
    self->state = IN_OTHER_MOUNT;
    if (strcmp(type, "nfs") != 0 && strcmp(type, "nfs4") != 0)
        return 0;
    if (*line != 'd' || iop_nfs_server_length(export) == 0)
        return iop_fail(err, "an NFS mount without a server");
    if (self->mounts.count == MOST_MOUNTS)
        return iop_fail(err, "more than %d NFS mounts in one snapshot", MOST_MOUNTS);
    self->state = IN_NFS_MOUNT;
    *IOP_PUSH(self->mounts) =
        (struct iop_nfs_mount){ .place = iop_format("%s %s", export, folder + strlen(MOUNTED_ON)),
                                .is_v4 = type[3] == '4' };
    return 0;
}

static void begin(void *instance, const struct iop_producer_host *host) {
    (void)host;
    ((struct mountstats *)instance)->state = OUTSIDE;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct mountstats *self = instance;
    char *text = iop_skip_blanks(line->text);
    (void)host;
    if (starts_a_mount(text))
        return start_mount(self, text, err);
    if (iop_is_mountinfo(text)) {
        self->has_mountinfo = true;
        self->state = OUTSIDE;
        return iop_superblocks_take_mountinfo(&self->superblocks, text, err);
    }
    if (iop_starts_with(text, "device ")) {
        self->state = IN_OTHER_MOUNT;
        return iop_fail(err, "a mount without its folder or type, as if the line had been cut");
    }
    if (self->state == OUTSIDE)
        return iop_fail(err, "not a line of mountstats or mountinfo: \"%.40s\"", text);
    if (self->state == IN_OTHER_MOUNT)
        return 0;
    struct iop_nfs_mount *mount = &self->mounts.item[self->mounts.count - 1];
    mount->unsure = line->unterminated;
    if (iop_nfs_take_line(mount, text, err) == 0)
        return 0;
    mount->is_damaged = true;
    self->state = IN_OTHER_MOUNT;
    return iop_fail_at(err, "%.200s", strchr(mount->place, ' ') + 1);
}

/* The kernel writes a blank in a path as \040. */
static void unescape(char *to, size_t size, const char *from) {
    for (; *from && size > 1; size--) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3 && from[1] <= '1' &&
                         !iop_starts_with(from, "\\000");
        *to++ =
            (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
}

/* The superblock's number, or else the mount point. Further mounts there are numbered. */
static const struct iop_name *part_of(struct mountstats *self, struct iop_nfs_mount *mount,
                                      struct iop_names *names) {
    char part[IOP_NAME_LIMIT + 1];
    if (mount->has_number && !self->every_mount) {
        snprintf(part, sizeof part, "%" PRIu64 ":%" PRIu64, mount->number >> 32,
                 mount->number & UINT32_MAX);
        return iop_intern_text(names, part);
    }
    unescape(part, sizeof part - sizeof " (100000)", strchr(mount->place, ' ') + 1);
    size_t length = strlen(part);
    const struct iop_nfs_mount *below = iop_map_get(&self->by_folder, part, length);
    iop_map_put(&self->by_folder, part, length, mount);
    mount->level = below ? below->level + 1 : 1;
    if (below)
        snprintf(part + length, sizeof part - length, " (%u)", mount->level);
    return iop_intern_text(names, part);
}

/* NULL if the name is too long. */
static const struct iop_name *fs_of(const struct mountstats *self,
                                    const struct iop_nfs_mount *mount, struct iop_names *names) {
    char folder[IOP_NAME_LIMIT + 2];
    const char *name = mount->place;
    size_t length = iop_nfs_name_length(name, self->depth);
    if (iop_nfs_goes_by_mount(self->name, mount->place, mount->is_multipath)) {
        unescape(folder, sizeof folder, strchr(mount->place, ' ') + 1);
        name = folder;
        length = strlen(folder);
    }
    return length > 0 && length <= IOP_NAME_LIMIT ? iop_intern(names, name, length) : NULL;
}

static int give(struct mountstats *self, const struct iop_producer_host *host,
                struct iop_nfs_mount *mount, struct iop_error *err) {
    const struct iop_name *fs = fs_of(self, mount, host->names);
    if (!mount->has_bytes)
        return iop_fail(err, "the mount of %.200s has no line \"bytes:\"", mount->place);
    if (!fs)
        return iop_fail(err, "the name of %.40s... has more than %d bytes", mount->place,
                        IOP_NAME_LIMIT);
    /* It came between the reads of the two files, and may repeat another. */
    if (self->has_mountinfo && !mount->has_number && !self->every_mount)
        return host->is_live ? 0 : iop_fail(err, "mountinfo lacks %.200s", mount->place);
    if (!self->every_mount && !iop_superblocks_is_new(&self->superblocks, mount))
        return 0;
    struct iop_reading reading;
    iop_reading_init(&reading, mount->unsure);
    reading.fs = fs;
    reading.part = part_of(self, mount, host->names);
    reading.time_step = 1000;
    if (mount->has_age && mount->age < IOP_TIME_LIMIT / IOP_SECOND)
        reading.age = IOP_MAX(1, (iop_time)mount->age * IOP_SECOND);
    iop_nfs_counters(mount, self->layer, &reading.counters);
    iop_counters_set(&reading.counters, IOP_AUX_MOUNTED,
                     iop_hash(mount->place, iop_nfs_server_length(mount->place)) ^ mount->settings);
    if (!host->is_live)
        iop_counters_set(&reading.counters, IOP_AUX_UNCUT, IOP_BYTE_COUNTERS);
    iop_emit(&host->out, IOP_READING, &reading);
    return 0;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    struct mountstats *self = instance;
    int rc = 0;
    if (host->is_cut && self->state == IN_NFS_MOUNT)
        self->mounts.item[self->mounts.count - 1].unsure = true;
    for (size_t i = self->mounts.count; i-- > 0;)
        iop_superblocks_number(&self->superblocks, &self->mounts.item[i]);
    IOP_EACH (mount, self->mounts)
        if (!mount->is_damaged && give(self, host, mount, err) != 0)
            rc = -1;
    return rc;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return starts_a_mount(line) || iop_is_mountinfo(line);
}

static int locate(void *self, const char *root, struct iop_error *err) {
    (void)self;
    return iop_locate_file(root, "/proc/self/mountstats", err);
}

static void plan_read(void *self, struct iop_plan *plan) {
    (void)self;
    iop_plan_files(plan, "/proc/self/mountstats", IOP_MUST_EXIST);
    iop_plan_files(plan, "/proc/self/mountinfo", IOP_MAY_BE_ABSENT);
}

static void release(void *instance) {
    struct mountstats *self = instance;
    IOP_EACH (mount, self->mounts)
        free(mount->place);
    free(self->mounts.item);
    iop_map_free(&self->by_folder);
    iop_superblocks_free(&self->superblocks);
}

const struct iop_producer iop_producer_mountstats = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "mountstats",
                .summary = "A node's NFS mounts, from /proc/self/mountstats.",
                .options = options,
                .size = sizeof(struct mountstats),
                .release = release },
    .yields = IOP_READING,
    .saves_snapshots = true,
    .recognise = recognise,
    .begin = begin,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .counts = IOP_MOUNT_NFS, .at_boundaries = true },
};
