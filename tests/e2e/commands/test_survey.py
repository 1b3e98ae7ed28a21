"""The survey, against a computation of its own from the stored rows."""

import csv
import io
import json
import math
from collections import Counter, defaultdict
from html.parser import HTMLParser

import pytest

from databases import SqliteFile
from harness import of_type
from small import small_archive
from tiers import with_server

DAY, MIDDLE = 86400, 1709596800  # the made-up archive's second day begins here
WAYS = "read", "write"
LEVELS = {0: "0", 128 << 10: "128kib", 1 << 20: "1mib"}
ACTIVITIES = "intensity", "burstiness", "parallel"
MERITS = {"bytes": ["read_bytes", "write_bytes"], "metadata_ops": ["opens", "closes", "meta_ops"],
          "small_ops": ["small_read_ops", "small_write_ops"]}
AMOUNTS = ["read_ops", "write_ops", *(name for names in MERITS.values() for name in names)]
HOSTILE = '<script>alert("x")</script>'


@pytest.fixture(params=["sqlite", with_server("postgres")])
def db(request, tmp_path):
    if request.param == "sqlite":
        return SqliteFile(tmp_path / "io.db")
    return request.getfixturevalue("postgres").database()


def copy(db, table, where, **changes):
    columns = db.rows(f"SELECT * FROM {table} LIMIT 1")[0]
    values = ", ".join(str(changes.get(name, f'"{name}"')) for name in columns)
    db.run(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {where}")


def known_sum(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def ratio(part, whole):
    return part / whole if part is not None and whole else None


def combine(profiles):
    """One job's figures, by (name, direction), and its amounts, by name."""
    for row in profiles:
        for way in WAYS:
            row[f"small_{way}_ops"] = round(row[f"{way}_ops"] * (row[f"{way}_small_fraction"] or 0))
    job = {**profiles[0], **{name: known_sum(row[name] for row in profiles) for name in AMOUNTS}}
    for name in "opens", "closes", "meta_ops", "seconds", "nodes", "observed":
        job[name, None] = job[name]
    job["metadata_ops", None] = job["opens"] + job["closes"] + job["meta_ops"]
    for way in WAYS:
        size, ops = job[f"{way}_bytes"], job[f"{way}_ops"]
        leader = max(profiles, key=lambda row: row[f"{way}_bytes"])
        figures = {
            "bytes": size, "ops": ops, "request_size": ratio(size, ops),
            "bandwidth_avg": ratio(size, job["seconds"]), "iops_avg": ratio(ops, job["seconds"]),
            "small_fraction": ratio(job[f"small_{way}_ops"], ops),
            "bytes_fraction": ratio(size, job["read_bytes"] + job["write_bytes"]),
            **{name: max(row[f"{way}_{name}"] for row in profiles)
               for name in ("bandwidth_max", "iops_max")},
            **{name: leader[f"{way}_{name}"] for name in (*ACTIVITIES, "period")},
            **{(name, level): leader[f"{way}_by_threshold_{column}_{name}"]
               for name in ACTIVITIES for level, column in LEVELS.items()},
            "sizes": [bucket for row in profiles
                      for bucket in json.loads(row[f"{way}_size_histogram"])]}
        job.update({(name, way): value for name, value in figures.items()})
    return job


def jobs_of(profiles, since, keep):
    runs = defaultdict(list)
    for row in sorted(profiles, key=lambda row: (row["job"], row["fs"])):
        if since <= row["start"] < since + DAY and keep(row):
            runs[row["job"]].append(row)
    return [combine(rows) for rows in runs.values()]


def values_of(jobs, key):
    return sorted(job[key] for job in jobs if job[key] is not None)


def check_figure(record, value, jobs):
    kind, figure, way = record["type"], record["figure"], record.get("direction")
    if kind in ("survey_percentile", "survey_activity"):
        name = (figure, record["threshold"]) if kind == "survey_activity" else figure
        values = values_of(jobs, (name, way))
        if not values:
            assert value is None, record
            return
        exact = values[math.ceil(len(values) * record["percentile"] / 100) - 1]
        assert exact * (1 - 1e-9) <= value <= exact * (1 + 1 / 256), record
    elif kind == "survey_top_share":
        values = values_of(jobs, (figure, way))
        top = values[-math.ceil(len(values) / 5):]
        assert value == pytest.approx(ratio(sum(top), sum(values)), rel=1 / 256), record
    elif kind == "survey_small_io":
        buckets = [bucket for job in jobs for bucket in job["sizes", way]]
        small = sum(bucket["ops"] for bucket in buckets if bucket["upto"] <= record["size"])
        assert value == pytest.approx(ratio(small, sum(b["ops"] for b in buckets))), record
    elif kind == "survey_total" and figure in AMOUNTS:
        assert value == sum(job[figure] for job in jobs), record


def edge(figure, value):
    if figure in ("bytes", "bandwidth_avg", "bandwidth_max", "request_size"):
        edges = [4 ** power for power in range(40)]
    elif figure in ("ops", "iops_max"):
        edges = [digit * 10 ** power for power in range(20) for digit in (1, 3)]
    else:
        edges = [step / 20 for step in range(1, 22)]
    return next(upto for upto in [0, *edges] if value <= upto)


def check_cells(records, field, jobs):
    for figure in ("bytes", "ops", "bandwidth_max", "iops_max", "request_size", "small_fraction",
                   "bandwidth_avg", "intensity", "parallel"):
        pairs = [(job[figure, "read"], job[figure, "write"]) for job in jobs]
        assert {(cell["read_upto"], cell["write_upto"]): cell[field]
                for cell in of_type(records, "survey_cell")
                if cell["figure"] == figure and cell[field]} == Counter(
            (edge(figure, read), edge(figure, write))
            for read, write in pairs if None not in (read, write)), figure


def check_top_lists(records, now, before):
    for key in "user", "account", "job":
        for figure, names in MERITS.items():
            sums = Counter(), Counter()
            for total, jobs in zip(sums, (now, before)):
                for job in jobs:
                    total[job[key]] += sum(job[name] for name in names)
            best, earlier = (sorted((+total).items(), key=lambda item: (-item[1], item[0]))[:10]
                             for total in sums)
            earlier = [value for _, value in earlier] + [None] * 10
            assert [(row[key], row["value"], row["previous"], row["share"])
                    for row in of_type(records, f"survey_{key}") if row["figure"] == figure] == [
                (name, value, earlier[place] if key == "job" else sums[1][name],
                 pytest.approx(value / sum(sums[0].values())))
                for place, (name, value) in enumerate(best)]


def totals(records, field="value"):
    return {row["figure"]: row[field] for row in of_type(records, "survey_total")}


def test_every_figure_agrees_with_the_stored_rows(iopulse, db):
    iopulse.run("synth", "days", "--nodes", 64, "--duration", "2d", "--interval", "10m")
    iopulse.run("replay", "days/mmpmon.log", "--jobs", "days/sacct.txt", "--db", db.address,
                "--small", "64KiB")
    copy(db, "profiles", "CAST(job AS INTEGER) % 3 = 0", fs="'other'",
         read_bytes="read_bytes * 2", write_bytes="write_bytes / 2", read_intensity=0.5,
         write_intensity=0.25, write_bandwidth_max="write_bandwidth_max * 3")
    copy(db, "profiles", "CAST(job AS INTEGER) % 2 = 0", side="'server'",
         read_bytes="read_bytes / 7")
    profiles = db.rows("SELECT * FROM profiles")
    for flags, side, keep in [
            ([], "client", lambda row: True),
            (["--side", "server"], "server", lambda row: True),
            (["--min-duration", "1h"], "client", lambda row: row["seconds"] >= 3600),
            (["--fs", "other"], "client", lambda row: row["fs"] == "other")]:
        records = iopulse.json("survey", "--db", db.address, "--since", MIDDLE,
                               "--until", MIDDLE + DAY, *flags)
        now, before = (jobs_of(profiles, since, lambda row: row["side"] == side and keep(row))
                       for since in (MIDDLE, MIDDLE - DAY))
        assert min(len(now), len(before)) >= 10
        kinds = Counter(record["type"] for record in records)
        assert [kinds[f"survey_{kind}"] for kind in ("percentile", "activity", "top_share",
                                                     "small_io")] == [198, 18, 4, 14]
        for field, jobs in ("value", now), ("previous", before):
            assert totals(records, field)["jobs_with_io"] == len(jobs)
            check_cells(records, field, jobs)
            for record in records:
                check_figure(record, record[field], jobs)
        check_top_lists(records, now, before)
    assert totals(iopulse.json("survey", "--db", db.address))["jobs"] == db.count("jobs")


@pytest.fixture
def store(iopulse, db, tmp_path):
    """Stores a row in a database that is otherwise empty."""
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", db.address)
    db.run("DELETE FROM profiles; DELETE FROM jobs")

    def insert(table, job, start=1000, **fields):
        usual = {"fs": "work", "side": "client", "seconds": 100, "final": True, "small": 4096}
        row = {**(usual if table == "profiles" else {"end": start + 100, "samples": 5}),
               "job": job, "start": start, **fields}
        names = ", ".join(f'"{name}"' for name in row)
        db.run(f"INSERT INTO {table} ({names}) VALUES ({', '.join(map(repr, row.values()))})")
    return insert


def test_each_run_counts_once_and_sides_stay_apart(iopulse, db, store):
    for job, start in ("1", 1000), ("1", 1100), ("idle", 1000), ("served", 1000):
        store("jobs", job, start, cluster="a")
    store("jobs", "1", cluster="b")
    store("jobs", "unseen", samples=0)
    store("profiles", "1", cluster="a", write_bytes=1, seconds=100.5)
    store("profiles", "1", cluster="a", write_bytes=2, fs="home")
    store("profiles", "1", cluster="b", write_bytes=4, name="twin", account="x")
    store("profiles", "1", 1100, cluster="a", write_bytes=8, final=False)
    store("profiles", "1", 1130, side="server", seconds=60, write_bytes=16)
    store("profiles", "served", side="server", write_bytes=32)

    def counted(*flags):
        found = totals(iopulse.json("survey", "--db", db.address, *flags))
        assert found["read_ops"] is None
        return [found[name] for name in ("jobs", "jobs_with_io", "jobs_on_other_side",
                                         "jobs_without_io", "jobs_unobserved", "jobs_running",
                                         "write_bytes")]
    assert counted() == [6, 4, 0, 1, 1, 1, 47]
    assert counted("--side", "client") == [6, 3, 1, 1, 1, 1, 15]
    assert counted("--side", "server") == [6, 2, 2, 1, 1, 0, 48]
    assert counted("--fs", "home") == [6, 1, 0, 4, 1, 0, 2]
    assert counted("--cluster", "b", "--until", 1100, "--side", "client") == [3, 1, 1, 0, 1, 0, 4]
    assert counted("--name", "twin") == counted("--account", "x") == [1, 1, 0, 0, 0, 0, 4]
    assert counted("--min-duration", "101s") == [0, 0, 0, 0, 0, 0, None]
    assert counted("--since", 1100) == [1, 1, 0, 0, 0, 1, 8]
    text = " ".join(iopulse.run("survey", "--db", db.address).stdout.split())
    assert "the source does not count requests" in text and "includes cache hits" in text


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag, dict(attributes).get("class")] += 1

    def handle_data(self, data):
        self.text += data


def test_it_names_who_should_hear_about_small_io(iopulse, db, store):
    for job, start, user, small in [("1", 1000, "ann", 600000), ("2", 1000, HOSTILE, 300000),
                                    ("3", 1000, "cy", 100000), ("4", 950, "ann", 200000)]:
        store("profiles", job, start, user=user, name="=1+1", read_bytes=0, read_ops=0,
              write_bytes=9 << 30, write_ops=2 * small, write_small_fraction=0.5)
    words = "survey", "--db", db.address, "--since", 1000, "--until", 1100
    verdict = f"ann and {HOSTILE} made 90"
    text = " ".join(iopulse.run(*words).stdout.split())
    assert verdict in text and "(+200%)" in text and "(was 0)" in text
    assert "That may be incomplete" in text
    page = Page(iopulse.run(*words, "--html").stdout)
    assert verdict in page.text and not page.tags["script", None]
    assert page.tags["svg", "heat c6"] == 3 and "3 jobs\nread: none\nwrite: over 4" in page.text
    rows = list(csv.DictReader(io.StringIO(iopulse.run(*words, "--format", "csv").stdout)))
    assert len(rows) == len(iopulse.json(*words))
    assert [(row["user"], row["value"], row["previous"], row["job"], row["name"], row["advised"])
            for row in of_type(rows, "survey_user") if row["figure"] == "small_ops"] == [
        ("ann", "600000", "200000", "1", "'=1+1", "true"),
        (HOSTILE, "300000", "0", "2", "'=1+1", "true"),
        ("cy", "100000", "0", "3", "'=1+1", "false")]
    assert totals(iopulse.json(*words, "--user", "cy"))["small_write_ops"] == 100000
    assert len(of_type(iopulse.json(*words, "--top", 1), "survey_job")) == 2


def test_nothing_to_survey_is_said(iopulse, db, store):
    words = "survey", "--db", db.address
    assert "No job is stored yet" in iopulse.run(*words).stdout
    assert "No job is stored yet" in iopulse.run(*words, "--html", "--since", "1d").stdout
    assert totals(iopulse.json(*words))["read_bytes"] is None
    store("jobs", "1")
    assert "check the name" in " ".join(iopulse.run(*words, "--fs", "wrok").stdout.split())
    for flags in ["--since", "30d"], ["--until", 500]:
        assert "No stored job began in this period; the first began 1970-01-01 00:16:40 UTC." in (
            iopulse.run(*words, *flags, "--timezone", "UTC").stdout)
    for flags, message in [(["--side", "both"], "expected client or server"),
                           (["--since", 2000, "--until", 1000], "the period is empty")]:
        done = iopulse.run(*words, *flags, check=False)
        assert done.returncode == 2 and message in done.stderr
