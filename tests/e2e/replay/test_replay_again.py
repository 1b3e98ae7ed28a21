"""Several replays into one database give what one replay of all their files gives, or a refusal
that changes nothing."""

import json
import random
import re
import subprocess

import msgpack
import pytest

from archives import MAX_GAP, MIB, MIDNIGHT, Archive, Job, random_archive, reading_line, sacct_table
from databases import SqliteFile
from harness import environment
from processing import LONG, Site
from small import NODES
from tiers import with_server
from traces import dxt, nested

HOUR, DAY = 3600, 86400
NIGHTS = [range(MIDNIGHT + day * DAY, MIDNIGHT + (day + 1) * DAY, 600) for day in range(4)]
JOBS = [Job("1", MIDNIGHT + HOUR, MIDNIGHT + 3 * HOUR, NODES, "ada"),
        Job("2", MIDNIGHT + 20 * HOUR, MIDNIGHT + DAY + 4 * HOUR, NODES, "bob"),
        Job("3", MIDNIGHT + DAY + 22 * HOUR, MIDNIGHT + 2 * DAY + 5 * HOUR, NODES[:1], "ada"),
        Job("4", MIDNIGHT + 2 * DAY + 9 * HOUR, MIDNIGHT + 3 * DAY + HOUR, NODES, "eve")]


