"""`iopulse run` without brokers goes on after a stop or a kill, as it does with Kafka."""

import json
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from alerting import DIRECT, Receiver
from fake_node import LONG, SECTOR, FakeNode, stored_jobs, stored_totals
from harness import query, wait_for
from storms import MetadataServer, rule

OFTEN = ["-o", "profile.period=50ms", "-o", "totals.period=50ms"]


@pytest.fixture
def node(agent):
    return FakeNode(agent)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "io.db"


def start(iopulse, node, db, *more, env=None):
    return iopulse.start("run", *node.flags("20ms"), *OFTEN, "--db", db, *more, env=env)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_job_goes_on_across_a_restart(iopulse, node, db, end):
    first = start(iopulse, node, db)
    node.notify("start", "--job", 1)
    node.write(100)
    wait_for(lambda: stored_totals(db) == node.written, "the first write")
    getattr(first, end)()
    node.write(2000)
    second = start(iopulse, node, db)
    node.write(40000)
    node.notify("end", "--job", 1)
    second.stop()
    assert stored_totals(db) == node.written
    assert query(db, "SELECT job, write_bytes, final FROM profiles") == [
        {"job": "1", "write_bytes": 42100 * SECTOR, "final": 1}]


def test_it_needs_no_state_dir(agent, iopulse, node, db):
    flags = ["--root", node.root, "--node", node.name, "--source", "diskstats", "--interval",
             "20ms", *OFTEN, "--db", db]
    first = iopulse.start("run", *flags)
    wait_for(lambda: query(db, "SELECT * FROM totals"), "a sample")
    first.kill()
    node.write(9)
    iopulse.start("run", *flags)
    wait_for(lambda: stored_totals(db) == node.written, "what was written meanwhile")


@pytest.mark.parametrize("checkpoint", ["30s", "30ms"])
@pytest.mark.waits
def test_kills_at_any_moment_change_no_byte(iopulse, node, db, checkpoint):
    chance, jobs = random.Random(checkpoint), Counter()
    flags = ["-o", f"run.checkpoint={checkpoint}"]
    service = start(iopulse, node, db, *flags)
    for job in range(1, 40 if LONG else 4):
        node.notify("start", "--job", job)
        for _ in range(3):
            node.write(sectors := chance.randrange(1, 1000))
            jobs[str(job), "local"] += sectors * SECTOR
            time.sleep(chance.random() / 5)  # picks the moment, and waits for nothing
            service.kill()
            service = start(iopulse, node, db, *flags)
        node.notify("end", "--job", job)
        node.write(7)
    service.stop()
    assert (stored_jobs(db), stored_totals(db)) == (jobs, node.written)
    assert query(db, "SELECT DISTINCT final FROM profiles") == [{"final": 1}]


def test_results_that_are_computed_again_are_not_printed_again(iopulse, node, db):
    first = start(iopulse, node, db, "--format", "json")
    node.notify("start", "--job", 1)
    node.write(9)
    node.notify("end", "--job", 1)

    def has_printed_more():
        lines = first.paths[0].read_text().splitlines()[:-1]
        finals = [at for at, line in enumerate(lines) if json.loads(line).get("final")]
        return finals and len(lines) > finals[0] + 10
    wait_for(has_printed_more, "the final profile, and later results")
    first.kill()
    second = start(iopulse, node, db, "--format", "json")
    node.notify("start", "--job", 2)
    second.stop()
    assert {profile["job"] for profile in second.records("profile")} <= {"2"}
    assert second.records("totals")[-1]["all"]["write_bytes"] == 9 * SECTOR


@pytest.mark.parametrize("sink", ["json", "csv"])
def test_a_kill_in_the_middle_of_a_write_leaves_each_line_once(iopulse, node, db, tmp_path, sink):
    """The sink's bookmark is put back, and its file cut, as such a kill would leave them."""
    path, bookmark = tmp_path / "results", node.state_dir / "run" / f"sink.{sink}"
    flags = ["-o", f"{sink}.path={path}", "-o", "run.checkpoint=1h"]
    first = start(iopulse, node, db, *flags)
    wait_for(lambda: path.exists() and path.read_text(), "a result")
    earlier = bookmark.read_bytes()
    node.notify("start", "--job", "wanted")
    node.write(9)
    wait_for(lambda: path.read_text().count("wanted") > 2, "later results")
    first.kill()
    whole = path.read_text()
    bookmark.write_bytes(earlier)
    path.write_text(whole[:-5])
    second = start(iopulse, node, db, *flags)
    node.notify("end", "--job", "wanted")
    second.stop()
    lines = path.read_text().splitlines()
    assert path.read_text().startswith(whole) and len(set(lines)) == len(lines)


def test_results_that_wait_for_a_sink_survive_a_kill(iopulse, node, db):
    first = start(iopulse, node, db, "--format", "json", "-o", "run.checkpoint=1ms")
    node.notify("start", "--job", 1)
    with closing(sqlite3.connect(db, timeout=60, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        node.write(9)
        node.notify("end", "--job", 1)
        wait_for(lambda: any(each["final"] for each in first.records("profile")), "the other sink")
        node.notify("start", "--job", 2)
        first.kill()
    start(iopulse, node, db)
    wait_for(lambda: stored_jobs(db).get(("1", "local")) == 9 * SECTOR, "the final profile")


def test_an_alert_fires_once_and_resolves_across_a_kill(iopulse, tmp_path, db):
    server = MetadataServer(tmp_path)
    with Receiver() as receiver:
        receiver.path += "/api/v2/alerts"
        flags = ["run", *server.flags(0.1), *rule(0.2, 0.6), "--db", db, "-o",
                 "run.checkpoint=100ms", "-o", f"alertmanager.url={receiver.listen().url}",
                 "-o", "alertmanager.resend=100ms"]

        def storms():
            return query(db, "SELECT id, state FROM alerts WHERE rule = 'metadata_storm' "
                             "ORDER BY state")

        with server:
            first = iopulse.start(*flags, env=DIRECT)
            [fired] = wait_for(storms, "the alert")
            wait_for(lambda: len(receiver.posts) > 2, "it to be sent again")
            first.kill()
            before = len(receiver.posts)
            iopulse.start(*flags, env=DIRECT)
            wait_for(lambda: len(receiver.posts) > before + 2, "it to be kept alive")
        wait_for(lambda: storms() == [fired, {**fired, "state": "resolved"}], "the resolution")
    assert {each["labels"]["alert_id"] for post in receiver.posts for each in post
            if each["labels"]["alertname"] == "metadata_storm"} == {fired["id"]}


@pytest.mark.parametrize("reboots", [False, True])
def test_an_old_copy_of_the_folder_replaces_no_totals(iopulse, node, db, tmp_path, reboots):
    def run_job(sectors, env=None):
        service = start(iopulse, node, db, env=env)
        node.notify("start", "--job", sectors)
        node.write(sectors)
        node.notify("end", "--job", sectors)
        service.stop()

    run_job(1)
    shutil.copytree(node.state_dir, tmp_path / "copy", ignore=shutil.ignore_patterns("*.sock"))
    run_job(20)
    shutil.rmtree(node.state_dir)
    shutil.copytree(tmp_path / "copy", node.state_dir)
    if reboots:
        node.reboot()
    run_job(300, {"XDG_RUNTIME_DIR": tmp_path} if reboots else None)
    assert stored_totals(db) == node.written
    assert stored_jobs(db) == {(str(size), "local"): size * SECTOR for size in (1, 20, 300)}
