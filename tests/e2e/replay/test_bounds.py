"""`bytes_low` and `bytes_high` hold the truth, which is known here second by second."""

import os
import random
from collections import Counter

import pytest

from archives import MIB, MIDNIGHT, Archive, Job, node_names, reading_line, reset_line
from harness import of_type

SEEDS = int(os.environ.get("IOPULSE_SEEDS", 20))
SECONDS, NODES = 1500, node_names(4)


def random_jobs(rng):
    """Short and long ones that share nodes, and some that are requeued."""
    jobs = []
    for number in range(rng.randint(4, 14)):
        start = rng.randrange(SECONDS - 10)
        while start < SECONDS - 10:
            end = min(SECONDS, start + rng.choice([2, 7, 40, 200, 700]))
            nodes = tuple(sorted(rng.sample(NODES, rng.randint(1, 2))))
            jobs.append(Job(str(number + 1), MIDNIGHT + start, MIDNIGHT + end, nodes))
            start = end + rng.randrange(20, 200) if rng.random() < 0.2 else SECONDS
    return jobs


def play(rng, jobs):
    """Returns the log, and what each run truly wrote."""
    lines, truth, interval = [], Counter(), rng.choice([5, 30, 60])
    rate = {job: rng.choice([0, 1000, MIB]) for job in jobs}
    for node in NODES:
        counter, phase = 10**6 * MIB, rng.randrange(interval)
        for time in range(MIDNIGHT - interval, MIDNIGHT + SECONDS + 2 * interval):
            if time % interval == phase and rng.random() > 0.03:
                lines.append((time, reading_line(node, "work", time, write_bytes=counter)))
            elif time % interval != phase and rng.random() < 0.0004:
                # A restart that is not logged shows only by a counter that falls.
                is_logged = rng.random() < 0.5 or counter < 10**6 * MIB
                lines += [(time, reset_line(node, time))] if is_logged else []
                counter = 0
            running = [job for job in jobs if node in job.nodes and job.start <= time < job.end]
            for job in running:
                amount = rng.randrange(rate[job] + 1)
                truth[job.id, job.start] += amount
                counter += amount
            counter += 0 if running else rng.randrange(MIB)
    return [line for _, line in sorted(lines)], truth


@pytest.mark.parametrize("seed", range(SEEDS))
def test_bounds_hold_the_truth(iopulse, tmp_path, seed):
    rng = random.Random(seed)
    jobs = random_jobs(rng)
    lines, truth = play(rng, jobs)
    profiles = of_type(iopulse.json("replay", *Archive(lines, jobs).write(tmp_path)), "profile")
    assert profiles
    for profile in profiles:
        low, high = profile["write"]["bytes_low"], profile["write"]["bytes_high"]
        written = truth[profile["job"], profile["start"]]
        assert low <= written and (high is None or written <= high), profile["job"]
        assert profile["exact"] == (low == high) == (not profile["doubts"]), profile["job"]


def test_each_doubt_is_named(iopulse, tmp_path):
    spans = {"exact": (0, 20), "edge": (25, 35), "shared": (40, 60), "beside": (40, 60),
             "restarted": (60, 80), "unseen": (80, 120)}
    counters = [5, 6, 7, 8, 9, 10, 11, 1, 2, 3, 4]
    archive = Archive(
        [reading_line(NODES[0], "work", MIDNIGHT + 10 * step, write_bytes=count * MIB)
         for step, count in enumerate(counters)],
        [Job(str(number), MIDNIGHT + start, MIDNIGHT + end, NODES[:1], name=name)
         for number, (name, (start, end)) in enumerate(spans.items(), 1)])
    profiles = of_type(iopulse.json("replay", *archive.write(tmp_path)), "profile")
    assert {profile["name"]: (profile["doubts"], profile["write"]["bytes_low"],
                              profile["write"]["bytes_high"]) for profile in profiles} == {
        "exact": ([], 2 * MIB, 2 * MIB), "edge": (["edge_samples"], 0, 2 * MIB),
        "shared": (["shared_node"], 0, 2 * MIB), "beside": (["shared_node"], 0, 2 * MIB),
        "restarted": (["reset"], 2 * MIB, None), "unseen": (["not_observed"], 2 * MIB, None)}


def test_load_is_over_the_time_that_was_measured(iopulse, tmp_path):
    """A steady 10 MiB/s from 50 s into one minute until 20 s into the third."""
    archive = Archive([reading_line(NODES[0], "work", MIDNIGHT + t, write_bytes=10 * t * MIB)
                       for t in range(50, 141, 10)],
                      [Job("1", MIDNIGHT, MIDNIGHT + 200, NODES[:1])])
    loads = iopulse.json("replay", *archive.write(tmp_path), "--records", "load",
                         "--db", tmp_path / "io.db")
    assert [(load["seconds"], load["rate"]["write_bytes"]) for load in loads] == [
        (10, 10 * MIB), (60, 10 * MIB), (20, 10 * MIB)]
    rows = of_type(iopulse.json("top", "--db", tmp_path / "io.db", "--at", MIDNIGHT + 55), "top")
    assert {(row["kind"], row["write_bytes"]) for row in rows} == {
        ("total", 10 * MIB), ("job", 10 * MIB)}
