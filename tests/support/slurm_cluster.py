"""A real one-node Slurm with accounting, in namespaces of its own.

slurmdbd listens on all addresses, so the network has only a loopback. All daemons are children of
the namespace's first process, which ends when the test does, however that happens.
"""

import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Program, environment, wait_for

NODE = "n1"
PROGRAMS = ("unshare nsenter ip munged mariadbd mariadb-install-db slurmdbd slurmctld slurmd "
            "sbatch").split()
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]

SLURM_CONF = """
ClusterName=trial
SlurmctldHost={node}(127.0.0.1)
NodeName={node} NodeAddr=127.0.0.1 CPUs=4
PartitionName=whole Nodes={node} Default=YES OverSubscribe=EXCLUSIVE
PartitionName=hidden Nodes={node} Hidden=YES OverSubscribe=EXCLUSIVE
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
ReturnToService=2
Prolog={hook}
Epilog={hook}
"""

SLURMDBD_CONF = """
DbdHost={node}
DbdAddr=127.0.0.1
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
"""


def obstacle():
    """Why no cluster can run here, or None."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"not installed: {', '.join(missing)}"
    done = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return f"namespaces cannot be made: {done.stderr.strip()}" if done.returncode else None


class ProgramInside(Program):
    def __init__(self, program, cluster):
        super().__init__(program.path, program.folder)
        self.cluster = cluster

    def command(self, *args):
        return [*self.cluster.join_network, *super().command(*args)]


class Cluster:
    def __init__(self, folder, hook):
        self.folder, self.daemons = folder, {}
        self.env = {"SLURM_CONF": folder / "slurm.conf"}
        for name in ("state", "spool"):
            (folder / name).mkdir(parents=True)
        names = {"node": NODE, "folder": folder, "hook": hook}
        for name, text in {"slurm.conf": SLURM_CONF.format(**names),
                           "slurmdbd.conf": SLURMDBD_CONF.format(**names),
                           "cgroup.conf": "CgroupPlugin=disabled\n" * self.is_recent(),
                           "hosts": f"127.0.0.1 localhost {NODE}\n",
                           "munge.key": secrets.token_hex(32)}.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o600)

    @staticmethod
    def is_recent():
        """From 24.05 on, slurmd wants cgroups unless it is told not to."""
        version = subprocess.check_output(["slurmd", "-V"], text=True).split()[1]
        return int(version.split(".")[0]) >= 24

    def __enter__(self):
        # The second address is there because getaddrinfo offers no IPv4 without one.
        setup = (f"ip link set lo up && ip address add 192.0.2.1/32 dev lo && hostname {NODE} && "
                 'mount --bind "$0" /etc/hosts && echo ready && read -r _')
        self.keeper = subprocess.Popen([*UNSHARE, "bash", "-c", setup, self.folder / "hosts"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.keeper.stdout.readline() == b"ready\n"
        spaces = Path(f"/proc/{self.keeper.pid}/ns")
        self.join_network = ["nsenter", f"--net={spaces}/net", f"--uts={spaces}/uts"]
        self.join = [*self.join_network, f"--mount={spaces}/mnt",
                     f"--pid={spaces}/pid_for_children", f"--wd={self.folder}"]
        return self

    def __exit__(self, *_):
        self.keeper.communicate()
        for daemon in self.daemons.values():
            daemon.wait()

    def run(self, *command, check=True):
        done = subprocess.run([*self.join, *map(str, command)], env=environment(self.env),
                              capture_output=True, text=True, errors="replace", timeout=120)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def launch(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [*self.join, name, *map(str, arguments)], env=environment(self.env),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def explain_exit(self, name):
        log = (self.folder / f"{name}.log").read_text()
        if "allowed number of columns (=0)" in log:  # Debian 13 with libmariadb 11.8.9
            pytest.skip("slurmdbd does not work with this MariaDB client library")
        pytest.fail(log)

    def wait_until(self, *command, prints=""):
        def succeeds():
            for name, daemon in self.daemons.items():
                if daemon.poll() is not None:
                    self.explain_exit(name)
            done = self.run(*command, check=False)
            return done.returncode == 0 and prints in done.stdout
        wait_for(succeeds, command)

    def start_database(self):
        settings = ["--no-defaults", f"--datadir={self.folder}/database", "--user=root",
                    "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
                    "--debug-no-sync", "--innodb-file-per-table=0"]
        self.run("mariadb-install-db", *settings, "--skip-test-db")
        self.launch("mariadbd", *settings, "--skip-grant-tables", "--socket=database.sock")
        self.wait_until("test", "-S", "database/database.sock")

    def start(self):
        self.launch("munged", "--foreground", "--force", "--socket=munge.sock",
                    "--key-file=munge.key", "--pid-file=munged.pid", "--seed-file=munge.seed")
        self.start_database()
        self.launch("slurmdbd", "-D")
        self.wait_until("sacctmgr", "list", "cluster")
        self.launch("slurmctld", "-D")
        self.launch("slurmd", "-D")
        self.wait_until("sinfo", "--noheader", "--format=%T", prints="idle")

    def start_kafka(self):
        self.run(ROOT / "deploy/kafka/broker", "start", self.folder / "kafka", 9092)
        return ["--brokers", "127.0.0.1:9092"]

    def stop_daemon(self, name):
        self.run("kill", (self.folder / f"{name}.pid").read_text().strip())
        self.daemons.pop(name).wait()

    def submit(self, script, *flags):
        return self.run("sbatch", "--parsable", "--output=/dev/null", *flags,
                        f"--wrap={script}").stdout.strip()
