"""A job's partition, QOS and GPUs, from each input that has them."""

import json

import pytest

from fake_node import FakeNode, Inbox
from fake_slurm import FakeSlurm, row
from harness import query
from snapshots import pick

KEYS = "partition", "qos", "gpus"
TRES = "cpu=8,gres/gpu:a100=3,gres/gpu=4,gres/gpumem=80G,gres/gpuutil=9,node=1"
TABLE = "JobID|Start|End|NodeList|{}\n1|100|200|n1|{}\n"
PBS = "01/01/1970 00:01:40;S;1.pbs;user=u jobname=a queue=ai start=100 exec_host=n1/0 "


@pytest.mark.parametrize("text, expected", [
    (TABLE.format("Partition|QOS|AllocTRES", f"ai|long|{TRES}"), ("ai", "long", 4)),
    (TABLE.format("AllocTRES", "gres/gpu:a100=3,gres/gpu:v100=2"), (None, None, 5)),
    (TABLE.format("AllocTRES", "cpu=8,gres/gpumem=80,node=1"), (None, None, None)),
    (TABLE.format("AllocTRES", "cpu=8,gres/gpu=1+"), (None, None, None)),
    (TABLE.format("queue|GPUs", "ai|0"), ("ai", None, 0)),
    (TABLE.format("gpus", "a100"), (None, None, None)),
    (TABLE.format("QOS|JobName|Partition|Comment", "long|a|ai|b|c"), (None, "long", None)),
    (json.dumps({"jobs": [{
        "job_id": 1, "allocation_nodes": 1, "nodes": "n1", "time": {"start": 100, "end": 200},
        "partition": "ai", "qos": "long", "tres": {"allocated": [
            {"type": "cpu", "name": None, "count": 8}, {"type": "gres", "name": "gpu", "count": 4},
            {"type": "gres", "name": "gpu:a100", "count": 4}]}}]}), ("ai", "long", 4)),
    (json.dumps({"jobid": 1, "nodes": "n1", "@start": "1970-01-01T00:01:40", "partition": "ai",
                 "qos": "long", "tres_alloc": TRES}), ("ai", "long", 4)),
    ("JobId=1 UserId=u(1) GroupId=g(1) Name=a JobState=COMPLETED Partition=ai TimeLimit=9 "
     "StartTime=2024-01-01T00:01:40 EndTime=2024-01-01T00:03:20 NodeList=n1 NodeCnt=1 ProcCnt=8 "
     f"WorkDir=/h ReservationName= Tres={TRES} Account=acc QOS=long WcKey= Cluster=c "
     "SubmitTime=unknown EligibleTime=unknown DerivedExitCode=0:0 ExitCode=0:0\n",
     ("ai", "long", 4)),
    (PBS + "Resource_List.ngpus=16\n", ("ai", None, 16)),
    (PBS + "Resource_List.ngpus=1", ("ai", None, None)),
    (PBS + "exec_gpus=n1-gpu/0+n1-gpu/1\n", ("ai", None, 2)),
], ids=["sacct", "types", "untracked", "cut", "table", "no count", "in doubt", "sacct --json",
        "jobcomp/kafka", "jobcomp", "PBS", "PBS cut", "Torque"])
def test_files_and_what_iopulse_prints_of_them(iopulse, tmp_path, text, expected):
    (tmp_path / "jobs").write_text(text)
    assert pick(iopulse.json("parse", "jobs", "--strict"), *KEYS) == [expected]
    for form in "json", "csv":
        (tmp_path / form).write_text(iopulse.run("parse", "jobs", "--format", form).stdout)
        assert pick(iopulse.json("parse", form, "--strict"), *KEYS) == [expected]


def test_captures(iopulse, shared):
    for version, expected in {"21_8_8": ("gpubackfill", "normal", 1),
                              "25_05": ("main", "normal", 1)}.items():
        jobs = iopulse.json("parse", shared / f"data/slurm-sacct-json/mila-{version}.json")
        assert pick(jobs[:1], *KEYS) == [expected]
    jobs = iopulse.json("parse", shared / "data/pbs/ncar-casper-2025.log")
    assert pick(jobs[:1], *KEYS) == [("htc", None, 0)]


@pytest.mark.waits
def test_the_slurm_feed(agent):
    slurm = FakeSlurm(agent)
    slurm.answer("squeue", row("1", slurm.now - 50, partition="ai", qos="long", tres=TRES))
    slurm.answer("sacct", row("2", slurm.now - 50, slurm.now - 9, "FAILED", tres="gres/gpu=2"))
    slurm.start()
    slurm.marks()
    assert slurm.told("job", *KEYS) == [("1", "ai", "long", 4), ("2", "batch", None, 2)]


def test_each_nodes_hook_adds_its_gpus(agent, iopulse, kafka):
    nodes = [FakeNode(agent, name) for name in ("n1", "n2")]
    with Inbox(iopulse, kafka) as inbox:
        services = [node.start(*kafka.flags) for node in nodes]
        inbox.wait_for_baselines(*nodes)
        for job, gpus in ("1", ["0,1,3", "2"]), ("2", ["0", ""]):
            for event in "start", "end":
                for node, ids in zip(nodes, gpus):
                    node.write(8)
                    node.notify(event, env={"SLURM_JOB_ID": job, "SLURM_JOB_GPUS": ids,
                                            "SLURM_JOB_PARTITION": "ai", "SLURM_JOB_QOS": "long"})
        for node in nodes:
            node.write(1)
        inbox.wait_for_bytes(*nodes)
        for service in services:
            service.stop()
        db = inbox.process()
    for table in "jobs", "profiles":
        assert pick(query(db, f"SELECT * FROM {table} ORDER BY job"), *KEYS) == [
            ("ai", "long", 4), ("ai", "long", None)]
