"""What the parts of the benchmark are given, how they measure, and what they give back."""

import math
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Broker

KAFKA_PACKAGES = ["default-jre-headless", "maven", "ca-certificates"]


@dataclass
class Row:
    """A line of the table. Figures are text with their units; `met` is None without a target."""
    work: str
    measured: str
    peer: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None


@dataclass
class Cost:
    """Seconds on the clock, seconds of CPU in all threads, and peak resident MiB."""
    wall: float
    cpu: float
    peak: float


@dataclass
class Bench:
    """`folder` is empty, and the part's own."""
    programs: Path
    folder: Path
    scale: float
    asked_rounds: int | None

    @property
    def iopulse(self):
        return self.programs / "iopulse"

    @property
    def agent(self):
        return self.programs / "iopulse-agent"

    def scaled(self, count):
        return max(1, round(count * self.scale))

    def rounds(self, usual):
        return self.asked_rounds or usual

    def broker(self):
        """For a with statement. It needs KAFKA_PACKAGES."""
        subprocess.run([ROOT / "deploy/kafka/broker", "fetch"], check=True)
        calm = ["log.cleaner.backoff.ms=15000", "log.retention.check.interval.ms=300000"]
        return Broker(self.folder / "kafka", calm)

    def compile(self, name, *libraries):
        """Builds peers/NAME.c, with libraries as pkg-config knows them."""
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *libraries],
                                        text=True).split() if libraries else []
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-o", self.folder / name,
                        ROOT / f"tests/bench/peers/{name}.c", *flags], check=True)
        return self.folder / name


def measure(command, **options):
    """Runs a command to its end, with Popen's options. Its output is dropped by default."""
    options.setdefault("stdout", subprocess.DEVNULL)
    # A child of this process would start with its peak memory, and one of GNU time does not.
    with tempfile.NamedTemporaryFile("r") as peak:
        began = time.perf_counter()
        process = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", peak.name,
                                    *map(str, command)], **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024)


def in_turns(cases, rounds):
    """Gives each case's median times and highest peak.

    `cases` maps names to commands, or to functions that give a Cost. They take turns, so that a
    busy spell of the machine falls on all alike.
    """
    runs = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            runs[name].append(case() if callable(case) else measure(case))
    return {name: Cost(statistics.median(cost.wall for cost in costs),
                       statistics.median(cost.cpu for cost in costs),
                       max(cost.peak for cost in costs)) for name, costs in runs.items()}


def cpu_seconds(pid):
    """Of a running process, to the nanosecond, with its threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() numbers it


def memory(pid, field="VmHWM"):
    """The MiB of a running process: at its peak, or as another field of its status has them."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
