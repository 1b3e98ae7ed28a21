"""The files of each format version, in tests/golden, open in the present programs."""

import gzip
import json
import subprocess
import time

import msgpack
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

import golden
import sink_position
from alerting import AlertTopic, alert
from databases import SqliteFile
from fake_node import SECTOR, FakeNode, Inbox, stored_totals
from fake_slurm import FakeSlurm, row
from golden import publish
from harness import json_lines, of_type, wait_for
from mail_server import MailServer
from probe_history import GIB
from processing import Site
from public_names import public_names
from scenario import MIB, at
from small import WRITTEN, small_archive
from tiers import with_server
from tracing import read_at


@pytest.fixture(params=sorted(path.name for path in golden.GOLDEN.glob("v*")))
def files(request):
    return golden.GOLDEN / request.param


def changes(records):
    return [(each["rule"], each["state"], each["job"]) for each in of_type(records, "alert")
            if each["severity"] != "info" and each["fs"] == "work"]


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


@pytest.mark.parametrize("path", sorted(golden.GOLDEN.glob("v*/notifications.topic.gz")),
                         ids=lambda path: path.parent.name)
def test_silences_and_sent_mails_are_remembered(iopulse, kafka, path):
    """Each entry begins with its expiry, which is moved on by the file's age."""
    def renewed(sent, key, value, headers):
        until, rest = value.split(b"\n", 1)
        return sent, key, b"%d\n%s" % (int(until) + time.time_ns() // 1000 - 1000 * sent,
                                       rest), headers
    publish(Site(iopulse, kafka), "notifications",
            [renewed(*row) if row[2] else row for row in golden.load_topic(path)])
    assert [(each["job"], each["reason"]) for each in iopulse.json("silence", "list", *kafka.flags)
            ] == [("2", "agreed")]
    with MailServer() as smtp:
        AlertTopic(iopulse, kafka).send(alert(3, job="1"), alert(4, job="2"), alert(5)).drain(
            *smtp.start().flags, "-o", "mail.to=hpc@example.org")
    assert smtp.subjects() == ["hpc@example.org metadata_storm on work, job 5, user ada"]


def blanked(rows):
    return [[sent, None, b"gone", []] for sent, *_ in rows]


def resume(site, files, *flags, topics=("input",)):
    """The input before the checkpoint is blanked, so the first half can come only from that."""
    state = golden.load_topic(files / "state.topic.gz")
    publish(site, "state", state)
    for topic in topics:
        partition = {"input": b"0/", "traces": b"1000000/"}[topic]
        offset = max(int(key.split(b"/")[1]) for _, key, _, _ in state if key.startswith(partition))
        rows = golden.load_topic(files / f"{topic}.topic.gz")
        assert 0 < offset < len(rows)
        publish(site, topic, blanked(rows[:offset]) + rows[offset:])
    stored = site.drain(*flags)
    assert site.said == ""
    return stored


def test_a_checkpoint_is_resumed(iopulse, kafka, files):
    site = Site(iopulse, kafka, timed=True)
    resume(site, files, topics=("input", "traces"))
    check_signatures(SqliteFile(site.db))
    check_transients(results_of(site), "live")
    records = stored_records(iopulse, site.db)
    check_story(records, ended_before=["1"])
    [resolved] = [alert for alert in of_type(records, "alert") if alert["rule"] == "metadata_storm"]
    fired = golden.load_topic(files / "alerts.topic.gz")
    assert resolved["state"] == "resolved" and resolved["id"].encode() in [row[1] for row in fired]


def test_a_checkpoint_and_a_result_of_several_messages(iopulse, kafka, files):
    state, results = (golden.load_topic(files / f"wide/{topic}.topic.gz")
                      for topic in ("state", "results"))
    assert any(key.endswith(b"/1") for _, key, _, _ in state)
    assert any("part" in dict(headers) for *_, headers in results)
    site = Site(iopulse, kafka, timed=True)
    reader = site.twin()
    publish(reader, "results", results)
    for stored in resume(site, files / "wide"), reader.drain():
        assert [(job["end"], job["hosts"]) for job in stored["jobs"]] == [
            (at(2), golden.WIDE_NODES)]


def test_the_state_of_a_plugin_from_outside_is_resumed(iopulse, kafka, files, tmp_path):
    site = Site(iopulse, kafka, timed=True)
    resume(site, files / "plugin", *golden.budget_flags(tmp_path))
    assert [(each["time"], each["value"]) for each in of_type(results_of(site), "alert")
            if each["rule"] == golden.BUDGET] == [(at(4.5), 270 * MIB)]


