"""What ten times the file systems, the jobs on one node, or the nodes cost in a replay."""

import time

from measuring import Row, in_turns

START, INTERVAL, MOST = 1767225600, 10, 15


def line(node, fs, tick):
    busy = (tick + node % 2) // 2
    return (f"_fs_io_s_ _n_ 10.0.0.1 _nn_ n{node} _rc_ 0 _t_ {START + tick * INTERVAL} _tu_ 0 "
            f"_cl_ gpfs _fs_ fs{fs} _d_ 1 _br_ {busy * 4096} _bw_ {busy << 20} _oc_ {busy} "
            f"_cc_ {busy} _rdc_ {busy} _wc_ {busy} _dir_ 0 _iu_ 0\n")


def stamp(tick):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(START + tick * INTERVAL))


def replay(bench, ticks, file_systems=1, jobs_on_a_node=1, nodes=4):
    """Each node has jobs of its own, which last ten minutes and do not end together."""
    folder = bench.folder / f"{ticks}-{file_systems}-{jobs_on_a_node}-{nodes}"
    folder.mkdir()
    with open(folder / "mmpmon.log", "w") as log:
        log.writelines(line(node, fs, tick) for tick in range(ticks + 1)
                       for node in range(nodes) for fs in range(file_systems))
    runs = [(node, start) for node in range(nodes) for job in range(jobs_on_a_node)
            for start in range(job % 60, ticks - 59, 60)]
    (folder / "sacct.txt").write_text("JobIDRaw|User|Start|End|NodeList\n" + "".join(
        f"{number}|user{node % 50}|{stamp(start)}|{stamp(start + 60)}|n{node}\n"
        for number, (node, start) in enumerate(runs, 1)))
    return [bench.iopulse, "replay", folder / "mmpmon.log", "--jobs", folder / "sacct.txt",
            "--timezone", "UTC", "--format", "json", "--records", "profile,load,totals,alert"]


def run(bench):
    ticks = max(120, bench.scaled(600))
    for what, name, few in (("file systems", "file_systems", 30),
                            ("jobs on a node", "jobs_on_a_node", 30), ("nodes", "nodes", 120)):
        small, large = in_turns({count: replay(bench, ticks, **{name: count})
                                 for count in (few, 10 * few)}, bench.rounds(3)).values()
        yield Row(f"replay, {10 * few:,} {what}", f"{large.cpu:.2f} s of CPU",
                  f"{few}: {small.cpu:.2f} s", large.cpu / small.cpu, f"at most {MOST}",
                  large.cpu / small.cpu <= MOST)
