"""The agent on one target's job_stats of 100,000 entries, as Lustre 2.16 prints it."""

import statistics

import lustre
from fake_node import Inbox
from harness import Program, wait_for
from measuring import KAFKA_PACKAGES, Row, cpu_seconds, measure, memory

PACKAGES = KAFKA_PACKAGES
ENTRIES, INTERVAL = 100_000, 4
# How many of each ten entries change between two reads.
CASES = {"none": 0, "a tenth": 1, "all": 10}


def entry(work):
    counts = lustre.writes(work << 20, work)
    counts.update({"read": 3 * work, ("read", "bytes"): 3 * work << 16, ("read", "64K"): 3 * work,
                   ("write", "1M"): work, ("read", "us"): 700 * work, ("write", "us"): 900 * work,
                   "punch": work, ("punch", "us"): 40 * work})
    return lustre.entry("JOB", counts, lustre.NEW)


class Target:
    def __init__(self, root, tens):
        self.file = root / lustre.path_of("work-OST0000").lstrip("/")
        self.draft, self.tens, self.work = root / "draft", tens, [1000] * 10
        self.file.parent.mkdir(parents=True)
        self.prepare(0)
        self.show()

    def prepare(self, changed):
        self.work = [work + (place < changed) for place, work in enumerate(self.work)]
        ten = "".join(entry(work).replace("JOB", f"JOB{place}")
                      for place, work in enumerate(self.work))
        with self.draft.open("w") as draft:
            draft.write("job_stats:\n")
            draft.writelines(ten.replace("JOB", str(100_000 + i)) for i in range(self.tens))

    def show(self):
        self.draft.replace(self.file)


def next_read(inbox):
    """Waits for the end of a read, and gives the number of its samples that have a job."""
    inbox.messages.clear()
    wait_for(lambda: any(message.progress for message in inbox.read()), "a read")
    return sum(sample[1] is not None for message in inbox.messages for sample in message.samples)


def one_round(target, inbox, pid, changed):
    """The CPU seconds of the agent and of `wc -l`, and the samples."""
    target.prepare(changed)
    inbox.read()
    next_read(inbox)
    before = cpu_seconds(pid)
    target.show()
    samples = next_read(inbox)
    return cpu_seconds(pid) - before, measure(["wc", "-l", target.file]).cpu, samples


def run(bench):
    root = bench.folder / "oss"
    target = Target(root, bench.scaled(ENTRIES // 10))
    with bench.broker() as broker, Program(bench.agent, bench.folder) as agent, \
            Inbox(Program(bench.iopulse, bench.folder), broker.topics("bench")) as inbox:
        pid = agent.start("--root", root, "--source", "lustre", "--interval", f"{INTERVAL}s",
                          "--state-dir", root / "state", *inbox.flags).process.pid
        for name, changed in CASES.items():
            own, peer, samples = zip(*(one_round(target, inbox, pid, changed)
                                       for _ in range(bench.rounds(3))))
            own, peer = statistics.median(own), statistics.median(peer)
            yield Row(f"agent, CPU for a job_stats in which {name} changed", f"{own:.3f} s",
                      f"wc -l: {peer:.3f} s", own / peer, "at most 10", own / peer <= 10)
            yield Row("  samples sent", f"{max(samples):,}", target="one for each change",
                      met=set(samples) == {changed * target.tens})
        peak = memory(pid)
    yield Row("  peak memory", f"{peak:.1f} MiB", target="under 32 MiB", met=peak < 32)
