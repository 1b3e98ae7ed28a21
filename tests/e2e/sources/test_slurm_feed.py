"""The Slurm feed and the hook script, with stand-ins for Slurm's programs."""

import signal
import subprocess
import time

import pytest

from fake_node import SECTOR, FakeNode, Inbox, printed
from fake_slurm import FakeSlurm, row
from harness import ROOT, environment, json_lines, wait_for

HOUR = 3600
PATIENCE = RELIST = 15  # reads

pytestmark = pytest.mark.waits  # for the feed's reads, and for its lag of two seconds


@pytest.fixture
def slurm(agent):
    return FakeSlurm(agent)


def test_which_rows_are_runs(slurm):
    now, start = slurm.now, slurm.now - 50
    slurm.answer(
        "squeue",
        row("1", start, now + HOUR, nodes="r[1-2]n[09-10]"),
        row("2", start, state="SUSPENDED"),
        row("12", start, alias="3_1"),
        row("5", start, alias="4+1"),
        row("6", start, now - 5, "COMPLETING"),
        row("7", start, now - 5, "A_NEW_WAY_TO_END"),
        row("3", "N/A", "N/A", "PENDING", alias="3_[2-9%2]", nodes=""),
        row("20", now + HOUR, now + 2 * HOUR, "PENDING", nodes=""),
        row("21", start, state="CONFIGURING"),
        row("22", now, now + 60, "COMPLETING"),  # requeued, with the times of its next run
        row("23", now, state="COMPLETING"),
        row("24", start, start, "CANCELLED", nodes=""))
    slurm.answer("sacct", row("8", start, now - 9, "CANCELLED by 1000", account=""),
                 row("24", start, start, "CANCELLED by 0", nodes="None assigned"),
                 row("25", "None", start, "CANCELLED by 0", nodes="None assigned"))
    service = slurm.start()
    slurm.marks()
    assert slurm.told("job", "alias", "end", "state") == [
        ("1", None, None, "RUNNING"), ("2", None, None, "SUSPENDED"),
        ("12", "3_1", None, "RUNNING"), ("5", "4+1", None, "RUNNING"), ("6", None, now - 5, None),
        ("7", None, now - 5, "A_NEW_WAY_TO_END"), ("8", None, now - 9, "CANCELLED")]
    assert service.records("job")[0] == {
        "type": "job", "cluster": "c", "job": "1", "alias": None, "user": "ada",
        "account": "physics", "name": "wave", "state": "RUNNING", "start": start, "end": None,
        "nodes": ["r1n09", "r1n10", "r2n09", "r2n10"], "partial": False,
        "partition": "batch", "qos": None, "gpus": None}
    assert service.stderr() == ""


@pytest.mark.parametrize("program", ["squeue", "sacct"])
def test_users_text_stays_text(slurm, program):
    mark = "0123456789abcdef:"
    lookalike = f"x|\n{mark}1|9|9|c|root|RUNNING|{mark}5|NONE|n2|a|{mark}1|y"
    texts = ["sort|uniq|", "first half\nsecond half", '"x" \\y', "\x1f", " ", lookalike,
             f"x|\n{mark}outcome|0|1|", ""]
    slurm.answer(program, *(row(str(number), slurm.now - 9, slurm.now - 5, "FAILED", name=text,
                                account=text) for number, text in enumerate(texts)))
    service = slurm.start()
    slurm.marks()
    assert slurm.told("job", "name", "account") == [
        (str(number), text or None, text or None) for number, text in enumerate(texts)]
    assert service.stderr() == ""
    formats = [variables["SLURM_TIME_FORMAT"] for _, variables in slurm.calls(program)]
    assert len(set(formats)) == len(formats)


def test_the_agents_environment_does_not_change_the_answers(slurm):
    slurm.start(env={"SQUEUE_USERS": "bob", "SQUEUE_FORMAT": "%i", "SACCT_FEDERATION": "",
                     "SLURM_CLUSTERS": "other", "SLURM_TIME_FORMAT": "relative",
                     "TZ": "Asia/Tokyo", "SLURM_CONF": "/site/slurm.conf"})
    slurm.marks()
    for program in ("squeue", "sacct"):
        variables = slurm.calls(program)[0][1]
        assert sorted(name for name in variables if name.startswith(("SQ", "SA", "SL"))) == [
            "SLURM_CONF", "SLURM_TIME_FORMAT"]
        assert (variables["TZ"], variables["SLURM_TIME_FORMAT"][-2:]) == ("UTC0", "%s")


