"""Darshan's logs as the profiles of jobs. Those that are probes are in test_benchmark_output.py."""

import json
import os
import re
import struct
from collections import Counter

import pytest

from darshan import START, File, log
from databases import SqliteFile
from harness import ROOT, json_lines, of_type
from pages import serving

MIB = 1 << 20
OUT = File("/work/out", writes=[(2, 8 * MIB), (2, 8 * MIB), (6, 4 * MIB)],
           more={"STATS": 3, "FSYNCS": 1, "FDSYNCS": 1, "MMAPS": -1})
IN = File("/work/in", reads=[(0, 4096), (0, 4096), (0, 8192), (0, 0)])
SIMPLE = log(OUT, IN)


def save(iopulse, **texts):
    for name, text in texts.items():
        (iopulse.folder / name).write_text(text)
    return list(texts)


def profiles(iopulse, *texts, flags=()):
    names = save(iopulse, **{f"log{i}": text for i, text in enumerate(texts)})
    return of_type(iopulse.json("replay", "--strict", "--detail", *names, *flags), "profile")


def moved(profile):
    return profile["read"]["bytes"], profile["write"]["bytes"]


def sizes(transfer):
    return {bucket["upto"]: bucket["ops"] for bucket in transfer["size_histogram"]}


def test_a_log_is_a_profile_and_no_probe(iopulse):
    [profile] = iopulse.json("replay", "--detail", *save(iopulse, a=SIMPLE))
    assert [profile[key] for key in "job user name fs start end nodes exact doubts".split()] == [
        "77", "64001", "solver", "darshan:/work", START, START + 10, None, True, []]
    assert moved(profile) == (16384, 20 * MIB)
    assert (profile["read"]["ops"], profile["write"]["ops"]) == (4, 3)
    assert (profile["opens"], profile["closes"], profile["meta_ops"]) == (2, None, 5)
    assert [profile["wait"][key] for key in ("read", "write", "meta")] == [1, 0.75, 1]
    assert sizes(profile["read"]) == {1: 1, 4096: 2, 8192: 1} and profile["exact_sizes"]
    assert profile["read"]["small_fraction"] == 0.75
    assert profile["timeline"]["write_bytes"] == [0, 0, 16 * MIB, 0, 0, 0, 4 * MIB, 0, 0, 0]
    assert (profile["write"]["bandwidth_max"], profile["intensity"], profile["bursts"]) == (
        16 * MIB, 0.2, 2)
    assert [(file["path"], file["wait_us"]) for file in profile["files"]] == [
        ("/work/out", 1_250_000), ("/work/in", 1_500_000)]
    assert "darshan.probe=true" in iopulse.refusal("trends", "a")
    as_probe = iopulse.json("replay", "a", "-odarshan.probe=true")
    assert of_type(as_probe, "observation") and not of_type(as_probe, "profile")
    assert of_type(iopulse.json("probe", "--from", "a"), "probe")[0]["bytes"] == 20 * MIB


def test_no_byte_counts_twice_among_the_modules(iopulse):
    found = profiles(iopulse, log(
        OUT, File("/work/out", writes=OUT.writes, module="MPI-IO"),
        File("/work/log", writes=[(1, 100)], module="STDIO"),
        File("<STDOUT>", writes=[(1, 7)], module="STDIO", mount="UNKNOWN"),
        File("/daos/out", reads=[(1, 500)], module="MPI-IO")))
    assert {each["fs"]: (*moved(each), each["read"]["ops"] + each["write"]["ops"])
            for each in found} == {"darshan:/work": (0, 20 * MIB + 100, 4),
                                   "darshan:/daos": (500, 0, 1)}


def test_one_heat_map_is_divided_among_the_mounts_and_marked(iopulse):
    found = profiles(iopulse, log(OUT, File("/home/state", writes=[(8, 10 * MIB)])))
    lines = {each["fs"]: each["timeline"]["write_bytes"] for each in found}
    assert lines == {"darshan:/work": [0, 0, 16 * MIB, 0, 0, 0, 4 * MIB, 0, 0, 0],
                     "darshan:/home": [0] * 8 + [10 * MIB, 0]}
    assert all(each["exact"] and each["doubts"] == ["shared_heat_map"] for each in found)


