"""Times `iopulse signature` on traces of a million requests, from their text to the summary,
and measures how the cost of a trace grows with its ranks."""

import random

from measuring import Row, in_turns
from traces import dxt, nested

RANKS, TARGET = 64, 1e6


def requests_of(kind, rank, count, rng):
    if kind == "nested":
        return nested(rank * 16384, 4096, (count // 2, RANKS * 16384), (2, 8192))
    return [(rng.randrange(1 << 24) * 4096, 4096) for _ in range(count)]


def ten_times_the_ranks(bench):
    few = bench.scaled(10_000)
    paths = {ranks: bench.folder / f"{ranks}-ranks.txt" for ranks in (few, 10 * few)}
    for ranks, path in paths.items():
        path.write_text(dxt(("/scratch/data", rank, "write",
                             nested(rank * 4096, 4096, (8, ranks * 4096)))
                            for rank in range(ranks)))
    for command in "signature", "replay":
        small, large = in_turns({ranks: [bench.iopulse, command, path]
                                 for ranks, path in paths.items()}, bench.rounds(3)).values()
        yield Row(f"{command} of a trace of {10 * few:,} ranks",
                  f"{large.cpu:.2f} s of CPU, {large.peak:.0f} MiB",
                  f"{few:,} ranks: {small.cpu:.2f} s",
                  large.cpu / small.cpu, "at most 15", large.cpu <= 15 * small.cpu)


def run(bench):
    each = bench.scaled(8192) * 2
    for kind in "nested", "random":
        path, rng = bench.folder / f"{kind}.txt", random.Random(1)
        path.write_text(dxt(("/scratch/data", rank, "read", requests_of(kind, rank, each, rng))
                            for rank in range(RANKS)))
        costs = in_turns({"ours": [bench.iopulse, "signature", path],
                          "peer": ["awk", "{ bytes += $6 } END { print bytes }", path]},
                         bench.rounds(3))
        ours, peer = costs["ours"], costs["peer"]
        rate = RANKS * each / ours.wall
        yield Row(f"signatures of {RANKS * each:,} {kind} requests",
                  f"{rate / 1e6:.2f} million/s, {ours.peak:.0f} MiB",
                  f"awk adds up their sizes in {peer.wall:.2f} s",
                  ours.wall / peer.wall, "a million/s", rate >= TARGET)
    yield from ten_times_the_ranks(bench)
