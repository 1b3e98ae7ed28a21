"""Each rule of detect fires for what it is about, and not for what only looks like it."""

import pytest

from harness import of_type
from scenario import MIB, Scenario, at

OSTS = ("work-OST0000", "work-OST0001", "work-OST0002", "work-OST0003")
MDT = "work-MDT0000"
ALL = ("n1", "n2", "n3", "n4")


def test_a_storm_carries_its_evidence(iopulse):
    scenario = Scenario(30).job("1", 0, 30, ["n1", "n2"]).job("2", 0, 30, ["n3"], user="bob")
    scenario.does("n1", 5, 10, stat=1000).does("n2", 5, 10, stat=1500, unlink=500)
    outcome = scenario.does("n3", 0, 30, stat=1000).replay(iopulse)
    [alert] = outcome.fired()
    assert {key: alert[key] for key in ("rule", "job", "user", "fs", "node", "operation", "value",
                                        "threshold", "share", "since", "severity")} == dict(
        rule="metadata_storm", job="1", user="ann", fs="work", node="n2", operation="stat",
        value=3000, threshold=2000, share=0.75, since=at(5), severity="warning")
    assert "stat" in alert["summary"] and alert["advice"].endswith(".")
    assert outcome.changes("metadata_storm") == [("firing", 6), ("resolved", 15)]
    assert len({change["id"] for change in outcome.alerts}) == 1
    assert (outcome.flags("1"), outcome.flags("2")) == (["metadata_storm"], [])


@pytest.mark.parametrize("rates, minutes", [
    (dict(stat=2000), 10), (dict(stat=50_000), 0.5), (dict(getxattr=50_000), 10)])
def test_what_is_no_storm(iopulse, rates, minutes):
    scenario = Scenario(20).job("1", 0, 20).does("n1", 5, 5 + minutes, **rates)
    assert scenario.replay(iopulse).alerts == []


@pytest.mark.parametrize("start, end, rate, changes", [
    (8.5, 9, 30_000, []), (1.75, 2.25, 30_000, []), (8, 14, 3000, [10.3]), (1, 14, 5000, [4.2]),
    (8, 10, 30_000, [9])],
    ids=["in one sample", "start-up in two", "lasting", "from the start", "flagrant"])
def test_a_storm_must_outlast_a_long_sample(iopulse, start, end, rate, changes):
    scenario = Scenario(20, interval=120).job("1", 1, 20).does("n1", start, end, opens=rate)
    times = [alert["time"] for alert in scenario.replay(iopulse).fired()]
    assert times == [pytest.approx(at(minute), abs=5) for minute in changes]


def test_a_servers_storm_names_the_target_and_counts_getxattr(iopulse):
    scenario = Scenario(10, (), (MDT, "work-MDT0001")).does(MDT, 1, 5, "find.501", getxattr=9000)
    [alert] = scenario.does("work-MDT0001", 1, 5, "find.501", stat=10).replay(iopulse).fired()
    assert (alert["job"], alert["user"], alert["name"], alert["node"], alert["operation"]) == (
        "find.501", "501", "find", MDT, "getxattr")


def test_a_users_jobs_make_a_storm_together(iopulse):
    scenario = Scenario(10)
    for number, node in enumerate(ALL):
        scenario.job(str(number), 0, 10, [node]).does(node, 1, 5, opens=700)
    outcome = scenario.replay(iopulse)
    [alert] = outcome.fired()
    assert (alert["job"], alert["user"], alert["value"]) == (None, "ann", 2800)
    assert outcome.flags("1") == []


def test_one_storming_job_does_not_blame_its_user_too(iopulse):
    scenario = Scenario(10).job("1", 0, 10).job("2", 0, 10, ["n2"])
    outcome = scenario.does("n1", 1, 5, stat=5000).does("n2", 1, 5, stat=50).replay(iopulse)
    assert [alert["job"] for alert in outcome.fired()] == ["1"]


@pytest.mark.parametrize("size, minutes, fires", [(4096, 5, 1), (4097, 5, 0), (100, 2, 0)])
def test_small_io(iopulse, size, minutes, fires):
    scenario = Scenario(10).job("1", 0, 10)
    scenario.does("n1", 1, 1 + minutes, write_ops=3000, write_bytes=3000 * size)
    assert scenario.replay(iopulse).warnings() == ["small_io"] * fires


@pytest.mark.parametrize("nodes, mib, helper, fires", [
    (ALL, 50, 1, 1), (ALL, 50, 10, 0), (ALL[:3], 50, 0, 0), (ALL, 5, 0, 0)])
