"""Lustre's files as several versions print them, and a file system with a known workload."""

import random
from collections import Counter, defaultdict

from snapshots import parts

START, STEP = 1700000040, 60
# Lustre's names and ours. The others that it prints repeat these, or are no job's doing.
OST_OPERATIONS = {"getattr": "stat", "setattr": "setattr", "punch": "truncate", "sync": "sync"}
MDT_OPERATIONS = {"open": "open", "close": "close", "mknod": "create", "link": "link",
                  "unlink": "unlink", "mkdir": "mkdir", "rmdir": "rmdir", "rename": "rename",
                  "getattr": "stat", "setattr": "setattr", "getxattr": "getxattr",
                  "setxattr": "setxattr", "statfs": "statfs", "sync": "sync"}
SIZES = {"4K": 1 << 12, "64K": 1 << 16, "1M": 1 << 20, "16M": 1 << 24}
DIRECTIONS = ("read", "write")
OLDEST, OLD, NEW = "2.5", "2.12", "2.16"


def writes(size, ops=1):
    return Counter({"write": ops, ("write", "bytes"): size})


def operations_of(target):
    return MDT_OPERATIONS if "-MDT" in target else OST_OPERATIONS


def member(name, samples, unit, total=None, rest=""):
    sums = "" if total is None else f", min: {0:8}, max: {total:8}, sum: {total:16}"
    return f"  {name + ':':16} {{ samples: {samples:11}, unit: {unit}{sums}{rest} }}\n"


def entry(job, counts, version=OLD, start=START, operations=OST_OPERATIONS):
    """`counts` has operations by name, and (name, "bytes"), (name, "us") and (name, size)."""
    text = f"- job_id:          {job}\n  snapshot_time:   {start}"
    text += (f".000000000 secs.nsecs\n  start_time:      {start}.000000001 secs.nsecs\n"
             "  elapsed_time:    0.000000000 secs.nsecs\n") if version == NEW else "\n"
    for way in DIRECTIONS:
        sizes = ", ".join(f"{size}: {counts[way, size]}" for size in SIZES if counts[way, size])
        text += member(way if version == OLDEST else f"{way}_bytes", counts[way], "bytes",
                       counts[way, "bytes"], f", sumsq: 0, hist: {{ {sizes} }}" * (version == NEW))
    for name in [*DIRECTIONS * (version == NEW), *operations, "samedir_rename"]:
        counted = name.removeprefix("samedir_")
        text += (member(name, counts[counted], "usecs", counts[counted, "us"], ", sumsq: 0")
                 if version == NEW else member(name, counts[counted], " reqs"))
    return text


def job_stats(sizes, version=OLD):
    """Each id has written so many bytes."""
    return "job_stats:\n" + "".join(entry(job, writes(size), version)
                                    for job, size in sizes.items())


def stats(counts, version=OLD, operations=()):
    text = f"snapshot_time             {START}.000000000 secs.nsecs\n"
    for way in filter(counts.get, DIRECTIONS):
        text += f"{way + '_bytes':25} {counts[way]} samples [bytes] 1 1 {counts[way, 'bytes']}\n"
    for name in filter(counts.get, [*DIRECTIONS * (version == NEW), *operations]):
        text += f"{name:25} {counts[name]} samples " + (
            f"[usecs] 1 1 {counts[name, 'us']} 0\n" if version == NEW else "[reqs]\n")
    return text


def path_of(target, leaf="job_stats"):
    is_mdt = "-MDT" in target
    leaf = "md_stats" if is_mdt and leaf == "stats" else leaf
    return f"/proc/fs/lustre/{'mdt' if is_mdt else 'obdfilter'}/{target}/{leaf}"


def levels_of(target, **levels):
    return {f"/sys/fs/lustre/osd-ldiskfs/{target}/{leaf}": f"{level}\n"
            for leaf, level in levels.items()}


def as_lctl(files):
    """As `lctl get_param` prints them: a value of one line follows its name."""
    return "".join(".".join(path.split("/")[-3:]) + "=" + "\n" * (text.count("\n") > 1) + text
                   for path, text in files.items())


