"""`iopulse trends` on made-up probes: the method, odd tables, and too little to go on."""

import gzip
import json
import math
import random
import re

import pytest

from harness import of_type
from probe_history import DAY, FIRST, GIB, KINDS, contended, day_of, expected, history, save

WORST = {"cf_bandwidth": min, "load": max, "steady": max}


def trends(iopulse, rows, *flags):
    return iopulse.json("trends", save(iopulse.folder / "probes.csv", rows), "--strict", *flags)


def check_method(records, rows, worst, **widths):
    regions, correlations, transients = expected(rows, worst, **widths)
    assert regions and correlations and any(transients.values())
    assert {tuple(region[key] for key in ("motif", "op", "start", "end", "rows", "side"))
            for region in of_type(records, "region")} == regions
    assert {(found["start"], found["attribute"]): found["r"]
            for found in of_type(records, "correlation")} == pytest.approx(correlations, abs=1e-9)
    assert {(found["motif"], found["op"], found["time"]): set(found["causes"])
            for found in of_type(records, "transient") if found["anomalous"]} == transients


def test_it_follows_the_method(iopulse):
    rows = contended(150)
    check_method(trends(iopulse, rows, "--all"), rows, WORST)


def test_widths_directions_and_ignored_columns_can_be_set(iopulse):
    rows = contended(150, seed=2)
    records = trends(iopulse, rows, "--all", "--short", "10d", "--long", "5w", "--low-is-bad",
                     "lo*, other", "--high-is-bad", "cf_bandwidth", "--ignore", "steady")
    check_method(records, rows, {"cf_bandwidth": max, "load": min}, short=10, long=35)
    assert "steady" not in json.dumps(records)


def test_the_true_cause_is_significant_and_the_others_are_not(iopulse):
    records = trends(iopulse, contended(300))
    assert {found["attribute"] for found in of_type(records, "correlation")} == {"cf_bandwidth"}
    assert all(found["anomalous"] for found in of_type(records, "transient"))
    causes = [cause for cause in of_type(records, "cause") if cause["fs"] is None]
    assert {cause["attribute"]: cause["significant"] for cause in causes} == {
        "cf_bandwidth": True, "load": False}
    for cause in causes:
        n, hits = cause["n"], cause["hits"]
        assert cause["p"] == pytest.approx(
            sum(math.comb(n, k) * .1**k * .9**(n - k) for k in range(hits, n + 1)), rel=1e-9)


def test_a_slump_is_dated_and_the_upgrades_at_its_ends_are_named(iopulse):
    rows = history(200, lambda day, motif, op: .5 if 60 <= day < 130 and op == "write" else 1,
                   kernel=lambda day, *_: "5.14" if day < 60 else "6.1",
                   fs_version=lambda day, *_: "2.12" if day < 130 else "2.15",
                   os=lambda day, *_: ("el8", "el9")[day % 2])  # two login nodes take turns
    slump, = [shift for shift in of_type(trends(iopulse, rows), "shift")
              if (shift["motif"], shift["op"], shift["side"]) == ("fpp_large", "write", "below")]
    assert abs(day_of(slump["start"]) - 60) <= 3 and abs(day_of(slump["end"]) - 130) <= 3
    assert (slump["start_change"], slump["end_change"]) == ("kernel 5.14 to 6.1",
                                                            "file system 2.12 to 2.15")
    named = [line for line in iopulse.run("trends", "probes.csv").stdout.splitlines()
             if "kernel 5.14 to 6.1" in line]
    assert named and not any(" read " in line for line in named)


def test_order_split_and_spelling_change_nothing(iopulse, tmp_path):
    rows = contended(120) + contended(90, fs="home", seed=3)
    plain = trends(iopulse, rows)
    random.Random(1).shuffle(rows)
    (tmp_path / "parts").mkdir()
    text = save(tmp_path / "a", rows[:300], delimiter=";").read_text()
    (tmp_path / "parts/german.csv").write_bytes(
        text.replace(".", ",").replace(";;", ";#N/A;").replace("\n", "\r\n").encode("utf-16"))
    others = [{"Op": row["op"].upper(), "note": "some, text", "MiB/s": row["gibps"] * 1024,
               **{key: row[key] for key in row if key not in ("op", "gibps")}}
              for row in rows[300:]]
    (tmp_path / "parts/rest.tsv.gz").write_bytes(
        gzip.compress(save(tmp_path / "b", others, delimiter="\t").read_bytes()))
    assert iopulse.json("trends", "parts", "--strict") == plain


