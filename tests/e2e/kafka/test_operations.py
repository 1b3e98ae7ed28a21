"""What administrators do to a running system, with a real agent at the other end."""

import signal
import sqlite3
import time
from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

import wire
from fake_node import FakeNode, Inbox, planted, stored_jobs, stored_totals
from harness import Broker, free_port, query, wait_for
from processing import Site


@pytest.fixture
def node(agent):
    return FakeNode(agent)


def run_job(node, kafka, job, sectors):
    """With an agent that runs only for this job."""
    service = node.start(*kafka.flags, interval="1h")
    node.notify("start", "--job", job)
    node.write(sectors)
    node.notify("end", "--job", job)
    service.stop()


def drain(iopulse, kafka):
    return iopulse.run("run", *kafka.flags, "--until-end", "--db", "io.db")


def make_anew(iopulse, kafka, *topics):
    admin = AdminClient({"bootstrap.servers": kafka.address})
    names = {kafka.name(topic) for topic in topics}
    for done in admin.delete_topics(list(names)).values():
        done.result()
    wait_for(lambda: not names & set(admin.list_topics(timeout=30).topics), "the topics to go")
    iopulse.run("topics", "create", *kafka.flags, "--partitions", "1")


@pytest.mark.parametrize("topics", [["input"], ["input", "results", "state"]])
@pytest.mark.parametrize("later_jobs", [1, 3])
def test_topics_made_anew_lose_nothing(iopulse, node, kafka, tmp_path, topics, later_jobs):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", "1")
    for job in 1, 2:
        run_job(node, kafka, job, 10 * job)
    drain(iopulse, kafka)
    make_anew(iopulse, kafka, *topics)
    for job in range(3, 3 + later_jobs):
        run_job(node, kafka, job, 10 * job)
    said = drain(iopulse, kafka).stderr
    noticed = kafka.name("results" if "state" in topics else "input")
    assert f"{noticed}, partition 0: the topic was made anew" in said
    [lost] = query(tmp_path / "io.db", "SELECT * FROM alerts WHERE rule = 'messages_lost'")
    assert lost["summary"].startswith(noticed)
    assert stored_totals(tmp_path / "io.db") == planted(node)
    assert stored_jobs(tmp_path / "io.db") == \
        {(str(job), "local"): 5120 * job for job in range(1, 3 + later_jobs)}


def test_a_sink_that_finds_a_loss_after_the_processors_ended_stores_its_alert(
        iopulse, node, kafka, tmp_path):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", "1")
    run_job(node, kafka, 1, 10)
    drain(iopulse, kafka)
    make_anew(iopulse, kafka, "input", "results", "state")
    run_job(node, kafka, 2, 10)
    with closing(sqlite3.connect(tmp_path / "io.db", isolation_level=None)) as holder:
        # A lock at the start would end the command, so at first a trigger holds the sink back.
        holder.execute("CREATE TRIGGER hold BEFORE INSERT ON positions"
                       " BEGIN SELECT RAISE(FAIL, 'held back'); END")
        service = iopulse.start("run", *kafka.flags, "--until-end", "--db", tmp_path / "io.db")
        service.wait_to_say("held back")
        holder.executescript("BEGIN IMMEDIATE; DROP TRIGGER hold")
        wait_for(lambda: wire.read_topic(kafka.address, kafka.name("state")), "the checkpoint")
        holder.execute("COMMIT")
    assert service.process.wait(90) == 0, service.stderr()
    assert query(tmp_path / "io.db", "SELECT rule FROM alerts") == [{"rule": "messages_lost"}]


def test_topics_made_anew_under_a_running_processor(iopulse, node, kafka, tmp_path):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", "1")
    processor = iopulse.start("run", *kafka.flags, "--db", tmp_path / "io.db")
    for job in 1, 2:
        run_job(node, kafka, job, 10)
    wait_for(lambda: stored_totals(tmp_path / "io.db") == planted(node), "the last agent's totals")
    make_anew(iopulse, kafka, "input", "results")
    run_job(node, kafka, 3, 10)
    wait_for(lambda: stored_totals(tmp_path / "io.db") == planted(node), "the totals to go on")
    processor.stop()


def test_a_stopped_agent_sends_nothing_again_to_a_new_partition(iopulse, node, kafka, tmp_path):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", "1")
    run_job(node, kafka, 1, 100)
    drain(iopulse, kafka)
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_partitions([NewPartitions(kafka.name("input"), 8)])[kafka.name("input")].result()
    run_job(node, kafka, 2, 5)
    drain(iopulse, kafka)
    assert stored_totals(tmp_path / "io.db") == planted(node)


