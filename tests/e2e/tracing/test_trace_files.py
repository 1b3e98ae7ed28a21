"""The traces of Darshan, IOSIG and iopulse itself, as `parse` and `replay` read them."""

import gzip
import re
import struct
from collections import Counter

import pytest

from harness import ROOT, json_lines, of_type
from tracing import accesses, columns

DXT, IOSIG = (ROOT / "tests/fuzz/seeds" / name for name in ("dxt.txt", "iosig.txt"))
GOLDEN = ROOT / "tests/golden/v1/tracer/solver.iotrace"
START = 1700000000


def test_dxt(iopulse):
    assert columns(accesses(iopulse, DXT, job="77", fs="/scratch", file="/scratch/a b, c"),
                   "layer", "rank", "host", "op", "offset", "size", "start", "end") == [
        ("posix", 1, "n1", "write", 0, 4000000, START + 0.5, START + 1.5),
        ("posix", 1, "n1", "write", 5000000000, 100, START + 1.7, START + 1.7),
        ("posix", 1, "n1", "read", 10, 6000000, START + 2, START + 4),
        ("mpiio", 2, "n2", "write", 0, 4000100, START + 0.4999, START + 1.7001)]


def test_each_form_of_iosig(iopulse, tmp_path):
    (tmp_path / "posix_trace_rank-7.out").write_bytes(IOSIG.read_bytes())
    assert columns(accesses(iopulse, "posix_trace_rank-7.out"), "layer", "process", "rank", "file",
                   "op", "offset", "size", "start", "end") == [
        ("mpiio", 500, 2, "#0", "open", None, 0, START + 0.000001, START + 0.000002),
        ("mpiio", 500, 2, "#16", "read", 4096, 512, START + 0.1, START + 0.2),
        ("posix", 500, None, "#16", "read", 4096, 512, START + 0.1, START + 0.2),
        ("mpiio", 500, 2, "#16", "seek", 8192, 0, 0.25, None),
        ("mpiio", None, 2, "#16", "write", 8192, 64, 0.5, None),
        ("posix", None, 7, "/data/a b", "open", None, 0, 1, 1.00001),
        ("posix", None, 7, "/data/a b", "seek", 700, 0, 1.1, 1.10001),
        ("posix", None, 7, "/data/a b", "write", 700, 30, 1.2, 1.20001)]


def test_version_1_of_the_tracers_file(iopulse):
    expected = json_lines(GOLDEN.with_suffix(".jsonl").read_text())
    found = iopulse.json("parse", "--strict", GOLDEN)
    assert len(found) == len(expected)
    assert all(old.items() <= new.items() for old, new in zip(expected, found))


@pytest.mark.parametrize("path", [DXT, IOSIG, GOLDEN], ids=lambda path: path.name)
def test_however_it_was_saved(iopulse, tmp_path, path):
    text, expected = path.read_text(), accesses(iopulse, path)
    for data, copies in [(text.replace("\n", "\r\n").encode("utf-16"), 1),
                         (gzip.compress(text.encode("utf-8-sig")), 1),
                         ((text if path == GOLDEN else text.replace("\n", " \n")).encode(), 1),
                         ((text + "\0" * 5000 + text).encode(), 2)]:
        (tmp_path / "saved").write_bytes(data)
        assert accesses(iopulse, "saved") == expected * copies


@pytest.mark.parametrize("path, line", [(GOLDEN, "#job "), (DXT, "# jobid: ")])
def test_an_empty_job_id_is_none(iopulse, tmp_path, path, line):
    (tmp_path / "nameless").write_text(re.sub(f"{line}.+", line, path.read_text()))
    found = iopulse.json("parse", "--strict", "nameless")
    assert {(each["type"], each["job"]) for each in found} == {("access", None)}


