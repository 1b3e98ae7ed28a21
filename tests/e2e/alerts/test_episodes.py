"""An alert's life, whom it blames, and the settings of rules."""

import random

import pytest

import wire
from harness import of_type, query
from scenario import MIB, Scenario, at

MDT = "work-MDT0000"


def storm(minutes=30, end=10):
    return Scenario(minutes).job("1", 0, minutes).does("n1", 5, end, stat=5000)


def test_a_storm_that_wavers_is_one_alert(iopulse):
    scenario = storm(60).does("n1", 10, 25, stat=1200).does("n1", 27, 29, stat=5000)
    outcome = scenario.does("n1", 50, 52, stat=5000).replay(iopulse)
    assert outcome.changes("metadata_storm") == [
        ("firing", 6), ("resolved", 34), ("firing", 51), ("resolved", 57)]
    assert len({alert["id"] for alert in outcome.alerts}) == 2


def test_the_jobs_end_resolves_it(iopulse):
    outcome = Scenario(30).job("1", 0, 8).does("n1", 5, 8, stat=5000).replay(iopulse)
    assert outcome.changes("metadata_storm") == [("firing", 6), ("resolved", 8)]


def test_silence_is_not_calm(iopulse):
    outcome = storm(60).silent("n1", 10, 40).replay(iopulse)
    assert outcome.changes("metadata_storm") == [("firing", 6), ("resolved", 45)]


def test_a_shared_node_is_named_with_its_candidates(iopulse):
    outcome = storm().job("2", 0, 30, user="bob").replay(iopulse)
    [alert] = outcome.fired()
    assert (alert["job"], alert["user"], alert["node"], alert["candidates"]) == (
        None, None, "n1", ["1", "2"])
    assert outcome.flags("1") == outcome.flags("2") == []


@pytest.mark.parametrize("others, job", [([(0, 12), (24, 50)], None), ([(12, 24)], "1")])
def test_a_storm_is_one_alert_while_others_come_and_go_on_its_node(iopulse, others, job):
    scenario = storm(50, 35)
    for start, end in others:
        scenario.job(f"2{start}", start, end, user="bob")
    outcome = scenario.replay(iopulse)
    assert outcome.changes("metadata_storm") == [("firing", 6), ("resolved", 40)]
    assert outcome.fired()[0]["job"] == job


def test_the_next_job_on_a_node_is_not_blamed(iopulse):
    scenario = Scenario(40, interval=600).job("1", 0, 13).job("2", 13, 40, user="bob")
    outcome = scenario.does("n1", 0, 13, stat=50_000).replay(iopulse)
    assert [alert["job"] for alert in outcome.fired()] == ["1"]


def test_a_node_without_a_job_is_named(iopulse):
    [alert] = Scenario(10).does("n4", 1, 5, unlink=9000).replay(iopulse).fired()
    assert (alert["node"], alert["candidates"], alert["operation"]) == ("n4", [], "unlink")


@pytest.mark.parametrize("shared_node, raw_id", [(False, "1"), (True, "1"), (False, None)])
def test_both_sides_make_one_alert(iopulse, shared_node, raw_id):
    scenario = Scenario(40, targets=[MDT]).job("1", 0, 40).does("n1", 5, 20, stat=5000)
    if shared_node:
        scenario.job("2", 0, 40, user="bob")
    outcome = scenario.does(MDT, 5, 20, raw_id, stat=4800).replay(iopulse)
    assert [(alert["job"], alert["state"]) for alert in outcome.alerts] == [
        ("1", "firing"), ("1", "resolved")]
    assert all(profile["flags"] == ["metadata_storm"] for profile in outcome.profiles
               if profile["job"] == "1")


def test_a_shared_node_waits_for_servers_that_are_behind(iopulse, kafka):
    scenario = Scenario(30, ["n1"], [MDT]).job("1", 0, 30).job("2", 0, 30, user="bob")
    scenario.does("n1", 5, 25, stat=5000).does(MDT, 5, 25, "1", stat=5000)
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    publisher, held = wire.Publisher(kafka.address, kafka.prefix), []
    for message in scenario.messages():
        is_held = message[2] == MDT and wire.micros(at(5)) < message[9][0] <= wire.micros(at(11))
        held += [message] * is_held
        if not is_held:
            while message[2] == MDT and held:
                publisher.send(held.pop(0))
            publisher.send(message)
    publisher.flush()
    alerts = of_type(iopulse.json("run", *kafka.flags, "--until-end"), "alert")
    assert [alert["job"] for alert in alerts
            if (alert["rule"], alert["state"]) == ("metadata_storm", "firing")] == ["1"]


