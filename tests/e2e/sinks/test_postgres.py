"""PostgreSQL holds and gives what SQLite does, whatever happens to the server."""

import random
import signal
import subprocess
import time

import msgpack
import pytest

from archives import MIDNIGHT, Archive, random_archive
from databases import PASSWORD, PostgresDatabase, SqliteFile
from harness import json_lines, wait_for
from machine import HOUR, Machine, random_runs, slices
from probe_history import contended, save
from processing import LONG, Site
from small import JOB, NODES, small_archive

ORDERS = "start bytes read write peak ops meta intensity small duration".split()
OUTAGE = 60 if LONG else 1
IMPATIENT = ("-o", "database.timeout=2s")
# As on most servers, "a" sorts before "B" there.
LINGUISTIC = "LOCALE_PROVIDER icu ICU_LOCALE 'en'"


@pytest.fixture
def both(postgres, tmp_path):
    return SqliteFile(tmp_path / "io.db"), postgres.database(LINGUISTIC)


def same_output(iopulse, both, *words):
    first, second = (iopulse.run(*words, "--db", db.address) for db in both)
    assert (first.stdout, first.stderr) == (second.stdout, second.stderr), words
    return first.stdout


def publish(site, kind, stream="live-0-1", **fields):
    """A result as a processor would send it. A surrogate stands for a byte that is not UTF-8."""
    site.publisher.producer.produce(
        site.topics.name("results"), partition=0,
        value=msgpack.packb([1, kind, stream, fields], unicode_errors="surrogateescape"))


def drain(site, *databases):
    site.publisher.flush()
    for db in databases:
        site.iopulse.run("run", *site.topics.flags, "--db", db.address, "--until-end")


def test_replays_leave_the_same_rows_and_answers(iopulse, tmp_path, both):
    jobs = [JOB._replace(id=name, nodes=NODES[:1]) for name in ("a", "B", "70_1", "70_2")]
    archives = [small_archive(jobs, range(3, 7)), small_archive(jobs), small_archive(jobs),
                Archive([line.replace(" _fs_ ", " _fs_ odd") for line in random_archive(2).lines],
                        random_archive(2).jobs)]
    for archive in archives:
        for db in both:
            iopulse.run("replay", *archive.write(tmp_path), "--db", db.address)
    contents = both[0].contents()
    assert both[1].contents() == contents and len(contents["profiles"]) > 7
    commands = [*(["jobs", "--sort", order, "--format", "csv"] for order in ORDERS),
                ["jobs", "--detail", "--format", "json"], ["job", "70"], ["job", "B"],
                ["jobs", "--user", "u1", "--fs", "work", "--cluster", "c", "--limit", 3, "--since",
                 MIDNIGHT, "--until", MIDNIGHT + 99, "--min-duration", "1m"],
                ["filesystems"], ["filesystems", "--daily", "--since", 1, "--format", "json"]]
    for words in commands:
        assert same_output(iopulse, both, *words), words


def test_extremes_and_any_text_come_back_exactly(iopulse, kafka, both, postgres):
    most, start = 2**63 - 1, 1699920000.000001
    names = ["it's \"x\"; DROP TABLE jobs; --", "a\nb\tc\\n\\", "\x1b[2J$1 ?1 :job", "k=v,%s",
             "żółw 🐢", "caf\udce9\udcff", ""]
    site = Site(iopulse, kafka)
    for number, name in enumerate(names):
        publish(site, "profile", job=str(number), name=name, flags=[name], fs="work", side="client",
                start=start, end=4102444799.999999, seconds=1 / 3, revision=1,
                read={"bytes": most - number}, write={"bytes": most, "ops": most + 1})
    raw = postgres.database("ENCODING SQL_ASCII")
    drain(site, *both, raw)
    for db in *both, raw:
        profiles = iopulse.json("jobs", "--sort", "read", "--db", db.address)
        assert [(row["name"], row["flags"]) for row in profiles] == \
            [(name, [name]) for name in [*names[:5], r"caf\xe9\xff", ""]]
        assert [row["read"]["bytes"] for row in profiles] == [most - i for i in range(len(names))]
        assert {(row["start"], row["end"], row["write"]["ops"]) for row in profiles} == \
            {(start, 4102444799.999999, None)}
    for number, name in enumerate(names[:-1]):
        assert f'"job":"{number}"' in same_output(iopulse, both, "jobs", "--name", name,
                                                  "--format", "json")
    assert "\x1b" not in same_output(iopulse, both, "jobs")
    assert both[0].contents() == both[1].contents()