@pytest.mark.parametrize("path, old, new, lost, message", [
    (DXT, "4000000 ", "4e6 ", 1, ':16: skipped: expected a length, got "4e6"'),
    (DXT, "2.0000      4.0000  [  3]", "2.0", 1, ":18: skipped: expected a time in seconds"),
    (IOSIG, "MPI_SEEK", "MPI_JUMP", 1, ':7: skipped: unknown operation "MPI_JUMP"'),
    (GOLDEN, "trace 1", "trace 2", None, ":1: skipped: the trace has version 2"),
    (GOLDEN, "\n+", "\n+~", None, "the trace is damaged here"),
    (GOLDEN, "\n+", "\n\0\0\0+", None, "the trace is damaged here"),
    (GOLDEN, "\n+", "\n+\0", None, "the trace is damaged here")])
def test_damage_gives_no_wrong_record(iopulse, tmp_path, path, old, new, lost, message):
    whole = of_type(iopulse.json("parse", path), "access")
    (tmp_path / "damaged").write_text(path.read_text().replace(old, new, 1))
    done = iopulse.run("parse", "damaged", "--format", "json")
    found = of_type(json_lines(done.stdout), "access")
    assert message in done.stderr and all(each in whole for each in found)
    assert len(found) == len(whole) - lost if lost else found == whole[:len(found)] != whole


