"""Input that is wrong gets a message with place and cause, and the rest still counts."""

import gzip

import pytest

from archives import MIB, MIDNIGHT, Archive, reading_line
from harness import json_lines, of_type
from small import JOB, NODES, WRITTEN, small_archive, written_by_job

GOOD = reading_line("ion001", "work", MIDNIGHT + 90, write_bytes=150 * MIB, write_ops=150)


def replay(iopulse, tmp_path, archive, *flags):
    return iopulse.run("replay", *archive.write(tmp_path), "--format", "json", *flags, check=False)


@pytest.mark.parametrize("line, cause", [
    ("kernel: out of memory\n", "not a line of mmpmon -p"),
    (GOOD[:GOOD.index("_rdc_")] + "\n", "_rdc_ is missing"),
    (GOOD[:GOOD.index("_rdc_")] + GOOD, "expected a key such as _br_"),
    (GOOD[:-1] + " _bw_ 5\n", "_bw_ appears twice"),
    (GOOD.replace("_br_ 0", "_br_ -1"), '_br_ is not a count: "-1"'),
    (GOOD.replace("_br_ 0", "_br_ 12x"), '_br_ is not a count: "12x"'),
    (GOOD.replace("_br_ 0", f"_br_ {2**64 + 5}"), "_br_ is not a count"),
    (GOOD.replace("_tu_ 0", "_tu_ 1000000"), "_tu_ is out of range"),
    (GOOD.replace("_rc_ 0", "_rc_ 13"), "error code 13"),
    (GOOD.replace("ion001", "n" * 256), "expected a name of 1 to 255 bytes"),
    (GOOD.replace("_oc_", "\0_oc_"), "NUL byte"),
    pytest.param("x" * (5 << 20) + "\n", "longer than 4 MiB", id="long"),
])
def test_a_bad_line_is_skipped_and_named(iopulse, tmp_path, line, cause):
    archive = small_archive()
    archive.lines.insert(4, line)
    done = replay(iopulse, tmp_path, archive)
    assert done.returncode == 0
    assert "mmpmon.log:5: skipped: " in done.stderr and cause in done.stderr
    assert written_by_job(json_lines(done.stdout)) == {"7": WRITTEN}


@pytest.mark.parametrize("order, line", [(list, 10), (reversed, 18)])
def test_a_rise_that_no_node_can_make_is_skipped_and_named(iopulse, tmp_path, order, line):
    """Nine of them are more than a total can hold. 2^51 in a minute is still plausible."""
    lines = [reading_line(f"ion00{node}", "work", MIDNIGHT + 60 * minute + node, write_bytes=count)
             for minute, count in enumerate([0, 2**60, 2**60 + 2**51]) for node in range(1, 10)]
    (tmp_path / "log").write_text("".join(order(lines)))
    done = iopulse.run("replay", "log", "--format", "json", "--records", "totals")
    assert f"log:{line}: skipped: a counter rose by more than 2^46 a second" in done.stderr
    assert "4 more lines or files were skipped, 9 in all" in done.stderr
    assert json_lines(done.stdout)[-1]["all"]["write_bytes"] == 9 * 2**51


def test_so_is_such_an_amount_in_a_table(iopulse, tmp_path):
    (tmp_path / "io.csv").write_text("node,fs,t0,t1,write_bytes\n" + "".join(
        f"n1,work,{MIDNIGHT + 60 * i},{MIDNIGHT + 60 * i + 60},{amount}\n"
        for i, amount in enumerate([5, 2**60, 7])))
    done = iopulse.run("replay", "io.csv", "--format", "json", "--records", "totals")
    assert "io.csv:3: skipped: a counter rose by more than" in done.stderr
    assert json_lines(done.stdout)[-1]["all"]["write_bytes"] == 12


@pytest.mark.parametrize("order", [list, reversed])
def test_the_first_few_are_told_and_the_rest_counted_once(iopulse, tmp_path, order):
    archive = Archive([line for good in order(small_archive().lines) for line in (good, "?\n")],
                      [JOB])
    said = replay(iopulse, tmp_path, archive).stderr.splitlines()
    assert [line.split(":")[2] for line in said[:-1]] == ["2", "4", "6", "8", "10"]
    assert said[-1] == "iopulse: 9 more lines or files were skipped, 14 in all"


