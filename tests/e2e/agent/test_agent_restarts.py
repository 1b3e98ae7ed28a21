"""Kills, stops, reloads, reboots and a clock that is set: no byte is lost or counted twice."""

import random
import signal
import time

import pytest

import wire
from fake_node import (LONG, SECTOR, FakeNode, Inbox, printed, replace, stored_jobs, stored_totals,
                       wait_to_print)
from harness import free_port, of_type, query, wait_for

DAY = 86400


@pytest.fixture
def inbox(iopulse, kafka):
    with Inbox(iopulse, kafka) as opened:
        yield opened


def test_kills_change_no_total(agent, inbox):
    node, chance = FakeNode(agent, gpfs=["home", "scratch"]), random.Random(1)
    service = node.start(*inbox.flags, interval="10ms")
    inbox.wait_for_baselines(node)
    for _ in range(100 if LONG else 15):
        # Some kills come while it starts, and the others once it is publishing.
        if chance.random() < 0.6:
            heard = len(inbox.read())
            wait_for(lambda: len(inbox.read()) > heard, "a message")
        for _ in range(chance.randrange(1, 15)):
            node.write(chance.randrange(1, 10000), chance.choice(list(node.counters)))
            time.sleep(chance.uniform(0, 0.02))
        service.kill()
        node.write(chance.randrange(1, 10000))
        service = node.start(*inbox.flags, interval="10ms")
    inbox.wait_for_bytes(node)
    service.stop()
    assert stored_totals(inbox.process()) == node.written


def test_sigterm_takes_a_last_reading_and_leaves(agent, inbox):
    node = FakeNode(agent)
    service = node.start(*inbox.flags, interval="1h")
    inbox.wait_for_baselines(node)
    node.write(9)
    service.stop()
    wait_for(lambda: inbox.read()[-1].progress[2] == 2, "the agent to say that it leaves")
    assert inbox.written() == node.written


def test_sigterm_without_a_broker_keeps_the_rest_for_the_next_start(agent, inbox):
    node = FakeNode(agent)
    service = node.start("--brokers", f"127.0.0.1:{free_port()}")
    node.notify("start", "--job", 1)
    node.write(9)
    node.notify("end", "--job", 1)
    node.write(5)
    service.stop()
    assert "for the next start" in service.stderr()
    node.write(100)
    service = node.start(*inbox.flags)
    inbox.wait_for_bytes(node)
    service.stop()
    db = inbox.process()
    assert (stored_jobs(db), stored_totals(db)) == ({("1", "local"): 9 * SECTOR}, node.written)


def test_a_second_agent_keeps_off_the_spool(agent, inbox):
    node = FakeNode(agent)
    node.start(*inbox.flags)
    inbox.wait_for_baselines(node)
    second = agent.run(*node.flags(), *inbox.flags, check=False)
    assert second.returncode == 1 and "another agent is using it" in second.stderr
    node.notify("start", "--job", 1)


def test_sighup_applies_good_settings_and_loses_nothing(agent, inbox, tmp_path):
    node, settings = FakeNode(agent), tmp_path / "agent.ini"
    settings.write_text(f"[agent]\ninterval = 1h\n[kafka]\nbrokers = 127.0.0.1:{free_port()}\n")
    service = node.start("-c", settings, "--prefix", inbox.topics.prefix, interval=None)
    node.notify("start", "--job", 1)
    node.write(9)
    settings.write_text(f"[agent]\ninterval = 50ms\n[kafka]\nbrokers = {inbox.topics.address}\n")
    service.signal(signal.SIGHUP)
    service.wait_to_say("the settings were read again")
    node.write(20)
    inbox.wait_for_bytes(node)
    assert [each.progress for each in inbox.messages if each.progress][-1][1] == 50000
    node.notify("end", "--job", 1)
    service.stop()
    db = inbox.process()
    assert (stored_jobs(db), stored_totals(db)) == ({("1", "local"): 29 * SECTOR}, node.written)


def test_sighup_keeps_the_old_settings_if_the_new_are_bad(agent, tmp_path):
    node, settings = FakeNode(agent), tmp_path / "agent.ini"
    settings.write_text("")
    service = node.start("-c", settings)
    wait_to_print(service, "local")
    for text, message in [("[agent]\nintervall = 1s\n", "agent.ini:2"),
                          ("[agent]\nrename = local\n", "expected old=new"),
                          ("[agent]\nspool_limit = 1MiB\n", "agent.spool_limit needs a restart"),
                          ("[kafka]\nbrokers = 127.0.0.1:1\n", "standard output needs a restart")]:
        settings.write_text(text)
        service.signal(signal.SIGHUP)
        service.wait_to_say(message)
        node.write(3)
        wait_for(lambda: printed(service) == node.written, "a sample")
    service.stop()
    assert service.stderr().count("the settings stay as they were") == 4