def stamped(snapshots, form=parts):
    return "".join(f"# iopulse {time} oss\n{form(files)}" for time, files in snapshots)


def every_step(*snapshots):
    return stamped((START + STEP * number, files) for number, files in enumerate(snapshots))


class Simulation:
    """Six OSTs and two MDTs. `planted` has what each id did after the first snapshot, and under
    None what only the targets' totals show."""

    TARGETS = [*(f"work-OST{index:04x}" for index in range(7, 13)), "work-MDT0000", "work-MDT0001"]
    JOBS = ["101", "102", "103", "104", "105"]

    def __init__(self, seed, version, steps=16, with_totals=False):
        self.chance, self.version, self.with_totals = random.Random(seed), version, with_totals
        self.entries = {target: {} for target in self.TARGETS}
        self.totals = defaultdict(Counter)
        self.planted = defaultdict(Counter)
        self.snapshots = []
        self.expired, self.away_until = 0, Counter()
        for time in range(START, START + steps * STEP, STEP):
            for target in self.TARGETS:
                self.advance(target, time)
            self.snapshots.append((time, self.files()))
        self.end = time

    def work(self, target):
        counts = Counter()
        for name in self.chance.sample(list(operations_of(target)), 3):
            counts[name] = self.chance.randrange(1, 500)
        for way in DIRECTIONS * ("-OST" in target):
            for label, size in self.chance.sample(list(SIZES.items()), 2):
                counts[way, label] = ops = self.chance.randrange(1, 300)
                counts[way] += ops
                counts[way, "bytes"] += ops * self.chance.randrange(size // 2 + 1, size + 1)
        for name in [*DIRECTIONS, *operations_of(target)]:
            counts[name, "us"] = counts[name] * self.chance.randrange(20, 9000)
        return counts

    def advance(self, target, time):
        entries = self.entries[target]
        for job in [*self.JOBS, "rsync.0", *[None] * self.with_totals]:
            expires = self.chance.random() < 0.25 and entries.pop(job, None) is not None
            self.expired += expires
            # Without start_time, an entry that is soon back is taken to have been skipped.
            if expires and self.version != NEW:
                self.away_until[target, job] = time + 4 * STEP
            if self.chance.random() < 0.4 or time < self.away_until[target, job]:
                continue
            counts = self.work(target)
            self.totals[target] += counts
            if job:
                entries.setdefault(job, (time - 1, Counter()))[1].update(counts)
            if time > START:
                self.planted[job] += counts

    def files(self):
        files = {}
        for target, entries in self.entries.items():
            operations = operations_of(target)
            if self.with_totals:
                files[path_of(target, "stats")] = stats(self.totals[target], self.version,
                                                        operations)
            files[path_of(target)] = "job_stats:\n" + "".join(
                entry(job, entries[job][1], self.version, entries[job][0], operations)
                for job in self.chance.sample(list(entries), len(entries)))
        return files

    def job_table(self):
        return "JobID|JobIDRaw|User|Start|End|NodeList|State\n" + "".join(
            f"100_{job[-1]}|{job}|u{job}|{START}|{self.end}|n1|COMPLETED\n" for job in self.JOBS)


def meta_of(counts):
    return {ours: counts[name] for name, ours in {**OST_OPERATIONS, **MDT_OPERATIONS}.items()
            if ours not in ("open", "close")}


def amounts_of(counts):
    """As totals and load name them."""
    return {"read_bytes": counts["read", "bytes"], "write_bytes": counts["write", "bytes"],
            "read_ops": counts["read"], "write_ops": counts["write"], "opens": counts["open"],
            "closes": counts["close"], "meta_ops": sum(meta_of(counts).values()),
            "meta": meta_of(counts)}


def latency_of(counts):
    def mean(*names):
        ops = sum(counts[name] for name in names)
        return sum(counts[name, "us"] for name in names) / ops / 1e6 if ops else None
    operations = {**OST_OPERATIONS, **MDT_OPERATIONS}
    return {"read": mean("read"), "write": mean("write"),
            "meta": mean(*operations.keys() - {"open", "close"}),
            "by_operation": {ours: mean(name) for name, ours in operations.items() if counts[name]}}
