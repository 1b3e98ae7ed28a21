"""Times what comes of a reading, through an agent, a real Kafka and `iopulse run`: to a job's final
profile in SQLite, and to the line that `iopulse alerts --follow` prints."""

import math
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from fake_node import FakeNode, Inbox, replace
from harness import Program, query, wait_for
from measuring import KAFKA_PACKAGES, Row, percentile
from storms import RATE, MetadataServer, job_stats, rule

PACKAGES = KAFKA_PACKAGES
JOBS, APART, INTERVAL, DURATION = 100, 0.4, 1, 4


def first_seen(look, count):
    """The wall time at which `look` first gave each of so many things."""
    seen = {}

    def has_all():
        for thing in look():
            seen.setdefault(thing, time.time())
        return len(seen) >= count
    wait_for(has_all, f"{count} results", 90 + count * APART)
    return seen


def run_jobs(node, count):
    """The epilog has a reading taken, with which the job's window can close."""
    for job in range(count):
        node.notify("start", "--job", 1000 + job)
        node.write(1000)
        time.sleep(random.uniform(0, 2 * APART))
        node.notify("end", "--job", 1000 + job)


def storm(server, count):
    """Each job storms for twice the rule's duration. Gives when each began."""
    began = {str(2000 + job): time.time() + (job + random.random()) * APART for job in range(count)}
    while (now := time.time()) < max(began.values()) + DURATION * 2 + INTERVAL:
        replace(server.file, "job_stats:\n" + "".join(
            job_stats(now, 1 + int(RATE * min(now - start, 2 * DURATION)))
            .removeprefix("job_stats:\n").replace("4242\n", f"{job}\n", 1)
            for job, start in began.items() if start < now))
        time.sleep(0.05)
    return began


def row(work, delays):
    late = percentile(delays, 99)
    return Row(f"{work}, 99th percentile of {len(delays)}",
               f"{late:.2f} s (median {statistics.median(delays):.2f} s)", target="under 2 s",
               met=late < 2)


def run(bench):
    db, count = bench.folder / "io.db", bench.scaled(JOBS)
    with bench.broker() as broker, Program(bench.iopulse, bench.folder) as iopulse, \
            Program(bench.agent, bench.folder) as agent, ThreadPoolExecutor(4) as threads, \
            Inbox(iopulse, broker.topics("bench")) as inbox:
        node, server = FakeNode(agent), MetadataServer(bench.folder)
        iopulse.start("run", *inbox.flags, *rule(INTERVAL, DURATION), "--db", db)
        node.start(*inbox.flags, interval=f"{INTERVAL}s")
        agent.start(*server.flags(INTERVAL), *inbox.flags)
        subscriber = iopulse.start("alerts", *inbox.flags, "--follow", "--rule", "metadata_storm",
                                   "--format", "json")
        subscriber.wait_to_say("waiting for new alerts")
        wait_for(lambda: query(db, "SELECT 1 FROM totals"), "the first results", 180)

        def profiles():
            return [(found["job"], found["end"])
                    for found in query(db, 'SELECT job, "end" FROM profiles WHERE final')]

        def alerts():
            return [(alert["job"], alert["time"]) for alert in subscriber.records("alert")
                    if alert["state"] == "firing"]
        tasks = [threads.submit(task, subject, count) for task, subject in (
            (first_seen, profiles), (first_seen, alerts), (storm, server), (run_jobs, node))]
        stored, printed, began, _ = (task.result() for task in tasks)
    yield row("a reading to its stored profile", [seen - end for (_, end), seen in stored.items()])
    yield row("a reading to its alert", [seen - math.ceil(due / INTERVAL) * INTERVAL
                                         for (_, due), seen in printed.items()])
    most = max(seen - began[job] for (job, _), seen in printed.items())
    bound = DURATION + 2 * INTERVAL + 2
    yield Row("a storm's first operation to its alert, at most", f"{most:.2f} s",
              target=f"under {bound} s", met=most < bound)
