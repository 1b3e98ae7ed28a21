"""Captures of a real Lustre, NFS and cgroups under known loads, in replay and through an agent."""

import gzip
import re
import shutil
from collections import Counter

import pytest

from harness import of_type, wait_for
from snapshots import Ticking, Watched, by_job, put, wait_for_read

KIB, MIB = 1 << 10, 1 << 20


def replay(iopulse, shared, name, *logs, jobs="jobs.txt"):
    """The profiles by job and side, or for cgroups and NFS by job, and the totals."""
    folder = shared / "data/live" / name
    records = iopulse.json("replay", "--strict", *(folder / f"{log}.log.gz" for log in logs),
                           *(["--jobs", folder / jobs] if jobs else []))
    return ({(int(each["job"]), each["side"]): each for each in of_type(records, "profile")},
            {each["side"]: each for each in of_type(records, "totals")})


def moved(profile):
    return tuple(profile[way][key] for way in ("read", "write") for key in ("bytes", "ops"))


def test_clearing_expiry_and_remounts(iopulse, shared):
    profiles, totals = replay(iopulse, shared, "lustre-clear-remount", "lustre", "llite")
    assert {key: moved(profile) for key, profile in profiles.items()} == {
        (job, side): (0, 0, 10 * MIB, 10) for job in range(201, 209) for side in totals}
    assert [sums["all"]["write_bytes"] for sums in totals.values()] == [80 * MIB] * 2


def test_an_idle_target(iopulse, shared):
    profiles, totals = replay(iopulse, shared, "lustre-idle-target", "lustre", jobs=None)
    assert {job: profile["write"]["bytes"] for (job, _), profile in profiles.items()} == {
        301: 4 * MIB, 302: 10 * MIB}
    assert totals["server"]["unattributed"]["write_bytes"] == 0


def test_a_heterogeneous_job(iopulse, shared):
    folder = shared / "cases/files/heterogeneous-job"
    records = iopulse.json("replay", folder / "het.log", "--jobs", folder / "het_jobs.txt")
    assert {each["job"]: (each["write"]["bytes"] >> 30, each["exact"])
            for each in of_type(records, "profile")} == {"70070": (10, True), "70071": (100, True)}


def test_a_repeated_header(iopulse, shared):
    profiles, totals = replay(iopulse, shared, "lustre-repeated-header", "lustre", jobs=None)
    assert Counter(map(moved, profiles.values())) == {(0, 0, 8 * KIB, 2): 100}
    assert totals["server"]["all"]["write_ops"] == 200


def test_mapped_files_and_tiny_writes(iopulse, shared):
    profiles, _ = replay(iopulse, shared, "lustre-mmap-tiny", "lustre", "llite")
    assert {job for (job, side), profile in profiles.items()
            if side == "client" and "lower_bound" in profile["doubts"]} == {502, 503, 504, 505}
    for job, calls in (504, 40960), (505, 4000):
        assert profiles[job, "client"]["write"]["ops"] == calls
        assert profiles[job, "server"]["write"]["bytes"] == 4096000
    assert profiles[504, "client"]["latency"]["write"] == pytest.approx(516535e-6 / 40960)
    for job, own, doubt in (501, 0, "after_end"), (502, 16 * MIB, "ambiguous_id"):
        read = profiles[job, "server"]["read"]
        assert read["bytes_low"] <= own <= read["bytes_high"]
        assert profiles[job, "server"]["doubts"] == [doubt]
    assert profiles[506, "client"]["meta"]["create"] == 10


def test_workloads(iopulse, shared):
    profiles, totals = replay(iopulse, shared, "lustre-workloads", "lustre", "llite")
    programs = {101: (0, 32 * MIB), 102: (64 * MIB, 0), 103: (2 * MIB, 4 * MIB), 104: (0, 1019200),
                110: (0, 50000), 111: (50000, 0), 112: (0, 33564432), 113: (0, 20000),
                114: (8 * MIB, 8 * MIB), 115: (0, 20 * MIB), 116: (0, 5 * MIB)}
    servers = {**programs, 102: (32 * MIB, 0), 111: (0, 0), 114: (4 * MIB, 8 * MIB)}
    # The reading with 105's mapped bytes, which have 102's id, overlaps 104 by a second.
    for side, truths in ("client", programs), ("server", servers):
        for job, truth in truths.items():
            profile = profiles[job, side]
            assert profile["exact"] == ((job, side) not in {
                (104, "client"), (115, "client"), (116, "client"),
                (102, "server"), (104, "server")}), (job, side)
            for way, size in zip(("read", "write"), truth):
                high = profile[way]["bytes_high"]
                assert profile[way]["bytes_low"] <= size <= (size if high is None else high)
    assert profiles[105, "server"]["read"]["bytes_high"] == 32 * MIB
    assert profiles[104, "client"]["write"]["ops"] == 2200
    assert [profiles[job, side]["meta"]["create"] for job in (106, 109) for side in totals] == [
        100, 100, 10, 10]
    assert [totals["server"]["all"][f"{way}_bytes"] for way in ("read", "write")] == [
        77594624, 114406848]


