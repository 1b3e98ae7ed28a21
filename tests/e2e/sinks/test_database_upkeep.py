"""Migrations and retention, on SQLite and on PostgreSQL."""

import time

import pytest

from archives import MIDNIGHT
from databases import KEYS, SqliteFile
from small import WRITTEN, small_archive
from tiers import with_server

DAY = 86400


@pytest.fixture(params=["sqlite", with_server("postgresql")])
def db(request, tmp_path):
    if request.param == "sqlite":
        return SqliteFile(tmp_path / "io.db")
    return request.getfixturevalue("postgres").database()


@pytest.fixture
def replay(iopulse, tmp_path, db):
    """The words that store a small archive of 2023."""
    return ["replay", *small_archive().write(tmp_path), "--db", db.address]


def drop_account(db):
    db.run("""DROP INDEX IF EXISTS profiles_by_account; DROP INDEX IF EXISTS profiles_for_survey;
              ALTER TABLE profiles DROP COLUMN account""")


def make_older(db):
    drop_account(db)
    db.run("""DROP TABLE alerts; DROP TABLE fullness; DROP TABLE replays; DROP INDEX profiles_by_id;
              ALTER TABLE profiles DROP COLUMN attribution;
              DROP VIEW totals; ALTER TABLE daily_totals DROP COLUMN resets;
              CREATE VIEW totals AS SELECT * FROM daily_totals""")


def test_an_older_database_is_read_as_it_is(iopulse, db, replay):
    iopulse.run(*replay)
    make_older(db)
    [profile] = iopulse.json("job", "7", "--db", db.address)
    assert (profile["write"]["bytes"], profile["attribution"]) == (WRITTEN, None)
    [totals] = iopulse.json("filesystems", "--db", db.address)
    assert (totals["samples"], totals["resets"]) == (12, None)
    assert iopulse.json("jobs", "--account", "account", "--db", db.address) == []
    assert iopulse.json("alerts", "--db", db.address) == []
    [account] = [row for row in iopulse.json("survey", "--db", db.address)
                 if (row["type"], row["figure"]) == ("survey_account", "bytes")]
    assert (account["account"], account["write_bytes"]) == (None, WRITTEN)
    db.run("DROP VIEW totals")
    done = iopulse.run("filesystems", "--db", db.address, check=False)
    assert done.returncode == 1 and "brings it up to date" in done.stderr
    assert "attribution" not in db.rows("SELECT * FROM profiles")[0]


def test_writers_that_start_together_migrate_it_once(iopulse, db, replay):
    iopulse.run(*replay)
    indexes, contents = db.indexes(), db.contents()
    make_older(db)
    db.run("""INSERT INTO profiles (job, start, fs, side) VALUES ('old', 5, 'work', 'client');
              ALTER TABLE jobs ADD COLUMN note TEXT""")
    for service in [iopulse.start(*replay) for _ in range(4)]:
        assert service.process.wait(90) == 0, service.stderr()
    assert db.count("profiles WHERE job = 'old' AND attribution IS NULL") == 1
    db.run("DELETE FROM profiles WHERE job = 'old'; ALTER TABLE jobs DROP COLUMN note")
    assert (db.indexes(), db.contents()) == (indexes, contents)


def test_a_migration_that_fails_changes_nothing(iopulse, db, replay):
    iopulse.run(*replay)
    drop_account(db)
    db.run("""DROP INDEX alerts_by_id;
              INSERT INTO alerts (id, state) VALUES ('a', 'firing'), ('a', 'firing')""")
    done = iopulse.run(*replay, check=False)
    assert done.returncode == 1 and "cannot migrate the tables" in done.stderr
    assert "account" not in db.rows("SELECT * FROM profiles")[0]


def test_a_newer_database_is_refused(iopulse, db, replay):
    iopulse.run(*replay)
    db.run("DROP TABLE alerts; DELETE FROM jobs;" + (
        "PRAGMA user_version = 2" if isinstance(db, SqliteFile)
        else "UPDATE iopulse_schema SET version = 2"))
    for words in replay, ["jobs", "--db", db.address]:
        done = iopulse.run(*words, check=False)
        assert done.returncode == 1 and "its schema is version 2" in done.stderr
    assert db.count("jobs") == 0


