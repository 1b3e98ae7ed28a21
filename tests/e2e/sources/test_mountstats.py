"""NFS mounts: which counters are taken, and that each superblock counts once."""

import pytest

from fake_node import FakeNode, Inbox
from harness import of_type, wait_for
from snapshots import START, Watched, expected_in, log_of, parts, pick, put, read, total, totals

STATS, INFO = "/proc/self/mountstats", "/proc/self/mountinfo"
ROOT_MOUNT = "device /dev/sda1 mounted on / with fstype ext4\n"
PROGRAMS, EVERY = ("-o", "mountstats.layer=application"), ("-o", "mountstats.every_mount=yes")


def mount(export="fir:/home", folder="/home", written=0, age=100, version=3, calls=None,
          options="", cached=0):
    operations = "".join(f"\t{name:>12}: {count} {count} 0 10 10 1 2 {ms} 0\n"
                         for name, (count, ms) in (calls or {"WRITE": (1, 3)}).items())
    return (f"device {export} mounted on {folder} with fstype nfs{'4' * (version == 4)} "
            f"statvers=1.1\n\topts:\trw,vers={version}{options}\n\tage:\t{age}\n"
            f"\tevents:\t{' '.join(str(number) for number in range(101, 128))}\n"
            f"\tbytes:\t900 {cached} 30 0 500 {written} 1 1\n"
            f"\txprt:\ttcp 1 1 1 0 0 6 6 0 6 0 2 0 0\n\tper-op statistics\n{operations}\n")


def info(minor, export="fir:/home", folder="/home"):
    return f"9{minor} 1 0:{minor} / {folder} rw shared:7 - nfs {export} rw,vers=3\n"


def test_the_layers_are_kept_apart(iopulse):
    text = mount(written=400, cached=800, version=4, calls={
        "READ": (2, 5), "READ_PLUS": (1, 1), "WRITE": (4, 7), "OPEN": (6, 9), "CLOSE": (5, 2)})
    keys = ("read_bytes", "write_bytes", "read_ops", "write_ops", "opens", "closes",
            "read_time_us", "write_time_us", "operation_time_us")
    assert pick(read(iopulse, "parse", text)[0], *keys) == [
        (500, 400, 3, 4, 6, 5, 6000, 7000, {"open": 9000, "close": 2000})]
    assert pick(read(iopulse, "parse", text, *PROGRAMS)[0], *keys) == [
        (930, 800, 3, 4, 6, 118, 6000, 7000, {"open": 9000})]
    for layer in (), PROGRAMS:
        assert pick(read(iopulse, "parse", mount(), *layer)[0], "opens", "closes") == [(105, 118)]


def profile_of(iopulse, snapshots, *args):
    """Of a job that has the node to itself throughout."""
    (iopulse.folder / "jobs.txt").write_text(
        f"JobID|NodeList|Start|End\n1|n1|{START}|{START + 10 * (len(snapshots) - 1)}\n")
    records, _ = read(iopulse, "replay", log_of(*snapshots), "--jobs", "jobs.txt",
                      "--detail", *args)
    [profile] = of_type(records, "profile")
    return profile


@pytest.mark.parametrize("layer, size, doubts", [((), 100 << 17, []),
                                                 (PROGRAMS, 0, ["lower_bound"])])
def test_mapped_pages_are_no_small_requests(iopulse, layer, size, doubts):
    profile = profile_of(iopulse, [mount(written=calls << 17, calls={"WRITE": (calls, 1)})
                                   for calls in (5, 105)], *layer)
    assert pick([profile["write"]], "bytes", "small_fraction", "size_histogram") == [
        (size, 0, [{"upto": 1 << 17, "ops": 100}])]
    assert profile["doubts"] == doubts


def test_jobs_that_share_a_node_share_its_request_size(iopulse):
    (iopulse.folder / "jobs.txt").write_text(
        "JobID|NodeList|Start|End\n" + "".join(f"{job}|n1|{START}|{START + 10}\n" for job in "12"))
    log = log_of(*(mount(written=calls << 17, calls={"WRITE": (calls, 1)}) for calls in (5, 105)))
    records, _ = read(iopulse, "replay", log, "--jobs", "jobs.txt", "--detail", *PROGRAMS)
    assert [each["write"]["size_histogram"] for each in of_type(records, "profile")] == [
        [{"upto": 1 << 17, "ops": 50}]] * 2


def test_version_4_gives_no_zero_for_what_it_does_not_count(iopulse):
    profile = profile_of(iopulse, [mount(version=4, calls=dict.fromkeys(
        ["OPEN", "CLOSE", "CREATE", "SYMLINK", "COPY"], (count, 1))) for count in (1, 8)])
    assert (profile["opens"], profile["meta"]) == (7, {"mkdir": 7, "link": 7})
    assert (profile["doubts"], profile["write"]["bytes_high"]) == (["lower_bound"], None)


def test_a_snapshot_that_lacks_its_last_lines_is_no_restart(iopulse):
    texts = [mount(written=10**9 + step, age=100 + 10 * step,
                   calls={"GETATTR": (5, 1), "ACCESS": (50 + step, 1)}) for step in range(4)]
    texts[1] = texts[1][:texts[1].index("\t      ACCESS")]
    profile = profile_of(iopulse, texts)
    assert (profile["write"]["bytes"], profile["meta"]["stat"]) == (3, 3)


