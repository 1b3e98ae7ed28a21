"""The vfs source on a real kernel: each job gets exactly the calls that it made."""

import itertools
import re
import statistics
from types import SimpleNamespace

import pytest

from guest_node import (AGENTS_USER, FS_NAMES, LOGIN, PAUSE, TOOK, amounts, calls, make_cgroups,
                        monitor, remove_cgroups, task_of)
from harness import ROOT, query

DROP_IN = (ROOT / "deploy/systemd/vfs.conf").read_text()
GRANTED = ",".join("+" + name.lower() for name in
                   re.findall(r"CAP_(\w+)", re.search("^AmbientCap.*", DROP_IN, re.M)[0]))
AS_SERVICE = f"setpriv --reuid {AGENTS_USER} --regid {AGENTS_USER} --clear-groups --no-new-privs"
WITH_DROP_IN = (f"{AS_SERVICE} --bounding-set -all,{GRANTED} --inh-caps {GRANTED} "
                f"--ambient-caps {GRANTED}")
AGENT = "/run/iopulse-agent --interval 1h --source vfs"
RUN = ("/run/iopulse run --db {db} --interval 1s --format json --source vfs -o detect.step=1s "
       "-o detect.metadata_storm.duration=3s")
SIZE, COUNT = 12 << 10, 7
BYTES = SIZE * COUNT
JOBS = map(str, itertools.count(100))

