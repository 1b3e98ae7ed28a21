"""slow_period and slow_probe, in a replay and live."""

import random

from harness import of_type, query
from probe_history import (DAY, FIRST, GIB, KINDS, as_probe, contended, day_of, history, incidents,
                           save)
from wire import Publisher, Reporter


def alerts(iopulse, rows, *flags):
    return iopulse.json("replay", save(iopulse.folder / "probes.csv", rows), "--records", "alert",
                        *flags)


def periods(records):
    """The motif, the days that it began, fired and resolved, and why that."""
    return [(fired["motif"], day_of(fired["since"]), day_of(fired["time"]), day_of(ended["time"]),
             ended["summary"].partition(":")[0])
            for fired, ended in incidents(records, "slow_period")]


def dip(first, end, level=.5):
    return lambda day, motif, op: level if first <= day < end and (motif, op) == KINDS[0] else 1


def test_a_slump_longer_than_the_baseline_is_one_incident_and_a_relapse_another(iopulse):
    records = alerts(iopulse, history(200, lambda *at: dip(40, 150)(*at) * dip(160, 170)(*at)))
    assert periods(records) == [("fpp_large", 40, 42, 154, "Over"),
                                ("fpp_large", 160, 162, 174, "Over")]
    assert incidents(records, "slow_probe") == []


