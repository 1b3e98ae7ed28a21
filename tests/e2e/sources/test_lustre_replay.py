"""Snapshots of eight targets give each job what was planted, however they were kept."""

import bz2
import gzip
import io
import lzma
import random
import subprocess
import tarfile
from collections import Counter
from datetime import datetime, timezone

import pytest

import wire
from harness import BIN, Program, environment, json_lines, of_type
from lustre import (DIRECTIONS, NEW, OLD, OLDEST, SIZES, START, STEP, Simulation, amounts_of,
                    as_lctl, every_step, job_stats, latency_of, levels_of, meta_of, path_of,
                    stamped, stats, writes)
from processing import LONG, Site, differences, stored
from reference import mismatches
from snapshots import parts, put, read

RESULTS = ("--records", "profile,totals,load,fullness", "--detail", "--timezone", "UTC")


def replay(iopulse, site, *inputs):
    (iopulse.folder / "jobs.txt").write_text(site.job_table())
    return iopulse.json("replay", *inputs, "--jobs", "jobs.txt", *RESULTS)


def replay_log(iopulse, site, *args):
    (iopulse.folder / "clean.log").write_text(stamped(site.snapshots))
    return replay(iopulse, site, "clean.log", "--strict", *args)


def on_server(records, kind):
    return [record for record in of_type(records, kind) if record["side"] == "server"]


def profile_of(counts, version):
    expected = {"opens": counts["open"], "closes": counts["close"], "meta": meta_of(counts),
                "latency": latency_of(counts if version == NEW else Counter())}
    for way in DIRECTIONS:
        expected[way] = {"bytes": counts[way, "bytes"], "ops": counts[way]}
        if version == NEW:
            expected[way]["size_histogram"] = [{"upto": size, "ops": counts[way, label]}
                                               for label, size in SIZES.items()]
    return expected


def assert_as_planted(records, site):
    profiles = sorted(on_server(records, "profile"), key=lambda profile: profile["job"])
    assert mismatches([{"job": job, "alias": f"100_{job[-1]}",
                        **profile_of(site.planted[job], site.version)} for job in site.JOBS],
                      profiles, tolerance=1e-9) == []
    assert mismatches([{"all": amounts_of(sum(site.planted.values(), Counter())),
                        "unattributed": amounts_of(site.planted["rsync.0"] + site.planted[None])}],
                      on_server(records, "totals")) == []


@pytest.mark.parametrize("with_totals", [False, True])
@pytest.mark.parametrize("version", [OLDEST, OLD, NEW])
@pytest.mark.parametrize("seed", range(10 if LONG else 1))
def test_each_job_gets_what_was_planted(iopulse, seed, version, with_totals):
    site = Simulation(seed, version, with_totals=with_totals)
    assert site.expired > 50
    records = replay_log(iopulse, site, "-o", "load.interval=1d")
    assert_as_planted(records, site)

    [load] = of_type(records, "load")
    everything = sum(site.planted.values(), Counter())
    seconds = site.snapshots[-1][0] - site.snapshots[0][0]
    load["jobs"].sort(key=lambda job: job["job"])
    assert mismatches({
        "rate": {"meta": {name: ops / seconds for name, ops in meta_of(everything).items()}},
        "latency": latency_of(everything if version == NEW else Counter()),
        "jobs": [{"job": job, **amounts_of(site.planted[job])} for job in site.JOBS],
        "unknown_ids": [{"job": "rsync.0", "program": "rsync", "user": "0",
                         **amounts_of(site.planted["rsync.0"])}]}, load, tolerance=1e-9) == []


def test_a_client_of_the_same_file_system_is_not_added(iopulse):
    site = Simulation(1, NEW)
    for number, (_, files) in enumerate(site.snapshots):
        files["/proc/fs/lustre/llite/work-ffff8800aa001000/stats"] = stats(writes(1000 * number))
    (iopulse.folder / "log").write_text(stamped(site.snapshots).replace(" oss\n", " n1\n"))
    records = replay(iopulse, site, "log", "--strict")
    assert_as_planted(records, site)
    assert [profile["write"]["bytes"] for profile in of_type(records, "profile")
            if profile["side"] == "client"] == [3000] * 5


def test_entries_that_are_ahead_of_the_total_are_not_counted_twice(iopulse):
    log = every_step(*({path_of("w-OST0000", "stats"): stats(writes(total)),
                        path_of("w-OST0000"): job_stats({"7": own})}
                       for total, own in ((1000, 100), (1050, 170), (1100, 170))))
    [sums] = of_type(read(iopulse, "replay", log)[0], "totals")
    assert (sums["all"]["write_bytes"], sums["unattributed"]["write_bytes"]) == (100, 30)


