"""The I/O model against closed forms, and against a model of single requests."""

import os
import random
from itertools import pairwise

import pytest
from pytest import approx

import request_model
from archives import MAX_GAP, MIB, MIDNIGHT, Archive, random_archive, reading_line
from bursts import GBIT, GIB, job, write_archive
from harness import of_type
from request_model import REQUEST

SEEDS = range(int(os.environ.get("IOPULSE_SEEDS", 6)))
LINK, FILL, INTERNAL = 10 * GBIT, 850 * MIB, 850 * MIB
BUFFERED = "--new-link", "1Gbit", "--burst-buffer", "16GiB"


def simulate(iopulse, jobs, bursts, *flags, **shape):
    arguments = write_archive(iopulse.folder, jobs, bursts, **shape)
    records = iopulse.json("simulate", *arguments, *flags)
    return {record["job"]: record for record in of_type(records, "simulation")}


@pytest.mark.parametrize("bursts, flags, today, changed", [
    pytest.param({0: (20 * GIB, 0)}, ("--new-link", "4Gbit"),
                 20 * GIB / LINK, 20 * GIB / (4 * GBIT), id="one read"),
    pytest.param({0: (0, 20 * GIB)}, ("--new-link", "4Gbit"),
                 19 * GIB / LINK, 19 * GIB / (4 * GBIT), id="one write, less the page pool"),
    pytest.param({0: (0, 20 * GIB)}, ("--page-pool", "0", "--new-storage", "100MiB/s"),
                 20 * GIB / LINK, 20 * GIB / (100 * MIB), id="no page pool"),
    pytest.param({0: (0, GIB)}, ("--new-link", "1Gbit"),
                 GIB / (128 * INTERNAL), GIB / (128 * INTERNAL), id="fits the page pool"),
    pytest.param({0: (20 * GIB, 0)}, ("--compute-nodes", "1", "--new-link", "100Gbit"),
                 20 * GIB / INTERNAL, 20 * GIB / INTERNAL, id="one internal link"),
    pytest.param({0: (20 * GIB, 11 * GIB)}, ("--new-link", "1Gbit"),
                 20 * GIB / LINK, 20 * GIB / GBIT, id="a link carries both directions"),
    pytest.param({0: (10 * GIB, 0)}, BUFFERED,
                 10 * GIB / LINK, 10 * GIB / GBIT, id="reads bypass the buffers"),
    pytest.param({0: (0, 12 * GIB)}, BUFFERED,
                 11 * GIB / LINK, 11 * GIB / FILL, id="fits the buffer"),
    pytest.param({0: (0, 12 * GIB)}, (*BUFFERED, "--buffer-rate", "4GiB/s"),
                 11 * GIB / LINK, 11 / 4, id="a faster buffer"),
    pytest.param({0: (0, 40 * GIB)}, BUFFERED,
                 39 * GIB / LINK, 23 * GIB / GBIT, id="overflows the buffer"),
    pytest.param({0: (0, 17 * GIB), 600: (0, 17 * GIB)}, BUFFERED,
                 32 * GIB / LINK, 32 * GIB / FILL, id="drained before the next burst"),
    # The link never rests until the last byte is in the buffers. All that time is I/O, but for
    # the computation between the bursts.
    pytest.param({0: (0, 17 * GIB), 120: (0, 30 * GIB)}, BUFFERED,
                 45 * GIB / LINK, 30 * GIB / GBIT - (120 - 16 * GIB / LINK),
                 id="not drained before the next burst"),
])
def test_one_node_matches_its_closed_form(iopulse, bursts, flags, today, changed):
    found = simulate(iopulse, [job("1", 0, 1200, 1)],
                     {(1, time): amounts for time, amounts in bursts.items()}, *flags)["1"]
    assert (found["io_seconds"], found["new_io_seconds"]) == approx((today, changed))
    assert found["runtime_ratio"] == approx((1200 - today + changed) / 1200)


@pytest.mark.parametrize("request_size, links", [(16 * MIB, 16), (4 * MIB, 16), (MIB, 64)])
def test_large_requests_are_split_and_each_takes_one_internal_link(iopulse, request_size, links):
    found = simulate(iopulse, [job("1", 0, 120, 1)], {(1, 0): (0, 64 * MIB)}, request=request_size)
    assert found["1"]["io_seconds"] == approx(64 * MIB / (links * INTERNAL))


def test_requests_that_are_not_counted_have_the_largest_size(iopulse, tmp_path):
    (tmp_path / "counters.csv").write_text(
        f"time,node,fs,read_bytes,write_bytes\n{MIDNIGHT},ion001,work,0,0\n"
        f"{MIDNIGHT + 120},ion001,work,0,{64 * MIB}\n")
    records = iopulse.json("simulate", "counters.csv",
                           *Archive([], [job("1", 0, 120, 1)]).write_jobs(tmp_path))
    assert of_type(records, "simulation")[0]["io_seconds"] == approx(4 * MIB / INTERNAL)
    assert of_type(records, "simulation_verification")[0]["write_ops_error"] is None