@pytest.mark.parametrize("has_info", [False, True])
@pytest.mark.parametrize("naming", ["name=auto", "name=mount", "depth=1"])
def test_a_superblock_counts_once_while_its_mounts_come_and_go(iopulse, has_info, naming):
    def snapshot(step, users):
        places = [(f"fir:/{user}", f"/{user}") for user in users]
        return parts({STATS: "".join(mount(*place, 10**6 + 100 * step, 500 + 10 * step)
                                     for place in places),
                      INFO: "".join(info(5, *place) for place in places if has_info)})
    log = log_of(*map(snapshot, range(6), ["a", "ab", "b", "b", "ab", "c"]))
    assert total(totals(iopulse, log, "-o", f"mountstats.{naming}").values(), "write_bytes") == 500


@pytest.mark.parametrize("export, options, naming, name", [
    ("10.0.1.7:/x", ",remoteports=10.0.1.1-10.0.1.16", "auto", "/big data"),
    ("10.0.1.7:/x", ",remoteports=10.0.1.1-10.0.1.16", "server", "10.0.1.7"),
    ("pool:/x", ",remoteports=dns", "auto", "pool"),
    ("10.0.1.7:/x", "", "auto", "10.0.1.7"), ("10.0.1.7:/x", "", "mount", "/big data")])
def test_a_server_with_many_addresses_is_one_file_system(iopulse, export, options, naming, name):
    records, _ = read(iopulse, "parse", mount(export, "/big\\040data", options=options),
                      *["-o", f"mountstats.name={naming}"] * (naming != "auto"))
    assert pick(records, "fs") == [(name,)]


def test_a_wildcard_renames_all_addresses(agent):
    def files(written):
        return {STATS: "".join(mount(f"{server}:/x", f"/{server}", written)
                               for server in ("10.0.1.7", "10.0.1.12", "10.0.2.1"))}
    node = Watched(agent, "mountstats", files(0), "-o", "agent.rename=10.0.1.*=vast")
    assert pick(node.show(files(5)), "fs", "write_bytes") == [("10.0.2.1", 5), ("vast", 10)]
    done = agent.run("-o", "agent.rename=a*=b*", check=False)
    assert done.returncode == 2 and "only the old name may have * or ?" in done.stderr


def test_a_saved_baseline_of_another_layer_is_not_subtracted(agent, iopulse, kafka):
    node = FakeNode(agent)
    node.sources = ["mountstats"]
    put(node.root, {STATS: mount(written=10**9, cached=2 * 10**9)})
    with Inbox(iopulse, kafka) as inbox:
        service = node.start(*inbox.flags, *PROGRAMS)
        inbox.wait_for_baselines(node)
        service.kill()
        service = node.start(*inbox.flags)
        wait_for(lambda: any(not sample[6] & 2 for message in inbox.read()
                             for sample in message.samples), "a sample without bytes")
        put(node.root, {STATS: mount(written=10**9 + 77)})
        wait_for(lambda: any(sample[6] & 2 and sample[7][1] for message in inbox.read()
                             for sample in message.samples), "the bytes")
        assert sum(sample[7][1] for message in inbox.read() for sample in message.samples
                   if sample[6] & 2) == 77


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
                            for layer in (PROGRAMS, ()))
        found = {"NFS mounts": len(programs)}
        if "fstype nfs4" in path.read_text():  # whose opens of files are not in that event
            expected.pop("vfs opens, every mount summed", None)
        else:
            found["vfs opens, every mount summed"] = total(programs, "opens")
        for layer, records in ("application", programs), ("server", server):
            for way in "read", "write":
                found[f"{layer} {way} bytes, every mount summed"] = total(records, f"{way}_bytes")
        assert expected and {key: found[key] for key in expected} == expected, path
    mixed = iopulse.json("parse", shared / "data/mountstats/pcp-mixed.txt", *PROGRAMS)
    assert pick(mixed, "read_bytes") == [(167,), (0,)]


def test_field_cases(iopulse, shared):
    def case(name):
        return (shared / f"cases/field/mountstats/{name}.txt").read_text()
    keys = "read_bytes", "write_bytes"
    records, _ = read(iopulse, "parse", case("variants"), "--strict", *PROGRAMS)
    assert pick(records, "device", "read_ops", "write_ops", *keys) == [
        ("/mnt/a", 1, 2, 4096, 8192), ("/mnt/b two", 3, 4, 54096, 16384),
        ("/mnt/c", 5, 6, 20480, 24576), ("/mnt/d", 7, 8, 28672, 32768)]
    assert pick(read(iopulse, "parse", case("variants"))[0], *keys) == [
        (4096, 8192), (12288, 16384), (20480, 24576), (28672, 32768)]
    for text in case("duplicates"), case("duplicates") + case("duplicates-mountinfo"):
        records, _ = read(iopulse, "parse", text, "--strict", *PROGRAMS)
        assert [total(records, key) for key in keys] == [45056, 90112]
    found = totals(iopulse, log_of(case("remount-1"), case("remount-2")), *PROGRAMS)
    assert pick(found.values(), *keys) == [(12288, 36864)]
