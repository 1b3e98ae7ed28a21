"""`doctor` finds each planted fault, and no other. Logins are in deploy/test_cluster.py."""

import csv
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

import pytest

import lustre
import wire
from alerting import AlertTopic, alert
from fake_node import FakeNode
from fake_slurm import FakeSlurm
from harness import Program, Topics, free_port, json_lines, wait_for
from processing import Site
from small import small_archive
from snapshots import put

LLITE = "/proc/fs/lustre/llite/scratch-ffff8800aa001000/stats"
PATIENT = "-o", "kafka.timeout=20s", "--timeout", "2m"


class Findings:
    def __init__(self, program, *args, env=None):
        done = program.run("doctor", *args, "--format", "json", check=False, env=env)
        assert done.stderr == ""
        self.text, self.all = done.stdout, json_lines(done.stdout)
        self.flaws = {(each["check"], each["subject"]): each["status"] for each in self.all
                      if each["status"] in ("warning", "fault")}
        assert done.returncode == ("fault" in self.flaws.values())
        assert all(each["fix"] for each in self.all if each["status"] in ("warning", "fault"))

    def about(self, check, subject=None):
        [found] = [each for each in self.all
                   if each["check"] == check and subject in (None, each["subject"])]
        return f"{found['status']}: {found['summary']} -> {found['fix']}"


def sources_of(program, node, *args):
    return Findings(program, "--only", "sources", "--root", node.root, *args)


def test_a_healthy_node_and_its_running_agent(agent, iopulse):
    node = FakeNode(agent, gpfs=["home", "scratch"])
    flags = ["--root", node.root, "--state-dir", node.state_dir, "--node", node.name]
    assert Findings(agent, *flags).flaws == {("agent", "n1"): "warning"}
    assert agent.run("doctor", *flags, "--strict", check=False).returncode == 1
    assert not node.state_dir.exists()
    service = node.start()
    node.notify("start", "--job", 1)
    for program in agent, iopulse:
        found = Findings(program, *flags)
        assert found.flaws == {}
        assert found.about("source", "mmpmon").startswith("ok: readable: home, scratch")
        assert found.about("source", "lustre").startswith("skipped: this node has no Lustre")
        assert found.about("agent").startswith("ok: running")
    node.notify("end", "--job", 1)
    service.stop()
    assert service.stderr() == "" and len(service.records("job")) == 2


@pytest.mark.parametrize("mischief, said", [("echo no daemon >&2; exit 3", "no daemon"),
                                            ("sleep 60", "no answer within")])
def test_a_source_that_fails_or_hangs(agent, mischief, said):
    node = FakeNode(agent, gpfs=["home"])
    node.mischief(mischief)
    found = sources_of(agent, node, "-o", "agent.deadline=1s")
    assert found.flaws == {("source", "mmpmon"): "fault"}
    assert said in found.about("source", "mmpmon")


def test_sources_that_are_named_must_be_there(agent):
    found = sources_of(agent, FakeNode(agent), "--source=diskstat,mmdf", "--source=llite,notify")
    assert found.flaws == {("source", "diskstat"): "fault", ("source", "mmdf"): "fault",
                           ("source", "llite"): "warning"}
    assert found.about("source", "diskstats").startswith("skipped")


@pytest.mark.parametrize("broken, status", [(None, "ok"), ("sacct", "warning"),
                                            ("squeue", "fault")])
def test_the_job_feed(agent, broken, status):
    slurm = FakeSlurm(agent)
    if broken:
        slurm.answer(broken, error="cannot connect")
    said = Findings(agent, "--only=sources", "--source=slurm",
                    *(f"-oslurm.{name}={slurm.folder / name}" for name in ("squeue", "sacct"))
                    ).about("source", "slurm")
    assert said.startswith(status) and ("cannot connect" in said) == bool(broken)


def test_a_lustre_client_without_debugfs(agent):
    node = FakeNode(agent)
    put(node.root, {"/sys/fs/lustre/llite/scratch-ffff8800aa001000/uuid": "x\n"})
    assert "mount -t debugfs" in sources_of(agent, node).about("source", "llite")


@pytest.mark.parametrize("files, said", [
    ({"/sys/fs/lustre/jobid_var": "disable\n"}, "warning: off"),
    ({"/proc/fs/lustre/jobid_var": "procname_uid\n"}, "warning: jobid_var is procname_uid"),
    ({"/sys/fs/lustre/jobid_var": "SLURM_JOB_ID\n", "/sys/fs/lustre/jobid_name": "%j:%u\n"},
     "ok: on: jobid_var=SLURM_JOB_ID jobid_name=%j:%u"),
    ({}, "skipped")])
