"""Starts and stops the programs and a real broker."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("IOPULSE_BIN", ROOT / "build" / "bin"))
SANITIZER_FAILED = 99


def wait_for(condition, what, timeout=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def of_type(records, name):
    return [record for record in records if record["type"] == name]


def query(db, sql, *parameters):
    """The rows as dicts; none while the database is still being made."""
    if not Path(db).exists():
        return []
    with closing(sqlite3.connect(db, timeout=30)) as connection:
        connection.row_factory = sqlite3.Row
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return []
        return [dict(row) for row in connection.execute(sql, parameters)]


def environment(extra):
    sanitizers = {name: f"exitcode={SANITIZER_FAILED}:print_stacktrace=1:"
                        "allocator_may_return_null=1:verify_asan_link_order=0"
                  for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("SLURM")}
    return {**inherited, **sanitizers, **{key: str(value) for key, value in (extra or {}).items()}}


class Service:
    """A program in the background, with its output in files."""

    def __init__(self, command, stem, env):
        self.paths = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self.paths[0].open("w") as out, self.paths[1].open("w") as err:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out,
                                            stderr=err, env=environment(env))

    def stderr(self):
        return self.paths[1].read_text()

    def records(self, name):
        text = self.paths[0].read_text()
        return of_type(json_lines(text[:text.rfind("\n") + 1]), name)

    def wait_to_say(self, text, times=1):
        def has_said():
            ended = self.process.poll() is not None
            said = self.stderr().count(text) >= times
            assert said or not ended, self.stderr()
            return said
        wait_for(has_said, repr(text))

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self, status=0):
        self.signal(signal.SIGTERM)
        assert self.process.wait(90) == status, self.stderr()

    def kill(self):
        assert self.process.poll() is None, self.stderr()
        self.process.kill()
        self.process.wait()


class Program:
    """Runs one program, and ends whatever it left running."""

    def __init__(self, path, folder):
        self.path, self.folder, self.services = path, folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            service.process.kill()
            service.process.wait()
        for service in self.services:
            assert service.process.returncode != SANITIZER_FAILED, service.stderr()

    def command(self, *args):
        return [str(self.path), *map(str, args)]

    def run(self, *args, check=True, env=None, input=None):
        done = subprocess.run(self.command(*args), input=input or "", capture_output=True,
                              text=True, env=environment(env), timeout=300, cwd=self.folder)
        assert done.returncode in ((0,) if check else (0, 1, 2)), done.stderr
        return done

    def refusal(self, *args, input=None):
        """What it says when it fails and prints no result."""
        done = self.run(*args, check=False, input=input)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        return done.stderr

    def json(self, *args):
        return json_lines(self.run(*args, "--format", "json").stdout)

    def start(self, *args, env=None):
        stem = self.folder / f"{self.path.name}-{len(self.services)}"
        self.services.append(Service(self.command(*args), stem, env))
        return self.services[-1]


class Topics:
    def __init__(self, address, prefix):
        self.address, self.prefix = address, prefix
        self.flags = ["--brokers", address, "--prefix", prefix]

    def name(self, topic):
        return f"{self.prefix}.{topic}"


class Broker:
    """Apache Kafka, started by the script that users get."""

    # The cleaner and retention run often, so that tests meet them.
    SETTINGS = ["log.cleaner.backoff.ms=200", "log.retention.check.interval.ms=500",
                "log.initial.task.delay.ms=500"]

    def __init__(self, folder, settings=(), port=None):
        self.folder, self.port = folder, port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        folder.mkdir(exist_ok=True)
        (folder / "extra.properties").write_text("\n".join([*self.SETTINGS, *settings, ""]))

    def control(self, *args, **env):
        subprocess.run([ROOT / "deploy/kafka/broker", *map(str, args)], check=True,
                       env={**os.environ, **env})

    def start(self, **env):
        self.control("start", self.folder, self.port, **env)

    def kill(self):
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
        self.stop()

        def has_let_go():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) != 0
        wait_for(has_let_go, "the dying broker to close its port")

    def stop(self):
        self.control("stop", self.folder)

    @contextmanager
    def frozen(self):
        pid = int((self.folder / "pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def topics(self, prefix):
        return Topics(self.address, prefix)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
