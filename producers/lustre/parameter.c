#include "producers/lustre/parameter.h"

#include "runtime/base/scan.h"

#include <ctype.h>

enum { INDEX_DIGITS = 4, INSTANCE_DIGITS = 16, LONGEST_FS = 8 };

static const char hex[] = "0123456789abcdefABCDEF";

struct parameter_word {
    const char *text;
    size_t length;
};

static bool is(struct parameter_word word, const char *text) {
    return strlen(text) == word.length && memcmp(word.text, text, word.length) == 0;
}

static bool is_alphanumeric(char c) {
    return iop_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

size_t iop_lustre_name_length(const char *line) {
    const char *equals = is_alphanumeric(*line) ? strchr(line, '=') : NULL;
    if (!equals)
        return 0;
    for (const char *at = line; at < equals; at++)
        if (!is_alphanumeric(*at) && *at != '.' && *at != '-' && *at != '_' && *at != '@' &&
            *at != ':')
            return 0;
    return (size_t)(equals - line) + 1;
}

/* What the text after a dash makes a device, and how long it is. */
static enum iop_lustre_role role_after(const char *text, size_t *length) {
    bool is_ost = iop_starts_with(text, "OST");
    if (is_ost || iop_starts_with(text, "MDT")) {
        *length = strlen("OST") + INDEX_DIGITS;
        if (strspn(text + strlen("OST"), hex) != INDEX_DIGITS)
            return IOP_LUSTRE_ANYONE;
        return is_ost ? IOP_LUSTRE_OST : IOP_LUSTRE_MDT;
    }
    *length = strspn(text, hex);
    return *length > 0 ? IOP_LUSTRE_CLIENT : IOP_LUSTRE_ANYONE;
}

static void set_device(struct iop_lustre_parameter *parameter, struct parameter_word device,
                       const char *dash, struct iop_names *names) {
    if (!names)
        return;
    parameter->fs = iop_intern(names, device.text, (size_t)(dash - device.text));
    parameter->device = iop_intern(names, device.text, device.length);
}

static enum iop_lustre_content content_of(struct parameter_word type, enum iop_lustre_role role,
                                          struct parameter_word leaf) {
    static const char *const levels[] = { "kbytestotal", "kbytesfree", "kbytesavail", "filestotal",
                                          "filesfree" };
    bool is_own = role == IOP_LUSTRE_CLIENT ? is(type, "llite")
                  : role == IOP_LUSTRE_OST  ? is(type, "obdfilter")
                                            : is(type, "mdt") || is(type, "mds");
    /* An MDT's "stats" were its metadata operations only in 1.8, where its type was mds. */
    if (is_own && (is(leaf, is(type, "mdt") ? "md_stats" : "stats") || is(leaf, "job_stats")))
        return IOP_LUSTRE_COUNTERS;
    if (is_own && is(leaf, "uuid"))
        return IOP_LUSTRE_UUID;
    bool is_store = is_own || (type.length > 4 && iop_starts_with(type.text, "osd-"));
    for (size_t i = 0; i < IOP_COUNT_OF(levels) && is_store && role != IOP_LUSTRE_CLIENT; i++)
        if (is(leaf, levels[i]))
            return (enum iop_lustre_content)(IOP_LUSTRE_KBYTES_TOTAL + i);
    return IOP_LUSTRE_OTHER;
}

/* By the last three words: type, device and leaf. A file system's name can have dashes itself. */
static struct iop_lustre_parameter classify(struct parameter_word whole, char separator,
                                            struct iop_names *names) {
    struct iop_lustre_parameter parameter = { 0 };
    struct parameter_word word[3] = { 0 };
    for (size_t i = 3; i-- > 0;) {
        const char *before = memrchr(whole.text, separator, whole.length);
        const char *start = before ? before + 1 : whole.text;
        word[i] = (struct parameter_word){ start, (size_t)(whole.text + whole.length - start) };
        whole.length = before ? (size_t)(before - whole.text) : 0;
    }
    const char *dash = memrchr(word[1].text, '-', word[1].length);
    size_t length = 0;
    parameter.role =
        dash && dash > word[1].text ? role_after(dash + 1, &length) : IOP_LUSTRE_ANYONE;
    if (parameter.role == IOP_LUSTRE_ANYONE || word[1].length > IOP_NAME_LIMIT ||
        dash + 1 + length != word[1].text + word[1].length)
        return (struct iop_lustre_parameter){ 0 };
    parameter.content = content_of(word[0], parameter.role, word[2]);
    parameter.is_job_stats = parameter.content == IOP_LUSTRE_COUNTERS && is(word[2], "job_stats");
    if (parameter.content != IOP_LUSTRE_OTHER)
        set_device(&parameter, word[1], dash, names);
    return parameter;
}

struct iop_lustre_parameter iop_lustre_parameter_named(const char *name, size_t length,
                                                       struct iop_names *names) {
    return classify((struct parameter_word){ name, length - 1 }, '.', names);
}

/* The longest name that ends at the dash, begins a word, and is short enough for Lustre. */
static const char *start_of_fs(const char *path, const char *dash) {
    const char *start = NULL;
    for (const char *at = dash; at > path && dash - at < LONGEST_FS;) {
        if (!isalnum((unsigned char)*--at) && *at != '-' && *at != '_')
            break;
        if (isalnum((unsigned char)*at) && (at == path || !isalnum((unsigned char)at[-1])))
            start = at;
    }
    return start;
}

/* Other files of Lustre's, such as those of exports or of a client's link to a target, repeat what
 * is counted elsewhere. */
static bool is_foreign(const char *path, const struct iop_name *device) {
    const char *rest = device ? strstr(path, device->text) : NULL;
    return strstr(path, "proc/fs/lustre/") || strstr(path, "sys/fs/lustre/") ||
           strstr(path, "debug/lustre/") ||
           (rest && (strstr(rest, "exports") || strstr(rest, "-osc-") || strstr(rest, "-mdc-")));
}

struct iop_lustre_parameter iop_lustre_parameter_at(const char *path, struct iop_names *names) {
    /* A copy may end in ".gz" or the like, and a member of an archive ends in a bracket. */
    const char *slash = strrchr(path, '/'), *leaf = slash ? slash : path;
    struct iop_lustre_parameter parameter = classify(
        (struct parameter_word){ path, (size_t)(leaf - path) + strcspn(leaf, ".)") }, '/', names);
    if (parameter.content != IOP_LUSTRE_OTHER)
        return parameter;
    parameter = (struct iop_lustre_parameter){ .content = IOP_LUSTRE_COUNTERS,
                                               .is_job_stats = strstr(leaf, "job_stats") };
    for (const char *dash = strchr(path, '-'); dash; dash = strchr(dash + 1, '-')) {
        size_t length = 0;
        enum iop_lustre_role role = role_after(dash + 1, &length);
        const char *start = start_of_fs(path, dash);
        if (start && role != IOP_LUSTRE_ANYONE &&
            (role != IOP_LUSTRE_CLIENT || length == INSTANCE_DIGITS)) {
            parameter.role = role;
            set_device(&parameter,
                       (struct parameter_word){ start, (size_t)(dash - start) + 1 + length }, dash,
                       names);
        }
    }
    return is_foreign(path, parameter.device) ? (struct iop_lustre_parameter){ 0 } : parameter;
}

void iop_lustre_reading_init(const struct iop_lustre_parameter *parameter,
                             struct iop_reading *reading) {
    iop_reading_init(reading, false);
    reading->fs = parameter->fs;
    reading->metadata_target = parameter->role == IOP_LUSTRE_MDT;
    if (parameter->role == IOP_LUSTRE_CLIENT) {
        reading->part = parameter->device;
    } else {
        reading->side = IOP_SERVER;
        reading->node = parameter->device;
    }
}