@pytest.mark.parametrize("flags, written", [((), 30), (("--fs", "home"), 10)])
def test_a_node_s_file_systems_make_one_burst(iopulse, tmp_path, flags, written):
    """They are read a second apart, and share one page pool and one link."""
    lines = [reading_line("ion001", fs, MIDNIGHT + time + lag, write_bytes=size * GIB * (time > 0))
             for time in (0, 120, 240) for fs, lag, size in (("work", 0, 20), ("home", 1, 10))]
    records = iopulse.json("simulate", *Archive(lines, [job("1", 0, 241, 1)]).write(tmp_path),
                           *flags)
    assert of_type(records, "simulation")[0]["io_seconds"] == approx((written - 1) * GIB / LINK)
    assert of_type(records, "simulation_verification")[0]["intervals"] == 2


@pytest.mark.parametrize("count", [2, 8, 100])
def test_flows_share_the_storage(iopulse, count):
    jobs = [job(str(node), 0, 600, node) for node in range(1, count + 1)]
    bursts = {(node, 0): (5 * GIB, 0) if node % 2 else (0, 6 * GIB) for node in range(1, count + 1)}
    found = simulate(iopulse, jobs, bursts, "--storage", "4GiB/s", "--new-storage", "1GiB/s")
    assert [(each["io_seconds"], each["new_io_seconds"]) for each in found.values()] == [
        approx((5 * GIB / min(LINK, 4 * GIB / count), 5 * count))] * count


def test_a_flow_that_ends_leaves_its_part_to_the_others(iopulse):
    found = simulate(iopulse, [job("1", 0, 120, 1), job("2", 0, 120, 2)],
                     {(1, 0): (10 * GIB, 0), (2, 0): (30 * GIB, 0)}, "--storage", "1GiB/s")
    assert [each["io_seconds"] for each in found.values()] == approx([20, 40])


def test_reads_and_writes_share_the_storage_at_rates_of_their_own(iopulse):
    found = simulate(iopulse, [job("1", 0, 120, 1), job("2", 0, 120, 2)],
                     {(1, 0): (10 * GIB, 0), (2, 0): (0, 11 * GIB)},
                     "-o", "simulate.read_storage=1GiB/s", "-o", "simulate.write_storage=512MiB/s")
    assert [each["io_seconds"] for each in found.values()] == approx([20, 30])


def test_jobs_on_one_node_share_its_link(iopulse):
    found = simulate(iopulse, [job("1", 0, 120, 1), job("2", 0, 120, 1)], {(1, 0): (20 * GIB, 0)})
    assert [each["io_seconds"] for each in found.values()] == approx([20 * GIB / LINK] * 2)


def test_io_outside_jobs_takes_its_part_of_the_storage(iopulse):
    found = simulate(iopulse, [job("1", 0, 120, 1)], {(1, 0): (10 * GIB, 0), (2, 0): (50 * GIB, 0)},
                     "--storage", "1GiB/s")
    assert found["1"]["io_seconds"] == approx(20)


def test_a_job_takes_as_long_as_its_slowest_node(iopulse):
    bursts = {(1, 0): (10 * GIB, 0), (1, 120): (10 * GIB, 0), (2, 240): (15 * GIB, 0)}
    found = simulate(iopulse, [job("1", 0, 360, 1, 2)], bursts, "--link", "1GiB/s")
    assert found["1"]["io_seconds"] == approx(20)


@pytest.mark.parametrize("link, shift", [("512MiB/s", 60), ("2GiB/s", -10)])
def test_a_job_starts_when_the_last_of_its_nodes_is_free(iopulse, link, shift):
    jobs = [job("1", 0, 120, 1), job("2", 0, 120, 2), job("3", 120, 240, 1, 2),
            job("4", 360, 480, 2), job("5", 120, 240, 3)]
    found = simulate(iopulse, jobs, {(1, 0): (60 * GIB, 0), (2, 0): (20 * GIB, 0)},
                     "--link", "1GiB/s", "--new-link", link)
    assert {name: each["shift_seconds"] for name, each in found.items()} == approx(
        {"1": 0, "2": 0, "3": shift, "4": shift, "5": 0})
    assert (found["3"]["io_ratio"], found["3"]["runtime_ratio"]) == (None, 1)