def test_stored_and_exported_probes_give_the_same(iopulse, tmp_path):
    plain = trends(iopulse, contended(120), "--low-is-bad", "load", "--db", "io.db")
    assert iopulse.json("trends", "--db", "io.db") == plain
    for form in "csv", "json":
        (tmp_path / form).write_text(iopulse.run("replay", "probes.csv", "--low-is-bad", "load",
                                                 "--format", form, "--records",
                                                 "observation").stdout)
        again = iopulse.json("trends", form, "--strict")
        assert [(each["type"], each.get("start"), each.get("causes")) for each in again] == [
            (each["type"], each.get("start"), each.get("causes")) for each in plain]
        assert again[0]["mean"] == pytest.approx(plain[0]["mean"], rel=1e-9)
    part = iopulse.json("trends", "--db", "io.db", "--since", FIRST + 10 * DAY, "--until",
                        FIRST + 30 * DAY, "--records", "trend")
    assert [trend["rows"] for trend in part] == [20] * 4 + [80]


@pytest.mark.parametrize("rows, message", [
    (history(1, kinds=KINDS[:1]), "Too little history"),
    (history(2), "Too little history"),
    (history(20, cf_open=lambda *_: ""), "spans 19 days, and the long average is 49 days"),
    (history(100, noise=0, load=lambda *_: 1), "no regions"),
    (history(100, lambda *_: 0), "no regions"),
    (history(200, lambda day, *_: .7 if day else 1, noise=0), "no regions"),
    (history(100), "no attributes"),
    (history(100, huge=lambda day, *_: 1e300 * (day % 7 - 3),
             tiny=lambda day, *_: 1e-300 * day), ""),
])
def test_little_to_go_on_gives_a_message_and_never_nan(iopulse, tmp_path, rows, message):
    save(tmp_path / "probes.csv", rows)
    for form in "table", "csv", "json":
        done = iopulse.run("trends", "probes.csv", "--all", "--format", form, "--db", "io.db")
        assert message in done.stderr and not re.search(r"\b(nan|inf)\b", done.stdout, re.I)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert of_type(records, "trend")[-1]["rows"] == len(rows)
    assert all(-1 <= found["r"] <= 1 and 0 <= found["p"] <= 1
               for found in of_type(records, "correlation"))
    iopulse.run("report", "--db", "io.db", "--out", "out")
    page = (tmp_path / "out/trends.html").read_text()
    assert message in page and not re.search(r"\b(nan|inf)\b", page, re.I)


@pytest.mark.parametrize("row, message, kept", [
    ("1704200000,s,m,read,,1", "the row has no rate", 1),
    ("1704200000,s,m,read,-2,1", 'expected a rate, got "-2"', 1),
    ("1704200000,s,m,read,inf,1", 'expected a rate, got "inf"', 1),
    ("1704200000,s,m,read,5 Gb/s,1", '"5 Gb/s" could be bits or bytes', 1),
    ("1704200000,s,m,stat,2,1", 'op: expected read or write, got "stat"', 1),
    ("1704200000,,m,read,2,1", "the row has no file system", 1),
    (",s,m,read,2,1", "the row has no time", 1),
    ("1704200000,s,m,read,2", "the row has 5 of the header's 6 columns", 1),
    ("1704100000,s,m,read,2,1", "one of two rows that have the same", 1),
    ("1704200000,s,m,read,2,#DIV/0!", 'only the cell of load, since "#DIV/0!" is no number', 2),
])
def test_a_bad_row_is_named(iopulse, tmp_path, row, message, kept):
    (tmp_path / "t.csv").write_text(
        f"time,fs,motif,op,gibps,load\n1704100000,s,m,read,1,5\n{row}\n")
    done = iopulse.run("trends", "t.csv", "--format", "json")
    assert f"t.csv:3: skipped: {message}" in done.stderr
    assert json.loads(done.stdout.splitlines()[0])["rows"] == kept
    assert iopulse.run("trends", "t.csv", "--strict", check=False).returncode == 1


