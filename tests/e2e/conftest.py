"""Fixtures for tests that run the programs as a user would."""

import itertools
import signal
import tempfile
from pathlib import Path

import pytest

from databases import Postgres
from harness import BIN, ROOT, Broker, Program
from tiers import check_marked
from wrong_clock import wrong_clock

pytest_plugins = ["tiers"]

PREFIXES = (f"t{number}" for number in itertools.count())


def pytest_configure():
    """A signal that nohup has ignored would stay so in the programs, but a handler does not."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="module", autouse=True)
def module_state_home(tmp_path_factory):
    """Programs that a module's fixtures start must not keep state in /var/lib or the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))
        yield


@pytest.fixture(scope="session")
def state_homes(tmp_path_factory):
    """Apart from pytest's folders, since it lists all of those whenever it makes one."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def state_home(state_homes, monkeypatch):
    """Where this test's programs keep their state when they are given no --state-dir."""
    folder = Path(tempfile.mkdtemp(dir=state_homes))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def iopulse(tmp_path):
    with Program(BIN / "iopulse", tmp_path) as program:
        yield program


@pytest.fixture
def agent(tmp_path):
    with Program(BIN / "iopulse-agent", tmp_path) as program:
        yield program


@pytest.fixture
def clock(tmp_path):
    return wrong_clock(tmp_path)


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the captures in ../shared are not here")
    return folder


@pytest.fixture(scope="session")
def broker(server, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def kafka(broker):
    """Topics of this test's own on the common broker."""
    check_marked("Kafka")
    return broker.topics(next(PREFIXES))


@pytest.fixture(scope="session")
def postgres(server):
    with Postgres() as running:
        yield running
