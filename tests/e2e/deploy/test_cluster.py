"""Twenty hosts run the installed agent against Kafka with logins, PostgreSQL and a subscriber."""

import os
import random
import re
import secrets
import signal
import socket
import struct
import subprocess
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import lustre
import wire
from alerting import Receiver
from databases import Postgres
from fake_node import FakeNode, planted
from harness import BIN, Broker, Program, json_lines, wait_for
from network import HEAD, ProgramOn, network, obstacle
from snapshots import put

HOSTS = 20
SILENCE = 5  # seconds
PASSWORD = secrets.token_hex(12)

# Programs on the head come over loopback, and may do all. The hosts must log in. The last listener
# has the commonest mistake: it advertises an address that is right only on the head.
BROKER = [
    f"listeners=PLAINTEXT://127.0.0.1:9092,HOSTS://{HEAD}:9093,CONTROLLER://127.0.0.1:9094,"
    f"ASTRAY://{HEAD}:9095",
    f"advertised.listeners=PLAINTEXT://127.0.0.1:9092,HOSTS://{HEAD}:9093,ASTRAY://127.0.0.1:9095",
    "controller.quorum.voters=1@127.0.0.1:9094",
    "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,HOSTS:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,"
    "ASTRAY:PLAINTEXT",
    "sasl.enabled.mechanisms=PLAIN",
    "listener.name.hosts.plain.sasl.jaas.config="
    "org.apache.kafka.common.security.plain.PlainLoginModule required "
    f'user_agent="{PASSWORD}" user_viewer="{PASSWORD}";',
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users=User:ANONYMOUS",
]

NODE_SETTINGS = f"""
[kafka]
brokers = {HEAD}:9093
[librdkafka]
security.protocol = SASL_PLAINTEXT
sasl.mechanisms = PLAIN
sasl.username = agent
sasl.password = {PASSWORD}
"""

HEAD_SETTINGS = f"""
[kafka]
brokers = 127.0.0.1:9092
partitions = 1
[attribute]
max_wait = 3s
[totals]
period = 1s
[detect.node_silent]
duration = {SILENCE}s
calm = 2s
[doctor]
silence = {SILENCE}s
"""


def allow(user, operation, topic):
    """Kafka's CreateAcls request, version 1, which Debian 12's Python client lacks."""
    def text(value):
        return struct.pack(">h", len(value)) + value.encode()
    of_a_topic, literal, allowed = b"\2", b"\3", b"\3"
    request = (struct.pack(">hhi", 30, 1, 0) + text("test") + struct.pack(">i", 1) + of_a_topic
               + text(topic) + literal + text(f"User:{user}") + text("*")
               + {"read": b"\3", "write": b"\4"}[operation] + allowed)
    with socket.create_connection(("127.0.0.1", 9092), timeout=60) as link:
        link.sendall(struct.pack(">i", len(request)) + request)
        *_, count, error = struct.unpack(">iiiih", link.recv(18, socket.MSG_WAITALL))
    assert (count, error) == (1, 0)


class Node(FakeNode):
    """Has a disk, and mounts the Lustre file system scratch."""

    def __init__(self, host, agent, name):
        self.host, self.scratch = host, Counter(write=1)
        super().__init__(agent, name)
        self.sources.append("llite")
        self.work(0)

    def work(self, size):
        self.write(size % 100)
        self.scratch += lustre.writes(size)
        self.written["scratch"] += size
        put(self.root, {"/proc/fs/lustre/llite/scratch-ffff8800aa001000/stats":
                        lustre.stats(self.scratch)})


def install(folder):
    """Below DESTDIR, so that even what has an absolute place stays in the folder."""
    subprocess.run(["cmake", "--install", BIN.parent, "--prefix", "/opt/iopulse"], check=True,
                   env={**os.environ, "DESTDIR": str(folder)}, stdout=subprocess.DEVNULL)
    return folder / "opt/iopulse/bin"


