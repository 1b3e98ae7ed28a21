"""Among many running jobs, timelines go out in turns, and the database waits for those."""

import json

import pytest

import wire
from archives import MIB, MIDNIGHT
from databases import SqliteFile
from harness import wait_for
from processing import Site

IN_THREE_TURNS = ("-o", "profile.timelines=2")


def messages(minutes, jobs=6, ends=None):
    """Job N writes 1 MiB/s on node nN. `ends` has the minutes at which some of them end."""
    feed, agent, ends = wire.Reporter("feed"), wire.Reporter("all", "work"), ends or {}
    yield feed.message([wire.job(str(job), MIDNIGHT, nodes=[f"n{job}"]) for job in range(jobs)])
    for now in range(MIDNIGHT + 60, MIDNIGHT + 60 * minutes + 1, 60):
        yield feed.message([wire.job(str(job), MIDNIGHT, now, [f"n{job}"])
                            for job, end in ends.items() if now == MIDNIGHT + 60 * end],
                           progress=wire.progress(now))
        yield agent.message(samples=[wire.sample(f"n{job}", now - 60, now, write_bytes=60 * MIB)
                                     for job in range(jobs)], progress=wire.progress(now))


def follow(site, db, minutes):
    """Unlike --until-end, a stop does not send every running job's timeline."""
    service = site.start("--db", db.address, *IN_THREE_TURNS)
    wait_for(lambda: db.is_made() and db.count("load") == minutes, "the last minute's load")
    service.stop()


def sent(site, job="0"):
    """For each minute of which a profile went out, whether it had its timeline."""
    return {fields["seconds"] / 60: fields["timeline"]["write_bytes"] is not None
            for kind, _, fields in site.results().history
            if kind == "profile" and fields["job"] == job}


@pytest.mark.parametrize("jobs, options, minutes, whole", [
    (6, (), range(1, 41), range(1, 41)),
    (6, IN_THREE_TURNS, range(1, 41), [1, 2, *range(4, 41, 3)]),
    (14, IN_THREE_TURNS, [*range(1, 11), 12, 14, 15, 17, 19, 21, 22, 24, 26, 28, 29, 31, 33, 35, 36,
                          38, 40], [1, 2, 4, 8, 15, 22, 29, 36, 40]),
    (40, IN_THREE_TURNS, [*range(1, 11), *range(13, 41, 3)], [1, 2, 4, 8, 16, 31, 40])])
def test_timelines_go_out_in_turns(iopulse, kafka, jobs, options, minutes, whole):
    site = Site(iopulse, kafka).send(messages(40, jobs))
    site.drain(*options)
    assert sent(site) == {minute: minute in whole for minute in minutes}


def test_a_restart_keeps_the_turns(iopulse, kafka):
    site, everything = Site(iopulse, kafka), list(messages(20))
    twin = site.twin().send(everything)
    expected = twin.drain(*IN_THREE_TURNS)
    follow(site.send(everything[:23]), SqliteFile(site.db), 11)
    assert site.send(everything[23:]).drain(*IN_THREE_TURNS) == expected
    assert sent(site) == sent(twin)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_database_has_figures_and_timelines_of_one_time(iopulse, kafka, request, engine):
    site = Site(iopulse, kafka).send(messages(30, 40, ends={1: 28}))
    db = SqliteFile(site.db) if engine == "sqlite" else request.getfixturevalue(engine).database()
    follow(site, db, 30)
    running, ended = db.rows("SELECT * FROM profiles WHERE job IN ('0', '1') ORDER BY job")
    for row, minutes in (running, 16), (ended, 28):
        assert (row["seconds"], row["write_bytes"]) == (60 * minutes, 60 * minutes * MIB)
        assert json.loads(row["timeline"])["write_bytes"] == [MIB] * minutes
    assert ended["final"] and len(json.loads(ended["by_node"])) == 1

    running, ended = (iopulse.run("job", job, "--db", db.address).stdout for job in "01")
    assert "the first 16m" in running and f"write {'█' * 16}  up to" in running
    assert "not yet stored up to this job's end" in ended
    assert "not yet stored" not in running
