"""Sources that hang or fail: they are down, never zero, and the others go on."""

import os
from pathlib import Path

import pytest

from fake_node import FakeNode, printed, wait_to_print
from harness import wait_for

DEADLINE = ["-o", "agent.deadline=500ms"]


def start(node):
    service = node.start(*DEADLINE)
    wait_to_print(service, "local")
    wait_to_print(service, "scratch")
    return service


def wait_for_bytes(service, node, fs):
    wait_for(lambda: printed(service)[fs] == node.written[fs], f"the bytes of {fs}")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_program_that_hangs_is_killed_with_its_children(agent, tmp_path):
    node, pids = FakeNode(agent, gpfs=["scratch"]), tmp_path / "pids"
    service = start(node)
    node.mischief(f"trap '' TERM; sleep 600 & echo $! >>{pids}; wait")
    assert "no answer within" in wait_to_print(service, "scratch", "down")["reason"]
    node.write(5, "scratch")
    node.write(7)
    wait_for_bytes(service, node, "local")
    assert printed(service)["scratch"] == 0
    wait_for(pids.exists, "a child")
    node.mischief("")
    wait_for_bytes(service, node, "scratch")
    service.wait_to_say("mmpmon: working again")
    wait_for(lambda: all(map(has_ended, pids.read_text().split())), "the children to end")
    assert "mmpmon is down" in service.stderr()


def hang_the_file(node):
    """Returns another name of the FIFO that is now in its place."""
    fifo, draft = node.root / "fifo", node.root / "draft"
    os.mkfifo(fifo)
    os.link(fifo, draft)
    draft.replace(node.diskstats)
    return fifo


def test_a_file_that_hangs_has_one_reader_and_delays_nothing_else(agent):
    node = FakeNode(agent, gpfs=["scratch"])
    service = start(node)
    fifo = hang_the_file(node)
    for _ in range(10):
        assert "no answer within" in wait_to_print(service, "local", "down")["reason"]
    node.write(5, "scratch")
    node.notify("start", "--job", 1)
    wait_for_bytes(service, node, "scratch")
    # The loop, the one that hangs, and those that wait for the other source's tick and hook.
    assert len(os.listdir(f"/proc/{service.process.pid}/task")) <= 4
    node.write(7)
    fifo.write_text("8 0 sda 0 0 0 0 1 0 999999 0 0 0 0\n")  # too late to be believed
    wait_for_bytes(service, node, "local")
    service.wait_to_say("diskstats: working again")
    service.stop()
    assert printed(service) == node.written


def test_a_file_that_hangs_does_not_prevent_a_stop(agent):
    node = FakeNode(agent)
    service = node.start(*DEADLINE)
    wait_to_print(service, "local")
    hang_the_file(node)
    wait_to_print(service, "local", "down")
    service.stop()
    assert service.records("progress")[-1]["state"] == "leaving"


@pytest.mark.parametrize("mischief, reason", [
    ("echo 'no daemon' >&2; exit 3", "exit status 3: no daemon"),
    ("kill -KILL $$", "ended by signal 9"),
    ("exit 0", "it gave nothing"),
    ("answer=nonsense", "not a line of mmpmon"),
])
def test_a_program_that_fails_is_down_and_yields_no_zeros(agent, mischief, reason):
    node = FakeNode(agent, gpfs=["scratch"])
    service = start(node)
    node.mischief(mischief)
    service.wait_to_say(reason)
    down = wait_to_print(service, "scratch", "down")
    node.write(5, "scratch")
    wait_to_print(service, "scratch", "down")
    node.mischief("")
    wait_for_bytes(service, node, "scratch")
    after = [sample for sample in service.records("sample")
             if sample["fs"] == "scratch" and sample["t1"] > down["time"]]
    assert (after[0]["t0"], after[0]["write_bytes"]) == (down["time"], node.written["scratch"])
