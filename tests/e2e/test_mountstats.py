"""NFS mounts: which counters are taken, and that each superblock counts once."""

import pytest

from harness import wait_for
from snapshots import Watched, expected_in, log_of, parts, pick, read, total, totals

STATS, INFO = "/proc/self/mountstats", "/proc/self/mountinfo"
ROOT_MOUNT = "device /dev/sda1 mounted on / with fstype ext4\n"
SERVER, EVERY = ("-o", "mountstats.layer=server"), ("-o", "mountstats.every_mount=yes")


def mount(export="fir:/home", folder="/home", written=0, age=100, version=3, calls=None):
    operations = "".join(f"\t{name:>12}: {count} {count} 0 10 10 1 2 {ms} 0\n"
                         for name, (count, ms) in (calls or {"WRITE": (1, 3)}).items())
    return (f"device {export} mounted on {folder} with fstype nfs{'4' * (version == 4)} "
            f"statvers=1.1\n\topts:\trw,vers={version}\n\tage:\t{age}\n"
            f"\tevents:\t{' '.join(str(number) for number in range(101, 128))}\n"
            f"\tbytes:\t900 {written} 30 0 500 {written // 2} 1 1\n"
            f"\txprt:\ttcp 1 1 1 0 0 6 6 0 6 0 2 0 0\n\tper-op statistics\n{operations}\n")


def info(minor, export="fir:/home", folder="/home"):
    return f"9{minor} 1 0:{minor} / {folder} rw shared:7 - nfs {export} rw,vers=3\n"


def test_the_layers_are_kept_apart(iopulse):
    text = mount(written=800, version=4, calls={
        "READ": (2, 5), "READ_PLUS": (1, 1), "WRITE": (4, 7), "OPEN": (6, 9), "CLOSE": (5, 2)})
    keys = ("read_bytes", "write_bytes", "read_ops", "write_ops", "opens", "closes",
            "read_time_us", "write_time_us", "operation_time_us")
    assert pick(read(iopulse, "parse", text)[0], *keys) == [
        (930, 800, 3, 4, 105, 118, 6000, 7000, {})]
    assert pick(read(iopulse, "parse", text, *SERVER)[0], *keys) == [
        (500, 400, 3, 4, 6, 5, 6000, 7000, {"open": 9000, "close": 2000})]
    assert pick(read(iopulse, "parse", mount(), *SERVER)[0], "opens") == [(None,)]


@pytest.mark.parametrize("version, made", [(3, "create"), (4, "mkdir")])
def test_calls_are_metadata_operations(iopulse, version, made):
    calls = {"NULL": (9, 9), "GETATTR": (10, 4), "ACCESS": (5, 1), "CREATE": (2, 30),
             "READDIRPLUS": (3, 6)}
    records, _ = read(iopulse, "parse", mount(version=version, calls=calls))
    assert pick(records, "meta", "meta_time_us", "operation_time_us") == [
        ({"stat": 15, made: 2, "readdir": 3}, 41000, {"stat": 5000, made: 30000, "readdir": 6000})]


def test_an_overflowed_time_costs_only_itself(iopulse):
    calls = {"GETATTR": (10, 4), "ACCESS": (5, 2**64 - 7), "LOOKUP": (1, 2)}
    records, said = read(iopulse, "parse", mount(calls=calls))
    assert (said, pick(records, "meta_ops", "meta_time_us", "operation_time_us")) == (
        "", [(16, None, {"lookup": 2000})])


@pytest.mark.parametrize("depth, names", [
    (0, ["fir", "fir", "[fd00::1]"]), (1, ["fir:/home", "fir", "[fd00::1]:/x"]),
    (3, ["fir:/home/u1", "fir", "[fd00::1]:/x"])])
def test_names(iopulse, depth, names):
    text = (mount("fir:/home/u1/", "/a\\040b", 1) + mount("fir:/", "/c", 2) +
            mount("[fd00::1]:/x", "/c", 3))
    records, _ = read(iopulse, "parse", text, "-o", f"mountstats.depth={depth}")
    assert pick(records, "fs", "device") == list(zip(names, ["/a b", "/c", "/c (2)"]))


@pytest.mark.parametrize("second, count", [
    (mount("fir:/home/u2", "/u2", 10**6), 1),
    (mount("fir:/home/u2", "/u2", 10**6 + 512, age=101), 1),  # it moved on between the two
    (mount("fir:/data", "/data", 2 * 10**6), 2),
    (mount("fir:/data", "/data", 10**6, age=50), 2),
    (mount("yew:/home", "/yew", 10**6), 2),
    (mount(written=10**6, version=4), 2),
])
def test_without_mountinfo_the_text_tells_superblocks_apart(iopulse, second, count):
    assert len(read(iopulse, "parse", mount(written=10**6) + second)[0]) == count


@pytest.mark.parametrize("order", [1, -1])
def test_mountinfo_overrules_the_text(iopulse, order):
    files = {STATS: mount() + mount(folder="/b", written=77) + mount(),
             INFO: info(5) + info(5, folder="/b") + info(6)}
    records, _ = read(iopulse, "parse", parts(dict(list(files.items())[::order])), "--strict")
    assert pick(records, "device", "write_bytes") == [("0:5", 0), ("0:6", 0)]


