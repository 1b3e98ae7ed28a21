"""A real SMTP server on loopback, which keeps what it gets."""

import email
import email.policy

from aiosmtpd.controller import Controller

from harness import free_port, wait_for


class MailServer:
    """`on_recipient` and `on_text` may give a reply in place of the usual one."""

    def __init__(self, **options):
        self.port, self.options, self.controller = free_port(), options, None
        self.flags = ["-o", f"mail.url=smtp://127.0.0.1:{self.port}"]
        self.mails, self.raw = [], []
        self.on_recipient = lambda address: None
        self.on_text = lambda server: None

    async def handle_RCPT(self, server, session, envelope, address, options):
        reply = self.on_recipient(address)
        if not reply:
            envelope.rcpt_tos.append(address)
        return reply or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        reply = self.on_text(server)
        if not reply:
            [to] = envelope.rcpt_tos
            self.raw.append(envelope.original_content)
            self.mails.append((to, email.message_from_bytes(envelope.original_content,
                                                            policy=email.policy.default)))
        return reply or "250 OK"

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port,
                                     server_hostname="localhost", ready_timeout=60, **self.options)
        self.controller.start()
        return self

    def subjects(self):
        return [f"{to} {mail['Subject'].split(': ', 1)[1]}" for to, mail in self.mails]

    def wait_for(self, count):
        wait_for(lambda: len(self.mails) >= count, f"{count} mails")
        return self.subjects()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.controller:
            self.controller.stop()
