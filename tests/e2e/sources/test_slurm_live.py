"""Real jobs on a real Slurm, with its hooks, the feed and Kafka.

The jobs write to a loop device that nothing else uses, so the kernel's counters for it are exact.
The source diskstats leaves loop devices out, so a stand-in for mmpmon reports those counters.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, json_lines, query, wait_for
from slurm_cluster import NODE, Cluster, ProgramInside, obstacle

BLOCK = 4096
ODD_NAME = "a|b\n99|99|trial|root|RUNNING|1|2|n1|c"

MMPMON = """#!/bin/sh
read -r _ _ _ _ _ _ sectors _ </sys/block/{device}/stat
echo "_fs_io_s_ _n_ 192.0.2.1 _nn_ n _rc_ 0 _t_ 1 _tu_ 0 _cl_ c _fs_ work _d_ 1 _br_ 0" \\
    "_bw_ $((sectors * 512)) _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0"
"""
WRITE = """#!/bin/sh
exec dd if=/dev/zero of=/dev/{device} bs=4096 count="$1" oflag=direct status=none
"""
HOOK = """#!/bin/sh
IOPULSE_AGENT={agent} IOPULSE_CONFIG={folder}/hook.conf exec {root}/deploy/slurm/iopulse-hook
"""
REQUEUED = ('if [ -z "$SLURM_RESTART_COUNT" ]; then ./write {}; scontrol requeue $SLURM_JOB_ID; '
            'sleep 600; else ./write {}; fi')
# It goes on writing for several ticks after the end that Slurm records.
CANCELLED = ("trap 'trap \"\" TERM; sleep 1.5; ./write 7; exit' TERM; ./write 300; "
             "scancel $SLURM_JOB_ID; while :; do sleep 1; done")


@pytest.fixture
def device(server, tmp_path):
    if reason := obstacle():
        pytest.skip(reason)
    (tmp_path / "disk").touch()
    os.truncate(tmp_path / "disk", 1024 * BLOCK)
    done = subprocess.run(["losetup", "--find", "--show", tmp_path / "disk"], capture_output=True,
                          text=True)
    if done.returncode != 0:
        pytest.skip(f"no loop device: {done.stderr.strip()}")
    path = Path(done.stdout.strip())
    with path.open("rb"):  # detached while it is open, it lasts just as long as that
        subprocess.run(["losetup", "--detach", path], check=True)
        yield path.name


@pytest.fixture
def cluster(agent, device, tmp_path):
    folder = tmp_path / "slurm"
    with Cluster(folder, folder / "hook") as cluster:
        for name, text in {"mmpmon": MMPMON, "write": WRITE, "hook": HOOK}.items():
            (folder / name).write_text(text.format(device=device, agent=agent.path, folder=folder,
                                                   root=ROOT))
            (folder / name).chmod(0o755)
        (folder / "hook.conf").write_text(
            f"[agent]\nstate_dir = {folder}/node\n[notify]\npatience = 1900ms\n")
        cluster.start()
        yield cluster


def test_each_run_holds_what_it_wrote(agent, iopulse, cluster):
    kafka, db = cluster.start_kafka(), cluster.folder / "results.db"

    def start_feed():
        return agent.start(
            *kafka, "--source", "slurm", "--node", "head", "--state-dir", cluster.folder / "feed",
            "--interval", "500ms", "-o", "slurm.interval=1s", "-o", "slurm.lag=2s",
            env={**cluster.env, "SQUEUE_USERS": "nobody", "SLURM_CLUSTERS": "other",
                 "SLURM_TIME_FORMAT": "relative", "TZ": "Asia/Tokyo"})

    def runs():
        return query(db, "SELECT * FROM profiles WHERE final ORDER BY CAST(job AS INT), start")

    def wait_for_jobs():
        wait_for(lambda: not cluster.run("squeue", "--all", "--noheader").stdout, "the jobs")

    with ProgramInside(agent, cluster) as agent, ProgramInside(iopulse, cluster) as iopulse:
        iopulse.run("topics", "create", *kafka, "--partitions", 2)
        iopulse.start("run", *kafka, "--db", db, "-o", "load.interval=1s")
        feed = start_feed()
        agent.start(*kafka, "--source", "mmpmon", "-o", f"mmpmon.program={cluster.folder}/mmpmon",
                    "--node", NODE, "--state-dir", cluster.folder / "node", "--interval", "250ms")
        wait_for(lambda: query(db, "SELECT * FROM load"), "the first results")
        cluster.run("./write", 1000)

        requeued = cluster.submit(REQUEUED.format(11, 23))
        odd = cluster.submit("./write 500", f"--job-name={ODD_NAME}")
        cancelled = cluster.submit(CANCELLED)
        cluster.run("scancel", cluster.submit("./write 1", "--hold"))
        array = cluster.submit("./write $((40 + SLURM_ARRAY_TASK_ID))", "--array=1-2")
        wait_for_jobs()
        cluster.run("./write", 1000)
        wait_for(lambda: len(runs()) == 6, "the profiles")

        # squeue no longer shows the first of these runs when the feed returns.
        feed.kill()
        unseen = cluster.submit(REQUEUED.format(61, 67), "--partition=hidden")
        wait_for_jobs()
        feed = start_feed()
        wait_for(lambda: [run["state"] for run in runs()[6:]] == ["REQUEUED", "COMPLETED"],
                 "the repair")
        assert feed.stderr() == ""
        cluster.stop_daemon("slurmdbd")
        feed.wait_to_say("the scheduler's accounting: sacct: ")

    assert sorted((run["alias"] or run["job"], run["write_bytes"] / BLOCK, run["state"])
                  for run in runs()) == [
        (requeued, 11, "REQUEUED"), (requeued, 23, "COMPLETED"), (odd, 500, "COMPLETED"),
        (cancelled, 307, "CANCELLED"), (f"{array}_1", 41, "COMPLETED"),
        (f"{array}_2", 42, "COMPLETED"), (unseen, 61, "REQUEUED"), (unseen, 67, "COMPLETED")]
    assert {(run["cluster"], run["user"], run["nodes"], run["shared_nodes"]) for run in runs()} == {
        ("trial", "root", 1, 0)}
    assert {(run["qos"], run["gpus"]) for run in runs()} == {("normal", None)}
    assert [run["job"] for run in runs() if run["partition"] == "hidden"] == [unseen] * 2
    assert [run["job"] for run in runs() if run["name"] == ODD_NAME] == [odd]
    assert len(query(db, "SELECT * FROM jobs")) == len(runs())


@pytest.mark.server
def test_doctor_tells_when_slurm_hides_jobs_from_the_feed(agent):
    """The user nobody is the feed's. Another passwd file makes a host where its UID differs."""
    def as_user(uid, *command):
        (folder / "passwd").write_text(f"root:x:0:0::/:/bin/sh\nnobody:x:{uid}:{uid}::/:/bin/sh\n")
        return cluster.run("unshare", "--mount", "sh", "-c",
                           'mount --bind passwd /etc/passwd && exec setpriv "$@"', "-",
                           f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *command,
                           check=False).stdout

    def verdict(uid):
        findings = json_lines(as_user(uid, "./iopulse-agent", "doctor", "--only=sources",
                                      "--source=slurm", "--format=json"))
        [found] = [each for each in findings if each["check"] == "job_access"]
        sees_the_job = bool(as_user(uid, "squeue", "--all", "--noheader"))
        assert sees_the_job == (found["status"] != "fault")
        return f"{found['status']}: {found['summary']}"

    def hide_jobs(name):
        with (folder / name).open("a") as file:
            file.write("PrivateData=jobs\n")

    if reason := obstacle():
        pytest.skip(reason)
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        folder = Path(name)
        with Cluster(folder, "/bin/true") as cluster:
            folder.chmod(0o755)
            (folder / "slurm.conf").chmod(0o644)
            shutil.copy(agent.path, folder)
            hide_jobs("slurmdbd.conf")
            cluster.start()
            cluster.submit("true", "--hold")
            assert verdict(65534).startswith("warning: the feed misses")
            cluster.stop_daemon("slurmctld")
            hide_jobs("slurm.conf")
            cluster.launch("slurmctld", "-D")
            cluster.wait_until("squeue", "--noheader", prints="root")
            assert "knows no operator" in verdict(65534)
            cluster.run("sacctmgr", "-i", "add", "account", "ops")
            cluster.run("sacctmgr", "-i", "add", "user", "nobody", "account=ops",
                        "adminlevel=operator")
            cluster.wait_until("scontrol", "show", "assoc_mgr", "flags=users", prints="Operator")
            assert verdict(65534).startswith("ok")
            assert "nobody has UID 901 here but 65534 on the controller" in verdict(901)
