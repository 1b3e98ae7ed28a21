"""What is stored, and the commands that read it back."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from archives import MIB, MIDNIGHT, Archive, random_archive
from harness import of_type, query
from small import JOB, NODES, WRITTEN, small_archive, written_by_job

TABLES = ["jobs", "profiles", "load", "daily_totals"]


def store(iopulse, tmp_path, archive, *flags):
    return iopulse.json("replay", *archive.write(tmp_path), "--db", "io.db", *flags)


def stored(iopulse, *words):
    return iopulse.json(*words, "--db", "io.db")


def by_identity(profiles):
    return {(profile["job"], profile["fs"]): profile for profile in profiles}


def test_records_come_back_as_they_were_printed(iopulse, tmp_path):
    records = store(iopulse, tmp_path, random_archive(2), "--detail", "--max-gap", "60s")
    profiles = by_identity(of_type(records, "profile"))
    assert len(profiles) > 3
    assert by_identity(stored(iopulse, "jobs", "--detail")) == profiles
    assert stored(iopulse, "filesystems") == of_type(records, "totals")
    job = next(iter(profiles))[0]
    assert by_identity(stored(iopulse, "job", job)) == \
        {key: profile for key, profile in profiles.items() if key[0] == job}


def test_people_can_query_it(iopulse, tmp_path):
    store(iopulse, tmp_path, small_archive())
    db = tmp_path / "io.db"
    assert query(db, "PRAGMA user_version") == [{"user_version": 1}]
    assert query(db, "SELECT job, user, write_bytes, end - start AS seconds, read_period,"
                     " json_extract(by_node, '$[1].node') AS second FROM profiles") == [
        {"job": "7", "user": "u1", "write_bytes": WRITTEN, "seconds": 240, "read_period": None,
         "second": NODES[1]}]
    assert query(db, "SELECT sum(all_write_bytes - unattributed_write_bytes) AS n FROM totals") == \
        [{"n": WRITTEN}]
    assert [row["job"] for row in query(db, "SELECT json_extract(jobs, '$[0].job') AS job FROM load"
                                            " ORDER BY start")] == [None, *"7777", None]


def test_replaying_again_stores_nothing_twice(iopulse, tmp_path):
    def contents():
        return [len(query(tmp_path / "io.db", f"SELECT 1 FROM {table}")) for table in TABLES], \
            stored(iopulse, "filesystems")
    store(iopulse, tmp_path, random_archive(3))
    first = contents()
    store(iopulse, tmp_path, random_archive(3))
    assert contents() == first and all(first[0])
    store(iopulse, tmp_path, random_archive(3), "--threshold", "7")
    assert {profile["threshold"] for profile in stored(iopulse, "jobs")} == {7}


@pytest.mark.parametrize("order", [list, reversed])
def test_a_cut_job_never_replaces_a_better_observed_one(iopulse, tmp_path, order):
    for minutes in order([range(7), range(3, 7)]):
        store(iopulse, tmp_path, small_archive(minutes=minutes))
    assert written_by_job(stored(iopulse, "jobs")) == {"7": WRITTEN}
    assert stored(iopulse, "filesystems")[0]["all"]["write_bytes"] == 1200 * MIB


def test_totals_of_successive_replays_add_up_and_a_repeat_counts_once(iopulse, tmp_path):
    for minutes in range(4), range(3, 7):
        store(iopulse, tmp_path, small_archive(minutes=minutes))
    assert stored(iopulse, "filesystems")[0]["all"]["write_bytes"] == 1200 * MIB
    store(iopulse, tmp_path, small_archive(minutes=range(2, 5), nodes=NODES[:1]))
    assert stored(iopulse, "filesystems")[0]["all"]["write_bytes"] == 1200 * MIB
    assert iopulse.run("filesystems", "--db", "io.db").stderr == ""
    assert written_by_job(stored(iopulse, "jobs")) == {"7": WRITTEN}


def test_filters_and_orders(iopulse, tmp_path):
    jobs = [JOB._replace(id="1", nodes=NODES[:1], user="u'1"),
            JOB._replace(id="2", nodes=NODES[1:], end=MIDNIGHT + 120),
            JOB._replace(id="3", nodes=NODES[1:], start=MIDNIGHT + 180)]
    printed = store(iopulse, tmp_path, small_archive(jobs), "--min-duration", "2m")
    assert sorted(written_by_job(printed)) == ["1", "3"]

    def listed(*flags):
        return "".join(profile["job"] for profile in stored(iopulse, "jobs", *flags))
    assert listed() == "132"
    assert listed("--sort", "start", "--limit", "1") == "3"
    assert listed("--user", "u'1") == "1"
    assert listed("--since", MIDNIGHT + 120) == "13"
    assert listed("--until", "2023-11-14T00:03:00Z") == "12"
    assert listed("--min-duration", "3m") == "1"
    assert listed("--fs", "home") == listed("--running") == ""


def test_no_io_is_told_from_not_observed(iopulse, tmp_path):
    idle = [line.replace(line[line.index("_bw_"):line.index("_dir_")],
                         "_bw_ 0 _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 ") for line in small_archive().lines]
    store(iopulse, tmp_path, Archive(idle, [JOB, JOB._replace(id="8", nodes=("ion009",))]))
    assert "The job did no I/O." in iopulse.run("job", "7", "--db", "io.db").stdout
    assert "The job was not observed" in iopulse.run("job", "8", "--db", "io.db").stdout
    unknown = iopulse.run("job", "9", "--db", "io.db", check=False)
    assert unknown.returncode == 1 and 'has no job "9"' in unknown.stderr


def bytes_written():
    """By this process, and by its children that have ended."""
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def test_storing_writes_little_more_than_the_log_and_the_file(iopulse, tmp_path):
    iopulse.run("synth", ".", "--nodes", 200, "--duration", "4h")
    before = bytes_written()
    iopulse.run("replay", "mmpmon.log", "--jobs", "sacct.txt", "--db", "io.db", "--format", "none")
    assert 1 < (bytes_written() - before) / (tmp_path / "io.db").stat().st_size < 2.6


@pytest.mark.parametrize("sql, message", [
    ("PRAGMA user_version = 2", "its schema is version 2"),
    ("PRAGMA application_id = 0", "not a database of iopulse"),
])
def test_a_strange_database_is_left_alone(iopulse, tmp_path, sql, message):
    store(iopulse, tmp_path, small_archive())
    with closing(sqlite3.connect(tmp_path / "io.db")) as connection:
        connection.execute(sql)
    before = (tmp_path / "io.db").read_bytes()
    for words in ["jobs"], ["replay", *small_archive().write(tmp_path)]:
        done = iopulse.run(*words, "--db", "io.db", check=False)
        assert done.returncode == 1 and message in done.stderr
    assert (tmp_path / "io.db").read_bytes() == before


def test_reading_makes_no_file(iopulse, tmp_path):
    done = iopulse.run("jobs", "--db", "missing.db", check=False)
    assert done.returncode == 1 and "missing.db: No such file" in done.stderr
    assert list(tmp_path.iterdir()) == []
