"""Writes test input: mmpmon logs and sacct tables, to a given shape or at random."""

import random
from collections import Counter, defaultdict, namedtuple
from datetime import datetime, timezone

KIB = 1 << 10
MIB = 1 << 20
MIDNIGHT = 1699920000  # 2023-11-14T00:00:00Z
INTERVAL = 10
MAX_GAP = 60

MMPMON_KEYS = {"read_bytes": "_br_", "write_bytes": "_bw_", "opens": "_oc_", "closes": "_cc_",
               "read_ops": "_rdc_", "write_ops": "_wc_", "readdir": "_dir_", "inode_update": "_iu_"}

Job = namedtuple("Job", "id start end nodes user name", defaults=("ada", "solver"))


class Archive(namedtuple("Archive", "lines jobs")):
    @property
    def log(self):
        return "".join(self.lines)

    def write(self, folder):
        """Returns the arguments that make replay read this archive."""
        folder.mkdir(exist_ok=True)
        (folder / "mmpmon.log").write_text(self.log)
        return [folder / "mmpmon.log", *self.write_jobs(folder)]

    def write_jobs(self, folder):
        (folder / "sacct.txt").write_text(sacct_table(self.jobs))
        return ["--jobs", folder / "sacct.txt", "--timezone", "UTC"]


def node_names(count):
    return tuple(f"ion{number:03}" for number in range(1, count + 1))


def _stamp(node, time):
    return f"_n_ 192.0.2.{int(node[3:])} _nn_ {node} _rc_ 0 _t_ {time} _tu_ 0"


def reading_line(node, fs, time, **counters):
    """Counters that are left out are 0. All but the bytes are cut to 32 bits, as in GPFS."""
    values = " ".join(f"{key} {counters.get(name, 0) % 2**(64 if 'bytes' in name else 32)}"
                      for name, key in MMPMON_KEYS.items())
    return f"_fs_io_s_ {_stamp(node, time)} _cl_ gpfs1 _fs_ {fs} _d_ 2 {values}\n"


def reset_line(node, time):
    return f"_reset_ {_stamp(node, time)}\n"


