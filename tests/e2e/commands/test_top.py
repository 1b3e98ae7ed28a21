"""iopulse top: from the database, from Kafka and from local counters; piped and on a terminal."""

import csv
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import storms
import wire
from archives import reading_line
from fake_node import FakeNode, replace
from harness import environment, of_type, wait_for
from lustre import MDT_OPERATIONS, entry, job_stats, path_of, stamped, stats, writes
from processing import Site
from scenario import MIB, Scenario, at
from snapshots import pick

START, MB = 1700000040, 1_000_000
OST, MDT = "work-OST0000", "work-MDT0000"
HOSTILE = b"=a\x1b[2J\x07\xc2\x9b\xff,\"b" + "漢".encode() * 40


def archive(folder, start=START, minutes=(0, 1, 2, 3)):
    """Each second, job n writes n MB, rsync 10 MB, and nobody 5 MB; job 9 opens 900 files. Jobs 1
    to 6 are of the account `many`, which writes more than `few` (7 and 8) though its jobs less."""
    def files(seconds):
        sizes = {**{str(n): n * MB * seconds for n in range(1, 9)}, "rsync.0": 10 * MB * seconds}
        opener = entry("9", Counter(open=900 * seconds, getattr=100 * seconds),
                       operations=MDT_OPERATIONS)
        return {path_of(OST, "stats"): stats(writes(51 * MB * seconds, 9)),
                path_of(OST): job_stats(sizes), path_of(MDT): "job_stats:\n" + opener}
    (folder / "oss.log").write_text(stamped((start + 60 * n, files(60 * n + 1)) for n in minutes))
    header = b"JobID|User|Account|Start|End|NodeList|JobName\n"
    (folder / "sacct.txt").write_bytes(header + b"".join(
        b"%d|u%d|%b|%d|%d|n%d|%b\n" % (n, n % 2, b"many" if n < 7 else b"few", start,
                                       start + 60 * minutes[-1], n,
                                       HOSTILE if n == 8 else b"big" if n == 7 else b"small")
        for n in range(1, 10)))
    return [folder / "oss.log", "--jobs", folder / "sacct.txt", "-oload.top=2"]


@pytest.fixture
def db(iopulse, tmp_path):
    iopulse.run("replay", *archive(tmp_path), "--db", "io.db")
    return ["--db", tmp_path / "io.db"]


def written(rows):
    return [(row["id"] or row["kind"], row["write_bytes"] / MB)
            for row in of_type(rows, "top")]


@pytest.mark.parametrize("group, expected", [
    ("job", [("rsync.0", 10), ("8", 8), ("7", 7), ("9", 0), ("others", 21)]),
    ("user", [("u0", 20), ("u1", 16), ("others", 10)]),
    ("account", [("many", 21), ("few", 15), ("others", 10)]),
    ("program", [("small", 21), ("rsync", 10), ("others", 15)])])
def test_groups_count_the_jobs_that_are_not_listed(iopulse, db, group, expected):
    rows = iopulse.json("top", *db, "--at", START + 70, "--group", group)
    assert written(rows) == [("total", 51), *expected, ("unattributed", 5)]
    assert [row["share"] for row in rows] == pytest.approx(
        [size / 51 for _, size in written(rows)])
    assert set(pick(rows, "start", "end", "stale")) == {(START + 60, START + 120, False)}


def test_two_runs_of_a_job_in_one_interval_are_one_entry(iopulse, tmp_path):
    (tmp_path / "mmpmon.log").write_text("".join(
        reading_line(node, "work", START + time, write_bytes=time * MB, write_ops=time)
        for time in range(0, 70, 10) for node in ("ion1", "ion2", "ion3")))
    (tmp_path / "sacct.txt").write_text("JobID|User|Start|End|NodeList\n" + "".join(
        f"{job}|ann|{START + begin}|{START + end}|{node}\n"
        for job, begin, end, node in [(1, 0, 20, "ion1"), (1, 30, 60, "ion2"), (2, 0, 40, "ion3")]))
    [load] = iopulse.json("replay", "mmpmon.log", "--jobs", "sacct.txt", "--records", "load")
    assert pick(load["jobs"], "job", "write_bytes") == [("1", 50 * MB), ("2", 40 * MB)]
    assert pick(load["users"], "user", "write_bytes") == [("ann", 90 * MB)]


