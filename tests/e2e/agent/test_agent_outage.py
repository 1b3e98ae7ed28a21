"""The broker stops and comes back while many agents run."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pytest

from fake_node import SECTOR, FakeNode, Inbox, planted, stored_jobs, stored_totals
from harness import Broker, query, wait_for

SETTINGS = ["-o", "load.interval=1s", "-o", "profile.period=1s"]


def on_each(nodes, action):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(action, nodes))


def run_job(nodes, job, chance):
    """Returns the bytes that it wrote."""
    amounts = [chance.randrange(1, 100000) for _ in nodes]
    on_each(nodes, lambda node: node.notify("start", "--job", job))
    for node, sectors in zip(nodes, amounts):
        node.write(sectors)
    on_each(nodes, lambda node: node.notify("end", "--job", job))
    for node in nodes:
        node.write(chance.randrange(1, 100))
    return {(job, "local"): sum(amounts) * SECTOR}


def send_as_if_on_time(before, after, topics):
    """From the outage on, the messages go in the order in which they were made."""
    def made(message):
        return message.progress[0] if message.progress else message.jobs[0][3] or message.jobs[0][2]

    producer = confluent_kafka.Producer({"bootstrap.servers": topics.address,
                                         "enable.idempotence": True})
    for message in before + sorted(after, key=lambda message: (made(message), message.sequence)):
        producer.produce(topics.name("input"), message.value, message.key, message.partition)
    assert producer.flush(90) == 0


def results(db):
    def rows(table, order):
        return [{key: value for key, value in row.items() if key not in ("stream", "revision")}
                for row in query(db, f"SELECT * FROM {table} ORDER BY {order}")]
    return rows("profiles", "job") + rows("load", "start") + rows("totals", "day")


@pytest.mark.server
def test_an_outage_changes_no_result(agent, iopulse, tmp_path):
    chance = random.Random(2)
    nodes = [FakeNode(agent, f"n{number}") for number in range(50)]
    cramped = [FakeNode(agent, f"small{number}") for number in range(3)]
    with Broker(tmp_path / "kafka") as broker, \
            Inbox(iopulse, broker.topics("roomy"), 1) as inbox, \
            Inbox(iopulse, broker.topics("cramped"), 1) as cramped_inbox:
        db = tmp_path / "live.db"
        run = ["run", *inbox.flags, *SETTINGS, "--db", db, "--instance", "only"]
        processor = iopulse.start(*run)
        services = [node.start(*inbox.flags, interval="1s") for node in nodes]
        small = [node.start(*cramped_inbox.flags, "--spool-limit", "4KiB") for node in cramped]
        inbox.wait_for_baselines(*nodes)
        cramped_inbox.wait_for_baselines(*cramped)
        expected = run_job(nodes[:10], "before", chance)
        inbox.wait_for_bytes(*nodes)

        on_time = len(inbox.read())
        broker.stop()
        expected |= run_job(nodes[:30], "during-a", chance)
        expected |= run_job(nodes[20:], "during-b", chance)
        for node, service in zip(cramped, small):
            node.write(chance.randrange(1, 100000))
            service.wait_to_say("spool: it is full")
            node.write(chance.randrange(1, 100000))
        for service in services:
            service.wait_to_say("cannot reach the Kafka broker")

        # They drain in waves, each frozen until the one before it has caught up.
        fleet = chance.sample(list(zip(nodes, services)), len(nodes))
        for _, service in fleet[10:]:
            service.signal(signal.SIGSTOP)
        broker.start()
        for end in (10, 25, 49, 50):
            for _, service in fleet[:end]:
                service.signal(signal.SIGCONT)
            wait_for(lambda: all(
                sum(message.written for message in inbox.read()
                    if message.reporter == f"{node.name}/diskstats") == node.written["local"]
                for node, _ in fleet[:end]), "a wave to drain")
        cramped_inbox.wait_for_bytes(*cramped)
        wait_for(lambda: stored_jobs(db) == expected or processor.process.poll() is not None,
                 "the processor that lived through it")
        on_each(services + small, lambda service: service.stop())
        wait_for(lambda: sum(message.progress[2] == 2 for message in inbox.read()
                             if message.progress) == len(nodes), "the last messages")
        processor.stop()
        iopulse.run(*run, "--until-end")

        with Inbox(iopulse, broker.topics("calm"), 1) as calm:
            send_as_if_on_time(inbox.messages[:on_time], inbox.messages[on_time:], calm.topics)
            reference = calm.process(*SETTINGS)
        assert stored_totals(cramped_inbox.process()) == planted(*cramped)
    assert (stored_jobs(db), stored_totals(db)) == (expected, planted(*nodes))
    for found, wanted in zip(results(db), results(reference), strict=True):
        assert found == pytest.approx(wanted, rel=1e-9)
