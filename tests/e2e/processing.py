"""Runs `iopulse run` on a test's topics, and compares what it stores."""

import json
import os
from collections import defaultdict

import wire
from harness import query, wait_for
from reference import mismatches

LONG = os.environ.get("IOPULSE_LONG") == "1"
IDENTITIES = {"jobs": "job, start", "profiles": "job, start, fs, side", "load": "fs, side, start",
              "totals": "fs, side, day"}
JSON_COLUMNS = {"hosts", "meta", "flags", "read_size_histogram", "write_size_histogram", "timeline",
                "by_node", "targets", "jobs", "users", "unknown_ids", "all_meta",
                "unattributed_meta"}


def stored(db):
    """Every table's rows, without what tells only of the way that they came."""
    def plain(table, row):
        # Each partition counts a job's samples on its own file systems only.
        skipped = ("stream", "revision", "samples") if table == "jobs" else ("stream", "revision")
        return {name: json.loads(value) if value and name in JSON_COLUMNS else value
                for name, value in row.items() if name not in skipped}
    return {table: [plain(table, row)
                    for row in query(db, f"SELECT * FROM {table} ORDER BY {order}")]
            for table, order in IDENTITIES.items()}


def differences(expected, actual):
    return [] if expected == actual else mismatches(expected, actual, tolerance=1e-9)[:20]


class Site:
    """One set of topics, a publisher and a database."""

    def __init__(self, iopulse, topics, partitions=1):
        self.iopulse, self.topics = iopulse, topics
        self.db = iopulse.folder / f"{topics.prefix}.db"
        iopulse.run("topics", "create", *topics.flags, "--partitions", partitions)
        self.publisher = wire.Publisher(topics.address, topics.prefix)

    def twin(self, suffix="twin"):
        topics = type(self.topics)(self.topics.address, f"{self.topics.prefix}-{suffix}")
        return Site(self.iopulse, topics, self.publisher.partitions)

    def send(self, messages):
        self.publisher.send(*messages)
        self.publisher.flush()
        return self

    def replay(self, *args):
        self.iopulse.run("replay", *args, *self.topics.flags)
        return self

    def start(self, *options):
        return self.iopulse.start("run", *self.topics.flags, *options)

    def drain(self, *options):
        """Processes and stores all that there is. What it said is left in `said`."""
        self.said = self.iopulse.run("run", *self.topics.flags, "--db", self.db, "--until-end",
                                     *options).stderr
        return stored(self.db)

    def read(self, topic):
        return wire.read_topic(self.topics.address, self.topics.name(topic))

    def results(self):
        return wire.read_results(self.topics.address, self.topics.prefix)

    def status(self):
        return [row for row in self.iopulse.json("topics", "status", *self.topics.flags)
                if row["topic"] == self.topics.name("input")]

    def wait_for_row(self, sql, *parameters):
        return wait_for(lambda: query(self.db, sql, *parameters), sql)[0]

    def checkpoints(self):
        """The chunks and manifest of each checkpoint that is not deleted, oldest first."""
        found = defaultdict(dict)
        for key, value in {m.key().decode(): m.value() for m in self.read("state")}.items():
            if value is not None:
                partition, offset, writer, index = key.split("/")
                found[int(partition), int(offset), writer][index] = value
        return dict(sorted(found.items()))