def test_serial_io(iopulse, nodes, mib, helper, fires):
    scenario = Scenario(25).job("1", 0, 20, nodes).writes("n2", 0, 20, mib)
    scenario.writes("n3", 0, 20, helper)
    for node in nodes:
        scenario.does(node, 0, 20, read_bytes=30 * MIB, read_ops=30)
    alerts = scenario.replay(iopulse).fired("serial_io")
    assert [(alert["node"], alert["operation"]) for alert in alerts] == [("n2", "write")] * fires


def test_a_job_does_not_look_serial_because_its_other_nodes_are_unheard(iopulse):
    scenario = Scenario(25, ["n1"]).job("1", 0, 20, ALL).writes("n1", 0, 20, 50)
    assert scenario.replay(iopulse).fired("serial_io") == []


@pytest.mark.parametrize("raw_id, fires", [("1:501:n3", 1), ("1", 0)])
def test_serial_io_on_servers_needs_the_host(iopulse, raw_id, fires):
    scenario = Scenario(25, (), OSTS).job("1", 0, 20, ALL)
    for target in OSTS:
        scenario.writes(target, 0, 20, 20, raw_id)
    alerts = scenario.replay(iopulse, "attribute.job_ids=%j:%u:%H,%j").fired("serial_io")
    assert [alert["node"] for alert in alerts] == ["n3"] * fires


def busy(usual, minutes=70):
    return Scenario(minutes).job("1", 0, minutes, ["n1"], "bob").writes("n1", 0, minutes, usual)


@pytest.mark.parametrize("usual, heavy, fires", [(20, 900, 1), (20, 150, 0), (400, 900, 0)])
def test_heavy_io_needs_the_floor_and_the_norm(iopulse, usual, heavy, fires):
    outcome = busy(usual).job("2", 40, 60, ["n2"]).writes("n2", 40, 55, heavy).replay(iopulse)
    assert outcome.warnings() == ["heavy_io"] * fires
    for alert in outcome.fired("heavy_io"):
        assert alert["job"] == "2" and alert["share"] == pytest.approx(900 / 920)
        assert "cache hits" in alert["summary"]
        assert outcome.changes("heavy_io") == [("firing", 45), ("resolved", 60)]


def test_nothing_is_measured_against_a_norm_that_is_not_there_yet(iopulse):
    outcome = busy(20).job("2", 5, 20, ["n2"]).writes("n2", 5, 20, 900).replay(iopulse)
    assert outcome.warnings() == []


def test_a_spike_of_many_jobs_lists_them(iopulse):
    scenario = busy(20)
    for number, node in enumerate(ALL[1:], 2):
        scenario.job(str(number), 40, 60, [node], f"u{number}").writes(node, 40, 55, 100 * number)
    outcome = scenario.replay(iopulse)
    assert outcome.warnings() == ["load_spike"]
    [alert] = outcome.fired("load_spike")
    assert [(party["job"], round(party["share"] * 900)) for party in alert["contributors"]] == [
        ("4", 400), ("3", 300), ("2", 200)]  # and not job 1, whose load did not rise


def test_a_long_incident_does_not_become_its_own_norm(iopulse):
    outcome = busy(20, 200).job("2", 40, 200, ["n2"]).writes("n2", 40, 180, 900).replay(iopulse)
    assert outcome.changes("heavy_io") == [("firing", 45), ("resolved", 185)]


def servers(slow=(), minutes=70):
    scenario = Scenario(minutes, (), OSTS).job("1", 0, minutes)
    for target in OSTS:
        for start, end in ((0, 40), (40, 50), (50, minutes)):
            latency = 0.05 if target in slow and start == 40 else 0.003
            scenario.writes(target, start, end, 10, "1", latency)
    return scenario


@pytest.mark.parametrize("slow, named", [((), []), (OSTS[2:3], [OSTS[2]]), (OSTS, [None])])
def test_slow_server(iopulse, slow, named):
    alerts = servers(slow).replay(iopulse).fired("slow_server")
    assert [alert["node"] for alert in alerts] == named
    for alert in alerts:
        assert (alert["value"], alert["operation"]) == (pytest.approx(0.05), "write")
        assert alert["contributors"] == [] and "no job is blamed" in alert["summary"]


@pytest.mark.parametrize("place, named", [("work-MDT0000", "work-MDT0000"), ("n1", None)])
def test_slow_opens_are_noticed_among_many_quick_operations(iopulse, place, named):
    scenario = Scenario(60, *(((), [place]) if named else ([place], ()))).job("1", 0, 60)
    scenario.does(place, 0, 60, named and "1", opens=10, open_time_us=10 * 200, stat=900,
                  meta_time_us=900 * 100).does(place, 40, 50, named and "1", open_time_us=10 * 4800)
    [alert] = scenario.replay(iopulse).fired("slow_server")
    assert (alert["node"], alert["operation"]) == (named, "open")
    assert "takes 5ms for an open request" in alert["summary"]


