"""The rules about the monitoring itself: live, across restarts, and in a replay."""

import json
import threading
from contextlib import contextmanager
from time import time as now

import pytest

import wire
from fake_node import FakeNode
from harness import of_type, wait_for
from machine import DAY, HOUR, MINUTE, START, slices
from processing import Site

RULES = {"node_silent", "source_down", "clock_skew", "job_feed_silent", "total_silence",
         "reporter_behind"}


def says(reporter, fs="work", interval=MINUTE, until=2 * HOUR, away=(), down=(), skew=lambda t: 0,
         arrives=lambda tick: tick, leaves=False):
    """One reporter's (arrival, message) pairs. `away` and `down` list spans of minutes."""
    def is_in(spans, tick):
        return any(start * MINUTE < tick < end * MINUTE for start, end in spans)

    sender = wire.Reporter(reporter, fs)
    for tick in range(0, until + 1, interval):
        sender.sequence = -1  # unnumbered, as one name serves several file systems
        state = (wire.LEAVING if leaves and tick == until else
                 wire.DOWN if is_in(down, tick) else wire.UP)
        if not is_in(away, tick):
            yield START + arrives(tick), sender.message(progress=wire.progress(
                START + tick + skew(tick), interval, state, "it hangs" * (state == wire.DOWN)))


def log_of(*reporters):
    return sorted((pair for pairs in reporters for pair in pairs), key=lambda pair: pair[0])


def alerts_of(site):
    alerts = (json.loads(message.value()) for message in site.read("alerts"))
    return [alert for alert in alerts if alert["rule"] in RULES]


def story(alerts):
    return sorted((int(alert["time"] - START) // MINUTE, alert["rule"], alert["state"],
                   alert["node"] or alert["nodes"]) for alert in alerts if alert["rule"] in RULES)


@pytest.fixture
def site(iopulse, kafka):
    return Site(iopulse, kafka, timed=True)


def judge(site, log, *settings):
    site.send(log).drain("--instance", "one", *(f"-o{setting}" for setting in settings))
    return alerts_of(site)


def troubles():
    """A rack fails and comes back in pieces, one of it flapping. Others fail in other ways."""
    return log_of(
        says("peer/mmpmon"),
        *(says(f"r{n}/mmpmon", fs, away=[(10, 30 + n)])
          for n in (1, 2, 10) for fs in ("work", "home")),
        says("r1/slow", interval=10 * MINUTE, away=[(10, 31)]),
        says("r3/mmpmon", away=[(14, 25), (27, 36), (38, 50)]),
        says("later/mmpmon", away=[(35, 70)]),
        *(says("sick/mmpmon", fs, down=[(20, 40), (42, 60)]) for fs in ("work", "home")),
        says("fast/mmpmon", skew=lambda tick: 600 * (tick < HOUR)),
        says("slow/mmpmon", skew=lambda tick: -DAY * (80 * MINUTE <= tick < 100 * MINUTE)),
        says("head/slurm", None, away=[(90, 100)]))


def test_each_trouble_fires_once_and_resolves_once_across_restarts(site):
    alerts = judge(site, troubles())
    rack = ["r1", "r2", "r10"]
    assert story(alerts) == [
        (6, "clock_skew", "firing", "fast"),
        (6, "reporter_behind", "firing", "r1"),
        (15, "node_silent", "firing", rack),
        (27, "source_down", "firing", "sick"),
        (40, "node_silent", "firing", "later"),
        (56, "node_silent", "resolved", rack),
        (66, "clock_skew", "resolved", "fast"),
        (66, "source_down", "resolved", "sick"),
        (76, "node_silent", "resolved", "later"),
        (86, "clock_skew", "firing", "slow"),
        (95, "job_feed_silent", "firing", "head"),
        (106, "clock_skew", "resolved", "slow"),
        (106, "job_feed_silent", "resolved", "head")]
    fired = {alert["node"]: alert for alert in alerts if alert["state"] == "firing"}
    assert len({alert["id"] for alert in alerts}) == len(fired)
    assert (fired["fast"]["value"], fired["slow"]["value"]) == (600, -DAY)
    assert fired["sick"]["summary"].endswith("it hangs") and fired["sick"]["fs"] is None
    assert (fired["later"]["since"], fired["later"]["fs"]) == (START + 35 * MINUTE, "work")

    restarted = site.twin()
    for part in slices(troubles(), 4):
        again = judge(restarted, part)
    assert again == alerts


