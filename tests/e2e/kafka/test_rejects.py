"""Bad messages in the input topic, and good ones from a later version."""

import copy
import random

import msgpack

import wire
from machine import HOUR, START, Machine, random_runs
from processing import Site, differences

GOOD = wire.Reporter("stranger", "work").message(
    [wire.job("9", START, START + 60, ["n0"])], [wire.sample("n0", START, START + 60, opens=5)],
    wire.progress(START + 60))


def altered(*path, to):
    message = place = copy.deepcopy(GOOD)
    for index in path[:-1]:
        place = place[index]
    place[path[-1]] = to
    return msgpack.packb(message)


CLAIMS = "shorter than it claims"
BAD = [
    (None, "empty"),
    (b"", "empty"),
    (b'{"node": "n0"}', "not MessagePack"),
    (b"\xc1", "not MessagePack"),
    (msgpack.packb(GOOD)[:-3], CLAIMS),
    (msgpack.packb(GOOD) + b"\x00", "not MessagePack"),
    (b"\xdd\xff\xff\xff\xff", CLAIMS),
    (b"\xdd\x04\x00\x00\x00\x01", CLAIMS),
    (b"\x92\x01\xdf\x7f\xff\xff\xff", CLAIMS),
    (b"\x92\x01\xdb\xff\xff\xff\xff", CLAIMS),
    (b"\xdd\x00\x06\x00\x00" * 30 + b"\xc0" * 400_000, CLAIMS),
    (b"\x91" * 100_000 + b"\x01", "nested too deeply"),
    (altered(8, to=GOOD[8] * 40_000), "larger than 1 MiB"),
    (altered(7, to=[None] * 500_000), "a job has too few elements"),
    (msgpack.packb({"version": 1}), "not an array"),
    (msgpack.packb(GOOD[:10]), "too few elements"),
    (altered(0, to=2), "a newer iopulse may read it"),
    (altered(1, to=""), "the stream's name is empty"),
    (altered(1, to="live-0-1"), "a replay's name begins with"),
    (altered(2, to="x" * 256), "a name is not 1 to 255 bytes"),
    (altered(5, to=None), "samples need a file system"),
    (altered(6, to=2), "the side is not 0 or 1"),
    (altered(7, 0, 1, to=""), "a job has no id"),
    (altered(7, 0, 3, to=1), "a job ends before it starts"),
    (altered(7, 0, 5, to="a\0b"), "without NUL"),
    (altered(8, 0, 2, to=1.5), "a time is not whole microseconds"),
    (altered(8, 0, 3, to=1), "t0 is not before its t1"),
    (altered(8, 0, 7, to=[1, 2]), "one value for each bit"),
    (altered(8, 0, 7, to=[-1]), "a counter is not a whole number"),
    (altered(9, 2, to=3), "state is not 0, 1 or 2"),
    (altered(10, to=1), "the live stream cannot end"),
]


def test_bad_messages_are_rejected_one_by_one(iopulse, kafka):
    messages = [message for _, message in Machine(random_runs(2, HOUR), HOUR).input()]
    site = Site(iopulse, kafka)
    expected = site.twin().send(messages).drain()
    for (value, _), message in zip(BAD, messages):
        site.publisher.send_bytes(value, partition=0)
        site.publisher.send(message)
    site.send(messages[len(BAD):])
    # Under the sanitizers, this makes a large allocation fail the run.
    done = iopulse.run("run", *kafka.flags, "--until-end", "--format", "none", env={
        "ASAN_OPTIONS": "exitcode=99:max_allocation_size_mb=32:verify_asan_link_order=0"})
    assert done.stderr.count("rejected") == 5 and kafka.name("rejects") in done.stderr
    assert differences(expected, site.drain()) == []

    rejects = site.read("rejects")
    assert [reject.key().decode() for reject in rejects] == [f"0/{2 * i}" for i in range(len(BAD))]
    for reject, (value, reason) in zip(rejects, BAD):
        assert reason in dict(reject.headers())["reason"].decode(), reject.key()
        assert reject.value() == (value or b"")[:512 << 10]


def test_partition_goes_on_after_damaged_messages(iopulse, kafka):
    """Some of them still make sense, with wild values."""
    rng = random.Random(3)
    site = Site(iopulse, kafka)
    for _ in range(2000):
        damaged = bytearray(altered(4, to=0))
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        site.publisher.send_bytes(bytes(damaged), partition=0)
    site.send([wire.Reporter("last", "elsewhere").message(samples=GOOD[8])])
    assert [row["all_opens"] for row in site.drain()["totals"] if row["fs"] == "elsewhere"] == [5]
    assert 300 < len(site.read("rejects")) < 2000


def test_what_a_later_version_adds_is_ignored(iopulse, kafka):
    message = copy.deepcopy(GOOD)
    every_form = [None, True, -1, -200, -70_000, -2**40, 200, 2**16 - 1, 2**20, 2**60, 1.5, {1: 2},
                  dict.fromkeys(range(70_000)), *("x" * size for size in (40, 300, 70_000)),
                  *(b"x" * size for size in (1, 300, 70_000)), [0] * 20, [0] * 70_000,
                  *(msgpack.ExtType(1, b"x" * size) for size in (1, 2, 3, 4, 8, 16, 300, 70_000))]
    sample = message[8][0]
    sample[5] |= 1 << 20
    sample[6] |= 1 << 40
    sample[7].append(77)
    message[7][0].append("9_1")  # all that is known: alias, sizes, gauges, probes and accesses
    sample += [0, []]
    gauge = wire.gauge("n0", START + 60, bytes_total=1000)
    gauge[3] |= 1 << 40
    gauge[4].append(77)
    message += [[gauge], [], []]
    for array in (message[7][0], sample, message[9], gauge):
        array.append("more")
    site = Site(iopulse, kafka)
    site.send([message + every_form]).drain()
    [profile] = site.results().of("profile")
    assert (profile["job"], profile["opens"], site.read("rejects")) == ("9", 5, [])