@pytest.mark.parametrize("latency, fires", [(0.009, 0), (0.05, 1)])
def test_larger_requests_may_take_longer(iopulse, latency, fires):
    scenario = Scenario(60, (), OSTS).job("1", 0, 60)
    scenario.does(OSTS[0], 0, 40, "1", write_ops=20, write_bytes=20 * 4096, write_time_us=20 * 500)
    scenario.does(OSTS[0], 40, 60, "1", write_ops=5, write_bytes=20 * MIB,
                  write_time_us=5 * latency * 1e6)
    assert scenario.replay(iopulse).warnings() == ["slow_server"] * fires


def test_a_slow_target_is_not_told_again_by_its_clients(iopulse):
    scenario = Scenario(70, ["n1"], OSTS[:2]).job("1", 0, 70).writes(OSTS[0], 0, 70, 10, "1", 0.003)
    for start, end, latency in (0, 40, 0.003), (40, 48, 0.1), (48, 50, None), (50, 70, 0.1):
        scenario.writes("n1", start, end, 10, latency=latency or 0.1)
        scenario.writes(OSTS[1], start, end, 10 if latency else 0, "1", latency)
    assert [alert["node"] for alert in scenario.replay(iopulse).fired("slow_server")] == [OSTS[1]]


def test_a_hot_target_is_one_that_the_others_do_not_match(iopulse):
    one, every = servers().job("2", 40, 60, ["n2"]), servers().job("2", 40, 60, ["n2"])
    one.writes(OSTS[1], 40, 55, 120, "2", 0.003)
    for target in OSTS:
        every.writes(target, 40, 55, 120, "2", 0.003)
    [alert] = one.replay(iopulse).fired("hot_target")
    assert (alert["node"], alert["severity"], alert["contributors"][0]["job"]) == (
        OSTS[1], "warning", "2")
    assert every.replay(iopulse).fired("hot_target") == []


def checkpointer(starts, end=120):
    scenario = Scenario(130).job("1", 0, end)
    for start in starts:
        scenario.writes("n1", start, start + 1, 100)
    return scenario


def test_a_stall_lasts_until_the_job_writes_again(iopulse):
    outcome = checkpointer([10, 20, 30, 40, 100, 110]).replay(iopulse)
    [(_, fired), resolved] = outcome.changes("stalled")
    assert 70 < fired < 72 and resolved == ("resolved", pytest.approx(100, abs=0.2))
    assert outcome.fired("stalled")[0]["since"] == at(50)


@pytest.mark.parametrize("scenario", [
    checkpointer([10, 20, 30]), checkpointer([5, 8, 25, 31, 49]),
    checkpointer([10, 20, 30, 40], end=60), checkpointer([10, 20, 30, 40]).silent("n1", 45, 125),
    checkpointer([10, 20, 30, 40, 60, 70, 80, 90, 100, 110]),
    checkpointer([10, 20, 30, 40]).writes("n1", 10, 11, 200).writes("n1", 30, 31, 400),
    checkpointer([10, 20, 30, 40, 50], end=105).writes("n1", 51, 90, 100),
    checkpointer(range(10, 120, 10)).writes("n1", 50, 51, 5000)],
    ids=["too few", "irregular", "ended", "silent node", "one missed", "sizes differ",
         "after a long write", "after a huge write"])
def test_what_is_no_stall(iopulse, scenario):
    assert scenario.replay(iopulse).fired("stalled") == []


def test_finished_jobs_are_flagged_as_bound_or_bursty(iopulse):
    scenario = checkpointer(range(10, 120, 20)).job("2", 0, 60, ["n2"]).writes("n2", 0, 50, 20)
    outcome = scenario.job("3", 0, 60, ["n3"]).writes("n3", 0, 10, 20).replay(iopulse)
    assert [outcome.flags(job) for job in "123"] == [["bursty"], ["io_bound"], []]
    assert outcome.changes("io_bound") == [("firing", 60), ("resolved", 60)]
    assert outcome.warnings() == []


def test_a_trickle_is_not_bound_by_io(iopulse):
    scenario = Scenario(70).job("1", 0, 60, ALL)
    for node in ALL:
        scenario.writes(node, 0, 60, 1.5)
    assert scenario.replay(iopulse).alerts == []