def test_thousands_of_home_folders_are_one_file_system(iopulse):
    def snapshot(written):
        homes = [(f"fir:/home/u{number}", f"/home/u{number}") for number in range(3000)]
        return parts({INFO: "".join(info(n % 2, *home) for n, home in enumerate(homes)),
                      STATS: "".join(mount(*home, written) for home in homes)})
    found = totals(iopulse, log_of(snapshot(0), snapshot(50)))
    assert {fs: sums["write_bytes"] for fs, sums in found.items()} == {"fir": 100}


@pytest.mark.parametrize("damage, complaint", [
    (("\t900 ", "\t9x0 "), ':5: skipped: /home: number 1 of "bytes:" is not a count: "9x0"'),
    ((" 30 0 500 0 1 1", ""), '"bytes:" has 2 numbers, and needs 6'),
    ((" 1 2 3 0\n", "\n"), '"WRITE:" has fewer than 8 numbers'),
    (("bytes:", "other:"), 'the mount of fir:/home /home has no line "bytes:"'),
    (("fir:/home", ""), "an NFS mount without a server"),
    ((" with fstype nfs", ""), "as if the line had been cut"),
])
def test_a_damaged_mount_costs_only_itself(iopulse, damage, complaint):
    records, said = read(iopulse, "parse", mount().replace(*damage) + mount("yew:/x", "/x"))
    assert complaint in said and pick(records, "fs") == [("yew",)]


@pytest.mark.parametrize("age, written", [(20, 5000), (70, 0)])
def test_a_mount_that_is_newer_than_the_last_read_counts_from_zero(iopulse, age, written):
    text = (f"# iopulse 1700000000 n1\n==> {STATS} <== \n{mount()}"
            f"# iopulse 1700000060 n1\n==> {STATS} <==\n{mount(age=160)}"
            + mount("fir:/u1", "/u1", 5000, age))
    [sums] = [record for record in read(iopulse, "replay", text)[0] if record["type"] == "totals"]
    assert sums["all"]["write_bytes"] == written


def test_live_mounts_come_and_go(agent):
    def files(*mounts):
        return {STATS: ROOT_MOUNT + "".join(mount(export, folder, written, age)
                                            for _, export, folder, written, age in mounts),
                INFO: "".join(info(*each[:3]) for each in mounts)}

    def shown(*mounts):
        return pick(node.show(files(*mounts)), "fs", "write_bytes", "reset")
    u1, u2, data = (5, "fir:/u1", "/u1"), (5, "fir:/u2", "/u2"), (6, "yew:/d", "/d")
    node = Watched(agent, "mountstats", files())
    assert shown((*u1, 1000, 10)) == []
    assert shown((*u1, 1300, 20), (*u2, 1300, 20), (*data, 7, 5)) == [("fir", 300, False)]
    assert shown((*u2, 1350, 30)) == [("fir", 50, False)]
    assert shown((*u2, 2000, 0)) == [("fir", 2000, True)]
    wait_for(lambda: ("yew", "leaving") in pick(node.service.records("progress"), "fs", "state"),
             "the unmounted file system to leave")
    late = files((*u2, 2001, 9))
    late[STATS] += mount("fir:/u3", "/u3", 2001, 9)
    assert pick(node.show(late), "write_bytes") == [(1,)]
    assert node.service.stderr() == ""


def test_captures(iopulse, shared):
    for path, expected in expected_in(shared, "mountstats").items():
        programs, server = (iopulse.json("parse", path, "--strict", *EVERY, *layer)
                            for layer in ((), SERVER))
        found = {"NFS mounts": len(programs),
                 "vfs opens, every mount summed": total(programs, "opens")}
        for layer, records in ("application", programs), ("server", server):
            for way in "read", "write":
                found[f"{layer} {way} bytes, every mount summed"] = total(records, f"{way}_bytes")
        assert expected and {key: found[key] for key in expected} == expected, path
    mixed = iopulse.json("parse", shared / "data/mountstats/pcp-mixed.txt")
    assert pick(mixed, "read_bytes") == [(167,), (0,)]


def test_field_cases(iopulse, shared):
    def case(name):
        return (shared / f"cases/field/mountstats/{name}.txt").read_text()
    keys = "read_bytes", "write_bytes"
    records, _ = read(iopulse, "parse", case("variants"), "--strict")
    assert pick(records, "device", "read_ops", "write_ops", *keys) == [
        ("/mnt/a", 1, 2, 4096, 8192), ("/mnt/b two", 3, 4, 54096, 16384),
        ("/mnt/c", 5, 6, 20480, 24576), ("/mnt/d", 7, 8, 28672, 32768)]
    assert pick(read(iopulse, "parse", case("variants"), *SERVER)[0], *keys) == [
        (4096, 8192), (12288, 16384), (20480, 24576), (28672, 32768)]
    for text in case("duplicates"), case("duplicates") + case("duplicates-mountinfo"):
        records, _ = read(iopulse, "parse", text, "--strict")
        assert [total(records, key) for key in keys] == [45056, 90112]
    found = totals(iopulse, log_of(case("remount-1"), case("remount-2")))
    assert pick(found.values(), *keys) == [(12288, 36864)]
