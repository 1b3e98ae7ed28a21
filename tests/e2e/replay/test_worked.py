"""Small cases with known answers. They hold the reference to account as well as iopulse."""

import json
import math

import pytest

import reference
from archives import MIB, MIDNIGHT, Archive, Job, reading_line, reset_line
from reference import DIRECTIONS, STRATEGIES, Near, mismatches


def by_type(records, kind):
    return [record for record in records if record["type"] == kind]


def exact(value):
    """A reference record with its unrounded values in place of their ranges."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    return value.value if isinstance(value, Near) else value


# The worked example in the shared folder

WORKED_JOBS = [Job("101", 1300000120, 1300001110, ("ion001", "ion002")),
               Job("102", 1300001140, 1300001800, ("ion001",))]


@pytest.fixture
def worked(shared):
    return shared / "cases" / "worked"


def worked_answers(worked, strategy):
    """The expected profiles by job, and the totals."""
    *rows, totals = map(json.loads, (worked / "expected.jsonl").read_text().splitlines())
    profiles = {row["job"]: row for row in rows if row.pop("attribution") == strategy}
    assert set(profiles) == {"101", "102"}
    return profiles, totals


def replay_worked(iopulse, worked, *options):
    return iopulse.json("replay", worked / "mmpmon.log", "--jobs", worked / "sacct.txt",
                        "--timezone", "UTC", *options)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_reference_gives_worked_answers(worked, strategy):
    profiles, totals = worked_answers(worked, strategy)
    replay = reference.Replay((worked / "mmpmon.log").read_text(), WORKED_JOBS, strategy)
    actual = {job: exact(profile.record()) for (job, _), profile in replay.profiles.items()}
    assert mismatches(profiles, actual) == []
    assert mismatches(totals, replay.totals["work"]) == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_replay_gives_worked_answers(iopulse, worked, strategy):
    profiles, totals = worked_answers(worked, strategy)
    if strategy in ("weighted", "linear"):
        # The answers are unrounded, and each job has one sample that these strategies split.
        for profile in profiles.values():
            for name in ("opens", "closes", "meta_ops"):
                profile[name] = Near(profile[name], 1)
            for direction in DIRECTIONS:
                for name in ("bytes", "ops"):
                    profile[direction][name] = Near(profile[direction][name], 1)

    records = replay_worked(iopulse, worked, "--attribution", strategy)
    actual = sorted(by_type(records, "profile"), key=lambda profile: profile["job"])
    assert mismatches([profiles["101"], profiles["102"]], actual) == []
    assert mismatches([totals], by_type(records, "totals")) == []


def test_timeline_is_no_finer_than_the_sampling_interval(iopulse, worked):
    profiles = by_type(replay_worked(iopulse, worked, "--detail"), "profile")
    assert min(profile["timeline"]["bin_seconds"] for profile in profiles) >= 120


# A case small enough to check in the head. One node writes, in requests of 1 MiB:
#
#   seconds   0-10   10-20   20-30   30-34   34-40   40-50
#   MiB         10      60       0       ?      30       5
#
# The counters are reset at 34, so 30-34 has no sample. Job 1 runs over 0-12 and job 2 over 16-40.
# Only the sample 10-20 is in dispute: job 1 overlaps it by 2 s and job 2 by 4 s.

def tiny_reading(second, written):
    return reading_line("ion001", "work", MIDNIGHT + second, write_bytes=written * MIB,
                        write_ops=written)


TINY = Archive(
    [tiny_reading(0, 100), tiny_reading(10, 110), tiny_reading(20, 170), tiny_reading(30, 170),
     reset_line("ion001", MIDNIGHT + 34), tiny_reading(40, 30), tiny_reading(50, 35)],
    [Job("1", MIDNIGHT, MIDNIGHT + 12, ("ion001",)),
     Job("2", MIDNIGHT + 16, MIDNIGHT + 40, ("ion001",))])

# The MiB that jobs 1 and 2 get of the disputed 60, and the MiB of it that nobody gets.
TINY_SHARES = {
    "weighted": (20, 40, 0),  # 2/6 and 4/6
    "linear": (12, 24, 24),   # 2/10 and 4/10
    "simple": (0, 60, 0),     # only job 2 runs at 20
    "discard": (0, 0, 60),
    "double": (60, 60, 0),
}


def tiny_answers(strategy):
    first, second, nobody = TINY_SHARES[strategy]
    profiles = [
        # 0-10 runs at exactly 1 MiB/s, which is not above the threshold. With a share, job 1 is
        # idle for 10 s and then busy for 2 s.
        {"job": "1", "seconds": 12, "observed": 1, "shared_nodes": False, "parallel": None,
         "intensity": 2 / 12 if first else 0,
         "burstiness": 1 - math.tanh(2 / 10) if first else 1,
         "bursts": 1 if first else 0,
         "by_threshold": {"128KiB": {"intensity": 1 if first else 10 / 12}},
         "write": {"bytes": (10 + first) * MIB, "ops": 10 + first, "small_fraction": 0,
                   "bytes_low": 10 * MIB, "bytes_high": 70 * MIB,
                   "bandwidth_max": max(1, first / 2) * MIB},
         "read": {"bytes": 0, "small_fraction": None, "burstiness": 1}},
        # With a share, job 2 is busy for 4 s, idle for 14 s and busy for 6 s at 5 MiB/s.
        # Without, it is idle for 18 s and busy for 6 s.
        {"job": "2", "seconds": 24, "observed": 20 / 24, "shared_nodes": False, "parallel": None,
         "exact": False,
         "intensity": 10 / 24 if second else 6 / 24,
         "burstiness": 1 - math.tanh(5 / 14 if second else 6 / 18),
         "bursts": 2 if second else 1,
         "burst_seconds": 5 if second else 6,
         "burst_bytes_max": max(30, second) * float(MIB),
         # The file system saw 4/10 of the disputed 60 MiB during the job, and then 30.
         "coverage": {"bytes": min(1, (second + 30) / 54), "opens": None},
         "write": {"bytes": (second + 30) * MIB, "ops": second + 30,
                   "bytes_low": 30 * MIB, "bytes_high": None,
                   "bandwidth_max": max(5, second / 4) * MIB}},
    ]
    totals = {"all": {"write_bytes": 105 * MIB, "write_ops": 105},
              "unattributed": {"write_bytes": (nobody + 5) * MIB, "write_ops": nobody + 5}}
    return profiles, totals


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_reference_gives_tiny_answers(strategy):
    profiles, totals = tiny_answers(strategy)
    replay = reference.Replay(TINY.log, TINY.jobs, strategy)
    actual = [exact(profile.record()) for profile in replay.profiles.values()]
    assert mismatches(profiles, actual) == []
    assert mismatches(totals, exact(replay.totals["work"])) == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_replay_gives_tiny_answers(iopulse, tmp_path, strategy):
    profiles, totals = tiny_answers(strategy)
    records = iopulse.json("replay", *TINY.write(tmp_path), "--attribution", strategy)
    actual = sorted(by_type(records, "profile"), key=lambda profile: profile["job"])
    assert mismatches(profiles, actual) == []
    assert mismatches([totals], by_type(records, "totals")) == []
