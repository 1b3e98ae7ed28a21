"""Jobs from sacct --json, jobcomp and PBS."""

import gzip
import itertools
import json
import subprocess
import time

import pytest

from archives import MIB, MIDNIGHT
from harness import json_lines, of_type
from small import small_archive, written_by_job

UNSET = {"set": False, "infinite": False, "number": 0}


@pytest.fixture
def parse(iopulse, tmp_path):
    """Gives the jobs of a text, and what was said."""
    def run(text, *flags):
        (tmp_path / "log").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = iopulse.run("parse", "log", "--format", "json", *flags)
        return json_lines(done.stdout), done.stderr
    return run


def pick(jobs, *keys):
    return [job[keys[0]] if len(keys) == 1 else tuple(job[key] for key in keys) for job in jobs]


def number(value):
    return {**UNSET, "set": True, "number": value}


def sacct_job(job_id, start=100, end=200, **more):
    return {"account": "acc", "allocation_nodes": 2, "array": {"job_id": 0, "task_id": UNSET},
            "cluster": "c1", "het": {"job_id": 0, "job_offset": UNSET}, "job_id": job_id,
            "name": 'a "b" {[\\', "nodes": "n[1-2]", "state": {"current": ["COMPLETED"]},
            "steps": [{"step": {"job_id": job_id}, "time": {"start": 1}, "nodes": {}}] * 2,
            "time": {"start": start, "end": end}, "tres": [{"count": 2**64 - 2}], "user": "u1",
            **more}


def sacct_json(*jobs, indent=2, errors=()):
    return json.dumps({"jobs": jobs, "meta": {"plugin": {"data_parser": "data_parser/v0.0.40"}},
                       "errors": errors}, indent=indent) + "\n"


def test_a_job_from_sacct(parse):
    jobs, said = parse(sacct_json(sacct_job(7)))
    assert pick(jobs, "job", "alias", "cluster", "user", "account", "name", "state", "start", "end",
                "nodes") == [("7", None, "c1", "u1", "acc", 'a "b" {[\\', "COMPLETED", 100, 200,
                              ["n1", "n2"])]
    assert said == ""


def test_the_forms_of_each_version(parse):
    jobs, said = parse(sacct_json(
        sacct_job(1, array={"job_id": 9, "task_id": 0}, state={"current": "FAILED"}),
        sacct_job(2, array={"job_id": 9, "task_id": number(3)}, end=0,
                  state={"current": ["RUNNING"]}),
        sacct_job(3, array={"job_id": 9, "task_id": None}, start=number(100), end=UNSET),
        sacct_job(4, het={"job_id": 3, "job_offset": number(1)},
                  state={"current": ["PENDING", "REQUEUED"]}),
        sacct_job(5, start=0, end=0), sacct_job(6, start=2**32 - 2),
        sacct_job(7, nodes="None assigned")))
    assert pick(jobs, "job", "alias", "state", "end") == [
        ("1", "9_0", "FAILED", 200), ("2", "9_3", "RUNNING", None), ("3", None, "COMPLETED", None),
        ("4", "3+1", "REQUEUED", 200)]
    assert said == ""


TWO = sacct_job(1), sacct_job(2)


@pytest.mark.parametrize("text", [
    sacct_json(*TWO, indent=None), sacct_json(*TWO, indent=0), sacct_json(*TWO, indent="\t"),
    sacct_json(*TWO).replace("\n", "\r\n"), sacct_json(*TWO).encode("utf-16"),
    sacct_json(TWO[0]) + sacct_json() + "\ufeff" + sacct_json(TWO[1]),
    sacct_json(TWO[0], indent=None).strip() + sacct_json(TWO[1], indent=None).strip(),
    "Jobs of May\n" + sacct_json(*TWO), json.dumps(TWO), "\n".join(map(json.dumps, TWO)),
], ids=range(10))
def test_json_however_it_was_saved(parse, text):
    jobs, said = parse(text)
    assert (pick(jobs, "job"), said) == (["1", "2"], "")


