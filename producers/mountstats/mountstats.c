/* Reads the counters of NFS clients from /proc/self/mountstats. Reading it asks nothing of any
 * server. */
#include "runtime/base/error.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/hpc/mounts.h"
#include "runtime/plugin/contract.h"
#include "runtime/series/auxiliary_counters.h"
#include "schemas/records/input.h"

#include <inttypes.h>
#include <stdio.h>

/* One NFS mount's lines in /proc/self/mountstats. */

enum nfs_layer { NFS_APPLICATION, NFS_SERVER };

/* The leading columns of "events:" and "bytes:", which every kernel has. */
enum { NFS_EVENTS = 18, NFS_BYTES = 6 };

struct nfs_mount {
    char *place;       /* "EXPORT FOLDER", escaped as in the file */
    uint64_t settings; /* a hash of its options */
    uint64_t age;      /* in seconds */
    uint64_t events[NFS_EVENTS], bytes[NFS_BYTES];
    struct iop_counters calls; /* from the lines of the operations */
    uint64_t copies;           /* calls that had the server copy data */
    uint64_t bad_times;        /* the counters among them that cannot be trusted */
    bool is_v4, has_age, has_events, has_bytes, in_operations;
    bool is_multipath, is_damaged, unsure;
    unsigned level; /* 1, or more if it lies on top of others */
    /* The superblock's device number, if mountinfo tells it. */
    bool has_number;
    uint64_t number;
};

enum { EVENT_OPEN = 4, EVENT_RELEASE = 17 };
enum { CACHED = 0, DIRECT = 2, ON_THE_WIRE = 4 }; /* of "bytes:": each is read, then written */
enum { CALLS = 0, MS_TO_EXECUTE = 7 };            /* of an operation: from queueing to the answer */

/* clang-format off */
static const struct {
    const char *name;
    enum iop_counter counter;
} operations[] = {
    { "READ:", IOP_READ_OPS },      { "READ_PLUS:", IOP_READ_OPS },  { "WRITE:", IOP_WRITE_OPS },
    { "OPEN:", IOP_OPENS },         { "OPEN_NOATTR:", IOP_OPENS },   { "CLOSE:", IOP_CLOSES },
    { "GETATTR:", IOP_STAT },       { "ACCESS:", IOP_STAT },         { "SETATTR:", IOP_SETATTR },
    { "CREATE:", IOP_CREATE },      { "MKNOD:", IOP_CREATE },        { "SYMLINK:", IOP_CREATE },
    { "REMOVE:", IOP_UNLINK },      { "MKDIR:", IOP_MKDIR },         { "RMDIR:", IOP_RMDIR },
    { "RENAME:", IOP_RENAME },      { "LINK:", IOP_LINK },           { "COMMIT:", IOP_SYNC },
    { "LOOKUP:", IOP_LOOKUP },      { "LOOKUPP:", IOP_LOOKUP },      { "READLINK:", IOP_LOOKUP },
    { "READDIR:", IOP_READDIR },    { "READDIRPLUS:", IOP_READDIR },
    { "FSSTAT:", IOP_STATFS },      { "STATFS:", IOP_STATFS },
    { "GETXATTR:", IOP_GETXATTR },  { "LISTXATTRS:", IOP_GETXATTR }, { "GETACL:", IOP_GETXATTR },
    { "SETXATTR:", IOP_SETXATTR },  { "REMOVEXATTR:", IOP_SETXATTR }, { "SETACL:", IOP_SETXATTR },
};
/* clang-format on */

static int take_counts(const char *label, char **rest, uint64_t *values, size_t count,
                       struct iop_error *err) {
    for (size_t i = 0; i < count; i++) {
        const char *word = iop_next_word(rest);
        if (!*word)
            return iop_fail(err, "\"%s\" has %zu numbers, and needs %zu", label, i, count);
        if (!iop_scan_count(word, &values[i]))
            return iop_fail(err, "number %zu of \"%s\" is not a count: \"%.40s\"", i + 1, label,
                            word);
    }
    return 0;
}

