"""Fullness from the servers' own files, to the database and `filesystems`."""

import pytest

from harness import of_type, query
from lustre import START, as_lctl, levels_of, stamped
from reference import mismatches
from snapshots import parts, pick, read

KIB = 1024


def server(target, free):
    return levels_of(target, kbytestotal=1000, kbytesfree=free, kbytesavail=free, filestotal=80,
                     filesfree=free // 10)


@pytest.mark.parametrize("form", [parts, as_lctl])
def test_the_targets_of_several_servers_are_put_together(iopulse, tmp_path, form):
    log = stamped([(START, server("w-OST0000", 900)), (START + 1, server("w-OST000a", 500)),
                   (START + 2, server("w-MDT0000", 600)), (START + 60, server("w-OST0000", 700)),
                   (START + 3600, {**server("w-OST0000", 300), **server("w-OST000a", 100)})], form)
    records, said = read(iopulse, "replay", log, "--records", "fullness", "--db", "io.db")
    assert "skipped" not in said
    assert mismatches([
        {"bytes_total": 2000 * KIB, "bytes_used": 800 * KIB, "bytes_share": 0.4, "files_total": 80,
         "files_used": 20, "time": START + 60, "targets": [
             {"target": "w-MDT0000", "metadata_target": True, "files_share": 0.25},
             {"target": "w-OST0000", "bytes_share": 0.3},
             {"target": "w-OST000a", "bytes_share": 0.5}]},
        {"bytes_used": 1600 * KIB, "bytes_available": 400 * KIB, "files_total": None}],
        records) == []
    assert query(tmp_path / "io.db", "SELECT bytes_used FROM fullness ORDER BY start") == [
        {"bytes_used": 800 * KIB}, {"bytes_used": 1600 * KIB}]
    assert pick(of_type(iopulse.json("filesystems", "--db", "io.db"), "fullness"), "fs",
                "bytes_share") == [("w", 0.8)]
    assert "w-OST000a (90%)" in iopulse.run("filesystems", "--db", "io.db").stdout


@pytest.mark.parametrize("free", ["-1", "many", str(1 << 60)])
def test_a_bad_level_is_unknown_and_not_zero(iopulse, free):
    records, said = read(iopulse, "parse",
                         as_lctl(levels_of("w-OST0000", kbytestotal=1000, kbytesfree=free)))
    assert pick(records, "bytes_total", "bytes_used") == [(1000 * KIB, None)]
    assert "w-OST0000" in said and free in said


def test_a_level_that_was_cut_short_is_unknown(iopulse):
    text = as_lctl(levels_of("w-OST0000", kbytestotal=1000, kbytesfree=900))
    records, _ = read(iopulse, "parse", f"# iopulse {START}\n{text[:-2]}# iopulse {START + 9}\n")
    assert pick(records, "bytes_total", "bytes_used") == [(1000 * KIB, None)]