def test_after_a_reboot_the_counters_start_from_zero(agent, inbox):
    node = FakeNode(agent)
    service = node.start(*inbox.flags)
    inbox.wait_for_baselines(node)
    node.write(5)
    inbox.wait_for_bytes(node)
    service.kill()
    node.reboot()
    node.write(5000)  # past the old baseline, so only the boot id can tell
    service = node.start(*inbox.flags)
    inbox.wait_for_bytes(node)
    service.stop()
    db = inbox.process()
    assert stored_totals(db) == node.written
    assert query(db, "SELECT sum(resets) AS resets FROM totals") == [{"resets": 1}]


@pytest.mark.parametrize("error", [DAY, -DAY])
def test_setting_the_clock_loses_no_byte(agent, inbox, clock, error):
    (offset, env), node, peer = clock, FakeNode(agent), FakeNode(agent, "n2")
    service, other = node.start(*inbox.flags, env=env), peer.start(*inbox.flags)
    inbox.wait_for_baselines(node, peer)
    peer.notify("start", "--job", 1)
    for times, seconds in enumerate([error, 0], 1):
        node.write(10)
        replace(offset, str(seconds))
        service.wait_to_say("the clock was set", times)
        node.write(200)
        peer.write(3000)
        inbox.wait_for_bytes(node, peer)
    for seconds in [error, 0]:  # and while no agent runs
        service.stop()
        replace(offset, str(seconds))
        node.write(40000)
        service = node.start(*inbox.flags, env=env)
        inbox.wait_for_bytes(node, peer)
    peer.notify("end", "--job", 1)
    service.stop()
    other.stop()
    db = inbox.process()
    assert stored_totals(db) == node.written + peer.written
    assert stored_jobs(db) == {("1", "local"): 6000 * SECTOR}


def tell_of_jobs(inbox):
    """The node had a job ten minutes ago, has one now, and will have another in ten minutes."""
    now, publisher = int(time.time()), wire.Publisher(inbox.topics.address, inbox.topics.prefix)
    publisher.send(wire.Reporter("books").message([
        wire.job(name, now + start, now + end, ["n1"]) for name, start, end in
        (("before", -1200, -15), ("now", -15, 300), ("after", 300, 1200))]))
    publisher.flush()


@pytest.mark.parametrize("error", [-600, -40, 600])
def test_clock_that_is_wrong_from_the_start_misleads_no_job(agent, inbox, clock, error):
    (offset, env), node, archive = clock, FakeNode(agent), agent.folder / "archive"
    tell_of_jobs(inbox)
    replace(offset, str(error))
    service = node.start(*inbox.flags, env=env)
    inbox.wait_for_baselines(node)
    node.write(500)
    inbox.wait_for_bytes(node)
    seen = len(inbox.read())
    wait_for(lambda: len(inbox.read()) > seen + 6, "the clock to have been wrong for a while")
    service.stop()
    db = inbox.process("-o", f"archive.path={archive}", "-o", "detect.clock_skew.duration=0")
    assert stored_jobs(db) == {("now", "local"): 500 * SECTOR}
    assert [(profile["job"], profile["write"]["bytes"]) for profile in of_type(
        inbox.iopulse.json("replay", archive), "profile")] == [("now", 500 * SECTOR)]
    [skew] = query(db, "SELECT value FROM alerts WHERE rule = 'clock_skew' AND state = 'firing'")
    assert skew["value"] == pytest.approx(error, abs=10)


def test_backlog_from_before_the_clock_was_set_is_dated_right(agent, inbox, clock):
    """The node boots with a wrong clock, and reaches a broker only after that is put right."""
    (offset, env), node = clock, FakeNode(agent)
    tell_of_jobs(inbox)
    replace(offset, "-600")
    service = node.start("--brokers", f"127.0.0.1:{free_port()}", *inbox.flags[2:], env=env)
    node.notify("end", "--job", "only for a reading")
    node.write(500)
    service.stop()
    replace(offset, "0")
    node.write(20)
    service = node.start(*inbox.flags, env=env)
    inbox.wait_for_bytes(node)
    service.stop()
    assert stored_jobs(inbox.process()) == {("now", "local"): 520 * SECTOR}


def test_reboot_ends_the_job_that_had_no_epilog(agent, inbox):
    node = FakeNode(agent)
    service = node.start(*inbox.flags)
    node.notify("start", "--job", "dead")
    node.write(5)
    inbox.wait_for_bytes(node)
    service.kill()
    node.reboot()
    service = node.start(*inbox.flags)
    node.notify("start", "--job", "next")
    node.write(70)
    node.notify("end", "--job", "next")
    service.stop()
    db = inbox.process()
    assert stored_jobs(db) == {("dead", "local"): 5 * SECTOR, ("next", "local"): 70 * SECTOR}
    assert query(db, "SELECT state, final FROM profiles WHERE job = 'dead'") == [
        {"state": "END_UNKNOWN", "final": 1}]