def sacct_table(jobs):
    def utc(time):
        return datetime.fromtimestamp(time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")

    def hostlist(nodes):
        return nodes[0] if len(nodes) == 1 else f"ion[{','.join(node[3:] for node in nodes)}]"

    return "JobID|User|Start|End|NodeList|State|JobName\n" + "".join(
        f"{job.id}|{job.user}|{utc(job.start)}|{utc(job.end)}|{hostlist(job.nodes)}|COMPLETED|"
        f"{job.name}\n" for job in jobs)


def one_job(nodes, seconds, interval, rates):
    """A job alone on `work`, with readings at its start, every interval and at its end.

    rates(node index, second of the job) gives that second's (bytes read, bytes written).
    """
    job = Job("1", MIDNIGHT, MIDNIGHT + seconds, node_names(nodes))
    counters = [Counter() for _ in job.nodes]
    lines = []
    before = 0
    for now in [*range(0, seconds, interval), seconds]:
        for index, node in enumerate(job.nodes):
            moved = [rates(index, second) for second in range(before, now)]
            for direction, amounts in zip(("read", "write"), zip(*moved)):
                counters[index][f"{direction}_bytes"] += sum(amounts)
                counters[index][f"{direction}_ops"] += -(-sum(amounts) // MIB)
            lines.append(reading_line(node, "work", job.start + now, **counters[index]))
        before = now
    return Archive(lines, [job])


# One second's (bytes, ops). Most sit on a threshold or a bucket's edge, or just past it.
LOADS = [(MIB, 1), (MIB, 256), (MIB + 1, 256), (MIB - 1, 3), (128 * KIB, 32), (128 * KIB + 1, 1),
         (2 * MIB, 4096), (40 * MIB, 10), (7_000_003, 1709), (5000 * MIB, 625), (300, 300),
         (0, 2), (777, 0)]
FILE_SYSTEMS = ("work", "scratch")


def random_archive(seed, seconds=600, nodes=5):
    """An archive with all that can go wrong with counters. Replay it with MAX_GAP."""
    rng = random.Random(seed)
    # Totals are kept per UTC day, so have two days.
    start = MIDNIGHT - rng.randrange(seconds)
    span = range(start, start + seconds)
    names = node_names(nodes + 2)
    reporting, jobless, silent = names[:nodes], names[-2], names[-1]
    jobs = _random_jobs(rng, span, reporting, silent)

    load = defaultdict(Counter)
    for job in jobs:
        # Some jobs stay idle, and some use one file system only.
        for fs in rng.sample(FILE_SYSTEMS, rng.choice([0, 1, 1, 2, 2, 2])):
            _add_phases(rng, load, job.nodes, fs, job.start, job.end)
    for node in (jobless, rng.choice(reporting)):
        _add_phases(rng, load, [node], rng.choice(FILE_SYSTEMS), span.start, span.stop)

    stamped = [entry for node in (*reporting, jobless) for entry in _log(rng, load, node, span)]
    return Archive([line for _, line in sorted(stamped, key=lambda entry: entry[0])], jobs)


def _random_jobs(rng, span, nodes, silent):
    runs = []
    # Two queues with nodes of their own. Both run past each edge of the archive.
    for queue in (nodes[:len(nodes) // 2], nodes[len(nodes) // 2:]):
        time = span.start - rng.randrange(5, 50)
        while time < span.stop + 20:
            length = rng.choice([rng.randint(1, INTERVAL), *rng.sample(range(20, 200), 3)])
            runs.append((time, time + length, rng.sample(queue, rng.randint(1, len(queue)))))
            time += length + rng.choice([0, 0, 1, 3, 7, 25])
    # These share nodes with the others. One also holds a node that never reports.
    for extra in ([], [silent]):
        time = rng.choice(span)
        runs.append((time, time + rng.randint(15, len(span) // 4), rng.sample(nodes, 2) + extra))
    return [Job(str(100 + number), start, end, tuple(sorted(held)), f"u{number % 3}")
            for number, (start, end, held) in enumerate(sorted(runs))]


def _add_phases(rng, load, nodes, fs, start, end):
    while start < end:
        stop = min(end, start + rng.randint(5, 60))
        step = Counter()
        for direction in ("read", "write"):
            if rng.random() < 0.45:
                step[f"{direction}_bytes"], step[f"{direction}_ops"] = rng.choice(LOADS)
        for name in ("opens", "closes", "readdir", "inode_update"):
            step[name] = rng.choice([0, 0, 0, 1, 5])
        for node in rng.sample(nodes, rng.choice([1, len(nodes)])):
            for time in range(start, stop):
                load[node, fs, time].update(step)
        start = stop + rng.choice([0, 0, 15, 40])


def _reading_times(rng, span):
    times = []
    time = span.start + rng.randrange(INTERVAL)
    while time < span.stop:
        times.append(time)
        # Missed readings: a few, exactly the longest gap that counts, and past it.
        time += rng.choices([INTERVAL, 2 * INTERVAL, MAX_GAP, MAX_GAP + 1, 2 * MAX_GAP],
                            [100, 5, 1, 1, 1])[0]
    return times


def _first_counters(rng):
    """Many of the 32-bit ones are about to wrap."""
    return Counter({name: rng.randrange(2**45) if "bytes" in name
                    else rng.choice([rng.randrange(1000), 2**32 - rng.randint(1, 200)])
                    for name in MMPMON_KEYS})


def _log(rng, load, node, span):
    """Yields one node's (time, line)."""
    times = set(_reading_times(rng, span))
    between = [time for time in span if time not in times]
    logged = rng.sample(between, rng.choice([0, 0, 1, 3]))
    unlogged = rng.sample(between, rng.choice([0, 0, 1, 2]))
    mounted = dict.fromkeys(FILE_SYSTEMS, span.start)
    if logged and rng.random() < 0.5:
        # A reset is also the baseline of a series that is first seen after it.
        mounted["scratch"] = min(logged)
    counters = {fs: _first_counters(rng) for fs in FILE_SYSTEMS}

    for time in span:
        if time in logged:
            yield time, reset_line(node, time)
        for fs, values in counters.items():
            if time in logged or time in unlogged:
                values.clear()
            if time in times and time >= mounted[fs]:
                lines = [reading_line(node, fs, time, **values)] * rng.choices([1, 2], [30, 1])[0]
                if rng.random() < 0.02:
                    lower = {**values, "write_bytes": values["write_bytes"] // 2}
                    lines.insert(rng.randint(0, 1), reading_line(node, fs, time, **lower))
                yield from ((time, line) for line in lines)
            values.update(load.get((node, fs, time), ()))
