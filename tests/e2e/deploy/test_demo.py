"""Runs the demo in both of its forms, side by side, and follows the tutorial on each."""

import json
import os
import pty
import re
import shlex
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from harness import (BIN, ROOT, Service, environment, free_port, json_lines, of_type, query,
                     wait_for)
from manual import DEMO, commands_in
from pages import Site, words_of
from snapshots import stand_in

pytestmark = pytest.mark.server

TUTORIAL = "docs/tutorial.md"
FORMS = {"kafka": [DEMO], "no-kafka": [DEMO, "--no-kafka"]}


class Demo:
    """It gets a folder for all that it writes. Its programs inherit a mark in their environment."""

    def __init__(self, folder, words, **env):
        self.folder, self.port = folder / "tmp", free_port()
        self.folder.mkdir()
        self.mark = f"DEMO_UNDER_TEST={folder}".encode()
        self.command = [ROOT / words[0], *words[1:], "--port", str(self.port)]
        self.env = {"IOPULSE_BIN": BIN, "TMPDIR": self.folder, "XDG_STATE_HOME": self.folder,
                    "XDG_RUNTIME_DIR": self.folder, "DEMO_UNDER_TEST": folder, **env}

    @contextmanager
    def running(self):
        self.service = Service(self.command, self.folder.parent / "demo", self.env)
        try:
            yield self
        finally:
            self.service.process.terminate()
            self.service.process.wait(90)

    def wait_to_print(self, pattern):
        def has_printed():
            assert self.service.process.poll() is None, self.service.stderr()
            return re.search(pattern, self.service.paths[0].read_text(), re.M)
        try:
            return wait_for(has_printed, pattern, timeout=300)
        except AssertionError as error:
            error.add_note(self.service.paths[0].read_text())
            raise

    def shell(self, line):
        """Runs a command in the second terminal."""
        pasted = self.wait_to_print(r"(^  \S.*\n)+\n")[0]
        done = subprocess.run(["bash", "-ec", f"{{\n{pasted}}} >/dev/null\n{line}"], text=True,
                              capture_output=True, env=environment(None), timeout=90)
        assert done.returncode == 0, line + done.stderr
        return done.stdout

    def incidents(self):
        listed = self.shell("iopulse incidents --db io.db --format json")
        return of_type(json_lines(listed), "incident")

    def processes(self):
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.mark in (path / "environ").read_bytes().split(b"\0"):
                    found[int(path.name)] = (path / "cmdline").read_text().replace("\0", " ")
        return found

    def temporary_files_elsewhere(self):
        """Those that its programs have open or mapped, and would leave when they are killed."""
        paths = set()
        for pid in self.processes():
            with suppress(OSError):
                paths |= set(re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text()))
                paths |= {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
        own = tuple(map(str, (self.folder.parent, ROOT, BIN, Path.home())))
        return {path for path in paths
                if path.startswith(("/tmp/", "/dev/shm/")) and not path.startswith(own)}

    def assert_nothing_is_left(self):
        wait_for(lambda: not self.processes(), "the killed processes to go", timeout=20)
        assert not list(self.folder.iterdir())


@pytest.fixture(scope="module")
def demos(server, tmp_path_factory):
    with ExitStack() as stack:
        yield {name: stack.enter_context(Demo(tmp_path_factory.mktemp("demo"), words).running())
               for name, words in FORMS.items()}


@pytest.fixture(params=FORMS)
def demo(request, demos):
    return demos[request.param]


def site_of(demo):
    return Site(demo.service, demo.wait_to_print(r"dashboard is at http://(127.0.0.1:\d+)/")[1])


def test_the_manual_starts_the_demo_only_in_these_forms():
    shown = [words for page in (TUTORIAL, "README.md") for words in commands_in(page)
             if words[0] == DEMO]
    assert set(map(tuple, shown)) == set(map(tuple, FORMS.values()))


def test_the_pages_have_history_at_once(demo):
    front = words_of(site_of(demo).get("")[2])
    past = [incident for incident in demo.incidents() if incident["replayed"]]
    assert {bool(incident["culprits"]) for incident in past} == {True, False}
    assert all(incident["affected"] for incident in past)
    assert "A slow server on scratch delayed" in front


@pytest.mark.parametrize("ending", ["a closed terminal", "SIGTERM", "the death of the processor"])
def test_nothing_is_left_after(ending, tmp_path):
    demo = Demo(tmp_path, FORMS["no-kafka"])
    terminal, its_end = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen, subprocess.Popen(
            ["setsid", "--ctty", *demo.command], stdin=its_end, stdout=its_end, stderr=its_end,
            env=environment(demo.env)) as process:
        os.close(its_end)
        try:
            while b"Ctrl-C stops" not in screen.readline():
                pass
            if ending == "a closed terminal":
                screen.close()
            elif ending == "SIGTERM":
                process.terminate()
            else:
                (pid,) = [pid for pid, line in demo.processes().items() if "iopulse run" in line]
                os.kill(pid, signal.SIGKILL)
                while b"demo: the processor has ended" not in screen.readline():
                    pass
            assert process.wait(90) == ("death" in ending)
        finally:
            process.terminate()
    demo.assert_nothing_is_left()


def test_nothing_is_left_after_a_signal_while_kafka_starts(tmp_path):
    with Demo(tmp_path, FORMS["kafka"]).running() as demo:
        wait_for(lambda: any("StorageTool" in line for line in demo.processes().values()), "Java")
        demo.service.signal(signal.SIGINT)
        assert demo.service.process.wait(90) == 0
    demo.assert_nothing_is_left()


def test_a_failure_half_way_is_explained_and_leaves_nothing(tmp_path):
    stand_in(tmp_path / "jdk/bin/java", "echo 'openjdk version \"11.0.2\"'")
    with Demo(tmp_path, FORMS["kafka"], JAVA_HOME=tmp_path / "jdk").running() as demo:
        assert demo.service.process.wait(90) == 1
    assert "Kafka 4 needs Java 17 or later" in demo.service.stderr()
    demo.assert_nothing_is_left()


def test_bad_flags_are_refused_before_anything_starts():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for flags, message in (([f"--port={port}"], f"port {port} is in use"),
                               (["--port"], "--port needs a number"),
                               (["--port", "65536"], 'got "65536"'),
                               (["--kafka"], 'there is no flag "--kafka"')):
            done = subprocess.run([ROOT / DEMO, *flags], capture_output=True, text=True, timeout=90,
                                  env=environment({"IOPULSE_BIN": BIN}))
            assert done.returncode != 0 and message in done.stderr


def test_the_planted_storm_becomes_an_alert_and_an_incident(demo):
    label = json.loads(demo.shell("head -n 1 site/labels.jsonl"))
    demo.wait_to_print(rf"live +firing +warning +metadata_storm +scratch +{label['job']} ")
    (incident,) = wait_for(lambda: [each for each in demo.incidents()
                                    if not each["replayed"] and each["affected"]], "victims")
    assert [culprit["job"] for culprit in incident["culprits"]] == label["culprits"]
    assert label["from"] - 10 <= incident["start"] <= label["from"] + 60
    status, _, page = site_of(demo).get(f"incident?id={incident['id']}")
    assert status == 200
    assert re.search(f"Who caused it.* {label['job']} .*Who lost time.* "
                     f"{incident['affected'][0]['job']} ", words_of(page))
    (db,) = demo.folder.glob("*/io.db")
    jobs = [int(row["job"]) for row in query(db, "SELECT job FROM jobs WHERE stream LIKE 'live%'")]
    assert sorted(jobs)[:10] == list(range(200001, 200011))


def test_the_tutorials_commands_work(demo):
    text = " ".join((ROOT / TUTORIAL).read_text().split())
    alert = re.search(r"(Job \d+ \(\w+\) does) \S+ (metadata operations .*?)(, most on .*?)\. ",
                      text)
    who, what, target = map(re.escape, alert.groups())
    has_clients = "--no-kafka" not in demo.command
    demo.wait_to_print(rf"{who} \S+ {what}({target}){'?' * has_clients}\.")
    (incident,) = wait_for(lambda: [each for each in demo.incidents() if not each["final"]],
                           "the incident")
    printed = "".join(
        demo.shell(shlex.join(incident["id"] if word == "ID" else word for word in words))
        for words in commands_in(TUTORIAL) if words[0] != DEMO)
    for promised in "Who caused it", "Who lost time", "lctl set_param", "agreed benchmark":
        assert promised in printed


def test_nothing_is_left_after_sigint(demo):
    demo.wait_to_print("Ctrl-C stops")
    lines = demo.processes().values()
    has_kafka = "--no-kafka" not in demo.command
    assert sum("kafka.Kafka" in line for line in lines) == has_kafka
    assert sum("iopulse-agent -c" in line for line in lines) == 34 * has_kafka
    assert not demo.temporary_files_elsewhere()
    demo.service.signal(signal.SIGINT)
    assert demo.service.process.wait(90) == 0
    demo.assert_nothing_is_left()
