"""Replay of TACC Stats raw files: Lustre client counters whose readings carry a job id."""

import csv
import gzip
from collections import defaultdict

import pytest

from archives import MIDNIGHT
from reference import DIRECTIONS, mismatches


def replay(iopulse, *paths):
    """The profiles in order of job and mount point, and the totals by mount point."""
    records = iopulse.json("replay", *paths)
    profiles = [record for record in records if record["type"] == "profile"]
    return (sorted(profiles, key=lambda profile: (profile["job"], profile["fs"])),
            {record["fs"]: record for record in records if record["type"] == "totals"})


def test_stampede_day_gives_the_exact_totals(iopulse, shared):
    folder = shared / "data" / "tacc-stats"
    with open(folder / "derived" / "jobs.tsv", newline="") as table:
        rows = {row["jobid"]: row for row in csv.DictReader(table, delimiter="\t")}
    columns = ("read_bytes", "write_bytes", "open", "close")
    expected = {job: [int(row[column]) for column in columns] for job, row in rows.items()}
    idle = [job for job, counts in expected.items() if not any(counts)]
    assert (len(rows), len(idle)) == (57, 1)
    del expected[idle[0]]

    profiles, totals = replay(iopulse, folder / "stampede-2013-10-01")
    per_mount = defaultdict(list)
    for profile in profiles:
        per_mount[profile["job"]].append([profile["read"]["bytes"], profile["write"]["bytes"],
                                          profile["opens"], profile["closes"]])
    assert {job: list(map(sum, zip(*counts))) for job, counts in per_mount.items()} == expected

    no_ops = dict.fromkeys(["ops", "iops_avg", "iops_max", "small_fraction"])
    for profile in profiles:
        row = rows[profile["job"]]
        facts = {"start": int(row["first_sample"]), "end": int(row["last_sample"]),
                 "nodes": int(row["hosts_seen"]), "read": no_ops, "write": no_ops}
        assert mismatches(facts, profile, path=f"job {profile['job']} on {profile['fs']}: ") == []

    assert set(totals) == {"/home1", "/work", "/scratch"}
    for fs, total in totals.items():
        for direction in DIRECTIONS:
            jobs = sum(profile[direction]["bytes"] for profile in profiles if profile["fs"] == fs)
            name = f"{direction}_bytes"
            assert jobs + total["unattributed"][name] == total["all"][name], (fs, name)


# What each llite counter gains per unit of work. No two are alike, so a wrong column shows.
PER_UNIT = {"read_bytes": 1000, "write_bytes": 70000, "dirty_pages_hits": 17, "open": 2,
            "close": 3, "getattr": 5, "setattr": 7}


def raw_file(host, readings, columns=tuple(PER_UNIT)):
    """Each reading is (second, job id, mark or None, units of work so far on /scratch)."""
    def llite(mount, units):
        return f"llite {mount} " + " ".join(str(PER_UNIT[name] * units) for name in columns)

    schema = " ".join(f"{name},E,U=B" if "bytes" in name else f"{name},E" for name in columns)
    lines = ["$tacc_stats 1.0.5", f"$hostname {host}.example.org", "$uname Linux x86_64",
             "$uptime 1000", f"!llite {schema}", "!osc read_bytes,E,U=B write_bytes,E,U=B"]
    for second, job, mark, units in readings:
        lines += ["", f"{MIDNIGHT + second} {job}"]
        if mark:
            lines.append(f"%{mark} {job}")
        # /home stays idle. osc is the same I/O one layer down, and must not be added.
        lines += [llite("/home", 9), llite("/scratch", units),
                  f"osc /scratch {units * 500} {units * 70000}"]
    return "\n".join(lines) + "\n"


def written(path, text):
    path.write_text(text)
    return path


def profile_for(job, units, start, end, nodes=1):
    return {"job": job, "fs": "/scratch", "side": "client", "nodes": nodes,
            "start": MIDNIGHT + start, "end": MIDNIGHT + end,
            "read": {"bytes": 1000 * units, "ops": None},
            "write": {"bytes": 70000 * units, "ops": None},
            "opens": 2 * units, "closes": 3 * units, "meta_ops": (5 + 7) * units}


def totals_for(units, unattributed):
    def counters(n):
        return {"read_bytes": 1000 * n, "write_bytes": 70000 * n, "opens": 2 * n, "closes": 3 * n}

    return {"/scratch": {"all": {**counters(units), "read_ops": None, "write_ops": None},
                         "unattributed": counters(unattributed)}}


ONE_JOB = [(0, 41, "begin", 100), (600, 41, None, 104), (900, 41, "end", 110)]


@pytest.mark.parametrize("columns", [list(PER_UNIT), list(reversed(PER_UNIT)), sorted(PER_UNIT)],
                         ids=["usual", "reversed", "sorted"])
def test_columns_come_from_the_schema_line(iopulse, tmp_path, columns):
    profiles, totals = replay(iopulse, written(tmp_path / "c1", raw_file("c1", ONE_JOB, columns)))
    assert mismatches([profile_for("41", 10, 0, 900)], profiles) == []
    assert mismatches(totals_for(10, 0), totals) == []


def test_io_between_two_jobs_is_unattributed(iopulse, tmp_path):
    readings = ONE_JOB + [(930, 42, "begin", 113), (1200, 42, "end", 133)]
    profiles, totals = replay(iopulse, written(tmp_path / "c1", raw_file("c1", readings)))
    expected = [profile_for("41", 10, 0, 900), profile_for("42", 20, 930, 1200)]
    assert mismatches(expected, profiles) == []
    assert mismatches(totals_for(33, 3), totals) == []


