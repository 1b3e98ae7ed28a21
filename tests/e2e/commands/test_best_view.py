"""In all that is shown, the best view leads, estimates are marked, and metadata is one thing."""

import html
import json
import re
import time
from collections import Counter

import pytest

import lustre
import wire
from harness import of_type, wait_for
from pages import serving
from processing import Site
from scenario import MIB, Scenario, at
from scraping import Metrics
from tiers import with_server
from traces import START, dxt


@pytest.fixture(params=["sqlite", with_server("postgres")])
def db(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "io.db"
    return request.getfixturevalue("postgres").database().address


def text_of(iopulse, db, *args):
    return " ".join(iopulse.run(*args, "--db", db).stdout.split())


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page)).split())


def survey(iopulse, db, *flags):
    return {row["figure"]: row["value"]
            for row in of_type(iopulse.json("survey", "--db", db, *flags), "survey_total")}


def listed(iopulse, db, *flags):
    """Each row's job and file system."""
    lines = iopulse.run("jobs", "--db", db, *flags).stdout.partition("\n\n")[0].splitlines()
    return [(line.split()[0], line[lines[0].index("FS"):].split("  ")[0]) for line in lines[1:]]


def shared_node(targets=()):
    """Job 1 is idle but for one stat a second. Beside it, job 2 reads 512 KiB/s."""
    scenario = Scenario(10, ["n1"], targets).job("1", 0, 10).job("2", 0, 10, user="bob")
    scenario.does("n1", 0, 10, read_bytes=MIB / 2, read_ops=1, stat=1)
    for target in targets:
        scenario.does(target, 0, 10, "1", stat=1)
        scenario.does(target, 0, 10, "2", read_bytes=MIB / 2, read_ops=1)
    return scenario


def test_the_servers_exact_figure_leads(iopulse, db):
    shared_node(["OST0"]).replay(iopulse, flags=("--db", db))
    assert ("On work, as the servers saw it, it read nothing and wrote nothing."
            in text_of(iopulse, db, "job", 1))
    assert listed(iopulse, db) == [("2", "work (server)"), ("1", "work (server)")]
    assert listed(iopulse, db, "--side", "client") == [("1", "work"), ("2", "work")]
    assert len(listed(iopulse, db, "--all-views")) == len(iopulse.json("jobs", "--db", db)) == 4
    assert [(row["job"], row["value"], row["jobs_estimated"], row["side"])
            for row in of_type(iopulse.json("survey", "--db", db), "survey_job")
            if row["figure"] == "bytes"] == [("2", 300 * MIB, 0, "server")]
    assert survey(iopulse, db, "--side", "client")["jobs_estimated"] == 2
    with serving(iopulse, db) as site:
        page = words(site.get("jobs")[2])
        assert "300 MiB" in page and "150 MiB" not in page


def test_an_idle_job_that_the_servers_never_saw_adds_nothing_to_the_survey(iopulse, db):
    """Jobs 4 and 5 share another node, and nothing tells them apart."""
    scenario = Scenario(10, ["n1", "n2"], ["OST0"]).job("1", 0, 10).job("2", 0, 10, user="bob")
    scenario.job("3", 0, 10).job("4", 0, 10, ["n2"], "cyd").job("5", 0, 10, ["n2"], "dan")
    for place, job in ("n1", None), ("OST0", "2"), ("n2", None):
        scenario.does(place, 0, 10, job, read_bytes=MIB / 2, read_ops=1, opens=2, stat=3)
    scenario.replay(iopulse, flags=("--db", db))

    def totals(*flags):
        found = survey(iopulse, db, *flags)
        return [found[key] for key in ("read_bytes", "read_ops", "metadata_ops", "jobs_estimated")]
    assert totals() == [600 * MIB, 1200, 6000, 4]
    assert totals("--user", "ann") == [0, 0, 0, 2]
    assert totals("--user", "cyd") == [150 * MIB, 300, 1500, 1]
    assert totals("--user", "ann", "--side", "client") == [200 * MIB, 400, 2000, 2]


