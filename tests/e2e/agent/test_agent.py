"""The agent, and `iopulse run` on its own sources, when nothing goes wrong."""

import os
import signal
from pathlib import Path

import pytest

from fake_node import (SECTOR, FakeNode, Inbox, planted, printed, stored_jobs, stored_totals,
                       wait_to_print)
from harness import free_port, query, wait_for

MIB = 1 << 20


def is_on_a_disk(folder):
    device = folder.stat().st_dev
    block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
    return block.exists() and not block.resolve().name.startswith(("loop", "ram", "zram"))


def write_and_sync(path, size):
    with path.open("wb") as file:
        file.write(os.urandom(size))
        file.flush()
        os.fsync(file.fileno())


def written_by_this_machine():
    """An upper bound, since partitions and stacked devices count again."""
    return SECTOR * sum(int(line.split()[9])
                        for line in Path("/proc/diskstats").read_text().splitlines())


def test_real_writes_reach_the_profile_while_the_job_runs(agent, iopulse, kafka, tmp_path):
    if not is_on_a_disk(tmp_path):
        pytest.skip(f"{tmp_path} is on no block device")
    db, hooks = tmp_path / "io.db", FakeNode(agent)

    def profile(condition):
        return query(db, f"SELECT * FROM profiles WHERE job = '7' AND {condition}")

    iopulse.run("topics", "create", *kafka.flags, "--partitions", 2)
    iopulse.start("run", *kafka.flags, "--db", db, "-o", "profile.period=200ms")
    agent.start(*kafka.flags, "--source", "diskstats", "--interval", "100ms",
                "--state-dir", hooks.state_dir)
    before = written_by_this_machine()
    hooks.notify("start", "--job", 7, "--user", "ada")
    write_and_sync(tmp_path / "first", 8 * MIB)
    [early] = wait_for(lambda: profile(f"write_bytes >= {8 * MIB}"), "the first write")
    write_and_sync(tmp_path / "second", 16 * MIB)
    grown = max(24 * MIB, early["write_bytes"] + 1)
    [later] = wait_for(lambda: profile(f"write_bytes >= {grown}"), "the second write")
    assert (early["final"], later["final"], later["end"]) == (0, 0, None)
    hooks.notify("end", "--job", 7)
    after = written_by_this_machine()
    [final] = wait_for(lambda: profile("final"), "the final profile")
    assert later["write_bytes"] <= final["write_bytes"] <= after - before
    assert (final["fs"], final["user"], final["nodes"]) == ("local", "ada", 1)


def test_finds_its_sources_and_prints_json_without_brokers(agent):
    node = FakeNode(agent, gpfs=["home", "scratch"])
    node.sources = []
    service = node.start()
    wait_to_print(service, "local")
    wait_to_print(service, "scratch")
    for sectors, fs in enumerate(["local", "home", "scratch"], 1):
        node.write(sectors, fs)
    wait_for(lambda: printed(service) == node.written, "the samples")
    service.stop()
    assert printed(service) == node.written
    assert {sample["node"] for sample in service.records("sample")} == {node.name}
    last = {record["fs"]: record["state"] for record in service.records("progress")}
    assert last == dict.fromkeys(node.written, "leaving")


def test_ticks_fall_on_multiples_of_the_interval(agent):
    service = FakeNode(agent).start(interval="250ms")

    # A tick that a busy machine delays has its true time instead.
    def round_samples():
        return [sample for sample in service.records("sample")
                if sample["t0"] % 0.25 == 0 and sample["t1"] == sample["t0"] + 0.25]
    wait_for(lambda: len(round_samples()) >= 3, "samples between round times")
    samples = service.records("sample")
    assert [sample["t0"] for sample in samples[1:]] == [sample["t1"] for sample in samples[:-1]]


