"""The guest as a compute node: jobs in Slurm's cgroups, and the agent or `iopulse run` on it."""

import itertools
import shlex
from collections import Counter
from contextlib import contextmanager

from harness import BIN, json_lines, of_type, wait_for

SCOPE = "/sys/fs/cgroup/system.slice/slurmstepd.scope"
LOGIN = "/sys/fs/cgroup/user.slice"
ANN, AGENTS_USER = 1500, 1501
TOOK = "/run/took"
# Starting `sleep` again and again would take much of the emulated CPU from what is waited for.
PAUSE = "read -t 0.1 <>/run/silent || true"
# A request takes 20 ms for each 32 KiB, and no less than that.
SLOW_DISK = "throttling.iops-total=50,throttling.iops-size=32768"
DISKS = ["", SLOW_DISK, "", "", ""]
FS_NAMES = {"ext4": "local", "nfs3": "127.0.0.1", "nfs4": "localhost", "fuse": "/mnt/fuse"}
NUMBERS = itertools.count()


def set_up(guest, programs=BIN):
    guest.run(f"""
        echo ann:x:{ANN}:{ANN}::/:/bin/sh >>/etc/passwd
        cp {programs}/iopulse {programs}/iopulse-agent /run
        mkdir -p {SCOPE} {LOGIN}
        mkfifo /run/silent
        for folder in {SCOPE}/../.. {SCOPE}/.. {SCOPE}; do
            echo +io +memory >$folder/cgroup.subtree_control
        done""")


def task_of(job):
    return f"{SCOPE}/job_{job}/step_0/user/task_0"


def calls(cgroup, *words):
    """The command by which Ann makes the calls that in_guest/io_calls.c describes. Their time goes
    to a file in memory, since a write to /share would be I/O of her job too."""
    return shlex.join(map(str, ["/run/io_calls", cgroup, ANN, *words])) + f" >{TOOK}"


def make_cgroups(*jobs):
    return "mkdir -p " + " ".join(map(task_of, jobs))


def remove_cgroups(*jobs):
    return "rmdir " + " ".join(f"{SCOPE}/job_{job}{below}" for job in jobs
                               for below in ("/step_0/user/task_0", "/step_0/user", "/step_0", ""))


def stop(guest, pid):
    guest.run(f"kill {pid}; while [[ -e /proc/{pid} ]]; do {PAUSE}; done")


def amounts(samples):
    """The sums of the counters that are not zero, without the times."""
    sums = Counter()
    for sample in samples:
        sums.update({name: sample[name] or 0 for name in
                     ("read_bytes", "write_bytes", "read_ops", "write_ops", "opens", "closes")})
        sums.update({name: count or 0 for name, count in (sample["meta"] or {}).items()})
    return dict(+sums)


class Monitor:
    """The agent or `iopulse run`, in the guest's background."""

    def __init__(self, guest, command):
        self.guest, name = guest, f"monitor{next(NUMBERS)}"
        self.state = f"/run/{name}"
        self.output, self.errors = guest.folder / f"{name}.out", guest.folder / f"{name}.err"
        self.pid = int(guest.run(f"""
            mkdir -m 700 {self.state}
            chown {AGENTS_USER if "setpriv" in command else 0} {self.state}
            {command} --state-dir {self.state} >/share/{name}.out 2>/share/{name}.err &
            echo $!"""))

    def wait_until(self, condition):
        """The condition is a shell command."""
        self.guest.run(f"until {condition}; do kill -0 {self.pid} || "
                       f"{{ cat /share/{self.errors.name}; false; }}; {PAUSE}; done")

    def hook(self, event, job):
        """The command that tells of a job's start or end, and returns after the extra reading."""
        return (f"/run/iopulse-agent notify {event} --job {job} --user ann --strict "
                f"--state-dir {self.state} -o notify.patience=60s")

    @contextmanager
    def jobs(self, *jobs):
        self.guest.run("\n".join([make_cgroups(*jobs), *(self.hook("start", j) for j in jobs)]))
        yield
        self.guest.run("\n".join([*(self.hook("end", j) for j in jobs), remove_cgroups(*jobs)]))

    def records(self, name, **wanted):
        text = self.output.read_text()
        return [record for record in of_type(json_lines(text[:text.rfind("\n") + 1]), name)
                if wanted.items() <= record.items()]

    def wait_for(self, name, **wanted):
        try:
            return wait_for(lambda: self.records(name, **wanted), f"the {name} with {wanted}")[0]
        except AssertionError as error:
            error.add_note("\n".join([self.errors.read_text(), *(
                f"{alert['state']}: {alert['summary']}" for alert in self.records("alert"))]))
            raise

    def read(self):
        """Has an agent take a reading, and waits until it has printed it."""
        mark = f"9{next(NUMBERS):05}"
        self.guest.run(f"{self.hook('start', mark)}; {self.hook('end', mark)}")
        wait_for(lambda: len(self.records("job", job=mark)) == 2, "the hooks' events")

    def stop(self):
        stop(self.guest, self.pid)


@contextmanager
def monitor(guest, *words):
    """The first word is the command, in which iopulse's programs are those in /run."""
    running = Monitor(guest, " ".join(map(str, words)))
    try:
        running.wait_until(f"[[ -S {running.state}/notify.sock ]]")
        yield running
    finally:
        running.stop()
