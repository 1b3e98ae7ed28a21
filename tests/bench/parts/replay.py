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
from pathlib import Path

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


def check_agreement(ours, theirs):
    """The peer divides a sample by time alone, so it gives jobs a little less."""
    records = map(json.loads, subprocess.check_output(ours).splitlines())
    our_bytes = sum(record["read"]["bytes"] + record["write"]["bytes"]
                    for record in records if record["type"] == "profile")
    their_bytes = sum(int(cell) for line in subprocess.check_output(theirs).splitlines()
                      for cell in line.split()[1:])
    assert math.isclose(our_bytes, their_bytes, rel_tol=0.05), (our_bytes, their_bytes)


def text(cost):
    return f"{cost.wall:.2f} s, {cost.cpu:.2f} s of CPU, {cost.peak:.0f} MiB"


def run(bench):
    seconds = bench.scaled(WEEK)
    week, db = archive(bench, "week", seconds), bench.folder / "io.db"
    subprocess.run(["sort", "--stable", "-k5,5", "-o", week / "by-node.log", week / "mmpmon.log"],
                   check=True, env={**os.environ, "LC_ALL": "C"})
    duckdb = [python_with_duckdb(), PEER, week]
    to_json = replay(bench, week, "--format", "json")
    check_agreement(to_json, duckdb)

    def store():
        db.unlink(missing_ok=True)
        return measure(replay(bench, week, "--format", "none", "--db", db))

    cost = in_turns({"wc": ["wc", "-l", week / "mmpmon.log"], "duckdb": duckdb, "json": to_json,
                     "sqlite": store,
                     "unsorted": replay(bench, week, "--format", "json", log="by-node.log")},
                    bench.rounds(5))
    ours = cost["json"]
    lead, storing = cost["duckdb"].wall / ours.wall, cost["sqlite"].wall / ours.wall
    yield Row("replay a week to JSON", text(ours), f"DuckDB: {text(cost['duckdb'])}", lead,
              "3 times as fast", lead >= 3)
    yield Row("  the same", "", f"wc -l: {cost['wc'].wall:.2f} s", ours.wall / cost["wc"].wall)
    yield Row("  from a log ordered by node", text(cost["unsorted"]), "in order of time",
              cost["unsorted"].wall / ours.wall)
    yield Row("  into SQLite, with timelines and load", text(cost["sqlite"]), "to JSON", storing,
              "at most 2", storing <= 2)

    weeks = replay(bench, archive(bench, "weeks", 10 * seconds), "--format", "json")
    cost = in_turns({"one": to_json, "ten": weeks}, bench.rounds(1))
    growth = cost["ten"].wall / cost["one"].wall
    yield Row("  ten weeks", text(cost["ten"]), f"one: {text(cost['one'])}", growth,
              "at most 12; under 128 MiB", growth <= 12 and cost["ten"].peak < 128)