def test_targets_sorting_and_a_limit(iopulse, db):
    assert written(iopulse.json("top", *db, "--group", "target")) == [
        ("total", 51), (OST, 51), (MDT, 0)]
    _, first, *_ = iopulse.json("top", *db, "--sort", "metadata")
    assert pick([first], "job", "user", "account", "share", "metadata", "main_operation",
                "main_operation_share") == [("9", "u1", "few", 1, 1000, "open", 0.9)]
    # Whoever leads another ranking is not cut off.
    assert written(iopulse.json("top", *db, "--limit", 3))[1:] == [
        ("rsync.0", 10), ("8", 8), ("9", 0), ("others", 28), ("unattributed", 5)]


def test_targets_have_their_latency(iopulse):
    scenario = Scenario(2, (), (OST, "work-OST0001")).writes(OST, 0, 2, 30, latency=0.001)
    scenario.writes("work-OST0001", 0, 2, 10, latency=0.041)
    scenario.replay(iopulse, flags=["--db", "io.db"])
    top = "top", "--db", "io.db", "--sort", "latency"
    assert pick(iopulse.json(*top), "id", "read_latency", "write_latency") == [
        (None, None, pytest.approx(0.011)), ("work-OST0001", None, pytest.approx(0.041)),
        (OST, None, pytest.approx(0.001))]
    assert re.search(r"\nwork-OST0001 .* - +41ms +-", iopulse.run(*top).stdout)
    assert iopulse.run(*top, "--group", "user", check=False).returncode == 2


def test_a_targets_metadata_latency_has_its_opens(iopulse):
    scenario = Scenario(2, (), (OST, "work-MDT0000")).writes(OST, 0, 2, 30, latency=0.005)
    scenario.does("work-MDT0000", 0, 2, opens=10, open_time_us=37e4, stat=30, meta_time_us=3e4)
    scenario.replay(iopulse, flags=["--db", "io.db"])
    rows = iopulse.json("top", "--db", "io.db", "--sort", "latency")
    assert pick(rows[1:], "id", "meta_latency") == [
        ("work-MDT0000", pytest.approx(0.01)), (OST, None)]


def test_nodes_are_the_clients_or_the_hosts_in_job_ids(iopulse):
    nodes = [f"n{number}" for number in range(1, 71)]
    scenario = Scenario(2, nodes, [OST]).job("1", 0, 2, nodes[1:]).does("n1", 0, 2, stat=900)
    for number, node in enumerate(nodes[1:], 2):
        scenario.writes(node, 0, 2, number).does(node, 0, 2, opens=1, getxattr=50)
    for raw_id, mib in ("1:5:n7", 3), ("1:6:n7", 4), ("1:5:n8", 2), ("1", 1):
        scenario.writes(OST, 0, 2, mib, raw_id)
    scenario.replay(iopulse, "load.top=2", "attribute.job_ids=%j:%u:%H,%j", flags=["--db", "io.db"])
    rows = iopulse.json("top", "--db", "io.db", "--group", "node", "--at", at(1))
    assert [(row["id"] or row["kind"], row["write_bytes"] / MIB, row["metadata"])
            for row in of_type(rows, "top")] == [
        ("total", 10, 0), ("n7", 7, 0), ("n8", 2, 0), ("others", 1, 0),
        ("total", 2484, 969), ("n70", 70, 1), ("n69", 69, 1), ("n10", 10, 1), ("n1", 0, 900),
        ("others", 2335, 66)]


def test_load_names_its_jobs(iopulse, tmp_path):
    load = iopulse.json("replay", *archive(tmp_path), "--records", "load")[0]
    assert pick(load["jobs"][1:2], "job", "account", "name", "start") == [
        ("7", "few", "big", START)]
    assert load["unattributed"]["write_bytes"] == 5 * MB


