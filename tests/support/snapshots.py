"""Saved copies of a node's files, and agents that read such files as a test changes them."""

import csv
import signal
import time
from collections import Counter

from fake_node import FakeNode, replace
from harness import json_lines, of_type, wait_for

START = 1700000000


def parts(files):
    """As `tail -v -n +1` prints them."""
    return "\n".join(f"==> {path} <==\n{text}" for path, text in files.items())


def log_of(*texts, node="n1"):
    """Snapshots ten seconds apart."""
    return "".join(f"# iopulse {START + 10 * number} {node}\n" + text.rstrip("\n") + "\n"
                   for number, text in enumerate(texts))


def read(iopulse, command, text, *args):
    """The records, and what was said."""
    done = iopulse.run(command, "-", "--format", "json", *args, input=text)
    return json_lines(done.stdout), done.stderr


def totals(iopulse, text, *args):
    """By file system, of a replay that skips nothing."""
    records, said = read(iopulse, "replay", text, *args)
    assert "skipped" not in said
    return {record["fs"]: record["all"] for record in of_type(records, "totals")}


def pick(records, *keys):
    return [tuple(record[key] for key in keys) for record in records]


def total(records, key):
    return sum(record[key] for record in records)


def expected_in(shared, folder):
    """EXPECTED.tsv's quantities for each file of the folder."""
    found = {path: {} for path in (shared / "data" / folder).iterdir()}
    with (shared / "data/EXPECTED.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["path"].startswith(folder + "/"):
                found[shared / "data" / row["path"]][row["quantity"]] = int(row["value"])
    assert found
    return found


def put(root, files):
    for path, text in files.items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        replace(file, text)


def stand_in(path, script):
    put(path.parent, {path.name: "#!/bin/sh\n" + script})
    path.chmod(0o755)


class Watched:
    """An agent that has read `files` once, and reads again at each `show`."""

    def __init__(self, agent, source, files, *args):
        self.node = FakeNode(agent)
        self.node.sources = [source]
        self.root = self.node.root
        put(self.root, files)
        self.service = self.node.start(*args, interval="1h")
        self.show({})

    def show(self, files):
        """Returns the samples of this read."""
        before = len(self.service.records("sample"))
        put(self.root, files)
        self.node.notify("start", "--job", 1)
        return self.service.records("sample")[before:]


def by_job(samples):
    sums = Counter()
    for sample in samples:
        sums[sample["job"]] += sample["write_bytes"]
    return +sums


def wait_for_read(service):
    """Until one that begins from now on has ended."""
    now = time.time()
    wait_for(lambda: any(progress["time"] > now for progress in service.records("progress")),
             "a read")


class Ticking:
    """Servers are not read at a job's boundaries, so it waits for the clock."""

    def __init__(self, agent, files, interval="50ms"):
        self.node = FakeNode(agent)
        self.node.sources = ["lustre"]
        self.root = self.node.root
        put(self.root, files)
        self.service = self.node.start(interval=interval)
        wait_for_read(self.service)

    def show(self, files):
        before = len(self.service.records("sample"))
        # On a real server no total is ahead of the entries that are read after it, and none is
        # behind them for two reads.
        self.service.process.send_signal(signal.SIGSTOP)
        put(self.root, dict(sorted(files.items(), key=lambda file: "job_stats" not in file[0])))
        self.service.process.send_signal(signal.SIGCONT)
        wait_for_read(self.service)
        return self.service.records("sample")[before:]
