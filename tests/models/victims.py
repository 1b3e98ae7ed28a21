"""Scores the incidents of a replay against what `iopulse synth --victims` planted."""

from collections import Counter

from harness import json_lines, of_type


def overlap(label, other):
    return other["start"] < label["to"] and label["from"] < other["end"]


class Score:
    def __init__(self):
        self.victims, self.missed, self.inexact = [], [], []  # jobs that lost over a minute
        self.others, self.wrongly_named = 0, []  # ran during a plant that did not delay them
        self.plants, self.wrong_culprits = 0, []

    @property
    def right(self):
        return len(self.victims) - len(self.missed) - len(self.inexact)

    def add(self, iopulse, seed, *flags):
        """Makes an archive in the program's folder, and replays it."""
        iopulse.run("synth", "made", "--victims", "--seed", seed, *flags)
        made = iopulse.folder / "made"
        incidents = iopulse.json("replay", made / "lustre.log", "--jobs", made / "sacct.txt",
                                 "--strict", "--records", "incident")
        truth = json_lines((made / "truth.jsonl").read_text())
        for label in json_lines((made / "labels.jsonl").read_text()):
            found = [incident for incident in incidents if overlap(label, incident)]
            named = {culprit["job"] for incident in found for culprit in incident["culprits"]}
            self.plants += 1
            if named != set(label["culprits"]):
                self.wrong_culprits.append((seed, label, named))
            delays = Counter()
            for incident in found:
                delays.update({job["job"]: job["delay_seconds"] for job in incident["affected"]})
            lost = {victim["job"]: victim for victim in of_type(truth, "victim")
                    if victim["from"] == label["from"]}
            for job in of_type(truth, "job"):
                if overlap(label, job) and job["job"] not in label["culprits"]:
                    self.judge((seed, label["from"], job["job"]), lost.get(job["job"]),
                               delays.get(job["job"]))

    def judge(self, case, victim, delay):
        if not victim:
            self.others += 1
            self.wrongly_named += [(*case, delay)] * (delay is not None)
        elif victim["lost_seconds"] > 60:
            case = (*case, victim["delay_seconds"], delay)
            self.victims.append(case)
            if delay is None:
                self.missed.append(case)
            elif abs(delay / victim["delay_seconds"] - 1) > 0.1:
                self.inexact.append(case)
