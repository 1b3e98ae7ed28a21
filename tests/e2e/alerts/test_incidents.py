"""Alerts that overlap are one incident, with its culprits, its victims and what they lost."""

import json
import re

import pytest
import storms
import victims
from harness import of_type
from processing import Site
from scenario import Scenario, at, minute_of

OSTS = [f"work-OST000{number}" for number in range(4)]
NODES = [f"n{number}" for number in range(1, 7)]
approx = pytest.approx


def steady(scenario, place, start, end, slow=(), job=None, rate=10, usual=0.003):
    """Writes so many MiB a second, which take longer in each of the spans of `slow`."""
    scenario.writes(place, start, end, rate, job, usual)
    for since, until, latency in slow:
        scenario.does(place, since, until, job, write_time_us=rate * (latency - usual) * 1e6)
    return scenario


def storm(minutes=80):
    """Job 9 storms from minute 40 to 50. Job 1 loses 0.2 s each second, and job 2 nothing."""
    scenario = Scenario(minutes, NODES).job("1", 0, minutes).job("2", 0, minutes, ["n2"], "bob")
    steady(scenario, "n1", 0, minutes, [(40, 50, 0.023)])
    steady(scenario, "n2", 0, minutes, rate=100)
    return scenario.job("9", 30, 60, ["n6"], "eve").does("n6", 40, 50, stat=5000)


def losses(incident):
    return {job["job"]: (job["delay_seconds"], job["lost_seconds"], job["certainty"])
            for job in incident["affected"]}


def verdict(iopulse, job, *flags):
    return " ".join(iopulse.run("job", job, "--db", "io.db", *flags).stdout.split())


def test_a_storm_has_one_culprit_and_its_victim_a_known_delay(iopulse):
    outcome = storm().replay(iopulse)
    [incident] = outcome.incidents
    assert (minute_of(incident["start"]), minute_of(incident["end"])) == (40, 50)
    assert incident["alerts"] == [alert["id"] for alert in outcome.fired("metadata_storm")]
    [culprit] = incident["culprits"]
    assert [culprit[key] for key in ("job", "user", "node", "share")] == ["9", "eve", "n6", 1]
    assert losses(incident) == {"1": (approx(120), approx(120), "measured")}
    assert incident["lost_node_hours"] == approx(120 / 3600)
    assert incident["lost_gpu_hours"] is None and incident["final"]
    assert [minute_of(alert["until"]) for alert in outcome.alerts
            if alert["rule"] == "metadata_storm" and alert["until"]] == [50]


def test_the_id_tells_nothing_of_the_culprit(iopulse):
    ids = {Scenario(30).job(job, 0, 30).does("n1", start, 20, stat=5000).replay(iopulse)
           .incidents[0]["id"] for job in "12" for start in (5, 6)}
    assert len(ids) == 2


def test_the_time_lost_is_that_of_the_worst_node_and_at_most_the_overlap(iopulse):
    scenario = storm().job("3", 0, 80, ["n3", "n4"]).job("4", 0, 45, ["n5"])
    steady(scenario, "n3", 0, 80, [(40, 50, 0.013)])
    steady(scenario, "n4", 0, 80, [(40, 50, 0.033)])
    steady(scenario, "n5", 0, 45, [(40, 45, 0.403)])
    [incident] = scenario.replay(iopulse).incidents
    assert losses(incident)["3"] == (approx(240), approx(180), "measured")
    assert losses(incident)["4"] == (approx(1200), approx(300), "measured")
    assert incident["lost_node_hours"] == approx((120 + 2 * 180 + 300) / 3600)


def test_a_job_without_a_past_is_held_against_the_norm(iopulse):
    scenario = steady(storm().job("3", 42, 48, ["n3"]), "n3", 42, 48, [(42, 48, 0.033)])
    [incident] = scenario.replay(iopulse).incidents
    assert losses(incident)["3"] == (approx(108), approx(108), "estimate")
    assert incident["certainty"] == "estimate"


def test_a_turn_to_larger_requests_is_no_delay(iopulse):
    scenario = storm().job("3", 0, 80, ["n3"]).writes("n3", 40, 50, 50, latency=0.003)
    scenario.does("n3", 0, 80, write_ops=50, write_bytes=50 * 4096, write_time_us=50 * 600)
    assert list(losses(scenario.replay(iopulse).incidents[0])) == ["1"]