def test_job_stats_on_a_client(agent, files, said):
    node = FakeNode(agent)
    put(node.root, {LLITE: lustre.stats(lustre.writes(1)), **files})
    assert sources_of(agent, node).about("job_stats").startswith(said)


def test_job_stats_on_a_server(agent):
    node, targets = FakeNode(agent), ["scratch-OST0000", "scratch-OST0001"]
    for target in targets:
        put(node.root, {lustre.path_of(target): lustre.job_stats({}),
                        lustre.path_of(target, "job_cleanup_interval"): "600\n"})
    assert "lctl set_param -P jobid_var=" in sources_of(agent, node).about("job_stats")
    put(node.root, {lustre.path_of(targets[1]): lustre.job_stats({"7": 1})})
    assert sources_of(agent, node).about("job_stats").startswith("ok: on: 1 of 2 targets")
    put(node.root, {lustre.path_of(targets[1], "job_cleanup_interval"): "30\n"})
    assert sources_of(agent, node).flaws == {("job_stats", "lustre"): "warning"}


def test_a_node_without_disks_is_fine_and_a_wrong_pattern_is_not(agent):
    node = FakeNode(agent, gpfs=["home"])
    assert sources_of(agent, node, "-odiskstats.devices=md*").flaws == {
        ("source", "diskstats"): "warning"}
    node.diskstats.write_text("")
    found = sources_of(agent, node)
    assert found.flaws == {} and "no disks" in found.about("source", "diskstats")


def put_newer_server(root, target="scratch-OST0000"):
    """Returns its stats, which unlike job_stats are in debugfs."""
    stats = f"/sys/kernel/debug/lustre/obdfilter/{target}/stats"
    put(root, {f"/sys/fs/lustre/obdfilter/{target}/uuid": "x\n",
               lustre.path_of(target): lustre.job_stats({"7": 1}),
               stats: lustre.stats(lustre.writes(1))})
    return root / stats[1:]


@pytest.mark.parametrize("modes, is_locked", [("[none] integrity confidentiality\n", False),
                                              ("none [integrity] confidentiality\n", True)])
def test_a_closed_debugfs_and_the_lockdown_behind_it(agent, modes, is_locked):
    node = FakeNode(agent)
    stats = put_newer_server(node.root)
    put(node.root, {"/sys/kernel/security/lockdown": modes})
    assert sources_of(agent, node).flaws == {}
    stats.unlink()
    put(node.root, {"/sys/fs/lustre/llite/scratch-ffff8800aa001000/uuid": "x\n"})
    faults = [each for each in sources_of(agent, node).all if each["status"] == "fault"]
    assert {each["subject"]: "lockdown" in each["summary"] for each in faults} == {
        "lustre": is_locked, "llite": is_locked}


@pytest.mark.server
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
@pytest.mark.parametrize("capability", ["-dac_read_search", "+dac_read_search"])
def test_root_is_told_what_the_running_agent_cannot_read(agent, capability):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        root = Path(name)
        put_newer_server(root)
        root.chmod(0o777)
        (root / "sys/kernel/debug").chmod(0o700)
        flags = ["--root", root, "--state-dir", root / "state", "--source", "lustre"]
        with Program(Path("setpriv"), agent.folder) as setpriv:
            service = setpriv.start("--reuid=65534", "--regid=65534", "--clear-groups",
                                    f"--inh-caps={capability}", f"--ambient-caps={capability}",
                                    shutil.copy(agent.path, root), *flags)
            wait_for(lambda: service.process.poll() or service.records("progress"), "the agent")
            if "apply" in service.stderr() or "activate" in service.stderr():
                pytest.skip(f"root cannot pass the capability on here: {service.stderr()}")
            found = Findings(agent, "--only", "sources", *flags)
    assert "UID 65534" in found.about("privileges")
    assert [(subject, status) for (_, subject), status in found.flaws.items()] == (
        [("lustre", "fault")] if capability[0] == "-" else [])


@pytest.mark.waits
def test_it_ends_in_time_whatever_hangs(iopulse):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        found = Findings(iopulse, "--only", "kafka,agent", "--brokers", address, "--timeout", "2s",
                         "-o", "kafka.timeout=1h")
    assert found.flaws == {("exam", "kafka"): "fault"} and found.about("agent")


