"""The story that the golden files tell. Add to it, but change no value that a test expects."""

import gzip

import msgpack

import lustre
import wire
from fake_node import SECTOR, FakeNode
from harness import ROOT
from scenario import MIB, Scenario, at
from snapshots import put

GOLDEN = ROOT / "tests/golden"
# The checkpoint falls inside job 2, while its alert fires.
CHECKPOINT = at(8)
JOBS = {("1", "client"): 240 * 10 * MIB, ("2", "client"): 720 * 3 * MIB,
        ("2", "server"): 720 * 2 * MIB}
TOTALS = {"client": JOBS["1", "client"] + JOBS["2", "client"] + 60 * MIB,
          "server": JOBS["2", "server"]}
STATS = 5000 * 360
ALERTS = [("metadata_storm", "firing", "2"), ("metadata_storm", "resolved", "2")]
# Replayed, each on a stream of its own. Records of other types belong here.
REPLAYED = [{"type": "probe", "fs": "probed", "motif": "shared", "op": "write", "start": at(1),
             "end": at(2), "rate": 5e8}]

OST = "work-OST0000"
SPOOLED = {"local": 30 * SECTOR, "work": 7000}


def story():
    return (Scenario(18, nodes=["n1", "n2"], targets=[OST])
            .job("1", 1, 5, ["n1"], user="ann").writes("n1", 1, 5, 10).writes("n1", 6, 7, 1)
            .job("2", 2, 14, ["n2"], user="bob").writes("n2", 2, 14, 3).does("n2", 4, 10, stat=5000)
            .writes(OST, 2, 14, 2, job="2", latency=0.002))


def halves():
    """The input before the checkpoint, and after it."""
    gauges = wire.Reporter("df", "work", wire.SERVER).message(gauges=[
        wire.gauge(OST, at(1), bytes_total=1000, bytes_used=250, bytes_available=750)])
    messages = list(story().messages())
    cut = next(i for i, message in enumerate(messages) if message[9][0] > wire.micros(CHECKPOINT))
    return [gauges, *messages[:cut]], messages[cut:]


def spooling_node(agent):
    node = FakeNode(agent)
    node.sources = ["diskstats", "lustre"]
    show_job(node, 0)
    return node


def show_job(node, written):
    """What was there before the agent came is only in its baselines."""
    put(node.root, {lustre.path_of(OST): lustre.job_stats({"3": 1_000_000 + written})})


def save_topic(path, messages):
    rows = [[m.timestamp()[1], m.key(), m.value(), m.headers() or []] for m in messages]
    path.write_bytes(gzip.compress(msgpack.packb(rows), mtime=0))


def load_topic(path):
    return msgpack.unpackb(gzip.decompress(path.read_bytes()))