def test_a_job_that_always_varies_so_much_is_not_named(iopulse):
    scenario = storm().job("3", 0, 80, ["n3"])
    steady(scenario, "n3", 0, 80, [(minute, minute + 2, 0.103) for minute in range(0, 80, 4)])
    assert list(losses(scenario.replay(iopulse).incidents[0])) == ["1"]


def test_alerts_that_overlap_are_one_incident_and_others_are_not(iopulse):
    scenario = storm(200).job("8", 0, 200, ["n5"], "joe").does("n5", 48, 58, stat=5000)
    scenario.does("n5", 66, 170, stat=5000).does("n1", 66, 170, write_time_us=1e5)
    first, second = scenario.replay(iopulse).incidents
    assert [(minute_of(it["start"]), minute_of(it["end"]), len(it["alerts"]))
            for it in (first, second)] == [(40, 58, 2), (66, 170, 1)]
    assert {culprit["job"] for culprit in first["culprits"]} == {"8", "9"}
    assert sum(culprit["share"] for culprit in first["culprits"]) == approx(1)
    assert (losses(first)["1"][0], losses(second)["1"][0]) == (approx(120), approx(624))


def slow_target():
    scenario = Scenario(80, (), OSTS).job("1", 0, 80)
    for target in OSTS:
        steady(scenario, target, 0, 80, [(40, 50, 0.053)] * (target == OSTS[0]), "1")
    return scenario


def test_a_slow_server_under_its_usual_load_has_no_culprit(iopulse):
    [incident] = slow_target().replay(iopulse).incidents
    assert (incident["rules"], incident["culprits"]) == (["slow_server"], [])
    assert losses(incident) == {"1": (approx(300), approx(300), "lower_bound")}
    assert "at least 0.08 node-hours" in incident["summary"]


@pytest.mark.parametrize("start, blamed", [(40, ["2"]), (42, [])])
def test_a_slow_server_blames_only_the_load_that_came_with_it(iopulse, start, blamed):
    scenario = slow_target().job("2", 30, 60, ["n2"], "bob")
    scenario.writes(OSTS[0], start, start + 4, 150, "2", 0.053)
    [incident] = scenario.replay(iopulse).incidents
    assert [culprit["job"] for culprit in incident["culprits"]] == blamed


@pytest.mark.parametrize("start, end", [(48, 50), (50, 56), (10, 80)])
def test_load_that_came_at_another_time_is_not_blamed_for_a_slow_server(iopulse, start, end):
    scenario = slow_target().job("9", 0, 80, ["n2"], "eve")
    scenario.does(OSTS[1], start, end, "9", stat=2500)
    [incident] = scenario.replay(iopulse).incidents
    assert {"slow_server", "metadata_storm"} <= set(incident["rules"])
    assert incident["culprits"] == [] and losses(incident)["1"][0] == approx(300)


@pytest.mark.parametrize("start", [0, 40])
def test_a_harmless_habit_does_not_hide_later_trouble(iopulse, start):
    scenario = Scenario(300, NODES).job("1", 0, 300).job("9", start, 300, ["n6"], "eve")
    steady(scenario.does("n6", start, 300, stat=2500), "n1", 0, 300, [(200, 210, 0.018)])
    habit, trouble = scenario.replay(iopulse).incidents
    assert habit["affected"] == [] and 60 <= minute_of(habit["end"]) - start <= 65
    assert trouble["culprits"] == [] and losses(trouble)["1"][0] == approx(90)


def test_trouble_of_days_is_an_incident_for_each_day_and_no_delay_is_lost(iopulse):
    scenario = Scenario(3060, NODES).job("1", 0, 3060).job("9", 40, 3040, ["n6"], "eve")
    steady(scenario.does("n6", 40, 3040, stat=2500), "n1", 0, 3060, [(40, 3040, 0.006)])
    days = scenario.replay(iopulse).incidents
    assert [minute_of(day["start"]) for day in days] == approx([40, 1480, 2920], abs=10)
    assert [day["end"] for day in days[:2]] == approx([day["start"] for day in days[1:]], abs=1e-3)
    assert minute_of(days[2]["end"]) == 3040 and len({day["id"] for day in days}) == 3
    assert [[culprit["job"] for culprit in day["culprits"]] for day in days] == [["9"]] * 3
    assert sum(losses(day)["1"][0] for day in days) == approx(3000 * 60 * 10 * 0.003)


