"""Runs `iopulse run` on a test's topics, and compares what it stores."""

import json
import os
from collections import defaultdict

from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

import wire
from harness import query, wait_for
from reference import mismatches

LONG = os.environ.get("IOPULSE_LONG") == "1"
IDENTITIES = {"jobs": "job, start", "profiles": "job, start, fs, side", "load": "fs, side, start",
              "totals": "fs, side, day"}
JSON_COLUMNS = {"hosts", "meta", "flags", "read_size_histogram", "write_size_histogram", "timeline",
                "by_node", "targets", "jobs", "users", "unknown_ids", "all_meta",
                "unattributed_meta", "accounts", "programs", "doubts"}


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
    """One set of topics, a publisher and a database.

    With `timed`, the input topic keeps the sender's time stamps in place of the broker's, so that
    a test can say when each message arrived, and an hour's silence takes no time.
    """

    def __init__(self, iopulse, topics, partitions=1, timed=False):
        self.iopulse, self.topics, self.timed = iopulse, topics, timed
        self.admin = AdminClient({"bootstrap.servers": topics.address})
        if timed:
            self.ask(self.admin.create_topics, NewTopic(
                topics.name("input"), partitions, 1,
                config={"message.timestamp.type": "CreateTime", "retention.ms": "-1"}))
        self.db = iopulse.folder / f"{topics.prefix}.db"
        iopulse.run("topics", "create", *topics.flags, "--partitions", partitions)
        self.publisher = wire.Publisher(topics.address, topics.prefix)

    def twin(self, suffix="twin"):
        topics = type(self.topics)(self.topics.address, f"{self.topics.prefix}-{suffix}")
        return Site(self.iopulse, topics, self.publisher.partitions, self.timed)

    @staticmethod
    def ask(call, request):
        [answer] = call([request]).values()
        return answer.result(30)

    def settings(self, topic):
        answer = self.ask(self.admin.describe_configs,
                          ConfigResource("topic", self.topics.name(topic)))
        return {name: entry.value for name, entry in answer.items()}

    def configure(self, topic, settings):
        """Replaces all of the topic's own settings."""
        self.ask(self.admin.alter_configs,
                 ConfigResource("topic", self.topics.name(topic), set_config=settings))

    def send(self, messages):
        """Takes (arrival, message) pairs if the site is timed, with headers as a third item."""
        for message in messages:
            if self.timed:
                self.publisher.send(message[1], timestamp=round(message[0] * 1000),
                                    headers=message[2] if len(message) > 2 else {})
            else:
                self.publisher.send(message)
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

    def wait_to_catch_up(self):
        wait_for(lambda: not any(row["lag"] for row in self.status()), "the lag to go")

    def wait_for_row(self, sql, meanwhile=lambda: None):
        def rows():
            meanwhile()
            return query(self.db, sql)
        return wait_for(rows, sql)[0]

    def checkpoints(self):
        """The chunks and manifest of each checkpoint that is not deleted, oldest first."""
        found = defaultdict(dict)
        for key, value in {m.key().decode(): m.value() for m in self.read("state")}.items():
            if value is not None:
                partition, offset, writer, index = key.split("/")
                found[int(partition), int(offset), writer][index] = value
        return dict(sorted(found.items()))