@pytest.mark.parametrize("order", "<>")
def test_a_binary_darshan_log(iopulse, tmp_path, order):
    log = struct.pack(f"{order}8sq", b"3.41", 6567223) + bytes(range(256)) * 400
    (tmp_path / "job.darshan").write_bytes(log)
    (tmp_path / "packed").write_bytes(gzip.compress(log))
    done = iopulse.run("signature", "job.darshan", check=False, env={"PATH": tmp_path})
    assert done.returncode == 1
    assert "job.darshan: it is a binary Darshan log, and darshan-dxt-parser is not" in done.stderr

    def parse(script):
        stand_in = tmp_path / "darshan-dxt-parser"
        stand_in.write_text(f'#!/bin/sh -e\ncmp "$2" job.darshan\n{script}\n')
        stand_in.chmod(0o755)
        return iopulse.run("parse", "packed", "--input-format", "dxt",
                           env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert parse(f"cat {DXT}").stdout == iopulse.run("parse", DXT).stdout
    assert "DXT_ENABLE_IO_TRACE=1" in parse(f"head -7 {DXT}").stderr
    assert "darshan-dxt-parser: exit status 3: too new" in parse("echo too new >&2; exit 3").stderr


def profiles(iopulse, *args):
    return of_type(iopulse.json("replay", "--strict", "--detail", *args), "profile")


def test_the_profile_of_a_trace(iopulse):
    [profile] = profiles(iopulse, DXT, DXT)
    assert columns([profile], "job", "name", "fs", "nodes", "start", "end", "observed",
                   "opens") == [
        ("77", "solver", "posix:/scratch", 4, START, START + 4, 1, None)]
    assert columns([profile["read"], profile["write"]], "bytes", "ops", "bandwidth_max",
                   "small_fraction") == [(6000000, 1, 3000000, 0), (4000100, 2, 2000100, 0.5)]
    assert (profile["intensity"], profile["parallel"]) == (1, 0)
    assert columns(profile["by_node"], "node", "write_bytes") == [
        ("rank 0", 0), ("rank 1", 4000100), ("rank 2", 0), ("rank 3", 0)]
    [profile] = profiles(iopulse, DXT, "--layer", "mpiio")
    assert (profile["fs"], profile["read"]["bytes"], profile["write"]["bytes"]) == (
        "mpiio:/scratch", 0, 4000100)


def test_requests_without_offsets_keep_their_sizes_and_times(iopulse, tmp_path):
    (tmp_path / "dxt").write_text(re.sub(r"(X_MPIIO +2 +write +0 +)0", r"\1-1", DXT.read_text()))
    assert columns(accesses(iopulse, "dxt", layer="mpiio"), "offset", "size") == [(None, 4000100)]
    assert profiles(iopulse, "dxt", "--layer=mpiio") == profiles(iopulse, DXT, "--layer=mpiio")
    records = [each for each in iopulse.json("signature", "dxt") if each["layer"] == "mpiio"]
    assert [(each["type"], each["write"]["bytes"]) for each in records] == [("trace", 4000100)]
    assert "100% at offsets that the trace does not have" in iopulse.run("signature", "dxt").stdout
    iopulse.run("replay", "dxt", "--layer", "mpiio", "--db", "io.db")
    iopulse.run("job", 77, "--db", "io.db", "--page", "77.html")


@pytest.mark.parametrize("text", [
    DXT.read_text().replace("# DXT, file_id", "# *WARNING*: The DXT_POSIX module contains "
                            "incomplete data!\n# DXT, file_id", 1),
    DXT.read_text().replace("4000000 ", "4e6 ", 1), GOLDEN.read_text() + "!\n",
    GOLDEN.read_text() + "?3\n", GOLDEN.read_text()[:-1]], ids=range(5))
def test_an_incomplete_trace_gives_lower_bounds(iopulse, tmp_path, text):
    (tmp_path / "trace").write_text(text)
    found = of_type(iopulse.json("replay", "trace"), "profile")
    assert {(each["exact"], each["write"]["bytes_high"], *each["doubts"]) for each in found} == {
        (False, None, "lower_bound")}
    assert "lower bounds: the trace is incomplete" in iopulse.run("signature", "trace").stdout
    assert all(each["exact"] for each in profiles(iopulse, DXT) + profiles(iopulse, GOLDEN))


def test_a_call_through_a_view_is_one_request(iopulse):
    calls = accesses(iopulse, GOLDEN, layer="mpiio", op="write")
    [profile] = profiles(iopulse, GOLDEN, "--layer", "mpiio")
    assert profile["write"]["bytes"] == sum(each["size"] for each in calls)
    assert profile["write"]["ops"] == sum(not each["same_call"] for each in calls) < len(calls)
    assert (profile["opens"], profile["closes"], profile["meta"]["create"]) == (1, 1, 1)


def test_a_trace_beside_the_counters_of_its_job(iopulse, tmp_path):
    (tmp_path / "mmpmon.log").write_text("".join(
        f"_fs_io_s_ _n_ 10.0.0.1 _nn_ n1 _rc_ 0 _t_ {START + time} _tu_ 0 _cl_ c _fs_ scratch "
        f"_d_ 1 _br_ 0 _bw_ {size} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0\n"
        for time, size in [(0, 0), (4, 4000100)]))
    (tmp_path / "jobs").write_text(f"JobID|Start|End|NodeList\n77|{START}|{START + 4}|n[1-2]\n")
    found = profiles(iopulse, DXT, "mmpmon.log", "--jobs", "jobs")
    assert sorted((each["job"], each["fs"], each["nodes"], each["write"]["bytes"])
                  for each in found) == [("77", "scratch", 2, 4000100),
                                         ("77.trace", "posix:/scratch", 4, 4000100)]


def expected_totals(shared, folder):
    rows = [line.split("\t") for line in (shared / "data/EXPECTED.tsv").read_text().splitlines()]
    totals = {}
    for name, key, value in (row for row in rows if row[0].startswith(folder)):
        totals.setdefault(shared / "data" / name, Counter())[key] = int(value)
    assert len(totals) == 4
    return totals.items()


def test_real_darshan_traces(iopulse, shared):
    for path, expected in expected_totals(shared, "darshan-dxt-text/"):
        found = Counter()
        for layer in "posix", "mpiio":
            for profile in profiles(iopulse, path, "--layer", layer):
                found.update({f"X_{layer.upper()} {op} {unit}": profile[op][unit]
                              for op in ("read", "write") for unit in ("ops", "bytes")
                              if profile["fs"].startswith(layer)})
        assert +found == expected


def test_real_iosig_traces(iopulse, shared):
    for path, expected in expected_totals(shared, "iosig/"):
        found = Counter()
        for each in accesses(iopulse, path):
            found.update({f"{each['routine']} ops": 1, f"{each['routine']} bytes": each["size"]})
        assert +found == expected