def test_programs_count_the_ids_that_were_folded(iopulse):
    log = stamped((START + 60 * n, {path_of(OST): job_stats({f"cp.{uid}": 60 * n
                                                            for uid in range(50)})})
                  for n in (1, 2))
    done = iopulse.run("replay", "-", "--db", "io.db", "-oload.unknown_ids=3", input=log)
    assert "skipped" not in done.stderr
    rows = iopulse.json("top", "--db", "io.db", "--group", "program")
    assert pick(rows, "id", "write_bytes") == [(None, 50), ("cp", 50)]


def test_postgres_gives_the_same(iopulse, db, postgres, tmp_path):
    other = ["--db", postgres.database().address]
    iopulse.run("replay", *archive(tmp_path), *other)
    for flags in (["--at", START + 60], ["--at", START + 900], ["--at", START + 1, "--fs", "work"],
                  ["--at", START - 1]):
        assert iopulse.run("top", *other, *flags).stdout == iopulse.run("top", *db, *flags).stdout
    assert written(iopulse.json("top", *other)) == written(iopulse.json("top", *db)) != []


def test_plain_text_and_csv_keep_a_hostile_name_as_text(iopulse, db):
    text = iopulse.run("top", *db, "--at", START, "--timezone", "UTC").stdout
    assert text.startswith("2023-11-14 22:14:00 UTC, from the database: jobs by bandwidth\n")
    assert re.search(r"^7 +14% +0 B +6.68 MiB +0 +0 +u1 +big +few$", text, re.M)
    assert re.search(r"^9 .* 1.00k +open 90% ", text, re.M)
    assert r"=a\x1b[2J\x07" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text)
    lines = iopulse.run("top", *db, "--format", "csv", "--iterations", 2, "--interval", "100ms")
    names = [row["program"] for row in csv.DictReader(lines.stdout.splitlines(True))
             if row["job"] == "8"]
    assert [name[:3] for name in names] == ["'=a"] * 2


def test_missing_data_is_not_zero(iopulse, tmp_path):
    iopulse.run("replay", *archive(tmp_path, minutes=(0, 1, 30, 31)), "--max-gap", "5m",
                "--db", "io.db")
    gap = ["top", "--db", "io.db", "--at", START + 600, "--timezone", "UTC"]
    assert pick(iopulse.json(*gap), "kind", "stale", "write_bytes") == [("total", True, None)]
    assert iopulse.run(*gap).stdout.endswith("work, server side\nNO DATA since 22:15:00 (9m00s)\n")
    assert "NO DATA: no load is known at that time" in iopulse.run(*gap, "--at", START - 1).stdout
    assert "NO DATA: no load of home" in iopulse.run(*gap, "--fs", "home").stdout
    assert "these figures are old" in iopulse.run("top", "--db", "io.db").stdout


def test_what_a_source_does_not_count_is_not_zero(iopulse):
    log = "".join(f"# iopulse {START + at} n1\n8 0 sda 0 0 0 0 {at} 0 {2 * at} 0 0 0 0\n"
                  for at in (0, 60))
    iopulse.run("replay", "-", "--db", "io.db", input=log)
    assert pick(iopulse.json("top", "--db", "io.db"), "kind", "read_bytes", "metadata") == [
        ("total", 0, None), ("unattributed", 0, None)]
    assert re.search(r"^\(all\) +100% +0 B +1.00 KiB +1 +- +-$",
                     iopulse.run("top", "--db", "io.db").stdout, re.M)


def test_a_time_of_day_is_the_last_one(iopulse, db):
    zone = timezone(timedelta(hours=5, minutes=30))

    def check(now):
        for ago in (timedelta(minutes=2), timedelta(hours=23, minutes=50)):
            done = iopulse.run("top", *db, "--at", f"{now - ago:%H:%M}", "--timezone", "+05:30")
            assert done.stdout.startswith(f"{now - ago:%Y-%m-%d %H:%M:%S} ")
        assert iopulse.json("top", *db, "--at", "1m")[0]["time"] == pytest.approx(
            now.timestamp(), abs=90)
    check(datetime.fromtimestamp(START + 180, zone))  # a replay has its own last night
    with closing(sqlite3.connect(db[1], isolation_level=None)) as database:
        database.execute("UPDATE load SET stream = 'live-1'")
    check(datetime.now(zone).replace(second=0, microsecond=0))


