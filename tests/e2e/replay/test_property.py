"""Replay of random archives, held against the second-by-second reference.

IOPULSE_SEEDS=500 tries that many archives instead of 12.
"""

import os
import random
from collections import defaultdict
from functools import lru_cache

import pytest

import archives
import reference
from reference import DIRECTIONS, STRATEGIES, TOTALS, mismatches

DEFAULT_SEEDS = 12
SEEDS = range(int(os.environ.get("IOPULSE_SEEDS", DEFAULT_SEEDS)))

# Many tests read each archive, and none changes it.
archive_of = lru_cache(DEFAULT_SEEDS)(archives.random_archive)
samples_of = lru_cache(1)(lambda seed: reference.parse_samples(archive_of(seed).log))


def replay(iopulse, inputs, strategy, *options):
    """The profiles by (job, file system), and the totals by file system."""
    records = iopulse.json("replay", *inputs, "--attribution", strategy,
                           "--max-gap", f"{archives.MAX_GAP}s", "--detail", *options)
    profiles = [record for record in records if record["type"] == "profile"]
    totals = [record for record in records if record["type"] == "totals"]
    by_job = {(profile["job"], profile["fs"]): profile for profile in profiles}
    by_fs = {total["fs"]: total for total in totals}
    assert (len(by_job), len(by_fs)) == (len(profiles), len(totals)), "a record came twice"
    return by_job, by_fs


def expect(archive, strategy, **options):
    return reference.Replay(archive.log, archive.jobs, strategy, max_gap=archives.MAX_GAP,
                            **options)


def total_of(profile, name):
    direction, _, unit = name.partition("_")
    return profile[direction][unit] if direction in DIRECTIONS else profile[name]


def histogram_mismatches(expected, histogram, path):
    actual = {bucket["upto"]: bucket["ops"] for bucket in histogram}
    assert len(actual) == len(histogram) and all(ops > 0 for ops in actual.values()), path
    # A bucket that is absent on either side holds nothing.
    empty = dict.fromkeys([*expected, *actual], 0)
    return mismatches(empty | expected, empty | actual, path=path)


def profile_mismatches(expected, actual):
    path = f"job {actual['job']} on {actual['fs']}: "
    found = mismatches(expected.record(), actual, path=path)
    for direction in DIRECTIONS:
        found += histogram_mismatches(expected.size_histogram(direction),
                                      actual[direction]["size_histogram"],
                                      f"{path}.{direction}.size_histogram")

    by_node = sorted(actual["by_node"], key=lambda row: row["node"])
    found += mismatches(expected.by_node(), by_node, path=f"{path}.by_node")

    width = actual["timeline"]["bin_seconds"]
    assert width == int(width) and expected.seconds <= 512 * width, path
    found += mismatches(expected.timeline(int(width)), actual["timeline"], path=f"{path}.timeline")

    # How a period is found is left open, so only its limits are checked.
    for pattern in (actual, actual["read"], actual["write"]):
        if pattern["period"] is not None:
            assert pattern["bursts"] >= 3 and 0 < pattern["period"] < expected.seconds, path
            assert 0 < pattern["period_confidence"] <= 1, path
    return found


def assert_matches(expected, profiles, totals):
    required = {key for key, profile in expected.profiles.items()
                if not profile.could_round_to_nothing()}
    assert required - set(profiles) == set(), "profiles are missing"
    assert set(profiles) - set(expected.profiles) == set(), "profiles of jobs without I/O"
    assert set(totals) == set(expected.totals)

    found = mismatches(expected.totals, totals, path="totals")
    for key, profile in profiles.items():
        assert any(total_of(profile, name) for name in TOTALS), f"{key} has only zeros"
        found += profile_mismatches(expected.profiles[key], profile)
    assert not found, "\n".join([f"{len(found)} differences", *found[:30]])


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", SEEDS)
def test_matches_reference(iopulse, tmp_path, seed, strategy):
    archive = archive_of(seed)
    assert_matches(expect(archive, strategy), *replay(iopulse, archive.write(tmp_path), strategy))


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_matches_reference_with_other_limits(iopulse, tmp_path, seed):
    archive = archive_of(seed)
    results = replay(iopulse, archive.write(tmp_path), "linear", "--threshold", "2MiB",
                     "--small", "512")
    assert_matches(expect(archive, "linear", threshold=2 * archives.MIB, small=512), *results)


