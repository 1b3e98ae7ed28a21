"""Replays a made-up week of 600 nodes beside DuckDB and `wc -l`: as it is, from daily gzip files,
and with busier nodes. Then come Lustre's snapshots, and ten weeks.

It needs 11 GB in TMPDIR, and micromamba to fetch DuckDB, unless DUCKDB_PYTHON names a Python that
has it.
"""

import gzip
import json
import math
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness import query
from measuring import Row, in_turns, measure

PEER = Path(__file__).resolve().parents[1] / "peers/bytes_per_job.py"
PACKAGES = ["valgrind"]
DAY = 86400
WEEK = 7 * DAY


def python_with_duckdb():
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "iopulse/duckdb"
    python = Path(os.environ.get("DUCKDB_PYTHON", folder / "bin/python"))
    if not python.exists() and not shutil.which("micromamba"):
        sys.exit("DuckDB is needed: install micromamba, or set DUCKDB_PYTHON")
    if not python.exists():
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder,
                        "--channel", "conda-forge", "python-duckdb"], check=True)
    return python


def archive(bench, name, seconds, *flags):
    folder = bench.folder / name
    subprocess.run([bench.iopulse, "synth", folder, "--nodes", "600", "--duration", f"{seconds}s",
                    *flags], check=True)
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


def beside_duckdb(work, ours, theirs, times):
    lead = theirs.wall / ours.wall
    return Row(work, text(ours), f"DuckDB: {text(theirs)}", lead,
               "as fast" if times == 1 else f"{times} times as fast", lead >= times)


def duckdb_on(folder, logs="mmpmon.log"):
    return [python_with_duckdb(), PEER, folder, logs]


def store(bench, folder):
    (folder / "io.db").unlink(missing_ok=True)
    return measure(replay(bench, folder, "--format", "none", "--db", folder / "io.db"))


def instructions(bench, day):
    """Those of all threads, which a busy machine does not change.

    The C library would copy a large block with one `rep movsb`, which valgrind counts again for
    each byte. So it is told to use its loop of vector instructions.
    """
    command = replay(bench, day, "--format", "json")
    records = map(json.loads, subprocess.check_output(command).splitlines())
    samples = sum(record["samples"] for record in records if record["type"] == "totals")
    counts = day / "cachegrind.out"
    subprocess.run(["valgrind", "--quiet", "--tool=cachegrind", "--cache-sim=no",
                    f"--cachegrind-out-file={counts}", *command], check=True, capture_output=True,
                   env={**os.environ,
                        "GLIBC_TUNABLES": f"glibc.cpu.x86_rep_movsb_threshold={1 << 30}"})
    each = int(re.search(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[1]) / samples
    return Row("  one such day to JSON", f"{each:,.0f} instructions a sample",
               target="at most 2,300", met=each <= 2300)


def one_week(bench, week):
    subprocess.run(["sort", "--stable", "-k5,5", "-o", week / "by-node.log", week / "mmpmon.log"],
                   check=True, env={**os.environ, "LC_ALL": "C"})
    duckdb = duckdb_on(week)
    to_json = replay(bench, week, "--format", "json")
    check_agreement(to_json, duckdb)
    cost = in_turns({"wc": ["wc", "-l", week / "mmpmon.log"], "duckdb": duckdb, "json": to_json,
                     "detail": [*to_json, "--detail"], "sqlite": lambda: store(bench, week),
                     "unsorted": replay(bench, week, "--format", "json", log="by-node.log")},
                    bench.rounds(5))
    stored = query(week / "io.db", "SELECT job, read_bytes, write_bytes FROM profiles"
                                   " WHERE timeline IS NOT NULL")
    assert {row["job"]: (row["read_bytes"], row["write_bytes"])
            for row in stored} == bytes_of_jobs(to_json)
    ours = cost["json"]
    yield beside_duckdb("replay a week to JSON", ours, cost["duckdb"], 3)
    yield Row("  the same", "", f"wc -l: {cost['wc'].wall:.2f} s", ours.wall / cost["wc"].wall)
    yield Row("  from a log ordered by node", text(cost["unsorted"]), "in order of time",
              cost["unsorted"].wall / ours.wall)
    yield Row("  with timelines", text(cost["detail"]), "without", cost["detail"].wall / ours.wall)
    yield beside_duckdb("  into SQLite, with timelines and load", cost["sqlite"], cost["duckdb"], 1)


def daily_gzip_files(bench, week):
    """Seven parts of the log, at the level that gzip and logrotate use by default."""
    def pack(part):
        part.with_suffix(".gz").write_bytes(gzip.compress(part.read_bytes(), 6))
        part.unlink()

    days = week / "days"
    days.mkdir()
    subprocess.run(["split", "--number=l/7", week / "mmpmon.log", days / "day-"], check=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(pack, sorted(days.iterdir())))
    ours = replay(bench, week, "--format", "json", log="days")
    assert bytes_of_jobs(ours) == bytes_of_jobs(replay(bench, week, "--format", "json"))
    cost = in_turns({"ours": ours, "duckdb": duckdb_on(week, "days/*.gz")}, bench.rounds(3))
    yield beside_duckdb("  from daily gzip files, to JSON", cost["ours"], cost["duckdb"], 1)


def idle_share(log):
    """Of the lines that repeat their node's last counters."""
    program = """/_br_/ { now = substr($0, index($0, "_br_")); idle += now == last[$5]
                          last[$5] = now; all++ }
                 END { print idle / all }"""
    return float(subprocess.check_output(["awk", program, log], env={**os.environ, "LC_ALL": "C"}))


def busy_week(bench, week):
    idle, to_json = idle_share(week / "mmpmon.log"), replay(bench, week, "--format", "json")
    check_agreement(to_json, duckdb_on(week))
    cost = in_turns({"duckdb": duckdb_on(week), "json": to_json,
                     "sqlite": lambda: store(bench, week)}, bench.rounds(3))
    yield beside_duckdb("replay a busy week to JSON", cost["json"], cost["duckdb"], 3)
    yield Row("  its idle samples", f"{idle:.0%}", target="under 40%", met=idle < 0.4)
    yield beside_duckdb("  into SQLite, with timelines and load", cost["sqlite"], cost["duckdb"], 1)


def lustre_snapshots(bench, folder):
    cost = in_turns({"ours": replay(bench, folder, "--format", "json", log="lustre.log"),
                     "wc": ["wc", "-l", folder / "lustre.log"]}, bench.rounds(3))
    times = cost["ours"].wall / cost["wc"].wall
    yield Row(f"replay {(folder / 'lustre.log').stat().st_size / 1e6:.0f} MB of Lustre snapshots",
              text(cost["ours"]), f"wc -l: {cost['wc'].wall:.2f} s", times, "at most 6", times <= 6)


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
    seconds, day = bench.scaled(WEEK), max(3600, bench.scaled(DAY))
    with on_two_cores():
        week = archive(bench, "week", seconds)
        yield from one_week(bench, week)
        yield from daily_gzip_files(bench, week)
        yield instructions(bench, archive(bench, "day", day))
        yield from ten_weeks(bench, week, archive(bench, "weeks", 10 * seconds))
        yield from busy_week(bench, archive(bench, "busy-week", seconds, "--busy"))
        yield instructions(bench, archive(bench, "busy-day", day, "--busy"))
        yield from lustre_snapshots(bench, archive(bench, "lustre", day // 3, "--lustre"))