def test_revisions_partitions_and_fullness(iopulse, kafka, both):
    site = Site(iopulse, kafka)
    for stream, written in [("live-0-1", 1), ("live-0-2", 2), ("live-1-1", 4), ("live-77", 8),
                            ("live-78", 16), ("replay-1", 32), (None, 64)]:
        publish(site, "totals", stream, fs="work", side="client", day=MIDNIGHT, first=MIDNIGHT,
                last=MIDNIGHT + 60, samples=written, revision=1, all={"write_bytes": written})
    for revision in 1, 3, 2:
        publish(site, "run", job="1", start=MIDNIGHT, samples=0, revision=revision,
                name=f"r{revision}")
        publish(site, "fullness", fs="work", start=MIDNIGHT, time=MIDNIGHT, revision=revision,
                bytes_share=revision / 10)
    drain(site, *both)
    contents = both[1].contents()
    assert contents == both[0].contents()
    assert [row["name"] for row in contents["jobs"]] == ["r3"]
    totals, fullness = iopulse.json("filesystems", "--db", both[1].address)
    assert (totals["all"]["write_bytes"], fullness["bytes_share"]) == (2 + 4 + 8 + 16, 0.3)


def test_alerts_are_stored_once_and_filtered_alike(iopulse, kafka, both):
    site = Site(iopulse, kafka)
    alerts = [("a", "resolved", 5, "critical"), ("a", "firing", 5, "critical"),
              ("B", "firing", 5, "info"), ("c", "firing", 1, "warning"),
              ("c", "resolved", 9, "warning")]
    for name, state, after, severity in alerts * 2:
        publish(site, "alert", id=name, state=state, time=MIDNIGHT + after, severity=severity,
                rule=f"rule_{name}", user=name, job=name, fs=name, replayed=True)
    drain(site, *both)

    def listed(*flags):
        printed = same_output(iopulse, both, "alerts", *flags, "--format", "json")
        return " ".join(alert["id"] + "+-"[alert["state"] == "resolved"]
                        for alert in json_lines(printed))
    assert listed() == "c+ B+ a+ a- c-"
    assert listed("--limit", 2) == "a- c-"
    assert listed("--severity", "warning") == "c+ a+ a- c-"
    assert listed("--severity", "critical") == "a+ a-"
    assert listed("--firing") == "B+"
    assert listed("--firing", "--until", MIDNIGHT + 9) == "c+ B+"
    assert listed("--since", MIDNIGHT + 5, "--rule", "rule_c") == "c-"
    assert listed("--user", "B", "--job", "B", "--fs", "B") == "B+"


def test_a_replay_neither_resolves_nor_hides_a_live_alert(iopulse, kafka, both):
    site = Site(iopulse, kafka)
    live, replay = [("firing", False)], [("firing", True), ("resolved", True)]
    for name, changes in dict(a=live + replay, b=replay + live,
                              c=live + replay + [("resolved", False)]).items():
        for state, replayed in changes:
            publish(site, "alert", id=name, state=state, time=MIDNIGHT, replayed=replayed)
    drain(site, *both)
    for db in both:
        assert [(row["id"], row["state"], bool(row["replayed"]))
                for row in db.contents()["alerts"]] == [
            ("a", "firing", False), ("b", "firing", False), ("c", "firing", False),
            ("c", "resolved", False)]


