#include "runtime/util/names.h"

#include "runtime/util/map.h"
#include "runtime/util/memory.h"

struct iop_names {
    struct iop_map by_text;
    IOP_VECTOR(struct iop_name *) all;
};

struct iop_names *iop_names_create(void) {
    return iop_alloc(sizeof(struct iop_names));
}

void iop_names_destroy(struct iop_names *names) {
    if (!names)
        return;
    IOP_EACH (name, names->all)
        free(*name);
    free(names->all.item);
    iop_map_free(&names->by_text);
    free(names);
}

const struct iop_name *iop_intern(struct iop_names *names, const char *text, size_t length) {
    struct iop_name *name = iop_map_get(&names->by_text, text, length);
    if (name)
        return name;
    name = iop_alloc(sizeof *name + length + 1);
    name->id = (uint32_t)names->all.count;
    name->length = (uint32_t)length;
    memcpy(name->text, text, length);
    *IOP_PUSH(names->all) = name;
    iop_map_put(&names->by_text, text, length, name);
    return name;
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
