"""What tracing costs a program whose file is in the page cache, which is where it shows most, and
what reading ahead along a signature gains from a cold cache."""

import os
import shutil
import statistics
import subprocess

from harness import json_lines, of_type
from measuring import Row, in_turns

KIB, MIB = 1 << 10, 1 << 20
FILE_SIZE, LARGE_CALLS, SMALL_CALLS, NESTED_CALLS = 256 * MIB, 40_000, 1_000_000, 8000
PAUSE = 100  # microseconds of computing after each request


class Subject:
    def __init__(self, bench):
        self.bench, self.program = bench, bench.compile("requests")
        self.data, self.traces = bench.folder / "data", bench.folder / "traces"
        with self.data.open("wb") as data:
            for _ in range(FILE_SIZE // MIB):
                data.write(os.urandom(MIB))
            os.fsync(data.fileno())

    def plain(self, *args):
        return [self.program, self.data, *args]

    def traced(self, *args, flags=()):
        return [self.bench.iopulse, "trace", "--out", self.traces, *flags, "--", *self.plain(*args)]

    def figures(self, command):
        shutil.rmtree(self.traces, ignore_errors=True)
        return list(map(float, subprocess.check_output(list(map(str, command))).split()))

    def print(self, command):
        return subprocess.check_output([self.bench.iopulse, command, self.traces, "--format=json"])


def large_requests(subject, bench):
    """Whole runs differ by more than the target, so that is judged by the parts of the cost."""
    count = bench.scaled(LARGE_CALLS)
    empty = in_turns({"plain": subject.plain("whole", MIB, 1),
                      "traced": subject.traced("whole", MIB, 1)}, bench.rounds(21))
    start = empty["traced"].wall - empty["plain"].wall
    yield Row("tracing: starting a command", f"{start * 1e3:.1f} ms more")
    for kind in "pread", "pwrite":
        bare, added = subject.figures(subject.traced(kind, MIB, count))
        share = (start + count * added) / (count * bare)
        yield Row(f"tracing: {count} 1 MiB {kind}s, start and calls", f"{share:+.2%}",
                  f"{bare * 1e6:.0f} us a call", 1 + share, "at most +1%", share <= 0.01)
    whole = in_turns({"plain": subject.plain("whole", MIB, count),
                      "traced": subject.traced("whole", MIB, count)}, bench.rounds(5))
    yield Row("tracing: the same preads, as whole runs", f"{whole['traced'].wall:.3f} s",
              f"{whole['plain'].wall:.3f} s untraced", whole["traced"].wall / whole["plain"].wall)


def small_requests(subject, bench):
    count = 1000 * bench.scaled(SMALL_CALLS // 1000)
    for name, kind, flags in [("pread", "pread", []), ("read", "read", []),
                              ("pread, --unmapped", "pread", ["--unmapped"]),
                              ("random pread", "random", [])]:
        bare, added = subject.figures(subject.traced(kind, 4 * KIB, count, flags=flags))
        yield Row(f"tracing: a 4 KiB {name}", f"{added * 1e9:.0f} ns more",
                  f"{bare * 1e9:.0f} ns untraced", 1 + added / bare)
        if name in ("pread", "random pread"):
            size = sum(file.stat().st_size for file in subject.traces.iterdir()) / count
            yield Row(f"tracing: the record of a {name}", f"{size:.1f} bytes", "102 in IOSIG",
                      size / 102, "at most 24", size <= 24)


def requests_of(records, op):
    return {(each["offset"], each["size"]): each for each in records if each["op"] == op}


def prefetching(subject, bench):
    count = min(2 * bench.scaled(NESTED_CALLS // 2), FILE_SIZE // 32768 * 2)
    signatures = bench.folder / "signatures.json"
    subject.figures(subject.traced("nested", count, 0))
    signatures.write_bytes(subject.print("signature"))
    flags = ["--prefetch", signatures]
    for pause in 0, PAUSE:
        plain, ahead = zip(*(
            (subject.figures(subject.plain("nested", count, pause)),
             subject.figures(subject.traced("nested", count, pause, flags=flags)))
            for _ in range(bench.rounds(5))))
        (before, old_hits), (after, hits) = (map(statistics.median, zip(*runs))
                                             for runs in (plain, ahead))
        work = f"prefetch: {count} cold reads, {pause} us apart"
        yield Row(work, f"{after:.3f} s", f"{before:.3f} s untraced", after / before)
        yield Row("prefetch: those that did not wait", f"{hits / count:.1%}",
                  f"{old_hits / count:.1%} untraced")
    records = of_type(json_lines(subject.print("parse")), "access")
    read, fetched = requests_of(records, "read"), requests_of(records, "prefetch")
    used = sum(key in read and each["end"] <= read[key]["start"] for key, each in fetched.items())
    for name, share in ("accuracy", used / max(len(fetched), 1)), ("coverage", used / len(read)):
        yield Row(f"prefetch: {name}", f"{share:.2%}", target="above 95%", met=share > 0.95)


def run(bench):
    subject = Subject(bench)
    for part in large_requests, small_requests, prefetching:
        yield from part(subject, bench)
