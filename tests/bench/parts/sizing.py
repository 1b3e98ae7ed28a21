"""The bytes that a day at the default settings leaves in Kafka, the database and the archive."""

import gzip
import random
from collections import Counter
from itertools import groupby

import lustre
import msgpack
import wire
from fake_node import FakeNode, Inbox, replace
from harness import Program, query, wait_for
from measuring import KAFKA_PACKAGES, Row

PACKAGES = KAFKA_PACKAGES
INTERVAL, TICKS = 10, 100
MACHINES = {100: 6, 1000: 2}  # nodes, and the hours that are played
LLITE = "lustre/llite/scratch-ffff88001234a000"
OPERATIONS = ["open", "close", "getattr", "setattr", "unlink", "mkdir", "readdir", "fsync"]


def logged(broker, topic):
    return sum(path.stat().st_size for path in broker.folder.glob(f"data/{topic}-*/*.log"))


def client_day(bench, broker, is_busy):
    """Of a real agent on a Lustre client with one mount. It ticks faster than it would."""
    name, counts, chance = "busy" if is_busy else "idle", Counter(), random.Random(1)
    topics = broker.topics(name)
    with Program(bench.agent, bench.folder) as agent, \
            Inbox(Program(bench.iopulse, bench.folder), topics, 1) as inbox:
        node = FakeNode(agent, f"{name}1234")
        node.sources = ["llite"]
        stats = node.root / f"sys/kernel/debug/{LLITE}/stats"
        stats.parent.mkdir(parents=True)

        def work():
            for operation in [*lustre.DIRECTIONS, *OPERATIONS] * (is_busy or not counts):
                counts[operation] += chance.randrange(1000)
                counts[operation, "bytes"] += chance.randrange(1 << 30)
                counts[operation, "us"] += chance.randrange(1 << 20)
            replace(stats, lustre.stats(counts, lustre.NEW, OPERATIONS))
            return len(inbox.read()) >= TICKS
        work()
        service = node.start(*topics.flags, interval="200ms")
        wait_for(work, "the ticks")
        service.stop()
    messages = wire.read_topic(broker.address, topics.name("input"))
    return logged(broker, topics.name("input")) / len(messages) * 86400 / INTERVAL


def as_live(broker, replayed, live):
    """Tick by tick. Only then are the profiles of running jobs sent as often as they would be."""
    publisher = wire.Publisher(broker.address, live.prefix)
    reporter = wire.Reporter("all", "scratch")
    for raw in wire.read_topic(broker.address, replayed.name("input")):
        jobs, samples = msgpack.unpackb(raw.value())[7:9]
        publisher.send(reporter.message(jobs))
        for tick, group in groupby(samples, lambda sample: sample[3] // (INTERVAL * 10**6)):
            progress = wire.progress((tick - 1) * INTERVAL, INTERVAL)
            publisher.send(reporter.message([], group, progress))
    publisher.flush()


def machine_day(bench, broker, nodes, hours):
    folder = bench.folder / str(nodes)
    folder.mkdir()
    replayed, live = broker.topics(f"replayed{nodes}"), broker.topics(f"live{nodes}")
    with Program(bench.iopulse, folder) as iopulse:
        iopulse.run("synth", ".", "--nodes", nodes, "--duration", f"{hours}h",
                    "--interval", INTERVAL)
        for topics in replayed, live:
            iopulse.run("topics", "create", *topics.flags, "--partitions", 1)
        iopulse.run("replay", "mmpmon.log", "--jobs", "sacct.txt", *replayed.flags)
        as_live(broker, replayed, live)
        # Catching up makes batches that compress far better than live ones.
        service = iopulse.start("run", *live.flags, "-X", "compression.type=none",
                                "--until-end", "--db", folder / "io.db",
                                "-o", f"archive.path={folder / 'archive'}")
        assert service.process.wait() == 0, service.stderr()
    archived = sum(len(gzip.compress(path.read_bytes(), 6)) if path.suffix == ".jsonl"
                   else path.stat().st_size for path in (folder / "archive").iterdir())
    jobs = query(folder / "io.db", "SELECT count(*) AS count FROM profiles")[0]["count"]
    work = f"a day of {nodes} nodes, {jobs * 24 / hours:.0f} jobs"
    for place, size in (("results topic", logged(broker, live.name("results"))),
                        ("SQLite", (folder / "io.db").stat().st_size), ("archive", archived)):
        yield Row(f"{work}: {place}", f"{size * 24 / hours / 1e6:.1f} MB")


def run(bench):
    with bench.broker() as broker:
        for kind in "idle", "busy":
            yield Row(f"a day of one {kind} Lustre client: input topic",
                      f"{client_day(bench, broker, kind == 'busy') / 1e6:.2f} MB")
        for nodes, hours in MACHINES.items():
            yield from machine_day(bench, broker, nodes, bench.scaled(hours))
