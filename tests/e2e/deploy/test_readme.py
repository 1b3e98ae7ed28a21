"""Runs the commands that the README shows, on an example day and a real broker."""

import os
import re
import shlex

from harness import ROOT, free_port, query, wait_for

BLOCKS = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
COMMANDS = [words for block in BLOCKS for line in block.replace("\\\n", " ").splitlines()
            if (words := shlex.split(line, comments=True))]

# These build or install, so each is run by the file named here.
ELSEWHERE = {"deploy/quickstart": ".ci/run", "tests/run": ".ci/run",
             "deploy/package": "tests/e2e/deploy/test_deployment.py",
             "ansible-playbook": "tests/support/installing.py"}


def test_the_scripts_are_run_elsewhere():
    scripts = {words[0] for words in COMMANDS} - {"iopulse", "iopulse-agent"}
    assert "deploy/quickstart" in scripts
    for script in scripts:
        assert script in (ROOT / ELSEWHERE[script]).read_text()
        assert "/" not in script or os.access(ROOT / script, os.X_OK)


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
