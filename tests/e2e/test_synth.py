"""Made-up archives, and whether a replay finds what was planted in them."""

import pytest

from harness import json_lines, of_type

COUNTS = ["read_bytes", "write_bytes", "read_ops", "write_ops", "opens", "closes", "meta_ops"]


def counts_of(profile):
    return [profile["read"]["bytes"], profile["write"]["bytes"], profile["read"]["ops"],
            profile["write"]["ops"], profile["opens"], profile["closes"], profile["meta_ops"]]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_replay_meets_the_truth(iopulse, tmp_path, seed):
    iopulse.run("synth", "made", "--seed", seed, "--nodes", "96", "--duration", "3d")
    *jobs, truth = json_lines((tmp_path / "made/truth.jsonl").read_text())
    records = iopulse.json("replay", "made/mmpmon.log", "--jobs", "made/sacct.txt", "--strict")
    profiles = {profile["job"]: profile for profile in of_type(records, "profile")}
    [totals] = of_type(records, "totals")
    for part in "all", "unattributed":
        assert {name: totals[part][name] for name in COUNTS} == truth[part]
    assert totals["resets"] > 0 and "_reset_" in (tmp_path / "made/mmpmon.log").read_text()
    assert {job["kind"] for job in jobs} == {"checkpointer", "one_writer", "streamer", "small_io",
                                             "quiet", "idle"}
    exact = [job for job in jobs if job["exact"]]
    assert len(exact) > len(jobs) / 2
    for job in exact:
        profile = profiles.get(job["job"])
        assert (counts_of(profile) if profile else [0] * 7) == [job[name] for name in COUNTS]
        if job["kind"] == "one_writer":
            assert profile["write"]["parallel"] == 0
        if job["period"] and profile["write"]["period"]:
            assert profile["write"]["period"] == pytest.approx(job["period"], abs=120)
    periodic = [job for job in exact if job["period"] and
                job["end"] - job["start"] >= 4 * job["period"]]
    found = [job for job in periodic if profiles[job["job"]]["write"]["period"]]
    assert len(found) > 0.9 * len(periodic)


def test_a_seed_gives_the_same_files(iopulse, tmp_path):
    for folder, seed in ("a", 5), ("b", 6), ("b", 5), ("c", 6):
        iopulse.run("synth", folder, "--seed", seed, "--nodes", "8")
    a, b, c = ((tmp_path / folder / "mmpmon.log").read_text() for folder in "abc")
    assert a == b != c


def test_real_logs_are_not_overwritten(iopulse, tmp_path):
    (tmp_path / "mmpmon.log").write_text("real")
    done = iopulse.run("synth", ".", check=False)
    assert done.returncode == 1 and "mmpmon.log: File exists" in done.stderr
    assert (tmp_path / "mmpmon.log").read_text() == "real"