def test_the_next_job_on_a_node_does_not_count_the_last_ones_bytes_again(iopulse):
    scenario = Scenario(10, ["n1"], ["OST0"]).job("1", 0, 5.25).job("2", 5.25, 10)
    scenario.writes("n1", 0, 5.25, 1).writes("OST0", 0, 5.25, 1, "1")
    scenario.replay(iopulse, flags=("--db", "io.db"))
    assert survey(iopulse, "io.db")["write_bytes"] == 315 * MIB


def test_a_long_idle_job_stays_the_neighbour_of_all_that_follow_each_other(iopulse):
    scenario = Scenario(60, ["n1"], ["OST0"]).job("1", 0, 60).writes("n1", 0, 60, 1)
    for start in range(5, 60, 5):
        scenario.job(f"1{start}", start, start + 5).writes("OST0", start, start + 5, 1, f"1{start}")
    scenario.replay(iopulse, flags=("--db", "io.db"))
    assert survey(iopulse, "io.db")["write_bytes"] == 3600 * MIB


def test_a_share_keeps_what_no_cgroup_accounts_for(iopulse):
    replay = store_table(iopulse, "io.db", [
        "node,fs,job,write_bytes", "n1,local,,3000", "n1,local-nvme,,1000",
        "n1,local-cgroup,77,3600"])
    with open(iopulse.folder / "jobs", "a") as jobs:
        jobs.write(f"78|{START}|{START + 100}|n1\n")
    iopulse.run(*replay)
    assert survey(iopulse, "io.db")["write_bytes"] == 4000


def test_the_order_by_waiting_says_that_it_has_its_own_views(iopulse, db):
    """Only job 1's node times its calls. The servers have the exact bytes of both jobs."""
    scenario = Scenario(10, ["n1", "n2"], ["OST0"]).job("1", 0, 9.75).job("2", 0, 9.75, ["n2"])
    scenario.writes("n1", 0, 9.75, 1, latency=0.1).writes("n2", 0, 9.75, 1)
    scenario.job("3", 9.75, 10, ["n1", "n2"])
    scenario.writes("OST0", 0, 9.75, 1, "1").writes("OST0", 0, 9.75, 1, "2")
    scenario.replay(iopulse, flags=("--db", db))
    assert dict(listed(iopulse, db))["1"] == "work (server)"
    assert dict(listed(iopulse, db, "--sort", "wait")) == {
        "1": "work", "2": "work (server)", "3": "work"}
    assert "By its nodes' times, it waited about" in text_of(iopulse, db, "job", 1)
    remark = "from the view that times the job's calls best"
    with serving(iopulse, db) as site:
        for order in "wait", "bytes":
            for said in (iopulse.run("jobs", "--db", db, "--sort", order).stderr,
                         words(site.get(f"jobs?sort={order}")[2])):
                assert (remark in said) == (order == "wait")


def test_an_exact_client_goes_before_the_servers(iopulse, db):
    scenario = Scenario(10, ["n1"], ["OST0"]).job("1", 0, 10).does("n1", 0, 10, read_bytes=MIB / 2)
    scenario.does("OST0", 0, 10, "1", read_bytes=1024).replay(iopulse, flags=("--db", db))
    assert "On work it read 300 MiB" in text_of(iopulse, db, "job", 1)
    assert listed(iopulse, db) == [("1", "work")] and "~" not in text_of(iopulse, db, "jobs")
    assert survey(iopulse, db)["read_bytes"] == 300 * MIB


