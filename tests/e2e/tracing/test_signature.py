"""Signatures, the criteria that need offsets, and layout advice."""

import random
import sqlite3
import subprocess
import sys
from fractions import Fraction

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

import wire
from harness import of_type, query, wait_for
from processing import LONG, Site
from traces import KIB, MIB, dxt, expand, nested

FIGURE_4 = [("/s/shared", rank, "read", nested(rank * MIB, MIB, (100, 4 * MIB)))
            for rank in range(4)]


def save(iopulse, blocks, name="trace.txt", **options):
    (iopulse.folder / name).write_text(dxt(blocks, **options))
    return name


def analyse(iopulse, blocks, *flags):
    return iopulse.json("signature", save(iopulse, blocks), *flags)


def scoped(records, scope):
    return [record for record in of_type(records, "signature") if record["scope"] == scope]


def alone(iopulse, requests):
    return scoped(analyse(iopulse, [("/s/f", 0, "read", requests)]), "local")


def noise(rng, count):
    return [(rng.randrange(1 << 40), rng.randrange(1, 1 << 16)) for _ in range(count)]


def random_pattern(rng):
    size = extent = rng.choice([1, 96, 4096, 65536])
    loops = []
    for depth in range(rng.randint(1, 5)):
        count = rng.choice([2, 2, 3, 4, 7]) if depth or rng.random() < .5 else rng.randint(8, 30)
        stride = extent + rng.randrange(1, 100_000)
        loops.insert(0, (count, stride * rng.choice([1, 1, 1, -1])))
        extent = stride * count
    if len(nested(0, size, *loops)) < 8:
        loops[0] = (9, loops[0][1])
    return nested((1 << 41) + rng.randrange(1 << 40), size, *loops), len(loops)


@pytest.mark.parametrize("seed", range(40 if LONG else 2))
def test_nested_patterns_between_noise_expand_to_the_same_requests(iopulse, seed):
    rng = random.Random(seed)
    blocks, planted = [], []
    for rank in range(25):
        requests = []
        for _ in range(4):
            pattern, depth = random_pattern(rng)
            requests += noise(rng, rng.randint(1, 10)) + pattern
            planted.append((rank, pattern[0][0], len(pattern), depth))
        blocks.append(("/s/f", rank, "write", requests))
    local = scoped(analyse(iopulse, blocks), "local")
    for _, rank, _, requests in blocks:
        assert [request for record in local if record["rank"] == rank
                for request in expand(record["terms"])] == requests
    assert sorted((r["rank"], r["offset"], r["requests"], r["dimension"])
                  for r in local if r["pattern"] != "random") == sorted(planted)
    assert sum(record["pattern"] == "random" for record in local) == len(planted)


def test_the_nested_stride_of_the_paper(iopulse):
    [record] = alone(iopulse, nested(0, 4096, (100, 32768), (2, 8192)))
    assert record["notation"] == ("{READ, /s/f, 0, 2, ([{0, 32768, 1}, 4096, 1], "
                                  "[{8192, 32768, 1}, 4096, 1, fixed_interval], 100), 1}")
    assert record["pattern_notation"] == ("{READ, <nested, 2>, <single occurrence>, "
                                          "<fixed, medium>, <fixed>}")


def test_four_strided_ranks_are_contiguous_together(iopulse):
    records = analyse(iopulse, FIGURE_4)
    assert [(r["pattern"], r["stride"]) for r in scoped(records, "local")] == \
        [("strided", 4 * MIB)] * 4
    [whole] = scoped(records, "global")
    assert (whole["pattern"], whole["ranks"], whole["concurrency"]) == ("contiguous", "0-3", 1)
    assert list(expand(whole["terms"])) == nested(0, MIB, (400, MIB))


@pytest.mark.parametrize("ranks, pattern", [((0, 1, 2), "nested"), ((0, 2), "strided")])
def test_ranks_that_leave_holes_are_not_contiguous(iopulse, ranks, pattern):
    [whole] = scoped(analyse(iopulse, [FIGURE_4[rank] for rank in ranks]), "global")
    assert whole["pattern"] == pattern
    assert list(expand(whole["terms"])) == sorted(sum((FIGURE_4[rank][3] for rank in ranks), []))