def test_renames_file_systems(agent):
    node = FakeNode(agent, gpfs=["gpfs", "gpfs1"])
    service = node.start("-o", "agent.rename=gpfs=east,local=nvme")
    node.notify("start", "--job", 1)
    for sectors, fs in enumerate(["local", "gpfs", "gpfs1"], 1):
        node.write(sectors, fs)
    node.notify("end", "--job", 1)
    assert printed(service) == {"nvme": SECTOR, "east": 2 * SECTOR, "gpfs1": 3 * SECTOR}
    refused = agent.run(*node.flags(), "-o", "agent.rename=gpfs", check=False)
    assert refused.returncode == 2 and "expected old=new" in refused.stderr


def test_hooks_on_each_node_make_the_attribution_exact(agent, iopulse, kafka):
    nodes = [FakeNode(agent, name, gpfs=["scratch"]) for name in ("n1", "n2")]
    with Inbox(iopulse, kafka) as inbox:
        services = [node.start(*kafka.flags) for node in nodes]
        inbox.wait_for_baselines(*nodes)
        for job, sectors in (("1", 100), ("2", 3000)):
            for node in nodes:
                node.write(7)
                node.notify(env={"SLURM_SCRIPT_CONTEXT": "prolog_slurmd", "SLURM_JOB_ID": job})
                node.write(sectors)
                node.write(2 * sectors, "scratch")
            for node in nodes:
                node.notify(env={"SLURM_SCRIPT_CONTEXT": "epilog_slurmd", "SLURM_JOB_ID": job})
                node.write(11, "scratch")
        inbox.wait_for_bytes(*nodes)
        for service in services:
            service.stop()
        db = inbox.process()
    assert stored_jobs(db) == {("1", "local"): 200 * SECTOR, ("1", "scratch"): 400 * SECTOR,
                               ("2", "local"): 6000 * SECTOR, ("2", "scratch"): 12000 * SECTOR}
    assert query(db, "SELECT DISTINCT nodes, final FROM profiles") == [{"nodes": 2, "final": 1}]
    assert stored_totals(db) == planted(*nodes)


def test_a_source_slower_than_the_interval_is_still_read_at_each_hook(agent):
    node = FakeNode(agent, gpfs=["scratch"])
    node.mischief("sleep 0.2")
    service = node.start("-o", "agent.deadline=60s", interval="20ms")
    wait_to_print(service, "scratch")
    node.write(7, "scratch")
    node.notify("start", "--job", 1)
    node.write(100, "scratch")
    node.notify("end", "--job", 1)
    node.write(11, "scratch")
    wait_for(lambda: printed(service) == node.written, "the samples")
    start, end = service.records("job")
    assert sum(sample["write_bytes"] for sample in service.records("sample")
               if start["start"] <= sample["t0"] and sample["t1"] <= end["end"]) == 100 * SECTOR


def test_the_controllers_hooks_speak_for_all_nodes(agent, iopulse, kafka):
    nodes = [FakeNode(agent, name) for name in ("n1", "n2", "n3")]
    controller = FakeNode(agent, "head")
    controller.sources = ["notify"]
    slurm = {"SLURM_JOB_ID": 42, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_USER": "ada",
             "SLURM_JOB_ACCOUNT": "physics", "SLURM_JOB_NAME": "wave", "SLURM_CLUSTER_NAME": "c1"}

    def wait_for_readings_after_the_event():
        def is_done():
            events = [job for message in inbox.read() for job in message.jobs]
            last = max((job[3] or job[2] for job in events), default=None)
            return last and len({message.reporter for message in inbox.messages
                                 if message.fs and message.progress[0] > last}) == len(nodes)
        wait_for(is_done, "a reading on each node")

    with Inbox(iopulse, kafka) as inbox:
        services = [node.start(*kafka.flags) for node in [*nodes, controller]]
        inbox.wait_for_baselines(*nodes, controller)
        controller.notify(env={**slurm, "SLURM_SCRIPT_CONTEXT": "prolog_slurmctld"})
        wait_for_readings_after_the_event()
        for node, sectors in zip(nodes, (1, 20, 300)):
            node.write(sectors)
        inbox.wait_for_bytes(*nodes)
        controller.notify(env={**slurm, "SLURM_SCRIPT_CONTEXT": "epilog_slurmctld"})
        wait_for(lambda: any(job[3] for message in inbox.read() for job in message.jobs), "the end")
        wait_for_readings_after_the_event()
        for service in services:
            service.stop()
        db = inbox.process()
    assert query(db, "SELECT cluster, job, user, account, name, nodes, final, write_bytes "
                     "FROM profiles") == [
        {"cluster": "c1", "job": "42", "user": "ada", "account": "physics", "name": "wave",
         "nodes": 2, "final": 1, "write_bytes": 21 * SECTOR}]


