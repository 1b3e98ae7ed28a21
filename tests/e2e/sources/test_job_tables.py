"""Job tables from sacct."""

import gzip

import pytest

from archives import MIB, MIDNIGHT, Job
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
                                         "8|8|c|None|170|None assigned\n"
                                         "9+0|9||150|Unknown|n1\n")
    assert [(job["job"], job["name"], job["start"], job["end"], job["nodes"]) for job in jobs] == [
        ("6", "a|b", 100, 200, ["n08", "n09", "n10", "m1"]), ("8", "c", None, None, []),
        ("9", None, 150, None, ["n1"])]
    assert [job["alias"] for job in jobs] == ["5_1", None, "9+0"]
    assert said == ""


@pytest.mark.parametrize("table", [
    "JobID|Start|End|NodeList|JobName|\n1|100|200|n[1,3]|a b|\n",
    "jobid\tSTART\tend\tNode List\tjob_name\n1\t100\t200\tn[1,3]\ta b\n",
    'Jobs of May\n\n"JobID","Start","End","NodeList","JobName"\n,,,,\n1,100,200,"n[1,3]",a b\n',
    "JobName;NodeList;End;Start;JobID\r\na b;n[1,3];01.01.1970 00:03:20;1970-01-01 00:01:40;1\r\n",
    '"JobID"|"Start"|"End"|"NodeList"|"JobName"\n"1"|"100"|"200"|"n1,n3"|"a b"\n',
    "JobID,User,Start,End,NodeList,JobName\n1,u1,100.0,200.0,n1 n3,a b\n1.0,u1,100,200,n1,x\n",
    "JobID|Start\nJobID|Start|End|NodeList|JobName\n1|100|200|n1,n3|a b",
    "JobID@@Start@@End@@NodeList@@JobName\n1@@100@@200@@n[1,3]@@a b\n",
    "JobID;|;Start;|;End;|;NodeList;|;JobName;|;\n1;|;100;|;200;|;n[1,3];|;a b;|;\n",
    "JobID   JobName Start   End NodeList \n"
    "------- ------- ----- ----- -------- \n"
    "1           a b   100   200   n[1,3] \n"
    "1.exte+  extern   100   200   n[1,3]\n",
    "sep=;\nJob;Start Date;Start Time;End;Hosts;Name;;\n1;1970-01-01;00:01:40;200;n1 n3;a b\n",
])
def test_however_it_was_saved(iopulse, table):
    [job], said = parse(iopulse, table, "--timezone", "UTC")
    assert (job["job"], job["start"], job["end"], job["nodes"], job["name"], said) == \
        ("1", 100, 200, ["n1", "n3"], "a b", "")


