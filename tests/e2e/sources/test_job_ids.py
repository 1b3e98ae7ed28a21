"""Templates for the ids in counters, and the cap on unknown ids."""

from collections import Counter

import pytest

from harness import of_type
from lustre import START, STEP, entry, every_step, job_stats, path_of, writes
from snapshots import pick, read, total

PATH = path_of("work-OST0000")


def replay(iopulse, text, *args):
    return read(iopulse, "replay", every_step({PATH: job_stats({})}, {PATH: text}),
                "--records", "profile,load", *args)[0]


@pytest.mark.parametrize("templates, raw, job", [
    ("%j", "123", "123"),
    ("%j", "123.0", None),
    ("%j", "x123", None),
    ("%j:%u:%H", "123:500:n1", "123"),
    ("%j:%u:%H", ":500:n1", None),
    ("%j:%u:%H", "123::n1", None),
    ("%j:%u:%h", "123:500:n1.example.org", "123"),
    ("%e.%u, %j.%u", "123.500", None),
    ("%j.%u, %e.%u", "123.500", "123"),
    ("%*-%j", "a-b-123", "123"),
    ("%%%j", "%123", "123"),
    ("%j:%u:%H", "123.pbs01:500:n1", "123"),
    ("%j:%u:%H", "123.pbs-01.example.org:500:node", "123"),
    ("%j:%u:%H", "123.pbs-01.cluster.example.org:", "123"),
    ("%j:%u:%H", "123.pbs-01.cluster.of.example.o", "123"),
    # Lustre cuts ids at 31 bytes.
    ("%j:%u:%H", "123:500:" + "n" * 23, "123"),
    ("%H:%j", "n" * 27 + ":123", None),
    ("%H:%j", "n" * 26 + ":123", "123"),
    ("%j:%e:%u", "123:" + "p" * 27, "123")])
def test_the_job_in_an_id(iopulse, templates, raw, job):
    records = replay(iopulse, job_stats({raw: 5}), "-o", f"attribute.job_ids={templates}")
    assert pick(of_type(records, "profile"), "job") == [(job,)] * (job is not None)
    assert pick(of_type(records, "load")[0]["unknown_ids"], "job") == [(raw,)] * (job is None)


@pytest.mark.parametrize("templates, raw, user, host, program", [
    ("%e.%u", "python3.11.500", "500", None, "python3.11"),
    ("%e.%u", ".500", "500", None, None),
    ("%e.%u", "loop36", None, None, None),
    ("%j:%u:%H", ":988:login1", "988", "login1", None),
    ("%j.%h", "0.n1.example.org", None, "n1.example.org", None),
    ("%e.%g.%p.%u", "dd.1.2.3", "3", None, "dd"),
    ("%e.%u", "p" * 27 + ".500", None, None, "p" * 27),
    ("%e.%u", "p" * 31, None, None, "p" * 31),
    ("%e%e%e%e%e%e%e%e%e%e%e%e!", "p" * 60, None, None, None)])
def test_what_an_unknown_id_tells(iopulse, templates, raw, user, host, program):
    [load] = of_type(replay(iopulse, job_stats({raw: 5}), "-o", f"attribute.job_ids={templates}"),
                     "load")
    assert pick(load["unknown_ids"], "user", "host", "program") == [(user, host, program)]
    assert pick(load["users"], "user", "write_bytes") == [(user, 5)] * (user is not None)


def test_the_ids_of_one_job_are_added_up(iopulse):
    records = replay(iopulse, job_stats({"7:500:n1": 5, "7:500:n2": 6, "7": 9}),
                     "-o", "attribute.job_ids=%j:%u:%H,%j")
    [profile] = of_type(records, "profile")
    assert (profile["job"], profile["write"]["bytes"]) == ("7", 20)


@pytest.mark.parametrize("early, late", ["ab", "ba"])
def test_the_host_tells_two_clusters_jobs_of_one_number_apart(iopulse, early, late):
    (iopulse.folder / "jobs.txt").write_text(
        "JobID|Cluster|Start|End|NodeList\n"
        f"7|{early}|{START - 500}|{START + STEP}|{early}[1,10].example.org\n"
        f"7|{late}|{START + 10}|{START + STEP}|{late}[1,10]\n")
    records = replay(iopulse, job_stats({"7:500:a1": 3000, "7:500:a10": 1, "7:600:b1": 30}),
                     "--jobs", "jobs.txt", "-o", "attribute.job_ids=%j:%u:%H")
    assert {profile["cluster"]: profile["write"]["bytes"]
            for profile in of_type(records, "profile")} == {"a": 3001, "b": 30}


def test_the_usual_forms_with_dots_need_no_setting(iopulse):
    sizes = {"7.500": 1, "7.500.n1": 2, "7.500.n1.example.org": 4, "7:500:n1.example.org": 8,
             "7z.500": 16, ".500": 32}
    assert replay_with_table(iopulse, sizes, START) == ({"7": 15}, "")


def bounds(iopulse, runs, *snapshots):
    """The bytes, their bounds and the doubts of each run, which has its raw id, its id, its first
    and last step, and its nodes."""
    (iopulse.folder / "jobs.txt").write_text("JobIDRaw|JobID|Start|End|NodeList\n" + "".join(
        f"{raw}|{job}|{START + int(STEP * first)}|{START + int(STEP * last)}|{nodes}\n"
        for raw, job, first, last, nodes in runs))
    log = every_step(*({PATH: "job_stats:\n" + "".join(map(entry, ids, ids.values()))}
                       for ids in ({}, *snapshots)))
    records, _ = read(iopulse, "replay", log, "--jobs", "jobs.txt")
    return [(*(each["read"][key] + each["write"][key]
               for key in ("bytes", "bytes_low", "bytes_high")), *each["doubts"])
            for each in sorted(of_type(records, "profile"),
                               key=lambda each: (each["job"], each["start"]))]