READS = dict(read_bytes=BYTES, read_ops=COUNT)
WRITES = dict(write_bytes=BYTES, write_ops=COUNT)
COPIES = dict(READS, **WRITES, opens=2, create=1)
# What each kind of in_guest/io_calls.c gives, beside the one open.
PATHS = {
    **{kind + way: READS for way in ("", "+direct")
       for kind in ("read", "readv", "aio_read", "ring_read", "ring_readv", "fixed_read")},
    **{kind + way: WRITES for way in ("", "+direct")
       for kind in ("write", "writev", "aio_write", "ring_write", "ring_writev", "fixed_write")},
    "sendfile": COPIES, "splice": COPIES, "copy_file_range": COPIES,
    "mapped_read": dict(read_bytes=BYTES),
    "mapped_write": dict(write_bytes=BYTES, write_ops=BYTES // 4096),
    "stat": dict(stat=COUNT, opens=0), "fstat": dict(stat=COUNT), "fsync": dict(sync=COUNT),
    "names": dict(dict.fromkeys(("mkdir", "create", "closes", "rename", "lookup", "unlink",
                                 "rmdir"), COUNT), opens=1 + COUNT),
}
# Waking a program after an asynchronous call can take the emulator 2 ms, so each call takes 160.
SLOWED = {"names": ("/mnt/slow", 0, 8),
          **{f"{kind}+direct": ("/mnt/slow/data", 256 << 10, 20)
             for kind in ("read", "write", "aio_read", "ring_write")}}


def command_for(job, kind, folder):
    size = SIZE if {"read_bytes", "write_bytes"} & PATHS[kind].keys() else 0
    return calls(task_of(job), kind, folder if kind == "names" else f"{folder}/data", size, COUNT,
                 *[f"{folder}/copy{job}"] * (PATHS[kind] is COPIES))


def fill(*paths, size=BYTES):
    return "\n".join(f"head -c {size} /dev/zero >{path}; chmod 666 {path}" for path in paths)


def profiles(iopulse, node, **wanted):
    """Those of a replay of all that the agent has printed."""
    records = iopulse.json("replay", node.output, "--records", "profile")
    return [record for record in records if wanted.items() <= record.items()]


class TestWithTheDropIn:
    @pytest.fixture(scope="class")
    def node(self, guest):
        with monitor(guest, WITH_DROP_IN, AGENT, "--source mountstats") as agent:
            yield agent
            assert "vfs" not in agent.errors.read_text()

    @pytest.fixture(scope="class")
    def paths(self, node):
        """The samples of a job for each path and mount. All begin and end between two readings."""
        jobs = {(kind, mount): next(JOBS) for mount in FS_NAMES for kind in PATHS}
        node.guest.run("\n".join([
            fill(*(f"/mnt/{mount}/data" for mount in FS_NAMES)), make_cgroups(*jobs.values()),
            *(command_for(job, kind, f"/mnt/{mount}") for (kind, mount), job in jobs.items()),
            remove_cgroups(*jobs.values())]))
        node.read()
        samples = node.records("sample")
        return {case: [sample for sample in samples if sample["job"] == job]
                for case, job in jobs.items()}

    @pytest.mark.parametrize("kind", PATHS)
    def test_each_path_gives_its_known_amount(self, paths, kind):
        wanted = {name: count for name, count in {"opens": 1, **PATHS[kind]}.items() if count}
        for mount, fs in FS_NAMES.items():
            (sample,) = paths[kind, mount]
            counted = amounts([sample])
            if kind == "mapped_read":  # the kernel chooses how many faults reach the file system
                counted.pop("read_ops", None)
            assert (sample["fs"], counted, sample.get("lower_bound")) == (fs, wanted, None)

    def test_sizes_are_those_of_the_calls(self, node, iopulse):
        job = next(JOBS)
        with node.jobs(job):
            node.guest.run("\n".join(calls(task_of(job), "write", "/mnt/nfs3/sizes", size, count)
                                     for size, count in [(1, 2), (4096, 3), (4097, 4), (2**20, 1)]))
        node.read()
        (profile,) = profiles(iopulse, node, job=job)
        assert [(bucket["upto"], bucket["ops"]) for bucket in profile["write"]["size_histogram"]
                ] == [(1, 2), (4096, 3), (8192, 4), (2**20, 1)]
        assert profile["write"]["small_fraction"] == 0.5 and profile["exact_sizes"]

    @pytest.fixture(scope="class")
    def slowed(self, node):
        """The samples of a job for each kind of call to the slow disk, and its own measurement."""
        jobs = {kind: next(JOBS) for kind in SLOWED}
        took = node.guest.run("\n".join([
            fill("/mnt/slow/data", size=20 << 18), "sync", make_cgroups(*jobs.values()),
            *(f"{calls(task_of(job), kind, *SLOWED[kind])}; cat {TOOK}"
              for kind, job in jobs.items()), remove_cgroups(*jobs.values())])).split()
        node.read()
        return {kind: (node.records("sample", job=job), int(nanoseconds) / 1000)
                for (kind, job), nanoseconds in zip(jobs.items(), took)}

    @pytest.mark.parametrize("kind", SLOWED)
    def test_waiting_time_is_what_the_program_measures(self, slowed, kind):
        (sample,), measured = slowed[kind]
        counted = (sum(sample["operation_time_us"].values()) if kind == "names"
                   else sample["read_time_us" if "read" in kind else "write_time_us"])
        assert counted == pytest.approx(measured, rel=0.1)

    def test_io_outside_jobs_goes_to_its_user(self, node, iopulse):
        job = next(JOBS)
        with node.jobs(job):
            node.guest.run(calls(LOGIN, "write", "/mnt/nfs4/own", SIZE, COUNT))
        node.read()
        assert amounts(node.records("sample", job=":ann:n1")) == dict(WRITES, opens=1, create=1)
        assert profiles(iopulse, node, job=job) == []

    def test_jobs_without_cgroups_share_by_time(self, node, iopulse):
        daemon, job = "/sys/fs/cgroup/system.slice/slurmd.service", next(JOBS)
        with node.jobs(job):
            node.guest.run(f"mkdir {daemon}; " + calls(daemon, "write", "/mnt/nfs4/own", SIZE,
                                                       COUNT))
        node.read()
        (profile,) = profiles(iopulse, node, job=job)
        assert (profile["write"]["bytes"], profile["observed"]) == (BYTES, 1)
        assert amounts(node.records("sample", job="?:ann:n1"))["write_bytes"] == BYTES

    def test_a_reload_loses_nothing(self, node, iopulse):
        job = next(JOBS)
        writes = calls(task_of(job), "write+direct", "/mnt/nfs4/own", SIZE, COUNT)
        with node.jobs(job):
            node.guest.run(f"{writes}; kill -HUP {node.pid}")
            node.wait_until(f"grep -q 'read again' /share/{node.errors.name}")
            node.guest.run(writes)
        node.read()
        (profile,) = profiles(iopulse, node, job=job)
        assert (profile["write"]["bytes"], profile["exact"]) == (2 * BYTES, True)

    @pytest.fixture(scope="class")
    def overlay(self, guest):
        guest.run(f"""cd /mnt/ext4; mkdir -m 777 lower upper work /mnt/overlay
            mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work all /mnt/overlay
            {fill("/mnt/overlay/data", "/mnt/nfs3/data")}""")
        return "/mnt/overlay"

    def transfers(self, node, job, command):
        node.guest.run("\n".join([make_cgroups(job), command, remove_cgroups(job)]))
        node.read()
        return {sample["fs"]: {name: sample[name] for name in ("read_bytes", "write_bytes")
                               if sample[name]} for sample in node.records("sample", job=job)}

    @pytest.mark.parametrize("kind", ["read", "write", "sendfile", "splice", "copy_file_range",
                                      "mapped_read"])
    def test_an_overlay_counts_on_the_file_system_below(self, node, overlay, kind):
        job = next(JOBS)
        assert self.transfers(node, job, command_for(job, kind, overlay)) == {
            "local": {name: count for name, count in PATHS[kind].items() if "bytes" in name}}

    def test_a_copy_into_or_out_of_an_overlay_has_both_halves(self, node, overlay):
        job = next(JOBS)
        assert self.transfers(node, job, "\n".join([
            calls(task_of(job), "sendfile", "/mnt/nfs3/data", SIZE, 2, f"{overlay}/in"),
            calls(task_of(job), "sendfile", f"{overlay}/data", SIZE, 3, "/mnt/nfs3/out")])) == {
                "local": dict(write_bytes=2 * SIZE, read_bytes=3 * SIZE),
                "127.0.0.1": dict(read_bytes=2 * SIZE, write_bytes=3 * SIZE)}


class TestThreeJobsOnOneNode:
    WRITER, STORM, IDLE = "11", "12", "13"
    BATCH = 200

    @pytest.fixture(scope="class")
    def results(self, guest):
        """The storm goes on until each file system has its alert. Ann makes one of her own."""
        guest.run(fill(*(f"/mnt/{mount}/looked-at" for mount in FS_NAMES)))
        stats = [calls(task_of(self.STORM), "stat", f"/mnt/{mount}/looked-at", 0, self.BATCH)
                 for mount in FS_NAMES]
        stats.append(calls(LOGIN, "stat", "/mnt/nfs4/looked-at", 0, self.BATCH))
        with monitor(guest, RUN.format(db="/run/io.db"), "--source mountstats --source diskstats",
                     "--records alert,profile -o detect.metadata_storm.threshold=20/s") as run:
            with run.jobs(self.WRITER, self.STORM, self.IDLE):
                guest.run(f"(until [[ -e /run/calm ]]; do {'; '.join(stats)}; echo; {PAUSE}; "
                          "done >/run/batches; touch /run/over) &>/dev/null &")
                guest.run("\n".join(calls(task_of(self.WRITER), "write", f"/mnt/{mount}/written",
                                          100_000, 50) for mount in FS_NAMES) + "; sync")
                alerts = {(job, fs): run.wait_for("alert", rule="metadata_storm", job=job, fs=fs)
                          for job, fs in [*((self.STORM, fs) for fs in FS_NAMES.values()),
                                          (":ann:n1", "localhost")]}
                guest.run("touch /run/calm")
                run.wait_until("[[ -e /run/over ]]")
            for job, fs in itertools.product((self.WRITER, self.STORM), FS_NAMES.values()):
                run.wait_for("profile", job=job, fs=fs, final=True)
        batches = int(guest.run("cp /run/io.db* /share; wc -l </run/batches"))
        return SimpleNamespace(db=guest.folder / "io.db", alerts=alerts, run=run,
                               stats=batches * self.BATCH)

    @pytest.mark.parametrize("fs", FS_NAMES.values())
    def test_each_profile_has_exactly_its_own(self, results, iopulse, fs):
        def stored(job):
            (profile,) = [record for record in iopulse.json("job", job, "--db", results.db)
                          if record["type"] == "profile" and record["fs"] == fs]
            assert (profile["exact"], profile["observed"], profile["shared_nodes"]) == (
                True, 1, False)
            return amounts([{**profile, **{f"{way}_{what}": profile[way][what] for way in
                                           ("read", "write") for what in ("bytes", "ops")}}])
        assert stored(self.WRITER) == dict(write_bytes=5_000_000, write_ops=50, opens=1, create=1)
        assert stored(self.STORM) == dict(stat=results.stats)

    def test_the_idle_job_was_watched_and_did_nothing(self, results, iopulse):
        assert query(results.db, "SELECT * FROM profiles WHERE job = ?", self.IDLE) == []
        assert "did no I/O" in iopulse.run("job", self.IDLE, "--db", results.db).stdout

    @pytest.mark.parametrize("fs", FS_NAMES.values())
    def test_the_totals_are_not_doubled(self, results, fs):
        assert query(results.db, "SELECT sum(all_write_bytes) AS bytes, sum(all_write_ops) AS ops "
                     "FROM totals WHERE fs = ?", fs) == [dict(bytes=5_000_000, ops=50)]

    @pytest.mark.parametrize("fs", FS_NAMES.values())
    def test_the_alert_names_the_storm(self, results, fs):
        alert = results.alerts[self.STORM, fs]
        assert (alert["operation"], alert["user"], alert["node"]) == ("stat", "ann", "n1")
        assert {alert["job"] for alert in results.run.records("alert", fs=fs)} <= {
            self.STORM, ":ann:n1"}

    def test_a_storm_outside_jobs_has_a_name(self, results):
        assert results.alerts[":ann:n1", "localhost"]["summary"].startswith(
            "User ann on n1, outside any job, does ")


def test_a_job_that_a_neighbour_slows_is_told_what_it_lost(guest, iopulse):
    """The victim makes the same writes before and during a storm on the same slow server."""
    victim, storm, count = "21", "22", 100
    writes = calls(task_of(victim), "write+direct", "/mnt/busy/checkpoint", 4096, count)
    folders = [f"/mnt/busy/{rank}" for rank in range(6)]
    # At this low threshold, making them while the monitor runs can be a storm of root's own.
    guest.run("mkdir -m 777 " + " ".join(folders))
    guest.run(fill("/mnt/busy/checkpoint", size=count << 12))
    with monitor(guest, RUN.format(db="/run/lost.db"), "--records alert,profile,incident",
                 "-o incidents.interval=1s -o detect.metadata_storm.threshold=5/s") as run:
        with run.jobs(victim, storm):
            before = statistics.mean(int(guest.run(f"{writes}; cat {TOOK}")) / 1e9
                                     for _ in range(3))
            guest.run("\n".join(calls(task_of(storm), "names", folder, 0, 10**6) + " &"
                                for folder in folders))
            run.wait_for("alert", rule="metadata_storm", job=storm, fs="n1")
            during = int(guest.run(f"{writes}; cat {TOOK}")) / 1e9
            guest.run(f"echo 1 >{task_of(storm)}/cgroup.kill")
            run.wait_until(f"grep -q 'populated 0' {task_of(storm)}/cgroup.events")
        run.wait_for("profile", job=victim, fs="n1", final=True)
        incident = run.wait_for("incident", fs="n1", final=True)
    guest.run("cp /run/lost.db* /share")
    (affected,) = incident["affected"]
    assert [culprit["job"] for culprit in incident["culprits"]] == [storm]
    assert (affected["job"], affected["certainty"]) == (victim, "measured")
    assert affected["lost_seconds"] == pytest.approx(during - before, rel=0.1)
    verdict = iopulse.run("job", victim, "--db", guest.folder / "lost.db").stdout
    told = re.search(r"so it lost about ([\d.]+)s of run time", verdict)
    assert float(told[1]) == pytest.approx(during - before, rel=0.1)


class TestWithLimits:
    @pytest.fixture(scope="class")
    def node(self, guest):
        with monitor(guest, AGENT, "-o vfs.entries=16 -o vfs.without=aio") as agent:
            yield agent

    def test_a_path_that_is_left_out_marks_only_the_job_that_uses_it(self, node, iopulse):
        jobs = {"write": next(JOBS), "aio_write": next(JOBS)}
        with node.jobs(*jobs.values()):
            node.guest.run("\n".join(calls(task_of(job), kind, "/mnt/nfs3/limited", SIZE, COUNT)
                                     for kind, job in jobs.items()))
        node.read()
        assert [profiles(iopulse, node, job=job)[0]["doubts"] for job in jobs.values()] == [
            [], ["lower_bound"]]

    def test_a_full_map_makes_the_figures_lower_bounds(self, node, iopulse):
        job, others = next(JOBS), list(itertools.islice(JOBS, 20))
        with node.jobs(job):
            node.guest.run("\n".join([make_cgroups(*others), *(
                calls(task_of(each), "write", "/mnt/nfs3/limited", SIZE, COUNT)
                for each in (job, *others, job)), remove_cgroups(*others)]))
        node.read()
        (profile,) = profiles(iopulse, node, job=job)
        assert (profile["doubts"], profile["write"]["bytes_high"]) == (["lower_bound"], None)
        assert "raise vfs.entries" in node.errors.read_text()


def test_without_privileges_it_is_down_and_the_others_go_on(guest):
    with monitor(guest, AS_SERVICE, AGENT, "--source mountstats") as node:
        node.read()
        guest.run(calls(LOGIN, "write", "/mnt/nfs3/unseen", SIZE, COUNT))
        node.read()
        assert "CAP_BPF and CAP_PERFMON" in node.wait_for("progress", state="down")["reason"]
        assert amounts(node.records("sample", fs="127.0.0.1"))["write_bytes"] == BYTES