@pytest.fixture(scope="module")
def site(server, tmp_path_factory):
    if reason := obstacle():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("cluster")
    programs = install(folder / "root")
    (folder / "node.conf").write_text(NODE_SETTINGS)
    (folder / "head.conf").write_text(HEAD_SETTINGS)
    with ExitStack() as stack:
        hosts = stack.enter_context(network(HOSTS))
        stack.enter_context(Broker(folder / "kafka", BROKER, 9092))
        db = stack.enter_context(Postgres()).database()
        iopulse = stack.enter_context(Program(programs / "iopulse", folder))
        nodes = []
        for number, host in enumerate(hosts, 1):
            home = folder / f"n{number:02}"
            home.mkdir()
            agent = stack.enter_context(ProgramOn(host, programs / "iopulse-agent", home))
            nodes.append(Node(host, agent, home.name))
        head = ["-c", folder / "head.conf"]
        iopulse.run("topics", "create", *head, "-o", "kafka.timeout=60s")
        allow("agent", "write", "iopulse.input")
        allow("viewer", "read", "iopulse.input")
        allow("viewer", "read", "iopulse.results")
        yield SimpleNamespace(nodes=nodes, db=db, iopulse=iopulse, head=head,
                              node=["-c", folder / "node.conf"],
                              webhook=stack.enter_context(Receiver()).listen())


def examine(program, *args):
    """The exit status, and each finding's status."""
    done = program.run("doctor", *args, "--format", "json", check=False)
    assert PASSWORD not in done.stdout + done.stderr
    return done.returncode, {(found["check"], found["subject"]): found["status"]
                             for found in json_lines(done.stdout)}


def faults_of(program, *args):
    status, found = examine(program, *args)
    faults = [key for key in found if found[key] == "fault"]
    assert status == bool(faults)
    return faults


def stored(db, sql):
    return Counter({tuple(row.values())[:-1]: row["size"] for row in db.rows(sql)})


def arrivals():
    """When the broker took each node's messages, in ms."""
    times = {}
    for message in wire.read_topic("127.0.0.1:9092", "iopulse.input"):
        if sender := re.search(rb"(n\d\d)/(diskstats|llite)", message.value() or b""):
            times.setdefault(sender[1].decode(), []).append(message.timestamp()[1])
    return times


def assert_true_silence(alert, times):
    """An overloaded machine stalls agents, so the broker's log must say who was silent."""
    assert alert["rule"] == "node_silent", alert
    now = round(alert["time"] * 1000)
    silences = [(now - max(time for time in times[node] if time < now)) / 1000
                for node in alert["nodes"] or [alert["node"]]]
    assert max(silences) >= SILENCE and min(silences) >= SILENCE / 2, (alert, silences)