@pytest.mark.parametrize("sizes, expected", [
    ({"70:500:n1": 1, "70:500:n2": 20, "70:500:n3": 300}, [(1, 1, 1), (20, 20, 20), (300,) * 3]),
    ({"70": 321}, [(321, 0, 321, "ambiguous_id"), *[(0, 0, 321, "ambiguous_id")] * 2]),
    ({"70:500:n4": 5}, [(5, 0, 5, "ambiguous_id"), (0, 0, 5, "ambiguous_id")])])
def test_the_components_of_a_heterogeneous_job_share_one_id(iopulse, sizes, expected):
    runs = [(70, "70+0", 0, 1, "n1"), (71, "70+1", 0, 1, "n[2,4]"), (72, "70+2", 0, 1, "n[3-4]"),
            (73, "73", 0, 1, "n5")]
    assert bounds(iopulse, runs, {job: writes(size) for job, size in sizes.items()}) == expected


def test_a_sample_in_which_a_job_was_requeued_may_be_of_either_run(iopulse):
    assert bounds(iopulse, [(7, 7, 0, 1.2, "n1"), (7, 7, 1.5, 3, "n1")],
                  *({"7": writes(size)} for size in (1, 21, 321))) == [
        (1, 1, 21, "ambiguous_id"), (320, 300, 320, "ambiguous_id")]


@pytest.mark.parametrize("step, way, expected", [
    (1, "write", [(25, 25, 25)]),  # from the client's cache
    (1, "read", [(25, 5, 25, "after_end"), (0, 0, 20, "ambiguous_id")]),
    (2, "write", [(25, 5, 25, "after_end"), (0, 0, 20, "ambiguous_id")])])
def test_bytes_after_a_jobs_end_may_be_those_of_its_nodes_next_job(iopulse, step, way, expected):
    early, late = writes(5), writes(5) + Counter({way: 1, (way, "bytes"): 20})
    assert bounds(iopulse, [(7, 7, 0, 1, "n1"), (8, 8, 1, 3, "n1"), (9, 9, 1, 3, "n2")],
                  *({"7:500:n1": early if at < step else late} for at in range(3))) == expected


def test_the_ids_of_pbs_fit_the_recommended_form(iopulse):
    (iopulse.folder / "jobs.txt").write_text("JobID|Start|End|NodeList\n" + "".join(
        f"{job}|{START}|{START + STEP}|n1\n" for job in ("7", "8[1]", "8[2]")))
    records = replay(iopulse, job_stats({"7.pbs:500:n1": 5, "8[1].pbs:500:n1": 6, "8[2].pbs": 7}),
                     "--jobs", "jobs.txt")
    assert {profile["job"]: profile["write"]["bytes"]
            for profile in of_type(records, "profile")} == {"7": 5, "8[1]": 6, "8[2]": 7}


@pytest.mark.parametrize("templates, cause", [("%j:%x", '"%x"'), ("%j%", '"%"'), ("%,%j", '"%,"')])
def test_a_bad_template_is_refused(iopulse, templates, cause):
    done = iopulse.run("replay", "-", "-o", f"attribute.job_ids={templates}", check=False)
    assert done.returncode == 2 and "job_ids" in done.stderr and cause in done.stderr


@pytest.mark.parametrize("last", ["a", "z"])
def test_the_cap_on_unknown_ids_keeps_the_heavy_ones_and_all_sums(iopulse, last):
    text = (job_stats({f"light{number}.0": 100 + number for number in range(500)}) +
            entry(f"{last}-heavy.0", writes(10**6)) + entry(f"{last}-ls.0", Counter(getattr=900)))
    [load] = of_type(replay(iopulse, text, "-o", "load.unknown_ids=10", "-o", "load.top=100"),
                     "load")
    ids = {item["job"]: item for item in load["unknown_ids"]}
    assert len(ids) == 11 and "(other)" in ids
    assert (ids[f"{last}-heavy.0"]["write_bytes"], ids[f"{last}-ls.0"]["meta_ops"]) == (10**6, 900)
    assert total(ids.values(), "write_bytes") == 10**6 + sum(range(100, 600))
    assert total(ids.values(), "write_ops") == 501
    assert pick(load["users"], "user", "write_ops") == [("0", 501)]


def replay_with_table(iopulse, sizes, start, *args):
    (iopulse.folder / "jobs.txt").write_text(
        f"JobID|Start|End|NodeList\n7|{start}|{start + STEP}|n1\n")
    records, said = read(iopulse, "replay", every_step(
        {PATH: job_stats({})}, {PATH: job_stats(sizes)}), "--jobs", "jobs.txt", *args)
    return {profile["job"]: profile["write"]["bytes"]
            for profile in of_type(records, "profile")}, said


def test_the_recommended_form_needs_no_setting(iopulse):
    assert replay_with_table(iopulse, {"7:500:n1": 5, ":0:login": 1, "cp.0": 1}, START) == (
        {"7": 5}, "")


@pytest.mark.parametrize("raw, advice", [
    ("7@n1", '"7@n1" fits none of "%j, %j:%u:%h, %j.%u,'), ("8:500:n1", "table lacks, such as 8;")])
def test_ids_that_find_no_job_are_told(iopulse, raw, advice):
    written, said = replay_with_table(iopulse, {"7": 5, raw: 9}, START, "--strict")
    assert written == {"7": 5} and "1 of the 2 samples" in said and advice in said


def test_ids_of_a_template_reveal_the_wrong_time_zone(iopulse):
    assert "--timezone" in replay_with_table(iopulse, {"7:500:n1": 5}, START - 7200, "--lenient")[1]
