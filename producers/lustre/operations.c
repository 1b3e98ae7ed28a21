#include "producers/lustre/operations.h"

#include "runtime/base/scan.h"

#define NAME(text, counter) { text, sizeof(text) - 1, IOP_##counter }

enum { LETTERS = 'z' - 'a' + 1, MOST_WITH_A_LETTER = 6 };

/* By their first letter, because a job_stats can have a million lines. */
static const struct name {
    const char *text;
    size_t length;
    enum iop_counter counter;
} names[LETTERS][MOST_WITH_A_LETTER + 1] = {
    ['c' - 'a'] = { NAME("close", CLOSES), NAME("create", CREATE) },
    ['f' - 'a'] = { NAME("fsync", SYNC) },
    ['g' - 'a'] = { NAME("getattr", STAT), NAME("getxattr", GETXATTR) },
    ['l' - 'a'] = { NAME("link", LINK), NAME("listxattr", GETXATTR) },
    ['m' - 'a'] = { NAME("mknod", CREATE), NAME("mkdir", MKDIR) },
    ['o' - 'a'] = { NAME("open", OPENS) },
    ['p' - 'a'] = { NAME("punch", TRUNCATE) },
    ['r' - 'a'] = { NAME("read_bytes", READ_BYTES), NAME("read", READ_BYTES), NAME("rmdir", RMDIR),
                    NAME("rename", RENAME), NAME("readdir", READDIR),
                    NAME("removexattr", SETXATTR) },
    ['s' - 'a'] = { NAME("setattr", SETATTR), NAME("symlink", LINK), NAME("sync", SYNC),
                    NAME("statfs", STATFS), NAME("setxattr", SETXATTR) },
    ['t' - 'a'] = { NAME("truncate", TRUNCATE) },
    ['u' - 'a'] = { NAME("unlink", UNLINK) },
    ['w' - 'a'] = { NAME("write_bytes", WRITE_BYTES), NAME("write", WRITE_BYTES) },
};

/* Every name has 4 to 12 letters, for which three loads cost less than a call of memcmp. */
static bool is_same(const char *name, const char *known, size_t length) {
    size_t last = length - 4, middle = last / 2;
    return memcmp(name, known, 4) == 0 && memcmp(name + middle, known + middle, 4) == 0 &&
           memcmp(name + last, known + last, 4) == 0;
}

enum iop_counter iop_lustre_counter_named(const char *name, size_t length,
                                          enum iop_lustre_role role) {
    /* A server's "create" is the MDS stocking up on objects, and no job's doing. */
    if (role != IOP_LUSTRE_CLIENT && *name == 'c' && length == strlen("create"))
        return IOP_COUNTER_COUNT;
    if (*name < 'a' || *name > 'z')
        return IOP_COUNTER_COUNT;
    for (const struct name *known = names[*name - 'a']; known->text; known++)
        if (known->length == length && is_same(name, known->text, length))
            return known->counter;
    return IOP_COUNTER_COUNT;
}

uint64_t iop_lustre_counters_of(enum iop_lustre_role role) {
    uint64_t data = IOP_BIT(IOP_OPENS) - 1;
    uint64_t all = data | (IOP_OPERATIONS & ~IOP_BIT(IOP_LOOKUP) & ~IOP_BIT(IOP_INODE_UPDATE));
    if (role == IOP_LUSTRE_CLIENT)
        return all;
    if (role == IOP_LUSTRE_MDT)
        return all & ~IOP_BIT(IOP_READDIR);
    return data | IOP_BIT(IOP_STAT) | IOP_BIT(IOP_SETATTR) | IOP_BIT(IOP_SYNC) |
           IOP_BIT(IOP_TRUNCATE) | IOP_BIT(IOP_STATFS);
}

/* The fraction is a count of its unit, which old versions did not pad with zeros. */
uint64_t iop_lustre_nanoseconds(const char *text) {
    uint64_t seconds = 0, fraction = 0;
    const char *rest = iop_scan_digits(iop_skip_blanks(text), &seconds);
    if (rest && *rest == '.')
        rest = iop_scan_digits(rest + 1, &fraction);
    if (!rest)
        return 0;
    bool is_micro = fraction > 0 && fraction < IOP_SECOND && strstr(rest, "usecs");
    return iop_lustre_join_time(seconds, is_micro ? fraction * 1000 : fraction);
}

iop_time iop_lustre_time(const char *text) {
    const iop_time year_2001 = 1000000000 * IOP_SECOND;
    iop_time time = (iop_time)(iop_lustre_nanoseconds(text) / 1000);
    return time >= year_2001 ? time : IOP_NO_TIME;
}
