"""`iopulse simulate`: its summaries, sweeps, verification, fit, page and messages."""

import csv
import io
import statistics
import subprocess

import pytest
from pytest import approx

from archives import MIB, MIDNIGHT
from bursts import GBIT, GIB, job, write_archive
from harness import json_lines, of_type, query
from pages import HOSTILE, Outline
from probe_history import save

THESIS = [("1Gbit", "64GiB", 10), ("4Gbit", "16GiB", 2.5)]
SWEEP = "--link", "1GiB/s", "--new-link", "128MiB/s,512MiB/s,1GiB/s", "--burst-buffer", "0,64GiB"


@pytest.fixture
def day(tmp_path):
    """At 1 GiB/s, jobs of 1200 s that read for 6 s, write for 60 s, do both for 2 s, and idle."""
    jobs = [job("1", 0, 1200, 1), job("2", 0, 1200, 2, name=HOSTILE, user="=cmd()"),
            job("3", 0, 1200, 3), job("4", 0, 1200, 4)]
    bursts = {(1, 0): (6 * GIB, 0), (2, 0): (0, 61 * GIB), (3, 240): (2 * GIB, 2 * GIB)}
    return write_archive(tmp_path, jobs, bursts)


def one(records, name):
    record, = of_type(records, name)
    return record


def test_the_summary_is_of_the_jobs_with_io(iopulse, day):
    records = iopulse.json("simulate", *day, "--link", "1GiB/s", "--new-link", "128MiB/s")
    summary, runs = one(records, "simulation_summary"), [1 + 7 * t / 1200 for t in (6, 60, 2)]
    assert [each["runtime_ratio"] for each in of_type(records, "simulation")] == approx([*runs, 1])
    for name, ratios, slowed in ("io", [8] * 3, 1), ("runtime", runs, 1 / 3):
        assert [summary[f"{name}_ratio_{figure}"]
                for figure in ("mean", "deviation", "median", "max")] == approx(
            [statistics.mean(ratios), statistics.pstdev(ratios), statistics.median(ratios),
             max(ratios)], abs=1e-9)
        assert summary[f"{name}_slowed_share"] == approx(slowed)
    assert (summary["jobs"], summary["jobs_over_limit"], summary["within_limit"]) == (3, 1, False)
    assert summary["node_time_ratio"] == approx((sum(runs) + 1) / 4)


def test_the_overview_lists_the_worst_hit_first_and_ends_with_a_verdict(iopulse, day):
    flags = "simulate", *day, "--link", "1GiB/s", "--new-link", "128MiB/s"
    lines = iopulse.run(*flags, "--top", 2).stdout.splitlines()
    first = lines.index("== The worst-hit jobs ==") + 2
    assert [line[:1] for line in lines[first:first + 3]] == ["2", "1", ""]
    assert lines[first].split()[-5:] == ["1m00s", "8m00s", "20m00s", "27m00s", "1.350"]
    # 7 times 68 s, of 4 times 1200 s.
    assert " ".join(lines[first + 3:-1]) == (
        "This machine does not keep every job within 1.1 times its run time. Jobs over that "
        "limit: 1 of 3. All jobs together need 9.92% more node time.")
    listed = iopulse.run(*flags, "--records", "simulation").stdout.splitlines()
    assert [line.split()[0] for line in listed] == ["Job", "1", "2", "3", "4"]


def test_an_upgrade_tells_who_gains_and_how_much(iopulse, day):
    """The writer saves 45 s and the third job nothing, as it reads for as long."""
    flags = "simulate", *day, "--link", "1GiB/s", "--buffer-rate", "4GiB/s", "--burst-buffer"
    lines = iopulse.run(*flags, "64GiB").stdout.splitlines()
    first = lines.index("== The jobs that gain the most ==") + 2
    assert [line[:1] for line in lines[first:first + 2]] == ["2", ""]
    assert "worst-hit" not in " ".join(lines) and "0.94% less node time" in " ".join(lines)
    assert "The jobs that gain the most" in iopulse.run(*flags, "64GiB", "--html").stdout
    assert ("The cheapest is today's. On it, the jobs need as much node time as today. The fastest "
            "has burst buffers of 64 GiB, filled at 4 GiB/s; on that, they need 0.94% less node"
            ) in " ".join(iopulse.run(*flags, "0,8GiB,64GiB,128GiB").stdout.split())


