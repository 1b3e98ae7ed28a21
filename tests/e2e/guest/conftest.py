"""One guest serves all tests that a worker runs, since it takes a while to boot."""

import platform

import pytest

from guest import FILES, Guest
from guest_node import DISKS, set_up
from harness import BIN


@pytest.fixture(scope="session")
def guest(server, tmp_path_factory):
    if b"__asan_init" in (BIN / "iopulse-agent").read_bytes():
        pytest.skip("the sanitizers would be too slow in an emulated guest")
    if platform.machine() != "x86_64":
        pytest.skip("the guest is an x86-64 machine that runs this machine's programs")
    with Guest(tmp_path_factory.mktemp("guest"), DISKS) as running:
        running.run(f"{FILES}/mounts")
        set_up(running)
        yield running
