"""The year of probes of Lockwood et al. (SC18), and the answers that come with it."""

import csv
import gzip
from datetime import datetime

import pytest

from harness import of_type
from probe_history import DAY, GIB, incidents

HACC_WRITE = {"fs": "cscratch", "motif": "fpp_large", "op": "write"}


@pytest.fixture
def year(shared):
    return shared / "data/year-of-probes"


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "") + "+00:00").timestamp()


def answers(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file))


def having(records, kind, **fields):
    return [record for record in of_type(records, kind) if fields.items() <= record.items()]


def check_answer_files(records, year):
    def name(record):
        return record.get("fs") or record["filesystem"], record["motif"], record["op"]
    assert sorted((*name(found), found["start"], found["end"], found["rows"], found["side"])
                  for found in of_type(records, "region")) == sorted(
        (*name(row), seconds(row["first"]), seconds(row["last"]), int(row["rows"]), row["side"])
        for row in answers(year / "regions.csv"))
    assert sorted((*name(found), found["start"], found["rows"], found["time"], test["attribute"],
                   test["flagged"], test["ties"], test["measured"])
                  for found in of_type(records, "transient") for test in found["tests"]) == sorted(
        (*name(row), seconds(row["first"]), int(row["rows"]), seconds(row["slowest"]),
         row["attribute"], row["flagged"] == "1", int(row["ties"]), int(row["measured"]))
        for row in answers(year / "classifications.csv.gz"))
    found = {tuple(each[key] for key in ("fs", "start", "end", "rows", "attribute", "n")): each
             for each in of_type(records, "correlation")}
    rows = answers(year / "correlations.csv")
    assert len(of_type(records, "correlation")) == len(rows)
    for row in rows:
        each = found[row["filesystem"], seconds(row["first"]), seconds(row["last"]),
                     int(row["rows"]), row["attribute"], int(row["n"])]
        assert each["r"] == pytest.approx(float(row["r"]), abs=1e-9)
        assert each["p"] == pytest.approx(float(row["p"]), rel=1e-6, abs=0)
        assert each["slope"] == pytest.approx(float(row["slope"]), rel=1e-6)


def check_headlines(records):
    mira, = having(records, "trend", fs="mira-fs1", motif="all")
    overall, = [each for each in mira["correlations"] if each["attribute"] == "cf_bandwidth"]
    assert (f"{overall['r']:.6f}", f"{overall['p']:.4e}", overall["n"]) == (
        "0.483191", "2.6874e-88", 1495)
    assert sum(region["rows"] >= 3
               for region in having(records, "region", fs="mira-fs1", motif="all")) == 32
    strong = [each["r"] for each in having(records, "correlation", fs="mira-fs1", significant=True)]
    assert (len(strong), round(min(strong), 4), round(max(strong), 4)) == (9, .5071, .8852)
    assert {trend["op"]: round(trend["mean"] / GIB, 3) for trend in having(
        records, "trend", fs="cscratch", motif="fpp_large")} == {"write": 297.808, "read": 204.413}
    slump, = having(records, "shift", **HACC_WRITE, side="below")
    assert (slump["start"] // DAY * DAY, slump["end"] // DAY * DAY) == (
        seconds("2017-03-25T00:00"), seconds("2017-08-11T00:00"))
    assert sum(region["motif"] != "all" for region in of_type(records, "region")) == 1154
    anomalous = having(records, "transient", anomalous=True)
    assert (len(anomalous), sum(bool(found["causes"]) for found in anomalous)) == (489, 272)


def check_alerts(records):
    periods = incidents(records, "slow_period")
    (fired, ended), = [(fired, ended) for fired, ended in periods
                       if HACC_WRITE.items() <= {**fired, "op": fired["operation"]}.items()
                       and fired["time"] < seconds("2017-09-01T00:00")]
    assert 0 <= fired["time"] - seconds("2017-03-25T00:00") <= 10 * DAY
    assert 0 <= ended["time"] - seconds("2017-08-11T00:00") <= 14 * DAY
    assert len(periods) <= 120
    assert .005 <= len(incidents(records, "slow_probe")) / 11986 <= .03


def test_from_the_command_line(iopulse, year):
    records = iopulse.json("trends", year / "probes.csv.gz", "--all", "--strict")
    check_answer_files(records, year)
    check_headlines(records)


def test_through_kafka(iopulse, kafka, year):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 3)
    iopulse.run("replay", year / "probes.csv.gz", *kafka.flags)
    records = iopulse.json("run", *kafka.flags, "--until-end", "-o", "trends.all=yes", "--records",
                           "trend,shift,region,correlation,transient,alert")
    check_answer_files(records, year)
    check_headlines(records)
    check_alerts(records)


def test_alerts_do_not_look_ahead(iopulse, year, tmp_path):
    whole = iopulse.json("replay", year / "probes.csv.gz", "--records", "alert")
    check_alerts(whole)
    header, *lines = gzip.decompress((year / "probes.csv.gz").read_bytes()).splitlines(True)
    (tmp_path / "spring.csv").write_bytes(header + b"".join(
        line for line in lines if line < b"2017-04-02"))

    def fired(records):
        return [(alert["id"], alert["time"], alert["summary"]) for alert in having(
            records, "alert", state="firing") if alert["time"] < seconds("2017-04-02T00:00")]
    assert fired(iopulse.json("replay", "spring.csv", "--records", "alert")) == fired(whole) != []