@pytest.mark.parametrize("indent", [None, 1])
def test_a_cut_anywhere_costs_only_the_cut_job(iopulse, tmp_path, indent):
    first, second = sacct_json(*TWO, indent=indent), sacct_json(sacct_job(3), indent=indent)
    begin, end = first.rindex('"account"'), first.rindex('"user"')
    (tmp_path / "logs").mkdir()
    for cut in range(begin, end):
        (tmp_path / "logs" / f"{cut}-alone").write_text(first[:cut])
        (tmp_path / "logs" / f"{cut}-joined").write_text(first[:cut] + second)
    done = iopulse.run("parse", "logs", "--format", "json")
    assert pick(json_lines(done.stdout), "job") == ["1", "1", "3"] * (end - begin)
    assert "cut short" in done.stderr and "breaks off" in done.stderr


@pytest.mark.parametrize("bad, cause", [
    (sacct_job(1, start=300), "job 1: it ends"),
    (sacct_job(1, start="soon"), 'job 1: "time" has no "start"'),
    (sacct_job(1, end=10**15), "job 1: its end lies after 2199"),
    (sacct_job(1, nodes="n[2-1]"), "job 1: bad host list"),
    (sacct_job("x"), '"job_id" is not a job\'s number'),
    ({"job_id": 1, "start_time": 5}, "is this from sacct --json?"),
    (sacct_job(1, name=float("nan")), "is not JSON"),
    (sacct_job(1, name=json.loads("[" * 70 + "]" * 70)), "nested more than 64 deep"),
    (sacct_job(1, script="x" * (17 * MIB)), "larger than 16 MiB"),
], ids=range(9))
def test_a_bad_json_job_costs_only_itself(parse, bad, cause):
    jobs, said = parse(sacct_json(bad, sacct_job(2)))
    assert pick(jobs, "job") == ["2"]
    assert cause in said and len(said.splitlines()) == 1


def test_a_cut_compressed_line_is_refused(iopulse, tmp_path):
    packed = gzip.compress(sacct_json(*map(sacct_job, range(1, 2001)), indent=None).encode())
    (tmp_path / "log").write_bytes(packed[:-100])
    done = iopulse.run("parse", "log", check=False)
    assert done.returncode == 1 and "log: it is damaged or cut short" in done.stderr


def test_an_error_of_sacct_is_told(parse):
    jobs, said = parse(sacct_json(errors=[{"description": "no database", "error_number": 7000}]))
    assert jobs == [] and "sacct had an error: no database" in said


def test_names_that_are_not_utf8(parse):
    jobs, _ = parse(sacct_json(sacct_job(1, name="NAME")).encode().replace(
        b"NAME", b"caf\xe9 \xc3\xa9"))
    assert pick(jobs, "name") == ["caf\\xe9 é"]


def test_one_long_line_is_read_in_little_memory(iopulse, tmp_path):
    step = json.dumps({"name": "é\\" * 500, "step": {"job_id": 1}}, ensure_ascii=False)
    job = json.dumps(sacct_job(1, steps="STEPS")).replace('"STEPS"', "[%s]")

    def peak_kib(steps):
        with gzip.open(tmp_path / "long", "wt", 1, encoding="utf-8") as out:
            out.write(f'{{"jobs": [{job % ",".join([step] * steps)}, {job % ""}]}}\n}}\n')
        # Started by a small program, because a child's peak begins at its parent's size.
        done = subprocess.run(
            ["/usr/bin/python3", "-Sc", "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], "
             "sys.argv[1:]); print(os.wait4(pid, 0)[2].ru_maxrss)",
             *iopulse.command("parse", tmp_path / "long", "--format", "json")],
            capture_output=True, text=True, check=True)
        *jobs, peak = json_lines(done.stdout)
        assert pick(jobs, "job") == ["1", "1"] and "long:2: " in done.stderr
        return peak
    assert peak_kib(25000) < peak_kib(3000) + 8 * 1024


