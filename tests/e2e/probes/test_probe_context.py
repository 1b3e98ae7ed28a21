"""Probes joined with the samples and gauges of their time."""

import json
import random

import pytest

from fake_node import replace
from harness import of_type, query, wait_for

T = 1_700_000_000


def probe(start, end, size, **more):
    return {"type": "probe", "fs": "work", "motif": "fpp_small", "op": "write", "start": T + start,
            "end": T + end, "bytes": size, "rate": size / (end - start), **more}


def samples(node, written, side="client", fs="work", **more):
    """One every 10 s, for 100 s. `written` has the bytes of those that are not idle."""
    return [{"type": "sample", "node": node, "fs": fs, "side": side, "t0": T + t, "t1": T + t + 10,
             "interval": 10, "read_bytes": 0, "write_bytes": written.get(t, 0),
             **{key: value.get(t, 0) if key != "meta" else value
                for key, value in more.items()}} for t in range(0, 100, 10)]


def job(name, node):
    return {"type": "job", "job": name, "user": "ann", "start": T - 50, "end": T + 500,
            "nodes": [node], "partial": False}


def gauge(time, target, **levels):
    return {"type": "gauge", "fs": "work", "node": target, "time": T + time,
            "metadata_target": "MDT" in target, **levels}


def steady(amount):
    return dict.fromkeys(range(0, 100, 10), amount)


