"""What the tests of packages and deployment share."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from fake_node import LONG
from harness import BIN, ROOT

BUILD = BIN.parent

once_only = pytest.mark.skipif("IOP_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text(),
                               reason="the sanitizers add nothing to a test of the packaging")
long_form = pytest.mark.skipif(not LONG, reason="builds packages; needs IOPULSE_LONG")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for a mount namespace")


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=3600,
                          stdin=subprocess.DEVNULL, **options)


def checked(done):
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def output_of(*command, **options):
    return checked(attempt(*command, **options))


def playbook(folder, groups, *flags, inside=()):
    """Runs it, and returns how that ended. `groups` is an inventory."""
    (folder / "inventory.json").write_text(json.dumps(groups))
    return attempt(*inside, "ansible-playbook", "-i", folder / "inventory.json",
                   ROOT / "deploy/ansible/site.yml", "-e", "ansible_become=false", *flags,
                   env={**os.environ, "LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(folder),
                        "ANSIBLE_PIPELINING": "true"})


def play(folder, groups, *flags, inside=()):
    """Runs the playbook, and returns the number of changes."""
    text = checked(playbook(folder, groups, *flags, inside=inside))
    changes = re.findall(r" ok=[1-9]\d* +changed=(\d+)", text)
    assert changes, text
    return sum(map(int, changes))


def path_without_apt(folder, scripts):
    """A PATH like that of EL9, with these stand-ins for programs."""
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text("#!/bin/sh\n" + script)
        (folder / name).chmod(0o755)
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("apt-get", *scripts):
            (folder / program.name).symlink_to(program)
    return {**os.environ, "PATH": str(folder)}