def test_coverage_factors_are_known_however_they_are_spelt(iopulse, tmp_path):
    (tmp_path / "t.csv").write_text("Time,FS,Op,GiB/s,Cf Open,coverage_factor_bw,cfs_load\n"
                                    "2024-01-01,home,read,1,.5,.5,.5\n")
    probe, = iopulse.json("parse", "t.csv")
    assert [found["low_is_bad"] for found in probe["attributes"]] == [True, True, False]


@pytest.mark.parametrize("title, unit", [
    ("Bandwidth (MiB/s)", 1 << 20), ("bw(MiB/s)", 1 << 20), ("Rate [GB/s]", 1e9),
    ("throughput_gibps", GIB), ("BW MB/s", 1e6), ("Throughput", 1)])
def test_a_rates_title_may_have_its_unit(iopulse, tmp_path, title, unit):
    (tmp_path / "t.csv").write_text(f"Date,File System,Access,{title}\n2024-01-01,home,read,3\n")
    assert [probe["rate"] for probe in iopulse.json("parse", "t.csv")] == [3 * unit]


@pytest.mark.parametrize("titles, cells, rates, said", [
    ("rate,unit", "3,GiB/s", [3 * GIB], ""), ("bw,Units", "4,Gbit/s", [5e8], ""),
    ("gibps,unit", "3,GiB/s", [3 * GIB], ""), ("rate,unit", "3,IOPS", [], "expected a unit"),
    ("rate,unit", "3,Gb/s", [], "expected a unit"), ("Gb/s", "3", [], "could mean bits or bytes"),
    ("Bandwidth (Mb/s)", "3", [], "could mean bits or bytes")])
def test_a_unit_is_never_guessed(iopulse, titles, cells, rates, said):
    done = iopulse.run("parse", "-", "--format", "json", check=False,
                       input=f"date,fs,op,{titles}\n2024-01-01,home,read,{cells}\n")
    assert [json.loads(line)["rate"] for line in done.stdout.splitlines()] == rates
    assert said in done.stderr


@pytest.mark.parametrize("flags, said", [
    (["--short", "14"], "The short average is 14s wide"),
    (["--ignore", "load, lod"], '--ignore: no attribute is named "lod"'),
    (["--low-is-bad", "free*"], '--low-is-bad: no attribute is named "free*"'),
    (["--ignore", "l*", "--high-is-bad", "cf_open"], "")])
def test_likely_slips_are_told_of(iopulse, tmp_path, flags, said):
    save(tmp_path / "p.csv", history(200, load=lambda day, *_: day, cf_open=lambda day, *_: .5))
    stderr = iopulse.run("trends", "p.csv", *flags).stderr
    assert said in stderr and len(stderr.splitlines()) == bool(said)


def test_a_table_needs_only_time_operation_and_rate(iopulse, tmp_path):
    (tmp_path / "t.csv").write_text(
        '2024-01-01,write,1.5 GiB/s,12%\n2024-01-02,write,"1,048,576",\n')
    first, second = iopulse.json("parse", "t.csv", "--columns", "date,op,rate,full", "-o",
                                 "tables.fs=home")
    assert (first["fs"], first["motif"], first["rate"]) == ("home", "default", 1.5 * GIB)
    assert [(found["name"], found["value"]) for found in first["attributes"]] == [("full", 12)]
    assert (second["rate"], second["attributes"]) == (1 << 20, [])


@pytest.mark.parametrize("flags, status, message", [
    ([], 2, "name files of probes, or the database"),
    (["probes.csv", "--short", "60d"], 2, "must be less than --long"),
    (["probes.csv", "--records", "profile"], 2, "--records: expected trend"),
    (["probes.csv", "--fs", "home"], 1, "no probes that --fs"),
])
def test_bad_usage(iopulse, tmp_path, flags, status, message):
    save(tmp_path / "probes.csv", history(3))
    done = iopulse.run("trends", *flags, check=False)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr
