"""Bytes go to the job that moved them, whatever becomes of the job feed or of the job."""

import pytest

import wire
from archives import MIB
from machine import HOUR, NODES, START, Machine, Run, by_job, cut_off, slices, total
from processing import Site, differences

RUNS = [Run("through", 600, 4200, NODES[:2]), Run("begins", 1800, 4200, ["n2"]),
        Run("ends", 600, 1800, ["n3"]), Run("follows", 1830, 2400, ["n3"])]


@pytest.fixture
def site(iopulse, kafka):
    return Site(iopulse, kafka, timed=True)


def in_order(pairs):
    return sorted(pairs, key=lambda pair: pair[0])


def written(tables):
    return {row["job"]: row["write_bytes"] for row in tables["profiles"]}


def test_windows_go_on_without_a_silent_feed_and_are_put_right_when_it_returns(site):
    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    messages = machine.input(cut_off("feed", 1200, 3000))
    site.send([pair for pair in messages if pair[0] < START + 3000])
    service = site.start("--db", site.db)
    guess = site.wait_for_row("SELECT * FROM profiles WHERE job = 'ends' AND seconds > 2000")
    service.stop()
    assert not guess["exact"] and "job_feed_behind" in guess["doubts"]
    assert guess["write_bytes_low"] == machine.written(["n3"], 600, 1200)
    actual = site.send([pair for pair in messages if pair[0] >= START + 3000]).drain()
    assert differences(expected, actual) == []


@pytest.mark.parametrize("arrives", [
    cut_off("feed", 1200, 4 * HOUR),
    lambda sender, tick: tick + 3000 * (sender == "feed" and tick > 0)],
    ids=["away for hours", "always behind"])
