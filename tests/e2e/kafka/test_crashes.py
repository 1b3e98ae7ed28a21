"""`iopulse run` is killed, frozen, and run twice over. IOPULSE_LONG=1 kills it 200 times."""

import random
import signal
import time

import pytest
from confluent_kafka import Consumer, TopicPartition

from harness import json_lines, wait_for
from machine import HOUR, Machine, Run, random_runs, slices
from processing import LONG, Site, differences

KILLS = 200 if LONG else 12
SPARE_KILLS = 30
FILE_SYSTEMS = ("work", "scratch", "home")
OFTEN = ("-o", "run.checkpoint=1ms")
NAMED = ("--instance", "only")


def busy_input(seconds, *more_runs):
    runs = [*random_runs(1, seconds), *more_runs]
    return Machine(runs, seconds, file_systems=FILE_SYSTEMS).input()


def wide_run(seconds):
    """Its state and its results need several messages."""
    return Run("wide", 0, seconds - 100, ["n0", *(f"computenode{i:05}" for i in range(26_000))])


@pytest.fixture
def ends(kafka):
    """The sum of the end offsets of a topic's two partitions."""
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": "ends"})
    yield lambda topic: sum(
        consumer.get_watermark_offsets(TopicPartition(kafka.name(topic), partition), 30)[1]
        for partition in range(2))
    consumer.close()


def wait_to_grow(ends, topic, before):
    """Without a pause between looks, because a checkpoint is soon over."""
    deadline = time.monotonic() + 90
    while ends(topic) == before:
        assert time.monotonic() < deadline, f"nothing came to {topic}"