def test_bursts_that_meet_today_meet_on_the_changed_machine_too(iopulse):
    """The first job is 60 s behind by its second burst, which must not spare the other job."""
    bursts = {(1, 0): (60 * GIB, 0), (1, 120): (10 * GIB, 0), (2, 120): (10 * GIB, 0)}
    found = simulate(iopulse, [job("1", 0, 240, 1), job("2", 0, 240, 2)], bursts,
                     "--storage", "1GiB/s", "--new-storage", "512MiB/s")
    assert [(each["io_seconds"], each["new_io_seconds"]) for each in found.values()] == [
        approx((80, 160)), approx((20, 40))]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_fast_buffer_cannot_take_a_node_past_its_link(iopulse, jobs):
    """The link is busy all the time today, so the jobs gain only what the buffer holds."""
    found = simulate(iopulse, [job(str(number), 0, 1200, 1) for number in range(1, jobs + 1)],
                     {(1, time): (0, 120 * GIB) for time in range(0, 1200, 120)}, "--page-pool", 0,
                     "--link", "1GiB/s", "--burst-buffer", "100GiB", "--buffer-rate", "50GiB/s")
    assert [each["new_io_seconds"] for each in found.values()] == approx([1100] * jobs)


def test_growth_multiplies_the_load_of_the_changed_machine(iopulse):
    """The reader meets the grown I/O of no job. The writer's burst outgrows the page pool."""
    bursts = {(1, 0): (10 * GIB, 0), (2, 0): (10 * GIB, 0), (3, 120): (0, 2 * GIB)}
    arguments = write_archive(iopulse.folder, [job("1", 0, 240, 1), job("2", 0, 240, 3)], bursts)
    flags = "simulate", *arguments, "--storage", "1GiB/s", "--growth", 3
    records = iopulse.json(*flags)
    assert [(each["io_seconds"], each["new_io_seconds"], each["growth"])
            for each in of_type(records, "simulation")] == [approx((20, 60, 3)), approx((1, 5, 3))]
    assert of_type(records, "simulation_summary")[0]["served_read_bytes"] == approx(60 * GIB)
    assert ("does not keep every job within 1.1 times its run time under 3 times today's load"
            in " ".join(iopulse.run(*flags).stdout.split()))


def check_steps(records, field, today):
    """Of a sweep in rising order, which has today's rate and pairs that are 1% apart."""
    machines = of_type(records, "simulation_summary")
    seconds = [sum(each["new_io_seconds"] for each in of_type(records, "simulation")
                   if each[field] == machine[field]) for machine in machines]
    rates = [machine[field] for machine in machines]
    ratios = [machine["io_ratio_mean"] for machine in machines]
    # In deep overload, one job that hardly waits today can decide the mean of the ratios.
    for means, least in (seconds, 0), (ratios, today / 2):
        for (rate, slow), (next_rate, fast) in pairwise(zip(rates, means)):
            assert rate < least or slow >= fast * (1 - 1e-9), (field, rate)
            assert next_rate > 1.02 * rate or slow < 1.04 * fast, (field, rate)
    return machines[rates.index(today)]["io_ratio_mean"]


@pytest.mark.parametrize("buffer", ["0", "4GiB"])
@pytest.mark.parametrize("seed", SEEDS)
def test_slower_parts_never_shorten_the_io_and_a_percent_changes_little(iopulse, seed, buffer):
    rng, nodes = random.Random(seed), range(1, 25)
    jobs, bursts = [], {}
    for first in nodes[::3]:
        for start, end in pairwise([0, *sorted(rng.sample(range(60, 3600, 30), 4)), 3600]):
            jobs.append(job(str(len(jobs) + 1), start, end, *nodes[first - 1:][:rng.randint(1, 3)]))
    for node in nodes:
        for time in range(0, 3600, 120):
            bursts[node, time] = [int(rng.choice([0, 1]) * rng.expovariate(1 / (3 * GIB)))
                                  for _ in range(2)]
    arguments = write_archive(iopulse.folder, jobs, bursts)
    today = {"link": rng.choice([1000, 10000]) * MIB, "storage": rng.choice([2000, 10000]) * MIB}
    for part, rate in today.items():
        tried = [round(rate * times) for times in (.1, .25, .5, .505, .75, .99, 1, 1.01, 2, 2.02)]
        records = iopulse.json(
            "simulate", *arguments, *(f"--{name}={value}B/s" for name, value in today.items()),
            "--burst-buffer", buffer, "--buffer-rate", "20GiB/s",
            f"--new-{part}", ",".join(f"{value}B/s" for value in tried))
        unchanged = check_steps(records, f"new_{part}", rate)
        assert unchanged == approx(1) if buffer == "0" else unchanged < 1


