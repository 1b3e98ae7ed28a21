"""Simulates a made-up day of 600 nodes, beside replaying it."""

import subprocess

from measuring import Row, in_turns

DAY = 86400


def run(bench):
    day = bench.folder / "day"
    subprocess.run([bench.iopulse, "synth", day, "--nodes", "600",
                    "--duration", f"{bench.scaled(DAY)}s"], check=True)
    files = [day / "mmpmon.log", "--jobs", day / "sacct.txt", "--format", "json"]

    def simulate(links, buffers):
        return [bench.iopulse, "simulate", *files, "--new-link", links, "--burst-buffer", buffers]

    cost = in_turns({"replay": [bench.iopulse, "replay", *files],
                     "one": simulate("1Gbit", "64GiB"),
                     "sweep": simulate("1Gbit,2Gbit,4Gbit,10Gbit", "0,16GiB,64GiB,256GiB")},
                    bench.rounds(5))
    replay, one, sweep = cost["replay"].wall, cost["one"], cost["sweep"]
    yield Row("simulate a day of 600 nodes", f"{one.wall:.2f} s, {one.peak:.0f} MiB",
              f"its replay: {replay:.2f} s", one.wall / replay, "at most 20",
              one.wall <= 20 * replay)
    yield Row("  on 16 changed machines", f"{sweep.wall:.2f} s, {sweep.peak:.0f} MiB",
              f"its replay: {replay:.2f} s", sweep.wall / replay)
