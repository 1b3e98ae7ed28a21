"""Node hooks and a job feed tell of the same runs, at different times and in any order."""

import itertools
from collections import namedtuple

import pytest

import wire
from harness import of_type
from machine import START
from processing import Site

TICK, SECONDS = 10, 600

# The scheduler's times are whole seconds. A hook whose time is None is lost.
Run = namedtuple("Run", "id start end prolog epilog writes node", defaults=("n0",))

STORIES = {
    "a tick between the end and the last write": [Run("1", 21, 59, 21.4, 62.5, [22, 61.9])],
    "an end that is rounded down to a tick": [Run("1", 21, 60, 21.4, 60.7, [22, 60.6])],
    "a job within one second": [Run("1", 25, 25, 25.2, 25.8, [25.5])],
    "a prolog in the second after the end": [Run("1", 25, 25, 26.1, 26.8, [26.5])],
    "a node whose clock is behind": [Run("1", 25, 25, 24.2, 24.8, [24.5])],
    "a start in the second of an epilog": [Run("1", 21, 58, 21.4, 60.4, [22, 59.5, 60.3]),
                                           Run("2", 60, 90, 60.6, 90.2, [60.7, 90.1])],
    "three jobs in one second": [Run("1", 21, 45, 21.4, 45.1, [22, 45.05]),
                                 Run("2", 45, 45, 45.2, 45.4, [45.3]),
                                 Run("3", 45, 70, 45.5, 70.3, [45.6, 70.2])],
    "a quick requeue": [Run("1", 21, 29, 21.4, 30.5, [22, 30.4]),
                        Run("1", 36, 50, 36.3, 50.5, [37, 50.4])],
    "a requeue in the second of the epilog": [Run("1", 21, 29, 21.4, 41.4, [22, 41.3]),
                                              Run("1", 41, 50, 41.6, 50.5, [41.7, 50.4])],
    "a requeue to another node": [Run("1", 21, 29, 21.4, 41.4, [22, 41.3]),
                                  Run("1", 41, 50, 41.6, 50.5, [41.7, 50.4], "n1")],
    "a late prolog": [Run("1", 21, 200, 150.4, 200.5, [151, 200.4])],
    "a lost epilog before the next job": [Run("1", 21, 59, 21.4, None, [22, 61.9]),
                                          Run("2", 75, 90, 75.6, 90.2, [76, 85])],
    "a lost epilog": [Run("1", 21, 59, 21.4, None, [22, 61.9])],
    "a lost prolog": [Run("1", 21, 160, None, 160.8, [22, 160.5])],
}


def size_of(time):
    return round(time * 100)


def from_node(node, runs):
    """(time, message): readings at the ticks and at the hooks, as an agent takes them."""
    hooks, counters = wire.Reporter(f"{node}/notify"), wire.Reporter(f"{node}/work", "work")
    runs = [run for run in runs if run.node == node]
    events = {run.prolog: wire.job(run.id, START + run.prolog, None, [node], flags=1)
              for run in runs if run.prolog}
    events |= {run.epilog: wire.job(run.id, None, START + run.epilog, [node], flags=1)
               for run in runs if run.epilog}
    for t0, t1 in itertools.pairwise(sorted({*range(0, SECONDS, TICK), *events})):
        size = sum(size_of(time) for run in runs for time in run.writes if t0 < time <= t1)
        if t1 in events:
            yield t1, hooks.message([events[t1]])
        yield t1, counters.message(
            samples=[wire.sample(node, START + t0, START + t1, interval=TICK, write_bytes=size)],
            progress=wire.progress(START + t1, TICK))


def from_feed(runs, every):
    """Each read lists what runs, and after that what has ended."""
    feed = wire.Reporter("head/slurm")
    for now in range(0, SECONDS, every):
        jobs = [wire.job(run.id, START + run.start, None, [run.node], state="RUNNING")
                for run in runs if run.start <= now < run.end]
        jobs += [wire.job(run.id, START + run.start, START + run.end, [run.node], state="COMPLETED")
                 for run in reversed(runs) if now - every < run.end <= now]
        yield now, feed.message(jobs, progress=wire.progress(START + now - 1, every))


def on_node_of_its_own(number, runs):
    return [run._replace(id=f"{number}0{run.id}", node=f"{run.node}-{number}") for run in runs]


@pytest.mark.parametrize("every, feed_delay, node_delay", [
    (1, 0, 0), (1, 0, 25), (1, 25, 0), (20, 0, 45), (20, 35, 0)])
