"""Hosts on a network of the test's own. Nothing here changes, or can reach, the machine's."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager

from harness import Program

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
HEAD = "192.0.2.1"
LIBC = ctypes.CDLL(None, use_errno=True)

CUT = """table inet cut {
    chain input { type filter hook input priority 0; policy drop; }
    chain output { type filter hook output priority 0; policy drop; }
}"""


def obstacle():
    """Why no such network can be made here, or None."""
    if os.geteuid() != 0:
        return "network namespaces need root"
    if missing := [name for name in ("unshare", "nsenter", "ip", "nft") if not shutil.which(name)]:
        return f"not installed: {', '.join(missing)}"
    trial = "ip link add type bridge && ip link add type veth && nft --file -"
    done = subprocess.run(["unshare", "--net", "sh", "-c", trial], input=CUT, capture_output=True,
                          text=True)
    return f"namespaces, veth or nftables fail: {done.stderr.strip()}" if done.returncode else None


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def new_namespace():
    """This thread is in it for the time, and so is all that it starts."""
    with open(OWN_NAMESPACE) as before:
        checked(LIBC.unshare(CLONE_NEWNET))
        try:
            yield
        finally:
            checked(LIBC.setns(before.fileno(), CLONE_NEWNET))


class Host:
    """Its namespace lasts as long as the open file, so nothing is left if the test is killed."""

    def __init__(self):
        with new_namespace():
            self.file = open(OWN_NAMESPACE)
        self.path = f"/proc/{os.getpid()}/fd/{self.file.fileno()}"
        self.join = ["nsenter", f"--net={self.path}"]

    def run(self, *command, script):
        subprocess.run([*self.join, *command], input=script, text=True, check=True)

    @contextmanager
    def cut_off(self):
        """Packets vanish without a word, as behind a dead switch."""
        self.run("nft", "--file", "-", script=CUT)
        yield
        self.run("nft", "--file", "-", script="delete table inet cut")


class ProgramOn(Program):
    def __init__(self, host, path, folder):
        super().__init__(path, folder)
        self.host = host

    def command(self, *args):
        return [*self.host.join, *super().command(*args)]


@contextmanager
def network(count):
    """Gives the hosts. The caller is on one more, which has the address HEAD."""
    with new_namespace():
        hosts = [Host() for _ in range(count)]
        script = ["link set lo up", "link add switch type bridge", "link set switch up",
                  f"address add {HEAD}/24 dev switch"]
        for number, host in enumerate(hosts):
            script += [f"link add port{number} type veth peer name eth0 netns {host.path}",
                       f"link set port{number} master switch up"]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(script), text=True, check=True)
        for number, host in enumerate(hosts):
            host.run("ip", "-batch", "-", script=f"address add 192.0.2.{10 + number}/24 dev eth0\n"
                                                 "link set eth0 up\nlink set lo up")
        try:
            yield hosts
        finally:
            for host in hosts:
                host.file.close()
