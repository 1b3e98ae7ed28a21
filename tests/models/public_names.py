"""The names that others' files, scripts and dashboards rely on, each as a line of words."""

import re

import wire
from alerting import Alertmanager, AlertTopic, Receiver, alert
from harness import Topics, wait_for
from processing import Site
from scraping import Metrics, send_busy_minutes


def settings(iopulse):
    return {f"setting {each['name']}.{each['option']}"
            for each in iopulse.json("plugins") if each["option"]}


def flags(program):
    def of(*command):
        return {" ".join(["flag", program.path.name, *command, flag]) for flag in
                re.findall(r"^  (--?\w[\w-]*)", program.run(*command, "--help").stdout, re.M)}
    listed = re.search(r"^Commands, .*?^\w+:$", program.run("--help").stdout, re.M | re.S)[0]
    common = of()
    return common.union(*({name for name in of(command)
                           if name.replace(f" {command} ", " ") not in common}
                          for command in re.findall(r"^  (\w+)", listed, re.M)))


def metrics(iopulse, topics):
    site, page = Site(iopulse, topics, timed=True), Metrics()
    end = send_busy_minutes(site)
    site.send([(end, wire.Reporter("c/lustre", "home", wire.SERVER).message(
        samples=[wire.sample("MDT0", end - 60, end, stat=10, stat_us=500)],
        gauges=[wire.gauge("MDT0", end, flags=2, files_total=100, files_used=10)],
        progress=wire.progress(end + 1)))])
    service = site.start("--instance", "one", *page.flags)
    wait_for(lambda: page.scrape().values("fs_load_timestamp_seconds") == [end, end] and
             page.values("late_samples_total", fs="work") == [1] and
             all(map(page.values, ["alerts_firing", "fs_used_bytes", "fs_used_files"])),
             "results of every kind")
    service.stop()
    return {" ".join(["metric", name, *re.findall(r'(\w+)="(?:\\.|[^"\\])*"', labels)])
            for name, labels in re.findall(r"^(iopulse_\w+)(.*)$", page.text, re.M)}


def posts(iopulse, topics):
    topic = AlertTopic(iopulse, topics).send(
        alert(1, cluster="c", node="n1", name="solver", operation="stat", motif="fpp_small",
              unit="ops/s", share=0.5, replayed=True))
    with Receiver() as receiver, Alertmanager(iopulse.folder) as manager:
        topic.drain(*receiver.listen().flags, *manager.start().flags,
                    "-o", "webhook.replayed=true", "-o", "alertmanager.replayed=true")
        [post], firing = receiver.posts, manager.wait_for("a1")["a1"]
    return {*(f"webhook {key}" for key in post),
            *(f"alertmanager {part} {key}" for part in ("labels", "annotations")
              for key in firing[part])}


def public_names(iopulse, agent, topics):
    return (settings(iopulse) | flags(iopulse) | flags(agent) |
            metrics(iopulse, Topics(topics.address, f"{topics.prefix}-metrics")) |
            posts(iopulse, Topics(topics.address, f"{topics.prefix}-posts")))
