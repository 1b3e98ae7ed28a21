"""The live sources lustre and llite."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from fake_node import LONG, FakeNode, Inbox, wait_to_print
from harness import environment, json_lines, wait_for
from lustre import (MDT_OPERATIONS, NEW, OLD, SIZES, Simulation, amounts_of, entry, job_stats,
                    levels_of, path_of, stats, writes)
from snapshots import Ticking, Watched, by_job, pick, put, total
from tiers import with_server

OST = "work-OST0000"
DEBUGFS = "/sys/kernel/debug/lustre"


def mount(name, size):
    return {f"/sys/fs/lustre/llite/{name}/uuid": "1234\n",
            f"{DEBUGFS}/llite/{name}/stats": stats(writes(size))}


def test_field_reads_of_a_target(agent, shared):
    first, *others = ({path_of(OST): (shared / f"cases/field/lustre_job_stats/{name}.txt")
                       .read_text()} for name in ("expire-1", "expire-2", "expire-3", "header-only",
                                                  "zero-length"))
    server = Ticking(agent, first)
    assert [by_job(server.show(files)) for files in others] == [
        {"70018": 122880}, {"70017": 12288, "70018": 20480}, {}, {}]
    assert "down" not in server.service.stderr()


def test_field_reads_of_four_mounts(agent, shared):
    folder = shared / "cases/field/lustre_stats"
    first, second = (dict.fromkeys((folder / "paths.txt").read_text().split(),
                                   (folder / f"prefix-names-{n}.txt").read_text()) for n in (1, 2))
    assert sorted((*pick([sample], "fs", "read_bytes", "write_bytes")[0], sample["meta"]["readdir"])
                  for sample in Watched(agent, "llite", first).show(second)) == [
        ("big-fs", 0, 1400, 9), ("moss", 0, 4200, 27)]


@pytest.mark.parametrize("version", [OLD, NEW])
def test_each_id_gets_what_was_planted(agent, version):
    site = Simulation(7, version, steps=8, with_totals=True)
    server = Ticking(agent, site.snapshots[0][1])
    samples = [sample for _, files in site.snapshots[1:] for sample in server.show(files)]
    for job, counts in site.planted.items():
        for key in "read_bytes", "write_bytes", "write_ops", "opens", "meta_ops":
            assert sum(sample[key] or 0 for sample in samples
                       if sample["job"] == job) == amounts_of(counts)[key], (job, key)


def test_unchanged_entries_send_nothing(agent):
    server = Ticking(agent, {path_of(OST): job_stats({"6": 10, "7": 20})})
    for files, expected in (({}, []), ({path_of(OST): job_stats({"6": 10, "7": 25})}, [("7", 5)])):
        assert [pair for pair in pick(server.show(files), "job", "write_bytes")
                if pair != (None, 0)] == expected


def test_targets_come_and_go(agent):
    other = path_of("home-OST0001")
    server = Ticking(agent, {path_of(OST): job_stats({"7": 10})})
    assert by_job(server.show({other: job_stats({"7": 5000})})) == {"7": 5000}
    assert by_job(server.show({other: job_stats({"7": 5003, "8": 4})})) == {"7": 3, "8": 4}
    shutil.rmtree((server.root / other[1:]).parent)
    assert by_job(server.show({path_of(OST): job_stats({"7": 30})})) == {"7": 20}
    assert ("home", "leaving") in pick(server.service.records("progress"), "fs", "state")
    assert by_job(server.show({other: job_stats({"7": 6000})})) == {"7": 6000}


def test_a_target_that_fails_over_and_back_counts_from_zero(agent, tmp_path):
    server = Ticking(agent, {path_of(OST): job_stats({})})
    folder = (server.root / path_of("work-OST0001")[1:]).parent
    for size in 1000, 5000:
        put(tmp_path / "away", {"job_stats": job_stats({"7": size}),
                                "stats": stats(writes(size + 9))})
        before = len(server.service.records("sample"))
        (tmp_path / "away").rename(folder)
        server.show({})
        samples = server.service.records("sample")[before:]
        assert by_job(samples) == {"7": size, None: 9}
        folder.rename(tmp_path / "away")
        server.show({})


def test_a_target_that_leaves_makes_its_busy_jobs_bytes_a_lower_bound(agent, tmp_path):
    other = path_of("work-OST0001")
    server = Ticking(agent, {other: job_stats({"7": 10})}, interval="500ms")
    put(server.root, {other: job_stats({"7": 15})})
    wait_for(lambda: by_job(server.service.records("sample")), "the job's bytes")
    (server.root / other[1:]).parent.rename(tmp_path / "away")
    lost = wait_for(lambda: [sample for sample in server.service.records("sample")
                             if sample.get("lower_bound")], "the loss to be told")
    assert pick(lost, "job", "node", "write_bytes") == [("7", "work-OST0001", 0)]


def test_an_unreadable_file_stops_no_other_target_and_loses_nothing(agent):
    other = path_of("work-OST0001")
    server = Ticking(agent, {path_of(OST): job_stats({"6": 100}), other: job_stats({"7": 100})})
    file, service = server.root / path_of(OST)[1:], server.service
    file.with_name("draft").symlink_to(".")
    file.with_name("draft").replace(file)
    service.wait_to_say(f"{OST}/job_stats: Is a directory")
    put(server.root, {other: job_stats({"7": 105})})
    wait_for(lambda: by_job(service.records("sample")) == {"7": 5}, "the other target's bytes")
    assert service.records("progress")[-1]["state"] == "down"
    assert by_job(server.show({path_of(OST): job_stats({"6": 103})})) == {"6": 3}


def test_a_new_mount_counts_from_zero(agent):
    client = Watched(agent, "llite", mount("work-ffff8800aa001000", 100))
    assert total(client.show(mount("work-ffff8800aa001000", 130)), "write_bytes") == 30
    shutil.rmtree(client.root / "sys")
    assert client.show({}) == []
    assert total(client.show(mount("work-ffff8800aa002000", 9000)), "write_bytes") == 9000
    assert total(client.show(mount("work-ffff8800aa002000", 9007)), "write_bytes") == 7


@pytest.mark.parametrize("files", [lambda size: mount("work-ffff8800aa001000", size),
                                   lambda size: {path_of(OST): job_stats({"7": size})}])
def test_lustre_is_found_when_it_comes_after_the_start(agent, files):
    node = FakeNode(agent)
    node.sources = []
    (node.mmfs / "mmpmon").unlink()
    service = node.start()
    wait_to_print(service, "local")
    put(node.root, files(100))
    wait_to_print(service, "work")
    put(node.root, files(142))
    # An agent that looked while only the folders were there has rightly counted the 100 too.
    wait_for(lambda: total(service.records("sample"), "write_bytes") in (42, 142), "the bytes")


@pytest.mark.parametrize("source, kind, device", [("llite", "llite", "work-ffff8800aa001000"),
                                                  ("lustre", "obdfilter", OST)])
def test_an_unreadable_debugfs_is_down_and_gives_no_zeros(agent, source, kind, device):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        root = Path(folder)
        put(root, {f"/sys/fs/lustre/{kind}/{device}/uuid": "1234\n",
                   f"{DEBUGFS}/{kind}/{device}/stats": stats(writes(5))})
        root.chmod(0o777)
        (root / "sys/kernel/debug").chmod(0)
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        with subprocess.Popen([shutil.copy(agent.path, root), "--root", root, "--source", source,
                               "--interval", "50ms"], stdout=subprocess.PIPE, text=True,
                              env=environment({"XDG_STATE_HOME": root, "XDG_RUNTIME_DIR": root}),
                              **user) as process:
            try:
                records = json_lines("".join(process.stdout.readline() for _ in range(3)))
            finally:
                process.kill()
    assert pick(records, "type", "fs", "state") == [("progress", "work", "down")] * 3
    assert "sys/kernel/debug" in records[0]["reason"]


def test_a_server_tells_how_full_its_targets_are(agent):
    server = Ticking(agent, {path_of(OST): job_stats({}), **levels_of(
        OST, kbytestotal=1000, kbytesfree=300, kbytesavail=250, filestotal=50, filesfree=20),
        **levels_of("MGS", kbytestotal=7)})
    assert set(pick(server.service.records("gauge"), "node", "fs", "bytes_total", "bytes_used",
                    "bytes_available", "files_total", "files_used")) == {
        (OST, "work", 1024000, 716800, 256000, 50, 30)}


def test_a_slow_read_is_made_less_often_until_it_is_quick(agent):
    node = FakeNode(agent)
    node.sources = ["lustre"]
    file = node.root / path_of(OST)[1:]
    file.parent.mkdir(parents=True)
    os.mkfifo(file)
    service = node.start("-o", "agent.deadline=60s")
    with file.open("w") as pipe:
        time.sleep(0.3)  # the slowness itself
        pipe.write(job_stats({"7": 10}))
        put(node.root, {path_of(OST): job_stats({"7": 15})})
    service.wait_to_say("so it is read less often")
    wait_for(lambda: any(s["interval"] == 0.1 for s in service.records("sample")), "the old pace")
    first = service.records("sample")[0]
    assert (first["job"], first["write_bytes"]) == ("7", 5) and first["t1"] - first["t0"] > 1.1


class Server(FakeNode):
    """Has one target, whose entries a test moves."""

    def __init__(self, agent, inbox, jobs=3):
        super().__init__(agent)
        self.sources, self.inbox, self.service = ["lustre"], inbox, None
        self.sizes = {str(job): 1 << 30 for job in range(1, jobs + 1)}
        self.work({})
        self.begin()
        inbox.wait_for_baselines(self)

    def begin(self):
        self.service = self.start(*self.inbox.flags, interval="20ms")

    def work(self, sizes):
        for job, size in sizes.items():
            self.sizes[job] = self.sizes.get(job, 0) + size
        self.written.update(sizes)
        put(self.root, {path_of(OST): job_stats(self.sizes)})

    def assert_all_arrives(self):
        wait_for(lambda: sum(published(self.inbox).values()) >= sum(self.written.values()), "bytes")
        self.read_again()
        assert published(self.inbox) == self.written

    def read_again(self):
        now = time.time() * 1e6
        wait_for(lambda: any(message.progress and message.progress[0] > now
                             for message in self.inbox.read()), "another read")


def published(inbox):
    return by_job({"job": sample[1], "write_bytes": sample[7][1]}
                  for message in inbox.read() for sample in message.samples)


@pytest.fixture
def inbox(iopulse, kafka):
    with Inbox(iopulse, kafka) as opened:
        yield opened


@pytest.mark.parametrize("jobs", [20, 20000])  # the latter are spooled and journaled in parts
def test_kills_and_reloads_change_no_jobs_bytes(agent, inbox, jobs):
    server, chance = Server(agent, inbox, jobs), random.Random(jobs)
    server.read_again()
    for turn in range(60 if LONG else 8):
        server.work({job: chance.randrange(1, 9999) for job in [*server.sizes, f"new.{turn}"]
                     if chance.random() < 0.9})
        if chance.random() < 0.7:
            heard = len(inbox.read())
            wait_for(lambda: len(inbox.read()) > heard, "a message")
            if chance.random() < 0.5:
                server.service.signal(signal.SIGHUP)
        time.sleep(chance.uniform(0, 0.1))
        server.service.kill()
        inbox.read()
        server.begin()
        wait_for(lambda: handles_sighup(server.service), "the agent to start")
    server.assert_all_arrives()


def status_of(service, name):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return re.search(rf"{name}:\s*(\w+)", status)[1]


def handles_sighup(service):
    return int(status_of(service, "SigCgt"), 16) >> signal.SIGHUP - 1 & 1


def test_a_reload_keeps_the_entries(agent, inbox):
    server = Server(agent, inbox)
    for turn in range(1, 4):
        server.work({"1": 5, f"new.{turn}": 7})
        server.service.signal(signal.SIGHUP)
        server.service.wait_to_say("the settings were read again", turn)
    server.assert_all_arrives()


def test_the_journal_is_renewed_and_stays_small(agent, inbox):
    server, sizes = Server(agent, inbox, 3000), []
    for _ in range(20):
        server.work(dict.fromkeys(server.sizes, 3))
        server.read_again()
        sizes.append(max(path.stat().st_size for path in server.state_dir.glob("baselines.*")))
    assert len(list(server.state_dir.glob("baselines.*"))) == 2 and max(sizes) < 1 << 20
    server.service.kill()
    server.work({"1": 1000})
    server.begin()
    server.assert_all_arrives()


@pytest.mark.parametrize("damage", [
    Path.unlink, lambda path: os.truncate(path, 20),
    lambda path: path.write_bytes(path.read_bytes().replace(b"lustre", b"luster"))],
    ids=["deleted", "cut", "changed"])
def test_a_lost_journal_is_told_and_invents_nothing(agent, inbox, damage):
    server = Server(agent, inbox)
    server.work({"1": 5})
    server.assert_all_arrives()
    server.service.kill()
    for path in server.state_dir.glob("baselines.*"):
        damage(path)
    server.begin()
    server.service.wait_to_say("is unattributed")
    server.read_again()
    server.work({"2": 7})
    server.assert_all_arrives()


def test_after_a_reboot_entries_count_from_zero(agent, inbox):
    server = Server(agent, inbox)
    server.read_again()
    server.service.kill()
    server.reboot()
    server.sizes = {}
    server.work({"1": 3 << 30, "9": 4})
    server.begin()
    server.assert_all_arrives()


def write_many(path, count, rounds_of):
    """Entries of 2.16 in which every counter and histogram is in use."""
    texts = {}
    for rounds in 1, 2, 3:
        counts = Counter({name: 1234 * rounds for name in ["read", "write", *MDT_OPERATIONS]})
        counts.update({(name, "us"): 98765432 * rounds for name in counts})
        for way in "read", "write":
            counts.update({(way, "bytes"): rounds << 34, **{(way, s): 300 * rounds for s in SIZES}})
        texts[rounds] = entry("ID", counts, NEW, operations=list(MDT_OPERATIONS)[:6])
    draft = path.with_name("draft")
    with draft.open("w") as file:
        file.write("job_stats:\n")
        for number in range(count):
            job = f'"{7000000 + number}:{50000 + number % 900}:node{number % 5000:04}"'
            file.write(texts[rounds_of(number)].replace("ID", job))
    draft.replace(path)


@pytest.mark.parametrize("publishes", [False, with_server(True)])
@pytest.mark.waits
def test_100000_entries_fit_in_32_mib(agent, request, publishes):
    """All of the process counts, but for up to 8 MiB of curl's code if that is loaded."""
    if b"__asan_init" in agent.path.read_bytes():
        pytest.skip("the sanitizers' own memory would be measured")
    node, count = FakeNode(agent), 100_000
    node.sources = ["lustre"]
    file = node.root / path_of("work-MDT0000")[1:]
    file.parent.mkdir(parents=True)
    inbox = request.getfixturevalue("inbox") if publishes else None
    write_many(file, count, lambda number: 1)
    flags = ["-o", "agent.deadline=60s", *(inbox.flags if inbox else ())]
    service = node.start(*flags)

    def has_read_since(now):
        if inbox:
            return any(each.progress and each.progress[0] > now * 1e6 for each in inbox.read())
        with service.paths[0].open("rb") as out:
            out.seek(max(0, service.paths[0].stat().st_size - 200))
            last = re.search(rb'"time":([\d.]+),"state":"up"', out.read())
        return last and float(last[1]) > now

    def assert_next_read_fits(what):
        now = time.time()
        wait_for(lambda: has_read_since(now), "a read")
        peak = int(status_of(service, "VmHWM"))
        # Mapped files take under 6 MiB, and about 6 more where librdkafka brings curl with it.
        has_curl = "libcurl" in Path(f"/proc/{service.process.pid}/maps").read_text()
        beyond = max(0, int(status_of(service, "RssFile")) - (6 << 10))
        more_code = min(beyond, 8 << 10) if has_curl else 0
        print(f"peak of {peak} KiB after {what}, with {more_code} KiB of further libraries")
        assert peak - more_code <= 32 << 10

    wait_for(lambda: has_read_since(0), "the baselines")
    write_many(file, count, lambda number: 1 + (number % 1000 == 0))
    assert_next_read_fits("few entries changed")
    if inbox:  # both renew the journal
        service.kill()
        service = node.start(*flags)
        assert_next_read_fits("a restart")
        service.signal(signal.SIGHUP)
        service.wait_to_say("the settings were read again")
    write_many(file, count, lambda number: 3)
    assert_next_read_fits("all entries changed")
    service.kill()
    if inbox:
        assert inbox.written()["work"] == count * 2 << 34
    else:
        sizes = re.findall(rb'"write_bytes":(\d+)', service.paths[0].read_bytes())
        assert sum(map(int, sizes)) == count * 2 << 34
    file.unlink()
    service.paths[0].unlink()
