"""A fresh Debian in namespaces of its own, with or without a running systemd."""

import os
import platform
import shutil
import signal
import subprocess
from pathlib import Path

from harness import wait_for
from installing import output_of

# It has this machine's network, so that it reaches the mirror and a broker on loopback, but may
# change neither that nor the kernel. /sys/fs and /sys/kernel are empty, for a test to fill.
# Capability 39 is bpf, a name that Debian 11 lacks.
ENTER = """
mount -t overlay -o "lowerdir=$0,upperdir=upper,workdir=work" none root
cd root
mount -t proc none proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro none sys
for folder in dev run sys/fs sys/kernel; do mount -t tmpfs -o mode=755 none $folder; done
for node in null zero full random urandom tty; do cp -a /dev/$node dev/; done
mkdir -p dev/pts sys/fs/cgroup old
mount -t devpts -o newinstance,ptmxmode=666 none dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
[ "$1" = sleep ] || mount -t cgroup2 none sys/fs/cgroup
pivot_root . old
umount -l /old
touch /run/entered
exec env -i container=other setpriv --bounding-set \\
    -sys_time,-sys_module,-sys_boot,-sys_rawio,-net_admin,-syslog,-cap_39 "$@"
"""


def own_release():
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def mirror():
    """The one that this machine's own release comes from."""
    return output_of("apt-get", "indextargets", "--format", "$(REPO_URI)",
                     f"Codename: {own_release()}").split()[0]


def bootstrap(folder, release=None):
    output_of("nice", "debootstrap", "--variant=minbase", release or own_release(), folder,
              mirror())
    shutil.copy("/etc/hosts", folder / "etc")
    return folder


class DebianRoot:
    """Its changes go to `folder`, and `base` stays fresh."""

    def __init__(self, base, folder, boot=False):
        self.base, self.folder, self.boot = base, folder, boot
        self.cgroup = self.process = self.pid = None

    def __enter__(self):
        for name in "upper", "work", "root":
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        init = ["/lib/systemd/systemd"] if self.boot else ["sleep", "infinity"]
        if self.boot:
            top = output_of("findmnt", "-nfo", "TARGET", "-t", "cgroup2").strip()
            self.cgroup = Path(top) / f"iopulse-test-{os.getpid()}"
            self.cgroup.mkdir()
        self.process = subprocess.Popen(
            ["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--kill-child",
             "sh", "-ec", ENTER, self.base, *init], cwd=self.folder, stdin=subprocess.DEVNULL,
            preexec_fn=lambda: self.boot and (self.cgroup / "cgroup.procs").write_text("0"))
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        self.pid = int(wait_for(lambda: children.read_text(), "the first process"))
        wait_for(self.path("/run/systemd/private" if self.boot else "/run/entered").exists, "it")
        return self

    def __exit__(self, *_):
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait()
        for folder, _, _ in os.walk(self.cgroup, topdown=False) if self.cgroup else ():
            os.rmdir(folder)

    def path(self, inside):
        return Path(f"/proc/{self.pid}/root{inside}")

    def entry(self):
        return ["nsenter", "--all", "--target", str(self.pid), "env", "-i", "HOME=/root",
                "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                "DEBIAN_FRONTEND=noninteractive", "bash", "-ec"]

    def run(self, script):
        return output_of(*self.entry(), script)

    def install(self, packages):
        self.run(f"apt-get update && apt-get install -y --no-install-recommends {packages}")

    def as_ansible_host(self):
        """Ansible takes it for ssh, whose last argument is the command."""
        ssh = self.folder / "ssh"
        ssh.write_text(f'#!/bin/bash\nexec {" ".join(self.entry())} "${{@: -1}}"\n')
        ssh.chmod(0o755)
        return {"ansible_ssh_executable": str(ssh), "ansible_ssh_transfer_method": "piped",
                "ansible_python_interpreter": "/usr/bin/python3"}
