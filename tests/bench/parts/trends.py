"""Times `iopulse trends` on a year of probes, beside reading the same table in Python."""

import gzip
import sys

from harness import ROOT
from measuring import Row, in_turns
from probe_history import contended, save

PAPER = ROOT.parent / "shared/data/year-of-probes/probes.csv.gz"
READ = "import csv, gzip, sys; list(csv.DictReader(gzip.open(sys.argv[1], 'rt')))"


def made_up(folder):
    rows = [row for number in range(8) for row in contended(365, f"fs{number}", number)]
    path = folder / "probes.csv.gz"
    path.write_bytes(gzip.compress(save(folder / "probes.csv", rows).read_bytes()))
    return path


def run(bench):
    path, source = (PAPER, "the paper's") if PAPER.exists() else (made_up(bench.folder), "made-up")
    count = gzip.decompress(path.read_bytes()).count(b"\n") - 1
    costs = in_turns({"ours": [bench.iopulse, "trends", path, "--all", "--format", "json"],
                      "peer": [sys.executable, "-c", READ, path]}, bench.rounds(5))
    ours, peer = costs["ours"], costs["peer"]
    yield Row(f"the trends of {count:,} probes ({source})",
              f"{ours.wall:.2f} s, {ours.peak:.0f} MiB",
              f"Python's csv reads them in {peer.wall:.2f} s",
              ours.wall / peer.wall, "under 1 s", ours.wall < 1)