def save(iopulse, records):
    records = random.Random(1).sample(records, len(records))
    (iopulse.folder / "in.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return "in.jsonl"


def observe(iopulse, *records):
    return of_type(iopulse.json("replay", save(iopulse, records)), "observation")


def values(observation):
    return {item["name"]: item["value"] for item in observation["attributes"] or []}


def spread(observation, name):
    return next((item["min"], item["value"], item["max"]) for item in observation["attributes"]
                if item["name"] == name)


CONTEST = [job("1", "n1"), job("2", "n2"), job("3", "n3"),
           *samples("n1", {20: 400}, write_ops={20: 40}, opens={20: 4}, meta={"stat": 0}),
           *samples("n2", steady(3000), write_ops=steady(600), opens=steady(0), meta={"stat": 0}),
           *samples("n3", {}, write_ops=steady(0), opens=steady(30), meta={"stat": 10})]


@pytest.mark.parametrize("own", [{"job": "1"}, {"node": "n1"}])
def test_coverage_counts_only_what_others_did_meanwhile(iopulse, own):
    [seen] = observe(iopulse, *CONTEST, probe(22, 26, 400, ops=4, opens=4, stats=1, **own))
    assert values(seen) == pytest.approx({
        "cf_bandwidth": 400 / 1600, "cf_iops": 40 / 280, "cf_open": 4 / 16, "cf_stat": 1 / 4.6,
        "other_bandwidth": 300, "other_meta_rate": 3.5})
    assert [(c["job"], c["user"], c["bytes_share"]) for c in seen["competitors"]] == \
        [("2", "ann", 0.75), ("3", "ann", 0)]


def test_a_probes_next_phase_is_no_competitor(iopulse):
    both = observe(iopulse, *samples("n1", {20: 150, 30: 50}), probe(22, 26, 100),
                   probe(28, 32, 100, op="read"))
    assert [(values(seen)["cf_bandwidth"], seen["competitors"]) for seen in both] == [(1, [])] * 2


def test_servers_go_before_clients_and_rates_have_a_range(iopulse):
    [seen] = observe(iopulse, *samples("n1", {20: 100, 30: 100}), probe(20, 40, 200),
                     *samples("work-OST0000", {20: 200, 30: 600}, side="server"))
    assert (seen["side"], values(seen)["cf_bandwidth"]) == ("server", 0.25)
    assert spread(seen, "other_bandwidth") == (10, 30, 50)


def test_other_nodes_disks_do_not_compete(iopulse):
    [seen] = observe(iopulse, *samples("n1", {20: 200}, fs="local"),
                     *samples("n2", steady(900), fs="local"),
                     probe(20, 30, 100, fs="local", node="n1"))
    assert values(seen)["cf_bandwidth"] == 0.5


@pytest.mark.parametrize("unseen", [probe(22, 26, 10**6), probe(95, 105, 1), probe(-5, 5, 1),
                                    probe(22, 26, 1, fs="home"), {**probe(22, 26, 1), "end": None}])
def test_what_the_samples_do_not_show_has_only_its_own_attributes(iopulse, unseen):
    [seen] = observe(iopulse, *CONTEST, {**unseen, "attributes": [{"name": "x", "value": -2}]})
    assert (values(seen), seen["side"], seen["competitors"]) == ({"x": -2}, None, None)


def test_the_servers_state(iopulse):
    gauges = [gauge(t, "work-OST0000", cpu_ppm=t * 10**4, server="oss1") for t in range(0, 99, 10)]
    gauges += [gauge(t, "work-OST0001", cpu_ppm=0, server="oss2" if t < 40 else "oss1")
               for t in range(0, 99, 10)]
    gauges += [gauge(t, "work-OST0001", bytes_total=100, bytes_used=used)
               for t, used in ((-900, 10), (-600, 50), (30, 70), (80, 99))]
    gauges += [gauge(30, "work-MDT0000", cpu_ppm=125000, bytes_total=10, bytes_used=10)]
    records = iopulse.json("replay", save(iopulse, [*gauges, probe(22, 45, 1)]))
    [seen], [fullness] = of_type(records, "observation"), of_type(records, "fullness")
    assert spread(seen, "oss_cpu_pct") == (0, 20, 50)
    assert spread(seen, "mds_cpu_pct") == (12.5, 12.5, 12.5)
    assert spread(seen, "fullest_ost_pct")[::2] == (50, 70)
    assert spread(seen, "failed_over_targets")[::2] == (0, 1)
    assert [target["target"] for target in fullness["targets"]] == ["work-MDT0000", "work-OST0001"]


def test_kafka_gives_the_same_as_one_process(iopulse, kafka):
    expected = observe(iopulse, *CONTEST, probe(22, 26, 400, job="1"), probe(5, 6, 1, fs="home"),
                       gauge(24, "work-OST0000", cpu_ppm=5, server="oss1"))
    iopulse.run("replay", "in.jsonl", *kafka.flags)
    iopulse.run("run", *kafka.flags, "--until-end", "--db", "io.db")
    stored = query(iopulse.folder / "io.db", "SELECT * FROM observations ORDER BY start")
    assert [json.loads(row["attributes"] or "null") for row in stored] == \
        [seen["attributes"] for seen in expected]
    assert "failed_over_targets" in values(expected[1])


@pytest.mark.parametrize("fault, cause", [
    ({"op": "stat"}, "neither read nor write"), ({"rate": -1}, "rate"), ({"end": T}, "ends before"),
    ({"fs": None}, "file system"), ({"bytes": "many"}, "wrong type"),
    ({"attributes": [{"name": "a"}, {"name": "a"}]}, "same name")])
def test_a_bad_probe_costs_only_itself(iopulse, fault, cause):
    done = iopulse.run("parse", save(iopulse, [probe(1, 2, 3), {**probe(4, 5, 6), **fault}]),
                       "--format", "json")
    assert done.stdout.count("\n") == 1 and cause in done.stderr


def test_the_agent_gauges_a_servers_cpu(agent, tmp_path):
    for target in "obdfilter/my-fs-OST000a", "mdt/my-fs-MDT0000":
        (tmp_path / "sys/fs/lustre" / target).mkdir(parents=True)
        (tmp_path / "sys/fs/lustre" / target / "uuid").write_text("x\n")
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/stat").write_text("cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 9 9 9 9 9 9 9 9 0 0\n")
    service = agent.start("--root", tmp_path, "--source", "cpu", "--node", "oss1",
                          "--interval", "20ms", "-o", "cpu.fs=home")
    steps = iter(range(2, 10**6))

    def has_gauges():
        n = next(steps)
        replace(tmp_path / "proc/stat", f"cpu  {n} {n} {n} {n} {n} {n} {n} {n} {9 * n} 0\n")
        return len(service.records("gauge")) >= 3
    wait_for(has_gauges, "gauges")
    assert {(g["fs"], g["node"], g["metadata_target"], g["server"], g["cpu_ppm"])
            for g in service.records("gauge")} == {
        ("my-fs", "my-fs-OST000a", False, "oss1", 750000), ("home", "oss1", False, "oss1", 750000),
        ("my-fs", "my-fs-MDT0000", True, "oss1", 750000)}
