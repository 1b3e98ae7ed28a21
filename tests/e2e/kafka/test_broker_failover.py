"""A cluster of three brokers loses nothing that it acknowledged, whichever of them fails."""

import itertools
import threading
from contextlib import contextmanager

import pytest

from broker_cluster import BrokerCluster
from fake_node import FakeNode, planted, stored_jobs, stored_totals
from harness import Topics, free_port, json_lines, wait_for
from processing import Site

PATIENT = ("-o", "kafka.timeout=30s")


@contextmanager
def writing(nodes):
    over = threading.Event()

    def write():
        for sectors, node in enumerate(itertools.cycle(nodes), 1):
            node.write(sectors)
            if over.wait(0.05):
                return
    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def flaws(iopulse, topics):
    done = iopulse.run("doctor", "--only", "kafka", *topics.flags, *PATIENT, "--timeout", "2m",
                       "--format", "json", check=False)
    return {(each["subject"].split(".")[1], each["status"], each["summary"].split(",")[0])
            for each in json_lines(done.stdout)
            if each.get("check") == "topic" and each["status"] != "ok"}


def check_doctor(iopulse, cluster):
    topics = cluster.topics("checked")
    iopulse.run("topics", "create", *topics.flags, *PATIENT, "--partitions", 1)
    cluster.wait_for_all_to_know(topics.name("alerts"))
    site = Site(iopulse, topics)
    assert flaws(iopulse, topics) == set()
    right = {"message.timestamp.type": "LogAppendTime", "min.insync.replicas": "2"}
    site.configure("input", {**right, "min.insync.replicas": "1"})
    site.configure("results", {**right, "unclean.leader.election.enable": "true"})
    site.ask(site.admin.delete_topics, topics.name("rejects"))

    def has_two_copies():
        made = iopulse.json("topics", "create", *topics.flags, *PATIENT, "--replicas", 2)
        return [row["copies"] for row in made] == [3, 3, 3, 2, 3]
    wait_for(has_two_copies, "the topic to be made anew")
    expected = {("input", "fault", "min.insync.replicas is 1"),
                ("results", "fault", "unclean.leader.election.enable is true"),
                ("rejects", "warning", "it has two copies")}
    wait_for(lambda: flaws(iopulse, topics) == expected, "the doctor's findings")


@pytest.mark.server
def test_totals_are_exact_through_the_failure_of_each_broker(iopulse, agent, tmp_path):
    if b"__asan_init" in iopulse.path.read_bytes():
        pytest.skip("it takes a minute, and tests Kafka's behaviour more than the code's memory")
    db, nodes = tmp_path / "io.db", [FakeNode(agent, name) for name in ("n1", "n2")]

    def wait_for_more():
        so_far = sum(node.written["local"] for node in nodes)
        wait_for(lambda: stored_totals(db).get("local", 0) > so_far, "newer totals", timeout=180)

    def leader():
        fullest = max(iopulse.json("topics", "status", *kafka.flags, *PATIENT),
                      key=lambda row: row["file_systems"] == "local")
        return cluster.partitions()[fullest["topic"], fullest["partition"]].leader

    with BrokerCluster(tmp_path) as cluster:
        kafka = cluster.topics("three")
        made = iopulse.json("topics", "create", *kafka.flags, *PATIENT, "--partitions", 3)
        cluster.wait_for_all_to_know(kafka.name("alerts"))
        assert Site(iopulse, kafka).settings("input")["min.insync.replicas"] == "2"
        assert {row["copies"] for row in made} == {3}
        check_doctor(iopulse, cluster)

        services = [node.start(*kafka.flags, interval="500ms") for node in nodes]
        processor = iopulse.start("run", *kafka.flags, "--db", db, "-o", "totals.period=500ms",
                                  "-o", "run.checkpoint=2s")
        for node in nodes:
            node.notify("start", "--job", node.name)
        with writing(nodes):
            wait_for_more()
            first = cluster.brokers[leader()]
            first.kill()
            wait_for_more()
            first.start()
            for broker in cluster.brokers.values():
                if broker is not first:
                    cluster.wait_for_all_copies()
                    broker.stop()
                    broker.start()
            cluster.wait_for_all_copies()
            wait_for_more()
            lost = cluster.brokers[leader()]
            lost.kill()
            wait_for_more()
        for node in nodes:
            node.notify("end", "--job", node.name)
        wait_for(lambda: stored_totals(db) == planted(*nodes), "all bytes", timeout=180)
        for service in *services, processor:
            service.stop()
        iopulse.run("run", *kafka.flags, *PATIENT, "--db", db, "--until-end")
        assert stored_totals(db) == planted(*nodes)
        assert stored_jobs(db) == {(node.name, "local"): node.written["local"] for node in nodes}
        status = iopulse.json("topics", "status", *kafka.flags, *PATIENT)
        assert {row["sink_lag"] for row in status if row["topic"] == kafka.name("results")} == {0}

        # Nothing but the controller tells this client of the broker that is down.
        survivor = next(each for each in cluster.brokers.values() if each is not lost)
        made = iopulse.json("topics", "create", *Topics(survivor.address, "later").flags, *PATIENT)
        assert {row["copies"] for row in made} == {3}


def test_fewer_copies_than_named_brokers_must_be_asked_for(iopulse, kafka):
    with_absent = Topics(f"{kafka.address},127.0.0.1:{free_port()}", kafka.prefix)
    done = iopulse.run("topics", "create", *with_absent.flags, *PATIENT, check=False)
    assert done.returncode == 1 and "tell of 2 brokers, and not all are up" in done.stderr
    made = iopulse.json("topics", "create", *with_absent.flags, *PATIENT, "--replicas", 1)
    assert {row["copies"] for row in made} == {1}
    assert Site(iopulse, kafka).settings("input")["flush.messages"] == "1"
