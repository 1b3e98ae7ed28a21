"""Runs the commands that the README shows, on an example day and a real broker."""

import os
import re
import shutil
import subprocess

from harness import ROOT, free_port, query, wait_for
from manual import DEMO, commands_in
from snapshots import stand_in

COMMANDS = commands_in("README.md")

# test_demo.py runs the demo.
SCRIPTS = {" ".join(words) for words in COMMANDS
           if words[0] not in ("iopulse", "iopulse-agent", DEMO)}
QUICK = "tests/run --quick"


def test_ci_runs_the_readmes_scripts_and_fails_with_each(tmp_path):
    """They build and install, so here they are stand-ins. QUICK runs a part of `tests/run`."""
    (tmp_path / ".ci").mkdir()
    ci = shutil.copy(ROOT / ".ci/run", tmp_path / ".ci")
    paths = {script.split()[0] for script in SCRIPTS} | {"tests/lint", "tests/tidy",
                                                         "tests/fuzz/run"}
    for path in paths:
        assert os.access(ROOT / path, os.X_OK)
        stand_in(tmp_path / path, 'set -- "$0" "$@"; echo "$*"; [ "$*" != "$FAILING" ]')

    def run(failing):
        return subprocess.run([ci], env={**os.environ, "FAILING": failing}, text=True,
                              capture_output=True)
    passed = run(failing="")
    assert passed.returncode == 0 and {"deploy/quickstart", "tests/run", QUICK} <= SCRIPTS
    for script in SCRIPTS - {QUICK}:
        assert script in passed.stdout.splitlines()
        assert run(failing=script).returncode != 0


def test_the_quick_tier_installs_and_selects_nothing_heavy(tmp_path):
    """The machine seems bare, and the package manager and the build are stand-ins."""
    for program in "apt-get", "cmake", "ctest":
        stand_in(tmp_path / program, f'echo {program} "$@" >> {tmp_path}/calls')
    for program in "dpkg-query", "apt-cache", "java", "mvn", "systemctl":
        stand_in(tmp_path / program, "exit 1")
    stand_in(tmp_path / "sudo", 'exec "$@"')
    done = subprocess.run(
        [*QUICK.split(), "--collect-only", __file__], cwd=ROOT, text=True, capture_output=True,
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "test_ci_runs" in done.stdout and "test_the_commands_work" not in done.stdout
    calls = (tmp_path / "calls").read_text()
    assert "python3-pytest" in calls and "cmake --build" in calls and "ctest" in calls
    assert not re.search("jre|maven|postgresql|prometheus|slurm|chromium|mpich|ansible", calls)


def test_the_commands_work(iopulse, agent, kafka, tmp_path):
    iopulse.run("synth", ".", "--nodes", 8, "--duration", "6h")
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1, "-o", "kafka.timeout=60s")
    job = iopulse.json("replay", "mmpmon.log", "--jobs", "sacct.txt", "--records", "profile")[0]
    # What stands for the reader's own.
    mine = {"/var/log/mmpmon": ["mmpmon.log"], "4711": [job["job"]], "io.db": [tmp_path / "io.db"],
            "kafka1:9092": [kafka.address, "--prefix", kafka.prefix, "-o", "agent.interval=200ms"],
            "serve": ["serve", "--listen", f"127.0.0.1:{free_port()}"]}
    programs, services = {"iopulse": iopulse, "iopulse-agent": agent}, []
    for name, *words in (words for words in COMMANDS if words[0] in programs):
        args = [part for word in words for part in mine.get(word, [word])]
        if words[0] in ("serve", "run") or words[0].startswith("-") or "--follow" in words:
            services.append(programs[name].start(*args))
        else:
            assert programs[name].run(*args).stdout, words
    assert len(services) >= 4
    wait_for(lambda: query(tmp_path / "io.db", "SELECT 1 FROM totals WHERE fs = 'local'"),
             "this machine's disks in the database")
    for service in services:
        assert service.process.poll() is None, service.stderr()
        service.stop()
