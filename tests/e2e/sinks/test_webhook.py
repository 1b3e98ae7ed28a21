"""The webhook sink, against a receiver of the test's own."""

import re
import ssl
import subprocess
import threading
import time

import pytest

from alerting import NASTY, SECRET, AlertTopic, Receiver, alert, changes
from harness import wait_for
from processing import LONG


@pytest.fixture
def topic(iopulse, kafka):
    return AlertTopic(iopulse, kafka)


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made


def test_a_post_has_inert_text_and_the_whole_alert(topic, receiver):
    sent = alert(1, name=NASTY, summary="2.5 GiB to 192.0.2.1", candidates=["7", "8"])
    topic.send(sent, alert(2, severity="info"), alert(3, replayed=True))
    topic.drain(*receiver.listen().flags)
    [post] = receiver.posts
    [whole] = post["alerts"]
    assert {name: whole[name] for name in sent} == sent and post["mrkdwn"] is False
    assert not re.search(r"[<>\x1b]|@\w|\]\(|://|evil\.e|192\.0", post["text"])
    assert post["text"].replace("\u200b", "") == (
        r'[warning] metadata_storm on work, job 1, user ada, name &lt;!channel&gt; @here "q" =1 '
        r"a\x0ab \x1b[2J [x](http://evil.example/y) www.evil.example &amp;: 2.5 GiB to 192.0.2.1"
        "\nOpen fewer files.")


def test_replayed_and_mild_alerts_go_when_asked_for(topic, receiver):
    topic.send(alert(1, severity="info", replayed=True))
    topic.drain(*receiver.listen().flags, "-o", "webhook.severity=info",
                "-o", "webhook.replayed=true")
    assert receiver.posts[0]["text"].startswith("[replayed, info] metadata_storm")


def test_outage_with_a_restart_loses_and_repeats_nothing(topic, receiver):
    alerts = [alert(1), alert(2), alert(1, "resolved"), alert(3)]
    service = topic.send(alerts[0]).start(*receiver.flags)
    service.wait_to_say("webhook: cannot reach the receiver")
    service.kill()
    service = topic.send(*alerts[:3]).start(*receiver.flags)
    service.wait_to_say("webhook: cannot reach the receiver")
    time.sleep(60 if LONG else 1)  # the outage itself
    assert receiver.listen().wait_for(3) == changes(alerts[:3])
    service.wait_to_say("webhook: working again")
    service.stop()
    said = topic.send(*alerts).drain(*receiver.flags).stderr + service.stderr()
    assert changes(receiver.alerts()) == changes(alerts) and "hunter" not in said


def test_a_flood_becomes_digests(topic, receiver):
    flood = [alert(n, severity="critical" if n == 150 else "warning") for n in range(451)]
    service = topic.send(flood[0]).start(*receiver.listen().flags, "-o", "webhook.interval=700ms")
    receiver.wait_for(1)
    topic.send(*flood[1:])
    assert receiver.wait_for(451) == changes(flood)
    service.stop()
    assert len(receiver.posts) <= 5 and max(len(post["alerts"]) for post in receiver.posts) == 200
    assert min(b - a for a, b in zip(receiver.tries, receiver.tries[1:])) >= 0.7
    [(head, worst, *rest)] = [post["text"].splitlines() for post in receiver.posts
                              if "a150 firing" in changes(post["alerts"])]
    assert head == "Alerts: 200 fired, 0 resolved (200 metadata_storm)"
    assert worst.startswith("[critical]") and rest[9].startswith("and 190 more")


def test_time_out_back_off_and_retry_after(topic, receiver):
    over = threading.Event()
    answers = iter([(None, {}, ""), (503, {}, ""), (429, {"Retry-After": 2}, ""), (200, {}, "")])

    def answer(_):
        chosen = next(answers)
        if not chosen[0]:
            over.wait(60)
        return chosen
    receiver.answer = answer
    service = topic.send(alert(1)).start(*receiver.listen().flags, "-o", "webhook.timeout=1s")
    assert receiver.wait_for(1) == ["a1 firing"]
    over.set()
    service.stop()
    gaps = [b - a for a, b in zip(receiver.tries, receiver.tries[1:])]
    assert gaps[1] >= 0.5 and gaps[2] >= 2
    assert all(words in service.stderr() for words in ("Timeout", "status 503", "status 429"))