def test_matches_reference_once_timeline_bins_have_merged(iopulse, tmp_path):
    archive = archives.random_archive(0, seconds=1100 * archives.INTERVAL, nodes=2)
    first, last = archive.jobs[0], archive.jobs[-1]
    job = archives.Job("1", first.end + 3, last.start - 4, archives.node_names(2))
    assert job.end - job.start > 2 * 512 * archives.INTERVAL
    archive = archive._replace(jobs=[job])
    assert_matches(expect(archive, "weighted"),
                   *replay(iopulse, archive.write(tmp_path), "weighted"))


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "double"])
@pytest.mark.parametrize("seed", SEEDS)
def test_totals_are_conserved_exactly(iopulse, tmp_path, seed, strategy):
    archive = archive_of(seed)
    profiles, totals = replay(iopulse, archive.write(tmp_path), strategy)
    samples = samples_of(seed)

    for fs in archives.FILE_SYSTEMS:
        for name, counters in TOTALS.items():
            parts = [total_of(profile, name) for profile in profiles.values()
                     if profile["fs"] == fs] + [totals[fs]["unattributed"][name]]
            logged = sum(sample.counts[counter] for sample in samples if sample.fs == fs
                         for counter in counters)
            assert all(isinstance(part, int) and part >= 0 for part in parts), (fs, name)
            assert sum(parts) == totals[fs]["all"][name] == logged, (fs, name)

    for key, profile in profiles.items():
        assert sum(profile["meta"][name] for name in TOTALS["meta_ops"]) == profile["meta_ops"], key
        for name in TOTALS:
            by_node = sum(row[name] or 0 for row in profile["by_node"])
            assert by_node == total_of(profile, name), (key, name)


def shuffled(archive, rng, folder):
    return archives.Archive(*(rng.sample(items, len(items)) for items in archive)).write(folder)


def split_per_node(archive, rng, folder):
    folder.mkdir()
    files = defaultdict(list)
    for line in archive.lines:
        words = line.split()
        files[folder / f"{words[words.index('_nn_') + 1]}.log"].append(line)
    for path, lines in files.items():
        path.write_text("".join(lines))
    return rng.sample(list(files), len(files)) + archive.write_jobs(folder)


def each_line_twice(archive, rng, folder):
    lines = [line for line in archive.lines for _ in range(2)]
    return archive._replace(lines=lines).write(folder)


def whole_log_twice(archive, rng, folder):
    return archive._replace(lines=archive.lines * 2).write(folder)


@pytest.fixture(scope="module")
def plain_results():
    """By seed, so that each archive is replayed once as it is."""
    return {}


@pytest.mark.parametrize("rearrange", [shuffled, split_per_node, each_line_twice, whole_log_twice])
@pytest.mark.parametrize("seed", SEEDS)
def test_arrangement_of_lines_changes_nothing(iopulse, tmp_path, plain_results, seed, rearrange):
    archive = archive_of(seed)
    strategy = STRATEGIES[seed % len(STRATEGIES)]
    if seed not in plain_results:
        plain_results[seed] = replay(iopulse, archive.write(tmp_path / "plain"), strategy)
    other = replay(iopulse, rearrange(archive, random.Random(seed), tmp_path / "other"), strategy)

    for expected, actual in zip(plain_results[seed], other):
        assert expected and set(actual) == set(expected)
        for record in expected.values():
            record.pop("revision", None)  # It may follow the position in the input.
        assert mismatches(expected, actual, tolerance=1e-9) == []


def test_default_seeds_hold_every_hard_case():
    """A change to the generator must not quietly make the tests above easy."""
    cases = defaultdict(int)
    for seed in range(DEFAULT_SEEDS):
        archive = archive_of(seed)
        expected = expect(archive, "linear")
        cases["logged reset"] += "_reset_" in archive.log
        cases["repeated line"] += len(set(archive.lines)) < len(archive.lines)
        cases["idle job"] += len({job for job, _ in expected.profiles}) < len(archive.jobs)
        for sample in expected.samples:
            takers = reference.shares(sample, archive.jobs, "linear")
            cases["wrap"] += sample.kind == "wrap"
            cases["restart"] += sample.kind == "restart"
            cases["past max-gap"] += expected.is_gap(sample)
            cases["at max-gap"] += sample.t1 - sample.t0 == archives.MAX_GAP
            cases["three jobs in a sample"] += len(takers) >= 3
            cases["split at the threshold"] += (
                any(share < 1 for share in takers.values())
                and sample.counts["write_bytes"] == archives.MIB * (sample.t1 - sample.t0))
        first = min(sample.t0 for sample in expected.samples)
        last = max(sample.t1 for sample in expected.samples)
        for profile in expected.profiles.values():
            cases["cut at the start"] += profile.job.start < first
            cases["cut at the end"] += profile.job.end > last
    assert [case for case, count in cases.items() if count < 3] == []