def test_what_a_log_does_not_tell_is_unknown_or_an_estimate(iopulse):
    [profile] = profiles(iopulse, SIMPLE, log(
        File("/work/odd", reads=[(1, 2000 + i) for i in range(9)]), heat_map=False))
    assert [profile["timeline"]["read_bytes"], profile["read"]["bandwidth_max"],
            profile["intensity"], profile["exact_sizes"]] == [None, None, None, False]
    assert sum(sizes(profile["read"]).values()) == 13


@pytest.mark.parametrize("text", [
    log(IN, incomplete=["POSIX"]), log(File("/work/a", module="STDIO"), incomplete=["STDIO"]),
    log(File("/work/a", more={"MMAPS": 1}))])
def test_an_incomplete_log_makes_its_job_a_lower_bound(iopulse, text):
    [profile] = profiles(iopulse, log(OUT), text)
    assert (profile["exact"], profile["doubts"]) == (False, ["lower_bound"])
    assert (profile["write"]["bytes_low"], profile["write"]["bytes_high"]) == (20 * MIB, None)


@pytest.mark.parametrize("text, cause", [
    (SIMPLE[:SIMPLE.index("POSIX\t0\t1\t")], "lacks its HEATMAP records"),
    (SIMPLE[:SIMPLE.index("HEATMAP\t0\t0\tHEATMAP_WRITE_BIN_5")], "damaged or cut short"),
    (log(OUT, heat_map=False)[:-70], "damaged or cut short"),
    (SIMPLE.replace("\t16384\t", "\t16k\t", 1), "damaged or cut short"),
    (SIMPLE.replace("lustre\n", "lustre\tmore\n"), "expected a mount point"),
    (SIMPLE.replace("# jobid: 77\n", ""), "no jobid")])
def test_a_broken_log_is_refused_and_nothing_is_stored(iopulse, text, cause):
    said = iopulse.refusal("replay", *save(iopulse, good=log(IN), bad=text), "--db", "io.db")
    assert re.search(rf"bad:\d+: .*{cause}", said) and not (iopulse.folder / "io.db").exists()


def test_a_copy_counts_once_however_it_was_saved(iopulse):
    [profile] = profiles(iopulse, SIMPLE, SIMPLE.replace("\n", "\r\n"), SIMPLE[:-1], SIMPLE * 2)
    assert moved(profile) == (16384, 20 * MIB)


def test_an_id_that_is_used_again_is_another_job(iopulse):
    iopulse.run("replay", "--db", "io.db", *save(
        iopulse, a=SIMPLE, b=log(IN, uid=64002), c=log(OUT, start=START + 3 * 86400)))
    assert sorted((each["user"], moved(each)) for each in iopulse.json("job", 77, "--db", "io.db")
                  ) == [("64001", (0, 20 * MIB)), ("64001", (16384, 20 * MIB)),
                        ("64002", (16384, 0))]


def test_a_uid_becomes_a_login(iopulse):
    assert [profiles(iopulse, log(IN, uid=0), flags=flags)[0]["user"]
            for flags in ((), ["-odarshan.logins=false"])] == ["root", "0"]


def test_a_file_that_a_log_may_have_left_out_is_marked(iopulse):
    many = [File(f"/work/{i:03}", reads=[(1, 1000 + i)]) for i in range(101)]
    [profile] = profiles(iopulse, log(*many), log(File("/work/000", reads=[(1, 5000)])))
    assert [(file["path"], file["read_bytes"], file["estimate"]) for file in profile["files"][:2]
            ] == [("/work/000", 5000, True), ("/work/100", 1100, False)]
    assert len(profile["files"]) == 10


def check_any_batches(iopulse, make_database):
    """The third log joins the first two, which are more than a day apart."""
    names = save(iopulse, a=SIMPLE, b=log(OUT, start=START + 100_000, program="post"),
                 c=log(IN, File("/home/café", [(3, 9)]), start=START + 50_000), d=log(IN, job=78))
    whole = make_database("whole")
    iopulse.run("replay", *names, "--db", whole.address)
    assert [(row["job"], row["samples"]) for row in whole.contents()["jobs"]] == [("77", 3),
                                                                                  ("78", 1)]
    before = whole.rows("SELECT * FROM profiles ORDER BY job, fs")
    assert "stay as they are: 2" in iopulse.run("replay", *names, "--db", whole.address).stderr
    assert whole.rows("SELECT * FROM profiles ORDER BY job, fs") == before
    for batches in "b a dc", "cd ba a":
        pieces = make_database(batches.replace(" ", "_"))
        for batch in batches.split():
            iopulse.run("replay", *batch, "--db", pieces.address)
        assert pieces.contents() == whole.contents() and pieces.count("darshan_logs") == 4
    iopulse.run("replay", "a", "--db", whole.address, "--replace", "-odarshan.fs=/work=fir")
    assert [row["fs"] for row in whole.contents()["profiles"]] == [
        "darshan:/home", "darshan:fir", "darshan:/work"]
    iopulse.run("replay", *counters(iopulse, 30 * MIB), "--db", whole.address)
    assert of_type(iopulse.json("survey", "--db", whole.address), "survey_total")
    assert "darshan:fir" in iopulse.run("job", 77, "--db", whole.address).stdout
    assert "darshan:fir" not in iopulse.run("jobs", "--db", whole.address).stdout


