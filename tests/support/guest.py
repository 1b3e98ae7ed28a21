"""A virtual machine with Debian's kernel, for what needs mounts, modules or BPF programs.

QEMU emulates it, so it needs no privileges, and it has no network device. It sees this machine's
files without being able to change them, and `folder` as /share.
"""

import os
import select
import subprocess
from pathlib import Path

FILES = Path(__file__).parent / "in_guest"
PACKAGES = ["qemu-system-x86", "kmod", "e2fsprogs", "liburing-dev", "clang", "libbpf-dev"]
PATIENCE = 600


def share(tag, path, *options):
    return ["-virtfs", ",".join([f"local,path={path},mount_tag={tag}", "security_model=none",
                                 "multidevs=remap", *options])]


class Guest:
    """For a with statement. `disks` has further options of QEMU for /dev/vda, vdb and so on."""

    def __init__(self, folder, disks=(), flags=()):
        self.folder, self.disks, self.flags = folder, disks, flags

    def drives(self):
        for number, options in enumerate(self.disks):
            with (self.folder / f"disk{number}").open("wb") as disk:
                disk.truncate(256 << 20)
            yield from ["-drive", f"file={disk.name},format=raw,if=virtio,cache=unsafe,{options}"]

    def __enter__(self):
        made = Path(subprocess.check_output([FILES / "fetch"], text=True).strip())
        subprocess.run(["cc", "-O1", "-static", "-D_GNU_SOURCE", "-o", self.folder / "io_calls",
                        FILES / "io_calls.c", "-luring"], check=True)
        # A newer CPU would be slower: it copies with an instruction that is emulated bytewise.
        # Its clock runs on while it waits for a CPU, so it goes before other tests where it may.
        self.qemu = subprocess.Popen(
            ["nice", "-n", "-5" if os.geteuid() == 0 else "0",
             "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", "tcg", "-cpu",
             "Nehalem", "-m", "1024", "-nodefaults", "-nic", "none", "-display", "none",
             "-no-reboot", "-serial", f"file:{self.folder}/console", "-serial", "stdio",
             "-kernel", made / "vmlinuz", "-initrd", made / "initrd", "-append",
             "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check",
             *share("host", "/", "readonly=on"), *share("packages", made / "tree", "readonly=on"),
             *share("share", self.folder), *self.drives(), *self.flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        try:
            self.answer()
            self.run("cp /share/io_calls /run")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.communicate()

    def answer(self):
        is_ready = select.select([self.qemu.stdout], [], [], PATIENCE)[0]
        line = self.qemu.stdout.readline() if is_ready else b""
        assert line, "the guest does not answer:\n" + (self.folder / "console").read_text()
        return line

    def run(self, script):
        """Runs it with `bash -e` as root, and gives what it printed."""
        (self.folder / "command").write_text(script)
        self.qemu.stdin.write(b"\n")
        status = int(self.answer())
        output = (self.folder / "output").read_text()
        assert status == 0, f"{script}\n{output}"
        return output
