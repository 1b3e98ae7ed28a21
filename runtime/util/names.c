#include "runtime/util/names.h"

#include "runtime/util/map.h"
#include "runtime/util/memory.h"

/* A table of its own, because a map would keep each text twice, and reach it in one more step. */
struct iop_names {
    struct slot {
        uint64_t hash;
        struct iop_name *name;
    } *slot;
    size_t count, capacity;
};

struct iop_names *iop_names_create(void) {
    return iop_alloc(sizeof(struct iop_names));
}

void iop_names_destroy(struct iop_names *names) {
    if (!names)
        return;
    for (size_t i = 0; i < names->capacity; i++)
        free(names->slot[i].name);
    free(names->slot);
    free(names);
}

/* The slot that has the text, or the empty one where it belongs. */
static struct slot *find(const struct iop_names *names, const char *text, size_t length,
                         uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct slot *slot = &names->slot[i & (names->capacity - 1)];
        if (!slot->name || (slot->hash == hash && slot->name->length == length &&
                            memcmp(slot->name->text, text, length) == 0))
            return slot;
    }
}

static void grow(struct iop_names *names) {
    struct iop_names old = *names;
    names->capacity = old.capacity ? 2 * old.capacity : 16;
    names->slot = iop_alloc(names->capacity * sizeof *names->slot);
    for (size_t i = 0; i < old.capacity; i++) {
        struct slot slot = old.slot[i];
        if (slot.name)
            *find(names, slot.name->text, slot.name->length, slot.hash) = slot;
    }
    free(old.slot);
}

const struct iop_name *iop_intern(struct iop_names *names, const char *text, size_t length) {
    if (2 * names->count >= names->capacity)
        grow(names);
    uint64_t hash = iop_hash(text, length);
    struct slot *slot = find(names, text, length, hash);
    if (!slot->name) {
        *slot = (struct slot){ hash, iop_alloc(sizeof *slot->name + length + 1) };
        slot->name->id = (uint32_t)names->count++;
        slot->name->length = (uint32_t)length;
        memcpy(slot->name->text, text, length);
    }
    return slot->name;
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

size_t iop_short_length(const char *host) {
    bool is_address = host[strspn(host, "0123456789.")] == '\0';
    return is_address || *host == '.' ? strlen(host) : strcspn(host, ".");
}

bool iop_is_local_fs(const char *fs) {
    size_t length = strlen("local");
    return strncmp(fs, "local", length) == 0 && (fs[length] == '\0' || fs[length] == '-');
}