def test_alerts_are_those_open_at_the_time(iopulse, tmp_path):
    iopulse.run("replay", *storms.archived_storm(tmp_path, b"untar"), "--db", "io.db")
    during, after = (iopulse.json("top", "--db", "io.db", "--at", START + at) for at in (800, 1790))
    assert ("metadata_storm", storms.JOB) in pick(of_type(during, "alert"), "rule", "job")
    assert during[0]["open_alerts"] == len(of_type(during, "alert"))
    assert "metadata_storm" not in [alert["rule"] for alert in of_type(after, "alert")]
    assert " metadata_storm since " in iopulse.run("top", "--db", "io.db", "--at",
                                                   START + 800).stdout


@pytest.mark.parametrize("flags, status, message", [
    (["--at", "03:12", "--root", "."], 2, "--at reads the database, so it needs --db"),
    (["--at", "25:00", "--db", "io.db"], 2, "expected a time of day"),
    (["--at", "2199-01-01", "--db", "io.db"], 2, "has not come yet"),
    (["--db", "absent.db"], 1, "absent.db"),
    (["--root", "."], 2, "without --brokers or --db, top reads this node's counters")])
def test_refusals(iopulse, flags, status, message):
    done = iopulse.run("top", *flags, check=False)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_kafka_shows_the_latest_at_once_and_follows(iopulse, kafka):
    def send(minute, creates):
        end = first + 60 * minute
        site.send([server.message(progress=wire.progress(end),
                                  samples=[wire.sample("MDT0", end - 60, end, "7",
                                                       create=60 * creates)])])

    def shown(rows):
        return pick([row for row in rows if row.get("kind") == "job"], "job", "metadata", "stale")

    missing = iopulse.run("top", *kafka.flags, check=False)
    assert missing.returncode == 1 and "there is no topic" in missing.stderr
    site, server = Site(iopulse, kafka, 2), wire.Reporter("mds/lustre", "work", wire.SERVER)
    assert "NO DATA" in iopulse.run("top", *kafka.flags).stdout
    first = int(time.time()) // 60 * 60 - 60 * 301
    site.start("-oattribute.max_lag=1d")
    for minute in range(1, 301):
        send(minute, 10 if minute < 290 else 50_000)
    wait_for(lambda: shown(iopulse.json("top", *kafka.flags)) == [("7", 50_000, False)], "a storm")
    wait_for(lambda: "metadata_storm" in iopulse.run("top", *kafka.flags).stdout, "its alert")
    top = iopulse.start("top", *kafka.flags, "--format", "json", "--iterations", 0,
                        "--interval", "100ms")
    wait_for(lambda: top.records("top"), "a board")
    send(301, 20)
    wait_for(lambda: ("7", 20, False) in shown(top.records("top")), "the next minute")
    assert f"{kafka.prefix}.top" not in [group.id for group in site.admin.list_groups(timeout=30)]
    top.stop()


@pytest.mark.waits
def test_local_counters_beside_the_agent(iopulse, tmp_path):
    server = storms.MetadataServer(tmp_path)
    (server.root / "state").mkdir()
    (tmp_path / "site.conf").write_text(
        f"[agent]\nstate_dir = {server.root}/state\nsource = mmdf\n[database]\npath = absent.db\n")
    top = iopulse.start("top", "-c", tmp_path / "site.conf", "--root", server.root, "--format",
                        "json", "--iterations", 0, "--interval", "300ms", *storms.rule(0.5, 1))
    idle = wait_for(lambda: top.records("top"), "a board")[0]
    assert pick([idle], "fs", "kind", "metadata", "write_bytes") == [("work", "total", 0, 0)]
    with server:
        wait_for(lambda: top.records("alert"), "an alert")
        wait_for(lambda: [row for row in top.records("top") if row["job"] == storms.JOB and
                          row["metadata"] == pytest.approx(storms.RATE, rel=0.2) and
                          row["main_operation"] == "create"], "the storm")
    assert list((server.root / "state").iterdir()) == []
    replace(server.file, "nonsense\n")
    wait_for(lambda: top.records("top")[-1]["stale"], "the loss to show")
    top.stop()