def test_hovering_at_the_threshold_does_not_flap(iopulse):
    rows = history(150, lambda day, *_: 1 if day < 30 else (.6, .76)[day // 6 % 2 == 0],
                   kinds=KINDS[:1], noise=.02)
    assert periods(alerts(iopulse, rows)) == [("fpp_large", 30, 32, 149, "The archive ends")]


def test_a_shift_that_lasts_becomes_the_baseline(iopulse):
    rows = history(300, lambda *at: dip(30, 999)(*at) * dip(260, 270)(*at))
    assert periods(alerts(iopulse, rows)) == [
        ("fpp_large", 30, 32, 210, "Taken as the new baseline"),
        ("fpp_large", 260, 262, 274, "Over")]
    assert [period[3] for period in periods(alerts(iopulse, rows, "-o", "trends.accept_after=10d"))
            ] == [40, 270]


def test_a_slow_file_system_is_one_incident_and_what_stays_slow_gets_its_own(iopulse):
    rows = history(120,
                   lambda day, *kind: .5 if 40 <= day < (100 if kind == KINDS[0] else 60) else 1)
    assert periods(alerts(iopulse, rows)) == [(None, 40, 42, 63, "Over"),
                                              ("fpp_large", 40, 64, 104, "Over")]
    rows = history(260, lambda day, *_: .5 if day >= 40 else 1)
    assert periods(alerts(iopulse, rows)) == [(None, 40, 42, 220, "Taken as the new baseline")]


def test_nothing_fires_while_it_warms_up_or_is_exempt_or_off(iopulse):
    assert alerts(iopulse, history(13, dip(8, 13, .1))) == []
    rows = history(60, dip(30, 40, .1))
    assert alerts(iopulse, rows, "-o", "exempt.all.filesystems=scr*") == []
    off = alerts(iopulse, rows, "-o", "detect.slow_period.enabled=no")
    assert {alert["rule"] for alert in off} == {"slow_probe"}
    assert periods(alerts(iopulse, rows, "-o", "detect.slow_period:scratch.threshold=0.05")) == []


def test_a_series_that_stops_is_given_up_and_may_fire_anew(iopulse):
    rows = [row for row in history(150, dip(30, 999))
            if (row["motif"], row["op"]) != KINDS[0] or not 33 <= day_of(row["time"]) < 120]
    assert periods(alerts(iopulse, rows)) == [("fpp_large", 30, 32, 81, "No longer probed"),
                                              ("fpp_large", 120, 120, 149, "The archive ends")]


def test_a_slow_probe_names_what_stood_out_and_not_what_always_rises(iopulse):
    chance = random.Random(1)
    rows = history(60, dip(50, 51, .2), fullest_ost_pct=lambda day, *_: 20 + day,
                   files=lambda day, *_: 1000 * day, steady=lambda *_: 3,
                   cf_bandwidth=lambda day, *_: .2 if day == 50 else chance.uniform(.8, 1),
                   oss_cpu_pct=lambda day, *_: 1 if day == 50 else chance.uniform(10, 20),
                   failed_over_oss=lambda day, *_: int(day == 50))
    (fired, ended), = incidents(alerts(iopulse, rows), "slow_probe")
    assert (fired["motif"], fired["operation"]) == KINDS[0] and .18 < fired["value"] < .22
    assert fired["causes"] == ["cf_bandwidth", "failed_over_oss"]
    assert "cf_bandwidth at 0.2 (usually 0." in fired["summary"] and "no proof" in fired["summary"]
    assert (day_of(fired["time"]), day_of(ended["time"])) == (50, 51)


def test_a_cause_that_recurs_is_named_each_time_and_with_its_unit(iopulse):
    def is_bad(day):
        return day >= 20 and day % 5 == 0
    rows = history(60, lambda day, *_: .2 if is_bad(day) else 1, kinds=KINDS[:1],
                   other_bandwidth=lambda day, *_: 2 * GIB if is_bad(day) else 3 << 20,
                   other_meta_rate=lambda day, *_: 45678 if is_bad(day) else 1.5)
    summaries = [fired["summary"] for fired, _ in incidents(alerts(iopulse, rows), "slow_probe")]
    assert len(summaries) == 8
    for summary in summaries:
        assert ("other_bandwidth at 2.00 GiB/s (usually 3.00 MiB/s), "
                "other_meta_rate at 45678 (usually 1.5)") in summary


def test_a_slow_period_names_an_upgrade_and_a_full_target(iopulse):
    rows = history(60, dip(40, 60), fullest_ost_pct=lambda day, *_: 72 + day / 2,
                   kernel=lambda day, *_: "5.14" if day < 40 else "6.1")
    (fired, _), = incidents(alerts(iopulse, rows), "slow_period")
    assert fired["causes"] == ["fullest_ost_pct", "version_change"]
    assert "a change of kernel 5.14 to 6.1" in fired["summary"]


def test_a_slow_probe_names_the_job_that_competed(iopulse, tmp_path):
    start = FIRST + 30 * DAY
    rows = history(31, dip(30, 31, .2), kinds=KINDS[:1], bytes=lambda *_: 10 * GIB,
                   job=lambda *_: 1, end=lambda day, *_: FIRST + day * DAY + 60)
    save(tmp_path / "counters.csv", [
        {"node": node, "fs": "scratch", "t0": start + 60 * k, "t1": start + 60 * (k + 1),
         "write_bytes": written} for node, k, written in
        [("n1", 0, 10 * GIB), *[("n2", k, 30 * GIB) for k in (-1, 0, 1)]]])
    (tmp_path / "jobs").write_text("JobID|User|Start|End|NodeList\n"
                                   f"1|ops|{start}|{start + 60}|n1\n"
                                   f"77|bob|{start - 60}|{start + 120}|n2\n")
    (fired, _), = incidents(alerts(iopulse, rows, "counters.csv", "--jobs", "jobs"), "slow_probe")
    assert fired["contributors"] == [{"job": "77", "user": "bob", "share": .75}]
    assert "beside job 77 (bob, 75% of the load)" in fired["summary"]


def publish_live(kafka, reporter, rows):
    publisher = Publisher(kafka.address, kafka.prefix)
    for row in rows:
        publisher.send([*reporter.message(), [], [as_probe(row)]])
    publisher.flush()


def test_live_it_goes_on_after_a_restart_and_agrees_with_a_replay(iopulse, kafka):
    rows = [{key: row[key] for key in row if key != "steady"} for row in contended(160)]
    replayed = iopulse.json("replay", save(iopulse.folder / "probes.csv", rows))
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    reporter, live = Reporter("probe", "scratch"), []
    wrong_clock = {**rows[0], "time": FIRST + 100 * 365 * DAY}
    for part in rows[:350], [wrong_clock, *rows[350:]]:
        publish_live(kafka, reporter, part)
        live += iopulse.json("run", *kafka.flags, "--until-end")

    def changes(records):
        return {(alert["id"], alert["state"], alert["time"], alert["summary"])
                for alert in of_type(records, "alert") if "archive ends" not in alert["summary"]}

    def transients(records, until):
        return {str([found[key] for key in ("motif", "op", "time", "start", "end", "causes")])
                for found in of_type(records, "transient") if day_of(found["end"]) < until}
    assert changes(live) == changes(replayed) != set()
    assert transients(live, 160) == transients(replayed, 160 - 26) != set()


def test_a_probe_that_is_published_again_keeps_its_attributes(iopulse, kafka):
    rows = contended(160)
    bare = [{**row, "cf_bandwidth": "", "load": ""} for row in rows]
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    publish_live(kafka, Reporter("probe", "scratch"), rows[:80] + bare[:80] + rows[80:])
    live = iopulse.json("run", *kafka.flags, "--until-end", "--db", "io.db", "-o", "trends.all=yes")
    assert {found["n"] == found["rows"] for found in of_type(live, "correlation")
            if found["attribute"] == "cf_bandwidth" and day_of(found["start"]) < 20} == {True}
    assert query(iopulse.folder / "io.db", "SELECT count(attributes) AS n FROM observations") == \
        [{"n": len(rows)}]