@pytest.fixture(params=["sqlite", with_server("postgres")])
def new_db(request, tmp_path):
    """Makes empty databases of one kind."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").database
    return sqlite_files(tmp_path)


def sqlite_files(folder):
    numbers = iter(range(1000))
    return lambda: SqliteFile(folder / f"{next(numbers)}.db")


@pytest.fixture
def db(tmp_path):
    return SqliteFile(tmp_path / "io.db")


def log(*nights, nodes=NODES, fs="work", mib=1):
    return [reading_line(node, fs, time, write_bytes=(time - MIDNIGHT) * mib * MIB,
                         write_ops=time - MIDNIGHT)
            for night in nights for time in night for node in nodes]


def table(jobs, first, last):
    """What sacct prints at `last` of the jobs since `first`."""
    rows = sacct_table([job for job in jobs if job.start <= last and job.end >= first])
    lines = rows.splitlines(keepends=True)
    running = {job.id for job in jobs if job.end > last}
    return "".join(re.sub(r"\|[^|]*(\|[^|]*\|)COMPLETED", r"|Unknown\1RUNNING", line)
                   if line.split("|")[0] in running else line for line in lines)


def time_of(line):
    return int(line.split("_t_ ")[1].split()[0])


def words(iopulse, db, lines, jobs=JOBS):
    times = [time_of(line) for line in lines]
    (iopulse.folder / "night.log").write_text("".join(lines))
    (iopulse.folder / "night.txt").write_text(
        jobs if isinstance(jobs, str) else table(jobs, min(times) - 600, max(times)))
    return ["replay", "night.log", "--jobs", "night.txt", "--timezone", "UTC", "--db", db.address,
            "-o", "load.interval=30m"]


def replay(iopulse, db, lines, *flags, jobs=JOBS):
    iopulse.run(*words(iopulse, db, lines, jobs), "--format", "none", *flags)
    return db


def refusal(iopulse, db, lines, *flags, jobs=JOBS):
    before = db.contents(), db.rows("SELECT * FROM replays ORDER BY stream")
    done = iopulse.run(*words(iopulse, db, lines, jobs), *flags, check=False)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert (db.contents(), db.rows("SELECT * FROM replays ORDER BY stream")) == before
    return done.stderr


def assert_same(db, single):
    ours, theirs = db.contents(), single.contents()
    for name, rows in theirs.items():
        assert len(ours[name]) == len(rows), name
        for our, their in zip(ours[name], rows):
            assert our == their or rounded(our) == rounded(their), name


def rounded(row):
    """To nine digits, also within lists and timelines."""
    return {name: re.sub(r"\d*\.\d+(e-?\d+)?", lambda real: f"{float(real[0]):.9g}", str(value))
            if name not in ("start", "end") else value for name, value in row.items()}


def written(db):
    return {row["job"]: row["write_bytes"] // MIB for row in db.rows("SELECT * FROM profiles")}


def test_night_after_night(iopulse, new_db):
    db = replay(iopulse, new_db(), log(NIGHTS[0]))
    assert db.count("profiles WHERE job = '2' AND NOT final") == 1
    for night in NIGHTS[1:3]:
        replay(iopulse, db, log(night))
    assert written(db)["2"] == 2 * 8 * HOUR
    single = replay(iopulse, new_db(), log(*NIGHTS[:3]))
    assert_same(db, single)

    replay(iopulse, db, log(NIGHTS[2], mib=2))
    replay(iopulse, db, log(NIGHTS[2]))
    assert_same(db, single)
    replay(iopulse, db, log(*NIGHTS[1:3]))
    assert_same(db, single)
    replay(iopulse, db, log(NIGHTS[3]), "--speed", 1e9)
    assert_same(db, replay(iopulse, single, log(*NIGHTS)))


def split(rng, lines, count, skew):
    """Each node rotates its log up to `skew` seconds after the others, and some repeat a line."""
    times = sorted({time_of(line) for line in lines})
    cuts = sorted(rng.sample(times[10:-10:20], count))
    late = {}
    parts = [[] for _ in range(count + 1)]
    for line in lines:
        time = time_of(line) - late.setdefault(line.split()[4], rng.randint(0, skew))
        index = sum(time >= cut for cut in cuts)
        parts[index].append(line)
        if time in cuts and skew:
            parts[index - 1].append(line)
    return parts


@pytest.mark.parametrize("seed", range(40 if LONG else 4))
def test_any_split_of_an_odd_archive(iopulse, tmp_path, seed):
    rng, make = random.Random(seed), sqlite_files(tmp_path)
    archive = random_archive(seed, seconds=5000)
    flags = "--max-gap", f"{MAX_GAP}s", "-o", "load.interval=1m"
    db, listed = make(), 0
    for part in split(rng, archive.lines, 3, rng.choice([0, 90])):
        last = max(map(time_of, part)) + rng.choice([-60, 0, 300])
        last += 10_000 * (part[-1] is archive.lines[-1])
        replay(iopulse, db, part, *flags, jobs=table(archive.jobs, listed, last))
        listed = last
    assert_same(db, replay(iopulse, make(), archive.lines, *flags, jobs=sacct_table(archive.jobs)))


def snapshots(text):
    return re.split(r"(?m)^(?=# iopulse )", text)[1:]


@pytest.mark.parametrize("seed", range(12) if LONG else [0, 1, 3])
def test_any_split_of_a_day_with_anomalies(iopulse, tmp_path, seed):
    rng, make = random.Random(seed), sqlite_files(tmp_path)
    is_lustre = seed % 2 == 1
    iopulse.run("synth", "day", "--anomalies", "--seed", seed, "--nodes", 32, "--duration", "8h",
                *["--lustre"] * is_lustre)
    texts = {path.name: path.read_text() for path in (tmp_path / "day").glob("*.log")}
    pieces = {name: [(int(piece.split()[2]), piece) for piece in snapshots(text)] if is_lustre
              else [(time_of(line), line) for line in text.splitlines(keepends=True)]
              for name, text in texts.items()}
    times = sorted({time for each in pieces.values() for time, _ in each})
    cuts = [0, *sorted(rng.sample(times[5:], 4)), times[-1] + 1]
    db, single = make(), make()
    flags = ["--format", "none", *["--jobs", "day/sacct.txt"] * (seed % 4 != 3)]
    for first, last in zip(cuts, cuts[1:]):
        for name, each in pieces.items():
            (tmp_path / name).write_text(
                "".join(text for time, text in each if first <= time < last))
        iopulse.run("replay", *pieces, *flags, "--db", db.address)
    iopulse.run("replay", *(f"day/{name}" for name in pieces), *flags, "--db", single.address)
    assert single.count("alerts") > 0
    assert_same(db, single)


def live_archive(rng):
    """(time, record) in the order of their sending: samples, gauges, probes and job events."""
    def job(time, number, start, state, end=None):
        return time, dict(type="job", job=str(number), start=start, end=end, state=state,
                          nodes=NODES, seen=None if end else time)
    sent = []
    for number, start in enumerate(range(MIDNIGHT + 100, MIDNIGHT + DAY, 4 * HOUR)):
        pause, end = start + rng.randrange(HOUR, 2 * HOUR), start + 3 * HOUR
        sent += [job(start, number, start, "RUNNING"), job(pause, number, start, "SUSPENDED"),
                 job(pause + 1800, number, start, "RUNNING"), job(end, number, start, "DONE", end),
                 job(pause, number + 50, pause, "RUNNING"),
                 job(pause + 1800, number + 50, pause, "DONE", pause + 1800)]
    for time in range(MIDNIGHT, MIDNIGHT + DAY, 300):
        sent += [(time + 300, dict(type="sample", node=node, fs="work", t0=time, t1=time + 300,
                                   interval=300, write_bytes=rng.randrange(2**32), write_ops=9))
                 for node in NODES]
        sent.append((time, dict(type="gauge", node="ost0", fs="work", time=time, bytes_total=1000,
                                bytes_used=(time - MIDNIGHT) // 87)))
        if time % HOUR == 0:
            sent.append((time + 60, dict(type="probe", fs="work", motif="fpp_large", op="write",
                                         start=time, end=time + 60, rate=rng.uniform(1e9, 2e9))))
    return sorted(sent, key=lambda entry: entry[0])


@pytest.mark.parametrize("seed", range(12 if LONG else 2))
def test_any_split_of_a_live_archive(iopulse, tmp_path, seed):
    rng, make = random.Random(seed), sqlite_files(tmp_path)
    sent = live_archive(rng)
    cuts = [0, *sorted(rng.sample(range(MIDNIGHT + HOUR, MIDNIGHT + DAY - 900, 700), 5)), 2**40]
    db, single = make(), make()
    for into, first, last in *((db, *pair) for pair in zip(cuts, cuts[1:])), (single, 0, 2**40):
        (tmp_path / "part.jsonl").write_text("".join(
            json.dumps(record, separators=(",", ":")) + "\n"
            for time, record in sent if first <= time < last))
        iopulse.run("replay", "part.jsonl", "--db", into.address, "-o", "load.interval=10m")
    assert_same(db, single)
    probes = "SELECT start, rate, side, attributes FROM observations ORDER BY start"
    assert list(map(rounded, db.rows(probes))) == list(map(rounded, single.rows(probes)))
    assert single.count("observations") == 24 and single.count("alerts") > 0


def test_a_corrected_replay_leaves_nothing_of_the_wrong_one(iopulse, new_db):
    wrong = [job._replace(start=job.start + 5 * HOUR, end=job.end + 5 * HOUR) for job in JOBS]
    wrong.append(Job("9", MIDNIGHT, MIDNIGHT + HOUR, NODES))
    db = replay(iopulse, new_db(), log(NIGHTS[0], mib=9000), "-o", "load.interval=7m", jobs=wrong)
    db.run("""ALTER TABLE profiles ADD ticket TEXT; UPDATE profiles SET ticket = 'T-' || job;
              ALTER TABLE daily_totals ADD bill INTEGER; UPDATE daily_totals SET bill = 5""")
    replay(iopulse, db, log(NIGHTS[0]))
    replay(iopulse, db, log(NIGHTS[1]))
    assert db.rows("SELECT job, ticket FROM profiles ORDER BY job") == \
        [{"job": "1", "ticket": "T-1"}, {"job": "2", "ticket": None}, {"job": "3", "ticket": None}]
    assert db.rows("SELECT bill FROM daily_totals ORDER BY day") == [{"bill": 5}, {"bill": None}]
    db.run("ALTER TABLE profiles DROP ticket")
    single = replay(iopulse, new_db(), log(*NIGHTS[:2]))
    for name in "jobs", "profiles", "load", "alerts":
        assert db.contents()[name] == single.contents()[name]


def test_a_live_writer_keeps_a_site_s_columns(iopulse, kafka, new_db):
    site, db = Site(iopulse, kafka), new_db()
    for revision in 1, 2:
        row = dict(job="1", fs="work", side="client", start=MIDNIGHT, revision=revision)
        site.publisher.producer.produce(kafka.name("results"), partition=0,
                                        value=msgpack.packb([1, "profile", "live-0-1", row]))
        site.publisher.flush()
        iopulse.run("run", *kafka.flags, "--db", db.address, "--until-end")
        if revision == 1:
            db.run("ALTER TABLE profiles ADD ticket TEXT; UPDATE profiles SET ticket = 'T-17'")
    assert db.rows("SELECT revision, ticket FROM profiles") == [{"revision": 2, "ticket": "T-17"}]


def test_other_nodes_or_overlapping_hours_are_refused(iopulse, new_db):
    db = replay(iopulse, new_db(), log(NIGHTS[0], nodes=NODES[:1]))
    said = refusal(iopulse, db, log(NIGHTS[0], nodes=NODES[1:]))
    assert "lacks ion001 on work (client)" in said and "Replay all files from 2023-11-14" in said
    assert "does not cover all" in refusal(iopulse, db, log(NIGHTS[0][100:], NIGHTS[1]))
    replay(iopulse, db, log(NIGHTS[0], nodes=NODES[1:]), "--replace")
    assert written(db)["1"] == 2 * HOUR
    replay(iopulse, db, log(NIGHTS[0]))
    assert written(db)["1"] == 2 * 2 * HOUR


@pytest.mark.parametrize("stray", [log(NIGHTS[0]), log(NIGHTS[0][:1], nodes=NODES[:1]),
                                   [reading_line(NODES[0], "work", 1262304000, write_bytes=5)]],
                         ids=["an old file", "an old line", "a wrong clock"])
@pytest.mark.parametrize("is_recorded", [True, False])
def test_an_old_reading_does_not_supersede_the_nights_between(iopulse, db, stray, is_recorded):
    for night in NIGHTS[:3]:
        replay(iopulse, db, log(night))
    if not is_recorded:
        as_from_version_1(db)
    said = refusal(iopulse, db, stray + log(NIGHTS[3]), jobs=sacct_table(JOBS))
    assert "It begins in night.log:1;" in said


def test_superseding_is_said(iopulse, db):
    replay(iopulse, db, log(NIGHTS[0]))
    assert "replacing the stored results from 2023-11-14 00:00:00 to 2023-11-14 23:50:00" in \
        iopulse.run(*words(iopulse, db, log(NIGHTS[0]))).stderr


def assert_nights_equal_one(iopulse, folder, nights, jobs):
    make = sqlite_files(folder)
    db = make()
    for night in nights:
        replay(iopulse, db, night, jobs=jobs)
    lines = sorted((line for night in nights for line in night), key=time_of)
    assert_same(db, replay(iopulse, make(), lines, jobs=jobs))


@pytest.mark.parametrize("absent", [0, 1])
def test_a_node_with_a_long_name_is_down_for_a_night(iopulse, tmp_path, absent):
    assert_nights_equal_one(iopulse, tmp_path, [
        [line.replace(" _rc_", ".example.org _rc_")
         for line in log(night, nodes=NODES[:1] if number == absent else NODES)]
        for number, night in enumerate(NIGHTS[:3])], JOBS)


def test_days_without_jobs(iopulse, tmp_path):
    jobs = [JOBS[0], JOBS[3]._replace(start=MIDNIGHT + 3 * DAY + 60)]
    assert_nights_equal_one(iopulse, tmp_path, [log(night) for night in NIGHTS], jobs)


def test_logs_that_rotate_an_hour_apart(iopulse, tmp_path):
    times = [time for night in NIGHTS[:3] for time in night]
    assert_nights_equal_one(iopulse, tmp_path, [
        log(times[144 * day:144 * day + 144], nodes=NODES[:1]) +
        log(times[144 * day + 6 * (day > 0):144 * day + 150], nodes=NODES[1:])
        for day in range(3)], JOBS)


def test_other_file_systems_go_their_own_ways(iopulse, db, tmp_path):
    for night in NIGHTS[:2]:
        for fs in "work", "home":
            replay(iopulse, db, log(night, fs=fs))
    both = sorted(log(*NIGHTS[:2]) + log(*NIGHTS[:2], fs="home"), key=time_of)
    single = replay(iopulse, SqliteFile(tmp_path / "single.db"), both)
    for name in "profiles", "totals", "load":
        assert db.contents()[name] == single.contents()[name]
    assert "separately so far" in refusal(iopulse, db, log(NIGHTS[2]) + log(NIGHTS[2], fs="home"))


def test_a_skipped_night(iopulse, db, tmp_path):
    replay(iopulse, db, log(NIGHTS[0]))
    assert "what became of job 2" in refusal(iopulse, db, log(NIGHTS[2]))
    whole = table(JOBS, 0, NIGHTS[2][-1])
    replay(iopulse, db, log(NIGHTS[2]), jobs=whole)
    single = replay(iopulse, SqliteFile(tmp_path / "single.db"), log(NIGHTS[0], NIGHTS[2]))
    assert_same(db, single)
    assert "from 2023-11-15 00:00:00 to 2023-11-16 23:50" in refusal(iopulse, db, log(NIGHTS[1]))
    assert_same(replay(iopulse, db, log(*NIGHTS[1:3])), replay(iopulse, single, log(*NIGHTS[:3])))


def test_a_gap_is_named_and_can_be_filled_however_late(iopulse, new_db):
    parts = [NIGHTS[0][start:start + 12] for start in range(0, 144, 12)]
    jobs, db = sacct_table([JOBS[0]._replace(start=MIDNIGHT, end=MIDNIGHT + DAY)]), new_db()
    said = [iopulse.run(*words(iopulse, db, log(part), jobs)).stderr
            for part in (parts[0], *parts[2:])]
    assert "no logs from 2023-11-14 01:50:00 to 2023-11-14 04:00:00 UTC" in said[1]
    assert sum("To fill the gap" in text for text in said) == 1
    assert db.count("replays WHERE state IS NOT NULL") == 9
    replay(iopulse, db, log(*parts[1:]), jobs=jobs)
    assert_same(db, replay(iopulse, new_db(), log(*parts), jobs=jobs))


def test_logs_that_always_have_gaps_do_not_keep_every_state(iopulse, db):
    for start in range(0, 100, 10):
        replay(iopulse, db, log(NIGHTS[0][start:start + 2]),
               jobs=sacct_table([JOBS[0]._replace(start=MIDNIGHT, end=MIDNIGHT + DAY)]))
    assert db.count("replays WHERE state IS NOT NULL") == 8


@pytest.mark.parametrize("later", [[], [2, 3]], ids=["catching up", "filling a gap"])
def test_a_job_table_that_does_not_reach_back(iopulse, db, later):
    """Job 2 would run for ever, and take half of what jobs 3 and 4 wrote."""
    whole = table(JOBS, 0, NIGHTS[3][-1])
    for number in 0, *later:
        replay(iopulse, db, log(NIGHTS[number]), jobs=table(JOBS, 0, NIGHTS[number][-1]))
    said = refusal(iopulse, db, log(*NIGHTS[1:]), jobs=table(JOBS, NIGHTS[2][0], NIGHTS[3][-1]))
    assert "what became of job 2" in said and "reaches back to 2023-11-14 22:10" in said
    replay(iopulse, db, log(*NIGHTS[1:]), jobs=whole)
    assert written(db) == {job.id: (job.end - job.start) * len(job.nodes) for job in JOBS}


def test_a_table_that_has_only_the_last_run_of_a_requeued_job(iopulse, db):
    again = JOBS[1]._replace(start=NIGHTS[1][30], end=NIGHTS[1][60])
    replay(iopulse, db, log(NIGHTS[0]))
    for night in NIGHTS[1:]:
        replay(iopulse, db, log(night), jobs=[again, *JOBS[2:]])
    assert written(db)["4"] == 2 * 16 * HOUR


@pytest.mark.parametrize("is_timed", [False, True])
def test_an_incident_ends_where_a_gap_begins(iopulse, db, is_timed):
    for first in NIGHTS[1][0] - HOUR, NIGHTS[2][0]:
        (iopulse.folder / "night.jsonl").write_text("".join(json.dumps(
            dict(type="sample", node="n1", fs="work", t0=time, t1=time + 60, interval=60,
                 opens=6_000_000, **dict(read_ops=60, read_us=6000) if is_timed else {}),
            separators=(",", ":")) + "\n" for time in range(first, first + HOUR, 60)))
        iopulse.run("replay", "night.jsonl", "--db", db.address)
    assert db.rows('SELECT start, "end" FROM incidents ORDER BY start') == [
        dict(start=first, end=first + HOUR) for first in (NIGHTS[1][0] - HOUR, NIGHTS[2][0])]
    assert "work (client) has no data from 2023-11-15 00:00:00 to 2023-11-16 00:00:00 UTC" in \
        iopulse.run("filesystems", "--db", db.address).stderr


def test_earlier_nights_come_with_the_later_ones(iopulse, db):
    replay(iopulse, db, log(NIGHTS[1]))
    assert "later hours" in refusal(iopulse, db, log(NIGHTS[0]))
    replay(iopulse, db, log(NIGHTS[2]))
    assert "to 2023-11-16 23:50" in refusal(iopulse, db, log(NIGHTS[1]))


def test_a_job_table_that_contradicts_the_last_one(iopulse, db):
    replay(iopulse, db, log(NIGHTS[0]))
    for job, cause in [(JOBS[1]._replace(id="5"), "job 5 began at 2023-11-14 20:00"),
                       (JOBS[1]._replace(end=MIDNIGHT + 21 * HOUR), "had it running after that"),
                       (JOBS[1]._replace(nodes=("ion001", "ion003")), "job 2 has other nodes")]:
        assert cause in refusal(iopulse, db, log(NIGHTS[1]), jobs=sacct_table([job, JOBS[2]]))


def test_changed_settings(iopulse, db):
    replay(iopulse, db, log(NIGHTS[0]), "--threshold", "1024KiB")
    replay(iopulse, db, log(NIGHTS[1]))
    said = refusal(iopulse, db, log(NIGHTS[2]), "--threshold", "7")
    assert 'it had profile.threshold = "1MiB", and this one has "7"' in said and "--afresh" in said
    assert "--afresh" not in refusal(iopulse, db, log(NIGHTS[1]), "--threshold", "7", "--afresh")
    replay(iopulse, db, log(NIGHTS[2]), "--threshold", "7", "--afresh")
    replay(iopulse, db, log(NIGHTS[3]), "--threshold", "7")
    assert written(db)["4"] == 2 * 16 * HOUR and db.count("totals") == 4


def test_only_the_states_of_a_week_are_kept(iopulse, db):
    parts = [NIGHTS[0][start:start + 12] for start in range(0, 120, 12)]
    jobs = sacct_table([JOBS[0]._replace(start=MIDNIGHT, end=MIDNIGHT + DAY)])
    for part in parts:
        replay(iopulse, db, log(part), jobs=jobs)
    assert db.count("replays WHERE state IS NOT NULL") == 8
    assert "its state is not kept" in refusal(iopulse, db, log(*parts[2:]), jobs=jobs)
    replay(iopulse, db, log(*parts[3:]), jobs=jobs)
    db.run("UPDATE replays SET state = substr(state, 1, 200) || substr(state, 205)")
    assert "its state is damaged" in refusal(iopulse, db, log(NIGHTS[0][120:]), jobs=jobs)


def test_traces_of_two_jobs_add_up_and_one_of_the_same_job_supersedes(iopulse, new_db):
    def store(job, count):
        blocks = [("/work/f", 0, op, nested(0, MIB, (count, MIB))) for op in ("write", "read")]
        (iopulse.folder / "trace.txt").write_text(dxt(blocks, job))
        iopulse.run("replay", "trace.txt", "--db", db.address)
        return sum(row["all_write_bytes"] for row in db.rows("SELECT * FROM totals")) // MIB
    db = new_db()
    assert [store("1", 10), store("2", 10)] == [10, 20]
    db.run("ALTER TABLE signatures ADD note TEXT; UPDATE signatures SET note = job || number")
    notes = db.rows("SELECT job, number, note FROM signatures ORDER BY job, number")
    assert store("1", 8) == 18 and written(db) == {"1": 8, "2": 10} and len(notes) > 2
    assert db.rows("SELECT job, number, note FROM signatures ORDER BY job, number") == notes


def as_from_version_1(db):
    db.run("""UPDATE replays SET coverage = NULL, state = NULL;
              DELETE FROM replays WHERE stream LIKE '%-end';""" + "".join(
        f"UPDATE {name} SET stream = substr(stream, 1, 23);"
        for name in ("jobs", "profiles", "load", "daily_totals", "alerts")))


def test_a_replay_without_a_record(iopulse, new_db):
    wrong = [*JOBS, Job("9", MIDNIGHT, MIDNIGHT + HOUR, NODES)]
    db = replay(iopulse, new_db(), log(NIGHTS[0], nodes=NODES[:1]), jobs=wrong)
    as_from_version_1(db)
    assert "lacks ion001" in refusal(iopulse, db, log(NIGHTS[0], nodes=NODES[1:]))
    assert "kept no state" in refusal(iopulse, db, log(NIGHTS[1]))
    replay(iopulse, db, log(NIGHTS[0]))
    replay(iopulse, db, log(NIGHTS[1]))
    assert_same(db, replay(iopulse, new_db(), log(*NIGHTS[:2])))


def test_beside_live_results(iopulse, new_db):
    db = replay(iopulse, new_db(), log(NIGHTS[1][:72]))
    as_from_version_1(db)
    db.run("".join(f"UPDATE {name} SET stream = 'live-0-1';"
                   for name in ("jobs", "profiles", "load", "daily_totals", "alerts")))
    live = db.rows("SELECT * FROM totals")
    for _ in range(2):
        replay(iopulse, db, log(NIGHTS[0]))
    assert db.rows("SELECT * FROM totals WHERE stream = 'live-0-1'") == live
    assert db.count("jobs") == 2
    assert "has live results of work (client)" in refusal(iopulse, db, log(NIGHTS[1]))
    replay(iopulse, db, log(NIGHTS[1]), "--replace")
    assert_same(db, replay(iopulse, new_db(), log(*NIGHTS[:2])))


@pytest.mark.parametrize("flags", [[], ["--speed", "1e9"]])
def test_all_is_stored_when_nobody_reads_the_output(iopulse, db, tmp_path, flags):
    command = words(iopulse, db, log(NIGHTS[0]))
    with subprocess.Popen(iopulse.command(*command, "--format", "json", "--detail", *flags),
                          cwd=tmp_path, env=environment({}), stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert_same(db, replay(iopulse, SqliteFile(tmp_path / "single.db"), log(NIGHTS[0])))


def test_totals_say_from_when_they_count(iopulse, db, tmp_path):
    inputs = Archive(log(NIGHTS[0][6:9]), JOBS).write(tmp_path)
    assert "2023-11-14 01:00:00  2023-11-14 01:20:00" in \
        iopulse.run("replay", *inputs, "--records", "totals", "--db", db.address).stdout
    [totals] = iopulse.json("filesystems", "--db", db.address)
    assert (totals["since"], totals["first"]) == (MIDNIGHT + HOUR, MIDNIGHT + HOUR + 600)
