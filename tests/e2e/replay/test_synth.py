"""Made-up archives, and whether a replay finds what was planted in them."""

import hashlib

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


def test_few_nodes_of_a_busy_machine_are_idle(iopulse, tmp_path):
    iopulse.run("synth", "made", "--busy")
    lines = (tmp_path / "made/mmpmon.log").read_text().splitlines()
    states = {(line.split()[4], line.partition("_br_")[2]) for line in lines}
    assert len(states) > 0.6 * len(lines)


def test_real_logs_are_not_overwritten(iopulse, tmp_path):
    (tmp_path / "mmpmon.log").write_text("real")
    done = iopulse.run("synth", ".", check=False)
    assert done.returncode == 1 and "mmpmon.log: File exists" in done.stderr
    assert (tmp_path / "mmpmon.log").read_text() == "real"


def test_the_plain_archive_stays_as_the_published_figures_had_it(iopulse, tmp_path):
    iopulse.run("synth", "made", "--seed", 3)
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16]
            for path in (tmp_path / "made").iterdir()} == {
        "mmpmon.log": "9f6d2e69ee65a03b",
        "sacct.txt": "0a2c084efcc48549",
        "truth.jsonl": "f88ea59e316c25a2"}


def test_a_lustre_replay_meets_the_truth_and_shows_what_the_labels_say(iopulse, tmp_path):
    iopulse.run("synth", "made", "--lustre", "--anomalies", "--nodes", 32, "--interval", "5m")
    *jobs, truth = json_lines((tmp_path / "made/truth.jsonl").read_text())
    records = iopulse.json("replay", "made/lustre.log", "--jobs", "made/sacct.txt", "--strict",
                           "--records", "profile,totals,fullness")
    assert {totals["side"] for totals in of_type(records, "totals")} == {"client", "server"}
    records = [record for record in records if record.get("side") != "client"]
    [totals] = of_type(records, "totals")
    for part in "all", "unattributed":
        assert {name: totals[part][name] for name in COUNTS} == truth[part]
    profiles = {profile["job"]: profile for profile in of_type(records, "profile")}
    assert {job: counts_of(profile) for job, profile in profiles.items()} == {
        job["job"]: [job[name] for name in COUNTS] for job in jobs}

    labels = json_lines((tmp_path / "made/labels.jsonl").read_text())
    for label in (label for label in labels if label["rule"] == "nearly_full"):
        full = [record["time"] for record in of_type(records, "fullness")
                for target in record["targets"] if target["bytes_share"] > 0.9
                and label["from"] - 1800 < record["time"] < label["to"] + 1800]
        assert full and label["from"] <= min(full) and max(full) <= label["to"]
    assert {"nearly_full", "heavy_io"} <= {label["rule"] for label in labels}
    for label in (label for label in labels if label["rule"] == "heavy_io"):
        moved = sum(counts_of(profiles[label["job"]])[:2])
        assert moved == pytest.approx(label["size"] * (label["to"] - label["from"]), rel=0.25)


def test_without_servers_only_what_clients_show_is_planted(iopulse, tmp_path):
    iopulse.run("synth", "made", "--anomalies", "--duration", "2d")
    labels = json_lines((tmp_path / "made/labels.jsonl").read_text())
    assert {label["rule"] for label in labels} == {
        "metadata_storm", "small_io", "serial_io", "heavy_io", "io_bound", "bursty", "stalled",
        "unusual_run", "load_spike", "node_silent"}
    times = [(words[4], int(words[8]))
             for words in map(str.split, (tmp_path / "made/mmpmon.log").read_text().splitlines())]
    for label in (label for label in labels if label["rule"] == "node_silent"):
        heard = {node for node, time in times if label["from"] <= time < label["to"]}
        assert len(heard) == 64 - len(label["nodes"]) and heard.isdisjoint(label["nodes"])


@pytest.mark.parametrize("flags, message", [
    (["--anomalies", "--nodes", "8"], "--anomalies needs --nodes from 32 to 4096"),
    (["--anomalies", "--duration", "4h"], "at least 8h"),
    (["--anomalies", "--interval", "10m"], "at most 5m"),
    (["--lustre", "--duration", "60d"], "--lustre needs a --duration of at most 31d"),
    (["--lustre", "--busy"], "--lustre does not go with --busy"),
    (["--live", "--start", "2024-03-04"], "--live begins now"),
    (["--lustre", "--interval", "1500ms"], "whole seconds")])
def test_a_machine_that_cannot_be_made_is_refused(iopulse, tmp_path, flags, message):
    done = iopulse.run("synth", "made", *flags, check=False)
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "made").exists()
