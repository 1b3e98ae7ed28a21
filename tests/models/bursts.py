"""Writes archives for `iopulse simulate`, in which each node does the bursts that it is given."""

from collections import Counter

from archives import MIDNIGHT, MIB, Archive, Job, reading_line

GIB = 1 << 30
GBIT = 10**9 / 8


def job(number, start, end, *nodes, **more):
    return Job(number, MIDNIGHT + start, MIDNIGHT + end, tuple(f"ion{n:03}" for n in nodes), **more)


def write_archive(folder, jobs, bursts, interval=120, request=4 * MIB):
    """`bursts` maps a node's number and an interval's start to the bytes read and written."""
    nodes = sorted({int(name[3:]) for run in jobs for name in run.nodes} | {n for n, _ in bursts})
    counters, lines = {node: Counter() for node in nodes}, []
    for time in range(0, max(run.end for run in jobs) - MIDNIGHT + 1, interval):
        for node in nodes:
            lines.append(reading_line(f"ion{node:03}", "work", MIDNIGHT + time, **counters[node]))
            for op, amount in zip(("read", "write"), bursts.get((node, time), ())):
                counters[node].update({f"{op}_bytes": amount, f"{op}_ops": -(-amount // request)})
    return Archive(lines, jobs).write(folder)
