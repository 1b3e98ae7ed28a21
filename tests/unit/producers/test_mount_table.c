/* The names that the vfs source gives to the mounts in /proc/self/mountinfo. */
#include "tests/unit/unit.h"

#include "producers/vfs/mount_table.h"

#define DEVICE(major, minor) ((uint64_t)(major) << 32 | (minor))
#define NONE "(none)"

/* Of the device in the first line. */
static void assert_name(const char *lines, struct iop_nfs_settings nfs, const char *expected) {
    struct iop_names *names = iop_names_create();
    struct iop_mount_table table = { 0 };
    char *copy = iop_strdup(lines), *device = strchr(strchr(lines, ' ') + 1, ' ');
    uint64_t major = strtoul(device, &device, 10), minor = strtoul(device + 1, NULL, 10);
    for (char *rest = copy; rest;) {
        struct iop_error err = { "" };
        iop_mount_table_add(&table, &nfs, names, strsep(&rest, "\n"), &err);
        assert_string_equal(err.text, "");
    }
    const struct iop_vfs_mount *mount = iop_mount_table_find(&table, DEVICE(major, minor));
    assert_string_equal(mount ? mount->fs->text : NONE, expected);
    assert_int_equal(table.mounts.count, mount != NULL);
    free(copy);
    iop_mount_table_free(&table);
    iop_names_destroy(names);
}

struct naming {
    const char *lines, *name;
    struct iop_nfs_settings nfs;
};

static void assert_names(const struct naming *cases, size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_name(cases[i].lines, cases[i].nfs, cases[i].name);
}

TEST(each_kind_of_file_system_has_its_name) {
    static const struct naming cases[] = {
        { "9 1 923:8746 / /mnt/s rw shared:1 - lustre 10.0.0.1@tcp:/scratch rw,flock", "scratch" },
        { "9 1 923:8746 / /s rw - lustre 10.0.0.1@o2ib:10.0.0.2@o2ib:/my-fs/sub rw", "my-fs" },
        { "9 1 0:50 / /gpfs/w rw - gpfs work rw", "work" },
        { "9 1 0:50 / /gpfs/w rw - gpfs /dev/work rw", "work" },
        { "9 1 0:51 / /mnt/beegfs rw - beegfs beegfs_nodev rw,cfgFile=/etc/b.conf", "/mnt/beegfs" },
        { "9 1 0:52 / /ceph rw - ceph 10.0.0.1:6789,10.0.0.2:6789:/ rw,name=hpc", "/ceph" },
        { "9 1 0:53 / /mnt/weka rw - wekafs default rw,writecache", "/mnt/weka" },
        { "9 1 0:53 / /my\\040data rw shared:1 master:2 - wekafs  rw", "/my data" },
        { "9 1 8:1 / / rw - ext4 /dev/sda1 rw", "local" },
        { "9 1 259:3 / /tmp rw - xfs /dev/nvme0n1p3 rw", "local" },
        { "9 1 0:30 /@home /home rw - btrfs /dev/sda2 rw", "local" },
        { "9 1 7:0 / /image ro - squashfs /dev/loop0 ro", "other" },
        { "9 1 0:60 / /ceph rw - fuse.ceph-fuse ceph-fuse rw,user_id=0,group_id=0", "/ceph" },
        { "9 1 0:61 / /home/ada/far rw - fuse.sshfs ada@far: rw,user_id=1004,group_id=0", "other" },
    };
    assert_names(cases, IOP_COUNT_OF(cases));
}

TEST(nfs_follows_the_settings_of_mountstats) {
    static const struct naming cases[] = {
        { "9 1 0:40 / /home rw - nfs4 oak:/export/home rw,vers=4.2", "oak" },
        { "9 1 0:40 / /home rw - nfs [fe80::1]:/home rw,vers=3", "[fe80::1]" },
        { "9 1 0:40 / /home rw - nfs oak:/export/home rw", "oak:/export", { .depth = 1 } },
        { "9 1 0:40 / /home rw - nfs oak:/export rw", "/home", { .name = IOP_NFS_NAME_MOUNT } },
        { "9 1 0:40 / /vast rw - nfs 10.0.1.7:/ rw,remoteports=10.0.1.1-10.0.1.8", "/vast" },
    };
    assert_names(cases, IOP_COUNT_OF(cases));
}

#define WHOLE "9 1 0:51 / /beegfs rw - beegfs beegfs_nodev rw"
#define BOUND "10 1 0:51 /apps /opt/apps rw - beegfs beegfs_nodev rw"

TEST(a_bind_mount_is_no_further_file_system) {
    static const struct naming cases[] = {
        { WHOLE "\n" BOUND, "/beegfs" },
        { BOUND "\n" WHOLE, "/beegfs" },
        { WHOLE "\n11 1 0:51 / /again rw - beegfs beegfs_nodev rw", "/beegfs" },
        { BOUND, "/opt/apps" },
    };
    assert_names(cases, IOP_COUNT_OF(cases));
}

TEST(what_stores_no_data_is_left_out) {
    static const struct naming cases[] = {
        { "9 1 0:20 / /dev/shm rw - tmpfs tmpfs rw", NONE },
        { "9 1 0:21 / /home rw - autofs auto.home rw", NONE },
        { "9 1 0:22 / / rw - overlay overlay rw,lowerdir=/a", NONE },
        { "9 1 0:23 / /proc/cpuinfo rw - fuse.lxcfs lxcfs rw,user_id=0", NONE },
        { "9 1 0:24 / /mnt/ost0 ro - lustre /dev/sdb ro,svname=scratch-OST0000", NONE },
    };
    assert_names(cases, IOP_COUNT_OF(cases));
}

TEST(a_mount_point_that_is_too_long_for_a_name) {
    char *line = iop_format("9 1 0:51 / /%0*d rw - beegfs beegfs_nodev rw", IOP_NAME_LIMIT, 0);
    assert_name(line, (struct iop_nfs_settings){ 0 }, "other");
    free(line);
}

TEST(a_mount_that_the_table_lacks) {
    struct iop_names *names = iop_names_create();
    struct iop_vfs_mount remote = iop_unlisted_mount(names, DEVICE(0, 70), "nfs4");
    assert_string_equal(remote.fs->text, "other");
    assert_string_equal(remote.type->text, "nfs");
    assert_string_equal(iop_unlisted_mount(names, DEVICE(8, 1), "xfs").fs->text, "local");
    assert_null(iop_unlisted_mount(names, DEVICE(0, 71), "tmpfs").fs);
    iop_names_destroy(names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_file_system_has_its_name),
        cmocka_unit_test(nfs_follows_the_settings_of_mountstats),
        cmocka_unit_test(a_bind_mount_is_no_further_file_system),
        cmocka_unit_test(what_stores_no_data_is_left_out),
        cmocka_unit_test(a_mount_point_that_is_too_long_for_a_name),
        cmocka_unit_test(a_mount_that_the_table_lacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