def test_a_refused_alert_is_named_and_holds_up_no_other(topic, receiver):
    receiver.answer = lambda body: (
        (400, {}, "invalid_payload") if "a2 firing" in changes(body["alerts"]) else (200, {}, ""))
    said = topic.send(*map(alert, range(1, 5))).drain(*receiver.listen().flags).stderr
    assert changes(receiver.alerts()) == ["a1 firing", "a3 firing", "a4 firing"]
    assert "a2 is given up: the receiver answers with status 400, invalid_payload" in said


def test_a_receiver_that_refuses_everything_for_a_while_loses_nothing(topic, receiver):
    """As Mattermost does while its database is away."""
    alerts = [alert(1), alert(2), alert(1, "resolved"), alert(3)]
    receiver.answer = lambda _: (400, {}, "")
    service = topic.send(*alerts).start(*receiver.listen().flags)
    wait_for(lambda: len(receiver.tries) >= 8 or "given up" in service.stderr(), "the refusals")
    receiver.answer = lambda _: (200, {}, "")
    assert "status 400" in service.stderr() and "given up" not in service.stderr()
    delivered = receiver.wait_for(4)
    service.stop()
    assert sorted(delivered) == sorted(changes(alerts))
    assert delivered.index("a1 firing") < delivered.index("a1 resolved")


def test_a_refused_alert_waits_through_a_restart_for_another(topic, receiver):
    receiver.answer = lambda body: (422 if "a1 firing" in changes(body["alerts"]) else 200, {}, "")
    service = topic.send(alert(1)).start(*receiver.listen().flags)
    service.wait_to_say("status 422")
    service.stop()
    assert "given up" not in service.stderr()
    assert "a1 is given up" in topic.send(alert(2)).drain(*receiver.flags).stderr
    assert changes(receiver.alerts()) == ["a2 firing"]


def test_a_wrong_url_is_told_of_and_can_be_put_right(topic, receiver, tmp_path):
    file = tmp_path / "url"
    file.write_text(f"{receiver.listen().url}_revoked\n")
    service = topic.send(alert(1)).start("-o", f"webhook.url=${{file:{file}}}")
    service.wait_to_say("status 404; nothing gets through until the url is put right")
    file.write_text(f"{receiver.url}\n")
    assert receiver.wait_for(1) == ["a1 firing"]
    service.stop()
    assert "hunter" not in service.stderr()


@pytest.mark.skipif(not LONG, reason="waits out the sink's patience; needs IOPULSE_LONG")
def test_until_end_fails_if_the_receiver_stays_away(topic, receiver):
    done = topic.send(alert(1)).drain(*receiver.flags, check=False)
    assert done.returncode == 1 and "webhook: cannot reach the receiver" in done.stderr


def test_https_needs_a_trusted_certificate(topic, receiver, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    receiver.server.socket = context.wrap_socket(receiver.server.socket, server_side=True)
    flags = ["-o", f"webhook.url={receiver.listen().url.replace('http', 'https')}"]
    service = topic.send(alert(1)).start(*flags)
    service.wait_to_say("certificate")
    service.stop()
    assert not receiver.posts
    topic.drain(*flags, "-o", f"webhook.ca_file={certificate}")
    wait_for(lambda: changes(receiver.alerts()) == ["a1 firing"], "the post")


def test_a_bad_url_is_refused_without_being_shown(iopulse):
    done = iopulse.run("plugins", "-o", f"webhook.url=ftp://127.0.0.1/{SECRET}", check=False)
    assert done.returncode == 2 and "http:// or https://" in done.stderr
    assert "hunter" not in done.stderr