def test_strict_fails_and_stores_nothing(iopulse, tmp_path):
    archive = small_archive()
    archive.lines.append("?\n")
    done = replay(iopulse, tmp_path, archive, "--strict", "--db", "io.db")
    assert (done.returncode, done.stdout) == (1, "")
    assert not (iopulse.folder / "io.db").exists()


def test_a_cut_last_line_counts_only_if_no_counter_fell(iopulse, tmp_path):
    lines = [reading_line("ion001", "work", MIDNIGHT + second, inode_update=count)
             for second, count in [(0, 100), (60, 250)]]
    job = JOB._replace(start=MIDNIGHT)
    for cut, expected in [(1, [150]), (2, [])]:
        done = replay(iopulse, tmp_path, Archive([lines[0], lines[1][:-cut]], [job]))
        assert [totals["all"]["meta_ops"]
                for totals in of_type(json_lines(done.stdout), "totals")] == expected
        assert ("mmpmon.log:2: skipped: a counter fell" in done.stderr) == (not expected)


def test_a_cut_compressed_file_is_refused(iopulse, tmp_path):
    packed = gzip.compress(small_archive(minutes=range(3000)).log.encode())
    (tmp_path / "cut.gz").write_bytes(packed[:len(packed) // 2])
    done = iopulse.run("replay", "cut.gz", *small_archive().write_jobs(tmp_path), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cut.gz: it is damaged or cut short" in done.stderr


@pytest.mark.parametrize("contents, message", [
    (b"Dear colleague,\n", " mmpmon, "),
    (bytes(range(256)) * 9, "input: not in a known format"),
    (b"", "the input is empty"),
    (b"\n \n", "the input is empty"),
    (gzip.compress(b""), "the input is empty"),
    (b"8 0 sda 1 0 8 1 2 0 16 1 0 5 9\n", "has no time"),
    (b"JobID|Start|End|NodeList\n1|100|200|n1\n", "no counter readings"),
    (None, "input: No such file or directory"),
], ids=range(8))
def test_input_without_counters_fails(iopulse, tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "input").write_bytes(contents)
    done = iopulse.run("replay", "input", "--db", "io.db", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert not (tmp_path / "io.db").exists()


@pytest.mark.parametrize("contents, message", [
    (None, "table: No such file or directory"),
    ("", "table: there is no job table in it"),
    ("1|100|200|n1\n", "needs its header line, or --columns"),
    ("JobID|JobName|State\n1|a|COMPLETED\n", "has no Start column; make it with sacct"),
    (GOOD, "expected a job table, got mmpmon counters"),
])
def test_an_unusable_job_table_fails(iopulse, tmp_path, contents, message):
    log = small_archive().write(tmp_path)[0]
    if contents is not None:
        (tmp_path / "table").write_text(contents)
    done = iopulse.run("replay", log, "--jobs", "table", check=False)
    assert done.returncode == 1 and message in done.stderr


def test_without_a_job_table_all_is_unattributed(iopulse, tmp_path):
    done = iopulse.run("replay", small_archive().write(tmp_path)[0], "--format", "json")
    [totals] = json_lines(done.stdout)
    assert totals["unattributed"]["write_bytes"] == totals["all"]["write_bytes"] == 1200 * MIB
    assert "there is no job table" in done.stderr and "--jobs" in done.stderr


def test_the_wrong_time_zone_is_suspected(iopulse, tmp_path):
    done = replay(iopulse, tmp_path, small_archive(), "--timezone", "America/Chicago")
    assert "matches no time of the counters" in done.stderr and "time zone" in done.stderr
    assert (done.returncode, done.stdout) == (1, "")


def test_a_domain_suffix_is_found_and_can_be_cut(iopulse, tmp_path):
    archive = Archive([line.replace(" _rc_", ".hpc.example _rc_")
                       for line in small_archive().lines], [JOB])
    for flags in [], ["--strip-domain"]:
        done = replay(iopulse, tmp_path, archive, *flags)
        assert (written_by_job(json_lines(done.stdout)), done.stderr) == ({"7": WRITTEN}, "")


def test_other_nodes_are_named(iopulse, tmp_path):
    done = replay(iopulse, tmp_path, small_archive([JOB._replace(nodes=("ion009",))]), "--strict")
    assert done.returncode == 1
    assert f'matches no node of the counters: it has "ion009" and they have "{NODES[0]}"' \
        in done.stderr
