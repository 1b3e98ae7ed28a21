"""The agent on this node's own disks, beside node_exporter, collectd and a bare librdkafka."""

import gzip
import http.client
import socket
import time
from pathlib import Path

from fake_node import Inbox
from harness import Program, free_port, wait_for
from measuring import KAFKA_PACKAGES, Row, cpu_seconds, memory

PACKAGES = [*KAFKA_PACKAGES, "prometheus-node-exporter", "collectd-core"]
DAEMONS = ["prometheus-node-exporter"]
INTERVAL, TICKS = 10, 6

COLLECTD = """Hostname "bench"
Interval {interval}
BaseDir "{folder}"
LoadPlugin disk
LoadPlugin network
<Plugin network>
  Server "127.0.0.1" "{port}"
</Plugin>
"""


def own_seconds(pid):
    """Without librdkafka's threads."""
    theirs = sum(int((task / "schedstat").read_text().split()[0])
                 for task in Path(f"/proc/{pid}/task").iterdir()
                 if (task / "comm").read_text().startswith("rdk:"))
    return cpu_seconds(pid) - theirs / 1e9


def scrape(exporter):
    """As Prometheus does it: compressed, and on a connection that stays."""
    try:
        exporter.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        return b"node_disk_written_bytes_total" in gzip.decompress(exporter.getresponse().read())
    except OSError:
        exporter.close()
        return False


def watch(pids, exporter, ticks):
    """Each one's milliseconds of CPU in a tick, measured from halfway between two.

    The agent's own work is that of its threads, less what calling librdkafka costs anyone.
    """
    def seconds():
        return {"own": own_seconds(pids["agent"]) - own_seconds(pids["bare"]),
                **{name: cpu_seconds(pid) for name, pid in pids.items()}}
    time.sleep(INTERVAL + (INTERVAL / 2 - time.time()) % INTERVAL)
    before, began = seconds(), time.monotonic()
    for tick in range(1, ticks + 1):
        assert scrape(exporter)
        time.sleep(max(0, began + tick * INTERVAL - time.monotonic()))
    return {name: (after - before[name]) * 1000 / ticks for name, after in seconds().items()}


def rows(cost, size):
    share = {name: cost[name] / (10 * INTERVAL) for name in cost}
    yield Row("agent at 10 s, resident", f"{size['agent']:.1f} MiB",
              f"bare librdkafka: {size['bare']:.1f} MiB", size["agent"] / size["bare"],
              "under 9 MiB, or 3 above it", size["agent"] < max(9, size["bare"] + 3))
    for peer in "node_exporter", "collectd":
        yield Row("", "", f"{peer}: {size[peer]:.1f} MiB", size["agent"] / size[peer])
    yield Row("agent at 10 s, share of a core", f"{share['agent']:.3f}%",
              f"bare librdkafka: {share['bare']:.3f}%", share["agent"] / share["bare"],
              "under 0.15%", share["agent"] < 0.15)
    ratio = cost["own"] / cost["node_exporter"]
    yield Row("agent, own work in a tick", f"{cost['own']:.2f} ms",
              f"node_exporter: {cost['node_exporter']:.2f} ms", ratio, "under a third",
              ratio < 1 / 3)
    yield Row("", "", f"collectd: {cost['collectd']:.2f} ms", cost["own"] / cost["collectd"])


def stalled(agent, broker, inbox):
    """A hundred times the usual rate, so that messages pile up at once."""
    pid = agent.start("--source", "diskstats", "--interval", "100ms", "--node", "hasty",
                      "--state-dir", agent.folder / "hasty", *inbox.flags).process.pid
    wait_for(lambda: any("hasty" in message.reporter for message in inbox.read()), "a reading")

    def share(seconds=4):
        before = cpu_seconds(pid)
        time.sleep(seconds)
        return (cpu_seconds(pid) - before) * 100 / seconds
    usual = share()
    with broker.frozen():
        frozen = share()
    return Row("agent at 0.1 s, share of a core while the broker hangs", f"{frozen:.2f}%",
               f"otherwise: {usual:.2f}%", frozen / usual, "under 2", frozen / usual < 2)


def run(bench):
    folder, ticks = bench.folder, bench.scaled(TICKS)
    exporter = http.client.HTTPConnection("127.0.0.1", free_port())
    with bench.broker() as broker, socket.socket(type=socket.SOCK_DGRAM) as listener, \
            Program(bench.agent, folder) as agent, \
            Program(bench.compile("bare_producer", "rdkafka"), folder) as bare, \
            Program(Path("/usr/bin/prometheus-node-exporter"), folder) as node_exporter, \
            Program(Path("/usr/sbin/collectd"), folder) as collectd, \
            Inbox(Program(bench.iopulse, folder), broker.topics("bench")) as inbox:
        listener.bind(("127.0.0.1", 0))
        (folder / "collectd.conf").write_text(
            COLLECTD.format(interval=INTERVAL, folder=folder, port=listener.getsockname()[1]))
        services = {
            "agent": agent.start("--source", "diskstats", "--interval", f"{INTERVAL}s",
                                 "--state-dir", folder / "state", *inbox.flags),
            "bare": bare.start(broker.address, inbox.topics.name("rejects"), INTERVAL),
            "node_exporter": node_exporter.start(
                f"--web.listen-address=127.0.0.1:{exporter.port}", "--collector.disable-defaults",
                "--collector.diskstats", "--web.disable-exporter-metrics"),
            "collectd": collectd.start("-f", "-C", folder / "collectd.conf")}
        wait_for(lambda: inbox.read() and scrape(exporter), "the first readings")
        pids = {name: service.process.pid for name, service in services.items()}
        cost = watch(pids, exporter, ticks)
        assert len(inbox.read()) > ticks
        yield from rows(cost, {name: memory(pid, "VmRSS") for name, pid in pids.items()})
        yield stalled(agent, broker, inbox)