def jobcomp(job_id, name="a", start="1970-01-01T00:01:40", end="1970-01-01T00:03:20", folder="/h",
            state="COMPLETED", nodes="n[1-2]", limit="UNLIMITED", submit="unknown", group=""):
    return (f"JobId={job_id} UserId=u1(1000) GroupId=domain users(100) Name={name} "
            f"JobState={state} Partition=p TimeLimit={limit} StartTime={start} EndTime={end} "
            f"NodeList={nodes} NodeCnt=2 ProcCnt=2 WorkDir={folder} ReservationName= Tres=cpu=2 "
            f"Account=acc QOS=normal WcKey= Cluster=c1 SubmitTime={submit} EligibleTime=unknown"
            f"{group} DerivedExitCode=0:0 ExitCode=0:0 \n")


@pytest.mark.parametrize("text", [
    "a b", "x=1 JobState=FAILED NodeList=n9", "two\nlines", " Account=other Cluster=other ",
    "JobId=5", "a) Name=b", "a ReservationName= Account=b QOS=c ArrayJobId=1 ArrayTaskId=1 d",
])
def test_users_text_stays_text_in_jobcomp(parse, text):
    jobs, said = parse(jobcomp(1, name=text, folder=text) + jobcomp(2), "--timezone", "UTC")
    assert pick(jobs, "job", "name") == [("1", text), ("2", "a")] and said == ""
    assert pick(jobs, "alias", "cluster", "user", "account", "state", "start", "end", "nodes") == \
        [(None, "c1", "u1", "acc", "COMPLETED", 100, 200, ["n1", "n2"])] * 2


def test_the_kinds_of_jobcomp_records(parse):
    old = jobcomp(5).split("ReservationName")[0] + "\n"
    jobs, said = parse(jobcomp(1, group=" ArrayJobId=9 ArrayTaskId=0") + old +
                       jobcomp(2, group=" HetJobId=1 HetJobOffset=1", state="PENDING") +
                       jobcomp(3, nodes="(null)") + jobcomp(4, start="Unknown") + old,
                       "--timezone", "UTC")
    assert pick(jobs, "job", "alias", "state", "cluster") == [
        ("1", "9_0", "COMPLETED", "c1"), ("5", None, "COMPLETED", None),
        ("2", "1+1", "REQUEUED", "c1"), ("5", None, "COMPLETED", None)]
    assert said == ""


@pytest.mark.parametrize("bad, cause", [
    (jobcomp(1).split("2] NodeCnt")[0], "job 1: the record is cut short"),
    (jobcomp(1).split(" JobState")[0] + "\n", "job 1: the record is cut short"),
    (jobcomp(1, end="1970-01-01T00:00:01"), "log:2: skipped: job 1: it ends"),
    (jobcomp(1, start="noon"), "log:2: skipped: job 1: StartTime: expected a time"),
    ("something else\n", "log:2: skipped: expected JobId="),
], ids=range(5))
def test_a_bad_jobcomp_record_costs_only_itself(parse, bad, cause):
    jobs, said = parse(jobcomp(2) + bad + jobcomp(3), "--timezone", "UTC")
    assert pick(jobs, "job") == ["2", "3"] and cause in said


@pytest.mark.parametrize("start, end, more, minutes", [
    ("02:50", "02:10", {}, (50, 70)),
    ("01:50", "02:10", {"limit": 30}, (-10, 10)),
    ("02:10", "03:10", {"submit": "2024-10-27T02:40:00"}, (70, 130)),
    ("02:10", "02:20", {"limit": 30}, None),
    ("01:50", "02:10", {}, None),
])
def test_the_repeated_hour_in_jobcomp(parse, start, end, more, minutes):
    jobs, said = parse(jobcomp(1, start=f"2024-10-27T{start}:00", end=f"2024-10-27T{end}:00",
                               **more), "--timezone", "Europe/Berlin")
    expected = [tuple(1729987200 + 60 * minute for minute in minutes)] if minutes else []
    assert (pick(jobs, "start", "end"), "ambiguous" in said) == (expected, not minutes)


