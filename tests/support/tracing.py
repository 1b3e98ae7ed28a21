"""Runs programs under `iopulse trace`, and reads what they did."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import environment, of_type

SOURCES = Path(__file__).parent / "traced"
# Another MPI's, such as /opt/openmpi/bin/mpicc and "/opt/openmpi/bin/mpirun --oversubscribe".
MPICC = os.environ.get("IOPULSE_MPICC", "mpicc.mpich")
MPIRUN = os.environ.get("IOPULSE_MPIRUN", "mpirun.mpich").split()
READER = """import os, sys
fd = os.open("data", os.O_RDONLY)
for at in sys.argv[1:]:
    os.pread(fd, 4096, int(at))"""


def build(folder, name, *flags, compiler="cc"):
    subprocess.run([compiler, "-D_GNU_SOURCE", "-w", "-pthread", *flags, "-o", folder / name,
                    SOURCES / f"{name}.c"], check=True)
    return folder / name


def trace(iopulse, *command, flags=(), status=0, env=None, **options):
    """Into the folder "traces". What the command does beyond the test's folder is left out."""
    done = subprocess.run(
        iopulse.command("trace", "--out", "traces", "--only", ".", *flags, "--", *command),
        cwd=iopulse.folder, env=environment(env), capture_output=True, text=True, timeout=300,
        **options)
    assert done.returncode == status, done.stderr
    return done


def accesses(iopulse, path="traces", **wanted):
    records = of_type(iopulse.json("parse", "--strict", path), "access")
    for record in records:
        record["name"] = Path(record["file"]).name
    return [record for record in records if wanted.items() <= record.items()]


def columns(records, *names):
    return [tuple(record[name] for name in names) for record in records]


def signatures(iopulse, name, **wanted):
    return [record for record in of_type(iopulse.json("signature", "traces"), "signature")
            if Path(record["file"]).name == name and wanted.items() <= record.items()]


def read_at(iopulse, offsets, *flags):
    """Traces reads of the file "data", and gives the operations with their offsets."""
    shutil.rmtree(iopulse.folder / "traces", ignore_errors=True)
    with (iopulse.folder / "data").open("ab") as data:
        data.truncate(4 << 20)
    trace(iopulse, sys.executable, "-IS", "-c", READER, *offsets, flags=flags)
    return columns([each for each in accesses(iopulse) if each["size"]], "op", "offset")
