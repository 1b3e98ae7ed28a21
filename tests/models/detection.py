"""Scores the alerts of a replay against the labels of `iopulse synth --anomalies`."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from harness import json_lines, of_type

INTERVAL = 120  # synth's default
# The reading that shows an anomaly's last moments comes after its end, and may be missed once.
GRACE = 3 * INTERVAL
ABOUT_WHOLE_RUNS = {"io_bound", "bursty", "unusual_run"}


def named_jobs(alert):
    """On a shared node without job ids, an alert can only name candidates."""
    return {alert["job"]} if alert["job"] else set(alert.get("candidates") or [])


def delay(alert, label):
    """An alert may be dated within a sample, but is known only at the reading that ends it.
    That is the next one, or the one after if a reading was missed."""
    seconds = math.ceil(alert["time"] / INTERVAL) * INTERVAL - label["from"]
    return seconds if seconds >= 0 else seconds + INTERVAL


def is_in_time(alert, label):
    return 0 <= delay(alert, label) <= label["to"] - label["from"] + GRACE


def is_about(alert, label):
    if "job" in label:
        return label["job"] in named_jobs(alert)
    if "user" in label:
        return alert["user"] == label["user"] and not alert["job"]
    if "target" in label:
        return alert["node"] == label["target"]
    if "nodes" in label:
        return set(alert.get("nodes") or [alert["node"]]) == set(label["nodes"])
    return True


def finds(alert, label):
    return (alert["rule"] == label["rule"] and alert["fs"] in (label["fs"], None) and
            is_in_time(alert, label) and is_about(alert, label))


def is_side_effect(alert, label):
    """A job that takes the whole bandwidth also makes the load spike, for example."""
    if alert["rule"] not in label["also"]:
        return False
    if alert["rule"] in ABOUT_WHOLE_RUNS:
        return bool(named_jobs(alert) & set(label["culprits"]))
    return is_in_time(alert, label) and alert["job"] in (None, *label["culprits"])


def only_streams(label, records):
    """A plant of io_bound moves data all the time. Where its calls are timed and it hardly waits,
    the rule must not fire."""
    return label["rule"] == "io_bound" and any(
        profile["job"] == label["job"] and profile["side"] == "client"
        and profile["wait"]["threads"] is not None and profile["wait"]["threads"] < 0.25
        for profile in of_type(records, "profile"))


def blamed(alert, jobs, users):
    """An alert about a user falls on all of their running jobs."""
    if alert["job"]:
        return {alert["job"]}
    return {job["job"] for job in jobs
            if users[job["job"]] == alert["user"] and job["start"] <= alert["time"] <= job["end"]}


@dataclass
class RuleScore:
    delays: list = field(default_factory=list)  # in seconds, of the labels that were found
    missed: list = field(default_factory=list)  # labels
    repeated: list = field(default_factory=list)  # alerts, after a label's first
    side_effects: list = field(default_factory=list)
    unlabelled: list = field(default_factory=list)

    @property
    def planted(self):
        return len(self.delays) + len(self.missed)


class Score:
    def __init__(self):
        self.rules = defaultdict(RuleScore)
        self.healthy = self.warned = self.streaming = 0

    @property
    def planted(self):
        return sum(rule.planted for rule in self.rules.values())

    @property
    def found(self):
        return sum(len(rule.delays) for rule in self.rules.values())

    def add(self, iopulse, seed, *flags):
        """Makes an archive in the program's folder, and replays it."""
        iopulse.run("synth", "made", "--anomalies", "--seed", seed, *flags)
        made = iopulse.folder / "made"
        log = made / ("lustre.log" if "--lustre" in flags else "mmpmon.log")
        records = iopulse.json("replay", log, "--jobs", made / "sacct.txt", "--strict")
        alerts = [{**alert, "seed": seed} for alert in of_type(records, "alert")
                  if alert["state"] == "firing"]
        labels = [{**label, "seed": seed}
                  for label in json_lines((made / "labels.jsonl").read_text())]
        streaming = [label for label in labels if only_streams(label, records)]
        self.streaming += len(streaming)
        self.match(alerts, [label for label in labels if label not in streaming])
        self.count_warned(made, alerts, labels)

    def match(self, alerts, labels):
        for label in labels:
            rule = self.rules[label["rule"]]
            if hits := [alert for alert in alerts if finds(alert, label)]:
                rule.delays.append(delay(hits[0], label))
                rule.repeated += hits[1:]
            else:
                rule.missed.append(label)
        for alert in alerts:
            if not any(finds(alert, label) for label in labels):
                rule = self.rules[alert["rule"]]
                follows = any(is_side_effect(alert, label) for label in labels)
                (rule.side_effects if follows else rule.unlabelled).append(alert)

    def count_warned(self, made, alerts, labels):
        jobs = of_type(json_lines((made / "truth.jsonl").read_text()), "job")
        users = dict(row.split("|")[:2] for row in (made / "sacct.txt").read_text().splitlines())
        healthy = {job["job"] for job in jobs}.difference(*(label["culprits"] for label in labels))
        self.healthy += len(healthy)
        self.warned += len(healthy & {job for alert in alerts if alert["severity"] != "info"
                                      for job in blamed(alert, jobs, users)})