def test_only_news_is_sent_between_the_lists_of_all(slurm):
    ended = row("2", slurm.now - 9, slurm.now - 5, "COMPLETED")
    slurm.answer("squeue", row("1", slurm.now - 9), ended)
    slurm.answer("sacct", ended)
    service = slurm.start()
    slurm.marks(RELIST + 2)
    service.stop()
    reads = [[]]
    for record in json_lines(service.paths[0].read_text()):
        if record["type"] == "job":
            reads[-1].append(record["job"])
        else:
            reads.append([])
    assert reads[:RELIST + 2] == [["1", "2"], *[[]] * (RELIST - 1), ["1"], []]
    assert len(slurm.calls("squeue")) <= len(reads)


def test_ten_thousand_jobs(slurm):
    jobs = [row(str(number), slurm.now - 9, nodes=f"n{number}") for number in range(10000)]
    slurm.answer("squeue", *jobs)
    service = slurm.start()
    slurm.marks(1)
    slurm.answer("squeue", {**jobs[0], "state": "SUSPENDED"}, *jobs[1:])
    wait_for(lambda: ("0", "SUSPENDED") in slurm.told("job", "state"), "the change")
    assert len(slurm.told()) == 10001 and service.stderr() == ""


def test_marks_wait_for_the_end_of_a_requeued_run(slurm):
    start = slurm.now - 9
    slurm.answer("squeue", row("1", start))
    slurm.start("-o", "slurm.lag=0s", "-o", "slurm.interval=400ms")
    slurm.marks()
    end = int(time.time())
    slurm.answer("squeue", row("1", "N/A", "N/A", "PENDING", nodes=""))
    assert slurm.marks(7)[-1]["time"] < end + 1
    slurm.answer("sacct", row("1", start, end, "REQUEUED"))
    assert slurm.marks()[-1]["time"] > end + 1
    assert slurm.told() == [("1", start, None, "RUNNING"), ("1", start, end, "REQUEUED")]


def test_an_end_that_the_books_lack_is_guessed_and_then_corrected(slurm):
    start = slurm.now - 9
    slurm.answer("squeue", row("1", start))
    slurm.start()
    slurm.marks()
    slurm.answer("squeue")
    left = time.time()
    slurm.marks(PATIENCE + 2)
    slurm.answer("sacct", row("1", start, start + 5, "NODE_FAIL"))
    slurm.marks()
    assert slurm.told()[1:] == [("1", start, pytest.approx(left, abs=5), "END_UNKNOWN"),
                                ("1", start, start + 5, "NODE_FAIL")]


def test_a_site_without_accounting(slurm):
    start = slurm.now - 9
    slurm.answer("sacct", error="Slurm accounting storage is disabled")
    slurm.answer("squeue", row("1", start), row("2", start))
    service = slurm.start("-o", "slurm.lag=1h")
    slurm.marks()
    slurm.answer("squeue", row("1", start, start + 5, "COMPLETED"))
    assert slurm.marks()[-1]["time"] >= slurm.now - 1
    assert slurm.told("job", "state")[2:] == [("1", "COMPLETED"), ("2", "END_UNKNOWN")]
    assert service.stderr() == ""


@pytest.mark.parametrize("fault, said", [
    ({"error": "sacct: error: Connection refused", "cut": 90}, "exit status 1: sacct: error: Conn"),
    ({"hang": 600}, "no answer within slurm.deadline")], ids=["fails", "hangs"])
def test_squeue_goes_on_without_slurmdbd(slurm, fault, said):
    requeued = row("2", slurm.now - 9, slurm.now - 5, "REQUEUED")
    service = slurm.start("-o", "slurm.deadline=1s", "-o", "slurm.interval=500ms")
    slurm.marks()
    slurm.answer("sacct", requeued, **fault)
    service.wait_to_say(said)
    slurm.answer("squeue", row("1", slurm.now))
    assert len({mark["time"] for mark in slurm.marks()}) == 1
    assert slurm.told("job") == [("1",)]
    slurm.answer("sacct", requeued)
    service.wait_to_say("working again")
    slurm.marks(1)
    assert slurm.told("job") == [("1",), ("2",)]


def test_a_long_outage_of_slurmdbd_does_not_stop_the_marks(slurm):
    slurm.answer("sacct", error="Connection refused")
    slurm.start("-o", "slurm.interval=200ms")
    wait_for(lambda: slurm.marks(1)[-1]["time"] > slurm.now + 1, "the marks to go on")
    calls = [arguments for arguments, _ in slurm.calls("sacct")[1:]]
    assert len({arguments[arguments.index("--starttime") + 1] for arguments in calls}) == 1


@pytest.mark.parametrize("fault, said", [
    ({"error": "Unable to contact slurm controller"}, "exit status 1: Unable to contact"),
    ({"hang": 600}, "squeue: no answer within"),
    ({"banner": "Usage: squeue\n", "cut": 14}, 'expected a job\'s row, got "Usage: squeue"')],
    ids=["fails", "hangs", "prints something else"])
