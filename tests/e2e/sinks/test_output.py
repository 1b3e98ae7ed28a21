"""Tables, CSV and the terminal."""

import csv
import io
import os
import pty
import subprocess

from archives import MIB, MIDNIGHT, Archive, reading_line
from harness import environment, json_lines, of_type, query
from small import JOB, WRITTEN, small_archive

HOSTILE = b"=cmd(\"x\", 'y'); \x1b[2J caf\xe9"


def test_the_table_has_units(iopulse, tmp_path):
    lines = iopulse.run("replay", *small_archive().write(tmp_path)).stdout.splitlines()
    assert lines[0].split()[:4] == ["JOB", "USER", "NAME", "NODES"]
    assert " ".join(lines[1].split()) == \
        "7 u1 solver 2 2023-11-14 00:01:00 4m00s work 0 B 800 MiB 3.33 MiB/s 800 0 100% - 1 1.00"
    assert " ".join(lines[4].split()[5:]) == "0 B 1.17 GiB 0 1.20k 0 0 33%"
    assert "cache hits" in lines[-1]


def test_csv_is_one_table(iopulse, tmp_path):
    text = iopulse.run("replay", *small_archive().write(tmp_path), "--format", "csv").stdout
    profile, totals = csv.DictReader(io.StringIO(text), strict=True)
    assert (profile["type"], profile["write_bytes"], profile["read_small_fraction"],
            profile["all_write_bytes"]) == ("profile", str(WRITTEN), "", "")
    assert (totals["type"], totals["fs"], totals["all_write_bytes"]) == \
        ("totals", "work", str(1200 * MIB))


def test_a_job_name_stays_text(iopulse, tmp_path):
    flags = small_archive().write(tmp_path)
    table = tmp_path / "sacct.txt"
    table.write_bytes(table.read_bytes().replace(b"solver", HOSTILE))
    as_text = HOSTILE[:-1].decode() + "\\xe9"
    printable = as_text.replace("\x1b", "\\x1b")
    assert iopulse.json("replay", *flags, "--db", "io.db")[0]["name"] == as_text
    assert query(tmp_path / "io.db", "SELECT name FROM profiles") == [{"name": as_text}]
    text = iopulse.run("jobs", "--db", "io.db", "--format", "csv").stdout
    assert next(csv.DictReader(io.StringIO(text)))["name"] == "'" + printable
    assert printable in iopulse.run("job", "7", "--db", "io.db").stdout
    assert "\x1b" not in iopulse.run("jobs", "--db", "io.db").stdout


def test_a_file_sink_beside_standard_output(iopulse, tmp_path):
    flags = [*small_archive().write(tmp_path), "-o", "json.path=all.jsonl",
             "-o", "csv.path=all.csv"]
    for _ in range(2):
        assert iopulse.run("replay", *flags).stdout.startswith("JOB")
    assert len(of_type(json_lines((tmp_path / "all.jsonl").read_text()), "profile")) == 2
    assert (tmp_path / "all.csv").read_text().count("type,") == 1


def test_a_csv_file_that_is_added_to_keeps_its_columns(iopulse, tmp_path):
    old = tmp_path / "old.csv"
    old.write_text("type,write_bytes,gone,job\nprofile,5,x,6\n")
    flags = [*small_archive().write(tmp_path), "--records", "profile", "-o", f"csv.path={old}"]
    said = iopulse.run("replay", *flags).stderr
    assert old.read_text().splitlines()[1:] == ["profile,5,x,6", f"profile,{WRITTEN},,7"]
    assert "old.csv lacks" in said and "such as cluster" in said

    old.write_text("my notes\n")
    done = iopulse.run("replay", *flags, check=False)
    assert done.returncode == 1 and "old.csv: it does not begin with a header" in done.stderr
    assert old.read_text() == "my notes\n"


def test_load_has_rates_and_who_caused_them(iopulse, tmp_path):
    archive = small_archive()
    del archive.lines[-1]
    loads = iopulse.json("replay", *archive.write(tmp_path), "--records", "load")
    assert [(load["start"] - MIDNIGHT, load["heard"], round(load["rate"]["write_bytes"] * 60 / MIB))
            for load in loads] == [*((start, 1, 200) for start in range(0, 300, 60)),
                                   (300, 0.5, 100)]
    [job], [user] = loads[1]["jobs"], loads[1]["users"]
    assert (job["job"], job["rank_bytes"], job["rank_meta"], job["write_ops"]) == \
        ("7", 1, None, 200)
    assert (user["user"], user["write_bytes"]) == (JOB.user, 200 * MIB)
    assert loads[0]["jobs"] == [] and loads[0]["latency"]["write"] is None


def test_at_a_set_speed_profiles_grow(iopulse, tmp_path):
    profiles = of_type(iopulse.json("replay", *small_archive().write(tmp_path), "--speed", "200",
                                    "-o", "profile.period=60s"), "profile")
    assert [profile["final"] for profile in profiles] == [False] * (len(profiles) - 1) + [True]
    assert 0 < profiles[0]["write"]["bytes"] < profiles[-1]["write"]["bytes"] == WRITTEN
    for profile in profiles:
        assert profile["write"]["bytes"] == profile["seconds"] / 60 * 200 * MIB


def test_a_progress_bar_only_on_a_terminal(iopulse, tmp_path):
    flags = small_archive().write(tmp_path)
    ours, theirs = pty.openpty()
    subprocess.run(iopulse.command("replay", *flags), stdout=subprocess.DEVNULL, stderr=theirs,
                   check=True, env=environment({}))
    os.close(theirs)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    assert "replaying [###" in shown and shown.endswith("\r\x1b[K")
    assert iopulse.run("replay", *flags).stderr == ""


def test_load_says_that_its_first_interval_was_heard_only_in_part(iopulse, tmp_path):
    lines = [reading_line("ion001", "work", MIDNIGHT + 45 + 60 * minute, write_bytes=MIB * minute)
             for minute in range(3)]
    loads = iopulse.json("replay", *Archive(lines, [JOB]).write(tmp_path), "--records", "load")
    assert [load["heard"] for load in loads] == [0.25, 1, 0.75]
