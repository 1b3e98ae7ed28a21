"""The live input of a made-up machine, as (arrival, message) pairs."""

import random
from collections import namedtuple

import wire
from archives import MIB, MIDNIGHT

START = MIDNIGHT - 1800
MINUTE, HOUR, DAY = 60, 3600, 86400
NODES = ("n0", "n1", "n2", "n3")

# In seconds since START. An end that is not `told` is never sent.
Run = namedtuple("Run", "id start end nodes told", defaults=(True,))


class Machine:
    """Every node writes in every interval. A tick's feed message comes first, then the nodes'."""

    def __init__(self, runs, seconds, interval=MINUTE, file_systems=("work",), seed=0):
        rng = random.Random(seed)
        self.runs, self.interval, self.file_systems = runs, interval, file_systems
        self.ticks = range(0, seconds + 1, interval)
        self.wrote = {(fs, node, tick): rng.choice([1, 30, 90, 500]) * MIB * interval // 60
                      for fs in file_systems for node in NODES for tick in self.ticks[1:]}

    def written(self, nodes=NODES, after=0, until=float("inf")):
        return sum(amount for (_, node, tick), amount in self.wrote.items()
                   if node in nodes and after < tick <= until)

    def input(self, arrives=lambda sender, tick: tick, skew=lambda node, tick: 0):
        """arrives() says when a tick's message reaches the broker, and skew() by how much a
        node's clock is wrong."""
        pairs = []
        for sender, messages in [("feed", self._feed()), *(
                (node, self._agent(node, fs, skew)) for fs in self.file_systems for node in NODES)]:
            pairs += [(START + arrives(sender, tick), message)
                      for tick, message in zip(self.ticks, messages)]
        return sorted(pairs, key=lambda pair: pair[0])

    def _feed(self):
        feed = wire.Reporter("feed")
        for tick in self.ticks:
            jobs = [wire.job(run.id, START + run.start, None, run.nodes, user="ada")
                    for run in self.runs if tick - self.interval < run.start <= tick]
            jobs += [wire.job(run.id, START + run.start, START + run.end, state="COMPLETED")
                     for run in self.runs if run.told and tick - self.interval < run.end <= tick]
            yield feed.message(jobs, progress=wire.progress(START + tick, self.interval))

    def _agent(self, node, fs, skew):
        agent = wire.Reporter(f"{node}/{fs}", fs)
        for tick in self.ticks:
            now = START + tick + skew(node, tick)
            samples = [wire.sample(node, now - self.interval, now, read_bytes=0, write_ops=60,
                                   write_bytes=self.wrote[fs, node, tick])] if tick else []
            yield agent.message(samples=samples, progress=wire.progress(now, self.interval))


def random_runs(seed, seconds):
    rng = random.Random(seed)
    runs = []
    for nodes in (NODES[:2], NODES[2:]):
        start = rng.randrange(100)
        while (end := start + rng.randrange(100, 1500)) < seconds:
            runs.append(Run(str(len(runs) + 1), start, end, nodes[:rng.randint(1, 2)]))
            start = end + rng.choice([0, 40])
    return runs


def cut_off(who, after, until):
    """For `arrives`."""
    return lambda sender, tick: until if sender == who and after < tick < until else tick


def slices(items, count):
    return [items[len(items) * i // count:len(items) * (i + 1) // count] for i in range(count)]


def by_job(rows):
    return {row["job"]: row for row in rows}


def total(tables, column="all_write_bytes"):
    return sum(row[column] for row in tables["totals"])
