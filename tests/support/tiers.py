"""A pytest plugin that tells the tests of `tests/run --quick` from those that need a server.

A test needs one if it has the marker `server`, or uses the fixture `server`, be it through other
fixtures. A test with neither fails as soon as it starts one of the programs below, so the quick
tier stays whole on a machine that has none of them. It also leaves out the tests with the marker
`waits`, which let seconds of real time pass.

PYTEST_DONT_REWRITE, since conftest.py imports it before it is loaded as a plugin.
"""

import os
import sys
from collections import Counter

import pytest

# Servers and their clients, tools that --quick does not install, and those that need root.
HEAVY_PROGRAMS = {
    "broker", "java", "kcat", "initdb", "postgres", "psql", "prometheus", "promtool",
    "prometheus-alertmanager", "slurmd", "chromedriver", "mpicc", "mpiexec", "mpirun",
    "nginx", "munged",
    "ansible-playbook", "debootstrap", "cpack", "systemd-analyze",
    "unshare", "mount", "losetup", "mkfs.ext4",
}

running = None


def check_marked(what):
    if running and not running.get_closest_marker("server"):
        pytest.fail(f"this test uses {what}: mark it with pytest.mark.server, or let the fixture "
                    "that starts it ask for the fixture `server`")


def watch_programs(event, arguments):
    if event == "subprocess.Popen":
        program = os.path.basename(os.fsdecode(arguments[0]))
        if program in HEAVY_PROGRAMS:
            check_marked(program)


def pytest_configure():
    sys.addaudithook(watch_programs)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(items):
    """Marks tests before -m selects by it. Then files that mostly wait for servers go first: each
    file runs on one worker, so a long one that began last would leave the others idle."""
    for item in items:
        if "server" in item.fixturenames:
            item.add_marker("server")
    yield
    everything = Counter(item.path for item in items)
    heavy = Counter(item.path for item in items if item.get_closest_marker("server"))
    items.sort(key=lambda item: -heavy[item.path] / everything[item.path])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global running
    running = item


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown():
    """The last test of a session stops its servers, whoever started them."""
    global running
    running = None


@pytest.fixture(scope="session")
def server():
    """Marks every test that uses it."""


def with_server(value):
    """A parameter for which the test asks for a server by itself."""
    return pytest.param(value, marks=pytest.mark.server)