def test_one_run_each_with_all_of_its_bytes(iopulse, kafka, every, feed_delay, node_delay):
    stories = {name: on_node_of_its_own(number, runs)
               for number, (name, runs) in enumerate(STORIES.items(), 1)}
    runs = [run for story in stories.values() for run in story]
    nodes = sorted({run.node for run in runs})
    messages = [(START, wire.Reporter(f"{node}/work", "work", spool=2).message(
        progress=wire.progress(START, TICK))) for node in nodes]
    messages += [(START + time + feed_delay * (time > 0), message)
                 for time, message in from_feed(runs, every)]
    messages += [(START + time + node_delay, message)
                 for node in nodes for time, message in from_node(node, runs)]
    messages.sort(key=lambda pair: pair[0])
    site = Site(iopulse, kafka, timed=True)
    # The second process takes over in the middle of most stories.
    first = site.send([pair for pair in messages if pair[0] <= START + 60]).start()
    site.wait_to_catch_up()
    first.stop()
    tables = site.send([pair for pair in messages if pair[0] > START + 60]).drain(
        "-o", f"archive.path={iopulse.folder}/archive")

    for name, story in stories.items():
        jobs, profiles = ([row for row in tables[table] if row["job"] in {run.id for run in story}]
                          for table in ("jobs", "profiles"))
        assert [(row["job"], row["state"]) for row in jobs] == [
            (run.id, "COMPLETED") for run in story], name
        assert [(row["write_bytes"], row["final"], row["shared_nodes"]) for row in profiles] == [
            (sum(map(size_of, run.writes)), 1, 0) for run in story], name
        for row, run in zip(profiles, story):
            assert row["start"] - START == pytest.approx(min(run.start, run.prolog or run.start))
            if run.epilog or len(story) == 1:
                assert row["end"] - START == pytest.approx(max(run.end, run.epilog or 0)), name
    assert sum(row["unattributed_write_bytes"] for row in tables["totals"]) == 0
    replayed = of_type(iopulse.json("replay", iopulse.folder / "archive"), "profile")
    assert sorted((row["job"], row["write"]["bytes"]) for row in replayed) == sorted(
        (row["job"], row["write_bytes"]) for row in tables["profiles"])


def test_a_feed_that_returns_after_the_run_adds_no_second_one(iopulse, kafka):
    run, feed = Run("1", 121, 159, 121.4, 162.5, [122, 161.9]), wire.Reporter("head/slurm")
    end = wire.job("1", START + run.start, START + run.end, ["n0"], state="COMPLETED")
    messages = [(0, feed.message(progress=wire.progress(START, TICK))), *from_node("n0", [run]),
                (SECONDS, feed.message([end], progress=wire.progress(START + SECONDS, TICK)))]
    site = Site(iopulse, kafka, partitions=2, timed=True)
    tables = site.send((START + time, message) for time, message in messages).drain()
    [job], [profile] = site.results().of("run"), tables["profiles"]
    assert (job["start"], job["state"]) == (profile["start"], "COMPLETED")
    assert profile["write_bytes"] == sum(map(size_of, run.writes))


def test_a_run_from_another_stream_does_not_displace_the_one_before_it(iopulse, kafka):
    runs = [Run("1", 21, 29, 21.4, 41.4, [22]), Run("1", 41, 150, 41.6, 150.5, [42])]
    site = Site(iopulse, kafka, timed=True)
    twin = site.twin()
    twin.db = site.db
    for target, heard, delay in ((site, runs, 0), (twin, runs[1:], 1)):
        messages = sorted([*from_feed(heard, TICK), *from_node("n0", heard)],
                          key=lambda pair: pair[0])
        tables = target.send((START + time + delay, message) for time, message in messages).drain()
    for table in ("jobs", "profiles"):
        assert [row["start"] - START for row in tables[table]] == [21, 41], table


def told(iopulse, kafka, *jobs):
    """The stored runs after a feed has told of these, which are (start, end, state)."""
    feed, node = wire.Reporter("feed"), list(from_node("n0", []))
    messages = [(START, feed.message([wire.job("1", START + start, end and START + end, ["n0"],
                                               state=state)], progress=wire.progress(START)))
                for start, end, state in jobs]
    messages += [(START + time, message) for time, message in node]
    messages += [(START + SECONDS, feed.message(progress=wire.progress(START + SECONDS)))]
    return [(row["start"] - START, row["end"] and row["end"] - START, row["state"])
            for row in Site(iopulse, kafka, timed=True).send(messages).drain()["jobs"]]


@pytest.mark.parametrize("jobs, expected", [
    ([(20, None, "RUNNING"), (20, 80, "END_UNKNOWN")], (20, 80, "END_UNKNOWN")),
    ([(20, 80, "END_UNKNOWN"), (20, 65, "REQUEUED")], (20, 65, "REQUEUED")),
    ([(20, 65, "REQUEUED"), (20, 80, "END_UNKNOWN")], (20, 65, "REQUEUED")),
    ([(20, 80, "END_UNKNOWN"), (20, None, "RUNNING")], (20, None, "RUNNING")),
    ([(20, 300, "COMPLETED"), (200, 300, "COMPLETED")], (20, 300, "COMPLETED")),
    ([(20.3, None, None), (20, 20, "FAILED")], (20, 20, "FAILED")),
], ids=["guessed", "guessed and then told", "told and then guessed", "guessed wrongly",
        "resized", "the controller's hook first"])
def test_two_records_of_one_run(iopulse, kafka, jobs, expected):
    assert told(iopulse, kafka, *jobs) == [expected]