static int take_once(const char *label, char *rest, uint64_t *values, size_t count, bool *is_taken,
                     struct iop_error *err) {
    if (*is_taken)
        return iop_fail(err, "a second \"%s\", as if a line \"device ...\" were missing", label);
    *is_taken = true;
    return take_counts(label, &rest, values, count, err);
}

/* A time that has overflowed, as some kernels show, costs only itself and the sum that it is in. */
static void spend(struct nfs_mount *mount, enum iop_counter counter, const char *word) {
    uint64_t ms = 0, time = counter == IOP_READ_OPS    ? IOP_READ_TIME
                            : counter == IOP_WRITE_OPS ? IOP_WRITE_TIME
                                                       : IOP_TIME_OF(counter);
    if (!iop_scan_count(word, &ms) || ms > INT64_MAX / 1000)
        mount->bad_times |=
            IOP_BIT(time) | (IOP_BIT(counter) & IOP_META_COUNTERS ? IOP_BIT(IOP_META_TIME) : 0);
    else if (IOP_BIT(counter) & IOP_OPERATIONS)
        iop_counters_spend(&mount->calls, counter, ms * 1000);
    else
        iop_counters_raise(&mount->calls, time, ms * 1000);
}

static int take_operation(struct nfs_mount *mount, const char *label, char *rest,
                          struct iop_error *err) {
    size_t known = 0;
    uint64_t calls = 0;
    if (strcmp(label, "COPY:") == 0 || strcmp(label, "CLONE:") == 0) {
        int rc = take_counts(label, &rest, &calls, 1, err);
        mount->copies += calls;
        return rc;
    }
    while (known < IOP_COUNT_OF(operations) && strcmp(label, operations[known].name) != 0)
        known++;
    if (known == IOP_COUNT_OF(operations))
        return 0;
    /* Version 4 makes folders with CREATE. It makes files with OPEN, and does not count those
     * apart, so it must have no `create` at all. */
    enum iop_counter counter = operations[known].counter;
    if (mount->is_v4 && counter == IOP_CREATE)
        counter = strcmp(label, "SYMLINK:") == 0 ? IOP_LINK : IOP_MKDIR;
    const char *word = "";
    if (take_counts(label, &rest, &calls, 1, err) != 0)
        return -1;
    for (size_t column = CALLS + 1; column <= MS_TO_EXECUTE; column++)
        word = iop_next_word(&rest);
    if (!*word)
        return iop_fail(err, "\"%s\" has fewer than %d numbers", label, MS_TO_EXECUTE + 1);
    iop_counters_raise(&mount->calls, counter, calls);
    spend(mount, counter, word);
    return 0;
}

/* Takes one of the lines after the mount's first. */
static int take_line(struct nfs_mount *mount, char *line, struct iop_error *err) {
    const char *label = iop_next_word(&line);
    if (strcmp(label, "age:") == 0)
        return take_once(label, line, &mount->age, 1, &mount->has_age, err);
    if (strcmp(label, "events:") == 0)
        return take_once(label, line, mount->events, NFS_EVENTS, &mount->has_events, err);
    if (strcmp(label, "bytes:") == 0)
        return take_once(label, line, mount->bytes, NFS_BYTES, &mount->has_bytes, err);
    if (mount->in_operations)
        return take_operation(mount, label, line, err);
    if (strcmp(label, "opts:") == 0) {
        const char *settings = iop_trim(line);
        mount->settings = iop_hash(settings, strlen(settings));
        mount->is_multipath = iop_nfs_is_multipath(settings);
    }
    /* Other lines differ by kernel, and the server's own description can take several. */
    mount->in_operations = strcmp(label, "per-op") == 0;
    return 0;
}

/* Version 3 has no calls for opens and closes. Version 4 leaves files out of the event for opens.
 */
static void count_opens(const struct nfs_mount *mount, enum nfs_layer layer,
                        struct iop_counters *counters) {
    if (mount->has_events && !mount->is_v4)
        iop_counters_set(counters, IOP_OPENS, mount->events[EVENT_OPEN]);
    if (mount->has_events && (!mount->is_v4 || layer == NFS_APPLICATION)) {
        iop_counters_set(counters, IOP_CLOSES, mount->events[EVENT_RELEASE]);
        counters->present &= ~IOP_BIT(IOP_TIME_OF(IOP_CLOSES));
    }
}