def test_goodbyes_and_drains_raise_nothing_and_slow_reporters_are_only_named(site):
    """After an outage of 50 minutes the slow source is first, and each drains at its own speed."""
    def drains(speed, delay):
        return lambda tick: max(tick, HOUR + delay + (tick - 600) / speed) if tick > 600 else tick

    alerts = judge(site, log_of(
        says("leaver/mmpmon", until=5 * MINUTE, leaves=True),
        says("n0/slow", interval=20 * MINUTE, arrives=lambda tick: max(tick, HOUR) if tick else 0),
        says("head/slurm", None, arrives=drains(50, 20), skew=lambda tick: -300),
        *(says(f"n{n}/mmpmon", interval=20, arrives=drains(speed, 30 * n + 1))
          for n, speed in enumerate([2, 5, 100]))))
    assert {(rule, node) for _, rule, _, node in story(alerts)} == {
        ("reporter_behind", "head"), ("reporter_behind", "n0")}
    assert alerts[0]["summary"] == (
        "The job feed on head is 5m00s behind the others, and reports every 1m00s")


def test_large_failure_does_not_hide_in_a_small_one_nor_a_source_behind_its_node(site):
    rack = [f"r{n}" for n in range(5)]
    assert story(judge(site, log_of(
        says("peer/mmpmon", until=HOUR), says("peer/nfs", "home", until=30 * MINUTE),
        says("one/mmpmon", until=10 * MINUTE),
        *(says(f"{node}/mmpmon", until=14 * MINUTE) for node in rack)))) == [
            (15, "node_silent", "firing", "one"), (19, "node_silent", "firing", rack),
            (35, "source_down", "firing", "peer")]


def test_settings_overrides_and_exemptions(site):
    alerts = judge(
        site, log_of(says("peer/x"), *(says(f"{node}/x", fs, until=10 * MINUTE) for node, fs in [
            ("a", "work"), ("b", "home"), ("c", "tmp"), ("login1", "work"), ("d", "work")])),
        "detect.node_silent.duration=10m", "detect.node_silent:home.duration=40m",
        "detect.node_silent:home.severity=critical", "detect.node_silent:tmp.enabled=no",
        "exempt.logins.nodes=login*", "exempt.repair.nodes=d",
        f"exempt.repair.until={START + 90 * MINUTE}")
    assert [(alert["node"], alert["severity"], alert["time"] - START) for alert in alerts] == [
        ("a", "warning", 20 * MINUTE), ("b", "critical", 50 * MINUTE),
        ("d", "warning", 90 * MINUTE)]


def test_turning_a_rule_off_resolves_its_alert(site):
    log = log_of(says("peer/x", until=HOUR), says("n1/x", until=HOUR, down=[(5, 99)]))
    first, second = slices(log, 2)
    assert [alert["state"] for alert in judge(site, first)] == ["firing"]
    alerts = judge(site, second, "detect.source_down.enabled=no")
    assert [alert["state"] for alert in alerts] == ["firing", "resolved"]


def test_only_one_partition_judges_the_job_feed(iopulse, kafka):
    site = Site(iopulse, kafka, partitions=2, timed=True)
    alerts = judge(site, log_of(*(says("n1/x", f"fs{n}", until=HOUR) for n in range(6)),
                                says("head/slurm", None, until=HOUR, down=[(10, 99)])))
    assert all(row["file_systems"] for row in site.status())
    assert story(alerts) == [(17, "job_feed_silent", "firing", "head")]


