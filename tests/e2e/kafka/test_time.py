"""Silent nodes, late data, wrong clocks, and the order of messages."""

import random

import pytest

import wire
from harness import of_type
from machine import (DAY, HOUR, MINUTE, NODES, START, Machine, Run, by_job, cut_off, random_runs,
                     slices, total)
from processing import Site, differences

RUNS = [Run("cut", 600, 4200, NODES[:2]), Run("other", 300, 3600, NODES[2:])]
COVERAGE = ("coverage_bytes", "coverage_ops")


@pytest.fixture
def site(iopulse, kafka):
    return Site(iopulse, kafka, timed=True)


def changed(expected, actual):
    return {name for name in expected if differences(expected[name], actual[name])}


def profiles_of(site, job):
    return [fields for kind, _, fields in site.results().history
            if kind == "profile" and fields["job"] == job]


def test_order_of_known_reporters_changes_no_result(site):
    rng = random.Random(1)
    machine = Machine([*RUNS, Run("shared", 1000, 2000, NODES[1:3])], 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    arrives = {}
    for sender in ("feed", *NODES):
        times = sorted(tick + rng.uniform(0, 2 * MINUTE) for tick in machine.ticks[1:])
        arrives[sender] = dict(zip(machine.ticks, [0, *times]))
    site.send(machine.input(lambda sender, tick: arrives[sender][tick]))
    assert differences(expected, site.drain()) == []


def test_outage_that_silences_everyone_silences_no_one(site):
    """After 50 minutes, each drains its backlog at a speed of its own."""
    def arrives(sender, tick):
        speed = 10 * (1 + ("feed", *NODES).index(sender))
        return max(tick, 3600 + (tick - 600) / speed) if tick > 600 else tick

    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    assert differences(expected, site.send(machine.input(arrives)).drain()) == []


def test_resent_messages_count_once(site):
    messages = Machine(RUNS, 2 * HOUR).input()
    expected = site.twin().send(messages).drain()
    site.send(messages[:200] + messages[150:300]).drain()
    assert differences(expected, site.send(messages[250:]).drain()) == []


def test_node_cut_off_for_an_hour_comes_in_a_later_revision(site):
    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    actual = site.send(machine.input(cut_off("n1", 1200, 4800))).drain()

    history = profiles_of(site, "cut")
    first, *_, last = [profile for profile in history if profile["final"]]
    missing = machine.written(["n1"], 1200, 4200)
    assert first["write"]["bytes"] == machine.written(NODES[:2], 600, 4200) - missing
    assert first["observed"] == pytest.approx(1 - 3000 / 7200)
    assert {1800, 2400, 3000} <= {profile["seconds"] for profile in history}
    assert last["revision"] > first["revision"]
    assert last["write"]["bytes"] == first["write"]["bytes"] + missing
    assert differences(expected, actual) == []


@pytest.mark.parametrize("seed", range(3))
def test_late_data_gives_the_results_of_data_in_time(site, seed):
    """Three nodes are cut off for a while each, and the processor restarts meanwhile."""
    rng = random.Random(seed)
    machine = Machine([*random_runs(seed, 2 * HOUR), Run("shared", 1000, 2000, NODES[1:3])],
                      2 * HOUR + 600)
    expected = site.twin().send(machine.input()).drain()
    cuts = {node: (begin := rng.randrange(HOUR), begin + rng.randrange(400, 3000))
            for node in NODES[1:]}
    messages = machine.input(lambda sender, tick: cut_off(sender, *cuts.get(sender, (0, 0)))(
        sender, tick))
    for part in slices(messages, 3):
        actual = site.send(part).drain()
    assert differences(expected, actual) == []


def test_late_target_gives_the_results_of_one_in_time(site):
    def messages(arrives):
        hook, pairs = wire.Reporter("hook"), []
        pairs += [(START, hook.message([wire.job(job, START + 600, START + 1800, ["n0"])]))
                  for job in "12"]
        for target, jobs in ("ost0", "1"), ("ost1", "12"), ("ost2", ""):
            agent = wire.Reporter(f"{target}/lustre", "work", wire.SERVER)
            for tick in range(0, HOUR, 60):
                span = START + tick - 60, START + tick
                samples = [wire.sample(target, *span, write_bytes=0)] if tick else []
                samples += [wire.sample(target, *span, job, write_bytes=tick % 240 << 20)
                            for job in jobs if 600 < tick <= 1800]
                pairs.append((START + arrives(target, tick), agent.message(
                    samples=samples, progress=wire.progress(START + tick))))
        return sorted(pairs, key=lambda pair: pair[0])

    expected = site.twin().send(messages(lambda _, tick: tick)).drain()
    assert [row["exact"] for row in expected["profiles"]] == [1, 1]
    assert differences(expected, site.send(messages(cut_off("ost1", 900, 2400))).drain()) == []


def test_data_that_is_too_late_for_the_rates_is_marked(site):
    machine = Machine([Run("cut", 600, 4200, ["n1"])], 2 * HOUR)
    [expected] = site.twin().send(machine.input()).drain()["profiles"]
    tables = site.send(machine.input(cut_off("n1", 600, 6000))).drain("-o", "attribute.max_lag=10m")
    [actual] = tables["profiles"]
    assert (expected["doubts"], actual["doubts"]) == ([], ["late_data"])
    for name in "write_bytes", "write_bandwidth_max", "write_bandwidth_avg", "observed":
        assert actual[name] == pytest.approx(expected[name])
    assert min(row["heard"] for row in tables["load"]) == 0.75


def least_heard_at_first(site):
    return min(fields["heard"] for kind, _, fields in site.results().history if kind == "load")


@pytest.mark.parametrize("max_wait, goes_on", [("5m", True), ("30m", False)])
def test_reporter_is_waited_for_until_max_wait(site, max_wait, goes_on):
    machine = Machine(RUNS, 2 * HOUR)
    site.send(machine.input(cut_off("n1", 1200, 2400)))
    loads = site.drain("-o", f"attribute.max_wait={max_wait}")["load"]
    assert least_heard_at_first(site) == (0.75 if goes_on else 1)
    assert min(row["heard"] for row in loads) == 1


@pytest.mark.parametrize("max_lag, heard", [("10m", 0.75), ("1h", 1)])
def test_reporter_that_falls_behind_revises_load_until_max_lag(site, max_lag, heard):
    """It sends at half speed until it is 30 minutes behind."""
    machine = Machine(RUNS, 2 * HOUR)
    site.send(machine.input(lambda sender, tick: tick + min(tick, 1800) * (sender == "n1")))
    tables = site.drain("-o", f"attribute.max_lag={max_lag}")
    assert least_heard_at_first(site) == 0.75
    assert min(row["heard"] for row in tables["load"]) == heard
    assert by_job(tables["profiles"])["cut"]["write_bytes"] == machine.written(NODES[:2], 600, 4200)


def test_waiting_is_measured_on_the_brokers_clock(iopulse, kafka):
    site = Site(iopulse, kafka)
    mute, talking = wire.Reporter("mute", "work"), wire.Reporter("talking", "work")
    site.send([agent.message(progress=wire.progress(START, 0.05)) for agent in (mute, talking)])
    site.send([talking.message(samples=[wire.sample("n0", START, START + MINUTE, opens=60)])])
    site.start("--db", site.db, "-o", "attribute.max_wait=200ms")
    load = site.wait_for_row("SELECT * FROM load", meanwhile=lambda: site.send(
        [talking.message(progress=wire.progress(START + MINUTE, 0.05))]))
    assert load["rate_opens"] == 1


@pytest.mark.parametrize("skew", [DAY, -DAY], ids=["ahead", "behind"])
def test_wrong_clock_changes_nobody_elses_result(site, skew, iopulse, tmp_path):
    """The node had another job a day before, and has another a day later."""
    runs = [Run("before", HOUR, 6 * HOUR, ["n1"]), Run("own", 25 * HOUR, 30 * HOUR, NODES[:2]),
            Run("other", 25 * HOUR, 30 * HOUR, NODES[2:]),
            Run("after", 49 * HOUR, 54 * HOUR, ["n1"])]
    machine = Machine(runs, 55 * HOUR, interval=20 * MINUTE)
    options = ("-o", "load.interval=20m", "-o", "attribute.linger=2d")
    expected = site.twin().send(machine.input()).drain(*options)
    messages = machine.input(
        skew=lambda node, tick: skew * (node == "n1" and 26 * HOUR < tick < 29 * HOUR))
    for half in slices(messages, 2):  # with a restart while the clock is wrong
        actual = site.send(half).drain(*options)
    assert differences(expected, actual) == []
    site.drain("-o", f"archive.path={tmp_path}/archive")
    assert {record["job"]: record["write"]["bytes"]
            for record in of_type(iopulse.json("replay", tmp_path / "archive"), "profile")} == {
        row["job"]: row["write_bytes"] for row in expected["profiles"]}


def test_wrong_clock_and_slow_delivery_change_only_others_coverage(site):
    """Its samples are dated by their arrival, so they move by the time that delivery took."""
    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    actual = site.send(machine.input(
        lambda sender, tick: tick + 2,
        lambda node, tick: DAY * (node == "n1" and 1200 < tick < 3900))).drain()
    before, after = by_job(expected["profiles"]), by_job(actual["profiles"])
    assert changed(before["other"], after["other"]) == set(COVERAGE)
    assert after["other"]["coverage_bytes"] == pytest.approx(
        before["other"]["coverage_bytes"], rel=0.01)
    assert after["cut"]["write_bytes"] == before["cut"]["write_bytes"]
    assert total(actual) == total(expected)


def test_sender_that_does_not_tell_its_clocks_error_loses_no_bytes(site):
    """Behind from the start, it cannot be told from late data, so its samples keep their times."""
    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    actual = site.send(machine.input(
        skew=lambda node, tick: -DAY * (node == "n1" and tick <= 1800))).drain()
    assert total(actual) == total(expected)
    assert (total(actual, "unattributed_write_bytes") - total(expected, "unattributed_write_bytes")
            == machine.written(["n1"], 600, 1800))
    assert changed(by_job(expected["profiles"])["other"],
                   by_job(actual["profiles"])["other"]) == set(COVERAGE)


def test_data_later_than_linger_is_unattributed(site):
    machine = Machine(RUNS, 2 * HOUR)
    site.send(machine.input(cut_off("n1", 1200, 6000)))
    tables = site.drain("-o", "attribute.linger=10m")
    assert by_job(tables["profiles"])["cut"]["write_bytes"] == (
        machine.written(["n0"], 600, 4200) + machine.written(["n1"], 600, 1200))
    assert total(tables) == machine.written() == total(tables, "unattributed_write_bytes") + sum(
        row["write_bytes"] for row in tables["profiles"])
