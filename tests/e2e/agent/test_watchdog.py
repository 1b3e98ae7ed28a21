"""The services tell systemd that they live, but only as long as they do."""

import ctypes
import os
import socket
import time
from contextlib import contextmanager

import pytest

from fake_node import FakeNode
from harness import free_port, wait_for

TIMEOUT = 0.4
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


class Systemd:
    def __init__(self, name):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(name.replace("@", "\0"))
        self.env = {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": int(TIMEOUT * 1e6)}

    def hears(self, within=90):
        self.socket.settimeout(within)
        try:
            return self.socket.recv(100).decode()
        except TimeoutError:
            return None

    def is_fed(self, times=3):
        return [self.hears() for _ in range(times)] == ["WATCHDOG=1"] * times

    def wait_to_starve(self):
        wait_for(lambda: not self.hears(2 * TIMEOUT), "the feeding to stop", 20)


@pytest.fixture
def systemd():
    listener = Systemd(f"@iopulse-test-{os.getpid()}-{time.monotonic_ns()}")
    with listener.socket:
        yield listener


@contextmanager
def hanging(thread):
    """Stops one thread, while the others go on."""
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("ptrace is not allowed here")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, 0)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


def check_main_loop(service, systemd):
    assert systemd.hears() == "READY=1" and systemd.is_fed()
    with hanging(service.process.pid):
        systemd.wait_to_starve()
    assert systemd.is_fed()
    service.stop()


@pytest.mark.waits
def test_the_agent_feeds_it_between_ticks_and_without_a_broker(agent, systemd):
    check_main_loop(FakeNode(agent).start("--brokers", f"127.0.0.1:{free_port()}", interval="1h",
                                          env=systemd.env), systemd)


def test_the_processor_feeds_it(iopulse, kafka, systemd):
    check_main_loop(iopulse.start("run", *kafka.flags, "-o", "kafka.partitions=1",
                                  "-o", "kafka.timeout=60s", env=systemd.env), systemd)


@pytest.mark.waits
def test_a_stuck_source_is_no_hang(agent, systemd):
    node = FakeNode(agent, gpfs=["scratch"])
    node.mischief('touch "$folder/stuck"; exec sleep 20')
    service = node.start("-o", "agent.deadline=1m", env=systemd.env)
    wait_for((node.mmfs / "stuck").exists, "mmpmon to be stuck")
    assert systemd.hears() == "READY=1" and systemd.is_fed(15)
    service.stop()


@pytest.mark.waits
def test_a_stuck_sender_is_one(agent, systemd):
    """The password is read to check it, and again by the sender, which a pipe keeps waiting."""
    password = agent.folder / "password"
    os.mkfifo(password)
    FakeNode(agent).start("--brokers", f"127.0.0.1:{free_port()}",
                          "-X", f"sasl.password=${{file:{password}}}", env=systemd.env)
    password.write_text("first")
    assert systemd.hears() == "READY=1"
    systemd.wait_to_starve()
    password.write_text("second")
    assert systemd.is_fed()


def test_the_socket_may_be_a_file_and_the_watchdog_another_process_s(agent, tmp_path_factory):
    systemd = Systemd(str(tmp_path_factory.mktemp("s") / "s"))
    with systemd.socket:
        FakeNode(agent).start(env={**systemd.env, "WATCHDOG_PID": 1})
        assert (systemd.hears(), systemd.hears(2 * TIMEOUT)) == ("READY=1", None)
