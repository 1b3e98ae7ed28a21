"""A real broker that takes nothing but SASL over TLS."""

import subprocess

from harness import Broker, free_port


def make_certificate(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
                    "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    return certificate


class SecureBroker(Broker):
    """`passwords` are by user, for PLAIN. The broker itself is the first."""

    def __init__(self, folder, passwords, settings=()):
        port, controller, own = free_port(), free_port(), next(iter(passwords))
        self.certificate = make_certificate(folder)
        users = " ".join(f'user_{user}="{password}"' for user, password in passwords.items())
        super().__init__(folder, [
            f"listeners=SASL_SSL://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
            f"advertised.listeners=SASL_SSL://127.0.0.1:{port}",
            f"controller.quorum.voters=1@127.0.0.1:{controller}",
            "listener.security.protocol.map=SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name=SASL_SSL",
            "sasl.enabled.mechanisms=PLAIN",
            "sasl.mechanism.inter.broker.protocol=PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config="
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="{own}" password="{passwords[own]}" {users};',
            "ssl.keystore.type=PEM", f"ssl.keystore.location={folder / 'keystore.pem'}",
            "ssl.truststore.type=PEM", f"ssl.truststore.location={self.certificate}",
            *settings], port)