@pytest.mark.waits
def test_no_broker_is_one_fault(iopulse):
    flags = "--brokers", f"127.0.0.1:{free_port()}", "-o", "kafka.timeout=1s"
    found = Findings(iopulse, "--only", "kafka,cluster", *flags)
    assert len(found.flaws) == 1 and "Start the broker" in found.about("broker")
    assert Findings(iopulse, "--only", "cluster", *flags).flaws == {("nodes", None): "fault"}
    assert "absent" in Findings(iopulse, "--only", "kafka", *flags,
                                "-X", "sasl.password=${file:absent}").about("broker")


def test_topics_and_their_settings(iopulse, kafka):
    def flaws():
        return Findings(iopulse, "--only", "kafka", *kafka.flags, *PATIENT).flaws
    names = {name: ("topic", kafka.name(name))
             for name in ("input", "results", "state", "rejects", "alerts")}
    assert flaws() == dict.fromkeys(names.values(), "fault")
    site = Site(iopulse, kafka, partitions=2)
    assert flaws() == {}
    right = {"message.timestamp.type": "LogAppendTime", "flush.messages": "1"}
    site.configure("input", {**right, "message.timestamp.type": "CreateTime"})
    site.configure("rejects", {"message.timestamp.type": "LogAppendTime"})
    site.configure("results", {**right, "max.message.bytes": "100000"})
    site.configure("state", {**right, "cleanup.policy": "delete"})
    site.configure("alerts", {**right, "retention.ms": "3600000"})
    wait_for(lambda: site.settings("alerts")["retention.ms"] == "3600000", "the settings")
    assert flaws() == {names["input"]: "fault", names["results"]: "fault", names["state"]: "fault",
                       names["alerts"]: "warning", names["rejects"]: "warning",
                       ("clock", None): "fault"}


def test_the_clock_is_measured_harmlessly(agent, iopulse, kafka, tmp_path, clock):
    offset, env = clock
    site = Site(iopulse, kafka)
    for seconds, status, way in (-10, "warning", "behind"), (3600, "fault", "ahead"):
        offset.write_text(str(seconds))
        words = Findings(agent, "--only", "kafka", *kafka.flags, *PATIENT, env=env
                         ).about("clock").split()
        assert (words[0], words[3]) == (f"{status}:", way)
        assert abs(float(words[1]) - abs(seconds)) <= float(words[words.index("take") + 1]) + 0.001
    assert site.read("input") and not any(site.drain("-oarchive.path=archive").values())
    assert site.said == "" and not any(file.stat().st_size for file in tmp_path.glob("archive/*"))
    assert site.read("results") == site.read("rejects") == []


def test_who_is_silent(iopulse, kafka):
    site, now = Site(iopulse, kafka, partitions=2, timed=True), time.time()

    def said(reporter, ago, fs="scratch", ahead=0, **more):
        return now - ago, wire.Reporter(reporter, fs).message(
            progress=wire.progress(now - ago + ahead, **{"interval": 10, **more}))
    site.send([said("ancient/llite", 5000), said("forgotten/llite", 5000), said("n1/llite", 700),
               said("n2/llite", 700), said("slow/llite", 700, interval=600),
               said("n3/llite", 600, state=wire.LEAVING),
               said("off/llite", 600, state=wire.LEAVING),
               said("ctl/slurm", 600, fs=None), said("n1/llite", 0), said("back/llite", 0),
               said("n5/mmpmon", 0, state=wire.DOWN, reason="no \x1b[2J daemon"),
               said("n6/llite", 0, ahead=900)])
    AlertTopic(iopulse, kafka).send(
        alert(1, rule="node_silent", nodes=["ancient", "back"], since=now - 5000),
        alert(2, rule="node_silent", node="forgotten"),
        alert(2, "resolved", rule="node_silent", node="forgotten"))
    flags = "--only", "cluster", *kafka.flags, *PATIENT, "--silence", "5m"
    found = Findings(iopulse, *flags, "--nodes", "n[1-4]")
    assert found.flaws == {
        **{("node_silent", node): "fault" for node in ("ancient", "ctl", "n2", "n3", "n4")},
        ("processors", None): "fault", ("source_down", "n5/mmpmon"): "fault",
        ("clock_skew", "n6"): "warning", ("job_feed", "ctl/slurm"): "fault"}
    assert "5 reporting, 2 stopped, 4 silent" in found.about("nodes")
    assert "was stopped" in found.about("node_silent", "n3")
    table = iopulse.run("doctor", *flags, "--nodes", "r[1-100]", check=False).stdout
    assert "more; --format json has all" in table and "r99" not in table and "\x1b" not in table