@pytest.mark.parametrize("settings, changes", [
    (["detect.metadata_storm.duration=3m", "detect.metadata_storm.calm=1m"], [8, 11]),
    (["detect.metadata_storm.threshold=6k"], []),
    (["detect.metadata_storm.threshold=6k", "detect.metadata_storm:work.threshold=100"], [6, 15]),
    (["detect.metadata_storm:home.enabled=no", "input.other_filesystems=home"], [6, 15]),
    (["detect.metadata_storm:work.enabled=no"], []),
    (["exempt.a.users=bob, ann"], []),
    (["exempt.a.programs=sol*"], []),
    (["exempt.a.rules=node_silent , meta*"], []),
    (["detect.io_bound.threshold=60%", "detect.heavy_io.share=0.6", "detect.heavy_io.floor=1G",
      "detect.slow_server.floor=0.005", "detect.clock_skew.threshold=1m"], [6, 15]),
    (["exempt.a.nodes=n[1-2]"], []),
    (["exempt.a.nodes=n[2-3]"], [6, 15]),
    (["exempt.a.users=ann", "exempt.a.rules=small_io"], [6, 15]),
    ([f"exempt.a.from={at(0)}", f"exempt.a.until={at(20)}"], []),
    ([f"exempt.a.from={at(0)}", f"exempt.a.until={at(8)}"], [8, 15]),
])
def test_settings_and_exemptions(iopulse, settings, changes):
    outcome = storm().replay(iopulse, *settings)
    assert [minute for _, minute in outcome.changes("metadata_storm")] == changes
    assert outcome.flags("1") == ["metadata_storm"] * bool(changes)


def test_a_file_systems_name_can_be_long_and_have_dots(iopulse):
    scenario = storm()
    scenario.fs = "/global/projects.example.org/a-rather-long-name"
    config = iopulse.folder / "site.conf"
    config.write_text(f"[detect.metadata_storm:{scenario.fs}]\nseverity = critical\n"
                      "advice = Call us.\n")
    [alert] = scenario.replay(iopulse, flags=["-c", config]).fired()
    assert (alert["severity"], alert["advice"]) == ("critical", "Call us.")


@pytest.mark.parametrize("settings, message", [
    (["detect.metadata_strom.threshold=1"], "the nearest is metadata_storm"),
    (["detect.metadata_storm.treshold=1"], 'the nearest is "threshold"'),
    (["detect.metadata_storm.floor=1"], "has no such setting"),
    (["detect.metadata_storm.threshold=lots"], "expected an amount"),
    (["detect.mine.field=profile.write.byts"], "expected a number of profiles or of load"),
    (["detect.mine.field=profile.user"], "expected a number of profiles or of load"),
    (["detect.mine.field=load.heard"], 'needs "above" or "below"'),
    (["exempt.a.nodes=n[1-"], "bad host list"),
    (["detect.slow_server.threshold=20ms"], "expected a plain number"),
    (["detect.heavy_io.threshold=500MiB/s"], "expected a plain number"),
    (["detect.heavy_io:work.threshold=50%"], "expected a plain number"),
    (["detect.heavy_io.floor=200m"], "expected a size or a rate in bytes"),
    (["detect.nearly_full.threshold=95"], "expected a share of at most 100%"),
    (["detect.small_io:.threshold=1"], "expected a file system's name"),
    (["detect.mine.field=load.heard", "detect.mine.above=5", "detect.mine:work.below=10"],
     "would always fire"),
    (["exempt.a.rules=small_*, heavy-io"], "the nearest is heavy_io"),
    (["exempt.a.until=2h"], "expected a date"),
    (["exempt.a.from=02:00", "exempt.a.until=04:00"], "a window does not repeat"),
    (["exempt.a.from=2024-01-02", "exempt.a.until=2024-01-01"], "must be later"),
    (["exempt.users=ann"], "the nearest is [exempt.NAME]"),
])
def test_bad_settings_are_explained(iopulse, settings, message):
    done = iopulse.run("plugins", *[word for text in settings for word in ("-o", text)],
                       check=False)
    assert done.returncode == 2 and message in done.stderr