static void nfs_counters(const struct nfs_mount *mount, enum nfs_layer layer,
                         struct iop_counters *counters) {
    const uint64_t *bytes = mount->bytes;
    uint64_t meaning = mount->is_v4 ? IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CREATE) | IOP_BIT(IOP_LINK) |
                                          IOP_BIT(IOP_TIME_OF(IOP_LINK))
                                    : 0;
    iop_counters_copy(counters, &mount->calls);
    counters->present &= ~mount->bad_times;
    count_opens(mount, layer, counters);
    for (size_t way = 0; way < 2; way++) {
        if (layer == NFS_SERVER) {
            iop_counters_set(counters, IOP_READ_BYTES + way, bytes[ON_THE_WIRE + way]);
            meaning |= IOP_BIT(IOP_READ_BYTES + way) | (mount->is_v4 ? IOP_BIT(IOP_CLOSES) : 0);
            continue;
        }
        iop_counters_set(counters, IOP_READ_BYTES + way, bytes[CACHED + way]);
        iop_counters_raise(counters, IOP_READ_BYTES + way, bytes[DIRECT + way]);
        iop_counters_set(counters, IOP_AUX_REQUESTED_READ + way, bytes[ON_THE_WIRE + way]);
    }
    iop_counters_set(counters, IOP_AUX_UNSIZED, mount->copies);
    iop_counters_set(counters, IOP_AUX_MEANING, meaning);
}

/* Mounts that share a superblock show the same counters, which must count once. */

/* Starts out zeroed. */
struct superblocks {
    IOP_VECTOR(struct nfs_numbered *) lines; /* the NFS lines of mountinfo */
    struct iop_map by_place;                 /* the last of them that no mount has taken */
    struct iop_map seen;
};

struct nfs_numbered {
    uint64_t number;
    struct nfs_numbered *below; /* in the same place */
};

/* What all mounts of one superblock have in common. */
struct likeness {
    uint64_t server, settings, age;
    uint64_t index; /* among the superblocks that are alike in that */
};

/* How many superblocks of one server, mounted in the same second, are told apart. */
enum { MOST_ALIKE = 256 };

/* "101 30 0:71 / /home rw - nfs oak:/home rw". Returns what follows the device number. */
static const char *scan_mountinfo(const char *line, uint64_t *number) {
    for (int id = 0; id < 2; id++) {
        line = iop_scan_digits(line, number);
        if (!line || *line++ != ' ')
            return NULL;
    }
    return iop_scan_device_number(line, number);
}

static bool is_mountinfo(const char *line) {
    const char *rest = scan_mountinfo(line, &(uint64_t){ 0 });
    return rest && *rest == ' ' && strstr(rest, " - ");
}

static int superblocks_take_mountinfo(struct superblocks *blocks, char *line,
                                      struct iop_error *err) {
    uint64_t number = 0;
    char *rest = (char *)scan_mountinfo(line, &number), *tail = strstr(rest, " - ") + 2;
    const char *type = iop_next_word(&tail), *export = iop_next_word(&tail);
    if (strcmp(type, "nfs") != 0 && strcmp(type, "nfs4") != 0)
        return 0;
    iop_next_word(&rest);
    const char *folder = iop_next_word(&rest);
    if (!*export || *folder != '/')
        return iop_fail(err, "this line of mountinfo lacks the export or the mount point");
    char *place = iop_format("%s %s", export, folder);
    struct nfs_numbered *numbered = iop_alloc(sizeof *numbered);
    numbered->number = number;
    numbered->below = iop_map_get(&blocks->by_place, place, strlen(place));
    *IOP_PUSH(blocks->lines) = numbered;
    iop_map_put(&blocks->by_place, place, strlen(place), numbered);
    free(place);
    return 0;
}

/* Gives the mount its number, if mountinfo has it. Call it for the last mount first: several can
 * be in one place, and both files list them in the same order. */