def test_feed_that_is_late_changes_no_result(site, arrives):
    machine = Machine(RUNS, 5 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    for part in slices(machine.input(arrives), 4):
        actual = site.send(part).drain()
    assert differences(expected, actual) == []


def test_feed_that_is_stopped_and_started_on_another_host(site):
    machine = Machine(RUNS, 2 * HOUR)
    expected = site.twin().send(machine.input()).drain()
    messages = machine.input(cut_off("feed", 1200, 3000))
    for arrival, message in messages:
        if message[2] == "feed" and arrival == START + 1200:
            message[9][2] = wire.LEAVING
        elif message[2] == "feed" and arrival > START + 1200:
            message[2] = "other feed"
    site.send(messages)
    service = site.start("--db", site.db)
    site.wait_for_row("SELECT * FROM profiles WHERE job = 'begins' AND final")
    service.stop()
    assert differences(expected, site.drain()) == []


def test_profile_that_was_a_wrong_guess_is_emptied(site):
    machine = Machine([Run("idle", 600, 1500, ["n3"]), Run("busy", 1560, 2400, ["n3"])], HOUR)
    machine.wrote.update({key: 0 for key in machine.wrote if key[2] <= 1560})
    site.send(machine.input(cut_off("feed", 1200, 3000)))
    assert written(site.drain()) == {"idle": 0, "busy": machine.written(["n3"], 1560, 2400)}


def test_samples_that_cannot_wait_for_the_feed_any_longer_are_marked(site):
    machine = Machine(RUNS, 2 * HOUR)
    tables = site.send(machine.input(cut_off("feed", 1200, 6000))).drain(
        "-o", "attribute.linger=1h")
    ends = by_job(tables["profiles"])["ends"]
    assert not ends["exact"] and "job_feed_behind" in ends["doubts"]
    assert ends["write_bytes_low"] <= machine.written(["n3"], 600, 1800) <= ends["write_bytes"]
    assert total(tables) == machine.written() == (
        total(tables, "unattributed_write_bytes") + sum(written(tables).values()))


@pytest.mark.parametrize("state", [wire.LEAVING, wire.UP], ids=["stopped", "killed"])
@pytest.mark.parametrize("told", [[], [wire.job("999", START + 1, START + 1, ["login1"])]],
                         ids=["no job", "a test job"])
def test_feed_that_was_only_tried_out_does_not_end_jobs_known_by_their_ids(site, state, told):
    feed, agent = wire.Reporter("login1/notify"), wire.Reporter("oss/lustre", "work", wire.SERVER)
    pairs = [(START + 1, feed.message(told, progress=wire.progress(START + 1, 10))),
             (START + 3, feed.message(progress=wire.progress(START + 3, 10, state)))]
    pairs += [(START + tick, agent.message(
        samples=[wire.sample("ost0", START + tick - 60, START + tick, str(1 + tick // HOUR),
                             write_bytes=MIB)], progress=wire.progress(START + tick)))
              for tick in range(60, 2 * HOUR, 60)]
    service = site.send(pairs).start("--db", site.db)
    site.wait_for_row("SELECT * FROM profiles WHERE job = '2'")
    service.stop()
    assert written(site.drain()) == {"1": 59 * MIB, "2": 60 * MIB}


def test_hooks_on_another_host_do_not_stand_in_for_a_silent_feed(site):
    machine, hooks = Machine(RUNS, 2 * HOUR), wire.Reporter("login1/notify")
    other = [(START + tick, hooks.message([wire.job("9", START, None, ["login1"])] * (tick == 0),
                                          progress=wire.progress(START + tick)))
             for tick in range(0, 2 * HOUR + 1, 60)]
    expected = site.twin().send(machine.input()).drain()
    actual = site.send(in_order(machine.input(cut_off("feed", 1200, 3000)) + other)).drain()
    assert written(actual) == written(expected)


def test_archive_knows_where_the_feed_stopped(site, iopulse, tmp_path):
    machine = Machine(RUNS, HOUR)
    site.send([(arrival, message) for arrival, message in machine.input()
               if message[2] != "feed" or arrival <= START + 1200])
    live = by_job(site.drain("-o", f"archive.path={tmp_path}/archive")["profiles"])["ends"]
    replayed = by_job(iopulse.json("replay", tmp_path / "archive", "--records", "profile"))["ends"]
    assert replayed["doubts"] == ["job_feed_behind"]
    assert replayed["write"]["bytes_low"] == live["write_bytes_low"] == \
        machine.written(["n3"], 600, 1200)


def test_jobs_that_take_turns_have_true_bounds(site):
    """The first one goes on at 1201, which the feed sees at 1259. Only that one writes."""
    machine = Machine([Run("one", 600, 3000, ["n1"]), Run("two", 600, 3000, ["n1"])], HOUR)
    machine.wrote.update({key: 0 for key in machine.wrote if 900 < key[2] <= 1200})
    feed = wire.Reporter("states")
    states = [(START + time, feed.message([
        wire.job(job, START + 600, state="RUNNING" if job == runs else "SUSPENDED")
        for job in ("one", "two")])) for time, runs in ((601, "one"), (900, "two"), (1259, "one"))]
    profiles = by_job(site.send(in_order(machine.input() + states)).drain()["profiles"])
    assert profiles["two"]["write_bytes_low"] == 0
    assert 0 < profiles["one"]["write_bytes_low"] < machine.written(["n1"], 600, 3000)


def test_job_without_node_hooks_is_in_doubt_after_a_reboot(site):
    agent, feed = wire.Reporter("n1/work", "work"), wire.Reporter("ctl/notify")
    pairs = [(START + 600, feed.message([wire.job("dead", START + 600, None, ["n1"])]))]
    pairs += [(START + t1 + 0.5, agent.message(
        samples=[wire.sample("n1", START + t1 - 60, START + t1, write_bytes=MIB,
                             booted=START + 1230 if t1 == 1260 else None)],
        progress=wire.progress(START + t1))) for t1 in range(60, HOUR, 60)]
    [dead] = site.send(in_order(pairs)).drain()["profiles"]
    assert (dead["write_bytes_low"], dead["doubts"]) == (10 * MIB, ["after_end"])


def test_suspended_job_leaves_its_node_to_the_one_that_preempts_it(site, iopulse, tmp_path):
    machine = Machine([Run("low", 600, 3000, ["n1"]), Run("high", 1230, 1800, ["n1"])], HOUR)
    machine.wrote["work", "n1", 1260] = 0
    feed = wire.Reporter("states")
    states = [(START + time, feed.message([wire.job("low", START + 600, state=state)]))
              for time, state in ((1259, "SUSPENDED"), (1859, "RUNNING"))]
    site.send(in_order(machine.input() + states))
    tables = site.drain("-o", f"archive.path={tmp_path}/archive")
    expected = {"high": machine.written(["n1"], 1260, 1800),
                "low": machine.written(["n1"], 600, 1200) + machine.written(["n1"], 1800, 3000)}
    assert written(tables) == expected
    assert [row["shared_nodes"] for row in tables["profiles"]] == [0, 0]
    assert {record["job"]: record["write"]["bytes"] for record in iopulse.json(
        "replay", tmp_path / "archive") if record["type"] == "profile"} == expected


def test_job_that_died_in_a_reboot_ends_there(site):
    """The node is away from 1200 to 1800, and had no epilog."""
    agent, hook = wire.Reporter("n1/work", "work"), wire.Reporter("n1/notify")
    pairs = [pair for pair in Machine([], HOUR).input() if pair[1][2] in ("n0/work", "n2/work")]
    pairs += [(START + time, hook.message([wire.job(job, start, end, ["n1"], flags=1)]))
              for time, job, start, end in ((600, "dead", START + 600, None),
                                            (2400, "next", START + 2400, None),
                                            (3000, "next", None, START + 3000))]
    ticks = [*range(0, 1201, 60), *range(1800, HOUR, 60)]
    pairs += [(START + t1 + 0.5, agent.message(
        samples=[wire.sample("n1", START + t0, START + t1, interval=60, write_bytes=MIB,
                             booted=START + 1700 if t1 == 1800 else None)],
        progress=wire.progress(START + t1))) for t0, t1 in zip(ticks, ticks[1:])]
    tables = site.send(in_order(pairs)).drain()
    assert written(tables) == {"dead": 10 * MIB, "next": 10 * MIB}
    dead = by_job(tables["profiles"])["dead"]
    assert (dead["end"], dead["seconds"], dead["state"]) == (START + 1200, 600, "END_UNKNOWN")
    assert (dead["observed"], dead["shared_nodes"]) == (1, 0)


def test_scheduler_whose_clock_is_behind_until_it_is_set(site):
    """What it recorded before keeps its times, so a job's start must not move."""
    def as_told(arrival, message):
        def by_its_clock(time):
            return time and time - error * (time < wire.micros(START + 3000))

        if message[2] != "feed":
            return arrival, message
        for job in message[7]:
            job[2], job[3] = by_its_clock(job[2]), by_its_clock(job[3])
        message[9][0] = by_its_clock(message[9][0])
        return arrival, message, {"clock_error": str(-error)} if arrival < START + 3000 else {}

    machine, error = Machine(RUNS, 2 * HOUR), wire.micros(3000)
    expected = site.twin().send(machine.input()).drain()
    site.send(as_told(*pair) for pair in machine.input())
    assert differences(expected, site.drain()) == []
