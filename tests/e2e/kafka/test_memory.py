"""A month of live input with 100,000 jobs."""

import re
from pathlib import Path

import wire
from harness import wait_for
from machine import DAY, START
from processing import Site

NODES = [f"n{number}" for number in range(24)]
INTERVAL = 600
# The queues of the Kafka client are bounded, and would only blur the measurement.
SMALL_QUEUES = ("-X", "queued.max.messages.kbytes=1024", "-X", "queue.buffering.max.kbytes=4096")


def days(feed, agent, first, last):
    """Each node has a new job in each interval. Of one in 96, the end is never told."""
    for t1 in range(START + first * DAY + INTERVAL, START + last * DAY + 1, INTERVAL):
        t0, done = t1 - INTERVAL, wire.progress(t1, INTERVAL)
        jobs = [wire.job(f"{t0}.{node}", t0, t1, [node], user=f"u{t0}") for node in NODES]
        if feed.sequence % 4 == 0:
            jobs[0] = wire.job(f"{t0}.lost", t0, None, ["elsewhere"])
        yield feed.message(jobs, progress=done)
        yield agent.message(samples=[wire.sample(node, t0, t1, write_bytes=1) for node in NODES],
                            progress=done)


def checkpoint_size(site, offset):
    return next((sum(map(len, parts.values())) for key, parts in site.checkpoints().items()
                 if key[1] == offset and "manifest" in parts), None)


def test_memory_stays_flat(iopulse, kafka):
    def measure(first, last):
        site.send(days(feed, agent, first, last)).wait_to_catch_up()
        size = wait_for(lambda: checkpoint_size(site, 2 * feed.sequence), "a checkpoint")
        status = Path(f"/proc/{service.process.pid}/status").read_text()
        return size, int(re.search(r"VmRSS:\s*(\d+)", status)[1])

    site = Site(iopulse, kafka)
    feed, agent = wire.Reporter("feed"), wire.Reporter("agent", "work")
    service = site.start("--format", "none", "-o", "run.checkpoint=200ms", "-o", "load.interval=1h",
                         "-o", "attribute.max_runtime=1d", *SMALL_QUEUES)
    (early_size, early_kib), *_, (late_size, late_kib) = [
        measure(day, day + 5) for day in range(0, 30, 5)]
    assert feed.sequence * len(NODES) > 100_000
    assert late_size < 1.02 * early_size
    if b"__asan_init" not in iopulse.path.read_bytes():
        assert late_kib < early_kib + 8192
    service.stop()


def test_the_times_of_an_ended_jobs_calls_go_once_no_incident_can_need_them(iopulse, kafka):
    """The jobs themselves stay for a day, in case a sample comes late."""
    def checkpoint_with(history):
        own = site.twin(history)
        feed, agent = wire.Reporter("feed"), wire.Reporter("agent", "work")
        for t1 in range(START + INTERVAL, START + DAY // 4, INTERVAL):
            t0, done = t1 - INTERVAL, wire.progress(t1, INTERVAL)
            own.send([
                feed.message([wire.job(f"{t0}.{node}", t0, t1, [node]) for node in NODES],
                             progress=done),
                agent.message(samples=[wire.sample(node, t0, t1, write_bytes=1 << 20, write_ops=20,
                                                   write_time_us=900) for node in NODES],
                              progress=done)])
        own.drain("-o", f"incidents.history={history}")
        return checkpoint_size(own, 2 * feed.sequence)

    site, jobs = Site(iopulse, kafka), len(NODES) * (DAY // 4 // INTERVAL - 1)
    # The longer history still holds every job's bins, and the shorter those of a few jobs.
    assert checkpoint_with("1d") - checkpoint_with("20m") > 40 * jobs