@pytest.mark.parametrize("sizes, expected", [
    ([1000, 1010, None, 1030], 30), ([1000, None, None, None, 1030], 30),
    ([1000, 1010, None, 30], 40), ([1000, *[1010] * 12, None, 1010], 10),
    ([1000, *[1010] * 8, None, 1030], 30), ([1000, *[1010] * 9, None, 1030], 1040),
    ([1000, *[None] * 4, 1030], 1030)])
def test_an_old_entry_that_cannot_have_expired_was_skipped(iopulse, sizes, expected):
    log = every_step(*({path_of("w-OST0000"): job_stats({"7": size} if size else {})}
                       for size in sizes))
    [profile] = of_type(read(iopulse, "replay", log)[0], "profile")
    assert profile["write"]["bytes"] == expected


@pytest.mark.parametrize("returns", [False, True])
def test_totals_go_on_when_job_stats_stop(iopulse, returns):
    log = every_step(*({path_of("w-OST0000", "stats"): stats(writes(1000 * step)),
                        **({path_of("w-OST0000"): job_stats({"7": 1000 * step})}
                           if step < 2 or (returns and step > 8) else {})} for step in range(11)))
    [sums] = of_type(read(iopulse, "replay", log)[0], "totals")
    assert (sums["all"]["write_bytes"], sums["unattributed"]["write_bytes"]) == (
        10000, 8000 if returns else 9000)


def date(time, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time, timezone.utc).strftime(form)


def shuffled(items):
    return random.Random(5).sample(list(items), len(items))


def per_server(snapshots):
    return {f"oss{number}.log": stamped(
        (time, {path: text for path, text in files.items() if path.split("/")[-2] in targets})
        for time, files in snapshots)
        for number in range(4) for targets in [Simulation.TARGETS[number::4]]}


def in_tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name in shuffled(files):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name].encode()))
    return {"all.tgz": packed.getvalue()}


def copies(snapshots):
    return {f"{time}{path}": text for time, files in snapshots for path, text in files.items()}


def compressed(snapshots):
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "txt": bytes}
    return {f"{name}.{ending}": packers[ending](text.encode())
            for (name, text), ending in zip(per_server(snapshots).items(), packers)}


WAYS = {
    "lctl": lambda s: {"log": stamped(s, as_lctl)},
    "stamp in each file": lambda s: {f"{n}.txt": stamped([one])
                                     for n, one in enumerate(shuffled(s))},
    "bare epochs": lambda s: {"log": "".join(f"{t}\n{as_lctl(f)}" for t, f in s)},
    "bare dates": lambda s: {"log": "".join(f"{date(t)}\n{parts(f)}" for t, f in s)},
    "output of date": lambda s: {"log": "".join(
        f"{date(t, '%a %b %e %T UTC %Y')}\n{as_lctl(f)}" for t, f in s)},
    "node@epoch": lambda s: {f"oss@{t}.txt": parts(f) for t, f in s},
    "node@date": lambda s: {f"oss@{date(t, '%Y%m%d-%H%M%S')}": as_lctl(f) for t, f in s},
    "copied folders": copies,
    "copied and compressed": lambda s: {f"{path}.gz": gzip.compress(text.encode(), 1)
                                        for path, text in copies(s).items()},
    "per server": per_server,
    "servers joined": lambda s: {"log": "".join(per_server(s).values())},
    "shuffled": lambda s: {"log": stamped(shuffled(s))},
    "reversed": lambda s: {"log": stamped(reversed(s))},
    "overlapping": lambda s: {"a": stamped(s[:7]), "b": stamped(s[3:]), "c": stamped(s)},
    "overlapping in one file": lambda s: {"log": stamped(s[:7] + s[3:])},
    "each twice": lambda s: {"log": stamped(one for one in s for _ in "12")},
    "compressed": compressed,
    "tar": lambda s: in_tar({f"day/oss@{t}": parts(f) for t, f in s}),
    "tar of folders": lambda s: in_tar(copies(s)),
    "crlf and bom": lambda s: {"log": "\ufeff" + stamped(s).replace("\n", "\r\n")},
    "blank lines": lambda s: {"log": stamped(s).replace("\n", "\n\n")},
    "no final newline": lambda s: {f"oss@{t}": parts(f).rstrip() for t, f in s},
}


@pytest.fixture(scope="module", params=[OLD, NEW])
def site(request):
    return Simulation(2, request.param, steps=10, with_totals=True)


@pytest.fixture(scope="module")
def plain_results(site, tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("plain")) as iopulse:
        return in_order(replay_log(iopulse, site))


@pytest.mark.parametrize("way", WAYS)
def test_an_archive_gives_the_same_however_it_was_kept(iopulse, tmp_path, site, plain_results, way):
    for name, content in WAYS[way](site.snapshots).items():
        path = tmp_path / "kept" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    records = replay(iopulse, site, "kept", "--strict")
    assert_as_planted(records, site)
    assert differences(plain_results, in_order(records)) == []


def in_order(records):
    return sorted(({**record, "revision": None} for record in records),
                  key=lambda record: [str(record.get(key)) for key in ("type", "job", "start")])


