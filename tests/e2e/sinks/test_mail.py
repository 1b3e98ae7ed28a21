"""The mail sink, against a real SMTP server."""

import ssl
import subprocess

import pytest
from aiosmtpd.smtp import AuthResult

from alerting import AlertTopic, alert
from mail_server import MailServer
from storms import archived_storm

STAFF = ["-o", "mail.to=hpc@example.org"]
OWNERS = ["-o", "mail.owners=%u@example.org"]
HOSTILE = "x\r\nBcc: eve@example.org\r\n.\r\nMAIL FROM:<eve> =?utf-8?q?=0A?= \x1b[2J é"


@pytest.fixture
def topic(iopulse, kafka):
    return AlertTopic(iopulse, kafka)


@pytest.fixture
def smtp():
    with MailServer() as made:
        yield made


def test_one_mail_for_a_job_and_rule_through_outages_and_restarts(topic, smtp):
    flags = [*smtp.flags, *STAFF, *OWNERS]
    service = topic.send(alert(1), alert(1, "resolved"), alert(2, job="1")).start(*flags)
    service.wait_to_say("mail: cannot reach the server")
    smtp.start().wait_for(2)
    service.kill()
    topic.send(alert(3, job="1"), alert(4, job="1", rule="small_io"), alert(5, replayed=True),
               alert(6, severity="info"), alert(7, job=None, user=None, rule="load_spike"))
    topic.drain(*flags)
    assert smtp.subjects() == [
        "hpc@example.org metadata_storm on work, job 1, user ada",
        "ada@example.org metadata_storm on work, your job 1",
        "hpc@example.org small_io on work, job 1, user ada",
        "ada@example.org small_io on work, your job 1", "hpc@example.org load_spike on work"]


def test_users_text_stays_text_and_an_owner_learns_of_nobody_else(topic, smtp):
    link = "https://io.example.org/alerts?id=a2"
    topic.send(
        alert(1, job=HOSTILE, name=HOSTILE * 40, fs=HOSTILE, user="ada\r\nBcc: eve"),
        alert(2, summary="Job 2 storms, and job 9 (grace) waits.", account="astro", link=link,
              lustre_id="2:*", contributors=[{"job": "9", "user": "grace", "share": 0.1}]),
        *(alert(n, user=user) for n, user in enumerate(["1004", "eve@evil.example", "-oQ"], 3)),
        alert(6, rule="io_bound", severity="info"), alert(7), alert(8, user="bob", rule="stalled"))
    said = topic.drain(*smtp.start().flags, *STAFF, *OWNERS, "-o", "mail.daily_limit=2",
                       "-o", "mail.owner_rules=metadata_storm,io_*").stderr
    assert {tuple(mail.keys()) for _, mail in smtp.mails} == {(
        "Date", "From", "To", "Message-ID", "Subject", "Auto-Submitted", "MIME-Version",
        "Content-Type", "Content-Transfer-Encoding")}
    assert all(raw.isascii() and b"\x1b" not in raw and b"=?" not in raw for raw in smtp.raw)
    staff = [mail.get_content() for to, mail in smtp.mails if to == "hpc@example.org"]
    assert len(staff) == 7 and staff[0].count(r"x\x0d\x0aBcc: eve@example.org") == 42
    assert "grace" in staff[1] and "'start iop_j2 jobid={2:*} rate=100'" in staff[1]
    (first, storm), (second, mild) = [each for each in smtp.mails if each[0] != "hpc@example.org"]
    assert first == second == "ada@example.org" and "job 6 storms" in mild.get_content()
    assert all(word in storm.get_content() for word in ("Open fewer files.", "astro", link))
    assert not any(word in storm.as_string() for word in ("grace", "job 9", "lctl"))
    assert "ada@example.org has reached mail.daily_limit" in said


def test_refusals_hold_up_no_other_mail_and_nothing_is_sent_twice(topic, smtp):
    later = iter(["450 greylisted"])
    smtp.on_recipient = lambda to: ("550 no such user" if to.startswith("gone")
                                    else next(later, None) if to.startswith("grey") else None)
    answers = iter([lambda _: "451 try again", lambda server: server.transport.abort()])
    smtp.on_text = lambda server: next(answers, lambda _: None)(server)
    users = ["gone", "grey", "deferred", "unanswered", "fine"]
    said = topic.send(*(alert(n, user=user) for n, user in enumerate(users))).drain(
        *smtp.start().flags, *OWNERS).stderr
    assert [to.split("@")[0] for to, _ in smtp.mails] == ["unanswered", "fine", "grey", "deferred"]
    assert "gone@example.org about a0 is given up: the server refuses the recipient" in said
    assert "unanswered@example.org about a3 may be lost, and is not sent again" in said


def test_a_login_goes_over_tls(topic, smtp, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key, "-out", certificate,
                    "-subj", "/CN=mail", "-addext", "subjectAltName=IP:127.0.0.1"],
                   check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    url = tmp_path / "url"
    url.write_text(f"smtp://io:hunter2@127.0.0.1:{smtp.start().port}")
    service = topic.send(alert(1)).start(
        "-o", f"mail.url=${{file:{url}}}", *STAFF, "-o", "mail.tls=required",
        "-o", f"mail.ca_file={certificate}")
    service.wait_to_say("mail: the server offers no TLS")
    with MailServer(tls_context=context, require_starttls=True, auth_required=True,
                    authenticator=lambda *given: AuthResult(
                        success=given[-1] == (b"io", b"hunter2"))) as secure:
        url.write_text(f"smtp://io:hunter2@127.0.0.1:{secure.start().port}")
        secure.wait_for(1)
        service.stop()
    assert not smtp.mails and "hunter2" not in service.stderr()


def test_a_replay_mails_nobody(iopulse, smtp, tmp_path):
    printed = iopulse.run("replay", *archived_storm(tmp_path, b"x"), *smtp.start().flags, *STAFF,
                          *OWNERS).stdout
    assert "metadata_storm" in printed and not smtp.mails


@pytest.mark.parametrize("setting, words", [
    ("mail.url=http://127.0.0.1", "begins with smtp://"), ("mail.to=a@b c;d", 'got "c;d"'),
    ("mail.owners=example.org", "%u@example.org"), ("mail.from=a@b\nBcc: c", "an address")])
def test_bad_settings_are_refused(iopulse, setting, words):
    done = iopulse.run("plugins", "-o", setting, check=False)
    assert done.returncode == 2 and words in done.stderr