def test_a_file_system_that_moves_says_goodbye(iopulse, node, kafka):
    """Or its old partition would tell of the node as silent. The job's profile is marked."""
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        service = node.start(*kafka.flags, "-o", "kafka.partition_check=500ms")
        node.notify("start", "--job", 1)
        node.write(10)
        inbox.wait_for_bytes(node)
        admin = AdminClient({"bootstrap.servers": kafka.address})
        Site.ask(admin.create_partitions, NewPartitions(kafka.name("input"), 8))
        wait_for(lambda: any(each.progress and each.progress[2] == wire.LEAVING
                             for each in inbox.read()), "the goodbye")
        node.write(5)
        node.notify("end", "--job", 1)
        service.stop()
        db = inbox.process()
    assert stored_totals(db) == planted(node)
    assert [(row["write_bytes"], row["write_bytes_high"], "not_observed" in row["doubts"])
            for row in query(db, "SELECT * FROM profiles")] == [(5120, None, True)]


def test_an_epilog_waits_for_an_agent_that_is_down(iopulse, agent, node, kafka):
    with Inbox(iopulse, kafka) as inbox:
        service = node.start(*kafka.flags)
        inbox.wait_for_baselines(node)
        node.notify("start", "--job", "1")
        node.write(10)
        inbox.wait_for_bytes(node)
        service.kill()
        said = agent.run("notify", "end", "--job", "1", "--state-dir", node.state_dir).stderr
        assert "waits for the agent" in said
        run_job(node, kafka, 2, 100)
        assert stored_jobs(inbox.process()) == {("1", "local"): 5120, ("2", "local"): 51200}


def test_a_replay_never_hides_live_totals(iopulse, agent, node, kafka, tmp_path):
    idle = FakeNode(agent, "idle").start(interval="10ms")
    wait_for(lambda: idle.records("sample"), "the idle node")
    iopulse.run("topics", "create", *kafka.flags)
    run_job(node, kafka, 1, 100)
    wait_for(lambda: len(idle.records("sample")) > 10, "more samples than the live node has")
    idle.stop()
    drain(iopulse, kafka)
    iopulse.run("replay", idle.paths[0], "--db", "io.db")
    assert stored_totals(tmp_path / "io.db") == planted(node)


def test_a_database_that_is_locked_at_the_start(iopulse, node, kafka, tmp_path):
    drain(iopulse, kafka)
    with closing(sqlite3.connect(tmp_path / "io.db", isolation_level=None)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        processor = iopulse.start("run", *kafka.flags, "--db", tmp_path / "io.db",
                                  "--format", "json")
        run_job(node, kafka, 1, 100)
        wait_for(lambda: processor.records("profile"), "the other sink")
        processor.wait_to_say("database is locked")
    wait_for(lambda: stored_totals(tmp_path / "io.db") == planted(node), "the database")
    processor.signal(signal.SIGHUP)
    assert processor.process.wait(90) == 0


def slow_to_stop(node, timeout):
    """A running agent with samples for a broker that is not there."""
    service = node.start("--brokers", f"127.0.0.1:{free_port()}", "-o", f"kafka.timeout={timeout}")
    node.notify("start", "--job", 1)
    return service


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.waits
def test_a_signal_that_comes_twice_at_once_is_one_request(node, number):
    """As from timeout(1)."""
    service = slow_to_stop(node, "1s")
    service.signal(number)
    time.sleep(0.02)  # or the kernel merges them
    service.signal(number)
    assert service.process.wait(90) == 0


@pytest.mark.waits
def test_a_later_signal_ends_a_slow_stop(node):
    service = slow_to_stop(node, "20s")
    wait_for(lambda: service.signal(signal.SIGTERM) or service.process.poll() is not None, "it")
    assert service.process.returncode == -signal.SIGTERM


@pytest.mark.server
def test_a_frozen_broker_does_not_prevent_a_stop(iopulse, node, tmp_path):
    with Broker(tmp_path / "kafka") as broker:
        kafka = broker.topics("frozen")
        iopulse.run("topics", "create", *kafka.flags, "-o", "kafka.timeout=60s")
        processor = iopulse.start("run", *kafka.flags, "--db", tmp_path / "io.db")
        run_job(node, kafka, 1, 100)
        # Without a pause between looks, so that the sink's commit to Kafka is often under way.
        deadline = time.monotonic() + 90
        while not stored_jobs(tmp_path / "io.db"):
            assert time.monotonic() < deadline, "the job was not stored"
        with broker.frozen():
            processor.stop()