@contextmanager
def talking(site, reporter):
    def talk():
        while not done.wait(0.1):
            site.send([reporter.message(progress=wire.progress(now(), 0.1))])
    done, thread = threading.Event(), threading.Thread(target=talk)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_quiet_partitions_learn_of_the_others_and_total_silence_is_told_once(iopulse, kafka):
    def start():
        return site.start("--instance", "one", "-orun.silence_check=200ms", "-orun.checkpoint=1h",
                          *(f"-odetect.{rule}.duration=3s" for rule in RULES))

    def changes():
        return sorted({(alert["id"], alert["rule"], alert["state"]) for alert in alerts_of(site)})

    def wait_for_change(rule, state):
        wait_for(lambda: any(change[1:] == (rule, state) for change in changes()), rule)

    def wait_for_notes(count):
        end = site.status()[0]["end"] + count
        wait_for(lambda: site.status()[0]["end"] >= end, "time to pass")

    site = Site(iopulse, kafka, partitions=3)
    site.send(wire.Reporter("n1/x", f"fs{n}").message() for n in range(20))
    homes = [row["file_systems"].split()[0] for row in site.status()]
    stays, dies = wire.Reporter("stays/x", homes[1]), wire.Reporter("dies/x", homes[2])
    site.send(sender.message(progress=wire.progress(now(), 0.1))
              for sender in (dies, wire.Reporter("head/slurm")))
    with talking(site, stays):
        service = start()
        wait_for_change("node_silent", "firing")
        wait_for_change("job_feed_silent", "firing")
        assert len(changes()) == 2
    wait_for_change("total_silence", "firing")
    service.kill()
    start()
    wait_for_notes(3)
    site.send([stays.message(progress=wire.progress(now(), 0.1, wire.LEAVING))])
    wait_for_change("total_silence", "resolved")
    wait_for_notes(20)
    assert [change[1:] for change in changes()] == [
        ("job_feed_silent", "firing"), ("node_silent", "firing"), ("total_silence", "firing"),
        ("total_silence", "resolved")]


def test_source_that_fails_without_a_broker(iopulse, agent):
    node = FakeNode(agent, gpfs=["work", "home"])
    service = iopulse.start("run", *node.flags(), "--format=json", "--records=alert,health",
                            "-odetect.source_down.duration=0", "-odetect.source_down.calm=0",
                            "-ohealth.interval=100ms")
    wait_for(lambda: [h for h in service.records("health") if len(h["file_systems"]) == 3], "reads")
    node.mischief("echo no daemon >&2; exit 1")
    wait_for(lambda: service.records("alert"), "the alert")
    node.mischief("")
    fired, resolved = wait_for(lambda: service.records("alert")[1:] and service.records("alert"),
                               "its end")
    assert (fired["rule"], fired["node"], resolved["id"]) == ("source_down", "n1", fired["id"])
    assert "mmpmon" in fired["summary"] and "no daemon" in fired["summary"]


def replayed(iopulse, minutes):
    """`minutes` lists when each node was read."""
    for node, times in minutes.items():
        (iopulse.folder / f"{node}.log").write_text("".join(
            f"_fs_io_s_ _n_ 192.0.2.1 _nn_ {node} _rc_ 0 _t_ {START + MINUTE * minute} _tu_ 0 "
            "_cl_ c _fs_ work _d_ 1 _br_ 0 _bw_ 0 _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0\n"
            for minute in times))
    return of_type(iopulse.json("replay", *(f"{node}.log" for node in minutes)), "alert")


def test_replay_tells_of_nodes_that_stop_while_their_peers_go_on(iopulse):
    gap = [*range(101), *range(120, 600)]
    alerts = replayed(iopulse, {"peer": range(600), "a": gap, "b": gap, "dead": range(301)})
    assert story(alerts) == [
        (105, "node_silent", "firing", ["a", "b"]), (125, "node_silent", "resolved", ["a", "b"]),
        (305, "node_silent", "firing", "dead"), (599, "node_silent", "resolved", "dead")]
    assert all(alert["replayed"] for alert in alerts)


@pytest.mark.parametrize("minutes", [
    {"a": range(600), "starts-late": range(300, 600), "ends-early": range(560)},
    {"a": range(300), "b": range(300, 600)},
    {"a": range(0, 4320, 10), "b": [*range(0, 1440, 10), *range(2880, 4320, 10)]},
    {node: [*range(100), *range(400, 600)] for node in "ab"},
    {"a": range(600), "hourly": range(0, 600, 60)},
], ids=["edges", "one after another", "a day's file missing", "a gap for all", "slow"])
def test_replay_takes_no_edge_for_silence(iopulse, minutes):
    assert replayed(iopulse, minutes) == []


def test_real_day_has_no_silence(iopulse, shared):
    records = iopulse.json("replay", shared / "data/tacc-stats/stampede-2013-10-01")
    assert of_type(records, "totals") and story(of_type(records, "alert")) == []