def test_alerts_that_follow_each_other_for_days_do_not_pile_up_in_one_incident(iopulse):
    scenario = Scenario(3000, NODES)
    for number, start in enumerate(range(0, 2900, 100)):
        node = NODES[number % 2]
        scenario.job(str(number), start, start + 150, [node], f"user{number}")
        scenario.does(node, start, start + 150, stat=2500)
    assert [sorted(int(culprit["job"]) for culprit in day["culprits"])
            for day in scenario.replay(iopulse).incidents] == [
                list(range(15)), list(range(13, 29)), [28]]


def test_of_a_users_jobs_only_those_that_took_part_are_blamed(iopulse):
    scenario = Scenario(80, NODES).job("1", 0, 80, user="eve").job("2", 0, 80, ["n2"], "bob")
    steady(steady(scenario, "n1", 0, 80, [(40, 50, 0.023)]), "n2", 0, 80, rate=100)
    for job in "56":
        scenario.job(job, 30, 60, [f"n{job}"], "eve").does(f"n{job}", 40, 50, stat=1500)
    scenario.does("n1", 0, 80, stat=5)
    [incident] = scenario.replay(iopulse, flags=["--db", "io.db"]).incidents
    assert [(it["user"], it["candidates"]) for it in incident["culprits"]] == [("eve", ["5", "6"])]
    assert losses(incident)["1"][0] == approx(120)
    assert "together" in verdict(iopulse, "5") and "together" not in verdict(iopulse, "1")


def test_a_spike_from_a_shared_node_has_its_jobs_as_candidates(iopulse):
    scenario = Scenario(70).job("5", 0, 70).job("6", 0, 70, user="bob").writes("n1", 0, 70, 10)
    [incident] = scenario.writes("n1", 40, 50, 100).replay(
        iopulse, "detect.load_spike.floor=50MiB", flags=["--db", "io.db"]).incidents
    assert [sorted(culprit["candidates"]) for culprit in incident["culprits"]] == [["5", "6"]]
    assert "It may have been this one" in verdict(iopulse, "5")


def test_what_was_not_heard_or_not_timed_is_not_called_measured(iopulse):
    scenario = storm().silent("n1", 42, 49).job("3", 0, 80, ["n3"]).silent("n3", 40, 50)
    steady(scenario, "n3", 0, 80).job("4", 0, 80, ["n4"]).writes("n4", 0, 80, 0.1)
    [incident] = scenario.replay(iopulse, flags=["--db", "io.db"]).incidents
    assert losses(incident) == {"1": (approx(36), approx(36), "lower_bound")}
    assert "could be judged" in verdict(iopulse, "3")
    assert "It may have been slowed" in verdict(iopulse, "4")


def storm_with_outage(spans, outage):
    scenario = Scenario(150, ["n1", "n2"]).job("1", 0, 150).job("9", 0, 150, ["n2"], "eve")
    steady(scenario, "n1", 0, 150, [(*span, 0.023) for span in spans])
    for span in spans:
        scenario.does("n2", *span, stat=5000)
    return scenario.silent("n1", *outage).silent("n2", *outage)


@pytest.mark.parametrize("outage", [(50, 110), (50, 64), (52, 110)])
def test_an_outage_after_the_trouble_is_no_part_of_the_incident(iopulse, outage):
    outcome = storm_with_outage([(40, 50)], outage).replay(iopulse)
    [incident] = outcome.incidents
    assert (minute_of(incident["start"]), minute_of(incident["end"])) == (40, 50)
    assert losses(incident) == {"1": (approx(120), approx(120), "measured")}
    assert {minute_of(alert["until"]) for alert in outcome.alerts if alert["until"]} == {50}
    assert "no data" not in incident["summary"]


