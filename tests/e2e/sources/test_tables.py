"""Plain tables of counters and fullness."""

import pytest

from archives import MIDNIGHT
from harness import json_lines, of_type
from small import JOB, WRITTEN, small_archive, written_by_job

HEADER = "time;node;fs;write_bytes\n"
TIME = 1710410400  # 2024-03-14 10:00:00 UTC


def parse(iopulse, table, *flags):
    done = iopulse.run("parse", "-", "--format", "json", "--timezone", "UTC", *flags, input=table)
    return json_lines(done.stdout), done.stderr


def replay(iopulse, table, *flags):
    return json_lines(iopulse.run("replay", "-", "--format", "json", *flags, input=table).stdout)


@pytest.mark.parametrize("table", [
    f"time,node,fs,write_bytes\n{TIME},n1,work,1234567\n",
    f"Write Bytes\tFS\tnote\tHost\tTimestamp\n1234567\twork\t\tn1\t{TIME}\n",
    f'"sep=;"\nI/O in March;;;\n;;;\n{HEADER}{TIME};n1;work;1.234.567,00;;\n',
    f'time,note,node,fs,write_bytes\n{TIME},"a ""b"",\nc,d\nh",n1,work,"1,234,567"\n',
    f"# time node fs write_bytes\n{TIME}  n1  work  1234567\n",
    f"| time | node | fs | write_bytes |\n|---|---|---|---|\n| {TIME} | n1 | work | 1234567 |\n",
    f"{HEADER}fs,node,write_bytes,time\nwork,n1,1.234567E+06,{TIME}\n",
    "Date;Time;node;fs;write_bytes\n14.03.2024;10:00;n1;work;1\u202f234\u202f567\n",
])
def test_however_it_was_saved(iopulse, table):
    [reading], said = parse(iopulse, table)
    assert [reading[key] for key in ("time", "node", "fs", "write_bytes", "read_bytes")] == \
        [TIME, "n1", "work", 1234567, None]
    assert said == ""


def test_spellings_of_a_time(iopulse):
    times = ["2024-03-14T11:00:00+01:00", "2024/03/14 10:00", "14/03/2024 10:00:00",
             "14.03.24 10:00",
             "Thu Mar 14 10:00:00 2024", "Thu Mar 14 10:00:00 UTC 2024", "20240314T100000Z",
             "Thu, 14 Mar 2024 05:00:00 -0500", "March 14, 2024, 10:00 AM", "20240314100000",
             f"{TIME}000", f"{TIME}000000", f"{TIME}000000000", "1.710.410.400", "45365,416667"]
    readings, said = parse(iopulse, HEADER + "".join(f"{time};n1;work;1\n" for time in times))
    assert ([reading["time"] for reading in readings], said) == ([TIME] * len(times), "")


@pytest.mark.parametrize("times, flags, expected", [
    (["3/14/2024 10:00", "4/1/2024 10:00"], [], [TIME, TIME + 18 * 86400]),
    (["01/04/24 10:00"], ["--date-order", "dmy"], [TIME + 18 * 86400]),
    (["0", "45365"], [], [0, 45365]),
    (["2024-10-27 02:10:00 CEST", "Sun Oct 27 02:10:00 CET 2024"], ["--timezone", "Europe/Berlin"],
     [1729987800, 1729991400]),
])
def test_what_settles_a_time(iopulse, times, flags, expected):
    readings, _ = parse(iopulse, HEADER + "".join(f"{time};n1;work;1\n" for time in times), *flags)
    assert [reading["time"] for reading in readings] == expected


@pytest.mark.parametrize("counts, flags, expected", [
    (["1.000.000", "1.234", "5,0"], [], [1000000, 1234, 5]),
    (["1,000"], ["--decimal-mark", "comma"], [1]),
    (["1,000", "9'223'372'036'854'775'807", "0.00E+00"], ["--decimal-mark", "point"],
     [1000, 2**63 - 1, 0]),
    (["1,2E+11", "17,5"], ["-o", "tables.rounded=true"], [12 * 10**10, 18]),
])
def test_what_settles_a_count(iopulse, counts, flags, expected):
    readings, _ = parse(iopulse, HEADER + "".join(f"9;n1;work;{n}\n" for n in counts), *flags)
    assert [reading["write_bytes"] for reading in readings] == expected


@pytest.mark.parametrize("row, cause", [
    ("9;n1;work;1.234", "write_bytes: the . in 1.234 could mark decimals or thousands"),
    ("9;n1;work;1,23457E+11", "may have lost its last digits"),
    ("9;n1;work;17,5", "17,5 is not a whole number"),
    ("9;n1;work;-5", 'expected a count, got "-5"'),
    ("9;n1;work;1.23.456", "expected a count"),
    ("9;n1;work;9223372036854775808", "is not below 2^63"),
    ("9;n1;work;1e40", "is not below 2^63"),
    ("9;;work;1", "the row has no node"),
    (";n1;work;1", "the row has no time"),
    ("9;n1;1", "the row has 3 of the header's 4 columns"),
    ("01/02/2024 10:00;n1;work;1", "give --date-order"),
    ("2024-10-27 02:10;n1;work;1", "that hour repeats"),
    ("2024-03-14 10:00 PST;n1;work;1", "check --timezone"),
    ("1.71E+09;n1;work;1", "expected a time"),
])
def test_a_bad_row_is_named_and_costs_only_itself(iopulse, row, cause):
    readings, said = parse(iopulse, f"{HEADER}{row}\n9;n2;work;1\n", "--timezone", "Europe/Berlin")
    assert [reading["node"] for reading in readings] == ["n2"]
    assert "standard input:2: skipped: " in said and cause in said