def store_table(iopulse, db, *tables):
    """Of job 77, which has n1 for 100 s. Each table is a header and rows, without their times."""
    names = [f"{number}.csv" for number in range(len(tables))]
    for name, (header, *rows) in zip(names, tables):
        (iopulse.folder / name).write_text(
            f"t0,t1,{header}\n" + "".join(f"{START},{START + 100},{row}\n" for row in rows))
    (iopulse.folder / "jobs").write_text(f"JobID|Start|End|NodeList\n77|{START}|{START + 100}|n1\n")
    return "replay", *names, "--jobs", "jobs", "--db", db


def test_a_cgroup_and_its_nodes_disks_are_not_added(iopulse, db):
    iopulse.run(*store_table(iopulse, db, [
        "node,fs,job,write_bytes", "n1,local,,4000", "n1,local-nvme,,500",
        "n1,local-cgroup,77,3000", "n1,work,,20"]))
    assert survey(iopulse, db)["write_bytes"] == 3020
    assert survey(iopulse, db, "--fs", "local")["write_bytes"] == 4000
    assert listed(iopulse, db) == [("77", "local-cgroup"), ("77", "work")]
    assert listed(iopulse, db, "--fs", "local") == [("77", "local")]
    assert re.findall(r"On (\S+) it", text_of(iopulse, db, "job", 77)) == ["local-cgroup", "work"]


def test_what_the_best_view_does_not_count_comes_from_another(iopulse, db):
    """The client's bytes are unknown, and so is the metadata of the servers."""
    iopulse.run(*store_table(iopulse, db, ["node,fs,opens,stat", "n1,work,5,7"],
                             ["node,fs,side,job,write_bytes", "OST0,work,server,77,9"]))
    found = survey(iopulse, db)
    assert (found["jobs_with_io"], found["write_bytes"], found["metadata_ops"]) == (1, 9, 12)
    assert listed(iopulse, db) == [("77", "work (server)")]
    assert listed(iopulse, db, "--sort", "meta") == [("77", "work")]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("mount, size, verdict", [
    ("/lustre/work", 900, "On work, by its trace, it read nothing and wrote 900 B"),
    ("/lustre/work", 400, "On work it read nothing and wrote 900 B"),  # of one step only
    ("/p/unknown", 900, "On work it read nothing and wrote 900 B")])
def test_a_trace_is_not_added_to_the_counters(iopulse, db, together, mount, size, verdict):
    trace = dxt([(f"{mount}/a", 0, "write", [(0, size)])])
    trace = trace.replace("hostname: n1", f"hostname: n1\n# DXT, mnt_pt: {mount}, fs_type: lustre")
    (iopulse.folder / "dxt").write_text(trace + trace.replace("POSIX 0", "MPIIO 0"))
    replay = store_table(iopulse, db, ["node,fs,read_bytes,write_bytes,stat", "n1,work,0,900,3"])
    iopulse.run(*replay, *["dxt"] * together)
    for layer in [] if together else ["posix", "mpiio"]:
        iopulse.run("replay", "dxt", "--layer", layer, "--db", db)
    found = survey(iopulse, db)
    assert (found["jobs"], found["write_bytes"], found["metadata_ops"]) == (1, 900, 3)
    assert verdict in text_of(iopulse, db, "job", 77)


def test_shares_of_a_node_are_marked_everywhere(iopulse):
    shared_node().replay(iopulse, flags=("--db", "io.db"))
    story = text_of(iopulse, "io.db", "job", 1)
    assert "it read between 0 B and 300 MiB and wrote nothing" in story
    assert "Volume ~150 MiB 0 B" in story and "because it shared nodes with other jobs" in story
    assert "~150 MiB 0 B" in text_of(iopulse, "io.db", "jobs")
    top = "top", "--at", at(5)
    assert "1 ~50% ~256 KiB" in text_of(iopulse, "io.db", *top)
    assert "bob ~50%" in text_of(iopulse, "io.db", *top, "--group", "user")
    assert [(row["id"], row["estimate"]) for row in iopulse.json(*top, "--db", "io.db")] == [
        (None, False), ("1", True), ("2", True)]
    overview = text_of(iopulse, "io.db", "survey")
    assert "The figures of 2 of the 2 jobs are estimates" in overview and "bob ~150 MiB" in overview
    with serving(iopulse, iopulse.folder / "io.db") as site:
        for path, mark in [("", "1 (estimate) ann ~256 KiB/s"), ("", "1 ann (estimate)"),
                           ("jobs", "~150 MiB"), ("job?id=1", "~150 MiB read"),
                           ("survey", "~150 MiB")]:
            assert mark in words(site.get(path)[2]), path