def test_any_batches_give_the_same(iopulse):
    check_any_batches(iopulse, lambda name: SqliteFile(iopulse.folder / f"{name}.db"))


@pytest.mark.server
def test_any_batches_give_the_same_in_postgresql(iopulse, postgres):
    check_any_batches(iopulse, lambda _: postgres.database())


def surveyed(iopulse):
    return {each["figure"]: each["value"]
            for each in of_type(iopulse.json("survey", "--db", "io.db"), "survey_total")}


def counters(iopulse, written, fs="work", cluster="", user="64001"):
    """Job 77 holds its node from 20 s before the logs until 40 s after their start."""
    save(iopulse, **{
        "jobs.csv": f"job,cluster,user,start,end,nodes\n77,{cluster},{user},{START - 20},"
                    f"{START + 40},n1\n",
        "node.csv": f"time,node,fs,read_bytes,write_bytes\n{START - 20},n1,{fs},0,0\n"
                    f"{START + 40},n1,{fs},0,{written}\n"})
    return "node.csv", "--jobs", "jobs.csv"


@pytest.mark.parametrize("order", ["counters logs", "logs counters counters", "both"])
@pytest.mark.parametrize("fs, written, cluster, best", [
    ("work", 20 * MIB + 9, "", 20 * MIB), ("work", 30 * MIB, "oak", 30 * MIB),
    ("other", 21 * MIB, "oak", 21 * MIB)])
def test_beside_counters_it_is_one_more_view(iopulse, order, fs, written, cluster, best):
    inputs = {"logs": save(iopulse, a=SIMPLE),
              "counters": counters(iopulse, written, fs, cluster, "ada")}
    inputs["both"] = *inputs["logs"], *inputs["counters"]
    for step in order.split():
        iopulse.run("replay", *inputs[step], "--db", "io.db")

    def ask(*args):
        return iopulse.json(*args, "--db", "io.db")
    assert sorted(each["fs"] for each in ask("job", 77)) == ["darshan:/work", fs]
    survey = surveyed(iopulse)
    assert (survey["jobs"], survey["write_bytes"]) == (1, best)
    assert [each["all"]["write_bytes"] for each in of_type(ask("filesystems"), "totals")] == [
        written]
    listed = iopulse.run("jobs", "--db", "io.db").stdout
    assert len(re.findall(r"(?m)^77 ", listed)) == 1 and "ada" in listed
    text = iopulse.run("job", 77, "--db", "io.db").stdout
    assert text.count("Job 77") == 1 and "/work/out" in text
    assert ("by its Darshan logs, it read" in text) == (best != written)


@pytest.mark.parametrize("mount, name", [("/", "local"), ("/home", "home")])
def test_bytes_behind_a_link_do_not_count_twice(iopulse, mount, name):
    inputs = counters(iopulse, 20 * MIB)
    with open(iopulse.folder / "node.csv", "a") as table:
        table.write(f"{START - 20},n1,{name},0,0\n{START + 40},n1,{name},0,100\n")
    save(iopulse, a=log(File("/home/link/out", writes=OUT.writes, mount=mount)))
    iopulse.run("replay", "a", *inputs, "--db", "io.db")
    assert surveyed(iopulse)["write_bytes"] == 20 * MIB + 100