def test_another_program_s_tables_are_left_alone(iopulse, db, replay):
    db.run("CREATE TABLE jobs (id INTEGER); INSERT INTO jobs VALUES (1)")
    done = iopulse.run(*replay, check=False)
    assert done.returncode == 1 and "not a database of iopulse" in done.stderr
    assert db.rows("SELECT * FROM jobs") == [{"id": 1}]


def add_live_rows(db, name, began, ended):
    """One row in each table. Those of an unended run or alert begin long ago."""
    end = ended or "NULL"
    db.run(f"""
        INSERT INTO jobs (stream, job, start, "end") VALUES ('live-0-1', '{name}', {began}, {end});
        INSERT INTO profiles (stream, job, start, "end", seconds, final)
            VALUES ('live-0-1', '{name}', {began}, {end}, 60, {bool(ended)});
        INSERT INTO alerts (stream, id, state, time)
            VALUES ('live-0-1', '{name}', 'firing', {began});""" + (f"""
        INSERT INTO alerts (stream, id, state, time)
            VALUES ('live-0-1', '{name}', 'resolved', {end});
        INSERT INTO load (stream, fs, start, "end") VALUES ('live-0-1', '{name}', {end} - 1, {end});
        INSERT INTO fullness (stream, fs, start, time) VALUES ('live-0-1', '{name}', {end}, {end});
        INSERT INTO daily_totals (stream, fs, day) VALUES ('live-0-1', '{name}', {end})"""
                                                                    if ended else ""))


def live_rows(db):
    return {table: sorted(row["name"] for row in db.rows(
        f"SELECT {key.split(',')[0]} AS name FROM {table} WHERE stream = 'live-0-1'"))
        for table, key in KEYS.items()}


def test_retention_deletes_only_what_is_over_and_old(iopulse, db, replay):
    now = int(time.time())
    iopulse.run(*replay)
    add_live_rows(db, "old", MIDNIGHT, now - 32 * DAY)
    add_live_rows(db, "recent", MIDNIGHT, now - 29 * DAY)
    add_live_rows(db, "open", MIDNIGHT, None)
    everything = live_rows(db)
    iopulse.run(*replay)
    assert live_rows(db) == everything
    iopulse.run(*replay, "-o", "database.load_retention=30d")
    assert live_rows(db) == {**everything, "load": ["recent"]}
    iopulse.run(*replay, "-o", "database.retention=30d", "-o", "database.load_retention=7d")
    assert live_rows(db) == {
        "jobs": ["open", "recent"], "profiles": ["open", "recent"], "load": [],
        "daily_totals": ["old", "recent"], "totals": ["old", "recent"],
        "fullness": ["old", "recent"], "alerts": ["open", "recent", "recent"]}


def test_an_old_archive_is_kept_from_the_day_of_its_replay(iopulse, db, replay):
    month = ("-o", "database.retention=30d")
    iopulse.run(*replay, *month)
    contents = db.contents()
    assert len(contents["profiles"]) == 1 and len(contents["load"]) == 6

    def run_after(days):
        db.run(f"UPDATE replays SET stored = stored - {days * DAY}")
        other = iopulse.folder / "other.log"
        other.write_text(small_archive().log.replace("_fs_ work", "_fs_ home"))
        iopulse.run("replay", other, "--db", db.address, *month)
        return [db.count(f"{table} WHERE fs = 'work'") for table in ("profiles", "load", "totals")]
    assert run_after(29) == [1, 6, 1]
    assert run_after(2) == [0, 0, 1] and db.count("jobs") == 0


def test_a_sweep_takes_as_many_steps_as_it_needs(iopulse, db, replay):
    iopulse.run(*replay)
    db.run("""WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
              INSERT INTO jobs (stream, job, start, "end")
              SELECT 'live-0-1', i, i / 7, CASE WHEN i % 2 = 0 THEN i END FROM n""")
    iopulse.run(*replay, "-o", "database.retention=1d")
    assert db.count("jobs WHERE job != '7' OR stream = 'live-0-1'") == 3000
    assert db.count('jobs WHERE "end" IS NULL') == 3000
