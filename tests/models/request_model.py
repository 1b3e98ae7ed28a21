"""The I/O model once more, request by request, with queues in place of fair sharing.

All requests have one size, so that first come, first served is fair. Jobs do not share nodes.
"""

import heapq
import itertools
from collections import deque, namedtuple

Machine = namedtuple("Machine", "compute_nodes internal pool link storage buffer buffer_rate")
# `bursts` has for each node a list of (time, requests to read, requests to write).
Job = namedtuple("Job", "id start end bursts")
REQUEST = 4 << 20


class Slots:
    """A process yields it to take one."""

    def __init__(self, clock, free):
        self.clock, self.free, self.waiting = clock, free, deque()

    def give(self):
        if self.waiting:
            self.clock.start(self.waiting.popleft())
        else:
            self.free += 1


class Clock:
    """Runs generators, which yield the seconds that they wait, or Slots."""

    def __init__(self):
        self.now, self.events, self.order = 0.0, [], itertools.count()

    def start(self, process, delay=0):
        heapq.heappush(self.events, (self.now + max(delay, 0), next(self.order), process))

    def run(self):
        while self.events:
            self.now, _, process = heapq.heappop(self.events)
            for wanted in process:
                if not isinstance(wanted, Slots):
                    self.start(process, wanted)
                    break
                if wanted.free == 0:
                    wanted.waiting.append(process)
                    break
                wanted.free -= 1

    def together(self, processes):
        done = Slots(self, 0)

        def then_tell(process):
            yield from process
            done.give()
        for process in processes:
            self.start(then_tell(process))
        yield from [done] * len(processes)


def occupy(line, rate):
    yield line
    yield REQUEST / rate
    line.give()


class Node:
    def __init__(self, clock, machine, storage):
        self.clock, self.machine, self.storage = clock, machine, storage
        self.pool = Slots(clock, machine.pool // REQUEST)
        self.buffer, self.filler = Slots(clock, machine.buffer // REQUEST), Slots(clock, 1)
        self.links = Slots(clock, 1), Slots(clock, 1)
        # Enough requests under way to keep both the link and the storage busy.
        self.windows = Slots(clock, 3), Slots(clock, 3)
        self.served = [0, 0]

    def cross(self, direction):
        yield self.windows[direction]
        yield from occupy(self.links[direction], self.machine.link)
        yield from occupy(self.storage, self.machine.storage)
        self.windows[direction].give()
        self.served[direction] += REQUEST

    def write_back(self):
        held = self.pool
        if self.machine.buffer:
            yield self.buffer
            yield from occupy(self.filler, self.machine.buffer_rate)
            self.pool.give()
            held = self.buffer
        yield from self.cross(1)
        held.give()

    def send(self, direction, count):
        """One compute node, with one request under way."""
        for _ in range(count):
            yield REQUEST / self.machine.internal
            if direction == 0:
                yield from self.cross(0)
            else:
                yield self.pool
                self.clock.start(self.write_back())

    def burst(self, *counts):
        senders = self.machine.compute_nodes
        yield from self.clock.together([self.send(direction, len(range(turn, count, senders)))
                                        for direction, count in enumerate(counts)
                                        for turn in range(senders)])


class Play:
    """The jobs, in order of start, on one machine. `today` is the Play to compare with: then each
    node computes before a burst for as long as it did there, and its later bursts shift."""

    def __init__(self, machine, jobs, today=None):
        self.clock, self.today = Clock(), today
        storage = Slots(self.clock, 1)
        self.nodes = {name: Node(self.clock, machine, storage)
                      for job in jobs for name in job.bursts}
        self.computed, self.io_seconds = {}, {job.id: 0 for job in jobs}
        for name in self.nodes:
            self.clock.start(self.node(name, [job for job in jobs if name in job.bursts]))
        self.clock.run()

    def node(self, name, jobs):
        for job in jobs:
            spent = 0
            for time, *counts in job.bursts[name]:
                self.computed[name, time] = (self.today.computed[name, time] if self.today
                                             else max(time - self.clock.now, 0))
                yield self.computed[name, time]
                began = self.clock.now
                yield from self.nodes[name].burst(*counts)
                spent += self.clock.now - began
            self.io_seconds[job.id] = max(self.io_seconds[job.id], spent)