def test_processors_and_rejects(agent, iopulse, kafka):
    site, node = Site(iopulse, kafka), FakeNode(agent)
    flags = "--only", "cluster", *kafka.flags, *PATIENT
    assert Findings(iopulse, *flags).flaws == {("processors", None): "fault",
                                               ("nodes", None): "fault"}
    site.start()
    node.start(*kafka.flags)
    node.notify("start", "--job", 1)
    wait_for(lambda: Findings(iopulse, *flags).flaws == {}, "all to be well")
    site.publisher.send_bytes(b"nonsense", partition=0)
    site.publisher.flush()
    wait_for(lambda: site.read("rejects"), "the reject")
    assert Findings(iopulse, *flags).flaws == {("rejects", None): "warning"}


def database_of(iopulse, address, *more):
    return Findings(iopulse, "--only", "database", "--db", address, *more).about("database")


def test_sqlite(iopulse, tmp_path):
    db = tmp_path / "io.db"
    assert database_of(iopulse, db).startswith("fault") and not db.exists()
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", db)
    before = db.read_bytes()
    assert database_of(iopulse, db).startswith("ok")
    live = Topics(f"127.0.0.1:{free_port()}", "unused").flags
    assert database_of(iopulse, db, *live).startswith("warning: readable; its newest load is")
    assert db.read_bytes() == before
    db.write_bytes(before[:60] + (99).to_bytes(4, "big") + before[64:])  # user_version
    assert "Upgrade iopulse" in database_of(iopulse, db)


def test_zeros_within_a_long_text(iopulse, tmp_path):
    """SQLite's own check does not see them."""
    db = tmp_path / "io.db"
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", db)
    db.write_bytes(db.read_bytes().replace(b'"bin_seconds":', bytes(14)))
    assert "a row of profiles has zeros" in database_of(iopulse, db)


@pytest.mark.parametrize("quarter", range(4))
def test_a_damaged_sqlite_file(iopulse, tmp_path, quarter):
    db = tmp_path / "io.db"
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", db)
    with db.open("r+b") as file:
        length = db.stat().st_size // 4
        file.seek(quarter * length)
        file.write(bytes(length))
    said = database_of(iopulse, db)
    assert said.startswith("fault") and "backup" in said


def test_a_database_that_all_can_read(iopulse, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        db = Path(name) / "io.db"
        iopulse.run("replay", *small_archive().write(tmp_path), "--db", db, "--readable-by=all")
        for mode, flags, is_told in [(0o700, [], False), (0o755, [], True),
                                     (0o755, ["--readable-by=all"], False)]:
            db.parent.chmod(mode)
            found = Findings(iopulse, "--only", "database", "--db", db, *flags)
            assert ("every user of this host" in found.text) == is_told


def test_postgres(iopulse, postgres, tmp_path):
    db = postgres.database()
    assert database_of(iopulse, db.address).startswith("warning") and not db.is_made()
    iopulse.run("replay", *small_archive().write(tmp_path), "--db", db.address)
    assert database_of(iopulse, db.address).startswith("ok")
    found = Findings(iopulse, "--only", "database", "--db", db.shown.replace("@", ":wr0ng@"))
    assert "Correct the password" in found.about("database") and "wr0ng" not in found.text
    assert "make the user and the database" in database_of(iopulse, db.address + "x")
    assert "Start the server" in database_of(iopulse, f"postgresql://127.0.0.1:{free_port()}/io")


def test_formats_and_usage(agent, iopulse):
    flags = "doctor", "--root", FakeNode(agent).root, "--only", "sources"
    assert agent.run(*flags).stdout.endswith("\n0 faults, 0 warnings\n")
    assert ([row["summary"] for row in csv.DictReader(
        agent.run(*flags, "--format", "csv").stdout.splitlines())]
        == [row["summary"] for row in agent.json(*flags)])
    for program, mistake in [(agent, "--only=database"), (iopulse, "--only=,"),
                             (iopulse, "--nodes=n[1-")]:
        done = program.run("doctor", mistake, check=False)
        assert (done.returncode, done.stdout) == (2, "")