@pytest.mark.parametrize("flags, warns", [
    ((), True), (("--new-link", "4Gbit"), False), (("--new-link", "4Gbit,10Gbit"), True),
    (("--buffer-rate", "2GiB/s"), False)])
def test_it_warns_of_a_buffer_that_is_slower_than_the_link(iopulse, day, flags, warns):
    warnings = iopulse.run("simulate", *day, "--burst-buffer", "0,64GiB", *flags).stderr
    assert ("850 MiB/s is slower than a link of 10 Gbit/s" in warnings) == warns


@pytest.mark.parametrize("outside, warns", [(1, False), (9, True)])
def test_it_warns_if_most_of_the_load_is_of_no_job(iopulse, tmp_path, outside, warns):
    arguments = write_archive(tmp_path, [job("1", 0, 120, 1)],
                              {(1, 0): (0, 3 * GIB), (2, 0): (0, outside * GIB)})
    warnings = iopulse.run("simulate", *arguments).stderr
    assert "75% of the bytes are of no job" in warnings if warns else not warnings


def test_bytes_that_were_not_counted_are_not_zero(iopulse, tmp_path):
    (tmp_path / "c.csv").write_text("time,node,fs,write_bytes\n" + "".join(
        f"{MIDNIGHT + 60 * minute},n1,work,{minute * GIB}\n" for minute in range(3)))
    (tmp_path / "j.txt").write_text(f"JobID|Start|End|NodeList\n1|{MIDNIGHT}|{MIDNIGHT + 120}|n1\n")
    done = iopulse.run("simulate", "c.csv", "--jobs", "j.txt", "--new-link", "1Gbit",
                       "--format", "json")
    for name in "simulation", "simulation_verification":
        record = one(json_lines(done.stdout), name)
        assert (record["read_bytes"], record["write_bytes"]) == (None, 2 * GIB)
    assert "samples that lack the bytes read are modelled as having none: 2" in done.stderr


def test_short_jobs_can_be_left_out_and_still_load_the_storage(iopulse, tmp_path):
    arguments = write_archive(tmp_path, [job("1", 0, 120, 1), job("2", 0, 600, 2)],
                              {(1, 0): (10 * GIB, 0), (2, 0): (10 * GIB, 0)})
    found = one(iopulse.json("simulate", *arguments, "--storage", "1GiB/s", "--min-duration", "5m"),
                "simulation")
    assert (found["job"], found["io_seconds"]) == ("2", approx(20))


@pytest.mark.parametrize("flags, cheapest", [
    ((), {(128, 64), (512, 0)}),
    (("--link-price", 10, "--buffer-price", 1), {(512, 0)}),
    (("--link-price", 100, "--buffer-price", 1), {(128, 64)}),
    (("--max-slowdown", 1.02), {(512, 64), (1024, 0)}),
    (("--exceptions", "34%"), {(128, 0)}),
    (("--max-slowdown", 0.9), set()),
])
def test_a_sweep_finds_the_cheapest_machines_within_the_limit(iopulse, day, flags, cheapest):
    summaries = of_type(iopulse.json("simulate", *day, *SWEEP, *flags), "simulation_summary")
    assert len(summaries) == 6
    assert {(each["new_link"] / MIB, each["burst_buffer"] / GIB)
            for each in summaries if each["cheapest"]} == cheapest


def test_a_cost_is_that_of_all_nodes_and_the_storage(iopulse, day):
    records = iopulse.json("simulate", *day, "--new-link", "4Gbit", "--burst-buffer", "16GiB",
                           "--link-price", 30, "--buffer-price", 2, "--storage-price", 1000)
    assert one(records, "simulation_summary")["cost"] == approx(4 * (4 * 30 + 16 * 2) + 66000)


def test_csv_has_what_json_has(iopulse, day):
    flags = "simulate", *day, *SWEEP, "--fit"
    records = iopulse.json(*flags)
    rows = list(csv.DictReader(io.StringIO(iopulse.run(*flags, "--format", "csv").stdout)))
    assert len(rows) == len(records) == 4 + 1 + 6 * 4 + 6
    for row, record in zip(rows, records):
        assert {name for name, cell in row.items() if cell} == {
            name for name, value in record.items() if value is not None}
        for name, value in record.items():
            assert type(value) not in (int, float) or float(row[name]) == value
    assert {row["user"] for row in rows if row["job"] == "2"} == {"'=cmd()"}