def cached_and_real():
    """Job 1 only asks its cache for attributes. Job 2 makes 300 metadata operations a second."""
    scenario = Scenario(10, ["n1", "n2"]).job("1", 0, 10).job("2", 0, 10, ["n2"], user="bob")
    scenario.does("n1", 0, 10, getxattr=20000)
    return scenario.does("n2", 0, 10, stat=100, opens=100, closes=100)


def test_metadata_is_the_same_in_every_list(iopulse, db):
    cached_and_real().replay(iopulse, flags=("--db", db))
    assert listed(iopulse, db, "--sort", "meta") == [("2", "work"), ("1", "work")]
    for command in "jobs", "filesystems":
        assert " 180k " in text_of(iopulse, db, command)
    assert "12M" not in text_of(iopulse, db, "jobs")
    assert [(row["id"], row["metadata"]) for row in iopulse.json(
        "top", "--db", db, "--at", at(5), "--sort", "metadata")][:2] == [(None, 300), ("2", 300)]
    found = survey(iopulse, db)
    assert (found["metadata_ops"], found["meta_ops"]) == (180_000, 12_060_000)
    with serving(iopulse, db) as site:
        [history] = of_type(site.json("filesystems"), "history")
        assert set(history["meta"]) - {None} == {300}
        assert "Metadata operations 180k" in words(site.get("job?id=2")[2])
        assert "getxattr" not in words(site.get("")[2])


def test_cached_calls_push_nobody_off_the_list_of_a_load(iopulse):
    scenario = cached_and_real().writes("n1", 0, 10, 1)
    scenario.replay(iopulse, "load.top=1", flags=("--db", "io.db"))
    assert [row["id"] for row in iopulse.json("top", "--db", "io.db", "--at", at(5),
                                              "--sort", "metadata")] == [None, "2", "1"]


def test_a_servers_getxattr_is_metadata(iopulse, db):
    scenario = Scenario(10, [], ["MDT0"]).job("1", 0, 10).job("2", 0, 10)
    scenario.does("MDT0", 0, 10, "1", stat=100).does("MDT0", 0, 10, "2", getxattr=200)
    scenario.replay(iopulse, flags=("--db", db))
    assert [job for job, _ in listed(iopulse, db, "--sort", "meta")] == ["2", "1"]
    assert survey(iopulse, db)["metadata_ops"] == 180_000


def test_metrics_mark_estimates_and_count_metadata_alike(iopulse, kafka):
    site, metrics = Site(iopulse, kafka, timed=True), Metrics()
    end = int(time.time()) // 60 * 60
    feed, agent = wire.Reporter("feed"), wire.Reporter("n", "work")
    jobs = [wire.job(job, end - 300, None, [node], user=user)
            for job, node, user in [("1", "n1", "ann"), ("2", "n2", "bob"), ("3", "n2", "cyd")]]
    for t1 in range(end - 240, end + 1, 60):
        samples = [wire.sample("n1", t1 - 60, t1, getxattr=1_200_000, stat=60),
                   wire.sample("n2", t1 - 60, t1, stat=6000, opens=6000, closes=6000)]
        site.send([(t1, feed.message(jobs, progress=wire.progress(t1))),
                   (t1, agent.message(samples=samples, progress=wire.progress(t1)))])
    service = site.start("--instance", "one", *metrics.flags)
    wait_for(lambda: metrics.scrape().values("fs_load_timestamp_seconds") == [end], "the load")
    metrics.lint()
    assert [metrics.values("job_estimate", job_id=job) for job in "123"] == [[0], [1], [1]]
    assert metrics.values("user_estimate", user="bob") == [1]
    assert metrics.values("job_metadata_load_per_second", job_id="2") == [150]
    assert metrics.values("fs_metadata_load_per_second") == [301]
    assert metrics.values("fs_metadata_operations_per_second") == [20101]
    service.stop()


