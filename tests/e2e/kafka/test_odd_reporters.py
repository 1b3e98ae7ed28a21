"""One odd reporter harms nobody else."""

import json
import re
from pathlib import Path

import pytest

import wire
from archives import MIB
from harness import of_type, query, wait_for
from machine import DAY, HOUR, MINUTE, START, total
from processing import Site

STORM = 1500  # its beginning


@pytest.fixture
def site(iopulse, kafka):
    return Site(iopulse, kafka, timed=True)


def agent(node, interval=10, until=HOUR + 600, fs="work", begin=0, counts=lambda t0: {}, lag=0):
    """Yields (arrival, message) pairs. It writes 1 MiB/s."""
    sender = wire.Reporter(f"{node}/x", fs, spool=hash(fs) % 1000)
    for t1 in range(begin, until + 1, interval):
        samples = [wire.sample(node, START + t1 - interval, START + t1,
                               **{"write_bytes": interval * MIB, "create": 0,
                                  **counts(t1 - interval)})] if t1 > begin else []
        sender.sequence = -1
        yield START + t1 + lag, sender.message(samples=samples,
                                               progress=wire.progress(START + t1, interval))


def feed(jobs, behind=0, until=HOUR + 600):
    sender = wire.Reporter("ctl/slurm")
    for tick in range(0, until + 1, 20):
        yield START + tick, sender.message(jobs if tick == 0 else [],
                                           progress=wire.progress(START + tick - behind, 20))


def storm(interval=10):
    return lambda t0: {"create": 5000 * interval * (STORM <= t0 < STORM + 600)}


def log_of(*senders):
    return sorted((pair for pairs in senders for pair in pairs), key=lambda pair: pair[0])


def alerts_by(site, log, time):
    """Those that have fired when the input has come to that time."""
    site.send([pair for pair in log if pair[0] <= START + time]).drain()
    alerts = (json.loads(message.value()) for message in site.read("alerts"))
    return {alert["rule"]: alert for alert in alerts if alert["state"] == "firing"}


JOBS = [wire.job("1", START - HOUR, None, ["n1"], user="ada"),
        wire.job("2", START - HOUR, None, ["odd"], user="bob")]


@pytest.mark.parametrize("odd, culprit, rule", [
    (lambda: [feed(JOBS), agent("odd", HOUR)], "odd", "reporter_behind"),
    (lambda: [feed(JOBS), agent("odd", lag=3000, begin=-3000)], "odd", "clock_skew"),
    (lambda: [feed(JOBS), ((2 * arrival - START, message) for arrival, message in agent("odd"))],
     "odd", "reporter_behind"),
    (lambda: [feed(JOBS, behind=50 * MINUTE)], "ctl", "reporter_behind")],
    ids=["long interval", "agent behind", "agent falling behind", "feed behind"])
def test_slow_reporter_delays_no_alert_and_is_named(site, odd, culprit, rule):
    log = log_of(agent("n1", counts=storm()), agent("n2"), *odd())
    alerts = alerts_by(site, log, STORM + 90)
    assert alerts["metadata_storm"]["job"] == "1"
    assert ("job feed is behind" in alerts["metadata_storm"]["summary"]) == (culprit == "ctl")
    assert set(alerts) == {"metadata_storm", rule} and alerts[rule]["node"] == culprit


def test_node_that_is_read_seldom_is_still_judged_and_counted(site):
    log = log_of(feed(JOBS), agent("n1"), agent("n2"), agent("odd", 300, counts=storm(300)))
    assert alerts_by(site, log, HOUR + 600)["metadata_storm"]["job"] == "2"
    rates = query(site.db, "SELECT DISTINCT round(rate_write_bytes) AS rate, heard FROM load")
    assert rates == [{"rate": 3 * MIB, "heard": 1}]


