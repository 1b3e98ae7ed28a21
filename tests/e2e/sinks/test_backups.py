"""The backups that docs/guides/rollout.md describes: a restored database catches up by itself."""

import subprocess

from databases import SqliteFile, tool
from machine import HOUR, NODES, Machine, Run
from processing import Site

MESSAGES = Machine([Run("early", 0, 900, NODES), Run("across", 900, 2400, NODES)], HOUR).input()


def check_restoring(site, original, restored, copy):
    def drain(db):
        site.iopulse.run("run", *site.topics.flags, "--db", db.address, "--until-end")
    site.send(MESSAGES[:len(MESSAGES) // 2])
    drain(original)
    copy()
    site.send(MESSAGES[len(MESSAGES) // 2:])
    drain(original)
    assert 0 < restored.count("load") < original.count("load")
    drain(restored)
    assert restored.contents() == original.contents()


def test_sqlite(iopulse, kafka, tmp_path):
    original, restored = SqliteFile(tmp_path / "io.db"), SqliteFile(tmp_path / "copy.db")
    check_restoring(Site(iopulse, kafka, timed=True), original, restored,
                    lambda: original.run(f"VACUUM INTO '{restored.address}'"))


def test_postgres(iopulse, kafka, postgres):
    original, restored = postgres.database(), postgres.database()
    check_restoring(Site(iopulse, kafka, timed=True), original, restored, lambda: restored.run(
        subprocess.check_output(**tool("pg_dump", original.address, text=True))))