static void superblocks_number(struct superblocks *blocks, struct nfs_mount *mount) {
    size_t length = strlen(mount->place);
    const struct nfs_numbered *top = iop_map_get(&blocks->by_place, mount->place, length);
    if (!top)
        return;
    mount->has_number = true;
    mount->number = top->number;
    if (top->below)
        iop_map_put(&blocks->by_place, mount->place, length, top->below);
    else
        iop_map_remove(&blocks->by_place, mount->place, length);
}

/* The counters move on while the kernel prints the mounts. */
static bool barely_rose(const uint64_t *before, const uint64_t *after, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (after[i] < before[i] || after[i] - before[i] > before[i] / 1000)
            return false;
    return true;
}

static bool looks_the_same(const struct nfs_mount *first, const struct nfs_mount *later) {
    return barely_rose(first->bytes, later->bytes, NFS_BYTES) &&
           barely_rose(first->events, later->events, NFS_EVENTS);
}

/* Leaves `key` at the first free index. */
static bool has_twin(const struct superblocks *blocks, const struct nfs_mount *mount,
                     struct likeness *key) {
    for (key->index = 0; key->index < MOST_ALIKE; key->index++) {
        const struct nfs_mount *other = iop_map_get(&blocks->seen, key, sizeof *key);
        if (!other || looks_the_same(other, mount))
            return other;
    }
    return false;
}

/* Whether no mount that was offered before has the same superblock. Keeps the pointer. */
static bool superblocks_is_new(struct superblocks *blocks, struct nfs_mount *mount) {
    if (mount->has_number) {
        bool is_new = !iop_map_get(&blocks->seen, &mount->number, sizeof mount->number);
        iop_map_put(&blocks->seen, &mount->number, sizeof mount->number, mount);
        return is_new;
    }
    uint64_t server = iop_hash(mount->place, iop_nfs_server_length(mount->place));
    struct likeness key = { server, mount->settings, mount->age, 0 };
    struct likeness a_second_ago = { server, mount->settings, mount->age - 1, 0 };
    if (has_twin(blocks, mount, &key) || has_twin(blocks, mount, &a_second_ago))
        return false;
    iop_map_put(&blocks->seen, &key, sizeof key, mount);
    return true;
}

static void superblocks_free(struct superblocks *blocks) {
    IOP_EACH (line, blocks->lines)
        free(*line);
    free(blocks->lines.item);
    iop_map_free(&blocks->by_place);
    iop_map_free(&blocks->seen);
}

/* All that the kernel allows by default, in fs.mount-max. */
enum { MOST_MOUNTS = 100000 };

struct mountstats {
    struct iop_nfs_settings settings;
    IOP_VECTOR(struct nfs_mount) mounts;
    enum { OUTSIDE, IN_NFS_MOUNT, IN_OTHER_MOUNT } state;
    struct superblocks superblocks;
    bool has_mountinfo;
    struct iop_map by_folder; /* the last mount there that was counted */
};