def test_bursts_that_long_samples_smear_are_not_bound_by_io(iopulse):
    scenario = Scenario(70, interval=120).job("1", 0, 60)
    for start in range(1, 60, 6):
        scenario.writes("n1", start, start + 2, 50)
    assert scenario.replay(iopulse).alerts == []


@pytest.mark.parametrize("name, mib, minutes, fires", [
    ("solver", 60, 5, 1), ("solver", 4, 5, 0), ("other", 60, 5, 0), ("solver", 2, 90, 0)])
def test_unusual_run(iopulse, name, mib, minutes, fires):
    scenario = Scenario(130)
    for run in range(3):
        scenario.job(str(run), 10 * run, 10 * run + 5).writes("n1", 10 * run, 10 * run + 5, 2)
    scenario.job("9", 30, 30 + minutes, name=name).writes("n1", 30, 30 + minutes, mib)
    alerts = scenario.replay(iopulse).fired("unusual_run")
    assert [(alert["job"], alert["value"]) for alert in alerts] == [("9", 30)] * fires


@pytest.mark.parametrize("first, second", [("8", "9"), ("9", "8")])
def test_of_runs_that_end_together_the_one_that_began_first_is_the_earlier(iopulse, first, second):
    scenario = Scenario(50)
    for run in range(2):
        scenario.job(str(run), 10 * run, 10 * run + 5).writes("n1", 10 * run, 10 * run + 5, 2)
    scenario.job(first, 30, 36, ("n2",)).writes("n2", 30, 35, 2)
    scenario.job(second, 31, 36).writes("n1", 31, 36, 60)
    assert [alert["job"] for alert in scenario.replay(iopulse).fired("unusual_run")] == [second]


@pytest.mark.parametrize("mib, fires", [(200, 1), (30, 0)])
def test_earlier_runs_on_a_shared_node_count_by_their_bounds(iopulse, mib, fires):
    scenario = Scenario(50).job("8", 0, 28, user="bob").writes("n1", 0, 28, 4)
    for run in range(3):
        scenario.job(str(run), 10 * run, 10 * run + 5)
    alerts = scenario.job("9", 30, 35).writes("n1", 30, 35, mib).replay(iopulse).fired()
    assert [(alert["job"], alert["value"]) for alert in alerts] == [("9", 50)] * fires


@pytest.mark.parametrize("minutes, fires", [(20, 1), (10, 0)])
def test_a_run_that_is_cut_short_may_lack_its_output(iopulse, minutes, fires):
    scenario = Scenario(100).job("9", 75, 75 + minutes).writes("n1", 75, 76, 1)
    for start in 0, 25, 50:
        scenario.job(str(start), start, start + 20).writes("n1", start + 19, start + 20, 100)
    assert len(scenario.replay(iopulse).fired("unusual_run")) == fires


def filling(*levels):
    scenario = Scenario(0, ())
    for step, used in enumerate(levels):
        for target, amount in zip(OSTS, used):
            scenario.gauge(target, 5 * step, amount)
    return scenario


def test_fullness_does_not_flap_at_its_threshold(iopulse):
    outcome = filling(*[[used] * 4 for used in (890, 901, 899, 905, 885, 870, 890)]).replay(iopulse)
    assert outcome.changes("nearly_full") == [("firing", 5), ("resolved", 25)]
    assert (outcome.alerts[0]["node"], outcome.alerts[0]["value"]) == (None, 0.901)


def test_full_targets_are_one_alert(iopulse):
    [alert] = filling([500] * 4, [920, 100, 950, 100], [930, 100, 960, 100]).replay(iopulse).fired()
    assert (alert["node"], alert["nodes"]) == (OSTS[2], [OSTS[0], OSTS[2]])


@pytest.mark.parametrize("fs", ["local", "other"])
def test_nobody_competes_for_storage_that_nodes_do_not_share(iopulse, fs):
    scenario = busy(20).job("2", 40, 60, ALL[1:] + ("n5",)).writes("n2", 40, 55, 900)
    scenario.fs = fs
    assert scenario.replay(iopulse).warnings() == []


def test_the_stampede_day(iopulse, shared):
    records = iopulse.json("replay", shared / "data/tacc-stats/stampede-2013-10-01")
    fired = [alert for alert in of_type(records, "alert") if alert["state"] == "firing"]
    [heavy] = [a for a in fired if (a["rule"], a["job"]) == ("heavy_io", "1835655")]
    assert "cache hits" in heavy["summary"]
    assert not [alert for alert in fired if alert["rule"] == "metadata_storm"]
    assert len([alert for alert in fired if alert["severity"] != "info"]) <= 6
    assert any("heavy_io" in profile["flags"] for profile in of_type(records, "profile")
               if profile["job"] == "1835655")
