"""A Lustre metadata server on which one job can be made to storm."""

import threading
import time

from fake_node import replace

JOB = "4242"
RATE = 50_000
TARGET = "proc/fs/lustre/mdt/work-MDT0000"


def job_stats(when, creates):
    return (f"job_stats:\n- job_id:          {JOB}\n  snapshot_time:   {int(when)}\n"
            f"  open:            {{ samples: 0, unit: reqs }}\n"
            f"  mknod:           {{ samples: {creates}, unit: reqs }}\n")


def rule(step, duration):
    return ["-o", f"detect.step={step}s", "-o", "detect.metadata_storm.threshold=5000",
            "-o", f"detect.metadata_storm.duration={duration}s",
            "-o", f"detect.metadata_storm.calm={duration}s"]


class MetadataServer:
    def __init__(self, folder):
        self.root = folder / "mds"
        self.file = self.root / TARGET / "job_stats"
        self.file.parent.mkdir(parents=True)
        replace(self.file, job_stats(time.time(), 1))
        self.creates, self.over, self.thread = 1, threading.Event(), None

    def flags(self, interval):
        return ["--root", self.root, "--node", "mds", "--state-dir", self.root / "state",
                "--source", "lustre", "--interval", f"{interval}s"]

    def _count(self):
        before, began = self.creates, time.monotonic()
        while not self.over.wait(0.01):
            self.creates = before + int(RATE * (time.monotonic() - began))
            replace(self.file, job_stats(time.time(), self.creates))

    def __enter__(self):
        """The storm lasts as long as the block."""
        self.over.clear()
        self.thread = threading.Thread(target=self._count)
        self.thread.start()

    def __exit__(self, *_):
        self.over.set()
        self.thread.join()


def archived_storm(folder, name):
    """Half an hour with a storm in its first half. Returns the arguments of a replay."""
    start = 1_700_000_040
    (folder / "mds.log").write_text("".join(
        f"# iopulse {start + at} mds\n==> /{TARGET}/job_stats <==\n"
        + job_stats(start + at, 1 + RATE * min(at, 900)) for at in range(0, 1801, 60)))
    (folder / "sacct.txt").write_bytes(
        b"JobID|User|Start|End|NodeList|State|JobName\n%b|ada|%d|%d|n1|COMPLETED|%b\n"
        % (JOB.encode(), start, start + 1800, name))
    return [folder / "mds.log", "--jobs", folder / "sacct.txt"]