@pytest.mark.parametrize("name, first", [("one-mount", 7301), ("own-mounts", 7201)])
def test_in_a_storm_each_victim_has_its_own_bytes(iopulse, shared, name, first):
    profiles, totals = replay(iopulse, shared, f"lustre-incident-{name}", "lustre", "llite",
                              jobs="sacct.txt")
    for job, way in (first + 1, "write"), (first + 2, "read"):
        own = profiles[job, "server"][way]
        assert own["bytes"] == own["ops"] * 64 * KIB == pytest.approx(
            totals["client"]["all"][f"{way}_bytes"], rel=0.01)


NFS = {1: (0, 0, 16 * MIB, 128), 2: (16 * MIB, 128, 0, 0), 3: (2 * MIB, 32, 4 * MIB, 64),
       4: (20 * MIB, 160, 4 * MIB, 32), 5: (0, 0, 100000, 100), 6: (100000, 100, 0, 0),
       7: (0, 0, 0, 0), 8: (16 * MIB, 128) * 2, 9: (16 * MIB, 128) * 2, 10: (0, 0, 200000, 2)}


def test_nfs(iopulse, shared):
    profiles = {job: profile for (job, _), profile
                in replay(iopulse, shared, "nfs-workloads", "nfs")[0].items()}
    assert {job: moved(profile) for job, profile in profiles.items()} == {
        **{base + job: truth for base in (300, 400) for job, truth in NFS.items()}, 408: (0,) * 4}
    assert [profiles[job]["read"]["small_fraction"] for job in (304, 404)] == [0, 0]
    assert [profiles[300 + job]["opens"] for job in NFS] == [1, 2, 2, 2, 100, 150, 0, 2, 2, 1]
    assert [profiles[400 + job]["opens"] for job in NFS] == [1, 1, 2, 2, 100, 101, 0, 2, 2, 1]
    assert "create" not in profiles[405]["meta"]
    assert [job for job, profile in profiles.items() if not profile["exact"]] == [408]


@pytest.mark.parametrize("has_sysfs", [True, False])
def test_cgroups(iopulse, shared, has_sysfs):
    folder = shared / "data/live/cgroup-stacked"
    text = gzip.decompress((folder / "cgroups.log.gz").read_bytes()).decode()
    (iopulse.folder / "log").write_text(
        text if has_sysfs else re.sub(r"==> /sys/block/.*\n.*\n", "", text))
    records = iopulse.json("replay", "log", "--strict", "--jobs", folder / "jobs.txt")
    assert {int(each["job"]): moved(each) for each in of_type(records, "profile")} == {
        501: (8404992, 12, 16 * MIB, 17), 502: (0, 0, 16 * MIB, 21),
        503: (8404992, 12, 16 * MIB, 16), 504: (8394752, 14, 32 * MIB, 32),
        505: (0, 0, 16 * MIB, 24), 506: (0, 0, 32 * MIB, 48), 507: (16 * MIB, 128, 4 * MIB, 6),
        508: (0, 0, 819200, 202), 509: (0, 0, 16 * MIB, 26), 511: (0, 0, 20 * MIB, 20),
        512: (0, 0, 5 * MIB, 20)}


def trees(shared, name, log):
    """Each snapshot of what lctl printed, as the counters' files."""
    text = gzip.decompress((shared / f"data/live/{name}/{log}.log.gz").read_bytes()).decode()
    return [{"/proc/fs/lustre/" + parameter.replace(".", "/"): body for parameter, body
             in re.findall(r"^([\w.-]+stats)=\n((?:[^=\n]*\n)*)", snapshot, re.M)}
            for snapshot in re.split(r"^# iopulse.*\n", text, flags=re.M)[1:]]


@pytest.mark.parametrize("name, expected", [
    ("lustre-idle-target", {301: 4 * MIB, 302: 10 * MIB}),
    ("lustre-repeated-header", dict.fromkeys(range(2000, 2100), 8 * KIB)),
    ("lustre-clear-remount", dict.fromkeys(range(201, 209), 10 * MIB))])
@pytest.mark.waits
def test_live_servers(agent, shared, name, expected):
    first, *others = trees(shared, name, "lustre")
    server = Ticking(agent, first)
    for files in others:
        server.show(files)
    wait_for(lambda: len(by_job(server.service.records("sample"))) >= len(expected), "all jobs")
    wait_for_read(server.service)
    assert {job and int(job.split(":")[0]): size for job, size
            in by_job(server.service.records("sample")).items()} == expected


def test_live_mounts(agent, shared):
    first, *others = trees(shared, "lustre-clear-remount", "llite")
    client, written = Watched(agent, "llite", first), 0
    for files in others:
        shutil.rmtree(client.root / "proc/fs/lustre/llite")
        (client.root / "proc/fs/lustre/llite").mkdir()
        put(client.root, files)
        written += sum(sample["write_bytes"] for sample in client.show({}))
    assert written == 80 * MIB


def test_a_verdict_does_not_vouch_for_mapped_files(iopulse, shared):
    folder = shared / "data/live/lustre-mmap-tiny"
    iopulse.run("replay", *folder.glob("*.log.gz"), "--jobs", folder / "jobs.txt", "--db", "io.db")
    assert [job for job in (503, 506)
            if "If it maps" in " ".join(iopulse.run("job", job, "--db", "io.db").stdout.split())] \
        == [503]