def test_a_sink_goes_on_from_its_position(iopulse, kafka, files, tmp_path):
    """What it has had is blanked, and then comes again as after a processor's crash."""
    admin = AdminClient({"bootstrap.servers": kafka.address})
    Site.ask(admin.create_topics,
             NewTopic(kafka.name("results"), 1, 1, config={"retention.ms": "-1"}))
    site, printed = Site(iopulse, kafka), tmp_path / "printed.jsonl"
    position = json.loads((files / "sink/position.json").read_text())
    rows = golden.load_topic(files / "sink/results.topic.gz")
    had, later = rows[:position["offset"]], rows[position["offset"]:]
    publish(site, "results", blanked(had) + had + later, timed=True)
    printed.touch()
    sink_position.commit(site, sink_position.group_of(site, "json", printed), position)
    done = iopulse.run("run", *kafka.flags, "--until-end", "-o", f"json.path={printed}",
                       "--records", "load")
    # The input that gave these results is not here, which the processor rightly notices.
    assert [line for line in done.stderr.splitlines() if ".input, partition 0" not in line] == []

    def starts_of_load(rows):
        return [fields["start"] for _, kind, _, fields in (msgpack.unpackb(row[2]) for row in rows)
                if kind == "load"]
    assert starts_of_load(had) and starts_of_load(later)
    assert [load["start"] for load in of_type(json_lines(printed.read_text()), "load")] == (
        starts_of_load(later))


def test_rejects_keep_their_form_and_are_counted(iopulse, kafka, files):
    """A reason's words may change."""
    site, rows = Site(iopulse, kafka), golden.load_topic(files / "rejects.topic.gz")
    _, key, value, headers = rows[0]
    site.publisher.send_bytes(value, partition=0)
    site.send([]).drain()
    [again] = site.read("rejects")
    assert (again.key(), again.value()) == (key, value)
    assert dict(headers).keys() <= dict(again.headers()).keys()
    publish(site, "rejects", rows)
    done = iopulse.run("doctor", *kafka.flags, "--only", "cluster", "--format=json", check=False)
    [found] = [each for each in json_lines(done.stdout) if each["check"] == "rejects"]
    assert found["summary"].startswith(f"{len(rows) + 1} in the last")


def test_a_spool_is_sent_and_its_baselines_go_on(agent, iopulse, kafka, files):
    node = golden.spooling_node(agent)
    golden.load_folder(files / "spool.tar.gz", node.state_dir)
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


def test_a_feed_sends_its_spool_and_reads_on_where_it_stopped(agent, iopulse, kafka, files):
    slurm, stopped = FakeSlurm(agent), int((files / "feed/stopped.txt").read_text())
    state = golden.load_folder(files / "feed/spool.tar.gz", agent.folder / "state")
    slurm.answer("sacct", row("6", stopped - 60, stopped + 1, "COMPLETED"),
                 row("told before", stopped - 9000, stopped - 8000, "COMPLETED"))

    def told():
        return [(job[1], job[8]) for message in inbox.read() for job in message.jobs]
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        service = slurm.start(*inbox.flags, "--state-dir", state)
        wait_for(lambda: ("6", "COMPLETED") in told(), "the end that came meanwhile")
        service.stop()
        assert told()[0][0] == "6" and told()[0][1] != "COMPLETED"
        assert {job for job, _ in told()} == {"6"}


def test_events_that_hooks_left_are_taken(agent, files):
    node = FakeNode(agent)
    golden.load_folder(files / "events.tar.gz", node.state_dir)
    service = node.start()
    wait_for(lambda: len(service.records("job")) == 2, "both events")
    assert [(job["job"], job["user"], job["nodes"], job["end"] or job["start"])
            for job in service.records("job")] == [("8", "ann", ["n1"], at(minute))
                                                   for minute in (0, 2)]


def test_signatures_are_read_ahead_along(iopulse, files):
    (iopulse.folder / "known").write_text((files / "signatures.jsonl").read_text().replace(
        '"/scratch/', f'"{iopulse.folder.resolve()}/'))
    story = read_at(iopulse, golden.PREFETCHED, "--prefetch", "known")
    assert [offset for op, offset in story if op == "prefetch"] == golden.PREFETCHED[1:]


def test_a_report_is_replaced(iopulse, files, tmp_path):
    folder = golden.load_folder(files / "report.tar.gz", tmp_path / "report")
    index = (folder / "index.html").read_text()
    assert (folder / "job-1.html").exists()
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", "io.db")
    iopulse.run("report", "--db", "io.db", "--out", folder)
    assert (folder / "index.html").read_text() != index and not (folder / "job-1.html").exists()


def test_no_public_name_has_gone(iopulse, agent, kafka, files):
    names = set((files / "names.txt").read_text().splitlines())
    assert sorted(names - public_names(iopulse, agent, kafka)) == []


def test_an_archive_is_replayed(iopulse, files):
    records = iopulse.json("replay", files / "archive", "--strict")
    check_whole_story(records)
    check_transients(records, "live")


@pytest.mark.parametrize("kind", ["sqlite", with_server("postgres")])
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
