"""A sink that cannot write holds up nobody else, and catches up."""

import sqlite3
from contextlib import closing

from harness import wait_for
from machine import HOUR, Machine, random_runs, slices
from processing import Site, differences, stored


def test_locked_database_does_not_stop_the_printed_output(iopulse, kafka):
    first, second = slices(Machine(random_runs(4, HOUR), HOUR).input(), 2)
    site = Site(iopulse, kafka, timed=True)
    expected = site.twin().send(first + second).drain()
    service = site.send(first).start("--db", site.db, "--format", "json", "--records", "load")
    site.wait_for_row("SELECT * FROM load")
    with closing(sqlite3.connect(site.db, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        site.send(second)
        wait_for(lambda: len(service.records("load")) == 60, "the printed load")
        service.wait_to_say("locked")
        assert other.execute("SELECT count(*) FROM load").fetchone()[0] < 60
    wait_for(lambda: not differences(expected, stored(site.db)), "the database to catch up")
    service.stop()
    assert len(service.records("load")) == 60
