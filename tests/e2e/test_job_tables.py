"""Job tables from sacct."""

import pytest

from archives import MIB, MIDNIGHT
from harness import json_lines, of_type
from small import JOB, WRITTEN, small_archive, written_by_job

HEADER = "JobID|JobIDRaw|JobName|Start|End|NodeList\n"


def parse(iopulse, table, *flags):
    done = iopulse.run("parse", "-", "--format", "json", *flags, input=table)
    return json_lines(done.stdout), done.stderr


def test_runs_are_told_from_steps_and_pending_jobs(iopulse):
    jobs, said = parse(iopulse, HEADER + "5_1|6|a|b|100|200|n[08-10],m1\n"
                                         "5_1.batch|6.batch|batch|100|200|n08\n"
                                         "5_[2-9]|5|a|Unknown|Unknown|None assigned\n"
                                         "9+0|9||150|Unknown|n1\n")
    assert [(job["job"], job["name"], job["start"], job["end"], job["nodes"]) for job in jobs] == [
        ("6", "a|b", 100, 200, ["n08", "n09", "n10", "m1"]), ("9", None, 150, None, ["n1"])]
    assert said == ""


@pytest.mark.parametrize("table", [
    "JobID|Start|End|NodeList|JobName|\n1|100|200|n[1,3]|a b|\n",
    "jobid\tSTART\tend\tNode List\tjob_name\n1\t100\t200\tn[1,3]\ta b\n",
    'Jobs of May\n\n"JobID","Start","End","NodeList","JobName"\n,,,,\n1,100,200,"n[1,3]",a b\n',
    "JobName;NodeList;End;Start;JobID\r\na b;n[1,3];01.01.1970 00:03:20;1970-01-01 00:01:40;1\r\n",
    '"JobID"|"Start"|"End"|"NodeList"|"JobName"\n"1"|"100"|"200"|"n1,n3"|"a b"\n',
    "JobID,User,Start,End,NodeList,JobName\n1,u1,100.0,200.0,n1 n3,a b\n1.0,u1,100,200,n1,x\n",
    "JobID|Start\nJobID|Start|End|NodeList|JobName\n1|100|200|n1,n3|a b",
])
def test_however_it_was_saved(iopulse, table):
    [job], said = parse(iopulse, table, "--timezone", "UTC")
    assert (job["job"], job["start"], job["end"], job["nodes"], job["name"], said) == \
        ("1", 100, 200, ["n1", "n3"], "a b", "")


@pytest.mark.parametrize("row, cause", [
    ("1|1|a|100|200", "the row has 5 of the header's 6 columns"),
    ("1|1|a|200|100|n1", "job 1: it ends (100) before it starts (200)"),
    ("1|1|a|01/02/2024 10:00|200|n1", "job 1: Start: expected a time"),
    ("1|1|a|100|200|n[2-1]", "job 1: bad host list"),
    ("1|1|a|2024-10-27T02:10:00|2024-10-27T04:00:00|n1", "SLURM_TIME_FORMAT=%s"),
    ("1|1|a|2024-03-31T02:10:00|2024-03-31T04:00:00|n1", "check --timezone"),
])
def test_a_bad_row_costs_only_its_job(iopulse, row, cause):
    jobs, said = parse(iopulse, f"{HEADER}{row}\n2|2|b|100|200|n1\n", "--timezone", "Europe/Berlin")
    assert [job["job"] for job in jobs] == ["2"]
    assert "standard input:2: skipped: " in said and cause in said


def test_elapsed_time_resolves_the_repeated_hour(iopulse):
    table = ("JobID|Start|End|Elapsed\n1|2024-10-27T02:10:00|2024-10-27T04:00:00|02:50:00\n"
             "2|2024-10-27T02:10:00|2024-10-27T04:00:00|01:50:00\n")
    jobs, _ = parse(iopulse, table, "--timezone", "Europe/Berlin")
    assert [job["start"] for job in jobs] == [1729987800, 1729991400]


def test_a_requeued_job_has_a_profile_for_each_run(iopulse, tmp_path):
    runs = [JOB._replace(end=MIDNIGHT + 120), JOB._replace(start=MIDNIGHT + 120)]
    records = iopulse.json("replay", *small_archive(runs).write(tmp_path), "--db", "io.db")
    expected = [(MIDNIGHT + 60, 200 * MIB), (MIDNIGHT + 120, 600 * MIB)]
    for profiles in of_type(records, "profile"), iopulse.json("job", "7", "--db", "io.db"):
        assert [(profile["start"], profile["write"]["bytes"]) for profile in profiles] == expected


def test_daily_tables_list_a_job_running_and_then_ended(iopulse, tmp_path):
    log = small_archive().write(tmp_path)[0]
    (tmp_path / "monday").write_text(f"{HEADER}7|7|a|{JOB.start}|Unknown|ion[001-002]\n")
    (tmp_path / "tuesday").write_text(f"{HEADER}7|7|a|{JOB.start}|{JOB.end}|ion[001-002]\n")
    [running, _] = iopulse.json("replay", log, "--jobs", "monday")
    assert (running["final"], running["end"], running["seconds"]) == (False, None, 300)
    both = iopulse.json("replay", log, "--jobs", "tuesday", "--jobs", "monday", "--jobs", "tuesday")
    assert written_by_job(both) == {"7": WRITTEN} and both[0]["final"]


def test_the_cases_from_the_field(iopulse, shared):
    def runs(name, *flags):
        return [(job["job"], job["end"] and job["end"] - job["start"])
                for job in iopulse.json("parse", shared / "cases/field/sacct" / name, *flags)]
    assert runs("arrays-and-het.txt") == [("70061", 60), ("70062", None), ("70070", 70),
                                          ("70071", 70)]
    assert runs("requeued-and-reused.txt") == [("70051", 90), ("70051", 300), ("70051", 600)]
    assert runs("dst-fold-local.txt", "--timezone", "Europe/Berlin") == [("70041", 1800)]
