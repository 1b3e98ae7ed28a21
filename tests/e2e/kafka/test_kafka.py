"""Replay and the topics commands against a real broker."""

import socket

import pytest

import archives
import wire
from archives import MIB, MIDNIGHT
from processing import LONG, Site, differences, stored

MAX_GAP = ("--max-gap", f"{archives.MAX_GAP}s")


def in_one_process(iopulse, *args):
    db = iopulse.folder / "alone.db"
    iopulse.run("replay", *args, "--db", db, "--format", "none")
    return stored(db)


def assert_same_both_ways(iopulse, kafka, inputs, options=()):
    expected = in_one_process(iopulse, *inputs, *options)
    assert all(expected.values()) and all(row["timeline"] for row in expected["profiles"])
    site = Site(iopulse, kafka, partitions=3).replay(*inputs, *options)
    assert differences(expected, site.drain(*options)) == []
    return site


@pytest.mark.parametrize("seed", range(12 if LONG else 2))
def test_random_archive_gives_the_same_through_kafka(iopulse, kafka, tmp_path, seed):
    inputs = archives.random_archive(seed).write(tmp_path)
    site = assert_same_both_ways(iopulse, kafka, inputs, MAX_GAP)
    assert {row["file_systems"] for row in site.status()} == {"work", "scratch", None}


def test_synth_archive_gives_the_same_through_kafka(iopulse, kafka, tmp_path):
    iopulse.run("synth", "day", "--nodes", 16, "--duration", "12h")
    assert_same_both_ways(iopulse, kafka, ["day/mmpmon.log", "--jobs", "day/sacct.txt",
                                           "--timezone", "UTC"])


def test_stampede_day_gives_the_same_through_kafka(iopulse, kafka, shared):
    assert_same_both_ways(iopulse, kafka, [shared / "data/tacc-stats/stampede-2013-10-01"])


def test_replaying_twice_stores_nothing_twice(iopulse, kafka, tmp_path):
    inputs = archives.random_archive(3).write(tmp_path)
    site = Site(iopulse, kafka, partitions=3)
    once = site.replay(*inputs).drain()
    assert all(once.values())
    assert differences(once, site.replay(*inputs).drain()) == []
    assert len({stream for _, stream, _ in site.results().history}) == 2


def test_replay_does_not_change_live_windows(iopulse, kafka, tmp_path):
    """The replay has the same job, node and file system, and runs far past the live data."""
    def live(results):
        return [{**fields, "revision": 0} for _, stream, fields in results.history
                if stream.startswith("live-")]

    agent = wire.Reporter("agent", "work")
    messages = [agent.message([wire.job("1", MIDNIGHT, MIDNIGHT + 100, ["ion001"])],
                              progress=wire.progress(MIDNIGHT, 10))]
    messages += [agent.message(samples=[wire.sample("ion001", t - 10, t, write_bytes=7)],
                               progress=wire.progress(t, 10))
                 for t in range(MIDNIGHT + 10, MIDNIGHT + 130, 10)]
    site = Site(iopulse, kafka)
    calm = site.twin()
    calm.send(messages).drain()
    archive = archives.one_job(2, 900, 10, lambda node, second: (0, MIB))
    site.send(messages[:5]).replay(*archive.write(tmp_path)).send(messages[5:]).drain()
    results = site.results()
    assert live(results) == live(calm.results())
    assert sorted(profile["write"]["bytes"] for profile in results.of("profile")) == [
        70, 1800 * MIB]


def test_topics_create_sets_what_the_guarantees_need(iopulse, kafka):
    def create(partitions):
        return iopulse.run("topics", "create", *kafka.flags, "--partitions", partitions,
                           "--retention", "2d")

    assert create(3).stdout.count("made") == 5
    again = create(4)
    assert again.stdout.count("was there") == 5 and "keeps its 3 partitions" in again.stderr
    site = Site(iopulse, kafka)
    settings = site.settings
    topics = site.admin.list_topics(timeout=30).topics
    for topic, count in {"input": 3, "results": 3, "state": 3, "rejects": 1, "alerts": 1}.items():
        assert len(topics[kafka.name(topic)].partitions) == count
    assert settings("input")["message.timestamp.type"] == "LogAppendTime"
    assert settings("input")["retention.ms"] == settings("results")["retention.ms"] == "172800000"
    assert settings("state")["cleanup.policy"] == "compact"


