"""Stand-ins for squeue and sacct, whose jobs and faults a test sets."""

import json
import sys
import time

from fake_node import replace
from harness import wait_for

PROGRAM = '''
import calendar, json, os, sys, time
folder, name = os.path.split(sys.argv[0])
with open(f"{folder}/{name}.json") as file:
    answer = json.load(file)
with open(f"{folder}/{name}.calls", "a") as file:
    print(json.dumps([sys.argv[1:], dict(os.environ)]), file=file)

def option(flag):
    return sys.argv[sys.argv.index(flag) + 1]

def moment(flag):
    return calendar.timegm(time.strptime(option(flag), "%Y-%m-%dT%H:%M:%S"))

def cell(value):
    is_time = isinstance(value, int)
    return os.environ["SLURM_TIME_FORMAT"].replace("%s", str(value)) if is_time else value

rows = answer["rows"]
if name == "sacct":
    since, until = moment("--starttime"), moment("--endtime")
    rows = [row for row in rows if since <= row["end"] <= until]
columns = {"Submit": "submit", "SubmitTime": "submit", "JobIDRaw": "id", "JobArrayID": "alias",
           "JobID": "alias" if name == "sacct" else "id", "UserName": "user", "StartTime": "start",
           "EndTime": "end", "NodeList": "nodes", "JobName": "name", "AllocTRES": "tres",
           "tres-alloc": "tres"}
titles = [title.split(":")[0].split("%")[0]
          for title in option("--format" if name == "sacct" else "--Format").split(",")]
text = answer["banner"] + "".join(
    "".join(cell(row[columns.get(title, title.lower())]) + "|" for title in titles) + "\\n"
    for row in rows)
sys.stdout.buffer.write(text[:answer["cut"]].encode("latin-1"))
sys.stdout.flush()
time.sleep(answer["hang"])
sys.exit(answer["error"])
'''


def row(job, start, end="NONE", state="RUNNING", **other):
    return {"submit": 1, "id": job, "alias": job, "cluster": "c", "user": "ada", "state": state,
            "start": start, "end": end, "nodes": "n1", "account": "physics", "name": "wave",
            "partition": "batch", "qos": "(null)", "tres": "cpu=1,node=1", **other}


class FakeSlurm:
    def __init__(self, agent):
        self.agent, self.folder, self.now = agent, agent.folder, int(time.time())
        for name in ("squeue", "sacct"):
            (self.folder / name).write_text(f"#!{sys.executable} -IS{PROGRAM}")
            (self.folder / name).chmod(0o755)
            self.answer(name)

    def answer(self, name, *rows, error=None, hang=0, cut=None, banner=""):
        replace(self.folder / f"{name}.json", json.dumps(
            {"rows": rows, "error": error, "hang": hang, "cut": cut, "banner": banner}))

    def calls(self, name):
        """The arguments and the environment of each."""
        lines = (self.folder / f"{name}.calls").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def start(self, *args, env=None):
        self.service = self.agent.start(
            "--source", "slurm", "--node", "head", "--interval", "50ms",
            "-o", "slurm.interval=100ms", "-o", "slurm.lag=2s",
            "-o", f"slurm.squeue={self.folder}/squeue", "-o", f"slurm.sacct={self.folder}/sacct",
            *args, env=env)
        return self.service

    def marks(self, count=2, state="up"):
        """Waits for so many more. The second of them is from a read that began after the call."""
        def marks():
            return [mark for mark in self.service.records("progress") if mark["state"] == state]
        before = len(marks())
        wait_for(lambda: len(marks()) >= before + count, f"the feed to be {state}")
        return marks()[before:]

    def told(self, *fields):
        """The distinct records, in order."""
        return list(dict.fromkeys(
            tuple(job[field] for field in fields or ("job", "start", "end", "state"))
            for job in self.service.records("job")))