def test_local_counters_leave_the_hooks_to_the_agent(iopulse, agent):
    node = FakeNode(agent)
    settings = [f"-oagent.node={node.name}", f"-oagent.state_dir={node.state_dir}"]
    top = iopulse.start("top", "--root", node.root, *settings, "--format", "json",
                        "--iterations", 0, "--interval", "100ms")
    wait_for(lambda: top.records("top"), "a board")
    service = node.start()
    node.notify("start", "--job", 5)
    wait_for(lambda: service.records("job"), "the agent to hear the hook")
    assert "local, client side: the 100ms" in iopulse.run(
        "top", "--root", node.root, *settings, "--interval", "100ms").stdout
    assert "hooks" not in service.stderr() + top.stderr()
    top.stop()


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.socket = f"{folder}/socket"
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "bash --norc --noprofile +o history")

    def tmux(self, *args):
        return subprocess.run(["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, args)],
                              env=environment({"PS1": "$ ", "LC_ALL": "C.UTF-8"}), check=True,
                              capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        return wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M),
                        pattern, 30).string.splitlines()

    def modes(self):
        return self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}").strip()

    def run(self, command):
        """In a plain sh, which unlike bash does not mend the line settings afterwards."""
        script = Path(f"{self.socket}.sh")
        script.write_text(f"""before=$(stty -g)
            sh -c 'echo $$ > {self.socket}.pid; exec "$@"' - {shlex.join(command)}
            status=$?
            test "$before" = "$(stty -g)" && echo settings kept
            exit $status""")
        self.press(f"sh {script}", "Enter")

    def pid(self):
        return int(Path(f"{self.socket}.pid").read_text())


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        started = Terminal(folder)
        yield started
        started.tmux("kill-server")


def test_keys_resizing_and_suspending(iopulse, db, terminal):
    terminal.run(iopulse.command("top", *db))
    screen = terminal.wait_for(r"^\(unattributed\)")
    assert terminal.modes() == "100" and screen[23].endswith("q)uit")
    assert any(r"=a\x1b[2J\x07" in line for line in screen)
    terminal.press("m")
    terminal.wait_for(r"^\(all\).*\n9 +100% .*open 90%")
    terminal.press("a", "Up", "End", "F5", "b")
    terminal.wait_for(r"accounts by bandwidth(.*\n)+many +41% ")
    terminal.press("l")
    terminal.wait_for(r"targets by latency(.*\n)+TARGET .* M LAT")
    terminal.press("N")
    terminal.wait_for(r"nodes by bandwidth")
    terminal.press("j")
    terminal.tmux("resize-window", "-x", 40, "-y", 12)
    screen = terminal.wait_for(r"^\(others\) +[5-9].*\n\(unattributed\).*\n+b\)ytes ")
    assert len(screen) == 12 and screen[11].startswith("b)ytes ")
    terminal.tmux("resize-window", "-x", 100, "-y", 24)
    terminal.press("C-z")
    wait_for(lambda: terminal.modes() == "011", "the shell's screen")
    wait_for(lambda: ") T " in Path(f"/proc/{terminal.pid()}/stat").read_text(), "it to stop")
    terminal.press("fg; echo status $?", "Enter")
    terminal.wait_for(r"^7 +14% ")
    terminal.press("q")
    terminal.wait_for("^status 0$")
    assert terminal.modes() == "011"


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM, signal.SIGHUP,
                                    signal.SIGUSR1, "failure"])
def test_the_terminal_is_left_as_it_was(iopulse, db, terminal, ending):
    terminal.run(iopulse.command("top", *(["--db", "absent.db"] if ending == "failure" else db)))
    if ending == "failure":
        terminal.wait_for("^iopulse: absent.db")
    else:
        terminal.wait_for(r"^\(all\)")
        terminal.press(ending) if ending == "q" else os.kill(terminal.pid(), ending)
    terminal.wait_for("^settings kept$")
    assert terminal.modes() == "011"
