"""Where Lustre's files leave something out, repeat it, or were cut: a job's bytes and the totals
are right, or are marked as a lower bound."""

import random
from collections import Counter

import pytest

from fake_node import LONG
from harness import of_type
from lustre import (NEW, OLD, START, STEP, as_lctl, entry, every_step, job_stats, path_of, stamped,
                    stats, writes)
from snapshots import Ticking, by_job, parts, put, read

OST, GIB = "work-OST0000", 1 << 30


def target(total, entries, version=OLD):
    """`entries` has each id's bytes, or its bytes and when it last changed and began."""
    text = ""
    for job, size in entries.items():
        size, changed, began = size if isinstance(size, tuple) else (size, START, START)
        text += entry(job, writes(size, size), version, began).replace(
            f"snapshot_time:   {began}", f"snapshot_time:   {changed}")
    return {**({path_of(OST, "stats"): stats(writes(total, total))} if total is not None else {}),
            path_of(OST): "job_stats:\n" + text}


def outcome(iopulse, log, *args):
    """Each job's bytes, the total, and the jobs whose bytes are said to be a lower bound."""
    records, _ = read(iopulse, "replay", log, *args)
    profiles, [sums] = of_type(records, "profile"), of_type(records, "totals")
    return ({each["job"]: each["write"]["bytes"] for each in profiles}, sums["all"]["write_bytes"],
            {each["job"] for each in profiles if "lower_bound" in each["doubts"]})


@pytest.mark.parametrize("form", [parts, as_lctl])
def test_an_empty_file_is_an_empty_listing(iopulse, form):
    idle = {path_of(OST, "stats"): stats(writes(1)), path_of(OST): ""}
    log = stamped(((START + STEP * step, files) for step, files in enumerate(
        [*[idle] * 8, target(801, {"7": 800})])), form)
    assert outcome(iopulse, log.replace("stats=# ", "stats=\n# "), "--strict") == (
        {"7": 800}, 800, set())


@pytest.mark.parametrize("files", [
    {f"{START}{path_of(OST)}": "", f"{START + STEP}{path_of(OST)}": job_stats({"7": 800})},
    {f"{OST}/job_stats.{START}": "", f"{OST}/job_stats.{START + STEP}": job_stats({"7": 800})},
    {f"{OST}.job_stats": f"# iopulse {START}\n# iopulse {START + STEP}\n" + job_stats({"7": 800})},
    {f"{OST}.job_stats": stamped(((START + step, {path_of(OST): job_stats({"7": 1 + 800 * step})})
                                  for step in (0, 1)), as_lctl)}])
def test_an_empty_copy_is_known_by_its_name(iopulse, tmp_path, files):
    put(tmp_path / "kept", files)
    [profile] = of_type(iopulse.json("replay", "kept", "--strict"), "profile")
    assert profile["write"]["bytes"] == 800


def test_live_an_empty_file_is_an_empty_listing(agent):
    server = Ticking(agent, {path_of(OST, "stats"): stats(writes(1)), path_of(OST): ""})
    assert by_job(server.show(target(801, {"7": 800}))) == {"7": 800}


def test_a_header_between_entries_or_none_changes_nothing(agent):
    def files(size, change):
        text = job_stats({"6": size, "7": size}, NEW)
        return {path_of(OST, "stats"): stats(writes(2 * size, 2)), path_of(OST): change(text)}
    server = Ticking(agent, files(10, str))
    for size, change in ((15, lambda text: text.replace("- job_id:", "job_stats:\n- job_id:")),
                         (20, lambda text: text.removeprefix("job_stats:\n"))):
        assert by_job(server.show(files(size, change))) == {"6": 5, "7": 5}


@pytest.mark.parametrize("version", [OLD, NEW])
@pytest.mark.parametrize("seed", range(30 if LONG else 3))
def test_skipped_entries_change_no_job_and_no_total(iopulse, version, seed):
    chance, sizes, snapshots = random.Random(seed), dict.fromkeys("123", 1000 * GIB), []
    for step in range(30):
        for job in sizes:
            sizes[job] += chance.randrange(1, 999) * (step > 0)
        skipped = chance.sample(list(sizes), chance.randrange(4)) if step % 3 and step < 29 else []
        snapshots.append(target(sum(sizes.values()) + 5 * step, {
            job: (size, START + STEP * step, START - 9) for job, size in sizes.items()
            if job not in skipped}, version))
    done = {job: size - 1000 * GIB for job, size in sizes.items()}
    assert outcome(iopulse, every_step(*snapshots), "--strict")[:2] == (
        done, sum(done.values()) + 5 * 29)


