"""Scores the incidents of a replay against what `iopulse synth --victims` planted."""

from harness import json_lines, of_type


class Score:
    def __init__(self):
        self.victims, self.missed, self.inexact = [], [], []  # jobs that lost over a minute
        self.others, self.wrongly_named = 0, []  # jobs that no fault delayed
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
        labels = json_lines((made / "labels.jsonl").read_text())
        delays = {}
        for job in (job for incident in incidents for job in incident["affected"]):
            delays[job["job"]] = delays.get(job["job"], 0) + job["delay_seconds"]
        culprits = {job for label in labels for job in label["culprits"]}
        for job in of_type(json_lines((made / "truth.jsonl").read_text()), "job"):
            if job["job"] not in culprits:
                self.judge_job(seed, job, delays.get(job["job"]))
        for label in labels:
            named = {culprit["job"] for incident in incidents for culprit in incident["culprits"]
                     if incident["start"] < label["to"] and label["from"] < incident["end"]}
            self.plants += 1
            if named != set(label["culprits"]):
                self.wrong_culprits.append((seed, label, named))

    def judge_job(self, seed, job, found):
        case = (seed, job["job"], job.get("delay_seconds"), found)
        if "delay_seconds" not in job:
            self.others += 1
            self.wrongly_named += [case] * (found is not None)
        elif job["lost_seconds"] > 60:
            self.victims.append(case)
            if found is None:
                self.missed.append(case)
            elif abs(found / job["delay_seconds"] - 1) > 0.1:
                self.inexact.append(case)
