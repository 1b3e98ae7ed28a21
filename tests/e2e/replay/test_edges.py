"""Archives and job tables that do not quite agree."""

import gzip

import pytest

from archives import MIB, MIDNIGHT, Archive, reading_line
from harness import query
from small import JOB, small_archive, written_by_job

HEADER = "Cluster|JobID|Start|End|NodeList\n"


def tacc(tmp_path, *records):
    """Each record is (second, job, mark or None, bytes written so far)."""
    header = "$tacc_stats 1.0.5\n$hostname n1\n!llite write_bytes,E\n"
    (tmp_path / "tacc").write_text(header + "".join(
        f"\n{MIDNIGHT + second} {job}\n" + (f"%{mark} {job}\n" if mark else "") +
        f"llite /work {written}\n" for second, job, mark, written in records))
    return tmp_path / "tacc"


def table(tmp_path, *rows):
    (tmp_path / "table").write_text(HEADER + "".join(
        f"c1|{job}|{MIDNIGHT + start}|{end and MIDNIGHT + end}|{nodes}\n"
        for job, start, end, nodes in rows))
    return ["--jobs", tmp_path / "table"]


def test_marks_in_one_second_keep_their_order(iopulse, tmp_path):
    log = tacc(tmp_path, (0, 5, "begin", 0), (600, 5, "end", 1), (600, 6, "begin", 11),
               (600, 6, "end", 111), (600, 7, "begin", 1111), (600, 7, None, 11111),
               (1200, 7, "end", 111111))
    for logs in [log], [log, log]:
        records = iopulse.json("replay", *logs, "--strict")
        assert written_by_job(records) == {"5": 1, "6": 100, "7": 110000}
        assert records[-1]["unattributed"]["write_bytes"] == 1010


def test_a_job_id_counts_just_outside_the_tables_times(iopulse, tmp_path):
    log = tacc(tmp_path, (590, 5, "begin", 0), (597, 5, None, 1), (1200, 5, None, 11),
               (1205, 5, "end", 111))
    assert written_by_job(iopulse.json("replay", log, *table(tmp_path, (5, 600, 1200, "n1")),
                                       "--strict")) == {"5": 111}


def test_job_ids_reveal_the_wrong_time_zone(iopulse, tmp_path):
    log = tacc(tmp_path, *((600 * step, 5, None, step) for step in range(13)))
    said = iopulse.refusal("replay", log, *table(tmp_path, (5, 3600, 10800, "n1")))
    assert "5 of the 12 samples that name a job" in said and "--timezone" in said


def test_adding_a_job_table_stores_no_job_twice(iopulse, tmp_path):
    log = tacc(tmp_path, (0, 5, "begin", 0), (600, 5, "end", 9))
    for jobs in [], table(tmp_path, (5, 1, 600, "n1")):
        iopulse.run("replay", log, *jobs, "--db", "io.db")
    assert query(tmp_path / "io.db", "SELECT write_bytes FROM profiles") == [{"write_bytes": 9}]
    assert written_by_job(iopulse.json("job", "5", "--db", "io.db")) == {"5": 9}


@pytest.mark.parametrize("order", [list, reversed])
def test_a_known_end_beats_a_profile_that_ran_past_it(iopulse, tmp_path, order):
    log = small_archive().write(tmp_path)[0]
    for end in order([None, 120]):
        iopulse.run("replay", log, *table(tmp_path, (7, 60, end, "ion001")), "--db", "io.db")
    assert written_by_job(iopulse.json("jobs", "--db", "io.db")) == {"7": 100 * MIB}


def test_another_nodes_clock_does_not_stretch_a_running_job(iopulse, tmp_path):
    strays = [reading_line("ion002", "work", MIDNIGHT + 10**8 + second) for second in (0, 60)]
    log = Archive(small_archive().lines + strays, []).write(tmp_path)[0]
    profile = iopulse.json("replay", log, *table(tmp_path, (7, 60, None, "ion001")))[0]
    assert (profile["seconds"], profile["intensity"]) == (300, 1)


def test_a_gap_at_the_start_is_not_taken_for_the_interval(iopulse, tmp_path):
    archive = small_archive(minutes=[0, *range(50, 60)],
                            jobs=[JOB._replace(start=MIDNIGHT + 3000, end=MIDNIGHT + 3300)])
    assert iopulse.json("replay", *archive.write(tmp_path))[0]["interval"] == 60


def test_losses_are_explained(iopulse, tmp_path):
    flags = small_archive().write(tmp_path)
    assert "12 samples span more than --max-gap" in \
        iopulse.run("replay", *flags, "--max-gap", "59s").stderr


def test_a_broken_file_in_a_folder_is_named(iopulse, tmp_path):
    small_archive().write(tmp_path / "logs")
    (tmp_path / "logs/cut.gz").write_bytes(gzip.compress(small_archive().log.encode())[:90])
    assert "logs/cut.gz: it is damaged or cut short" in iopulse.refusal("replay", "logs")
