#include "tools/probe/platform.h"

#include "runtime/base/scan.h"
#include "runtime/hpc/mount_names.h"
#include "runtime/system/disk.h"

#include <stdio.h>
#include <sys/utsname.h>

#define SET(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

struct mount {
    const char *device, *folder, *type, *source, *options;
};

/* Empty if it cannot be read. The caller frees it. */
static char *text_of(const char *root, const char *path) {
    struct iop_buffer text = { 0 };
    char *whole = iop_format("%s%s", root, path);
    iop_read_file(whole, &text);
    free(whole);
    return iop_buffer_text(&text);
}

/* The kernel writes a blank as \040. */
static char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; to++) {
        bool is_code = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_code ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        from += is_code ? 4 : 1;
    }
    *to = '\0';
    return text;
}

/* The last of the deepest, from lines such as "32 2 254:0 / /mnt rw - ext4 /dev/vda rw". A folder
 * that is bound onto itself, as systemd's ReadWritePaths does, is still the same file system. */
static struct mount find_mount(char *mountinfo, const char *path) {
    enum { DEVICE = 2, FOLDER = 4, WORDS };
    struct mount found = { "", "", "", "", "" };
    for (char *line = NULL; (line = strsep(&mountinfo, "\n"));) {
        char *rest = strstr(line, " - ");
        char *word[WORDS];
        if (!rest)
            continue;
        for (size_t i = 0; i < WORDS; i++)
            word[i] = iop_next_word(&line);
        const char *folder = unescape(word[FOLDER]);
        if (strlen(folder) < strlen(found.folder) || !iop_lies_in(path, folder, strlen(folder)) ||
            strcmp(word[DEVICE], found.device) == 0)
            continue;
        rest += strlen(" - ");
        found.device = word[DEVICE];
        found.folder = folder;
        found.type = iop_next_word(&rest);
        found.source = iop_next_word(&rest);
        found.options = iop_next_word(&rest);
    }
    return found;
}

static bool is(const struct mount *mount, const char *type) {
    return strcmp(mount->type, type) == 0;
}

static const char *setting(const struct iop_config *config, const char *section, const char *key) {
    const char *text = iop_config_get(config, section, key);
    return text ? text : iop_config_option(config, section, key)->fallback;
}

static bool goes_by_mount(const struct mount *mount, const struct iop_config *config) {
    unsigned naming = 0;
    while (iop_nfs_namings[naming] &&
           strcmp(iop_nfs_namings[naming], setting(config, "mountstats", "name")) != 0)
        naming++;
    return iop_nfs_goes_by_mount(naming, mount->source, iop_nfs_is_multipath(mount->options));
}

static void name_fs(const struct mount *mount, const struct iop_config *config,
                    struct iop_platform *platform) {
    const char *source = mount->source, *export = strstr(source, ":/");
    const char *device = strrchr(source, '/'), *leaf = strrchr(mount->folder, '/');
    bool is_nfs = is(mount, "nfs") || is(mount, "nfs4");
    if (is(mount, "lustre") && export)
        SET(platform->fs, "%.*s", (int)strcspn(export + 2, "/"), export + 2);
    else if (is(mount, "gpfs"))
        SET(platform->fs, "%s", device ? device + 1 : source);
    else if (is_nfs && goes_by_mount(mount, config))
        SET(platform->fs, "%s", mount->folder);
    else if (is_nfs)
        SET(platform->fs, "%.*s",
            (int)iop_nfs_name_length(source,
                                     strtoull(setting(config, "mountstats", "depth"), NULL, 10)),
            source);
    else if (iop_starts_with(source, "/dev/") || is(mount, "zfs") || !leaf || !leaf[1])
        SET(platform->fs, "%s", setting(config, "diskstats", "fs"));
    else
        SET(platform->fs, "%s", leaf + 1);
}

/* NFS has the protocol's among its options. A module that is not the kernel's own tells its. */
static void find_fs_version(const struct mount *mount, const char *root,
                            struct iop_platform *platform) {
    char *path = is(mount, "lustre") ? iop_strdup("/sys/fs/lustre/version")
                                     : iop_format("/sys/module/%s/version", mount->type);
    char *text = text_of(root, path);
    const char *option = strstr(mount->options, ",vers=");
    const char *version = option ? option + strlen(",vers=") : text;
    int length = (int)strcspn(version, ",\n");
    SET(platform->fs_version, "%s%s%.*s", mount->type, length ? " " : "", length, version);
    free(text);
    free(path);
}

static void find_os(const char *root, struct iop_platform *platform) {
    static const char *const paths[] = { "/etc/os-release", "/usr/lib/os-release" };
    for (size_t i = 0; i < IOP_COUNT_OF(paths) && !*platform->os; i++) {
        char *text = text_of(root, paths[i]), *rest = text;
        for (const char *line = NULL; (line = strsep(&rest, "\n"));) {
            if (!iop_starts_with(line, "PRETTY_NAME="))
                continue;
            line += strlen("PRETTY_NAME=");
            bool is_quoted = *line == '"' || *line == '\'';
            SET(platform->os, "%.*s", (int)strlen(line) - 2 * is_quoted, line + is_quoted);
        }
        free(text);
    }
}

void iop_platform_of(const char *folder, const char *root, const struct iop_config *config,
                     struct iop_platform *platform) {
    struct utsname kernel;
    char *path = realpath(folder, NULL), *mountinfo = text_of(root, "/proc/self/mountinfo");
    struct mount mount = find_mount(mountinfo, path ? path : folder);
    *platform = (struct iop_platform){ .is_memory = is(&mount, "tmpfs") || is(&mount, "ramfs") };
    name_fs(&mount, config, platform);
    find_fs_version(&mount, root, platform);
    find_os(root, platform);
    if (uname(&kernel) == 0)
        SET(platform->kernel, "%s", kernel.release);
    free(mountinfo);
    free(path);
}