def test_what_waits_for_an_entry_is_not_lost_at_the_end(iopulse):
    log = every_step(target(100, {"7": 100}), target(150, {"7": 150}), target(180, {}))
    assert outcome(iopulse, log) == ({"7": 50}, 80, set())


@pytest.mark.parametrize("total, returns_with, expected", [
    (1000, (1000, START, 0), {}),  # it is unchanged, so it was skipped
    (None, (1000, START, 0), {}),
    (1010, (1010, START + 800, 0), {"7": 10}),  # the total has no room for more
    (2000, (1000, START + 800, 0), {"7": 1000}),  # it expired, and the job did the same again
    (None, (1000, START + 800, 0), {"7": 1000})])
def test_a_long_idle_entry_without_a_start_time_returns(iopulse, total, returns_with, expected):
    before = total and 1000
    log = every_step(*[target(before, {"7": 1000})] * 13, target(before, {}),
                     *[target(total, {"7": (*returns_with[:2], START)})] * 2)
    assert outcome(iopulse, log)[:2] == (expected, sum(expected.values()))


@pytest.mark.parametrize("totals, expected", [
    ((1000, 1000, 2030), ({"7": 1030}, 1030, set())),  # it was cleared
    ((1000, 1000, 1030), ({"7": 30}, 30, set())),
    ((1000, 1000, 9000), ({"7": 30}, 8000, {"7"})),
    ((None, None, None), ({"7": 30}, 30, {"7"}))])
def test_the_total_tells_a_cleared_entry_from_a_skipped_one(iopulse, totals, expected):
    log = every_step(*map(target, totals, [{"7": 1000}, {}, {"7": 1030}]))
    assert outcome(iopulse, log) == expected


@pytest.mark.parametrize("totals, expected", [
    ((1000, 2030), ({"7": 1030}, 1030, set())), ((1000, 1030), ({"7": 30}, 30, set())),
    ((None, None), ({"7": 30}, 30, {"7"}))])
def test_an_entry_may_expire_and_outgrow_itself_between_two_reads(iopulse, totals, expected):
    log = stamped((START + 900 * step, target(total, {"7": (size, START + 850 * step, START)}))
                  for step, (total, size) in enumerate(zip(totals, (1000, 1030))))
    assert outcome(iopulse, log) == expected


@pytest.mark.parametrize("version, has_total", [(OLD, True), (NEW, True), (NEW, False)])
def test_an_entry_that_the_first_listing_skipped_brings_no_past(iopulse, version, has_total):
    sizes = [1000 * GIB + 100 * step for step in range(4)]
    log = every_step(*(target(size if has_total else None,
                              {"7": (size, START + STEP * step, START - 9999)} if step else {},
                              version) for step, size in enumerate(sizes)))
    assert outcome(iopulse, log) == ({"7": 200}, 300 if has_total else 200, {"7"})


def test_a_large_new_entry_may_be_ahead_of_its_total(iopulse):
    log = every_step(target(1, {}), target(GIB, {"7": 5 * GIB}),
                     target(5 * GIB + 1, {"7": 5 * GIB}))
    assert outcome(iopulse, log) == ({"7": 5 * GIB}, 5 * GIB, set())


def client(*snapshots, node="n1"):
    """Each snapshot has the texts of its mounts, by the last digit of their names."""
    return "".join(f"# iopulse {START + STEP * step} {node}\n" + "".join(
        f"llite.work-ffff8800aa00100{name}.stats=\n{text}" for name, text in mounts.items())
        for step, mounts in enumerate(snapshots))


def lines(now=START, began=None, **samples):
    """A line of bytes takes (samples, bytes)."""
    text = f"snapshot_time {now}.0 secs.nsecs\n"
    text += f"start_time {began}.5 secs.nsecs\n" if began else ""
    for name, count in samples.items():
        text += (f"{name} {count[0]} samples [bytes] 1 1 {count[1]}\n" if name.endswith("_bytes")
                 else f"{name} {count} samples [usecs] 1 1 {10 * count}\n") if count else ""
    return text


def job_on(iopulse, log):
    end = START + STEP * (log.count("# iopulse") - 1)
    (iopulse.folder / "jobs.txt").write_text(f"JobID|NodeList|Start|End\n1|n1|{START}|{end}\n")
    [profile] = of_type(read(iopulse, "replay", log, "--jobs", "jobs.txt")[0], "profile")
    return profile


