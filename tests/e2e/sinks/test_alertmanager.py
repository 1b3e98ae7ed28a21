"""The Alertmanager sink, against a real Alertmanager."""

import time

from alerting import NASTY, Alertmanager, AlertTopic, Receiver, alert
from harness import wait_for


def test_an_alert_is_received_kept_and_resolved(iopulse, kafka, tmp_path):
    topic = AlertTopic(iopulse, kafka)
    with Alertmanager(tmp_path) as manager:
        flags = [*manager.flags, "-o", "alertmanager.resend=200ms"]
        service = topic.send(alert(1, name=NASTY, user=NASTY), alert(2, replayed=True), alert(3),
                             alert(4), alert(4, "resolved")).start(*flags)
        service.wait_to_say("alertmanager: cannot reach the receiver")
        first = manager.start().wait_for("a1", "a3")["a1"]
        assert first["labels"] == {
            "alertname": "metadata_storm", "source": "iopulse", "alert_id": "a1", "fs": "work",
            "severity": "warning", "job_id": "1", "user": NASTY}
        assert first["annotations"] == {"summary": "job 1 storms", "advice": "Open fewer files.",
                                        "job_name": NASTY, "value": "9000", "threshold": "5000"}
        assert first["startsAt"] == "2023-11-14T21:56:40.000Z"

        wait_for(lambda: manager.active().get("a1", first)["updatedAt"] > first["endsAt"],
                 "the alert to outlive its first expiry")
        manager.stop()
        manager.start().wait_for("a1", "a3")

        # With an expiry that is far off, only a resolution can end an alert.
        service.kill()
        manager.stop()
        manager.start()
        service = topic.start(*manager.flags, "-o", "alertmanager.resend=1h")
        manager.wait_for("a1", "a3")
        topic.send(alert(1, "resolved", severity="info"), alert(1))
        manager.wait_for("a3")
        service.stop()
        topic.send(alert(3, "resolved", time=time.time() + 3600)).drain(*manager.flags)
        manager.wait_for()


def test_each_instance_gets_every_alert_and_one_that_is_down_holds_up_none(iopulse, kafka,
                                                                           tmp_path):
    topic, link = AlertTopic(iopulse, kafka), "https://io.example.org/alerts?id=a1"
    (tmp_path / "second").mkdir()
    with Alertmanager(tmp_path) as late, Alertmanager(tmp_path / "second") as working:
        urls = ", ".join(f"http://127.0.0.1:{each.port}" for each in (late, working.start()))
        service = topic.send(alert(1, account="astro", link=link), alert(2)).start(
            "-o", f"alertmanager.url={urls}")
        service.wait_to_say("alertmanager, address 1: cannot reach the receiver")
        working.wait_for("a1", "a2")
        topic.send(alert(2, "resolved"))
        working.wait_for("a1")
        first = late.start().wait_for("a1")["a1"]
        service.stop()
    assert (first["labels"]["account"], first["generatorURL"], first["annotations"]["link"]) == (
        "astro", link, link)


def test_people_hear_of_the_firing_and_the_resolution(iopulse, kafka, tmp_path):
    topic = AlertTopic(iopulse, kafka)
    with Receiver() as receiver, Alertmanager(tmp_path, receiver.listen()) as manager:
        topic.send(alert(1, replayed=True, since=None))
        service = topic.start(*manager.start().flags, "-o", "alertmanager.replayed=true")
        wait_for(receiver.alerts, "the firing")
        topic.send(alert(1, "resolved", replayed=True))
        wait_for(lambda: len(receiver.alerts()) > 1, "the resolution")
        service.stop()
        assert [(each["status"], each["labels"]["replayed"]) for each in receiver.alerts()] == [
            ("firing", "true"), ("resolved", "true")]


def test_a_refused_alert_is_given_up_only_once_another_got_through(iopulse, kafka):
    """A proxy in front of Alertmanager refuses one alert, and at first all."""
    def ids(body):
        return [each["labels"]["alert_id"] for each in body]
    with Receiver("/api/v2/alerts") as proxy:
        proxy.answer = lambda _: (400, {}, "")
        service = AlertTopic(iopulse, kafka).send(alert(1), alert(2)).start(
            "-o", f"alertmanager.url={proxy.listen().url}")
        wait_for(lambda: len(proxy.tries) >= 5, "the refusals")
        assert "given up" not in service.stderr()
        proxy.answer = lambda body: (400 if "a1" in ids(body) else 200, {}, "")
        service.wait_to_say("alertmanager: the alert a1 is given up")
        assert ids(proxy.posts[0]) == ["a2"]
        service.stop()