def test_without_slurmctld_the_feed_is_down_and_ends_no_job(slurm, fault, said):
    running = row("1", slurm.now - 9)
    slurm.answer("squeue", running)
    service = slurm.start("-o", "slurm.deadline=1s")
    slurm.marks()
    slurm.answer("squeue", running, **fault)
    down = slurm.marks(2, "down")
    assert said in down[0]["reason"] and down[0]["time"] == down[1]["time"]
    slurm.answer("squeue", running)
    service.wait_to_say("working again")
    assert slurm.told("job", "end") == [("1", None)]


@pytest.mark.parametrize("bad, said", [
    ({"nodes": "n[3-1]"}, "job 1: bad host list"), ({"id": "x"}, '"x" is not a number'),
    ({"start": 10**12}, "job 1: its start or end is not a time"),
    ({"start": "2026-01-01T00:00:00"}, "job 1: its start or end is not a time")])
def test_a_bad_row_costs_only_its_job(slurm, bad, said):
    slurm.answer("squeue", {**row("1", slurm.now), **bad}, row("2", slurm.now))
    service = slurm.start()
    slurm.marks()
    assert slurm.told("job") == [("2",)] and said in service.stderr()


def test_a_restart_repairs_the_time_between(slurm, iopulse, kafka):
    """The first agent's marks are an hour old, as they are after an outage of an hour."""
    flags = [*kafka.flags, "--state-dir", slurm.folder / "state"]
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        first = slurm.start(*flags, "-o", "slurm.lag=1h")
        wait_for(inbox.read, "a mark")
        first.stop()
        slurm.answer("sacct", row("1", slurm.now - 3000, slurm.now - 2000, "COMPLETED"),
                     row("2", slurm.now - 9000, slurm.now - 8000, "COMPLETED"))
        slurm.start(*flags)
        wait_for(lambda: inbox.read()[-1].progress[0] > (slurm.now - 60) * 10**6, "a new mark")
        assert [job[1] for message in inbox.messages for job in message.jobs] == ["1"]


def test_slurm_is_read_only_on_request(slurm, agent):
    node = FakeNode(agent)
    node.sources = []
    service = node.start(env={"PATH": slurm.folder})
    wait_for(lambda: len(service.records("progress")) > 2, "some readings")
    assert not (slurm.folder / "squeue.calls").exists()
    done = agent.run("--source", "slurm", env={"PATH": node.root}, check=False)
    assert done.returncode != 0 and "no squeue in PATH; set slurm.squeue" in done.stderr


def hook(context, program, config, **variables):
    """Slurm waits for the output to be closed, too."""
    began = time.monotonic()
    done = subprocess.run([ROOT / "deploy/slurm/iopulse-hook"], capture_output=True, timeout=60,
                          env=environment({"PATH": "", "IOPULSE_AGENT": program,
                                           "IOPULSE_CONFIG": config, "SLURM_JOB_ID": 12,
                                           "SLURM_SCRIPT_CONTEXT": context, **variables}))
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    return time.monotonic() - began


def test_the_hook_makes_the_agent_read(agent):
    node, config = FakeNode(agent), agent.folder / "iopulse.conf"
    config.write_text(f"[agent]\nstate_dir = {node.state_dir}\n")
    service = node.start(interval="1h")
    wait_for(lambda: service.records("progress"), "the baseline")
    hook("prolog_slurmd", agent.path, config, SLURM_ARRAY_JOB_ID=3, SLURM_ARRAY_TASK_ID=1)
    wait_for(lambda: service.records("sample"), "the first reading")
    node.write(5)
    hook("epilog_slurmd", agent.path, config)
    wait_for(lambda: printed(service)["local"], "the second reading")
    (start, end), sample = service.records("job"), service.records("sample")[-1]
    assert (start["job"], start["alias"], start["nodes"]) == ("12", "3_1", ["n1"])
    assert (sample["t0"], sample["t1"], sample["write_bytes"]) == (
        start["start"], end["end"], 5 * SECTOR)


@pytest.mark.parametrize("fault", ["no program", "a program that hangs", "a program that crashes",
                                   "bad settings", "no agent", "a frozen agent"])
def test_the_hook_never_fails_or_waits(agent, fault):
    node, config, program = FakeNode(agent), agent.folder / "iopulse.conf", agent.path
    config.write_text("[agent" if fault == "bad settings"
                      else f"[agent]\nstate_dir = {node.state_dir}\n")
    if "program" in fault:
        program = agent.folder / "program"
    if fault.startswith("a program"):
        program.write_text("#!/bin/sh\n" + ("sleep 600" if "hangs" in fault else "kill -9 $$"))
        program.chmod(0o755)
    if fault == "a frozen agent":
        service = node.start()
        wait_for(lambda: service.records("progress"), "the agent")
        service.signal(signal.SIGSTOP)
    assert hook("prolog_slurmd", program, config) < 10
