"""Replays a made-up week of 600 nodes beside DuckDB and `wc -l`, and then ten such weeks.

It needs 8 GB in TMPDIR, and micromamba to fetch DuckDB, unless DUCKDB_PYTHON names a Python that
has it.
"""

import json
import math
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from harness import query
from measuring import Row, in_turns, measure

PEER = Path(__file__).resolve().parents[1] / "peers/bytes_per_job.py"
WEEK = 7 * 86400


def python_with_duckdb():
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "iopulse/duckdb"
    python = Path(os.environ.get("DUCKDB_PYTHON", folder / "bin/python"))
    if not python.exists() and not shutil.which("micromamba"):
        sys.exit("DuckDB is needed: install micromamba, or set DUCKDB_PYTHON")
    if not python.exists():
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder,
                        "--channel", "conda-forge", "python-duckdb"], check=True)
    return python


def archive(bench, name, seconds):
    folder = bench.folder / name
    subprocess.run([bench.iopulse, "synth", folder, "--nodes", "600", "--duration", f"{seconds}s"],
                   check=True)
    os.sync()
    return folder


def replay(bench, folder, *flags, log="mmpmon.log"):
    return [bench.iopulse, "replay", folder / log, "--jobs", folder / "sacct.txt", *flags]


@contextmanager
def on_two_cores():
    """DuckDB has two threads, and a replay has three."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def bytes_of_jobs(command):
    records = map(json.loads, subprocess.check_output(command).splitlines())
    return {record["job"]: (record["read"]["bytes"], record["write"]["bytes"])
            for record in records if record["type"] == "profile"}


def check_agreement(to_json, duckdb):
    """The peer divides a sample by time alone, as the linear strategy does."""
    ours = bytes_of_jobs([*to_json, "--attribution", "linear"])
    theirs = {job: tuple(map(int, cells)) for job, *cells
              in map(str.split, subprocess.check_output(duckdb, text=True).splitlines())}
    assert ours, "the replay gave no profile"
    for job in ours.keys() | theirs.keys():
        pairs = list(zip(ours.get(job, (0, 0)), theirs.get(job, (0, 0))))
        assert all(math.isclose(*pair, rel_tol=1e-6, abs_tol=1000) for pair in pairs), (job, pairs)


def text(cost):
    return f"{cost.wall:.2f} s, {cost.cpu:.2f} s of CPU, {cost.peak:.0f} MiB"


def one_week(bench, week):
    subprocess.run(["sort", "--stable", "-k5,5", "-o", week / "by-node.log", week / "mmpmon.log"],
                   check=True, env={**os.environ, "LC_ALL": "C"})
    duckdb, db = [python_with_duckdb(), PEER, week], bench.folder / "io.db"
    to_json = replay(bench, week, "--format", "json")
    check_agreement(to_json, duckdb)

    def store():
        db.unlink(missing_ok=True)
        return measure(replay(bench, week, "--format", "none", "--db", db))

    cost = in_turns({"wc": ["wc", "-l", week / "mmpmon.log"], "duckdb": duckdb, "json": to_json,
                     "detail": [*to_json, "--detail"], "sqlite": store,
                     "unsorted": replay(bench, week, "--format", "json", log="by-node.log")},
                    bench.rounds(5))
    stored = query(db, "SELECT job, read_bytes, write_bytes FROM profiles"
                       " WHERE timeline IS NOT NULL")
    assert {row["job"]: (row["read_bytes"], row["write_bytes"])
            for row in stored} == bytes_of_jobs(to_json)
    ours = cost["json"]
    lead, storing = cost["duckdb"].wall / ours.wall, cost["sqlite"].wall / ours.wall
    yield Row("replay a week to JSON", text(ours), f"DuckDB: {text(cost['duckdb'])}", lead,
              "3 times as fast", lead >= 3)
    yield Row("  the same", "", f"wc -l: {cost['wc'].wall:.2f} s", ours.wall / cost["wc"].wall)
    yield Row("  from a log ordered by node", text(cost["unsorted"]), "in order of time",
              cost["unsorted"].wall / ours.wall)
    yield Row("  with timelines", text(cost["detail"]), "without", cost["detail"].wall / ours.wall)
    yield Row("  into SQLite, with timelines and load", text(cost["sqlite"]), "to JSON", storing,
              "at most 2", storing <= 2)


def ten_weeks(bench, week, weeks):
    one, ten = in_turns({folder: replay(bench, folder, "--format", "json")
                         for folder in (week, weeks)}, bench.rounds(1)).values()
    yield Row("  ten weeks", text(ten), f"one: {text(one)}", ten.wall / one.wall,
              "linear: at most 12", ten.wall / one.wall <= 12)
    yield Row("  their peak memory", f"{ten.peak:.0f} MiB", target="under 128 MiB",
              met=ten.peak < 128)
    yield Row("  the same", "", f"one: {one.peak:.0f} MiB", ten.peak / one.peak,
              "flat: at most 1.2", ten.peak / one.peak <= 1.2)


def run(bench):
    seconds = bench.scaled(WEEK)
    with on_two_cores():
        week = archive(bench, "week", seconds)
        yield from one_week(bench, week)
        yield from ten_weeks(bench, week, archive(bench, "weeks", 10 * seconds))
