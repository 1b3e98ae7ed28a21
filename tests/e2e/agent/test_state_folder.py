"""An agent's state: kept without being asked for, found by hooks, and put back from a copy."""

import fcntl
import os
import shutil
import signal
import subprocess

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from fake_node import (SECTOR, FakeNode, Inbox, planted, printed, replace, stored_totals,
                       wait_to_print)
from harness import ROOT, environment, free_port, json_lines, of_type, wait_for


@pytest.fixture
def node(agent):
    """Its name is also that of an abstract socket, which all tests on this host share."""
    return FakeNode(agent, f"n{os.getpid()}")


def without_folder(node, source="diskstats"):
    return ["--root", node.root, "--node", node.name, "--source", source, "--interval", "100ms"]


def copy_folder(source, target):
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.sock"))


def boot(node, number):
    """A boot also empties the memory file systems."""
    node.reboot()
    node.boot_id.write_text(f"boot {number}\n")
    return {"XDG_RUNTIME_DIR": node.root / f"run-{number}"}


def report(node, inbox, sectors, env=None):
    if env:
        env["XDG_RUNTIME_DIR"].mkdir()
    service = node.start(*inbox.flags, env=env)
    node.notify("start", "--job", sectors)
    node.write(sectors)
    node.notify("end", "--job", sectors)
    service.stop()
    return service


def test_baselines_are_kept_without_a_state_dir(agent, iopulse, kafka, node):
    with Inbox(iopulse, kafka) as inbox:
        first = agent.start(*kafka.flags, *without_folder(node))
        inbox.wait_for_baselines(node)
        first.kill()
        node.write(200)
        second = agent.start(*kafka.flags, *without_folder(node))
        inbox.wait_for_bytes(node)
        second.stop()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_an_agent_that_prints_keeps_its_baselines(agent, node, end):
    first = agent.start(*without_folder(node))
    wait_to_print(first, "local")
    node.write(100)
    wait_for(lambda: printed(first) == node.written, "the first write")
    wait_to_print(first, "local")
    getattr(first, end)()
    node.write(20)
    second = agent.start(*without_folder(node))
    wait_for(lambda: second.records("progress"), "a reading")
    second.stop()
    assert printed(first) + printed(second) == node.written


def test_a_hook_finds_the_default_folder_of_an_agent_that_is_down(agent, node):
    first = agent.start(*without_folder(node))
    wait_to_print(first, "local")
    agent.run("notify", "start", "--job", 1, "--node", node.name, "--strict")
    first.stop()
    assert "waits for the agent" in agent.run("notify", "end", "--job", 1, "--node",
                                              node.name).stderr
    second = agent.start(*without_folder(node))
    assert wait_for(lambda: second.records("job"), "the epilog")[0]["end"]


def test_a_hook_with_another_home_finds_the_agent(agent, node, tmp_path):
    service = agent.start(*without_folder(node))
    wait_to_print(service, "local")
    agent.run("notify", "start", "--job", 1, "--node", node.name, "--strict",
              env={"XDG_STATE_HOME": tmp_path / "elsewhere"})
    wait_for(lambda: service.records("job"), "the event")


@pytest.mark.server
def test_root_keeps_it_in_var_lib_where_a_prolog_finds_it(agent):
    """With the real counters, and with a /var/lib and abstract sockets of the test's own."""
    script = """mount -t tmpfs tmpfs /var/lib && echo ready || exit
        "$0" --brokers 127.0.0.1:9 --source diskstats & agent=$!
        until "$0" notify start --job 1 --strict; do kill -0 $agent || exit; sleep 0.05; done
        kill -KILL $agent; wait
        export SLURM_SCRIPT_CONTEXT=epilog_slurmd SLURM_JOB_ID=1
        IOPULSE_AGENT="$0" IOPULSE_CONFIG=none "$1"
        ls /var/lib/iopulse"""
    kept = {name: value for name, value in environment(None).items()
            if name in ("PATH", "XDG_RUNTIME_DIR", "ASAN_OPTIONS", "UBSAN_OPTIONS")}
    done = subprocess.run(["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", script,
                           agent.path, ROOT / "deploy/slurm/iopulse-hook"],
                          env=kept, capture_output=True, text=True, timeout=90)
    if not done.stdout.startswith("ready"):
        pytest.skip(f"a tmpfs cannot be mounted here: {done.stderr.strip()}")
    assert "spool.0" in done.stdout and "event-" in done.stdout, done.stderr


@pytest.mark.waits
def test_programs_that_share_a_host_or_a_home_have_their_own_state(agent, iopulse, node):
    other = FakeNode(agent, f"other{os.getpid()}")
    nowhere = ["--brokers", f"127.0.0.1:{free_port()}"]
    publishers = [agent.start(*nowhere, *without_folder(node), *more)
                  for more in ([], ["--prefix", "trial"], ["--root", other.root])]
    feed = agent.start(*without_folder(node, "notify"))
    printers = [agent.start(*without_folder(each)) for each in (node, other)]
    standalone = iopulse.start("run", *without_folder(node), "--format", "json")
    for service in printers:
        wait_to_print(service, "local")
    wait_for(lambda: feed.records("progress"), "the feed")
    for service in publishers:
        service.wait_to_say("cannot reach")
    agent.run("notify", "start", "--job", 1, "--nodes", "a,b", "--node", node.name, "--strict")
    wait_for(lambda: feed.records("job"), "the feed to hear of the whole job")
    twin = agent.run(*without_folder(node), check=False)
    assert twin.returncode == 1 and "another agent is using it" in twin.stderr
    assert "--state-dir" in twin.stderr and standalone.process.poll() is None