def test_figure_2_rates_16_mb_best_and_4_mb_worst(iopulse):
    blocks = [("/s/f", 0, "read", nested(0, 4 * MIB, (64, 16 * MIB)))]
    [advice] = of_type(analyse(iopulse, blocks, "--servers", 4), "layout")
    ratings = [(r["stripe_size"] // MIB, r["balance"], r["pieces"])
               for r in advice["segments"][0]["ratings"]]
    assert ratings[0] == (16, 1, 1) and ratings[-1] == (4, 4, 1)
    assert {(1, 1, 4), (8, 2, 1)} <= set(ratings)
    assert advice["command"] == "lfs setstripe -S 16M -c 4 /s/f"
    assert (advice["balance_before"], advice["balance_after"]) == (4, 1)


def rating(requests, stripe, servers):
    """The balance and the pieces per request, counted stripe by stripe."""
    loads, pieces = [0] * servers, 0
    for offset, size in requests:
        for number in range(offset // stripe, (offset + size - 1) // stripe + 1):
            loads[number % servers] += (min(offset + size, (number + 1) * stripe) -
                                        max(offset, number * stripe))
            pieces += 1
    return Fraction(max(loads) * servers, sum(loads)), Fraction(pieces, len(requests))


def advised(iopulse, requests, *flags):
    [advice] = of_type(analyse(iopulse, [("/s/f", 0, "read", requests)], *flags), "layout")
    [segment] = advice["segments"]
    return segment


@pytest.mark.parametrize("seed", range(200 if LONG else 12))
def test_layouts_rank_by_balance_then_pieces_then_stripe(iopulse, seed):
    rng = random.Random(seed)
    servers, size = rng.choice([2, 3, 4, 8, 12]), rng.choice([100_000, 64 * KIB, MIB, 3 * MIB])
    stride = size * rng.choice([1, 1, 2, 4]) + rng.choice([0, 512])
    requests = nested(rng.choice([0, 96, MIB]), size, (rng.randint(20, 200), stride))
    if seed % 3 == 0:
        requests = rng.choices(requests, k=300)
    found = advised(iopulse, requests, "--servers", servers)["ratings"]
    stripes = {each["stripe_size"] for each in found}
    exact = sorted((*rating(requests, stripe, servers), stripe)
                   for stripe in stripes | {1 << bits for bits in range(16, 31)})
    assert found[0]["stripe_size"] == exact[0][2]
    assert [(each["balance"], each["pieces"], each["stripe_size"]) for each in found] == [
        pytest.approx(row, rel=1e-5) for row in exact if row[2] in stripes]


@pytest.mark.parametrize("count, flags, stripe", [
    (801, [], 128 * KIB), (801, ["--tolerance", "1%"], MIB), (100_001, [], MIB)])
def test_a_ragged_end_decides_unless_it_is_tolerated_or_within_the_error(iopulse, count, flags,
                                                                         stripe):
    assert advised(iopulse, nested(0, MIB, (count, MIB)), *flags)["after"]["stripe_size"] == stripe


def test_a_hot_spot_among_random_requests_shows_in_the_balance(iopulse):
    rng, blocks = random.Random(1), nested(0, 64 * KIB, (4096, 64 * KIB))
    requests = rng.choices(blocks, [1500] + [1] * 4095, k=20_000)
    after = advised(iopulse, requests)["after"]
    assert (after["balance"], after["pieces"]) == pytest.approx(
        rating(requests, after["stripe_size"], 8), rel=0.1)
    assert after["balance"] > 2.5


def test_segments_get_stripes_of_their_own(iopulse):
    requests = nested(0, 64 * KIB, (1024, 64 * KIB)) + nested(64 * MIB, 4 * MIB, (64, 4 * MIB))
    [advice] = of_type(analyse(iopulse, [("/s/f", 0, "write", requests)]), "layout")
    assert advice["command"] == "lfs setstripe -E 64M -S 64K -c 8 -E -1 -S 4M -c 8 /s/f"


@pytest.mark.parametrize("files, layout, count", [(1, "1-DH", 8), (4, "2-D", 2), (16, "1-DV", 1)])
def test_files_of_one_rank_each_share_the_servers(iopulse, files, layout, count):
    blocks = [(f"/s/out.{rank}", rank, "write", nested(0, MIB, (16, MIB))) for rank in range(files)]
    records = analyse(iopulse, blocks)
    [advice], [trace] = of_type(records, "layout"), of_type(records, "trace")
    [segment] = advice["segments"]
    assert (advice["files"], segment["layout"], segment["after"]["stripe_count"]) == \
        (files, layout, count)
    assert (trace["task_local_files"], trace["shared_files"], trace["files_created"]) == \
        (files, 0, None)


@pytest.mark.parametrize("name", ["/s/a b'; echo $(id) `x`", "/s/\x1b[2J'é\t<b>x"])
def test_a_file_name_stays_one_word_of_the_command(iopulse, name):
    [advice] = of_type(analyse(iopulse, [(name, *FIGURE_4[0][1:])]), "layout")
    last = subprocess.check_output(
        ["bash", "-c", 'lfs() { printf "%s %s" "$#" "${!#}"; }; ' + advice["command"]], text=True)
    assert last == f"6 {name}"
    assert "\x1b" not in iopulse.run("signature", "trace.txt").stdout


def appended(rng):
    sizes = [rng.randrange(1, 500) for _ in range(500)]
    return [(sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@pytest.mark.parametrize("requests, expected", [
    (nested(MIB, 512, (50, -4096)), {"pattern": "strided", "backward": True, "stride": 4096}),
    (nested(0, MIB, (3, 0), (10, MIB)), {"pattern": "contiguous", "repetitions": 3}),
    (appended(random.Random(1)), {"pattern": "contiguous", "sizes": "variable"}),
    ([(i * MIB, size) for i, (_, size) in enumerate(noise(random.Random(1), 200))],
     {"pattern": "strided", "sizes": "variable", "stride": MIB}),
    (random.Random(1).sample(nested(0, 4096, (256, 4096)), 256) + random.Random(2).choices(
        nested(0, 4096, (256, 4096)), k=5000), {"pattern": "random", "terms": None}),
    ([r for i in range(1, 50) for r in [(i * MIB, MIB), (0, 96)]], {"pattern": "nested"}),
])
def test_one_pattern_is_one_record(iopulse, requests, expected):
    [record] = alone(iopulse, requests)
    assert {name: record[name] for name in expected} == expected
    assert (record["requests"], record["bytes"]) == (len(requests), sum(r[1] for r in requests))


def test_a_header_leaves_the_body_whole(iopulse):
    records = alone(iopulse, [(0, 96)] + nested(MIB, 4096, (100, MIB)))
    assert [(r["pattern"], r["requests"]) for r in records] == [("random", 1), ("strided", 100)]


def test_the_same_offsets_in_another_file_are_a_repetition(iopulse):
    steps = [(f"/s/step{i}", 0, "write", nested(0, MIB, (12, 2 * MIB))) for i in range(3)]
    found = [of_type(analyse(iopulse, blocks), "trace")[0] for blocks in (steps, steps[:1])]
    assert [(t["repetitive"], t["period"]) for t in found] == [(True, 12), (False, None)]


def test_sizes_are_compared_with_another_run(iopulse):
    other = [(*block[:3], block[3][:97] + [(0, 5)]) for block in FIGURE_4]
    [trace] = of_type(analyse(iopulse, FIGURE_4, "--compare", save(iopulse, other, "b.txt")),
                      "trace")
    assert trace["read"]["variable_requests"] == 4 * 3


def test_a_trace_that_is_given_twice_counts_once(iopulse):
    names = [save(iopulse, FIGURE_4, name) for name in ("a.txt", "b.txt")]
    assert iopulse.json("signature", *names) == iopulse.json("signature", "a.txt")
    iopulse.run("replay", *names, "--db", "twice.db")
    iopulse.run("replay", "a.txt", "--db", "once.db")
    assert rows(iopulse.folder / "twice.db") == rows(iopulse.folder / "once.db")
    whole = iopulse.run("signature", "a.txt").stdout
    save(iopulse, FIGURE_4[:1], "part.txt")
    subprocess.run("tar cf both.tar part.txt a.txt; gzip -k a.txt; cat a.txt b.txt > joined",
                   shell=True, cwd=iopulse.folder, check=True)
    for paths in ["part.txt", "a.txt"], ["a.txt", "part.txt"], ["both.tar", "a.txt.gz"], ["joined"]:
        assert iopulse.run("signature", *paths).stdout == whole
        [profile] = of_type(iopulse.json("replay", *paths), "profile")
        assert profile["read"]["bytes"] == 400 * MIB


@pytest.mark.parametrize("command", ["signature", "replay"])
def test_two_traces_that_only_begin_alike_are_refused(iopulse, command):
    names = [save(iopulse, [("/a", 0, "read", [(0, 9), (9, 9), (18, size)])], f"{size}.txt")
             for size in (1, 2)]
    done = iopulse.run(command, *names, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "2.txt begins as 1.txt does but goes on differently" in done.stderr


def test_limits_lose_no_byte(iopulse):
    records = analyse(iopulse, FIGURE_4, "-o", "signature.streams=1", "-o", "signature.patterns=1")
    for scope in "local", "global":
        assert sum(record["bytes"] for record in scoped(records, scope)) == 400 * MIB


def test_a_thousand_ranks_and_files_fit_a_screen(iopulse):
    blocks = [(file, rank, "write", nested(offset, 64 * KIB, (20, stride))) for rank in range(1000)
              for file, offset, stride in [(f"/s/out.{rank}", 0, 64 * KIB),
                                           ("/s/all", rank * 64 * KIB, 64000 * KIB)]]
    text = iopulse.run("signature", save(iopulse, blocks)).stdout
    assert len(text.splitlines()) < 25 and "1000 task-local, 1 shared" in text


def test_real_traces_keep_their_totals_in_both_scopes(iopulse, shared):
    records = iopulse.json("signature", shared / "data/darshan-dxt-text/vpic-summit.txt.gz")
    for scope in "local", "global":
        writes = [r for r in scoped(records, scope) if (r["layer"], r["op"]) == ("posix", "write")]
        assert (sum(r["requests"] for r in writes), sum(r["bytes"] for r in writes)) == \
            (43904, 17496571648)


THREADS = """
import os, threading
fd, step = os.open("data", os.O_CREAT | os.O_WRONLY), threading.Barrier(3)
def write(part):
    for i in range(50):
        step.wait()
        os.pwrite(fd, bytes(512), (3 * i + part) * 512)
for part in range(3):
    threading.Thread(target=write, args=[part]).start()
"""


def test_threads_have_patterns_of_their_own(iopulse):
    iopulse.run("trace", "--out", "traces", "--", sys.executable, "-BSc", THREADS)
    records = iopulse.json("signature", "traces")
    assert [(r["scope"], r["pattern"], r["requests"]) for r in of_type(records, "signature")
            if r["op"] == "write"] == \
        [("local", "strided", 50)] * 3 + [("global", "contiguous", 150)]
    assert of_type(records, "trace")[0]["files_created"] == 1
    text = iopulse.run("signature", "traces").stdout
    assert " 0 shared" in text and text.count("shared") == 1
    assert "threads in one file together (global)" in text


def test_no_advice_for_files_in_memory(iopulse):
    blocks = [(file, 0, "write", nested(0, MIB, (8, MIB))) for file in ("/dev/shm/x", "/dev/shmoo")]
    records = iopulse.json("signature", save(iopulse, blocks))
    assert [r["file"] for r in of_type(records, "layout")] == ["/dev/shmoo"]


def rows(db):
    with sqlite3.connect(db) as connection:
        return [sorted((row[1:] for row in connection.execute(f"SELECT * FROM {table}")), key=str)
                for table in ("signatures", "layouts", "traces")]


def test_a_stored_trace_shows_with_its_job(iopulse):
    name = save(iopulse, [("/s/<b>x", *block[1:]) for block in FIGURE_4])
    for command in "signature", "replay":
        iopulse.run(command, name, "--db", "io.db")
        assert [len(table) for table in rows(iopulse.folder / "io.db")] == [5, 1, 1]
    assert "strided reads of 1 MiB" in iopulse.run("job", 77, "--db", "io.db").stdout
    iopulse.run("job", 77, "--db", "io.db", "--page", "job.html")
    page = (iopulse.folder / "job.html").read_text()
    assert "Offsets in &#60;b&#62;x" in page and "lfs setstripe" in page
    assert "<b>x" not in page


def test_traces_give_the_same_through_kafka_with_a_restart_in_the_middle(iopulse, kafka):
    rng = random.Random(3)
    blocks = [("/s/f", 0, "write", [r for _ in range(30)
                                    for r in noise(rng, 40) + random_pattern(rng)[0]][:9000])]
    name = save(iopulse, blocks + [("/s/g", 1, "read", nested(0, 512, (40, MIB), (300, 999)))])
    iopulse.run("signature", name, "--db", "alone.db")
    site = Site(iopulse, kafka)
    iopulse.run("signature", name, *kafka.flags)
    messages = site.read("traces")
    assert len(messages) > 3 and {message.key() for message in messages} == {b"77"}
    resumed = site.twin()
    resumed.ask(resumed.admin.create_topics, NewTopic(resumed.topics.name("traces"), 1, 1))
    producer = Producer({"bootstrap.servers": kafka.address})
    for part in messages[:1], messages[1:]:
        for message in part:
            producer.produce(resumed.topics.name("traces"), message.value(), message.key())
        producer.flush()
        resumed.drain()
    assert rows(resumed.db) == rows(iopulse.folder / "alone.db")


def test_signatures_are_stored_in_postgresql(iopulse, postgres):
    db, name = postgres.database(), save(iopulse, FIGURE_4)
    for address in db.address, db.address, "io.db":
        iopulse.run("replay", name, "--db", address)
    assert [db.count(table) for table in ("signatures", "layouts", "traces")] == [5, 1, 1]
    shown = iopulse.run("job", 77, "--db", db.address).stdout
    assert "strided reads of 1 MiB" in shown
    assert shown == iopulse.run("job", 77, "--db", "io.db").stdout


def test_status_and_doctor_know_the_topic_of_traces_once_it_exists(iopulse, kafka):
    def told():
        return [kafka.name("traces") in iopulse.run(*command, *kafka.flags, check=False).stdout
                for command in (("topics", "status"), ("doctor",))]

    Site(iopulse, kafka)
    assert told() == [False, False]
    iopulse.run("signature", save(iopulse, FIGURE_4), *kafka.flags)
    assert told() == [True, True]


@pytest.mark.skipif(not LONG, reason="waits for the next look for the topic")
def test_a_running_processor_finds_the_topic_of_traces(iopulse, kafka):
    site = Site(iopulse, kafka, partitions=3).send([wire.Reporter("a", "work").message()])
    service = site.start("--db", site.db)
    site.wait_to_catch_up()
    iopulse.run("signature", save(iopulse, FIGURE_4), *kafka.flags)
    wait_for(lambda: len(query(site.db, "SELECT * FROM signatures")) == 5, "the signatures")
    service.stop()


@pytest.mark.parametrize("times", ["1000000000.0 1000000000.1", "1.0 1000000000.0"])
def test_a_trace_with_a_wild_time_is_refused(iopulse, times):
    (iopulse.folder / "wild.txt").write_text(dxt(FIGURE_4) + f" X_POSIX 3 read 0 0 1 {times}\n")
    done = iopulse.run("replay", "wild.txt", "--db", "io.db", check=False)
    assert done.returncode == 1 and "job 77 spans more than 100 days" in done.stderr