@pytest.mark.parametrize("args, message", [
    (["start", "--job", "1"], "cannot reach an agent"),
    (["start"], "--job"),
    (["begin", "--job", "1"], 'expected "start" or "end"'),
    (["start", "--job", "1", "--nodes", "n[1-"], "n[1-"),
    (["start", "--job", "1", "--time", "soon"], "soon"),
    (["start", "--job", "1", "--colour"], "--colour"),
    (["start", "--job", "1", "-c", "absent.ini"], "absent.ini"),
])
def test_a_hook_never_fails_a_job(agent, tmp_path, args, message):
    done = agent.run("notify", "--state-dir", tmp_path, *args, check=False)
    assert done.returncode == 0 and message in done.stderr


def test_a_strict_hook_fails_without_an_agent(agent, tmp_path):
    done = agent.run("notify", "start", "--job", 1, "--state-dir", tmp_path, "--strict",
                     check=False)
    assert done.returncode == 1


def test_a_hook_does_not_wait_for_a_frozen_agent(agent):
    node = FakeNode(agent)
    service = node.start()
    wait_to_print(service, "local")
    service.signal(signal.SIGSTOP)
    agent.run("notify", "start", "--job", 5, "--state-dir", node.state_dir)
    service.signal(signal.SIGCONT)
    assert wait_for(lambda: service.records("job"), "the event")[0]["job"] == "5"


@pytest.mark.waits
def test_says_that_the_broker_is_unreachable(agent):
    address = f"127.0.0.1:{free_port()}"
    node = FakeNode(agent)
    service = agent.start("--brokers", address, "--root", node.root, "--source", "diskstats",
                          "--node", f"node-{os.getpid()}")
    service.wait_to_say(f"cannot reach the Kafka broker at {address}")
    service.stop()
    assert "Connection refused" in service.stderr()
    assert "for the next start" in service.stderr()


def test_waits_for_a_missing_topic(agent, iopulse, kafka):
    node = FakeNode(agent)
    service = node.start(*kafka.flags)
    service.wait_to_say(f"no topic {kafka.name('input')} yet")
    node.write(5)
    with Inbox(iopulse, kafka) as inbox:
        inbox.wait_for_bytes(node)
    service.wait_to_say("kafka: working again")
    assert "iopulse topics create" in service.stderr()


def test_run_needs_no_broker(agent, iopulse, tmp_path):
    node, db = FakeNode(agent, gpfs=["scratch"]), tmp_path / "io.db"
    service = iopulse.start("run", *node.flags(), "--db", db, "--format", "json",
                            "-o", "profile.period=100ms")
    node.notify("start", "--job", 1)
    node.write(100, "scratch")
    wait_for(lambda: stored_jobs(db).get(("1", "scratch")), "the running job's profile")
    node.write(20, "scratch")
    node.notify("end", "--job", 1)
    node.write(3)
    service.stop()
    assert stored_jobs(db)["1", "scratch"] == 120 * SECTOR
    assert stored_totals(db) == node.written
    last = [record for record in service.records("profile") if record["fs"] == "scratch"][-1]
    assert (last["final"], last["write"]["bytes"]) == (True, 120 * SECTOR)
