"""How long jobs waited: in profiles, rules, verdicts and lists, and with whose GPUs."""

import csv
import gzip
import re

import pytest

from databases import SqliteFile
from harness import ROOT, of_type
from pages import serving
from scenario import MIB, Scenario, at
from snapshots import pick
from tiers import with_server

KIB = 1024
OST, MDT = "work-OST0000", "work-MDT0000"


def reads(scenario, place, start, end, files, size, requests=1, seconds=None, job=None):
    """So many files a second. `seconds` of each second are spent inside the reads."""
    times = {} if seconds is None else {"read_time_us": seconds * 1e6}
    return scenario.does(place, start, end, job, opens=files, closes=files,
                         read_bytes=files * size, read_ops=files * requests, **times)


def training():
    """Jobs 1 and 2 read the same small files, but only 2 waits for them. Job 3 waits for large
    files, and job 4 streams those without waiting. The server sees a tenth of job 2's waiting."""
    scenario = Scenario(40, targets=[OST])
    for job, gpus in ("1", 8), ("2", 4), ("3", 1), ("4", None):
        scenario.job(job, 0, 30, [f"n{job}"]).jobs[-1].update(partition="ai", qos="long", gpus=gpus)
    reads(scenario, "n1", 0, 30, 200, 110 * KIB, seconds=0.05)
    reads(scenario, "n2", 0, 30, 200, 110 * KIB, seconds=0.9)
    reads(scenario, OST, 0, 30, 200, 110 * KIB, seconds=0.09, job="2")
    reads(scenario, "n3", 0, 30, 0.1, 2000 * MIB, 500, seconds=2)
    return reads(scenario, "n4", 0, 30, 0.1, 2000 * MIB, 500, seconds=0.1)


@pytest.fixture(params=["sqlite", with_server("postgres")])
def db(request, iopulse, tmp_path):
    address = (request.getfixturevalue("postgres").database().address
               if request.param == "postgres" else tmp_path / "io.db")
    training().replay(iopulse, flags=["--db", address])
    return address


def test_jobs_are_judged_by_their_waiting_while_they_run(iopulse):
    outcome = training().replay(iopulse)
    assert [outcome.flags(job) for job in "1234"] == [
        ["small_files"], ["io_bound", "small_files"], ["io_bound"], []]
    small, large = sorted(outcome.fired("io_bound"), key=lambda alert: alert["job"])
    assert pick([small, large], "time", "side") == [(at(10), "client")] * 2
    assert (small["value"], large["value"]) == pytest.approx((0.9, 1))
    assert "9m00s in 10m00s" in small["summary"] and "2.00 threads" in large["summary"]
    assert "Pack the small files" in small["advice"] and "striping" in large["advice"]
    assert [alert["value"] for alert in outcome.fired("small_files")] == [110 * KIB] * 2
    assert not any("strip" in alert["advice"].lower() for alert in outcome.fired()
                   if alert["job"] != "3")
    waits = {(profile["job"], profile["side"]): profile["wait"] for profile in outcome.profiles}
    assert waits["2", "client"] == pytest.approx(
        {"read": 1620, "write": None, "meta": None, "threads": 0.9, "gpu_hours": 1.8})
    assert (waits["3", "client"]["gpu_hours"], waits["4", "client"]["gpu_hours"]) == (0.5, None)


def test_without_times_waiting_is_unknown_and_the_advice_still_fits(iopulse):
    outcome = reads(Scenario(40).job("1", 0, 30), "n1", 0, 30, 200, 110 * KIB).replay(iopulse)
    assert set(outcome.profiles[0]["wait"].values()) == {None}
    [alert] = outcome.fired("io_bound")
    assert alert["time"] == at(30) and "Pack the small files" in alert["advice"]


def test_servers_without_times_do_not_overrule_the_clients(iopulse):
    scenario = Scenario(40, targets=[OST]).job("1", 0, 30).writes(OST, 0, 30, 100, "1")
    assert scenario.replay(iopulse).flags("1") == ["io_bound"]
    assert scenario.writes("n1", 0, 30, 100, latency=0.001).replay(iopulse).flags("1") == []


@pytest.mark.parametrize("phases, changes", [
    ([(0, 8, 16)], []), ([(20, 21, 128), (50, 51, 128)], []), ([(0, 90, 0.45)], []),
    ([(0, 12, 1)], [("firing", 10), ("resolved", 53)]),
    ([(20, 90, 1)], [("firing", 40.2), ("resolved", 90)])],
    ids=["slow start", "checkpoints of many ranks", "under half", "over", "later"])
def test_waiting_counts_over_the_whole_run(iopulse, phases, changes):
    scenario = Scenario(95).job("1", 0, 90)
    for start, end, threads in phases:
        scenario.writes("n1", start, end, 10, latency=threads / 10)
    assert scenario.replay(iopulse).changes("io_bound") == [
        (state, pytest.approx(minute, abs=0.2)) for state, minute in changes]


@pytest.mark.parametrize("files, size, requests, minutes, fires", [
    (60, MIB, 1, 11, True), (60, 2 * MIB, 2, 30, False), (40, KIB, 1, 30, False),
    (1500, KIB, 1, 5, False), (500, 10, 0.01, 30, False)])
def test_small_files(iopulse, files, size, requests, minutes, fires):
    scenario = reads(Scenario(35).job("1", 0, 35), "n1", 0, minutes, files, size, requests)
    assert len(scenario.replay(iopulse).fired("small_files")) == fires


