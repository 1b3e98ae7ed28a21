"""What other users of a host can see: files, command lines and messages."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from fake_node import FakeNode
from harness import environment, json_lines, wait_for
from scenario import Scenario

SECRET = "MADEUP123"
NOBODY = 65534


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o777
            for path in folder.rglob("*")}


@pytest.mark.parametrize("flags, shared", [([], 0), (["--readable-by", "group"], 0o050),
                                           (["--readable-by", "all"], 0o055)])
def test_files_are_read_only_by_those_who_were_chosen(iopulse, flags, shared):
    out = iopulse.folder / "out"
    out.mkdir()
    Scenario(5).job("1", 0, 5).writes("n1", 0, 5, 1).replay(
        iopulse, "json.path=out/io.json", "csv.path=out/io.csv",
        flags=["--db", "out/io.db", *flags])
    for command in ("job 1 --page out/job.html", "report --out out/new/report"):
        iopulse.run(*command.split(), "--db", "out/io.db", *flags)
    iopulse.run("trace", "--out", "out/traces", *flags, "--", "cp", "/etc/passwd", "copy")
    found = modes(out)
    assert len(found) > 10 and any(name.endswith(".iotrace") for name in found)
    assert found == {name: (0o700 | shared) & (0o777 if (out / name).is_dir() else 0o666)
                     for name in found}
    assert modes(iopulse.folder)["copy"] == 0o644


def test_the_files_of_a_running_service_are_private(iopulse, agent):
    node, out = FakeNode(agent), iopulse.folder / "out"
    out.mkdir()
    service = iopulse.start("run", *node.flags(), "--state-dir", out / "state", "--db",
                            out / "io.db")
    wait_for(lambda: {"io.db-shm", "state"} <= set(os.listdir(out)), "the log and the state")
    logs = [(out / name).stat().st_mode & 0o777 for name in ("io.db-wal", "io.db-shm")]
    service.stop()
    assert logs == [0o600, 0o600] and set(modes(out).values()) == {0o600, 0o700}


def test_the_archive_is_private(iopulse, agent, kafka):
    node, out = FakeNode(agent), iopulse.folder / "out"
    service = iopulse.start("run", *kafka.flags, f"-oarchive.path={out}/archive",
                            "-oarchive.rotate=1s")
    node.start(*kafka.flags)
    wait_for(lambda: node.write(1) or list(out.glob("archive/*Z-*.gz")), "a compressed file")
    service.stop()
    assert set(modes(out).values()) == {0o600, 0o700}


def test_a_file_that_exists_keeps_its_mode(iopulse):
    (iopulse.folder / "io.db").touch(0o640)
    Scenario(5).job("1", 0, 5).replay(iopulse, flags=["--db", "io.db"])
    assert modes(iopulse.folder)["io.db"] == 0o640


@pytest.mark.server
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
@pytest.mark.parametrize("owner, mode", [(NOBODY, 0o755), (0, 0o775)])
def test_an_event_of_roots_hook_waits_for_the_agents_user_alone(agent, owner, mode):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        root = Path(name)
        root.chmod(0o755)
        state = root / "state"
        state.mkdir()
        state.chmod(mode)
        os.chown(state, owner, NOBODY)
        agent.run("notify", "start", "--job", "7", "--nodes", "n1", "--state-dir", state)
        (event,) = state.glob("event-*")
        assert event.stat().st_mode & 0o777 == (0o600 if owner else 0o640)
        output = root / "output"
        with output.open("w") as file, subprocess.Popen(
                [shutil.copy(agent.path, root), "--source", "notify", "--state-dir", state,
                 "--interval", "50ms"], stdout=file, env=environment({}), user=NOBODY,
                group=NOBODY, extra_groups=[]) as process:
            try:
                wait_for(lambda: '"type":"job"' in output.read_text(), "the event")
            finally:
                process.terminate()
        assert "7" in [record.get("job") for record in json_lines(output.read_text())]


@pytest.mark.parametrize("words", [
    ["--db", "postgresql://io:SECRET@HOST/io"], ["--db=postgres://io@HOST/io?password=SECRET"],
    ["-odatabase.path=postgresql://io:SECRET@HOST/io"],
    ["--db=postgres://io@HOST/io?pass%77ord=SECRET"],
    ["-o", "alertmanager.url=http://io:SECRET@HOST"], ["-oalertmanager.url=http://HOST/SECRET"],
    ["-owebhook.url=http://HOST/SECRET"], ["-Xsasl.oauthbearer.config=principal=SECRET"]],
    ids=" ".join)
def test_secrets_leave_the_command_line(iopulse, agent, words):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        service = iopulse.start("run", *FakeNode(agent).flags(), *(
            word.replace("SECRET", SECRET).replace("HOST", host) for word in words))
        line = Path(f"/proc/{service.process.pid}/cmdline")
        wait_for(lambda: "***" in line.read_text(), "the stars", 20)
        assert SECRET not in line.read_text() + service.stderr()


@pytest.mark.parametrize("words", [
    "URL", "replay URL", "jobs -db=URL", "jobs -c URL", "jobs --since URL", "jobs --db URL?x=y",
    "doctor --only URL", "replay postgresql:///io?password=" + SECRET,
    "replay postgresql:///io?pass%77ord=" + SECRET,
    "jobs --db postgresql:///io?port=1&pass%77ord=" + SECRET])
def test_no_message_repeats_a_password(iopulse, words):
    url = f"postgresql://io:{SECRET}@/io"
    done = iopulse.run(*words.replace("URL", url).split(), check=False)
    assert done.returncode != 0 and done.stderr and SECRET not in done.stdout + done.stderr


def test_the_databases_address_can_be_kept_apart(iopulse):
    (iopulse.folder / "address").write_text("io.db\n")
    Scenario(5).job("1", 0, 5).writes("n1", 0, 5, 1).replay(iopulse,
                                                            flags=["--db", "${file:address}"])
    assert "solver" in iopulse.run("jobs", "--db", "${env:DB}", env={"DB": "io.db"}).stdout
    for env, cause in (({}, "DB is not set"), ({"DB": ""}, "is empty")):
        assert cause in iopulse.run("jobs", "--db", "${env:DB}", env=env, check=False).stderr