def test_topics_status_shows_lag_and_file_systems(iopulse, kafka):
    def lags():
        return {row["file_systems"]: row["lag"] for row in site.status() if row["end"]}

    missing = iopulse.run("topics", "status", *kafka.flags, check=False)
    assert missing.returncode == 1 and "iopulse topics create" in missing.stderr
    site = Site(iopulse, kafka, partitions=3)
    work, scratch = wire.Reporter("a", "work"), wire.Reporter("b", "scratch")
    site.send([work.message(), work.message(), scratch.message()])
    assert lags() == {"work": 2, "scratch": 1}
    site.drain()
    site.send([scratch.message()])
    assert lags() == {"work": 0, "scratch": 1}


@pytest.mark.parametrize("command", ["replay", "run", "topics create", "topics status"])
def test_unreachable_broker_is_named(iopulse, tmp_path, command):
    inputs = archives.random_archive(0).write(tmp_path) if command == "replay" else []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = iopulse.run(*command.split(), *inputs, "--brokers", address,
                           "-o", "kafka.timeout=300ms", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"cannot reach the Kafka broker at {address}" in done.stderr


def test_speed_gives_profiles_of_running_jobs(iopulse, kafka, tmp_path):
    inputs = archives.one_job(2, 300, 10, lambda node, second: (0, MIB)).write(tmp_path)
    site = Site(iopulse, kafka).replay(*inputs, "--speed", 500)
    assert differences(in_one_process(iopulse, *inputs), site.drain()) == []
    *running, final = [fields for kind, _, fields in site.results().history if kind == "profile"]
    assert len(running) >= 2 and not any(profile["final"] for profile in running)
    assert all(profile["write"]["bytes"] == 2 * MIB * profile["seconds"] for profile in running)
    assert (final["final"], final["write"]["bytes"]) == (True, 600 * MIB)


def test_job_too_large_for_one_message(iopulse, kafka, tmp_path):
    job = archives.Job("1", MIDNIGHT, MIDNIGHT + 60, ())
    nodes = [f"computenode{number:05}" for number in range(50_001)]
    (tmp_path / "mmpmon.log").write_text("".join(
        archives.reading_line("ion001", "work", time, write_bytes=step * (number + 1))
        .replace("ion001", node)
        for step, time in enumerate([job.start, job.end]) for number, node in enumerate(nodes)))
    (tmp_path / "sacct.txt").write_text(
        archives.sacct_table([job]).replace("ion[]", "computenode[00000-50000]"))
    first = Site(iopulse, kafka).replay("mmpmon.log", "--jobs", "sacct.txt", "--timezone", "UTC")
    messages = [message.value() for message in first.read("input")]
    assert max(map(len, messages)) <= 512 << 10
    assert sum(b"COMPLETED" in message for message in messages) > 1

    # All but the last message, so that the job has to go through a checkpoint.
    site = first.twin()
    for message in messages[:-1]:
        site.publisher.send_bytes(message, partition=0)
    site.publisher.flush()
    site.iopulse.run("run", *site.topics.flags, "--until-end", "--format", "none")
    [checkpoint] = site.checkpoints().values()
    assert len(checkpoint) > 2
    site.publisher.send_bytes(messages[-1], partition=0)
    site.publisher.flush()
    [profile] = site.drain()["profiles"]
    assert [(row["node"], row["write_bytes"]) for row in profile["by_node"]] == [
        (node, number + 1) for number, node in enumerate(nodes)]
    results = site.results()
    assert results.joined >= 2
    assert results.of("profile")[0]["by_node"] == profile["by_node"]
    assert results.of("run")[0]["hosts"] == nodes
