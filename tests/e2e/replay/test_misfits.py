"""A replay whose result would be wrong fails and stores nothing, unless the input settles it."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from harness import json_lines, of_type, query
from small import written_by_job
from snapshots import START, pick

HEADER = "time,node,fs,write_bytes\n"


def steady(*nodes):
    """Each node writes 100 bytes a minute for ten minutes."""
    return HEADER + "".join(f"{START + 60 * minute},{node},work,{100 * minute}\n"
                            for minute in range(11) for node in nodes)


def job_table(*node_lists, start=START, end=START + 600):
    return "JobID|Start|End|NodeList\n" + "".join(
        f"{job}|{start}|{end}|{nodes}\n" for job, nodes in enumerate(node_lists, 1))


@pytest.fixture
def replay(iopulse, tmp_path):
    def run(counters, jobs, *flags):
        (tmp_path / "jobs").write_text(jobs)
        return iopulse.run("replay", "-", "--jobs", "jobs", "--format", "json", "--db", "io.db",
                           *flags, input=counters, check=False)
    return run


@pytest.fixture
def written(replay):
    def run(*args):
        done = replay(*args, "--strict")
        assert done.returncode == 0 and re.fullmatch("(iopulse: replacing .*\n)?", done.stderr)
        return written_by_job(json_lines(done.stdout))
    return run


@pytest.fixture
def refusal(replay, tmp_path):
    """Gives what was said."""
    def run(*args):
        done = replay(*args)
        assert (done.returncode, done.stdout) == (1, "")
        assert query(tmp_path / "io.db", "SELECT * FROM totals") == []
        return done.stderr
    return run


@pytest.mark.parametrize("counted, scheduled", [
    (["n1.example.org", "n2.example.org"], ["n1", "n2"]),
    (["n1", "n2"], ["n1.example.org", "n2"]),
    (["n1.a.org", "n2", "n1.b.org"], ["n1.a.org", "n2"])])
def test_short_names_find_their_node(written, counted, scheduled):
    assert written(steady(*counted), job_table(*scheduled)) == {"1": 1000, "2": 1000}


@pytest.mark.parametrize("counted, scheduled", [
    (["n1.a.org", "n1.b.org"], ["n1"]), (["n1"], ["n1.a.org", "n1.b.org"]),
    (["n1.a.org"], ["n1.b.org"]), (["n1", "n1.a.org"], ["n1"])])
def test_a_short_name_of_several_nodes(refusal, counted, scheduled):
    assert "--strip-domain" in refusal(steady(*counted, "n2"), job_table(*scheduled, "n2"))


BY_ID = "time,node,fs,side,job,write_bytes\n" + "".join(
    f"{START + 60 * minute},ost0,work,server,501,{100 * minute}\n" for minute in range(11))


@pytest.mark.parametrize("counters, jobs, cause", [
    (steady("ion1"), job_table("n1"), "matches no node"),
    (steady("n1", "n2-ib"), job_table("n1", "n2"), "add --strip-suffix=-ib"),
    (steady("n1"), job_table("n1", start=START + 3600, end=START + 4200), "matches no time"),
    (steady("n1"), job_table(), "no job that ran"),
    (BY_ID, job_table("n1"), "give sacct -a"),
    (BY_ID, job_table("n1").replace("\n1|", "\n500_1|"), "no JobIDRaw column"),
    (BY_ID, job_table("n1", start=START + 3600, end=START + 4200).replace("\n1|", "\n501|"),
     "outside its times"),
], ids=range(7))
def test_a_job_table_that_matches_nothing(replay, refusal, counters, jobs, cause):
    assert cause in refusal(counters, jobs)
    done = replay(counters, jobs, "--lenient")
    assert done.returncode == 0 and cause in done.stderr


def test_a_job_whose_nodes_were_cut_is_not_left_out(refusal):
    assert "jobs:3: job 2: sacct has cut" in refusal(steady("n1"), job_table("n1", "n[1-+"))


@pytest.mark.parametrize("amounts", [[50, 52, 51, 53, 49, 50, 48, 50],
                                     [0, 0, 9, 0, 0, 0] * 3 + [0] * 30])
def test_amounts_per_interval_are_not_taken_for_counters(refusal, amounts):
    table = HEADER + "".join(f"{START + 10 * i},n1,work,{n}\n" for i, n in enumerate(amounts))
    assert "columns t0 and t1" in refusal(table, job_table("n1"))


def disks(second, sectors, node="", count=1):
    return f"# iopulse {second} {node}\n" + "".join(
        f"8 {16 * i} sd{'abcd'[i]} 0 0 0 0 1 0 {sectors} 0 0 0 0\n" for i in range(count))


@pytest.mark.parametrize("offset", [0, 30])
def test_several_nodes_are_not_taken_for_one(refusal, offset):
    log = "".join(disks(START + 60 * minute, 1000 + minute) +
                  disks(START + 60 * minute + offset, minute) for minute in range(4))
    assert "--node logs/%n/" in refusal(log, job_table("n1"), "--node", "n1")


def test_one_restart_of_many_disks_is_a_restart(written):
    log = "".join(disks(START + 60 * minute, sectors, count=4)
                  for minute, sectors in enumerate([8, 9, 1]))
    assert written(log, job_table("n1"), "--node", "n1") == {"1": 4 * 2 * 512}


def test_one_node_among_many_may_crash_three_times(written):
    crashing = "".join(f"{START + 60 * minute},n4,work,{count}\n"
                       for minute, count in enumerate([50, 10, 20, 5, 30, 7]))
    assert written(steady("n1", "n2", "n3") + crashing, job_table("n4")) == {"1": 57}


def test_a_table_that_is_an_hour_early(refusal):
    counters = "time,node,fs,side,job,write_bytes\n" + "".join(
        f"{START + 60 * minute},ost0,work,server,1,{minute}\n" for minute in range(241))
    assert "time zone" in refusal(counters, job_table("n1", start=START - 3600, end=START + 10800))


def test_a_rules_section_for_a_file_system_that_is_not_there(refusal, written):
    mistyped = steady("n1"), job_table("n1"), "-o", "detect.metadata_storm:wrok.threshold=5"
    assert 'metadata_storm:wrok] is for a file system that the input lacks; the nearest is "work"' \
        in refusal(*mistyped)
    assert written(*mistyped, "-o", "input.other_filesystems=home,wrok") == {"1": 1000}
    assert written(*mistyped, "-o", "detect.metadata_storm:work.threshold=5") == {"1": 1000}


MARCH_1 = 1709287200  # 10:00 UTC
INCREASES = "t0;t1;node;fs;write_bytes\n"


def increase(day, count=5):
    return f"{day} 10:00;{day} 10:10;n1;work;{count}\n"


@pytest.mark.parametrize("days", [("01/03/2024", "02/03/2024", "13/03/2024"),
                                  ("3/1/2024", "3/2/2024", "3/13/2024")])
@pytest.mark.parametrize("between", [0, 3000], ids=["near", "far"])
def test_a_later_row_settles_the_order_of_day_and_month(written, days, between):
    notes = f"# {'x' * 500}\n" * between
    counters = INCREASES + increase(days[0]) + notes + increase(days[1]) + increase(days[2])
    jobs = "job;start;end;nodes\n" + "".join(f"{job};{day} 10:00;{day} 11:00;n1\n"
                                             for job, day in enumerate(days))
    assert written(counters, jobs) == {"0": 5, "1": 5, "2": 5}
    assert written(counters, job_table("n1", start=MARCH_1, end=MARCH_1 + 600)) == {"1": 5}


@pytest.mark.parametrize("later, total", [("1.000.000", 1001234), ("7,0", 1241)])
def test_a_later_row_settles_the_decimal_mark(written, later, total):
    counters = INCREASES + increase("2024-03-01", "1.234") + increase("2024-03-02", later)
    assert written(counters, job_table("n1", start=MARCH_1, end=MARCH_1 + 90000)) == {"1": total}


@pytest.mark.parametrize("rows, cause", [
    (increase("01/03/2024"), "--date-order"),
    (increase("13/03/2024") + increase("03/14/2024"), "with the day first"),
    (increase("2024-03-02", "1.234"), "--decimal-mark"),
    (increase("2024-03-02", "1,2E+11"), "tables.rounded"),
])
def test_a_row_that_nothing_settles_is_not_left_out(replay, refusal, rows, cause):
    given = INCREASES + increase("2024-03-01") + rows, job_table("n1", start=MARCH_1, end=2 * START)
    assert cause in refusal(*given)
    assert replay(*given, "--lenient").returncode == 0


def test_units_in_titles(refusal, written):
    def table(unit):
        return steady("n1").replace("write_bytes", f"write_bytes {unit}"), job_table("n1")
    assert "write_bytes in KiB" in refusal(*table("[KiB]"))
    assert written(*table("(B)")) == {"1": 1000}


# From 01:30 summer time to 03:30 winter time, with a job for each of the three hours.
AUTUMN = 1729985400
BERLIN = "--timezone", "Europe/Berlin"
HOURS = "JobID|Start|End|NodeList\n" + "".join(
    f"{hour}|{AUTUMN + 3600 * hour}|{AUTUMN + 3600 * (hour + 1)}|n[1-2]\n" for hour in range(3))


def local(second):
    return datetime.fromtimestamp(AUTUMN + second, ZoneInfo("Europe/Berlin")).strftime("%FT%T")


def by_hour(nodes):
    return {str(hour): nodes * ((3600 * (hour + 1))**2 - (3600 * hour)**2) for hour in range(3)}


@pytest.mark.parametrize("step", [600, 1800])
@pytest.mark.parametrize("order", [lambda row: row, lambda row: row[::-1], lambda row: -row[0],
                                   lambda row: (row[1], -row[0])],
                         ids=["time", "node", "newest first", "node, newest first"])
def test_the_order_of_rows_settles_the_repeated_hour(written, step, order):
    rows = sorted(((second, node) for second in range(0, 10801, step) for node in ("n1", "n2")),
                  key=order)
    table = HEADER + "".join(f"{local(second)},{node},work,{second**2}\n" for second, node in rows)
    assert written(table, HOURS, *BERLIN) == by_hour(2)


def test_increases_in_the_repeated_hour(written):
    table = INCREASES + "".join(f"{local(t)};{local(t + 600)};n1;work;{(t + 600)**2 - t**2}\n"
                                for t in range(0, 10800, 600))
    assert written(table, HOURS, *BERLIN) == by_hour(1)


def test_stamps_in_the_repeated_hour(written):
    log = "".join(disks(local(second), second**2, node)
                  for second in range(0, 10801, 600) for node in ("n1", "n2"))
    assert written(log, HOURS, *BERLIN) == by_hour(2 * 512)


@pytest.mark.parametrize("seconds", [range(0, 3000, 600), sorted(range(0, 10801, 600), key=local)],
                         ids=["one pass", "sorted as text"])
def test_a_repeated_hour_that_nothing_settles(refusal, seconds):
    table = HEADER + "".join(f"{local(second)},n1,work,{second}\n" for second in seconds)
    assert "that hour repeats" in refusal(table, HOURS, *BERLIN)
    log = "".join(disks(local(second), second, "n1") for second in seconds)
    assert "that hour repeats" in refusal(log, HOURS, *BERLIN)


def gpfs(node, minute, count, cluster=None):
    request, fs = ("fs_io_s", f"_cl_ {cluster} _fs_ work _d_ 1 ") if cluster else ("io_s", "")
    return (f"_{request}_ _n_ 192.0.2.1 _nn_ {node} _rc_ 0 _t_ {START + 60 * minute} _tu_ 0 {fs}"
            f"_br_ 0 _bw_ {count} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0\n")


def totals_of(records):
    return {each["fs"]: each["all"]["write_bytes"] for each in of_type(records, "totals")}


@pytest.mark.parametrize("second_node", ["n1", "n2"])
def test_two_gpfs_clusters_with_one_file_system_name(replay, second_node):
    log = "".join(gpfs("n1", minute, minute, "east") for minute in range(9)) + "".join(
        gpfs(second_node, minute, 100 * minute, "west") for minute in range(5, 9))
    done = replay(log, job_table("n[1-2]"), "--strict")
    assert totals_of(json_lines(done.stdout)) == {"work@east": 8, "work@west": 300}


@pytest.mark.parametrize("first_part", [0, 5])
def test_a_nodes_sum_counts_only_where_its_parts_are_unknown(iopulse, tmp_path, first_part):
    (tmp_path / "sums").write_text("".join(gpfs(node, minute, 10 * minute)
                                           for minute in range(9) for node in ("n1", "n2")))
    (tmp_path / "parts").write_text("".join(gpfs("n1", minute, 10 * minute, "east")
                                            for minute in range(first_part, 9)))
    assert totals_of(iopulse.json("replay", "sums", "parts")) == \
        {"work": 80 - 10 * first_part, "all-gpfs": 80 + 10 * first_part}


def test_what_was_settled_holds_from_night_to_night(replay, tmp_path):
    def night(minutes, *clusters):
        return "".join(gpfs(f"n{number}.example.org", minute, minute * 10**number, cluster)
                       for minute in minutes for number, cluster in enumerate(clusters))
    jobs = job_table("n0", "n1.example.org", end=START + 60 * 59)
    for log in night(range(30), "east"), night(range(30, 60), "east", "west"):
        done = replay(log, jobs)
        assert done.returncode == 0, done.stderr
    assert pick(query(tmp_path / "io.db", "SELECT * FROM profiles ORDER BY job"),
                "job", "fs", "write_bytes") == [("1", "work", 59), ("2", "work@west", 290)]


def test_a_flag_names_the_format(iopulse, written):
    preamble = "# the start of a long report\n" * 9000
    counters, jobs = preamble + steady("n1"), preamble + job_table("n1")
    flags = "--input-format", "tables", "--jobs-format", "sacct"
    assert written(counters, jobs, *flags) == {"1": 1000}
    done = iopulse.run("parse", "-", "--input-format", "tables", input="a,b\n1,2\n")
    assert "no line is a header" in done.stderr
    done = iopulse.run("parse", "-", "--input-format", "csv", check=False)
    assert done.returncode == 2 and "--input-format: expected one of " in done.stderr


def test_the_output_of_pdsh(iopulse, written):
    def answer(node, minute):
        return [f"{node}: {line}\n" for line in (
            "llite.work-ffff8800aa001000.stats=",
            f"snapshot_time {START + 60 * minute}.0 secs.nsecs",
            f"write_bytes {minute + 1} samples [bytes] 1 1 {minute * int(node[1]) + 1}")]

    rounds = ["".join(a + b for a, b in zip(answer("n1", minute), answer("n2", minute)))
              for minute in range(3)]
    stamped = "".join(f"# iopulse {START + 60 * minute} head\n{text}"
                      for minute, text in enumerate(rounds))
    assert written(stamped, job_table("n1", "n2")) == {"1": 2, "2": 4}
    assert written_by_job(json_lines(iopulse.run(
        "replay", "-", "--jobs", "jobs", "--format", "json", input="".join(rounds)).stdout)) == \
        {"1": 2, "2": 4}
    readings = iopulse.run("parse", "-", "--format", "json", input=rounds[0]).stdout
    assert pick(json_lines(readings), "node", "time") == [("n1", START), ("n2", START)]
