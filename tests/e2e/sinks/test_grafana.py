"""Every query of the dashboard, against a real Prometheus that scrapes two `iopulse run`."""

import json
import re
from string import Template
from time import time as now

import pytest

import wire
from harness import ROOT, wait_for
from processing import Site
from scraping import Metrics, Prometheus

DASHBOARD = json.loads((ROOT / "deploy/grafana/iopulse.json").read_text())
MB = 1_000_000


def send_minutes(site):
    """Job n writes n MB/s, and creates 1000 n files a second: the last few raise an alert."""
    end = int(now()) // 60 * 60
    jobs = [wire.job(str(n), end - 900, user=f"u{n % 2}") for n in range(1, 11)]
    site.send([(end - 900, wire.Reporter("feed").message(jobs))])
    server = wire.Reporter("oss/lustre", "work", wire.SERVER)
    for time in range(end - 840, end + 1, 60):
        samples = [wire.sample("OST0", time - 60, time, str(n), write_bytes=60 * n * MB,
                               write_ops=60, write_time_us=120_000, create=60_000 * n)
                   for n in range(1, 11)]
        gauges = [wire.gauge("OST0", time, bytes_total=1000, bytes_used=600, bytes_available=200),
                  wire.gauge("MDT0", time, flags=2, files_total=100, files_used=10)]
        site.send([(time, server.message(samples=samples, gauges=gauges,
                                         progress=wire.progress(time)))])
    site.send([(end, server.message(progress=wire.progress(end + 1)))])


def choose_variables(prometheus):
    """The first value of each, as Grafana would."""
    chosen = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            query = Template(variable["query"]).substitute(chosen)
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            chosen[variable["name"]] = wait_for(
                lambda: prometheus.ask(f"label/{label}/values", {"match[]": series}), query)[0]
    return chosen


def test_every_query_gets_data(iopulse, kafka, tmp_path):
    site, pages = Site(iopulse, kafka, timed=True), (Metrics(), Metrics())
    send_minutes(site)
    for page in pages:
        site.start(*page.flags)
    sums = {}
    with Prometheus(tmp_path, *pages) as prometheus:
        wait_for(lambda: len(prometheus.query("iopulse_fs_heard_ratio") or ()) == 2, "both pages")
        variables = choose_variables(prometheus)
        assert variables == {"fs": "work", "side": "server"}
        for panel in DASHBOARD["panels"]:
            for target in panel["targets"]:
                query = Template(target["expr"]).substitute(variables)
                series = wait_for(lambda: prometheus.query(query), query, 30)
                labels = {label for one in series for label in one["metric"]}
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= labels, query
                sums[panel["title"], panel["type"], target["refId"]] = sum(
                    float(one["value"][1]) for one in series)

    # Two processes serve the same series, which must not be added.
    for start, total in (("Bandwidth", 55 * MB), ("Busiest", 55 * MB), ("Metadata", 55_000),
                         ("Requests", 10), ("Latency", 0.002), ("Space", 0.75)):
        found = [value for (title, *_), value in sums.items() if title.startswith(start)]
        assert found and found == pytest.approx([total] * len(found)), start