def test_fullness_and_the_time_of_each_operation(iopulse):
    table = ("time,target,fs,side,bytes_used,files_total,stat,stat_time_us,mkdir_time_us\n"
             "9,t0,work,server,5,-,2,30,4\n")
    [gauge, reading], _ = parse(iopulse, table)
    assert (gauge["type"], gauge["bytes_used"], gauge["files_total"]) == ("gauge", 5, None)
    assert (reading["side"], reading["meta"], reading["meta_time_us"]) == \
        ("server", {"stat": 2}, 34)


def test_each_job_id_has_its_own_cumulative_series(iopulse):
    rows = [f"{MIDNIGHT + 60 * minute},ost0,work,server,{job},{1000 + job * minute}\n"
            for job in (7, 8) for minute in (3, 0, 2, 1)]
    records = replay(iopulse, "time,node,fs,side,job,write_bytes\n" + "".join(rows))
    assert written_by_job(records) == {"7": 21, "8": 24}


def test_increases_give_what_cumulative_counts_do(iopulse, tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job,start,end,nodes\n7.pbs,{JOB.start},{JOB.end},n1\n")
    times = [MIDNIGHT + 60 * minute for minute in range(7)]
    cumulative = HEADER + "".join(f"{time};n1;work;{time * 10}\n" for time in times)
    increases = "t0,t1,node,fs,write_bytes\n" + "".join(f"{time},{time + 60},n1,work,600\n"
                                                        for time in times[:-1])
    first, second = (replay(iopulse, table, "--jobs", "jobs.csv")
                     for table in (cumulative, increases))
    assert written_by_job(first) == {"7.pbs": 2400}
    assert without_revisions(first) == without_revisions(second)


def without_revisions(records):
    return [{**record, "revision": None, "stream": None} for record in records]


def test_what_parse_prints_replays_like_the_files_themselves(iopulse, tmp_path):
    log, _, jobs, *_ = small_archive([JOB._replace(name='=a,"b"\tc')]).write(tmp_path)
    for name, paths in ("both.csv", [log, jobs]), ("log.csv", [log]), ("jobs.csv", [jobs]):
        (tmp_path / name).write_text(iopulse.run("parse", *paths, "--format", "csv").stdout)
    expected = without_revisions(iopulse.json("replay", log, "--jobs", jobs))
    assert written_by_job(expected) == {"7": WRITTEN}
    for arguments in ["both.csv"], ["log.csv", "--jobs", "jobs.csv"]:
        assert without_revisions(iopulse.json("replay", *arguments, "--strict")) == expected
    assert iopulse.run("replay", log, "--jobs", "log.csv", check=False).returncode == 1


def test_every_field_survives_csv(iopulse):
    table = ('time,t0,t1,node,fs,job,device,reset,opens,open_time_us,unlink,write_sizes\n'
             '9.25,,,n1,work,-x,sda,,1,2,3,"{""4096"":7}"\n'
             ',9,19.5,n1,work,7,,true,1,2,3,"{""1"":7}"\n')
    records, _ = parse(iopulse, table)
    assert [(record["job"], record["write_sizes"]) for record in records] == \
        [("-x", {"4096": 7}), ("7", {"1": 7})]
    printed = iopulse.run("parse", "-", "--format", "csv", input=table).stdout
    assert parse(iopulse, printed) == (records, "")


def gap_totals(iopulse, text):
    [totals] = of_type(replay(iopulse, text, "--columns", "time,write_bytes",
                              "-o", "tables.node=n1", "-o", "tables.fs=work"), "totals")
    return totals["all"]["write_bytes"], totals["samples"], totals["resets"]


def test_a_failed_read_is_no_zero(iopulse):
    assert gap_totals(iopulse, "10 500\n20 -\n30 800\n40 NA\n50 20\n") == (320, 2, 1)


def test_the_gap_from_the_field(iopulse, shared):
    text = (shared / "cases/field/series/gap-then-reset.txt").read_text()
    assert gap_totals(iopulse, text) == (8500, 4, 1)


def test_the_csv_store_of_ldms(iopulse):
    table = ("#Time,Time_usec,ProducerName,component_id,job_id,app_id,fs_name,llite,read_bytes.sum,"
             "write_bytes.sum,open,getattr,create,mknod,link,symlink\n") + "".join(
        f"{TIME + 60 * n}.001,1000,n1,1,{job},0,work,work-ff00,{n},{10 * n},{2 * n},{3 * n},{n},"
        f"{5 * n},{n},{n}\n" for n, job in enumerate([0, 7, 7, 7, 8]))
    records = replay(iopulse, table, "--strict")
    assert written_by_job(records) == {"7": 20}
    [totals] = of_type(records, "totals")
    assert [totals["all"][key] for key in ("read_bytes", "write_bytes", "opens", "meta_ops")] == \
        [4, 40, 8, 4 * (3 + 5 + 2)]
    servers = iopulse.run("replay", "-", input=table.replace("llite", "mdt"), check=False)
    assert servers.returncode == 1 and "only that of the Lustre client" in servers.stderr