def test_an_incident_tells_of_an_outage_within_it(iopulse):
    [incident] = storm_with_outage([(40, 120)], (50, 110)).replay(iopulse).incidents
    assert (minute_of(incident["start"]), minute_of(incident["end"])) == (40, 120)
    assert losses(incident) == {"1": (approx(240), approx(240), "lower_bound")}
    assert "There is no data for 1h00m of its time" in incident["summary"]


def test_it_is_no_outage_while_the_other_side_is_heard(iopulse):
    scenario = storm_with_outage([(40, 120)], (50, 110))
    scenario.places.append((OSTS[0], "server"))
    [incident] = scenario.replay(iopulse).incidents
    assert incident["certainty"] == "lower_bound" and "no data" not in incident["summary"]


def test_without_times_the_cost_is_unknown_and_no_job_is_called_fine(iopulse):
    scenario = Scenario(70).job("1", 0, 70).job("9", 0, 70, ["n2"], "eve").writes("n1", 0, 70, 0.1)
    scenario.does("n2", 40, 50, stat=5000).replay(iopulse, flags=["--db", "io.db"])
    [incident] = iopulse.json("incidents", "--db", "io.db")
    assert (incident["affected"], incident["lost_node_hours"]) == (None, None)
    told = verdict(iopulse, "1")
    assert "It may have been slowed" in told and "Nothing stands out" not in told


def test_a_victim_is_not_told_to_change_its_program(iopulse):
    scenario = Scenario(70).job("1", 0, 70).job("2", 38, 70, ["n2"])
    steady(steady(scenario, "n1", 0, 70, [(40, 60, 0.1)]), "n2", 38, 70, [(40, 60, 0.1)])
    [alert] = scenario.replay(iopulse).fired("io_bound")
    assert alert["job"] == "2" and "may not be the job's own fault" in alert["advice"]


def test_a_short_log_of_one_server_has_its_incident(iopulse):
    records = iopulse.json("replay", *storms.archived_storm(iopulse.folder, b"solver"))
    [incident] = of_type(records, "incident")
    assert [culprit["job"] for culprit in incident["culprits"]] == [storms.JOB]


@pytest.mark.parametrize("fs", ["local", "other"])
def test_storage_that_nodes_do_not_share_has_no_incidents(iopulse, fs):
    outcome = Scenario(30, fs=fs).job("1", 0, 30).does("n1", 5, 15, stat=5000).replay(iopulse)
    assert outcome.fired("metadata_storm") and outcome.incidents == []


def test_each_verdict_tells_the_jobs_part_and_names_nobody_else(iopulse):
    scenario = storm().job("5", 0, 80, ["n5"], "kim").job("6", 0, 80, ["n5"], "lee")
    scenario.job("7", 60, 80, ["n3"]).writes("n3", 60, 62, 1)
    steady(scenario.job("4", 0, 80, ["n4"]), "n4", 0, 80, rate=0.5)
    scenario.does("n5", 45, 50, stat=5000)
    for _ in range(2):  # a second replay replaces the first
        scenario.replay(iopulse, flags=["--db", "io.db"])
    [incident] = iopulse.json("incidents", "--db", "io.db")
    told = {job: verdict(iopulse, job, "--for-owner") for job in "14579"}
    assert all(incident["id"] in told[job] for job in "1459") and "incident" not in told["7"]
    assert "it lost about 2m" in told["1"] and "It was not measurably delayed" in told["4"]
    assert "It may have been this one" in told["5"] and "One of the jobs on its node" in told["5"]
    assert re.search(r"It caused \d+% of the rise in load. The incident delayed 1 job", told["9"])
    assert [job for job in told if "Nothing stands out" in told[job]] == ["4", "7"]
    assert not any(re.search(r"\b(eve|lee)\b", told[job]) for job in "145")


def test_the_commands_list_and_show_it(iopulse):
    storm().replay(iopulse, flags=["--db", "io.db"])
    [incident] = iopulse.json("incidents", "--db", "io.db", "--fs", "work")
    assert iopulse.json("incident", incident["id"], "--db", "io.db") == [incident]
    assert iopulse.json("incidents", "--db", "io.db", "--since", at(51)) == []
    row = iopulse.run("incidents", "--db", "io.db").stdout.splitlines()[1]
    assert row.split()[0] == incident["id"] and "job 9 (eve)" in row
    text = iopulse.run("incident", incident["id"], "--db", "io.db").stdout
    assert re.search("trouble begins.*does 5.00k metadata.*trouble is over.*alert resolves"
                     ".*Who caused it.*eve.*Who lost time.*ann.*2m.*What to do", text, re.S)
    assert "has no incident" in iopulse.refusal("incident", "x", "--db", "io.db")


