"""A sink in trouble is told of before anything is lost, and what was lost is told of too."""

import socket
import sqlite3
from contextlib import closing

import pytest

from alerting import DIRECT, Receiver
from fake_node import FakeNode
from harness import query, wait_for
from machine import HOUR, Machine, random_runs, slices
from processing import Site

HOST = socket.gethostname()
WATCHFUL = ("--instance", "one", "-o", "run.sink_check=200ms")
FIRST, SECOND, THIRD = slices(Machine(random_runs(4, HOUR), HOUR).input(), 3)


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made.listen()


def start(site, receiver, *options):
    return site.iopulse.start("run", *site.topics.flags, *WATCHFUL, *receiver.flags, *options,
                              env=DIRECT)


def wait_to_hear(receiver, rule, *states):
    def heard():
        return [each for each in receiver.alerts() if each["rule"] == rule]
    wait_for(lambda: len(heard()) >= len(states), f"{rule} to be {states[-1]}")
    assert [each["state"] for each in heard()] == list(states)
    assert len({each["id"] for each in heard()}) == 1
    return heard()[-1]


def results_of(site):
    [row] = [row for row in site.iopulse.json("topics", "status", *site.topics.flags)
             if row["topic"] == site.topics.name("results")]
    return row


def test_a_locked_database_is_told_of_before_retention(iopulse, kafka, receiver):
    site = Site(iopulse, kafka, timed=True)
    site.send(FIRST).drain()
    read = results_of(site)
    assert (read["sink_lag"], read["sinks"]) == (0, f"database@{HOST}=0")
    site.configure("results", {"message.timestamp.type": "LogAppendTime", "retention.ms": "600000"})
    options = ("--db", site.db, "-o", "detect.sink_lag.share=0.002")
    with closing(sqlite3.connect(site.db, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        service = start(site.send(SECOND), receiver, *options)
        fired = wait_to_hear(receiver, "sink_lag", "firing")
        assert fired["summary"].startswith(f"The database sink on {HOST} is ")
        assert fired["summary"].endswith(".results, which keeps messages for 10m00s")
        assert fired["value"] > fired["threshold"] == 1.2 and fired["node"] == HOST
        behind = results_of(site)
        assert behind["sink_lag"] == behind["end"] - read["end"] > 0
        service.kill()
    service = start(site, receiver, *options)
    wait_to_hear(receiver, "sink_lag", "firing", "resolved")
    site.wait_for_row("SELECT * FROM alerts WHERE rule = 'sink_lag' AND state = 'resolved'")
    wait_for(lambda: results_of(site)["sink_lag"] == 0, "the lag to go")
    service.stop()


def test_a_disk_that_fills_is_told_of(iopulse, kafka, receiver, tmp_path):
    """The limits are moved, and not the disk's contents."""
    site = Site(iopulse, kafka)
    strict = ("-o", "detect.sink_disk_full.share=0", "-o", "detect.sink_disk_full.floor=1000TiB")
    service = start(site, receiver, "--db", site.db, *strict)
    assert str(site.db) in wait_to_hear(receiver, "sink_disk_full", "firing")["summary"]
    service.stop()
    service = start(site, receiver, "--db", site.db, "-o", "detect.sink_disk_full.floor=1KiB")
    wait_to_hear(receiver, "sink_disk_full", "firing", "resolved")
    service.stop()

    receiver.posts.clear()
    service = start(site, receiver, "--db", site.db, *strict)
    wait_to_hear(receiver, "sink_disk_full", "firing")
    service.stop()
    service = start(site, receiver, "--db", tmp_path / "elsewhere.db", *strict,
                    "-o", f"exempt.here.nodes={HOST}")
    ended = wait_to_hear(receiver, "sink_disk_full", "firing", "resolved")
    assert ended["summary"].startswith("The sink is no longer in use")
    service.stop()


def test_the_same_without_kafka_and_across_a_kill(iopulse, agent, receiver, tmp_path):
    def run(floor):
        return iopulse.start("run", *flags, "-o", f"detect.sink_disk_full.floor={floor}",
                             "-o", "detect.sink_disk_full.share=0", env=DIRECT)
    db = tmp_path / "io.db"
    flags = [*FakeNode(agent).flags(), "--db", db, *receiver.flags]
    service = run("1000TiB")
    wait_to_hear(receiver, "sink_disk_full", "firing")
    service.kill()
    service = run("1KiB")
    wait_for(lambda: "resolved" in [each["state"] for each in receiver.alerts()], "the resolution")
    service.stop()
    assert len({each["id"] for each in receiver.alerts()}) == 1
    assert [row["state"] for row in query(db, "SELECT * FROM alerts ORDER BY time")] == [
        "firing", "resolved"]


def expire(site, topic):
    """Has retention remove all that the topic holds."""
    def is_empty():
        return all(row["first"] == row["end"]
                   for row in site.iopulse.json("topics", "status", *site.topics.flags)
                   if row["topic"] == site.topics.name(topic))
    site.configure(topic, {"retention.ms": "1"})
    wait_for(is_empty, "retention")
    site.configure(topic, {"retention.ms": "-1"})
    wait_for(lambda: site.settings(topic)["retention.ms"] == "-1", "the setting")


def test_a_backup_older_than_retention_has_its_gap_on_record(iopulse, kafka, tmp_path):
    site, copy = Site(iopulse, kafka, timed=True), tmp_path / "copy.db"
    site.send(FIRST).drain()
    query(site.db, f"VACUUM INTO '{copy}'")
    site.send(SECOND).drain()
    expire(site, "results")
    site.db = copy
    service = site.send(THIRD).start("--db", copy, *WATCHFUL, "-o", "detect.messages_lost.calm=1s")
    lost = site.wait_for_row(
        "SELECT * FROM alerts WHERE rule = 'messages_lost' AND state = 'resolved'")
    service.stop()
    assert "retention removed" in lost["summary"] and "the database sink" in lost["summary"]
    assert lost["severity"] == "critical"
