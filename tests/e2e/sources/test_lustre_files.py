"""Lustre's captures and field cases, and each kind of fault in a text of our own."""

import random
import re
from collections import Counter

import pytest

from harness import of_type
from lustre import (NEW, OLD, OLDEST, START, as_lctl, entry, every_step, job_stats, operations_of,
                    path_of, stamped, stats, writes)
from snapshots import expected_in, parts, pick, read, total, totals

OST = "work-OST0000"
KEYS = {"read_bytes samples": "read_ops", "read_bytes sum": "read_bytes",
        "write_bytes samples": "write_ops", "write_bytes sum": "write_bytes",
        "open samples": "opens", "close samples": "closes"}


def readings(iopulse, path):
    return of_type(iopulse.json("parse", path, "--strict"), "reading")


def written(records):
    return {record["job"]: record["write"]["bytes"] for record in of_type(records, "profile")}


@pytest.mark.parametrize("folder", ["lustre-job_stats", "lustre-stats"])
def test_captures(iopulse, shared, folder):
    for path, expected in expected_in(shared, folder).items():
        found = readings(iopulse, path)
        sums = {"entries": len(found), "getattr samples": sum(r["meta"].get("stat", 0)
                                                              for r in found),
                **{name: sum(r[key] or 0 for r in found) for name, key in KEYS.items()}}
        assert {name: sums[name] for name in expected} == expected, path
        assert folder == "lustre-job_stats" or len(found) == 1, path


def test_captured_dumps_count_each_device_once_and_no_export(iopulse, shared):
    own = r"^(?:obdfilter\.([\w-]+)\.|mdt\.([\w-]+)\.md_|llite\.([\w-]+)\.)stats=\n((?:[^=]*\n)*)"
    paths = list((shared / "data/lustre-lctl").iterdir())
    assert paths
    for path in paths:
        text, records = path.read_text(), iopulse.json("parse", path, "--strict")
        expected = {}
        for *names, body in re.findall(own, text, re.M):
            lines = {words[0]: words for words in map(str.split, body.splitlines()) if words}
            expected["".join(names)] = [
                int(lines[name][column]) if name in lines else 0
                for name, column in (("read_bytes", 6), ("write_bytes", 6), ("getattr", 1))]
        found = of_type(records, "reading")
        assert sorted((r["node"] or r["device"], [r["read_bytes"], r["write_bytes"],
                                                  r["meta"]["stat"]])
                      for r in found if not r["mark"]) == sorted(expected.items()), path
        assert sum(r["mark"] == "entry" for r in found) == text.count("- job_id:"), path
        assert {g["node"]: g["bytes_total"] for g in of_type(records, "gauge")} == {
            target: 1024 * int(size) for target, size in re.findall(
                r"^[\w-]+\.(\S+-(?:OST|MDT)\w{4})\.kbytestotal=(\d+)", text, re.M)}, path


def test_field_cases_of_one_read(iopulse, shared):
    folder = shared / "cases/field/lustre_job_stats"
    assert pick(readings(iopulse, folder / "read-is-latency.txt"), "job", "read_ops", "read_bytes",
                "write_ops", "write_bytes", "read_time_us", "write_time_us") == [
        ("70012", 4, 262144, 2, 8192, 600, 900)]
    assert pick(readings(iopulse, folder / "new-header-and-hist.txt"), "job", "time", "read_bytes",
                "write_ops", "write_bytes") == [("70015", 1900000300, 0, 3, 2101248)]
    for name, ids in {
        "ids-must-not-collapse": ["tar.0", "rsync.0", "", "mesher", "70013", "gen70013.5150"],
        "odd-ids": ["kworker/u19:4.0", "70014:5150:fern07", "my solver.5150", "old - tool.5150",
                    "@probe.5150", r"caf\xc3.5150"]}.items():
        assert pick(readings(iopulse, folder / f"{name}.txt"), "job", "write_bytes") == list(
            zip(ids, range(4096, 24577, 4096)))
    assert readings(iopulse, folder / "header-only.txt") == []
    assert iopulse.json("parse", folder / "zero-length.txt", "--strict") == []


@pytest.mark.parametrize("name, template, jobs", [
    ("ids-must-not-collapse", "%j", {"70013": 20480}), ("odd-ids", "%j", {}),
    ("odd-ids", "%j:%u:%h", {"70014": 8192})])
