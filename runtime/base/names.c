#include "runtime/base/names.h"

#include "runtime/base/map.h"
#include "runtime/base/memory.h"

enum { RECENT = 64, BLOCK_SIZE = 16 << 10 };

/* In a large table each look-up misses the cache twice. But a node follows its reporter, and nodes
 * come round in the same order, so a name notes which was asked for after it. */
struct name_entry {
    struct name_entry *follower;
    uint64_t hash;
    /* The name comes next. */
};

/* A table of its own, because a map would keep each text twice, and reach it in one more step. */
struct iop_names {
    struct slot {
        uint64_t hash;
        struct name_entry *entry;
    } *slot;
    size_t count, capacity;
    struct slot recent[RECENT]; /* such as file systems, which would come between the others */
    struct name_entry *previous;
    IOP_VECTOR(char *) blocks; /* where the entries are, side by side */
    char *room;
    size_t room_left;
};

static struct iop_name *name_of(struct name_entry *entry) {
    return (struct iop_name *)(entry + 1);
}

struct iop_names *iop_names_create(void) {
    return iop_alloc(sizeof(struct iop_names));
}

void iop_names_destroy(struct iop_names *names) {
    if (!names)
        return;
    IOP_EACH (block, names->blocks)
        free(*block);
    free(names->blocks.item);
    free(names->slot);
    free(names);
}

static bool has_text(struct name_entry *entry, const char *text, size_t length) {
    return name_of(entry)->length == length && memcmp(name_of(entry)->text, text, length) == 0;
}

/* The slot that has the text, or the empty one where it belongs. */
static struct slot *find(const struct iop_names *names, const char *text, size_t length,
                         uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct slot *slot = &names->slot[i & (names->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && has_text(slot->entry, text, length)))
            return slot;
    }
}

static void grow(struct iop_names *names) {
    struct slot *old = names->slot, *end = old ? old + names->capacity : NULL;
    names->capacity = old ? 2 * names->capacity : 16;
    names->slot = iop_alloc(names->capacity * sizeof *names->slot);
    for (const struct slot *slot = old; slot != end; slot++)
        if (slot->entry)
            *find(names, name_of(slot->entry)->text, name_of(slot->entry)->length, slot->hash) =
                *slot;
    free(old);
}

static struct name_entry *make_entry(struct iop_names *names, const char *text, size_t length,
                                     uint64_t hash) {
    enum { ALIGNMENT = _Alignof(struct name_entry) };
    size_t size = (sizeof(struct name_entry) + sizeof(struct iop_name) + length + ALIGNMENT) /
                  ALIGNMENT * ALIGNMENT;
    if (size > names->room_left) {
        names->room_left = IOP_MAX(size, IOP_MIN(size * (names->count + 2), BLOCK_SIZE));
        names->room = *IOP_PUSH(names->blocks) = iop_alloc(names->room_left);
    }
    struct name_entry *entry = (struct name_entry *)names->room;
    names->room += size;
    names->room_left -= size;
    entry->hash = hash;
    name_of(entry)->id = (uint32_t)names->count++;
    name_of(entry)->length = (uint32_t)length;
    memcpy(name_of(entry)->text, text, length);
    return entry;
}

static struct name_entry *look_up(struct iop_names *names, const char *text, size_t length,
                                  uint64_t hash) {
    if (2 * names->count >= names->capacity)
        grow(names);
    struct slot *slot = find(names, text, length, hash);
    if (!slot->entry)
        *slot = (struct slot){ hash, make_entry(names, text, length, hash) };
    return slot->entry;
}

const struct iop_name *iop_intern(struct iop_names *names, const char *text, size_t length) {
    uint64_t hash = iop_hash(text, length);
    struct slot *recent = &names->recent[hash % RECENT];
    if (recent->hash == hash && recent->entry && has_text(recent->entry, text, length))
        return name_of(recent->entry);
    struct name_entry *entry = names->previous ? names->previous->follower : NULL;
    if (!entry || entry->hash != hash || !has_text(entry, text, length)) {
        entry = look_up(names, text, length, hash);
        if (names->previous)
            names->previous->follower = entry;
    }
    __builtin_prefetch(entry->follower);
    names->previous = entry;
    *recent = (struct slot){ hash, entry };
    return name_of(entry);
}

void iop_names_prefetch(const struct iop_names *names, const char *text, size_t length) {
    if (names->capacity > 0)
        __builtin_prefetch(&names->slot[iop_hash(text, length) & (names->capacity - 1)]);
}

const struct iop_name *iop_names_find(const struct iop_names *names, const char *text,
                                      size_t length) {
    struct name_entry *entry =
        names->capacity > 0 ? find(names, text, length, iop_hash(text, length))->entry : NULL;
    return entry ? name_of(entry) : NULL;
}

const struct iop_name *iop_intern_text(struct iop_names *names, const char *text) {
    return iop_intern(names, text, strlen(text));
}

int iop_intern_checked(struct iop_names *names, const char *text, const struct iop_name **name,
                       struct iop_error *err) {
    size_t length = strlen(text);
    if (length == 0 || length > IOP_NAME_LIMIT)
        return iop_fail(err, "expected a name of 1 to %d bytes, got \"%.40s\"", IOP_NAME_LIMIT,
                        text);
    *name = iop_intern(names, text, length);
    return 0;
}

const struct iop_name *iop_fs_of_cluster(struct iop_names *names, const struct iop_name *fs,
                                         const struct iop_name *cluster) {
    char *text = iop_format("%s@%s", fs->text, cluster->text);
    const struct iop_name *name = iop_intern(names, text, strnlen(text, IOP_NAME_LIMIT));
    free(text);
    return name;
}

size_t iop_short_length(const char *host) {
    bool is_address = host[strspn(host, "0123456789.")] == '\0';
    return is_address || *host == '.' ? strlen(host) : strcspn(host, ".");
}

bool iop_is_local_fs(const char *fs) {
    size_t length = strlen("local");
    return strncmp(fs, "local", length) == 0 && (fs[length] == '\0' || fs[length] == '-');
}

bool iop_is_shared_fs(const char *fs) {
    return !iop_is_local_fs(fs) && strcmp(fs, IOP_OTHER_FS) != 0;
}