def test_job_id_zero_is_no_job(iopulse, tmp_path):
    readings = [(-1200, 0, None, 50), (-600, 0, None, 80), *ONE_JOB, (1200, 0, None, 111),
                (1800, 0, None, 115)]
    profiles, totals = replay(iopulse, written(tmp_path / "c1", raw_file("c1", readings)))
    assert mismatches([profile_for("41", 10, 0, 900)], profiles) == []
    assert mismatches(totals_for(65, 55), totals) == []


def test_job_spans_its_hosts_whatever_their_columns(iopulse, tmp_path):
    later = [(2, 41, "begin", 7), (600, 41, None, 8), (903, 41, "end", 12)]
    written(tmp_path / "c1", raw_file("c1", ONE_JOB))
    written(tmp_path / "c2", raw_file("c2", later, sorted(PER_UNIT)))
    profiles, totals = replay(iopulse, tmp_path)
    assert mismatches([profile_for("41", 15, 0, 903, nodes=2)], profiles) == []
    assert mismatches(totals_for(15, 0), totals) == []


def test_gzip_is_read_like_plain_text(iopulse, tmp_path):
    packed = tmp_path / "c1.gz"
    packed.write_bytes(gzip.compress(raw_file("c1", ONE_JOB).encode()))
    profiles, totals = replay(iopulse, packed)
    assert mismatches([profile_for("41", 10, 0, 900)], profiles) == []
    assert mismatches(totals_for(10, 0), totals) == []


def short_file(banner, schema, *rows):
    """Each of the rows is a reading of job 41."""
    return f"${banner}\n$hostname c1\n{schema}\n" + "".join(
        f"\n{MIDNIGHT + 600 * number}.000000 41 c1\n{row}\n" for number, row in enumerate(rows))


@pytest.mark.parametrize("banner", ["tacc_stats 2.3.5", "hpcperfstats 2.4"])
def test_every_metadata_operation_counts_once(iopulse, tmp_path, banner):
    keys = "write_bytes fsync readdir create mknod link symlink unlink mkdir rmdir rename".split()
    text = short_file(banner, "!llite " + " ".join(f"{key},E" for key in keys),
                      "llite /s" + " 0" * len(keys), "llite /s 9 1 2 3 40 5 6 7 8 9 10")
    [profile], _ = replay(iopulse, written(tmp_path / "c1", text), "--strict")
    assert profile["meta_ops"] == 1 + 2 + 40 + 5 + 6 + 7 + 8 + 9 + 10


@pytest.mark.parametrize("microseconds, opens", [(0, 70), (5, None)])
def test_microseconds_of_a_recent_lustre_are_no_counts(iopulse, tmp_path, microseconds, opens):
    text = short_file("tacc_stats 2.3.5", "!llite write,E write_bytes,E open,E unlink,E",
                      f"llite /s {microseconds} 1 10 10", f"llite /s {microseconds} 9 80 80")
    [profile], _ = replay(iopulse, written(tmp_path / "c1", text), "--strict")
    assert (profile["write"]["bytes"], profile["opens"], profile["meta_ops"]) == (8, opens, opens)


def test_what_version_1_never_counted_is_unknown(iopulse, tmp_path):
    text = short_file("tacc_stats 1.0.5", "!llite getattr,E unlink,E", "llite /s 3 0")
    [reading] = iopulse.json("parse", written(tmp_path / "c1", text))
    assert reading["meta"] == {"stat": 3}


def test_the_names_tiers_and_missing_values_of_version_3(iopulse, tmp_path):
    schema = "!lustre_llite vfs_unlink_ops,E,R=S vfs_write_ops,E vfs_write_bytes,E,U=B"
    text = short_file("hpcperfstats 3.0", schema, *(
        f"lustre_llite /s {values}"
        for values in ("@full 5 1 100", "@fast 2 200", "@full -2 -2 -2", "@full 8 4 400")))
    [profile], totals = replay(iopulse, written(tmp_path / "c1", text), "--strict")
    assert (profile["meta_ops"], profile["write"]["ops"], profile["write"]["bytes"]) == (3, 3, 300)
    assert totals["/s"]["resets"] == 0


def test_disks_are_read_where_there_is_no_lustre(iopulse, tmp_path):
    schema = "!block rd_sectors,E,U=512B wr_sectors,E,U=512B\n!llite write_bytes,E"
    disks = [f"block sda {n} {2 * n}\nblock dm-0 {n} {2 * n}" for n in (1, 9)]
    alone = short_file("tacc_stats 2", schema, *disks)
    [profile], _ = replay(iopulse, written(tmp_path / "c1", alone))
    assert (profile["fs"], profile["read"]["bytes"], profile["write"]["bytes"]) == \
        ("local", 4096, 8192)
    both = short_file("tacc_stats 2", schema, *(f"{rows}\nllite /s 1" for rows in disks))
    assert list(replay(iopulse, written(tmp_path / "c1", both))[1]) == ["/s"]
    neither = written(tmp_path / "c1", short_file("tacc_stats 2", "!cpu user,E", "cpu 0 5"))
    assert "has no rows of a Lustre client or of disks" in iopulse.run("parse", neither).stderr
