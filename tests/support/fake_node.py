"""A node whose counters a test moves by hand, and the means to watch what its agent says."""

import itertools
import os
from collections import Counter

import confluent_kafka
import msgpack

from harness import query, wait_for

LONG = os.environ.get("IOPULSE_LONG") == "1"
SECTOR = 512
DATABASES = (f"results-{number}.db" for number in itertools.count())

MMPMON = """#!/bin/sh
[ "$*" = "-p -s" ] && read -r request && [ "$request" = fs_io_s ] || exit 64
folder=$(dirname "$0")
answer=$(cat "$folder/answer")
[ ! -f "$folder/mischief" ] || . "$folder/mischief"
echo "$answer"
"""


def replace(path, text):
    """In one step, so that no reader sees half of it."""
    draft = path.with_name(path.name + ".new")
    draft.write_text(text)
    draft.replace(path)


def disk_line(device, sectors_written, ms_writing=0):
    return f"8 0 {device} 0 0 0 0 {sectors_written} 0 {sectors_written} {ms_writing} 0 0 0\n"


class FakeNode:
    """Has one disk, which is the file system `local`, and the GPFS file systems in `gpfs`."""

    def __init__(self, agent, name="n1", gpfs=()):
        self.agent, self.name = agent, name
        self.root = agent.folder / name
        self.state_dir = self.root / "state"
        self.diskstats = self.root / "proc/diskstats"
        self.mmfs = self.root / "usr/lpp/mmfs/bin"
        self.boot_id = self.root / "proc/sys/kernel/random/boot_id"
        self.sources = ["diskstats", "mmpmon"] if gpfs else ["diskstats"]
        self.boot_id.parent.mkdir(parents=True)
        self.boot_id.write_text("first\n")
        self.mmfs.mkdir(parents=True)
        (self.mmfs / "mmpmon").write_text(MMPMON)
        (self.mmfs / "mmpmon").chmod(0o755)
        # What was there before the agent came must not be counted.
        self.counters = dict.fromkeys(["local", *gpfs], 1000 * SECTOR)
        self.written = Counter()
        for fs in self.counters:
            self.show(fs)

    def show(self, fs):
        if fs == "local":
            replace(self.diskstats, disk_line("sda", self.counters[fs] // SECTOR))
            return
        replace(self.mmfs / "answer", "".join(
            f"_fs_io_s_ _n_ 192.0.2.1 _nn_ gpfs-name _rc_ 0 _t_ 1000000000 _tu_ 0 _cl_ c "
            f"_fs_ {name} _d_ 1 _br_ 0 _bw_ {size} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0\n"
            for name, size in self.counters.items() if name != "local"))

    def write(self, sectors, fs="local"):
        self.counters[fs] += sectors * SECTOR
        self.written[fs] += sectors * SECTOR
        self.show(fs)

    def reboot(self):
        self.boot_id.write_text("second\n")
        self.counters = dict.fromkeys(self.counters, 0)
        for fs in self.counters:
            self.show(fs)

    def mischief(self, script):
        """Shell commands that mmpmon runs between taking its counters and printing them."""
        replace(self.mmfs / "mischief", script)

    def flags(self, interval="100ms"):
        return ["--root", self.root, "--node", self.name, "--state-dir", self.state_dir,
                *(["--interval", interval] if interval else []),
                *(f"--source={source}" for source in self.sources)]

    def start(self, *args, interval="100ms", env=None):
        return self.agent.start(*self.flags(interval), *args, env=env)

    def notify(self, *args, env=None):
        """Returns once the agent has taken its extra reading."""
        command = ["notify", *args, "--state-dir", self.state_dir, "--strict",
                   "-o", "notify.patience=60s"]

        def is_heard():
            done = self.agent.run(*command, env=env, check=False)
            assert done.returncode == 0 or "cannot reach an agent" in done.stderr, done.stderr
            return done.returncode == 0
        wait_for(is_heard, "the agent to listen")


def printed(service):
    """The bytes written to each file system, by the samples on an agent's standard output."""
    sums = Counter()
    for sample in service.records("sample"):
        sums[sample["fs"]] += sample["write_bytes"]
    return sums


def wait_to_print(service, fs, state="up"):
    """Waits for one more progress record of this kind, and returns it."""
    def matches():
        return [record for record in service.records("progress")
                if (record["fs"], record["state"]) == (fs, state)]
    before = len(matches())
    return wait_for(lambda: matches()[before:], f"{fs} to be {state}")[0]


class Message:
    """An input message, as schemas/README.md describes it."""

    def __init__(self, raw):
        self.key, self.value, self.partition = raw.key(), raw.value(), raw.partition()
        (_, _, self.reporter, self.spool, self.sequence, self.fs, _, self.jobs, self.samples,
         self.progress, *_) = msgpack.unpackb(self.value)
        self.written = sum(sample[7][1] for sample in self.samples)


class Inbox:
    """Makes the topics, and follows the input without its repeats."""

    def __init__(self, iopulse, topics, partitions=2):
        self.iopulse, self.topics, self.flags = iopulse, topics, topics.flags
        iopulse.run("topics", "create", *topics.flags, "--partitions", partitions,
                    "-o", "kafka.timeout=60s")
        self.messages, self.seen = [], set()
        self.consumer = confluent_kafka.Consumer({
            "bootstrap.servers": topics.address, "group.id": "unused", "log_level": 0,
            "enable.auto.commit": False, "fetch.wait.max.ms": 20, "reconnect.backoff.max.ms": 500})
        self.consumer.assign([
            confluent_kafka.TopicPartition(topics.name("input"), partition,
                                           confluent_kafka.OFFSET_BEGINNING)
            for partition in range(partitions)])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def read(self):
        for raw in self.consumer.consume(10000, 0):
            if raw.error():
                continue
            message = Message(raw)
            identity = message.partition, message.reporter, message.spool, message.sequence
            if identity not in self.seen:
                self.seen.add(identity)
                self.messages.append(message)
        return self.messages

    def written(self):
        sums = Counter()
        for message in self.read():
            sums[message.fs] += message.written
        return +sums

    def wait_for_baselines(self, *nodes):
        wanted = {f"{node.name}/{source}" for node in nodes for source in node.sources}
        wait_for(lambda: wanted <= {message.reporter for message in self.read()}, "baselines")

    def wait_for_bytes(self, *nodes):
        wait_for(lambda: self.written() == planted(*nodes), "all bytes to reach Kafka")

    def process(self, *args):
        """Stores the results of all input so far, and returns the database."""
        db = self.iopulse.folder / next(DATABASES)
        self.iopulse.run("run", *self.flags, "--until-end", "--db", db, *args)
        return db


def planted(*nodes):
    return sum((node.written for node in nodes), Counter())


def stored_totals(db):
    return {row["fs"]: row["size"] for row in query(
        db, "SELECT fs, sum(all_write_bytes) AS size FROM totals GROUP BY fs HAVING size > 0")}


def stored_jobs(db):
    return {(row["job"], row["fs"]): row["write_bytes"]
            for row in query(db, "SELECT job, fs, write_bytes FROM profiles")}
