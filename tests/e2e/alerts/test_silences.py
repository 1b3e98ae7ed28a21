"""`iopulse silence` holds back notifications, and leaves the history whole."""

import os
import time

import pytest

from alerting import DIRECT, Alertmanager, AlertTopic, Receiver, alert, changes
from harness import wait_for
from mail_server import MailServer
from storms import JOB, MetadataServer, rule


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made.listen()


@pytest.fixture
def smtp():
    with MailServer() as made:
        yield made.start()


def add(iopulse, where, *flags, lasting="1h"):
    [silence] = iopulse.json("silence", "add", *where, *flags, "--for", lasting, "--reason", "test")
    return silence["id"]


def test_silences_come_and_go_while_the_service_runs_or_restarts(iopulse, kafka, receiver,
                                                                 tmp_path):
    topic = AlertTopic(iopulse, kafka)
    with Alertmanager(tmp_path) as manager:
        flags = [*receiver.flags, *manager.start().flags]
        service = topic.send(alert(1)).start(*flags)
        receiver.wait_for(1)
        jobs = add(iopulse, kafka.flags, "--job", "1,2,3")
        add(iopulse, kafka.flags, "--user", "b*", "--rule", "small_io")
        add(iopulse, kafka.flags, "--node", "n[01-02]")
        topic.send(alert(2), alert(3), alert(4, user="bob", rule="small_io"), alert(5, node="n02"),
                   alert(6, nodes=["n01", "n02"]), alert(7, nodes=["n01", "n03"]),
                   alert(8, user="bob"),
                   alert(9, job=None, user=None, rule="small_io",
                         contributors=[dict(job="9", user="bob", share=1)]), alert(12))
        receiver.wait_for(4)
        manager.wait_for("a1", "a7", "a8", "a12")
        service.stop()

        topic.send(alert(1, "resolved"), alert(2, "resolved"), alert(13))
        service = topic.start(*flags)
        receiver.wait_for(6)
        manager.wait_for("a7", "a8", "a12", "a13")
        iopulse.run("silence", "remove", jobs, *kafka.flags)
        manager.wait_for("a3", "a7", "a8", "a12", "a13")
        receiver.wait_for(7)
        service.stop()
        topic.send(alert(3, "resolved")).drain(*flags)
        manager.wait_for("a7", "a8", "a12", "a13")
    assert changes(receiver.alerts()) == [
        "a1 firing", "a7 firing", "a8 firing", "a12 firing", "a1 resolved", "a13 firing",
        "a3 firing", "a3 resolved"]
    assert len(iopulse.json("alerts", *kafka.flags)) == 14
    assert [(each["user"], each["node"]) for each in iopulse.json("silence", "list", *kafka.flags)
            ] == [("b*", None), (None, "n[01-02]")]
    assert "there is no topic" in iopulse.refusal("silence", "list", *kafka.flags, "--prefix=typo")


def test_a_firing_that_may_have_gone_out_before_a_crash_is_resolved(iopulse, kafka, receiver):
    topic = AlertTopic(iopulse, kafka)
    receiver.answer = lambda _: (None, {}, "")  # it takes the post, and never says so
    service = topic.send(alert(1)).start(*receiver.flags)
    wait_for(lambda: receiver.tries, "the firing")
    service.kill()
    receiver.answer = lambda _: (200, {}, "ok")
    add(iopulse, kafka.flags, "--user", "ada")
    topic.send(alert(2), alert(2, "resolved"), alert(1, "resolved")).drain(*receiver.flags)
    assert changes(receiver.alerts()) == ["a1 resolved"]


@pytest.mark.waits
def test_without_kafka(iopulse, receiver, smtp, tmp_path):
    server, db = MetadataServer(tmp_path), tmp_path / "io.db"
    where = ["--state-dir", server.root / "state"]
    command = ["run", *server.flags(0.25), *rule(step=1, duration=1), *receiver.flags, "--db", db,
               *smtp.flags, "-o", "mail.to=hpc@example.org"]

    def stored():
        return iopulse.json("alerts", "--db", db, "--rule", "metadata_storm")
    service = iopulse.start(*command, env=DIRECT)
    wait_for(lambda: list((server.root / "state").glob("run/sink.webhook")), "the start")
    silence = add(iopulse, where, "--job", JOB)
    with server:
        wait_for(stored, "the stored firing")
        wait_for(lambda: list(server.root.glob("state/run/notifications/held-*"))[1:], "the notes")
        service.kill()
        service = iopulse.start(*command, env=DIRECT)
        assert not receiver.tries and not smtp.mails
        iopulse.run("silence", "remove", silence, *where)
        receiver.wait_for(1)
        smtp.wait_for(1)
        add(iopulse, where, "--job", JOB)
    receiver.wait_for(2)
    wait_for(lambda: stored()[1:], "the stored resolution")
    service.stop()
    assert receiver.alerts() == stored()[:2]
    assert smtp.subjects() == [f"hpc@example.org metadata_storm on work, job {JOB}"]


@pytest.fixture
def where(tmp_path):
    (tmp_path / "state" / "run").mkdir(parents=True)
    return ["--state-dir", tmp_path / "state"]


def test_a_silence_is_listed_until_it_expires(iopulse, where):
    add(iopulse, where, "--fs", "home", lasting="1s")
    end = int(time.time()) + 3600
    [made] = iopulse.json("silence", "add", *where, "--user", "ada", "--until", end,
                          "--reason", "=1 \"é\"")
    assert (made["type"], made["until"], made["reason"]) == ("silence", end, "=1 \"é\"")
    wait_for(lambda: iopulse.json("silence", "list", *where) == [made], "the first to expire")
    iopulse.run("silence", "remove", made["id"], *where)
    assert "no silence is in force" in iopulse.run("silence", "list", *where).stderr
    assert "there is no silence" in iopulse.refusal("silence", "remove", "../x", *where)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_service_can_read_what_root_adds(iopulse, where, tmp_path):
    os.chown(tmp_path / "state" / "run", 4321, 4321)
    add(iopulse, where, "--job", 1)
    assert [path.stat().st_uid for path in (tmp_path / "state" / "run").rglob("*")] == [4321] * 2


@pytest.mark.parametrize("words, message", [
    ("add --for 1h --reason x", "say which alerts"), ("add --job 1 --for 1h", "say why"),
    ("add --job 1 --reason x", "say how long"), ("add --job , --for 1h --reason x", "it is empty"),
    ("add --job 1 --until 2020-01-01 --reason x", "in the next 366 days"),
    ("add --rule smal_io --for 1h --reason x", "the nearest is small_io"),
    ("add --node n[1- --for 1h --reason x", "bad host list"), ("remove", "remove ID"),
    ("list --job 1", "--job is only for"), ("list --state-dir absent", "has no state in absent")])
def test_mistakes_are_refused(iopulse, where, words, message):
    done = iopulse.run("silence", *where, *words.split(), check=False)
    assert done.returncode == 2 and message in done.stderr
