"""The files of each format version, in tests/golden, open in the present programs."""

import gzip
import subprocess
import tarfile

import msgpack
import pytest

import golden
from databases import SqliteFile
from fake_node import SECTOR, Inbox, stored_totals
from golden import publish
from harness import of_type, wait_for
from probe_history import GIB
from processing import Site
from small import WRITTEN, small_archive


@pytest.fixture(params=sorted(path.name for path in golden.GOLDEN.glob("v*")))
def files(request):
    return golden.GOLDEN / request.param


def changes(records):
    return [(alert["rule"], alert["state"], alert["job"]) for alert in of_type(records, "alert")
            if alert["severity"] != "info" and alert["fs"] == "work"]


def stored_records(iopulse, db):
    return [record for command in ("jobs", "filesystems", "alerts")
            for record in iopulse.json(command, "--db", db)]


def check_totals(records):
    totals = {record["side"]: record["all"] for record in of_type(records, "totals")
              if record["fs"] == "work"}
    assert {side: counts["write_bytes"] for side, counts in totals.items()} == golden.TOTALS
    assert totals["client"]["meta"]["stat"] == golden.STATS


def check_story(records, ended_before=()):
    check_totals(records)
    profiles = {(profile["job"], profile["side"]): profile
                for profile in of_type(records, "profile") if profile["fs"] == "work"}
    assert {key: profile["write"]["bytes"] for key, profile in profiles.items()} == {
        key: size for key, size in golden.JOBS.items() if key[0] not in ended_before}
    second = profiles["2", "client"]
    assert (second["user"], second["final"], second["seconds"], second["intensity"]) == (
        "bob", True, 720, 1)
    assert second["write"]["bandwidth_max"] == 3 << 20 and "metadata_storm" in second["flags"]
    assert profiles["2", "server"]["latency"]["write"] == pytest.approx(0.002)


def check_whole_story(records):
    check_story(records)
    assert sorted(changes(records)) == golden.ALERTS
    assert [record["bytes_share"] for record in of_type(records, "fullness")] == [0.25]


def check_signatures(database):
    assert [tuple(row.values()) for row in database.rows(
        "SELECT pattern, bytes FROM signatures WHERE job = '77' ORDER BY 1")] == golden.SIGNATURES
    assert database.rows("SELECT file FROM layouts") == [{"file": "/s/f"}]
    assert database.rows("SELECT shared_files FROM traces") == [{"shared_files": 1}]


def check_transients(records, fs):
    found = {each["time"]: each["causes"] for each in of_type(records, "transient")
             if each["fs"] == fs}
    assert sorted(found.items())[:2] == golden.TRANSIENTS


def check_database(iopulse, database):
    check_whole_story(stored_records(iopulse, database.address))
    check_signatures(database)
    assert "strided reads of 1 MiB" in iopulse.run("job", 77, "--db", database.address).stdout
    trends = iopulse.json("trends", "--db", database.address)
    for fs in "live", "replayed":
        check_transients(trends, fs)
        rows = database.rows(f"SELECT rate FROM observations WHERE fs = '{fs}' ORDER BY start")
        assert [row["rate"] / GIB for row in rows] == pytest.approx(
            [row["gibps"] for row in golden.probes(fs)])


def results_of(site):
    return [{"type": kind, **fields}
            for _, kind, _, fields in (msgpack.unpackb(m.value()) for m in site.read("results"))]


def open_sqlite(files, path):
    path.write_bytes(gzip.decompress((files / "sqlite.db.gz").read_bytes()))
    return SqliteFile(path)


def tables_of(database):
    return {row["name"]
            for row in database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}


def test_input_messages_are_processed(iopulse, kafka, files):
    site = Site(iopulse, kafka, timed=True)
    for topic in "input", "traces":
        publish(site, topic, golden.load_topic(files / f"{topic}.topic.gz"))
    site.drain()
    assert site.said == ""
    check_database(iopulse, SqliteFile(site.db))


