#include "runtime/system/logins.h"

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/system/disk.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

/* A group's entry lists its members. */
enum { USER_ENTRY_SIZE = 16 << 10, GROUP_ENTRY_SIZE = 4 << 20, MOST_GROUPS = 65536 };

struct iop_logins {
    bool asks_system;
    struct iop_map by_uid, by_login; /* to the other name, which is empty if there is none */
    IOP_VECTOR(char *) texts;
};

static const char *remember(struct iop_logins *logins, struct iop_map *map, const char *key,
                            const char *name) {
    char *kept = iop_map_get(map, key, strlen(key));
    if (!kept) { /* the first line wins, as in the C library */
        kept = *IOP_PUSH(logins->texts) = iop_strdup(name);
        iop_map_put(map, key, strlen(key), kept);
    }
    return kept;
}

static int read_file(struct iop_logins *logins, const char *path, struct iop_error *err) {
    struct iop_buffer text = { 0 };
    int rc = iop_read_file(path, &text) ? iop_fail(err, "%s: %s", path, strerror(errno)) : 0;
    char *rest = iop_buffer_text(&text);
    rest += iop_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t number = 1; rc == 0 && rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        line = iop_trim(line);
        if (!*line || *line == '#')
            continue;
        const char *login = strsep(&line, ":");
        strsep(&line, ":");
        const char *uid = strsep(&line, ":");
        if (*login && uid && iop_scan_count(uid, &(uint64_t){ 0 })) {
            remember(logins, &logins->by_uid, uid, login);
            remember(logins, &logins->by_login, login, uid);
        } else {
            rc = iop_fail(err, "%s:%zu: expected LOGIN:x:UID, as \"getent passwd\" prints", path,
                          number);
        }
    }
    iop_buffer_free(&text);
    return rc;
}

struct iop_logins *iop_logins_open(const char *source, struct iop_error *err) {
    struct iop_logins *logins = iop_alloc(sizeof *logins);
    logins->asks_system = strcmp(source, IOP_SYSTEM_LOGINS) == 0;
    if (logins->asks_system || strcmp(source, IOP_NO_LOGINS) == 0 ||
        read_file(logins, source, err) == 0)
        return logins;
    iop_logins_close(logins);
    return NULL;
}

void iop_logins_close(struct iop_logins *logins) {
    if (!logins)
        return;
    IOP_EACH (text, logins->texts)
        free(*text);
    free((void *)logins->texts.item);
    iop_map_free(&logins->by_uid);
    iop_map_free(&logins->by_login);
    free(logins);
}

static const char *find_uid(struct iop_logins *logins, const char *login) {
    const char *known = iop_map_get(&logins->by_login, login, strlen(login));
    if (known || !logins->asks_system)
        return known ? known : "";
    struct passwd entry, *found = NULL;
    char texts[USER_ENTRY_SIZE];
    getpwnam_r(login, &entry, texts, sizeof texts, &found);
    char *uid = found ? iop_format("%u", found->pw_uid) : iop_strdup("");
    known = remember(logins, &logins->by_login, login, uid);
    free(uid);
    return known;
}

static const char *find_login(struct iop_logins *logins, const char *uid, uid_t number) {
    const char *known = iop_map_get(&logins->by_uid, uid, strlen(uid));
    if (known || !logins->asks_system)
        return known ? known : "";
    struct passwd entry, *found = NULL;
    char texts[USER_ENTRY_SIZE];
    getpwuid_r(number, &entry, texts, sizeof texts, &found);
    return remember(logins, &logins->by_uid, uid, found ? found->pw_name : "");
}

const char *iop_login_of(struct iop_logins *logins, const char *user) {
    uint64_t number = 0;
    if (!logins || !user || !iop_scan_count(user, &number) || number > UINT32_MAX ||
        *find_uid(logins, user))
        return user;
    const char *login = find_login(logins, user, (uid_t)number);
    return *login ? login : user;
}

/* Only a number that leads back, since two logins can share one. */
const char *iop_uid_of(struct iop_logins *logins, const char *user) {
    const char *uid = logins && user ? find_uid(logins, user) : "";
    return *uid && strcmp(iop_login_of(logins, uid), user) == 0 ? uid : user;
}

/* A directory may leave the members out of a group's entry, so this asks for the user's groups. */
bool iop_is_in_group(const char *login, const char *group) {
    struct passwd user, *found_user = NULL;
    struct group entry, *found_group = NULL;
    char *texts = iop_alloc(USER_ENTRY_SIZE + GROUP_ENTRY_SIZE);
    gid_t *groups = iop_alloc(MOST_GROUPS * sizeof *groups);
    int count = MOST_GROUPS;
    bool is_member = false;
    getpwnam_r(login, &user, texts, USER_ENTRY_SIZE, &found_user);
    getgrnam_r(group, &entry, texts + USER_ENTRY_SIZE, GROUP_ENTRY_SIZE, &found_group);
    if (found_user && found_group && getgrouplist(login, user.pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            is_member |= groups[i] == entry.gr_gid;
    free(groups);
    free(texts);
    return is_member;
}