def test_an_owner_gets_no_paths_that_may_be_a_strangers(iopulse):
    iopulse.run("replay", *counters(iopulse, MIB), "--db", "io.db", *save(
        iopulse, a=log(File("/work/<b>", [(1, 5)]))))
    iopulse.run("job", 77, "--db", "io.db", "--page", "job.html")
    assert "/work/&#60;b&#62;" in (iopulse.folder / "job.html").read_text()
    iopulse.run("replay", *save(iopulse, b=log(IN, uid=64002)), "--db", "io.db")
    text = iopulse.run("job", 77, "--db", "io.db", "--for-owner").stdout
    assert "/work/<b>" in text and "/work/in" not in text


@pytest.mark.parametrize("uid", [None, 64001, 64002])
def test_a_log_is_the_owners_only_if_its_uid_is_known_to_be(iopulse, uid):
    iopulse.run("replay", *counters(iopulse, MIB, user="ada"), "--db", "io.db",
                *save(iopulse, a=SIMPLE))
    save(iopulse, passwd=f"ada:x:{uid}\n" if uid else "")
    asked = "job", 77, "--db", "io.db", "-odatabase.logins=passwd"
    iopulse.run(*asked, "--page", "job.html")
    page = (iopulse.folder / "job.html").read_text()
    for text in iopulse.run(*asked, "--for-owner").stdout, page:
        assert ("/work/out" in text) == (uid == 64001)


@pytest.mark.parametrize("more, is_best", [
    (dict(opens=10, write_time_us=3_000_000), True), (dict(opens=50_000), False),
    (dict(opens=10, write_time_us=40_000_000), False)])
def test_a_log_must_fit_the_metadata_and_the_waiting_too(iopulse, more, is_best):
    inputs = counters(iopulse, 0)[1:]
    save(iopulse, a=SIMPLE, b=json.dumps(dict(
        type="sample", fs="work", side="client", node="n1", t0=START - 20, t1=START + 40,
        interval=60, read_bytes=0, write_bytes=20 * MIB, write_ops=3, **more)) + "\n")
    iopulse.run("replay", "a", "b", *inputs, "--db", "io.db")
    brief = iopulse.run("job", 77, "--brief", "--db", "io.db").stdout
    assert ("read 16.0 KiB" in brief) == is_best, brief
    assert surveyed(iopulse)["read_bytes"] == is_best * 16384


def test_a_job_table_without_counters_is_said_to_be_unused(iopulse):
    done = iopulse.run("replay", *save(iopulse, a=SIMPLE), *counters(iopulse, 0)[1:])
    assert "--jobs has no effect" in done.stderr and "darshan:/work" in done.stdout


def test_logs_do_not_go_through_kafka(iopulse):
    assert "replay them with --db" in iopulse.refusal(
        "replay", *save(iopulse, a=SIMPLE), "--brokers", "127.0.0.1:1")