def test_small_requests_by_their_samples_mean_are_marked(iopulse):
    scenario = Scenario(10, ["n1"]).job("1", 0, 10)
    scenario.does("n1", 0, 10, write_ops=5001, write_bytes=64 * MIB + 500_000)
    scenario.replay(iopulse, flags=("--db", "io.db"))
    story = text_of(iopulse, "io.db", "job", 1)
    assert "Small requests - ~0%" in story and "Request sizes are estimates" in story
    assert "Small writes ~0" in text_of(iopulse, "io.db", "survey")


def test_sizes_from_a_histogram_are_not_marked(iopulse):
    counts = Counter({"write": 10, ("write", "bytes"): 5 * MIB + 500, ("write", "4K"): 5,
                      ("write", "1M"): 5})
    (iopulse.folder / "log").write_text(lustre.every_step(*(
        {lustre.path_of("work-OST0000"): "job_stats:\n" + lustre.entry("1", each, lustre.NEW)}
        for each in (Counter(), counts))))
    [profile] = of_type(iopulse.json("replay", "log", "--db", "io.db"), "profile")
    story = text_of(iopulse, "io.db", "job", 1)
    assert profile["exact_sizes"] and "Small requests - 50%" in story
    assert "sizes are est" not in story
    assert survey(iopulse, "io.db")["jobs_with_mean_sizes"] == 0


def test_a_jobs_chart_nodes_and_neighbours_have_the_same_metadata(iopulse):
    scenario = Scenario(10).job("1", 0, 10, ["n1", "n2"]).job("2", 0, 10, ["n3"])
    scenario.does("n1", 0, 10, getxattr=20000, stat=1).does("n2", 0, 10, opens=100, closes=100)
    scenario.does("n3", 0, 10, stat=1).replay(iopulse, flags=("--db", "io.db"))
    [profile] = iopulse.json("job", 1, "--db", "io.db")
    assert set(profile["timeline"]["metadata"]) == {201}
    assert [node["metadata"] for node in profile["by_node"]] == [600, 120_000]
    assert "n1 0 B 0 B 0 600 n2 0 B 0 B 60.0k 120k" in text_of(iopulse, "io.db", "job", 1)
    assert "1 ann solver 10m00s 0 B 0 B 121k" in text_of(iopulse, "io.db", "job", 2)


@pytest.mark.parametrize("operation, counts", [("getxattr", False), ("closes", True)])
def test_an_unusual_run_and_a_probes_competitor_go_by_the_same_metadata(iopulse, operation, counts):
    scenario = Scenario(50)
    for run in range(4):
        scenario.job(str(run), 10 * run, 10 * run + 9).does("n1", 10 * run, 10 * run + 9, stat=1)
    scenario.does("n1", 30, 39, **{operation: 1900}).writes("n2", 32, 33, 1)
    assert len(scenario.replay(iopulse).fired("unusual_run")) == counts
    (iopulse.folder / "probe.jsonl").write_text(json.dumps(dict(
        type="probe", fs="work", motif="m", op="write", start=at(32), end=at(33), bytes=60 * MIB,
        rate=MIB)) + "\n")
    [seen] = of_type(iopulse.json("replay", "scenario.jsonl", "probe.jsonl"), "observation")
    assert [each["value"] for each in seen["attributes"] if each["name"] == "other_meta_rate"] == [
        1 + 1900 * counts]
