"""Times a metadata storm from its first operation, through an agent, a real Kafka and
`iopulse run`, to the line that `iopulse alerts --follow` prints."""

import random
import time

from fake_node import Inbox
from harness import Program, wait_for
from measuring import KAFKA_PACKAGES, Row
from storms import MetadataServer, rule

PACKAGES = KAFKA_PACKAGES
INTERVAL, DURATION = 2, 6


def delays(iopulse, agent, kafka, rounds, interval, duration):
    server = MetadataServer(agent.folder)
    with Inbox(iopulse, kafka) as inbox:
        iopulse.start("run", *kafka.flags, *rule(interval, duration), "--format", "none")
        agent.start(*server.flags(interval), *kafka.flags)
        wait_for(lambda: len(inbox.read()) > 2, "the agent's first readings")
    subscriber = iopulse.start("alerts", *kafka.flags, "--follow", "--rule", "metadata_storm",
                               "--format", "json")
    subscriber.wait_to_say("waiting for new alerts")

    def wait_for_changes(count):
        wait_for(lambda: len(subscriber.records("alert")) >= count, "an alert", 90 + 5 * duration)
    for done in range(rounds):
        time.sleep(random.uniform(0, interval))  # storms do not begin on a tick
        with server:
            began = time.monotonic()
            wait_for_changes(2 * done + 1)
            yield time.monotonic() - began
        wait_for_changes(2 * done + 2)


def run(bench):
    with bench.broker() as broker, Program(bench.iopulse, bench.folder) as iopulse, \
            Program(bench.agent, bench.folder) as agent:
        most = max(delays(iopulse, agent, broker.topics("bench"), bench.rounds(5), INTERVAL,
                          DURATION))
    bound = DURATION + 2 * INTERVAL + 2
    yield Row("a storm's first operation to its alert, at most", f"{most:.2f} s",
              target=f"under {bound} s", met=most < bound)