def is_evident(cut):
    """Whether the text shows that it was cut. A list can also end after any entry, and only the
    first entry tells how many lines one has."""
    last, entries = cut.rstrip().rpartition("\n")[2], cut.count("- job_id")
    return last != "job_stats:" and not (last.endswith("}") and (entries == 1 or "samedir" in last))


@pytest.mark.parametrize("version", [OLD, NEW])
@pytest.mark.parametrize("apart", [False, True])
def test_a_snapshot_that_is_cut_anywhere_changes_no_sum(iopulse, tmp_path, version, apart):
    def snapshot(fs, step):
        size, target = 1000 * (step + 1), f"{fs}-OST0000"
        return stamped([(START + STEP * step, {
            path_of(target, "stats"): stats(writes(5 * size)),
            path_of(target): job_stats({"6": size, "7": 2 * size}, version)})])

    expected = {}
    for length in range(len(f"# iopulse {START} oss\n"), len(snapshot("f0000", 1)),
                        1 if LONG else 5):
        fs = f"f{length:04}"
        texts = [snapshot(fs, 0), snapshot(fs, 1)[:length], snapshot(fs, 2)]
        if is_evident(texts[1]):
            expected[fs] = 10000, 4000
            put(tmp_path / "cut", {f"{fs}.{number}": text for number, text in enumerate(
                texts if apart else ["".join(texts)])})
    assert {sums["fs"]: (sums["all"]["write_bytes"], sums["unattributed"]["write_bytes"])
            for sums in iopulse.json("replay", "cut", "--records", "totals")} == expected


def test_many_small_files_need_few_handles_and_little_memory(iopulse, tmp_path):
    steps = (100_000 if LONG else 3000) // 8
    for index in range(8):
        folder = tmp_path / "kept" / f"work-OST{index:04x}"
        folder.mkdir(parents=True)
        for step in range(steps):
            (folder / f"job_stats.{START + STEP * step}").write_text(job_stats({"7": 10 * step}))
    # The kernel's own figure for a child would include the memory of Python, from before exec.
    is_sanitized = b"__asan_init" in iopulse.path.read_bytes()
    limits = "ulimit -n 32" + ("" if is_sanitized else "; ulimit -d 65536")
    done = subprocess.run(["sh", "-ec", limits + '; exec "$@"', "sh", *iopulse.command(
        "replay", tmp_path / "kept", "--strict", "--format", "json")],
        capture_output=True, text=True, env=environment({}))
    assert done.returncode == 0, done.stderr
    [profile] = of_type(json_lines(done.stdout), "profile")
    assert profile["write"]["bytes"] == 8 * 10 * (steps - 1)


def test_kafka_gives_the_same(iopulse, kafka, tmp_path):
    site = Simulation(4, NEW, with_totals=True)
    for number, (_, files) in enumerate(site.snapshots):
        files.update(levels_of("work-OST0007", kbytestotal=1000, kbytesfree=900 - number))
    assert_as_planted(replay_log(iopulse, site, "--db", "alone.db"), site)
    topics = Site(iopulse, kafka, partitions=3).replay("clean.log", "--jobs", "jobs.txt")
    assert differences(stored(tmp_path / "alone.db"), topics.drain()) == []
    assert max(topics.results().of("fullness"), key=lambda result: result["start"])[
        "bytes_used"] == 115 * 1024


def test_the_archive_sink_keeps_sizes_times_gauges_and_aliases(iopulse, kafka):
    end, done = START + STEP, wire.progress(START + STEP)
    topics = Site(iopulse, kafka).send([
        wire.Reporter("feed").message([wire.job("101", START, end, ["n1"], alias="100_1")],
                                      progress=done),
        wire.Reporter("oss", "work", wire.SERVER).message(progress=done, samples=[wire.sample(
            "ost0", START, end, "101", sizes={("read", 4096): 2, ("write", 1 << 20): 3}, read_ops=2,
            read_bytes=8000, write_ops=3, write_bytes=3 << 20, stat=4, stat_us=800, opens=1,
            opens_us=50, meta_time_us=800)],
            gauges=[wire.gauge("ost0", end, bytes_total=1000, bytes_used=250)])])
    topics.drain("-o", "archive.path=kept")
    live, again = topics.results(), iopulse.json("replay", "kept", "--strict", *RESULTS)
    for found in live.of, lambda kind: of_type(again, kind):
        assert mismatches([{"alias": "100_1",
                            "latency": {"by_operation": {"stat": 0.0002, "open": 0.00005}},
                            "read": {"size_histogram": [{"upto": 4096, "ops": 2}]},
                            "write": {"size_histogram": [{"upto": 1 << 20, "ops": 3}]}}],
                          found("profile"), tolerance=1e-9) == []
        assert mismatches([{"time": end, "bytes_share": 0.25}], found("fullness")) == []
