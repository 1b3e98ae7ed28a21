"""One incident makes one alert, about the right party, whatever is silent or exempt."""

import pytest

from scenario import MIB, Scenario

MDT = "work-MDT0000"
OSTS = ("work-OST0000", "work-OST0001")
NODES = ("n1", "n2", "n3", "n4")


def on_both_sides(raw_id):
    scenario = Scenario(40, targets=[MDT]).job("1", 0, 40).does("n1", 5, 20, stat=5000)
    return scenario.does(MDT, 5, 20, raw_id, stat=4800)


def storms(outcome):
    return sorted(str(alert["job"]) for alert in outcome.fired("metadata_storm"))


def test_a_programs_id_on_the_server_is_the_job_on_the_clients(iopulse):
    assert storms(on_both_sides("solver.501").replay(iopulse)) == ["1"]


def test_a_job_does_not_hide_another_id(iopulse):
    scenario = on_both_sides("1").does(MDT, 5, 20, "find.0", stat=4000)
    assert storms(scenario.replay(iopulse)) == ["1", "find.0"]


@pytest.mark.parametrize("user_id", [":bob:n2", "?:bob:n2"])
def test_a_user_outside_jobs_is_named_and_is_no_fault_of_the_input(iopulse, user_id):
    scenario = Scenario(40).job("1", 0, 40).does("n2", 5, 20, user_id, stat=5000)
    (alert,) = scenario.replay(iopulse).fired("metadata_storm")
    assert alert["summary"].startswith("User bob on n2, outside any job, does 5.00k ")
    assert iopulse.run("replay", "scenario.jsonl").stderr == ""


def test_an_id_that_may_be_a_jobs_is_the_job_on_its_node(iopulse):
    scenario = Scenario(40).job("1", 0, 40).does("n1", 5, 20, "?:ann:n1", stat=5000)
    assert storms(scenario.replay(iopulse)) == ["1"]


def test_an_id_that_may_be_of_either_of_two_jobs_blames_neither(iopulse):
    scenario = Scenario(40).job("1", 0, 40).job("2", 0, 40)
    outcome = scenario.does("n1", 5, 20, "?:ann:n1", stat=5000).replay(iopulse)
    assert [(alert["job"], alert["candidates"]) for alert in outcome.fired("metadata_storm")] == [
        (None, ["1", "2"])]


@pytest.mark.parametrize("raw_id, exemption", [("1", "nodes=n1"), (None, "users=ann"),
                                               ("solver.501", "users=ann")])
def test_an_exemption_holds_on_both_sides(iopulse, raw_id, exemption):
    assert on_both_sides(raw_id).replay(iopulse, f"exempt.a.{exemption}").warnings() == []


def test_an_exempt_target_hides_no_other(iopulse):
    scenario = Scenario(0, ()).gauge(OSTS[0], 1, 990).gauge(OSTS[1], 1, 960).gauge("empty", 1, 0)
    outcome = scenario.replay(iopulse, f"exempt.a.nodes={OSTS[0]}")
    assert [alert["nodes"] for alert in outcome.fired()] == [[OSTS[1]]]


def test_a_job_that_starts_beside_a_stray_process_is_not_blamed(iopulse):
    outcome = Scenario(60).job("2", 10, 20).does("n1", 2, 38, stat=5000).replay(iopulse)
    assert storms(outcome) == ["None"] and outcome.flags("2") == []


def test_a_storm_in_pulses(iopulse):
    scenario = Scenario(30, interval=10).job("1", 0, 30).job("2", 0, 30, ["n2"])
    for minute in range(2, 28):
        scenario.does("n1", minute, minute + 2 / 3, stat=50_000)
        scenario.does("n2", minute, minute + 1 / 6, stat=3000)
    assert storms(scenario.replay(iopulse)) == ["1"]


def test_most_of_a_jobs_nodes_fall_silent(iopulse):
    scenario = Scenario(70).job("1", 0, 70, NODES).does("n1", 5, 55, stat=900)
    for node in NODES[1:]:
        scenario.does(node, 5, 55, stat=800).silent(node, 10, 30)
    assert scenario.replay(iopulse).changes("metadata_storm") == [("firing", 6), ("resolved", 60)]


def test_the_cause_of_a_spike_falls_silent(iopulse):
    scenario = Scenario(100, [f"n{number}" for number in range(10)])
    for number in range(10):
        scenario.writes(f"n{number}", 0, 100, 20)
    outcome = scenario.writes("n1", 50, 90, 900).silent("n1", 60, 75).replay(iopulse)
    assert outcome.changes("load_spike") == [("firing", 55), ("resolved", 95)]


@pytest.mark.parametrize("sign_of_life", ["none", "reads", "writes without its id"])
def test_a_job_that_shows_life_has_not_stalled(iopulse, sign_of_life):
    scenario = Scenario(130, targets=OSTS).job("1", 0, 120)
    for minute in range(10, 120 if "writes" in sign_of_life else 45, 10):
        scenario.writes("n1", minute, minute + 1, 100)
        scenario.writes(OSTS[0], minute, minute + 1, 100, "1" if minute < 45 else None)
    if sign_of_life == "reads":
        scenario.does("n1", 45, 120, read_bytes=50 * MIB, read_ops=50)
        scenario.does(OSTS[0], 45, 120, "1", read_bytes=50 * MIB, read_ops=50)
    assert len(scenario.replay(iopulse).fired("stalled")) == (sign_of_life == "none")


def test_the_end_of_an_archive_resolves_what_fires(iopulse):
    outcome = Scenario(20).does("n1", 5, 20, stat=5000).replay(iopulse)
    assert outcome.changes("metadata_storm") == [("firing", 6), ("resolved", 20)]
    assert outcome.alerts[-1]["summary"].startswith("The archive ends: ")
