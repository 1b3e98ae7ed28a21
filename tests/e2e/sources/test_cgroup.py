"""The block I/O of Slurm jobs, from their cgroups."""

import shutil

import pytest

from fake_node import FakeNode
from harness import of_type, wait_for
from snapshots import START, Watched, expected_in, log_of, parts, pick, put, read, total, totals

SCOPE = "/sys/fs/cgroup/system.slice/slurmstepd.scope"
CONTROLLERS = f"{SCOPE}/cgroup.subtree_control"
# A disk, a volume on it whose name says nothing, and compressed memory.
NODE = {CONTROLLERS: "cpu io memory\n", "/sys/block/sda/dev": "8:0\n",
        "/sys/block/vol0/dev": "240:0\n", "/sys/block/vol0/slaves/sda2/dev": "8:2\n",
        "/sys/block/zram0/dev": "252:0\n"}


def io_stat(written, devices=("8:0", "240:0", "252:0")):
    return "".join(f"{device} rbytes=0 wbytes={written} rios=0 wios=1 dbytes=9 dios=9\n"
                   for device in devices)


def jobs(**written):
    return {f"{SCOPE}/{folder}/io.stat": io_stat(size) for folder, size in written.items()}


def busy(samples):
    return [each for each in pick(samples, "job", "write_bytes") if each[1]]


def test_live_jobs_come_and_go(agent):
    node = Watched(agent, "cgroup", {**NODE, **jobs(job_1=5000)})

    def rewrite(text):
        """In place, as the inode tells one cgroup from the next."""
        (node.root / f".{SCOPE}/job_1/io.stat").write_text(text)
    rewrite(io_stat(5100))
    others = {f"{SCOPE}/job_2/step_0/io.stat": io_stat(70), **jobs(job_2=70, system=999)}
    samples = node.show(others)
    assert busy(samples) == [("1", 100), ("2", 70)]
    assert set(pick(samples, "fs")) == {("local-cgroup",)}
    rewrite("240:0 \n")
    shutil.rmtree(node.root / f".{SCOPE}/job_2")
    assert busy(node.show({})) == []
    rewrite(io_stat(5101))
    assert busy(node.show({})) == [("1", 1)]
    assert busy(node.show(jobs(job_1=6000))) == [("1", 6000)], "requeued"
    assert node.service.stderr() == ""


def test_the_first_job_of_an_idle_node_counts_whole(agent):
    node = Watched(agent, "cgroup", NODE)
    assert busy(node.show(jobs(s0123456789ABC=40))) == [("s0123456789ABC", 40)]


@pytest.mark.parametrize("files, complaint", [
    ({"/sys/fs/cgroup/blkio/tasks": ""}, "cgroup v1 has no io.stat"),
    ({CONTROLLERS: "cpu memory\n"}, "set EnableExtraControllers=io"),
    ({}, "no cgroup of Slurm at"),
])
def test_a_node_without_counters_says_why_and_waits_for_them(agent, files, complaint):
    node = FakeNode(agent)
    node.sources = ["cgroup"]
    put(node.root, files)
    service = node.start()
    service.wait_to_say(complaint)
    assert service.records("progress") == []
    put(node.root, NODE)
    wait_for(lambda: service.records("progress"), "the source to be found")
    put(node.root, {CONTROLLERS: "cpu\n"})
    service.wait_to_say("cgroup is down: the io controller is off")


def test_replay_gives_each_job_its_bytes(iopulse):
    log = log_of(*(parts({**jobs(**written), **NODE}) for written in (
        {}, {"job_1": 100}, {"job_1": 150, "job_2": 7}, {"job_2": 9})))
    records, _ = read(iopulse, "replay", log, "--strict")
    assert {profile["job"]: profile["write"]["bytes"]
            for profile in of_type(records, "profile")} == {"1": 150, "2": 9}


@pytest.mark.parametrize("end, doubts", [(20, []), (25, ["lower_bound"])])
def test_a_cgroup_takes_its_last_bytes_with_it(iopulse, end, doubts):
    (iopulse.folder / "jobs.txt").write_text("JobID|NodeList|Start|End\n"
                                             f"1|n1|{START}|{START + end}\n"
                                             f"2|n1|{START}|{START + 30}\n")
    log = log_of(*(parts({**jobs(**written), **NODE}) for written in (
        {}, {"job_1": 100}, {"job_1": 150, "job_2": 7}, {"job_2": 9})))
    records, _ = read(iopulse, "replay", log, "--jobs", "jobs.txt")
    assert sorted(pick(of_type(records, "profile"), "job", "doubts")) == [("1", doubts), ("2", [])]