def test_an_incident_that_spans_two_nightly_replays_is_stored_once(iopulse):
    lines = list(storm().lines())
    for night, part in enumerate(([line for line in lines if line.get("t1", 0) <= at(45)],
                                  [line for line in lines if line.get("t1", 2e9) > at(45)])):
        path = iopulse.folder / f"night{night}.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in part))
        iopulse.run("replay", path, "--db", "io.db")
    [incident] = iopulse.json("incidents", "--db", "io.db")
    assert (minute_of(incident["end"]), losses(incident)["1"][0]) == (50, approx(120))


def test_live_and_through_restarts_it_is_the_same_as_in_a_replay(iopulse, kafka):
    [replayed] = storm().replay(iopulse).incidents
    site, messages = Site(iopulse, kafka), list(storm().messages())
    middle = len(messages) * 46 // 80
    site.send(messages[:middle]).drain()
    [early] = iopulse.json("incidents", "--db", site.db)
    assert (early["id"], early["final"]) == (replayed["id"], False)
    assert 0 < losses(early)["1"][0] < 120
    site.send(messages[middle:]).drain()
    [live] = iopulse.json("incidents", "--db", site.db)
    assert (live["id"], live["replayed"]) == (replayed["id"], False)
    assert all(live[key] == replayed[key] for key in ("start", "end", "final", "alerts", "summary"))
    assert losses(live) == {"1": (approx(120), approx(120), "measured")}


def test_planted_victims_are_found_with_their_delays(iopulse):
    score = victims.Score()
    score.add(iopulse, 1, "--nodes", 32)
    assert len(score.victims) > 20 and score.right >= 0.95 * len(score.victims)
    assert score.others > 20 and len(score.wrongly_named) < 0.01 * score.others
    assert score.plants > 10 and score.wrong_culprits == []


SMALL_LAB = ["detect.warmup=3m", "detect.metadata_storm.threshold=100",
             "detect.small_io.threshold=100", "detect.load_spike.ops_floor=100",
             "detect.load_spike.floor=2MiB", "detect.hot_target.ops_floor=100",
             "detect.hot_target.floor=2MiB", "detect.heavy_io.floor=2MiB"]


def replay_capture(iopulse, folder, clients, jobs):
    records = iopulse.json("replay", folder / "lustre.log.gz", folder / clients,
                           "--jobs", folder / jobs, "--db", "io.db",
                           *(word for setting in SMALL_LAB for word in ("-o", setting)))
    [incident] = of_type(records, "incident")
    return incident


def test_on_a_real_lustre_the_delays_are_those_that_the_victims_measured(iopulse, shared):
    incident = replay_capture(iopulse, shared / "data/live/lustre-incident-own-mounts",
                              "llite-by-node.log.gz", "sacct-by-node.txt")
    assert [culprit["job"] for culprit in incident["culprits"]] == ["7205"]
    delays = {job: delay for job, (delay, _, _) in losses(incident).items()}
    assert (delays["7202"], delays["7203"]) == (approx(206.7, rel=0.1), approx(134.2, rel=0.1))
    assert "7204" not in delays


def test_on_a_real_shared_node_no_victim_is_blamed_or_called_fine(iopulse, shared):
    incident = replay_capture(iopulse, shared / "data/live/lustre-incident-one-mount",
                              "llite.log.gz", "sacct.txt")
    assert [culprit["job"] for culprit in incident["culprits"]] == ["7305"]
    assert {job: kind for job, (_, _, kind) in losses(incident).items()} == dict.fromkeys(
        ("7301", "7302", "7303"), "estimate")
    assert not re.search("730[1-4]", iopulse.run("alerts", "--db", "io.db").stdout)
    for job in losses(incident):
        told = verdict(iopulse, job)
        assert "it lost an estimated" in told and "Nothing stands out" not in told
