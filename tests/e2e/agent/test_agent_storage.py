"""A full disk under the spool and under SQLite, and a locked database."""

import errno
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from fake_node import SECTOR, FakeNode, Inbox, printed, stored_jobs, stored_totals
from harness import Program, json_lines, wait_for
from tiers import with_server

OFTEN = ["-o", "profile.period=100ms", "-o", "totals.period=100ms"]


class SmallDisk:
    """A tmpfs that exists only in the mount namespace of the process `holder`."""

    def __init__(self, holder, path):
        self.holder, self.path = holder, path
        self.ballast = Path(f"/proc/{holder.pid}/root{path}/ballast")

    def fill(self):
        with self.ballast.open("ab", buffering=0) as file, pytest.raises(OSError) as failure:
            while True:
                file.write(bytes(4096))
        assert failure.value.errno == errno.ENOSPC

    def free(self):
        self.ballast.unlink()


class ProgramOnDisk(Program):
    def __init__(self, program, disk):
        super().__init__(program.path, program.folder / f"{program.path.name}-on-disk")
        self.folder.mkdir()
        self.disk = disk

    def command(self, *args):
        return ["nsenter", f"--target={self.disk.holder.pid}", "--user", "--mount",
                "--preserve-credentials", *super().command(*args)]


@pytest.fixture
def disk(server, tmp_path):
    path = tmp_path / "small"
    path.mkdir()
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && echo ready && exec cat'
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, path],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as holder:
        if (answer := holder.stdout.readline()) != "ready\n":
            pytest.skip(f"a tmpfs cannot be mounted here: {answer.strip()}")
        yield SmallDisk(holder, path)


def test_a_full_disk_under_the_spool(agent, iopulse, kafka, disk):
    with ProgramOnDisk(agent, disk) as confined:
        node = FakeNode(confined, gpfs=[f"fs{number}" for number in range(20)])
        node.state_dir = disk.path / "state"
        service = node.start(*kafka.flags, interval="10ms")
        node.notify("start", "--job", 1)
        disk.fill()
        node.write(9)
        # Without a topic the spool outgrows the room that it has reserved.
        service.wait_to_say("No space left on device")
        node.write(200, "fs7")
        disk.free()
        service.wait_to_say("spool: working again")
        disk.fill()
        with Inbox(iopulse, kafka) as inbox:
            inbox.wait_for_bytes(node)
            node.write(3000)  # while Kafka keeps up, the disk may stay full
            inbox.wait_for_bytes(node)
            service.stop()
            assert stored_totals(inbox.process()) == node.written
    assert f"spool: {node.state_dir}/spool." in service.stderr()


def test_a_first_start_on_a_full_disk(agent, disk):
    with ProgramOnDisk(agent, disk) as confined:
        node = FakeNode(confined)
        node.state_dir = disk.path / "state"
        disk.fill()
        service = node.start()
        service.wait_to_say("No space left on device")
        node.write(9)
        disk.free()
        wait_for(lambda: printed(service) == node.written, "what was written meanwhile")
        service.stop()


@pytest.fixture(params=[with_server("through Kafka"), "without brokers"])
def start_run(request, agent, iopulse):
    """Gives a function that starts `iopulse run` on a node's counters, with two sinks."""
    def start(program, node, db):
        flags = node.flags()
        if request.param == "through Kafka":
            flags = request.getfixturevalue("kafka").flags
            iopulse.run("topics", "create", *flags, "--partitions", 1)
            node.start(*flags)
        return program.start("run", *flags, *OFTEN, "--db", db, "--format", "json")
    return start


def wait_to_print_all(service, node):
    wait_for(lambda: any(profile["write"]["bytes"] == node.written["local"]
                         for profile in service.records("profile")), "the other sink")


def test_a_full_disk_under_sqlite(agent, iopulse, disk, start_run):
    node, db = FakeNode(agent), disk.path / "io.db"
    with ProgramOnDisk(iopulse, disk) as confined:
        def stored():
            done = confined.run("jobs", "--db", db, "--format", "json", check=False)
            return [(job["final"], job["write"]["bytes"]) for job in json_lines(done.stdout)]

        service = start_run(confined, node, db)
        node.notify("start", "--job", 1)
        node.write(9)
        wait_for(lambda: stored() == [(False, 9 * SECTOR)], "the first profile")
        disk.fill()
        service.wait_to_say("disk is full")
        node.write(200)
        node.notify("end", "--job", 1)
        wait_to_print_all(service, node)
        disk.free()
        wait_for(lambda: stored() == [(True, 209 * SECTOR)], "the final profile")
        service.wait_to_say("database: working again")
        service.stop()


@pytest.mark.waits
def test_a_locked_database(agent, iopulse, tmp_path, start_run):
    node, db = FakeNode(agent), tmp_path / "io.db"
    service = start_run(iopulse, node, db)
    node.notify("start", "--job", 1)
    node.write(9)
    wait_for(lambda: stored_jobs(db).get(("1", "local")), "the first profile")
    with closing(sqlite3.connect(db, timeout=60, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        node.write(200)
        node.notify("end", "--job", 1)
        wait_to_print_all(service, node)
        service.wait_to_say("locked")
    service.wait_to_say("database: working again")
    wait_for(lambda: stored_totals(db) == node.written, "the totals")
    service.stop()
    assert stored_jobs(db) == {("1", "local"): 209 * SECTOR}
