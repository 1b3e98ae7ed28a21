"""What an array of 50,000 one-minute tasks on a large Lustre file system leaves behind.

3,000 run at once, each on 21 of the 208 targets. The processor keeps them for a day, in case a
sample comes late. Only bytes are counted, so a busy machine does not matter.
"""

import time

import wire
from harness import Program
from measuring import KAFKA_PACKAGES, Row, memory
from parts.lustre_site import INTERVAL, JOBS, STRIPES, TARGETS, Servers
from parts.sizing import logged
from processing import Site

PACKAGES = KAFKA_PACKAGES
TASKS, MOST_MIB = 50_000, 256


def run_tasks(servers, numbers):
    start = servers.now
    servers.stripes = {str(1_000_000 + number): servers.chance.sample(range(len(TARGETS)), STRIPES)
                       for number in numbers}

    def tell(end):
        servers.site.send((servers.now, servers.feed.message([
            wire.job(job, start, end, [f"n{int(job) % JOBS}"], user="user")]))
            for job in servers.stripes)
    tell(None)
    servers.play(1)
    tell(servers.now)
    servers.stripes = {}


def run(bench):
    tasks = bench.scaled(TASKS)
    with bench.broker() as broker, Program(bench.iopulse, bench.folder) as iopulse:
        site = Site(iopulse, broker.topics("tasks"), timed=True)
        servers = Servers(site, 0)
        service = site.start("--format", "none")
        for first in range(0, tasks, JOBS):
            run_tasks(servers, range(first, min(first + JOBS, tasks)))
            site.wait_to_catch_up()
        servers.play(2)
        site.wait_to_catch_up()
        peak = memory(service.process.pid)
        service.stop()

        # A second stands for the default of thirty, so that ten checkpoints fall due.
        service = site.start("--format", "none", "-o", "run.checkpoint=1s")
        servers.tick(INTERVAL, list)
        site.wait_to_catch_up()
        before = logged(broker, site.topics.name("state"))
        for _ in range(10):
            servers.tick(INTERVAL, list)
            time.sleep(1)
        idle = logged(broker, site.topics.name("state")) - before
        restored = memory(service.process.pid)
        service.stop()
        one = logged(broker, site.topics.name("state")) - before - idle
    yield Row(f"{tasks:,} Lustre tasks of a minute: peak memory", f"{peak:.0f} MiB",
              target=f"at most {MOST_MIB} MiB", met=peak <= MOST_MIB)
    yield Row("  the same after a restart", f"{restored:.0f} MiB", "before it", restored / peak)
    yield Row("  checkpoints while nothing runs", f"{idle / 1e6:.0f} MB",
              f"one: {one / 1e6:.0f} MB", idle / one, "none", idle == 0)