static const struct iop_option options[] = {
    { IOP_OPTION(iop_nfs_settings, layer, CHOICE), .fallback = "server",
      .choices = (const char *const[]){ "application", "server", NULL },
      .help = "Whose bytes count: those that crossed the network, with mapped files, or the "
              "programs', with cache hits. Ops and request sizes are those of the calls to the "
              "server either way." },
    { IOP_OPTION(iop_nfs_settings, name, CHOICE), .fallback = "auto", .choices = iop_nfs_namings,
      .help = "Whether a file system is named after its server or its mount point. With auto it "
              "is the server, unless that is one of several addresses in the option remoteports." },
    { IOP_OPTION(iop_nfs_settings, depth, COUNT), .fallback = "0", .max = 16,
      .help = "How many folders of an export's path follow the server in the file system's name." },
    { IOP_OPTION(iop_nfs_settings, every_mount, FLAG),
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
        (struct nfs_mount){ .place = iop_format("%s %s", export, folder + strlen(MOUNTED_ON)),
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
    if (is_mountinfo(text)) {
        self->has_mountinfo = true;
        self->state = OUTSIDE;
        return superblocks_take_mountinfo(&self->superblocks, text, err);
    }
    if (iop_starts_with(text, "device ")) {
        self->state = IN_OTHER_MOUNT;
        return iop_fail(err, "a mount without its folder or type, as if the line had been cut");
    }
    if (self->state == OUTSIDE)
        return iop_fail(err, "not a line of mountstats or mountinfo: \"%.40s\"", text);
    if (self->state == IN_OTHER_MOUNT)
        return 0;
    struct nfs_mount *mount = &self->mounts.item[self->mounts.count - 1];
    mount->unsure = line->unterminated;
    if (take_line(mount, text, err) == 0)
        return 0;
    mount->is_damaged = true;
    self->state = IN_OTHER_MOUNT;
    return iop_fail_at(err, "%.200s", strchr(mount->place, ' ') + 1);
}

/* The superblock's number, or else the mount point. Further mounts there are numbered. */
static const struct iop_name *part_of(struct mountstats *self, struct nfs_mount *mount,
                                      struct iop_names *names) {
    char part[IOP_NAME_LIMIT + 1];
    if (mount->has_number && !self->settings.every_mount) {
        snprintf(part, sizeof part, "%" PRIu64 ":%" PRIu64, mount->number >> 32,
                 mount->number & UINT32_MAX);
        return iop_intern_text(names, part);
    }
    iop_unescape_path(part, sizeof part - sizeof " (100000)", strchr(mount->place, ' ') + 1);
    size_t length = strlen(part);
    const struct nfs_mount *below = iop_map_get(&self->by_folder, part, length);
    iop_map_put(&self->by_folder, part, length, mount);
    mount->level = below ? below->level + 1 : 1;
    if (below)
        snprintf(part + length, sizeof part - length, " (%u)", mount->level);
    return iop_intern_text(names, part);
}

/* NULL if the name is too long. */
static const struct iop_name *fs_of(const struct mountstats *self, const struct nfs_mount *mount,
                                    struct iop_names *names) {
    char folder[IOP_NAME_LIMIT + 2];
    const char *name = mount->place;
    size_t length = iop_nfs_name_length(name, self->settings.depth);
    if (iop_nfs_goes_by_mount(self->settings.name, mount->place, mount->is_multipath)) {
        iop_unescape_path(folder, sizeof folder, strchr(mount->place, ' ') + 1);
        name = folder;
        length = strlen(folder);
    }
    return length > 0 && length <= IOP_NAME_LIMIT ? iop_intern(names, name, length) : NULL;
}

static int give(struct mountstats *self, const struct iop_producer_host *host,
                struct nfs_mount *mount, struct iop_error *err) {
    const struct iop_name *fs = fs_of(self, mount, host->names);
    if (!mount->has_bytes)
        return iop_fail(err, "the mount of %.200s has no line \"bytes:\"", mount->place);
    if (!fs)
        return iop_fail(err, "the name of %.40s... has more than %d bytes", mount->place,
                        IOP_NAME_LIMIT);
    /* It came between the reads of the two files, and may repeat another. */
    if (self->has_mountinfo && !mount->has_number && !self->settings.every_mount)
        return host->is_live ? 0 : iop_fail(err, "mountinfo lacks %.200s", mount->place);
    if (!self->settings.every_mount && !superblocks_is_new(&self->superblocks, mount))
        return 0;
    struct iop_reading reading;
    iop_reading_init(&reading, mount->unsure);
    reading.fs = fs;
    reading.part = part_of(self, mount, host->names);
    reading.time_step = 1000;
    if (mount->has_age && mount->age < IOP_TIME_LIMIT / IOP_SECOND)
        reading.age = IOP_MAX(1, (iop_time)mount->age * IOP_SECOND);
    nfs_counters(mount, self->settings.layer, &reading.counters);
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
        superblocks_number(&self->superblocks, &self->mounts.item[i]);
    IOP_EACH (mount, self->mounts)
        if (!mount->is_damaged && give(self, host, mount, err) != 0)
            rc = -1;
    return rc;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return starts_a_mount(line) || is_mountinfo(line);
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
    superblocks_free(&self->superblocks);
}

const struct iop_producer iop_producer_mountstats = {
    .plugin = { .name = "mountstats",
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
