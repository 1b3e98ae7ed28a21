#include "producers/mountstats/superblocks.h"

#include "runtime/base/scan.h"
#include "runtime/hpc/block_devices.h"
#include "runtime/hpc/mount_names.h"

struct iop_nfs_numbered {
    uint64_t number;
    struct iop_nfs_numbered *below; /* in the same place */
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

bool iop_is_mountinfo(const char *line) {
    const char *rest = scan_mountinfo(line, &(uint64_t){ 0 });
    return rest && *rest == ' ' && strstr(rest, " - ");
}

int iop_superblocks_take_mountinfo(struct iop_superblocks *blocks, char *line,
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
    struct iop_nfs_numbered *numbered = iop_alloc(sizeof *numbered);
    numbered->number = number;
    numbered->below = iop_map_get(&blocks->by_place, place, strlen(place));
    *IOP_PUSH(blocks->lines) = numbered;
    iop_map_put(&blocks->by_place, place, strlen(place), numbered);
    free(place);
    return 0;
}

void iop_superblocks_number(struct iop_superblocks *blocks, struct iop_nfs_mount *mount) {
    size_t length = strlen(mount->place);
    const struct iop_nfs_numbered *top = iop_map_get(&blocks->by_place, mount->place, length);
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

static bool looks_the_same(const struct iop_nfs_mount *first, const struct iop_nfs_mount *later) {
    return barely_rose(first->bytes, later->bytes, IOP_NFS_BYTES) &&
           barely_rose(first->events, later->events, IOP_NFS_EVENTS);
}

/* Leaves `key` at the first free index. */
static bool has_twin(const struct iop_superblocks *blocks, const struct iop_nfs_mount *mount,
                     struct likeness *key) {
    for (key->index = 0; key->index < MOST_ALIKE; key->index++) {
        const struct iop_nfs_mount *other = iop_map_get(&blocks->seen, key, sizeof *key);
        if (!other || looks_the_same(other, mount))
            return other;
    }
    return false;
}

bool iop_superblocks_is_new(struct iop_superblocks *blocks, struct iop_nfs_mount *mount) {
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

void iop_superblocks_free(struct iop_superblocks *blocks) {
    IOP_EACH (line, blocks->lines)
        free(*line);
    free(blocks->lines.item);
    iop_map_free(&blocks->by_place);
    iop_map_free(&blocks->seen);
}
