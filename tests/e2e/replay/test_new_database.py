"""A replay builds a new SQLite database in a file without a name, and names it when it is whole."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from archives import MIB, MIDNIGHT, reading_line
from databases import SqliteFile
from harness import environment, wait_for
from small import NODES


@pytest.fixture
def db(tmp_path):
    (tmp_path / "out").mkdir()
    return SqliteFile(tmp_path / "out/io.db")


def words(iopulse, db, fs):
    """The log has a long gap, of which a replay warns between computing and storing."""
    (iopulse.folder / f"{fs}.log").write_text("".join(
        reading_line(NODES[0], fs, MIDNIGHT + time, write_bytes=time * MIB, write_ops=time)
        for time in [*range(0, 600, 60), *range(30000, 30600, 60)]))
    return ["replay", f"{fs}.log", "--db", db.address, "--format", "none"]


def files_beside(db):
    return sorted(os.listdir(db.address.parent))


def written(db):
    return {row["fs"]: row["unattributed_write_bytes"] // MIB
            for row in db.rows("SELECT * FROM totals")}


def has_draft(process, db):
    with suppress(FileNotFoundError):
        return any(os.readlink(fd).startswith(f"{db.address.parent}/#")
                   for fd in Path(f"/proc/{process.pid}/fd").iterdir())


@contextmanager
def held_before_storing(iopulse, db, fs):
    """Its warning waits for room in a full pipe."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(reader, True)
    os.set_blocking(writer, True)
    process = subprocess.Popen(iopulse.command(*words(iopulse, db, fs)), cwd=iopulse.folder,
                               env=environment({}), stderr=writer)
    with process, open(reader, "rb") as pipe:
        os.close(writer)
        wait_for(lambda: has_draft(process, db), "the draft")
        yield process
        pipe.read()


def test_a_draft_equals_a_database_that_was_written_in_place(iopulse, db, tmp_path):
    in_place = SqliteFile(tmp_path / "empty.db")
    in_place.address.touch()
    for each in db, in_place:
        iopulse.run(*words(iopulse, each, "work"))
    assert files_beside(db) == ["io.db"] and db.address.stat().st_mode & 0o777 == 0o600
    assert db.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert (db.contents(), db.indexes()) == (in_place.contents(), in_place.indexes())
    assert written(db) == {"work": 30540}


def many_rows(iopulse, db):
    """Its rows of load fill more pages than SQLite's cache holds, and take many batches."""
    (iopulse.folder / "long.log").write_text("".join(
        reading_line(NODES[0], "work", MIDNIGHT + time, write_bytes=time * MIB, write_ops=time)
        for time in range(0, 60060, 60)))
    return ["replay", "long.log", "--db", db.address, "--format", "none", "-o", "load.interval=1s"]


def failure_of(iopulse, arguments, **how):
    result = subprocess.run(iopulse.command(*arguments), cwd=iopulse.folder, env=environment({}),
                            capture_output=True, text=True, **how)
    assert result.returncode == 1
    return result.stderr


def test_a_large_draft_is_whole(iopulse, db):
    iopulse.run(*many_rows(iopulse, db))
    assert db.address.stat().st_size > 9 * MIB
    assert db.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert db.count(f"load WHERE abs(rate_write_bytes - {MIB}) < 1") == db.count("load") == 60000


def test_a_row_that_fails_among_many_stores_nothing(iopulse, db):
    iopulse.run(*words(iopulse, db, "home"))
    with closing(sqlite3.connect(db.address)) as site:
        site.execute("CREATE TRIGGER picky BEFORE INSERT ON load"
                     f" WHEN new.start = {MIDNIGHT + 9000}"
                     " BEGIN SELECT RAISE(ABORT, 'not this one'); END")
    before = db.contents()
    assert "io.db: not this one" in failure_of(iopulse, many_rows(iopulse, db))
    assert db.contents() == before


def test_a_draft_that_cannot_be_written_leaves_no_file(iopulse, db):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB // 4, MIB // 4))

    arguments = [*words(iopulse, db, "work"), "-o", "load.interval=1s"]
    assert "io.db: disk I/O error" in failure_of(iopulse, arguments, preexec_fn=limit_files)
    assert files_beside(db) == []


def test_a_killed_replay_leaves_no_file(iopulse, db):
    with held_before_storing(iopulse, db, "work") as process:
        process.kill()
    assert files_beside(db) == []


def test_two_replays_into_one_new_name_lose_nothing(iopulse, db):
    with held_before_storing(iopulse, db, "work") as slower:
        iopulse.run(*words(iopulse, db, "home"))
    assert slower.returncode == 0
    assert written(db) == {"work": 30540, "home": 30540}
    assert db.count("replays WHERE state IS NOT NULL") == 2 and files_beside(db) == ["io.db"]


def test_a_link_to_a_file_that_is_not_there_yet_is_followed(iopulse, db, tmp_path):
    db.address.symlink_to("../elsewhere.db")
    iopulse.run(*words(iopulse, db, "work"))
    assert db.address.is_symlink()
    assert written(SqliteFile(tmp_path / "elsewhere.db")) == {"work": 30540}


def test_the_log_of_a_deleted_database_does_no_harm(iopulse, db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript("PRAGMA journal_mode = WAL; CREATE TABLE old (x)")
        shutil.copy(tmp_path / "old.db-wal", f"{db.address}-wal")
    iopulse.run(*words(iopulse, db, "work"))
    assert written(db) == {"work": 30540} and files_beside(db) == ["io.db"]
