"""Settings and topics that change between two runs of the processor."""

import time

import msgpack
from confluent_kafka.admin import NewPartitions

import wire
from harness import query, wait_for
from machine import HOUR, NODES, START, Machine, Run, by_job, total
from processing import Site, differences

RUNS = [Run("finished", 0, 900, NODES), Run("open", 900, 2400, NODES),
        Run("later", 2400, 3300, NODES)]


def between(messages, after, until):
    return [pair for pair in messages if START + after < pair[0] <= START + until]


def test_open_windows_keep_their_threshold(iopulse, kafka):
    higher = ("--threshold", "2MiB", "--small", "1MiB")
    messages = Machine(RUNS, HOUR).input()
    site = Site(iopulse, kafka, timed=True)
    old = site.twin("old").send(messages).drain()
    new = by_job(site.twin("new").send(messages).drain(*higher)["profiles"])
    assert all(row["intensity"] != new[row["job"]]["intensity"] for row in old["profiles"])
    site.send(between(messages, -1, 1800)).drain()
    actual = site.send(between(messages, 1800, HOUR)).drain(*higher)
    by_job(old["profiles"])["later"].update(new["later"])
    assert differences(old, actual) == []


def test_more_partitions_are_explained_and_totals_stay_right(iopulse, kafka):
    machine = Machine(RUNS, HOUR, file_systems=("work", "scratch", "home"))
    messages = machine.input()
    site = Site(iopulse, kafka, timed=True)
    expected = site.twin().send(messages).drain()
    site.send(between(messages, -1, 1980)).drain()
    site.ask(site.admin.create_partitions, NewPartitions(kafka.name("input"), 3))
    wait_for(lambda: len(site.status()) == 3, "the new partitions")
    site.publisher = wire.Publisher(kafka.address, kafka.prefix)
    # One node learns of the new partitions five minutes after the others.
    for arrival, message in between(messages, 1980, HOUR):
        if message[2].startswith("n0/") and arrival < START + 2280:
            site.publisher.send_bytes(msgpack.packb(message), partition=0, timestamp=arrival * 1000)
        else:
            site.publisher.send(message, timestamp=arrival * 1000)
    site.publisher.flush()
    actual = site.drain()

    assert "had 1 partitions at the checkpoint of partition 0, and now has 3" in site.said
    assert total(actual) == machine.written()
    assert sum(row["all"]["write_bytes"] for row in iopulse.json(
        "filesystems", "--db", site.db)) == machine.written()
    assert differences(*([row for row in tables["profiles"] if row["job"] != "open"]
                         for tables in (expected, actual))) == []
    for whole, part in zip(expected["profiles"], actual["profiles"]):
        assert part["write_bytes"] == whole["write_bytes"] or (
            "not_observed" in part["doubts"] and part["write_bytes_high"] is None)
    assert {message.partition() for message in site.read("results")} == {0, 1, 2}


def test_offsets_removed_by_retention_are_explained(iopulse, kafka):
    machine = Machine(RUNS, HOUR)
    messages = machine.input()
    site = Site(iopulse, kafka, timed=True)
    site.send(between(messages, -1, 1200)).drain()
    site.send(between(messages, 1200, 1800))
    site.configure("input", {"message.timestamp.type": "CreateTime", "retention.ms": "3600000"})
    wait_for(lambda: site.status()[0]["first"] == 155, "retention")
    site.drain()
    assert "retention removed offsets 105 to 154 before the processors had them" in site.said
    [lost] = query(site.db, "SELECT * FROM alerts WHERE rule = 'messages_lost'")
    assert lost["since"] == START + 1200 and "105 to 154" in lost["summary"]

    actual = site.send((time.time(), message)
                       for _, message in between(messages, 1800, HOUR)).drain()
    assert total(actual) == machine.written() - machine.written(after=1200, until=1800)
    assert by_job(actual["profiles"])["open"]["observed"] == 900 / 1500
