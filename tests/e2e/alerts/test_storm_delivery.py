"""Real storms, from the counters to each kind of subscriber."""

import pytest

from alerting import DIRECT, Alertmanager, AlertTopic, Receiver, kcat
from fake_node import Inbox
from harness import json_lines, of_type, wait_for
from storms import JOB, MetadataServer, archived_storm, rule
from tiers import with_server

RULE = rule(step=1, duration=1)
STORM = ["--rule", "metadata_storm"]
NAME = b"<!here> \"q\" =1 \x1b[2J \xff"
SPELLED = "<!here> \"q\" =1 \x1b[2J \\xff"


def states(alerts):
    return [each["state"] for each in alerts if each["rule"] == "metadata_storm"]


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made.listen()


def test_a_storm_reaches_subscribers_once_despite_a_crash(iopulse, agent, kafka, receiver,
                                                          tmp_path):
    server, db = MetadataServer(tmp_path), tmp_path / "io.db"
    flags = [*RULE, *receiver.flags, "--db", db, "-o", "run.checkpoint=1h"]
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        agent.start(*server.flags(0.25), *kafka.flags)
        wait_for(inbox.read, "the baseline")
    topic = AlertTopic(iopulse, kafka)
    subscriber = iopulse.start("alerts", *kafka.flags, *STORM, "--follow", "--format", "json")
    subscriber.wait_to_say("waiting for new alerts")
    service = topic.start(*RULE, "-o", "run.checkpoint=1h")
    with server:
        [firing] = wait_for(lambda: subscriber.records("alert"), "the storm")
        service.kill()
        service = topic.start(*flags)
    wait_for(lambda: all("resolved" in states(alerts) for alerts in (
        subscriber.records("alert"), receiver.alerts())), "the resolution")
    wait_for(lambda: iopulse.json("alerts", "--db", db, *STORM)[1:], "the stored resolution")
    service.stop()
    subscriber.stop()

    assert (firing["job"], firing["fs"], firing["replayed"]) == (JOB, "work", False)
    raw = [(key, value) for key, value in kcat(kafka) if value["rule"] == "metadata_storm"]
    assert raw[:2] == [(firing["id"], firing)] * 2 and raw[2][1]["state"] == "resolved"
    assert subscriber.records("alert") == [firing, raw[2][1]]
    assert states(receiver.alerts()) == ["firing", "resolved"]
    assert iopulse.json("alerts", "--db", db, *STORM) == subscriber.records("alert")


@pytest.mark.server
def test_without_kafka(iopulse, tmp_path):
    server = MetadataServer(tmp_path)
    with Receiver() as receiver, Alertmanager(tmp_path) as manager:
        service = iopulse.start("run", *server.flags(0.25), *RULE, *receiver.flags,
                                *manager.start().flags, "-o", "alertmanager.resend=200ms",
                                "--format=table", "--records=alert", env=DIRECT)
        with server:
            [storm] = wait_for(manager.active, "the storm")
            manager.stop()
            manager.start().wait_for(storm)
            service.wait_to_say("webhook: cannot reach the receiver")
        manager.wait_for()
        receiver.listen().wait_for(2)
        service.stop()
        assert states(receiver.alerts()) == ["firing", "resolved"]
    assert [line.split()[2:4] for line in service.paths[0].read_text().splitlines()
            if "metadata_storm" in line] == [["live", "firing"], ["live", "resolved"]]


@pytest.mark.parametrize("mode", ["at once", "at a pace", with_server("through Kafka")])
def test_history_pages_nobody_unless_asked_to(iopulse, receiver, tmp_path, mode, request):
    replay = ["replay", *archived_storm(tmp_path, NAME)]
    if mode == "through Kafka":
        kafka = request.getfixturevalue("kafka")
        AlertTopic(iopulse, kafka)
        iopulse.run(*replay, *kafka.flags)
        replay = ["run", *kafka.flags, "--until-end", "--instance", "one"]
    elif mode == "at a pace":
        replay += ["--speed", 100_000]

    # Anything sent to "Alertmanager" would be refused, and fail the command.
    nowhere = ["-o", f"alertmanager.url={receiver.url}"]
    printed = iopulse.run(*replay, *receiver.flags, *nowhere, "--format=json", env=DIRECT).stdout
    assert states(of_type(json_lines(printed), "alert")) == ["firing", "resolved"]
    assert not receiver.tries

    with Receiver() as other:
        table = iopulse.run(*replay, *other.listen().flags, "-o", "webhook.replayed=true",
                            env=DIRECT).stdout
        assert states(other.alerts()) == ["firing", "resolved"]
        assert other.alerts()[0]["name"] == SPELLED
        assert r'name &lt;!here&gt; "q" =1 \x1b[2J \xff' in other.posts[0]["text"]
    if mode == "through Kafka":
        assert kcat(kafka)[0][1]["name"] == SPELLED
        table = iopulse.run("alerts", *kafka.flags).stdout
    assert "replay  firing" in table and "\x1b" not in table