def test_result_and_alert_messages_are_read(iopulse, kafka, files):
    site = Site(iopulse, kafka)
    for topic in "results", "alerts":
        publish(site, topic, golden.load_topic(files / f"{topic}.topic.gz"))
    site.drain()
    check_database(iopulse, SqliteFile(site.db))
    assert changes(iopulse.json("alerts", *kafka.flags, "--from-beginning", "--until-end")) == (
        golden.ALERTS)


def test_a_checkpoint_is_resumed(iopulse, kafka, files):
    """The input before it is blanked, so the first half can come only from the checkpoint."""
    site = Site(iopulse, kafka, timed=True)
    state = golden.load_topic(files / "state.topic.gz")
    publish(site, "state", state)
    for topic, partition in ("input", b"0/"), ("traces", b"1000000/"):
        offset = max(int(key.split(b"/")[1]) for _, key, _, _ in state if key.startswith(partition))
        rows = golden.load_topic(files / f"{topic}.topic.gz")
        assert 0 < offset < len(rows)
        publish(site, topic, [[row[0], None, b"gone", []] for row in rows[:offset]] + rows[offset:])
    site.drain()
    assert site.said == ""
    check_signatures(SqliteFile(site.db))
    check_transients(results_of(site), "live")
    records = stored_records(iopulse, site.db)
    check_story(records, ended_before=["1"])
    [resolved] = [alert for alert in of_type(records, "alert") if alert["rule"] == "metadata_storm"]
    fired = golden.load_topic(files / "alerts.topic.gz")
    assert resolved["state"] == "resolved" and resolved["id"].encode() in [row[1] for row in fired]


def test_a_spool_is_sent_and_its_baselines_go_on(agent, iopulse, kafka, files):
    node = golden.spooling_node(agent)
    node.state_dir.mkdir()
    with tarfile.open(files / "spool.tar.gz") as tar:
        for member in tar:
            (node.state_dir / member.name).write_bytes(tar.extractfile(member).read())
    expected = {"local": golden.SPOOLED["local"] + 5 * SECTOR, "work": golden.SPOOLED["work"] + 11}
    node.write(expected["local"] // SECTOR)
    golden.show_job(node, expected["work"])
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        service = node.start(*inbox.flags)
        wait_for(lambda: inbox.written() == expected, "the spool, and what was written since")
        service.stop()
        assert [m.written for m in inbox.read() if m.fs == "local" and m.written] == [
            golden.SPOOLED["local"], 5 * SECTOR]
        assert sorted(m.written for m in inbox.read() if m.fs == "work" and m.written) == [
            11, golden.SPOOLED["work"]]
        assert stored_totals(inbox.process()) == expected


def test_an_archive_is_replayed(iopulse, files):
    records = iopulse.json("replay", files / "archive", "--strict")
    check_whole_story(records)
    check_transients(records, "live")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_database_is_read_and_written_to(iopulse, files, tmp_path, request, kind):
    if kind == "sqlite":
        database = open_sqlite(files, tmp_path / "io.db")
    else:
        database = request.getfixturevalue("postgres").database()
        database.run(gzip.decompress((files / "postgres.sql.gz").read_bytes()).decode())
    check_database(iopulse, database)
    assert "bob" in iopulse.run("job", "2", "--db", database.address).stdout
    before = iopulse.json("jobs", "--db", database.address, "--detail")
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", database.address)
    after = iopulse.json("jobs", "--db", database.address, "--detail")
    assert [profile for profile in after if profile["job"] != "7"] == before
    assert [profile["write"]["bytes"] for profile in after if profile["job"] == "7"] == [WRITTEN]


def test_every_table_has_golden_rows(iopulse, tmp_path):
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", "new.db")
    lacking = tables_of(SqliteFile(tmp_path / "new.db"))
    assert "profiles" in lacking
    for files in golden.GOLDEN.glob("v*"):
        database = open_sqlite(files, tmp_path / f"{files.name}.db")
        lacking -= set(filter(database.count, tables_of(database)))
    assert not lacking, "add them to the story; see tests/golden/README.md"


def test_the_script_does_not_replace_a_versions_files(tmp_path):
    (tmp_path / "sqlite.db.gz").write_text("kept")
    done = subprocess.run([golden.GOLDEN / "make", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and "--force replaces them" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
