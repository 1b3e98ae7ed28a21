"""The story that the golden files tell. Add to it, but change no value that a test expects."""

import gzip
import subprocess
import tarfile

import msgpack
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

import lustre
import wire
from fake_node import SECTOR, FakeNode
from harness import ROOT
from probe_history import KINDS, as_probe, contended
from scenario import MIB, Scenario, at
from snapshots import put
from traces import dxt, nested

GOLDEN = ROOT / "tests/golden"
# The checkpoint falls inside job 2, while its alert fires.
CHECKPOINT = at(8)
JOBS = {("1", "client"): 240 * 10 * MIB, ("2", "client"): 720 * 3 * MIB,
        ("2", "server"): 720 * 2 * MIB}
TOTALS = {"client": JOBS["1", "client"] + JOBS["2", "client"] + 60 * MIB,
          "server": JOBS["2", "server"]}
STATS = 5000 * 360
ALERTS = [("metadata_storm", "firing", "2"), ("metadata_storm", "resolved", "2")]

# Job 77's two ranks take turns to read a file. The checkpoint has its patterns still open.
TRACE = dxt([("/s/f", rank, "read", nested(rank * MIB, MIB, (6, 2 * MIB))) for rank in range(2)])
SIGNATURES = [("contiguous", 12 * MIB), ("strided", 6 * MIB), ("strided", 6 * MIB)]

# The file system "live" sends a probe a day, and "replayed" has the same in a table.
DAYS, DAYS_BEFORE_CHECKPOINT = 70, 30
# The slowest probes of the first two regions, and their causes. Both begin before the checkpoint.
TRANSIENTS = [(1705654800, []), (1706259600, ["cf_bandwidth"])]

OST = "work-OST0000"
SPOOLED = {"local": 30 * SECTOR, "work": 7000}

# Their names are so long that a checkpoint and a result of their job each need several messages.
WIDE_NODES = [f"{number:04}-{'n' * 200}" for number in range(3000)]
BUDGET = "example-budget"
PREFETCHED = [32768 * i + 8192 * j for i in range(10) for j in range(2)]


def story():
    return (Scenario(18, nodes=["n1", "n2"], targets=[OST])
            .job("1", 1, 5, ["n1"], user="ann").writes("n1", 1, 5, 10).writes("n1", 6, 7, 1)
            .job("2", 2, 14, ["n2"], user="bob").writes("n2", 2, 14, 3).does("n2", 4, 10, stat=5000)
            .writes(OST, 2, 14, 2, job="2", latency=0.002))


def probes(fs):
    return [row for row in contended(DAYS, fs) if (row["motif"], row["op"]) == KINDS[0]]


def halves():
    """The input before the checkpoint, and after it."""
    gauges = wire.Reporter("df", "work", wire.SERVER).message(gauges=[
        wire.gauge(OST, at(1), bytes_total=1000, bytes_used=250, bytes_available=750)])
    messages = list(story().messages())
    cut = next(i for i, message in enumerate(messages) if message[9][0] > wire.micros(CHECKPOINT))
    prober = wire.Reporter("probe", "live")
    daily = [[*prober.message(), [], [as_probe(row)]] for row in probes("live")]
    return ([gauges, *daily[:DAYS_BEFORE_CHECKPOINT], *messages[:cut]],
            [*daily[DAYS_BEFORE_CHECKPOINT:], *messages[cut:]])


def wide_halves():
    """Only the job's start names its nodes."""
    feed = wire.Reporter("feed")
    return ([feed.message([wire.job("5", at(0), None, WIDE_NODES)], progress=wire.progress(at(1)))],
            [feed.message([wire.job("5", at(0), at(2))], progress=wire.progress(at(3)))])


def budget_halves():
    """The node has written 180 MiB at the checkpoint, and passes its budget with 270."""
    messages = list(Scenario(10, nodes=["n1"]).writes("n1", 0, 10, 1).job("1", 0, 2).messages())
    return messages[:14], messages[14:]


def budget_flags(folder):
    """Builds the example of a processor from outside, as for the first release."""
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT / 'tests/external/v1'}",
                    ROOT / "docs/examples/processor.c", "-o", folder / "budget.so"], check=True)
    return ["-o", f"plugins.processor={folder / 'budget.so'}", "-o", f"{BUDGET}.limit=250MiB"]


def spooling_node(agent):
    node = FakeNode(agent)
    node.sources = ["diskstats", "lustre"]
    show_job(node, 0)
    return node


def show_job(node, written):
    """What was there before the agent came is only in its baselines."""
    put(node.root, {lustre.path_of(OST): lustre.job_stats({"3": 1_000_000 + written})})


def rows_of(site, topic):
    return [[m.timestamp()[1], m.key(), m.value(), m.headers() or []] for m in site.read(topic)]


def publish(site, topic, rows, timed=False):
    """What the processors read keeps its times, and its topic keeps messages of any age."""
    name, timed = site.topics.name(topic), timed or topic in ("input", "traces")
    if name not in site.admin.list_topics(timeout=30).topics:
        site.ask(site.admin.create_topics, NewTopic(name, 1, 1, config={"retention.ms": "-1"}))
    producer = Producer({"bootstrap.servers": site.topics.address})
    for time, key, value, headers in rows:
        producer.produce(name, value, key, partition=0, timestamp=time if timed else 0,
                         headers=[tuple(header) for header in headers])
    assert producer.flush(60) == 0


def save_topic(path, rows):
    path.write_bytes(gzip.compress(msgpack.packb(rows), mtime=0))


def load_topic(path):
    return msgpack.unpackb(gzip.decompress(path.read_bytes()))


def save_folder(path, folder):
    def without_owner(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member
    with tarfile.open(path, "w:gz") as tar:
        for file in sorted(file for file in folder.iterdir() if file.is_file()):
            tar.add(file, file.name, filter=without_owner)


def load_folder(path, folder):
    folder.mkdir()
    with tarfile.open(path) as tar:
        for member in tar:
            (folder / member.name).write_bytes(tar.extractfile(member).read())
    return folder