@pytest.mark.parametrize("is_one_job", [False, True], ids=["3,000 jobs", "a job on 3,000 nodes"])
def test_thousand_file_systems_beside_three_thousand_nodes(site, iopulse, is_one_job):
    nodes = [f"n{number}" for number in range(3000)]
    jobs = [wire.job(str(number), START + number / 100, None, [node], user=f"u{number}")
            for number, node in enumerate([*nodes, "odd"])]
    if is_one_job:
        jobs = [wire.job("3000", START + 30, None, [*nodes, "odd"])]
    cluster = wire.Reporter("all/x", "work")
    site.send(log_of(
        feed(jobs, until=180),
        ((START + t1, cluster.message(
            samples=[wire.sample(node, START + t1 - 60, START + t1, write_bytes=MIB)
                     for node in nodes], progress=wire.progress(START + t1)))
         for t1 in (60, 120, 180)),
        *(agent("odd", 60, 180, f"home{number}") for number in range(1000))))
    service = site.start("--db", site.db)
    site.wait_for_row("SELECT 1 FROM profiles WHERE job = '3000' AND seconds = 150 "
                      "GROUP BY job HAVING count(*) >= 1000")
    assert_small(site, iopulse, service)


def test_many_jobs_on_a_node_with_a_thousand_idle_file_systems(site, iopulse):
    jobs = [wire.job(str(number), START + 10 * number, START + 10 * number + 10, ["odd"])
            for number in range(150)]
    site.send(log_of(feed(jobs, until=1500), *(
        agent("odd", 100, 1500, f"home{number}", counts=lambda t0: {"write_bytes": 0})
        for number in range(1000))))
    service = site.start("--db", site.db)
    site.wait_for_row("SELECT 1 FROM jobs WHERE job = '149'")
    assert_small(site, iopulse, service)


def assert_small(site, iopulse, service):
    site.wait_to_catch_up()
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())
    service.stop()
    if b"__asan_init" not in iopulse.path.read_bytes():
        assert int(peak[1]) < 256 << 10


def test_file_system_that_is_gone_is_forgotten_and_its_job_still_ends(site):
    hook = wire.Reporter("hook")
    events = [(START, hook.message([wire.job("1", START, None, ["n1"])])),
              (START + 2 * DAY, hook.message([wire.job("1", START, START + 2 * DAY)]))]
    site.send(log_of(events, agent("n1", 600, 3 * DAY), agent("n1", 600, 1200, "home")))
    service = site.start("--db", site.db, "--format", "json", "--records", "health", "-o",
                         "load.interval=1h", "-o", "profile.period=1h", "-o", "detect.step=10m")
    home = site.wait_for_row("SELECT * FROM profiles WHERE fs = 'home' AND final")
    wait_for(lambda: service.records("health")[-1]["time"] > START + 2 * DAY, "the last day")
    assert [lane["fs"] for lane in service.records("health")[-1]["file_systems"]] == ["work"]
    service.stop()
    assert (home["write_bytes"], home["end"]) == (1200 * MIB, START + 2 * DAY)
    assert total(site.drain()) == (3 * DAY + 1200) * MIB


def reasons(site):
    return [dict(message.headers())["reason"].decode() for message in site.read("rejects")]


def test_file_systems_past_the_limit_are_refused_by_the_reporters_name(site):
    site.send(log_of(*(agent("odd", 60, 60, f"home{number}") for number in range(1025))))
    site.drain()
    site.send([*agent("odd", 60, 120, "more", begin=60), *agent("n1", 60, 120, begin=60)])
    assert {row["fs"] for row in site.drain()["totals"]} == {
        "work", *(f"home{number}" for number in range(1024))}
    assert [reason.split(";")[0] for reason in reasons(site)] == [
        f"odd/x reports the file system {fs}, but in one partition a reporter may have at most 1024"
        for fs in ("home1024", "home1024", "more", "more")]


def test_absurd_sample_is_rejected_alone(site, iopulse, tmp_path):
    sender = wire.Reporter("oss/x", "work")
    samples = [wire.sample(node, START, START + 10, write_bytes=size)
               for node, size in (("n1", 5), ("n2", 2**63 - 1), ("n3", 2**63 - 1), ("n4", 2**48))]
    site.send([(START + 10, sender.message(samples=samples, progress=wire.progress(START + 10)))])
    assert total(site.drain("-o", f"archive.path={tmp_path}/archive")) == 2**48 + 5
    [reason] = reasons(site)
    assert reason.startswith("oss/x says of n3 that a counter rose by more than")
    [replayed] = of_type(iopulse.json("replay", tmp_path / "archive"), "totals")
    assert replayed["all"]["write_bytes"] == 2**48 + 5