@pytest.mark.parametrize("devices, expected, is_bound", [
    ({"8:0": 100, "253:0": 100}, 100, False),  # a volume on a disk
    ({"254:32": 100, "253:0": 100}, 100, False),  # on a virtio disk
    ({"259:0": 100, "259:1": 100, "9:0": 100}, 200, False),  # a mirror
    ({"259:0": 60, "259:1": 40, "253:0": 100, "7:0": 30}, 100, False),  # stripes, and an image
    ({"254:0": 60, "254:16": 40}, 100, False),
    ({"8:0": 100, "254:0": 70}, 100, True)])  # a volume, or a second disk
def test_without_sysfs_the_numbers_tell_disks_from_what_is_stacked(iopulse, devices, expected,
                                                                   is_bound):
    log = log_of(*(parts({f"{SCOPE}/job_1/io.stat": "".join(
        io_stat(size * step, [device]) for device, size in devices.items())}) for step in (1, 2)))
    [profile] = of_type(read(iopulse, "replay", log, "--strict")[0], "profile")
    assert (profile["write"]["bytes"], "lower_bound" in profile["doubts"]) == (expected, is_bound)


def entries(iopulse, folder):
    records, said = read(iopulse, "parse", parts({f"{folder}/io.stat": io_stat(5, ["8:0"])}))
    return [job for job, _ in busy(records)], said


@pytest.mark.parametrize("folder, expected", [
    ("job_3", ["3"]), (f"/old/job_9{SCOPE}/job_3", ["3"]), (f"{SCOPE}/job_3/a/job_4", []),
    ("job_3/step_batch", []), (SCOPE, []), (f"{SCOPE}/job_3x", []), ("user.slice", [None])])
def test_paths(iopulse, folder, expected):
    assert entries(iopulse, folder) == (expected, "")


@pytest.mark.parametrize("line, complaint", [
    ("8:16 rbytes=1 wbytes=2 rios=3", "wios= is missing"),
    ("8:16 rbytes=1 wbytes=-2 rios=3 wios=4", 'not a count: "wbytes=-2"'),
    ("8:16 rbytes=1 8:32 rbytes=1 wbytes=2 rios=3 wios=4", "rbytes= appears twice"),
    ("(unknown) rbytes=1 wbytes=2 rios=3 wios=4", "does not name this line's device"),
    ("sdb rbytes=1", 'expected a device number such as 8:0, got "sdb"'),
])
def test_a_bad_line_costs_only_itself(iopulse, line, complaint):
    text = f"{line}\n7:0  cost.usage=1\n7:1 " + io_stat(5, ["8:0"])
    records, said = read(iopulse, "parse", text)
    assert complaint in said and pick(records, "device", "write_bytes") == [("8:0", 5)]


def test_captures(iopulse, shared):
    keys = {"rbytes": "read_bytes", "wbytes": "write_bytes", "rios": "read_ops",
            "wios": "write_ops"}
    for path, expected in expected_in(shared, "cgroup-io.stat").items():
        records = iopulse.json("parse", path, "--strict")
        assert {f"{key}, every line summed": total(records, ours)
                for key, ours in keys.items()} == expected, path


def test_field_cases(iopulse, shared):
    cases = shared / "cases/field"
    records, said = read(iopulse, "parse", (cases / "cgroup_io_stat/odd-lines.txt").read_text())
    assert pick(records, "device", "read_bytes", "write_bytes") == [
        ("8:16", 4096, 8192), ("259:0", 12288, 16384)]
    assert said.count("skipped") == 2
    polls = [(cases / f"cgroup_io_stat/bare-device-{n}.txt").read_text() for n in (1, 2, 3)]
    assert read(iopulse, "parse", polls[1]) == ([], "")
    for texts in polls, [parts({"job_1/io.stat": poll}) for poll in polls]:
        found = totals(iopulse, log_of(*texts))
        assert pick(found.values(), "read_bytes", "write_bytes") == [(4096, 8192)]
    found = [entries(iopulse, folder)
             for folder in (cases / "cgroup_paths/layouts.txt").read_text().split()]
    assert [ids for ids, _ in found] == [["70021"], ["70022"], [], [], ["s7Q2ZZB4MD1X00"], []]
    assert "cgroup v1 has no io.stat" in found[-1][1]