def test_the_storage_of_a_synthetic_site_can_be_changed_by_a_percent(iopulse):
    iopulse.run("synth", "site", "--lustre", "--anomalies", "--seed", 7)
    records = iopulse.json(
        "simulate", "site/lustre.log", "--jobs", "site/sacct.txt", "--compute-nodes", 1,
        "--internal-link", "20GiB/s", "--link", "100Gbit", "--storage", "10GiB/s",
        "--new-storage", "5GiB/s,9.9GiB/s,10GiB/s,10.1GiB/s")
    assert check_steps(records, "new_storage", 10 * GIB) == approx(1)


@pytest.mark.parametrize("seed", SEEDS)
def test_bytes_are_conserved_and_an_unchanged_machine_changes_nothing(iopulse, tmp_path, seed):
    """On archives with shared nodes, two file systems, resets and I/O outside jobs."""
    arguments = [*random_archive(seed).write(tmp_path), "--max-gap", 10 * MAX_GAP]
    replayed = iopulse.json("replay", *arguments)
    records = iopulse.json("simulate", *arguments, "--link", "1GiB/s", "--storage", "3GiB/s",
                           "--new-link", "100MiB/s,1GiB/s", "--burst-buffer", "0,8GiB")
    summaries, jobs = of_type(records, "simulation_summary"), of_type(records, "simulation")
    for op in "read", "write":
        logged = sum(total["all"][f"{op}_bytes"] for total in of_type(replayed, "totals"))
        assert of_type(records, "simulation_verification")[0][f"{op}_bytes"] == logged > 0
        assert [each[f"served_{op}_bytes"] for each in summaries] == approx([logged] * 4, rel=1e-9)
        for each in jobs:
            assert each[f"{op}_bytes"] == sum(profile[op]["bytes"]
                                              for profile in of_type(replayed, "profile")
                                              if profile["job"] == each["job"])
    same = [each for each in jobs if (each["new_link"], each["burst_buffer"]) == (GIB, 0)]
    assert len(same) == len(jobs) / 4 > 0
    for each in same:
        assert each["new_io_seconds"] == approx(each["io_seconds"], rel=1e-6)


def random_load(rng, nodes, interval):
    free, jobs = dict.fromkeys(range(1, nodes + 1), 0), []
    for number in range(1, 6):
        held = sorted(rng.sample(list(free), rng.randint(1, nodes)))
        start = max(free[node] for node in held) + interval * rng.choice([0, 0, 1])
        end = start + interval * rng.randint(1, 3)
        free.update(dict.fromkeys(held, end))
        jobs.append(request_model.Job(str(number), start, end, {node: [
            (time, rng.choice([0, 0, rng.randint(150, 400)]), rng.randint(150, 600))
            for time in range(start, end, interval) if time == start or rng.random() < 0.7]
            for node in held}))
    return sorted(jobs, key=lambda run: run.start)


@pytest.mark.parametrize("seed", SEEDS)
def test_flows_take_as_long_as_single_requests(iopulse, seed):
    """The changed machine's storage is ample, so that it does not matter which bursts meet."""
    rng, interval = random.Random(seed), 30
    jobs = random_load(rng, 3, interval)
    today = request_model.Machine(8, INTERNAL, rng.choice([16, 64]) * REQUEST, 200 * MIB,
                                  rng.choice([150, 300, 2000]) * MIB, 0, 0)
    changed = today._replace(link=rng.choice([40, 100, 400]) * MIB, buffer_rate=300 * MIB,
                             buffer=rng.choice([0, 128, 512]) * REQUEST, storage=10000 * MIB)
    before = request_model.Play(today, jobs)
    after = request_model.Play(changed, jobs, before)

    bursts = {(node, time): (reads * REQUEST, writes * REQUEST) for run in jobs
              for node, own in run.bursts.items() for time, reads, writes in own}
    records = iopulse.json(
        "simulate", *write_archive(iopulse.folder, [job(*run[:3], *run.bursts) for run in jobs],
                                   bursts, interval),
        "--compute-nodes", today.compute_nodes, "--page-pool", f"{today.pool}B",
        "--link", f"{today.link}B/s", "--storage", f"{today.storage}B/s",
        "--new-link", f"{changed.link}B/s", "--burst-buffer", f"{changed.buffer}B",
        "--buffer-rate", f"{changed.buffer_rate}B/s", "--new-storage", f"{changed.storage}B/s")
    for field, play in ("io_seconds", before), ("new_io_seconds", after):
        found = {each["job"]: each[field] for each in of_type(records, "simulation")}
        assert found == approx(play.io_seconds, rel=0.03), field
    summary, = of_type(records, "simulation_summary")
    for direction, op in enumerate(("read", "write")):
        assert summary[f"served_{op}_bytes"] == approx(
            sum(node.served[direction] for node in after.nodes.values()), rel=1e-9)
