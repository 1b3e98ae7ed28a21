"""SASL over TLS with the real broker, and secrets that stay secret."""

import secrets
from pathlib import Path

import pytest

from fake_node import SECTOR, FakeNode, stored_jobs
from harness import free_port, wait_for
from secure_broker import SecureBroker

PASSWORD = secrets.token_hex(12)


@pytest.fixture(scope="module")
def secure(server, tmp_path_factory):
    """The flags for a broker that takes nothing but SASL_SSL, without the password."""
    with SecureBroker(tmp_path_factory.mktemp("secure"), {"iopulse": PASSWORD}) as broker:
        yield ["--brokers", broker.address, "-X", "security.protocol=SASL_SSL",
               "-X", "sasl.mechanism=PLAIN", "-X", "sasl.username=iopulse",
               "-X", f"ssl.ca.location={broker.certificate}"]


def shown(service):
    """All that other users, and readers of the logs, get to see."""
    return (Path(f"/proc/{service.process.pid}/cmdline").read_text()
            + "".join(path.read_text() for path in service.paths))


def test_works_over_sasl_ssl_and_shows_no_secret(agent, iopulse, secure, tmp_path):
    node, db, file = FakeNode(agent), tmp_path / "io.db", tmp_path / "password"
    file.write_text(PASSWORD + "\n")
    from_file = [*secure, "-X", f"sasl.password=${{file:{file}}}"]
    debug = ["-X", "debug=conf,security,broker"]
    iopulse.run("topics", "create", *from_file, "--partitions", 1, "-o", "kafka.timeout=60s")
    services = [node.start(*from_file, *debug),
                iopulse.start("run", *secure, *debug, "-X", "sasl.password=${env:SECRET}",
                              "--db", db, env={"SECRET": PASSWORD})]
    node.notify("start", "--job", 1)
    node.write(9)
    node.notify("end", "--job", 1)
    wait_for(lambda: stored_jobs(db) == {("1", "local"): 9 * SECTOR}, "the profile")
    for service in services:
        assert "librdkafka: " in shown(service) and PASSWORD not in shown(service)
        service.stop()


def test_a_wrong_password_is_named_as_the_cause(agent, iopulse, secure):
    wrong = secrets.token_hex(12)
    service = FakeNode(agent).start(*secure, "-X", f"sasl.password={wrong}")
    refused = iopulse.run("run", *secure, "-X", "sasl.password=${env:SECRET}", check=False,
                          env={"SECRET": wrong})
    assert refused.returncode == 1 and "check the user name and password" in refused.stderr
    service.wait_to_say("check the user name and password")
    assert wrong not in shown(service) + refused.stderr


@pytest.mark.parametrize("value, message", [("${env:UNSET_SECRET}", "UNSET_SECRET is not set"),
                                            ("${file:absent}", "absent: No such file")])
def test_a_missing_secret_is_refused_at_the_start(agent, value, message):
    done = agent.run(*FakeNode(agent).flags(), "--brokers", f"127.0.0.1:{free_port()}",
                     "-X", f"sasl.password={value}", check=False)
    assert done.returncode == 2 and message in done.stderr


def test_a_certificate_for_another_host_is_refused(iopulse, secure):
    """It names 127.0.0.1. Only librdkafka before 2.0 needs to be told to check that."""
    flags = [flag.replace("127.0.0.1:", "localhost:") for flag in secure]
    flags += ["-X", f"sasl.password={PASSWORD}", "-X", "broker.address.family=v4"]
    done = iopulse.run("topics", "status", *flags, "-X", "debug=conf", check=False)
    assert done.returncode == 1 and "certificate verify failed" in done.stderr
    assert "ssl.endpoint.identification.algorithm = https" in done.stderr
    unchecked = iopulse.run("doctor", "--only", "kafka", *flags, "-o", "kafka.timeout=20s", "-X",
                            "ssl.endpoint.identification.algorithm=none", check=False)
    assert "host name is not checked" in unchecked.stdout