def save_binary(iopulse, texts, script="", dxt_script="exit 9"):
    """Returns the environment with stand-ins for the parsers. A log is a magic number and text."""
    (iopulse.folder / "logs").mkdir()
    for i, text in enumerate(texts):
        (iopulse.folder / f"logs/{i}.darshan").write_bytes(
            struct.pack("<8sq", b"3.41", 6567223) + text.encode())
    for name, body in ("parser", f'{script}\ntail -c +17 "$2"'), ("dxt-parser", dxt_script):
        (iopulse.folder / f"darshan-{name}").write_text(f"#!/bin/sh -e\n{body}\n")
        (iopulse.folder / f"darshan-{name}").chmod(0o755)
    return {"PATH": f"{iopulse.folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize("paths", [["logs"], [f"logs/{i}.darshan" for i in range(20)]])
def test_binary_logs_are_printed_several_at_once(iopulse, paths):
    """No parser goes on before three have started."""
    texts = [log(IN, start=START + i) for i in range(20)]
    env = save_binary(iopulse, texts, "echo >>started; timeout 60 sh -c "
                      "'until [ $(wc -l <started) -ge 3 ]; do sleep 0.02; done'")
    done = iopulse.run("replay", "--strict", "--detail", "--format=json", *paths, env=env)
    assert json_lines(done.stdout) == profiles(iopulse, *texts)
    assert moved(json_lines(done.stdout)[0]) == (20 * 16384, 0)


def test_a_parser_that_fails_stops_the_replay(iopulse):
    env = save_binary(iopulse, [SIMPLE] * 5, "echo too new >&2; exit 3")
    done = iopulse.run("replay", "logs", env=env, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(r"logs/0.darshan.*darshan-parser: exit status 3: too new", done.stderr)


def test_a_binary_log_with_a_trace_gives_both_views_of_one_job(iopulse):
    text = log(File("/scratch/a", reads=[(1, 6_000_000)], writes=[(1, 4_000_100)]), seconds=4)
    env = save_binary(iopulse, [text.replace("# POSIX module:", "# DXT_POSIX module: 9 bytes\n"
                                             "# POSIX module:")],
                      dxt_script=f"cat {ROOT}/tests/fuzz/seeds/dxt.txt")
    iopulse.run("replay", "--strict", "logs", "--db", "io.db", env=env)
    assert sorted(each["fs"] for each in iopulse.json("job", 77, "--db", "io.db")) == [
        "darshan:/scratch", "posix:/scratch"]
    survey = surveyed(iopulse)
    assert (survey["jobs"], survey["read_bytes"]) == (1, 6_000_000)


def served_to_ada(iopulse):
    token = "0123456789abcdef0123"
    with serving(iopulse, iopulse.folder / "io.db", "--user-header", "X-User", "--no-munge",
                 "--logins", iopulse.folder / "passwd", env={"IOPULSE_TOKEN": token}) as site:
        status, _, page = site.get("job?id=77", Authorization=f"Bearer {token}",
                                   **{"X-User": "ada"})
    assert status == 200
    return page


@pytest.mark.parametrize("uid", [64001, 64002])
def test_the_trace_in_a_strangers_log_is_not_the_owners(iopulse, uid):
    text = log(IN).replace("# POSIX module:", "# DXT_POSIX module: 9 bytes\n# POSIX module:")
    env = save_binary(iopulse, [text],
                      dxt_script=f"grep -v '^# uid' {ROOT}/tests/fuzz/seeds/dxt.txt")
    iopulse.run("replay", *counters(iopulse, MIB, cluster="oak", user="ada"), "--db", "io.db")
    iopulse.run("replay", "logs", "--db", "io.db", env=env)
    save(iopulse, passwd=f"ada:x:{uid}\n" if uid == 64001 else "")
    own = iopulse.run("job", 77, "--db", "io.db", "--for-owner", "--cluster", "oak",
                      "-odatabase.logins=passwd").stdout
    assert ["/scratch" in own, "/scratch" in served_to_ada(iopulse)] == [uid == 64001] * 2


@pytest.mark.parametrize("is_own", [True, False])
def test_a_trace_does_not_replace_a_job_without_a_cluster_and_keeps_its_uid(iopulse, is_own):
    trace = ROOT / "tests/fuzz/seeds/dxt.txt"
    iopulse.run("replay", *counters(iopulse, MIB, user="ada"), "--db", "io.db")
    iopulse.run("replay", trace, "--db", "io.db")
    uid = re.search(r"# uid: (\d+)", trace.read_text())[1]
    save(iopulse, passwd=f"{'ada' if is_own else 'bob'}:x:{uid}\n")
    assert ("/scratch" in served_to_ada(iopulse)) == is_own
    jobs = SqliteFile(iopulse.folder / "io.db").rows("SELECT cluster, user FROM jobs")
    assert [(job["cluster"], job["user"]) for job in jobs] == [(None, "ada")]


def test_real_logs_give_darshans_own_totals(iopulse, shared):
    folder = shared / "data/darshan-jobs"
    sums = Counter()
    for name, counter, mount, value in re.findall(
            r"(?m)^\| (\S+) \| (?:POSIX|STDIO)_(\w+) on (/\S*) \| (\d+) \|",
            (folder / "README.md").read_text()):
        sums[name, f"darshan:{mount}", counter] += int(value)
    found = Counter()
    for name in {name for name, _, _ in sums}:
        for _ in range(2):
            iopulse.run("replay", "--strict", folder / name, "--db", f"{name}.db")
        assert SqliteFile(iopulse.folder / f"{name}.db").count("jobs") == 1
        for each in iopulse.json("jobs", "--db", f"{name}.db"):
            read, write = each["read"], each["write"]
            assert each["exact"] and sum(sizes(read).values()) == read["ops"]
            found.update({(name, each["fs"], counter): value for counter, value in dict(
                BYTES_READ=read["bytes"], BYTES_WRITTEN=write["bytes"], READS=read["ops"],
                WRITES=write["ops"], OPENS=each["opens"]).items()})
    assert +found == sums and len(sums) >= 16