def test_a_trial_that_prints_leaves_what_waits_for_kafka(agent, iopulse, kafka, node):
    service = node.start("--brokers", f"127.0.0.1:{free_port()}")
    node.notify("start", "--job", 1)
    node.write(9)
    node.notify("end", "--job", 1)
    service.kill()
    trial = node.start()
    wait_to_print(trial, "local")
    trial.stop()
    with Inbox(iopulse, kafka) as inbox:
        node.start(*kafka.flags)
        inbox.wait_for_bytes(node)


def test_boots_from_an_image_count_each_byte_once(agent, iopulse, kafka, node, tmp_path):
    """The image has samples that were never sent. Another node boots from it too."""
    image, clone = tmp_path / "image", FakeNode(agent, "clone")
    service = node.start("--brokers", f"127.0.0.1:{free_port()}")
    node.notify("start", "--job", 7)
    node.write(7)
    node.notify("end", "--job", 7)
    service.kill()
    copy_folder(node.state_dir, image)
    with Inbox(iopulse, kafka) as inbox:
        for number, (each, sectors) in enumerate([(node, 100), (clone, 2000), (node, 30000)]):
            copy_folder(image, each.state_dir)
            report(each, inbox, sectors, boot(each, number))
            inbox.iopulse.run("run", *kafka.flags, "--until-end", "--db", "io.db")
    assert stored_totals(tmp_path / "io.db") == planted(node, clone)


@pytest.mark.parametrize("of_an_earlier_boot", [False, True])
def test_a_folder_that_is_put_back_without_a_reboot(iopulse, kafka, node, tmp_path,
                                                    of_an_earlier_boot):
    with Inbox(iopulse, kafka) as inbox:
        report(node, inbox, 1)
        copy_folder(node.state_dir, tmp_path / "copy")
        if of_an_earlier_boot:
            node.reboot()
        report(node, inbox, 20)
        node.write(300)
        copy_folder(tmp_path / "copy", node.state_dir)
        said = report(node, inbox, 4000).stderr()
        assert stored_totals(inbox.process()) == node.written
    assert "is an old copy" in said


def test_a_step_of_the_clock_begins_a_new_sequence(iopulse, kafka, node, clock):
    """It is how a machine that was resumed from a snapshot can tell."""
    offset, env = clock
    with Inbox(iopulse, kafka) as inbox:
        node.start(*kafka.flags, env=env)
        inbox.wait_for_baselines(node)
        replace(offset, "600")
        wait_for(lambda: len({message.spool for message in inbox.read()}) > 1, "a new spool id")


def test_a_damaged_newest_record_that_was_delivered_counts_once(iopulse, kafka, node):
    with Inbox(iopulse, kafka) as inbox:
        service = node.start(*kafka.flags, interval="1h")
        node.notify("start", "--job", 1)
        node.write(9)
        node.notify("end", "--job", 1)
        inbox.wait_for_bytes(node)
        service.kill()
        path = node.state_dir / "spool.0"
        data = bytearray(path.read_bytes())
        data[data.rindex(b"iops") + 40] ^= 1
        path.write_bytes(data)
        report(node, inbox, 200)
        assert stored_totals(inbox.process()) == node.written


def test_what_is_sent_again_goes_to_its_first_partition(iopulse, kafka, broker, node):
    """The broker takes the samples from its socket once the agent is dead."""
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        service = node.start(*kafka.flags, interval="1h")
        inbox.wait_for_baselines(node)
        with broker.frozen():
            node.write(9)
            node.notify("start", "--job", 1)
            service.wait_to_say("kafka: ")
            service.kill()
        admin = AdminClient({"bootstrap.servers": kafka.address})
        name = kafka.name("input")
        admin.create_partitions([NewPartitions(name, 8)])[name].result()
        report(node, inbox, 200)
        assert stored_totals(inbox.process()) == node.written


def test_an_event_survives_the_kill_of_an_agent_that_has_not_read_it(agent, node):
    first = node.start()
    wait_to_print(first, "local")
    first.signal(signal.SIGSTOP)
    agent.run("notify", "start", "--job", 5, "--state-dir", node.state_dir)
    first.kill()
    second = node.start()
    wait_to_print(second, "local")
    assert [job["job"] for job in second.records("job")] == ["5"]


def test_an_event_that_is_both_heard_and_left_counts_once(agent, node):
    first = node.start()
    wait_to_print(first, "local")
    first.signal(signal.SIGSTOP)
    agent.run("notify", "start", "--job", 5, "--state-dir", node.state_dir)
    first.signal(signal.SIGCONT)
    node.notify("end", "--job", 5)
    wait_for(lambda: not list(node.state_dir.glob("event-*")), "the mailbox to be empty")
    assert [bool(job["end"]) for job in first.records("job")] == [False, True]


def test_a_stalled_pipe_holds_up_nothing_and_loses_nothing(agent, node):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, b" " * 4096)
    with subprocess.Popen(agent.command(*node.flags()), stdout=writer,
                          env=environment(None)) as first, open(reader) as pipe:
        os.close(writer)
        try:
            wait_for(lambda: (node.state_dir / "notify.sock").exists(), "the agent")
            for job in 1, 20:
                node.notify("start", "--job", job)
                node.write(job)
        finally:
            first.kill()
        assert of_type(json_lines(pipe.read().strip()), "sample") == []
    second = node.start()
    node.notify("end", "--job", 20)
    assert printed(second) == {"local": 21 * SECTOR}
    assert [job["job"] for job in second.records("job")] == ["1", "20", "20"]