def test_the_order_of_jobcomp_settles_the_ends(parse):
    ends = ["01:55", "02:10", "02:50", "02:05", "02:40", "03:10"]
    jobs, said = parse("".join(jobcomp(job, start="2024-10-27T01:00:00", end=f"2024-10-27T{end}:00")
                               for job, end in enumerate(ends, 1)), "--timezone", "Europe/Berlin")
    assert [(end - 1729987200) // 60 for end in pick(jobs, "end")] == [-5, 10, 50, 65, 100, 130]
    assert said == ""


def test_a_name_that_imitates_the_times_and_nodes_gives_no_job_those(parse):
    imitation = jobcomp(1, nodes="n9").split("Name=", 1)[1].split(" ProcCnt")[0]
    jobs, said = parse(jobcomp(1, name=imitation) + jobcomp(2), "--timezone", "UTC")
    assert pick(jobs, "job") == ["2"] and "job 1: its name or folder imitates" in said


STARTED = {"jobid": 8, "username": "u1", "@start": "1970-01-01T00:01:40", "nodes": "n[1-2]",
           "state": "RUNNING", "cluster": "c1", "account": "acc", "job_name": "a", "het_job_id": 0,
           "het_job_offset": 0, "array_job_id": 7, "array_task_id": 1}
MESSAGES = [{**STARTED, "event": "job hold"}, STARTED,
            {**STARTED, "@end": "1970-01-01T00:03:20", "state": "PENDING"},
            {"jobid": 9, "@end": "1970-01-01T00:03:20", "nodes": None, "state": "CANCELLED"}]


@pytest.mark.parametrize("text", [
    "\n".join(map(json.dumps, MESSAGES)), json.dumps(MESSAGES, indent=1),
    json.dumps({"hits": {"hits": [{"_id": "x", "_source": each} for each in MESSAGES]}}),
], ids=["kafka", "list", "elasticsearch"])
def test_jobcomp_messages_are_in_utc(parse, text):
    jobs, said = parse(text, "--timezone", "Asia/Tokyo")
    assert pick(jobs, "state", "end") == [("RUNNING", None), ("REQUEUED", 200)] and said == ""
    assert pick(jobs, "job", "alias", "cluster", "user", "account", "name", "start", "nodes") == \
        [("8", "7_1", "c1", "u1", "acc", "a", 100, ["n1", "n2"])] * 2


@pytest.mark.parametrize("bad, cause", [
    ({**STARTED, "@start": "noon"}, "job 8: @start: expected a time"),
    ({"jobid": 8, "@start": STARTED["@start"]}, 'job 8: it lacks "nodes"'),
])
def test_a_bad_message_costs_only_itself(parse, bad, cause):
    jobs, said = parse(f"{json.dumps(bad)}\n{json.dumps(STARTED)}\n")
    assert len(jobs) == 1 and f"log:1: skipped: {cause}" in said


def test_a_cut_message_costs_only_itself(parse):
    line = json.dumps(STARTED)
    cuts = range(1, len(line))
    jobs, said = parse("".join(f"{line[:cut]}\n{line}\n" for cut in cuts))
    assert len(jobs) == len(cuts) and "breaks off" in said


def pbs(kind, job_id, start=100, end=None, hosts="n1/0*2+n2/0", who="jobname=a", status=0):
    """From a server that is two hours east of Greenwich."""
    stamp = time.strftime("%m/%d/%Y %H:%M:%S", time.gmtime((end or start) + 7200))
    fields = (f"user=u1 group=g {who} queue=q start={start} exec_host={hosts} "
              "Resource_List.x=\"a end=5 b\" Resource_List.y='a\" end=5 b'")
    if end:
        fields += f" session=1 end={end} Exit_status={status}"
    return f"{stamp};{kind};{job_id};{fields if hosts else ''}\n"


def test_pbs_fields_in_any_order(parse):
    fields = ["user=u1", "jobname=a b", "queue=q ctime=5", "start=100", "end=200", "exec_host=n1/0"]
    jobs, said = parse("".join(f"01/01/1970 00:03:20;E;1;{' '.join(order)}\n"
                               for order in itertools.permutations(fields)))
    assert pick(jobs, "user", "name", "start", "end", "nodes") == \
        [("u1", "a b", 100, 200, ["n1"])] * 720
    assert said == ""


def test_the_kinds_of_pbs_records(parse):
    jobs, said = parse(
        pbs("Q", "1.s") + pbs("S", "1.s.example.org") + pbs("R", "1.s", end=110, status=-3) +
        pbs("S", "1", 120) + pbs("D", "1.s") + pbs("e", "1.s", 120, 190) +
        pbs("E", "1.s", 120, 200, status=271) + pbs("L", "license") + pbs("E", "2[].s", end=200) +
        pbs("E", "2[4].s", end=200) + pbs("E", "3.s", 0, 200))
    assert pick(jobs, "job", "alias", "cluster", "state", "start", "end") == [
        ("1", "1.s.example.org", "s", "RUNNING", 100, None),
        ("1", "1.s", "s", "REQUEUED", 100, 110), ("1", None, None, "RUNNING", 120, None),
        ("1", "1.s", "s", "FAILED", 120, 200), ("2[4]", "2[4].s", "s", "COMPLETED", 100, 200)]
    assert said == ""


@pytest.mark.parametrize("who, account, name", [
    ('account="a b=c" jobname=x;y', "a b=c", "x;y"),
    ("account=a b jobname=x start=5", "a b", "x start=5"),
    ('account="" jobname="x', None, '"x'),
    ('jobname="x y"', None, "x y"),
])
def test_quoting_in_pbs(parse, who, account, name):
    jobs, _ = parse(pbs("E", "1.s", end=200, who=who, hosts="b/0+a.x/0-3,7+b/1+a.x/4*2"))
    assert pick(jobs, "account", "name", "start", "end", "nodes") == \
        [(account, name, 100, 200, ["b", "a.x"])]


@pytest.mark.parametrize("bad, cause", [
    (pbs("E", "1.s", 300, 200), "job 1: it ends"),
    (pbs("S", "1.s", hosts="n1/0++n2/0"), "job 1: exec_host: expected a name"),
    (pbs("S", "1.s").replace("=100", "=noon"), "job 1: start: expected seconds"),
    (pbs("S", "1" * 300), "expected a job id of at most 255 bytes"),
    (pbs("S", "1.s").split("+n2")[0], "a cut record comes before"),
    ("something else\n", "expected MM/DD/YYYY"),
], ids=range(6))
def test_a_bad_pbs_record_costs_only_itself(parse, bad, cause):
    jobs, said = parse(pbs("S", "2.s") + bad + pbs("S", "3.s"))
    assert pick(jobs, "job") == ["2", "3"] and f"log:2: skipped: {cause}" in said


def test_the_last_line_of_a_pbs_log_may_be_cut(parse):
    line = pbs("E", "1.s", end=200)
    assert pick(parse(line.strip())[0], "end") == [200]
    for text in line.split("2/0")[0], line.split("0 Exit")[0]:
        jobs, said = parse(text)
        assert jobs == [] and "cut short" in said


A, B, C, D = (MIDNIGHT + seconds for seconds in (60, 120, 180, 300))
PBS_HOSTS = {"hosts": "ion001/0+ion002/0"}


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


@pytest.mark.parametrize("log", [
    sacct_json(*(sacct_job(7, *run, nodes="ion[001-002]") for run in ((C, D), (A, B)))),
    "".join(jobcomp(7, "a", *map(iso, run), nodes="ion[001-002]") for run in ((A, B), (C, D))),
    pbs("S", "7.s", A, **PBS_HOSTS) + pbs("R", "7", A, B, **PBS_HOSTS) +
    pbs("S", "7", C, **PBS_HOSTS) + pbs("E", "7.s.example.org", C, D, **PBS_HOSTS),
    pbs("S", "7.s", A, **PBS_HOSTS) + pbs("R", "7.s", B, hosts=None) +
    pbs("S", "7.s", C, **PBS_HOSTS) + pbs("E", "7.s", C, D, **PBS_HOSTS),
], ids=["sacct_json", "jobcomp", "pbs", "torque"])
def test_each_run_has_a_profile(iopulse, tmp_path, log):
    (tmp_path / "jobs").write_text(log)
    records = iopulse.json("replay", small_archive().write(tmp_path)[0], "--jobs", "jobs",
                           "--timezone", "UTC", "--strict")
    assert [(each["job"], each["start"], each["end"], each["write"]["bytes"])
            for each in of_type(records, "profile")] == [("7", A, B, 200 * MIB),
                                                         ("7", C, D, 400 * MIB)]


def test_counters_find_a_pbs_job_by_its_id_with_or_without_the_server(iopulse, tmp_path):
    written = {"7.s": 1, "7": 2, "7.s.example.org": 4, "8[1].s": 8, "8[2].s": 16, "7.1000": 32}
    (tmp_path / "jobs").write_text(pbs("E", "7.s", A, D) + pbs("E", "8[1].s", A, D) +
                                   pbs("E", "8[2]", A, D))
    (tmp_path / "samples").write_text("".join(
        json.dumps({"type": "sample", "node": "OST0000", "fs": "work", "side": "server", "job": job,
                    "t0": B, "t1": C, "interval": 60, "write_bytes": size}) + "\n"
        for job, size in written.items()))
    assert written_by_job(iopulse.json("replay", "samples", "--jobs", "jobs")) == \
        {"7": 39, "8[1]": 8, "8[2]": 16}


def test_the_captures_of_sacct(iopulse, shared):
    rows = [line.split("\t") for line in (shared / "data/EXPECTED.tsv").read_text().splitlines()]
    expected = {(row[0], row[1]): int(row[2]) for row in rows if "sacct-json/" in row[0]}
    paths = list((shared / "data/slurm-sacct-json").glob("*.json"))
    assert len(paths) * 2 == len(expected) > 0
    for path in paths:
        name, jobs = f"slurm-sacct-json/{path.name}", iopulse.json("parse", path, "--strict")
        listed = json.loads(path.read_text())["jobs"]
        assert pick(jobs, "job", "user", "start", "end") == [
            (str(job["job_id"]), job["user"], job["time"]["start"], job["time"]["end"] or None)
            for job in listed]
        assert len(jobs) == expected[name, "jobs"]


def test_one_slurm_tells_the_same_in_each_format(iopulse, shared):
    def runs(name, *keys):
        return sorted(pick(iopulse.json("parse", shared / "data/slurm-22.05" / name, "--strict",
                                        "--timezone", "UTC"),
                           "job", "start", "end", "name", "user", "nodes", *keys))
    more = "alias", "state", "cluster", "account"
    assert len(runs("sacct.json")) == 8 and runs("sacct.json") == runs("sacct-XD.txt")
    assert runs("sacct.json", *more) == runs("jobcomp.txt", *more)


def test_the_capture_of_pbs(iopulse, shared):
    jobs = iopulse.json("parse", shared / "data/pbs/ncar-casper-2025.log", "--strict")
    assert pick(jobs, "state").count("RUNNING") == 5
    assert [(job["job"], job["state"], job["end"] - job["start"], *job["nodes"])
            for job in jobs if job["end"]] == [
        ("4215033", "REQUEUED", 5, "crhtc65"), ("4215033", "FAILED", 4, "crhtc65"),
        ("4215034", "COMPLETED", 218, "crhtc86"), ("4215265", "COMPLETED", 23, "crhtc72"),
        ("4215065", "COMPLETED", 2016, "crhtc82")]