def writer():
    return Scenario(40).job("1", 0, 30).writes("n1", 5, 15, 10).job("2", 0, 30, ["n2"])


@pytest.mark.parametrize("settings, changes", [
    (["field=load.rate.write_bytes", "above=5MiB/s", "duration=3m"], [8, 17]),
    (["field=load.rate_write_bytes", "above=5MiB/s", "duration=11m"], []),
    (["field=load.rate.write_bytes", "above=5MiB/s", "side=server"], []),
    (["field=load.latency.write", "below=1"], []),
    (["field=profile.write.bytes", "above=2GiB"], [9, 30]),
    (["field=profile.write.bytes", "above=2GiB", "duration=4m"], [13, 30]),
    (["field=profile.intensity", "above=50%", "calm=0"], [11, 20]),
])
def test_rules_of_the_sites_own(iopulse, settings, changes):
    outcome = writer().replay(iopulse, *(f"detect.mine.{text}" for text in settings))
    assert [minute for _, minute in outcome.changes("mine")] == changes
    assert outcome.flags("1") == ["mine"] * (bool(changes) and "profile" in settings[0])
    assert [profile["final"] for profile in outcome.profiles] == [True]


def eventful():
    scenario = Scenario(100).job("1", 0, 100).job("2", 40, 60, ["n2"], "bob")
    scenario.job("3", 0, 95, ["n3"], "cy").writes("n1", 0, 100, 20).writes("n2", 40, 55, 900)
    for start in (5, 15, 25, 35):
        scenario.writes("n3", start, start + 1, 30)
    scenario.does("n4", 70, 80, write_ops=4000, write_bytes=4 * MIB)
    return scenario.does("n1", 20, 30, stat=5000)


def essence(alerts):
    return sorted((alert["id"], alert["state"], alert["time"], alert["job"],
                   round(alert["value"], 6)) for alert in alerts)


def test_live_alerts_are_those_of_a_replay_whatever_restarts(iopulse, kafka):
    own = ["detect.mine.field=profile.write.bytes", "detect.mine.above=50GiB"]
    expected = eventful().replay(iopulse, *own).alerts
    assert {alert["rule"] for alert in expected} >= {
        "metadata_storm", "small_io", "heavy_io", "stalled", "load_spike", "io_bound", "mine"}

    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    messages = list(eventful().messages())
    cuts = sorted(random.Random(1).sample(range(len(messages)), 3))
    publisher, db = wire.Publisher(kafka.address, kafka.prefix), iopulse.folder / "io.db"
    for first, last in zip([0, *cuts], [*cuts, len(messages)]):
        for message in messages[first:last]:
            publisher.send(message)
        publisher.flush()
        iopulse.run("run", *kafka.flags, "--db", db, "--until-end", "--instance", "only",
                    *[word for text in own for word in ("-o", text)])
    live = [alert for alert in query(db, "SELECT * FROM alerts") if alert["fs"] == "work"]
    assert essence(live) == essence(expected)
    assert not any(alert["replayed"] for alert in live)


def test_a_stop_judges_nothing_that_a_late_node_may_still_change(iopulse, kafka):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    publisher = wire.Publisher(kafka.address, kafka.prefix)
    for message in storm().messages():
        if message[2] != "n4" or message[9][0] <= wire.micros(at(7)):
            publisher.send(message)
    publisher.flush()
    alerts = of_type(iopulse.json("run", *kafka.flags, "--until-end"), "alert")
    assert [alert["state"] for alert in alerts if alert["rule"] == "metadata_storm"] == ["firing"]


def test_replaying_twice_stores_each_change_once(iopulse):
    db = iopulse.folder / "io.db"
    for _ in range(2):
        alerts = storm().replay(iopulse, flags=["--db", db]).alerts
    assert essence(query(db, "SELECT * FROM alerts")) == essence(alerts) != []
    assert of_type(iopulse.json("jobs", "--db", db), "profile")[0]["flags"] == ["metadata_storm"]