def test_field_ids_reach_their_jobs(iopulse, shared, name, template, jobs):
    text = (shared / f"cases/field/lustre_job_stats/{name}.txt").read_text()
    records, _ = read(iopulse, "replay", every_step({path_of(OST): "job_stats:\n"},
                                                    {path_of(OST): text}),
                      "-o", f"attribute.job_ids={template}", "--strict")
    [sums] = of_type(records, "totals")
    assert written(records) == jobs
    assert sums["all"]["write_bytes"] == 86016
    assert sums["unattributed"]["write_bytes"] == 86016 - sum(jobs.values())


def test_field_cases_of_several_reads(iopulse, shared):
    field = shared / "cases/field"
    log = "".join(f"# iopulse {1900000000 + 900 * number}\n" +
                  (field / f"lustre_job_stats/expire-{number + 1}.txt").read_text()
                  for number in range(3))
    records, _ = read(iopulse, "replay", log, "-o", f"lustre.device={OST}", "--strict")
    assert written(records) == {"70017": 12288, "70018": 122880 + 20480}

    [sums] = iopulse.json("replay", *field.glob("lustre_stats/prefix-names-*"), "--node", "n1",
                          "-o", "lustre.device=moss")
    assert (sums["fs"], sums["side"], sums["all"]["meta"]["readdir"]) == ("moss", "client", 9)
    assert pick([sums["all"]], "read_bytes", "write_ops", "write_bytes", "opens") == [
        (0, 2, 1400, 0)]


@pytest.mark.parametrize("version, time", [(OLDEST, None), (OLD, None), (NEW, 600)])
def test_the_unit_tells_bytes_from_time(iopulse, version, time):
    counts = Counter({"read": 4, ("read", "bytes"): 9000, ("read", "us"): 600})
    records, said = read(iopulse, "parse", "job_stats:\n" + entry("7", counts, version))
    assert pick(records, "read_ops", "read_bytes", "read_time_us") == [(4, 9000, time)]
    assert "skipped" not in said


def test_old_microseconds_are_not_padded(iopulse):
    records, _ = read(iopulse, "parse", f"snapshot_time {START}.57342 secs.usecs\n"
                                        "read_bytes 1 samples [bytes] 5 5 5\n")
    assert pick(records, "time", "read_bytes", "write_bytes") == [(START + 0.057342, 5, 0)]


def test_ids_are_kept_whole(iopulse):
    spellings = {"": "", "a b.5": "a b.5", '"a\\x20b.6"': "a b.6", "a\\x20b": "a\\x20b",
                 '":9:n1"': ":9:n1", '"q\\x22.1"': 'q".1', "x - job_id: y": "x - job_id: y",
                 "a=b.1": "a=b.1", "007": "007", "#1.0": "#1.0"}
    records, _ = read(iopulse, "parse", job_stats(dict.fromkeys(spellings, 1)), "--strict")
    assert [record["job"] for record in records] == list(spellings.values())


@pytest.mark.parametrize("damage, cause", [
    (lambda text: text.replace("200 }", "2x0 }"), "not a count"),
    (lambda text: text.replace("200 }", "-200 }"), "not a count"),
    (lambda text: text.replace("200 }", f"{1 << 70} }}"), "not a count"),
    (lambda text: text.replace("200 }", "20"), "cut short"),
    (lambda text: text.replace("- job_id:          7\n", ""), "no job_id")])