@pytest.fixture
def live(iopulse, kafka, postgres):
    """A site, its input in four parts, an empty database, and what that should come to hold."""
    messages = Machine(random_runs(4, 2 * HOUR), 2 * HOUR, file_systems=("work", "home")).input()
    site = Site(iopulse, kafka, partitions=2, timed=True)
    twin = site.twin().send(messages)
    twin.drain()
    return site, slices(messages, 4), postgres.database(), SqliteFile(twin.db).contents()


def wait_for_more_load(db, than=0):
    wait_for(db.is_made, "the tables")
    wait_for(lambda: db.count("load") > than, "more load")


def assert_complete(site, db, expected, *options):
    site.iopulse.run("run", *site.topics.flags, "--db", db.address, "--until-end", *options)
    assert db.contents() == expected
    assert db.rows('SELECT sum("offset") AS n FROM positions') == [{"n": len(site.read("results"))}]


def test_a_server_that_crashes_or_hangs_costs_nothing(live, postgres):
    site, parts, db, expected = live
    service = site.send(parts[0]).start("--db", db.address, *IMPATIENT)
    wait_for_more_load(db)
    with postgres.down():
        site.send(parts[1])
        service.wait_to_say("Connection refused")
        time.sleep(OUTAGE)
    service.wait_to_say("database: working again")
    with postgres.frozen():
        site.send(parts[2])
        service.wait_to_say("no answer for 2")
        service.wait_to_say("timeout expired")
    service.wait_to_say("database: working again", 2)
    site.send(parts[3])
    service.stop()
    assert db.shown in service.stderr() and PASSWORD not in service.stderr()
    assert_complete(site, db, expected)


def test_kills_change_no_row(live):
    site, parts, db, expected = live
    rng = random.Random(1)
    for part in slices(sum(parts[:3], []), 40 if LONG else 4):
        before = len(site.read("results"))
        service = site.send(part).start("--db", db.address, "--instance", "only")
        wait_for(lambda: len(site.read("results")) > before, "results")
        time.sleep(rng.random() / 5)
        service.kill()
    assert_complete(site.send(parts[3]), db, expected, "--instance", "only")


def test_several_processes_store_nothing_twice(live):
    site, parts, db, expected = live
    services = [site.start("--db", db.address) for _ in range(3)]
    for part in parts:
        site.send(part)
    wait_for_more_load(db, len(expected["load"]) - 20)
    for service in services:
        service.signal(signal.SIGTERM)
    for service in services:
        assert service.process.wait(90) == 0 and "database" not in service.stderr()
    assert_complete(site, db, expected)


def test_offsets_and_rows_are_stored_together_or_not_at_all(iopulse, kafka, postgres):
    site, db = Site(iopulse, kafka), postgres.database()
    drain(site, db)
    publish(site, "run", job="1", start=MIDNIGHT)
    site.publisher.flush()
    for table in "positions", "jobs":
        db.run(f"ALTER TABLE {table} ADD CONSTRAINT never CHECK (false) NOT VALID")
        service = site.start("--db", db.address)
        service.wait_to_say("violates check constraint")
        service.stop()
        assert db.count("jobs") == db.count('positions WHERE "offset" > 0') == 0
        db.run(f"ALTER TABLE {table} DROP CONSTRAINT never")
    drain(site, db)
    assert db.count("jobs") == 1