@pytest.mark.parametrize("began", [None, START - 9999])
@pytest.mark.parametrize("cuts", [1, 3, 6])
def test_stats_that_are_cut_at_any_line_are_no_restart(iopulse, began, cuts):
    texts = [lines(START + STEP * step, began, read_bytes=(9, 500 * GIB),
                   write_bytes=(100 + step, 1000 * GIB + step), write=200 + step, open=50 + step,
                   link=3, symlink=4) for step in range(9)]
    for kept in range(1, texts[0].count("\n")):
        cut = ["".join(text.splitlines(True)[:kept]) if 2 <= step < 2 + cuts else text
               for step, text in enumerate(texts)]
        profile = job_on(iopulse, client(*({0: text} for text in cut)))
        assert (profile["read"]["bytes"], profile["write"]["bytes"], profile["write"]["ops"],
                profile["opens"], profile["meta_ops"]) == (0, 8, 8, 8, 0), kept


@pytest.mark.parametrize("after, read_bytes, write_bytes", [
    ([(0, 0), (0, 30), (0, 40)], 0, 40), ([(0, 0)] * 6 + [(5, 2000)], 5, 2000),
    ([(200 + step, 0) for step in range(6)] + [(206, 40)], 106, 40)])
def test_cleared_stats_count_from_zero(iopulse, after, read_bytes, write_bytes):
    profile = job_on(iopulse, client(*(
        {0: lines(read_bytes=size and (size, size), write_bytes=more and (more, more))}
        for size, more in [(100, 1000), *after])))
    assert (profile["read"]["bytes"], profile["write"]["bytes"], profile["exact"]) == (
        read_bytes, write_bytes, False)
    assert profile["write"]["bytes_high"] is None


@pytest.mark.parametrize("more, ops, doubts", [
    ({"write": 510}, 10, []), ({"write": 900}, 400, ["lower_bound"]),
    ({"write": 510, "page_fault": 7}, 10, ["lower_bound"])])
def test_tiny_writes_and_mapped_files_make_the_bytes_a_lower_bound(iopulse, more, ops, doubts):
    profile = job_on(iopulse, client({0: lines(write_bytes=(20, 2000), write=500)},
                                     {0: lines(write_bytes=(30, 3000), **more)}))
    assert (profile["write"]["bytes"], profile["write"]["ops"], profile["doubts"]) == (
        1000, ops, doubts)
    assert profile["latency"]["write"] == pytest.approx(1e-5)


@pytest.mark.parametrize("text, creates", [
    (lines(create=4, mknod=9), 9), (stats(Counter(create=4, mknod=4), OLD, ["create", "mknod"]), 4),
    (stats(Counter(create=70), OLD, ["create"]), 70)])
def test_a_create_counts_once(iopulse, text, creates):
    [reading] = read(iopulse, "parse", client({0: text}))[0]
    assert reading["meta"]["create"] == creates


@pytest.mark.parametrize("is_dated", [False, True])
@pytest.mark.parametrize("between", [[], [{}]])
@pytest.mark.parametrize("stays", [False, True])
def test_a_new_mount_counts_from_zero(iopulse, is_dated, between, stays):
    now = START + STEP * (2 + len(between)) + 3  # it is read a little after the stamp
    old = {0: lines(write_bytes=(1, 9000), began=is_dated and START - 500)}
    new = {1: lines(now, is_dated and now - STEP - 2, write_bytes=(1, 600))}
    log = client(old, old, *between, {**(old if stays else {}), **new})
    assert job_on(iopulse, log)["write"]["bytes"] == 600


@pytest.mark.parametrize("last, doubts", [(10, []), (20, ["lower_bound"])])
def test_a_busy_mount_that_goes_leaves_a_lower_bound(iopulse, last, doubts):
    stays = {0: lines(write_bytes=(1, 10))}
    log = client({**stays, 1: lines(write_bytes=(1, 10), open=1)},
                 {**stays, 1: lines(write_bytes=(1, last), open=2)}, stays, stays)
    assert job_on(iopulse, log)["doubts"] == doubts


@pytest.mark.parametrize("began", [None, START - 500])
def test_a_mount_that_the_first_snapshot_lacks_brings_no_past(iopulse, began):
    def mount(step, size):
        return lines(START + STEP * step, began, write_bytes=(1, size))
    profile = job_on(iopulse, client({0: mount(0, 10)}, {0: mount(1, 20), 1: mount(1, 1000 * GIB)}))
    assert (profile["write"]["bytes"], profile["doubts"]) == (10, ["lower_bound"])