def test_a_damaged_entry_is_named_and_changes_no_sum(iopulse, damage, cause):
    texts = [job_stats({"6": size // 100, "7": size}) for size in (100, 200, 300)]
    texts[1] = damage(texts[1])
    records, said = read(iopulse, "replay", every_step(*({path_of(OST): text} for text in texts)))
    assert cause in said
    assert written(records) == {"6": 2, "7": 200}


def test_an_overlong_id_costs_only_its_own_entry(iopulse):
    records, said = read(iopulse, "parse", job_stats({"7" * 63: 1, "8" * 64: 2, "9": 3}))
    assert pick(records, "job", "write_bytes") == [("7" * 63, 1), ("9", 3)]
    assert "longer than 63 bytes" in said


def test_undated_or_nameless_job_stats_are_refused_with_advice(iopulse):
    for text, advice in ((parts({path_of(OST): job_stats({"7": 1})}), "# iopulse"),
                         (f"# iopulse {START}\n" + job_stats({"7": 1}), "which target")):
        done = iopulse.run("replay", "-", input=text, check=False)
        assert done.returncode == 1 and advice in done.stderr


@pytest.mark.parametrize("form", [parts, as_lctl])
def test_other_views_of_the_same_traffic_are_passed_over(iopulse, form):
    def files(size):
        return dict.fromkeys([
            path_of(OST, "stats"), path_of(OST, "exports/10.0.0.1@o2ib/stats"),
            "/proc/fs/lustre/ost/OSS/ost_io/stats", f"/proc/fs/lustre/osd-zfs/{OST}/stats",
            f"/proc/fs/lustre/osc/{OST}-osc-ffff8800aa001000/stats"], stats(writes(size)))
    log = "".join(f"# iopulse {START + size} oss\n{form(files(size))}" for size in (10, 30))
    assert {fs: sums["write_bytes"] for fs, sums in totals(iopulse, log).items()} == {"work": 20}


def test_mounts_of_one_file_system_have_their_own_baselines(iopulse):
    def mounts(**sizes):
        return {f"/sys/kernel/debug/lustre/llite/big-fs-ffff8800aa00100{name}/stats":
                stats(writes(size)) for name, size in sizes.items()}
    records, _ = read(iopulse, "replay", every_step(mounts(a=100, b=9000), mounts(a=103, b=9020),
                                                    mounts(a=107, c=500), mounts(c=800)))
    assert pick(records, "fs", "side") == [("big-fs", "client")]
    assert total([record["all"] for record in records], "write_bytes") == 827


def mangled(chance, lines):
    """Some lines are lost, doubled or cut, or have a piece put in or in place of one byte."""
    pieces = ["x", " ", "\t", "0", "9" * 8, "9" * 19, ",", ":", "=", "}", "#", "\0", "\x1a", "é",
              "sum: 7,", "hist: { 4K: 1 }", f"# iopulse {START} oss", '"']
    for line in lines:
        at, piece = chance.randint(0, len(line)), chance.choice(pieces)
        yield from chance.choice([[line]] * 40 + [
            [], [line, line], [line[:at]], [line + piece], [line[:at] + piece + line[at:]],
            [line[:at] + piece + line[at + 1:]]])


def varied_snapshots(chance, version):
    """With counts of every length, and with most operations unused."""
    def counts(operations):
        used = [name for name in ["read", "write", *operations] if chance.random() < 0.3]
        return Counter({key: chance.randrange(10 ** chance.randint(1, 19)) for name in used
                        for key in (name, (name, "bytes"), (name, "us"), (name, "4K"))})
    of_mount = ["open", "create", "mknod", "mmap", "page_fault", "ioctl", "getattr"]
    for _ in range(30):
        files = {"/proc/fs/lustre/llite/work-ffff8800aa001000/stats":
                 stats(counts(of_mount), version, of_mount)}
        for target in OST, "work-MDT0000":
            names = operations_of(target)
            files[path_of(target, "stats")] = stats(counts(names), version, names)
            files[path_of(target)] = "job_stats:\n" + "".join(
                entry(job, counts(names), version, operations=names)
                for job in (1, "dd.500", '"a b\\x21"', "7 ", "x" * chance.choice([63] * 9 + [64])))
        yield files


@pytest.mark.parametrize("version", [OLDEST, OLD, NEW])
@pytest.mark.parametrize("form", [parts, as_lctl])
def test_usual_lines_give_what_the_general_parser_gives(iopulse, version, form):
    """A line that ends with a carriage return is not a usual one."""
    chance = random.Random(version)
    text = stamped(((START + 60 * number, files)
                    for number, files in enumerate(varied_snapshots(chance, version))), form)
    for lines in text.splitlines(), list(mangled(chance, text.splitlines())):
        fast, general = (iopulse.run("parse", "-", "--format", "json", check=False,
                                     input=end.join([*lines, ""])) for end in ("\n", "\r\n"))
        assert (fast.stdout, fast.stderr) == (general.stdout, general.stderr)
        assert fast.stdout.count("\n") > 250
    assert "skipped" in fast.stderr