def test_a_writer_waits_for_another_but_a_reader_does_not(iopulse, tmp_path, postgres):
    db = postgres.database()
    replay = ["replay", *small_archive().write(tmp_path), "--db", db.address, *IMPATIENT]
    iopulse.run(*replay)
    with subprocess.Popen(**db.psql(stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as other:
        print(f"SELECT 1, pg_advisory_lock({0x696f706c});", file=other.stdin, flush=True)
        other.stdout.readline()
        assert "database is locked" in iopulse.run(*replay, check=False).stderr
        assert len(iopulse.json("jobs", "--db", db.address)) == 1


def test_a_reader_needs_only_select_and_a_writer_need_not_own(iopulse, tmp_path, postgres):
    db = postgres.database()
    replay = ["replay", *small_archive().write(tmp_path), "--db"]
    guest = PostgresDatabase(postgres, db.name, "guest")
    db.run(f"CREATE USER guest PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM public")

    def refusal(*words):
        done = iopulse.run(*words, guest.address, check=False)
        assert done.returncode == 1
        return done.stderr
    assert "nothing is stored in it yet" in refusal("jobs", "--db")
    assert f"cannot make the tables: {guest.shown}: permission denied" in refusal(*replay)
    iopulse.run(*replay, db.address)
    assert "permission denied" in refusal("jobs", "--db")
    db.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest")
    assert same_output(iopulse, (db, guest), "job", "7")
    assert "permission denied for table" in refusal(*replay)
    db.run("GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO guest")
    iopulse.run(*replay, guest.address)


def test_an_encoding_that_cannot_hold_every_name_is_refused(iopulse, tmp_path, postgres):
    db = postgres.database("ENCODING LATIN1")
    done = iopulse.run("replay", *small_archive().write(tmp_path), "--db", db.address, check=False)
    assert done.returncode == 1 and "LATIN1" in done.stderr and "createdb" in done.stderr
    assert not db.is_made()


@pytest.mark.parametrize("url, message", [
    ("postgresql://iopulse:hush@{}/postgres", "password authentication failed"),
    ("postgres://iopulse@{}/postgres?password=hush", "password authentication failed"),
    ("postgresql://iopulse:hush%zz@{}/postgres", "write @ as %40"),
    ("postgresql://iopulse:a@hush@{}/postgres", "write @ as %40"),
    ("postgresql://iopulse:hush/hush@{}/postgres", "write @ as %40"),
    ("postgresql://{}?password=hush@hush", "write @ as %40"),
    ("postgresql://{}/postgres?password=a&hush=hush", "write @ as %40"),
    ("postgresql://iopulse:hush", "write @ as %40"),
    ("postgresql:/iopulse:hush@{}/postgres", "--db takes"),
    ("mysql://iopulse:hush@{}/postgres", "--db takes"),
    ("dbname=io password=hush", "--db takes"),
])
def test_a_password_is_never_repeated(iopulse, postgres, url, message):
    done = iopulse.run("jobs", "--db", url.format(f"127.0.0.1:{postgres.port}"), check=False)
    assert done.returncode == 1 and message in done.stderr
    assert "hush" not in done.stdout + done.stderr and done.stderr.count("\n") == 1


def test_probes_give_the_same_trends_and_alerts(iopulse, tmp_path, both):
    save(tmp_path / "probes.csv", contended(120, fs="a") + contended(90, fs="B", seed=2))
    for db in both:
        iopulse.run("replay", "probes.csv", "--db", db.address)
    assert same_output(iopulse, both, "trends", "--all", "--format", "json") == \
        iopulse.run("trends", "probes.csv", "--all", "--format", "json").stdout
    assert "slow_period" in same_output(iopulse, both, "alerts", "--fs", "a")
    for number, db in enumerate(both):
        iopulse.run("report", "--db", db.address, "--out", number)
    assert (tmp_path / "0/trends.html").read_text() == (tmp_path / "1/trends.html").read_text()


def test_a_probe_is_replaced_by_a_correction_and_not_by_a_poorer_copy(iopulse, kafka, both):
    site = Site(iopulse, kafka)
    measured = {"attributes": [{"name": "load", "value": 1.0, "low_is_bad": False}]}
    joined = {"side": "server", **measured}
    pairs = [(joined, {}), (joined, measured), (measured, {}), ({}, joined),
             (joined, {"rate": 7.0})]
    for start, pair in enumerate(pairs, MIDNIGHT):
        for revision, fields in enumerate(pair, 1):
            publish(site, "observation", **{"fs": "a", "motif": "m", "op": "read", "rate": 5.0,
                                            "start": start, "revision": revision, **fields})
    drain(site, *both)
    for db in both:
        assert [(row["revision"], row["rate"])
                for row in db.rows("SELECT * FROM observations ORDER BY start")] == \
            [(1, 5), (1, 5), (1, 5), (2, 5), (2, 7)]
