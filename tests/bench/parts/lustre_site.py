"""What the running jobs of a large Lustre site leave in Kafka, and make the database write.

Three hours of history are coarse: each job has one sample in each bin of its timeline, and no
profile goes out. Then come minutes at the real interval, in which each job is busy on all its
targets in half of the intervals. Only bytes are counted, so a busy machine does not matter.
"""

import random
from pathlib import Path

import msgpack
import wire
from databases import Postgres, SqliteFile
from harness import Program, wait_for
from measuring import KAFKA_PACKAGES, Row
from parts.sizing import logged
from processing import Site

PACKAGES = [*KAFKA_PACKAGES, "postgresql"]
DAEMONS = ["postgresql"]
JOBS, SERVERS, TARGETS_EACH, STRIPES = 3000, 26, 8, 21
TARGETS = [f"scratch-OST{number:04x}" for number in range(SERVERS * TARGETS_EACH)]
START, HISTORY, BIN, INTERVAL = 1767229200, 3 * 3600, 40, 10
ALL_TURNS = 15  # the minutes in which each job's timeline goes out once
COUNTERS = {"read_bytes": 1 << 25, "write_bytes": 1 << 26, "read_ops": 30, "write_ops": 60,
            "read_time_us": 1 << 16, "write_time_us": 1 << 17}


class Servers:
    """Publishes for the servers' agents and the job feed. Samples are put together from packed
    pieces, since packing millions of them would take longer than processing them."""

    def __init__(self, site, jobs):
        self.site, self.now, self.chance = site, START, random.Random(1)
        self.feed = wire.Reporter("feed")
        self.agents = [wire.Reporter(f"oss{number}", "scratch", wire.SERVER)
                       for number in range(SERVERS)]
        self.stripes = {str(1_000_000 + number): self.chance.sample(range(len(TARGETS)), STRIPES)
                        for number in range(jobs)}
        self.amounts = [pieces(wire.masked(wire.NUMBERS, {
            name: self.chance.randrange(1, most) for name, most in COUNTERS.items()}))
            for _ in range(50_000)]
        self.zeros = pieces(wire.masked(wire.NUMBERS, dict.fromkeys(COUNTERS, 0)))
        site.send((START, self.feed.message([wire.job(job, START, nodes=[f"n{job}"],
                                                      user=f"user{int(job) % 300}")]))
                  for job in self.stripes)

    def tick(self, seconds, used):
        """`used` picks the targets on which a job is busy, from all of its own."""
        begin, self.now = self.now, self.now + seconds
        times = pieces([wire.micros(begin), wire.micros(self.now), wire.micros(seconds), 0])
        heads = [b"\x98" + msgpack.packb(target) for target in TARGETS]
        samples = [[head + pieces([None]) + times + self.zeros] for head in heads]
        for job, stripes in self.stripes.items():
            middle, targets = msgpack.packb(job) + times, used(stripes)
            for target, amounts in zip(targets, self.chance.choices(self.amounts, k=len(targets))):
                samples[target].append(heads[target] + middle + amounts)
        publisher, done = self.site.publisher, wire.progress(self.now, seconds)
        publisher.send(self.feed.message(progress=done), timestamp=self.now * 1000)
        for number, agent in enumerate(self.agents):
            own = sum(samples[number * TARGETS_EACH:][:TARGETS_EACH], [])
            message = agent.message(progress=done)
            publisher.send_bytes(
                b"\x9b" + pieces(message[:8]) + msgpack.Packer().pack_array_header(len(own))
                + b"".join(own) + pieces(message[9:]), key="scratch", timestamp=self.now * 1000)
        publisher.flush()

    def play_history(self):
        for _ in range(HISTORY // BIN):
            self.tick(BIN, lambda stripes: [self.chance.choice(stripes)])

    def play(self, minutes):
        for _ in range(minutes * 60 // INTERVAL):
            self.tick(INTERVAL, lambda stripes: stripes * self.chance.getrandbits(1))


def pieces(values):
    return b"".join(map(msgpack.packb, values))


def written():
    """By this process and the children that it has waited for. What Kafka's client sends is not."""
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def store(servers, db, *options):
    """It is stopped, because --until-end would send every job's timeline once more."""
    service = servers.site.start("--db", db.address, "-o", "run.checkpoint=1h", *options)
    wait_for(lambda: db.is_made() and db.rows(f'SELECT 1 FROM load WHERE "end" = {servers.now}'),
             "the last minute's load", 600)
    service.stop()


def minutes(broker, servers, count, *options):
    """The MB a minute that go to each topic and to files. The state is that of one checkpoint."""
    site = servers.site
    topics = {topic: site.topics.name(topic) for topic in ("input", "results", "state")}
    before = {topic: logged(broker, name) for topic, name in topics.items()}
    servers.play(count)
    before["files"] = written()
    store(servers, SqliteFile(site.db), *options)
    after = {"files": written(), **{topic: logged(broker, name) for topic, name in topics.items()}}
    return {place: (after[place] - before[place]) / 1e6 / (1 if place == "state" else count)
            for place in after}


def copy_to_postgres(servers, db):
    """Gives the MB that its write-ahead log grew by."""
    before = db.run("SELECT pg_current_wal_lsn()").strip()
    store(servers, db)
    return float(db.run(f"SELECT pg_current_wal_lsn() - '{before}'")) / 1e6


def run(bench):
    jobs = bench.scaled(JOBS)
    turns, no_turns = (["-o", f"profile.timelines={count}"] for count in (bench.scaled(200), jobs))
    with bench.broker() as broker, Postgres() as postgres, \
            Program(bench.iopulse, bench.folder) as iopulse:
        site, db = Site(iopulse, broker.topics("site"), timed=True), postgres.database()
        servers = Servers(site, jobs)
        servers.play_history()
        minutes(broker, servers, 1, "-o", "profile.period=1d")
        minutes(broker, servers, 1, *no_turns)  # the rows are added
        whole = minutes(broker, servers, 1, *no_turns)
        copy_to_postgres(servers, db)
        own = minutes(broker, servers, ALL_TURNS, *turns)
        log = copy_to_postgres(servers, db) / ALL_TURNS
    yield Row(f"{jobs:,} Lustre jobs of three hours, a minute: results topic",
              f"{own['results']:.1f} MB", f"input topic: {own['input']:.1f} MB",
              own["results"] / own["input"], "at most the input", own["results"] <= own["input"])
    yield Row("  the same with every profile whole", f"{whole['results']:.1f} MB",
              f"input topic: {whole['input']:.1f} MB", whole["results"] / whole["input"])
    yield Row("  written by SQLite", f"{own['files']:.1f} MB",
              f"every profile whole: {whole['files']:.1f} MB", own["files"] / whole["files"],
              "at most a tenth", own["files"] <= whole["files"] / 10)
    yield Row("  written to PostgreSQL's log", f"{log:.1f} MB")
    yield Row("  one checkpoint in the state topic", f"{own['state']:.1f} MB")