@pytest.mark.parametrize("row, cause", [
    ("1|1|a|100|200", "the row has 5 of the header's 6 columns"),
    ("1|1|a|200|100|n1", "job 1: it ends (100) before it starts (200)"),
    ("1|1|a|01/02/2024 10:00|200|n1", "either way round; give --date-order"),
    ("#REF!|#REF!|a|100|200|n1", "the job id is a spreadsheet's error"),
    ("1|1|a|soon|200|n1", "job 1: Start: expected a time"),
    ("1|1|a|100|200|node[1-2+", 'sacct has cut "node[1-2+"'),
    ("1|1|a|100|200|n" + "[1]" * 9, "more than 8 pairs of brackets"),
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


def test_the_time_of_submission_resolves_the_repeated_hour(iopulse):
    table = "JobID|Submit|Start|End\n1|2024-10-27T02:40:00|2024-10-27T02:10:00|Unknown\n"
    [job], _ = parse(iopulse, table, "--timezone", "Europe/Berlin")
    assert job["start"] == 1729991400


@pytest.mark.parametrize("name", ["a|b", "|a||", "one\ntwo", "a|b\nc|d\ne", '"a" \\b', "a\n7"])
@pytest.mark.parametrize("columns, row", [
    ("JobID|Start|End|NodeList|JobName", "{}|100|200|n1|{}"),
    ("JobID|Start|End|NodeList|JobName|", "{}|100|200|n1|{}|"),
    ("JobID|JobName|Start|End|NodeList", "{}|{}|100|200|n1"),
    ("JobID|JobName|Start|End|NodeList|WorkDir", "{}|{}|100|200|n1|/home/u"),
])
def test_names_stay_as_they_are(iopulse, columns, row, name):
    names = [name, "plain", name]
    rows = [row.format(number, text) for number, text in enumerate(names, 1)]
    jobs, said = parse(iopulse, "\n".join([columns, *rows, ""]))
    assert [(job["name"], job["end"], job["nodes"]) for job in jobs] == \
        [(text, 200, ["n1"]) for text in names]
    assert said == ""


def test_ids_that_a_spreadsheet_took_for_numbers(iopulse):
    ids = ["70,061", "7.0061E+04", "70061.0", "1.070.061", "70061.4", "7e1", "007"]
    jobs, _ = parse(iopulse, "job;start;end\n" + "".join(f"{id};100;200\n" for id in ids))
    assert [job["job"] for job in jobs] == ["70061"] * 3 + ["1070061", "70061.4", "7e1", "007"]
    assert "every id has a dot" in parse(iopulse, "JobID;Start;End\n70.061;100;200\n")[1]


def test_an_id_with_a_point_for_thousands(iopulse):
    rows = ["job;start;end", "70.061;100;200", "70.1;100;200", "17.pbs;100;200"]
    for delimiter, first in (";", "70061"), (",", "70.061"):
        done = iopulse.run("parse", "-", "--format", "json",
                           input="\n".join(rows).replace(";", delimiter) + "\n")
        assert [job["job"] for job in json_lines(done.stdout)] == [first, "70.1", "17.pbs"]


def test_node_lists_of_other_schedulers_and_databases(iopulse):
    lists = ["{n1,n2}", '{"n[1-2]"}', "('n1', 'n2')", "[n1, n2]", "n1/0*4+n2/0*4+n1/1",
             "n1/0-3,6+n2/0", "(n1:ncpus=4:mem=1gb)+(n2[0]:ncpus=2+n2[1]:ncpus=2)", "n1+n2",
             "4*n1:16*n2", "n1:n1:n2", "n1*4 n2*4", "n1 4 n2 16"]
    done = iopulse.run("parse", "-", "--format", "json", "--strict", input="".join(
        f"{row}\n" for row in ["job|start|end|exec_host", *(f"1|5|9|{each}" for each in lists)]))
    assert [job["nodes"] for job in json_lines(done.stdout)] == [["n1", "n2"]] * len(lists)


@pytest.mark.parametrize("table, user", [
    ("id_job,id_user,time_start,time_end,nodelist\n7,5150,100,200,n1\n", "5150"),
    ("     User JobID Start End NodeList\n--------- ----- ----- --- --------\n"
     "ada.love+     7   100 200       n1\n", "ada.love+")], ids=["database", "cut user"])
def test_further_forms_of_slurms_table(iopulse, table, user):
    [job] = json_lines(iopulse.run("parse", "-", "--format", "json", input=table).stdout)
    assert [job[key] for key in ("job", "user", "start", "end", "nodes")] == \
        ["7", user, 100, 200, ["n1"]]


def test_a_sentence_is_no_header(iopulse):
    done = iopulse.run("parse", "-", input="Each JobID has a user and a name too\n", check=False)
    assert done.returncode == 1 and "not in a known format" in done.stderr


def test_a_bar_in_other_free_text_moves_nothing(iopulse):
    [job], _ = parse(iopulse, "JobID|JobName|Start|End|NodeList|SubmitLine\n1|a|100|200|n1|x | y\n")
    assert (job["name"], job["start"], job["nodes"]) == ("a", 100, ["n1"])
    jobs, said = parse(iopulse, "JobID|JobName|User|Comment|Start|End\n1|a|b|c|d|100|200\n")
    assert jobs == [] and "several cells could hold the delimiters" in said


@pytest.mark.parametrize("table, cause", [
    (f"{HEADER}1|1|a\n2|2|b|100|200|n1\n", 'the row that begins "1|1|a" is cut short'),
    (f"{HEADER}2|2|b|100|200|n1\n1|1|a", 'the row that begins "1|1|a" is cut short'),
    ("JobID|Start|End|JobName\n2|100|200|b\n17", "the row has 1 of the header's 4 columns"),
    ('job,name,start,end\n1,"a,100,200\n2,b,100,200\n', "has a quote that is not closed"),
    ("JobID Start End Name\n----- ----- --- ----\n1_10+   100 200    a\n2       100 200    b\n",
     'sacct has cut "1_10+"'),
])
def test_a_broken_row_does_not_swallow_its_neighbour(iopulse, table, cause):
    jobs, said = parse(iopulse, table)
    assert [(job["job"], job["name"]) for job in jobs] == [("2", "b")] and cause in said


@pytest.mark.parametrize("row, flags", [
    ("7|big|{}|{}|ion[001-002]|a|b", []),
    ("7|big|{}|{}|ion[001-002]|a|b|", []),
    ("7\x1fbig\x1f{}\x1f{}\x1fion[001-002]\x1fa|b", []),
    ("7^big^{}^{}^ion[001-002]^a|b", ["--delimiter", "^"]),
])
def test_a_table_without_a_header(iopulse, tmp_path, row, flags):
    log = small_archive().write(tmp_path)[0]
    (tmp_path / "bare").write_text(row.format(JOB.start, JOB.end) + "\n")
    refused = iopulse.run("replay", log, "--jobs", "bare", check=False)
    assert refused.returncode == 1 and "--columns" in refused.stderr
    records = iopulse.json("replay", log, "--jobs", "bare", *flags,
                           "--columns", "JobID,whatever,Start,End,NodeList,JobName%30")
    assert written_by_job(records) == {"7": WRITTEN} and records[0]["name"] == "a|b"


def test_tasks_are_found_by_their_alias_and_their_array(iopulse, tmp_path):
    log = small_archive().write(tmp_path)[0]
    span = f"{JOB.start}|{JOB.end}"
    (tmp_path / "jobs").write_text(f"{HEADER}5_1|6|a|{span}|ion001\n5_2|5|a|{span}|ion002\n"
                                   f"55+1|56|b|{span}|ion003\n5_3|7|a|None|{JOB.end}|\n")
    iopulse.run("replay", log, "--jobs", "jobs", "--db", "io.db")

    def found(id):
        return sorted((record["job"], record["alias"])
                      for record in iopulse.json("job", id, "--db", "io.db"))
    assert found("5_1") == found("6") == [("6", "5_1")]
    assert found("5") == [("5", "5_2"), ("6", "5_1")]
    assert found("55") == [("56", "55+1")]
    assert "5_1" in iopulse.run("job", "6", "--db", "io.db").stdout
    assert "has no job" in iopulse.run("job", "5_3", "--db", "io.db", check=False).stderr


def test_nodes_are_needed_only_if_the_counters_carry_no_ids(iopulse, tmp_path):
    (tmp_path / "jobs").write_text(f"JobID|User|Start|End\n7|u1|{JOB.start}|{JOB.end}\n")
    (tmp_path / "ids").write_text("t0,t1,node,fs,side,job,write_bytes\n"
                                  f"{JOB.start},{JOB.end},ost0,work,server,7,4096\n")
    records = iopulse.json("replay", "ids", "--jobs", "jobs", "--strict")
    assert written_by_job(records) == {"7": 4096} and records[0]["user"] == "u1"
    log = small_archive().write(tmp_path)[0]
    assert "NodeList" in iopulse.refusal("replay", log, "--jobs", "jobs")


def test_the_cases_from_the_field(iopulse, shared):
    def jobs(name, *flags):
        return iopulse.json("parse", shared / "cases/field/sacct" / name, "--strict", *flags)

    def runs(name):
        return [(job["job"], job["end"] and job["end"] - job["start"]) for job in jobs(name)]
    assert runs("arrays-and-het.txt") == [("70061", 60), ("70062", None), ("70070", 70),
                                          ("70071", 70)]
    assert runs("requeued-and-reused.txt") == [("70051", 90), ("70051", 300), ("70051", 600)]
    assert [seconds for _, seconds in runs("odd-names.txt")] == [60, 70, 80, 90]
    assert [job["name"] for job in jobs("odd-names.txt")] == \
        ["sort|uniq|", "first half\nsecond half", 'r\\xe9sum\\xe9 "x" \\y', None]
    for name in "dst-fold-local.txt", "dst-fold-epoch.txt":
        [job] = jobs(name, "--timezone", "Europe/Berlin")
        assert (job["start"], job["end"]) == (1919292000, 1919293800)


def test_the_host_lists_from_the_field(iopulse, shared):
    lists = (shared / "cases/field/hostlist/padding-and-groups.txt").read_text().splitlines()
    jobs, said = parse(iopulse, HEADER + "".join(f"{number}|{number}|a|100|200|{hosts}\n"
                                                 for number, hosts in enumerate(lists, 1)))
    assert [" ".join(job["nodes"]) for job in jobs] == [
        "r07-09 r07-10 r07-11", "fern8 fern9 fern10", "fern098 fern099 fern100",
        "fern01 fern04 fern05 gpu3 r2-7 r2-9", "r1n01 r1n02 r2n01 r2n02", "fern1 fern01", ""]
    assert "job 8: bad host list" in said and "job 9: bad host list" in said


COLUMNS = {
    "xdmod": "JobID,JobIDRaw,Cluster,,,Account,,,User,,Submit,,Start,End,Elapsed,,State,NNodes,"
             ",,,,,,NodeList,JobName",
    "sonar": "JobID,JobIDRaw,User,Account,State,Start,End" + ",x" * 20 + ",NodeList,x,x,x,JobName",
    "ceems": "JobID,x,x,Account,x,x,User,x,Submit,Start,End,x,x,x,State,x,NodeList,JobName,WorkDir",
}


def test_captures_of_other_sites(iopulse, shared):
    lines = (shared / "data/EXPECTED.tsv").read_text().splitlines()
    expected = {path: int(value) for path, quantity, value in (line.split("\t") for line in lines)
                if quantity == "job rows"}
    assert len(expected) == len(list((shared / "data/slurm-sacct").iterdir()))
    for path, count in expected.items():
        columns = COLUMNS.get(path.split("/")[1][:5], "unused")
        jobs = iopulse.json("parse", shared / "data" / path, "--strict", "--timezone", "UTC",
                            "--columns", columns)
        assert len(jobs) == count, path
        if "phillips" in path:
            rows = [line.split("|") for line in gzip.open(shared / "data" / path, "rt")]
            assert [len(job["nodes"]) for job in jobs] == \
                [int(row[17]) * (row[24] != "None assigned") for row in rows]
            assert sum(len(job["nodes"]) for job in jobs) == 4134


def test_captures_of_one_cluster_agree(iopulse, shared):
    def jobs(name, *flags):
        return iopulse.json("parse", shared / "data/slurm-22.05" / name, "--strict",
                            "--timezone", "UTC", *flags)
    runs = jobs("sacct-XD.txt")
    assert [job["job"] for job in runs] == list("13457824")
    assert runs == jobs("sacct-epoch-us.txt", "--columns",
                        "JobID,JobIDRaw,JobName,User,State,ExitCode,Start,End,NodeList")
    assert runs == jobs("sacct-steps.txt")
    assert [job["name"] for job in jobs("sacct-default.txt")] == \
        ["plain", "cancelled", "my job|with pipe", "arr", "arr", "arr", "requeued"]


def crowded_archive(folder):
    """The job that matters, among too many others for the table to stay in memory."""
    others = [Job(str(number), MIDNIGHT - number, MIDNIGHT - number + 5, ("ion001",), "u2", "early")
              for number in range(1000, 21000)]
    return small_archive([*others[::2], JOB, *others[1::2]]).write(folder)


def test_a_large_table_in_any_order_is_replayed(iopulse, tmp_path):
    records = iopulse.json("replay", *crowded_archive(tmp_path), "--strict")
    assert written_by_job(records) == {"7": WRITTEN}


def test_a_large_table_needs_a_temporary_folder(iopulse, tmp_path):
    done = iopulse.run("replay", *crowded_archive(tmp_path), "--format", "json", check=False,
                       env={"TMPDIR": str(tmp_path / "missing")})
    assert (done.returncode, done.stdout) == (1, "")
    assert f"cannot use a temporary file in {tmp_path}/missing" in done.stderr
