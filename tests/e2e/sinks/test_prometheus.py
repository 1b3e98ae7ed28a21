"""/metrics, as promtool and a real Prometheus read it."""

import re
import socket
from time import time as now

import pytest

import wire
from fake_node import FakeNode
from harness import wait_for
from processing import Site
from scraping import Metrics, Prometheus, fetch, send_busy_minutes, slow_connections

# How the user NASTY of the busy minutes is shown.
SPELLED = 'a"b\\c\nd=\\x1b[2J\\xffé\\x5cxff'


def test_site_through_kafka_and_after_a_restart(iopulse, kafka, tmp_path):
    site, metrics = Site(iopulse, kafka, timed=True), Metrics()
    end = send_busy_minutes(site)
    options = ["--instance", "one", *metrics.flags, "-oload.top=3"]
    for _ in range(2):
        service = site.start(*options)
        wait_for(lambda: metrics.scrape().values("fs_load_timestamp_seconds") == [end] and
                 metrics.values("late_samples_total") == [1], "the last minute")
        metrics.lint()
        assert fetch(metrics.port, "/metrics", token="wrong")[0] == 401
        values = metrics.values
        assert values("fs_bytes_per_second", fs="work", side="server") == [820e6]  # and no reads
        assert values("target_bytes_per_second", target="OST0") == [820e6]
        assert values("fs_latency_seconds") == [pytest.approx(0.002)]
        assert values("fs_operations_per_second", operation="create") == [80]
        for scope in ("job", "user"):
            assert values(f"{scope}_bytes_per_second", kind=scope)[:3] == [40e6, 39e6, 38e6]
            assert sum(values(f"{scope}_bytes_per_second")) == 820e6
            assert len(values(f"{scope}_bytes_per_second")) <= 3 * 3 + 1
        assert values("fs_space_used_ratio") == values("target_space_used_ratio") == [0.75]
        assert values("fs_used_files") == []
        assert (values("nodes"), values("silent_nodes")) == ([2], [1])
        assert values("alerts_firing", rule="node_silent", severity="warning", fs="work") == [1]
        assert values("rejected_messages_total") == [1]
        assert values("lag_seconds")[0] == pytest.approx(now() - end, abs=30)
        service.stop()

    site.start(*options)
    with Prometheus(tmp_path, metrics) as prometheus:
        [series] = wait_for(lambda: prometheus.query('iopulse_job_bytes_per_second{job_id="40"}'),
                            "a scrape")
    assert (series["metric"]["user"], float(series["value"][1])) == (SPELLED, 40e6)


def test_jobs_and_users_are_named_only_to_those_who_were_chosen(iopulse, kafka):
    site, metrics = Site(iopulse, kafka, timed=True), Metrics()
    end = send_busy_minutes(site)
    for flags, is_named in ([], False), (["-oprometheus.no_token=true"], True):
        service = site.start("--instance", "one", metrics.flag, *flags)
        wait_for(lambda: metrics.scrape().values("fs_load_timestamp_seconds") == [end], "the load")
        metrics.lint()
        assert bool(re.search("u39|job_id|iopulse_user_", metrics.text)) == is_named
        service.stop()


def test_replayed_and_stale_results_are_not_shown(iopulse, kafka):
    def send(fs, end, stream=None):
        reporter = reporters.setdefault(fs, wire.Reporter(f"{fs}1/x", fs, stream=stream))
        site.send([reporter.message(samples=[wire.sample("n1", end - 1, end, write_bytes=5)],
                                    gauges=[wire.gauge("d", end, bytes_used=1)],
                                    progress=wire.progress(end, 0.1))])

    site, metrics, reporters = Site(iopulse, kafka), Metrics(), {}
    site.start(metrics.flag, "-oload.interval=1s", "-oprometheus.stale=3s",
               "-oprometheus.stale_fullness=3s")
    send("old", int(now()) - 600)
    metrics.wait_for("lag_seconds")

    def is_shown():
        send("replayed", int(now()), "replay-1")
        send("work", int(now()))
        return metrics.scrape().values("fs_bytes_per_second") and metrics.values("fs_used_bytes")
    wait_for(is_shown, "live results")
    assert set(re.findall(r'^iopulse_fs_\w+{fs="(\w+)"', metrics.text, re.M)) == {"work"}
    wait_for(lambda: not re.search("iopulse_fs_|nodes", metrics.scrape().text), "them to go")
    assert metrics.values("lag_seconds")[0] > 3


@pytest.mark.server
def test_without_a_broker(iopulse, agent):
    node, metrics = FakeNode(agent), Metrics()
    service = iopulse.start("run", *node.flags(), metrics.flag, "-oload.interval=200ms")
    assert metrics.wait_for("nodes", fs="local") == [1]
    wait_for(lambda: node.write(100) or any(
        metrics.scrape().values("fs_bytes_per_second", direction="write")), "a rate")
    metrics.lint()
    with slow_connections(metrics.port):
        assert fetch(metrics.port, "/metrics", "HEAD") == (200, "")
    assert fetch(metrics.port, "/other")[0] == 404
    assert fetch(metrics.port, "/metrics", "POST")[0] == 405
    service.stop()


def test_address_that_is_wrong_or_taken(iopulse, agent):
    flags = FakeNode(agent).flags()
    for address in ("9469", ":9469", "127.0.0.1:0", "127.0.0.1:70000", "::1:80"):
        done = iopulse.run("run", *flags, f"-oprometheus.listen={address}", check=False)
        assert done.returncode == 2 and "expected HOST:PORT" in done.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flag = f"-oprometheus.listen=127.0.0.1:{taken.getsockname()[1]}"
        done = iopulse.run("run", *flags, flag, check=False)
        assert done.returncode == 1 and "Address already in use" in done.stderr
        # A replay with the site's settings leaves the port to the service.
        (iopulse.folder / "log").write_text("".join(
            f"# iopulse {time} n1\n8 0 sda 0 0 0 0 1 0 {time} 0 0 0 0\n"
            for time in (1700000000, 1700000060)))
        assert iopulse.json("replay", "log", flag)