def test_a_host_is_cut_off_and_comes_back(site):
    """One alert about it fires and resolves, no byte is lost, and no alert at all is false."""
    nodes, db, iopulse, chance = site.nodes, site.db, site.iopulse, random.Random(7)
    lost, jobs = nodes[12], Counter()
    cluster = [*site.head, "--only", "cluster", "--nodes", f"n[01-{HOSTS}]"]

    def run_job(job, until):
        before = planted(*nodes)
        for node in nodes:
            node.notify("start", "--job", job)
            node.work(chance.randrange(1, 1 << 20))

        def is_over():
            for node in chance.choice(nodes), lost:
                node.work(chance.randrange(1, 1 << 20))
            return until()
        wait_for(is_over, f"the end of job {job}")
        for node in nodes:
            node.notify("end", "--job", job)
        jobs.update({(job, fs): size for fs, size in (planted(*nodes) - before).items()})

    def about_lost(alerts):
        return [(each["rule"], each["state"], each["id"]) for each in alerts
                if each["node"] == lost.name or lost.name in (each["nodes"] or ())]

    def changes():
        return about_lost(subscriber.records("alert"))[earlier:]

    processors = iopulse.start("run", *site.head, "--db", db.address, *site.webhook.flags)
    subscriber = iopulse.start("alerts", *site.head, "--follow", "--from-beginning",
                               "--format=json")
    agents = [node.start(*site.node, interval="1s") for node in nodes]
    wait_for(lambda: not faults_of(iopulse, *cluster), "all nodes to report")
    wait_for(lambda: len(about_lost(subscriber.records("alert"))) % 2 == 0, "calm")
    earlier = len(about_lost(subscriber.records("alert")))

    with lost.host.cut_off():
        run_job("1", until=changes)
        lost.work(12345)  # in no job
        wait_for(lambda: faults_of(iopulse, *cluster) == [("node_silent", lost.name)], "the doctor")
        [(rule, state, incident)] = changes()
        assert (rule, state) == ("node_silent", "firing")
        assert faults_of(lost.agent, *site.node, "--only", "kafka", "-o", "kafka.timeout=1s") == [
            ("broker", f"{HEAD}:9093")]
    run_job("2", until=lambda: len(changes()) > 1)
    expected = [("node_silent", state, incident) for state in ("firing", "resolved")]
    assert changes()[:2] == expected
    wait_for(lambda: not faults_of(iopulse, *cluster), "all nodes to report again")

    totals = Counter({(fs,): size for fs, size in planted(*nodes).items()})
    for agent in agents:
        agent.signal(signal.SIGTERM)
    assert [agent.process.wait(90) for agent in agents] == [0] * HOSTS
    wait_for(lambda: totals == stored(
        db, "SELECT fs, sum(all_write_bytes) AS size FROM totals GROUP BY fs"), "exact totals")
    wait_for(lambda: jobs == stored(
        db, "SELECT job, fs, write_bytes AS size FROM profiles WHERE final"), "exact profiles")
    assert stored(db, "SELECT fs, sum(unattributed_write_bytes) AS size FROM totals GROUP BY fs"
                  ) == {("scratch",): 12345, ("local",): 45 * 512}

    for alerts in site.webhook.alerts, lambda: db.rows("SELECT * FROM alerts ORDER BY time"):
        wait_for(lambda: [each for each in about_lost(alerts()) if incident in each] == expected,
                 "the alert to be delivered")
    processors.stop()
    times = arrivals()
    assert len(times) == HOSTS
    for alert in subscriber.records("alert") + site.webhook.alerts():
        if alert["state"] == "firing":
            assert_true_silence(alert, times)


def test_the_doctor_finds_no_fault_with_an_agents_login(site):
    node = site.nodes[0]
    patient = [*site.node, "-o", "kafka.timeout=20s"]
    assert examine(node.agent, *patient, "--only", "kafka") == (0, {
        ("broker", f"{HEAD}:9093"): "ok", ("login", "agent"): "warning",  # for the lack of TLS
        ("topic", "iopulse.input"): "ok", ("write", "iopulse.input"): "ok", ("clock", None): "ok"})
    status, found = examine(ProgramOn(node.host, site.iopulse.path, node.root), *patient,
                            "--only", "kafka,cluster")
    assert status == 0 and found["clock", None] == "ok"
    assert found["topic", "iopulse.results"] == found["nodes", None] == "skipped"


def test_the_doctor_sees_the_nodes_with_a_login_that_only_reads(site):
    node = site.nodes[0]
    _, found = examine(ProgramOn(node.host, site.iopulse.path, node.root), *site.node, "--only",
                       "cluster", "-Xsasl.username=viewer", "-okafka.timeout=2s", "--nodes=absent")
    assert (found["processors", None], found["node_silent", "absent"]) == ("skipped", "fault")


def test_the_doctor_names_an_advertised_address_that_is_wrong(site):
    done = site.nodes[0].agent.run("doctor", "--only=kafka", f"--brokers={HEAD}:9095",
                                   "-okafka.timeout=2s", check=False)
    assert done.returncode == 1
    assert "127.0.0.1:9095" in done.stdout and "advertised.listeners" in done.stdout


@pytest.mark.parametrize("flag, fault", [
    ("-Xsasl.username=viewer", ("write", "iopulse.input")),
    ("-Xsasl.username=nobody", ("login", f"{HEAD}:9093")),
    ("-Xsecurity.protocol=PLAINTEXT", ("broker", f"{HEAD}:9093")),
    ("--prefix=other", ("topic", "other.input"))])
def test_the_doctor_names_what_is_wrong_with_a_login(site, flag, fault):
    assert faults_of(site.nodes[0].agent, *site.node, "--only", "kafka", "-o", "kafka.timeout=3s",
                     flag) == [fault]
