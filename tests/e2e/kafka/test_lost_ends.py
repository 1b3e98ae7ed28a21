"""Jobs whose end is never told."""

import pytest

import wire
from machine import DAY, HOUR, NODES, START, Machine, Run, by_job
from processing import Site, differences

TWO_HOURS = ("-o", "attribute.max_runtime=2h")


@pytest.fixture
def site(iopulse, kafka):
    return Site(iopulse, kafka, timed=True)


def facts(row):
    return row["start"] - START, row["end"] - START, row["state"]


def test_run_is_closed_after_max_runtime_and_frees_its_nodes(site):
    def machine(told):
        return Machine([Run("lost", 630, 630 + 2 * HOUR, NODES[:2], told),
                        Run("next", 630 + 2 * HOUR, 3 * HOUR, NODES[:2])], 4 * HOUR)

    expected = site.twin().send(machine(told=True).input()).drain()
    for table in ("jobs", "profiles"):
        by_job(expected[table])["lost"]["state"] = "END_UNKNOWN"
    assert differences(expected, site.send(machine(told=False).input()).drain(*TWO_HOURS)) == []


@pytest.mark.parametrize("end", [1.5 * HOUR, 3 * HOUR], ids=["before", "after"])
def test_true_end_replaces_the_guess(site, end):
    """What the job did between the guess and the telling stays unattributed."""
    machine = Machine([Run("1", 0, end, NODES)], 4 * HOUR)
    tables = site.send(machine.input()).drain(*TWO_HOURS)
    [job], [profile] = tables["jobs"], tables["profiles"]
    assert facts(job) == facts(profile) == (0, end, "COMPLETED")
    assert profile["write_bytes"] == (machine.written(until=end)
                                      - machine.written(after=2 * HOUR, until=end - 60))


def test_requeue_closes_the_earlier_run(site):
    machine = Machine([Run("1", 0, 600, NODES, told=False), Run("1", 1200, 1800, NODES)], HOUR)
    assert list(map(facts, site.send(machine.input()).drain()["jobs"])) == [
        (0, 1200, "END_UNKNOWN"), (1200, 1800, "COMPLETED")]


def with_hooks(machine, events, **faults):
    """Events are (arrival, node, start, end) of job 1, as the node's clock has them."""
    hooks = {node: wire.Reporter(f"{node}/notify") for node in NODES}
    pairs = [(START + arrival, hooks[node].message([wire.job(
        "1", start and START + start, end and START + end, [node], flags=1)]))
        for arrival, node, start, end in events]
    return sorted(pairs + machine.input(**faults), key=lambda pair: pair[0])


@pytest.mark.parametrize("epilogs, end, state", [
    (4, 1800, None), (3, 2400, "END_UNKNOWN"), (1, 600 + 2 * HOUR, "END_UNKNOWN")])
def test_node_without_an_epilog_does_not_keep_its_job_open(site, epilogs, end, state):
    machine = Machine([], 3 * HOUR)
    messages = with_hooks(machine, [*((600, node, 600, None) for node in NODES),
                                    *((1800, node, None, 1800) for node in NODES[:epilogs])])
    site.send([pair for pair in messages if pair[0] < START + 2000]).drain(*TWO_HOURS)
    tables = site.send([pair for pair in messages if pair[0] >= START + 2000]).drain(*TWO_HOURS)
    [job], [profile] = tables["jobs"], tables["profiles"]
    assert facts(job) == facts(profile) == (600, end, state)
    assert profile["write_bytes"] == (machine.written(NODES[:epilogs], 600, 1800)
                                      + machine.written(NODES[epilogs:], 600, end))


@pytest.mark.parametrize("skew", [DAY, -DAY], ids=["ahead", "behind"])
def test_hooks_on_a_node_whose_clock_is_wrong(site, skew):
    machine = Machine([], HOUR)
    tables = site.send(with_hooks(machine, [
        (600, "n1", 600 + skew, None), (600, "n0", 600, None),
        (1800, "n1", None, 1800 + skew), (1800, "n0", None, 1800)],
        skew=lambda node, tick: skew * (node == "n1" and tick > 300))).drain()
    [profile] = tables["profiles"]
    assert facts(profile) == (600, 1800, None)
    assert profile["write_bytes"] == machine.written(NODES[:2], 600, 1800)