def test_the_machine_can_come_from_a_file_and_flags_override_it(iopulse, day, tmp_path):
    (tmp_path / "site.conf").write_text("[simulate]\nlink = 2Gbps\nread_link = 4Gbit/s\n")
    for flags, links in ((), (4, 2)), (("--link", "1Gbit"), (1, 1)):
        found = one(iopulse.json("simulate", *day, "-c", "site.conf", *flags),
                    "simulation_verification")
        assert (found["read_link"] / GBIT, found["write_link"] / GBIT) == links


def test_a_database_on_the_command_line_gets_the_replay(iopulse, day, tmp_path):
    assert iopulse.json("simulate", *day, "--db", "io.db") == iopulse.json("simulate", *day)
    assert len(query(tmp_path / "io.db", "SELECT * FROM profiles")) == 3


def test_verification_counts_late_intervals_and_the_counters_errors(iopulse, tmp_path):
    """The link moves 120 GiB in an interval. What is left over makes the next one wrong too."""
    bursts = {(1, 0): (180 * GIB, 0), (2, 0): (0, 241 * GIB // 2)}
    arguments = write_archive(tmp_path, [job("1", 0, 600, 1, 2)], bursts)
    done = iopulse.run("simulate", *arguments, "--link", "1GiB/s", "--format", "json")
    found = one(json_lines(done.stdout), "simulation_verification")
    assert (found["intervals"], found["late_intervals"]) == (10, 1)
    for counter in "bytes", "ops":
        assert (found[f"read_{counter}_wrong"], found[f"write_{counter}_wrong"]) == (2, 2)
        assert found[f"read_{counter}_error"] == approx((1 / 3 + 1) / 10)
        assert found[f"write_{counter}_error"] == approx((1 / 241 + 1) / 10)
    assert "cannot finish 10% of the intervals in time" in done.stderr


def test_split_requests_are_an_error_of_the_counts_alone(iopulse, tmp_path):
    arguments = write_archive(tmp_path, [job("1", 0, 120, 1)], {(1, 0): (GIB, 0)}, request=16 * MIB)
    found = one(iopulse.json("simulate", *arguments), "simulation_verification")
    assert (found["read_bytes_error"], found["read_ops_error"]) == (0, 0.75)


def fitted(records):
    return {(each["part"], each["op"]): (each["rate"] and approx(each["rate"] / MIB), each["used"])
            for each in of_type(records, "simulation_fit")}


def test_the_archive_gives_the_least_rates_that_carry_it(iopulse, tmp_path):
    rates = {(1, 0): (250, 0), (2, 0): (250, 0), (1, 120): (0, 40), (2, 120): (0, 40),
             (2, 240): (0, 70), (1, 360): (300, 0)}
    arguments = write_archive(tmp_path, [job("1", 0, 480, 1, 2)], {
        place: [rate * 120 * MIB for rate in pair] for place, pair in rates.items()})
    done = iopulse.run("simulate", *arguments, "--fit", "--new-link", "1Gbit", "--format", "json")
    records = json_lines(done.stdout)
    assert fitted(records) == {("link", "read"): (300, True), ("link", "write"): (70, True),
                               ("storage", "read"): (500, True), ("storage", "write"): (80, True)}
    assert one(records, "simulation_verification")["late_intervals"] == 0
    assert "lower bounds" in done.stderr
    kept = iopulse.json("simulate", *arguments, "--fit", "--link", "1GiB/s")
    assert fitted(kept)["link", "read"] == (300, False)
    assert one(kept, "simulation_verification")["read_link"] == GIB


def test_reads_and_writes_that_came_together_need_more_of_the_storage(iopulse, tmp_path):
    """900 / 1200 + 100 / 400 is all of its time."""
    arguments = write_archive(tmp_path, [job("1", 0, 120, 1)],
                              {(1, 0): (900 * 120 * MIB, 100 * 120 * MIB)})
    rates = fitted(iopulse.json("simulate", *arguments, "--fit"))
    assert (rates["storage", "read"], rates["storage", "write"]) == ((1200, True), (400, True))


def probes(path, *runs):
    return save(path, [{"time": MIDNIGHT + 60 * number, "fs": "work", "motif": motif, "op": op,
                        "nodes": nodes, "bytes": size * GIB, "mibps": rate}
                       for number, (motif, op, nodes, size, rate) in enumerate(runs)])


def test_probes_give_the_rates_by_regression(iopulse, day, tmp_path):
    table = probes(tmp_path / "probes.csv",
                   ("large", "write", 1, 10, 200), ("large", "write", 1, 20, 400),
                   ("small", "write", 1, 1, 20), ("large", "read", 1, 10, 500),
                   ("large", "write", 32, 100, 4000), ("large", "read", 4, 100, 1990))
    slope = (10 * 10 / 200 + 20 * 20 / 400) / (10 * 10 + 20 * 20)
    # Four links of 500 MiB/s held the last probe back, so it does not tell the storage's rate.
    expected = {("link", "read"): (500, True), ("link", "write"): (1 / slope, True),
                ("storage", "read"): (1990, False), ("storage", "write"): (4000, True)}
    alone, records = (iopulse.json("simulate", table, *more, "--fit") for more in ((), day))
    assert fitted(alone) == fitted(records) == expected and len(alone) == 4
    assert of_type(records, "simulation")[0]["io_seconds"] == approx(6 * 1024 / 500)
    from_archive = iopulse.json("simulate", table, *day, "--fit-from", "archive")
    assert {each["source"] for each in of_type(from_archive, "simulation_fit")} == {"archive"}


def test_no_fitted_rate_is_below_what_a_probe_reached(iopulse, tmp_path):
    """One node wrote faster than sixteen, and four read faster than links of 10 Gbit/s could."""
    table = probes(tmp_path / "probes.csv", ("large", "write", 1, 10, 1000),
                   ("small", "write", 16, 1, 50), ("large", "read", 4, 100, 20000))
    records = iopulse.json("simulate", table, table, "--fit")
    assert fitted(records) == {("link", "read"): (5000, True), ("link", "write"): (1000, True),
                               ("storage", "read"): (20000, False),
                               ("storage", "write"): (1000, False)}
    assert [(each["lower_bound"], each["basis"]) for each in records] == [
        (True, 1), (True, 1), (False, 1), (True, 1)]


def test_the_page_joins_a_report_and_outlasts_the_next(iopulse, day, tmp_path):
    path = tmp_path / "out/simulation.html"
    iopulse.run("replay", *day, "--db", "io.db")
    iopulse.run("report", "--db", "io.db", "--out", "out")
    assert "No purchase has been tried" in path.read_text()
    iopulse.run("simulate", *day, *SWEEP, "--out", "out")
    page = path.read_text()
    cheapest = page.partition("The cheapest machines")[2].partition("</table>")[0]
    assert cheapest.count("<tr><td>") == 2 and "<td>1.07 Gbit/s</td><td>64 GiB</td>" in cheapest
    assert "Of 6 machines, 5 keep every job" in page and "Jobs over the limit" in page
    assert "onerror" in page and "<img" not in page and "<script" not in page
    assert all((path.parent / link).exists() for link in Outline(page).links - {"data:,"})
    iopulse.run("report", "--db", "io.db", "--out", "out")
    assert path.read_text() == page
    assert Outline(iopulse.run("simulate", *day, *SWEEP, "--html").stdout).links == {"data:,"}


def test_another_file_of_the_page_s_name_is_left_alone(iopulse, day, tmp_path):
    (tmp_path / "simulation.html").write_text("mine")
    done = iopulse.run("simulate", *day, "--out", ".", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "is not from a report" in done.stderr
    assert (tmp_path / "simulation.html").read_text() == "mine"


@pytest.mark.parametrize("flag, value, message", [
    ("--link", "0", 'expected a rate from 8.00 KiB/s to 8.00 TiB/s, got "0"'),
    ("--new-link", "4Gbit,0Gbit", 'expected a rate from 8.00 KiB/s to 8.00 TiB/s, got "0Gbit"'),
    ("--new-link", "10bit", "expected a rate from"),
    ("--link", "900TiB/s", "expected a rate from"),
    ("--storage", "0GiB/s", "expected a rate from"),
    ("--storage", "-1GiB/s", 'expected a rate such as 66GiB/s, got "-1GiB/s"'),
    ("--link", "fast", 'expected a rate such as 10Gbit or 850MiB/s, got "fast"'),
    ("--link", "1Gbit,2Gbit", "expected a rate such as"),
    ("--link", "10", '"10" has no unit'),
    ("--link", "10G", '"10G" could be bits or bytes'),
    ("--new-link", "1Gbit,", 'expected a rate such as 10Gbit or 850MiB/s, got ""'),
    ("--burst-buffer", "64", '"64" has no unit; expected a size such as 16GiB'),
    ("--burst-buffer", "16,64GiB", '"16" has no unit'),
    ("--burst-buffer", "4Gbit", "expected a size such as"),
    ("--page-pool", "1024", '"1024" has no unit'),
    ("--exceptions", "5", "expected a share below 100%"),
    ("--growth", "5000", "expected a factor from 0.001 to 1000"),
    ("--records", "profile", "expected simulation, simulation_summary"),
])
def test_a_bad_value_is_refused_with_its_flag(iopulse, day, flag, value, message):
    done = iopulse.run("simulate", *day, flag, value, check=False)
    assert (done.returncode, done.stdout) == (2, "") and f"{flag}: {message}" in done.stderr


def test_input_that_cannot_drive_the_model_is_named(iopulse, day):
    for flags, message in [(("--fs", "home"), 'samples of a file system named "home"'),
                           (("--max-gap", "1m"), "all samples span more than --max-gap"),
                           (("--fit-from", "probes"), "there are no probes in the input")]:
        done = iopulse.run("simulate", *day, *flags, check=False)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    table = probes(iopulse.folder / "probes.csv", ("large", "read", 1, 1, 500))
    assert "only probes; --fit" in iopulse.run("simulate", table, check=False).stderr
    done = iopulse.run("simulate", day[0], "--new-link", "1Gbit", "--format", "json")
    assert "name the job table with --jobs" in done.stderr
    assert one(json_lines(done.stdout), "simulation_summary")["io_ratio_mean"] is None


@pytest.mark.parametrize("interval, read, doubts", [
    (120, 0, []), (120, GIB, ["cached reads"]), (600, 0, ["samples are 600 s long"])])
def test_it_warns_of_cached_reads_and_long_samples(iopulse, tmp_path, interval, read, doubts):
    arguments = write_archive(tmp_path, [job("1", 0, 3600, 1)], {(1, 0): (read, GIB)}, interval)
    lines = iopulse.run("simulate", *arguments).stderr.splitlines()
    assert len(lines) == len(doubts) and all(doubt in line for doubt, line in zip(doubts, lines))


def test_only_the_clients_of_lustre_drive_it(iopulse):
    iopulse.run("synth", "site", "--lustre", "--nodes", 32, "--duration", "1h")
    arguments = "site/lustre.log", "--jobs", "site/sacct.txt"
    clients, = [total["all"] for total in of_type(iopulse.json("replay", *arguments), "totals")
                if total["side"] == "client"]
    summary = one(iopulse.json("simulate", *arguments), "simulation_summary")
    for name in "read_bytes", "write_bytes":
        assert summary[f"served_{name}"] == approx(clients[name], rel=1e-9)


def test_output_that_cannot_be_written_is_a_failure(iopulse, day):
    with open("/dev/full", "w") as full:
        done = subprocess.run(iopulse.command("simulate", *day, *SWEEP, "--html"), stdout=full,
                              stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1 and "standard output: " in done.stderr


def check_set_ups(iopulse, *arguments):
    """Returns the verification and the warnings."""
    for link, buffer, slower in THESIS:
        done = iopulse.run("simulate", *arguments, "--new-link", link, "--burst-buffer", buffer,
                           "--format", "json")
        records = json_lines(done.stdout)
        summary, found = one(records, "simulation_summary"), one(records, "simulation_verification")
        for op in "read", "write":
            assert summary[f"served_{op}_bytes"] == approx(found[f"{op}_bytes"], rel=1e-9)
        # A job that only reads is as much slower as its link.
        assert summary["io_ratio_max"] == approx(slower, rel=0.01)
        assert 1 < summary["runtime_ratio_mean"] < summary["io_ratio_mean"] < slower
    return found, done.stderr


def test_the_thesis_s_set_ups_on_a_day_of_600_nodes(iopulse):
    iopulse.run("synth", "day", "--nodes", 600)
    found, _ = check_set_ups(iopulse, "day/mmpmon.log", "--jobs", "day/sacct.txt")
    assert (found["nodes"], found["late_intervals"]) == (600, 0) and found["intervals"] > 430000


def test_the_thesis_s_set_ups_on_the_stampede_day(iopulse, shared):
    folder = shared / "data/tacc-stats/stampede-2013-10-01"
    found, warnings = check_set_ups(iopulse, folder)
    totals = of_type(iopulse.json("replay", folder), "totals")
    assert found["read_bytes"] == sum(total["all"]["read_bytes"] for total in totals)
    assert (found["nodes"], found["read_ops_wrong"], found["read_ops_error"]) == (13, None, None)
    assert "cached reads" in warnings and "samples are 600 s long" in warnings