@pytest.mark.parametrize("rule, rates, advice", [
    ("small_io", dict(read_ops=3000, read_bytes=3000 * KIB), "Buffer"),
    ("small_io", dict(read_ops=3000, read_bytes=3000 * KIB, opens=1500), "Pack the small"),
    ("metadata_storm", dict(stat=3000), "Do not list"),
    ("metadata_storm", dict(unlink=3000), "temporary files"),
    ("metadata_storm", dict(opens=3000), "Open files once"),
    ("metadata_storm", dict(opens=3000, read_ops=3000, read_bytes=300 * MIB), "Pack the small"),
    ("io_bound", dict(read_ops=99, read_bytes=MIB, read_time_us=9e5), "Buffer"),
    ("io_bound", dict(stat=50, meta_time_us=9e5), "repeats metadata")])
def test_advice_follows_the_evidence(iopulse, rule, rates, advice):
    [alert] = Scenario(15).job("1", 0, 15).does("n1", 0, 15, **rates).replay(iopulse).fired(rule)
    assert advice in alert["advice"]


@pytest.mark.parametrize("side, seconds", [("server", 30 + 6), ("client", 30 + 24)])
def test_no_call_is_timed_twice(iopulse, side, seconds):
    """A server times a creating open as a create too, and a client's getxattr is in a write."""
    times = {"open": 30, "create": 24, "getxattr": 6}
    lines = [*Scenario(1).job("1", 0, 1).lines()][:1] + [dict(
        type="sample", node=MDT if side == "server" else "n1", fs="work", side=side, job="1",
        t0=at(0), t1=at(1), interval=60, opens=9, meta={"create": 9, "getxattr": 9},
        meta_time_us=30_000_000,
        operation_time_us={name: time * 1_000_000 for name, time in times.items()})]
    scenario = Scenario(1)
    scenario.lines = lambda: lines
    assert scenario.replay(iopulse).profiles[0]["wait"]["meta"] == seconds


@pytest.mark.parametrize("creates, main, advice", [
    (36_000, "create", "write into a few large files"), (12_000, "open", "Open files once")])
def test_opens_that_make_files_are_told_as_creates(iopulse, creates, main, advice):
    """Job 1 raises an alert, and job 2 gets only a hint."""
    scenario = Scenario(0).job("1", 0, 130).job("2", 0, 130, ["n2"], "bob")
    lines = [*scenario.lines()] + [dict(
        type="sample", node=MDT, fs="work", side="server", job=job, t0=at(minute),
        t1=at(minute + 1), interval=60, opens=36_000 * times, closes=36_000 * times,
        meta={"create": creates * times}, metadata_target=True)
        for minute in range(130) for job, times in [("1", 2), ("2", 1)]]
    scenario.lines = lambda: lines
    [alert] = scenario.replay(iopulse, flags=["--db", "io.db"]).fired("metadata_storm")
    assert alert["operation"] == main and advice in alert["advice"]
    hint = " ".join(iopulse.run("job", 2, "--db", "io.db").stdout.split())
    assert f"of them {main}." in hint and advice in hint
    assert f" {main}" in iopulse.run("top", "--db", "io.db", "--at", at(5)).stdout
    with serving(iopulse, iopulse.folder / "io.db") as site:
        assert f"<b>{main}</b>" in site.get("")[2]


def test_verdicts_and_lists(iopulse, db):
    healthy, waiting, streaming = (iopulse.run("job", job, "--db", db).stdout for job in "124")
    assert "It waited 1m30s, mostly for reads: 5% " in healthy and "io_bound" not in healthy
    assert "It waited 27m00s, mostly for reads: 90% " in waiting and "io_bound" in waiting
    assert "1 node with 4 GPUs" in waiting and "partition ai, QOS long" in waiting
    assert "1.80 GPU-hours" in waiting and "strip" not in waiting + healthy
    assert "Nothing stands out" in streaming and "GPU" not in streaming

    def listed(order, *flags):
        return iopulse.run("jobs", "--db", db, "--sort", order, *flags).stdout.splitlines()[1:]
    assert [row[0] for row in listed("wait")] == list("3241") and " 27m00s " in listed("wait")[1]
    assert [row[0] for row in listed("gpu_wait")] == list("2314")
    assert " >=2m42s " in listed("wait", "--side", "server")[0]
    with serving(iopulse, db) as site:
        page = site.get("jobs?sort=gpu_wait")[2]
    assert re.findall(r'href="job\?id=(\d)', page) == list("2314") and "~1.80" in page


def test_a_database_of_the_last_release_sorts_by_waiting(iopulse, tmp_path):
    old = SqliteFile(tmp_path / "old.db")
    old.address.write_bytes(gzip.decompress((ROOT / "tests/golden/v1/sqlite.db.gz").read_bytes()))
    for order in "wait", "gpu_wait":
        profiles = iopulse.json("jobs", "--db", old.address, "--sort", order)
        assert len(profiles) == old.count("profiles") and profiles[0]["gpus"] is None
        assert iopulse.run("jobs", "--db", old.address, "--sort", order).stdout


def test_on_a_real_lustre_it_is_what_the_programs_measured(iopulse, shared):
    folder = shared / "data/live/lustre-incident-own-mounts"
    records = iopulse.json("replay", folder / "lustre.log.gz", folder / "llite-by-node.log.gz",
                           "--jobs", folder / "sacct-by-node.txt")
    waited = {(profile["job"], profile["side"]):
              sum(profile["wait"][kind] or 0 for kind in ("read", "write", "meta"))
              for profile in of_type(records, "profile")}
    for job, tolerance in ("7201", 0.15), ("7202", 0.02), ("7203", 0.02):
        with gzip.open(folder / f"job{job}.csv.gz", "rt") as file:
            own = sum(int(row[-1]) for row in csv.reader(file) if row[-1].isdigit()) / 1e6
        assert waited[job, "server"] < waited[job, "client"] == pytest.approx(own, rel=tolerance)