def test_kills_at_random_moments_change_no_result(iopulse, kafka, ends):
    rng = random.Random(7)
    seconds = KILLS * 600
    messages = busy_input(seconds, wide_run(seconds))
    site = Site(iopulse, kafka, partitions=2, timed=True)
    expected = site.twin().send(messages).drain()
    site.configure("state", {"cleanup.policy": "compact", "segment.ms": "100",
                             "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "2000"})
    *parts, spare, almost, rest = slices(messages, KILLS + 3)
    most_chunks = interrupted = kills = 0

    def kill_during(part, topic, delay):
        nonlocal most_chunks, interrupted, kills
        before = ends(topic)
        site.send(part)
        # A restart that waited for the dead member's session to end would time out.
        service = site.start("--db", site.db, *OFTEN, *NAMED, "-X", "session.timeout.ms=200000")
        wait_to_grow(ends, topic, before)
        time.sleep(delay)
        service.kill()
        assert service.stderr() == ""
        left = site.checkpoints()
        most_chunks = max([most_chunks, *map(len, left.values())])
        interrupted += len(left) > len({partition for partition, _, _ in left})
        kills += 1

    for part in parts:
        kill_during(part, rng.choice(["state", "results"]),
                    rng.choice([0, 0, rng.random() / 50, rng.random() / 5]))
    # Chance may have missed every checkpoint, so further kills aim at one until they hit it.
    for part in slices(spare, SPARE_KILLS):
        if interrupted:
            site.send(part)
        else:
            kill_during(part, "state", 0)
    print(f"{interrupted} of {kills} kills left a checkpoint unfinished")
    assert interrupted > 0
    # All checkpoints so far may be unfinished, and Kafka never compacts what was written last.
    site.send(almost).drain(*NAMED)
    assert differences(expected, site.send(rest).drain(*NAMED)) == []
    assert most_chunks > 2 and site.results().repeats > 0
    wait_for(lambda: len(site.read("state")) < ends("state"), "compaction")
    assert len(site.checkpoints()) == 2, "what the killed ones left behind is deleted"


@pytest.mark.parametrize("damage", ["no manifest", "no chunk", "wrong chunk"])
def test_torn_checkpoint_falls_back_to_the_older(iopulse, kafka, damage):
    def put(key, value):
        site.publisher.producer.produce(kafka.name("state"), value, "/".join(map(str, key)),
                                        partition=0)

    first, second, third = slices(busy_input(HOUR, wide_run(HOUR)), 3)
    site = Site(iopulse, kafka, timed=True)
    expected = site.twin().send(first + second + third).drain()
    site.send(first).drain()
    [(older, older_parts)] = site.checkpoints().items()
    site.send(second).drain()
    [(newer, newer_parts)] = site.checkpoints().items()
    for index, value in older_parts.items():
        put((*older, index), value)
    put((*newer, "manifest" if damage == "no manifest" else "1"),
        newer_parts["1"][::-1] if damage == "wrong chunk" else None)
    seen = len(site.read("results"))
    assert differences(expected, site.send(third).drain()) == []
    resumed = min(int(dict(message.headers())["ordinal"].split()[1])
                  for message in site.read("results")[seen:])
    assert older[1] <= resumed < newer[1]


def test_printed_output_has_no_repeats_after_a_crash(iopulse, kafka):
    def printed(of):
        done = iopulse.run("run", *of.topics.flags, *NAMED, "--until-end", "--format", "json",
                           "--records", "profile,totals,load,run")
        return json_lines(done.stdout)

    def crash():
        service = site.start(*NAMED, "--format", "none", "-o", "run.checkpoint=1h")
        site.wait_to_catch_up()
        service.kill()

    site = Site(iopulse, kafka, timed=True)
    calm = site.twin()
    for part in slices(busy_input(HOUR), 2):
        site.send(part)
        crash()
        expected = printed(calm.send(part))
        assert len(expected) > 100 and printed(site) == expected
    assert site.results().repeats > 100


def wait_for_members(site, count):
    def is_so():
        groups = site.admin.list_groups(f"{site.topics.prefix}.processors", timeout=30)
        return groups and (groups[0].state, len(groups[0].members)) == ("Stable", count)
    wait_for(is_so, f"a group of {count}")


def two_processors(iopulse, kafka):
    messages = busy_input(4 * HOUR)
    site = Site(iopulse, kafka, partitions=3, timed=True)
    expected = site.twin().send(messages).drain()
    pair = [site.start("--format", "none", "-o", f"run.checkpoint={period}")
            for period in ("20ms", "1h")]
    wait_for_members(site, 2)
    return site, expected, pair, slices(messages, 5)


def test_one_processor_killed_and_one_added(iopulse, kafka):
    site, expected, (staying, dying), parts = two_processors(iopulse, kafka)
    site.send(parts[0]).wait_to_catch_up()
    site.send(parts[1])
    dying.kill()
    site.send(parts[2]).wait_to_catch_up()
    added = site.start("--db", site.db)
    site.send(parts[3])
    wait_for_members(site, 2)
    site.send(parts[4]).wait_to_catch_up()
    staying.stop()
    added.stop()
    assert differences(expected, site.drain()) == []
    assert site.results().repeats > 0


def test_frozen_processor_does_no_harm_when_it_wakes(iopulse, kafka):
    site, expected, (frozen, other), parts = two_processors(iopulse, kafka)
    site.send(parts[0]).wait_to_catch_up()
    site.send(parts[1])
    frozen.signal(signal.SIGSTOP)
    site.send(parts[2])
    wait_for_members(site, 1)
    site.send(parts[3]).wait_to_catch_up()
    frozen.signal(signal.SIGCONT)
    wait_for_members(site, 2)
    site.send(parts[4]).wait_to_catch_up()
    other.stop()
    frozen.stop()
    assert differences(expected, site.drain()) == []


def test_a_large_checkpoint_waits_for_input_and_a_kill_meanwhile_loses_nothing(iopulse, kafka):
    wide = [Run(f"wide{run}", 60 * run, 2900, [f"compute-node-{run}-{i:05}" for i in range(33_000)])
            for run in range(8)]
    first, *later, rest = slices(busy_input(3000, *wide), 5)
    site = Site(iopulse, kafka, timed=True)
    expected = site.twin().send(sum([first, *later, rest], [])).drain()
    site.send(first).drain(*NAMED)
    before = site.checkpoints()
    [chunks] = before.values()
    assert len(chunks) > 17, "it is above 8 MiB"
    service = site.start("--db", site.db, *NAMED, "-o", "run.checkpoint=1s")
    for part in later:
        site.send(part).wait_to_catch_up()
    service.kill()
    assert site.checkpoints() == before
    assert differences(expected, site.send(rest).drain(*NAMED)) == []
    assert site.checkpoints().keys().isdisjoint(before)
